---Counts per thread, also for threads that start late or exit early.
---
---A thread that is there at the start has counters of its own, and inherited ones for its descendants. Where a running
---descendant has to be read, it gets counters of its own as soon as its birth is seen. Its exit settles what they
---missed; if it still runs at the end, its first moments do. Where a PMU has no room for both sets, a command's
---threads get only the inherited one.
local bank = require("xperf.counting.bank")
local first_moments = require("xperf.counting.first_moments")
local inherited = require("xperf.counting.inherited")
local open = require("xperf.event.open")
local read_records = require("xperf.core.task_records")
local rings = require("xperf.counting.rings")
local system = require("xperf.core.system")

---@class xperf.FollowedTask: xperf.CountedTask
---@field cells table<xperf.CountedEvent, xperf.Cell>
---@field own? xperf.Bank
---@field late? boolean
---@field exited? boolean
---@field first_moments? xperf.FirstMoments
---@field settled? boolean

---@class xperf.ThreadSource: xperf.CellSource
---@field marks_presence? boolean Threads have no counters, and need rows all the same.
---@field package events xperf.CountedEvent[]
---@field package own_events xperf.CountedEvent[] Those for which threads get counters of their own.
---@field package single_events xperf.CountedEvent[] The others.
---@field package first xperf.FollowedTask
---@field package inherited xperf.Inherited
---@field package sideband xperf.Bank
---@field package idle xperf.Bank Never switched on.
---@field package rings xperf.Rings
---@field package by_tid table<integer, xperf.FollowedTask>
---@field package unsettled table<xperf.FollowedTask, true>
---@field package waiting xperf.TaskRecord[] Newer than the last look at some ring.
---@field package remainders xperf.Remainders
---@field package born integer
---@field package on boolean
---@field package on_exec? boolean
---@field package inherits? boolean
---@field package lost? boolean
---@field package reads_late boolean
---@field package command_pid? integer
---@field package forgets boolean
local Threads = {}
Threads.__index = Threads

local threads = {}

local PRESENCE = require("xperf.counting.tally").PRESENCE
local SIDEBAND_PAGES, SURVIVOR_POLL_NS = 128, 5e6

---@param settings xperf.RunSettings
---@return xperf.ThreadSource
function threads.new(settings)
  local self = setmetatable({
    cells = {}, notes = {}, inherited = inherited.new(), sideband = bank.new(), idle = bank.new(), rings = rings.new(),
    by_tid = {}, unsettled = {}, waiting = {}, born = 0, on = false, reads_late = settings.interval ~= nil,
    forgets = settings.interval and not settings.summary and not settings.on_cells,
  }, Threads)
  self.remainders = require("xperf.counting.remainders").new(self)
  return self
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
function Threads:open_own(task, start)
  task.own = bank.new()
  task.own:open(self.own_events, { pid = task.tid }, { attr = {}, start = start, pack = true, optional = task.late })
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
---@param options {inherit: boolean?, on_exec: boolean?, alone: boolean?} `alone`: nothing else needs the threads' rows.
function Threads:open_on(events, target, options)
  for _, event in ipairs(events) do
    if event.system_wide then
      event.failure = open.refusal("it counts for whole CPUs, not threads")
    end
  end
  self.events, self.on_exec, self.reads_late = events, options.on_exec, self.reads_late or target.kind ~= "command"
  self.own_events, self.single_events = {}, {}
  local crowded = options.inherit and not self.reads_late and not inherited.leaves_room(events)
  for _, event in ipairs(events) do
    table.insert(crowded and open.may_wait(event) and self.single_events or self.own_events, event)
  end
  local roots, start = {}, options.on_exec and "exec" or "later"
  for i, thread in ipairs(first_threads(target)) do
    local comm = system.read_file(("/proc/%d/comm"):format(thread.tid))
    roots[i] = self:add_task(thread.pid, thread.tid, comm and comm:sub(1, -2))
    -- Having these also keeps the kernel from swapping its counters with a descendant's, which would lose a report.
    self:open_own(roots[i], start)
    self.idle:open(self.single_events, { pid = thread.tid }, { attr = {}, start = "later" })
  end
  if options.alone and #roots == 1 and not roots[1].own.cells[1] and not self.idle.cells[1] then return end
  self.first, self.inherits = roots[1], options.inherit
  self.rings:follow_tasks(self.sideband, roots, require("xperf.event.cpus").online(),
    { inherit = options.inherit, pages = SIDEBAND_PAGES, prompt = self.reads_late })
  if options.inherit then self.inherited:open(events, roots, start, self.rings) end
  self.fds = self.rings.fds
  if self.reads_late or not options.inherit then return end
  -- The command's other processes may outlive it. Finding them by the clock spares it a wake-up for each fork.
  self.command_pid, self.patience = roots[1].pid, SURVIVOR_POLL_NS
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
        self:open_own(task, self.on and "now" or "later")
        task.first_moments = self.on and first_moments.of(task) or first_moments.NONE
      end
    end
  end
end

---Drops the threads whose last interval is out, so that a long run does not grow.
function Threads:forget()
  local kept = {}
  for _, cell in ipairs(self.cells) do
    if cell.reported then
      self.remainders:leave_out(cell)
      if self.by_tid[cell.task.tid] == cell.task then self.by_tid[cell.task.tid] = nil end
    else
      kept[#kept + 1] = cell
    end
  end
  self.cells = kept
end

---@return xperf.FollowedTask[] # The late threads that have not reported their exit, oldest first.
function Threads:survivors()
  local survivors = {}
  for task in pairs(self.unsettled) do survivors[#survivors + 1] = task.late and task or nil end
  table.sort(survivors, function(a, b) return a.order < b.order end)
  return survivors
end

---Gives out what the inherited counters have and no thread has yet.
function Threads:place_remainders()
  local survivors, remainders = self:survivors(), self.remainders
  local mixed = survivors[1] ~= nil or self.lost
  if not mixed and not self.single_events[1] then return end
  local totals = self.inherited:read()
  if mixed then remainders:divide(totals, self.own_events, survivors, self.lost) end
  remainders:give_whole(totals[self.first] or {}, self.single_events, not mixed and self.first or nil)
  self.notes[1] = remainders:note(#survivors, self.lost)
end

---@param last? boolean
function Threads:read(last)
  if self.forgets then self:forget() end
  self:serve(last)
  local reports = self.inherited.bank.cells[1] ~= nil
  for task in pairs(self.unsettled) do
    if self.marks_presence then self:cell(task, PRESENCE) end
    if task.own then task.own:read() end
    for _, own in ipairs(task.own and task.own.cells or {}) do self:set(task, own.event, own) end
    if task.exited and not (task.late and reports) then self:settle(task) end
  end
  if last and reports then self:place_remainders() end
  if self.forgets then
    for _, cell in ipairs(self.cells) do cell.reported = cell.final end
  end
end

function Threads:close()
  for task in pairs(self.unsettled) do self:settle(task) end
  self.inherited.bank:close()
  self.sideband:close()
  self.idle:close()
  self.rings:close()
end

return threads
