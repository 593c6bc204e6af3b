---Gives Lua values dense numbers from 1, so that the engine can use them as keys.
local new_table = require("table.new")

---@class xperf.Dictionary
---@field id_of fun(value: any): integer Numbers a value that is new. Nil and NaN are 0.
---@field values any[]

local LARGEST_ARRAY = 2 ^ 26

---@param expected? integer How many values it will hold, if that is known.
---@return xperf.Dictionary
return function(expected)
  -- The JIT cannot look up a large, negative or fractional number in a table that also holds small integers.
  local dense, sparse, values, count = nil, nil, new_table(expected or 0, 0), 0
  local function add(ids, value)
    if value == nil or value ~= value then return 0 end
    if type(value) == "cdata" and not require("xperf.core.exact").is(value) then
      error("a key must be a plain value, not a sample or a raw 64-bit number", 0)
    end
    count = count + 1
    ids[value], values[count] = count, value
    return count
  end
  local function id_of(value)
    if type(value) == "number" and value >= 0 and value <= LARGEST_ARRAY and value % 1 == 0 then
      dense = dense or new_table(expected or 0, 0)
      return dense[value] or (add(dense, value))
    end
    sparse = sparse or new_table(0, expected or 0)
    return sparse[value] or (add(sparse, value))
  end
  return { id_of = id_of, values = values }
end
