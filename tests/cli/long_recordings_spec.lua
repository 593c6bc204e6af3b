-- Series of files, the flight recorder, and signals: what a recorder that runs for long has to get right.
local recorder = require("support.recorder")
local support = require("support")
local system = require("xperf.core.system")
local must = recorder.must

local RECORD = "$X record -e cpu-clock "

describe("a series", function()
  it("and a plain recording in its folder each keep their own files", function()
    local made = must(RECORD .. [[--switch-output --switch-max-files 1 sh -c 'echo >ready; exec sleep 99' & series=$!
      soon '[ -s ready ]'; $X record -e faults:u -c 1 $W touch 1000; cp perf.data mine
      kill -USR2 $series; soon 'ls perf.data.2* >/dev/null 2>&1'; kill $series; wait
      cmp perf.data mine; ls perf.data*]])
    assert.matches("^perf%.data\nperf%.data%.%d+\n$", made.stdout)
  end)

  it("counts the files of its earlier runs, and no others", function()
    local made = must([[echo notes >perf.data.2001010100000000; $X record -q --timestamp-filename true
      ls perf.data.* >kept
      for run in 1 2 3; do $X record -q --switch-output --switch-max-files 2 true
        ls perf.data.* | tail -n 1 >>runs; done
      tail -n 2 runs >>kept; ls perf.data.* | diff - kept]])
    assert.equal("", made.stdout)
  end)

  it("leaves a readable file if it is killed", function()
    local made = must([[$X record -e faults:u -c 1 --switch-output $W touch 1000 ready >ready &
      soon '[ -s ready ] && [ $(cat perf.data-*.unfinished | wc -c) -gt 42000 ]'; kill -KILL $! $(pgrep -P $!)
      $X script -F tid -i perf.data-*.unfinished | wc -l]])
    assert.is_true(tonumber(made.stdout) > 500)
  end)
end)

describe("a recording whose name is taken meanwhile", function()
  for how, name in pairs({ ["rm perf.data"] = "perf%.data%.%d+", ["$X record -q true"] = "perf%.data%.old" }) do
    it("is kept, and says where: " .. how, function()
      local made = must(([[$X record -e faults:u -c 1 sh -c 'while [ ! -e perf.data ]; do :; done
        %s; $W touch 1000']]):format(how))
      local kept = made.stderr:match("this recording is (" .. name .. ")")
      assert.equal(recorder.samples(made), #recorder.lines(made.folder .. "/" .. assert(kept, made.stderr), "tid"))
    end)
  end
end)

describe("a flight recorder", function()
  local CHANGING = "C=" .. support.workload("changing.c") .. "; export C; "

  for _, flags in ipairs({ "", "-g" }) do
    it("keeps no more mappings than its samples need " .. flags, function()
      local made = must(CHANGING .. RECORD .. flags .. [[ -F 500 --overwrite -m 4 -B $C flip 60000 spin 20
        $X report --stdio --no-children -g none -s sym]])
      -- The kernel reported 60,000 mappings of about 100 bytes.
      assert.is_true(system.status(made.data).size < 100e3)
      assert.matches("alpha", made.stdout)
    end)

    it("forgets the processes whose samples are gone, and names the rest " .. flags, function()
      local made = must(CHANGING .. "$X record -e faults:u -c 1 --overwrite -m 4 -B " .. flags
        .. [[ sh -c 'for i in $(seq 200); do $C; done; (:; $C flip 9); :']])
      local lines = recorder.lines(made.data, "comm,pid,ip,dso", "perf", "-G --show-task-events")
      local processes, count = {}, 0
      for _, line in ipairs(lines) do
        local pid = not line:find("PERF_RECORD") and line:match("^%S+ (%d+)")
        if pid and not processes[pid] then processes[pid], count = true, count + 1 end
      end
      assert.is_true(count > 1)
      -- Those that ended in the last rounds are kept in any case.
      assert.is_true(recorder.count(lines, "PERF_RECORD_COMM exec") < 200)
      assert.equal(0, recorder.count(lines, "%[unknown%]") + recorder.count(lines, "^:%d"))
    end)
  end
end)

describe("a signal", function()
  local WAITING = "set -m; %s $W ready spin 20 >ready & soon '[ -s ready ]'; child=$(pgrep -P $!)\n"

  for _, command in ipairs({ "record -e cpu-clock", "stat record", "top --stdio -d 99 --", "script -s faults --" }) do
    it("that means nothing to xperf leaves it running: " .. command, function()
      must(WAITING:format("$X " .. command)
        .. "for name in USR1 USR2 IO RTMIN; do kill -$name $!; done; kill -USR1 $child; wait $!")
    end)
  end

  for name, number in pairs({ HUP = 1, QUIT = 3, ALRM = 14, XCPU = 24 }) do
    it("that ends xperf leaves a whole file and no command: SIG" .. name, function()
      local made = must(WAITING:format(RECORD) .. "kill -" .. name .. " $!; wait $!; echo $?; ! kill -0 $child")
      assert.equal(128 + number, tonumber(made.stdout))
      assert.not_matches("unfinished", support.ok({ "report", "--stdio", "-i", made.data }).stderr)
    end)
  end

  it("reaches the command as it would without xperf", function()
    local made = must([[trap '' USR1; grep Sig[IB] /proc/self/status; $X record -q grep Sig[IB] /proc/self/status]])
    assert.equal(made.stdout:sub(1, #made.stdout / 2), made.stdout:sub(#made.stdout / 2 + 1))
  end)
end)
