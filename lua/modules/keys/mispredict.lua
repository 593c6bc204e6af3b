return require("xperf").sort_key {
  about = "Whether the branch was mispredicted",
  title = "Branch Mispredicted",
  from = "branch",
  value = function(branch) return branch.mispredicted and "Y" or branch.predicted and "N" or "N/A" end,
}
