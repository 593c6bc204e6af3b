local cjson = require("cjson")
local perfdata = require("support.perfdata")
local reports = require("support.reports")
local support = require("support")

local function first(input, ...)
  return reports.document(input, ...).tables[1]
end

describe("report on stacks", function()
  local input
  setup(function()
    input = reports.of_stacks({
      { "main;parse;parse;scan", period = 50, cpu = 0, time = 1e9 },
      { "main;parse", period = 10, cpu = 0, time = 2e9 },
      { "main;emit;scan", period = 30, cpu = 1, time = 3e9, pid = 200 },
      { "main;emit", period = 10, cpu = 1, time = 4e9, pid = 200 },
    }, { { "comm", pid = 200, comm = "other", time = 3 } })
  end)

  it("bills callers for their callees, and recursion once", function()
    assert.same({ { "main", 100, 0 }, { "scan", 80, 80 }, { "parse", 60, 10 }, { "emit", 40, 10 } },
      reports.cells(first(input, "-s", "sym"), "sym", "children", "overhead"))
    assert.same({ { "scan", 80, 2 }, { "emit", 10, 1 }, { "parse", 10, 1 } },
      reports.cells(first(input, "-s", "sym", "--no-children"), "sym", "overhead", "samples"))
  end)

  it("bills no frame beyond --max-stack, and so no caller for 0", function()
    local function totals(depth)
      return reports.cells(first(input, "-s", "sym", "--max-stack", depth), "sym", "children")
    end
    assert.same({ { "scan", 80 }, { "parse", 60 }, { "emit", 40 }, { "main", 20 } }, totals("2"))
    assert.same({ { "scan", 80 }, { "emit", 10 }, { "parse", 10 } }, totals("0"))
  end)

  it("draws callees under a caller, and callers under a leaf", function()
    assert.matches(table.concat({
      "[k] main", "          |--60.00%--parse", "          |  `--50.00%--parse", "          |     scan",
      "          `--40.00%--emit", "             `--30.00%--scan", "",
    }, "\n"), reports.text(input, "-s", "sym"), 1, true)
    local callers = table.concat({
      "[k] scan", "          |--62.50%--parse", "          |  parse", "          |  main",
      "          `--37.50%--emit", "             main", "",
    }, "\n")
    assert.matches(callers, reports.text(input, "-s", "sym", "--no-children", "-g", "fractal"), 1, true)
    assert.matches(callers, reports.text(input, "-s", "sym", "-g", "fractal,callee"), 1, true)
  end)

  it("shortens a graph's long names on a terminal, and prints flat stacks a frame to a line", function()
    local long = "store::Table<" .. ("Key,"):rep(30) .. "Value>::insert"
    local own = reports.of_stacks({ { "main;" .. long .. ";leaf", period = 3 }, { "main;leaf" } })
    local command = ("stty cols 80 rows 24; PAGER=cat NO_COLOR=1 %s report --stdio -s comm %s")
      :format(support.program, table.concat(own, " "))
    assert.matches("|--75.00%--store::Table<…>::insert\r\n",
      support.must({ "script", "-qec", command, "/dev/null" }).stdout, 1, true)
    local flat = reports.text(own, "-s", "comm", "--no-children", "-g", "flat,0,1"):gsub(" +", " ")
    assert.matches("app\n 75.00%\n leaf\n " .. long .. "\n main\n\n", flat, 1, true)
    assert.not_matches("25.00", flat)
  end)

  it("prints folded stacks above a threshold, by period or count", function()
    local printed = reports.text(input, "-s", "comm", "--no-children", "-g", "folded,20,caller,period")
    assert.matches("app\n50 main;parse;parse;scan\n[^\n]*other\n30 main;emit;scan\n$", printed)
    assert.matches("\n1 scan;emit;main\n", reports.text(input, "-s", "sym", "--no-children", "-g", "folded,count"))
  end)

  it("goes by the sampled address, with no children totals", function()
    assert.same({ { "0x81000208", 80 }, { "0x81000108", 10 }, { "0x81000308", 10 } },
      reports.cells(first(input, "-s", "addr"), "addr", "overhead"))
    assert.is_nil(first(input, "-s", "sym,addr").rows[1].children)
    assert.matches("use 'symoff'", support.xperf(reports.words(input, "-s", "addr", "--children")).stderr, 1, true)
  end)

  it("names and indents the levels of a hierarchy under -t", function()
    assert.equal("60.00%,app\n   50.00%,[k] scan\n   10.00%,[k] parse\n40.00%,other\n   30.00%,[k] scan\n"
      .. "   10.00%,[k] emit\n\n", reports.text(input, "-H", "-t", ",", "-q", "-s", "comm,sym", "-g", "none"))
  end)

  it("drops a symbol that a filter pins from -t", function()
    assert.matches("^# symbol: emit\n.*# Period,Command\n10,other\n",
      reports.text(input, "-t", ",", "-F", "period,sym,comm", "-S", "emit", "-g", "none"))
  end)

  it("says which filters left nothing, and what there is", function()
    for flags, said in pairs({
      ["--time 7,8"] = "passes --time 7,8; its samples run from 1.000000 to 4.000000",
      ["--time 1.5,1.6"] = "passes --time 1.5,1.6;",
      ["--cpu 9"] = "passes --cpu 9; 'xperf report -s cpu' shows what there is",
      ["--comms app --dsos none"] = "passes --comms app and --dsos none; 'xperf report -s comm,dso'",
    }) do
      for _, command in ipairs({ "report", "annotate", "script" }) do
        local words = reports.words(input, "--strict", unpack(require("xperf.lists").words(flags)))
        words[1] = command
        local result = support.xperf(words)
        assert.matches(said, result.stderr, 1, true)
        assert.not_equal(0, result.status)
      end
    end
    assert.same({}, reports.document(input, "-S", "main").quality)
    assert.matches("no function reaches --percent-limit 90; the largest share is 80.00%",
      support.ok({ "annotate", "--percent-limit", "90", unpack(input) }).stderr, 1, true)
  end)

  it("puts call graphs in JSON when they are asked for", function()
    local branch = first(input, "-s", "sym", "-g").rows[1].callgraph[1]
    assert.same({ "parse", 60, "parse", 50 },
      { branch.name, branch.overhead, branch.branches[1].name, branch.branches[1].period })
  end)

  it("nests keys with --hierarchy", function()
    assert.same({ { 1, "app", 60 }, { 2, "app", 50 }, { 2, "app", 10 }, { 1, "other", 40 }, { 2, "other", 30 },
      { 2, "other", 10 } }, reports.cells(first(input, "-H", "-s", "comm,sym"), "depth", "comm", "overhead"))
    assert.matches("40.00%%  other\n +30.00%%    %[k%] scan\n",
      reports.text(input, "-H", "-s", "comm,sym", "-g", "none"))
  end)

  it("filters, with shares of everything unless they are relative", function()
    local function shares(...) return reports.cells(first(input, "-F", "overhead,sym", ...), "sym", "overhead") end
    local other = { { "scan", 30 }, { "emit", 10 } }
    for _, filter in ipairs({ "--comms=other", "--pid=200", "--tid=200", "--where=comm=!a*" }) do
      assert.same(other, shares(filter))
    end
    for _, filter in ipairs({ "-C1", "--time=2.5,", "--time=50%-100%" }) do
      assert.same({ { "scan", 75 }, { "emit", 25 } }, shares(filter))
    end
    assert.same({ { "scan", 75 }, { "emit", 25 } }, shares("--comms=other", "--percentage=relative"))
    assert.same({ { "scan", 80 } }, shares("--percent-limit=11"))
    assert.same({}, shares("--dsos=libc.so.6"))
    assert.same({ { "parse", 60, 10 } },
      reports.cells(first(input, "-s", "sym", "-S", "parse"), "sym", "children", "overhead"))
  end)

  it("keeps relative children totals within the whole", function()
    -- Of the 20 that fell in these two themselves, each has 10.
    assert.same({ { "emit", 50, 50 }, { "parse", 50, 50 } }, reports.cells(
      first(input, "-s", "sym", "-S", "parse,emit", "--percentage=relative"), "sym", "children", "overhead"))
  end)

  it("names the functions in a graph of source lines, although they have none", function()
    assert.matches("%-%-50.00%%%-%-parse\n +scan\n", reports.text(input, "-g", "srcline"))
  end)

  it("adds to the layout's columns and keys after a plus sign", function()
    assert.matches("^#[^\n]*\nChildren +Self +Period +Command +Shared Object +Symbol +CPU\n",
      reports.text(input, "-g", "none", "-F", "+period", "-s", "+cpu"))
  end)

  it("lists slices of time in turn", function()
    assert.same({ { 1, 50 }, { 2, 10 }, { 3, 30 }, { 4, 10 } },
      reports.cells(first(input, "--no-children", "-s", "time=1s"), "time", "overhead"))
  end)

  it("counts records with --stats", function()
    assert.matches("SAMPLE events: +4\n", reports.text(input, "--stats"))
    for _, pipe in ipairs({ false, true }) do
      local two = perfdata.write(support.path("two.data"), {
        pipe = pipe, events = { "cycles", "instructions", "branches" },
        { "sample", event = 2 }, { "sample", event = 1 }, { "sample", event = 2 }, { "sample", event = 2 },
      })
      assert.matches("cycles +1\ninstructions +3\nbranches +0\n", reports.text({ "-i", two }, "--stats"))
      assert.matches("leave out %-%-pid", support.xperf({ "report", "--stats", "--pid=1", "-i", two }).stderr)
    end
    local foreign = perfdata.write(support.path("foreign.data"), {
      { "record", type = 32769, body = "" }, { "record", type = 32770, body = "" }, { "record", type = 99, body = "" },
    })
    assert.matches("type 99 events: +1\nOTHER events: +2\n", reports.text({ "-i", foreign }, "--stats"))
  end)

  it("refuses what it lacks by name, and suggests what was meant", function()
    for words, message in pairs({
      ["--gtk"] = "perf's --gtk is not supported", ["--sort=smy"] = "unknown key 'smy'; did you mean 'sym'?",
      ["--layout=defualt"] = "did you mean 'default'?", ["--total-cycles"] = "record with -b",
      ["--hierachy"] = "did you mean --hierarchy?", ["--time=x"] = "--time needs START,STOP",
    }) do
      local result = support.xperf(reports.words(input, words))
      assert.is_true(result.status > 0)
      assert.matches(message, result.stderr, 1, true)
    end
  end)
end)

