local scripts = require("support.scripts")
local support = require("support")
local row, both_ways, three_ways = scripts.row, scripts.both_ways, scripts.three_ways

local MS = 1e6
local SCHEDULING = "sched:sched_wakeup,sched:sched_wakeup_new,sched:sched_switch"

-- How often the thread called echo says that it left the CPU.
local function switches_in(printed)
  local voluntary, forced = printed:match("echo (%d+) (%d+)")
  return voluntary + forced
end

describe("the shipped script", function()
  before_each(support.need_tracepoints)

  it("syscalls counts calls and errors, and times a sleep", function()
    three_ways("syscalls", "writer sleeper", function(result)
      assert.equal(20000, row(result.syscalls, { comm = "writer", syscall = "write", errors = 0 }).count)
      assert.equal(8, row(result.syscalls, { comm = "writer", syscall = "openat", errors = 7 }).count)
      assert.equal(7, row(result.errors, { comm = "writer", syscall = "openat", error = "ENOENT" }).count)
      assert.is_true(row(result.syscalls, { comm = "sleeper", syscall = "clock_nanosleep" }).latency_min >= 50 * MS)
      assert.equal(1, row(result.syscalls, { comm = "scripted", syscall = "exit_group" }).count)
    end)
  end)

  it("syscalls times an exec from a thread that is not the first", function()
    three_ways("syscalls", "replacer", function(result)
      -- The first thread pauses until the exec ends it, after the second has slept for 200 ms.
      local paused = row(result.syscalls, { comm = "replacer", syscall = jit.arch == "x64" and "pause" or "ppoll" })
      local execs = row(result.syscalls, { comm = "replacer", syscall = "execve" })
      assert.same({ 1, execs.count - 1 }, { paused.count, execs.errors }) -- it searches PATH
      assert.is_true(execs.latency_max < paused.latency_max)
    end)
  end)

  it("fileio adds up 20,000 writes of 77 bytes", function()
    three_ways("fileio", "writer", function(result)
      assert.equal(20000 * 77, row(result.fileio, { comm = "writer", operation = "write", count = 20000 }).bytes)
    end)
  end)

  it("runqueue has a wait for every switch that the kernel counted, and none of other tasks", function()
    three_ways("runqueue", "caller", function(result)
      local missed = switches_in(result.printed) - row(result.runqueue, { comm = "echo" }).count
      assert(missed <= 0 and missed >= -5, missed) -- it runs on for a moment after it has counted
      for _, found in ipairs(result.runqueue) do
        assert.truthy(({ sh = true, scripted = true, caller = true, echo = true })[found.comm], found.comm)
      end
    end)
  end)

  it("offcpu finds a 50 ms sleep and its stack", function()
    both_ways("offcpu", "sleeper", function(result)
      local function time_in(state)
        local found, off = pcall(row, result.offcpu, { comm = "sleeper", state = state })
        return found and off.time or 0
      end
      -- The timer starts a moment before the thread leaves the CPU.
      assert.is_true(time_in("sleeping") + time_in("runnable") >= 45 * MS)
      assert.matches("clock_nanosleep.*%[wait:sleep%]",
        row(result.stacks, { comm = "sleeper", state = "sleeping" }).stack)
    end)
  end)

  it("wakeups names the waker", function()
    both_ways("wakeups", "caller sleeper", function(result)
      local slept = tonumber(result.printed:match("echo (%d+)"))
      local woken = row(result.wakeups, { comm = "echo", waker = "caller" })
      assert.is_true(woken.count >= math.min(slept, 40) - 5 and woken.count <= 45)
      assert.is_true(row(result.wakeups, { comm = "sleeper", waker = "[interrupt]" }).count >= 1)
    end)
  end)

  it("faults counts 300 touched pages by code and by mapping", function()
    both_ways("faults", "toucher", function(result)
      assert.equal(300, row(result.code, { comm = "toucher", sym = "touch" }).faults)
      assert.matches("memfd:pages", row(result.mappings, { comm = "toucher", faults = 300 }).mapping)
    end)
  end)

  it("blockio sees 25 direct writes", function()
    local device = support.must({ "findmnt", "-no", "SOURCE,FSTYPE", "-T", support.folder() }).stdout
    if not device:find("^/dev/[vsn]%w+ +ext4") and not device:find("^/dev/[vsn]%w+ +xfs") then
      support.skip("needs the scratch folder on a plain disk")
    end
    three_ways("blockio", "flusher", function(result)
      local writes = row(result.blockio, { comm = "flusher", operation = "write" })
      assert.same({ 25, 25 * 4096 }, { writes.count, writes.bytes })
      assert.is_true(writes.latency_min > 0)
    end)
  end)

  it("futex finds a 30 ms wait at the lock's address", function()
    both_ways("futex", "waiter", function(result)
      local lock = row(result.futex, { comm = "waiter", address = result.printed:match("lock (%w+)"), count = 1 })
      assert.is_true(lock.wait_sum >= 30 * MS)
    end)
  end)

  it("shortlived counts six children, and no threads", function()
    both_ways("shortlived --max 1min", "spawner", function(result)
      assert.equal(1, #result.shortlived)
      assert.is_true(row(result.shortlived, { comm = "mayfly", parent = "spawner", count = 6 }).lifetime_min >= 2 * MS)
    end)
  end)

  it("funclatency times each level of a recursion", function()
    support.need_uprobes()
    three_ways("funclatency --function " .. scripts.workload() .. ":descend", "recurser", function(result)
      local calls = row(result.funclatency, { comm = "recurser", count = 3 })
      assert.is_true(calls.latency_min >= 5 * MS and calls.latency_max >= 15 * MS and calls.latency_sum >= 30 * MS)
    end)
  end)

  it("runqueue follows a command in a pid namespace, where tracepoints use other ids", function()
    if support.run("unshare -pf --mount-proc true").status ~= 0 then support.skip("needs pid namespaces") end
    local result = support.must({ "unshare", "-pf", "--mount-proc", support.program, "script", "-s", "runqueue",
      "--format", "csv", "--", scripts.workload(), "caller" })
    assert.is_true(tonumber(result.stdout:match("\necho,(%d+)")) >= switches_in(result.stderr))
  end)

  it("runqueue refuses a recording of the command's own tasks, and says how to make one", function()
    local data = support.path("own.data")
    support.ok({ "record", "-o", data, "-e", SCHEDULING, "true" })
    local result = support.xperf({ "script", "-s", "runqueue", "-i", data })
    assert.equal(1, result.status)
    assert.matches("only in the command's own tasks.*sched:sched_switch/system%-wide/", result.stderr)
  end)

  it("runqueue picks one command out of perf's recording of the whole system", function()
    -- Other programs' switches can fill perf's usual buffer before it gets to run.
    local data, printed = support.perf_record("-N -B -a -m 16M -e " .. SCHEDULING, scripts.workload() .. " caller")
    local rows = support.json({ "script", "-s", "runqueue", "-i", data, "--comms", "echo" }).tables[1].rows
    assert.equal(1, #rows)
    assert.is_true(row(rows, { comm = "echo" }).count >= switches_in(printed))
  end)
end)

describe("script -l", function()
  it("lists the shipped scripts and the user's, and notes a broken one", function()
    local site = support.folder({
      ["scripts/mine.lua"] = 'return require("xperf").script { about = "My own" }', ["scripts/broken.lua"] = "return 1",
    })
    local document = support.json({ "script", "-l" }, { env = { XPERF_PATH = site } })
    local rows = document.tables[1].rows
    assert.equal("My own", row(rows, { script = "mine" }).about)
    assert.matches("broken.lua:1: a script is", document.quality[1].message)
    local manual = support.read(support.root .. "/docs/scripts.md")
    assert.equal(#require("xperf.core.system").list_folder(support.root .. "/lua/modules/scripts") + 1, #rows)
    for _, found in ipairs(rows) do
      local listed = "| %[?`" .. found.script:gsub("%-", "%%-") .. "`"
      assert.truthy(found.script == "mine" or manual:find(listed), found.script)
    end
  end)
end)
