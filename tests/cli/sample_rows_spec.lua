-- Samples as rows of CSV and JSON, printed live, and with their clock and memory access in a hook.
local cjson = require("cjson")
local perfdata = require("support.perfdata")
local reports = require("support.reports")
local support = require("support")
local tracing = require("support.tracing")
local viewers = require("support.viewers")
local xperf = require("xperf")

local function script(input, ...)
  local words = { "script", ... }
  return support.ok(table.move(input, 1, #input, #words + 1, words)).stdout
end

local function objects(lines)
  local decoded = {}
  for line in lines:gmatch("[^\n]+") do decoded[#decoded + 1] = cjson.decode(line) end
  return decoded
end

describe("script's rows", function()
  local input = reports.of_stacks({
    { "main;parse;get<a,b>", period = 5, time = 1000000007 }, { "main;render", period = 7, time = 2500000000 },
  })

  it("have the columns of -F in its order", function()
    assert.equal([[
"period","time","comm","sym","symoff","ip","stack"
5,1.000000007,"app","get<a,b>",8,0000000081000208,"main;parse;get<a,b>"
7,2.500000000,"app","render",8,0000000081000308,"main;render"
]], script(input, "--format", "csv", "-F", "period,time,comm,sym,symoff,ip,stack"))
  end)

  it("have the default fields and the stack, as a line of JSON each", function()
    assert.same({
      comm = "app", tid = 100, cpu = 0, time = 2.5, period = 7, event = "cpu-clock", ip = "0x81000308", sym = "render",
      symoff = 8, dso = "[kernel.kallsyms]", stack = { "main", "render" },
    }, objects(script(input, "--format", "json"))[2])
  end)

  it("follow the stack flags", function()
    assert.equal('"sym","stack"\n"parse","main;parse"\n',
      script(input, "--format", "csv", "-F", "sym,stack", "--focus", "parse", "--hide", "get*"))
  end)

  it("keep hostile names text", function()
    local hostile = viewers.hostile_recording()
    local rows = objects(script(hostile, "--format", "json", "-F", "sym,stack"))
    for i = 1, 4 do assert.equal(viewers.HOSTILE[i], rows[i].sym) end
    local lines = support.lines(script(hostile, "--format", "csv", "-F", "sym,stack"))
    assert.equal('"<[u8; 2] as Eq>::eq","<[u8: 2] as Eq>::eq"', lines[3])
    assert.equal([["'=cmd|""x""\","'=cmd|""x""\"]], lines[4])
  end)

  it("have a tracepoint's fields, which other events lack", function()
    local format = tracing.format(5, { { "int delta", 4, true }, { "int pid", 4, true } }, '"d=%d", REC->delta')
    local path = perfdata.write(support.path("x.data"), {
      events = { { name = "test:event", type = 2, config = 5, sample = "ip tid time raw" }, "cpu-clock" },
      features = { tracing.section({ format }) },
      { "sample", raw = ("\0"):rep(8) .. "\253\255\255\255\9\0\0\0" }, { "sample", event = 2 },
    })
    assert.equal('"pid","delta","fields_pid","trace"\n100,-3,9,"d=-3"\n100,,,\n',
      script({ "-i", path }, "--format", "csv", "-F", "pid,delta,fields.pid,trace"))
    assert.matches("did you mean 'delta'", support.xperf({ "script", "-i", path, "--format=csv", "-Fdetla" }).stderr)
  end)

  it("refuse what only text can show", function()
    for flag, message in pairs({
      ["--header"] = "--header is for text", ["-F+metric"] = "metric is for text",
      ["--format=markdown"] = "printed as text, csv or json",
    }) do
      assert.matches(message, support.xperf({ "script", "--format=csv", flag, unpack(input) }).stderr, 1, true)
    end
  end)

  it("are read by DuckDB with no options, whatever comes after the rows that it samples", function()
    support.need_program("duckdb")
    local writer = perfdata.open(support.path("long.data"), {})
    writer:comm({ comm = "plain" })
    for i = 1, 30000 do writer:sample({ ip = 0x400000 + i, period = 2 }) end
    writer:comm({ comm = 'a,"b";c' })
    writer:sample({ ip = 0xffffffff81000000ULL, mode = "kernel", period = 5 })
    local path = writer:close()
    for _, format in ipairs({ "csv", "json" }) do
      local rows = support.path("rows." .. format)
      script({ "-i", path }, "--format", format, "-o", rows)
      local query = ("SELECT sum(period)::INT AS p, min(comm) AS c, count(DISTINCT ip) AS n FROM '%s'"):format(rows)
      assert.same({ { p = 60005, c = 'a,"b";c', n = 30001 } },
        cjson.decode(support.must({ "duckdb", "-json", "-c", query }).stdout))
    end
  end)
end)

describe("script with a command", function()
  it("prints its samples live, with what -F needs, and passes on its status", function()
    support.need_events()
    local result = support.xperf({
      "script", "-e", "page-faults:u", "--count", "1", "-F", "comm,addr,tod", "--format", "json", "--",
      "sh", "-c", "echo noise; exit 3",
    })
    local rows = objects(result.stdout)
    assert.same({ 3, "sh" }, { result.status, rows[#rows].comm })
    assert.matches("^0x%x%x%x+$", rows[#rows].addr)
    assert.matches("^20%d%d%-%d%d%-%d%dT%d%d:%d%d:%d%d%.%d+Z$", rows[1].tod)
    assert.matches("noise", result.stderr)
  end)

  it("prints before the command ends", function()
    support.need_events()
    local line = [[%s script -e page-faults:u --count 1 -- sh -c 'until [ -e seen ]; do sleep 0.05; done' |
      { read -r first; touch seen; cat >/dev/null; echo "$first"; }]]
    assert.matches("page%-faults:u:", support.must(line:format(support.program), { cwd = support.folder() }).stdout)
  end)
end)

describe("a sample in a hook", function()
  it("has its clock, which its recording turns into the time of day", function()
    -- Version 1 and CLOCK_MONOTONIC; 2^60 ns since 1970 was 2^32 ns on that clock.
    local clock_data = "\1\0\0\0\1\0\0\0" .. "\0\0\0\0\0\0\0\16" .. "\0\0\0\0\1\0\0\0"
    local path = perfdata.write(support.path("x.data"),
      { features = { [29] = clock_data }, { "sample", time = 2 ^ 32 + 3e9 } })
    local s = xperf.samples(path)()
    assert.equal(2 ^ 32 + 3e9, s.clock)
    assert.near(2 ^ 60 / 1e9 + 3, s.recording.time_of_day(s.clock), 1e-6)
    s = xperf.samples(perfdata.write(support.path("y.data"), { { "sample" } }))()
    assert.is_nil(s.recording.time_of_day(s.clock))
  end)

  it("has its memory access decoded", function()
    local LOAD, HIT, L3, HITM, LOCKED, TLB_HIT, TLB_L2 = 2, 2 ^ 6, 2 ^ 11, 2 ^ 23, 2 ^ 25, 2 ^ 27, 2 ^ 30
    local STORE, RAM_BY_NUMBER, REMOTE = 4, 13 * 2 ^ 33, 2 ^ 37
    local accesses = {}
    for s in xperf.samples(perfdata.write(support.path("x.data"), {
      sample = "ip tid time data_src",
      { "sample", data_src = LOAD + HIT + L3 + HITM + LOCKED + TLB_HIT + TLB_L2 },
      { "sample", data_src = STORE + RAM_BY_NUMBER + REMOTE },
    })) do
      accesses[#accesses + 1] = s.mem
    end
    assert.same({
      { op = "load", level = "L3", hit = true, remote = false, snoop = "hitm", locked = true, tlb = "L2",
        tlb_hit = true },
      { op = "store", level = "RAM", remote = true, locked = false },
    }, accesses)
  end)
end)
