---Loading this teaches `string.format` the exact values, for `%d`, `%x` and the other conversions of integers, and has
---`print` give every digit of a whole number. The manual promises both to all of a user's code, which includes what
---that loads with `dofile` or `require`, so they change for the whole state. It is loaded only before users' code runs.
local exact = require("xperf.core.exact")

local lua_format = string.format

---@param template string
---@param ... any
---@return string template
---@return any ... With FFI integers, which LuaJIT formats, in place of the exact values.
local function with_bits(template, ...)
  local values, at = { ... }, 0
  template = template:gsub("(%%[-+ #%d.]*)(.)", function(flags, conversion)
    if conversion == "%" then return nil end
    at = at + 1
    if not (exact.is(values[at]) and conversion:find("[diuoxX]")) then return nil end
    local is_negative = values[at] < 0
    values[at] = exact.bits(values[at])
    return not is_negative and conversion:find("[di]") and flags .. "u" or nil
  end)
  return template, unpack(values, 1, select("#", ...))
end

---@return boolean
local function any_cdata(...)
  for _, value in pairs({ ... }) do
    if type(value) == "cdata" then return true end
  end
  return false
end

---Has no loop for the usual few, so that in compiled code, where the types are known, nothing is left of it.
---@return boolean
local function has_cdata(a, b, c, d, e, f, g, h, ...)
  return type(a) == "cdata" or type(b) == "cdata" or type(c) == "cdata" or type(d) == "cdata" or type(e) == "cdata"
    or type(f) == "cdata" or type(g) == "cdata" or type(h) == "cdata" or select("#", ...) > 0 and any_cdata(...)
end

---@diagnostic disable-next-line: duplicate-set-field
function string.format(template, ...) -- luacheck: ignore 122
  if has_cdata(...) and type(template) == "string" then return lua_format(with_bits(template, ...)) end
  return lua_format(template, ...)
end

-- Lua prints 14 digits, which would round a pointer in a field, or a late time.
local lua_print = print
function _G.print(...)
  local values, count = { ... }, select("#", ...)
  for i = 1, count do
    local value = values[i]
    local whole = type(value) == "number" and value % 1 == 0 and math.abs(value) <= 2 ^ 53
    if whole then values[i] = lua_format("%d", value) end
  end
  lua_print(unpack(values, 1, count))
end
