local cjson = require("cjson")
local support = require("support")

local function touch(pages)
  return support.workload("counted.c") .. " touch " .. pages
end

local function budget(text)
  return "--budget=" .. support.file("budget.yaml", text)
end

-- The exit status, the rows by metric, and the result's row.
local function compare(arguments, options)
  local run = support.xperf({ "compare", "--format", "json", unpack(arguments) }, options)
  assert(run.stdout ~= "", run.stderr)
  local document, rows = cjson.decode(run.stdout), {}
  for _, row in ipairs(document.tables[1].rows) do rows[row.metric] = row end
  return run.status, rows, document.tables[2].rows[1]
end

local function refuses(message, arguments)
  local run = support.xperf({ "compare", unpack(arguments) })
  assert.equal(2, run.status)
  assert.matches(message, run.stderr, 1, true)
end

describe("compare", function()
  it("catches a 10% rise in a count, and passes the fall", function()
    support.need_events()
    local status, rows, result = compare({ budget("Page-Faults: 5%"), touch(1000), touch(1105) })
    local faults = rows["Page-Faults"]
    assert.same({ 1, "regressed", "regressed", 10 }, { status, faults.verdict, result.verdict, result.runs })
    assert.near(105, faults.b - faults.a, 5)
    assert(5 < faults.change_low and faults.change_low <= faults.change and faults.change <= faults.change_high)
    assert.equal(0, (compare({ budget("page-faults: 5%"), "-r4", touch(1105), touch(1000) })))
  end)

  it("judges a metric from a file, for an ordinary user", function()
    support.need_events()
    local metrics = support.file("m.yaml", "touched: { formula: f * 4, unit: KiB, events: { f: page-faults } }")
    local status, rows = compare({ budget("touched: { max: 3000 }\npage-faults: 900%"), "-M", metrics, "-r4",
      touch(500), touch(1000) }, { unprivileged = true })
    assert.same({ 1, "regressed", "pass" }, { status, rows.touched.verdict, rows["page-faults"].verdict })
    assert.near(2000, rows.touched.b - rows.touched.a, 40)
  end)

  it("judges CPU time by default, with no need of perf events", function()
    local run = support.run({ support.workload("forbid_events.c"), support.program, "compare", "--format=markdown",
      touch(1), touch(20000) })
    assert.equal(1, run.status, run.stderr)
    assert.matches("\n| cpu_time |[^\n]*| rise 5%% | regressed |", run.stdout)
    assert(tonumber(run.stdout:match("\n| regressed | (%d+) | 99%% |")) >= 10)
  end)

  it("judges peak memory", function()
    local status, rows = compare({ budget("peak_memory: { max: 4GiB }"), "-r3", "true", touch(20000) })
    assert.equal(0, status)
    assert(rows.peak_memory.b >= 20000 * 4096)
  end)

  it("warms up, prepares each run, and takes turns in going first", function()
    local folder = support.folder()
    compare({ "-r3", "--warmup=1", "--prepare", "printf . >>log", "printf A >>log", "printf B >>log" },
      { cwd = folder })
    assert.equal(".A.B" .. ".A.B.B.A.A.B", support.read(folder .. "/log"))
  end)

  it("calls a noisy rise inconclusive", function()
    support.need_events()
    local sometimes = ("if rm flag; then %s; else touch flag; fi"):format(touch(2000))
    local status, rows = compare({ budget("page-faults: 5%"), "-r4", touch(500), sometimes },
      { cwd = support.folder() })
    assert.same({ 3, "inconclusive" }, { status, rows["page-faults"].verdict })
    assert(rows["page-faults"].change > 5)
    local strict = support.xperf({ "compare", "--strict", budget("page-faults: 5%"), "-r4", touch(500), sometimes },
      { cwd = support.folder() })
    assert.equal(2, strict.status)
    assert.matches("4 runs cannot tell.*%-%-strict", strict.stderr)
  end)

  it("keeps its verdict when nobody reads it", function()
    -- The kernel's figure wanders by some hundreds of KiB, which must be small beside it.
    local gate = ("%s compare %s -r3 true '%s'"):format(support.program, budget("peak_memory: { max: 1 }"), touch(5000))
    assert.equal(1, support.run("exec 1> >(true); wait $!; " .. gate).status)
  end)

  it("keeps the commands' output out of its own", function()
    local run = support.xperf({ "compare", "-r3", "--format=json", "--show-output", "echo hello", "true" })
    assert.equal(1, cjson.decode(run.stdout).schema)
    assert.matches("hello", run.stderr)
  end)

  it("exits 2 when it cannot measure", function()
    refuses("'exit 3' exited with status 3", { "true", "exit 3" })
    refuses("signal 11", { "kill -SEGV $$", "true" })
    refuses("cannot run './absent'", { "./absent", "true" })
    refuses("'false' exited with status 1", { "--prepare=false", "true", "true" })
    refuses("give two commands", { "true" })
    refuses("3 or more", { "-r1", "true", "true" })
    refuses("budget.yaml:2: unknown metric 'cpu_tim'; did you mean 'cpu_time'?",
      { budget("\ncpu_tim: 5%"), "true", "true" })
    refuses("budget.yaml:1: unknown event 'page-fault'", { budget("page-fault: 5%"), "true", "true" })
    local never = support.file("m.yaml", "never: { formula: duration_time / 0 }")
    refuses("never has no value for 'true'", { budget("never: 5%"), "-M", never, "true", "true" })
  end)

  it("has its budgets checked by `check`, wherever they lie", function()
    for _, text in ipairs({ "cpu_time: 5%", "cpu_time: { max: 1s }" }) do
      assert.matches("ok: a budget", support.ok({ "check", support.file("limits.yaml", text) }).stdout)
    end
  end)

  it("takes the example budget", function()
    support.need_events()
    local _, rows = compare({ "--budget", support.root .. "/examples/budgets/service.yaml", "-r3", "true", touch(500) })
    assert.same({ "rise 2% + 20", "regressed" }, { rows["page-faults"].budget, rows["page-faults"].verdict })
  end)
end)
