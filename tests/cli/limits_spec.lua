-- Where the kernel, its settings or perf's format get in the way.
local counting = require("support.counting")
local support = require("support")
local column, json, scene = counting.column, counting.json, counting.scene

local function in_own_mounts(script)
  support.need_tracepoints()
  if support.run("unshare -m true").status ~= 0 then support.skip("needs mount namespaces") end
  return support.run({ "unshare", "-m", "sh", "-c", script }, { env = { X = support.program }, cwd = support.folder() })
end

describe("stat", function()
  it("counts per thread with no locked memory of its own", function()
    support.need_root() -- to be a user whose allowance no other spec is using
    local result = scene("ulimit -l 0; $X stat --per-thread -x, -e faults $C many 20 1", { unprivileged = true })
    assert.equal(20, select(2, result.stderr:gsub("many%-%d+,", "")))
  end)

  it("does not take a leap of a cgroup's clock for multiplexing", function()
    for _, case in ipairs({
      { "software", 40030, 30, { 30, 30 } }, { "cpu", 40030, 40030, { 30, 30 } }, { "cpu", 40030, 40015, { 30, 15 } },
      { "cpu", 20, 10, { 20, 10 } },
    }) do
      local event, cell = { pmu = case[1], cgroup = "any", index = 1 }, {}
      local readings = require("xperf.counting.readings").new({ event }, require("xperf.counting.scopes").GLOBAL, {})
      local batch = require("xperf.core.counter").batch({ { fd = -1 } })
      batch.readings[0].enabled, batch.readings[0].running = case[2], case[3]
      readings.counts:store(batch, { readings:counter(event, 0) }, 30)
      cell.enabled, cell.running = select(2, readings:get(event, 0))
      assert.same(case[4], { cell.enabled, cell.running })
    end
  end)

  it("mounts tracefs where it is missing", function()
    local result = in_own_mounts([[umount -l /sys/kernel/debug /sys/kernel/tracing 2>/dev/null
      ! [ -d /sys/kernel/tracing/events ] && $X stat -x, -e syscalls:sys_enter_write sh -c 'echo; echo']])
    assert.matches("^2,,syscalls:sys_enter_write,", result.stderr)
  end)

  it("counts a probe in a command, its threads and its children", function()
    support.need_root()
    if not require("xperf.core.system").status("/sys/bus/event_source/devices/uprobe") then
      support.skip("needs uprobes")
    end
    local program, saved = support.workload("counted.c", "-O0 -pthread"), support.path("probe.data")
    local probe = ("-e uprobe:%s:touch "):format(program)
    local result = scene(("$X stat record -o %s -x, %s sh -c '%s touch 1 many 30 1; true'")
      :format(saved, probe, program))
    assert.matches("^31,", result.stderr)
    assert.same({ 31 }, column(json("report -i " .. saved).counters, "value"))
    assert.same({ 2, 1 }, column(json("--per-thread " .. probe .. program .. " touch 1 touch 1 thread a 1").counters,
      "value"))
    assert.same({ 0, 0 }, column(json("--per-thread " .. probe .. "timeout 9 true").counters, "value"))
  end)

  it("saves more threads than perf's map holds, and perf reads their total", function()
    local saved = support.path("threads.data")
    local live = json("record --per-thread -e faults -o " .. saved .. " W many 2800 1")
    local again = json("report -i " .. saved)
    assert.equal(#live.counters, #again.counters)
    assert.same(column(live.counters, "tid"), column(again.counters, "tid"))
    assert.same(column(live.counters, "value"), column(again.counters, "value"))
    assert.equal(counting.sum(column(live.counters, "value")),
      tonumber(support.must({ "perf", "stat", "-x,", "report", "-i", saved }).stderr:match("(%d+)[ ,]+faults")))
  end)
end)

describe("a recording", function()
  it("marks a loss before the task's next sample on another CPU", function()
    support.need_tracepoints()
    if support.run("taskset -c 0 true && taskset -c 1 true").status ~= 0 then support.skip("needs CPUs 0 and 1") end
    if tonumber(support.must("uname -r").stdout:match("^%d+")) < 6 then support.skip("needs Linux 6.0") end
    local result = scene([[
      taskset -c 0 $X record -m 8 -e syscalls:sys_enter_write -- sh -c 'kill -STOP $PPID
        until grep -q "^State:.T" /proc/$PPID/status; do :; done
        dd if=/dev/zero of=/dev/null bs=1 count=5000 status=none; taskset -c 1 echo >/dev/null; kill -CONT $PPID'
      $X script --show-lost-events -F comm,cpu]])
    assert.matches("PERF_RECORD_LOST.* echo +%[001%]", result.stdout)
    local events = select(2, result.stdout:gsub(" dd +%[000%] *\n", "\n"))
    for lost in result.stdout:gmatch("lost (%d+)") do events = events + lost end
    assert.near(5010, events, 10) -- with the records of tasks and maps that were lost
  end)

  it("says so when the kernel hides its addresses", function()
    local result = in_own_mounts([[echo '0000000000000000 T _text' >hidden; mount --bind hidden /proc/kallsyms
      $X record -e cpu-clock dd if=/dev/zero of=/dev/null bs=1M count=500 status=none && $X report -s sym]])
    assert.matches("kptr_restrict", result.stderr)
    assert.matches("%[k%] %[unknown%]", result.stdout)
  end)

  it("has kernel names if perf left it unfinished during this boot, and only then", function()
    support.need_root()
    local result = scene([[
      perf record -q -N -m 4 -e cpu-clock:k -- sh -c 'until [ $(stat -c %s perf.data) -gt 40000 ]; do
        dd if=/dev/zero of=/dev/null bs=1M count=500 status=none; done; kill -9 $PPID'
      $X report -q -s sym | head -1; touch -d 2001-01-01 perf.data; $X report -q -s sym | head -1]])
    assert.matches("^[^\n]*%[k%] [%a_][^\n]*\n[^\n]*%[k%] %[unknown%]", result.stdout)
  end)
end)

describe("a wrong call of the Lua API", function()
  it("is reported at the user's line", function()
    for code, message in pairs({
      ["x.hist { keys = { 'a' } }.print()"] = "call this with a colon",
      ["local s = x.spans() s:enter(1, 2) s:exit(1)"] = "'exit' got a wrong or missing argument",
    }) do
      local path = support.file("wrong.lua", "local x = require('xperf')\n" .. code)
      assert.matches(path .. ":2: " .. message, support.xperf({ "lua", path }).stderr, 1, true)
    end
  end)
end)
