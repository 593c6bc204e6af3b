---Counts per thread, also for threads that start late or exit early.
---
---A thread that is there at the start has counters of its own, and inherited ones for its descendants. Where a running
---descendant has to be read, it gets counters of its own as soon as its birth is seen. Its exit settles what they
---missed; if it still runs at the end, its first moments do.
local bank = require("xperf.counting.bank")
local first_moments = require("xperf.counting.first_moments")
local open = require("xperf.event.open")
local read_records = require("xperf.core.task_records")
local rings = require("xperf.counting.rings")
local system = require("xperf.core.system")
local tally = require("xperf.counting.tally")

---@class xperf.FollowedTask: xperf.CountedTask
---@field cells table<xperf.CountedEvent, xperf.Cell>
---@field own? xperf.Bank
---@field late? boolean
---@field exited? boolean
---@field first_moments? xperf.FirstMoments
---@field settled? boolean

---@class xperf.ThreadSource: xperf.CellSource
---@field package events xperf.CountedEvent[]
---@field package inherited xperf.Inherited
---@field package sideband xperf.Bank
---@field package rings xperf.Rings
---@field package by_tid table<integer, xperf.FollowedTask>
---@field package unsettled table<xperf.FollowedTask, true>
---@field package waiting xperf.TaskRecord[] Newer than the last look at some ring.
---@field package unclaimed table<xperf.CountedEvent, table> Starts as minus the cells that were dropped.
---@field package born integer
---@field package on boolean
---@field package on_exec? boolean
---@field package inherits? boolean
---@field package lost? boolean
---@field package reads_late boolean
---@field package command_pid? integer
---@field package free_events? xperf.CountedEvent[] Those that take no hardware counter.
---@field package forgets boolean
local Threads = {}
Threads.__index = Threads

local threads = {}

local SIDEBAND_PAGES, SURVIVOR_POLL_NS = 128, 5e6

---@param settings xperf.RunSettings
---@return xperf.ThreadSource
function threads.new(settings)
  return setmetatable({
    cells = {}, notes = {}, inherited = require("xperf.counting.inherited").new(), sideband = bank.new(),
    rings = rings.new(), by_tid = {}, unsettled = {}, waiting = {}, unclaimed = {}, born = 0, on = false,
    reads_late = settings.interval ~= nil,
    forgets = settings.interval and not settings.summary and not settings.on_cells,
  }, Threads)
end

---@param pid integer
---@param tid integer
---@param comm? string
---@return xperf.FollowedTask
function Threads:add_task(pid, tid, comm)
  self.born = self.born + 1
  local task = { pid = pid, tid = tid, comm = comm or "?", order = self.born, cells = {} }
  self.by_tid[tid], self.unsettled[task] = task, true
  return task
end

---@param tid integer
---@param pid integer
---@return xperf.FollowedTask # A new one if its birth was missed.
function Threads:task(tid, pid)
  if not self.by_tid[tid] then self:add_task(pid, tid).late = true end
  return self.by_tid[tid]
end

---Like `task`, for a thread whose birth may still be in a ring.
---@param tid integer
---@param pid integer
---@return xperf.FollowedTask
function Threads:task_now(tid, pid)
  if not self.by_tid[tid] then self:serve() end
  return self:task(tid, pid)
end

