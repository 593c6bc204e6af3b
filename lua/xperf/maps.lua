---What Lua's table library lacks for maps.
local maps = {}

---Sets in `map` all that `more` has.
---@generic T: table
---@param map T
---@param more? table
---@return T map
function maps.merge(map, more)
  for key, value in pairs(more or {}) do map[key] = value end
  return map
end
-- It sees every type of value, and the JIT would compile a trace for each: a tenth of a short report's time.
jit.off(maps.merge)

---@param map table
---@return table
function maps.copy(map)
  return maps.merge({}, map)
end

---@param map table Its keys are all strings, or all numbers.
---@return any[]
function maps.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do keys[#keys + 1] = key end
  table.sort(keys)
  return keys
end

---@param make fun(key: any): any
---@return table # Works out each value when it is first read.
function maps.memo(make)
  return setmetatable({}, { __index = function(known, key)
    local value = make(key)
    known[key] = value
    return value
  end })
end

---Stands for a module until one of its functions is first used, where loading it at once would slow start-up.
---@generic T
---@param load fun(): T
---@return T
function maps.on_first_use(load)
  return maps.memo(function(name) return load()[name] end)
end

return maps
