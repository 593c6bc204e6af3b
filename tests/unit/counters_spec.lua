local counting = require("support.counting")
local ffi = require("ffi")
local support = require("support")
local xperf = require("xperf")

describe("xperf.counters", function()
  before_each(support.need_events)

  it("counts a system-wide event on every CPU, with no target", function()
    support.need_root()
    local counters = xperf.counters { "cpu-clock/system-wide,name=all/" }
    assert.is_true(counters:measure(function() end).all > 0)
    counters:close()
  end)

  it("counts on this thread only while it is on", function()
    support.need_tracepoints()
    local name, counters = "syscalls:sys_enter_geteuid", xperf.counters { "syscalls:sys_enter_geteuid", "task-clock" }
    local function call(count)
      for _ = 1, count do ffi.C.geteuid() end
    end
    call(5)
    assert.equal(0, counters:read()[name])
    counters:start()
    call(7)
    counters:stop()
    call(5)
    assert.equal(7, counters:read()[name])
    local measured = counters:measure(call, 100)
    assert.equal(100, measured[name])
    assert.is_true(measured["task-clock"] > 1000)
    assert.error_matches(function() counters:measure(error, "from the function") end, "from the function")
    call(5)
    assert.equal(107, counters:read()[name])
    counters:close()
    assert.error_matches(function() counters:read() end, "closed")
  end)

  it("measures a command with its threads, afresh each time", function()
    local counters = xperf.counters { "page-faults", command = counting.words("W thread a 2000") }
    for _ = 1, 2 do assert.near(2100, counters:measure()["page-faults"], 100) end
    local failing = xperf.counters { "task-clock", command = "exit 3" }
    failing:measure()
    assert.equal(3, failing.status)
  end)

  it("follows a process, and CPUs", function()
    support.need_root()
    local pid = tonumber(support.read("/proc/self/stat"):match("%d+"))
    for _, spec in ipairs({ { "page-faults", pid = pid }, { "page-faults", cpus = "all" } }) do
      local values = xperf.counters(spec):measure(support.must, counting.words("W touch 3000"))
      assert.is_true(values["page-faults"] >= 3000)
    end
  end)

  it("says why an event has no value, and refuses mistakes", function()
    local counters = xperf.counters { "task-clock:u", "page-faults" }
    assert.is_nil(counters:read()["task-clock:u"])
    assert.matches("user and kernel time alike", counters.missing["task-clock:u"])
    assert.error_matches(function() xperf.counters { "page-fualts" } end, "did you mean 'page%-faults'")
    assert.error_matches(function() xperf.counters { "faults", pdi = 1 } end, "did you mean 'pid'")
    assert.error_matches(function() xperf.counters {} end, "name the events")
  end)
end)
