---Counts per thread, also for threads that start late or exit early.
---
---A thread that is there at the start has counters of its own, and inherited ones for its descendants. Where a running
---descendant has to be read, it gets counters of its own as soon as its birth is seen. Its exit settles what they
---missed; if it still runs at the end, its accounts in /proc do. Where a PMU has no room for both sets, a command's
---threads get only the inherited one.
local counter_set = require("xperf.counting.counter_set")
local early_counts = require("xperf.counting.threads.early_counts")
local inherited = require("xperf.counting.threads.inherited")
local open = require("xperf.event.open")
local unclaimed = require("xperf.counting.threads.unclaimed")

---@class xperf.CountedThread: xperf.TrackedTask
---@field own? xperf.CounterSet
---@field early? xperf.EarlyCounts
---@field seen? boolean

---@class xperf.ThreadOptions
---@field inherit? boolean
---@field on_exec? boolean
---@field reads_running? boolean Threads are read while they run: there are intervals, or the target goes on.
---@field needs_rows? boolean Threads have rows even if nothing can be counted.

---@class xperf.ThreadCounters: xperf.RunPart
---@field package readings xperf.Readings
---@field package tasks xperf.FollowedTasks
---@field package options xperf.ThreadOptions
---@field package own_events xperf.CountedEvent[] Those for which threads get counters of their own.
---@field package single_events xperf.CountedEvent[] The others.
---@field package inherited xperf.Inherited
---@field package placeholders xperf.CounterSet The roots' counters of single events, which are never switched on.
---@field package unsettled table<xperf.CountedThread, true> Those whose readings may still change.
---@field package unclaimed xperf.Unclaimed
---@field package on boolean
---@field package command_pid? integer Its threads end with it, so they need no counters of their own.
local Threads = {}
Threads.__index = Threads

local threads = {}

local SURVIVOR_POLL_NS = 5e6

---@param readings xperf.Readings
---@param tasks xperf.FollowedTasks
---@param options xperf.ThreadOptions
---@return xperf.ThreadCounters
function threads.new(readings, tasks, options)
  return setmetatable({
    readings = readings, tasks = tasks, options = options, own_events = {}, single_events = {}, notes = {},
    inherited = inherited.new(), placeholders = counter_set.new(), unsettled = {}, unclaimed = unclaimed.new(readings),
    on = false,
  }, Threads)
end

---@package
---@param task xperf.CountedThread
---@param start? "now"|"exec"
function Threads:open_own(task, start)
  task.own = counter_set.new(self.readings)
  task.own:open(self.own_events, { pid = task.tid }, { task = task, start = start, pack = true, optional = task.late })
end

---@param events xperf.CountedEvent[]
function Threads:open(events)
  local options, tasks = self.options, self.tasks
  for _, event in ipairs(events) do
    if event.system_wide then event.failure = open.refusal("it counts for whole CPUs, not threads") end
  end
  local crowded = options.inherit and not options.reads_running and not inherited.leaves_room(events)
  for _, event in ipairs(events) do
    table.insert(crowded and open.may_wait(event) and self.single_events or self.own_events, event)
  end
  local start, counts_any = options.on_exec and "exec" or nil, false
  for _, root in ipairs(tasks.roots --[[@as xperf.CountedThread[] ]]) do
    -- Having these also keeps the kernel from swapping its counters with a descendant's, which would lose a report.
    self:open_own(root, start)
    self.placeholders:open(self.single_events, { pid = root.tid }, {})
    root.seen, self.unsettled[root] = true, true
    counts_any = counts_any or root.own.counters[1] ~= nil or self.placeholders.counters[1] ~= nil
  end
  if not counts_any and not options.needs_rows then return end
  options.needs_rows = not counts_any
  table.insert(tasks.listeners, function(...) self:note_change(...) end)
  tasks:follow(options.reads_running)
  if not options.inherit then return end
  self.inherited:open(events, tasks, start)
  -- The command's other processes may outlive it. Finding them by the clock spares it a wake-up for each fork.
  if not options.reads_running then self.command_pid, self.patience = tasks.roots[1].pid, SURVIVOR_POLL_NS end
end

---@param on boolean
function Threads:switch(on)
  for task in pairs(not on and self.unsettled or {}) do task.early = task.early and early_counts.refined(task) end
  self.on = on
  self.inherited.counters:switch(on)
  for task in pairs(self.unsettled) do
    if task.own then task.own:switch(on) end
  end
end

function Threads:start()
  if not self.options.on_exec then self:switch(true) end
  self.on = true
end

---@package
---@param task xperf.CountedThread
function Threads:settle(task)
  self.unclaimed:subtract(task, self.own_events, self.single_events)
  self.readings:finish(task)
  if task.own then task.own:close() end
  task.own, task.early, self.unsettled[task] = nil, nil, nil
end

---@package
---@param task xperf.CountedThread
---@param counts? any The report of its exit.
---@param last? boolean The run is over.
function Threads:note_change(task, counts, last)
  if not task.seen then
    task.seen, self.unsettled[task] = true, true
    if not (last or counts or task.exited or task.pid == self.command_pid) then
      self:open_own(task, self.on and "now" or nil)
      task.early = self.on and early_counts.of(task) or early_counts.NONE
    end
  end
  if not counts or not self.unsettled[task] then return end
  for event, reading in pairs(self.inherited:reported(counts)) do
    self.readings:set(event, task, reading.value, reading.enabled, reading.running)
  end
  self:settle(task)
end

---Gives out what the inherited counters have and no thread has yet.
---@package
function Threads:place_unclaimed()
  local survivors, lost = {}, self.tasks.tracker:lost()
  for task in pairs(self.unsettled) do survivors[#survivors + 1] = task.late and task or nil end
  table.sort(survivors, function(a, b) return a.order < b.order end)
  local mixed, first = survivors[1] ~= nil or lost, self.tasks.roots[1]
  if not mixed and not self.single_events[1] then return end
  local totals = self.inherited:read()
  for task in pairs(self.unsettled) do self.unclaimed:subtract(task, self.own_events, self.single_events) end
  if mixed then self.unclaimed:divide(totals, self.own_events, survivors, lost) end
  self.unclaimed:give_whole(totals[first] or {}, self.single_events, not mixed and first or nil)
  self.notes[1] = self.unclaimed:note(#survivors, lost)
end

---@param last? boolean
function Threads:read(last)
  local exits_report = self.inherited.counters.counters[1] ~= nil
  for task in pairs(self.unsettled) do
    if self.options.needs_rows then self.readings:place(task) end
    if task.own then task.own:read() end
    if task.exited and not (task.late and exits_report) then self:settle(task) end
  end
  if last and exits_report then self:place_unclaimed() end
end

function Threads:close()
  for task in pairs(self.unsettled) do
    if task.own then task.own:close() end
  end
  self.inherited.counters:close()
  self.placeholders:close()
end

return threads
