---How a task's time divides among the types of core.
---
---A task's counter on one type stays enabled while the task runs on another, so it looks multiplexed. It has to be
---scaled to the time that the task spent on its own type, which the kernel does not tell. The running times do.
local core_time = {}

-- Counters that are never multiplexed differ only by the moments between their being switched on.
local SKEW_NS = 1e5

---@class xperf.CoreTime One type of core.
---@field longest number The running times of the task's counters there.
---@field shortest number

---@param types table<string, xperf.CoreTime> By PMU.
---@param enabled number How long the task ran.
---@param all_types integer How many types the CPU has.
---@return table<string, number> times By PMU.
function core_time.divide(types, enabled, all_types)
  local explained, uneven, present = 0, 0, 0
  for _, core in pairs(types) do
    explained, present = explained + core.longest, present + 1
    if core.longest - core.shortest > SKEW_NS then uneven = uneven + core.longest end
  end
  -- The rest was spent waiting on the types whose counters took turns, or else on a type that has no counter.
  local rest, times = math.max(enabled - explained, 0), {}
  for pmu, core in pairs(types) do
    local share = 0
    if uneven > 0 then
      share = core.longest - core.shortest > SKEW_NS and core.longest / uneven or 0
    elseif present >= all_types then
      share = explained > 0 and core.longest / explained or 1
    end
    times[pmu] = core.longest + rest * share
  end
  return times
end

---@param event xperf.Event
---@return boolean
function core_time.applies(event)
  return (event.core_types or event.hybrid) and true or false
end

---Sets the time enabled of one task's readings to the time on their types of core.
---@param readings {event: xperf.Event, enabled: number, running: number}[]
function core_time.correct(readings)
  local types, enabled = {}, 0
  for _, reading in ipairs(readings) do
    local core = types[reading.event.pmu] or { longest = 0, shortest = math.huge }
    core.longest, core.shortest = math.max(core.longest, reading.running), math.min(core.shortest, reading.running)
    types[reading.event.pmu], enabled = core, math.max(enabled, reading.enabled)
  end
  local times = core_time.divide(types, enabled, readings[1].event.core_types or 2)
  for _, reading in ipairs(readings) do
    local time = times[reading.event.pmu]
    reading.enabled = time - reading.running > math.min(SKEW_NS, time / 1000) and time or reading.running
  end
end

return core_time
