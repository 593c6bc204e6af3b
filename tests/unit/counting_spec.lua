-- The rules from readings to metrics, on scripted readings.
local column = require("support.counting").column
local counter_set = require("xperf.counting.counter_set")
local evaluations = require("xperf.counting.evaluation")
local plan = require("xperf.counting.plan")
local readings_of = require("xperf.counting.readings").new
local scopes = require("xperf.counting.scopes")
local support = require("support")

-- Two sockets, each a node of two dies, each of one core with two threads.
local MACHINE = {}
function MACHINE.topology()
  local places = {}
  for cpu = 0, 7 do
    local socket = math.floor(cpu / 4)
    places[cpu] = { cpu = cpu, core = 0, die = math.floor(cpu / 2) % 2, socket = socket, node = socket }
  end
  return places
end

local function cell(event, value, fields)
  fields = fields or {}
  fields.event, fields.value, fields.enabled = event, value, fields.enabled or 100
  fields.running = fields.running or fields.enabled
  return fields
end

local function store(readings, cells)
  for _, each in ipairs(cells) do
    readings:set(each.event, each.task or each.cpu or 0, each.value, each.enabled, each.running)
  end
  return readings
end

-- Returns a function that evaluates one interval of cells into rows by table name, and the evaluation.
local function rig(planned, options)
  options = options or {}
  local readings = readings_of(planned.events, scopes.kind(options.scope, MACHINE),
    { scales = options.scale, machine = MACHINE })
  local evaluation = evaluations.new(planned, options)
  return function(cells, duration)
    local round, rows = store(readings, cells):take({ duration = duration or 1e9, time = 1 }), {}
    round.time = nil
    for _, tbl in ipairs(evaluation:document(round).tables) do rows[tbl.name] = tbl:rows() end
    return rows
  end, evaluation
end

