-- A hybrid CPU's recording has each event once for each type of core. It is still one profile of the whole program.
local diffs = require("support.diffs")
local hardware = require("support.hardware")
local perfdata = require("support.perfdata")
local reports = require("support.reports")
local support = require("support")

local cells = reports.cells

-- P has 30 on the large cores and 10 on the small ones, and Q has 60 on the small ones.
local function recording(events)
  local program = diffs.program("app")
  local description = { events = events, { "comm", comm = "app" }, program.mapping }
  for _, sample in ipairs({ { "P", 1, 30 }, { "P", 2, 10 }, { "Q", 2, 60 } }) do
    local event = math.min(sample[2], #events)
    table.insert(description, { "sample", ip = program.at[sample[1]].address + 8, event = event, period = sample[3] })
  end
  return perfdata.write(support.path("hybrid.data"), description)
end

describe("a hybrid CPU's recording", function()
  local path = recording({ "cpu_core/cycles/P", "cpu_atom/cycles/P" })

  it("is one table, with the type of core as a key", function()
    local tables = reports.document({ path }, "-s", "sym").tables
    assert.same({ 1, "cycles:P" }, { #tables, tables[1].name })
    assert.same({ { "Q", 60 }, { "P", 40 } }, cells(tables[1], "sym", "overhead"))
    assert.same({ { "cpu_atom", "Q", 60 }, { "cpu_core", "P", 30 }, { "cpu_atom", "P", 10 } },
      cells(reports.document({ path }, "-s", "core_type,sym").tables[1], "core_type", "sym", "overhead"))
    assert.same({ { "P", 30 } },
      cells(reports.document({ path }, "--where", "core_type=cpu_core").tables[1], "sym", "overhead"))
  end)

  it("is one table on Arm, and where the modifiers stand inside the slashes", function()
    for _, events in ipairs({
      { "armv8_cortex_a76/cycles/", "armv8_cortex_a55/cycles/" }, { "cpu_core/cycles:ppp/", "cpu_atom/cycles:ppp/" },
    }) do
      assert.equal(1, #reports.document({ recording(events) }).tables)
    end
  end)

  it("keeps raw codes and different events apart", function()
    for _, events in ipairs({
      { "cpu_core/event=0x3c/", "cpu_atom/event=0x3c/" }, { "cpu_core/cycles/", "cpu_atom/instructions/" },
    }) do
      assert.equal(2, #reports.document({ recording(events) }).tables)
    end
  end)

  it("is whole in exports, unless --event names a type of core", function()
    local result = support.ok({ "report", "--format", "folded", path })
    assert.same({ "app;P 40\napp;Q 60\n", "" }, { result.stdout, result.stderr })
    assert.equal("cpu_atom;P 10\ncpu_atom;Q 60\ncpu_core;P 30\n",
      reports.text({ path }, "--format", "folded", "-s", "core_type"))
    assert.equal("app;P 30\n", reports.text({ path }, "--format", "folded", "--event", "cpu_core/cycles/"))
  end)

  it("is whole in annotate", function()
    local tables, period = support.json({ "annotate", "-i", path, "P" }).tables, 0
    for _, row in ipairs(tables[1].rows) do period = period + row.period end
    assert.same({ 1, 40 }, { #tables, period })
  end)

  it("compares with one from another kind of CPU", function()
    local document = support.json({ "diff", "-s", "sym", recording({ "cycles:P" }), path })
    assert.same({ {}, 1 }, { document.quality, #document.tables })
    assert.same({ { "Q", 60, 60 }, { "P", 40, 40 } }, cells(document.tables[1], "sym", "period_0", "period_1"))
  end)

  it("has all the samples of the public one in one table", function()
    local public = support.shared("corpus/x86-hybrid-5.15.data")
    local counted = select(2, support.must({ "perf", "script", "-f", "-F", "tid", "-i", public }).stdout:gsub("\n", ""))
    local tables = reports.document({ public }, "-F", "samples").tables
    assert.same({ 1, counted }, { #tables, tables[1].rows[1].samples })
  end)
end)

it("record and top, with no flags on a made-up hybrid CPU, give one table of both types of core", function()
  support.need_events()
  local env, path = hardware.env("hybrid", "any"), support.path("default.data")
  local busy = "taskset -c $cpu timeout 0.1 sh -c 'while :; do :; done'"
  local workload = { "--", "sh", "-c", ("for cpu in 0 1; do %s; done; true"):format(busy) }
  support.ok({ "record", "-o", path, unpack(workload) }, { env = env })
  local top = { "top", "-s", "core_type", "-d", "100", unpack(workload) }
  for _, words in ipairs({ { "report", "-s", "core_type", path }, top }) do
    local tables = support.json(words, { env = env }).tables
    assert.same({ 1, 2 }, { #tables, #tables[1].rows })
  end
end)
