-- Prints a recording's cost by function: query.lua RECORDING.
local xperf = require("xperf")

xperf.write(xperf.query(arg[1], { group_by = "sym", columns = { "overhead", "samples" } }))
