---Gives Lua values dense numbers from 1, so that the engine can use them as keys.

---@class xperf.Dictionary
---@field ids table<any, integer> Indexing it with a new value numbers that value. Nil and NaN are 0.
---@field values any[]

---@return xperf.Dictionary
return function()
  local values, count = {}, 0
  local ids = setmetatable({}, { __index = function(ids, value)
    if value == nil or value ~= value then return 0 end
    if type(value) == "cdata" then error("a key must be a plain value, not a sample or a raw 64-bit number", 0) end
    count = count + 1
    ids[value], values[count] = count, value
    return count
  end })
  return { ids = ids, values = values }
end
