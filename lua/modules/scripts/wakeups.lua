local xperf = require("xperf")

local script = xperf.script {
  about = "Wake-up sources: which thread or interrupt wakes which",
  options = { top = { type = "count", about = "Show only this many rows" } },
}
local wakeups = xperf.hist { name = "wakeups", keys = { "comm", "waker" } }
local names = {}

local EVERYWHERE = { system_wide = true }
local IN_INTERRUPT, IN_SOFTIRQ = 0x08, 0x10

local function waker_of(s)
  local flags, id = s.fields.common_flags, s.fields.common_pid
  if bit.band(flags, IN_INTERRUPT) ~= 0 then return "[interrupt]" end
  if bit.band(flags, IN_SOFTIRQ) ~= 0 then return "[softirq]" end
  return not script:follows(id) and names[id] or s.comm
end

-- Unlike sched_wakeup, this always fires in the waker.
script:on("sched:sched_waking", EVERYWHERE, function(s)
  if script:follows(s.fields.pid) then wakeups:add(s.fields.comm, waker_of(s)) end
end)

-- A recording names only the tasks that it follows.
script:on("sched:sched_switch", EVERYWHERE, function(s) names[s.fields.next_pid] = s.fields.next_comm end)

script:on_finish(function() wakeups:print { limit = script.options.top } end)
return script
