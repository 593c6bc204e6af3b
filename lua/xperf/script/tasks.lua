---Which tasks are the measured ones, when some events are recorded on whole CPUs. They are those whose names and
---forks the recording has, since the recorder follows these only for its target.
local lists = require("xperf.lists")

local tasks = {}

-- A task runs on for a moment after its exit record, so it is forgotten only this many exits later.
local EXITS_KEPT = 4096

---@alias xperf.TaskChoice fun(pid: integer, tid: integer, comm: string?): boolean

---@class xperf.Tasks
---@field package wanted? xperf.TaskChoice
---@field package by_tid table<integer, boolean>
---@field package by_kernel_id table<integer, boolean> Tracepoints' fields ignore pid namespaces.
---@field package in_namespace boolean
---@field package copy? xperf.EngineSums Is told whom `follows` follows.
---@field package exits integer
---@field package exit_of table<integer, integer> By tid.
---@field package exited integer[] A ring of the latest tids.
local Tasks = {}
Tasks.__index = Tasks

---@param list? any[]
---@return fun(value: any): boolean
local function allowing(list)
  local set = lists.set(list)
  return function(value) return not list or set[value] == true end
end

---@param only {pids: integer[]?, tids: integer[]?, comms: string[]?}
---@return xperf.TaskChoice? wanted Nothing if all are.
function tasks.choice(only)
  if not next(only) then return nil end
  local has_pid, has_tid, has_comm = allowing(only.pids), allowing(only.tids), allowing(only.comms)
  return function(pid, tid, comm) return has_pid(pid) and has_tid(tid) and (not comm or has_comm(comm)) end
end

---@param wanted? xperf.TaskChoice
---@return xperf.Tasks
function tasks.new(wanted)
  return setmetatable({
    wanted = wanted, by_tid = {}, by_kernel_id = {}, in_namespace = false, exits = 0, exit_of = {}, exited = {},
  }, Tasks)
end

---@param copy xperf.EngineSums
function Tasks:mirror(copy)
  self.copy = copy
  copy:follow_none()
end

---@package
---@param ids table<integer, boolean>
---@param id integer
---@param followed? boolean
function Tasks:set(ids, id, followed)
  if self.copy and ids[id] ~= followed and ids == (self.in_namespace and self.by_kernel_id or self.by_tid) then
    self.copy:follow(id, followed == true)
  end
  ids[id] = followed
end

---@param s xperf.Sample A record of a fork or of a new name.
---@param comm string
function Tasks:learn(s, comm)
  local fields = s.fields
  local wanted = fields.tid > 0 and (not self.wanted or self.wanted(fields.pid, fields.tid, comm))
  self:set(self.by_tid, fields.tid, wanted)
  self.exit_of[fields.tid] = nil
end

---@param tid integer
function Tasks:note_exit(tid)
  self.exits = self.exits + 1
  local slot = self.exits % EXITS_KEPT
  local old = self.exited[slot]
  if old and self.exit_of[old] == self.exits - EXITS_KEPT then
    self:set(self.by_tid, old, nil)
    self.exit_of[old] = nil
  end
  self.exited[slot], self.exit_of[tid] = tid, self.exits
end

---@param s xperf.Sample Of any tracepoint.
function Tasks:see(s)
  local tid, kernel_id = s.tid, s.fields.common_pid
  -- Tasks outside the namespace have the id 0, and those that have ended -1.
  if tid > 0 and (tid ~= kernel_id or self.in_namespace) then
    if self.copy and not self.in_namespace then self.copy:follow_none() end
    self.in_namespace = true
    self:set(self.by_kernel_id, kernel_id, self.by_tid[tid] or nil)
  end
end

---A new task waits for a CPU before it has run, and so before `see` can learn its ids.
---@param s xperf.Sample Of sched:sched_wakeup_new.
function Tasks:see_new(s)
  if self.in_namespace then self:set(self.by_kernel_id, s.fields.pid, self.by_tid[s.tid] or nil) end
end

---@param tid integer As samples have it.
---@return boolean
function Tasks:has(tid)
  return self.by_tid[tid] == true
end

---@param kernel_id integer
---@return boolean
function Tasks:follows(kernel_id)
  return (self.in_namespace and self.by_kernel_id or self.by_tid)[kernel_id] == true
end

return tasks
