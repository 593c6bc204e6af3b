local cjson = require("cjson")
local cpus = require("xperf.event.cpus")
local event = require("xperf.event")
local support = require("support")

local function field(events, name)
  local values = {}
  for i, one in ipairs(events) do values[i] = one[name] or one.attr[name] or false end
  return values
end

local function problem(text)
  return select(2, pcall(event.parse, text))
end

describe("event syntax", function()
  it("encodes events as perf does", function()
    support.need_events()
    for _, text in ipairs({
      "faults:u", "cs:kI", "task-clock:uD", "branch-misses:uhp", "LLC-store-misses", "L1-icache-prefetches:G",
      "r1a8:ppp", "mem:0x1000/8:w", "cpu-clock/config=5/k",
    }) do
      local dump = support.run({ "perf", "stat", "-vv", "-e", text, "true" }).stderr
      dump = assert(dump:match(".*perf_event_attr:(.-)\n%-%-%-%-"), dump)
      local attr = event.parse(text)[1].attr
      for _, name in ipairs({ "type", "config", "config1", "config2", "bp_type", "exclude_user", "exclude_kernel",
        "exclude_hv", "exclude_idle", "exclude_host", "pinned" }) do
        local theirs = tonumber(dump:match("[ ,]" .. name .. "[ }]+(%w+)") or "0")
        local ours = attr[name] == true and 1 or attr[name] or 0
        -- perf retries what the machine lacks with fewer flags, and newer ones name the PMU in the top half.
        if not (name:find("^exclude") and attr.type ~= 1) then assert.equal(theirs % 2 ^ 32, ours, text .. name) end
      end
    end
  end)

  it("gives each typed event its own request", function()
    local events = event.parse({ "faults,faults", "faults" })
    assert.same({ 1, 1, 2 }, field(events, "argument"))
    assert.is_true(events[1].request ~= events[2].request and events[2].request ~= events[3].request)
  end)

  it("applies a group's modifiers, and pins only its leader", function()
    local events = event.parse("both{ cs:k , faults }:uSDW,duration_time")
    assert.same({ events[1], events[1], false }, field(events, "leader"))
    assert.same({ false, true, false }, field(events, "exclude_kernel"))
    assert.same({ true, false, false }, field(events, "pinned"))
    assert.same({ true, true, false }, field(events, "sample_read"))
    assert.same({ "both", true, "duration_time" }, { events[1].group.name, events[1].group.weak, events[3].tool })
  end)

  it("keeps names, settings and 64-bit values", function()
    local events = event.parse("cpu-clock/name='a,b',period=0x10/,mem:0xffffffff81000001:x,CYCLES:PR")
    assert.same({ "a,b", 16 }, { events[1].name, events[1].settings.period })
    assert.equal("0xffffffff81000001", events[2].attr.config1.hex)
    assert.same({ "cycles", true, true }, { events[3].base, events[3].most_precise, events[3].retire_latency })
  end)

  it("expands a tracepoint glob into separate requests", function()
    support.need_tracepoints()
    local events = event.parse("sched:sched_process_ex*")
    assert.same({ "sched:sched_process_exec", "sched:sched_process_exit" }, field(events, "name"))
    assert.is_true(events[1].request ~= events[2].request)
    assert.matches("did you mean 'sched:sched_switch'", problem("sched:sched_swich"))
  end)

  it("explains mistakes", function()
    assert.matches("did you mean 'cycles'", problem("cycels"))
    assert.matches("at ',{cs'", problem("faults,{cs"))
    assert.matches("unknown modifiers", problem("cs:z"))
    assert.matches("did you mean 'period'", problem("cs/peroid=1/"))
    assert.matches("at most 64 bits", problem("cs/config=0x10000000000000000/"))
    assert.matches("empty", problem(" "))
  end)

  it("lists only events that it can parse", function()
    local listed = 0
    for _, entry in ipairs(require("xperf.event.listing").all()) do
      if entry.kind ~= "tracepoint" and entry.kind ~= "vendor" and not entry.about:find("?", 1, true) then
        listed = listed + #event.parse(entry.name)
      end
    end
    assert.is_true(listed >= 50)
  end)
end)

