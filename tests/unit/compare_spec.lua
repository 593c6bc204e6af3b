local judge = require("xperf.compare.judge")
local loader = require("xperf.module.loader")
local statistics = require("xperf.compare.statistics")
local support = require("support")

local function budget(text)
  return loader.load("budgets", support.file("budget.yaml", text))
end

-- Judges made-up runs, whose `x` is `a()` or `b()`.
local function trial(lines, a, b, changes)
  local settings = { looks = judge.LOOKS, warmup = 0, confidence = 0.99, has_time = function() return true end }
  for name, value in pairs(changes or {}) do settings[name] = value end
  function settings.measure(side) return { x = side == "a" and a() or b() } end
  return judge.run(lines, settings)
end

local function always(value)
  return function() return value end
end

local function normal(mean, deviation)
  return function()
    return mean + deviation * math.sqrt(-2 * math.log(1 - math.random())) * math.cos(2 * math.pi * math.random())
  end
end

local function tally(count, ...)
  local verdicts = { pass = 0, inconclusive = 0, regressed = 0 }
  for _ = 1, count do
    local verdict = trial(...).verdict
    verdicts[verdict] = verdicts[verdict] + 1
  end
  return verdicts
end

describe("compare's statistics", function()
  before_each(function() math.randomseed(1) end)

  it("match the published table of Student's t", function()
    for _, entry in ipairs({ { 0.95, 1, 12.706 }, { 0.95, 2, 4.303 }, { 0.95, 9, 2.262 }, { 0.99, 9, 3.250 },
      { 0.999, 30, 3.646 }, { 0.99, 100, 2.626 } }) do
      assert.near(entry[3], statistics.critical_t(entry[1], entry[2] + 1), 0.0005)
    end
  end)

  it("give the paired interval of Student's sleep data, 0.70 to 2.46", function()
    local estimate = statistics.excess({ a = { 0.7, -1.6, -0.2, -1.2, -0.1, 3.4, 3.7, 0.8, 0, 2 },
      b = { 1.9, 0.8, 1.1, 0.1, -0.1, 4.4, 5.5, 1.6, 4.6, 3.4 } }, 1, statistics.critical_t(0.95, 10))
    assert.near(0.7001, estimate.mean - estimate.margin, 0.0001)
    assert.near(2.4599, estimate.mean + estimate.margin, 0.0001)
  end)

  it("end a ratio's interval where the excess just reaches zero", function()
    local values = { a = { 10, 12, 9, 14, 11 }, b = { 13, 12, 14, 19, 12 } }
    local low, high = statistics.ratio_interval(values, 2.776)
    local at_low, at_high = statistics.excess(values, low, 2.776), statistics.excess(values, high, 2.776)
    assert.near(at_low.margin, at_low.mean, 1e-9)
    assert.near(-at_high.margin, at_high.mean, 1e-9)
    assert.is_nil(statistics.ratio_interval({ a = { 0, 0, 1 }, b = { 1, 1, 1 } }, 2))
  end)

  it("call equal commands regressed in under 1% of trials, even with no allowance", function()
    local spiky = function() return 100 + (math.random() < 0.1 and 300 or 0) + math.random() end
    for _, run in ipairs({ normal(100, 20), spiky }) do
      assert(tally(200, budget("x: 0%"), run, run, { looks = { 10, 20, 40 } }).regressed <= 1)
    end
  end)

  it("take more runs until noise gives way", function()
    assert.equal(20, tally(20, budget("x: 5%"), normal(100, 5), normal(100, 5)).pass)
    assert.equal(20, tally(20, budget("x: 5%"), normal(100, 5), normal(110, 5)).regressed)
  end)

  it("call noise inconclusive when time is up", function()
    local judgement = trial(budget("x: 5%"), normal(100, 30), normal(108, 30), { has_time = always(false) })
    assert.same({ "inconclusive", 10 }, { judgement.verdict, judgement.runs })
  end)

  it("cancel a drift that both commands share", function()
    local runs = 0
    local function slowing()
      runs = runs + 1
      return 100 + runs
    end
    assert.equal("pass", trial(budget("x: 5%"), slowing, slowing, { looks = { 10 } }).verdict)
  end)
end)

describe("a budget", function()
  for _, case in ipairs({
    { "x: 5%", 100, 105, "pass" }, { "x: 5 %", 100, 106, "regressed" }, { "x: 15%", 100, 115, "pass" },
    { "x: 5%", 100, 1, "pass" }, { "x: 5%", 0, 0, "pass" }, { "x: 5%", 0, 1, "regressed" },
    { "x: 5%", -100, -96, "pass" }, { "x: 5%", -100, -94, "regressed" },
    { "x: { fall: 3% }", 100, 97, "pass" }, { "x: { Fall: 3% }", 100, 96, "regressed" },
    { "x: { rise: 0, slack: 2 }", 0, 2, "pass" }, { "x: { rise: 0, slack: 2 }", 0, 3, "regressed" },
    { "x: { max: 7 }", 1, 7, "pass" }, { "x: { max: 7, rise: 50% }", 8, 8, "regressed" },
    { "x: { min: 1.5 }", 1, 1.5, "pass" }, { "x: { min: 1.5 }", 2, 1.4, "regressed" },
  }) do
    it(("'%s' on %g then %g: %s"):format(unpack(case)), function()
      assert.equal(case[4], trial(budget(case[1]), always(case[2]), always(case[3])).verdict)
    end)
  end

  it("takes durations and sizes", function()
    local lines = budget("cpu_time: { max: 2ms }\npeak_memory: { max: 2M }")
    assert.same({ 2e6, 2 ^ 21 }, { lines[1].limits[1].allowed, lines[2].limits[1].allowed })
  end)

  for text, message in pairs({
    ["\nx: 5"] = ":2: write the change that is allowed such as 5%, not '5'",
    ["x:\n  rize: 5%"] = ":2: unknown key 'rize'; did you mean 'rise'?",
    ["x: { about: y }"] = ":1: 'x' has no limit", ["x: { max: 1, min: 2 }"] = "'min' is above 'max'",
    ["x: { max: 5ms }"] = "'max' must be a number", ["cpu_time: { max: 2 }"] = "'max' must be a duration",
    ["x: { max: 5, slack: 1 }"] = "goes with 'rise' or 'fall'", ["# nothing"] = "the budget is empty",
  }) do
    it("is refused: " .. message, function()
      assert.matches(message, select(2, pcall(budget, text)), 1, true)
    end)
  end
end)
