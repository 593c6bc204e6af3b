-- How `xperf record` ends, fails and refuses.
local recorder = require("support.recorder")
local support = require("support")
local system = require("xperf.core.system")
local must, scene = recorder.must, recorder.scene

local RECORD = "$X record -e cpu-clock "

describe("record", function()
  it("works with no flags, and says if it fell back to cpu-clock", function()
    local made = must("$X record $W spin 20")
    assert.is_true(recorder.samples(made) > 0)
    if #require("xperf.event.pmu").cores() == 0 then assert.matches("no hardware counters.*cpu%-clock", made.stderr) end
    assert.equal("", must("$X record -q true").stderr)
  end)

  it("passes on the command's status", function()
    assert.equal(7, scene(RECORD .. "sh -c 'exit 7'").status)
    local crashed = scene("ulimit -c 0; " .. RECORD .. "sh -c 'kill -SEGV $$'")
    assert.equal(139, crashed.status)
    assert.matches("Segmentation fault.*wrote", crashed.stderr)
  end)

  it("makes a private file, and keeps the earlier one", function()
    local made = must("umask 0; echo earlier >perf.data; " .. RECORD .. "true")
    assert.equal(tonumber("600", 8), system.status(made.data).mode)
    assert.equal("earlier\n", support.read(made.data .. ".old"))
  end)

  it("leaves earlier files alone when it cannot begin", function()
    for _, words in ipairs({ "./absent", "-e nonsense true", "-p 2147483647", "-m 0 true" }) do
      local made = scene("echo earlier >perf.data; " .. RECORD .. words .. "; echo $?; ls -A; cat perf.data")
      assert.equal("1\nack\ncontrol\nperf.data\nearlier\n", made.stdout)
    end
  end)

  it("names what is wrong with its flags", function()
    for flags, message in pairs({
      ["-F 0"] = "samples a second", ["-F 9 -c 9"] = "choose one", ["-c 0"] = "period", ["-C 99999"] = "list of CPUs",
      ["--call-graph dwarf,1M"] = "65528 bytes", ["--call-graph dwraf"] = "did you mean 'dwarf'", ["-z99"] = "1 to 22",
      ["-j anny"] = "did you mean 'any'", ["-b"] = "LBR", ["--filter x"] = "tracepoint", ["-k sundial"] = "clock",
      ["-e user_time"] = "xperf stat", ["--switch-output=5"] = "such as 100M", ["--control fifo:absent"] = "mkfifo",
      ["--kcore"] = "not supported", ["-o absent/file"] = "No such file", ["-G / -p 1"] = "choose one",
      ["-i -a"] = "whole CPUs have every task", ["-D -1"] = "add %-%-control", ["--user-callchains"] = "add %-g",
      ["-g --user-callchains --kernel-callchains"] = "leave nothing", ["--exclude-perf"] = "for tracepoints",
      ["-c 100000 --strict-freq"] = "give %-F", ["--overwrite --switch-output=1M"] = "never reaches a size",
    }) do
      local made = scene(RECORD .. flags .. " true")
      assert.matches(message, made.stderr)
      assert.is_true(made.status ~= 0)
    end
  end)

  it("says why it has no samples when the delay outlasts the run, and so does the report", function()
    local made = must(RECORD .. "-D 60000 true; $X report --stdio")
    assert.matches("after the 60000 ms of %-D.*when it was recorded, nothing was sampled", made.stderr)
    assert.not_matches("higher rate", made.stderr)
  end)

  it("has flags that top refuses where they do nothing", function()
    assert.matches("%-%-asm%-raw is for annotating", scene("$X top --stdio --asm-raw -- true").stderr)
    assert.matches("whole CPUs have every task", scene("$X top --stdio -i -a -- true").stderr)
  end)

  it("follows no link that another user planted", function()
    support.need_root()
    local made = scene("echo mine >victim; ln -s victim perf.data; chown -h 65534 perf.data; " .. RECORD .. "true")
    assert.matches("another user", made.stderr)
    assert.equal("mine\n", support.read(made.folder .. "/victim"))
  end)

  it("counts exactly what a small buffer lost", function()
    local made = must([[$X record -e faults:u -c 1 -m 1 --control fd:8,9 $W ready touch 5000 >ready &
      soon '[ -s ready ]'; child=$(pgrep -P $!); kill -STOP $!; kill -USR1 $child
      soon 'grep -q "^State:.Z" /proc/$child/status'; kill -CONT $!; wait $!]])
    local lost = tonumber(made.stderr:match("records %((%d+)%) were lost; raise %-m"))
    assert.near(5100, lost + recorder.samples(made), 100)
  end)

  it("does not blame a buffer that had room for the ticks that the kernel skipped", function()
    local made = must(RECORD .. "-c 20000 -g -m 16M $W spin 150")
    local lost = recorder.lines(made.data, "tid", "perf", "-G --show-lost-events | grep LOST || true")[1]
    if not lost then support.skip("the kernel skipped no tick, or does not count them") end
    assert.matches(("samples (%s) were skipped by the kernel"):format(lost:match("lost (%d+)")), made.stderr, 1, true)
  end)
end)