---@param task xperf.FollowedTask
---@param event xperf.CountedEvent
---@return xperf.Cell
function Threads:cell(task, event)
  if not task.cells[event] then
    task.cells[event] = { event = event, task = task, value = 0, enabled = 0, running = 0 }
    self.cells[#self.cells + 1] = task.cells[event]
  end
  return task.cells[event]
end

---@param task xperf.FollowedTask
---@param event xperf.CountedEvent
---@param reading xperf.Reading
function Threads:set(task, event, reading)
  local cell = self:cell(task, event)
  cell.value, cell.enabled, cell.running = reading.value, reading.enabled, reading.running
end

---@param task xperf.FollowedTask
---@param start "now"|"exec"|"later"
---@param events? xperf.CountedEvent[] All by default.
function Threads:open_own(task, start, events)
  task.own = bank.new()
  task.own:open(events or self.events, { pid = task.tid },
    { attr = {}, start = start, pack = true, optional = task.late })
end

---@param target xperf.Target
---@return xperf.Task[]
local function first_threads(target)
  if target.kind ~= "cpus" then return target:threads() end
  local pids = {}
  for _, name in ipairs(system.list_folder("/proc")) do pids[#pids + 1] = tonumber(name) end
  return setmetatable({ kind = "tasks", pids = pids, tids = {} }, getmetatable(target)):threads()
end

---@param events xperf.CountedEvent[]
---@param target xperf.Target
---@param options {inherit: boolean?, on_exec: boolean?}
function Threads:open_on(events, target, options)
  for _, event in ipairs(events) do
    if event.system_wide then
      event.failure = open.refusal("it counts for whole CPUs, not threads")
    end
  end
  self.events, self.on_exec, self.reads_late = events, options.on_exec, self.reads_late or target.kind ~= "command"
  local roots, start = {}, options.on_exec and "exec" or "later"
  for i, thread in ipairs(first_threads(target)) do
    local comm = system.read_file(("/proc/%d/comm"):format(thread.tid))
    roots[i] = self:add_task(thread.pid, thread.tid, comm and comm:sub(1, -2))
    -- Having these also keeps the kernel from swapping its counters with a descendant's, which would lose a report.
    self:open_own(roots[i], start)
  end
  if events[1] and #roots == 1 and not roots[1].own.cells[1] then return end
  self.inherits = options.inherit
  self.rings:follow_tasks(self.sideband, roots, require("xperf.event.cpus").online(),
    { inherit = options.inherit, pages = SIDEBAND_PAGES, prompt = self.reads_late })
  if options.inherit then self.inherited:open(events, roots, start, self.rings) end
  self.fds = self.rings.fds
  if self.reads_late or not options.inherit then return end
  -- The command's other processes may outlive it. Finding them by the clock spares it a wake-up for each fork, and
  -- they get no second hardware counters, which would make all of theirs multiplex.
  self.command_pid, self.free_events, self.patience = roots[1].pid, {}, SURVIVOR_POLL_NS
  for _, event in ipairs(events) do
    if not open.may_wait(event) then table.insert(self.free_events, event) end
  end
end

---@param on boolean
function Threads:switch(on)
  for task in pairs(not on and self.unsettled or {}) do
    task.first_moments = task.first_moments and first_moments.refined(task, task.first_moments)
  end
  self.on = on
  self.inherited.bank:switch(on)
  for task in pairs(self.unsettled) do
    if task.own then task.own:switch(on) end
  end
end

function Threads:start()
  if not self.on_exec then self:switch(true) end
  self.on = true
end

---@param task xperf.FollowedTask
function Threads:settle(task)
  for _, cell in pairs(task.cells) do cell.final = true end
  if task.own then task.own:close() end
  task.own, task.first_moments, task.settled, self.unsettled[task] = nil, nil, true, nil
end

---@param record xperf.TaskRecord
function Threads:add_report(record)
  local task = self:task(record.tid, record.pid)
  local readings = task.late and not task.settled and self.inherited:add_report(task, record)
  if not readings then return end
  for _, event in ipairs(self.events) do
    if readings[event] then self:set(task, event, readings[event]) end
  end
  self:settle(task)
end

---A thread that execs ends the others of its process, and takes over the first one's id.
---@param pid integer
function Threads:hand_over(pid)
  for task in pairs(self.unsettled) do
    if task.pid == pid and not task.exited then self.by_tid[pid] = task end
  end
end

---@param record xperf.TaskRecord
---@return xperf.FollowedTask? born
function Threads:apply(record)
  if record.kind == "fork" then
    if not self.inherits then return nil end
    local task = self:add_task(record.pid, record.tid, (self.by_tid[record.parent] or {}).comm)
    task.late = true
    return task
  elseif record.kind == "read" then
    self:add_report(record)
  elseif record.kind == "lost" then
    self.lost = true
  elseif self.by_tid[record.tid] then
    if record.comm and self.by_tid[record.tid].exited then self:hand_over(record.tid) end
    local task = self.by_tid[record.tid]
    task.comm, task.exited = record.comm or task.comm, task.exited or record.kind == "exit"
  end
end

---@param a xperf.TaskRecord
---@param b xperf.TaskRecord
---@return boolean
local function earlier(a, b)
  return a.time < b.time
end

---Applies the waiting records in the order of time.
---@param last? boolean
function Threads:serve(last)
  local horizon, records, born = system.now(), self.waiting, {}
  for _, ring in ipairs(self.rings) do read_records(ring, records) end
  table.sort(records, earlier)
  self.waiting = {}
  for _, record in ipairs(records) do
    -- What led to a newer record may be in a ring that was read before it was written.
    if last or record.time < horizon then
      born[#born + 1] = self:apply(record)
    else
      table.insert(self.waiting, record)
    end
  end
  if not last then
    for _, task in ipairs(born) do
      if not task.exited and not task.settled and task.pid ~= self.command_pid then
        self:open_own(task, self.on and "now" or "later", self.free_events)
        task.first_moments = self.on and first_moments.of(task) or first_moments.NONE
      end
    end
  end
end

---@param totals table<xperf.CountedEvent, {value: number, enabled: number}>
---@param event xperf.CountedEvent
---@param reading xperf.Reading
---@param sign integer
local function add_scaled(totals, event, reading, sign)
  local total = totals[event] or { value = 0, enabled = 0 }
  total.value = total.value + sign * tally.scaled(reading.value, reading.enabled, reading.running)
  totals[event], total.enabled = total, total.enabled + sign * reading.enabled
end

---Drops the threads whose last interval is out, so that a long run does not grow.
function Threads:forget()
  local kept = {}
  for _, cell in ipairs(self.cells) do
    if cell.reported then
      add_scaled(self.unclaimed, cell.event, cell, -1)
      if self.by_tid[cell.task.tid] == cell.task then self.by_tid[cell.task.tid] = nil end
    else
      kept[#kept + 1] = cell
    end
  end
  self.cells = kept
end

---@param task xperf.FollowedTask
---@param event xperf.CountedEvent
---@param value number As scaled for multiplexing.
---@param time number
function Threads:add_remainder(task, event, value, time)
  local cell = self:cell(task, event)
  local share = cell.running > 0 and cell.running / cell.enabled or 1
  cell.value = cell.value + math.floor(value * share + 0.5)
  cell.enabled, cell.running = cell.enabled + time, cell.running + time * share
end

---Gives the late threads that still run what the inherited counters have and no thread has yet.
---@param survivors xperf.FollowedTask[]
function Threads:place_remainders(survivors)
  local left, moments, names, row = self.unclaimed, {}, {}, nil
  for _, readings in pairs(self.inherited:read()) do
    for event, reading in pairs(readings) do add_scaled(left, event, reading, 1) end
  end
  for _, cell in ipairs(self.cells) do add_scaled(left, cell.event, cell, -1) end
  for i, task in ipairs(survivors) do moments[i] = first_moments.at_end(task) end
  for _, event in ipairs(self.events) do
    local total = left[event]
    if total and not event.failure then
      local parts = total.value <= 0 and {} or not self.lost and first_moments.divide(total.value, event, moments)
      if not parts then row, names[#names + 1] = row or self:add_task(-1, -1, "(unattributed)"), event.name end
      local heirs = parts and survivors or { row }
      for i, task in ipairs(heirs) do
        self:add_remainder(task, event, (parts or { total.value })[i] or 0, math.max(total.enabled / #heirs, 1))
      end
    end
  end
  if not row then return end
  self.notes[1] = self.lost and { kind = "lost", message = "threads came and went faster than their records "
    .. "were read, so the counts of some are in the row '(unattributed)'" }
    or { kind = "unattributed", message = ("%d threads that started late still ran at the end, and until they exit the "
      .. "kernel tells only the sum of their %s; what their own counters missed is in the row '(unattributed)'")
      :format(#survivors, table.concat(names, ", ")) }
end

---@return xperf.FollowedTask[] # The late threads that have not reported their exit, oldest first.
function Threads:survivors()
  local survivors = {}
  for task in pairs(self.unsettled) do survivors[#survivors + 1] = task.late and task or nil end
  table.sort(survivors, function(a, b) return a.order < b.order end)
  return survivors
end

---@param last? boolean
function Threads:read(last)
  if self.forgets then self:forget() end
  self:serve(last)
  local reports = self.inherited.bank.cells[1] ~= nil
  for task in pairs(self.unsettled) do
    if task.own then task.own:read() end
    for _, own in ipairs(task.own and task.own.cells or {}) do self:set(task, own.event, own) end
    if task.exited and not (task.late and reports) then self:settle(task) end
  end
  local survivors = last and reports and self:survivors()
  if survivors and (survivors[1] or self.lost) then self:place_remainders(survivors) end
  if self.forgets then
    for _, cell in ipairs(self.cells) do cell.reported = cell.final end
  end
end

function Threads:close()
  for task in pairs(self.unsettled) do self:settle(task) end
  self.inherited.bank:close()
  self.sideband:close()
  self.rings:close()
end

return threads
