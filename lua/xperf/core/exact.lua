---64-bit values that a Lua number would round. They are interned, so they index tables. They are FFI objects because
---LuaJIT lets nothing else be compared with a number.
local bit = require("bit")
local fail = require("xperf.fail")
local ffi = require("ffi")

local exact = {}

local LIMIT = 2 ^ 53
local format = string.format
local uint64, int64 = ffi.typeof("uint64_t"), ffi.typeof("int64_t")
local Address = ffi.typeof("struct { uint64_t bits; } /* address */")
local Unsigned = ffi.typeof("struct { uint64_t bits; }")
local Signed = ffi.typeof("struct { int64_t bits; }")

---@class xperf.Exact
---@field hex string Such as "0xffffffff81000000".
---@field number number The nearest Lua number.
---@field package bits any

---@param value any
---@return boolean
function exact.is_integer(value)
  return type(value) == "cdata" and (ffi.istype(Unsigned, value) or ffi.istype(Signed, value))
end

---@param value any
---@return boolean exact Whether it is such an integer, or an address.
function exact.is(value)
  return type(value) == "cdata" and (ffi.istype(Address, value) or exact.is_integer(value))
end

---@param value number|xperf.Exact
---@return number
function exact.approximate(value)
  return tonumber(exact.is(value) and value.bits or value) or error(("%s is not a number"):format(tostring(value)), 3)
end

---@param value number|xperf.Exact
---@return any bits A `uint64_t`.
function exact.bits(value)
  -- Through int64, because LuaJIT's conversion of a negative number to uint64 is undefined.
  return ffi.cast(uint64, exact.is(value) and value.bits or int64(value))
end

---@param value xperf.Exact
---@return number excess Over its nearest Lua number.
function exact.excess(value)
  local WRAP = 2 ^ 16 -- rounding moves it by far less
  return (tonumber(bit.band(value.bits, WRAP - 1)) - value.number % WRAP + WRAP / 2) % WRAP - WRAP / 2
end

---@param ctype any
---@return fun(bits: any): xperf.Exact
local function interner(ctype)
  local known = setmetatable({}, { __mode = "v" })
  -- Finds most without making a string. Its keys are negative, since an array part would stop the JIT.
  local by_low_half = setmetatable({}, { __mode = "v" })
  return function(bits)
    local low = tonumber(bit.band(bits, 0xffffffff))
    local value = by_low_half[-1 - low]
    if value and value.bits == bits then return value end
    local key = bit.tohex(bits, 16)
    value = known[key] or ctype(bits)
    known[key], by_low_half[-1 - low] = value, value
    return value
  end
end

local unsigned, signed = interner(Unsigned), interner(Signed)

---An address: always exact, and printed in hexadecimal.
exact.address = interner(Address)

---@param bits any A `uint64_t`.
---@return number|xperf.Exact
function exact.unsigned(bits)
  if bits <= LIMIT then return tonumber(bits) --[[@as number]] end
  return unsigned(bits)
end

---@param bits any An `int64_t`, or its bits as a `uint64_t`.
---@return number|xperf.Exact
function exact.signed(bits)
  bits = ffi.cast(int64, bits)
  if bits <= LIMIT and bits >= -LIMIT then return tonumber(bits) --[[@as number]] end
  return bits < 0 and signed(bits) or unsigned(ffi.cast(uint64, bits))
end

---@param a any
---@param b any
---@return number order Below, at or above 0 as `a` is to `b`.
local function compare(a, b)
  local difference = exact.approximate(a) - exact.approximate(b)
  if difference ~= 0 or type(a) ~= type(b) then return difference end
  return exact.bits(a) < exact.bits(b) and -1 or exact.bits(a) > exact.bits(b) and 1 or 0
end

---@param like any An exact value, which gives the result its kind.
---@param bits any
---@return number|xperf.Exact
local function result(like, bits)
  if ffi.istype(Address, like) then return exact.address(bits) end
  return ffi.istype(Signed, like) and exact.signed(ffi.cast(int64, bits)) or exact.unsigned(bits)
end

local metatable = {}

function metatable.__index(self, name)
  return name == "number" and tonumber(self.bits) or name == "hex" and format("0x%x", self.bits) or nil
end

function metatable.__tostring(self)
  return ffi.istype(Address, self) and self.hex or format(ffi.istype(Signed, self) and "%d" or "%u", self.bits)
end

function metatable.__add(a, b)
  return result(exact.is(a) and a or b, exact.bits(a) + exact.bits(b))
end

function metatable.__sub(a, b)
  local bits = exact.bits(a) - exact.bits(b)
  return exact.is(a) and not exact.is(b) and result(a, bits) or exact.signed(ffi.cast(int64, bits))
end

---@param value any
---@return boolean
local function is_whole(value)
  return exact.is(value) or type(value) == "number" and value % 1 == 0 and math.abs(value) <= LIMIT
end

---@param operation string
local function refuse(operation)
  fail("%s is not defined for an address or other exact value; use its .number", operation)
end

---@param value number|xperf.Exact Whole.
---@return any bits
local function magnitude(value)
  return value < 0 and 0 - exact.bits(value) or exact.bits(value)
end

function metatable.__mod(a, b)
  if not (is_whole(a) and is_whole(b) and b > 0) then
    fail("%% on an address or other exact value needs whole numbers, the second above 0; or use its .number")
  end
  local rest = magnitude(a) % exact.bits(b)
  return exact.unsigned(a < 0 and rest ~= 0 and exact.bits(b) - rest or rest)
end

function metatable.__div(a, b)
  local x, y = exact.approximate(a), exact.approximate(b)
  if math.abs(x) < LIMIT and math.abs(y) < LIMIT then return x / y end
  if not (is_whole(a) and is_whole(b) and y > 0 and a % b == 0) then
    fail("/ would round %s; write (x - x %% n) / n, or use its .number", exact.is(a) and a or b)
  end
  local quotient = magnitude(a) / exact.bits(b)
  return x < 0 and exact.signed(0 - quotient) or exact.unsigned(quotient)
end

function metatable.__mul() refuse("*") end
function metatable.__pow() refuse("^") end
function metatable.__unm() refuse("a minus sign") end

---A large Lua number is a rounded one, so it equals none of these.
function metatable.__eq(a, b)
  if not exact.is(a) then a, b = b, a end
  local comparable = type(b) == "number" and math.abs(b) <= LIMIT or exact.is(b) or ffi.istype(uint64, b)
  return comparable and compare(a, b) == 0
end

function metatable.__lt(a, b) return compare(a, b) < 0 end
function metatable.__le(a, b) return compare(a, b) <= 0 end
function metatable.__concat(a, b) return tostring(a) .. tostring(b) end

for _, ctype in ipairs({ Address, Unsigned, Signed }) do ffi.metatype(ctype, metatable) end

return exact
