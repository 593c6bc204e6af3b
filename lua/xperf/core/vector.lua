---The values of one column: numbers, or ids into a dictionary. A vector never changes once it is filled, so tables
---share them. Positions count from 1, and the arrays from 0.
local dictionary = require("xperf.core.dictionary")
local engine = require("xperf.core.basics")
local exact = require("xperf.core.exact")
local ffi = require("ffi")
local new_table = require("table.new")
local C = engine.C

---@class xperf.Vector
---@field count integer
---@field numbers? any Doubles; NaN is a missing value.
---@field exact? any The bits of the integers beyond 2^53, where there are some.
---@field ids? any 0 is a missing value.
---@field dictionary? xperf.Dictionary
---@field package whole? xperf.Vector What a slice points into.
local Vector = {}
Vector.__index = Vector

local vector = {}

local Doubles, Words, Ids = ffi.typeof("double[?]"), ffi.typeof("uint64_t[?]"), ffi.typeof("uint32_t[?]")
local Column = ffi.typeof("xp_column")
local MISSING = 0 / 0

---The type of `xperf.stats` objects.
---@type xperf.ValueType
vector.DISTRIBUTION = { name = "distribution", rank = function(stats) return stats.sum end }

---A list of positions, or of groups, for the engine. It is indexed from 0.
---@param count integer
---@return any
function vector.positions(count)
  return Ids(count + 1)
end

---Zeros, for the caller to fill.
---@param count integer
---@param numbers? any An array that is filled already.
---@return xperf.Vector
function vector.numbers(count, numbers)
  return setmetatable({ count = count, numbers = numbers or Doubles(count + 1) }, Vector)
end

---Missing values, for the caller to fill.
---@param count integer
---@param values xperf.Dictionary
---@param ids? any An array that is filled already.
---@return xperf.Vector
function vector.ids(count, values, ids)
  return setmetatable({ count = count, ids = ids or Ids(count + 1), dictionary = values }, Vector)
end

---For the engine's functions that say whether they need `exact`, which they seldom do.
---@param count integer
---@param fill fun(column: any): boolean
---@return xperf.Vector
function vector.filled(count, fill)
  local self = vector.numbers(count)
  if fill(self:handle()) then
    self.exact = Words(count)
    fill(self:handle())
  end
  return self
end

---@param values any[]
---@param count integer
---@return boolean
local function are_numbers(values, count)
  for i = 1, count do
    local value = values[i]
    if type(value) ~= "number" and type(value) ~= "nil" and not exact.is_integer(value) then return false end
  end
  return true
end

---Fills one row of a new vector. A vector of ids needs a dictionary that has `id_of`.
---@param position integer
---@param value any
function Vector:set(position, value)
  if self.ids then
    self.ids[position - 1] = self.dictionary.id_of(value)
  elseif type(value) == "cdata" then
    self.exact = self.exact or Words(self.count)
    self.exact[position - 1], self.numbers[position - 1] = exact.bits(value), value.number
  else
    self.numbers[position - 1] = value or MISSING
  end
end

---@param values any[] Nil is a missing value.
---@param count integer
---@param value_type? xperf.ValueType Without one, numbers are kept as numbers.
---@return xperf.Vector
function vector.of_values(values, count, value_type)
  if value_type or not are_numbers(values, count) then
    local distinct = dictionary.new(value_type)
    local self = vector.ids(count, distinct)
    local ids, id_of = self.ids, assert(distinct.id_of)
    for i = 1, count do ids[i - 1] = id_of(values[i]) end
    return self
  end
  local self = vector.numbers(count)
  for i = 1, count do self:set(i, values[i]) end
  return self
end

---Each row has a value of its own, which is made when it is asked for.
---@param count integer
---@param value_at fun(position: integer): any
---@param value_type? xperf.ValueType
---@return xperf.Vector
function vector.lazy(count, value_at, value_type)
  local self = vector.ids(count, dictionary.lazy({ count = count, value_at = value_at, type = value_type }))
  for i = 1, count do self.ids[i - 1] = i end
  return self
end

---@param cells xperf.Cells
---@param key integer From 0.
---@param values? xperf.Dictionary What the keys are ids of; without it they are numbers.
---@return xperf.Vector
function vector.of_hist_key(cells, key, values)
  local function fill(column) return C.xp_column_of_hist_key(cells.handle, key, column) end
  if not values then return vector.filled(cells:count(), fill) end
  local self = vector.ids(cells:count(), values)
  fill(self:handle())
  return self
end

---@param cells xperf.Cells
---@param field integer 0 is the count.
---@return xperf.Vector
function vector.of_hist_field(cells, field)
  local count = cells:count()
  if cells.combines[field] ~= "distribution" then
    return vector.filled(count, function(column) return C.xp_column_of_hist_field(cells.handle, field, column) end)
  end
  local copies = new_table(count, 0)
  for position = 1, count do copies[position] = cells:value(position - 1, field) end
  return vector.lazy(count, function(position) return copies[position] end, vector.DISTRIBUTION)
end

---@param with_labels? boolean
---@return any column An `xp_column`, valid while the vector lives.
function Vector:handle(with_labels)
  return Column(self.numbers, self.exact, self.ids, with_labels and self.ids and self.dictionary:labels() or nil)
end

---@param self xperf.Vector
---@param position integer
---@return number|xperf.Exact|nil
local function number_at(self, position)
  local number = self.numbers[position - 1]
  if number ~= number then return nil end
  if not self.exact or self.exact[position - 1] == 0 then return number end
  return (number < 0 and exact.signed or exact.unsigned)(self.exact[position - 1])
