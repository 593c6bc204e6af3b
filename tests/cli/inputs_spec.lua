-- Metrics with numbers from outside the counters, and metrics that fail a build.
local counting = require("support.counting")
local support = require("support")
local column, json = counting.column, counting.json

local function server() return support.workload("served.c") end

-- Options that run in a new folder, whose m.yaml has a metric of faults for each unit of an input.
local function site(input, more, files)
  files = files or {}
  files["m.yaml"] = ("per:\n  formula: faults / n\n  events: { faults: page-faults }\n  inputs: { n: %s }\n  %s\n")
    :format(input, more or "")
  return { cwd = support.folder(files) }
end

-- The row of a metric that is an input and nothing else, around a shell script.
local function plain(input, script, flags, files)
  files = files or {}
  files["m.yaml"], files.run = ("m: { formula: n, inputs: { n: %s } }"):format(input), script
  local document, all = json(("-M m.yaml %s sh run"):format(flags or ""), { cwd = support.folder(files) })
  return document.metrics[1], document.notes, all
end

local function assert_within_5_percent(expected, value)
  assert.near(expected, value, expected / 20)
end

describe("a server's count of requests", function()
  it("gives its 20 faults for each in the total, each busy interval, the summary and the recording", function()
    local folder = site("{ file: served.txt, kind: counter }")
    local _, live = json(("record -M m.yaml -I 30 --summary %s served.txt 12000 20"):format(server()), folder)
    local busy, off = 0, 0
    for _, document in ipairs(live) do
      if (document.counters[1].value or 0) > 1500 then
        busy, off = busy + 1, off + (math.abs(document.metrics[1].value - 20) > 1 and 1 or 0)
      end
    end
    assert_within_5_percent(20, live[#live].metrics[1].value)
    -- If xperf loses its CPU between reading the file and the counters, a few requests move to the next interval.
    assert(busy >= 2 and off <= math.max(2, busy / 4), ("%d of %d intervals are off"):format(off, busy))
    os.remove(folder.cwd .. "/served.txt")
    for _, flags in ipairs({ "-M m.yaml", "" }) do
      local _, saved = json("report --summary " .. flags, folder)
      assert.equal(#live, #saved)
      for i, document in ipairs(live) do assert.equal(document.metrics[1].value, saved[i].metrics[1].value) end
    end
    for _, perf in ipairs(support.perfs()) do
      assert.matches("page%-faults", support.must({ perf, "stat", "report", "-i", "perf.data" }, folder).stderr)
    end
    local exposed = counting.run(("-M m.yaml --format openmetrics %s served.txt 300 20"):format(server()), folder)
    assert_within_5_percent(20, tonumber(exposed.stderr:match('xperf_metric{metric="per"} (%S+)')))
  end)

  it("gives each thread its own figure from a file for each", function()
    local folder, command = site("{ file: 'served.{tid}' }"), server() .. " served.%d 300 20 40"
    local live = json("record -M m.yaml --per-thread " .. command, folder)
    for _, document in ipairs({ live, (json("report -M m.yaml", folder)) }) do
      assert.matches("served%.%d+ does not exist", document.metrics[1].reason)
      assert_within_5_percent(20, document.metrics[2].value)
      assert_within_5_percent(40, document.metrics[3].value)
      assert_within_5_percent(30, document.total_metrics[1].value)
    end
    assert_within_5_percent(30, json("-M m.yaml " .. command, folder).metrics[1].value)
  end)

  it("is in the total alone where it cannot be divided, and says so", function()
    local command = " -M m.yaml --per-thread " .. server() .. " served.txt 300 20"
    local document = json(command, site("{ file: served.txt }"))
    assert.same({ false, false }, column(document.metrics, "value"))
    assert.matches("cannot be divided by thread", document.metrics[2].reason)
    assert_within_5_percent(20, document.total_metrics[1].value)
    assert.matches("\ntotal,+20%.%d+,per\n# the input n cannot",
      counting.run("-x," .. command, site("{ file: served.txt }")).stderr)
  end)

  it("comes from its output, which is passed on", function()
    local result = counting.run(("-x, -M m.yaml %s file 300 20"):format(server()), site("{ output: 'served {n} r' }"))
    assert.equal("served 300 requests\n", result.stdout)
    assert_within_5_percent(20, tonumber(result.stderr:match("([%d.]+),per")))
  end)

  it("is judged by compare, also where each run counts from zero", function()
    local folder = site("{ file: served.txt, from_zero: true }", nil, { ["b.yaml"] = "per: 10%" })
    local function status(requests, pages)
      local old, new = server() .. " served.txt 200 20", ("%s served.txt %d %d"):format(server(), requests, pages)
      return support.xperf({ "compare", "-r", "3", "-M", "m.yaml", "--budget", "b.yaml", old, new }, folder).status
    end
    assert.same({ 0, 1 }, { status(400, 20), status(100, 30) })
  end)
end)

describe("an input", function()
  it("is a counter's growth, or a gauge's latest value", function()
    local before = { n = "100" }
    assert.equal(50, plain("{ file: n }", "echo 150 >n", nil, before).value)
    assert.equal(70, plain("{ file: n, kind: gauge }", "echo 70 >n", nil, before).value)
    assert.equal(70, plain("{ file: n, from_zero: true }", "echo 70 >n", nil, before).value)
    assert.equal(25, plain("[{ file: absent }, { file: n, scale: 0.5 }]", "echo 150 >n", nil, before).value)
    assert.equal(7, plain("{ file: n }", "echo $(($(cat n) + 7)) >n", "-r 3", before).value)
    assert.equal(12, plain("{ output: batch, lines: sum }", "echo batch 5 >/dev/null; echo batch 5; printf 'batch: 7'")
      .value)
  end)

  it("has a reason and no value if it is missing, half-written or shrinks", function()
    for script, reason in pairs({
      ["rm n"] = "n does not exist", [": >n"] = "n is empty", ["echo 5 >n"] = "shrank from 100 to 5",
      ["echo 1,234 >n"] = "ambiguous", ["echo 1 >n; sleep 0.4; echo 500 >n"] = "shrank from 100 to 1",
      ["rm n; mkfifo n"] = "not a regular file",
    }) do
      local row, notes = plain("{ file: n }", script, nil, { n = "100" })
      assert.is_nil(row.value, script)
      assert.matches(reason, row.reason)
      assert.matches(reason, notes.input)
    end
    assert.matches("not been written", plain("{ file: n, from_zero: true }", ":", nil, { n = "100" }).reason)
    assert.matches("printed no line", plain("{ output: rows }", ":").reason)
  end)

  it("leaves out what grew while counting was off", function()
    local result = counting.scene([[
      echo 'm: { formula: n, inputs: { n: { file: n } } }' >m.yaml; echo 1 >n
      $X stat -M m.yaml -p $$ -D -1 --control fd:8,9 --format json & pid=$!
      tell ping; echo 10 >n; tell enable; echo 15 >n; tell disable; echo 100 >n; tell enable; echo 102 >n; tell stop
      wait $pid]])
    assert.equal(7, counting.decode(result.stderr)[1].metrics[1].value)
  end)

  it("is read for each CPU, by a file or a function", function()
    support.need_root()
    local cpus = #require("xperf.event.cpus").online()
    local folder = { cwd = support.folder({ ["n0"] = "3", ["m.lua"] = [[return require("xperf").metrics {
      a = { formula = "n", inputs = { n = { read = function(at) return (at.cpu or 6) + 1 end, kind = "gauge" } } },
      b = { formula = "n", inputs = { n = { read = function() return 9 end, kind = "gauge" } } },
      c = { formula = "n", inputs = { n = { file = "n{cpu}", kind = "gauge" } } },
      d = { formula = "n", inputs = { n = { read = function() return nil, "the server is down" end } } },
    }]] }) }
    local live = json("record -a -A -M m.lua true", folder)
    for _, document in ipairs({ live, (json("report -M m.lua", folder)) }) do
      assert.same({ 1, false, 3, false }, column(document.metrics, "value", { cpu = 0 }))
      assert.same({ cpus * (cpus + 1) / 2, 9, 3, false }, column(document.total_metrics, "value"))
      assert.matches("the server is down", document.total_metrics[4].reason)
    end
    assert.equal(7, json("-M m.lua true", folder).metrics[1].value)
    assert.matches("saved with %-M .*m%.lua", json("report", folder).notes.metrics) -- a recording runs no code
  end)

  it("is checked in its file", function()
    for input, message in pairs({
      ["{ file: '{tdi}' }"] = "did you mean 'tid'", ["{ kind: gauge }"] = "exactly one of",
      ["{ read: 'os.exit()' }"] = "must be a Lua function", ["{ file: n, kind: guage }"] = "did you mean 'gauge'",
    }) do
      local result = support.xperf({ "check", "m.yaml" }, site(input))
      assert.matches("m%.yaml:4: .*" .. message, result.stdout .. result.stderr)
    end
  end)
end)

describe("stat record", function()
  it("saves parameters, which stat report may override", function()
    local folder = { cwd = support.folder({ ["m.yaml"] = "m: { formula: 1200 / requests, params: { requests: 1 } }" }) }
    json("record -e faults -M m.yaml --param requests=600 true", folder)
    for flags, expected in pairs({ [""] = 2, ["-M m.yaml"] = 2, ["--param requests=100"] = 12 }) do
      assert.equal(expected, json("report " .. flags, folder).metrics[1].value)
    end
    local piped = ("%s stat record -o - -e faults -M m.yaml --param requests=600 true | %s stat report -x, -i -")
    assert.matches("2%.000,m", support.must(piped:format(support.program, support.program), folder).stderr)
  end)
end)

describe("saved counts", function()
  local folder
  local function query(spec)
    local code = ("local x = require('xperf') print(x.json(x.query('perf.data', %s):plain().rows))"):format(spec)
    local result = support.xperf({ "lua", support.file("query.lua", code) }, folder)
    return result.status == 0 and require("cjson").decode(result.stdout) or result.stderr
  end

  setup(function()
    folder = site("{ file: 'served.{tid}' }", nil, { ["brief.lua"] = [[return require("xperf").format {
      about = "One",
      write = function(document, out) out:write("per=", document.tables[2]:row(1).value or 0) end }]] })
    json(("record -M m.yaml --per-thread -I 20 %s served.%%d 300 20 40"):format(server()), folder)
  end)

  it("are a table for xperf.query, with a column for each event and metric", function()
    local total, threads = query("{}")[1], query("{ group_by = { 'tid' }, order_by = { '-per' }, limit = 2 }")
    assert_within_5_percent(30, total.per)
    assert_within_5_percent(40, threads[1].per)
    assert_within_5_percent(20, threads[2].per)
    local sum = 0
    for _, row in ipairs(query("{ columns = { 'time', 'page-faults' } }")) do sum = sum + (row["page-faults"] or 0) end
    assert.equal(total["page-faults"], sum)
    local process = query([[{ group_by = { "pid" }, columns = {
      "per", "elapsed_seconds", { name = "twice", formula = '2 * "page-faults"' } } }]])[1]
    assert.equal(2 * sum, process.twice)
    assert.is_nil(process.per)
  end)

  it("refuse what is for samples", function()
    assert.matches("unknown key of counts 'sym'", query("{ group_by = { 'sym' } }"))
    assert.matches("'children' does not apply", query("{ children = true }"))
  end)

  it("go through a site's format", function()
    local result = counting.run("report --total --summary --format ./brief.lua", folder)
    assert_within_5_percent(30, tonumber(result.stderr:match("per=([%d.]+)$")))
  end)
end)

describe("a metric with fail", function()
  local function gated(condition, flags, file)
    return counting.run(("-M m.yaml %s %s %s 200 20"):format(flags or "", server(), file or "served.txt"),
      site("{ file: served.txt }", "fail: " .. condition))
  end

  it("makes stat exit with 1 after printing, and with 0 when it holds", function()
    assert.equal(0, gated("value > 25").status)
    local failed = gated("value > 15")
    assert.equal(1, failed.status)
    assert.matches("per  %(fails%).*seconds time elapsed.*note: per is 20%.%d+, and fails because value > 15",
      failed.stderr)
    local result = gated("value > 15", "--format json")
    assert.same({ 1, "fail" }, { result.status, counting.decode(result.stderr)[1].metrics[1].flag })
    for _, flags in ipairs({ "-I 5000", "--per-thread", "--quiet", "-x,", "--metric-only" }) do
      result = gated("value > 15", flags)
      assert.equal(1, result.status, flags)
      assert.matches("fails because", result.stderr)
    end
  end)

  it("does not pass for lack of a value", function()
    for _, flags in ipairs({ "", "-I 5000 --format json" }) do
      local result = gated("value > 15", flags, "elsewhere.txt")
      assert.equal(1, result.status)
      assert.matches("cannot be judged: .*served.txt does not exist", result.stderr)
    end
  end)
end)

describe("the shipped metrics", function()
  it("give a process's resident memory and I/O, also to an ordinary user", function()
    local readable = support.xperf({ "--version" }, { unprivileged = true }).status == 0
    local hold = support.file("hold", "dd if=/dev/zero bs=20M count=1 2>/dev/null | { sleep 0.3; cat >/dev/null; }")
    local _, documents = json("-M resident_memory -I 100 sh " .. hold, { unprivileged = readable })
    local most = 0
    for _, document in ipairs(documents) do most = math.max(most, document.metrics[1].value or 0) end
    assert.near(25, most, 5)
    local copy = support.file("copy", "dd if=/dev/zero of=/dev/null bs=1M count=10 2>/dev/null; sleep 0.05")
    local metrics = json("-M process sh " .. copy, { unprivileged = readable }).metrics
    assert.is_true(metrics[1].value > 0)
    assert.near(10 * 2 ^ 20, metrics[2].value, 1e5)
    assert.near(10 * 2 ^ 20, metrics[3].value, 1e3)
  end)

  it("give a cgroup's memory, throttling and pressure", function()
    support.need_root()
    local locate, name = require("xperf.event.cgroups").locate, "xperf-test-" .. support.path():gsub("%W", "")
    local folders = require("xperf.lists").unique({
      locate(name, nil, "memory"), locate(name, nil, "cpu"), locate(name, nil, "unified") })
    finally(function() support.run({ "rmdir", unpack(folders) }) end)
    if support.run({ "mkdir", unpack(folders) }).status ~= 0 then support.skip("needs writable cgroups") end
    local cpu = locate(name, nil, "cpu")
    if support.run(("echo 10000 >%s/cpu.cfs_quota_us || echo 10000 >%s/cpu.max"):format(cpu, cpu)).status ~= 0 then
      support.skip("needs the cpu controller")
    end
    local script = support.file("enter", ('for f in %s; do echo $$ >$f/cgroup.procs; done; "$1" spin 40')
      :format(table.concat(folders, " ")))
    local data = support.path("cgroup.data")
    local live = json(("record -o %s -G %s -M cgroup sh %s W"):format(data, name, script)).metrics
    assert.same(live, json("report -i " .. data).metrics)
    local function value(metric) return column(live, "value", { metric = metric, cgroup = name })[1] end
    assert.near(2.5, value("cgroup_memory"), 2.5)
    assert.is_true(value("cgroup_throttled_periods") > 0 and value("cgroup_throttled_seconds") > 0)
    assert.is_true(value("cgroup_cpu_pressure") >= 0)
  end)
end)
