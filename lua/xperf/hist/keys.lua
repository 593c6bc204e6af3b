---Decides which of a hist's keys are the same thing. While samples arrive a key is known by its object, which is fast.
---But each recording has its own objects, and many stacks of instructions are one stack of functions.
local dictionary = require("xperf.core.dictionary")
local maps = require("xperf.maps")
local new_buffer = require("string.buffer").new
local vector = require("xperf.core.vector")

local keys = {}

---@param symbol xperf.Symbol
---@return string
local function full_name(symbol)
  return symbol.dso.name .. "\0" .. symbol.name
end

---@param symbol xperf.Symbol
---@return string
local function origin_of(symbol)
  return symbol.origin or tostring(symbol.start)
end

---Finds the functions that share their name with another in one object, such as two static ones.
---@param symbols xperf.Symbol[]
---@return table<string, boolean> is_shared By full name.
local function shared_names(symbols)
  local is_shared, names_in = {}, maps.memo(function() return {} end)
  for _, symbol in ipairs(symbols) do
    if symbol.known and not symbol.inlined then
      if names_in[symbol.dso][symbol.name] then is_shared[full_name(symbol)] = true end
      names_in[symbol.dso][symbol.name] = true
    end
  end
  return is_shared
end

---Adds its origin to the name of each symbol that has a namesake in its object.
---@param values any[] They have one label.
---@return string[]
local function qualify(values)
  local symbols, labels = {}, {}
  for _, value in ipairs(values) do symbols[#symbols + 1] = getmetatable(value) == "sym" and value or nil end
  local is_shared = shared_names(symbols)
  for i, value in ipairs(values) do
    if getmetatable(value) == "sym" and is_shared[full_name(value)] and not value.inlined then
      labels[i] = ("%s (%s)"):format(value.name, origin_of(value))
    end
  end
  return labels
end

---@return fun(stack: xperf.Stack): string
local function stack_identifier()
  local names, buffer = dictionary.new(), new_buffer()
  local number_of = maps.memo(function(frame) return names.id_of(full_name(frame.sym)) end)
  return function(stack)
    buffer:put(stack.cut and "cut" or "whole")
    for i = 1, #stack do buffer:put(" ", number_of[stack[i]]) end
    return buffer:get()
  end
end

---@param values any[]
---@return boolean # Whether each is a plain value or a symbol, and no two symbols are of two objects with one name.
local function are_distinct(values)
  local object_named = {}
  for _, value in ipairs(values) do
    local kind = type(value) == "table" and getmetatable(value)
    if kind == "sym" then
      local dso = value.dso
      if (object_named[dso.name] or dso) ~= dso then return false end
      object_named[dso.name] = dso
    elseif kind then
      return false
    end
  end
  return true
end

---@param values any[]
---@return fun(value: any): any
local function identifier(values)
  local symbols = {}
  for _, value in ipairs(values) do symbols[#symbols + 1] = getmetatable(value) == "sym" and value or nil end
  local is_shared = shared_names(symbols)
  local identities = {
    stack = stack_identifier(),
    thread = tostring,
    dso = function(dso) return dso.name end,
    frame = function(frame) return full_name(frame.sym) .. "\0" .. tostring(frame.sym_offset or frame.offset) end,
    sym = function(symbol)
      local name = full_name(symbol)
      return is_shared[name] and not symbol.inlined and name .. "\0" .. origin_of(symbol) or name
    end,
  }
  return function(value)
    local kind = getmetatable(value)
    return identities[kind] and "\0" .. kind .. identities[kind](value) or value
  end
end

---Each column has a type of its own, so two tables' keys are joined by their labels and not by their objects.
---@param values any[]
---@return xperf.Dictionary
local function of_objects(values)
  return dictionary.of(values, { qualify = qualify })
end

---@param ids xperf.Vector One key of each of a hist's rows.
---@return xperf.Vector merged Values that are the same thing have one id.
---@return boolean any_merged
function keys.merged(ids)
  local places, values = ids:distinct_values()
  local kinds = {}
  for i = 1, #values do kinds[type(values[i])] = true end
  if not kinds.table and (kinds.cdata or not kinds.string) then
    return vector.of_values(values, #values):pick(places, ids.count), false
  end
  if not kinds.table then return vector.ids(ids.count, dictionary.of(values), places), false end
  if are_distinct(values) then return vector.ids(ids.count, of_objects(values), places), false end

  local identities, identity_of, firsts = dictionary.new(), identifier(values), {}
  local merged_ids = vector.positions(#values + 1)
  for place, value in ipairs(values) do
    local id = identities.id_of(identity_of(value))
    merged_ids[place], firsts[id] = id, firsts[id] or value
  end
  for i = 0, ids.count - 1 do places[i] = merged_ids[places[i]] end
  return vector.ids(ids.count, of_objects(firsts), places), #firsts < #values
end

return keys
