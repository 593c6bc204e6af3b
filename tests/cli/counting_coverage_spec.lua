-- `stat` and `compare` where the kernel or the surroundings take something away.
local counting = require("support.counting")
local support = require("support")
local column, scene = counting.column, counting.scene

-- A copy of the workload that is setuid to another user, or a skip.
local function setuid_workload()
  support.need_root()
  local program, id = support.path("setuid"), support.path("id")
  support.must({ "install", "-o", "65534", "-m", "4755", counting.words("W")[1], program })
  support.must({ "install", "-o", "65534", "-m", "4755", "/usr/bin/id", id })
  if support.must({ id, "-u" }).stdout ~= "65534\n" then support.skip("needs a file system that honours setuid") end
  return program
end

describe("a setuid program", function()
  it("has no counts in stat, and a note that fails --strict", function()
    local program, data = setuid_workload(), support.path("counts.data")
    for _, words in ipairs({ "%s touch 1", "-i %s touch 1", "env %s spin 60", "--per-thread %s touch 2000" }) do
      local document = counting.json("-e faults -M page_faults_per_second " .. words:format(program))
      assert.same({ false, false }, column(document.counters, "value"), words)
      assert.same({ false }, column(document.metrics, "value"))
      assert.matches("setuid", document.notes.dropped)
    end
    assert.equal(1, counting.run(("record -o %s --strict -e faults %s touch 100"):format(data, program)).status)
    assert.matches("the kernel took the counters", counting.json("report -i " .. data).counters[1].reason)
  end)

  it("is noticed in a process that was attached to", function()
    local result = scene(([[
      mkfifo go; exec 7<>go
      sh -c 'read -r _; exec %s spin 60 say done sleep 30000' <go >said & target=$!
      trap 'kill $target' EXIT
      $X stat -e faults -p $target --control fd:8,9 & pid=$!
      tell ping; echo >&7; soon 'grep -qs done said'; tell stop; wait $pid]]):format(setuid_workload()))
    assert.matches("<not counted> +faults", result.stderr)
  end)

  it("gets no verdict on its counts, but does on its times", function()
    local program = setuid_workload()
    local function compare(budget)
      return support.xperf({ "compare", "-r", "3", "--budget", support.file("b.yaml", budget),
        program .. " touch 100", program .. " touch 2000" })
    end
    local result = compare("page-faults: 5%")
    assert.equal(2, result.status)
    assert.matches("page%-faults has no value.*setuid", result.stderr)
    assert.equal(0, compare("cpu_time: { max: 100s }").status)
  end)

  it("is not suspected of programs that do little but start and exit", function()
    local forks = support.file("forks", "for i in $(seq 200); do (:); done")
    for _, words in ipairs({ "-r 20 true", "sh " .. forks, "W many 500 1", "-i W thread a 5000", "-I 1 W spin 30" }) do
      assert.equal(0, counting.run("--strict -e faults:u " .. words).status, words)
    end
  end)
end)

describe("stat", function()
  it("says that records were lost while it was stopped", function()
    local result = scene([[
      $X stat --per-thread -e faults --format json sh -c \
        'kill -STOP $PPID; "$0" many 9000 1; kill -CONT $PPID' $C]], { seconds = 120 })
    local document = counting.decode(result.stderr)[1]
    assert.matches("faster than their records were read", document.notes.lost)
    assert.is_nil(document.notes.unattributed)
    assert.is_true(document.total_counters[1].value >= 9000)
  end)

  it("record finishes its file and ends the command when its terminal is closed", function()
    local terminal, folder = require("support.terminal")(), support.folder()
    terminal:run(("xperf stat record -I 10 -e faults -o %s/data sh -c 'echo $$ >%s/pid; trap \"\" HUP; exec sleep 60'")
      :format(folder, folder))
    terminal:expect("faults")
    scene(("soon 'test -s %s/pid'"):format(folder))
    local pid = support.read(folder .. "/pid"):match("%d+")
    local stat = support.read("/proc/" .. pid .. "/status"):match("PPid:%s*(%d+)")
    terminal:tmux("kill-server")
    scene(("kill -HUP %s || true; soon '! grep -qs \"^State:.[RS]\" /proc/%s/status /proc/%s/status'")
      :format(stat, stat, pid))
    assert.is_nil(counting.json("report -i " .. folder .. "/data").notes.truncated)
  end)

  it("record goes on when it cannot print", function()
    local result = scene([[
      $X stat record -I 5 -e faults $C sleep 30 touch 3000 2>/dev/full || true
      $X stat report --summary --format json]])
    local whole = table.remove(counting.decode(result.stderr))
    assert.is_nil(whole.notes.truncated)
    assert.is_true(whole.counters[1].value > 3000)
  end)

  it("names the children that already run, and counts them with --tree", function()
    local script = [[
      mkfifo go; exec 7<>go
      sh -c '"$0" say ready wait touch 3000 say done wait; :' $C <go >said & target=$!
      soon 'grep -qs ready said'
      $X stat -e faults -p $target %s --control fd:8,9 --format json & pid=$!
      tell ping; printf . >&7; soon 'grep -qs done said'; tell stop; wait $pid; printf . >&7; wait]]
    assert.matches("counted %(%d+%); add %-%-tree", counting.decode(scene(script:format("")).stderr)[1].notes.children)
    assert.near(3000, counting.decode(scene(script:format("--tree")).stderr)[1].counters[1].value, 50)
  end)

  it("and compare refuse flags that would do nothing", function()
    for line, message in pairs({
      ["stat --append true"] = "needs %-%-output", ["stat -i -a true"] = "whole CPUs",
      ["stat --metric-no-group true"] = "needs %-%-metrics", ["stat --record-tpebs true"] = "marked :R",
      ["stat --tpebs-mode max true"] = "marked :R", ["stat --no-csv-summary true"] = "needs %-x",
      ["stat --quiet -x, true"] = "prints nothing", ["stat --quiet -o file true"] = "prints nothing",
      ["stat -I 0 --summary true"] = "needs %-%-interval", ["stat -n -d true"] = "do not go together",
      ["stat -n --all-user true"] = "do not go together", ["stat -r 2 -I 9 --table true"] = "needs %-%-summary",
      ["stat --tree true"] = "with %-p", ["compare --append true true"] = "needs %-%-output",
      ["compare -r 3 --max-time 1 true true"] = "would do nothing",
    }) do
      local result = support.xperf(counting.words(line))
      assert.is_true(result.status ~= 0, line)
      assert.matches(message, result.stderr)
    end
  end)
end)

describe("without pidfd_open", function()
  local function forbidding(script)
    return scene(("X=\"%s $X\"\n"):format(support.workload("forbid_events.c", "-DFORBIDDEN=SYS_pidfd_open")) .. script)
  end

  it("commands are run and waited for", function()
    local budget = support.file("b.yaml", "wall_time: { min: 20ms }")
    forbidding("$X compare -r 3 --confidence 50 --budget " .. budget .. " true 'sleep 0.1' | grep pass")
    assert.matches("wrote", forbidding("$X record -e faults -c 1 $C touch 10").stderr)
  end)

  it("a process is followed to its end", function()
    local script = [[
      mkfifo go; exec 7<>go
      $C say ready wait sleep 150 touch 3000 <go >said & target=$!
      soon 'grep -qs ready said'; $X %s -p $target --control fd:8,9 & pid=$!
      tell ping; echo >&7; wait $pid]]
    assert.matches("^30%d%d,", forbidding(script:format("stat -x, -e faults")).stderr)
    assert.matches("wrote 3,0%d%d samples", forbidding(script:format("record -e faults -c 1")).stderr)
  end)
end)
