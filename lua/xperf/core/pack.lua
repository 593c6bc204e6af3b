---Numbers and text as perf.data holds them, in this machine's byte order.
local engine = require("xperf.core.reading")
local ffi = require("ffi")

local pack = {}

---@param ctype string
---@return fun(...: number): string
local function packer(ctype)
  return function(...)
    local words = engine.new(ctype .. "[?]", select("#", ...), { ... })
    return ffi.string(words, ffi.sizeof(words))
  end
end

pack.u16, pack.u32, pack.u64 = packer("uint16_t"), packer("uint32_t"), packer("uint64_t")
pack.i64, pack.double = packer("int64_t"), packer("double")

---A length, then the text with a NUL and padding.
---@param text string
---@return string
function pack.text(text)
  local padding = 64 - #text % 64 -- perf counts on this much
  return pack.u32(#text + padding) .. text .. ("\0"):rep(padding)
end

---A count, then the items.
---@generic T
---@param items T[]
---@param each? fun(item: T): string `pack.text` by default.
---@return string
function pack.list(items, each)
  local parts = { pack.u32(#items) }
  for i, item in ipairs(items) do parts[i + 1] = (each or pack.text)(item) end
  return table.concat(parts)
end

return pack
