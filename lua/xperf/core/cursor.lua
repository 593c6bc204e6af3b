---Reads untrusted bytes in order, as the engine's cursor does: past the end come zeros and `overrun`.
local bit = require("bit")
local engine = require("xperf.core.reading")
local ffi = require("ffi")

---@class xperf.Cursor
---@field overrun boolean
---@field package bytes string
---@field package at integer
---@field package swap boolean
local Cursor = {}
Cursor.__index = Cursor

---@return integer
function Cursor:left()
  return #self.bytes - self.at
end

---@param size integer
---@return string
function Cursor:take(size)
  self.overrun = self.overrun or size > self:left()
  if self.overrun then return "" end
  self.at = self.at + size
  return self.bytes:sub(self.at - size + 1, self.at)
end

---@param ctype string
---@return any
function Cursor:integer(ctype)
  local box = engine.new(ctype .. "[1]")
  local bytes = self:take(ffi.sizeof(box) --[[@as integer]])
  ffi.copy(box, self.swap and bytes:reverse() or bytes, #bytes)
  return box[0]
end

---@return integer
function Cursor:u16() return self:integer("uint16_t") end

---@return integer
function Cursor:u32() return self:integer("uint32_t") end

---@return any bits A `uint64_t`, which `%u` and `%x` format exactly.
function Cursor:u64() return self:integer("uint64_t") end

---The positions of the bits that are set in a 64-bit word.
---@return integer[]
function Cursor:bits()
  local word, set = self:u64(), {}
  for position = 0, 63 do
    if bit.band(bit.rshift(word, position), 1) ~= 0 then set[#set + 1] = position end
  end
  return set
end

---A string after its length, as perf's feature sections hold them.
---@return string
function Cursor:string()
  return (self:take(self:u32()):match("^%Z*"))
end

---Reads `count` items, or as many as are there.
---@generic T
---@param count any
---@param read fun(cursor: xperf.Cursor, index: integer): T
---@return T[]
function Cursor:list(count, read)
  local items = {}
  while #items < count and not self.overrun do items[#items + 1] = read(self, #items) end
  if self.overrun then items[#items] = nil end
  return items
end

local cursor = {}

---@param span any An `xp_bytes`, which is copied.
---@param swap boolean The bytes are in the other byte order.
---@return xperf.Cursor
function cursor.over(span, swap)
  local bytes = span.bytes ~= nil and ffi.string(span.bytes, span.size) or ""
  return setmetatable({ bytes = bytes, at = 0, swap = swap, overrun = false }, Cursor)
end

return cursor