-- The row of the mean of runs, each of which has one cell of `faults`.
local function mean_of(cells_of)
  local planned, runs = plan.new({ events = { "faults" } }), {}
  for i, each in ipairs(cells_of(planned.events[1])) do
    runs[i] = store(readings_of(planned.events, scopes.GLOBAL, {}), { each }):take({ duration = 1e9 })
  end
  return evaluations.new(planned, { ["repeat"] = #runs }):mean(runs).tables[1]:row(1)
end

-- One value for each event of the request, in order.
local function evaluate(request, values, options)
  local planned, cells = plan.new(request), {}
  for i, value in ipairs(values) do cells[i] = cell(planned.events[i], value) end
  return rig(planned, options)(cells)
end

local function metrics_file(text)
  return support.file("m.yaml", text)
end

describe("readings", function()
  it("count a per-package event once per package", function()
    local planned, cells = plan.new({ events = { "faults" } }), {}
    planned.events[1].per_pkg = true
    for cpu = 0, 7 do cells[cpu + 1] = cell(planned.events[1], cpu < 4 and 10 or 7, { cpu = cpu }) end
    assert.same({ 17 }, column(rig(planned)(cells).counters, "value"))
  end)

  it("are differences in intervals, but for snapshots, and rates use the real length", function()
    local planned = plan.new({ events = { "task-clock,faults" } })
    planned.events[2].snapshot = true
    local round, clock, level = rig(planned), cell(planned.events[1], 1e9), cell(planned.events[2], 50)
    round({ clock, level })
    clock.value, clock.enabled, clock.running = 1.25e9, 200, 200
    level.value, level.enabled, level.running = 40, 200, 200
    local rows = round({ clock, level }, 0.25e9)
    assert.same({ 250, 40 }, column(rows.counters, "value"))
    assert.same({ 1 }, column(rows.metrics, "value", { metric = "CPUs_utilized" }))
  end)

  it("are scaled and marked when multiplexed, and have no value when they never ran", function()
    for scale, expected in pairs({ [true] = 4000, [false] = 1000 }) do
      local planned = plan.new({ events = { "cycles,instructions" } })
      local round, evaluation = rig(planned, { scale = scale })
      local rows = round({ cell(planned.events[1], 1000, { running = 25 }),
        cell(planned.events[2], 0, { running = 0 }) })
      assert.same({ expected, false }, column(rows.counters, "value"))
      assert.same({ 25, 0 }, column(rows.counters, "running"))
      assert.matches("^not counted", rows.counters[2].reason)
      assert.equal("multiplexed", evaluation.notes.list[1].kind)
    end
  end)

  it("of a task with a counter per CPU are summed, then scaled once", function()
    local total = { value = 0, enabled = 0, running = 0 }
    counter_set.add_cpu_of_task(total, 1200, 1000, 600)
    counter_set.add_cpu_of_task(total, 809, 1000, 400)
    assert.equal(2009, counter_set.scaled(total.value, total.enabled, total.running))
  end)

  it("of a thread are scaled to the time that it ran, whatever time the kernel says they were enabled", function()
    local counters = require("xperf.counting.threads.inherited").new()
    local credited, waited = { pmu = "cpu" }, { pmu = "cpu" }
    counters.clock = { pmu = "software" }
    local readings = counters:with_true_times({
      [counters.clock] = { enabled = 240, running = 100 }, [credited] = { enabled = 240, running = 100 },
      [waited] = { enabled = 240, running = 50 },
    })
    assert.same({ 100, 100 }, { readings[credited].enabled, readings[waited].enabled })
  end)

  it("sum into each scope", function()
    for scope, expected in pairs({
      node = { 15, 240 }, socket = { 15, 240 }, die = { 3, 12, 48, 192 }, core = { 3, 12, 48, 192 },
      cpu = { 1, 2, 4, 8, 16, 32, 64, 128 },
    }) do
      local planned, cells = plan.new({ events = { "faults" } }), {}
      for cpu = 7, 0, -1 do cells[#cells + 1] = cell(planned.events[1], 2 ^ cpu, { cpu = cpu }) end
      local rows = rig(planned, { scope = scope })(cells)
      assert.same(expected, column(rows.counters, "value"), scope)
      assert.same({ 255 }, column(rows.total_counters, "value"))
    end
  end)
end)

describe("operands", function()
  it("pair by context, and either clock goes with any", function()
    local events = "instructions:u,cycles,cycles:u,instructions:k,cpu-clock"
    local metrics = evaluate({ events = { events } }, { 600, 1000, 200, 50, 100 }).metrics
    assert.same({ 3 }, column(metrics, "value", { metric = "insn_per_cycle" }))
    assert.same({ "u" }, column(metrics, "context", { metric = "insn_per_cycle" }))
    assert.same({ 10, 2 }, column(metrics, "value", { metric = "cycles_frequency" }))
  end)

  it("come from the metric's own group", function()
    local rows = evaluate({ events = { "{cycles,instructions},{instructions,cycles}" } }, { 100, 200, 900, 300 })
    assert.same({ 2, 3 }, column(rows.metrics, "value", { metric = "insn_per_cycle" }))
  end)

  it("stay within their cgroup", function()
    for _, request in ipairs({ { events = { "instructions,cycles" } }, { metrics = { "insn_per_cycle" } } }) do
      request.each_cgroup = { "a", "b" }
      local metrics = evaluate(request, { 200, 100, 900, 300 }).metrics
      assert.same({ { "a", "b" }, { 2, 3 } }, { column(metrics, "cgroup"), column(metrics, "value") })
    end
  end)

  it("are grouped by metric, and shared where that keeps them together", function()
    local events = plan.new({ events = { "faults" }, metrics = { metrics_file([[
a: { formula: instructions / cycles / branches }
b: { formula: branches / x, events: { x: cpu-cycles } }
c: { formula: '"branch-misses" / cycles / "page-faults"' }
]]) } }).events
    assert.same({ "faults", "instructions", "cycles", "branches", "branch-misses", "cycles" }, column(events, "name"))
    assert.same({ false, events[2], events[2], events[2], events[5], events[5] }, column(events, "leader"))
  end)

  it("make a total that is the ratio of the sums", function()
    local planned = plan.new({ metrics = { "insn_per_cycle" } })
    local instructions, cycles = unpack(planned.events)
    local small, large = { tid = 1, comm = "a" }, { tid = 2, comm = "b" }
    local rows = rig(planned, { scope = "thread" })({
      cell(instructions, 300, { task = small }), cell(cycles, 100, { task = small }),
      cell(instructions, 900, { task = large }), cell(cycles, 900, { task = large }),
    })
    assert.same({ { 3, 1 }, { 1.2 } }, { column(rows.metrics, "value"), column(rows.total_metrics, "value") })
  end)

  it("give a reason, never 0, when one is missing or a divisor is zero", function()
    local request = { metrics = { "insn_per_cycle" } }
    assert.same({ { metric = "insn_per_cycle", unit = "", reason = "division by zero" } },
      evaluate(request, { 5, 0 }).metrics)
    assert.matches("cycles is not counted", evaluate(request, { 5 }).metrics[1].reason)
  end)

  it("that make a share 13,000% are flagged", function()
    local planned = plan.new({ metrics = { "branch_miss_rate" } })
    local round, evaluation = rig(planned)
    local metric = round({ cell(planned.events[1], 1300), cell(planned.events[2], 10) }).metrics[1]
    assert.same({ 13000, "out of range", "range" }, { metric.value, metric.flag, evaluation.notes.list[1].kind })
  end)

  it("are not opened for a branch that a parameter rules out", function()
    local file = metrics_file("m: { formula: cycles if by_cycles else instructions, params: { by_cycles: 1 } }")
    assert.same({ "instructions" }, column(plan.new({ metrics = { file }, params = { by_cycles = 0 } }).events, "name"))
  end)
end)

describe("hybrid cores", function()
  local function counted(policy)
    local planned, task = plan.new({ events = { "cycles", "cycles" } }), { tid = 1 }
    for i, pmu in ipairs({ "cpu_core", "cpu_atom" }) do
      local event = planned.events[i]
      event.pmu, event.qualified, event.request, event.expanded, event.hybrid = pmu, pmu .. "/cycles/", 1, true, true
    end
    local rows = rig(planned, { merge = policy })({
      cell(planned.events[1], 900, { task = task, running = 75 }),
      cell(planned.events[2], 100, { task = task, running = 25 }),
    }).counters
    return { column(rows, "event"), column(rows, "value"), column(rows, "running") }
  end

  it("have a row each by default", function()
    assert.same({ { "cpu_core/cycles/", "cpu_atom/cycles/" }, { 900, 100 }, { 100, 100 } }, counted(nil))
  end)

  it("are summed unscaled for a task when merged", function()
    assert.same({ { "cycles" }, { 1000 }, { 100 } }, counted("hybrid"))
  end)
end)

describe("retire latency", function()
  it("falls back on the vendor's figure for the mode, labelled", function()
    for mode, expected in pairs({ mean = 5.71, min = 1, max = 40, last = 5.71 }) do
      local planned = plan.new({ events = { "cycles:R,instructions:R" }, tpebs_mode = mode })
      planned.events[1].alias = { retire_latency = { mean = 5.71, min = 1, max = 40 } }
      local rows = rig(planned)({}).counters
      assert.same({ { expected, false }, { "default", false } }, { column(rows, "value"), column(rows, "source") })
    end
  end)
end)

describe("repeated runs", function()
  it("show the mean, and its standard error over it", function()
    local counter = mean_of(function(event) return { cell(event, 90), cell(event, 100), cell(event, 110) } end)
    assert.equal(100, counter.value)
    assert.near(10 / math.sqrt(3), counter.spread, 1e-9)
  end)

  it("count a run in which nothing ran as 0, and leave out one that got no counter", function()
    for enabled, expected in pairs({ [0] = { 45, 100 }, [100] = { 90, 0 } }) do
      local counter = mean_of(function(event)
        return { cell(event, 90), cell(event, 0, { enabled = enabled, running = 0 }) }
      end)
      assert.equal(expected[1], counter.value)
      assert.near(expected[2], counter.spread, 1e-9)
    end
  end)
end)
