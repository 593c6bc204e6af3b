-- What real CPUs and older kernels demand of events, on made-up machines that apply the same rules.
local counting = require("support.counting")
local hardware = require("support.hardware")
local support = require("support")
local column = counting.column

local CORE_CYCLES, ATOM_CYCLES = "400000000", "a00000000"

-- Records `true`. Returns the result, the distinct events that were opened, and the attrs as perf lists them.
local function record(machine, id, flags, options)
  support.need_events()
  options = options or {}
  local folder = support.folder()
  support.must({ "chmod", "777", folder })
  options.log = folder .. "/log"
  local env = hardware.env(machine, id, options)
  local result = support.xperf(counting.words("record " .. flags .. " true"),
    { env = env, cwd = folder, unprivileged = options.unprivileged })
  if result.status ~= 0 then return result end
  local opened, seen = {}, {}
  for _, event in ipairs(hardware.opened(options.log)) do
    local text = ("%d %s in %s"):format(event.type, event.config, event.leader)
    opened[#opened + 1], seen[text] = not seen[text] and text or nil, true
  end
  return result, opened, support.must({ "perf", "evlist", "-f", "-v" }, { cwd = folder }).stdout
end

local function opened_by(...)
  local result, opened, attrs = record(...)
  support.succeeded(result)
  return opened, attrs
end

describe("on a hybrid CPU", function()
  it("record uses the types of core that have the chosen CPUs", function()
    support.need_root()
    for cpu, config in pairs({ [0] = CORE_CYCLES, ATOM_CYCLES }) do
      for _, events in ipairs({ "", "-e {cycles,faults}" }) do
        assert.same({ ("0 %s in %s"):format(config, config) }, (opened_by("hybrid", "any", events .. " -C " .. cpu)))
      end
    end
    assert.matches("cannot count on any of the chosen", record("hybrid", "any", "-e cpu_atom/cycles/ -C 0").stderr)
    local env = hardware.env("hybrid", "any")
    assert.same({ "cpu_atom/cycles/" }, column(select(3, hardware.stat({ "-C", "1", "-e", "cycles" }, env)), "event"))
  end)

  it("a type whose CPUs are all offline is left out", function()
    assert.same({ "0 400000000 in 400000000" }, (opened_by("hybrid_without_atoms", "any", "")))
    local counters = select(3, hardware.stat({ "-e", "cycles:u" }, hardware.env("hybrid_without_atoms", "any")))
    assert.same({ "cycles:u" }, column(counters, "event"))
  end)

  local function cycles(events, running)
    local counts = ("%s=990000000 %s=10000000"):format(CORE_CYCLES, ATOM_CYCLES)
    local env = hardware.env("hybrid", "any", { counts = counts, running = running })
    local _, notes, counters = hardware.stat({ "-e", events }, env)
    return column(counters, "value"), notes
  end

  it("stat gives each type what was counted there", function()
    local running = ("%s=99 %s=1"):format(CORE_CYCLES, ATOM_CYCLES)
    assert.same({ { 990e6, 10e6 }, "" }, { cycles("cycles:u", running) })
    assert.same({ { 10e6 }, "" }, { cycles("cpu_atom/cycles/u", running) })
  end)

  it("stat scales the type whose counters took turns to the time spent on it", function()
    -- Half the time is on each type. The big cores' two counters share theirs.
    local values, notes = cycles("cycles:u,instructions:u", "400000000=20 400000001=30 a00000000=50 a00000001=50")
    assert.same({ 990e6 * 50 / 20, 10e6 }, { values[1], values[2] })
    assert.matches("cpu_core/cycles/u ran for only 40.0%%", notes)
  end)
end)

describe("record", function()
  it("puts mem-loads-aux before the loads that need it", function()
    local options = { kernel = "loads-aux" }
    for _, events in ipairs({ "cpu/mem-loads/P", "cpu/event=0xcd,umask=1/u", "{mem-loads-aux,mem-loads}:P" }) do
      assert.same({ "4 8203 in 8203", "4 1cd in 8203" }, (opened_by("golden_cove", "any", "-d -e " .. events, options)))
    end
    assert.same({ "0 0 in 0", "4 8203 in 0", "4 1cd in 0" },
      (opened_by("golden_cove", "any", "-d -e {cycles,mem-loads}", options)))
    assert.same({ "4 1cd in 1cd" }, (opened_by("golden_cove", "any", "-e mem-loads", options)))
  end)

  it("takes LBR stacks without the hardware's index where the kernel has none", function()
    assert.matches("CALL_STACK[^,]*HW_INDEX", (select(2, opened_by("intel", "any", "--call-graph lbr"))))
    local _, attrs = opened_by("intel", "any", "--call-graph lbr", { kernel = "no-hw-index" })
    assert.matches("CALL_STACK", attrs)
    assert.not_matches("HW_INDEX", attrs)
  end)

  it("takes user mode's branches with no right to the hypervisor's", function()
    if support.xperf({ "--version" }, { unprivileged = true }).status ~= 0 then
      support.skip("needs a readable build")
    end
    assert.matches("exclude_hv: 1", (select(2, opened_by("intel", "any", "--all-user -b", { unprivileged = true }))))
  end)

  it("keeps branch stacks away from AMD's IBS", function()
    local zen, options = "AuthenticAMD-25-11-1", { kernel = "ibs" }
    assert.matches("precise_ip: 2", (select(2, opened_by("amd", zen, "", options))))
    assert.not_matches("precise_ip", (select(2, opened_by("amd", zen, "-b", options))))
    assert.matches("without the p modifier", record("amd", zen, "-b -e cycles:pp", options).stderr)
  end)
end)

describe("on Arm", function()
  it("big.LITTLE works where generic events cannot name a PMU", function()
    assert.same({ "0 0 in 0" }, (opened_by("big_little", "any", "", { kernel = "no-pmu-ids" })))
    local log = support.path("log")
    hardware.stat({ "-e", "instructions" }, hardware.env("big_little", "any", { kernel = "no-pmu-ids", log = log }))
    local opened = hardware.opened(log)
    assert.same({ { 8, 9 }, { "8", "8" } }, { column(opened, "type"), column(opened, "config") })
  end)

  it("a group that is one event too large is split if it is weak, and refused if not", function()
    support.need_root()
    local function last_leader(flags)
      local log = support.path("log")
      local env = hardware.env("arm", "any",
        { kernel = "arm-groups", counters = 2, log = log, watchdog = support.file("off", "0") })
      local _, notes = hardware.stat(counting.words(flags), env)
      local opened = hardware.opened(log)
      return opened[#opened].leader, notes
    end
    for _, target in ipairs({ "-C 0", "-p " .. support.read("/proc/self/stat"):match("%d+") .. " --tree", "-D 1" }) do
      assert.equal("3", (last_leader(target .. " -e {r1,r2,r3}:W")))
      assert.equal("1", (last_leader(target .. " -e {r1,r2}:W")))
    end
    assert.matches("r3: it does not fit in its group", (select(2, last_leader("-C 0 -e {r1,r2,r3}"))))
    local options = { kernel = "arm-groups", counters = 2, watchdog = support.file("off", "0") }
    local opened = opened_by("arm", "any", "-C 0 -e {r1,r2,r3}:W", options)
    assert.equal("8 3 in 3", opened[#opened])
  end)
end)
