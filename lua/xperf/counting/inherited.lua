---Counters that descendants inherit, one per CPU. The kernel reports each descendant's counts as it exits; of those
---that still run it tells only the sum.
local bank = require("xperf.counting.bank")
local counter = require("xperf.core.counter")
local cpus = require("xperf.event.cpus")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local open = require("xperf.event.open")
local rings = require("xperf.counting.rings")
local tally = require("xperf.counting.tally")

---@class xperf.Inherited
---@field bank xperf.Bank
---@field package event_of table<xperf.Ring, xperf.CountedEvent>
---@field package clock? xperf.CountedEvent Runs whenever a thread does, beside events that may have to wait.
---@field package ring_count integer An exit writes a record to each.
---@field package exits table<xperf.CountedTask, {rings: table, count: integer, readings: table}> Reported in part.
local Inherited = {}
Inherited.__index = Inherited

local inherited = {}

local MOST_PAGES = 64

---@return xperf.Inherited
function inherited.new()
  return setmetatable({ bank = bank.new(), event_of = {}, ring_count = 0, exits = {} }, Inherited)
end

---Whether a thread can have counters of its own beside these with no multiplexing. The kernel says so when it is
---offered a group that holds each event of a PMU twice.
---@param events xperf.CountedEvent[]
---@return boolean
function inherited.leaves_room(events)
  local trial, copies, groups = bank.new(), {}, maps.memo(function() return { weak = true } end)
  for _ = 1, 2 do
    for _, event in ipairs(events) do
      local copy = maps.merge(maps.copy(event), { attr = maps.copy(event.attr), group = groups[event.pmu] })
      copies[#copies + 1] = open.may_wait(event) and copy or nil
    end
  end
  trial:open(copies, { pid = 0 }, { attr = {}, start = "exec" }) -- or Arm would not count the leader
  trial:close()
  for _, copy in ipairs(copies) do
    if copy.apart and not copy.failure then return false end
  end
  return true
end

---An exiting thread writes from its own CPU to every CPU's ring, under a lock that only covers one event. So events
---cannot share a ring.
---@param events xperf.CountedEvent[]
---@param roots xperf.CountedTask[]
---@param start "exec"|"later"
---@param into xperf.Rings
function Inherited:open(events, roots, start, into)
  for _, event in ipairs(events) do
    self.clock = self.clock or open.may_wait(event) and not event.failure
      and require("xperf.event").parse("dummy:u")[1] --[[@as xperf.CountedEvent]] or nil
  end
  events = lists.append(lists.copy(events), { self.clock })
  local attr = rings.timed({ inherit = true, inherit_stat = true, sample_id_all = true,
    sample_type = counter.SAMPLE.time })
  local online, cells = cpus.online(), self.bank.cells
  local pages = rings.share(2 * #online * #events, MOST_PAGES)
  for _, cpu in ipairs(online) do
    local here, ring_of, before = {}, {}, #cells
    for _, event in ipairs(events) do here[#here + 1] = cpus.intersect({ cpu }, event.cpus)[1] and event end
    for _, root in ipairs(roots) do
      self.bank:open(here, { pid = root.tid, cpu = cpu }, { attr = attr, start = start, separate = true, task = root })
    end
    for i = before + 1, #cells do
      local event = cells[i].event
      if not ring_of[event] then
        ring_of[event], self.ring_count = into:add(cpu, pages), self.ring_count + 1
        self.event_of[ring_of[event]] = event
      end
      counter.redirect(cells[i].fd, ring_of[event].fd)
    end
  end
end

---@param readings table<xperf.CountedEvent, xperf.Reading> Of one task.
---@param event xperf.CountedEvent
---@param part xperf.Reading|xperf.TaskRecord On one CPU.
local function add_cpu(readings, event, part)
  local total = readings[event] or { value = 0, enabled = 0, running = 0 }
  tally.add_cpu_of_task(total, part.value, part.enabled, part.running)
  readings[event] = total
end

---When related threads take turns on a CPU the kernel swaps their counters, and can credit one with the time for which
---the other's were enabled on other CPUs. Running times stay right, so the clock's says how long a thread ran.
---@param readings table<xperf.CountedEvent, xperf.Reading> Of all CPUs.
---@return table<xperf.CountedEvent, xperf.Reading> readings
function Inherited:with_true_times(readings)
  local clock = readings[self.clock]
  for event, reading in pairs(readings) do
    local waited = clock and open.may_wait(event) and reading.enabled > reading.running
    reading.enabled = math.max(waited and clock.running or 0, reading.running)
  end
  return readings
end

---@param task xperf.CountedTask
---@param record xperf.TaskRecord One of the reports of its exit.
---@return table<xperf.CountedEvent, xperf.Reading>? readings Once all have come.
function Inherited:add_report(task, record)
  local exit = self.exits[task] or { rings = {}, count = 0, readings = {} }
  if exit.rings[record.ring] then return nil end
  exit.rings[record.ring], exit.count = true, exit.count + 1
  add_cpu(exit.readings, self.event_of[record.ring], record)
  self.exits[task] = exit.count < self.ring_count and exit or nil
  return exit.count == self.ring_count and self:with_true_times(exit.readings) or nil
end

---@return table<xperf.CountedTask, table<xperf.CountedEvent, xperf.Reading>> # Each root with all its descendants.
function Inherited:read()
  local by_root = {}
  self.bank:read()
  for _, cell in ipairs(self.bank.cells) do
    by_root[cell.task] = by_root[cell.task] or {}
    add_cpu(by_root[cell.task], cell.event, cell)
  end
  for _, readings in pairs(by_root) do self:with_true_times(readings) end
  return by_root
end

return inherited
