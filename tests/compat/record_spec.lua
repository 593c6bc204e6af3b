-- What xperf records, as perf reads it.
local recorder = require("support.recorder")
local support = require("support")
local count, lines, must = recorder.count, recorder.lines, recorder.must

local function for_each_perf(check)
  for _, perf in ipairs(support.perfs()) do check(perf) end
end

describe("a recording", function()
  it("has every sample, with names, stacks and a header", function()
    local made = must("$X record -g -e cpu-clock $W spin 50")
    local workload_id = support.must({ "readelf", "-n", recorder.workload() }).stdout:match("Build ID: (%x+)")
    for_each_perf(function(perf)
      local found = lines(made.data, "comm,ip,sym", perf)
      assert.equal(recorder.samples(made), count(found, "^%a[%w-]*$") - count(found, "^%x+$"))
      assert.is_true(count(found, " spin_here$") > 20 and count(found, " main$") > 20)
      local header = support.must({ perf, "report", "--header-only", "-I", "-i", made.data }).stdout
      for _, text in ipairs({ "name = cpu%-clock", "size = 112", "CPU 0: Core ID", "clockid: monotonic", "spin 50" }) do
        assert.matches(text, header)
      end
      assert.matches(workload_id, support.must({ perf, "buildid-list", "-i", made.data }).stdout)
    end)
  end)

  it("names kernel functions", function()
    support.need_root()
    local found = lines(must("$X record -e cpu-clock:k -F 10000 $W touch 20000").data, "ip,sym,dso")
    assert.is_true(count(found, "%(%[kernel%.") > count(found, "unknown") * 10)
  end)

  for name, flags in pairs({ compressed = "-z", piped = "-o - >perf.data", both = "-z -o - >perf.data" }) do
    it("can be " .. name, function()
      local made = must(("$X record -e faults:u -c 1 -d %s -- sh -c 'echo noise; exec $W touch 3000'"):format(flags))
      assert.is_true(recorder.samples(made) > 3000)
      for_each_perf(function(perf)
        local found = lines(name == "compressed" and made.data or "-", "event", perf, "<" .. made.data)
        assert.equal(recorder.samples(made), count(found, "^faults:u:$"))
      end)
    end)
  end

  it("holds stack dumps that unwind", function()
    local made = must("$X record -e cpu-clock:u -F 500 --call-graph dwarf,4096 $W spin 40")
    assert.is_true(count(lines(made.data, "ip,sym", nil, "--no-inline"), " _start$") >= 5)
  end)

  it("honours a period, and can leave children out", function()
    local every_tenth = recorder.samples(must("$X record -e faults:u -c 10 $W fork touch 5000"))
    local parent_only = recorder.samples(must("$X record -e faults:u -c 10 --no-inherit $W fork touch 5000"))
    assert.near(1015, every_tenth, 25)
    assert.near(510, parent_only, 20)
  end)

  it("reads a group with each sample", function()
    local made = must("$X record -e '{minor-faults/period=100/,faults}:uS' $W touch 3000")
    local found = lines(made.data, "period,event")
    assert.is_true(count(found, "^100 faults") >= 28)
  end)

  it("asks for the fields that the flags name", function()
    local made = must("$X record -e cpu-clock -d -W -R -T --switch-events -k boottime $W sleep 5")
    local attr = support.must({ "perf", "evlist", "-v", "-i", made.data }).stdout
    for word in ("ADDR DATA_SRC WEIGHT RAW CPU TIME mmap_data context_switch"):gmatch("%S+") do
      assert.matches(word, attr)
    end
    assert.matches("clockid: 7", attr)
    assert.is_true(count(lines(made.data, "tid", nil, "--show-switch-events"), "SWITCH OUT") >= 1)
  end)

  it("asks for the branches and registers that perf does", function()
    support.need_events()
    for flags, options in pairs({
      ["-b"] = { branch_any = true }, ["-j any_call,u,save_type"] = { branch_filter = "any_call,u,save_type" },
      ["--call-graph lbr"] = { call_graph = "lbr" },
      ["--call-graph dwarf,100"] = { call_graph = "dwarf,100" },
    }) do
      local dump = support.run("perf record -vv --no-bpf-event -N -B -o /dev/null -e cpu-clock " .. flags .. " true")
      local theirs = dump.stderr:match("perf_event_attr:(.-)\n%-%-%-%-")
      local event, mask = require("xperf.event").parse("cpu-clock")[1], 0
      require("xperf.record.sampling").configure(event, options, function() end)
      -- The bits of linux/perf_event.h.
      local bits = { USER = 0, ANY = 3, ANY_CALL = 4, CALL_STACK = 11, NO_FLAGS = 14, NO_CYCLES = 15, TYPE_SAVE = 16,
        HW_INDEX = 17 }
      for name in (theirs:match("branch_sample_type +(%S+)") or ""):gmatch("[^|]+") do mask = mask + 2 ^ bits[name] end
      assert.equal(mask, event.attr.branch_sample_type or 0, flags)
      assert.equal(tonumber(theirs:match("sample_stack_user +(%d+)") or ""), event.attr.sample_stack_user)
      assert.equal(tonumber(theirs:match("sample_regs_user +(%w+)") or ""), event.attr.sample_regs_user)
    end
  end)

  it("samples a breakpoint", function()
    support.need_root()
    local address = support.must({ "nm", recorder.workload() }).stdout:match("(%x+) B watched_variable")
    local event = ("mem:0x%s/8:w:u"):format(address)
    if support.run({ "perf", "stat", "-e", event, "true" }).status ~= 0 then support.skip("needs breakpoints") end
    assert.equal(25, recorder.samples(must("$X record -e " .. event .. " $W calls 25")))
  end)
end)

