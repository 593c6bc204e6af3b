local xperf = require("xperf")

return xperf.merge_policy {
  about = "One row for each PMU",
  key = function() return nil end,
}
