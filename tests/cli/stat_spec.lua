local cjson = require("cjson")
local counting = require("support.counting")
local hardware = require("support.hardware")
local support = require("support")
local column, json, scene, sum = counting.column, counting.json, counting.scene, counting.sum

-- What a thread faults beyond its own pages: its stack, and code that it is the first to run.
local SLACK = 30

local function assert_touched(pages, faults)
  assert.near(pages + SLACK / 2, faults, SLACK / 2)
end

local function fails(line, pattern, status)
  local result = counting.run(line)
  assert.equal(status or 1, result.status, result.stderr)
  assert.matches(pattern, result.stderr)
end

describe("stat", function()
  it("works on a machine with or without a PMU, and says what is missing", function()
    local result = counting.run("echo hello")
    assert.same({ 0, "hello\n" }, { result.status, result.stdout })
    assert.matches("msec task%-clock +# +[%d.]+ CPUs utilized", result.stderr)
    assert.equal(result.stderr:find("<not supported> +cycles") ~= nil, result.stderr:find("no count for cycles") ~= nil)
    assert.same({ 12, 18, 20 }, { #json("-d true").counters, #json("-dd true").counters, #json("-ddd true").counters })
  end)

  it("fails, and says why", function()
    fails("-M insn_per_cylce true", "did you mean 'insn_per_cycle'")
    fails("-e r1234567/cpu=0/,software/config=999/ true", "cpu term needs %-a")
    fails("-e software/config=999/ true", "no event can be counted")
    fails("-M cpu --param x=1 true", "unknown parameter 'x'")
    fails("-A -a -e faults/percore/ true", "use %-%-per%-core")
    fails("--metric-only --strict -e faults true", "give no metric")
    fails("-A true", "add %-a")
    fails("-r 1 --table true", "%-r 2 or more")
    fails("-x, -I 10 --interval-clear true", "is for text")
    fails("report --total -A", "do not go together")
    fails("-x, -j true", "do not go together")
    fails("--iostat true", "perf's %-%-iostat is not supported", 2)
    fails("no-such-program", "cannot run 'no%-such%-program'")
    fails("-e faults,software/config=999/ --strict true", "because of %-%-strict")
    fails("sh " .. support.file("crash", "kill -SEGV $$"), "Segmentation fault", 139)
    local marker = support.path("ran")
    fails("-r 3 sh " .. support.file("once", ("[ -e %s ] && exit; touch %s; exit 7"):format(marker, marker)),
      "run 1: 'sh' exited with status 7", 7)
  end)

  it("never passes off a false number as user mode's", function()
    local counters = json("-e task-clock:u,cs:u,faults:u W sleep 1").counters
    assert.same({ false, false }, { unpack(column(counters, "value"), 1, 2) })
    assert.matches("user and kernel time alike", counters[1].reason)
    assert.matches("only in the kernel", counters[2].reason)
  end)

  it("says that a clock covers both modes under --all-user and --all-kernel, and refuses it for :u", function()
    support.need_root()
    for _, flag in ipairs({ "--all-user", "--all-kernel" }) do
      for _, selection in ipairs({ "", " -e task-clock", " -M cpu_seconds" }) do
        local document = json(flag .. selection .. " true")
        assert.same({ "task-clock", true }, { document.counters[1].event, document.counters[1].value > 0 })
        assert.matches("task%-clock is user and kernel time together", document.notes.both_modes)
      end
      assert.is_nil(json(flag .. " -e task-clock:uk,faults true").notes.both_modes)
    end
    local file = support.file("m.yaml", "m: { formula: faults / ns, events: { ns: 'task-clock:u' } }")
    assert.matches("user and kernel time alike", json("-M " .. file .. " true").metrics[1].reason)
  end)

  it("shows times in every scope, though nothing else is counted", function()
    support.need_root()
    local data = support.path("times.data")
    for flags, label in pairs({ ["-C 0 -A"] = "CPU0", ["-C 0 --per-socket"] = "S%d+,1", ["--per-thread"] = "true%-%d+",
      ["-C 0 -A -I 9000"] = "CPU0", ["-a --per-thread -I 9000"] = "%-1" }) do
      local row = label .. ",%d+,ns,duration_time"
      assert.matches(row, counting.run(("record -o %s -x, -e duration_time %s true"):format(data, flags)).stderr)
      assert.matches(",%d+,ns,duration_time", counting.run("report -x, -i " .. data).stderr)
      assert.matches(row, counting.run("-x, -n " .. flags .. " true").stderr)
    end
    assert.matches('^{"cpu" : "0", [^\n]*duration_time', counting.run("-j -C 0 -A -e duration_time true").stderr)
    for _, events in ipairs({ "", "-e software/config=999/,duration_time" }) do
      local metrics = json("--per-thread -M elapsed_seconds " .. events .. " W thread a 1").metrics
      assert.same({ "counted", "a" }, column(metrics, "comm"))
    end
    local times = " -e user_time,system_time W spin 20"
    local user, system = counting.run("-x, -C 0 -A" .. times).stderr:match("^total,(%d+),[^\n]*\ntotal,(%d+),")
    assert.is_true(user + system >= 1.9e7)
    assert.matches("\ntotal +[%d,]+ ns +user_time", counting.run("--per-thread" .. times).stderr)
    local _, live = json("record -I 9000 --summary -o " .. data .. times)
    assert.same(live[2].counters, select(2, json("report --summary -i " .. data))[2].counters)
  end)

  it("is never silent for lack of rows", function()
    support.need_root()
    assert.matches("^total,0,,emulation%-faults", counting.run("-x, -a --per-thread -e emulation-faults true").stderr)
    assert.matches("give no metric", counting.run("-x, --metric-only -e faults true").stderr)
  end)

  it("keeps CSV's columns from the intervals to their summary", function()
    local lines = counting.words((counting.run("--format csv -r 2 -I 9000 --summary -e faults true").stderr))
    assert.matches("^table,time,event,value,unit,running,spread,", lines[1])
    assert.matches("^counters,,faults", lines[4])
    for _, line in ipairs(lines) do
      if line:find("^counters") then assert.equal(lines[1]:gsub("[^,]", ""), (line:gsub("[^,]", ""))) end
    end
    assert.matches("^%d+,,faults", counting.run("-x, -I 0 -e faults true").stderr)
  end)

  it("does what an unprivileged user may, and names the setting", function()
    if support.read("/proc/sys/kernel/perf_event_paranoid") ~= "2\n" then
      support.skip("needs perf_event_paranoid 2")
    end
    if support.xperf({ "--version" }, { unprivileged = true }).status ~= 0 then
      support.skip("needs a readable build")
    end
    local document = json("-e task-clock,cs,faults --per-thread W thread a 100", { unprivileged = true })
    assert.same({ "task-clock", "cs", "faults:u" }, column(document.total_counters, "event"))
    assert.is_nil(document.total_counters[2].value)
    assert.matches("perf_event_paranoid", document.total_counters[2].reason)
    assert.matches("perf_event_paranoid", document.notes.restricted)
    assert_touched(100, column(document.counters, "value", { comm = "a", event = "faults:u" })[1])
    assert.matches("perf_event_paranoid=0", counting.run("-a true", { unprivileged = true }).stderr)
  end)

  it("raises a low limit on open files, or names it", function()
    local events = ("faults,"):rep(40) .. "cs"
    assert.equal("20\n", scene("ulimit -Sn 20; $X stat -e " .. events .. " sh -c 'ulimit -n'").stdout)
    local result = support.run({ "prlimit", "--nofile=20", support.program, "stat", "-e", events, "true" },
      { unprivileged = true })
    if not result.stderr:find("Permission denied") then assert.matches("raise ulimit %-n", result.stderr) end
  end)

  it("averages runs, and writes or appends to a file", function()
    local file, log = support.path("counts"), support.path("log")
    local hook = support.file("hook", "echo >>" .. log)
    support.must({ "chmod", "+x", hook })
    for _, flag in ipairs({ "", "--append" }) do
      local line = ("-e faults:u -r 3 -x, --pre %s -o %s %s W touch 1000"):format(hook, file, flag)
      assert.equal("", counting.run(line).stderr)
    end
    local first, second = support.read(file):match("^(%d+),,faults:u,[%d.]+%%,[^\n]*\n(%d+),")
    assert.near(1100, tonumber(first), 100)
    assert.near(1100, tonumber(second), 100)
    assert.equal(6, #support.read(log))
  end)

  it("says that a command ignored SIGTERM, and makes up no times for it", function()
    local result = scene([[
      mkfifo go; exec 7<>go
      $X stat -e faults --control fd:8,9 sh -c 'trap "" TERM; echo 1; read -r _' <go >said & pid=$!
      soon 'grep -qs 1 said'; tell stop; wait $pid; echo >&7]])
    assert.matches("note: 'sh' %(pid %d+%) did not end on SIGTERM", result.stderr)
    assert.not_matches("seconds user", result.stderr)
  end)

  it("does not take the times of a command that only sets how long for the target's", function()
    local attached = "$X stat -p $$ -x, "
    assert.not_matches("kernel_time_share", scene(attached .. "-M cpu true").stderr)
    assert.matches("whole run of a launched command", scene("$X stat -p $$ -M kernel_time_share true").stderr)
    assert.matches("^%d+,ns,user_time", scene(attached .. "-e user_time true").stderr)
  end)

  it("destroys no earlier output when it fails", function()
    -- What the file and FILE.old then hold.
    local function after(line)
      local result = scene(([[
        echo earlier >out; echo 'kill -INT $PPID $$' >interrupt
        echo 'until grep -q faults out; do :; done; kill -KILL $PPID' >kill
        %s >/dev/null 2>&1 || true; grep -oE 'earlier|faults' out | uniq; cat out.old 2>/dev/null || true]]
        ):format((line:gsub("STAT", "$X stat -x, -o out -e faults"))))
      return (result.stdout:gsub("\n", " "))
    end
    for line, expected in pairs({
      ["STAT true"] = "faults ",
      ["STAT no-such-program"] = "earlier ", ["STAT -e no-such-event true"] = "earlier ",
      ["STAT --post false true"] = "earlier ", ["(ulimit -f 0; STAT true)"] = "earlier ",
      ["STAT sh -c 'kill -KILL $PPID'"] = "earlier ",
      ["STAT false"] = "faults earlier ", ["STAT -r 3 false"] = "faults earlier ",
      ["STAT sh interrupt"] = "faults earlier ", ["STAT -I 1 sh kill"] = "faults earlier ",
      ["STAT -e software/config=999/ --strict true"] = "faults earlier ",
      ["STAT --append false"] = "earlier faults ",
    }) do
      assert.equal(expected, after(line), line)
    end
  end)

  it("counts only between control commands", function()
    local result = scene([[
      mkfifo go; exec 7<>go
      $X stat -e faults -D -1 --control fd:8,9 --format json \
        $C touch 5000 say 1 wait touch 1000 say 2 wait touch 5000 <go >said & pid=$!
      soon 'grep -qs 1 said'; tell enable; printf . >&7; soon 'grep -qs 2 said'
      tell disable; printf . >&7; wait $pid]])
    assert_touched(1000, counting.decode(result.stderr)[1].counters[1].value)
  end)

  it("starts late, and stops at a timeout or after some intervals", function()
    assert.is_nil(json("-e faults -D 20000 true").counters[1].value)
    assert.is_true(json("-e duration_time --timeout 20 sleep 100").counters[1].value >= 2e7)
    assert.equal(3, #select(2, json("-e faults -I 10 --interval-count 3 sleep 100")))
  end)

  it("starts the timeout and the intervals' times after the delay, as perf does", function()
    assert.is_true(json("-e duration_time -D 30 --timeout 20 sleep 100").counters[1].value > 0)
    assert.equal(0, json("-e duration_time -D 20000 -I 10 true").counters[1].time)
  end)

  it("leaves nothing out of the intervals when their number ends the run", function()
    local _, documents = json("-e task-clock,duration_time -I 10 --interval-count 2 --summary W spin 60000")
    local first, second, whole = unpack(documents)
    for i = 1, 2 do
      assert.near(whole.counters[i].value, (first.counters[i].value or 0) + (second.counters[i].value or 0), 1e-6)
    end
  end)

  it("divides a last, shorter interval by its real length", function()
    local _, documents = json("-e task-clock,duration_time -I 60000 W spin 30")
    local milliseconds, nanoseconds = unpack(column(documents[1].counters, "value"))
    assert.near(documents[1].counters[1].time, nanoseconds / 1e9, 0.5)
    assert.near(milliseconds * 1e6 / nanoseconds, documents[1].metrics[1].value, 1e-9)
  end)

  it("has intervals that add up to the whole, however many events", function()
    local _, documents = json("-e " .. ("faults,"):rep(20) .. "cs -I 5 --summary W many 50 20 sleep 20 touch 500")
    local whole, parts = table.remove(documents), {}
    for i, document in ipairs(documents) do parts[i] = document.counters[20].value or 0 end
    assert.same({ sum(parts), sum(parts) }, { whole.counters[1].value, whole.counters[20].value })
    assert.is_true(sum(parts) > 1500)
  end)

  it("gives every CPU's scopes metrics of their own", function()
    support.need_root()
    for _, scope in ipairs({ "-A", "--per-core", "--per-die", "--per-socket", "--per-node" }) do
      local document = json("-a -M page_faults_per_second " .. scope .. " W touch 500")
      local faults = column(document.counters, "value", { event = "page-faults" })
      local clocks = column(document.counters, "value", { event = "task-clock" })
      for i, row in ipairs(document.metrics) do assert.near(1000 * faults[i] / clocks[i], row.value, 1e-3) end
      assert.equal(sum(faults), document.total_counters[1].value)
      assert.is_true(sum(faults) >= 500)
    end
    assert.same({ 0 }, column(json("-C 0 -A -e cpu-clock true").counters, "cpu"))
  end)

  it("counts in cgroups", function()
    support.need_root()
    local root = require("xperf.event.target").cgroup_root()
    local name = "xperf-test-" .. support.path():gsub("%W", "")
    if support.run({ "mkdir", root .. "/" .. name }).status ~= 0 then support.skip("needs a writable cgroup root") end
    finally(function() support.run({ "rmdir", root .. "/" .. name }) end)
    local script = support.file("enter", ('"$1" touch 4000; echo $$ >%s/%s/cgroup.procs; exec "$1" touch 1000')
      :format(root, name))
    for _, flags in ipairs({ "-e faults,faults -G " .. name .. ",/",
      "-e faults --for-each-cgroup ^" .. name .. "$,/" }) do
      local counters = json(flags .. " sh " .. script .. " W").counters
      assert.same({ name, "/" }, column(counters, "cgroup"))
      assert.near(1200, counters[1].value, 200)
      assert.is_true(counters[2].value > 5000)
      assert.same({ 100, 100 }, column(counters, "running"))
    end
  end)
end)

describe("stat --per-thread", function()
  it("gives 1,000 short threads 1,000 rows that sum to the total", function()
    local document = json("--per-thread -e faults W many 1000 50")
    local rows = column(document.counters, "value", { comm = "many" })
    assert.same({ 1000, 1001 }, { #rows, #document.counters })
    for _, faults in ipairs(rows) do assert_touched(50, faults) end
    assert.equal(sum(column(document.counters, "value")), document.total_counters[1].value)
    assert.near(json("-e faults W many 1000 50").counters[1].value, document.total_counters[1].value, 100)
  end)

  it("bills each thread its own system calls exactly", function()
    support.need_tracepoints()
    local line = "-e syscalls:sys_enter_madvise,syscalls:sys_enter_prctl W nest 5 1 many 20 1 touch 1"
    local document = json("--per-thread " .. line)
    assert.same(column(json(line).counters, "value"), column(document.total_counters, "value"))
    assert.same({ 1, 1, 1, 1, 1 },
      column(document.counters, "value", { comm = "nest", event = "syscalls:sys_enter_prctl" }))
  end)

  it("keeps apart threads that start threads", function()
    for i, faults in ipairs(column(json("--per-thread -e faults W nest 6 100").counters, "value", { comm = "nest" })) do
      assert_touched(100 * i, faults)
    end
  end)

  it("keeps a thread's row when it execs and takes over the first one's id", function()
    local counters = json("--per-thread -e faults W touch 3000 exec 1000").counters
    assert.same({ "counted", "exe" }, column(counters, "comm"))
    assert.near(3100, counters[1].value, 100)
    assert.near(1100, counters[2].value, 100)
  end)

  -- Three processes that do their work at once and then outlive the command.
  local function outliving(events, step, options)
    local script = support.file("leave", ([[
      for n in 1 2 3; do mkfifo "$0.$n"; "$1" %s ${n}00 say x sleep 60000 >"$0.$n" & done
      for n in 1 2 3; do read -r _ <"$0.$n"; done]]):format(step))
    local document = json(("--per-thread -e %s sh %s W"):format(events, script), options)
    for _, tid in ipairs(column(document.counters, "tid", { comm = "counted" })) do support.run({ "kill", tid }) end
    return document
  end

  it("gives threads that outlive the command their first moments", function()
    local document = outliving("faults,task-clock", "touch")
    assert.same({}, column(document.counters, "value", { comm = "(unattributed)" }))
    local faults = column(document.counters, "value", { comm = "counted", event = "faults" })
    assert.equal(3, #faults)
    assert.near(100, faults[2] - faults[1], SLACK)
    assert.near(100, faults[3] - faults[2], SLACK)
    assert.near(100 + 100, faults[1], 100)
  end)

  it("gives nothing to a thread that outlives the command and slept while counting was on", function()
    local result = scene([[
      mkfifo go; exec 7<>go
      $X stat --per-thread -e task-clock -D -1 --control fd:8,9 --format json \
        sh -c 'sleep 30 & a=$!; "$0" spin 30000 & echo $a $! >pids; read -r _' $C <go & pid=$!
      soon 'test -s pids'; read -r sleeper spinner <pids; soon "grep -qs '(sleep) S' /proc/$sleeper/stat"
      tell enable; tell disable; tell enable; echo >&7; wait $pid; kill $sleeper $spinner]])
    local counters = counting.decode(result.stderr)[1].counters
    assert.equal(0, sum(column(counters, "value", { comm = "sleep" })))
  end)

  it("loses nothing of which the kernel tells only the sum", function()
    support.need_tracepoints()
    local document = outliving("syscalls:sys_enter_read --filter count==77", "read 77")
    assert.equal(600, sum(column(document.counters, "value")))
    assert.equal(column(document.counters, "value", { comm = "(unattributed)" })[1] ~= nil,
      document.notes.unattributed ~= nil)
  end)

  describe("with a PMU's events", function()
    -- It counts page faults, but xperf knows of no accounts for it. A pinned event cannot be in a group twice.
    local machine = counting.sysfs({ box = { ["events/touches"] = "event=2" } })

    local function touches_and_faults(counters, field)
      local both = { {}, {} }
      for _, row in ipairs(counters) do table.insert(both[row.event:find("^touches") and 1 or 2], row[field]) end
      return unpack(both)
    end

    it("tells apart the processes that outlive a command", function()
      local result = scene("export SYSFS_PATH=" .. machine.env.SYSFS_PATH .. [[

        mkfifo go go1 go2; exec 7<>go
        $X stat --per-thread -e touches --control fd:8,9 --format json sh -c 'for n in 1 2; do
          "$0" say ready wait touch ${n}000 say done wait <>go$n >said$n & echo $! >>pids; done; read -r _' $C <go &
        pid=$!; trap 'kill $(cat pids)' EXIT; soon 'grep -qs ready said1 && grep -qs ready said2'
        tell ping; tell ping # the second is answered after a look at the births before the first
        echo >go1; echo >go2; soon 'grep -qs done said1 && grep -qs done said2'; echo >&7; wait $pid]])
      local touches = column(counting.decode(result.stderr)[1].counters, "value", { comm = "counted" })
      assert.near(1100, touches[1], 100)
      assert.near(2100, touches[2], 100)
    end)

    it("counts a command's first thread exactly where there is no room to count it twice", function()
      local document = json("--per-thread -e touches:D,faults W touch 500 nest 3 100 many 20 10", machine)
      assert.same({ 24, 24 }, { #touches_and_faults(document.counters, "value"), #document.counters / 2 })
      assert.same(touches_and_faults(document.counters, "value"))
      assert.same(touches_and_faults(document.counters, "running"))
      assert.is_nil(document.notes.multiplexed or document.notes.unattributed)
    end)

    it("loses nothing there of threads that outlive the command", function()
      local document = outliving("touches:D,faults", "touch", machine)
      assert.same(touches_and_faults(document.total_counters, "value"))
      assert.matches("no room to count each thread twice", document.notes.unattributed)
    end)

    it("asks the kernel whether there is room", function()
      for counters, crowded in pairs({ [3] = true, [4] = false }) do
        local env = hardware.env("atom", "any", { counters = counters, watchdog = support.file("off", "0") })
        local note = outliving("cycles,instructions", "touch", { env = env }).notes.unattributed
        assert.equal(crowded, (note or ""):find("no room") ~= nil)
      end
    end)
  end)

  it("settles in intervals what a thread did before it was seen", function()
    local _, documents = json("--per-thread -I 5 -e faults W thread a 3000 stay b 2000 sleep 20 many 30 10")
    for name, pages in pairs({ a = 3000, b = 2000 }) do
      local by_tid, tid = {}, nil
      for _, document in ipairs(documents) do
        for _, row in ipairs(document.counters) do
          by_tid[row.tid], tid = (by_tid[row.tid] or 0) + (row.value or 0), row.comm == name and row.tid or tid
        end
      end
      assert_touched(pages, by_tid[tid])
    end
  end)

  it("follows threads that start after it attaches, whether they exit or stay", function()
    local result = scene([[
      mkfifo go; exec 7<>go
      $C stay old 100 say 1 wait thread early 1000 stay late 2000 say 2 wait <go >said & target=$!
      trap 'kill $target' EXIT; soon 'grep -qs 1 said'
      $X stat -e faults --per-thread -p $target --control fd:8,9 --format json & pid=$!
      tell ping; printf . >&7; soon 'grep -qs 2 said'; tell stop; wait $pid]])
    local counters = counting.decode(result.stderr)[1].counters
    assert.same({ "counted", "old", "early", "late" }, column(counters, "comm"))
    for i, pages in pairs({ [1] = 0, [3] = 1000, [4] = 2000 }) do assert_touched(pages, counters[i].value) end
  end)

  it("keeps an odd name intact, in any locale", function()
    local name, german = 'net, "io" 1', { LOCPATH = support.folder(), LC_ALL = "de_DE" }
    support.must({ "localedef", "-i", "de_DE", "-f", "ISO-8859-1", german.LOCPATH .. "/de_DE" })
    assert.equal(",\n", support.must({ "locale", "decimal_point" }, { env = german }).stdout)
    local function printed(...)
      local words = { "stat", "--per-thread", "-e", "task-clock", ... }
      table.move({ counting.words("W")[1], "thread", name, "1" }, 1, 4, #words + 1, words)
      return support.ok(words, { env = german }).stderr
    end
    assert.matches('\n"net, ""io"" 1%-%d+",%d+%.%d%d,msec,', printed("-x,"))
    assert.matches(name .. "-", cjson.decode(printed("-j"):match("\n(.*)")).thread, 1, true)
    assert.equal(name, counting.decode(printed("--format", "json"))[1].counters[2].comm)
    assert.matches('\ncounters,"net, ""io"" 1",%d+,%d+,task%-clock,%d+%.?%d*,', printed("--format", "csv"))
    assert.matches("thread,CPUs  CPUs_utilized,\n.*\n\"net, [^\n]*\",[%d.e-]+,\n$", printed("--metric-only", "-x,"))
  end)
end)