describe("tracepoints and probes", function()
  before_each(support.need_tracepoints)

  it("are filtered by the kernel, for the -e before the filter", function()
    local made = must("$X record -e syscalls:sys_enter_write --filter 'count == 76' -e syscalls:sys_exit_write "
      .. "--filter 'ret == 77' $W writes 500")
    for_each_perf(function(perf)
      local found = lines(made.data, "trace:event,trace", perf)
      assert.same({ 500, 500 }, { #found, count(found, "sys_exit_write: 0x4d$") })
    end)
  end)

  it("count the calls of the target's tasks and no others", function()
    if not pcall(require("xperf.event").parse, "uprobe:/bin/true:0") then support.skip("needs uprobes") end
    local made = must([[
      started ready calls 1000
      $X record -e uprobe:$W:probed_function,uretprobe:$W:probed_function \
        -- sh -c "kill -USR1 $target; exec $W sleep 20 fork calls 100"]])
    local found = lines(made.data, "event")
    assert.same({ 200, 200 }, { count(found, "^uprobe:"), count(found, "^uretprobe:") })
  end)

  it("reach a live reader whole", function()
    local reader = support.file("live.lua", [[
      local live = require("xperf.record.live").start({ event = { "syscalls:sys_exit_write" } }, { unpack(arg) })
      for bytes in require("xperf.core.descriptor").read, live.fd do io.write(bytes) end
      local status, notes = live.finish()
      os.exit(status + #notes)]])
    local made = must("$X lua " .. reader .. " $W writes 100000 sleep 300 >perf.data")
    local found = lines("-", "trace:event", nil, "--show-round-events <" .. made.data)
    assert.equal(100000, count(found, "sys_exit_write"))
    assert.is_true(count(found, "FINISHED_ROUND") >= 3)
  end)
end)

describe("attaching", function()
  it("misses none of thousands of threads, and counts none twice, while they multiply", function()
    support.need_tracepoints()
    local made = must([[
      started threads 2000 swarm 600 ready
      $X record -e syscalls:sys_exit_getppid -p $target -- sh -c "kill -USR1 $target; exec sleep 30"]])
    local found, seen = lines(made.data, "comm,tid"), {}
    for _, line in ipairs(found) do
      assert.is_nil(seen[line])
      seen[line] = true
    end
    assert.same({ 2600, 2600 }, { #found, count(found, "^helper ") })
  end)

  it("names the code of a running thread, and ends with it", function()
    local made = must([[
      started ready spin 40
      $X record -e cpu-clock:u -t $target --control fd:8,9 & tell ping; kill -USR1 $target; wait $!]])
    assert.is_true(count(lines(made.data, "comm,ip,sym"), "^recorded .* spin_here$") > 20)
  end)

  it("writes a pipe for more counters than perf's pipe header can list", function()
    support.need_root()
    local threads = math.ceil(8200 / #require("xperf.event.cpus").online())
    local made = must(([[
      started threads %d ready spin 30
      $X record -e cpu-clock:u -o - -p $target -- sh -c "kill -USR1 $target; exec sleep 30" >perf.data]])
      :format(threads))
    assert.equal(recorder.samples(made), #lines("-", "tid", nil, "<" .. made.data))
  end)

  it("samples one CPU, with the processes that were there and their cgroups", function()
    support.need_root()
    local made = must([[
      cpu=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status); echo $cpu
      started ready touch 2000; taskset -pc $cpu $target >/dev/null
      $X record -e faults:u -c 1 -C $cpu --all-cgroups --control fd:8,9 &
      tell ping; kill -USR1 $target; wait $target; tell stop; wait $!]])
    local found = lines(made.data, "comm,cpu,ip,dso", nil, "--show-cgroup-events")
    assert.is_true(count(found, ("^recorded %%[0*%d%%] .*/recorded%%)$"):format(made.stdout)) >= 2000)
    assert.is_true(count(found, "PERF_RECORD_CGROUP") >= 1)
  end)

  it("samples one cgroup", function()
    support.need_root()
    local found, root = pcall(require("xperf.event.target").cgroup_root)
    local name = "xperf-test-" .. support.path():gsub("%W", "")
    if not found or support.run({ "mkdir", root .. "/" .. name }).status ~= 0 then support.skip("needs cgroups") end
    finally(function() os.remove(root .. "/" .. name) end)
    local made = must(([[$X record -e faults:u -c 1 -G %s -- sh -c '
      $W touch 5000; echo $$ >%s/%s/cgroup.procs; exec $W touch 1000']]):format(name, root, name))
    assert.near(1100, recorder.samples(made), 100)
  end)
end)

describe("steering", function()
  it("samples only while it is enabled", function()
    local made = must([[
      $X record -e faults:u -c 1 -D -1 --control fd:8,9 bash -c '
        tell() { echo $1 >&8; read -u 9; }
        $W touch 4000; tell enable; $W touch 1000; tell disable; $W touch 4000']])
    assert.near(1200, recorder.samples(made), 200)
  end)

  it("starts after a delay", function()
    local made = must([[
      started ready touch 1000
      $X record -e cpu-clock -D 30 -o soon.data $W spin 200 2>&1; $X record -e cpu-clock -D 60000 $W spin 20]])
    assert.is_true(recorder.samples({ stderr = made.stdout }) > 0)
    assert.equal(0, recorder.samples(made))
  end)

  it("keeps the newest samples, in order, with --overwrite", function()
    local made = must("$X record -e faults:u -c 1 -d --overwrite -m 4 taskset 1 $W touch 5000 calls 1")
    local found = lines(made.data, "addr,ip,dso")
    local last = tonumber(found[#found - 20]:match("^%x+"), 16)
    assert.is_true(#found > 100 and #found < 5000)
    assert.matches("/recorded%)$", found[#found - 20])
    assert.equal(last - require("xperf.core.recorder").page_size, tonumber(found[#found - 21]:match("^%x+"), 16))
  end)

  for _, flags in ipairs({ "", "--overwrite" }) do
    it("starts a file that stands alone on SIGUSR2 " .. flags, function()
      local made = must([[
        $X record -e faults:u -c 1 --switch-output ]] .. flags .. [[ sh -c '
          $W touch 1000 ready touch 2000 & echo $! >pid; wait' >ready &
        soon '[ -s ready -a -s pid ]'; kill -USR2 $!; soon 'ls perf.data.2* 2>/dev/null'
        kill -USR1 $(cat pid); wait $!; ls perf.data* >names]])
      local counts = {}
      for name in support.read(made.folder .. "/names"):gmatch("%S+") do
        counts[#counts + 1] = count(lines(made.folder .. "/" .. name, "comm,ip,dso"), "^recorded .*/recorded%)$")
      end
      assert.equal(2, #counts)
      assert.near(1000, counts[1], 20)
      assert.near(2000, counts[2], 20)
    end)
  end

  it("counts no event of a group twice, in a series or after an overwritten stretch", function()
    local GROUP = "$X record -e '{faults/period=1/,minor-faults}:Su' "
    local function periods(data)
      local sum, largest = 0, 0
      for _, line in ipairs(lines(data, "event,period", table.remove(support.perfs()))) do
        local period = tonumber(line:match("^(%d+) minor")) or 0
        sum, largest = sum + period, math.max(largest, period)
      end
      return sum, largest
    end
    local series = must(GROUP .. [[--no-inherit --switch-output $W touch 1000 ready touch 2000 >ready &
      soon '[ -s ready ]'; kill -USR2 $!; soon 'ls perf.data.2* >first 2>/dev/null'
      kill -USR1 $(pgrep -P $!); wait $!; ls perf.data.2* | tail -n 1]])
    assert.near(2000, periods(series.folder .. "/" .. series.stdout:match("%S+")), 20)
    local sum, largest = periods(must(GROUP .. "--overwrite -m 4 taskset 1 $W touch 5000").data)
    assert.same({ true, 1 }, { sum > 50 and sum < 5000, largest })
  end)

  it("names the children that one event follows in spite of --no-inherit", function()
    local made = must("$X record --no-inherit -e faults/period=1,inherit/u sh -c '$W touch 1000; true'")
    assert.near(1000, count(lines(made.data, "comm,ip,dso"), "^recorded .*/recorded%)$"), 20)
  end)

  it("keeps the newest files of a series", function()
    local made = must("$X record -e cpu-clock --switch-output=20ms --switch-max-files 2 $W spin 150; ls perf.data*")
    assert.matches("^perf%.data%.%d+\nperf%.data%.%d+\n$", made.stdout)
  end)
end)
