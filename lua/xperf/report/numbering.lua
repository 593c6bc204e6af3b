---Numbers the values of keys, so that the engine can group by them. A key's function runs once for each
---distinct subject, however many samples, rows or refreshes there are.
local dictionary = require("xperf.dictionary")
local new_table = require("table.new")
local sources = require("xperf.report.sources")

local numbering = {}

-- A thread can be renamed, and a live source has no end of times.
local UNSETTLED = { thread = true, leader = true, time = true, clock = true }

---@class xperf.Numbering
---@field profile xperf.Profile
---@field by_address boolean Unnamed code is told apart by address.
---@field package dictionaries table<xperf.Key, xperf.Dictionary>
---@field package kin table<xperf.Key, table<string, integer>> Numbers, by what recordings have in common.
---@field package kin_of? function With several recordings.
local Numbering = {}
Numbering.__index = Numbering

---@param profile xperf.Profile
---@param by_address? boolean
---@return xperf.Numbering
function numbering.new(profile, by_address)
  return setmetatable({
    profile = profile, by_address = by_address or false, dictionaries = {}, kin = {},
    kin_of = profile.parts[2] and require("xperf.report.kinship")(profile.parts),
  }, Numbering)
end

---@param key xperf.Key
---@return xperf.Source
function Numbering:source(key)
  local source = sources[key.from]
  return self.by_address and key.mark and sources[source.by_address] or source
end

---@param self xperf.Numbering
---@param key xperf.Key
---@return xperf.Dictionary
local function dictionary_of(self, key)
  self.dictionaries[key] = self.dictionaries[key] or dictionary()
  return self.dictionaries[key]
end

---Whether the dictionary holds the identities of the key's values, which spares making an object for each.
---@param self xperf.Numbering
---@param key xperf.Key
---@return boolean
local function holds_identities(self, key)
  return not key.value and not key.is_module and not self.profile.parts[2] and self:source(key).glance ~= nil
end

---@param key xperf.Key
---@return integer count Of the values that have been numbered, from 1.
function Numbering:count(key)
  return #dictionary_of(self, key).values
end

---@param key xperf.Key
---@param fleeting? boolean Each value is only looked at, and not after the next one has been read.
---@return fun(number: integer): any
function Numbering:reader(key, fleeting)
  local listed, source, session = dictionary_of(self, key).values, self:source(key), self.profile.parts[1].session
  local subject_of = holds_identities(self, key) and (fleeting and source.glance or source.subject)
  if not subject_of then return function(number) return listed[number] end end
  return function(number) return listed[number] and subject_of(session, listed[number]) end
end

---@param key xperf.Key
---@return any[] values By number.
function Numbering:values(key)
  if not holds_identities(self, key) then return dictionary_of(self, key).values end
  local values, value_of = {}, self:reader(key)
  for number = 1, self:count(key) do values[number] = value_of(number) end
  return values
end

---@param key xperf.Key
---@param value any
---@return fun(other: any): boolean # Whether a value of any of the recordings is in the same row.
function Numbering:matcher(key, value)
  local unify = self.kin_of and key.across_recordings
  local name = unify and unify(value, self.kin_of)
  return function(other) return other == value or unify and unify(other, self.kin_of) == name or false end
end

