---`xperf.shown`: any value of a sample as inert text, safe to print on a terminal.
local text = require("xperf.core.text")

---@param value any
---@return string
local function shown(value)
  if type(value) == "number" then return value - value == 0 and text.number(value, "exact") or tostring(value) end
  if type(value) ~= "table" or getmetatable(value) then return text.inert(tostring(value)) end
  local items = {}
  for i, item in ipairs(value) do items[i] = shown(item) end
  return "[" .. table.concat(items, ",") .. "]"
end

return { of = shown }
