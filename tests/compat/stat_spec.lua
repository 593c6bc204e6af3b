local cjson = require("cjson")
local counting = require("support.counting")
local support = require("support")
local column, words = counting.column, counting.words

local function printed(program, line, options)
  return support.must({ "setarch", "-R", program, unpack(words("stat " .. line)) }, options).stderr
end

local function fields(line)
  local list = {}
  for field in (line .. ","):gmatch("([^,]*),") do list[#list + 1] = field end
  return list
end

-- Each line's value by its event, from `-x,` with no scope.
local function counts(text)
  local values = {}
  for value, event in text:gmatch("([%d.]+),[^,\n]*,([%a][^,\n]*),[^\n]*") do
    values[event] = tonumber(value)
    values[counting.unmarked(event)] = values[counting.unmarked(event)] or values[event]
  end
  return values
end

describe("stat, beside perf", function()
  before_each(support.need_events)

  it("counts the same system calls and page faults", function()
    support.need_tracepoints()
    local line = "-x, -e syscalls:sys_enter_read --filter count==9 -e raw_syscalls:sys_enter,faults:u "
      .. "W read 9 500 touch 2000"
    local ours, theirs = counts(printed(support.program, line)), counts(printed("perf", line))
    assert.equal(500, ours["syscalls:sys_enter_read"])
    assert.equal(theirs["raw_syscalls:sys_enter"], ours["raw_syscalls:sys_enter"])
    -- perf adds to the environment, which can move the stack by a page.
    assert.near(theirs["faults:u"], ours["faults:u"], 2)
  end)

  it("has perf's fields in perf's order", function()
    support.need_root()
    -- perf prints no interval at all if the command has ended before it first looks, and no count before its exec.
    local until_counted = "sh " .. support.file("wait", "until grep -q '^[^<]*task-clock' /dev/stderr; do :; done")
    for _, flags in ipairs({ "", "-r 2", "-I 20", "-a -A", "-a --per-core", "-a --per-socket -I 20", "-a -G /" }) do
      local command = flags:find("-I", 1, true) and until_counted or "true"
      local function first_line(program, format)
        local text = printed(program, ("%s -e task-clock %s %s"):format(format, flags, command))
        return assert(("\n" .. text):match("\n([^\n<]+)\n"), text)
      end
      local function shape(program)
        local list, keys = fields((first_line(program, "-x,"):gsub("[%d.]+", "0"):gsub("^ +", ""))), {}
        local object = first_line(program, "-j")
        for key in object:gmatch('"([%w-]+)" :') do keys[#keys + 1] = key .. " " .. type(cjson.decode(object)[key]) end
        return { list, keys }
      end
      local theirs, ours = shape("perf"), shape(support.program)
      -- Later perfs print no ratio beside a plain event.
      if theirs[1][#theirs[1]] == "" then
        for _, list in ipairs({ theirs[1], ours[1], ours[2] }) do list[#list], list[#list - 1] = nil, nil end
      end
      assert.same(theirs, ours, flags)
    end
  end)

  it("merges an alias as perf does", function()
    local pmu = { ["events/reads"] = "event=2" }
    local machine = counting.sysfs({ uncore_imc_0 = pmu, uncore_imc_1 = pmu })
    for _, program in ipairs({ "perf", support.program }) do
      local values = counts(printed(program, "-x, -e reads,faults true", machine))
      assert.equal(2 * values.faults, values.reads, program)
    end
  end)
end)

describe("stat record", function()
  before_each(support.need_events)

  it("writes what perf reads", function()
    local data = support.path("stat.data")
    local live = counting.json("record --per-thread -e task-clock,faults -o " .. data .. " W thread a 300")
    for _, perf in ipairs(support.perfs()) do
      local values = counts(printed(perf, "-x, report -i " .. data))
      assert.near(live.total_counters[1].value, values["task-clock"], 0.006)
      assert.equal(live.total_counters[2].value, values.faults)
    end
    assert.same(live, (counting.json("report -i " .. data)))
    assert.same(live.total_counters, counting.json("report --total -i " .. data).counters)
  end)

  it("keeps intervals and CPUs, for any metric and scope later", function()
    support.need_root()
    local data = support.path("stat.data")
    local _, live = counting.json("record -a -A -I 10 -e cpu-clock,faults -o " .. data .. " sleep 0.03")
    local _, later = counting.json("report --per-socket -M page_faults_per_second -i " .. data)
    assert.equal(#live, #later)
    for i, document in ipairs(later) do
      assert.same(column(live[i].total_metrics, "value", { metric = "page_faults_per_second" }),
        column(document.total_metrics, "value"))
    end
    support.write(data, support.read(data):sub(1, 200))
    assert.equal(1, counting.run("report -i " .. data).status)
  end)

  it("passes off no false number of perf's as user mode's", function()
    for _, perf in ipairs(support.perfs()) do
      local data = support.path("stat.data")
      local theirs = counts(printed(perf, ("-x, record -o %s -e task-clock:u,cs:u true"):format(data)))
      local clock, switches = unpack(counting.json("report -i " .. data).counters)
      assert.equal("task-clock", clock.event)
      assert.near(theirs["task-clock"], clock.value, 0.006)
      assert.matches("only in the kernel", switches.reason)
    end
  end)

  it("is read from perf", function()
    support.need_root()
    for _, perf in ipairs(support.perfs()) do
      for _, flags in ipairs({ "", "-a --per-core" }) do
        local data = support.path("stat.data")
        local text = printed(perf, ("-x, record -o %s -e task-clock,faults %s W touch 500"):format(data, flags))
        local theirs = {}
        for value in text:gmatch("(%d+),,faults") do theirs[#theirs + 1] = tonumber(value) end
        local document = counting.json("report -i " .. data)
        assert.same(theirs, column(document.counters, "value", { event = "faults" }))
        assert.equal("msec", document.counters[1].unit)
      end
    end
  end)
end)
