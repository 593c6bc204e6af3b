-- record --wall, and what reads it. Expected times come from the workload's own plan and its own clock.
local recorder = require("support.recorder")
local support = require("support")

local function workload(flags)
  return support.workload("waiting.c", (flags or "-O2") .. " -pthread")
end

local function need_bpf()
  support.need_tracepoints()
  if not require("xperf").file_type("/sys/kernel/btf/vmlinux") then support.skip("needs a kernel with BTF") end
end

-- Records the workload. Returns the file, the time that the workload says it took, and what xperf said.
local function record(words, options)
  support.need_events()
  options = options or {}
  options.cwd = support.folder()
  support.must({ "chmod", "777", options.cwd })
  local result = support.ok({ "record", unpack(words) }, options)
  return options.cwd .. "/perf.data", tonumber(result.stdout), result.stderr
end

local function rows(data, keys, ...)
  return support.json({ "report", "-i", data, "--no-children", "-s", keys, "--show-total-period", ... }).tables[1].rows
end

local function period_where(found, wanted)
  local total = 0
  for _, row in ipairs(found) do total = total + (support.has_values(row, wanted) and row.period or 0) end
  return total
end

-- The periods of the folded stacks that match, and of all.
local function folded(data, pattern)
  local matching, all = 0, 0
  for stack, period in support.ok({ "report", "-i", data, "--format", "folded" }).stdout:gmatch("([^\n]*) (%d+)\n") do
    matching, all = matching + (stack:find(pattern) and period or 0), all + period
  end
  return matching, all
end

-- Runs xperf on a process that has been stuck since before it started.
local function on_stuck(command, options)
  local scene = ([[W=%s; started stuck
    soon '[ "$(cat /proc/$target/task/*/stat | grep -c ") S ")" = 7 ]'
    %s]]):format(support.quote(workload()), command)
  return recorder.must(scene, options)
end

local WAYS = { ["with BPF"] = {}, ["as an ordinary user"] = { unprivileged = true } }

for way, how in pairs(WAYS) do
  describe("record --wall, " .. way, function()
    local function options() return { unprivileged = how.unprivileged } end
    before_each(how.unprivileged and support.need_events or need_bpf)

    it("shows computing, sleeping and waiting for a lock at their shares, each under its function", function()
      local data, lifetime = record({ "--wall", workload(), "phases", "250" }, options())
      assert.near(0.25, folded(data, "_start;.*main;.*compute") / lifetime, 0.03)
      assert.near(0.50, folded(data, "_start;.*main;.*nap;.*%[wait:sleep%]$") / lifetime, 0.03)
      assert.near(0.25, folded(data, "_start;.*main;.*take_ledger;.*%[wait:lock%]$") / lifetime, 0.03)
      assert.near(1, folded(data, "hog.*%[wait:sleep%]$") / lifetime, 0.03)
      assert.near(1.75, period_where(rows(data, "state"), { state = "sleeping" }) / lifetime, 0.06)
    end)

    it("has whole stacks for the waits of a program that keeps frame pointers", function()
      local data, lifetime = record({ "--wall", workload("-O0"), "phases", "100" }, options())
      assert.near(0.5, folded(data, "_start;.*main;phases;nap;.*%[wait:sleep%]$") / lifetime, 0.1)
    end)

    it("accounts for each thread's whole life, through brief waits on a crowded CPU", function()
      local data = record({ "--wall", "taskset", "-c", "0", "sh", "-c",
        ("timeout 0.4 sh -c 'while :; do :; done' & %s ping-pong 20000; wait"):format(workload()) }, options())
      local born, checked, found = {}, 0, rows(data, "tid")
      local records = support.must({ "perf", "script", "-f", "-i", data, "--ns", "--show-task-events", "-G", "-F",
        "time" })
      for time, kind, tid in records.stdout:gmatch("([%d.]+): PERF_RECORD_(%u+)%(%d+:(%d+)%)") do
        local life = kind == "EXIT" and born[tid] and (time - born[tid]) * 1e9
        born[tid] = kind == "FORK" and time or nil
        if life and life > 5e7 then
          -- The end of a thread comes a little after the kernel's record of it.
          assert.near(life, period_where(found, { tid = tonumber(tid) }), life / 100 + (how.unprivileged and 0 or 2e7))
          checked = checked + 1
        end
      end
      assert.is_true(checked >= 3)
      assert.is_true(period_where(rows(data, "state"), { state = "runnable" }) > 1e7)
    end)

    it("shows threads that were blocked before it began and still are", function()
      local data = on_stuck("$X record --wall -p $target -- sleep 0.3", options()).data
      local reading = folded(data, "main;.*await_reply;.*%[wait:socket_read%]$")
      assert.is_true(reading >= 3e8)
      assert.near(2, folded(data, "cross_locks;.*%[wait:lock%]$") / reading, 0.1)
      assert.near(4, folded(data, "idle_worker;.*%[wait:condition%]$") / reading, 0.2)
    end)

    it("gives xperf threads each thread's stack and wait, with alike threads together", function()
      local shown = on_stuck("$X threads -p $target --format json", options()).stdout
      local by_wait = {}
      for _, row in ipairs(require("cjson").decode(shown).tables[1].rows) do
        by_wait[row.wait] = (by_wait[row.wait] or 0) + row.threads
        assert.equal("sleeping", row.state)
        local own = ({ lock = "cross_locks", condition = "idle_worker", socket_read = "await_reply" })[row.wait]
        assert.equal(own, row.sym)
        if row.wait == "lock" then assert.matches("^%a+_lock, held by %d+$", row.object) end
      end
      assert.same({ lock = 2, condition = 4, socket_read = 1 }, by_wait)
    end)

    it("lets locks name the mutex, and the function that held it although that has left the stack", function()
      local data = record({ "--wall", workload(), "pool", "100" }, options())
      local found = support.rows_by_table(support.json({ "script", "-s", "locks", "-i", data }))
      assert.equal("ledger_lock", found.locks[1].lock)
      assert.matches("hog_ledger", require("cjson").encode(found.locks[1].holder_stack))
      assert.is_true(support.has_values(found.summary[1], { waiter = "take_ledger", holder = "hog_ledger" }))
      assert.near(3e8, found.summary[1].wait, 6e7)
      assert.is_true(support.has_values(found.idle[1], { lock = "queue_filled", waiter = "idle_worker" }))
    end)
  end)
