---The latest reading of each counter, from the kernel or from a recording, and the rounds that are taken from them.
local counts = require("xperf.core.counts")
local open = require("xperf.event.open")
local round = require("xperf.counting.round")
local scopes = require("xperf.counting.scopes")

---A CPU or a thread that has counters.
---@class xperf.CountedPlace
---@field where xperf.Where
---@field number integer The engine's.
---@field scope xperf.Scope
---@field ended? boolean Its next interval is its last.

---@class xperf.ReadingOptions
---@field machine? xperf.Machine
---@field scales? boolean For multiplexing; true by default.
---@field forgets? boolean Only intervals will be taken, so a thread is of no use after its last.
---@field hides_idle? boolean Threads that counted nothing have no rows.

---@class xperf.Readings
---@field counts xperf.Counts
---@field kind xperf.ScopeKind
---@field package events xperf.CountedEvent[]
---@field package options xperf.ReadingOptions
---@field package by_where table<xperf.Where, xperf.CountedPlace>
---@field package current xperf.CountedPlace[] Those that the next interval has.
---@field package finished xperf.CountedPlace[] Those whose last interval has been taken.
---@field package is_repeat fun(event: xperf.CountedEvent, where: xperf.Where): boolean
local Readings = {}
Readings.__index = Readings

local readings = {}

---@param events xperf.CountedEvent[]
---@return table[] # What the engine has to know of each.
local function traits_of(events)
  local traits, core_types, type_count = {}, {}, 0
  for i, event in ipairs(events) do
    local is_on_one_type = event.core_types or event.hybrid
    if is_on_one_type and not core_types[event.pmu] then
      type_count = type_count + 1
      core_types[event.pmu] = type_count
    end
    traits[i] = {
      snapshot = event.snapshot or false, in_cgroup = event.cgroup ~= nil,
      always_runs = not open.may_wait(event) and not event.group,
      core_type = is_on_one_type and core_types[event.pmu] or 0, core_types = event.core_types or 2,
    }
  end
  return traits
end

---@param events xperf.CountedEvent[] A plan's.
---@param kind xperf.ScopeKind
---@param options xperf.ReadingOptions
---@return xperf.Readings
function readings.new(events, kind, options)
  return setmetatable({
    counts = counts.new(traits_of(events)), events = events, kind = kind, options = options, by_where = {},
    current = {}, finished = {}, is_repeat = scopes.package_repeats(options.machine),
  }, Readings)
end

---From now on the place's scope has rows, even if nothing counts there.
---@param where xperf.Where
---@return xperf.CountedPlace
function Readings:place(where)
  local place = self.by_where[where]
  if not place then
    place = { where = where, scope = self.kind.of(where), number = self.counts:add_place(type(where) == "table") }
    self.by_where[where], self.current[#self.current + 1] = place, place
  end
  return place
end

---@param event xperf.CountedEvent
---@param where xperf.Where
---@return integer counter For `counts:store`; 0 if it is not wanted.
function Readings:counter(event, where)
  return self.is_repeat(event, where) and 0 or self.counts:counter(self:place(where).number, event.index)
end

---@param event xperf.CountedEvent
---@param where xperf.Where
---@return number? value Nothing if there is no such counter.
---@return number enabled
---@return number running
function Readings:get(event, where)
  local place = self.by_where[where]
  if not place then return nil, 0, 0 end
  return self.counts:get(place.number, event.index)
end

---@param event xperf.CountedEvent
---@param where xperf.Where
---@param value number Since the counter was opened, like the times.
---@param enabled number
---@param running number
function Readings:set(event, where, value, enabled, running)
  if self:counter(event, where) == 0 then return end
  self.counts:set(self.by_where[where].number, event.index, value, enabled, running)
end

---@param task xperf.CountedTask One whose readings will not change again.
function Readings:finish(task)
  if self.by_where[task] then self.by_where[task].ended = true end
end

---Visits the readings that a round was taken from.
---@param taken xperf.Round The latest.
---@param visit fun(event: xperf.CountedEvent, where: xperf.Where, value: number, enabled: number, running: number)
function Readings:each(taken, visit)
  for _, place in ipairs(taken.places) do
    for _, event in ipairs(self.events) do
      local value, enabled, running = self.counts:get(place.number, event.index)
      if value then visit(event, place.where, value, enabled, running) end
    end
  end
end

---@param a xperf.CountedPlace
---@param b xperf.CountedPlace
---@return boolean
local function in_order(a, b)
  local first, second = a.scope.order or a.scope.tid, b.scope.order or b.scope.tid
  if first ~= second then return first < second end
  return a.number < b.number
end

---@param whole boolean
---@return xperf.CountedPlace[] # In the order of their scopes.
function Readings:places_to_take(whole)
  if self.options.forgets then
    for _, place in ipairs(self.finished) do
      self.counts:remove_place(place.number)
      self.by_where[place.where] = nil
    end
    self.finished = {}
  end
  local places = self.current
  self.current = {}
  for _, place in ipairs(places) do table.insert(place.ended and not whole and self.finished or self.current, place) end
  if whole then table.move(self.finished, 1, #self.finished, #places + 1, places) end
  for i = 2, #places do
    if in_order(places[i], places[i - 1]) then
      table.sort(places, in_order)
      break
    end
  end
  return places
end

---What has been counted since the last interval, or in the whole run.
---@param fields xperf.RoundFields Without a `time`, it is of the whole run.
---@return xperf.Round
function Readings:take(fields)
  local whole = fields.time == nil
  local places, all_scopes, numbers, scope_ids, idle = self:places_to_take(whole), {}, {}, {}, {}
  for i, place in ipairs(places) do
    if place.scope ~= all_scopes[#all_scopes] then table.insert(all_scopes, place.scope) end
    numbers[i], scope_ids[i] = place.number, #all_scopes
    if self.options.hides_idle and not (fields.samples or idle)[place.scope] then
      idle[place.scope] = not self.counts:is_busy(place.number, whole)
    end
  end
  if self.kind == scopes.GLOBAL then all_scopes[1] = self.kind.of() end
  local rows, arrays, task_ns = self.counts:take(numbers, scope_ids,
    { whole = whole, scales = self.options.scales ~= false })
  fields.kind, fields.events, fields.places, fields.idle, fields.task_ns = self.kind, self.events, places, idle, task_ns
  local counters = round.table_of(rows, arrays, all_scopes, self.events)
  return round.new(#places > #all_scopes and round.sum(counters, { "scope", "event" }) or counters, all_scopes, fields)
end

return readings
