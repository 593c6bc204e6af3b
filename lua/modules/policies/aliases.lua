local xperf = require("xperf")

return xperf.merge_policy {
  about = "One row for an event that several uncore PMUs count; types of core stay apart (the default)",
  key = function(counter) return counter.expanded and not counter.core and counter.request or nil end,
  combine = "sum",
}
