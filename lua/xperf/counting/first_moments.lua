---What threads did between their birth and their getting counters of their own.
---
---The inherited counters have the exact sum over these threads. For the scheduler's events and page faults the kernel
---also keeps accounts of each thread, which say how to divide it.
local system = require("xperf.core.system")

---@class xperf.FirstMoments
---@field [string] number By account.
---@field still? boolean Nothing changed while they were read. A running thread's clock lags by up to a tick.
---@field blur? number Nanoseconds for which it ran meanwhile.

local first_moments = {}

local ACCOUNTS = {
  ["task-clock"] = "time", ["cpu-clock"] = "time", ["context-switches"] = "switches", ["cpu-migrations"] = "moves",
  ["page-faults"] = "faults", ["minor-faults"] = "minor", ["major-faults"] = "major",
}
local DRIFT_NS = 1e8 -- after this much running, accounts and counters differ by more than a first look erred

---Those of a thread that was born while counting was off.
first_moments.NONE = { time = 0, switches = 0, moves = 0, faults = 0, minor = 0, major = 0 }

---@param event xperf.CountedEvent
---@return string? account
local function account_of(event)
  return event.pmu == "software" and not event.attr.exclude_user and ACCOUNTS[event.base] or nil
end

---@param task xperf.FollowedTask
---@return xperf.FirstMoments # Since its birth; empty if it has gone.
local function read_accounts(task)
  local folder = ("/proc/%d/task/%d/"):format(task.pid, task.tid)
  local scheduler, status = system.read_file(folder .. "sched") or "", system.read_file(folder .. "stat") or ""
  local function listed(name) return tonumber(scheduler:match("\n" .. name .. " +: +([%d.]+)") or "") end
  local state, minor, major = status:match("^.*%) (%a) %S+ %S+ %S+ %S+ %S+ %S+ (%d+) %d+ (%d+)")
  local milliseconds = listed("se.sum_exec_runtime")
  return {
    time = milliseconds and milliseconds * 1e6, switches = listed("nr_switches"), moves = listed("se.nr_migrations"),
    minor = tonumber(minor), major = tonumber(major), faults = minor and minor + major, still = state and state ~= "R",
  }
end

---@param own? xperf.Bank
---@return number nanoseconds For which the thread has run since they were opened.
local function time_counted(own)
  if own then own:read() end
  return own and own.cells[1] and own.cells[1].enabled or 0
end

---@param task xperf.FollowedTask One that was counted from its birth, and whose own counters are on or absent.
---@return xperf.FirstMoments
function first_moments.of(task)
  local before = time_counted(task.own)
  local moments = read_accounts(task)
  moments.blur = time_counted(task.own) - before
  -- One that waits for a CPU is as still as one that sleeps, but only its counters can tell.
  if task.own and task.own.cells[1] and moments.faults then moments.still = moments.blur == 0 end
  local taken = {}
  for _, cell in ipairs(task.own and task.own.cells or {}) do
    local account = account_of(cell.event)
    if account and moments[account] and not taken[account] then
      moments[account], taken[account] = math.max(moments[account] - cell.value, 0), true
    end
  end
  return moments
end

---A second look at a thread that was running at the first. Counting has been on ever since.
---@param task xperf.FollowedTask
---@param first xperf.FirstMoments
---@return xperf.FirstMoments better
function first_moments.refined(task, first)
  if (first.blur or 0) == 0 then return first end
  local second = time_counted(task.own) < DRIFT_NS and first_moments.of(task)
  local better = second and second.faults and second.blur < first.blur and second or first
  better.blur = nil -- counting stops now, so there is no third
  return better
end

---@param task xperf.FollowedTask One that still runs at the end.
---@return xperf.FirstMoments
function first_moments.at_end(task)
  local moments = task.first_moments or first_moments.of(task)
  -- Counters are switched one after another, and what slips in between is not the work of a thread that slept.
  local slept = moments == first_moments.NONE and task.own and task.own.cells[1] and time_counted(task.own) == 0
  return slept and setmetatable({ still = true }, { __index = moments }) or moments
end

---Those that were still get what their accounts say, and the others the rest; failing that, all in proportion.
---@param total number
---@param event xperf.CountedEvent
---@param all xperf.FirstMoments[]
---@return number[]? parts Whole numbers that add up to the total; nothing if the kernel keeps no such accounts.
function first_moments.divide(total, event, all)
  if #all == 1 then return { total } end
  local account, certain, any_ran, any_known = account_of(event), 0, false, false
  for _, moments in ipairs(all) do
    certain, any_ran = certain + (moments.still and moments[account] or 0), any_ran or not moments.still
    any_known = any_known or moments[account] ~= nil
  end
  if not any_known then return nil end
  local honours, parts, weights, weight = any_ran and certain <= total, {}, {}, 0
  for i, moments in ipairs(all) do
    parts[i] = honours and moments.still and math.floor(moments[account] or 0) or 0
    -- The least bit of weight shares out a total of which no account knows.
    weights[i] = honours and moments.still and 0 or (moments[account] or 0) + 2 ^ -10
    total, weight = total - parts[i], weight + weights[i]
  end
  local given, passed = 0, 0
  for i = 1, #all do
    passed = passed + weights[i]
    local due = math.floor(total * passed / weight + 0.5)
    parts[i], given = parts[i] + due - given, due
  end
  return parts
end

return first_moments