---Turns the numbers of a key's values, which may repeat, into what rows show for them.
---@param key xperf.Key
---@param numbers any[] Changed in place.
---@param ends integer[] Where each table's rows end, from 0 at 0. Labels need only differ within a table.
---@param as_they_are? boolean Two values may then have the same label.
function Numbering:label(key, numbers, ends, as_they_are)
  if not key.label then
    local values = self:values(key)
    for i = 1, ends[#ends] do numbers[i] = values[numbers[i]] end
    return
  end
  local glance_at, value_of, most = self:reader(key, true), self:reader(key), math.min(self:count(key), ends[#ends])
  local places, used, relabel = new_table(most, 0), new_table(most, 0), not as_they_are and key.relabel
  local function value_at(place) return value_of(used[place]) end
  for part = 1, #ends do
    local first, last, count = ends[part - 1] + 1, ends[part], 0
    local labels = new_table(math.min(most, last - first + 1), 0)
    for i = first, last do
      local number = numbers[i]
      local place = places[number] -- perhaps in an earlier table
      if not (place and place <= count and used[place] == number) then
        count = count + 1
        places[number], used[count], labels[count] = count, number, key.label(glance_at(number))
      end
    end
    if relabel and count > 1 then relabel(labels, value_at, self.profile.parts[2] ~= nil) end
    for i = first, last do numbers[i] = labels[places[numbers[i]]] end
  end
end

---@param self xperf.Numbering
---@param part xperf.ProfilePart
---@param key xperf.Key
---@return fun(identity: any): any
local function evaluator(self, part, key)
  local session, subject_of, argument = part.session, self:source(key).subject, key.argument
  if key.from == "sample" then
    local values = self.profile.sample_values.values
    return function(id) return id == 0 and key.default or values[id] end
  end
  local function evaluate(value)
    if subject_of then value = subject_of(session, value, argument) end
    if key.value then value = key.value(value, argument) end
    if value == nil or value ~= value then return key.default end
    return value
  end
  if not key.value or UNSETTLED[key.from] then return evaluate end
  local known = part.key_values[key] or {}
  part.key_values[key] = known
  return function(identity)
    if known[identity] == nil then known[identity] = evaluate(identity) end
    return known[identity]
  end
end

---@param self xperf.Numbering
---@param part xperf.ProfilePart
---@param key xperf.Key
---@param accepts? fun(value: any): boolean
---@return fun(identity: any): integer
local function identity_numberer(self, part, key, accepts)
  local id_of, by_identity = dictionary_of(self, key).id_of, holds_identities(self, key)
  if not accepts and (by_identity or not (key.value or self:source(key).subject or key.from == "sample")) then
    return id_of
  end
  local evaluate, unify, numbers = evaluator(self, part, key), self.kin_of and key.across_recordings, {}
  local kin = self.kin[key] or {}
  self.kin[key] = kin
  local function number_of(identity)
    local value = evaluate(identity)
    if accepts and not accepts(value) then return 0 end
    if by_identity then return id_of(identity) end
    if not unify then return id_of(value) end
    local name = unify(value, self.kin_of)
    kin[name] = kin[name] or id_of(value)
    return kin[name]
  end
  return function(identity)
    numbers[identity] = numbers[identity] or number_of(identity)
    return numbers[identity]
  end
end

---A function from a raw value to the number of the key's value, or to 0 if `accepts` refuses it.
---@param part xperf.ProfilePart
---@param key xperf.Key
---@param accepts? fun(value: any): boolean
---@return fun(raw_value: any): integer
function Numbering:numberer(part, key, accepts)
  local session, identify = part.session, self:source(key).identity
  local number_of = identity_numberer(self, part, key, accepts)
  return identify and function(value) return number_of(identify(session, value)) end or number_of
end

---The key's number for each row of a raw hist; 0 for unwanted rows.
---@param part xperf.ProfilePart
---@param plan xperf.Plan
---@param key xperf.Key
---@param accepts? fun(value: any): boolean
---@param wanted? any Rows with 0 here are unwanted too.
---@return any numbers Indexed from 0.
function Numbering:of_rows(part, plan, key, accepts, wanted)
  local raw, columns, source = part.collector.hists[plan], self.profile:columns(plan, key), self:source(key)
  local deciding = source.by_event and { columns[1], 0 } or columns
  local numbers, by_class, count = raw:classify(deciding, part.session, source.view, wanted)
  if not key.value then self.dictionaries[key] = self.dictionaries[key] or dictionary(count) end
  local number_of, read = self:numberer(part, key, accepts), source.read
  for class = 1, count do
    local example = by_class[class]
    by_class[class] =
      number_of(read and read(raw, example, columns, part.session, key.argument) or raw:key(example, columns[1]))
  end
  for row = 0, raw:count() - 1 do numbers[row] = by_class[numbers[row]] end
  return numbers
end

return numbering
