-- Uses one of the Lua objects many times: objects.lua NAME COUNT, or objects.lua samples RECORDING.
-- Each use works the count out again from what the object holds.
local xperf = require("xperf")

local uses = {}

function uses.samples(path)
  local count = 0
  for sample in xperf.samples(path) do count = count + (sample.sym and 1 or 0) end
  return count
end

function uses.stats(count)
  local stats = xperf.stats()
  for i = 1, count do stats:add(i % 100) end
  assert(math.abs(stats:quantile(0.5) - 49.5) < 1.5)
  return stats.sum / 49.5
end

function uses.hist(count)
  local hist, total = xperf.hist { keys = { "key" }, fields = { value = "mean" } }, 0
  for i = 1, count do hist:add(i % (count / 100), i) end
  for _, row in ipairs(hist:rows()) do total = total + row.value end
  return 2 * total / (count / 100) - 1
end

function uses.spans(count)
  local spans, total = xperf.spans(), 0
  for i = 1, count do
    spans:enter(i % 1000, i)
    total = total + (spans:exit((i + 1) % 1000, i) or 0)
  end
  return total / 999 + 999
end

function uses.counters(count)
  local counters, last, rises = xperf.counters { "task-clock" }, 0, 0
  counters:start()
  for _ = 1, count do
    local now = counters:read()["task-clock"]
    last, rises = now, rises + (now > last and 1 or 0)
  end
  return rises
end

print(("%.0f"):format(uses[arg[1]](tonumber(arg[2]) or arg[2])))
