local scripts = require("support.scripts")
local support = require("support")

describe("the JIT", function()
  it("keeps every shipped script's hot path compiled", function()
    if os.getenv("XPERF_JIT") == "off" then support.skip("the JIT is off") end
    support.need_uprobes()
    local folder, probe = support.folder(), scripts.workload() .. ":try_lock"
    local events = { "raw_syscalls:*", "syscalls:sys_*_futex", "sched:sched_wak[ei][un]*/system-wide/",
      "sched:sched_switch/system-wide,call-graph=fp,max-stack=4/", "block:block_rq_issue/system-wide/",
      "block:block_getrq/system-wide/",
      "block:block_rq_complete/system-wide/", "page-faults/period=1/", "uprobe:" .. probe, "uretprobe:" .. probe }
    support.ok({ "record", "-d", "--switch-events", "-e", table.concat(events, ","), scripts.workload(),
      "repeater", "writer", "caller", "flusher", "spawner" }, { cwd = folder })
    local function stays_compiled(name, ...)
      local watcher = support.root .. "/tests/support/interpreted.lua"
      local report = support.ok({ "lua", watcher, "script", "-s", name, ... }, { cwd = folder }).stderr
      local calls, interpreted = report:match("(%d+) samples, (%d+) interpreted")
      -- Each path is left a few times before it is compiled.
      return tonumber(interpreted) < 500 + calls / 10
    end
    for _, file in ipairs(require("xperf.module.search").list("scripts")) do
      local flags = file.name == "funclatency" and { "--function", probe } or {}
      -- Which traces LuaJIT makes depends on addresses; what it cannot compile fails every time.
      local compiled = false
      for _ = 1, 4 do compiled = compiled or stays_compiled(file.name, unpack(flags)) end
      assert(compiled, file.name)
    end
    assert.is_false(stays_compiled(scripts.file('script:on("*", function(s) return function() return s end end)')))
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
