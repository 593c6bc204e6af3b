---Decides which of a hist's keys are the same thing. While samples arrive a key is known by its object, which is fast.
---But each recording has its own objects, and many stacks of instructions are one stack of functions.
local dictionary = require("xperf.core.dictionary")
local vector = require("xperf.core.vector")

local keys = {}

---Finds the functions that share their name with another in one object, such as two static ones.
---@param values any[]
---@return table<string, boolean> is_shared By the object's name and theirs.
local function shared_names(values)
  local is_shared, first_in = {}, {}
  for _, value in ipairs(values) do
    if getmetatable(value) == "sym" and value.known and not value.inlined then
      local named = first_in[value.dso] or {}
      if named[value.name] then is_shared[value.dso.name .. "\0" .. value.name] = true end
      first_in[value.dso], named[value.name] = named, value
    end
  end
  return is_shared
end

---@param symbol xperf.Symbol
---@return string
local function full_name(symbol)
  return symbol.dso.name .. "\0" .. symbol.name
end

---@param stack xperf.Stack
---@return string
local function stack_identity(stack)
  local names = { stack.cut and "cut" or "whole" }
  for i, frame in ipairs(stack) do names[i + 1] = full_name(frame.sym) end
  return table.concat(names, "\0")
end

---@param is_shared table<string, boolean>
---@return xperf.ValueType
local function key_type(is_shared)
  local function origin_of(symbol)
    return is_shared[full_name(symbol)] and not symbol.inlined and (symbol.origin or tostring(symbol.start)) or nil
  end
  local identities = {
    stack = stack_identity, thread = tostring,
    dso = function(dso) return dso.name end,
    sym = function(symbol) return full_name(symbol) .. "\0" .. (origin_of(symbol) or "") end,
    frame = function(frame) return full_name(frame.sym) .. "\0" .. tostring(frame.sym_offset or frame.offset) end,
  }
  return {
    name = "key of a hist",
    identity = function(value)
      local kind = getmetatable(value)
      return identities[kind] and "\0" .. kind .. identities[kind](value) or value
    end,
    label = function(value)
      local origin = getmetatable(value) == "sym" and origin_of(value)
      return origin and ("%s (%s)"):format(value.name, origin) or value
    end,
  }
end

---@param ids xperf.Vector One key of each of a hist's rows.
---@return xperf.Vector merged Values that are the same thing have one id.
---@return boolean any_merged
function keys.merged(ids)
  local objects, count = {}, 0
  local places = ids:map_ids(function(id)
    local value = ids.dictionary.value_at(id)
    count = count + 1
    if type(value) == "table" then objects[#objects + 1] = value end
    return value
  end)
  if not objects[1] then return places, false end
  local merged = dictionary.new(key_type(shared_names(objects)))
  local result, value_at = vector.ids(ids.count, merged), places.dictionary.value_at
  for i = 0, ids.count - 1 do result.ids[i] = merged.id_of(value_at(places.ids[i])) end
  return result, merged.count < count
end

return keys
