-- What hooks and spans see under --time, -C, --comms, --pid, --tid and --dsos.
local perfdata = require("support.perfdata")
local scripts = require("support.scripts")
local support = require("support")
local tracing = require("support.tracing")

local START, MS = 7e9, 1e6

-- Records have their times in milliseconds, from 7 s.
local function recording(description)
  for _, record in ipairs(description) do record.time = record.ms and START + record.ms * MS or 0 end
  return perfdata.write(support.path("made.data"), description)
end

local function run(body, data, ...)
  return support.succeeded(support.xperf({ "script", "-s", scripts.file(body), "-i", data, ... }))
end

local function output(...)
  return run(...).stdout
end

describe("a span under a filter", function()
  local function timing(key, settings)
    return ([[local spans = xperf.spans(%s)
      local function show(time) io.write(time and time / 1e6 or "-", " ") end
      script:on("test:event1", function(s) spans:enter(%s, s.time) end)
      script:on("test:event2", function(s) show(spans:exit(%s, s.time)) end)
      script:on_finish(function(time) spans:exit_all(time, show) io.write("cut ", spans.cut) end)]])
      :format(settings or "", key, key)
  end
  local BY_TID, BY_FIELD = timing("s.tid", '{ key = "tid" }'), timing("s.fields.item", '{ key = "fields.item" }')
  local COMPUTED = timing('"#" .. s.fields.item')

  local function event(number)
    return function(ms, values)
      values = values or {}
      values[1], values.ms, values.event = "sample", ms, number
      values.raw = tracing.payload():u64(values.item or 5000):take()
      return values
    end
  end
  local enter, exit = event(1), event(2)

  local function traced(records)
    local formats = {}
    records.events, records.sample = {}, "ip tid time cpu period raw"
    for i = 1, 2 do
      records.events[i] = { name = "test:event" .. i, type = 2, config = i }
      formats[i] = tracing.format(i, { { "u64 item", 8 } }, '"%lu", REC->item')
    end
    records.features = { [1] = tracing.section(formats) }
    return recording(records)
  end

  it("is clipped at the end of --time, and dropped if it ends between two ranges", function()
    local data = traced({ enter(0), exit(50), enter(51), exit(101), enter(102), exit(152), enter(153), exit(203) })
    assert.equal("50 29 cut 0", output(BY_TID, data, "--time", "7,7.080"))
    local result = run(BY_TID, data, "--time", "7,7.080 7.140,8")
    assert.equal("50 - 50 cut 1", result.stdout)
    assert.matches("1 span may have ended in samples that a filter hid", result.stderr)
  end)

  it("is dropped if it ends on another CPU, and other threads' spans are kept", function()
    local data = traced({
      enter(0), enter(1, { tid = 9, item = 6000 }), exit(2, { cpu = 1 }), enter(50, { cpu = 1 }), exit(52),
      exit(61, { tid = 9, item = 6000 }), enter(70), exit(73), enter(80), exit(84, { cpu = 1 }), exit(90, { tid = 9 }),
    })
    for _, body in ipairs({ BY_TID, timing("s.thread", '{ key = "thread" }'), BY_FIELD }) do
      assert.equal("- 60 3 - cut 2", output(body, data, "-C", "0"))
    end
    -- What the keys happen to be is not taken for a declaration.
    for _, body in ipairs({ COMPUTED, timing("s.tid") }) do
      local result = run(body, data, "-C", "0")
      assert.equal("- - 3 - cut 3", result.stdout)
      assert.matches("declare their key", result.stderr)
    end
  end)

  it("is dropped if its thread is renamed, and outlasts other tasks' events", function()
    local data = traced({
      { "comm", comm = "sh", ms = 0 }, enter(1), enter(2, { pid = 9, item = 6000 }), exit(3, { pid = 9, item = 6000 }),
      exit(5), enter(10), { "comm", comm = "make", exec = true, ms = 11 }, exit(12), enter(20),
      { "comm", comm = "sh", ms = 21 }, exit(22),
    })
    for _, body in ipairs({ BY_TID, BY_FIELD, COMPUTED, timing("s.tid") }) do
      assert.equal("4 - cut 1", output(body, data, "--comms", "sh"))
    end
  end)

  it("outlasts the renaming of another thread that has started spans", function()
    local data = traced({
      { "comm", comm = "sh", ms = 0 }, { "fork", pid = 9, ppid = 100, ptid = 100, ms = 0 }, enter(1),
      enter(2, { pid = 9, item = 6000 }), { "comm", pid = 9, comm = "make", exec = true, ms = 3 },
      exit(4, { pid = 9, item = 6000 }), exit(201),
    })
    assert.equal("200 cut 1", output(COMPUTED, data, "--comms", "sh"))
  end)

  it("is dropped if another task ends it", function()
    local data = traced({ enter(0), exit(1, { pid = 9 }), enter(2, { pid = 9 }), exit(30), enter(40), exit(42) })
    for _, filter in ipairs({ "--pid", "--tid" }) do
      assert.equal("- 2 cut 1", output(BY_FIELD, data, filter, "100"))
    end
  end)

  it("is dropped at every level if an exit is in other code", function()
    local IN_APP = 0x1010
    local data = traced({
      { "mmap2", start = 0x1000, size = 0x1000, path = "/no/app", ms = 0 }, enter(1, { ip = IN_APP }),
      enter(2, { ip = IN_APP }), exit(3), exit(9, { ip = IN_APP }), enter(10, { ip = IN_APP }),
      exit(17, { ip = IN_APP }),
    })
    assert.equal("- 7 cut 2", output(timing("s.tid", "{ nested = true }"), data, "--dsos", "app"))
  end)

  it("is dropped in the same cases if it is declared, whatever its key", function()
    local function durations(key, data, ...)
      local result = run(([[
        local spans = script:span { from = "test:event1", to = "test:event2", key = %q, partial = true }
        local rows = script:sum(spans, { keys = { { name = "ms", of = "duration / 1000000" }, "ended" } })
        script:on_finish(function()
          for _, row in ipairs(rows:rows { order_by = "ms" }) do io.write(row.ms, row.ended == 1 and " " or "+ ") end
        end)]]):format(key), data, ...)
      return result.stdout .. (result.stderr:match("%d+ spans? %a+") or "")
    end
    local moving = traced({
      enter(0), enter(1, { tid = 9, item = 6000 }), exit(2, { cpu = 1 }), enter(50, { cpu = 1 }), exit(52),
      exit(61, { tid = 9, item = 6000 }), enter(70), exit(73), enter(80), exit(84, { cpu = 1 }),
    })
    local regular = traced({ enter(0), exit(50), enter(51), exit(101), enter(102), exit(152), enter(153), exit(160) })
    local lossy = traced({ enter(0), exit(4), enter(5), { "lost", lost = 2, ms = 6 }, exit(9) })
    for _, key in ipairs({ "tid", "item * 3 + 1" }) do
      assert.equal("3 60 2 spans may", durations(key, moving, "-C", "0"))
      assert.equal("29+ 50 ", durations(key, regular, "--time", "7,7.080"))
      assert.equal("7 50 1 span may", durations(key, regular, "--time", "7,7.080 7.140,8"))
      assert.equal("4 1 span crossed", durations(key, lossy))
    end
    local handed = traced({ enter(0), exit(1, { pid = 9 }), enter(2, { pid = 9 }), exit(30), enter(40), exit(42) })
    assert.equal("2 1 span may", durations("item", handed, "--pid", "100"))
  end)

  it("is dropped for a loss on a CPU that -C leaves out", function()
    local data = traced({ enter(0), { "lost", lost = 2, cpu = 1, ms = 5 }, exit(9) })
    assert.equal("- cut 0", output(BY_TID, data, "-C", "0"))
  end)

  it("is dropped in a loop over xperf.samples", function()
    local data = traced({ enter(0), exit(2, { cpu = 1 }), enter(50, { cpu = 1 }), exit(52), enter(60), exit(63) })
    local program = support.file("loop.lua", [[local xperf = require("xperf")
      local spans = xperf.spans()
      for s in xperf.samples(..., { cpu = "0" }) do
        if s.event.name == "test:event1" then spans:enter(s.tid, s.time) else print((spans:exit(s.tid, s.time))) end
      end]])
    assert.equal("nil\n3000000\n", support.ok({ "lua", program, data }).stdout)
  end)

  it("gets a note if the recording itself lacks CPUs", function()
    local function notes(...)
      local data = recording({ features = { cpus = 4, command_line = { "perf", "record", ... } },
        { "sample", ms = 0 } })
      return run('local spans = xperf.spans() script:on("*", function(s) spans:enter(1, s.time) end)', data).stderr
    end
    assert.matches("was recorded with %-C 0,2", notes("-C", "0,2", "sleep", "1"))
    assert.equal("", notes("-C", "0-3") .. notes("--", "make", "-C", "2"))
  end)
end)

