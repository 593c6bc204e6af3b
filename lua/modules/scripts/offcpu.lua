local xperf = require("xperf")

local script = xperf.script {
  about = "Off-CPU time by stack: where threads block, and for how long",
  options = {
    min = { type = "duration", default = "0", about = "Ignore shorter stretches" },
    top = { type = "count", default = 20, about = "Show only this many stacks" },
  },
}
local TIME = { time = { combine = "sum", format = "duration" } }
local by_command = xperf.hist { name = "offcpu", keys = { "comm", "state" }, fields = TIME }
local by_stack = xperf.hist { name = "stacks", title = "By stack", keys = { "comm", "state", "stack" }, fields = TIME }
local away = xperf.spans { key = "tid" }

-- By the low byte of the scheduler's state. The others are those of a thread that has ended.
local STATES = { [0] = "runnable", "sleeping", "uninterruptible", [4] = "stopped", [8] = "traced", [128] = "idle" }

local function count(time, left)
  if not time or time < script.options.min then return end
  by_command:add(left.comm, left.state, time)
  by_stack:add(left.comm, left.state, left.stack, time)
end

script:on("sched:sched_switch", { stacks = true }, function(s)
  local state = STATES[s.fields.prev_state % 256]
  if state and s.tid > 0 then away:enter(s.tid, s.time, { comm = s.comm, state = state, stack = s.stack }) end
end)

-- The tracepoint of a switch-in fires in the thread before; this record is the thread's own.
script:on_switch(function(s)
  if not s.fields.out then count(away:exit(s.tid, s.time)) end
end)

script:on_finish(function(time)
  away:exit_all(time, count)
  by_command:print()
  by_stack:print { limit = script.options.top }
end)
return script
