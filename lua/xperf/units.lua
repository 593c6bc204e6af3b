---Quantities as people type and read them. Parsers return nil for text that is not one.
local number_text = require("xperf.core.text").number

local units = {}

local NANOSECONDS = { ns = 1, us = 1e3, ["µs"] = 1e3, ms = 1e6, s = 1e9, m = 6e10, min = 6e10, h = 3.6e12 }
local BYTES = { [""] = 1, k = 2 ^ 10, m = 2 ^ 20, g = 2 ^ 30, t = 2 ^ 40 }

---@param text string
---@return number?
function units.parse_number(text)
  local number = tonumber(text)
  return number and number - number == 0 and number or nil -- refuses nan and inf
end

---@param text string
---@return integer?
function units.parse_integer(text)
  local number = units.parse_number(text)
  return number and number % 1 == 0 and number or nil
end

---"1.5ms"; a bare number is in nanoseconds.
---@param text string
---@return number? nanoseconds
function units.parse_duration(text)
  local digits, unit = text:lower():match("^(.-)%s*([%aµ]*)$")
  local number, scale = units.parse_number(digits), NANOSECONDS[unit == "" and "ns" or unit]
  return number and scale and number >= 0 and number * scale or nil
end

---"64K", "2MiB"; a bare number is in bytes.
---@param text string
---@return number? bytes
function units.parse_size(text)
  local digits, prefix = text:lower():match("^([%d.]+)%s*([kmgt]?)i?b?$")
  local number = digits and tonumber(digits)
  return number and number * BYTES[prefix] or nil
end

---@param nanoseconds number
---@return string
function units.duration(nanoseconds)
  return number_text(nanoseconds, "duration")
end

---@param bytes number
---@return string
function units.size(bytes)
  return number_text(bytes, "size")
end

---1234 is "1.2K".
---@param count number
---@return string
function units.short(count)
  return number_text(count, "short")
end

---Puts commas between the thousands of a formatted number.
---@param digits string
---@return string
function units.grouped(digits)
  -- With no patterns, which the JIT cannot compile.
  local first = (digits:byte(1) == 43 or digits:byte(1) == 45) and 2 or 1
  local last = first - 1
  while (digits:byte(last + 1) or 0) >= 48 and digits:byte(last + 1) <= 57 do last = last + 1 end
  for before = last - 3, first, -3 do digits = digits:sub(1, before) .. "," .. digits:sub(before + 1) end
  return digits
end

---1234.2 is "1,234".
---@param count number
---@return string
function units.whole(count)
  return number_text(count, "count")
end

return units
