---Counts per thread, also for threads that start late or exit early.
---
---A thread that is there at the start has counters of its own. It also has inherited ones, one per CPU, through which
---the kernel reports each descendant's exact total when that exits. Where a running descendant has to be read, it
---gets counters of its own as soon as its birth is seen, and its exit settles what they missed.
local bank = require("xperf.counting.bank")
local counter = require("xperf.core.counter")
local read_records = require("xperf.core.task_records")
local rings = require("xperf.counting.rings")
local system = require("xperf.core.system")
local tally = require("xperf.counting.tally")

---@alias xperf.Reading {value: number, enabled: number, running: number}

---@class xperf.FollowedTask: xperf.CountedTask
---@field cells table<xperf.CountedEvent, xperf.Cell>
---@field own? xperf.Bank
---@field late? boolean
---@field exited? boolean
---@field reports? table<xperf.Ring|"count", any> What its exit has reported so far.
---@field settled? boolean

---@class xperf.ThreadSource: xperf.CellSource
---@field package events xperf.CountedEvent[]
---@field package inherited xperf.Bank
---@field package sideband xperf.Bank
---@field package rings xperf.Rings
---@field package event_of table<xperf.Ring, xperf.CountedEvent>
---@field package report_count integer Records that one exit writes.
---@field package by_tid table<integer, xperf.FollowedTask>
---@field package unsettled table<xperf.FollowedTask, true>
---@field package waiting xperf.TaskRecord[] Newer than the last look at some ring.
---@field package retired table<xperf.CountedEvent, xperf.Reading> Of the cells that were dropped.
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

local SIDEBAND_PAGES, REPORT_PAGES, SURVIVOR_POLL_NS = 128, 64, 5e6
local TYPE = require("xperf.core.numbers").EVENT
local NEVER_MULTIPLEXED = { [TYPE.software] = true, [TYPE.tracepoint] = true, [TYPE.breakpoint] = true }

