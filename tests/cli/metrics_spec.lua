local counting = require("support.counting")
local support = require("support")
local column = counting.column

local function mistake(name, text)
  local result = support.xperf({ "check", support.file(name, text) })
  assert.equal(1, result.status)
  return result.stderr:match("/(" .. name:gsub("%p", "%%%0") .. ":.*)") or result.stderr
end

describe("xperf check", function()
  it("passes the shipped modules and the examples", function()
    local root = support.root
    local output = support.ok({ "check", root .. "/metrics", root .. "/lua/modules/policies", root
      .. "/examples/metrics",
      root .. "/examples/policies" }).stdout
    assert.matches("faults_per_ms.yaml: ok: 1 metric, 3 examples", output, 1, true)
    assert.matches("busiest.lua: ok: a merge policy", output, 1, true)
  end)

  it("gives the line of a mistake and the nearest valid name", function()
    for text, expected in pairs({
      ["a:\n  formula: b\nb:\n  formula: a + 1"] = "m.yaml:4: metrics use each other in a cycle: a -> b -> a",
      ["a:\n  formula: 1\na:\n  formula: 2"] = "m.yaml:3: duplicate key 'a'",
      ["a:\n  unit: x\n  formula: cyclse"] = "m.yaml:3: unknown name 'cyclse' in a; did you mean 'cycles'?",
      ["a:\n  formula: page-faults / 2"] = 'm.yaml:2: unknown name \'page\' in a; did you mean "page-faults"?',
      ["a:\n  formula: f\n  events:\n    f: page-fualts"] = "m.yaml:4: unknown event 'page-fualts'; did you mean",
      ["a:\n  fromula: 1"] = "m.yaml:2: unknown key 'fromula'; did you mean 'formula'?",
      ["a:\n  formula: [1]"] = "m.yaml:2: 'formula' must be text or a Lua function, not a list",
      ["a:\n  formula: 1 +"] = "m.yaml:2: column 4 of the formula",
      ["a:\n  formula: 1\n  warn: valeu > 1"] = "m.yaml:3: unknown name 'valeu' in a; did you mean 'value'?",
      ["a:\n  formula: 1\n  range: [1]"] = "m.yaml:3: 'range' takes two numbers",
      ["formula: 1"] = "m.yaml:1: the metric has no name",
      ["a:\n  formula: cycles\n  examples:\n  - {cycles: 2, expect: 2}\n  - {cycles: 3, expect: 4}"] =
        "m.yaml:5: a gives 3, but the example expects 4",
      ["a:\n  formula: cycles\n  examples:\n  - {cycle: 2, expect: 2}"] = "m.yaml:4: unknown operand 'cycle'",
      ["a:\n  formula: x\n  events:\n    x: {event: cs, field: period, stat: mena}"] = "m.yaml:4: unknown statistic",
    }) do
      assert.matches(expected, mistake("m.yaml", text), 1, true)
    end
  end)

  it("runs Lua functions, and tells a policy by its keys", function()
    assert.matches("m.lua:2: unknown operand 'fault'; did you mean 'faults'", mistake("m.lua", [[return { a = {
      formula = function(v) return v.fault end, events = { "faults" }, examples = { faults = 1, expect = 1 } } }]]))
    assert.matches("p.yaml:2: unknown value 'maximum'; choose from max",
      mistake("p.yaml", "key: pmu\ncombine: maximum"))
    assert.matches("p.lua:1: 'combine' must return a number",
      mistake("p.lua", "return { key = 'pmu', combine = function() return {} end }"))
  end)
end)

describe("the examples", function()
  local folder = support.root .. "/examples/metrics/"

  it("measure a metric in YAML per thread, with a parameter", function()
    local line = "-M " .. folder .. "faults_per_ms.yaml --param too_many=%s --per-thread W thread a 1000"
    local document = counting.json(line:format(0))
    local faults, clock = unpack(column(document.counters, "value", { comm = "a" }))
    assert.near(faults / clock, column(document.metrics, "value", { comm = "a" })[1], 1e-6)
    assert.same({ "warn", "warn" }, column(document.metrics, "flag"))
    assert.same({ false, false }, column(counting.json(line:format(1e9)).metrics, "flag"))
  end)

  it("measure metrics in Lua that build on each other", function()
    local document = counting.json("-M " .. folder .. "touched_memory.lua -e duration_time W touch 2560")
    local nanoseconds, faults = unpack(column(document.counters, "value"))
    assert.same({ faults / 256 }, column(document.metrics, "value", { metric = "touched_memory" }))
    assert.near(faults / 256 / nanoseconds * 1e9, column(document.metrics, "value", { metric = "touch_rate" })[1], 1e-6)
  end)
end)

describe("a site folder", function()
  local site = { env = { XPERF_PATH = support.folder({
    ["metrics/site.yaml"] = "CPUs_utilized: { formula: '42 + 0 * \"task-clock\"' }\n"
      .. "cores: { formula: '#num_cpus_online', groups: cpu }",
    ["metrics/broken.yaml"] = "other:\n  fromula: 1",
    ["policies/mine.yaml"] = "key: request",
  }) } }

  it("overrides a shipped metric, and adds to its group", function()
    assert.same({ 42 }, column(counting.json("-e task-clock true", site).metrics, "value"))
    local document = counting.json("-M CPU true", site)
    local online = tonumber(support.must({ "getconf", "_NPROCESSORS_ONLN" }).stdout)
    assert.same({ online, 42 }, { unpack(column(document.metrics, "value"), 1, 2) })
    assert.matches("broken.yaml:2: unknown key", document.notes.module)
  end)

  it("has its mistake reported when that metric is asked for", function()
    local result = counting.run("-M other true", site)
    assert.equal(1, result.status)
    assert.matches("broken.yaml:2: unknown key 'fromula'", result.stderr)
  end)

  it("shows in xperf list, with where each module came from", function()
    local document = counting.decode(support.ok({ "list", "--format", "json", "metrics", "modules" }, site).stdout)[1]
    assert.matches("/metrics/site.yaml$", column(document.metrics, "path", { metric = "CPUs_utilized" })[1])
    assert.same({ "site" }, column(document.modules, "origin", { module = "mine", kind = "policies" }))
    assert.same({ "shipped" }, column(document.modules, "origin", { module = "aliases" }))
  end)
end)

describe("xperf list", function()
  it("searches, and gives encodings", function()
    local document = counting.decode(support.ok({ "list", "--format", "json", "sw", "needed I/O" }).stdout)[1]
    assert.same({ { event = "major-faults", pmu = "software", about = "Page faults that needed I/O", config = "0x6",
      config1 = "0x0" } }, document.events)
    assert.equal(1, support.xperf({ "list", "metrics", "no such thing" }).status)
  end)
end)
