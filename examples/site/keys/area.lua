local xperf = require("xperf")

-- Runs once for each distinct function, however many samples there are.
return xperf.sort_key {
  about = "The prefix of the function's name: index_build is in the area 'index'",
  from = "sym",
  value = function(sym) return sym.dso.in_kernel and "kernel" or sym.name:match("^_*(%a%w*)_") end,
  default = "other",
}
