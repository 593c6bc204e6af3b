-- Which functions use the CPU?  xperf script -s examples/hooks/hot_symbols.lua -- COMMAND
local xperf = require("xperf")

local script = xperf.script { about = "The hottest functions" }
local hot = xperf.hist { keys = { "sym", "dso" }, fields = { period = "sum" } }

script:on("*", function(s) hot:add(s.sym, s.dso, s.period) end)
script:on_finish(function() hot:print { limit = 10 } end)
return script
