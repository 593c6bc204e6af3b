local xperf = require("xperf")

local script = xperf.script {
  about = "Latency by kind of request, and where the slowest requests spend their time",
  options = {
    start = { value = "PROBE", required = true, about = "What starts a request, such as usdt:./app:shop:begin" },
    ["end"] = { value = "PROBE", required = true, about = "What ends it, in the same thread" },
    key = { value = "VALUE", about = "What to fetch at the start to tell its kind, such as arg1:string" },
    slowest = { type = "number", default = 1, value = "PERCENT", about = "The share of requests to profile" },
    top = { type = "count", default = 20, about = "Show only this many rows of each table" },
  },
}
local options, TIME = script.options, { name = "time", format = "duration" }
if not (options.slowest > 0 and options.slowest <= 100) then xperf.fail("--slowest is a percentage above 0") end
local latencies = xperf.hist {
  name = "requests", keys = { "key" }, fields = { latency = { combine = "distribution", format = "duration" } },
}
local running, current, total = xperf.spans { key = "tid" }, {}, 0

-- Which requests are the slowest is known only at the end, so profiles are kept by bands of latency, each 1% wide.
local bands = {}

script:on(options.start, { args = options.key and { key = options.key } }, function(s)
  current[s.tid] = { key = not options.key and s.comm or s.fields.key or "[unreadable]" }
  running:enter(s.tid, s.time)
end)

script:on("cpu-clock", { stacks = true, period = 250000 }, function(s)
  local request = current[s.tid]
  if request then request[s.stack] = (request[s.stack] or 0) + s.period end
end)

script:on(options["end"], function(s)
  local latency, request = running:exit(s.tid, s.time), current[s.tid]
  current[s.tid] = nil
  if not latency then return end
  latencies:add(request.key, latency)
  local number = math.floor(math.log(latency + 1, 1.01))
  local band = bands[number] or { count = 0, stacks = {} }
  bands[number], band.count, request.key, total = band, band.count + 1, nil, total + 1
  for stack, time in pairs(request) do band.stacks[stack] = (band.stacks[stack] or 0) + time end
end)

script:on_finish(function()
  local numbers, stacks, functions, slow = {}, xperf.hist { name = "stacks", keys = { "stack" }, fields = { TIME } },
    {}, 0
  for number in pairs(bands) do numbers[#numbers + 1] = number end
  table.sort(numbers, function(a, b) return a > b end)
  for _, number in ipairs(numbers) do
    local side = slow < total * options.slowest / 100 and "slowest" or "others"
    slow = slow + (side == "slowest" and bands[number].count or 0)
    for stack, time in pairs(bands[number].stacks) do
      local row = functions[stack[1].sym] or { sym = stack[1].sym, slowest = 0, others = 0 }
      functions[row.sym], row[side] = row, row[side] + time
      if side == "slowest" then stacks:add(stack, time) end
    end
  end
  local compared = xperf.hist { name = "slowest", keys = { "sym" }, fields = {
    { name = "extra", format = "duration" }, { name = "slowest", format = "duration" },
    { name = "others", format = "duration" },
  } }
  for sym, row in pairs(functions) do
    local slowest, others = row.slowest / slow, row.others / math.max(total - slow, 1)
    if slowest > 0 then compared:add(sym, slowest - others, slowest, others) end
  end
  latencies:print { limit = options.top, histograms = false }
  compared:print { limit = options.top, title = ("Time per request, in the slowest %d of %d and in the others")
    :format(slow, total) }
  stacks:print { limit = options.top, title = "Stacks of the slowest requests" }
end)
return script
