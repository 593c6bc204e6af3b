local script = require("xperf").script { about = "When each of the program's own functions runs" }
local phases, by_symbol = {}, {}

script:on("cpu-clock", function(s)
  if s.dso.name ~= s.comm then return end
  if not by_symbol[s.sym] then
    by_symbol[s.sym] = { name = s.sym.name, from = s.time }
    table.insert(phases, by_symbol[s.sym])
  end
  by_symbol[s.sym].to = s.time
end)

script:on_finish(function()
  for _, phase in ipairs(phases) do
    print(("%-18s from %4.0f ms to %4.0f ms"):format(phase.name, phase.from / 1e6, phase.to / 1e6))
  end
end)
return script
