return require("xperf").sort_key {
  about = "The data's physical address",
  title = "Data Physical Address",
  from = "phys_addr",
  perf = { text = function(hex) return "[.] 0x" .. ("0"):rep(18 - #hex) .. hex:sub(3) end },
}
