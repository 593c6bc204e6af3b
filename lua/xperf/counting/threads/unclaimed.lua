---What inherited counters have at the end beyond the threads' rows. The kernel tells only its sum.
local counter_set = require("xperf.counting.counter_set")
local early_counts = require("xperf.counting.threads.early_counts")
local maps = require("xperf.maps")

---@class xperf.Unclaimed
---@field package readings xperf.Readings
---@field package left table<xperf.CountedEvent, xperf.Reading|{scaled: number}>
---@field package row? xperf.CountedTask For what cannot be told apart.
---@field package names string[] Of the events in that row.
---@field package with_first? boolean It holds counts of the command's first thread too.
local Unclaimed = {}
Unclaimed.__index = Unclaimed

local unclaimed = {}

local ROW = "(unattributed)"

---@param readings xperf.Readings
---@return xperf.Unclaimed
function unclaimed.new(readings)
  local left = maps.memo(function() return { value = 0, enabled = 0, running = 0, scaled = 0 } end)
  return setmetatable({ readings = readings, left = left, names = {} }, Unclaimed)
end

---@package
---@param event xperf.CountedEvent
---@param sign integer
---@param value? number
---@param enabled number
---@param running number
function Unclaimed:add(event, sign, value, enabled, running)
  if not value then return end
  local left = self.left[event]
  -- On one type of core, the rest of the time was spent on the others.
  left.scaled = left.scaled + sign * (event.core_types and value or counter_set.scaled(value, enabled, running))
  left.value = left.value + sign * value
  left.enabled, left.running = left.enabled + sign * enabled, left.running + sign * running
end

---@param task xperf.CountedTask One whose readings are final.
---@param ... xperf.CountedEvent[]
function Unclaimed:subtract(task, ...)
  for i = 1, select("#", ...) do
    for _, event in ipairs((select(i, ...))) do self:add(event, -1, self.readings:get(event, task)) end
  end
end

---@package
---@param event xperf.CountedEvent
---@return xperf.CountedTask
function Unclaimed:unattributed(event)
  self.row = self.row or { pid = -1, tid = -1, comm = ROW, order = math.huge }
  table.insert(self.names, event.name)
  return self.row
end

---@package
---@param event xperf.CountedEvent
---@param task xperf.CountedTask
---@param amount number As scaled for multiplexing.
---@param time number
function Unclaimed:top_up(event, task, amount, time)
  local value, enabled, running = self.readings:get(event, task)
  local share = running > 0 and running / enabled or 1
  local counted = math.floor(amount * (event.core_types and 1 or share) + 0.5)
  self.readings:set(event, task, (value or 0) + counted, enabled + time, running + math.ceil(time * share))
end

---Gives the late threads that still run what their own counters missed.
---@param totals table<xperf.CountedTask, xperf.ReadingsByEvent>
---@param events xperf.CountedEvent[]
---@param survivors xperf.CountedThread[]
---@param lost? boolean Some of it is that of threads whose reports were lost.
function Unclaimed:divide(totals, events, survivors, lost)
  local accounts = {}
  for i, task in ipairs(survivors) do accounts[i] = early_counts.at_end(task) end
  for _, event in ipairs(events) do
    for _, readings in pairs(totals) do
      local total = readings[event]
      if total then self:add(event, 1, total.value, total.enabled, total.running) end
    end
    local left = rawget(self.left, event)
    if left and not event.failure then
      local parts = left.scaled <= 0 and {} or not lost and early_counts.divide(left.scaled, event, accounts)
      local heirs = parts and survivors or { self:unattributed(event) }
      local time = math.max(math.floor(left.enabled / #heirs), 1)
      for i, task in ipairs(heirs) do self:top_up(event, task, (parts or { left.scaled })[i] or 0, time) end
    end
  end
end

---For events that only inherited counters count. The rows are parts of the same readings, so nothing is scaled.
---@param totals xperf.ReadingsByEvent
---@param events xperf.CountedEvent[]
---@param heir? xperf.CountedTask The one thread that has not reported, if there is only one.
function Unclaimed:give_whole(totals, events, heir)
  for _, event in ipairs(events) do
    local total, left = totals[event], self.left[event]
    if total and not event.failure then
      local function rest(field) return math.max(total[field] + left[field], 0) end
      self.with_first = not heir
      self.readings:set(event, heir or self:unattributed(event), rest("value"), rest("enabled"), rest("running"))
    end
  end
end

---@param survivors integer
---@param lost? boolean
---@return xperf.Note?
function Unclaimed:note(survivors, lost)
  if not self.row then return nil end
  if lost then
    return { kind = "lost", message = "records were lost, because threads came and went faster than their records "
      .. ("were read, so the counts of some are in the row '%s'"):format(ROW) }
  end
  local names = table.concat(self.names, ", ")
  return { kind = "unattributed", message = self.with_first
    and ("the command left threads running, and the PMU has no room to count each thread twice, so their %s and those "
      .. "of its first thread are in the row '%s'; count fewer events at once"):format(names, ROW)
    or ("%d threads that started late still ran at the end, and until they exit the kernel tells only the sum of "
      .. "their %s; what their own counters missed is in the row '%s'"):format(survivors, names, ROW) }
end

return unclaimed
