-- Is one memory controller the bottleneck? Show the busiest PMU of each event in place of their sum.
--   xperf stat -a -e cas_count_read --merge examples/policies/busiest.lua -- sleep 1
local xperf = require("xperf")

return xperf.merge_policy {
  -- Counters with equal keys share a row; nil leaves one alone.
  key = function(counter) return counter.expanded and counter.request or nil end,
  combine = "max",
}
