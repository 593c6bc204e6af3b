local script = require("xperf").script { about = "Period by command and symbol" }
local periods = {}

script:on("*", function(s)
  local by_symbol = periods[s.comm]
  if not by_symbol then
    by_symbol = {}
    periods[s.comm] = by_symbol
  end
  by_symbol[s.sym] = (by_symbol[s.sym] or 0) + s.period
end)

script:on_finish(function()
  for comm, by_symbol in pairs(periods) do
    for sym, period in pairs(by_symbol) do print(("%d %s %s"):format(period, comm, sym.name)) end
  end
end)
return script
