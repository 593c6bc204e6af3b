local xperf = require("xperf")

local script = xperf.script {
  about = "Short-lived processes by command and parent, which top never sees",
  options = {
    max = { type = "duration", default = "1s", about = "Ignore processes that live longer" },
    top = { type = "count", about = "Show only this many rows" },
  },
}
local ended = xperf.hist {
  name = "shortlived", keys = { "comm", "parent" },
  fields = { lifetime = { combine = "distribution", format = "duration" } },
}
local alive = xperf.spans()

-- A process has its parent's name until its exec, so it is chosen by what it has become at its exit.
local EVERYWHERE = { system_wide = true }

-- Processes that were there before the recording are announced at time 0.
script:on_fork(EVERYWHERE, function(s)
  local child = s.fields
  if child.tid == child.pid and s.time > 0 then alive:enter(child.pid, s.time, s.comm) end
end)

script:on_exit(EVERYWHERE, function(s)
  local lifetime, parent = alive:exit(s.fields.tid, s.time)
  if not lifetime or lifetime > script.options.max then return end
  if script:follows(s.fields.tid) then ended:add(s.comm, parent, lifetime) end
end)

script:on_finish(function() ended:print { order_by = "-count", limit = script.options.top, histograms = false } end)
return script
