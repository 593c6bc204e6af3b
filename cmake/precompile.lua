-- Writes the bytecode of the library's modules: xperf lua precompile.lua FOLDER FILE...
local precompile = require("xperf.host").precompile

local words = { ... }
for i = 2, #words do
  local name = words[i]:match(".*/lua/(xperf/.*)%.lua$"):gsub("/init$", ""):gsub("/", ".")
  local source, output = assert(io.open(words[i], "rb")), assert(io.open(words[1] .. "/" .. name .. ".new", "wb"))
  local ok, bytecode = pcall(precompile, source:read("*a"))
  assert(output:write(ok and bytecode or "")) -- a mistake is reported when the source is loaded instead
  source:close()
  assert(output:close())
  assert(os.rename(words[1] .. "/" .. name .. ".new", words[1] .. "/" .. name))
end
