local perfdata = require("support.perfdata")
local support = require("support")
local tracing = require("support.tracing")

local function script(path, ...)
  return support.ok({ "script", "-i", path, ... }).stdout
end

describe("script's text", function()
  -- Two processes have the same program at different addresses.
  local twins = perfdata.write(support.path("twins.data"), {
    sample = "ip tid time period callchain",
    { "comm", pid = 7, comm = "a\27[2Jb" },
    { "comm", pid = 8, comm = "twin" },
    { "mmap2", pid = 7, start = 0x7f0000001000, size = 0x1000, path = "/no/such\napp" },
    { "mmap2", pid = 8, start = 0x4000, size = 0x1000, path = "/no/such\napp" },
    { "sample", pid = 7, time = 2e9, ip = 0x7f0000001010, callchain = { "user", 0x7f0000001010, 0x7f0000001020 } },
    { "sample", pid = 8, time = 3.5e9, ip = 0x4010, callchain = { "user", 0x4010 } },
  })

  it("gives each process its own addresses, and keeps names inert", function()
    assert.equal("a\\x1b[2Jb \n\t    7f0000001010 (/no/such\\x0aapp+0x10)\n"
      .. "\t    7f0000001020 (/no/such\\x0aapp+0x20)\n\n"
      .. "twin \n\t            4010 (/no/such\\x0aapp+0x10)\n\n", script(twins, "-F", "comm,ip,dsoff"))
  end)

  it("takes field lists as people type them", function()
    assert.equal("      7     0.000000: \n      8     1.500000: \n", script(twins, "-F", "TID, Time,", "--reltime"))
    assert.equal("      7 \n      8 \n", script(twins, "-F", "tid,time", "-F", "sw:-time", "-F", "hw:comm"))
    assert.equal("", script(twins, "-F", "sw:"))
  end)

  it("says what is wrong with a field list", function()
    for list, message in pairs({
      ["comm,peroid"] = "did you mean 'period'", ["insn"] = "perf's field 'insn' is not supported",
      ["comm,+pid"] = "mixes", ["+addr"] = "record with %-d", ["tod"] = "record with %-k", ["tarce:ip"] = "'trace'",
      ["symoff"] = "needs the field sym",
    }) do
      local result = support.xperf({ "script", "-i", twins, "-F", list })
      assert.equal(1, result.status)
      assert.matches(message, result.stderr)
    end
  end)

  it("prints the tracepoints of a big-endian recording", function()
    local format = tracing.format(5, { { "int delta", 4, true } }, '"delta=%d", REC->delta')
    local path = perfdata.write(support.path("big.data"), {
      big_endian = true, events = { { name = "test:event5", type = 2, config = 5 } }, sample = "tid time raw",
      features = { tracing.section({ format }, { big_endian = true }) },
      { "sample", raw = tracing.payload(true):u32(0xfffffffe):take() },
    })
    assert.equal("test:event5: delta=-2\n", script(path, "-F", "event,trace"))
  end)

  it("shows inlined calls as frames", function()
    support.need_events()
    local path = support.path("inlined.data")
    support.ok({ "record", "-e", "cpu-clock:u", "-c", "1000000", "-g", "-o", path,
      support.workload("inlined_chain.c") })
    local function frames(...) return (script(path, ...):gsub("\t *%x+ ", "")) end
    assert.matches("\ninnermost\n  inlined_chain.c:[56] %(inlined%)\nmiddle\n  inlined_chain.c:10 %(inlined%)\n"
      .. "outer\n  inlined_chain.c:14\n", frames("--inline", "-F", "ip,sym,srcline"))
    assert.matches("\ninnermost %(inlined%)\nmiddle %(inlined%)\n\n",
      frames("--inline", "-F", "ip,sym", "--stop-bt", "middle"))
    assert.not_matches("inlined%)", frames())

    support.ok({ "record", "-e", "cpu-clock:u", "-c", "1000000", "--call-graph", "dwarf,1024", "-o", path,
      support.workload("inlined_chain.c") })
    assert.matches("\ninnermost %(inlined%)\nmiddle %(inlined%)\nouter\nmain\n", frames("-F", "ip,sym"))
    assert.matches("\n\nouter\nmain\n", frames("-F", "ip,sym", "--no-inline"))
  end)

  it("ends quietly when its reader does", function()
    local file = perfdata.open(support.path("long.data"))
    for _ = 1, 5000 do file:sample({ ip = 1 }) end
    local result = support.must(("%s script -i %s | head -n 1"):format(support.program, file:close()))
    assert.same({ 1, "" }, { select(2, result.stdout:gsub("\n", "")), result.stderr })
  end)
end)
