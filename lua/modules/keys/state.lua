-- A thread's state in a recording of `--wall`. Every other event samples threads while they run.
return require("xperf").sort_key {
  about = "The thread's state: running, runnable, sleeping or io",
  title = "State",
  from = "field",
  argument = "state",
  optional = true,
  value = function(state) return state == "" and "running" or state end,
}
