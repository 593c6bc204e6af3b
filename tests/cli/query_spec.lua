local cjson = require("cjson")
local diffs = require("support.diffs")
local reports = require("support.reports")
local support = require("support")
local symbols = require("support.symbols")
local xperf = require("xperf")

local cells = reports.cells

-- What `reports.of_stacks` gives, as a path and a query's options.
local function queried(input, spec)
  spec.kallsyms = input[1]:match("=(.*)")
  return input[#input], spec
end

local function rows_of(tbl, ...)
  return cells({ rows = tbl:rows() }, ...)
end

local SERVER = reports.of_stacks({
  { "main;get;read", period = 50, tid = 101, cpu = 0 },
  { "main;get;read", period = 10, tid = 102, cpu = 0 },
  { "main;put;write", period = 30, tid = 102, cpu = 1 },
  { "main;put;read", period = 10, tid = 103, cpu = 1 },
  { "main;put;write", period = 7, event = 2, tid = 102 },
}, { events = { "cycles:u", "cache-misses:u" } })

describe("xperf.query", function()
  local function query(spec) return xperf.query(queried(SERVER, spec)) end

  it("gives the first event's table, with plain rows", function()
    local costs = query({ group_by = { "sym" }, columns = { "overhead", "samples" } })
    assert.same({ { sym = "read", overhead = 70, samples = 3 }, { sym = "write", overhead = 30, samples = 1 } },
      costs:rows())
    assert.same({ "cycles:u", 100 }, { costs.name, costs.event.period })
    local misses = query({ event = "cache-misses", columns = { "sym", "period" } })
    assert.same({ { "write", 7 } }, rows_of(misses, "sym", "period"))
  end)

  it("takes the keys of a section, and the filters", function()
    local spec = { group_by = "sym", columns = { "period" }, order_by = "period", limit = 1, totals = true }
    assert.same({ { "write", 30 } }, rows_of(query(spec), "sym", "period"))
    assert.equal(100, query(spec).totals.period)
    assert.same({ { "read", 60 } }, rows_of(query({ cpu = "0", columns = { "sym", "period" } }), "sym", "period"))
    assert.same({ { "write", 75 }, { "read", 25 } },
      rows_of(query({ where = { caller = "put" }, percentage = "relative" }), "sym", "overhead"))
    assert.same({ { "get", 60 }, { "put", 10 } },
      rows_of(query({ stacks = { focus = "read", hide = "read" } }), "sym", "overhead"))
    assert.same({ "main", 100 }, rows_of(query({ children = true }), "sym", "children")[1])
  end)

  it("gives a table that regroups and joins", function()
    local by_thread = query({ group_by = { "sym", "tid" }, columns = { "period" } })
    assert.same({ { "read", 70 }, { "write", 30 } }, rows_of(by_thread:group("sym"):sort("sym"), "sym", "period"))
    local misses = query({ event = "cache-misses", group_by = "sym", columns = { "period" } })
    assert.same({ { "write", 30, 7 } },
      rows_of(by_thread:join(misses, { on = "sym", keep = "both" }), "sym", "period", "period_other"))
  end)

  it("puts all events in one table when `event` is a key", function()
    assert.same({ { "cycles:u", "read", 70 }, { "cycles:u", "write", 30 }, { "cache-misses:u", "write", 7 } },
      rows_of(query({ group_by = { "event", "sym" }, columns = { "period" } }), "event", "sym", "period"))
  end)

  it("gives an empty table with a note when nothing passes", function()
    local none = query({ comms = "nobody" })
    assert.equal(0, none.count)
    assert.matches("no sample that passes --comms nobody", none.notes[1].message, 1, true)
    assert.equal(0, xperf.query(diffs.recording({})).count)
  end)

  it("names the line of a mistake, and the nearest name", function()
    for spec, message in pairs({
      ['group_by = "smy"'] = "unknown key 'smy'; did you mean 'sym'?",
      ['gruop_by = "sym"'] = "unknown key 'gruop_by'; did you mean 'group_by'?",
      ['event = "cylces:u"'] = "unknown event 'cylces:u'; did you mean 'cycles:u'?",
      ['columns = "tdi.distinct"'] = "unknown key 'tdi'; did you mean 'tid'?",
      ['filter = "smaples > 1"'] = "unknown name 'smaples'; did you mean 'samples'?",
    }) do
      local script = support.file("q.lua", ('require("xperf").query(%q, {\n%s })'):format(SERVER[3], spec))
      assert.matches("q.lua:2: " .. message, support.xperf({ "lua", script }).stderr, 1, true)
    end
  end)
end)

it("the manual's queries run", function()
  local files, page = {}, support.read(support.root .. "/docs/queries.md")
  for text, name in page:gmatch("```lua\n(%-%- ([%w/.]+%.lua).-)```") do files[name] = text end
  files["last.data"] = support.read(diffs.recording({ P = 100, Q = 1 }))
  files["this.data"] = support.read(diffs.recording({ P = 300, Q = 1 }))
  local folder = support.folder(files)
  local options = { cwd = folder, env = { XPERF_PATH = folder } }
  assert.matches("^app\t301\n## Week 12.*| %+200 us |", support.ok({ "lua", "week.lua" }, options).stdout)
  assert.same({ { "P" } }, cells(support.json({ "hot", "-s", "dso,sym", "this.data" }, options).tables[1], "sym"))
end)

it("a layout's title heads every format", function()
  local layout = support.file("l.yaml", "{ title: Week twelve, group_by: sym }")
  for _, format in ipairs({ "text", "csv", "json", "markdown", "html" }) do
    assert.matches("Week twelve", reports.text(SERVER, "--layout", layout, "--format", format))
  end
end)

describe("KEY.distinct", function()
  it("counts a key's values in each row, each once in totals and at each level", function()
    local spec = { group_by = { "cpu", "sym" }, columns = { "tid.distinct", "sym.distinct" }, totals = true }
    local flat = xperf.query(queried(SERVER, spec))
    assert.same({ { 0, "read", 2 }, { 1, "read", 1 }, { 1, "write", 1 } }, rows_of(flat, "cpu", "sym", "tid.distinct"))
    assert.same({ 3, 2 }, { flat.totals["tid.distinct"], flat.totals["sym.distinct"] })
    spec.hierarchy = true
    assert.same({ { 1, 2, 2 }, { 2, 1, 1 }, { 2, 1, 1 }, { 1, 2, 1 }, { 2, 2, 1 } },
      rows_of(xperf.query(queried(SERVER, spec)), "depth", "tid.distinct", "sym.distinct"))
  end)

  it("is a column and an order of report", function()
    assert.same({ { "read", 3 }, { "write", 1 } },
      cells(reports.document(SERVER, "--no-children", "-s", "tid.distinct,sym").tables[1], "sym", "tid.distinct"))
  end)
end)

describe("xperf.samples", function()
  local function periods(spec)
    local found = {}
    for s in xperf.samples(queried(SERVER, spec)) do found[#found + 1] = s.period end
    return found
  end

  it("takes the filters of a query", function()
    assert.same({ 30, 10, 7 }, periods({ where = { caller = "put" } }))
    assert.same({ 10, 30 }, periods({ where = { tid = "102", event = "cycles*" } }))
    assert.same({ 30, 7 }, periods({ where = { sym = "!r*" } }))
    assert.same({ 50, 10 }, periods({ symbol_filter = "ea", cpu = "0" }))
    assert.error_matches(function() periods({ where = { sym_from = "a" } }) end, "no key of single samples")
  end)
end)

describe("comparisons", function()
  local last, this = diffs.recording({ P = 500, Q = 300, R = 100 }), diffs.recording({ P = 900, Q = 100, S = 200 })

  it("are filtered and ordered by their own columns in xperf.diff", function()
    assert.same({ { "P", 400000 }, { "S", 200000 } },
      rows_of(xperf.diff(last, this, { group_by = { "sym" }, filter = "change > 0", limit = 10 }), "sym", "change"))
    assert.same({ { "Q" }, { "R" } }, rows_of(xperf.diff(last, this, { order_by = "change", limit = 2 }), "sym"))
    assert.same({ { "R" } },
      rows_of(xperf.diff(last, this, { filter = function(row) return row.verdict == "gone" end }), "sym"))
  end)

  it("sum the recordings of each side", function()
    local many = { last, last, last, last, last, last }
    assert.same({ { "P", 3000, 1800 } },
      rows_of(xperf.diff(many, { this, this }, { symbols = "P" }), "sym", "samples_0", "samples_1"))
  end)

  it("stand beside plain tables in a layout whose section has a baseline", function()
    local layout = [[
      title: Week 12
      group_by: sym
      sections:
        - { name: costs, limit: 1 }
        - { name: worse, baseline: %s, filter: change > 0 }]]
    for baseline, flags in pairs({ [last] = {}, ["true"] = { "--baseline", last } }) do
      local file = support.file("l.yaml", layout:format(baseline))
      local document = reports.document({ this }, "--layout", file, unpack(flags))
      assert.equal("Week 12", document.title)
      assert.same({ { "P", 75 } }, cells(document.tables[1], "sym", "overhead"))
      assert.same({ { "P", 1.8 }, { "S", cjson.null } }, cells(document.tables[2], "sym", "ratio"))
    end
    local result = support.xperf({ "report", "--layout", support.file("l.yaml", layout:format("true")), this })
    assert.matches("l.yaml:5: .*name the earlier recording with %-%-baseline", result.stderr)
  end)

  it("make the example site's weekly report, in text, Markdown and HTML", function()
    local source = support.read(support.root .. "/examples/site/commands/weekly.lua")
    assert.is_true(select(2, source:gsub("\n", "")) < 40)
    local called = { stack = { "T" } }
    local words = {
      "weekly", diffs.recording({ P = 100, Q = 100 }, called), diffs.recording({ P = 300, Q = 100 }, called),
      "--callers", "P", "--repository", support.folder({ CODEOWNERS = "*.c @shop/core\n", ["code.c"] = "P Q T" }),
    }
    local env = { XPERF_PATH = support.folder({ ["commands/weekly.lua"] = source }) }
    local tables = support.json(words, { env = env }).tables
    assert.same({ { { "@shop/core", 100 } }, { { "app", 100 } }, { { "T", 75 } }, { { "P", 200000 } } }, {
      cells(tables[1], "owner", "overhead"), cells(tables[2], "dso", "overhead"),
      cells(tables[3], "caller", "overhead"), cells(tables[4], "sym", "change"),
    })
    for _, format in ipairs({ "text", "markdown", "html" }) do
      local printed = support.ok({ "weekly", "--format", format, unpack(words, 2) }, { env = env }).stdout
      for _, part in ipairs({ "The week in performance", "@shop/core", "Callers of P", "Regressions", "+200 us" }) do
        assert.matches(part, printed, 1, true)
      end
    end
  end)
end)

describe("a site's key", function()
  local folder = symbols.build({
    ["a.c"] = "static void helper(void) {} void *a = helper;",
    ["b.c"] = "static void helper(void) {} void *b = helper;",
    ["main.c"] = [[
      static inline __attribute__((always_inline)) void db_get(void) { __asm__ volatile(".fill 64,1,0x90"); }
      int main(void) { db_get(); }]],
  }, "gcc -g a.c b.c main.c -o app")
  local program, helpers = folder .. "/app", {}
  for _, symbol in ipairs(symbols.listed(program)) do
    if symbol.name == "helper" then table.insert(helpers, symbol.address) end
  end
  table.sort(helpers)

  local function rows(path, key, text, ...)
    local file = support.file(key, text)
    return cells(reports.document({ path }, "-s", file, ...).tables[1], key:match("%a+"), "samples")
  end

  it("tells namesakes apart, as the shipped one does", function()
    local path = symbols.sampled(program, { helpers[1], helpers[1], helpers[2] })
    local expected = { { "helper (a.c)", 2 }, { "helper (b.c)", 1 } }
    assert.same(expected, rows(path, "own.yaml", "from: sym"))
    assert.same(expected, rows(path, "own.lua", 'return { from = "frame", value = function(f) return f.sym end }'))
  end)

  it("matches inlined calls by its rules", function()
    local path = symbols.sampled(program, { symbols.listed(program).main.address + 32, helpers[1] })
    assert.same({ { "other", 1 }, { "read", 1 } },
      rows(path, "kind.yaml", 'from: stack\nrules: [{ match: "*_get", value: read }]'))
  end)

  it("makes one row of stacks that print alike", function()
    local path = symbols.sampled(program, { helpers[1], helpers[1] + 1 })
    assert.same({ { "helper", 2 } }, rows(path, "whole.yaml", "from: stack"))
  end)

  it("keeps its argument in --where", function()
    local env = { XPERF_PATH = support.folder({ ["keys/through.lua"] = [[
      return { from = "stack", argument = "none", value = function(stack, name)
        return tostring(stack):find(name, 1, true) and "yes" or "no"
      end }]] }) }
    local words = reports.words(SERVER, "--no-children", "-s", "through=get", "--where", "through=yes")
    assert.same({ { "yes", 60 } }, cells(support.json(words, { env = env }).tables[1], "through", "overhead"))
  end)

  it("and a layout fail at a mistyped field, with its line and the nearest name", function()
    for _, case in ipairs({
      { "-s", 'return { from = "sym",\n value = function(sym) return sym.nmae end }', "'nmae'; did you mean 'name'?" },
      { "-s", 'return { from = "thread",\n value = function(t) return t.cmom end }', "'cmom'; did you mean 'comm'?" },
      { "-s", 'return { from = "recording",\n field = "hots" }', "'hots'; did you mean 'host'?" },
      { "-s", 'return { from = "sym",\n value = function(sym) return string.rep(sym.name) end }', "bad argument" },
      { "--layout", 'return { group_by = "sym", columns = "self",\n filter = function(row) return row.sampels end }',
        "'sampels'; did you mean 'samples'?" },
    }) do
      local result = support.xperf(reports.words(SERVER, case[1], support.file("m.lua", case[2])))
      assert.equal(1, result.status)
      assert.matches("m%.lua:2: ", result.stderr)
      assert.matches(case[3], result.stderr, 1, true)
    end
  end)
end)
