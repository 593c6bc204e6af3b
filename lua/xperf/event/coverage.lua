---Checks the time for which a target's counters were on against the CPU time that the target really used.
---
---When a task execs a program that gains rights (setuid, setgid, file capabilities) or that its user cannot read, the
---kernel silently takes all perf events from it and from the tasks that it goes on to start, even for root.
local system = require("xperf.core.system")
local units = require("xperf.units")

local coverage = {}

-- Counters miss the end of each exit, which takes up to about a third of the time of programs that do little else.
local LEAST_SHARE = 0.4
-- No program gets through its exec in so short a time.
local SHORTEST_PROGRAM_NS = 3e4
-- What a command uses before its counters start: undoing the fork, and finding the program.
local EXEC_NS, FORK_COSTS = 1e6, 3
-- A running task's account in /proc lags by up to a tick.
local TICK_NS = 1.2e7

local WHY_DROPPED = "because the kernel takes perf events from a program that is setuid, setgid, unreadable or has "
  .. "file capabilities; run it as the user that it becomes, or measure from outside it with -a or -G, as root"

---@param measured_ns number
---@param used_ns number
---@return xperf.Note
local function dropped(measured_ns, used_ns)
  return { kind = "dropped", message = ("only %s of the target's %s of CPU time was measured, %s")
    :format(units.duration(measured_ns), units.duration(used_ns), WHY_DROPPED) }
end

---A recorder sees each such exec, so it need not judge by the time.
---@param name string One of the programs.
---@param count number
---@return xperf.Note
function coverage.dropped_programs(name, count)
  local others = count > 1 and (" and %s more"):format(units.whole(count - 1)) or ""
  local message = ("'%s'%s went unmeasured from the exec on, %s"):format(name, others, WHY_DROPPED)
  return { kind = "dropped", message = message }
end

---For a command that has ended, and whose counters were on from its exec.
---@param outcome xperf.Outcome
---@param measured_ns number The time for which a counter was enabled, summed over the command's tasks.
---@param inherited boolean Whether the counters followed its threads and children.
---@return xperf.Note? note If the kernel dropped the counters.
function coverage.of_command(outcome, measured_ns, inherited)
  if outcome.running then return nil end
  local used_ns = outcome.user_ns + outcome.system_ns
  local expected_ns = used_ns - EXEC_NS - FORK_COSTS * (outcome.fork_ns or 0)
  local never_ran = measured_ns < SHORTEST_PROGRAM_NS and not outcome.signal
  if never_ran or inherited and measured_ns < LEAST_SHARE * expected_ns then return dropped(measured_ns, used_ns) end
end

---@param tid integer
---@return number? nanoseconds
local function cpu_time(tid)
  return tonumber((system.read_file(("/proc/%d/schedstat"):format(tid)) or ""):match("^%d+"))
end

---For a target that still runs. Call it once the counters are on.
---@param target xperf.Target
---@return fun(measured_ns: number): xperf.Note? check Takes the time for which they have been enabled since.
function coverage.watch(target)
  -- After an exec, only a process's first thread is left.
  local tids = target.kind == "command" and { target.workload.pid } or { unpack(target.pids) }
  for _, tid in ipairs(target.tids) do table.insert(tids, tid) end
  local before = {}
  for _, tid in ipairs(tids) do before[tid] = cpu_time(tid) end
  return function(measured_ns)
    local used_ns, slack_ns = 0, 0
    for tid, earlier in pairs(before) do
      used_ns = used_ns + (cpu_time(tid) or earlier) - earlier
      slack_ns = slack_ns + TICK_NS
    end
    if measured_ns < LEAST_SHARE * (used_ns - slack_ns) then return dropped(measured_ns, used_ns) end
  end
end

return coverage
