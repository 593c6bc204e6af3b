---Follows a target's threads with the engine's task tracker: those that it has at the start, and those born later.
local counter = require("xperf.core.counter")
local counter_set = require("xperf.counting.counter_set")
local cpus = require("xperf.event.cpus")
local parse = require("xperf.event").parse
local rings = require("xperf.counting.rings")
local system = require("xperf.core.system")
local tracker = require("xperf.core.tasks")

---@class xperf.FollowedTasks: xperf.RunPart
---@field roots xperf.TrackedTask[] Those that were there at the start.
---@field tracker xperf.Tracker
---@field rings xperf.Rings
---@field listeners fun(task: xperf.TrackedTask, counts: any?, last: boolean?)[] Told of each task that has changed.
---@field package inherit boolean
---@field package announcers xperf.CounterSet They count nothing, and have the kernel tell of births, names and exits.
local Tasks = {}
Tasks.__index = Tasks

local tasks = {}

local MOST_PAGES = 128

---@param target xperf.Target
---@return xperf.Task[]
local function first_threads(target)
  if target.kind ~= "cpus" then return target:threads() end
  local everyone = { kind = "tasks", pids = require("xperf.event.processes").all(), tids = {} }
  return setmetatable(everyone, getmetatable(target)):threads()
end

---Lists the threads that run now.
---@param target xperf.Target
---@param inherit boolean
---@return xperf.FollowedTasks
function tasks.new(target, inherit)
  local self = setmetatable({
    roots = {}, tracker = tracker.new(inherit), rings = rings.new(), announcers = counter_set.new(), listeners = {},
    inherit = inherit,
  }, Tasks)
  for i, thread in ipairs(first_threads(target)) do
    local comm = system.read_file(("/proc/%d/comm"):format(thread.tid))
    self.roots[i] = self.tracker:add(thread.pid, thread.tid, comm and comm:sub(1, -2))
  end
  self.fds = self.rings.fds
  return self
end

---Has the kernel tell of the threads from now on.
---@param prompt? boolean Wake xperf for each record.
---@return xperf.FollowedTasks self
function Tasks:follow(prompt)
  if self.fds[1] then return self end
  local dummy, online = parse("dummy:u") --[[@as xperf.CountedEvent[] ]], cpus.online()
  local attr = rings.timed({
    inherit = self.inherit, task = true, comm = true, sample_id_all = true, sample_type = counter.SAMPLE.time,
  })
  local pages = rings.share(2 * #online, MOST_PAGES)
  for _, cpu in ipairs(online) do
    local ring = self.rings:add(cpu, pages, prompt)
    self.tracker:add_ring(ring)
    for _, root in ipairs(self.roots) do
      for _, opened in ipairs(self.announcers:open(dummy, { pid = root.tid, cpu = cpu }, { attr = attr })) do
        counter.redirect(opened.fd, ring.fd)
      end
    end
  end
  self.announcers:switch(true)
  return self
end

---@param last? boolean
function Tasks:serve(last)
  self.tracker:update(not last and system.now() or nil, function(task, counts)
    for _, listener in ipairs(self.listeners) do listener(task, counts, last) end
  end)
end

---@param last? boolean
function Tasks:read(last)
  self.tracker:sweep()
  self:serve(last)
end

function Tasks:close()
  self.announcers:close()
  self.rings:close()
end

return tasks
