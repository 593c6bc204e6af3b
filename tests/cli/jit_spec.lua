local scripts = require("support.scripts")
local support = require("support")

describe("the JIT", function()
  it("keeps the hooks of the scripts that see every event compiled", function()
    if os.getenv("XPERF_JIT") == "off" then support.skip("the JIT is off") end
    support.need_tracepoints()
    local folder = support.folder()
    local function record(events, ...)
      support.ok({ "record", "-d", "--switch-events", "-m", "8M", "-e", events, ... }, { cwd = folder })
    end
    local function interpreted_share(name)
      local watcher = support.root .. "/tests/support/interpreted.lua"
      local report = support.ok({ "lua", watcher, "script", "-s", name }, { cwd = folder }).stderr
      local calls, interpreted = report:match("(%d+) samples, (%d+) interpreted")
      assert(tonumber(calls) > 10000, name .. " saw few events")
      return interpreted / calls
    end
    local waiting = support.workload("waiting.c", "-O2 -pthread")
    for name, recipe in pairs({
      futex = { "syscalls:sys_*_futex", waiting, "wake", 20000 },
      offcpu = { "sched:sched_switch/call-graph=fp,max-stack=4/", waiting, "ping-pong", 10000 },
      wakeups = { "sched:sched_waking/system-wide/,sched:sched_switch/system-wide/", waiting, "ping-pong", 10000 },
      faults = { "page-faults/period=1/", "perl", "-e", "$x = q(a) x 4e7" },
    }) do
      record(unpack(recipe))
      -- Each path is left a few times before it is compiled.
      local share = interpreted_share(name)
      assert(share < 0.3, ("%s left compiled code for %.0f%% of its events"):format(name, 100 * share))
    end
    local makes_closures = scripts.file('script:on("*", function(s) return function() return s end end)')
    assert.is_true(interpreted_share(makes_closures) > 0.9)
  end)
end)

describe("XPERF_JIT=map", function()
  it("writes a perf map that names a hot loop by its file and line", function()
    local program = support.file("hot.lua", 'print(require("xperf").real_path("/proc/self"):match("%d+"))\n'
      .. "local sum = 0 for i = 1, 1e5 do sum = sum + i end")
    local path = ("/tmp/perf-%d.map"):format(support.ok({ "lua", program }, { env = { XPERF_JIT = "map" } }).stdout)
    local map = support.read(path)
    os.remove(path)
    assert.matches("%x+ %x+ Lua hot%.lua:2\n", map)
  end)
end)
