---What threads did between their birth and their getting counters of their own.
---
---The inherited counters have the exact sum over these threads. For the scheduler's events and page faults the kernel
---also keeps accounts of each thread in /proc, which say how to divide it.
local system = require("xperf.core.system")

---@class xperf.EarlyCounts
---@field [string] number By account.
---@field exact? boolean The thread did not run while they were read. A running thread's clock lags by up to a tick.
---@field ran_ns? number For how long it ran meanwhile.

local early_counts = {}

local ACCOUNTS = {
  ["task-clock"] = "time", ["cpu-clock"] = "time", ["context-switches"] = "switches", ["cpu-migrations"] = "moves",
  ["page-faults"] = "faults", ["minor-faults"] = "minor", ["major-faults"] = "major",
}
local DRIFT_NS = 1e8 -- after this much running, accounts and counters differ by more than a first look erred

---Those of a thread that was born while counting was off.
early_counts.NONE = { time = 0, switches = 0, moves = 0, faults = 0, minor = 0, major = 0 }

---@param event xperf.CountedEvent
---@return string? account
local function account_of(event)
  return event.pmu == "software" and not event.attr.exclude_user and ACCOUNTS[event.base] or nil
end

---@param task xperf.CountedThread
---@return xperf.EarlyCounts # Since its birth; empty if it has gone.
local function read_accounts(task)
  local folder = ("/proc/%d/task/%d/"):format(task.pid, task.tid)
  local scheduler, status = system.read_file(folder .. "sched") or "", system.read_file(folder .. "stat") or ""
  local function listed(name) return tonumber(scheduler:match("\n" .. name .. " +: +([%d.]+)") or "") end
  local state, minor, major = status:match("^.*%) (%a) %S+ %S+ %S+ %S+ %S+ %S+ (%d+) %d+ (%d+)")
  local milliseconds = listed("se.sum_exec_runtime")
  return {
    time = milliseconds and milliseconds * 1e6, switches = listed("nr_switches"), moves = listed("se.nr_migrations"),
    minor = tonumber(minor), major = tonumber(major), faults = minor and minor + major, exact = state and state ~= "R",
  }
end

---@param task xperf.CountedThread
---@return number? nanoseconds For which it has run since it got counters of its own, if it has any.
local function time_counted(task)
  if not (task.own and task.own.counters[1]) then return nil end
  local _, enabled = task.own:read():get(1)
  return enabled
end

---@param task xperf.CountedThread One that was counted from its birth, and whose own counters are on or absent.
---@return xperf.EarlyCounts
function early_counts.of(task)
  local before, early = time_counted(task), read_accounts(task)
  if not before then return early end
  local batch, taken = task.own:read(), {}
  early.ran_ns = select(2, batch:get(1)) - before
  -- One that waits for a CPU does not run either, but only its counters can tell.
  if early.faults then early.exact = early.ran_ns == 0 end
  for i, opened in ipairs(task.own.counters) do
    local account = account_of(opened.event)
    if account and early[account] and not taken[account] then
      early[account], taken[account] = math.max(early[account] - batch:get(i), 0), true
    end
  end
  return early
end

---A second look at a thread that was running at the first. Counting has been on ever since.
---@param task xperf.CountedThread
---@return xperf.EarlyCounts better
function early_counts.refined(task)
  local first = task.early --[[@as xperf.EarlyCounts]]
  if (first.ran_ns or 0) == 0 then return first end
  local second = time_counted(task) < DRIFT_NS and early_counts.of(task)
  local better = second and second.faults and second.ran_ns < first.ran_ns and second or first
  better.ran_ns = nil -- counting stops now, so there is no third
  return better
end

---@param task xperf.CountedThread One that still runs at the end.
---@return xperf.EarlyCounts
function early_counts.at_end(task)
  local early = task.early or early_counts.of(task)
  -- Counters are switched one after another, and what slips in between is not the work of a thread that slept.
  local slept = early == early_counts.NONE and time_counted(task) == 0
  return slept and setmetatable({ exact = true }, { __index = early }) or early
end

---Threads with exact accounts get those amounts, and the others share the rest in proportion to theirs. If the exact
---ones leave nothing to share, or nobody to share it, all get their proportion.
---@param total number
---@param event xperf.CountedEvent
---@param all xperf.EarlyCounts[]
---@return number[]? parts Whole numbers that add up to the total; nothing if the kernel keeps no such accounts.
function early_counts.divide(total, event, all)
  if #all == 1 then return { total } end
  local account, exact_sum, any_inexact, any_known = account_of(event), 0, false, false
  for _, early in ipairs(all) do
    exact_sum = exact_sum + (early.exact and early[account] or 0)
    any_inexact, any_known = any_inexact or not early.exact, any_known or early[account] ~= nil
  end
  if not any_known then return nil end
  local keeps_exact, parts, weights, all_weight = any_inexact and exact_sum <= total, {}, {}, 0
  for i, early in ipairs(all) do
    local is_fixed = keeps_exact and early.exact
    parts[i] = is_fixed and math.floor(early[account] or 0) or 0
    -- The least bit of weight shares out a total of which no account knows.
    weights[i] = is_fixed and 0 or (early[account] or 0) + 2 ^ -10
    total, all_weight = total - parts[i], all_weight + weights[i]
  end
  local given, weight_so_far = 0, 0
  for i = 1, #all do
    weight_so_far = weight_so_far + weights[i]
    local due = math.floor(total * weight_so_far / all_weight + 0.5)
    parts[i], given = parts[i] + due - given, due
  end
  return parts
end

return early_counts
