return require("xperf").sort_key {
  about = "Whether the branch aborted a transaction",
  title = "Transaction abort",
  from = "branch",
  value = function(branch) return branch.aborted and "A" or "." end,
}
