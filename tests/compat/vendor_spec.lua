-- perf 7 has the vendors' tables compiled in. The scripted PMU gives it and xperf the same counts.
local cjson = require("cjson")
local hardware = require("support.hardware")
local support = require("support")

local XEONS = {
  ["GenuineIntel-6-AD-1"] = "vendor/intel/GNR/events/graniterapids_core.json",
  ["GenuineIntel-6-8F-8"] = "vendor/intel/SPR/events/sapphirerapids_core.json",
}

-- perf's values by name.
local function perf_values(words, env)
  local values = {}
  local run = support.must({ hardware.new_perf(), "stat", "-j", "-M", words, "true" }, { env = env })
  for line in run.stderr:gmatch("[^\n]+") do
    local value, name = line:match('"metric%-value" : "?([-%d.]+)"?, "metric%-unit" : "[^"]-([%w_]+)"')
    if name then values[name:lower()] = tonumber(value) end
  end
  return values
end

-- Compares the metrics that both have, and returns how many those are.
local function compare(ours, theirs)
  local count = 0
  for _, row in ipairs(ours) do
    local expected = theirs[row.metric:lower()] or theirs["tma_" .. row.metric:lower()]
    if expected then
      assert.near(expected, row.value, 1e-5 * math.max(math.abs(expected), 1), row.metric)
      count = count + 1
    end
  end
  return count
end

describe("against perf 7", function()
  before_each(support.need_events)

  for id, file in pairs(XEONS) do
    it("every core event of " .. id .. " has the same encoding", function()
      local names, opened = {}, {}
      for i, event in ipairs(cjson.decode(support.read(support.shared(file))).Events) do
        names[i] = event.EventName
      end
      for i, program in ipairs({ hardware.new_perf(), support.program }) do
        local log = support.path("log")
        -- Without slots in sysfs, perf leaves the events in their order.
        support.must({ program, "stat", "-e", table.concat(names, ","), "true" },
          { env = hardware.env("atom", id, { log = log, path = hardware.vendors() }) })
        opened[i] = hardware.opened(log)
      end
      assert.equal(#names, #opened[2])
      assert.same(opened[1], opened[2])
    end)

    it("Intel's top-down levels 1 to 3 of " .. id .. " have the same values", function()
      local env = hardware.env("intel", id, { path = hardware.vendors(), smt = true })
      local ours = hardware.stat({ "--td-level", "3" }, env)
      assert.is_true(compare(ours, perf_values("TopdownL1,TopdownL2,TopdownL3", env)) >= 35)
    end)
  end

  for id, case in pairs({
    ["GenuineIntel-6-8F-8"] = { "intel", "TopdownL1,TopdownL2", 12 },
    ["GenuineIntel-6-6A-6"] = { "intel", "TopdownL1", 4 },
    ["GenuineIntel-6-BE-0"] = { "atom", "TopdownL1", 4 }, ["GenuineIntel-6-AF-3"] = { "atom", "TopdownL1", 4 },
    ["AuthenticAMD-25-11-1"] = { "amd", "PipelineL1", 5 }, ["AuthenticAMD-26-2-1"] = { "amd", "PipelineL1", 5 },
  }) do
    it("the shipped top-down of " .. id .. " has the same values", function()
      local env = hardware.env(case[1], id, { counts = "3c=100000000 400=100000000 10ad=1000 100d=1000 104010d=1000" })
      local ours = hardware.stat({ "--td-level", case[3] > 5 and "2" or "1" }, env)
      assert.equal(case[3], compare(ours, perf_values(case[2], env)))
    end)
  end

  it("perf's own formulas have the same values when read as a folder of JSON", function()
    local env = hardware.env("intel", "GenuineIntel-6-8F-8", { smt = true })
    local listed = support.must({ hardware.new_perf(), "list", "-j", "--details", "metric" }, { env = env }).stdout
    local groups = "TopdownL1,TopdownL2,TopdownL3,InsType,Branches"
    local theirs = perf_values(groups, env)
    env.XPERF_PATH = support.folder({ ["vendor/perf/metrics.json"] = listed }) .. ":" .. hardware.vendors()
    assert.is_true(compare(hardware.stat({ "-M", groups }, env), theirs) >= 60)
  end)
end)
