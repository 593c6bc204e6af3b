-- `-g` on programs whose call graphs are known, with BPF and as an ordinary user.
local recorder = require("support.recorder")
local support = require("support")
local symbols = require("support.symbols")

local MAIN = "^_start;[^;]+;[^;]+;main;"
local THREAD = "^[^;]+;[^;]+;in_thread;"

local function workload(flags, compiler)
  if compiler then support.need_program(compiler) end
  return support.workload("stacks.c", "-O2 -pthread " .. (flags or ""), compiler)
end

-- Records in a scene of its own. Returns the samples, the reader's notes and the scene.
local function record(way, flags, command)
  if way.bpf then support.need_root() end
  local scene = recorder.must(("$X record -g %s -- %s"):format(flags, command), { unprivileged = not way.bpf })
  local samples, notes = symbols.read(scene.data)
  return samples, notes, scene
end

-- Root's buffers hold the whole run, however late the recorder gets a CPU.
local function sample(way, words, program)
  local flags = "-e cpu-clock:u -F 1000" .. (way.bpf and " -m 16M" or "")
  return record(way, flags, (program or workload()) .. " " .. words)
end

-- The samples in `leaf` have exactly this stack. On a crowded machine the recorder may fall behind, and then it has to
-- mark the few that it cut.
local function assert_whole(samples, pattern, leaf)
  local found, cut = symbols.matching(samples, (leaf or "leaf") .. "$"), 0
  assert.is_true(#found >= 10, #found .. " samples")
  for _, each in ipairs(found) do
    if each.stack.cut then cut = cut + 1 else assert.matches(pattern, tostring(each.stack)) end
  end
  assert(cut <= #found / 10, ("%d of %d stacks are cut"):format(cut, #found))
end

local BPF, PLAIN = { name = "with BPF", bpf = true }, { name = "for an ordinary user" }

for _, way in ipairs({ BPF, PLAIN }) do
  describe("whole stacks " .. way.name, function()
    it("have a leaf's caller, with frame pointers or without", function()
      for _, flags in ipairs({ "-fomit-frame-pointer", "-fno-omit-frame-pointer" }) do
        local samples, in_libc = sample(way, "copy 50", workload(flags)), {}
        for _, each in ipairs(symbols.matching(samples, ";scan;")) do
          if each.frame.dso.name:find("^libc") and not tostring(each.stack):find("has_time_left") then
            in_libc[#in_libc + 1] = each
          end
        end
        assert_whole(in_libc, MAIN .. "scan;load_row;[^;]+$", "")
      end
    end)

    it("have all of 400 levels of recursion", function()
      local samples = sample(way, "deep 50 400")
      assert_whole(samples, MAIN .. ("recurse;"):rep(400) .. "spin;leaf$")
    end)

    it("pass a signal's frame", function()
      assert_whole(sample(way, "signal 50"), MAIN .. "raise_signal;.+;on_signal;spin;leaf$")
    end)

    it("end where a fiber began", function()
      assert_whole(sample(way, "fiber 50"), "^[^;]+;in_fiber;spin;leaf$")
    end)

    it("pass through a library that was loaded later", function()
      assert_whole(sample(way, "library 50 " .. workload("-DLIBRARY -shared -fPIC")),
        MAIN .. "use_library;in_library;spin;leaf$")
    end)

    it("are whole in a static program", function()
      assert_whole(sample(way, "sort 50", workload("-static -DSTATIC")), MAIN .. "sort;.+;compare;spin;leaf$")
    end)

    it("are whole under musl, which has no unwind tables", function()
      if jit.arch ~= "x64" then support.skip("needs x86-64") end
      local program = workload("", "musl-gcc")
      assert_whole(sample(way, "sort 50", program), "^_start;[^;]+;main;sort;.+;compare;spin;leaf$")
      assert_whole(sample(way, "signal 50", program), "^_start;[^;]+;main;raise_signal;.+;on_signal;spin;leaf$")
    end)

    it("are whole in processes that live for a millisecond, and after they are deleted", function()
      local samples = record(way, "-e cpu-clock:u -F 4000",
        ("sh -c 'cp %s short; for i in $(seq 30); do ./short deep 2 2; done; rm short'"):format(workload()))
      assert_whole(samples, MAIN .. "recurse;recurse;spin;leaf$")
    end)

    it("leave no stack memory in the file, and read the same in perf", function()
      local samples, _, scene = sample(way, "secret 50")
      assert.equal(64, #scene.stdout)
      assert.is_nil(support.read(scene.data):find(scene.stdout:sub(1, 16), 1, true))
      for _, perf in ipairs(support.perfs()) do
        local frames = table.concat(recorder.lines(scene.data, "ip,sym", perf, "--no-inline"), ";"):gsub("%x+ ", "")
        local _, count = frames:gsub("leaf;spin;with_secret;main;[^;]+;[^;]+;_start", "")
        assert.equal(#symbols.matching(samples, MAIN .. "with_secret;spin;leaf$"), count)
      end
    end)

    it("are kept by a flight recording, a series and a pipe", function()
      local command = ("-e cpu-clock:u -F 2000 %s deep 300 3"):format(workload())
      if way.bpf then support.need_root() end
      local scene = recorder.must(([[
        $X record -g --overwrite -m 16K -o flight.data %s &
        $X record -g --switch-output=100ms -o series %s &
        $X record -g -o - %s >piped.data
        wait; ls series.*]]):format(command, command, command), { unprivileged = not way.bpf })
      local whole = MAIN .. "recurse;recurse;recurse;spin;leaf$"
      local flight = symbols.read(scene.folder .. "/flight.data")
      assert_whole(flight, whole)
      -- A sample of nine frames takes over 128 bytes, and each CPU keeps 16 KiB.
      assert.is_true(#flight <= 128 * #require("xperf.event.cpus").online())
      assert_whole(symbols.read(scene.folder .. "/piped.data"), whole)
      local series = {}
      for _, name in ipairs(support.lines(scene.stdout)) do
        for _, each in ipairs((symbols.read(scene.folder .. "/" .. name))) do series[#series + 1] = each end
      end
      assert.is_true(#support.lines(scene.stdout) >= 3)
      assert_whole(series, whole)
    end)

    it("keep every sample when the recorder falls behind, and say how many stacks are cut", function()
      if way.bpf then support.need_root() end
      -- The recorder is stopped while far more stack memory arrives than its buffers hold.
      local scene = recorder.must(([[
        $X record -g -e page-faults:u -c 1 -m 2M -- sh -c 'kill -STOP $PPID; %s faults 0 2000; kill -CONT $PPID']])
        :format(workload()), { unprivileged = not way.bpf })
      local samples, notes = symbols.read(scene.data)
      local touched, cut = symbols.matching(samples, "touch_pages$"), 0
      assert.near(2003, #touched, 3) -- the function may also be the first to touch a page of its stack
      for _, each in ipairs(touched) do
        assert.is_true(each.stack.cut or tostring(each.stack):find(MAIN .. "touch_pages$") ~= nil)
      end
      for _, each in ipairs(samples) do cut = cut + (each.stack.cut and 1 or 0) end
      local said = notes["cut-stacks"]:match("%(([%d,]+)%) are cut, because the recorder fell behind")
      assert.near(cut, tonumber((said:gsub(",", ""))), 10)
      assert.matches(notes["cut-stacks"], scene.stderr, 1, true)
    end)
  end)
end

describe("whole stacks with BPF", function()
  it("have no limit on their bytes", function()
    assert_whole(sample(BPF, "100kb 50"), MAIN .. "with_100_kb;spin;leaf$")
    assert_whole(sample(BPF, "buffer 100 2000000"), MAIN .. "with_buffer;spin;leaf$")
    assert_whole(sample(BPF, "thread 50"), THREAD .. "with_100_kb;spin;leaf$")
    assert_whole(sample(BPF, "fiber 50 1"), "^[^;]+;in_fiber;with_100_kb;spin;leaf$")
  end)

  it("have 2,000 frames", function()
    assert_whole(sample(BPF, "deep 50 2000"), MAIN .. ("recurse;"):rep(2000) .. "spin;leaf$")
  end)

  it("lead from a signal's own stack back to the thread's", function()
    assert_whole(sample(BPF, "signal 50 1"), MAIN .. "raise_signal;.+;on_signal;spin;leaf$")
  end)

  it("have the caller at a function's entry and at its return", function()
    support.need_uprobes()
    local program = support.path("probed")
    support.must({ "cp", workload(), program })
    local samples = record(BPF, ("-e uprobe:%s:probed -e uretprobe:%s:probed"):format(program, program),
      program .. " probed 0 50")
    assert.equal(100, #samples)
    for _, each in ipairs(samples) do
      assert.matches(MAIN .. "call_probed$", (tostring(each.stack):gsub(";probed$", "")))
    end
    assert.is_true(#symbols.matching(samples, ";call_probed;probed$") >= 50)
  end)

  it("begin with a new thread that has yet to leave the kernel", function()
    support.need_tracepoints()
    local samples = record(BPF, "-e raw_syscalls:sys_exit", workload() .. " threads 0 20")
    for _, each in ipairs(samples) do assert.is_false(each.stack.cut, tostring(each.stack)) end
    assert.is_true(#samples > 40)
  end)

  it("are taken at tracepoints", function()
    support.need_tracepoints()
    local samples = record(BPF, "-m 32M -e syscalls:sys_enter_clock_gettime", workload() .. " 100kb 10")
    assert_whole(samples, MAIN .. "with_100_kb;spin;has_time_left;", "")
  end)

  it("are taken at tracepoints in a cgroup", function()
    support.need_tracepoints()
    local group = ("xperf-stacks-%s"):format(support.folder():gsub("%W", ""))
    local folder = require("xperf.event.target").cgroup_root() .. "/" .. group
    if support.run({ "mkdir", folder }).status ~= 0 then support.skip("needs a cgroup of its own") end
    finally(function() support.run({ "rmdir", folder }) end)
    local samples = record(BPF, "-a -m 32M -e syscalls:sys_enter_clock_gettime -G " .. group,
      ("sh -c 'echo $$ >%s/cgroup.procs; exec %s 100kb 10'"):format(folder, workload()))
    assert_whole(samples, MAIN .. "with_100_kb;spin;has_time_left;", "")
  end)

  it("are whole in a container, whose files are nowhere else", function()
    local inside = ("mount -t tmpfs none /mnt; cp %s /mnt/app; /mnt/app deep 50 1"):format(workload())
    if support.run("unshare -mpf true").status ~= 0 then support.skip("needs namespaces") end
    assert_whole(record(BPF, "-e cpu-clock:u -F 1000", "unshare -mpf sh -c " .. support.quote(inside)),
      MAIN .. "recurse;spin;leaf$")
  end)
end)

describe("a stack that is too large for an ordinary user", function()
  it("is marked, with the cure, and keeps the frames that are known", function()
    local samples, notes = sample(PLAIN, "100kb 50")
    for _, each in ipairs(symbols.matching(samples, "leaf$")) do
      assert.is_true(each.stack.cut)
      assert.matches("with_100_kb;spin;leaf$", tostring(each.stack))
    end
    assert.matches("larger than the 64 KB.*sudo", notes["cut-stacks"])
  end)

  it("goes on by frame pointers where the code keeps them", function()
    local found = symbols.matching(sample(PLAIN, "100kb 50", workload("-fno-omit-frame-pointer")), "leaf$")
    assert.is_true(#found >= 10)
    for _, each in ipairs(found) do assert.matches(";main;with_100_kb;spin;leaf$", tostring(each.stack)) end
  end)
end)

describe("a recording with whole stacks", function()
  it("is under a twenty-fifth of one with stack dumps", function()
    local command = ("-e cpu-clock:u %s deep 200 20"):format(workload())
    local scene = recorder.must(("$X record -g %s; $X record --call-graph dwarf -o dumps %s"):format(command, command))
    local function bytes_a_sample(path) return #support.read(path) / #symbols.read(path) end
    assert.is_true(25 * bytes_a_sample(scene.data) < bytes_a_sample(scene.folder .. "/dumps"))
  end)
end)

describe("--call-graph auto,DEPTH", function()
  it("keeps that many frames, and marks the stacks that had more", function()
    local samples, notes = record(PLAIN, "--call-graph auto,5 -e cpu-clock:u", workload() .. " deep 20 9")
    for _, each in ipairs(symbols.matching(samples, "leaf$")) do assert.is_true(#each.stack == 5 and each.stack.cut) end
    assert.matches("deeper than max%-stack", notes["cut-stacks"])
  end)
end)
