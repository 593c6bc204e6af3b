---`xperf.counters`: counting from a Lua program.
local counter_set = require("xperf.counting.counter_set")
local lists = require("xperf.lists")
local plan = require("xperf.counting.plan")
local scopes = require("xperf.counting.scopes")
local targets = require("xperf.event.target")

---What to count, and on what. With no target it is the calling thread.
---@class xperf.CountersSpec
---@field [integer] string Events, as `-e` takes them.
---@field command? string|string[] A shell command, or a program and its arguments.
---@field pid? integer|integer[] Running processes.
---@field tid? integer|integer[] Running threads.
---@field cpus? "all"|string|integer[] Every task on these CPUs.
---@field inherit? boolean Also count threads and processes that start later; the default, except on this thread.

---What `xperf.counters` gives.
---@class xperf.Counters
---@field missing table<string, string> Why an event has no value, by its name.
---@field restricted? boolean The kernel allowed counting in user mode only.
---@field status? integer The command's exit status, once it has ended.
---@field package events xperf.CountedEvent[]
---@field package target xperf.Target
---@field package inherit boolean
---@field package probes? xperf.RunningProbes
---@field package set? xperf.CounterSet
---@field package names string[] For each of the slots.
---@field package slots integer[] The open counters that count, in the order of the names.
---@field package on? boolean
---@field package guard userdata Closes the counters when they are collected.
local Counters = {}
Counters.__index = Counters

local counters = {}

local IDS = { type = "list", of = { type = "integer" } }
local OPTIONS = { type = "record", fields = {
  command = { type = "list", of = { type = "string" } }, pid = IDS, tid = IDS, inherit = { type = "boolean" },
  cpus = { type = "either", forms = { { type = "string" }, IDS } },
} }

local THIS_THREAD = { kind = "tasks", threads = function() return { { pid = 0, tid = 0 } } end }
function THIS_THREAD.cpus(_, event) return event.cpus or require("xperf.event.cpus").online() end
function THIS_THREAD.cgroup() return nil end

---@param options table
---@param through_shell boolean
---@return xperf.Target
local function target_of(options, through_shell)
  if not (options.command or options.pid or options.tid or options.cpus) then
    return THIS_THREAD --[[@as xperf.Target]]
  end
  local cpus = type(options.cpus) == "table" and table.concat(options.cpus, ",") or options.cpus
  if cpus and (options.pid or options.tid) then error("choose either 'cpus' or tasks", 3) end
  return targets.new({ pid = options.pid, tid = options.tid, all_cpus = cpus == "all",
    cpu = cpus ~= "all" and cpus or nil },
    through_shell and { "/bin/sh", "-c", options.command[1] } or options.command)
end

