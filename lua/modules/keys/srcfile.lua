return require("xperf").sort_key {
  about = "The source file that was sampled",
  title = "Source File",
  from = "srcfile",
  perf = { text = function(file) return file == "??" and "" or file end },
}
