local xperf = require("xperf")

local script = xperf.script {
  about = "The page faults that each program takes as it starts",
  options = { within = { type = "duration", default = "50ms", about = "How long after its first fault to count" } },
}
local first_fault = {}
local early = xperf.hist { name = "early", keys = { "comm", "dso" }, fields = { faults = "sum" } }

script:on("page-faults", { period = 1 }, function(s)
  first_fault[s.pid] = first_fault[s.pid] or s.time
  if s.time - first_fault[s.pid] <= script.options.within then early:add(s.comm, s.dso, s.period) end
end)
script:on_finish(function() early:print { limit = 20 } end)
return script