---Internal. Counters of one name add up: those of several threads, CPUs and PMUs.
function Counters:index()
  local is_repeat, request_of = scopes.package_repeats(), {}
  self.names, self.slots = {}, {}
  for _, event in ipairs(self.events) do
    self.missing[event.name] = event.failure and event.failure.reason or event.withheld or self.missing[event.name]
    request_of[event.name] = request_of[event.name] or event.request
  end
  for slot, counter in ipairs(self.set.counters) do
    local name = counter.event.name
    local is_wanted = not self.missing[name] and request_of[name] == counter.event.request
    if is_wanted and not is_repeat(counter.event, counter.where) then
      self.slots[#self.slots + 1], self.names[#self.names + 1] = slot, name
    end
    self.restricted = self.restricted or counter.event.restricted and not counter.event.clock
  end
  if not self.slots[1] then error(("no event can be counted; %s: %s"):format(next(self.missing)), 0) end
end

---Internal.
function Counters:open()
  if self.set then self.set:close() end
  local opened, target = counter_set.new(), self.target
  self.set, self.guard = opened, newproxy(true)
  if self.probes then self.probes:close() end
  for _, event in ipairs(self.events) do
    if event.probe then
      self.probes =
        require("xperf.probe").start_all(self.events, target, function() return { inherit = self.inherit } end)
      break
    end
  end
  local probes = self.probes
  getmetatable(self.guard).__gc = function()
    opened:close()
    if probes then probes:close() end
  end
  opened:open_on(self.events, target, { inherit = self.inherit, on_exec = target.kind == "command" })
  self:index()
end

---@param spec xperf.CountersSpec|string
---@return xperf.Counters
function counters.new(spec)
  spec = type(spec) == "string" and { spec } or spec
  if type(spec) ~= "table" or type(spec[1]) ~= "string" then
    error('name the events, as in xperf.counters { "page-faults" }', 2)
  end
  local named = {}
  for key, value in pairs(spec) do
    if type(key) ~= "number" then named[key] = value end
  end
  local options = require("xperf.module.schema").check(OPTIONS, named, require("xperf.module.place").of_caller(2))
  local target = target_of(options, type(spec.command) == "string")
  local self = setmetatable({
    events = plan.new({ events = lists.copy(spec) }).events, target = target, missing = {},
    inherit = options.inherit or options.inherit == nil and target ~= THIS_THREAD,
  }, Counters)
  for _, event in ipairs(self.events) do
    if event.tool or event.sampled then
      error(("%s is not a counter; 'xperf stat' measures it"):format(event.name), 2)
    end
  end
  if not target.command then self:open() end
  return self
end

---Starts or resumes counting. With a command that is not running, this launches it, and counts from zero.
function Counters:start()
  local target = self.target
  self.on = true
  if not target.command or target.workload and not self.status then return self:opened():switch(true) end
  target:start()
  self.status = nil
  local ok, problem = pcall(function()
    self:open()
    self.set:start()
    target:release()
  end)
  if ok then return end
  self.status = target:finish().status
  error(problem, 0)
end

---@return xperf.CounterSet
function Counters:opened()
  return self.set
    or error(self.target.command and not self.names and "call start() first" or "the counters are closed", 3)
end

---Pauses counting.
function Counters:stop()
  self.on = false
  self:opened():switch(false)
end

---Waits for the command to end.
---@return integer status
function Counters:wait()
  if not self.target.workload then error("there is no command to wait for", 2) end
  repeat until self.status or self.target:wait()
  self.status = self.status or self.target:finish().status
  return self.status
end

---@param batch xperf.ReadBatch
---@param before? number[] Earlier readings, three numbers for each slot.
---@return table<string, number>
function Counters:values(batch, before)
  local values, names, slots, opened = {}, self.names, self.slots, self.set.counters
  for i = 1, #slots do
    local value, enabled, running = batch:get(slots[i])
    local event = opened[slots[i]].event
    if before and not event.snapshot then
      value, enabled, running = value - before[3 * i - 2], enabled - before[3 * i - 1], running - before[3 * i]
    end
    -- On a task, each type of core counts only its share of the time, and the shares add up.
    if running < enabled and not (event.core_types and type(opened[slots[i]].where) == "table") then
      value = counter_set.scaled(value, enabled, running)
    end
    if running > 0 or enabled == 0 then values[names[i]] = (values[names[i]] or 0) + value end
  end
  return values
end

---The counts so far by event name, scaled for multiplexing. Clocks are in nanoseconds.
---@return table<string, number>
function Counters:read()
  return self:values(self:opened():read())
end

---What is counted while `action` runs; with a command and no function, during one run of the command.
---@param action? function
---@param ... any Its arguments.
---@return table<string, number> values
function Counters:measure(action, ...)
  if self.target.command and not action then
    self:start()
    self:wait()
    self:stop()
    return self:read()
  end
  if type(action) ~= "function" then error("measure needs a function to run", 2) end
  local was_on, before = self.on, {}
  if self.target.command and not was_on then self:start() end
  local batch = self:opened():read()
  for i, slot in ipairs(self.slots) do before[3 * i - 2], before[3 * i - 1], before[3 * i] = batch:get(slot) end
  if not self.on then self:start() end
  local ok, problem = pcall(action, ...)
  if not was_on then self:stop() end
  if not ok then error(problem, 0) end
  return self:values(self:opened():read(), before)
end

---Frees the counters now, and ends a command that still runs.
function Counters:close()
  if self.target.workload and not self.status then self.status = self.target:finish().status end
  if self.set then self.set:close() end
  if self.probes then self.probes:close() end
  self.set, self.probes = nil, nil
end

return counters
