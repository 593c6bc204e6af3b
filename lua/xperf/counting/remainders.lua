---What inherited counters have at the end beyond the threads' rows. The kernel tells only its sum.
local first_moments = require("xperf.counting.first_moments")
local tally = require("xperf.counting.tally")

---@class xperf.Remainders
---@field package threads xperf.ThreadSource
---@field package left table<xperf.CountedEvent, {value: number, enabled: number}> Scaled for multiplexing.
---@field package row? xperf.FollowedTask For what cannot be told apart.
---@field package names string[] Of the events in that row.
---@field package with_first? boolean It holds counts of the command's first thread too.
local Remainders = {}
Remainders.__index = Remainders

local remainders = {}

local ROW = "(unattributed)"

---@param threads xperf.ThreadSource
---@return xperf.Remainders
function remainders.new(threads)
  return setmetatable({ threads = threads, left = {}, names = {} }, Remainders)
end

---@package
---@param event xperf.CountedEvent
---@param reading xperf.Reading|xperf.Cell
---@param sign integer
function Remainders:add(event, reading, sign)
  local total = self.left[event] or { value = 0, enabled = 0 }
  local running = event.core_types and reading.enabled or reading.running -- the rest was on other types of core
  total.value = total.value + sign * tally.scaled(reading.value, reading.enabled, running)
  self.left[event], total.enabled = total, total.enabled + sign * reading.enabled
end

---@param cell xperf.Cell One that a thread has been given.
function Remainders:leave_out(cell)
  self:add(cell.event, cell, -1)
end

---@package
---@param event xperf.CountedEvent
---@return xperf.FollowedTask
function Remainders:unattributed(event)
  self.row, self.names[#self.names + 1] = self.row or self.threads:add_task(-1, -1, ROW), event.name
  return self.row
end

---@param cell xperf.Cell
---@param value number As scaled for multiplexing.
---@param time number
local function top_up(cell, value, time)
  local share = cell.running > 0 and cell.running / cell.enabled or 1
  cell.value = cell.value + math.floor(value * (cell.event.core_types and 1 or share) + 0.5)
  cell.enabled, cell.running = cell.enabled + time, cell.running + time * share
end

---Gives the late threads that still run what their own counters missed.
---@param totals table<xperf.CountedTask, table<xperf.CountedEvent, xperf.Reading>>
---@param events xperf.CountedEvent[]
---@param survivors xperf.FollowedTask[]
---@param lost? boolean Some of it is that of threads whose reports were lost.
function Remainders:divide(totals, events, survivors, lost)
  local moments = {}
  for _, readings in pairs(totals) do
    for event, reading in pairs(readings) do self:add(event, reading, 1) end
  end
  for _, cell in ipairs(self.threads.cells) do self:leave_out(cell) end
  for i, task in ipairs(survivors) do moments[i] = first_moments.at_end(task) end
  for _, event in ipairs(events) do
    local total = self.left[event]
    if total and not event.failure then
      local parts = total.value <= 0 and {} or not lost and first_moments.divide(total.value, event, moments)
      local heirs = parts and survivors or { self:unattributed(event) }
      for i, task in ipairs(heirs) do
        top_up(self.threads:cell(task, event), (parts or { total.value })[i] or 0, math.max(total.enabled / #heirs, 1))
      end
    end
  end
end

---For events that only inherited counters count. The rows are parts of the same readings, so nothing is scaled.
---@param totals table<xperf.CountedEvent, xperf.Reading> It is used up.
---@param events xperf.CountedEvent[]
---@param heir? xperf.FollowedTask The one thread that has not reported, if there is only one.
function Remainders:give_whole(totals, events, heir)
  for _, cell in ipairs(self.threads.cells) do
    local total = totals[cell.event] or {}
    for field, amount in pairs(total) do total[field] = math.max(amount - cell[field], 0) end
  end
  for _, event in ipairs(events) do
    if totals[event] and not event.failure then
      self.with_first = not heir
      self.threads:set(heir or self:unattributed(event), event, totals[event])
    end
  end
end

---@param survivors integer
---@param lost? boolean
---@return xperf.Note?
function Remainders:note(survivors, lost)
  if not self.row then return nil end
  if lost then
    return { kind = "lost", message = "threads came and went faster than their records were read, so the counts of "
      .. ("some are in the row '%s'"):format(ROW) }
  end
  local names = table.concat(self.names, ", ")
  return { kind = "unattributed", message = self.with_first
    and ("the command left threads running, and the PMU has no room to count each thread twice, so their %s and those "
      .. "of its first thread are in the row '%s'; count fewer events at once"):format(names, ROW)
    or ("%d threads that started late still ran at the end, and until they exit the kernel tells only the sum of "
      .. "their %s; what their own counters missed is in the row '%s'"):format(survivors, names, ROW) }
end

return remainders
