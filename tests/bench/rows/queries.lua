-- Queries from Lua, and sums over many recordings.
local common = require("bench.common")
local tallies = require("bench.tallies")

local FLEET = "$(yes {flat-tenth.data} | head -{1200})"

return {
  title = "Queries",
  {
    name = "query", title = "`xperf.query`, against `report`", against = "xperf", target = 1 / 1.1,
    job = "lua {bench}/programs/query.lua {flat.data}",
    peer = "report --stdio -s sym -F overhead,sample -i {flat.data}", check = { tally = tallies.stated_samples },
  },
  {
    name = "fleet", title = "1,200 recordings, summed within 200 MB", against = false, resident = 200e6,
    job = "report --stdio " .. FLEET,
    check = common.sums_to("expr {1200} '*' $({scan} {flat-tenth.data} | tr -dc 0-9)", tallies.stated_samples),
  },
}