end

describe("a recording of --wall", function()
  before_each(need_bpf)

  it("has the same periods and leaves for perf", function()
    local data = record({ "--wall", workload(), "phases", "50" })
    for _, perf in ipairs(support.perfs()) do
      local shown = support.must({ perf, "report", "-i", data, "--stdio", "--no-children", "-g", "none", "-F",
        "period,sym" })
      for _, leaf in ipairs({ "[wait:sleep]", "[wait:lock]" }) do
        local theirs = shown.stdout:match("(%d+) +%[k%] " .. leaf:gsub("%p", "%%%0"))
        assert.equal(tonumber(theirs), period_where(rows(data, "sym"), { sym = leaf }))
      end
    end
  end)

  it("is reported by the program's own functions, with the idle pool set apart", function()
    local tables = support.json({ "report", "-i", (record({ "--wall", workload(), "pool", "100" })) }).tables
    -- On a busy machine, the pool's waits for a CPU can come between these.
    for _, name in ipairs({ "hog_ledger", "take_ledger", "nap", "compute" }) do
      assert.is_true(period_where(tables[1].rows, { sym = name }) >= 5e7, name)
    end
    assert.equal(0, period_where(tables[1].rows, { wait = "condition" }))
    assert.equal("idle_worker", tables[2].rows[1].sym)
  end)

  it("is compared by the program's own functions, and one long wait that doubled is no noise", function()
    local before = record({ "--wall", workload(), "phases", "50" })
    local after = record({ "--wall", workload(), "phases", "150" })
    local verdicts = {}
    for _, row in ipairs(support.json({ "diff", before, after }).tables[1].rows) do
      verdicts[row.sym .. " " .. row.wait] = row.verdict
    end
    assert.equal("more", verdicts["nap sleep"])
    assert.is_nil(support.ok({ "annotate", "--stdio", "-i", after }).stdout:find("[wait:", 1, true))
    assert.equal("busy", support.json({ "report", "-i", after, "-g", "none" }).tables[1].name)
  end)

  it("has the whole wait of a stuck process on its timeline and its critical path", function()
    local data = support.folder() .. "/stuck.data"
    on_stuck("$X record --wall -o " .. data .. " -p $target -- sleep 0.2")
    local path = support.json({ "script", "-s", "critical-path", "-i", data }).tables[1]
    assert.is_true(path.totals.waiting >= 0.2e9)
    local drawn, recorded = 0, period_where(rows(data, "state"), {})
    local trace = support.ok({ "report", "-i", data, "--format", "trace" }).stdout
    for _, event in ipairs(require("cjson").decode(trace).traceEvents) do
      assert.is_true((event.ts or 0) >= 0)
      drawn = drawn + (event.dur or 0) * 1000
    end
    assert.near(1, drawn / recorded, 0.01)
  end)

  it("makes a timeline whose slices follow one another", function()
    local data, lifetime = record({ "--wall", workload(), "phases", "50" })
    local events = require("cjson").decode(support.ok({ "report", "-i", data, "--format", "trace" }).stdout).traceEvents
    local ends, slept, names = {}, 0, {}
    for _, event in ipairs(events) do
      if event.ph == "M" then names[event.args.name] = true end
      if event.ph == "X" then
        assert.is_true(event.ts >= (ends[event.tid] or 0) - 1e-6)
        ends[event.tid] = event.ts + event.dur
        slept = slept + (event.name:find("^nap") and event.cat == "sleeping" and event.dur * 1000 or 0)
      end
    end
    assert.near(0.5, slept / lifetime, 0.1)
    assert.is_true(names.waiting)
  end)
end)

