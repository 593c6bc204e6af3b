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

script:on("wall", { stacks = true, period = 500000 }, function(s)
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

-- Each of the program's functions, with its share of the time of the slowest requests and of the others.
local function compare(sides)
  local by_symbol, rows = {}, {}
  for side, stacks in pairs(sides) do
    local whole = 0
    for _, time in pairs(stacks) do whole = whole + time end
    for stack, time in pairs(stacks) do
      local seen = {}
      for i, frame in ipairs(stack) do
        local row = by_symbol[frame.sym] or { sym = frame.sym.name, slowest = 0, others = 0, depth = #stack - i }
        if not (seen[row] or frame.dso.in_kernel) then row[side] = row[side] + 100 * time / whole end
        by_symbol[frame.sym], seen[row] = row, true
      end
    end
  end
  for _, row in pairs(by_symbol) do
    row.difference = math.floor(row.slowest - row.others + 0.5)
    rows[#rows + 1] = row.difference > 0 and row or nil
  end
  table.sort(rows, function(a, b) return a.difference > b.difference
    or a.difference == b.difference and a.depth < b.depth end)
  local function share(name) return { name = name, format = "percent" } end
  return xperf.table { name = "slowest", columns = { share("slowest"), share("others"), "sym" }, rows = rows }
end

script:on_finish(function()
  local numbers, sides, slow = {}, { slowest = {}, others = {} }, 0
  for number in pairs(bands) do numbers[#numbers + 1] = number end
  table.sort(numbers, function(a, b) return a > b end)
  for _, number in ipairs(numbers) do
    local side = slow < total * options.slowest / 100 and sides.slowest or sides.others
    slow = slow + (side == sides.slowest and bands[number].count or 0)
    for stack, time in pairs(bands[number].stacks) do side[stack] = (side[stack] or 0) + time end
  end
  local stacks, functions = xperf.hist { name = "stacks", keys = { "stack" }, fields = { TIME } }, compare(sides)
  for stack, time in pairs(sides.slowest) do stacks:add(stack, time) end
  functions.title = ("What sets the slowest %d of %d requests apart"):format(slow, total)
  latencies:print { limit = options.top, histograms = false }
  xperf.write(functions:limit(options.top))
  stacks:print { limit = options.top, title = "Stacks of the slowest requests" }
end)
return script