describe("the hooks of records", function()
  local data
  local BODY = [[for _, kind in ipairs { "fork", "comm", "mmap", "switch", "exit" } do
    script["on_" .. kind](script, function(s) io.write(kind, s.time / 1e6, " ") end)
  end]]

  setup(function()
    data = recording({
      events = { { name = "cpu-clock", context_switch = true } }, { "comm", pid = 7, comm = "sh" },
      { "sample", pid = 7, ms = 0 }, { "fork", pid = 8, ppid = 7, ptid = 7, ms = 10 },
      { "comm", pid = 8, comm = "cc", exec = true, ms = 20 }, { "mmap2", pid = 8, path = "/no/cc", ms = 30, cpu = 1 },
      { "switch", pid = 7, ms = 40 }, { "exit", pid = 8, ppid = 7, ptid = 7, ms = 50 }, { "sample", pid = 7, ms = 95 },
    })
  end)

  it("obey each filter", function()
    assert.equal("fork10 ", output(BODY, data, "--comms", "nosuch"))
    assert.equal("fork10 comm20 mmap30 exit50 ", output(BODY, data, "--comms", "cc"))
    assert.equal("comm0 fork10 switch40 ", output(BODY, data, "--comms", "sh"))
    assert.equal("fork10 comm20 mmap30 exit50 ", output(BODY, data, "--pid", "8"))
    assert.equal("comm0 fork10 switch40 ", output(BODY, data, "--tid", "7"))
    assert.equal("comm0 mmap30 switch40 ", output(BODY, data, "--time", "7.025,7.045"))
    assert.equal("comm0 mmap30 ", output(BODY, data, "-C", "1"))
  end)

  it("keep intervals and the finish to --time", function()
    local body = [[script:on_interval("10ms", function(time) io.write(time / 1e6, " ") end)
      script:on_finish(function(time) io.write("end ", time / 1e6) end)]]
    assert.equal("20 30 70 end 75", output(body, data, "--time", "7.012,7.025 7.061,7.075"))
    assert.equal("90 end 95", output(body, data, "--time", "7.085,"))
  end)

  it("let shortlived choose a process by its last name, its id and its time", function()
    local function lifetime(...)
      local rows = support.json({ "script", "-s", "shortlived", "-i", data, ... }).tables[1].rows
      return rows[1] and scripts.row(rows, { comm = "cc", parent = "sh", count = 1 }).lifetime_max / MS or 0
    end
    assert.same({ 40, 40, 40 }, { lifetime("--comms", "cc"), lifetime("--pid", "8"), lifetime("--time", "7,7.06") })
    assert.same({ 0, 0, 0 }, { lifetime("--comms", "sh"), lifetime("--pid", "7"), lifetime("--time", "7,7.04") })
  end)
end)

it("a live -C leaves out the calls that move to another CPU", function()
  support.need_tracepoints()
  if require("xperf.event.cpus").online()[2] ~= 1 then support.skip("needs CPUs 0 and 1") end
  -- Each call moves the thread, so the one that leaves would pair with the one that comes back.
  local document = support.json({ "script", "-s", "syscalls", "-C", "0", "--comms", "hopper", "--",
    scripts.workload(), "hopper" })
  for _, row in ipairs(document.tables[1].rows) do assert.not_equal("sched_setaffinity", row.syscall) end
  assert.is_true(#document.tables[1].rows > 0)
end)
