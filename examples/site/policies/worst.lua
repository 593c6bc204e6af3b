local xperf = require("xperf")

return xperf.merge_policy {
  about = "The busiest PMU of each event, in place of their sum",
  key = function(counter) return counter.expanded and counter.request or nil end,
  combine = "max",
}
