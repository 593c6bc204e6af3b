---Numbers the distinct values of one key, alike for all the recordings of a section, so that the engine can group by
---them.
local dictionary = require("xperf.core.dictionary")

local key_values = {}

---Where a key is its source's subject, and the source can work on ids, a value is not made until someone asks for it.
---A million rows then need no million values.
---@class xperf.KeyValues
---@field key xperf.Key
---@field package known xperf.KnownNames
---@field package numbers xperf.Dictionary Of the values' identities.
---@field package values any[] By number, those that have been made.
---@field package by_ids boolean Whether the others are known by the next two.
---@field package owners xperf.QueryRecording[] The first recording that had each.
---@field package ids any[] Its id there.
---@field package only? xperf.QueryRecording If there is no other, ids are identities, and those two lists stay empty.
---@field package labelled? xperf.Dictionary
---@field package shared_labels table<string, boolean> Those that several values have.
---@field package lasting integer How many of the values outlast their recordings.
local KeyValues = {}
KeyValues.__index = KeyValues

---@param key xperf.Key
---@param known xperf.KnownNames
---@param only? xperf.QueryRecording The section's recording, if it has just one.
---@return xperf.KeyValues
function key_values.new(key, known, only)
  local by_ids = not key.value and (key.source.copy or key.source.label) ~= nil
  -- Growing to a million symbols takes as long as numbering them.
  local expected = by_ids and key.source.symbols and only and only.session and only.session:location_count() or nil
  return setmetatable({
    key = key, known = known, numbers = dictionary.new(nil, expected),
    values = {}, by_ids = by_ids, owners = {}, ids = {},
    only = by_ids and only or nil, lasting = 0,
  }, KeyValues)
end

---@param recording xperf.QueryRecording
---@return fun(id: any): integer # From the id of a subject there to the number of the key's value.
function KeyValues:numberer(recording)
  local number_of, known, source = assert(self.numbers.id_of), self.known, self.key.source
  if self.only then return number_of end
  if self.by_ids and source.identity then
    local owners, ids = self.owners, self.ids
    return function(id)
      local number = number_of(source.identity(recording, id, known))
      if not ids[number] then owners[number], ids[number] = recording, id end
      return number
    end
  end
  local evaluate, identity_of = recording:evaluator(self.key), assert(self.key.type.identity_by)
  local values, by_id = self.values, {}
  return function(id)
    if not by_id[id] then
      local value = evaluate(id)
      local number = number_of(identity_of(value, known))
      if values[number] == nil then values[number] = value end
      by_id[id] = number
    end
    return by_id[id]
  end
end

---@return integer
function KeyValues:count()
  return self.numbers.count
end

---Where a value that has not been made comes from.
---@param number integer
---@return xperf.QueryRecording? recording
---@return any id
function KeyValues:origin(number)
  if self.only then return self.only, self.numbers.value_at(number) end
  if self.values[number] == nil then return self.owners[number], self.ids[number] end
end

---@param number integer
---@return any # That of the first recording that had it.
function KeyValues:value(number)
  local recording, id = self:origin(number)
  if not recording then return self.values[number] end
  return self.key.source.subject(recording, id)
end

---An equal value, for callers that only look at it.
---@param number integer
---@return any
function KeyValues:copy(number)
  local recording, id = self:origin(number)
  if not (recording and self.key.source.copy) then return self:value(number) end
  return self.key.source.copy(recording, id)
end

---@param number integer
---@return any # Text, a number, or a `const char *`. Namesakes have the same one.
function KeyValues:label(number)
  local recording, id = self:origin(number)
  local key = self.key
  if recording and key.source.label and not key.type.is_respelt then return key.source.label(recording, id) end
  return key.type.label(self:copy(number))
end

---@return boolean # Whether some value is a symbol or a frame.
function KeyValues:holds_code()
  local code_of = self.key.type.code
  if not code_of then return false end
  for number = 1, self:count() do
    if code_of(self:copy(number)) then return true end
    if not self.key.value then return false end -- a source's subjects are all of one kind
  end
  return false
end

---@param self xperf.KeyValues
---@return xperf.Dictionary
local function new_dictionary(self)
  local own = self.key.type
  local function qualify(values)
    local labels, seen = own.qualify and own.qualify(values) or {}, {}
    for i, value in ipairs(values) do
      local label = labels[i] or own.label(value)
      self.shared_labels[label], seen[label] = seen[label], true
    end
    return labels
  end
  self.shared_labels = {}
  return dictionary.lazy({
    count = self:count(),
    type = {
      name = own.name, labels = own.labels or nil, tiebreak = own.tiebreak,
      qualify = self:holds_code() and qualify or nil,
    },
    value_at = function(number) return self:value(number) end,
    label_at = function(number) return self:label(number) end,
    -- Tables of different queries share no numbers, so their values pair by what they are called.
    identity_at = function(number)
      local label, code = self.labelled:label(number), own.code and own.code(self:copy(number))
      return code and code.dso.name .. "\0" .. label or label
    end,
  })
end

---The values as a table's column has them, once they have all been numbered.
---@return xperf.Dictionary
function KeyValues:dictionary()
  if not self.labelled or self.labelled.count ~= self:count() then self.labelled = new_dictionary(self) end
  return self.labelled
end

---@param number integer
---@return boolean # Whether another value has the same label, even with what tells namesakes apart.
function KeyValues:shares_label(number)
  local labelled = self:dictionary()
  labelled:labels()
  return next(self.shared_labels) ~= nil and self.shared_labels[labelled:label(number)] or false
end

---@param value any
---@return fun(other: any): boolean # Whether a value of any of the recordings is in the same row.
function KeyValues:matcher(value)
  local identity_of, known = assert(self.key.type.identity_by), self.known
  local wanted = identity_of(value, known)
  return function(other) return identity_of(other, known) == wanted end
end

---Lets the recordings that have been numbered be closed.
---@param with_lines? boolean Someone may ask a frame for its source line.
function KeyValues:detach(with_lines)
  local detach = self.key.type.detach
  for number = self.lasting + 1, self:count() do
    self.values[number] = self:value(number)
    if detach then detach(self.values[number], with_lines) end
  end
  self.lasting = self:count()
end

return key_values
