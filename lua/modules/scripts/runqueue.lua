local xperf = require("xperf")

local script = xperf.script {
  about = "Run-queue latency: how long runnable threads wait for a CPU",
  options = {
    min = { type = "duration", default = "0", about = "Ignore shorter waits" },
    top = { type = "count", about = "Show only this many rows" },
  },
}
-- The low byte of a state has the ways to sleep; the bits above it mark preemption.
local SLEEPS = "prev_state & 255"

local queued = script:span {
  system_wide = true, -- a thread is woken by another, and switched in by the one before it
  from = {
    { event = "sched:sched_wakeup", key = "fields.pid", filter = "follows(fields.pid)", again = "ignore" },
    { event = "sched:sched_wakeup_new", key = "fields.pid", filter = "follows(fields.pid)", again = "ignore" },
    { event = "sched:sched_switch", key = "prev_pid", filter = "follows(prev_pid) and not " .. SLEEPS },
  },
  to = { event = "sched:sched_switch", key = "next_pid" },
  drop = { event = "sched:sched_switch", key = "prev_pid" }, -- it may have been woken while it still ran
}
local waits = script:sum(queued, {
  name = "runqueue", keys = { { name = "comm", of = "to.next_comm" } }, filter = "duration >= options.min",
  fields = { { name = "wait", of = "duration", combine = "distribution" } },
})

script:on_finish(function() waits:print { limit = script.options.top } end)
return script