it("rows with one label and one cost go by their objects, in whatever order they were sampled", function()
  for _, sequence in ipairs({ { 1, 2, 3 }, { 3, 1, 2 } }) do
    local description = {}
    for i, name in ipairs({ "a", "b", "c" }) do
      description[i] = { "mmap", start = 4096 * i, size = 4096, path = "/no/" .. name }
      description[3 + i] = { "sample", ip = 4096 * sequence[i], period = 1 }
    end
    local shown = reports.text({ perfdata.write(support.path("ties.data"), description) }, "-s", "sym")
    assert.matches("unknown%] in a\n.*unknown%] in b\n.*unknown%] in c\n", shown)
  end
end)

describe("report on several events", function()
  local function input(features)
    return reports.of_stacks({ { "a", period = 30 }, { "b", period = 10 }, { "b", period = 5, event = 2 } },
      { events = { "cycles", "cache-misses" }, sample = "ip tid time period", features = features })
  end

  it("has a table for each", function()
    local tables = reports.document(input(), "-s", "sym").tables
    assert.same({ "cycles", "cache-misses" }, { tables[1].name, tables[2].name })
    assert.same({ { "b", 100 } }, reports.cells(tables[2], "sym", "overhead"))
  end)

  it("aligns each table to its own rows", function()
    local wide_first = reports.of_stacks({ { "a_long_name", period = 3 }, { "b" }, { "b", event = 2 } },
      { events = { "cycles", "cache-misses" }, sample = "ip tid time period" })
    assert.equal("  75.00%  [k] a_long_name  app\n  25.00%  [k] b            app\n\n 100.00%  [k] b   app\n",
      reports.text(wide_first, "-q", "-s", "sym,comm"))
  end)

  it("puts a group side by side", function()
    local grouped = input({ groups = { { name = "g", leader = 1, members = 2 } } })
    assert.same({ { "a", 75, 0 }, { "b", 25, 100 } },
      reports.cells(first(grouped, "-s", "sym"), "sym", "overhead", "overhead:cache-misses"))
    assert.matches("\n25.00% 100.00%,[k] b\n", reports.text(grouped, "-t,", "-s", "sym"), 1, true)
    assert.equal(2, #reports.document(grouped, "--no-group").tables)
  end)
end)

describe("weights", function()
  local input
  setup(function()
    local samples = { { "A", period = 100, weights = { 20, 4, 3 } }, { "B", weights = { 60, 9, 7 } } }
    for _ = 1, 9 do samples[#samples + 1] = { "A", weights = { 10, 2, 1 } } end
    input = reports.of_stacks(samples, { sample = "ip tid time period weights addr data_src" })
  end)

  it("are averages over samples, in which the period plays no part", function()
    assert.matches("\n99.09%|11.0|2.2|1.2|[k] A\n0.91%|60.0|9.0|7.0|[k] B\n",
      reports.text(input, "-t|", "-F", "overhead,weight1,weight2,weight3,sym"), 1, true)
    assert.same({ { 60, 9, 7 }, { 11, 2.2, 1.2 } },
      reports.cells(first(input, "-F", "weight,ins_lat,retire_lat,sym"), "weight", "ins_lat", "retire_lat"))
  end)

  it("sort by the value shown, and do not split rows", function()
    assert.same({ { "B", 60 }, { "A", 11 } }, reports.cells(first(input, "-s", "weight1,sym"), "sym", "weight1"))
  end)

  it("split rows under perf's other names", function()
    assert.same({ { 20, 20 }, { 90, 10 }, { 60, 60 } },
      reports.cells(first(input, "-s", "weight,local_weight"), "weight", "local_weight"))
  end)

  it("have extremes and percentiles", function()
    local row = first(input, "-F", "overhead,weight1.min,weight1.max,weight1.p50,weight2.sum,sym").rows[1]
    assert.same({ 10, 20, 22 }, { row["weight1.min"], row["weight1.max"], row["weight2.sum"] })
    assert.near(10, row["weight1.p50"], 0.1)
  end)

  it("are the cost in --mem-mode", function()
    assert.same({ { "A", 64.71, 11 }, { "B", 35.29, 60 } },
      reports.cells(first(input, "--mem-mode"), "sym", "overhead", "weight1"))
    for _, flag in ipairs({ "--sort=sym", "--layout=default" }) do
      assert.same({ { "A", 64.71 }, { "B", 35.29 } },
        reports.cells(first(input, "--mem-mode", flag), "sym", "overhead"))
    end
  end)
end)

describe("report on branches", function()
  local input
  setup(function()
    local at, mapping, symbols = reports.kernel({ "A", "B", "C", "sampled" })
    local description = { sample = "ip tid time period callchain branches", mapping }
    for _, taken in ipairs({ "AB AB AB AB", "BC BC", "CA", "A?" }) do
      local branches = {}
      for from, to in taken:gmatch("(%S)(%S)") do
        branches[#branches + 1] = { from = at(from), to = to == "?" and 0x1000 or at(to) }
      end
      description[#description + 1] = { "sample", mode = "kernel", ip = at("sampled"), branches = branches,
        callchain = { "kernel", at("sampled") } }
    end
    input = { symbols, "-i", perfdata.write(support.path("branches.data"), description) }
  end)

  local function counts(keys, ...)
    local found = {}
    for _, row in ipairs(first(input, "-s", keys, ...).rows) do
      found[keys:gsub("[%w_]+", row):gsub("%[unknown%]", "?")] = row.samples
    end
    return found
  end

  it("counts branches whatever the keys, by their targets", function()
    local targets = { B = 4, C = 2, A = 1, ["?"] = 1 }
    assert.same(targets, counts("sym", "-b"))
    assert.same(targets, counts("sym"))
    assert.same(targets, counts("sym", "-b", "--layout=default"))
    assert.same(targets, counts("sym", "-b", "--children"))
    assert.equal(8, first(input, "-b", "-F", "samples,comm").rows[1].samples)
  end)

  it("counts samples with --no-branch-stack, or when callers are asked for", function()
    for _, flag in ipairs({ "--no-branch-stack", "--children", "-g", "--layout=default" }) do
      assert.same({ sampled = 4 }, counts("sym", flag))
    end
  end)

  it("filters by the ends that the rows show", function()
    for _, flag in ipairs({ "--symbols=B", "--symbol-filter=B" }) do
      assert.same({ ["A,B"] = 4, ["B,C"] = 2 }, counts("sym_from,sym_to", flag))
      assert.same({ B = 2 }, counts("sym_from", flag))
      assert.same({ B = 4 }, counts("sym", flag))
      assert.same({ ["[kernel.kallsyms],B"] = 4 }, counts("dso_from,sym_to", flag))
      assert.same({ ["N/A"] = 6 }, counts("mispredict", flag))
    end
    assert.same({}, counts("sym_from,sym_to", "-S", "sampled"))
    assert.same({ ["A,?"] = 1 }, counts("sym_from,sym_to", "-d", "[unknown]"))
    assert.same({ B = 4, C = 2, A = 1 }, counts("sym_to", "-d", "[kernel.kallsyms]"))
    assert.same({ ["A,B"] = 4, ["B,C"] = 2, ["C,A"] = 1 }, counts("sym_from,sym_to", "-U"))
  end)

  it("refuses a mode that the recording or another mode rules out", function()
    local plain = reports.of_stacks({ { "main" } })
    local function refusal(of, ...) return support.xperf(reports.words(of, "-s", "comm", ...)).stderr end
    assert.matches("no branch stacks; record with %-b", refusal(plain, "-b"))
    assert.matches("no branch stacks; record with %-b", refusal(plain, "--total-cycles"))
    assert.matches("no memory accesses for %-%-mem%-mode", refusal(plain, "--mem-mode"))
    assert.matches("leave one out", refusal(input, "--mem-mode", "-b"))
  end)
end)

describe("report's filters", function()
  it("take names that have commas between brackets", function()
    local input = reports.of_stacks({ { "get<int, char>" }, { "operator<" }, { "operator>" }, { "other" } })
    assert.same({ { "get<int, char>" }, { "operator<" }, { "operator>" } },
      reports.cells(first(input, "-s", "sym", "-S", "operator<,get<int, char>,operator>"), "sym"))
  end)
end)

describe("--total-cycles", function()
  local at, mapping, symbols = reports.kernel({ "P", "Q" })

  local function blocks(timings)
    local description = { sample = "ip tid time period branches", mapping }
    for _, cycles in ipairs(timings) do
      description[#description + 1] = { "sample", mode = "kernel", ip = at("P"), branches = {
        { from = at("Q", 48), to = at("P", 16), cycles = cycles[2] },
        { from = at("P", 64), to = at("Q", 32), cycles = 4 },
        { from = at("P", 64), to = at("P", 32), cycles = cycles[1] },
        { from = at("Q", 16), to = at("P", 16), cycles = 5 },
      } }
    end
    return { "--total-cycles", "-i", perfdata.write(support.path("blocks.data"), description) }
  end
  local VECTOR = { { 10, 7 }, { 12, 7 }, { 14, 8 }, { 21, 8 }, { 99, 0 } }

  it("has a row for each block, with shares that sum to 100", function()
    assert.same({
      { "P", 16, 64, 59.35, 73, 9, 42.86, "[P+16 -> P+64]" },
      { "Q", 32, 48, 24.39, 30, 7, 33.33, "[Q+32 -> Q+48]" },
      { "Q", cjson.null, 16, 16.26, 20, 5, 23.81, "[? -> Q+16]" },
    }, reports.cells(first(blocks(VECTOR), symbols), "sym", "start", "end", "cycles_pct", "cycles", "avg_cycles",
      "avg_cycles_pct", "range"))
    assert.matches("Sampled Cycles%%  Sampled Cycles  Avg Cycles%%  Avg Cycles  %[Program Block Range%]  Shared Object",
      reports.text(blocks(VECTOR), symbols))
  end)

  it("sums the blocks' cycles by other keys, though every sample is in P", function()
    local function by(key)
      return reports.cells(first(blocks(VECTOR), symbols, "-s", key), key, "cycles", "avg_cycles")
    end
    assert.same({ { "P", 73, 9 }, { "Q", 50, 6 } }, by("sym"))
    assert.same({ { "[kernel.kallsyms]", 123, 7 } }, by("dso"))
    assert.same({ { "0x81000040", 73, 9 }, { "0x81000130", 30, 7 }, { "0x81000110", 20, 5 } }, by("addr"))
    assert.same({ { 123 } }, reports.cells(first(blocks(VECTOR), "-F", "period,comm"), "period"))
    assert.same({ { "P", 73 }, { "Q", 50 } },
      reports.cells(first(blocks(VECTOR), symbols, "--layout=default"), "sym", "period"))
  end)

  it("filters by the blocks' own code", function()
    for _, flag in ipairs({ "--symbols=Q", "--symbol-filter=Q", "--where=sym=Q" }) do
      assert.same({ { 30 }, { 20 } }, reports.cells(first(blocks(VECTOR), symbols, flag), "cycles"))
    end
  end)

  it("applies --percent-limit to the share shown", function()
    assert.equal(2, #first(blocks(VECTOR), symbols, "--percent-limit=20").rows)
  end)

  it("lists blocks by offset when there are no symbols", function()
    assert.same({ 73, "[0x81000010 -> 0x81000040]" }, reports.cells(first(blocks(VECTOR)), "cycles", "range")[1])
  end)

  it("says how to record cycles when there are none", function()
    local result = support.xperf(reports.words(blocks({ { 0, 0 } })))
    assert.equal(1, result.status)
    assert.matches("no cycle counts.*record with %-b", result.stderr)
  end)
end)

describe("names in a report", function()
  local NAME = '=<b>"a,|\27[2J\255'
  local input
  setup(function() input = reports.of_stacks({ { "f", pid = 5 } }, { { "comm", pid = 5, comm = NAME } }) end)

  it("stay one inert name in every format", function()
    assert.equal('=<b>"a,|\27[2J\\xff', first(input, "-F", "comm").rows[1].comm)
    assert.equal('comm\n"\'=<b>""a,|\\x1b[2J\\xff"\n', reports.text(input, "-F", "comm", "--format=csv"))
    assert.matches('\n=<b>"a,|\\x1b[2J\\xff\n', reports.text(input, "-F", "comm", "-g", "none"), 1, true)
    assert.matches('| =&lt;b&gt;"a,\\|\\\\x1b\\[2J\\\\xff |',
      reports.text(input, "-F", "comm", "--format=markdown"), 1, true)
  end)

  it("are shortened by templates first, then by namespaces", function()
    local shorten = require("xperf.samples.names").shorten
    local name = "[.] app::store::Table<std::pair<int, int>, 8>::insert"
    assert.equal(name, shorten(name, 80))
    assert.equal("[.] app::store::Table<…>::insert", shorten(name, 40))
    assert.equal("[.] …::Table<…>::insert", shorten(name, 24))
  end)
end)
