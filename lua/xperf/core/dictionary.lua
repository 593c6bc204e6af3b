---The distinct values of a column, numbered from 1. A column holds their ids, so whatever is done to a value is done
---once, however many rows have it. The values' type says how they are labelled, ordered and identified.
local engine = require("xperf.core.basics")
local exact = require("xperf.core.exact")
local ffi = require("ffi")
local json = require("xperf.core.json")
local new_table = require("table.new")
local C = engine.C

ffi.cdef("size_t strlen(const char *text);")

---What a kind of value, such as a symbol or a path, knows about itself. A label is what a row shows for a value: text,
---a number, true or false, or a plain list or map.
---@class xperf.ValueType
---@field name? string Values of two types of one name are compared by their identities, and others by their labels.
---@field label? fun(value: any): any By default a plain value is its own label, and an object has its text.
---@field identity? fun(value: any): any Equal for values that belong in one row, as in two recordings.
---@field rank? fun(value: any): any What values are sorted by, in place of their labels.
---@field tiebreak? fun(value: any): any Orders the rows that nothing else does.
---@field qualify? fun(values: any[]): any[] New labels for some values that have one label. Nil keeps a label.
---@field labels? fun(values: any[]): any[] In place of `label`, for labels that depend on all the values.

---@class xperf.Dictionary
---@field type xperf.ValueType
---@field count integer
---@field value_at fun(id: integer): any
---@field id_of? fun(value: any): integer Numbers a value that is new. Nil and NaN are 0.
---@field label_at? fun(id: integer): any Spares making the value. It may give a `const char *`.
---@field identity_at? fun(id: integer): any Likewise.
---@field package known_labels any The `xp_labels *`, once they have been needed.
---@field package copy_label? fun(labels: any, id: integer) For a union, whose parts have their labels already.
local Dictionary = {}
Dictionary.__index = Dictionary

local dictionary = {}

local PLAIN = { name = "plain" }
-- The labels of addresses are hexadecimal text, which has another order.
local WITH_ADDRESSES = {
  name = PLAIN.name,
  rank = function(value) return exact.is(value) and exact.unsigned(exact.bits(value)) or value end,
}
local LARGEST_ARRAY = 2 ^ 26
local TEXT, LITERAL, NUMBER = C.XP_LABEL_TEXT, C.XP_LABEL_LITERAL, C.XP_LABEL_NUMBER
local UNSIGNED, NEGATIVE = C.XP_LABEL_UNSIGNED, C.XP_LABEL_NEGATIVE

---A dictionary of values that are already distinct and numbered, and are made only when they are asked for.
---@param spec {count: integer, value_at: function, label_at: function?, identity_at: function?, type: xperf.ValueType?}
---@return xperf.Dictionary
function dictionary.lazy(spec)
  return setmetatable({
    type = spec.type or PLAIN, count = spec.count,
    value_at = spec.value_at, label_at = spec.label_at, identity_at = spec.identity_at,
  }, Dictionary)
end

