---Lua values as JSON. Numbers are written here because lua-cjson rounds long integers.
local exact = require("xperf.core.exact")
local text = require("xperf.core.text")

local json = {}

---A table with no keys is a list. Other objects are their text, or their digits if they are exact integers.
---@param value any
---@return string
function json.encode(value)
  local kind = type(value)
  if kind == "string" then return text.json(value) end
  if kind == "number" then return value - value == 0 and text.number(value, "exact") or "null" end
  if kind == "nil" then return "null" end
  if kind == "boolean" or exact.is_integer(value) then return tostring(value) end
  if kind ~= "table" or getmetatable(value) then return text.json(tostring(value)) end
  local parts = {}
  if value[1] ~= nil or next(value) == nil then
    for i, item in ipairs(value) do parts[i] = json.encode(item) end
    return "[" .. table.concat(parts, ", ") .. "]"
  end
  for key, item in pairs(value) do
    parts[#parts + 1] = text.json(tostring(key)) .. ": " .. json.encode(item)
  end
  table.sort(parts)
  return "{" .. table.concat(parts, ", ") .. "}"
end

return json
