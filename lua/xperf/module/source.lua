---Reads the files that people type.
local fail = require("xperf.fail")
local system = require("xperf.core.system")

local source = {}

-- The shipped modules are precompiled with the library, which spares `stat` a twentieth of its time.
local LIBRARY, find_bytecode = require("xperf.host").home .. "/lua/", package.loaders[2]

local LARGEST, PIECE = 16 * 2 ^ 20, 2 ^ 16

-- What pasting leaves behind.
local LITTER = {
  { "^%s*```", "remove the ``` lines around the text" }, { "\27%[", "remove the terminal's colour codes" },
  { "\194\160", "replace the no-break spaces (U+00A0) with plain ones" },
  { "\226\128[\152\153\156\157]", "replace any curly quotes with straight ones" },
}

---@param text string
---@param position integer
---@return integer
function source.line_at(text, position)
  return select(2, text:sub(1, position - 1):gsub("\n", "")) + 1
end

---@param text string One that does not parse.
---@return string ending For the message.
function source.likely_cure(text)
  for _, litter in ipairs(LITTER) do
    if text:find(litter[1]) then return "; " .. litter[2] end
  end
  return ""
end

---The sizes that /proc, /sys and cgroups state for their files mean nothing, so this reads to the end.
---@param file file*
---@return string text Longer than the limit if the file is.
local function read_bounded(file)
  local pieces, size = {}, 0
  while size <= LARGEST do
    local piece = file:read(PIECE)
    if not piece then break end
    pieces[#pieces + 1], size = piece, size + #piece
  end
  return table.concat(pieces)
end

---The file's text with LF line ends and no byte order mark.
---@param path string
---@return string
function source.read(path)
  local status = system.status(path)
  if status and status.directory then fail("%s is a folder; name a file", path) end
  -- The user named this path, so it may be a pipe, as with <(...).
  local file, problem = io.open(path, "rb")
  if not file then fail("cannot read %s", problem) end
  ---@cast file file*
  local text = read_bounded(file)
  file:close()
  if #text > LARGEST then fail("%s is larger than the limit of 16 MiB; split it", path) end
  local binary_at = text:find("^\255\254") or text:find("^\254\255") or text:find("\0", 1, true)
  if binary_at then
    fail("%s:%d: the file is UTF-16 or has a NUL byte; save it as UTF-8 text", path, source.line_at(text, binary_at))
  end
  if text:find("^\239\187\191") then text = text:sub(4) end
  return text:find("\r", 1, true) and text:gsub("\r\n?", "\n") or text
end

---@param path string
---@return function chunk
---@return string text
function source.compile(path)
  local text = source.read(path)
  local shipped = path:sub(1, #LIBRARY) == LIBRARY and path:sub(#LIBRARY + 1):match("^(modules/[^.]*)%.lua$")
  local chunk, problem = shipped and find_bytecode(shipped) or nil, nil
  if type(chunk) ~= "function" then chunk, problem = load(text, "@" .. path, "t") end
  if not chunk then
    fail("%s:%s%s", path, tostring(problem):match(":(%d+: .*)") or "1: not Lua source", source.likely_cure(text))
  end
  return chunk --[[@as function]], text
end

return source
