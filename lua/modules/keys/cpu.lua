return require("xperf").sort_key {
  about = "The CPU",
  title = "CPU",
  from = "cpu",
  format = "id",
  optional = true,
  perf = { text = function(cpu) return ("%03d"):format(cpu) end },
}
