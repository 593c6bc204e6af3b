local cjson = require("cjson")
local diffs = require("support.diffs")
local perfdata = require("support.perfdata")
local reports = require("support.reports")
local support = require("support")
local symbols = require("support.symbols")

local cells, recording = reports.cells, diffs.recording

local function first_table(...)
  return support.json({ "diff", ... }).tables[1]
end

local function refused(expected, ...)
  local result = support.xperf({ "diff", ... })
  assert.is_true(result.status == 1 or result.status == 2)
  assert.matches(expected, result.stderr, 1, true)
end

local a, b = recording({ P = 50, Q = 30, R = 15, T = 5 }), recording({ P = 150, Q = 20, S = 20, T = 10 })

describe("diff", function()
  it("shows the same work doubled as twice the cost", function()
    local once, twice = recording({ P = 300, Q = 100 }), recording({ P = 600, Q = 200 })
    assert.same({ { "P", 300000, 600000, 300000, 2, 75, "more" }, { "Q", 100000, 200000, 100000, 2, 25, "more" } },
      cells(first_table(once, twice), "sym", "period_0", "period_1", "change", "ratio", "impact", "verdict"))
    local text = support.ok({ "diff", once, twice }).stdout
    assert.matches("400 us in %S+, 800 us in %S+ %(%+100.0%%%)", text)
    assert.matches("300 us +600 us +%+300 us +2.00x +%+75.00%% +more +app +%[.%] P", text)
  end)

  it("compares cost, whatever the sampling rates", function()
    local rows = first_table(recording({ P = 100 }), recording({ P = 400 }, { period = 250 }))
    assert.same({ { 0, "same" } }, cells(rows, "change", "verdict"))
  end)

  it("ranks noise last, on tiny counts and on large ones", function()
    local rows = first_table(recording({ P = 3000, Q = 100, R = 1 }), recording({ P = 3120, Q = 200, R = 5, S = 2 }))
    assert.same({ { "Q", "more" }, { "P", "noise" }, { "R", "noise" }, { "S", "noise" } },
      cells(rows, "sym", "verdict"))
    assert.near(1000 * math.sqrt(100 + 200), rows.rows[1].error, 1e-6)
  end)

  it("keeps new and vanished rows, and says why a value is missing", function()
    local rows = first_table(a, b)
    assert.same({ { "P", "more" }, { "S", "new" }, { "R", "gone" }, { "Q", "noise" }, { "T", "noise" } },
      cells(rows, "sym", "verdict"))
    assert.same({ cjson.null, "not in " .. a }, { rows.rows[2].ratio, rows.rows[2].reason })
    assert.same({ { "P" }, { "Q" }, { "T" } }, cells(first_table("-b", a, b), "sym"))
    assert.same({ { "P", 25 }, { "S", 10 }, { "T", 0 }, { "R", -15 }, { "Q", -20 } },
      cells(first_table("-c", "delta", a, b), "sym", "delta"))
    assert.same({ { "P", -100000 }, { "Q", -130000 } },
      cells(first_table("-c", "wdiff:5,1", "-S", "P,Q", a, b), "sym", "wdiff"))
  end)

  it("takes more files, ranks by any of them, and has perf's default names", function()
    assert.same({ "R", -15000, 85000 }, cells(first_table("-o", "2", a, b, recording({ P = 50, R = 100 })),
      "sym", "change", "change2")[1])
    local folder = support.folder({ ["perf.data.old"] = support.read(a), ["perf.data"] = support.read(b) })
    assert.equal(100000, support.json({ "diff" }, { cwd = folder }).tables[1].rows[1].change)
    assert.equal(0, support.json({ "diff", a }, { cwd = folder }).tables[1].rows[1].change)
  end)

  it("gives each file its own time range", function()
    -- Samples are a microsecond apart from 3 us, in the order of their names.
    local rows = first_table("--time", "0.000003,0.000012:0.000003,0.000042", a, b)
    assert.same({ { "P", 10, 40 } }, cells(rows, "sym", "samples_0", "samples_1"))
  end)

  it("pairs a renamed and rebuilt program by its functions", function()
    local renamed = recording({ P = 100, Q = 30, S = 40 }, { program = diffs.program("app-v2", "SQP") })
    local document = support.json({ "diff", "-s", "comm,dso,sym", "-d", "app", a, renamed })
    assert.same({ "app", "app", "P", 50, 100 },
      cells(document.tables[1], "comm", "dso", "sym", "samples_0", "samples_1")[1])
    assert.equal(5, #document.tables[1].rows)
    assert.matches("app-v2 in " .. renamed .. " is compared with app", document.quality[1].message, 1, true)
    assert.same({ { "app", 70000 } }, cells(first_table("-s", "dso", a, renamed), "dso", "change"))
    assert.same({ { "code.c", 70000 } }, cells(first_table("-s", "srcfile", a, renamed), "srcfile", "change"))
  end)

  it("keeps different programs, and functions of one name, apart", function()
    local other = recording({ X = 100, Y = 100 }, { program = diffs.program("other", "XY") })
    assert.same({ { "other", "new" }, { "app", "gone" } }, cells(first_table("-s", "dso", a, other), "dso", "verdict"))
    local source = "static void work(void) {} void (*NAME)(void) = work;"
    local binary = symbols.build({ ["x.c"] = source:gsub("NAME", "x"), ["y.c"] = source:gsub("NAME", "y")
      .. "int main(void) {}" }, "gcc x.c y.c -o twins") .. "/twins"
    local addresses = {}
    for _, symbol in ipairs(symbols.listed(binary)) do
      addresses[#addresses + 1] = symbol.name == "work" and symbol.address or nil
    end
    table.sort(addresses)
    local x, y = addresses[1], addresses[2]
    local rows = first_table(symbols.sampled(binary, { x, x, x, y }), symbols.sampled(binary, { y }))
    assert.same({ { "work (x.c)", 3, 0 }, { "work (y.c)", 1, 1 } }, cells(rows, "sym", "samples_0", "samples_1"))
  end)

  it("pairs objects of one name by their paths, or else in the order of those", function()
    -- Each is a folder and the period sampled in its lib.so.
    local function periods(before, after)
      local paths = {}
      for file, objects in ipairs({ before, after }) do
        local description = {}
        for i, object in ipairs(objects) do
          description[i] = { "mmap", start = 4096 * i, size = 4096, path = "/no/" .. object[1] .. "/lib.so" }
          description[#objects + i] = { "sample", ip = 4096 * i, period = object[2] }
        end
        paths[file] = perfdata.write(support.path("objects.data"), description)
      end
      return cells(first_table("-o", "0", paths[1], paths[2]), "period_0", "period_1")
    end
    local both = { { "x", 70 }, { "y", 20 } }
    assert.same({ { 70, 71 }, { 20, 21 } }, periods(both, { { "y", 21 }, { "x", 71 } }))
    assert.same({ { 70, 0 }, { 20, 21 } }, periods(both, { { "y", 21 } }))
    assert.same({ { 70, 71 }, { 20, 21 } }, periods(both, { { "moved/y", 21 }, { "moved/x", 71 } }))
  end)

  it("limits and totals each event's table by itself, in whatever order the recordings have the events", function()
    local function of(events, samples)
      local input = reports.of_stacks(samples, { events = events })
      return input[#input], input[1]
    end
    local before, kernel = of({ "cycles", "faults", "branches" },
      { { "f", period = 8 }, { "g", period = 2 }, { "f", event = 2, period = 30 }, { "g", event = 2, period = 50 } })
    local after = of({ "branches", "faults", "other", "cycles" }, {
      { "f", period = 7 }, { "g", event = 2, period = 90 }, { "f", event = 3 }, { "f", event = 4, period = 9 },
    })
    for count, keys in ipairs({ "sym", "comm, sym" }) do
      local layout = support.file("l.yaml",
        ("{ group_by: [%s], hierarchy: %s, limit: 1, totals: true }"):format(keys, count > 1))
      local found = {}
      for i, tbl in ipairs(support.json({ "diff", "-o", "0", kernel, "--layout", layout, before, after }).tables) do
        local leaf = tbl.rows[#tbl.rows]
        found[i] = { tbl.name, #tbl.rows, leaf.sym, leaf.change, tbl.totals.change }
      end
      assert.same(
        { { "cycles", count, "f", 1, -1 }, { "faults", count, "g", 40, 10 }, { "branches", count, "f", 7, 7 } }, found)
    end
  end)

  it("says so when the events differ", function()
    local function of(...) return recording({ P = 10 }, { events = { ... } }) end
    local faults = of("page-faults")
    refused(("%s has cpu-clock, and %s has page-faults"):format(a, faults), a, faults)
    local document = support.json({ "diff", a, of("page-faults", "cpu-clock:u") })
    assert.same({ 1, "cpu-clock" }, { #document.tables, document.tables[1].name })
    assert.matches("counts only user code", document.quality[1].message)
    assert.matches("^page%-faults in .* is left out", document.quality[2].message)
    assert.equal(1, support.xperf({ "diff", "--strict", a, of("page-faults", "cpu-clock") }).status)
  end)

  it("compares with a recording that has no samples", function()
    assert.same({ "P", "gone" }, cells(first_table(a, recording({})), "sym", "verdict")[1])
    assert.same({ "P", "new" }, cells(first_table(recording({}), a), "sym", "verdict")[1])
  end)

  it("applies a layout's filter, limit and totals after pairing", function()
    local layout = support.file("l.yaml", [[
      group_by: [sym]
      columns: [overhead, { name: twice, formula: 2 * samples }]
      filter: samples >= 20
      limit: 2
      totals: true]])
    local rows = first_table("--layout", layout, "-o", "0", b, a)
    assert.same({ { "P", 300, 100 }, { "Q", 40, 60 } }, cells(rows, "sym", "twice_0", "twice_1"))
    assert.same({ 380, 160, -110000 }, { rows.totals.twice_0, rows.totals.twice_1, rows.totals.change })
    assert.same({ { "P" }, { "Q" } }, cells(first_table("--percent-limit", "20", a, b), "sym"))
  end)

  it("nests keys, and bills callers with --children", function()
    assert.same({ { 1, 100000 }, { 2, 100000 }, { 2, 20000 } },
      { unpack(cells(first_table("-H", a, b), "depth", "change"), 1, 3) })
    local called = { stack = { "T" } }
    local rows = first_table("--children", recording({ P = 50, Q = 50 }, called),
      recording({ P = 150, Q = 100 }, called))
    assert.same({ { "T", 150000 }, { "P", 100000 }, { "Q", 50000 } }, cells(rows, "sym", "change"))
  end)

  it("writes every format, to a file too", function()
    local path = support.path("diff.csv")
    support.ok({ "diff", "--format", "csv", "--output", path, a, b })
    assert.matches("\n50,50,50000,75,150,150000,100000,3,100,[%d.]+,more,app,P", support.read(path))
    assert.matches("| +100 us | 3.00x |", support.ok({ "diff", "--format", "markdown", a, b }).stdout, 1, true)
  end)

  it("names the cause and the cure of a mistake", function()
    refused("record twice, or name two recordings")
    refused("delta", "-c", "delat", a, b)
    refused("wdiff:1,2", "-c", "wdiff:1", a, b)
    refused("the file flag is --output", "-o", "2", a, b)
    refused("needs -c cycles", "--cycles-hist", a, b)
    refused("record with -b", "-c", "cycles", a, b)
    refused("record with -g", "--children", a, b)
    refused("--stream", "--stream", a, b)
  end)
end)

describe("diff -c cycles", function()
  local before = diffs.branches(diffs.BEFORE)

  it("shows the change in each block's average, across a rebuild that moved it", function()
    local rows = first_table("-c", "cycles", before, diffs.branches(diffs.AFTER, diffs.program("app", "SQP")))
    assert.same({ { "P", 64, 59.35, 9, 13, 4 }, { "Q", 48, 24.39, 7, 3, -4 }, { "Q", 16, 16.26, 5, 5, 0 } },
      cells(rows, "sym", "end", "overhead_0", "avg_cycles_0", "avg_cycles_1", "cycles_diff"))
  end)

  it("draws the spread of the cycles", function()
    local row = first_table("-c", "cycles", "--cycles-hist", before, diffs.branches(diffs.AFTER)).rows[1]
    -- 4 4 4 4 10 12 14 21 and 4 4 4 4 11 16 22 41, in eighths of 4 to 41.
    assert.same({ "█▄▂▂····", "█▂▂▂···▂" }, { row.hist_0, row.hist_1 })
    assert.near(math.sqrt((945 - 73 ^ 2 / 8) / 7), row.stddev_0, 1e-9)
  end)

  it("marks unpaired blocks, and refuses a file with no cycles", function()
    local after = diffs.branches({ { 10, 7, last = 56 } })
    assert.same({ { 48, cjson.null, "not in " .. after }, { 56, cjson.null, "not in " .. before } },
      { unpack(cells(first_table("-c", "cycles", before, after), "end", "cycles_diff", "reason"), 3) })
    refused("has no cycle counts", "-c", "cycles", before, diffs.branches({ { 10, 0 } }))
  end)
end)
