local xperf = require("xperf")

local script = xperf.script {
  about = "Run-queue latency: how long runnable threads wait for a CPU",
  options = {
    min = { type = "duration", default = "0", about = "Ignore shorter waits" },
    top = { type = "count", about = "Show only this many rows" },
  },
}
local waits = xperf.hist {
  name = "runqueue", keys = { "comm" }, fields = { wait = { combine = "distribution", format = "duration" } },
}
local queued = xperf.spans { key = { "fields.pid", "fields.prev_pid", "fields.next_pid" } }

-- A thread is woken by another, and switched in by the one before it.
local EVERYWHERE = { system_wide = true }
-- The bits below this are the ways to sleep; those above mark preemption.
local SLEEP_STATES = 256

local function wake(s)
  local id = s.fields.pid
  if script:follows(id) and not queued:is_open(id) then queued:enter(id, s.time) end
end
script:on("sched:sched_wakeup", EVERYWHERE, wake)
script:on("sched:sched_wakeup_new", EVERYWHERE, wake)

script:on("sched:sched_switch", EVERYWHERE, function(s)
  local fields = s.fields
  if fields.prev_state % SLEEP_STATES == 0 and script:follows(fields.prev_pid) then
    queued:enter(fields.prev_pid, s.time)
  else
    queued:exit(fields.prev_pid, s.time) -- it may have been woken while it still ran
  end
  local wait = queued:exit(fields.next_pid, s.time)
  if wait and wait >= script.options.min then waits:add(fields.next_comm, wait) end
end)

script:on_finish(function() waits:print { limit = script.options.top } end)
return script