end

---What a row shows.
---@param position integer
---@return any
function Vector:label(position)
  if not self.ids then return number_at(self, position) end
  local id = self.ids[position - 1]
  if id == 0 then return nil end
  return self.dictionary:label(id)
end

---The object behind the label.
---@param position integer
---@return any
function Vector:value(position)
  if not self.ids then return number_at(self, position) end
  local id = self.ids[position - 1]
  if id == 0 then return nil end
  return self.dictionary.value_at(id)
end

---@param position integer
---@return boolean
function Vector:has_value(position)
  if self.ids then return self.ids[position - 1] ~= 0 end
  return self.numbers[position - 1] == self.numbers[position - 1]
end

---@return boolean
function Vector:has_values()
  return C.xp_column_has_values(self:handle(), self.count)
end

---@return any # The label of the first row that has one.
function Vector:first_label()
  for position = 1, self.count do
    local label = self:label(position)
    if label ~= nil then return label end
  end
end

---@param positions any From `vector.positions`; 0 gives a missing value.
---@param count integer
---@return xperf.Vector
function Vector:pick(positions, count)
  local picked = self.ids and vector.ids(count, self.dictionary) or vector.numbers(count)
  picked.exact = self.exact and Words(count + 1)
  C.xp_column_pick(self:handle(), positions, count, picked:handle())
  return picked
end

---@param skipped integer
---@param count integer
---@return xperf.Vector # It shares the arrays.
function Vector:slice(skipped, count)
  return setmetatable({
    count = count, whole = self, dictionary = self.dictionary,
    numbers = self.numbers and self.numbers + skipped,
    exact = self.exact and self.exact + skipped,
    ids = self.ids and self.ids + skipped,
  }, Vector)
end

---@return xperf.Vector # The same values as ids.
function Vector:as_ids()
  if self.ids then return self end
  local coded = vector.ids(self.count, dictionary.new())
  for position = 1, self.count do coded.ids[position - 1] = coded.dictionary.id_of(number_at(self, position)) end
  return coded
end

---Numbers the ids that some row has, as they first appear.
---@param self xperf.Vector
---@param of_id fun(id: integer): any Is called once for each.
---@return any places For each row; 0 where it has no value.
---@return any[] results By place.
---@return integer count
local function for_each_id(self, of_id)
  local ids, place_of = self.ids, Ids(self.dictionary.count + 1)
  local places, results, count = vector.positions(self.count), {}, 0
  for i = 0, self.count - 1 do
    local id = ids[i]
    if id ~= 0 and place_of[id] == 0 then
      count = count + 1
      place_of[id], results[count] = count, of_id(id)
    end
    places[i] = place_of[id]
  end
  return places, results, count
end

---For a vector of ids, whose dictionary may hold more.
---@return any places For each row; 0 where it has no value.
---@return any[] values By place.
function Vector:distinct_values()
  local places, values = for_each_id(self, self.dictionary.value_at)
  return places, values
end

---Calls a function once for each id that some row has.
---@param of_id fun(id: integer): any
---@param value_type? xperf.ValueType Of the results.
---@return xperf.Vector
function Vector:map_ids(of_id, value_type)
  local places, results, count = for_each_id(self, of_id)
  return vector.of_values(results, count, value_type):pick(places, self.count)
end

---Calls a function once for each distinct value. Missing values stay missing.
---@param of_value fun(value: any): any
---@param value_type? xperf.ValueType Of the results.
---@return xperf.Vector
function Vector:map(of_value, value_type)
  local coded = self:as_ids()
  local value_at = coded.dictionary.value_at
  return coded:map_ids(function(id) return (of_value(value_at(id))) end, value_type)
end

---@param parts xperf.Vector[] All numbers.
---@param count integer
---@return xperf.Vector
local function concat_numbers(parts, count)
  local whole, start = vector.numbers(count), 0
  for _, part in ipairs(parts) do
    ffi.copy(whole.numbers + start, part.numbers, 8 * part.count)
    if part.exact then
      whole.exact = whole.exact or Words(count)
      ffi.copy(whole.exact + start, part.exact, 8 * part.count)
    end
    start = start + part.count
  end
  return whole
end

---One vector after another. Values with the same identity get the same id.
---@param parts xperf.Vector[]
---@return xperf.Vector
function vector.concat(parts)
  local count, has_ids = 0, false
  for _, part in ipairs(parts) do count, has_ids = count + part.count, has_ids or part.ids ~= nil end
  if not has_ids then return concat_numbers(parts, count) end
  local coded, dictionaries, is_listed = {}, {}, {}
  for i, part in ipairs(parts) do
    coded[i] = part:as_ids()
    local own = coded[i].dictionary --[[@as xperf.Dictionary]]
    if own.count > 0 and not is_listed[own] then dictionaries[#dictionaries + 1], is_listed[own] = own, true end
  end
  local union, new_ids = dictionaries[1] or coded[1].dictionary, {}
  if dictionaries[2] then union, new_ids = dictionary.union(dictionaries) end
  local whole, start = vector.ids(count, union), 0
  for _, part in ipairs(coded) do
    local new_id = new_ids[part.dictionary]
    if new_id then
      for i = 0, part.count - 1 do whole.ids[start + i] = new_id[part.ids[i]] end
    else
      ffi.copy(whole.ids + start, part.ids, 4 * part.count)
    end
    start = start + part.count
  end
  return whole
end

return vector