describe("PMUs in a made-up sysfs", function()
  local parsed

  setup(function()
    local files, devices = {}, "bus/event_source/devices/"
    for i = 0, 1 do
      for name, text in pairs({
        type = 20 + i, cpumask = "0", ["format/event"] = "config:0-7,32-35", ["format/chan"] = "config1:4-5",
        ["events/cas_read"] = "event=0x104", ["events/cas_read.scale"] = "0.5", ["events/cas_read.unit"] = "MiB",
        ["events/cas_read.per-pkg"] = "1", ["events/by_chan"] = "event=1,chan=?",
      }) do files[devices .. "uncore_imc_" .. i .. "/" .. name] = text .. "\n" end
    end
    for name, text in pairs({ ["cpu_atom/type"] = 8, ["cpu_atom/cpus"] = "2-3", ["cpu_core/type"] = 4,
      ["cpu_core/cpus"] = "0-1" }) do files[devices .. name] = text .. "\n" end
    files["parse.lua"] = [[
      local results = {}
      for _, text in ipairs(arg) do
        local ok, events = pcall(require("xperf.event").parse, text)
        for _, event in ipairs(ok and events or {}) do
          event.leader, event.group = event.leader and event.leader.qualified, nil
        end
        results[text] = events
      end
      print(require("cjson").encode(results))]]
    local root = support.folder(files)
    parsed = cjson.decode(support.ok({ "lua", root .. "/parse.lua", "CAS_READ", "imc/cas_read/", "imc_*/event=3/",
      "uncore_imc_1/by_chan,chan=2/", "imc/by_chan/", "imc/chan=4/", "{cycles,instructions}:u", "cpu_atom/cycles/",
    }, { env = { SYSFS_PATH = root } }).stdout)
  end)

  it("expand an alias or a short name as one request", function()
    for _, text in ipairs({ "CAS_READ", "imc/cas_read/" }) do
      local events = parsed[text]
      assert.same({ "uncore_imc_0/cas_read/", "uncore_imc_1/cas_read/" }, field(events, "qualified"))
      assert.same({ 20, 21 }, field(events, "type"))
      assert.equal(events[1].request, events[2].request)
      local first = events[1]
      assert.same({ 2 ^ 32 + 4, 0.5, "MiB", true, { 0 }, true },
        { first.attr.config, first.scale, first.unit, first.per_pkg, first.cpus, first.system_wide })
    end
    assert.same({ 3, 3 }, field(parsed["imc_*/event=3/"], "config"))
  end)

  it("place terms by their format", function()
    assert.same({ 32 }, field(parsed["uncore_imc_1/by_chan,chan=2/"], "config1"))
    assert.matches("needs a value for the term 'chan'", parsed["imc/by_chan/"])
    assert.matches("has 2 bits", parsed["imc/chan=4/"])
  end)

  it("make a group for each kind of core", function()
    local events = parsed["{cycles,instructions}:u"]
    assert.same({ 4 * 2 ^ 32, 4 * 2 ^ 32 + 1, 8 * 2 ^ 32, 8 * 2 ^ 32 + 1 }, field(events, "config"))
    assert.same({ "cpu_core/cycles/", "cpu_core/cycles/", "cpu_atom/cycles/", "cpu_atom/cycles/" },
      field(events, "leader"))
    assert.same({ { 2, 3 } }, field(parsed["cpu_atom/cycles/"], "cpus"))
  end)
end)

describe("CPU lists", function()
  it("are read and written", function()
    assert.same({ 0, 1, 2, 5 }, cpus.parse("5, 0-2,1"))
    assert.equal("0-2,5", cpus.format({ 0, 1, 2, 5 }))
    for _, text in ipairs({ "3-1", "a", "-1", "0-99999999999" }) do assert.is_nil(cpus.parse(text)) end
  end)
end)
