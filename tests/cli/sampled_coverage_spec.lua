-- What sampling would miss in silence: short tasks, programs that gain rights, and targets that die.
local recorder = require("support.recorder")
local support = require("support")

local PERIOD_NS = 250000

describe("a program with a thread for each short task", function()
  local function must(script, options)
    return recorder.must(("S=%s\n%s"):format(support.workload("short_tasks.c", "-O2 -pthread"), script), options)
  end

  -- The share of the time in `work` that the samples there stand for, and their lines.
  local function covered(made, frames)
    local text = support.must({ "perf", "script", "-F", "comm,ip,sym", "-i", made.data }).stdout
    return select(2, text:gsub(frames or " work\n", "")) * PERIOD_NS / tonumber(made.stdout), text
  end

  it("is covered, with no other program's samples", function()
    support.need_root()
    local made = must([[$W spin 20000 & trap "kill $!" EXIT; $X record -e cpu-clock $S 3000]])
    local share, text = covered(made)
    assert.near(0.9, share, 0.25)
    assert.not_matches("recorded", text)
    assert.not_matches("was sampled", made.stderr)
  end)

  it("gets a note from a flight recorder that cannot cover it, unless the rate is high enough", function()
    assert.matches("not sampled.*add %-g", must("$X record -e cpu-clock --overwrite $S 500").stderr)
    assert.not_matches("not sampled", must("$X record -e cpu-clock -F 20000 --overwrite $S 500").stderr)
  end)

  it("is covered when xperf attaches, beside another event", function()
    support.need_root()
    assert.near(0.9, covered(must([[$S 3000 wait 2>ready & soon '[ -s ready ]'
      $X record -e cpu-clock,migrations -p $! -- sh -c "kill -USR1 $!; sleep 20"]])), 0.25)
  end)

  it("is covered with whole stacks", function()
    support.need_root()
    local made = must("$X record -e cpu-clock -g $S 4000")
    if made.stderr:find("with BPF") then support.skip("needs BPF") end
    assert.near(0.8, covered(made, " work\n[^\n]* task\n[^\n]* start_thread\n"), 0.35)
  end)

  it("gives an ordinary user the share that was sampled, in the report too", function()
    if require("xperf.event.sysfs").kernel_setting("perf_event_paranoid") < 1 then support.skip("needs less trust") end
    local made = must("$X record -e cpu-clock -F 500 $S 1000 && $X report --stdio", { unprivileged = true })
    local share = tonumber(made.stderr:match("only ([%d.]+)%% of the target's CPU time was sampled.*as root"))
    assert.is_true(share < 25)
    assert.matches("when it was recorded, only [%d.]+%%", made.stderr)
  end)
end)

describe("a program that is setuid to another user", function()
  local function scene(command)
    support.need_root()
    local made = recorder.scene([[chmod 755 .; cp $W gains; chown 65534 gains; chmod 4755 gains
      cp /usr/bin/id id; chown 65534 id; chmod 4755 id; [ $(./id -u) = 65534 ] || exit 77
      ]] .. command)
    if made.status == 77 then support.skip("needs a folder where setuid works") end
    return made
  end

  it("is named by record and by every report, which gives no other advice", function()
    local made = scene("$X record -e faults:u -c 1 ./gains touch 1000; $X report --stdio --strict")
    assert.matches("'gains' went unmeasured.*setuid.*when it was recorded, 'gains'", made.stderr)
    assert.not_matches("higher rate", made.stderr)
    assert.equal(1, made.status)
    for _, perf in ipairs(support.perfs()) do support.must({ perf, "report", "--header-only", "-i", made.data }) end
  end)

  for _, command in ipairs({ "record", "top --stdio", "script -s faults" }) do
    it("is named among many others, by " .. command, function()
      local made = scene("$X " .. command .. " -- sh -c '$W spin 20; ./gains; ./gains; $W'")
      assert.matches("'gains' and 1 more went unmeasured", made.stderr)
    end)
  end

  it("is measured from outside, as the note says", function()
    local made = scene("$X record -a -e faults:u -c 1 -- sh -c 'echo $$; exec ./gains touch 1000'")
    assert.not_matches("unmeasured", made.stderr)
    assert.is_true(recorder.count(recorder.lines(made.data, "pid"), "^" .. tonumber(made.stdout) .. "$") >= 1000)
  end)
end)

describe("an attached process that dies", function()
  for _, command in ipairs({ "record", "top --stdio", "script -s faults", "stat" }) do
    it("is reported by " .. command, function()
      local made = recorder.must([[ulimit -c 0; started ready
        $X ]] .. command .. [[ -p $target -- sh -c "kill -SEGV $target; exec sleep 20"]])
      assert.matches("process %d+ %(recorded%) [^\n]*during the run", made.stderr)
    end)
  end
end)
