local cjson = require("cjson")
local perfdata = require("support.perfdata")
local scripts = require("support.scripts")
local support = require("support")
local tracing = require("support.tracing")

local START, MS = 7e12, 1e6

local function recording(description)
  return perfdata.write(support.path("made.data"), description)
end

local plain

-- Written out of order, as two CPUs' buffers would be.
local function two_events()
  plain = plain or recording({
    events = { "cycles:u", "page-faults" }, sample = "ip tid time cpu period callchain",
    { "comm", pid = 7, comm = "app", time = START },
    { "mmap2", pid = 7, start = 0x1000, size = 0x1000, path = "/no/app" },
    { "sample", pid = 7, tid = 8, cpu = 1, time = START + 25 * MS, ip = 0x1010, period = 30, event = "page-faults" },
    { "sample", pid = 7, time = START + 5 * MS, ip = 0x1010, period = 10, callchain = { "user", 0x1010, 0x1200 } },
    { "sample", pid = 7, time = START + 12 * MS, ip = 0xffffffff81000001ULL, mode = "kernel", period = 20 },
  })
  return plain
end

local function run(body, data, flags, declaration)
  local script = scripts.file(body, declaration)
  return support.xperf({ "script", "-s", script, "-i", data or two_events(), unpack(flags or {}) })
end

local function output(...)
  local result = run(...)
  assert(result.status == 0, result.stderr)
  return (result.stdout:gsub("\t", " "))
end

local function refusal(...)
  local result = run(...)
  assert.not_equal(0, result.status)
  return result.stderr
end

local traced

local function tracepoint()
  local format = tracing.format(1, {
    { "int small", 4, true }, { "unsigned int mode", 4 }, { "u64 wide", 8 }, { "char name[8]", 8 }, { "u16 end[2]", 4 },
  }, '"%s", __print_flags(REC->mode, "|", { 1, "READ" }, { 2, "WRITE" })')
  local raw = tracing.payload():u32(2 ^ 32 - 2):u32(3):u64(0xfffffffffffffffeULL)
    :bytes("a\27[2Jb\0\0"):u16(5):u16(6):take()
  traced = traced or recording({
    events = { { name = "test:event1", type = 2, config = 1 } }, sample = "ip tid time cpu period raw",
    features = { [1] = tracing.section({ format }), arch = "aarch64" }, { "sample", raw = raw },
  })
  return traced
end

