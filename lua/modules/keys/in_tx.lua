return require("xperf").sort_key {
  about = "Whether the branch was in a transaction",
  title = "Branch in transaction",
  from = "branch",
  value = function(branch) return branch.in_transaction and "T" or "." end,
}
