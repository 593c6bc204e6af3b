local xperf = require("xperf")

return xperf.merge_policy {
  about = "One row for each requested event, across uncore PMUs and types of core",
  key = function(counter) return counter.expanded and counter.request or nil end,
  combine = "sum",
}
