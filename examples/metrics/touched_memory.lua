-- How much memory did it touch for the first time, and how fast?
--   xperf stat -M examples/metrics/touched_memory.lua -- COMMAND
local xperf = require("xperf")

return xperf.metrics {
  touched_memory = {
    about = "Memory brought in by page faults, if each brings one page",
    events = { faults = "page-faults" },
    params = { page_size = 4096 },
    formula = function(operand) return operand.faults * operand.page_size / 2 ^ 20 end,
    unit = "MiB",
    examples = { { faults = 512, expect = 2 } },
  },
  touch_rate = {
    about = "The same per second on the wall clock",
    uses = { "touched_memory" },
    formula = function(operand)
      if operand.touched_memory < 1 then return nil, "too little memory to give a rate" end
      return operand.touched_memory / operand.duration_time
    end,
    unit = "MiB/s",
    examples = { { faults = 512, duration_time = 0.5, expect = 4 }, { faults = 5, expect = "none" } },
  },
}
