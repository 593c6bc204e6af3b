-- Integers and strings in either byte order. A 64-bit value is a Lua number or a ULL constant.
local bit = require("bit")
local buffer = require("string.buffer")
local ffi = require("ffi")

local Encoder = {}
Encoder.__index = Encoder

local cell = ffi.new("union { uint16_t u16; int32_t u32; uint64_t u64; int64_t i64; }")

function Encoder:u16(value)
  cell.u16 = self.swapped and bit.rshift(bit.bswap(value or 0), 16) or value or 0
  self.buffer:putcdata(cell, 2)
  return self
end

function Encoder:u32(value)
  cell.u32 = self.swapped and bit.bswap(value or 0) or bit.tobit(value or 0)
  self.buffer:putcdata(cell, 4)
  return self
end

function Encoder:u64(value)
  if value and value < 0 then cell.i64 = value else cell.u64 = value or 0 end
  if self.swapped then cell.u64 = bit.bswap(cell.u64) end
  self.buffer:putcdata(cell, 8)
  return self
end

function Encoder:u64s(values)
  for i = 1, #values do self:u64(values[i]) end
  return self
end

-- The bytes, then zeros up to a multiple of `multiple`.
function Encoder:bytes(bytes, multiple)
  self.buffer:put(bytes, ("\0"):rep(-#bytes % (multiple or 1)))
  return self
end

-- A string as the feature sections hold them.
function Encoder:counted(text)
  return self:u32(#text + 64 - #text % 64):bytes(text .. "\0", 64)
end

-- One word of C bit fields, which a big-endian compiler fills from the top. `layout` lists { name, width }.
function Encoder:bit_fields(layout, values)
  local word, used = 0ULL, 0
  for _, field in ipairs(layout) do
    local value, width = values[field[1]], field[2]
    if value then
      local shift = self.big_endian and 64 - used - width or used
      word = bit.bor(word, bit.lshift(0ULL + (value == true and 1 or value), shift))
    end
    used = used + width
  end
  return self:u64(word)
end

function Encoder:take()
  return self.buffer:get()
end

local encoder = {}

function encoder.new(big_endian)
  return setmetatable(
    { buffer = buffer.new(), big_endian = big_endian, swapped = (big_endian or false) ~= ffi.abi("be") }, Encoder)
end

-- "mispred cycles:16" as a layout for `bit_fields`.
function encoder.layout(text)
  local layout = {}
  for name, width in text:gmatch("([%w_]+):?(%d*)") do layout[#layout + 1] = { name, tonumber(width) or 1 } end
  return layout
end

return encoder