---@param values any[] Already distinct, or never to be grouped by.
---@param value_type? xperf.ValueType
---@return xperf.Dictionary
function dictionary.of(values, value_type)
  return dictionary.lazy({ count = #values, value_at = function(id) return values[id] end, type = value_type })
end

---An empty dictionary, which `id_of` fills. The first of the values with one identity stands for them all.
---@param value_type? xperf.ValueType
---@param expected? integer How many values it will hold at most, if they are small integers.
---@return xperf.Dictionary
function dictionary.new(value_type, expected)
  local values = new_table(expected or 0, 0)
  local self = dictionary.of(values, value_type)
  local identity_of, by_identity = self.type.identity, {}
  -- The JIT cannot look up a large, negative or fractional number in a table that also holds small integers.
  local dense, sparse = new_table(expected or 0, 0), {}

  local function add(ids, value)
    if value == nil or value ~= value then return 0 end
    if type(value) == "cdata" then
      if not exact.is(value) then error("a key must be a plain value, not a sample or a raw 64-bit number", 0) end
      if self.type == PLAIN and not exact.is_integer(value) then self.type = WITH_ADDRESSES end
    end
    local identity = identity_of and identity_of(value)
    local id = identity and by_identity[identity]
    if not id then
      id = self.count + 1
      self.count, values[id] = id, value
      if identity then by_identity[identity] = id end
    end
    ids[value] = id
    return id
  end

  function self.id_of(value)
    if type(value) == "number" and value >= 0 and value <= LARGEST_ARRAY and value % 1 == 0 then
      return dense[value] or (add(dense, value))
    end
    return sparse[value] or (add(sparse, value))
  end
  return self
end

---@param label any
---@return any # Objects become their text.
local function plain(label)
  local kind = type(label)
  if kind == "table" and getmetatable(label) or kind == "cdata" and not exact.is_integer(label) then
    return tostring(label)
  end
  return label
end

---@param self xperf.Dictionary
---@param id integer
---@return any
local function label_by_type(self, id)
  local value = self.value_at(id)
  if self.type.label then value = self.type.label(value) end
  return plain(value)
end

---@param labels any
---@param id integer
---@param label any Plain, or a `const char *`.
local function set_label(labels, id, label)
  local kind, item = type(label), labels.items[id]
  if kind == "string" then
    C.xp_labels_set_text(labels, id, TEXT, label, #label)
  elseif kind == "number" then
    if label == label then item.kind, item.size, item.number = NUMBER, 0, label end
  elseif exact.is_integer(label) then
    item.kind, item.size, item.bits = label < 0 and NEGATIVE or UNSIGNED, 0, exact.bits(label)
  elseif kind == "cdata" then
    C.xp_labels_set_text(labels, id, TEXT, label, C.strlen(label))
  elseif label ~= nil then
    local encoded = json.encode(label)
    C.xp_labels_set_text(labels, id, LITERAL, encoded, #encoded)
  end
end

---Lets the type tell apart the values that have one label.
---@param self xperf.Dictionary
---@param labels any
local function qualify_repeats(self, labels)
  local firsts = engine.new("uint32_t[?]", self.count + 1)
  if C.xp_labels_find_repeats(labels, firsts) == 0 then return end
  local alike, sets = {}, {}
  for id = 1, self.count do
    local first = firsts[id]
    if first ~= id then
      if not alike[first] then
        alike[first] = { first }
        sets[#sets + 1] = alike[first]
      end
      table.insert(alike[first], id)
    end
  end
  for _, ids in ipairs(sets) do
    local values = {}
    for i, id in ipairs(ids) do values[i] = self.value_at(id) end
    local qualified = self.type.qualify(values)
    for i, id in ipairs(ids) do set_label(labels, id, plain(qualified[i])) end
  end
end

---The labels in the engine, for sorting and printing.
---@return any labels An `xp_labels *`, valid until the dictionary grows.
function Dictionary:labels()
  if self.known_labels and self.known_labels.count == self.count then return self.known_labels end
  local labels = ffi.gc(C.xp_labels_new(self.count), C.xp_labels_free)
  local label_at, copy_label = self.label_at, self.copy_label
  if self.type.labels then
    local values = new_table(self.count, 0)
    for id = 1, self.count do values[id] = self.value_at(id) end
    local all = self.type.labels(values)
    for id = 1, self.count do set_label(labels, id, plain(all[id])) end
  elseif copy_label then
    for id = 1, self.count do copy_label(labels, id) end
  elseif label_at then
    for id = 1, self.count do set_label(labels, id, label_at(id)) end
  else
    for id = 1, self.count do set_label(labels, id, label_by_type(self, id)) end
  end
  if self.type.qualify and self.count > 1 then qualify_repeats(self, labels) end
  self.known_labels = labels
  return labels
end

---@param id integer Not 0.
---@return any
function Dictionary:label(id)
  if not (self.label_at or self.copy_label or self.type.qualify or self.type.labels) then
    return label_by_type(self, id)
  end
  local item = self:labels().items[id]
  local kind = item.kind
  if kind == TEXT then return ffi.string(item.text, item.size) end
  if kind == NUMBER then return item.number end
  if kind == UNSIGNED then return exact.unsigned(item.bits) end
  if kind == NEGATIVE then return exact.signed(item.bits) end
  if kind ~= LITERAL then return nil end
  if self.label_at then return self.label_at(id) end
  return label_by_type(self, id)
end

---@param id integer
---@return any
function Dictionary:identity(id)
  if self.identity_at then return self.identity_at(id) end
  local value = self.value_at(id)
  return self.type.identity and self.type.identity(value) or value
end

---One dictionary with the values of several, where each keeps the label that it first had.
---@param parts xperf.Dictionary[] Each once.
---@return xperf.Dictionary union
---@return table<xperf.Dictionary, any> new_ids For each part, an array by its own ids.
function dictionary.union(parts)
  local value_type, is_one_type = parts[1].type, true
  for _, part in ipairs(parts) do
    if part.type ~= value_type and (not value_type.name or part.type.name ~= value_type.name) then
      is_one_type = false
    end
  end
  local key_of = is_one_type and Dictionary.identity or Dictionary.label
  local keys, new_ids, origins, own_ids = dictionary.new(), {}, {}, {}
  for _, part in ipairs(parts) do
    local ids = engine.new("uint32_t[?]", part.count + 1)
    for id = 1, part.count do
      local new_id = keys.id_of(key_of(part, id))
      if not origins[new_id] then origins[new_id], own_ids[new_id] = part, id end
      ids[id] = new_id
    end
    new_ids[part] = ids
  end
  if not is_one_type then return keys, new_ids end
  local union = dictionary.lazy({
    count = keys.count, type = value_type, identity_at = keys.value_at,
    value_at = function(id) return origins[id].value_at(own_ids[id]) end,
  })
  function union.copy_label(labels, id)
    C.xp_labels_copy(labels, id, origins[id]:labels(), own_ids[id])
  end
  return union, new_ids
end

return dictionary
