local counting = require("support.counting")
local perfdata = require("support.perfdata")
local support = require("support")
local column, json = counting.column, counting.json

local function operands(stats, field)
  local lines = {}
  for i, stat in ipairs(stats) do
    lines[i] = ("read_%s: { formula: x, events: { x: { event: 'syscalls:sys_enter_read', field: %s, stat: %s } } }")
      :format(stat, field or "count", stat)
  end
  return "-M " .. support.file("m.yaml", table.concat(lines, "\n"))
end

describe("a statistic of a tracepoint's field", function()
  before_each(support.need_tracepoints)

  it("is sampled live", function()
    local document = json(operands({ "median", "p99", "max", "last" }) .. " W read 70000 5 read 5000 90 read 64 5")
    assert.same({ "measured", "measured", "measured", "measured" }, column(document.counters, "source"))
    local median, p99, max, last = unpack(column(document.metrics, "value"))
    assert.near(5000, median, 50)
    assert.near(70000, p99, 700)
    assert.same({ 70000, 64 }, { max, last })
  end)

  it("is kept per thread and per interval", function()
    local script = support.file("two", '"$1" read 100000 3 sleep 30; "$1" read 200000 3')
    local _, documents = json(operands({ "max" }) .. " --per-thread -I 10 --summary sh " .. script .. " W")
    local whole, seen = table.remove(documents), {}
    assert.same({ 100000, 200000 }, column(whole.metrics, "value", { comm = "counted" }))
    assert.equal(200000, whole.total_metrics[1].value)
    for _, document in ipairs(documents) do
      for _, value in ipairs(column(document.metrics, "value")) do seen[value] = (seen[value] or 0) + 1 end
    end
    assert.is_true(seen[100000] <= 3 and seen[200000] <= 3)
  end)

  it("is that of one run with -r, as a count is", function()
    local file = support.file("m.yaml", [[
size:
  formula: bytes / n
  events: { n: "syscalls:sys_enter_write", bytes: { event: "syscalls:sys_enter_write", field: count, stat: sum } }
calls: { formula: x, events: { x: { event: "syscalls:sys_enter_write", field: count, stat: n } } }
mean: { formula: x, events: { x: { event: "syscalls:sys_enter_write", field: count } } }]])
    local line = " -M " .. file .. " dd if=/dev/zero of=/dev/null bs=100 count=200 status=none"
    for _, flags in ipairs({ "-r 3", "-r 2 -I 1 --summary", "--per-thread -I 1 --summary" }) do
      local whole, values = table.remove((select(2, json(flags .. line)))), {}
      for _, row in ipairs(whole.total_metrics or whole.metrics) do values[row.metric] = row.value end
      assert.same({ size = 100, calls = 200, mean = 100 }, values, flags)
    end
  end)

  it("has to exist", function()
    local result = counting.run(operands({ "max" }, "cuont") .. " true")
    assert.equal(1, result.status)
    assert.matches("unknown field 'cuont'; did you mean 'count'", result.stderr)
  end)
end)

describe("a mode named for a recording's samples", function()
  it("takes that mode's samples, and no others", function()
    local data = perfdata.write(support.path("modes.data"), {
      events = { { name = "cycles:u", exclude_kernel = 1 }, { name = "cycles:k", exclude_user = 1 },
        { name = "faults" } },
      sample = "identifier ip tid time period",
      { "sample", event = 1, period = 10 }, { "sample", event = 2, period = 30 }, { "sample", event = 3, period = 1 },
    })
    assert.same({ 30, 10 }, column(json("report -e cycles:k,cycles:u -i " .. data).counters, "value"))
    assert.matches("no samples of faults:u", counting.run("report -e faults:u -i " .. data).stderr)
  end)
end)

describe("EVENT:R", function()
  local recording = { events = { { name = "cycles:p", precise_ip = 1 } }, sample = "ip tid time cpu period weights" }
  for i, latency in ipairs({ 9, 2, 4, 5, 6, 11, 3 }) do
    recording[i] = { "sample", cpu = i <= 2 and 0 or 1, period = 10, weights = { 100, 50, latency } }
  end
  local data = perfdata.write(support.path("precise.data"), recording)

  it("is the third weight of precise samples, unrounded", function()
    for mode, expected in pairs({ mean = 40 / 7, min = 2, max = 11, last = 3 }) do
      local document = json(("report -i %s -e cycles:R --tpebs-mode %s"):format(data, mode))
      assert.same({ expected, "measured" }, { document.counters[1].value, document.counters[1].source })
    end
  end)

  it("is an operand in each scope, and the total pools the samples", function()
    local file = support.file("m.yaml", "m: { formula: cycles * cycles:R }")
    local document = json(("report -A -i %s -M %s"):format(data, file))
    assert.same({ 20 * 5.5, 50 * 5.8 }, column(document.metrics, "value"))
    assert.near(400, document.total_metrics[1].value, 1e-9)
  end)

  it("has no value without samples or a default", function()
    local counter = json("-e cycles:R,task-clock true").counters[1]
    assert.is_nil(counter.value)
    assert.matches("%-%-record%-tpebs", counter.reason)
  end)
end)
