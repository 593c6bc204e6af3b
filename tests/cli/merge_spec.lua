local counting = require("support.counting")
local support = require("support")
local column = counting.column

-- Two PMUs count every page fault as `reads`. As `uneven`, one does and the other counts nothing.
local function controller(uneven)
  return { ["events/reads"] = "event=2", ["events/uneven"] = uneven, ["events/bytes"] = "event=2",
    ["events/bytes.scale"] = "0.25", ["events/bytes.unit"] = "KiB" }
end
local MACHINE = counting.sysfs({ uncore_imc_0 = controller("event=2"), uncore_imc_1 = controller("event=9") })

-- The rows' names, and their values in units of the page faults that were counted beside them.
local function rows(line)
  local document = counting.json("-e page-faults " .. line .. " W touch 100", MACHINE)
  local faults, values = table.remove(document.counters, 1).value, {}
  for i, row in ipairs(document.counters) do
    row.event, values[i] = counting.unmarked(row.event), math.floor(100 * row.value / faults + 0.5) / 100
    for _, member in ipairs(row.members or {}) do member.event = counting.unmarked(member.event) end
  end
  return { column(document.counters, "event"), values }, document, faults
end

describe("merging", function()
  it("keeps repeated events apart", function()
    assert.same({ { "faults", "faults", "faults" }, { 1, 1, 1 } }, (rows("-e faults -e faults -e faults")))
  end)

  it("sums what one request expanded to, and keeps the members in JSON", function()
    local merged, document, faults = rows("-e reads -e reads -e imc/reads/ -e uncore_imc_*/event=2/")
    assert.same({ { "reads", "reads", "imc/reads/", "uncore_imc_*/event=2/" }, { 2, 2, 2, 2 } }, merged)
    assert.same({ { event = "uncore_imc_0/reads/", pmu = "uncore_imc_0", value = faults },
      { event = "uncore_imc_1/reads/", pmu = "uncore_imc_1", value = faults } }, document.counters[1].members)
  end)

  it("leaves PMUs that were named one by one, and all with --no-merge", function()
    local apart = { { "uncore_imc_0/reads/", "uncore_imc_1/reads/" }, { 1, 1 } }
    assert.same(apart, (rows("-e uncore_imc_0/reads/,uncore_imc_1/reads/")))
    assert.same(apart, (rows("-e reads --no-merge")))
  end)

  it("shows the unit's scale, which formulas do not see", function()
    local file = support.file("m.yaml", "m: { formula: bytes / faults }")
    local merged, document = rows("-M " .. file)
    assert.same({ { { "bytes" }, { 0.5 } }, "KiB", 2 },
      { merged, document.counters[1].unit, document.metrics[1].value })
    local metrics = select(2, rows("--no-merge -M " .. file)).metrics
    assert.same({ { "uncore_imc_0", "uncore_imc_1" }, { 1, 1 } }, { column(metrics, "pmu"), column(metrics, "value") })
  end)

  it("takes a user's policy, in Lua or YAML", function()
    local function merged(policy) return rows("-e uneven --merge " .. policy)[2] end
    assert.same({ 1 }, merged(support.root .. "/examples/policies/busiest.lua"))
    assert.same({ 0.5 }, merged(support.file("p.yaml", "key: request\nwhen: { pmu: uncore_* }\ncombine: mean")))
    assert.same({ 3 }, merged(support.file("p.lua", [[return { key = function(c) return c.expanded or nil end,
      combine = function(members) return 3 * members[1].value + members[2].value end }]])))
    assert.matches("did you mean 'hybrid'", counting.run("--merge hybird true").stderr)
    assert.matches("units differ", counting.run("--merge " .. support.file("p.yaml", "key: pmu") .. " true").stderr)
  end)

  it("names the policy whose key is NaN", function()
    local policy = support.file("nan.lua", "return { key = function() return 0 / 0 end }")
    assert.matches("nan%.lua.*'key' gave NaN for ", counting.run("--merge " .. policy .. " true").stderr)
  end)

  it("gives the line of a policy's mistake, and the nearest name", function()
    for text, message in pairs({
      ["key = function(counter) return counter.requset end"] = "requset'; did you mean 'request'",
      ["key = function(counter) return tostring(counter.evnet) end"] = "did you mean 'event'",
      ["key = 'request', combine = function(members) return members[1].vaule end"] = "did you mean 'value'",
      ["key = 'request', combine = function() end"] = "'combine' must return a number, not nothing",
    }) do
      local policy = support.file("slip.lua", "return require('xperf').merge_policy {\n" .. text .. "\n}")
      for _, result in ipairs({ counting.run("-e reads --merge " .. policy .. " true", MACHINE),
        support.xperf({ "check", policy }) }) do
        assert.equal(1, result.status)
        assert.matches("slip%.lua:2: .*" .. message, result.stderr .. result.stdout)
      end
    end
  end)

  it("gives each type of core a row, or one with --hybrid-merge", function()
    local core = { cpus = "0", ["events/touches"] = "event=2" }
    local hybrid = counting.sysfs({ cpu_core = core, cpu_atom = core })
    local apart = counting.json("-e touches:u true", hybrid).counters
    assert.same({ "cpu_core/touches/u", "cpu_atom/touches/u" }, column(apart, "event"))
    assert.same({ "touches:u" }, column(counting.json("-e touches:u --hybrid-merge true", hybrid).counters, "event"))
  end)

  it("can be chosen later, on a recording", function()
    local data = support.path("stat.data")
    local live = counting.json("record -o " .. data .. " -e reads true", MACHINE).counters
    assert.same(live, counting.json("report -i " .. data).counters)
    assert.same(column(live[1].members, "value"),
      column(counting.json("report --no-merge -i " .. data).counters, "value"))
  end)
end)
