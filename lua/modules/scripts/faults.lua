local xperf = require("xperf")

local script = xperf.script {
  about = "Page faults by the code that takes them and by the mapping that they hit",
  options = { top = { type = "count", default = 20, about = "Show only this many rows of each table" } },
}
local FAULTS = { faults = "sum" }
local by_code = xperf.hist { name = "code", title = "By code", keys = { "comm", "sym", "dso" }, fields = FAULTS }
local by_mapping = xperf.hist { name = "mappings", title = "By mapping", keys = { "comm", "mapping" }, fields = FAULTS }

script:on("page-faults", { period = 1, addresses = true }, function(s)
  by_code:add(s.comm, s.sym, s.dso, s.period)
  by_mapping:add(s.comm, s.addr_dso.path, s.period)
end)

script:on_finish(function()
  by_code:print { limit = script.options.top }
  by_mapping:print { limit = script.options.top }
end)
return script
