---Quantities as people type and read them. Parsers return nil for text that is not one.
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

---@param value number
---@param step number
---@param suffixes string[]
---@return number, string
local function reduce(value, step, suffixes)
  local index = 1
  while math.abs(value) >= step and index < #suffixes do
    value, index = value / step, index + 1
  end
  return value, suffixes[index]
end

---@param value number
---@param suffix string
---@return string
local function three_digits(value, suffix)
  return (math.abs(value) < 999.5 and "%.3g %s" or "%.0f %s"):format(value, suffix)
end

---@param nanoseconds number
---@return string
function units.duration(nanoseconds)
  return three_digits(reduce(nanoseconds, 1000, { "ns", "us", "ms", "s" }))
end

---@param bytes number
---@return string
function units.size(bytes)
  return three_digits(reduce(bytes, 1024, { "B", "KiB", "MiB", "GiB", "TiB" }))
end

---1234 is "1.2K".
---@param count number
---@return string
function units.short(count)
  local value, suffix = reduce(count, 1000, { "", "K", "M", "G", "T" })
  return (suffix == "" and "%.0f%s" or "%.1f%s"):format(value, suffix)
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
  return units.grouped(("%.0f"):format(count))
end

return units
