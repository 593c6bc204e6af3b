local xperf = require("xperf")

local script = xperf.script {
  about = "Off-CPU time by stack: where threads block, and for how long",
  options = {
    min = { type = "duration", default = "0", about = "Ignore shorter stretches" },
    top = { type = "count", default = 20, about = "Show only this many functions and stacks" },
  },
}
local TIME = { "count", { name = "time", format = "duration" } }
local by_command = xperf.hist { name = "offcpu", keys = { "comm", "state" }, fields = TIME }
local by_function = xperf.hist { name = "functions", title = "By function", keys = { "sym", "wait" }, fields = TIME }
local by_stack = xperf.hist { name = "stacks", title = "By stack", keys = { "comm", "state", "stack" }, fields = TIME }

local function count(waits, time, comm, state, wait, stack)
  by_command:add(comm, state, waits, time)
  by_function:add(xperf.own_function(stack), wait, waits, time)
  by_stack:add(comm, state, stack, waits, time)
end

-- A sample can stand for many brief waits, or be a later piece of a long one. The piece that reaches --min brings the
-- earlier ones with it.
local function on_wait(s)
  local fields, least = s.fields, script.options.min
  if fields.state == "running" or fields.length < least then return end
  local time = fields.length - s.period < least and math.max(fields.length, s.period) or s.period
  local waits = fields.length > 0 and time >= fields.length and math.floor(time / fields.length + 0.5) or 0
  count(waits, time, s.comm, fields.state, fields.wait, s.stack)
end
script:on("offcpu-time", { stacks = true, optional = true }, on_wait)
script:on("wall", { stacks = true, if_recorded = true }, on_wait)

-- perf's recordings have each switch instead. These states go by the low byte of the scheduler's, whose other values
-- are those of a thread that has ended.
local STATES = { [0] = "runnable", "sleeping", "io", [4] = "sleeping", [8] = "sleeping", [128] = "sleeping" }
local away = xperf.spans { key = "tid" }

local function on_return(time, left)
  if time and time >= script.options.min then count(1, time, left.comm, left.state, "", left.stack) end
end
script:on("sched:sched_switch", { stacks = true, if_recorded = true }, function(s)
  local state = STATES[s.fields.prev_state % 256]
  if state and s.tid > 0 then away:enter(s.tid, s.time, { comm = s.comm, state = state, stack = s.stack }) end
end)
script:on_switch({ if_recorded = true }, function(s)
  if not s.fields.out then on_return(away:exit(s.tid, s.time)) end
end)

script:on_finish(function(time)
  away:exit_all(time, on_return)
  by_command:print()
  by_function:print { limit = script.options.top }
  by_stack:print { limit = script.options.top }
end)
return script
