local cjson = require("cjson")
local hardware = require("support.hardware")
local support = require("support")

local function granite(options)
  options = options or {}
  options.path = hardware.vendors()
  return hardware.env("xeon", "GenuineIntel-6-AD-1", options)
end

-- A site folder whose vendor folder holds `files`; tables are written as JSON, an entry to a line.
local function site(files)
  local contents = {}
  for name, value in pairs(files) do
    contents["vendor/" .. name] = type(value) == "string" and value or cjson.encode(value):gsub("},{", "},\n{")
  end
  return support.folder(contents)
end

describe("Intel's files", function()
  before_each(support.need_events)

  it("compile whole, and a metric that cannot be measured says why", function()
    local sizes = { ["GenuineIntel-6-AD-1"] = 315, ["GenuineIntel-6-8F"] = 308 }
    for id, size in pairs(sizes) do
      local count = 0
      for _, row in ipairs(hardware.list("metrics", hardware.env("xeon", id, { path = hardware.vendors() }))) do
        count = count + (row.path:find("/vendor/intel/") and 1 or 0)
        if row.reason then assert.not_matches("json:", row.reason) end
      end
      assert.equal(size, count)
    end
    local metrics = hardware.list("metrics", hardware.env("intel", "GenuineIntel-6-AD-1",
      { path = hardware.vendors() }))
    assert.matches("needs the imc PMU", metrics.memory_bandwidth_read.reason)
    assert.is_nil(metrics.L1_Bound.reason)
  end)

  it("are searched by description", function()
    assert.matches("BACLEARS.ANY", support.ok({ "list", "due to unknown branches" }, { env = granite() }).stdout)
  end)

  it("give default retire latencies, unrounded and labelled", function()
    local file = support.shared("vendor/intel/GNR/metrics/graniterapids_retire_latency.json")
    local expected = cjson.decode(support.read(file)).Data["MEM_INST_RETIRED.LOCK_LOADS"]
    for mode, key in pairs({ mean = "MEAN", max = "MAX" }) do
      local metrics, notes, counters = hardware.stat({ "-M", "tma_lock_latency", "--tpebs-mode", mode },
        granite({ counts = "21d0=1 3c=100000" }))
      assert.near(expected[key] / 1000, metrics.tma_lock_latency.value, 1e-9)
      assert.equal("default", counters["MEM_INST_RETIRED.LOCK_LOADS:R"].source)
      assert.matches("default_latency", notes)
    end
  end)

  it("work for a CPU that is newer or older than the program", function()
    local function metric(name, event, formula)
      return { MetricName = name, Formula = formula or "a", Events = { { Name = event, Alias = "a" } } }
    end
    local folder = site({
      ["intel/mapfile.csv"] = "\239\187\191Family-model,Version,Filename,EventType\r\n\r\n"
        .. "GenuineIntel-19-1-[0-4],V1,/OLD/core.json,core\r\nGenuineIntel-19-1-[5-9A-F],V1,/NEW/core.json,core,,,\r\n"
        .. "GenuineIntel-19-1,V1,/NEW/absent.json,uncore\r\nGenuineIntel-19-1,V1,/NEW/metrics.json,metrics\r\n",
      ["intel/OLD/core.json"] = { { EventName = "A.B", EventCode = "0x11" } },
      ["intel/NEW/core.json"] = { Events = {
        { EventName = "A.B", EventCode = "0x22", UMask = "0x01,0x02" },
        { EventName = "OFFCORE_RESPONSE:request=R:response=S", EventCode = "0xB7, 0xBB", MSRIndex = "0x3E0,0x3E1",
          MSRValue = "0xFF03F000000002" },
      } },
      ["intel/NEW/metrics.json"] = { Metrics = {
        metric("masked", "A.B:c2:e1:i1:u0x0f"), metric("chosen", "A.B", "1 if a > = 7 && a < = 7 else #NA"),
      } },
    })
    local env = hardware.env("intel", "GenuineIntel-19-1-B", { path = folder, counts = "2840f22=5 122=7" })
    local events, metrics = hardware.list("vendor", env), hardware.stat({ "-M", "masked,chosen" }, env)
    assert.same({ "0x122", "0xff03f000000002" }, { events["A.B"].config, events["OFFCORE_RESPONSE.R.S"].config1 })
    assert.same({ 5, 1 }, { metrics.masked.value, metrics.chosen.value })
    assert.equal("0x11", hardware.list("vendor",
      hardware.env("intel", "genuineintel-19-1-4", { path = folder }))[1].config)
  end)
end)

