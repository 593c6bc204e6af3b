---`xperf.shown`: any value of a sample as inert text, safe to print on a terminal.
local inert = require("xperf.core.text").inert

---@param value any
---@return string
local function shown(value)
  if type(value) == "number" then return require("xperf.table.cells").exact(value) or tostring(value) end
  if type(value) ~= "table" or getmetatable(value) then return inert(tostring(value)) end
  local items = {}
  for i, item in ipairs(value) do items[i] = shown(item) end
  return "[" .. table.concat(items, ",") .. "]"
end

return { of = shown }
