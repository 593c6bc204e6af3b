-- One page that works offline, with a flame graph of the stacks above the tables.
local xperf = require("xperf")

return xperf.format {
  about = "An interactive page",
  holds_notes = true,
  whole_series = true,
  stacks = { default_key = "comm", threads = true, times = true, lines = true, all_events = true, tables = true },
  write = xperf.write_page,
}
