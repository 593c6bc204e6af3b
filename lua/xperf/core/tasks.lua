---The engine's task tracker, with a lasting Lua object for each task.
local engine = require("xperf.core.engine")
local ffi = require("ffi")
local C = engine.C
local SAMPLE = require("xperf.core.numbers").SAMPLE

---@class xperf.TrackedTask: xperf.CountedTask
---@field pid integer
---@field comm string Its last name.
---@field order integer Of birth.
---@field late boolean It started after the tracker did.
---@field exited boolean

---@class xperf.Tracker
---@field package handle any
---@field package known table<integer, xperf.TrackedTask> By `order`. Those that have exited are held weakly.
---@field package running table<xperf.TrackedTask, true>
local Tracker = {}
Tracker.__index = Tracker

local tasks = {}

---@param follows_forks boolean
---@return xperf.Tracker # For rings whose records end with their time.
function tasks.new(follows_forks)
  local handle = C.xp_tasks_new()
  C.xp_tasks_start(handle, { follows_forks = follows_forks, lists_changes = true, sample_type = SAMPLE.time })
  return setmetatable({
    handle = ffi.gc(handle, C.xp_tasks_free), known = setmetatable({}, { __mode = "v" }), running = {},
  }, Tracker)
end

---@package
---@param own any An `xp_task`.
---@return xperf.TrackedTask
function Tracker:object_of(own)
  local task = self.known[own.serial] or { pid = own.pid, tid = own.tid, order = own.serial, late = own.late }
  task.comm, task.exited = own.comm[0] ~= 0 and ffi.string(own.comm) or "?", own.ended ~= 0
  self.known[own.serial], self.running[task] = task, not task.exited or nil
  return task
end

---Adds a thread that already runs.
---@param pid integer
---@param tid integer
---@param comm? string
---@return xperf.TrackedTask
function Tracker:add(pid, tid, comm)
  return self:object_of(C.xp_tasks_add(self.handle, pid, tid, comm, false))
end

---@param pid integer
---@param tid integer
---@return xperf.TrackedTask # A new one if its birth was missed.
function Tracker:find(pid, tid)
  local own = C.xp_tasks_find(self.handle, tid)
  return self:object_of(own ~= nil and own or C.xp_tasks_add(self.handle, pid, tid, nil, true))
end

---@param ring xperf.Ring It has to stay mapped.
---@param event? integer From 1, if an inherited counter reports each exit there.
function Tracker:add_ring(ring, event)
  C.xp_tasks_add_ring(self.handle, ring.handle, (event or 0) - 1)
end

---Reads the rings, and visits each task that has changed. `counts` is there once the task's exit has been reported: it
---holds an `xp_reading` for each event, from 0, and is valid during the visit.
---@param horizon? number Records from this time on are left for later.
---@param visit fun(task: xperf.TrackedTask, counts: any?)
function Tracker:update(horizon, visit)
  C.xp_tasks_update(self.handle, horizon or 2 ^ 63)
  local count = engine.new("size_t[1]")
  local changed = C.xp_tasks_changes(self.handle, count)
  for i = 0, tonumber(count[0]) - 1 do
    visit(self:object_of(changed[i]), changed[i].reported and changed[i].counts or nil)
  end
end

---@return boolean # Whether records were lost.
function Tracker:lost()
  return C.xp_tasks_lost(self.handle)
end

---Forgets the tasks that had ended by the last call.
function Tracker:sweep()
  C.xp_tasks_sweep(self.handle)
end

return tasks