describe("the end of a recording", function()
  it("comes with the command's, and leaves its daemon running", function()
    must(RECORD .. "sh -c 'sleep 100 & echo $! >daemon' && kill $(cat daemon)", { seconds = 30 })
  end)

  it("on Ctrl-C leaves a whole file and no command", function()
    local made = must("set -m; " .. RECORD .. [[$W spin 20 ready >ready &
      soon '[ -s ready ]'; child=$(pgrep -P $!); kill -INT $!; wait $!; echo $?; ! kill -0 $child]])
    assert.equal("130\n", made.stdout)
    assert.equal(recorder.samples(made), #recorder.lines(made.data, "tid"))
  end)

  it("on Ctrl-C is a success when attached, and leaves the process running", function()
    must("started ready; " .. RECORD .. [[-p $target --control fd:8,9 &
      tell ping; kill -INT $!; wait $! && kill $target]])
  end)

  it("on SIGKILL leaves the samples readable", function()
    local made = must([[$X record -e faults:u -c 1 $W touch 1000 ready >ready &
      soon '[ -s ready ] && [ $(stat -c %s perf.data) -gt 42000 ]'; child=$(pgrep -P $!); kill -KILL $! $child]])
    assert.is_true(#recorder.lines(made.data, "tid") >= 900)
  end)

  it("on SIGKILL leaves names and tracepoint fields, for xperf", function()
    support.need_tracepoints()
    local made = must([[$X record -e syscalls:sys_exit_write $W writes 1000 ready >ready &
      soon '[ -s ready ] && [ $(stat -c %s perf.data) -gt 72000 ]'; child=$(pgrep -P $!); kill -KILL $! $child]])
    local shown = support.ok({ "script", "-i", made.data, "-F", "event,trace" })
    assert.is_true(select(2, shown.stdout:gsub("sys_exit_write: 0x4d", "")) >= 800)
    assert.matches("unfinished", shown.stderr)
  end)

  it("on Ctrl-C does not wait for a reader that has stalled", function()
    local made = scene([[mkfifo stalled; exec 7<>stalled
      $X record -e faults:u -c 1 -o stalled $W touch 5000 ready >ready & soon '[ -s ready ]'; kill -INT $!; wait $!]])
    assert.equal(130, made.status)
    assert.matches("reader has stalled", made.stderr)
  end)

  it("on SIGKILL before the command has begun leaves no child", function()
    local holder = support.file("hold.lua", [[
      local held = require("xperf.core.workload").fork({ "touch", "ran" })
      os.execute(("echo %d >child; kill -KILL $PPID"):format(held.pid))]])
    must("$X lua " .. holder .. [[; soon '! grep -qs "^State:.[^Z]" /proc/$(cat child)/status'; [ ! -e ran ] ]])
  end)

  it("on a full disk is prompt, and keeps the earlier file", function()
    local made = scene("echo earlier >perf.data; ulimit -f 64; $X record -e faults -c 1 $W touch 9000 sleep 99000")
    assert.equal(1, made.status)
    assert.matches("perf.data: cannot write: File too large", made.stderr)
    assert.equal("earlier\n", support.read(made.data .. ".old"))
    -- 64 KiB, less the header, at 40 bytes a sample.
    assert.is_true(select(2, support.ok({ "script", "-i", made.data, "-F", "tid" }).stdout:gsub("\n", "")) > 1000)
    assert.matches("No space left", scene(RECORD .. "-o /dev/full sleep 99").stderr)
  end)

  it("on a closed pipe is prompt, although nothing is being sampled", function()
    local made = scene(RECORD .. "-o - sleep 99 | head -c 1")
    assert.equal(1, made.status)
    assert.matches("closed by its reader", made.stderr)
  end)
end)

describe("an ordinary user", function()
  local options

  before_each(function()
    options = { unprivileged = true }
    support.need_events()
    if require("xperf.event.sysfs").kernel_setting("perf_event_paranoid") ~= 2 then
      support.skip("needs kernel.perf_event_paranoid=2")
    end
    if support.run({ support.program, "--version" }, options).status ~= 0 then
      support.skip("needs a build that other users can run")
    end
  end)

  it("records user mode, named and noted as that, in little locked memory", function()
    local made = must("ulimit -l 64; " .. RECORD .. "--call-graph dwarf -F 99 $W spin 30", options)
    assert.matches("only user mode.*perf_event_paranoid", made.stderr)
    assert.matches("cpu%-clock:u", support.must({ "perf", "evlist", "-f", "-i", made.data }).stdout)
    assert.equal(1, scene(RECORD .. "--strict true", options).status)
  end)

  it("is told the setting and the cure", function()
    for flags, message in pairs({
      ["-a"] = "perf_event_paranoid=0", ["-e cs"] = "perf_event_paranoid=1", ["-m 256M"] = "ulimit %-l",
      ["-p 1"] = "another user",
    }) do
      assert.matches(message, scene("ulimit -l 64; " .. RECORD .. flags .. " true", options).stderr)
    end
  end)

  it("gets the open files that attaching needs, and the command does not", function()
    local made = must("started threads 100 ready; ulimit -Sn 40; " .. RECORD .. "-p $target sh -c 'ulimit -n'", options)
    assert.equal("40\n", made.stdout)
    assert.matches("ulimit %-n", scene("started threads 100 ready; ulimit -n 40; " .. RECORD .. "-p $target true",
      options).stderr)
  end)
end)
