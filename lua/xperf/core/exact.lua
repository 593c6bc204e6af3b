---64-bit values that a Lua number would round. They are interned, so they compare and index tables.
local bit = require("bit")
local ffi = require("ffi")

local exact = {}

local LIMIT = 2 ^ 53
local uint64, int64 = ffi.typeof("uint64_t"), ffi.typeof("int64_t")

---@class xperf.Exact
---@field hex string Such as "0xffffffff81000000".
---@field number number The nearest Lua number.
---@field package bits any

---@param value xperf.Exact|number
---@param like any
---@return any
local function bits_of(value, like)
  if type(value) == "table" then return value.bits end
  -- Through int64, because LuaJIT's conversion of a negative number to uint64 is undefined.
  return ffi.cast(ffi.typeof(like), int64(value))
end

---@param a xperf.Exact|number
---@param b xperf.Exact|number
---@return any, any
local function operands(a, b)
  local like = type(a) == "table" and a.bits or b --[[@as xperf.Exact]].bits
  return bits_of(a, like), bits_of(b, like)
end

---@param name string
---@param show fun(self: xperf.Exact): string
---@return fun(bits: any): xperf.Exact
local function interned_type(name, show)
  local known = setmetatable({}, { __mode = "v" })
  local metatable = { __metatable = name, __tostring = show }
  -- Finds most without making a string. Its keys are negative, since an array part would stop the JIT.
  local by_low_half = setmetatable({}, { __mode = "v" })
  local function intern(bits)
    local high, low = tonumber(bit.rshift(bits, 32)), tonumber(bit.band(bits, 0xffffffff)) --[[@as integer]]
    local value = by_low_half[-1 - low]
    if value and value.bits == bits and (value.number < 0) == (bits < 0) then return value end
    local key = ("%s%08x%08x"):format(bits < 0 and "-" or "", high, low)
    value = known[key]
    if not value then
      bits = bits + 0 -- sheds a const, which string.format refuses
      value = setmetatable({ bits = bits, number = tonumber(bits), hex = ("0x%x"):format(bits) }, metatable)
      known[key] = value
    end
    by_low_half[-1 - low] = value
    return value
  end
  local function result(bits)
    if name == "address" then return intern(bits) end
    return ffi.istype(uint64, bits) and exact.unsigned(bits) or exact.signed(bits)
  end
  function metatable.__add(a, b)
    local x, y = operands(a, b)
    return result(x + y)
  end
  function metatable.__sub(a, b)
    local x, y = operands(a, b)
    return type(a) == type(b) and exact.signed(ffi.cast(int64, x - y)) or result(x - y)
  end
  function metatable.__lt(a, b)
    if type(a) ~= type(b) then return exact.approximate(a) < exact.approximate(b) end
    return a.bits < b.bits
  end
  function metatable.__le(a, b) return not metatable.__lt(b, a) end
  function metatable.__concat(a, b) return tostring(a) .. tostring(b) end
  return intern
end

local integer = interned_type("integer", function(self) return (tostring(self.bits):gsub("U?LL", "")) end)

---An address: always exact, and printed in hexadecimal.
---@type fun(bits: any): xperf.Exact
exact.address = interned_type("address", function(self) return self.hex end)

---@param bits any A `uint64_t`.
---@return number|xperf.Exact
function exact.unsigned(bits)
  if bits <= LIMIT then return tonumber(bits) --[[@as number]] end
  return integer(bits)
end

---@param bits any An `int64_t`.
---@return number|xperf.Exact
function exact.signed(bits)
  if bits <= LIMIT and bits >= -LIMIT then return tonumber(bits) --[[@as number]] end
  return integer(bits)
end

---@param bits any A `uint64_t`.
---@return any bits The same as an `int64_t`.
function exact.as_signed(bits)
  return ffi.cast(int64, bits)
end

---@param value number|xperf.Exact
---@return number
function exact.approximate(value)
  return type(value) == "table" and value.number or value --[[@as number]]
end

---@param value number|xperf.Exact
---@return any bits A `uint64_t`.
function exact.bits(value)
  return ffi.cast(uint64, bits_of(value, uint64()))
end

return exact
