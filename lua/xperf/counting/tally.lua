---From readings to a round: take the change since the last one, scale for multiplexing, sum into scopes.
local new_table = require("table.new")

---@alias xperf.Reading {value: number, enabled: number, running: number}

---What one event counted in one scope.
---@class xperf.Sum
---@field value number Scaled for multiplexing.
---@field raw number
---@field enabled number
---@field running number
---@field cpus integer

---Each scope owns its values.
---@class xperf.Scope
---@field key table
---@field sums table<integer, xperf.Sum> By event index; none where the event has no counter.
---@field samples table<integer, xperf.Stats> By event index.

---@class xperf.Round
---@field scopes xperf.Scope[]
---@field hidden? xperf.Scope[] Its scopes, where all were too idle to show.
---@field duration number Nanoseconds.
---@field time? number Seconds from the start to the end of an interval.
---@field task_ns? number For how long the tasks' counters were enabled, if there are any.
---@field user_ns? number
---@field system_ns? number
---@field durations? number[] Of each repeated run.
---@field runs? integer It is the mean of this many.
---@field spread? number Of their durations, in percent.

---@class xperf.Tally
---@field recycles? boolean Nobody keeps a round, so the next may use its tables.
---@field kind xperf.ScopeKind
---@field scales boolean
---@field machine? xperf.Machine
---@field package packages table<string, true>
---@field package places? table<integer, xperf.CpuPlace>
local Tally = {}
Tally.__index = Tally

---A cell's scope, and its last reading. The cell holds it, under the tally, so that they are freed together.
---@alias xperf.Track {key: table?, value: number, enabled: number, running: number, done: boolean?, part: table?}

local tally = {}

---The event of a cell that only says that its CPU or thread is there, so that it has a scope although nothing counts.
tally.PRESENCE = { index = 0 } --[[@as any]]

---@param cpu? integer
---@param task? xperf.CountedTask
---@return xperf.Cell
function tally.presence(cpu, task)
  return { event = tally.PRESENCE, cpu = cpu, task = task, value = 0, enabled = 0, running = 0 }
end

---@param kind xperf.ScopeKind
---@param scales boolean
---@param machine? xperf.Machine
---@return xperf.Tally
function tally.new(kind, scales, machine)
  return setmetatable({ kind = kind, scales = scales, machine = machine, packages = {} }, Tally)
end

---Whether another CPU of the package already reports this per-package event.
---@param cell xperf.Cell
---@return boolean
function Tally:repeats_package(cell)
  if not cell.event.per_pkg or not cell.cpu then return false end
  self.places = self.places or (self.machine or require("xperf.event.cpus")).topology()
  local key = ("%d %s"):format(cell.event.index, (self.places[cell.cpu] or {}).socket)
  local repeats = self.packages[key] ~= nil
  self.packages[key] = true
  return repeats
end

---@param cell xperf.Cell
---@return xperf.Track
function Tally:track(cell)
  local key = not self:repeats_package(cell) and self.kind.key_of(cell) or nil
  cell[self] = { key = key, value = 0, enabled = 0, running = 0 }
  return cell[self]
end

---@param round xperf.Round
---@param key table
---@return xperf.Scope
function tally.scope(round, key)
  local scopes = round.scopes
  if not scopes[key] then
    scopes[key] = { key = key, sums = {}, samples = {} }
    scopes[#scopes + 1] = scopes[key]
  end
  return scopes[key]
end

---@param scope xperf.Scope
---@param index integer
---@param part xperf.Sum
local function add(scope, index, part)
  local sum = scope.sums[index] or { value = 0, raw = 0, enabled = 0, running = 0, cpus = 0 }
  scope.sums[index], sum.cpus = sum, sum.cpus + part.cpus
  sum.value, sum.raw = sum.value + part.value, sum.raw + part.raw
  sum.enabled, sum.running = sum.enabled + part.enabled, sum.running + part.running
end

---@param value number
---@param enabled number
---@param running number
---@return number estimate What a counter that ran all the time would have counted.
function tally.scaled(value, enabled, running)
  return running > 0 and running < enabled and math.floor(value * enabled / running + 0.5) or value
end

---The reading of a task that one counter per CPU follows. Each stays enabled while the task runs elsewhere.
---@param total {value: number, enabled: number, running: number}
---@param value number
---@param enabled number
---@param running number
function tally.add_cpu_of_task(total, value, enabled, running)
  total.value, total.running = total.value + value, total.running + running
  total.enabled = math.max(total.enabled, enabled)
end

---@param round xperf.Round
function tally.sort(round)
  table.sort(round.scopes, function(a, b) return (a.key.order or a.key.tid) < (b.key.order or b.key.tid) end)
end

---What the cells have counted since the last round.
---@param cells xperf.Cell[]
---@param duration number
---@return xperf.Round
function Tally:round(cells, duration)
  local round, parts, on_cores, task_times = { scopes = {}, duration = duration }, {}, {}, {}
  for _, cell in ipairs(cells) do
    local track = cell[self] or self:track(cell)
    if track.key and not track.done then
      local part = self.recycles and track.part or new_table(0, 8)
      part.enabled, part.running = math.max(cell.enabled - track.enabled, 0), math.max(cell.running - track.running, 0)
      part.raw = cell.event.snapshot and cell.value or math.max(cell.value - track.value, 0)
      part.cpus, part.event, part.key = cell.task and 0 or 1, cell.event, track.key
      track.value, track.enabled, track.running = cell.value, cell.enabled, cell.running
      track.done, track.part = cell.final, self.recycles and part or nil
      parts[#parts + 1] = part
      local task = cell.event ~= tally.PRESENCE and cell.task
      if task then task_times[task] = math.max(task_times[task] or 0, part.enabled) end
      if task and (cell.event.core_types or cell.event.hybrid) then
        on_cores[task] = on_cores[task] or {}
        table.insert(on_cores[task], part)
      end
    end
  end
  for _, time in pairs(task_times) do round.task_ns = (round.task_ns or 0) + time end
  for _, readings in pairs(on_cores) do require("xperf.counting.core_time").correct(readings) end
  for _, part in ipairs(parts) do
    local scope, event = tally.scope(round, part.key), part.event
    part.value = self.scales and not event.snapshot and tally.scaled(part.raw, part.enabled, part.running) or part.raw
    if scope.sums[event.index] then add(scope, event.index, part) else scope.sums[event.index] = part end
  end
  if self.kind.name == "global" then tally.scope(round, self.kind.key_of({})) end
  tally.sort(round)
  return round
end

---@param into xperf.Scope
---@param scope xperf.Scope
function tally.add_scope(into, scope)
  for index, sum in pairs(scope.sums) do add(into, index, sum) end
  for index, stats in pairs(scope.samples) do
    into.samples[index] = (into.samples[index] or require("xperf.core.stats").new()):merge(stats)
  end
end

---@param round xperf.Round
---@return xperf.Scope # All of its scopes together.
function tally.total(round)
  local total = { key = { label = "total" }, sums = {}, samples = {} }
  for _, scope in ipairs(round.hidden or round.scopes) do tally.add_scope(total, scope) end
  return total
end

return tally
