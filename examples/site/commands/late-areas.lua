-- `xperf late-areas`: the areas that were still busy after the program should have warmed up.
local areas = require("areas")
local xperf = require("xperf")

return xperf.command {
  about = "The areas that are busy after warm-up",
  usage = "[OPTIONS] [RECORDING]",
  options = {
    after = { type = "duration", default = "1s", about = "How long warm-up takes" },
    top = { type = "count", short = "n", default = 10, about = "Rows to show" },
  },
  run = function(options, arguments)
    if arguments[2] then xperf.fail("name one recording") end
    local costs = xperf.hist { keys = { "area" }, fields = { period = "sum" } }
    for s in xperf.samples(arguments[1]) do
      if s.time >= options.after then costs:add(areas.of(s.sym) or "other", s.period) end
    end
    local shares = costs:table():add { name = "share", share_of = "period" }
    xperf.write(shares:select("share", "area"):limit(options.top), { title = "After warm-up" })
  end,
}