describe("perf's folders", function()
  before_each(support.need_events)

  it("are chosen by the first matching row, and take architectural events from the folder above", function()
    local folder = site({
      ["arch/arm64/mapfile.csv"] = "# MIDR\n0x00000000410fd4f0,v1,arm/v2,core\n0x00000000410fd4f0,v1,arm/other,core\n",
      ["arch/arm64/common.json"] = {
        { EventName = "WALK", EventCode = "0x34" }, { MetricName = "busy", ScaleUnit = "100%", MetricExpr = "0" },
      },
      ["arch/arm64/arm/v2/a.json"] = {
        { ArchStdEvent = "walk" },
        { ArchStdEvent = "busy", MetricExpr = "WALK / #slots if strcmp_cpuid_str(0x410fd4f1) else 1" },
      },
      ["arch/arm64/arm/other/a.json"] = { { EventName = "OTHER", EventCode = "1" } },
    })
    local env = hardware.env("arm", "0x410fd4f2", { path = folder, counts = "34=2" })
    local busy = hardware.stat({ "-M", "busy" }, env).busy
    assert.same({ 25, "%", 1 }, { busy.value, busy.unit, #hardware.list("vendor", env) })
  end)

  it("follow perf's dialect", function()
    local cases = {
      { "1 | 0 & 0", 1 }, { "1 ^ 1 | 1", 1 }, { "2 < 3 & 3 > 2", 1 }, { "7 % 4 * -2", -6 }, { "d_ratio(1, 0)", 0 },
      { "1 if 0 else 2 if 0 else 3", 3 }, { "cpu@event\\=0x11\\,cmask\\=1@k + topdown\\-retiring", 12 },
      { "absent.event if has_event(absent.event) else #num_packages", 1 }, { "#SMT_on", 1 }, { "share * 2", 0.5 },
      { "source_count(uncore_cha@event\\=1@)", 2 },
    }
    local entries = { { MetricName = "share", MetricExpr = "0.25", ScaleUnit = "100%" } }
    for i, case in ipairs(cases) do
      entries[i + 1] = { MetricName = "m" .. i, MetricExpr = case[1], MetricGroup = "a;b" }
    end
    local options = { path = site({ ["mine/m.json"] = entries }), counts = "1000011=5 8000=7", smt = true }
    local metrics = hardware.stat({ "-M", "b" }, hardware.env("xeon", "any", options))
    for i, case in ipairs(cases) do assert.equal(case[2], metrics["m" .. i].value, case[1]) end
  end)

  it("encode AMD's wide event numbers and its uncore units", function()
    local folder = site({ ["zen/e.json"] = {
      { EventName = "wide", EventCode = "0x1a0", UMask = "0x1e" },
      { EventName = "reads", EventCode = "0x0a", RdWrMask = "0x1", Unit = "UMCPMC", PerPkg = "1" },
    } })
    local events = hardware.list("vendor", hardware.env("amd", "AuthenticAMD-25-11-1", { path = folder }))
    assert.same({ "0x100001ea0", "0x10a", "amd_umc_0" }, { events.wide.config, events.reads.config, events.reads.pmu })
  end)

  it("include those in Intel's repository", function()
    for cpu, id in pairs({ ["GNR/metrics/perf/graniterapids"] = "AD", ["SPR/metrics/perf/sapphirerapids"] = "8F" }) do
      local text = support.read(support.shared("vendor/intel/" .. cpu .. "_metrics_perf.json"))
      local path, count = site({ ["perf/metrics.json"] = text }) .. ":" .. hardware.vendors(), 0
      for _, row in ipairs(hardware.list("metrics", hardware.env("xeon", "GenuineIntel-6-" .. id, { path = path }))) do
        count = count + (row.path:find("perf/metrics.json") and 1 or 0)
        if row.reason then assert.not_matches("json:", row.reason) end
      end
      assert.equal(#cjson.decode(text), count)
    end
  end)
end)

describe("Arm's files", function()
  it("are chosen by the part number, and compile whole", function()
    local written = cjson.decode(support.read(support.shared("vendor/arm/neoverse-v2.json")))
    local env = hardware.env("arm", "0x00000000410fd4f1", { path = hardware.vendors() })
    local metrics, events = hardware.list("metrics", env), hardware.list("vendor", env)
    for name in pairs(written.metrics) do assert.same({ name }, { metrics[name].metric, metrics[name].reason }) end
    for name, event in pairs(written.events) do assert.equal(tonumber(event.code), tonumber(events[name].config)) end
    assert.same({}, hardware.list("vendor", hardware.env("arm", "0x410fd0c1", { path = hardware.vendors() })))
  end)

  it("are chosen by revision, and by mapping.json for another maker's copy of a core", function()
    local function specification(revision, code)
      return { events = { E = { code = code, description = ("long "):rep(1000) } }, product_configuration = {
        product_name = "Neoverse N2", implementer = "0x41", part_num = "0xd49", minor_revision = revision } }
    end
    local folder = site({ ["arm/a.json"] = specification("0", "0x1"), ["arm/b.json"] = specification("3", "0x2"),
      ["arm/mapping.json"] = { ["0x6dd49"] = { name = "neoverse_n2_r0p2_pmu" } } })
    for id, config in pairs({ ["0x410fd492"] = "0x1", ["0x410fd494"] = "0x2", ["0x6d0fd490"] = "0x1" }) do
      assert.equal(config, hardware.list("vendor", hardware.env("arm", id, { path = folder })).E.config)
    end
  end)
end)

describe("a faulty vendor file", function()
  before_each(support.need_events)

  local function env_of(files)
    return hardware.env("intel", "GenuineIntel-6-8F", { path = site(files), counts = "1=3" })
  end

  it("names its line, and hides no other file", function()
    local env = env_of({
      ["x/bad.json"] = '[\n{"EventName": "LOST",\n oops',
      ["x/good.json"] = { { MetricName = "one", MetricExpr = "r1" } },
    })
    local metrics, notes = hardware.stat({ "-M", "one" }, env)
    assert.equal(3, metrics.one.value)
    assert.matches("bad.json:3: not valid JSON", notes)
    assert.matches("bad.json:3", support.xperf({ "stat", "-e", "LOST", "true" }, { env = env }).stderr)
    assert.not_matches("bad.json", support.ok({ "stat", "-e", "task-clock", "true" }, { env = env }).stderr)
  end)

  it("loses only its bad entries", function()
    local function metric(name, formula, threshold)
      return { MetricName = name, MetricExpr = formula, MetricGroup = "all", MetricThreshold = threshold }
    end
    local env = env_of({ ["x/m.json"] = {
      metric("good", "r1", "good >"), metric("syntax", "1 +"), metric("loop", "loop + 1"), metric("code", "os.exit(3)"),
      metric("probe", "kprobe:vfs_read"), metric("typed", {}), { EventName = "ODD", EventCode = "0xZZ" }, 7, cjson.null,
    } })
    local metrics, notes = hardware.stat({ "-M", "all" }, env)
    assert.equal(3, metrics.good.value)
    assert.matches("m.json:1: the threshold of good was skipped", notes)
    for name, reason in pairs({ syntax = ":2: syntax: column 4", loop = ":3: .*cycle", code = ":4: .*unknown function",
      probe = ":5: .*cannot set the probe", typed = ":6: .*no formula" }) do
      assert.matches("m.json" .. reason, metrics[name].reason)
    end
    assert.matches("m.json:2", hardware.list("metrics", env).syntax.reason)
    assert.equal(1, support.xperf({ "stat", "-M", "syntax", "true" }, { env = env }).status)
    assert.matches("m.json:7: EventCode is '0xZZ'",
      support.xperf({ "stat", "-e", "odd", "true" }, { env = env }).stderr)
  end)

  it("is found by check, on any CPU", function()
    local good = support.shared("vendor/intel/ADL/metrics/alderlake_metrics_goldencove_core.json")
    local bad = support.file("bad.json",
      '[{"EventName": "A", "EventCode": "x"},\n{"MetricName": "b", "MetricExpr": "("}]')
    local run = support.xperf({ "check", good, bad })
    assert.matches("ok: 0 events, 231 metrics", run.stdout)
    assert.matches("bad.json:1: EventCode.*\n.*bad.json:2: b: column 2", run.stderr)
  end)

  it("is told from a good one wherever it is cut", function()
    local entries = require("xperf.core.json_entries")
    local text = '{"H": {"k": [1e3, null]}, "E": [{"N": "a\\\\", "x": [{"N": 1}]}, {"y": "}\\"", "N": "b"}]}'
    local whole = entries(support.file("whole.json", text), { "N" })
    assert.same({ 2, "a\\", "b", '}"' }, { #whole, whole[1].N, whole[2].N, whole[2].y })
    local path = support.path("cut.json")
    for size = 0, #text - 1 do assert.is_nil(entries(support.write(path, text:sub(1, size)), { "N" })) end
    assert.is_nil(entries(support.write(path, ("["):rep(1e5)), { "N" }))
  end)

  it("cannot lead outside its folder, or stall the matching of ids", function()
    local env = env_of({ ["x/mapfile.csv"] = "G" .. ("("):rep(40) .. "a" .. (")+"):rep(40) .. ",V1,/a.json,core\n"
      .. "GenuineIntel-6-8F,V1,/../../a.json,core\n" })
    assert.matches("mapfile.csv:2: .* outside", support.ok({ "list", "metrics" }, { env = env }).stderr)
  end)

  it("is refused as root if others can write it", function()
    support.need_root()
    local env = env_of({ ["x/e.json"] = { { EventName = "MINE", EventCode = "1" } } })
    support.ok({ "stat", "-e", "mine", "true" }, { env = env })
    support.must({ "chmod", "o+w", env.XPERF_PATH .. "/vendor/x/e.json" })
    assert.matches("refusing .*e.json as root", support.xperf({ "stat", "-e", "mine", "true" }, { env = env }).stderr)
  end)
end)
