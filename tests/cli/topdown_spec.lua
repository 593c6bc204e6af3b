local hardware = require("support.hardware")
local support = require("support")

-- Published from a real Sapphire Rapids: slots, retiring, bad speculation, front end, back end, dropped operations.
local SAPPHIRE_COUNTS = "400=751979445222 8000=286047083084 8100=5897878000 8200=14744695003 8300=445289789131 "
  .. "10ad=138674397"
local SAPPHIRE = { frontend_bound = 1.9, bad_speculation = 0.8, backend_bound = 59.2, retiring = 38.0 }

local function sapphire(options)
  return hardware.env("xeon", "GenuineIntel-6-8F-8", options)
end

local function assert_shares(expected, metrics, tolerance)
  local found = {}
  for _, row in ipairs(metrics) do found[row.metric:lower() .. (row.pmu and " " .. row.pmu or "")] = row.value end
  for name, value in pairs(expected) do assert.near(value, found[name], tolerance or 1e-9, name) end
end

describe("top-down", function()
  before_each(support.need_events)

  it("gives the published Sapphire Rapids figures, from the shipped formulas and from Intel's", function()
    for _, path in ipairs({ "", hardware.vendors() }) do
      local metrics, notes = hardware.stat({ "-M", "topdown" }, sapphire({ counts = SAPPHIRE_COUNTS, path = path }))
      assert_shares(SAPPHIRE, metrics, 0.05)
      assert.same({ 4, "" }, { #metrics, notes })
    end
  end)

  it("gives the published Zen 4 figures, each over its own group's cycles", function()
    local counts = "c1=62341441785 76+c1=30857165236 1000001a0=120535278946 76+1000001a0=30882682226 "
      .. "100001ea0=2266091111 76+100001ea0=30840562367"
    local metrics = hardware.stat({ "--topdown" }, hardware.env("amd", "AuthenticAMD-25-61-2", { counts = counts }))
    assert_shares({ retiring = 33.7, frontend_bound = 65.1, backend_bound = 1.2 }, metrics, 0.05)
    assert.near(100 * 2266091111 / 6 / 30840562367, metrics.backend_bound.value, 1e-9)
  end)

  it("gives Arm's figures on Neoverse V2, from the shipped formulas and from Arm's", function()
    local counts = "11=1000 10=10 3a=900 3b=1000 3d=3000 3e=1000 3f=4000"
    for _, path in ipairs({ "", hardware.vendors() }) do
      local metrics = hardware.stat({ "--topdown" },
        hardware.env("arm", "0x410fd4f1", { counts = counts, path = path }))
      assert_shares({ frontend_bound = 11.5, backend_bound = 34.5, retiring = 45, bad_speculation = 9 }, metrics)
      assert.is_true(metrics.backend_bound.bottleneck)
    end
  end)

  it("corrects Neoverse N2's stalls only before r0p3", function()
    for id, expected in pairs({ ["0x410fd492"] = 40, ["0x410fd493"] = 60 }) do
      local env = hardware.env("arm", id, { counts = "11=1000 10=0 3e=3000" })
      assert_shares({ frontend_bound = expected }, (hardware.stat({ "-M", "frontend_bound" }, env)))
    end
  end)

  it("prints a tree with the bottleneck and the event to sample", function()
    local env = sapphire({ counts = SAPPHIRE_COUNTS .. " 8700=300791778089", path = hardware.vendors() })
    local text = support.ok({ "stat", "--topdown", "--td-level", "2", "true" }, { env = env }).stderr
    assert.matches("59.2 %%    Backend_Bound +above its threshold\n +40.0 %%      Memory_Bound +<== bottleneck\n"
      .. " +19.2 %%      Core_Bound", text)
    assert.matches("xperf record %-e TOPDOWN.BACKEND_BOUND_SLOTS:P", text)
    assert.not_matches("L1_Bound", text)
  end)

  it("opens one group that slots leads, however many nodes there are", function()
    local log = support.path("log")
    hardware.stat({ "--td-level", "2", "--metric-no-group" }, sapphire({ log = log }))
    local leaders = {}
    for _, event in ipairs(hardware.opened(log)) do
      assert.is_nil(leaders[event.config])
      leaders[event.config] = event.leader
    end
    for i = 0, 7 do assert.equal("400", leaders[("8%d00"):format(i)]) end
  end)

  it("puts slots at the head of typed events that need it", function()
    for _, list in ipairs({ "topdown-retiring:u", "{cycles,topdown-retiring}:D", "topdown-retiring,cycles,slots" }) do
      local _, _, counters = hardware.stat({ "-e", list }, sapphire({ counts = "8000=7" }))
      assert.matches("slots", counters[1].event)
      assert.equal(7, (counters["topdown-retiring"] or counters["topdown-retiring:u"]).value)
    end
  end)

  it("splits a group that the kernel refuses, or that would need the watchdog's counter, and says so", function()
    local function memory_bound(counters, watchdog)
      local metrics, notes = hardware.stat({ "-M", "memory_bound" }, hardware.env("amd", "AuthenticAMD-25-11-1",
        { counts = "76=100 100001ea0=300 a2d6=4 2d6=5", counters = counters, watchdog = support.file("on", watchdog) }))
      assert.near(40, metrics.memory_bound.value, 1e-9)
      return notes
    end
    assert.equal("", memory_bound(4, "0"))
    assert.matches("multiplexed: the events of memory_bound", memory_bound(3, "0"))
    assert.matches("multiplexed: the events of memory_bound", memory_bound(4, "1"))
    assert.equal("", memory_bound(5, "1"))
  end)

  describe("on a hybrid CPU", function()
    local counts = SAPPHIRE_COUNTS .. " 3c=200 71=100 74=200 c2=600"
    local expected = {
      ["backend_bound cpu_core"] = 59.2, ["frontend_bound cpu_atom"] = 10, ["backend_bound cpu_atom"] = 20,
      ["retiring cpu_atom"] = 60, ["bad_speculation cpu_atom"] = 10,
    }

    it("has a tree for each type of core, live and from a recording", function()
      for _, path in ipairs({ "", hardware.vendors() }) do
        local env = hardware.env("hybrid", "GenuineIntel-6-97-2", { counts = counts, path = path })
        local metrics = hardware.stat({ "--topdown" }, env)
        assert.equal(8, #metrics)
        assert_shares(expected, metrics, 0.05)
        local file = support.path("counts.data")
        local live = support.ok({ "stat", "record", "--topdown", "-x,", "-o", file, "true" }, { env = env })
        local replayed = support.ok({ "stat", "report", "--topdown", "-x,", "-i", file }, { env = env })
        assert.equal(live.stderr, replayed.stderr)
      end
    end)

    it("shows for each CPU only its own type's tree", function()
      support.need_root()
      if #require("xperf.event.cpus").online() < 2 then support.skip("needs two CPUs") end
      local metrics = hardware.stat({ "--topdown", "-a", "-A" }, hardware.env("hybrid", "GenuineIntel-6-97-2"))
      assert.equal(8, #metrics)
      for _, row in ipairs(metrics) do assert.equal(row.cpu == 0 and "cpu_core" or "cpu_atom", row.pmu) end
    end)

    it("never mixes the types in a user's formula", function()
      local file = support.file("mine.yaml", "stalled: { formula: frontend_bound + backend_bound }\n"
        .. "dropped: { formula: INT_MISC.UOP_DROPPING / CPU_CLK_UNHALTED.THREAD }\n")
      local metrics = hardware.stat({ "-M", file },
        hardware.env("hybrid", "GenuineIntel-6-97-2", { counts = counts, path = hardware.vendors() }))
      assert_shares({ ["stalled cpu_core"] = 61.2, ["stalled cpu_atom"] = 30, ["dropped cpu_core"] = 138674397 / 200 },
        metrics, 0.05)
      assert.matches("cpu_atom has no event INT_MISC.UOP_DROPPING", metrics["dropped cpu_atom"].reason)
    end)
  end)

  it("lets a site override one CPU's file and add a node", function()
    local site = support.folder({
      ["metrics/cpus/mapfile.csv"] = "AuthenticAMD-25-1[0-9A-F],wide.yaml\r\nAuthenticAMD-26-1,absent.yaml\r\n",
      ["metrics/cpus/wide.yaml"] = "pipeline_width: { formula: 10 }\n"
        .. "half: { formula: retiring / 2, level: 2, parent: retiring, unit: '%' }\n",
    })
    local metrics = hardware.stat({ "--td-level", "2" },
      hardware.env("amd", "AuthenticAMD-25-11-1", { counts = "76=10 c1=50", path = site }))
    assert_shares({ retiring = 50, half = 25 }, metrics)
  end)

  it("says what is missing on a machine with no counters", function()
    local run = support.xperf({ "stat", "--topdown", "true" }, { env = hardware.env("none", "GenuineIntel-6-8F") })
    assert.not_equal(0, run.status)
    assert.matches("needs the cpu PMU", run.stderr)
  end)
end)

describe("the shipped files for CPUs", function()
  it("pass their examples", function()
    assert.matches("arm.yaml: ok", support.ok({ "check", support.root .. "/metrics/cpus" }).stdout)
  end)

  it("sum memory controllers through the merge policy", function()
    support.need_root()
    local env = hardware.env("xeon", "GenuineIntel-6-AD-1", { counts = "cf05=3 cf06=4" })
    assert.equal(14, hardware.stat({ "-M", "memory_lines_read" }, env)[1].value)
    local unmerged = hardware.stat({ "-M", "memory_lines_read", "--no-merge" }, env)
    assert.equal(7, unmerged["memory_lines_read uncore_imc_1"].value)
  end)
end)