---@param settings xperf.RunSettings
---@return xperf.ThreadSource
function threads.new(settings)
  return setmetatable({
    cells = {}, notes = {}, inherited = bank.new(), sideband = bank.new(), rings = rings.new(), event_of = {},
    report_count = 0, by_tid = {}, unsettled = {}, waiting = {}, retired = {}, born = 0, on = false,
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

---An exiting thread writes from its own CPU to every CPU's ring, under a lock that only covers one event. So events
---cannot share a ring.
---@param roots xperf.FollowedTask[]
---@param cpus integer[]
---@param start "exec"|"later"
function Threads:open_inherited(roots, cpus, start)
  local attr = rings.timed({ inherit = true, inherit_stat = true, sample_id_all = true,
    sample_type = counter.SAMPLE.time })
  local pages, cells = rings.share(2 * #cpus * #self.events, REPORT_PAGES), self.inherited.cells
  for _, cpu in ipairs(cpus) do
    local here, ring_of, before = {}, {}, #cells
    for _, event in ipairs(self.events) do
      here[#here + 1] = require("xperf.event.cpus").intersect({ cpu }, event.cpus)[1] and event
    end
    for _, root in ipairs(roots) do
      self.inherited:open(here, { pid = root.tid, cpu = cpu },
        { attr = attr, start = start, separate = true, task = root })
    end
    for i = before + 1, #cells do
      local event = cells[i].event
      if not ring_of[event] then
        ring_of[event], self.report_count = self.rings:add(cpu, pages), self.report_count + 1
        self.event_of[ring_of[event]] = event
      end
      counter.redirect(cells[i].fd, ring_of[event].fd)
    end
  end
end

---@param events xperf.CountedEvent[]
---@param target xperf.Target
---@param options {inherit: boolean?, on_exec: boolean?}
function Threads:open_on(events, target, options)
  for _, event in ipairs(events) do
    if event.system_wide then
      event.failure = require("xperf.event.open").refusal("it counts for whole CPUs, not threads")
    end
  end
  self.events, self.on_exec, self.reads_late = events, options.on_exec, self.reads_late or target.kind ~= "command"
  local roots, cpus, start = {}, require("xperf.event.cpus").online(), options.on_exec and "exec" or "later"
  for i, thread in ipairs(first_threads(target)) do
    local comm = system.read_file(("/proc/%d/comm"):format(thread.tid))
    roots[i] = self:add_task(thread.pid, thread.tid, comm and comm:sub(1, -2))
    -- Having these also keeps the kernel from swapping its counters with a descendant's, which would lose a report.
    self:open_own(roots[i], start)
  end
  if events[1] and #roots == 1 and not roots[1].own.cells[1] then return end
  self.inherits = options.inherit
  self.rings:follow_tasks(self.sideband, roots, cpus,
    { inherit = options.inherit, pages = SIDEBAND_PAGES, prompt = self.reads_late })
  if options.inherit then self:open_inherited(roots, cpus, start) end
  self.fds = self.rings.fds
  if self.reads_late or not options.inherit then return end
  -- The command's other processes may outlive it. Finding them by the clock spares it a wake-up for each fork, and
  -- they get no second hardware counters, which would make all of theirs multiplex.
  self.command_pid, self.free_events, self.patience = roots[1].pid, {}, SURVIVOR_POLL_NS
  for _, event in ipairs(events) do
    if NEVER_MULTIPLEXED[event.attr.type] then table.insert(self.free_events, event) end
  end
end

---@param on boolean
function Threads:switch(on)
  self.on = on
  self.inherited:switch(on)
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
  task.own, task.reports, task.settled, self.unsettled[task] = nil, nil, true, nil
end

---@param record xperf.TaskRecord
function Threads:add_report(record)
  local task, event = self:task(record.tid, record.pid), self.event_of[record.ring]
  local reports = task.reports or { count = 0 }
  if task.settled or not task.late or reports[record.ring] then return end
  task.reports, reports[record.ring], reports.count = reports, true, reports.count + 1
  reports[event] = reports[event] or { value = 0, enabled = 0, running = 0 }
  tally.add_cpu_of_task(reports[event], record.value, record.enabled, record.running)
  if reports.count < self.report_count then return end
  for _, counted in ipairs(self.events) do
    local total = reports[counted]
    if total then
      local cell = self:cell(task, counted)
      cell.value, cell.running = total.value, total.running
      cell.enabled = NEVER_MULTIPLEXED[counted.attr.type] and total.running or math.max(total.enabled, total.running)
    end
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
      end
    end
  end
end

---@param total xperf.Reading
---@param reading xperf.Reading
---@param sign integer
local function add_scaled(total, reading, sign)
  total.value = total.value + sign * tally.scaled(reading.value, reading.enabled, reading.running)
  total.enabled = total.enabled + sign * reading.enabled
end

---Drops the threads whose last interval is out, so that a long run does not grow.
function Threads:forget()
  local kept = {}
  for _, cell in ipairs(self.cells) do
    if cell.reported then
      self.retired[cell.event] = self.retired[cell.event] or { value = 0, enabled = 0 }
      add_scaled(self.retired[cell.event], cell, 1)
      if self.by_tid[cell.task.tid] == cell.task then self.by_tid[cell.task.tid] = nil end
    else
      kept[#kept + 1] = cell
    end
  end
  self.cells = kept
end

---@return table<xperf.CountedEvent, xperf.Reading> # What the inherited counters have that no thread has.
function Threads:remainders()
  local by_root, left = {}, {}
  self.inherited:read()
  for _, cell in ipairs(self.inherited.cells) do
    local key = cell.task.order .. " " .. cell.event.index
    by_root[key] = by_root[key] or { event = cell.event, value = 0, enabled = 0, running = 0 }
    tally.add_cpu_of_task(by_root[key], cell.value, cell.enabled, cell.running)
    left[cell.event] = left[cell.event] or { value = 0, enabled = 0 }
  end
  for _, total in pairs(by_root) do
    if NEVER_MULTIPLEXED[total.event.attr.type] then total.enabled = total.running end
    add_scaled(left[total.event], total, 1)
  end
  for event, total in pairs(left) do
    local retired = self.retired[event] or { value = 0, enabled = 0 }
    total.value, total.enabled = total.value - retired.value, total.enabled - retired.enabled
  end
  for _, cell in ipairs(self.cells) do
    if left[cell.event] then add_scaled(left[cell.event], cell, -1) end
  end
  return left
end

---Late threads that still run have reported nothing. One alone gets what is left; several share a row for it.
function Threads:place_remainders()
  local running = {}
  for task in pairs(self.unsettled) do running[#running + 1] = task.late and task or nil end
  if not running[1] and not self.lost then return end
  local heir = not running[2] and not self.lost and running[1] or self:add_task(-1, -1, "(unattributed)")
  for event, left in pairs(self:remainders()) do
    local cell = self:cell(heir, event)
    local share, time = cell.running > 0 and cell.running / cell.enabled or 1, math.max(left.enabled, 1)
    cell.value = cell.value + math.floor(math.max(left.value, 0) * share + 0.5)
    cell.enabled, cell.running = cell.enabled + time, cell.running + time * share
  end
  if heir.tid ~= -1 then return end
  self.notes[1] = self.lost and { kind = "lost", message = "threads came and went faster than their records "
    .. "were read, so the counts of some are in the row '(unattributed)'" }
    or { kind = "unattributed", message = ("%d threads that started late still ran at the end; what they counted %s "
      .. "is in the row '(unattributed)'"):format(
        #running, self.free_events and #self.free_events < #self.events and "in hardware, or in their first moments,"
          or "in their first moments") }
end

---@param last? boolean
function Threads:read(last)
  if self.forgets then self:forget() end
  self:serve(last)
  for task in pairs(self.unsettled) do
    if task.own then task.own:read() end
    for _, own in ipairs(task.own and task.own.cells or {}) do
      local cell = self:cell(task, own.event)
      cell.value, cell.enabled, cell.running = own.value, own.enabled, own.running
    end
    if task.exited and (not task.late or self.report_count == 0) then self:settle(task) end
  end
  if last and self.report_count > 0 then self:place_remainders() end
  if self.forgets then
    for _, cell in ipairs(self.cells) do cell.reported = cell.final end
  end
end

function Threads:close()
  for task in pairs(self.unsettled) do self:settle(task) end
  self.inherited:close()
  self.sideband:close()
  self.rings:close()
end

return threads
