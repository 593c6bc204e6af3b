local cjson = require("cjson")
local reports = require("support.reports")
local support = require("support")

describe("layouts and keys", function()
  local input, site

  setup(function()
    input = reports.of_stacks({
      { "main;handle_get;net_read", period = 60, tid = 101, time = 1.00e9 },
      { "main;handle_get;net_write", period = 20, tid = 102, time = 1.05e9 },
      { "main;handle_put;db_write", period = 10, tid = 102, time = 1.25e9 },
      { "main;handle_put;db_write", period = 10, time = 1.26e9 },
      { "main;handle_get;net_read", period = 3, event = 2, time = 1.27e9 },
      { "main;idle", period = 4, event = 2, time = 1.28e9 },
    }, {
      events = { "instructions:u", "cache-misses:u" },
      { "comm", tid = 101, comm = "worker-1", time = 3 }, { "comm", tid = 102, comm = "worker-12", time = 4 },
    })
    site = support.folder({
      ["keys/area.lua"] = [[
        return require("xperf").sort_key {
          from = "sym",
          value = function(sym)
            io.stderr:write(sym.name, "\n")
            return sym.name:match("^(%w+)_")
          end,
        }]],
      ["keys/request.yaml"] = [[
        from: stack
        rules:
          - { match: "*_get", value: read }
          - { match: ["*_put"], value: write }]],
      ["keys/size.lua"] = [[return { from = "sample",
        value = function(s, least) return s.period >= tonumber(least) end }]],
    })
  end)

  local function run(...)
    return support.xperf(reports.words(input, "--format=json", ...), { env = { XPERF_PATH = site } })
  end

  local function tables(...)
    local result = run(...)
    assert.equal(0, result.status, result.stderr)
    return cjson.decode(result.stdout).tables
  end

  local function with_layout(name, text, ...)
    return tables("--layout", support.file(name, text), ...)
  end

  it("calls a key once for each distinct symbol", function()
    assert.same({ { "net", 80 }, { "db", 20 } }, reports.cells(tables("-F", "overhead,area")[1], "area", "overhead"))
    local calls = {}
    for name in run("-F", "overhead,area").stderr:gmatch("[^\n]+") do calls[#calls + 1] = name end
    table.sort(calls)
    assert.same({ "db_write", "idle", "net_read", "net_write" }, calls)
  end)

  it("gives a key from symbols its callers' totals too", function()
    assert.same({ { "handle", 100 }, { "other", 100 }, { "net", 80 }, { "db", 20 } },
      reports.cells(tables("-s", "area")[1], "area", "children"))
  end)

  it("takes keys from stacks, samples, threads and time", function()
    local function by(word) return reports.cells(tables("-F", "period," .. word)[1], word:match("%a+"), "period") end
    assert.same({ { "read", 80 }, { "write", 20 } }, by("request"))
    assert.same({ { "true", 80 }, { "false", 20 } }, by("size=20"))
    assert.same({ { "worker", 90 }, { "app", 10 } }, by("pool"))
    -- The recording begins at its first record, 1 ns in.
    assert.same({ { 0.8e9, 80 }, { 1.2e9, 20 } }, by("slice=400ms"))
  end)

  it("filters by a key module", function()
    assert.same({ { "db_write", 20 } },
      reports.cells(tables("-F", "overhead,sym", "--where", "request=write")[1], "sym", "overhead"))
  end)

  it("computes formulas, filters, orders, limits and totals", function()
    local tbl = with_layout("l.yaml", [[
      group_by: [area, sym]
      columns:
        - overhead
        - { name: per_hit, title: Per hit, formula: period / samples }
      event: instructions*
      filter: overhead < 50
      order_by: per_hit
      limit: 1
      totals: true
    ]])[1]
    assert.same({ { area = "db", sym = "db_write", overhead = 20, per_hit = 10 } }, tbl.rows)
    assert.same({ "total", 40 }, { tbl.totals.area, tbl.totals.overhead })
    assert.near(40 / 3, tbl.totals.per_hit, 1e-9)
  end)

  it("shares, limits, totals and nests each event's rows by themselves", function()
    local layout = "{ group_by: [pool, sym], columns: [period, { name: part, share_of: samples }], totals: true, %s }"
    local made = with_layout("l.yaml", layout:format("limit: 1"))
    assert.same({ { { "net_read", 60, 25 } }, { { "idle", 4, 50 } } },
      { reports.cells(made[1], "sym", "period", "part"), reports.cells(made[2], "sym", "period", "part") })
    assert.same({ 100, 7 }, { made[1].totals.period, made[2].totals.period })
    made = with_layout("l.yaml", layout:format("hierarchy: true"))
    assert.same({ { 1, 90 }, { 2, 60 }, { 2, 20 }, { 2, 10 }, { 1, 10 }, { 2, 10 } },
      reports.cells(made[1], "depth", "period"))
    assert.same({ { 1, 7 }, { 2, 4 }, { 2, 3 } }, reports.cells(made[2], "depth", "period"))
  end)

  it("limits the rows under each parent of a hierarchy", function()
    local layout = "{ group_by: [area, tid], columns: [period], order_by: period, limit: %d }"
    local function nested(limit)
      return reports.cells(with_layout("l.yaml", layout:format(limit), "-H")[1], "depth", "period")
    end
    assert.same({ { 1, 20 }, { 2, 10 }, { 2, 10 }, { 1, 80 }, { 2, 20 }, { 2, 60 } }, nested(2))
    assert.same({ { 1, 20 }, { 2, 10 } }, nested(1))
  end)

  it("totals children by the stacks that pass through any row, each once", function()
    local function total(...)
      local layout = "{ group_by: sym, columns: [children, overhead], totals: true }"
      local totals = with_layout("l.yaml", layout, ...)[1].totals
      return { totals.children, totals.overhead }
    end
    assert.same({ 80, 0 }, total("-S", "handle_get"))
    assert.same({ 80, 60 }, total("-S", "handle_get,net_read"))
    assert.same({ 80, 60 }, total("-S", "handle_put,net_read"))
    assert.same({ 100, 100 }, total())
  end)

  it("gives a key's default where its value is NaN", function()
    for _, from in ipairs({ "sym", "thread", "sample" }) do
      local key = support.file("nan.lua", ("return { from = %q, value = function() return 0 / 0 end }"):format(from))
      assert.same({ { "other", 100 } }, reports.cells(tables("-F", "overhead," .. key)[1], "nan", "overhead"))
    end
  end)

  it("computes across events, with no value and a reason where the divisor is zero", function()
    local made = with_layout("l.yaml", [[
      group_by: sym
      events: { misses: cache-misses }
      columns: [{ name: mpki, formula: 1000 * misses / instructions }, misses.samples]
      order_by: [-mpki, sym]
    ]])
    assert.equal(1, #made)
    assert.same({ { "net_read", 50, 1 }, { "db_write", 0, 0 }, { "net_write", 0, 0 }, { "idle", cjson.null, 1 } },
      reports.cells(made[1], "sym", "mpki", "misses.samples"))
    assert.equal("mpki: division by zero", made[1].rows[4].reason)
  end)

  it("has several sections, which take the layout's other keys as defaults", function()
    local made = with_layout("l.yaml", [[
      columns: [period]
      event: instructions*
      sections:
        - { name: pools, group_by: pool }
        - { name: writes, group_by: sym, where: { sym: '*_write', pool: '!app' } }
    ]])
    assert.same({ "pools", "writes" }, { made[1].name, made[2].name })
    assert.same({ { "net_write", 20 }, { "db_write", 10 } }, reports.cells(made[2], "sym", "period"))
  end)

  it("lets Lua compute and render cells, or the whole page", function()
    local layout = [[return require("xperf").layout {
      group_by = { "sym" }, event = "instructions*", limit = 1,
      columns = {
        { name = "overhead", render = function(share) return ("#"):rep(share / 20) end },
        { name = "object", value = function(row) return row.keys.sym.dso.name end },
      },%s }]]
    local function text(rest) return reports.text(input, "--layout", support.file("l.lua", layout:format(rest))) end
    assert.matches("###  [kernel.kallsyms]  [k] net_read\n", text(""), 1, true)
    assert.equal("net_read!\n", text([[render = function(tables) return tables[1].rows[1].sym .. "!\n" end]]))
    assert.equal("1", text([[render = function(tables) return #require("xperf.maps").copy(tables[1]).rows end]]))
  end)

  it("runs every module in the manual", function()
    local files, page = {}, support.read(support.root .. "/docs/layouts.md")
    for text, name in page:gmatch("```%l+\n([#-]+ (%l+/[%w.]+).-)```") do files[name] = text end
    local env = { XPERF_PATH = support.folder(files) }
    local function rows(...) return support.json(reports.words(input, ...), { env = env }).tables[1] end
    assert.same({ { "read", 80 }, { "write", 20 } },
      reports.cells(rows("-s", "request", "--where", "area=net,db"), "request", "overhead"))
    assert.same({ "net", "net_read", 60 }, reports.cells(rows("--layout=areas"), "area", "sym", "per_hit")[1])
    assert.same({ "net_read", 50 }, reports.cells(rows("--layout=misses"), "sym", "mpki")[2])
    assert.matches(("#"):rep(50), support.ok(reports.words(input, "--layout=bars"), { env = env }).stdout)
  end)

  it("is listed with its description, beside the built-in keys", function()
    local own = support.folder({
      ["keys/dso.yaml"] = "about: Ours\nfrom: dso", ["keys/broken.yaml"] = "from: nothing",
      ["layouts/mine.yaml"] = "about: Mine",
    })
    local document = support.json({ "list", "keys", "layouts" }, { env = { XPERF_PATH = own } })
    local about = {}
    for _, tbl in ipairs(document.tables) do
      for _, row in ipairs(tbl.rows) do about[row.key or row.layout] = row.about end
    end
    assert.same({ "Ours", "Mine", "The CPU" }, { about.dso, about.mine, about.cpu })
    assert.matches("skipped a key: .*broken.yaml:1", document.quality[1].message)
    assert.matches("unknown key 'nosuch'; 'xperf list keys' shows them", run("-s", "nosuch").stderr, 1, true)
  end)

  it("names the line of a mistake", function()
    for text, message in pairs({
      ["about: x\ngroup_by: [comm,\n  smy]"] = "l.yaml:3: unknown key 'smy'; did you mean 'sym'?",
      ["columns:\n- overhead\n- { name: x, formula: perod / 2 }"] =
        "l.yaml:3: unknown name 'perod'; did you mean 'period'?",
      ["columns: [ovrehead]"] = "l.yaml:1: unknown column 'ovrehead'; did you mean 'overhead'?",
      ["\nevents: { c: cycles }\ncolumns: [c]"] = "l.yaml:2: the recording has no event 'cycles'",
      ["\n\nlimit: many"] = "l.yaml:3: 'limit' must be a whole number",
    }) do
      local result = run("--layout", support.file("l.yaml", text))
      assert.equal(1, result.status)
      assert.matches(message, result.stderr, 1, true)
    end
    local broken = support.file("k.lua", "return { from = 'sym',\n value = function(sym) return sym.nme:upper() end }")
    assert.matches("^" .. broken:gsub("%p", "%%%0") .. ":2: unknown field of a symbol 'nme'; did you mean 'name'",
      run("-s", broken).stderr)
  end)
end)

describe("shipped keys", function()
  local function values(name, subjects)
    local key, results = require("xperf.module.loader").load("keys", name), {}
    for i, subject in ipairs(subjects) do
      subject = name == "pool" and subject or { name = subject, known = true }
      results[i] = key.value(subject, key.argument) or key.default
    end
    return results
  end

  it("fold numbered threads into pools", function()
    assert.same({ "worker", "pool-thread", "GC Thread", "kworker", "C2 CompilerThre", "12" },
      values("pool", { "worker-7", "pool-2-thread-11", "GC Thread#0", "kworker/3:1-events", "C2 CompilerThre", "12" }))
  end)

  it("find C++ namespaces and Rust crates", function()
    assert.same({ "std", "app", "(global)", "serde", "core", "app", "{anonymous}", "operators" }, values("namespace", {
      "std::vector<app::Row>::push_back", "void app::run<std::string>", "main",
      "<serde::de::X as core::fmt::Debug>::fmt", "core::ptr::drop_in_place<alloc::string::String>",
      "app::Key::operator<", "(anonymous namespace)::helper", "operators::join",
    }))
  end)

  it("group by a tracepoint's field, and sum one", function()
    support.need_tracepoints()
    local path = support.path("writes.data")
    support.ok({ "record", "-e", "syscalls:sys_enter_write", "-o", path, "--", "sh", "-c",
      "dd if=/dev/zero of=/dev/null bs=77 count=30 status=none;"
        .. "dd if=/dev/zero of=/dev/null bs=5 count=4 status=none" })
    assert.same({ { 77, 30, 2310 }, { 5, 4, 20 } }, reports.cells(
      reports.document({ "-i", path }, "-F", "samples,fields.count.sum,field=count").tables[1],
      "count", "samples", "fields.count.sum"))
    assert.same({ { 1, 34 } }, reports.cells(reports.document({ "-i", path }, "-s", "fd").tables[1], "fd", "samples"))
    local hottest = reports.document({ "-i", path }, "-s", "trace").tables[1].rows[1]
    assert.equal(30, hottest.samples)
    assert.is_truthy(hottest.trace:find("count: 0x0*4d") or hottest.trace:find("count=77")) -- kernels differ
  end)
end)
