local cjson = require("cjson")
local reports = require("support.reports")
local scripts = require("support.scripts")
local support = require("support")
local viewers = require("support.viewers")

local input, hostile = viewers.recording(), viewers.hostile_recording()

local function folded(words, ...)
  return reports.text(words, "--format", "folded", ...)
end

local function total_of(text)
  return (support.total(text, " (%d+)\n"))
end

describe("folded stacks", function()
  it("weigh by period, and hold one event", function()
    local result = support.ok(reports.words(input, "--format", "folded"))
    assert.equal("app;main;parse 10000000\napp;main;parse;alloc 50000000\napp;main;render;alloc 20000000\n"
      .. "helper;main;render 20000000\n", result.stdout)
    assert.matches("cpu%-clock alone.*%-%-event.*page%-faults", result.stderr)
    assert.equal("app;main;parse;alloc 7\n", folded(input, "--event", "page-faults"))
    assert.equal("app;light 1\napp;weighty 100\n",
      folded(reports.of_stacks({ { "weighty", period = 100 }, { "light", period = 1 } })))
  end)

  it("obey filters and --max-stack", function()
    assert.equal("helper;main;render 20000000\n", folded(input, "--tid", "101"))
    assert.equal("app;main;parse 10000000\n", folded(input, "-S", "parse"))
    assert.equal(60e6, total_of(folded(input, "--time", "0%-50%")))
    assert.equal("alloc 70000000\nparse 10000000\nrender 20000000\n", folded(input, "-s", "sym", "--max-stack", "1"))
    local result = support.ok(reports.words(input, "--format", "folded", "--comms", "nobody"))
    assert.equal("", result.stdout)
    assert.matches("has no sample that passes %-%-", result.stderr)
  end)

  it("call a filter empty only when it is", function()
    for _, format in ipairs({ "text", "csv", "json", "folded" }) do
      for _, stacks in ipairs({ "--children", "--no-children" }) do
        local function notes(symbol)
          local result = support.ok(reports.words(input, "--format", format, stacks, "-g", "none", "-S", symbol))
          return format == "json" and result.stdout or result.stderr
        end
        assert.not_matches("no sample that passes", notes("parse"))
        assert.matches("no sample that passes", notes("nobody"))
      end
    end
  end)

  it("start with the keys of -s", function()
    local key = support.file("area.yaml", "from: sym\nrules: [{ match: [alloc], value: memory }]\n")
    assert.equal("100;memory;main;parse;alloc 50000000\n100;memory;main;render;alloc 20000000\n"
      .. "100;other;main;parse 10000000\n101;other;main;render 20000000\n", folded(input, "-s", "tid," .. key))
  end)

  it("keep a hostile name as one frame", function()
    local lines = {}
    for line in folded(hostile):gmatch("[^\n]+") do lines[#lines + 1] = line:match("^<img src=x>:\\x0a1;([^;]*)$") end
    assert.same({ "</script><img src=x onerror=alert(1)> 100", "<[u8: 2] as Eq>::eq 1", '=cmd|"x"\\ 1',
      "\\x1b[31mred 1", "bad\\xffbyte 1", "loop_12 1" }, lines)
  end)

  it("come from a script's hist, whatever it limits its table to", function()
    local script = scripts.file([[
      local cost = xperf.hist { keys = { "comm", "stack" }, fields = { period = "sum" } }
      script:on("cpu-clock", function(s) cost:add(s.comm, s.stack, s.period) end)
      script:on_finish(function() cost:print { limit = 1 } end)]])
    assert.equal(folded(input), support.ok({ "script", "-s", script, "--format", "folded", unpack(input) }).stdout)
  end)

  it("leave no file behind if they cannot be put in place", function()
    local folder = support.folder()
    assert.equal(1, support.xperf(reports.words(input, "--format", "folded", "-o", ""), { cwd = folder }).status)
    assert.equal("", support.must({ "ls", "-A", folder }).stdout)
  end)

  it("refuse what they cannot show", function()
    assert.matches("--percent-limit is for tables",
      support.xperf(reports.words(input, "--format", "folded", "--percent-limit", 5)).stderr, 1, true)
    local function refusal(...)
      local result = support.xperf(reports.words(input, ...))
      assert.is_true(result.status ~= 0)
      return result.stderr
    end
    assert.matches("page%-faults", refusal("--format", "folded", "--event", "page-fault"))
    assert.matches("holds stacks", refusal("--event", "page-faults"))
    assert.matches("key of branches", refusal("--format", "folded", "-s", "sym_from"))
  end)
end)

describe("a real recording", function()
  local path

  local function recording()
    path = path or support.perf_record("-e cpu-clock:u -F 2000 --call-graph dwarf,4096",
      support.workload("inlined_chain.c", "-O2 -g"))
    return { "-i", path }
  end

  it("has perf's total in each format", function()
    local words = recording()
    local total, count = support.total(support.must({ "perf", "script", "-F", "period", "-i", path }).stdout)
    assert.is_true(count > 0)
    assert.equal(total, total_of(folded(words, "--event", "cpu-clock")))
    local speedscope, firefox = 0, 0
    for _, profile in ipairs(cjson.decode(reports.text(words, "--format", "speedscope")).profiles) do
      for _, weight in ipairs(profile.weights) do speedscope = speedscope + weight end
    end
    for _, thread in ipairs(cjson.decode(reports.text(words, "--format", "firefox")).threads) do
      firefox = firefox + thread.samples.length
    end
    assert.same({ total, count }, { speedscope, firefox })
    local lines = viewers.pprof(viewers.export(words, "pprof"), "-top -lines -unit=ns")
    assert.matches(("of %dns total"):format(total), lines)
    assert.matches("inlined_chain%.c:%d+", lines)
  end)

  it("has inlined calls as frames, unless --no-inline", function()
    assert.matches(";main;outer;middle;innermost %d", folded(recording()))
    assert.not_matches(";inner", folded(recording(), "--no-inline"))
  end)
end)

it("the manual's format of one's own gets each sample in time order", function()
  local module = support.read(support.root .. "/docs/exports.md"):match("```lua\n(.-)```")
  local late = reports.of_stacks({
    { "main;b", time = 3000, cpu = 1, period = 7 }, { "main;a", time = 2000 },
    { "main;hidden", time = 4000, tid = 101 },
  })
  local lines = reports.text(late, "--format", support.file("leaves.lua", module), "--hide", "hidden")
  assert.equal("1999 100 a 1\n2999 100 b 7\n3999 101 main 1\n", lines)
end)

it("an export sums recordings that are read in turn", function()
  local words = { input[1], input[3], input[3], input[3], input[3], input[3], input[3] }
  assert.equal("app;main;parse 60000000\napp;main;parse;alloc 300000000\napp;main;render;alloc 120000000\n"
    .. "helper;main;render 120000000\n", folded(words))
  assert.equal(12, #cjson.decode(reports.text(words, "--format", "firefox")).threads)
end)

it("an export does not depend on the number of threads", function()
  local path = support.shared("corpus/x86-callchain-48k-3.16.data")
  for _, format in ipairs({ "folded", "html", "pprof", "speedscope", "firefox" }) do
    local words = { "report", "--format", format, "--symfs", support.root .. "/docs", "-i", path }
    assert(support.ok(words, { env = { XPERF_THREADS = 1 } }).stdout
      == support.ok(words, { env = { XPERF_THREADS = 4 } }).stdout, format .. " differs")
  end
end)

describe("pprof", function()
  it("reads each event's totals, and the keys as labels", function()
    local path = viewers.export(input, "pprof", "-s", "comm,tid")
    local top = viewers.pprof(path, "-top -unit=ms")
    assert.matches("of 100ms total", top)
    assert.matches("70ms +70.00%% +70.00%% +70ms +70.00%% +alloc", top)
    assert.matches("10ms +10.00%% +%S+ +60ms +60.00%% +parse", top)
    assert.matches("of 7 total", viewers.pprof(path, "-top -sample_index=page-faults"))
    assert.matches("of 4 total", viewers.pprof(path, "-top -sample_index=cpu_samples"))
    assert.matches("accounting for 20ms", viewers.pprof(path, "-top -unit=ms -tagfocus=comm=helper"))
  end)

  it("reads hostile names", function()
    local top = viewers.pprof(viewers.export(hostile, "pprof"), "-top")
    for _, name in ipairs({ viewers.HOSTILE[1], viewers.HOSTILE[2], "bad\\xffbyte" }) do
      assert.matches(name .. "\n", top, 1, true)
    end
  end)

  it("is not written to a terminal", function()
    local command = ("%s report --format pprof -i %s || echo failed"):format(support.quote(support.program), input[3])
    assert.matches("^xperf[^\n]*is binary[^\n]*%-o%s+failed", viewers.on_terminals({ command })[1])
  end)
end)

it("the Firefox Profiler reads threads, stacks and weights", function()
  local program, path = viewers.package(".bin/profiler-cli"), viewers.export(input, "firefox")
  local options = { env = { PROFILER_CLI_SESSION_DIR = support.folder(), PROFILER_CLI_NO_SYMBOLICATE = 1 } }
  finally(function() support.run({ program, "stop", "test" }, options) end)
  -- `load` waits only half a second for its daemon, which a busy machine takes longer to start.
  local loaded = support.run({ program, "load", "--session", "test", path }, options)
  assert(loaded.status == 0 or loaded.stderr:find("still starting"), loaded.stderr)
  local functions, listing = {}, support.must(
    ("until %s thread functions --session test --json >listing; do sleep 0.2; done; cat listing")
    :format(support.quote(program)), options).stdout
  assert.equal("app", cjson.decode(listing).friendlyThreadName)
  for _, found in ipairs(cjson.decode(listing).functions) do
    functions[found.name] = { found.selfSamples, found.totalSamples }
  end
  assert.same({ main = { 0, 80 }, parse = { 10, 60 }, render = { 0, 20 }, alloc = { 70, 70 } }, functions)
end)

it("the JSON formats keep hostile names", function()
  local names = {}
  for i, frame in ipairs(cjson.decode(reports.text(hostile, "--format", "speedscope")).shared.frames) do
    names[i] = frame.name
  end
  assert.same({ viewers.HOSTILE[1], viewers.HOSTILE[2], viewers.HOSTILE[3], "\\x1b[31mred", "bad\\xffbyte", "loop 12" },
    names)
  local thread = cjson.decode(reports.text(hostile, "--format", "firefox")).threads[1]
  assert.same({ "<img src=x>;\\x0a1", viewers.HOSTILE[1], 100 },
    { thread.name, thread.stringArray[1], thread.samples.weight[1] })
end)
