---Counters that descendants inherit, one per CPU. The kernel reports each descendant's counts as it exits; of those
---that still run it tells only the sum.
local counter = require("xperf.core.counter")
local counter_set = require("xperf.counting.counter_set")
local cpus = require("xperf.event.cpus")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local open = require("xperf.event.open")
local parse = require("xperf.event").parse
local rings = require("xperf.counting.rings")

---@alias xperf.ReadingsByEvent table<xperf.CountedEvent, xperf.Reading>

---@class xperf.Inherited
---@field counters xperf.CounterSet
---@field package reporting xperf.CountedEvent[] In the order of the tracker's reports.
---@field package clock? xperf.CountedEvent Runs whenever a thread does, beside events that may have to wait.
local Inherited = {}
Inherited.__index = Inherited

local inherited = {}

local MOST_PAGES = 64

---@return xperf.Inherited
function inherited.new()
  return setmetatable({ counters = counter_set.new(), reporting = {} }, Inherited)
end

---Whether a thread can have counters of its own beside these with no multiplexing. The kernel says so when it is
---offered a group that holds each event of a PMU twice.
---@param events xperf.CountedEvent[]
---@return boolean
function inherited.leaves_room(events)
  local trial, copies, groups = counter_set.new(), {}, maps.memo(function() return { weak = true } end)
  for _ = 1, 2 do
    for _, event in ipairs(events) do
      local copy = maps.merge(maps.copy(event), { attr = maps.copy(event.attr), group = groups[event.pmu] })
      copies[#copies + 1] = open.may_wait(event) and copy or nil
    end
  end
  trial:open(copies, { pid = 0 }, { start = "exec" }) -- or Arm would not count the leader
  trial:close()
  for _, copy in ipairs(copies) do
    if copy.apart and not copy.failure then return false end
  end
  return true
end

---An exiting thread writes from its own CPU to every CPU's ring, under a lock that only covers one event. So events
---cannot share a ring.
---@param events xperf.CountedEvent[]
---@param tasks xperf.FollowedTasks
---@param start? "exec"
function Inherited:open(events, tasks, start)
  for _, event in ipairs(events) do
    if open.may_wait(event) and not event.failure then
      self.clock = self.clock or parse("dummy:u")[1] --[[@as xperf.CountedEvent]]
    end
  end
  events = lists.append(lists.copy(events), { self.clock })
  local attr = rings.timed({ inherit = true, inherit_stat = true, sample_id_all = true,
    sample_type = counter.SAMPLE.time })
  local online, numbers = cpus.online(), {}
  local pages = rings.share(2 * #online * #events, MOST_PAGES)
  local function add_ring(event, cpu)
    if not numbers[event] then
      table.insert(self.reporting, event)
      numbers[event] = #self.reporting
    end
    local ring = tasks.rings:add(cpu, pages)
    tasks.tracker:add_ring(ring, numbers[event])
    return ring
  end
  for _, cpu in ipairs(online) do
    local here, ring_of = {}, maps.memo(function(event) return add_ring(event, cpu) end)
    for _, event in ipairs(events) do here[#here + 1] = cpus.intersect({ cpu }, event.cpus)[1] and event end
    for _, root in ipairs(tasks.roots) do
      local options = { attr = attr, start = start, separate = true, task = root }
      for _, opened in ipairs(self.counters:open(here, { pid = root.tid, cpu = cpu }, options)) do
        counter.redirect(opened.fd, ring_of[opened.event].fd)
      end
    end
  end
end

---When related threads take turns on a CPU the kernel swaps their counters, and can credit one with the time for which
---the other's were enabled on other CPUs. Running times stay right, so the clock's says how long a thread ran.
---@param readings xperf.ReadingsByEvent Of all CPUs.
---@return xperf.ReadingsByEvent readings Without the clock's.
function Inherited:with_true_times(readings)
  local clock = readings[self.clock]
  if clock then readings[self.clock] = nil end
  for event, reading in pairs(readings) do
    local waited = clock and open.may_wait(event) and reading.enabled > reading.running
    reading.enabled = math.max(waited and clock.running or 0, reading.running)
  end
  return readings
end

---@param counts any The tracker's report of an exit.
---@return xperf.ReadingsByEvent
function Inherited:reported(counts)
  local readings = {}
  for i, event in ipairs(self.reporting) do
    local own = counts[i - 1]
    readings[event] = { value = tonumber(own.value), enabled = tonumber(own.enabled), running = tonumber(own.running) }
  end
  return self:with_true_times(readings)
end

---@return table<xperf.CountedTask, xperf.ReadingsByEvent> # Each root with all its descendants.
function Inherited:read()
  local by_root, batch = {}, self.counters:read()
  for i, opened in ipairs(self.counters.counters) do
    local readings = by_root[opened.where] or {}
    by_root[opened.where] = readings
    readings[opened.event] = readings[opened.event] or { value = 0, enabled = 0, running = 0 }
    counter_set.add_cpu_of_task(readings[opened.event], batch:get(i))
  end
  for _, readings in pairs(by_root) do self:with_true_times(readings) end
  return by_root
end

return inherited