describe("a hook", function()
  it("sees each sample's values, in time order", function()
    assert.equal([[
cycles:u app 7 7 0 5000000 10 0x1010 app [unknown] 2 false
cycles:u app 7 7 0 12000000 20 0xffffffff81000001 [unknown] [unknown] 1 true
page-faults :8 7 8 1 25000000 30 0x1010 app [unknown] 1 false
]], output([[script:on("*", function(s)
      print(s.event.name, s.comm, s.pid, s.tid, s.cpu, s.time, s.period, s.ip,
        s.dso.name, s.sym.name, #s.stack, s.in_kernel)
    end)]]))
  end)

  it("is matched by name without modifiers, by alias and by glob, in the order declared", function()
    assert.equal("a10 c10 a20 c20 b30 ", output([[
      for _, hook in ipairs { { "cycles", "a" }, { "faults", "b" }, { "cyc*", "c" } } do
        script:on(hook[1], function(s) io.write(hook[2], s.period, " ") end)
      end
      script:on("instructions", { optional = true }, error)]]))
    assert.matches("has no event 'cycles:k'", refusal('script:on("cycles:k", print)'))
  end)

  it("can keep addresses, symbols and copies as keys", function()
    assert.equal("2 2 10 1\n", output([[
      local by_ip, by_sym, first, ips, syms = {}, {}, nil, 0, 0
      script:on("*", function(s) by_ip[s.ip], by_sym[s.sym], first = true, true, first or s:copy() end)
      script:on_finish(function()
        for _ in pairs(by_ip) do ips = ips + 1 end
        for _ in pairs(by_sym) do syms = syms + 1 end
        print(ips, syms, first.period, first.stack[2].offset - 0x1ff)
      end)]]))
  end)

  it("reads tracepoint fields, their names, and system calls of the recording's architecture", function()
    assert.equal("-2 18446744073709551614 READ|WRITE 6 nil 9 openat ENOENT 18446744073709551614\n", output([[
      script:on("test:event1", function(s)
        local count = 0
        for _ in pairs(s.fields) do count = count + 1 end
        print(s.fields.small, s.fields.wide, s.names.mode, s.fields["end"][2], s.names.small, count,
          s.recording.syscall_name(56), s.recording.errno_name(s.fields.small), s:copy().fields.wide)
      end)]], tracepoint()))
  end)

  it("compares exact values with numbers and with each other", function()
    assert.equal("true false true true false 18446744073709551615 1 true true\n", output([[
      script:on("test:event1", function(s)
        local wide = s.fields.wide
        print(wide > 0, wide < 0, wide < wide + 1, wide - 1 + 1 == wide, wide == 2 ^ 64, wide + 1, wide - (wide - 1),
          s.ip == 0, s.ip + 4096 >= 4096)
      end)]], tracepoint()))
  end)

  it("formats exact values as integers, with every digit", function()
    assert.equal("18446744073709551614 fffffffffffffffe 5% -9007199254740993 0x1010 4112 00001010\n", output([[
      local format = string.format
      script:on("test:event1", function(s)
        local wide, ip = s.fields.wide, s.ip + 0x1010
        print(("%d %x %d%% %d %s %d"):format(wide, wide, 5, wide - 2 ^ 53 - 1 - wide, ip, ip), format("%08X", ip))
      end)]], tracepoint()))
  end)

  it("takes remainders and quotients of exact values, and names the cure for what would round", function()
    local function with(code) return ('script:on("*", function(s) local wide = s.fields.wide %s end)'):format(code) end
    -- 2^64 - 2 is 4096 * (2^52 - 1) + 4094, and -2^53 - 1 leaves 7 over a multiple of 10.
    assert.equal("4094 4503599627370495 9223372036854775807 7 0x1000 2.5\n", output(with([[local ip = s.ip + 0x1010
      print(wide % 4096, (wide - wide % 4096) / 4096, wide / 2, (wide - 2 ^ 53 - 1 - wide) % 10, ip - ip % 4096,
        (s.ip + 5) / 2)]]), tracepoint()))
    for _, code in ipairs({ "wide / 4096", "wide * 2", "-wide", "wide % 0.5", '("%f"):format(wide)' }) do
      assert.matches("hook.lua:2: [^\n]*%.number", refusal(with("print(" .. code .. ")"), tracepoint()))
    end
  end)

  it("gets only the leaf of a stack under --max-stack 0", function()
    assert.equal("111", output('script:on("*", function(s) io.write(#s.stack) end)', nil, { "--max-stack", "0" }))
  end)

  it("reads weights and branches", function()
    local data = recording({
      sample = "ip tid time addr branches weights",
      { "sample", addr = 0x50, weights = { 1, 2, 3 },
        branches = { { from = 0x10, to = 0x20, cycles = 9, mispred = true } } },
    })
    assert.equal("0x50 1 2 3 0x10 0x20 9 true\n", output([[script:on("*", function(s)
      local branch = s.branches[1]
      print(s.addr, s.weight1, s.weight2, s.weight3, branch.from, branch.to, branch.cycles, branch.mispredicted)
    end)]], data))
  end)

  it("hears of forks, names, mappings, switches, losses and exits", function()
    local data = recording({
      events = { { name = "cpu-clock", context_switch = true } },
      { "fork", pid = 9, ppid = 7, ptid = 7 }, { "comm", pid = 9, comm = "kid", exec = true },
      { "mmap2", pid = 9, start = 0x4000, size = 0x2000, path = "/no/lib.so" }, { "sample", pid = 9 },
      { "switch", pid = 9, out = true, preempted = true }, { "lost", lost = 12 }, { "exit", pid = 9, ppid = 7 },
    })
    local heard = "start\n9 7\nkid true\n0x4000 8192 /no/lib.so\nkid true true\n12\n9 [unknown]\nfinish 6000\n"
    assert.equal(heard, output([[
      script:on_start(function() print("start") end)
      script:on_fork(function(s) print(s.fields.pid, s.fields.ppid) end)
      script:on_comm(function(s) print(s.fields.comm, s.fields.exec) end)
      script:on_mmap(function(s) print(s.fields.start, s.fields.size, s.fields.path) end)
      script:on_switch(function(s) print(s.comm, s.fields.out, s.fields.preempted) end)
      script:on_lost(function(s) print(s.fields.count) end)
      script:on_exit(function(s) print(s.fields.tid, s:copy().sym) end)
      script:on_finish(function(time) print("finish", time) end)]], data))
  end)

  it("has intervals by the recording's time", function()
    assert.equal("5 [10] 12 [20] 25 ", output([[
      script:on("*", function(s) io.write(s.time / 1e6, " ") end)
      script:on_interval("10ms", function(time) io.write("[", time / 1e6, "] ") end)]]))
  end)

  it("reads a pipe", function()
    local piped = recording({ pipe = true, { "sample", period = 3 }, { "sample", period = 4 } })
    local script = scripts.file('script:on("cpu-clock", function(s) io.write(s.period) end)')
    assert.equal("34", support.must(("cat %s | %s script -s %s"):format(piped, support.program, script)).stdout)
  end)

  it("fails if it cannot print, also once the loop that flushes is compiled", function()
    local program = support.file("late.lua", [[
      local sink = require("xperf.core.sink")
      for i = 1, 3000 do io.write(("x"):rep(math.floor(i / 2000))) sink.flush_prints() end]])
    local result = support.run(("%s lua %s >/dev/full"):format(support.program, program))
    assert.same({ 1, "xperf lua: standard output: No space left on device\n" }, { result.status, result.stderr })
  end)

  it("may format any number of values, exact ones among them", function()
    local data = perfdata.write(support.path("one.data"), { { "sample", ip = 0xab } })
    local script = scripts.file([[script:on("*", function(s)
      local values = { ("z"):rep(999):byte(1, -1) }
      values[1000] = s.ip
      io.write(("%x"):rep(1000):format(unpack(values)))
    end)]])
    assert.equal(("7a"):rep(999) .. "ab", support.ok({ "script", "-s", script, "-i", data }).stdout)
  end)

  it("ends quietly when its reader does", function()
    local writer = perfdata.open(support.path("long.data"))
    for _ = 1, 20000 do writer:sample() end
    local script = scripts.file('script:on("*", function(s) print(s) end) script:on_finish(error)')
    local result = support.must(("%s script -s %s -i %s | head -1"):format(support.program, script, writer:close()))
    assert.same({ "cpu-clock in :100 (100) at 0\n", "" }, { result.stdout, result.stderr })
  end)
end)

describe("a mistake in a script", function()
  for what, case in pairs({
    ["a misspelt event"] = { 'script:on("page-fualts", print)', "no event .*did you mean 'page%-faults'" },
    ["a misspelt sample field"] = { 'script:on("*", function(s) print(s.com) end)', "did you mean 'comm'" },
    ["a field of a plain event"] =
      { 'script:on("*", function(s) print(s.fields.x) end)', "only tracepoints and probes have" },
    ["a kept sample"] = { 'local k script:on("*", function(s) k = k or s print(k.tid) end)', "kept past its hook" },
    ["a sample kept to the end"] = {
      'local k script:on("*", function(s) k = s end) script:on_finish(function() print(k.tid) end)', "kept past" },
    ["kept fields"] = { 'local k script:on("*", function(s) print(k and k.x) k = s.fields end)', "kept past its hook" },
    ["a changed sample"] = { 'script:on("*", function(s) s.tid = 1 end)', "read%-only" },
    ["an error"] = { 'script:on("*", function(s) print(s.comm + {}) end)', "attempt to perform arithmetic" },
    ["a dot for a colon"] = { 'script.on("*", print)', "with a colon" },
    ["a misspelt hook"] = { "script:on_finsh(print)", "did you mean 'on_finish'" },
    ["a misspelt option"] = { "print(script.options.x)", "unknown option 'x'" },
    ["a misspelt need"] = { 'script:on("*", { stack = true }, print)', "did you mean 'stacks'" },
    ["missing addresses"] = { 'script:on("faults", { addresses = true }, print)', "record %-e faults %-d" },
    ["missing switches"] = { "script:on_switch(print)", "%-%-switch%-events" },
    ["a missing group"] = { 'script:on_read({ "cycles", "faults" }, print)', "'{cycles,faults}:S'" },
    ["an interval with no unit"] = { "script:on_interval(1, print)", 'such as "1s"' },
  }) do
    it("names the line of " .. what, function()
      local message = refusal(case[1])
      assert.matches("^/.*/hook.lua:2: .*" .. case[2], message)
      assert.matches("\nstack traceback:\n  /[^\n]*/hook.lua:2: in ", message)
      assert.not_matches("lua/xperf/", message)
    end)
  end

  it("names the nearest tracepoint field", function()
    assert.matches("hook.lua:2: test:event1: unknown field 'smal'; did you mean 'small'",
      refusal('script:on("*", function(s) print(s.fields.smal) end)', tracepoint()))
  end)

  it("catches a kept sample in compiled code too", function()
    local writer = perfdata.open(support.path("long.data"))
    for i = 1, 3000 do writer:sample({ period = i }) end
    assert.matches("kept past its hook", refusal([[local kept, sum = nil, 0
      script:on("*", function(s) if s.period < 2900 then kept = s end sum = sum + kept.period end)]], writer:close()))
  end)
end)

describe("a script's options", function()
  local OPTIONS = [[{ about = "Mine", options = {
    min = { type = "duration", default = "1ms", about = "Shortest" }, dso = {}, count = { type = "integer" },
    all_rows = { type = "boolean" }, by = { choices = { "pid", "tid" }, default = "pid" } } }]]
  local SHOW = "local o = script.options print(o.min, o.dso, o.count, o.all_rows, o.by)"

  it("have types and defaults from the first line on", function()
    assert.equal("1000000 nil nil false pid\n", output(SHOW, nil, {}, OPTIONS))
  end)

  it("are not taken for xperf's own", function()
    assert.equal("2500 x -3 true tid\n",
      output(SHOW, nil, { "--min", "2.5us", "--dso=x", "--count", "-3", "--all-rows", "--by", "TID" }, OPTIONS))
  end)

  it("are checked", function()
    assert.matches("%-%-min needs a duration", refusal("", nil, { "--min", "soon" }, OPTIONS))
    assert.matches("did you mean %-%-min", refusal("", nil, { "--mim", "1" }, OPTIONS))
    assert.matches("needs %-%-name TEXT", refusal("", nil, {}, "{ options = { name = { required = true } } }"))
    assert.matches("hook.lua:1: the default is wrong",
      refusal("", nil, {}, '{ options = { n = { type = "count", default = "x" } } }'))
    assert.matches("for a live run", refusal("", nil, { "-e", "cycles" }))
    assert.matches("choose one", refusal("", nil, { "--", "true" }))
  end)

  it("appear in --help, with the way to record", function()
    local help = output('script:on("cycles:u", { stacks = true, period = 9 }, print)', nil, { "--help" }, OPTIONS)
    assert.matches("^Mine\n.*%-%-min TIME +Shortest %(default 1ms%)", help)
    assert.matches("xperf record -e cycles/period=9,call-graph=auto/u -- COMMAND", help, 1, true)
  end)
end)

describe("a script's tables", function()
  local TABLES = [[local h = xperf.hist { keys = { "event" }, fields = { period = "sum" } }
    script:on("*", function(s) h:add(s.event.name, s.period) end)
    script:on_finish(function() h:print { name = "a" } h:print { name = "b", limit = 1 } end)]]

  it("make one document", function()
    local document = cjson.decode(output(TABLES, nil, { "--format", "json", "--tid", "7" }))
    assert.same({ event = "cycles:u", count = 2, period = 30 }, document.tables[2].rows[1])
    assert.equal("table,event,count,period\na,cycles:u,2,30\na,page-faults,1,30\nb,cycles:u,2,30\n",
      output(TABLES, nil, { "--format", "csv" }))
  end)
end)

it("a signed tracepoint field keeps its sign as a key and a column", function()
  local format = tracing.format(1, { { "int small", 4, true }, { "long wide", 8, true } }, '""')
  local function hit(small, wide) return { "sample", raw = tracing.payload():u32(small):u64(wide):take() } end
  local data = recording({
    events = { { name = "test:event1", type = 2, config = 1 } }, sample = "ip tid time period raw",
    features = { [1] = tracing.section({ format }) },
    hit(2 ^ 32 - 2, 0x8000000000000001ULL), hit(2 ^ 32 - 2, 0x8000000000000001ULL), hit(7, 0xfffffffffffffff5ULL),
  })
  local function report(...) return support.ok({ "report", "-i", data, "--format", "csv", ... }).stdout end
  assert.equal("samples,small,wide\n2,-2,-9223372036854775807\n1,7,-11\n", report("-F", "samples,small,wide"))
  assert.matches("\n3,3,", report("-s", "comm", "-F", "samples,fields.small.sum"))
end)

describe("a sampled group", function()
  -- Enough readings to cross batches; in each, 100 cycles and 0, 150 or 300 instructions.
  local function readings()
    local writer, instructions = perfdata.open(support.path("group.data"), {
      events = { { name = "cycles", read = "id group" }, { name = "instructions", read = "id group" } },
      sample = "ip tid time read", features = { groups = { { name = "g", members = 2 } } },
    }), 0
    for i = 1, 300 do
      instructions = instructions + 150 * (i % 3)
      writer:sample({ read = { 100 * i, instructions } })
    end
    return writer:close()
  end

  it("gives a script each reading once, for a metric", function()
    assert.equal(("1.5 3 0 "):rep(100), output([[local ipc = script:metric("insn_per_cycle")
      script:on_read(ipc.events, function(_, counts) io.write(ipc:of(counts), " ") end)]], readings()))
  end)

  it("lets one clock stand for the other in a metric", function()
    local path = perfdata.write(support.path("group.data"), {
      events = { { name = "cpu-clock", read = "id group" }, { name = "page-faults", read = "id group" } },
      sample = "ip tid time read", features = { groups = { { name = "g", members = 2 } } },
      { "sample", read = { 2e9, 50 } },
    })
    assert.matches("metric: +25.00  /sec page_faults_per_second",
      support.ok({ "script", "-i", path, "-F", "tid,event,metric" }).stdout)
  end)

  it("has its metrics printed by -F metric", function()
    local values = {}
    local text = support.ok({ "script", "-i", readings(), "-F", "tid,event,metric" }).stdout
    for value in text:gmatch("metric: +([%d.]+)  insn per cycle\n") do values[#values + 1] = value .. " " end
    assert.equal(("1.50 3.00 0.00 "):rep(100), table.concat(values))
    assert.matches("no sampled group", support.xperf({ "script", "-i", two_events(), "-F", "+metric" }).stderr)
  end)
end)

describe("script -g", function()
  it("writes a script that shows every field as inert text, and overwrites nothing", function()
    local options = { cwd = support.folder() }
    support.ok({ "script", "-g", "-i", tracepoint() }, options)
    local shown = support.ok({ "script", "-s", "xperf-script.lua", "-i", tracepoint() }, options).stdout
    assert.matches("test:event1 small=%-2 mode=3 wide=18446744073709551614 name=a[^\27]+b end=%[5,6%]\n", shown)
    assert.matches("exists already", support.xperf({ "script", "-g", "lua", "-i", tracepoint() }, options).stderr)
  end)

  it("keeps an event's name out of the code", function()
    local options, data = { cwd = support.folder() }, recording({ events = { 'x")os.exit(9)--[a]\\' }, { "sample" } })
    support.ok({ "script", "-g", "-i", data }, options)
    assert.matches("period=1", support.ok({ "script", "-s", "xperf-script.lua", "-i", data }, options).stdout)
  end)
end)

describe("xperf.samples", function()
  local samples = require("xperf").samples

  it("iterates over several recordings at once, with filters", function()
    local seen, other = {}, samples(two_events(), { tid = 8 })
    local fault = other()
    for s in samples(two_events()) do seen[#seen + 1] = s.period + fault.period end
    assert.same({ 40, 50, 60 }, seen)
    assert.is_nil(other())
    assert.error_matches(function() return fault.period end, "kept past its hook")
  end)
end)
