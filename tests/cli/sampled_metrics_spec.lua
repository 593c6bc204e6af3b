-- One formula file serves counting and sampling.
local cjson = require("cjson")
local reports = require("support.reports")
local support = require("support")

local cells = reports.cells

local env = { XPERF_PATH = support.folder({ ["metrics/ours.yaml"] = [[
  cycles_per_kilo:
    formula: scale / insn_per_cycle
    params: { scale: 1000 }
  minor_share:
    formula: 100 * minor / all
    events: { minor: minor-faults, all: faults }
    unit: "%"
]] }) }

local function recording(scale)
  return reports.of_stacks({
    { "parse", period = 200 }, { "parse", period = 300 * scale, event = 2 },
    { "wait", period = 800 }, { "wait", period = 200, event = 2 }, { "lucky", period = 5, event = 2 },
  }, { events = { "cycles:P", "instructions:P" }, sample = "ip tid time period" })
end

describe("a metric whose events were sampled", function()
  local input = recording(1)

  it("is a column of report, with a reason where it has no value", function()
    local tables = reports.document(input, "-F", "sym,insn_per_cycle").tables
    assert.equal(1, #tables)
    assert.same({ { "parse", 1.5 }, { "wait", 0.25 }, { "lucky", cjson.null } },
      cells(tables[1], "sym", "insn_per_cycle"))
    assert.equal("insn_per_cycle: division by zero", tables[1].rows[3].reason)
  end)

  it("may be a site's, built on another, and may order rows or stand in a formula", function()
    local sorted = support.json(reports.words(input, "-s", "cycles_per_kilo,sym"), { env = env }).tables[1]
    assert.same({ { "wait", 4000 }, { "parse", 666.67 } }, { unpack(cells(sorted, "sym", "cycles_per_kilo"), 1, 2) })
    local layout = support.file("l.yaml",
      "{ group_by: sym, columns: insn_per_cycle, filter: insn_per_cycle > 0, totals: true }")
    assert.equal(0.5, reports.document(input, "--layout", layout).tables[1].totals.insn_per_cycle)
  end)

  it("takes its parameters from --param, which refuses one that no column has", function()
    local function words(...) return reports.words(input, "-F", "sym,cycles_per_kilo", "-S", "wait", ...) end
    local shown = support.json(words("--param", "scale=10"), { env = env }).tables[1]
    assert.same({ { "wait", 40 } }, cells(shown, "sym", "cycles_per_kilo"))
    assert.matches("did you mean 'scale'", support.xperf(words("--param", "scael=10"), { env = env }).stderr)
    assert.matches("no metric here", support.xperf(reports.words(input, "--param", "scale=10")).stderr)
  end)

  it("is a column of diff for each recording", function()
    local after = recording(2)
    local compared = support.json({ "diff", input[1], "-s", "sym", "--fields", "+insn_per_cycle", "-S", "parse",
      input[3], after[3] })
    assert.same({ { 1.5, 3 } }, cells(compared.tables[1], "insn_per_cycle_0", "insn_per_cycle_1"))
  end)

  it("says which events to record when one is missing, and suggests a metric's name", function()
    local plain = reports.of_stacks({ { "main" } }, { events = { "cycles" } })
    assert.matches("has no samples of instructions, which insn_per_cycle needs; record with -e instructions,cycles",
      support.xperf(reports.words(plain, "-F", "sym,insn_per_cycle")).stderr, 1, true)
    assert.matches("did you mean 'insn_per_cycle'?",
      support.xperf(reports.words(plain, "-F", "insn_per_cyle")).stderr, 1, true)
  end)

  it("gives the arithmetic result on a live recording, and in top", function()
    support.need_events()
    -- Every fault of touching fresh pages is a minor one. Sampling each, and every other one, makes the periods equal.
    local events, path = "page-faults/period=1/u,minor-faults/period=2/u", support.path("live.data")
    local workload = { "--", support.workload("counted.c"), "touch", "400" }
    support.ok({ "record", "-e", events, "-o", path, unpack(workload) })
    local flags = { "--fields", "sym,samples,minor_share", "--symbols", "touch" }
    for _, words in ipairs({
      { "report", path, unpack(flags) },
      require("xperf.lists").append({ "top", "-e", events, "-d", "100", unpack(flags) }, workload),
    }) do
      local row = support.json(words, { env = env }).tables[1].rows[1]
      assert.equal(400, row.samples)
      assert.near(100, row.minor_share, 1)
    end
  end)
end)
