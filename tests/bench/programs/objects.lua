-- Uses one of the Lua objects many times: objects.lua NAME COUNT, or objects.lua samples RECORDING.
local xperf = require("xperf")

local uses = {}

function uses.stats(count)
  local stats = xperf.stats()
  for i = 1, count do stats:add(i % 1000) end
  return stats.n == count and stats:quantile(0.5) > 0
end

function uses.hist(count)
  local hist = xperf.hist { keys = { "key" }, fields = { value = "mean" } }
  for i = 1, count do hist:add(i % (count / 100), i) end
  return #hist:rows() == count / 100
end

function uses.spans(count)
  local spans, total = xperf.spans(), 0
  for i = 1, count do
    spans:enter(i % 1000, i)
    total = total + (spans:exit((i + 1) % 1000, i) or 0)
  end
  return total == 999 * (count - 999)
end

function uses.counters(count)
  local counters, total = xperf.counters { "task-clock" }, 0
  counters:start()
  for _ = 1, count do total = total + counters:read()["task-clock"] end
  return total > 0
end

if arg[1] == "samples" then
  local count = 0
  for sample in xperf.samples(arg[2]) do count = count + (sample.sym and 1 or 0) end
  print(count .. "|")
else
  print(uses[arg[1]](tonumber(arg[2])) and "right" or "wrong")
end