describe("waits", function()
  before_each(need_bpf)

  it("are an event beside the usual one with --off-cpu", function()
    local data, lifetime = record({ "--off-cpu", "-e", "cpu-clock", workload(), "phases", "100" })
    local tables = support.rows_by_table(support.json({ "report", "-i", data, "-s", "state", "--no-children",
      "--show-total-period" }))
    assert.near(1.75, period_where(tables["offcpu-time"], { state = "sleeping" }) / lifetime, 0.1)
    assert.equal(0, period_where(tables["offcpu-time"], { state = "running" }))
    assert.equal("running", tables["cpu-clock"][1].state)
  end)

  it("that began before offcpu did are counted, under the program's function", function()
    local shown = on_stuck("$X script -s offcpu --format json -p $target -- sleep 0.3").stdout
    local by_function = {}
    for _, row in ipairs(support.rows_by_table(require("cjson").decode(shown)).functions) do
      by_function[row.sym] = row.time
    end
    assert.is_true(by_function.await_reply >= 3e8)
    assert.near(2, by_function.cross_locks / by_function.await_reply, 0.1)
  end)

  it("show in top --wall while they go on", function()
    local shown = on_stuck("$X top --wall --stdio -d 1 -p $target -- sleep 0.6").stdout
    assert.matches("await_reply", shown)
  end)

  it("lead critical-path to the one long chain of a parallel build, whose parts add up", function()
    support.need_program("make")
    local makefile = support.file("Makefile", table.concat({
      "all: third a b c d", "first:; sleep 0.21", "second: first; sleep 0.22", "third: second; sleep 0.23",
      "a b c d:; sleep 0.01", "",
    }, "\n"))
    local path = support.json({ "script", "-s", "critical-path", "--", "make", "-sj2", "-f", makefile }).tables[1]
    local chain, total, last = {}, 0, 0
    for _, row in ipairs(path.rows) do
      total, last = total + row.time, math.max(last, row.start + row.time)
      if row.time > 2e7 and row.command:find("^sleep") then chain[#chain + 1] = row.command end
    end
    assert.same({ "sleep 0.21", "sleep 0.22", "sleep 0.23" }, chain)
    assert.near(total, path.totals.time, 1e3)
    assert.is_true(total >= 66e7 and path.rows[1].start + total >= last)
  end)

  it("that a script declares as spans are each on its timeline, at their own times", function()
    local script = support.file("naps.lua", [[
      local script = require("xperf").script { about = "Naps" }
      script:span { name = "nap", from = "syscalls:sys_enter_clock_nanosleep",
        to = "syscalls:sys_exit_clock_nanosleep" }
      return script]])
    local trace = support.ok({ "script", "-s", script, "--format", "trace", "--", "sh", "-c", "sleep 0.1; sleep 0.2" })
    local sleeps, spans = {}, {}
    for _, event in ipairs(require("cjson").decode(trace.stdout).traceEvents) do
      if event.ph == "X" and event.name:find("[wait:sleep]", 1, true) then sleeps[event.tid] = event end
      if event.ph == "b" then spans[event.id] = event end
      if event.ph == "e" then spans[event.id].ended = event.ts end
    end
    assert.equal(2, #spans)
    for i, span in ipairs(spans) do
      local sleep = sleeps[span.tid]
      assert.equal("nap", span.name)
      assert.is_true(span.ended - span.ts >= i * 1e5)
      assert.is_true(span.ts <= sleep.ts + 1000 and sleep.ts + sleep.dur <= span.ended + 1000)
    end
  end)

  it("leave critical-path a command's own time without BPF", function()
    local path = support.json({ "script", "-s", "critical-path", "--", "sleep", "0.1" },
      { env = { XPERF_BPF = "off" } }).tables[1]
    assert.is_true(path.totals.waiting >= 0.09e9)
  end)

  it("are asked for with --wall by a script that misses them", function()
    local data = record({ "-e", "cpu-clock", "true" })
    assert.matches("record with: xperf record --wall ", support.xperf({ "script", "-s", "locks", "-i", data }).stderr,
      1, true)
  end)

  it("are shown in the next unit once they round up to it", function()
    local shown = { columns = { { name = "wait", format = "duration" } }, rows = { { wait = 999800 } } }
    assert.matches("\n *1 ms\n", require("xperf").render(shown))
  end)

  it("refuse what would leave some of the time out", function()
    for flag, said in pairs({ ["--overwrite"] = "leave out %-%-overwrite", ["-C0"] = "leave out %-C",
      ["--call-graph=fp"] = "always has whole stacks" }) do
      assert.matches(said, support.xperf({ "record", "--wall", flag, "true" }).stderr)
    end
    assert.matches("can only be recorded", support.xperf({ "stat", "-e", "wall", "true" }).stderr)
  end)
end)
