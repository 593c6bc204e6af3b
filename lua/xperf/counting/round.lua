---A round: what was measured in one interval, in a whole run, or on average in several runs.
local dictionary = require("xperf.core.dictionary")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local scopes = require("xperf.counting.scopes")
local tables = require("xperf.table")
local vector = require("xperf.core.vector")

---@class xperf.RoundFields
---@field duration number Nanoseconds.
---@field time? number Seconds from the start to the end of an interval.
---@field user_ns? number The command's CPU time, like `system_ns`.
---@field system_ns? number
---@field samples? table<xperf.Scope, table<integer, xperf.Stats>> For each scope, by the events' indexes.
---@field inputs? xperf.InputReading[]
---@field kind? xperf.ScopeKind
---@field events? xperf.CountedEvent[]
---@field places? xperf.CountedPlace[] Where its readings were taken.
---@field idle? table<xperf.Scope, boolean> The scopes that are not worth a row.
---@field task_ns? number For how long the tasks' counters were enabled, if there are any.
---@field runs? integer It is the mean of this many.
---@field is_total? boolean It is the sum over another round's scopes.

---@class xperf.Round: xperf.RoundFields
---@field kind xperf.ScopeKind
---@field events xperf.CountedEvent[]
---@field scopes xperf.Scope[]
---@field counts xperf.Table A row for each `scope` and `event` that has counters.
---@field scope_vectors? table<xperf.Column, xperf.Vector> The scopes' columns, once a table has needed them.
---@field package event_count integer
---@field package positions any Those of the rows, scope by scope and event by event.
---@field package arrays table<string, any> The numbers of the table's measures.
local Round = {}
Round.__index = Round

local round = {}

local MEASURES = { "value", "enabled", "running", "cpus" }
local COLUMNS = maps.memo(function(name) return { name = name } end)
local OBJECT = { name = "counting", identity = function(object) return object end }
local TOTAL = { label = "total", order = 0 }

---@param rows integer
---@param arrays table<string, any> As `Counts:take` gives them.
---@param all_scopes xperf.Scope[]
---@param events xperf.CountedEvent[]
---@return xperf.Table
function round.table_of(rows, arrays, all_scopes, events)
  local entries = {
    { COLUMNS.scope, vector.ids(rows, dictionary.of(all_scopes, OBJECT), arrays.scope) },
    { COLUMNS.event, vector.ids(rows, dictionary.of(events, OBJECT), arrays.event) },
  }
  for _, name in ipairs(MEASURES) do table.insert(entries, { COLUMNS[name], vector.numbers(rows, arrays[name]) }) end
  return tables.of_vectors(rows, entries)
end

---@param counts xperf.Table
---@param keys string[]
---@return xperf.Table
function round.sum(counts, keys)
  return counts:group(keys, MEASURES)
end

---@param counts xperf.Table The ids of its scopes are their positions in `all_scopes`. It needs none if there is one.
---@param all_scopes xperf.Scope[]
---@param fields xperf.RoundFields
---@return xperf.Round
function round.new(counts, all_scopes, fields)
  local self = setmetatable(fields, Round) --[[@as xperf.Round]]
  local event_count, event_ids = #self.events, counts:vector("event").ids
  local scope_ids = all_scopes[2] and counts:vector("scope").ids
  self.counts, self.scopes, self.arrays, self.event_count = counts, all_scopes, {}, event_count
  self.positions = vector.positions(#all_scopes * event_count)
  for row = 0, counts.count - 1 do
    self.positions[(scope_ids and scope_ids[row] - 1 or 0) * event_count + event_ids[row] - 1] = row + 1
  end
  for _, name in ipairs(MEASURES) do self.arrays[name] = counts:vector(name).numbers end
  return self
end

---What an event counted in a scope.
---@param scope integer Its position.
---@param event xperf.CountedEvent
---@return number? value Scaled for multiplexing. Nothing if the event has no counter there.
---@return number enabled
---@return number running
---@return number cpus
function Round:count(scope, event)
  local row, arrays = self.positions[(scope - 1) * self.event_count + event.index - 1] - 1, self.arrays
  if row < 0 then return nil, 0, 0, 0 end
  return arrays.value[row], arrays.enabled[row], arrays.running[row], arrays.cpus[row]
end

---Adds statistics of samples to others.
---@param into table<integer, xperf.Stats>
---@param more? table<integer, xperf.Stats>
function round.pool_samples(into, more)
  for index, stats in pairs(more or {}) do
    into[index] = (into[index] or require("xperf.core.stats").new()):merge(stats)
  end
end

---@return xperf.Round # All of its scopes as one.
function Round:total()
  local fields = maps.copy(self)
  fields.kind, fields.is_total, fields.idle, fields.samples = scopes.GLOBAL, true, nil, { [TOTAL] = {} }
  for _, samples in pairs(self.samples or {}) do round.pool_samples(fields.samples[TOTAL], samples) end
  return round.new(round.sum(self.counts, { "event" }), { TOTAL }, fields)
end

---The mean of whole runs. Samples and inputs are pooled, for their readers to divide by `runs`.
---@param rounds xperf.Round[]
---@return xperf.Round
function round.mean(rounds)
  local first, parts = rounds[1], {}
  local fields = { kind = first.kind, events = first.events, runs = #rounds, samples = {}, inputs = {} }
  local all_scopes = dictionary.new(OBJECT)
  for i, run in ipairs(rounds) do
    for _, time in ipairs({ "duration", "user_ns", "system_ns" }) do
      fields[time] = run[time] and (fields[time] or 0) + run[time] / #rounds
    end
    for scope, samples in pairs(run.samples or {}) do
      fields.samples[scope] = fields.samples[scope] or {}
      round.pool_samples(fields.samples[scope], samples)
    end
    lists.append(fields.inputs, run.inputs)
    parts[i] = run:for_mean(all_scopes, first.counts:vector("event").dictionary)
  end
  local means, listed = {}, {}
  for i, name in ipairs(MEASURES) do means[i] = { name = name, combine = "mean" } end
  for id = 1, all_scopes.count do listed[id] = all_scopes.value_at(id) end
  return round.new(tables.concat(parts):group({ "scope", "event" }, means), listed, fields)
end

---Its counts, with the ids that all runs share. A counter that never got on the PMU has no estimate to average.
---@package
---@param all_scopes xperf.Dictionary
---@param all_events xperf.Dictionary
---@return xperf.Table
function Round:for_mean(all_scopes, all_events)
  local rows, arrays, ids = self.counts.count, self.arrays, {}
  for i, scope in ipairs(self.scopes) do ids[i] = all_scopes.id_of(scope) end
  local own_ids, scope, value = self.counts:vector("scope").ids, vector.ids(rows, all_scopes), vector.numbers(rows)
  for row = 0, rows - 1 do
    scope.ids[row] = ids[own_ids[row]]
    value.numbers[row] = (arrays.running[row] > 0 or arrays.enabled[row] == 0) and arrays.value[row] or 0 / 0
  end
  local event = vector.ids(rows, all_events, self.counts:vector("event").ids)
  local entries = { { COLUMNS.scope, scope }, { COLUMNS.event, event }, { COLUMNS.value, value } }
  for i = 2, #MEASURES do table.insert(entries, { COLUMNS[MEASURES[i]], self.counts:vector(MEASURES[i]) }) end
  return tables.of_vectors(rows, entries)
end

return round
