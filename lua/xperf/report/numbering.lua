---Numbers the values of keys, so that the engine can group by them. A key's function runs once for each
---distinct subject, however many samples, rows or refreshes there are.
local dictionary = require("xperf.dictionary")
local sources = require("xperf.report.sources")

local numbering = {}

---@class xperf.Numbering
---@field profile xperf.Profile
---@field by_address boolean Unnamed code is told apart by address.
---@field package dictionaries table<xperf.Key, xperf.Dictionary>
---@field package representatives table<string, any>
local Numbering = {}
Numbering.__index = Numbering

---@param profile xperf.Profile
---@param by_address? boolean
---@return xperf.Numbering
function numbering.new(profile, by_address)
  return setmetatable(
    { profile = profile, by_address = by_address or false, dictionaries = {}, representatives = {} }, Numbering)
end

---@param key xperf.Key
---@return any[] values By number.
function Numbering:values(key)
  self.dictionaries[key] = self.dictionaries[key] or dictionary()
  return self.dictionaries[key].values
end

---@param key xperf.Key
---@return xperf.Source
function Numbering:source(key)
  local source = sources[key.from]
  return self.by_address and key.mark and sources[source.by_address] or source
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
  -- A thread can be renamed, and a live source has no end of times.
  local lasting = key.value and key.from ~= "thread" and key.from ~= "time" and key.from ~= "clock"
  local known = lasting and part.key_values[key] or {}
  part.key_values[key] = lasting and known or nil
  return function(identity)
    local value = known[identity]
    if value == nil then
      value = identity
      if subject_of then value = subject_of(session, identity, argument) end
      if key.value then value = key.value(value, argument) end
      if value == nil or value ~= value then value = key.default end
      known[identity] = value
    end
    return value
  end
end

---A function from a raw value to the number of the key's value, or to 0 if `accepts` refuses it.
---@param part xperf.ProfilePart
---@param key xperf.Key
---@param accepts? fun(value: any): boolean
---@return fun(raw_value: any): integer
function Numbering:numberer(part, key, accepts)
  self:values(key)
  local session, identify, id_of = part.session, self:source(key).identity, self.dictionaries[key].id_of
  local evaluate, unify, numbers = evaluator(self, part, key), self.profile.parts[2] and key.across_recordings, {}
  local function number_of(identity)
    local value = evaluate(identity)
    if accepts and not accepts(value) then return 0 end
    if unify then
      local name = key.from .. "\0" .. unify(value)
      value = self.representatives[name] or value
      self.representatives[name] = value
    end
    return id_of(value)
  end
  return function(identity)
    if identify then identity = identify(session, identity) end
    local number = numbers[identity]
    if not number then
      number = number_of(identity)
      numbers[identity] = number
    end
    return number
  end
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
  local number_of, read, by_class = self:numberer(part, key, accepts), source.read, { [0] = 0 }
  local deciding = source.by_event and { columns[1], 0 } or columns
  local numbers, examples, count = raw:classify(deciding, part.session, source.view)
  local needed = wanted and require("xperf.core.hist").numbers(count + 1)
  for row = 0, wanted and raw:count() - 1 or -1 do needed[numbers[row]] = needed[numbers[row]] + wanted[row] end
  for class = 1, count do
    local row = examples[class]
    by_class[class] = needed and needed[class] == 0 and 0
      or number_of(read and read(raw, row, columns, part.session, key.argument) or raw:key(row, columns[1]))
  end
  for row = 0, raw:count() - 1 do numbers[row] = by_class[numbers[row]] end
  return numbers
end

return numbering
