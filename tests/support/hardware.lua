-- Made-up CPUs: a sysfs with their PMUs, and a preloaded library that scripts their counts.
local cjson = require("cjson")
local support = require("support")

local hardware = {}

local INTEL = {
  event = "config:0-7", umask = "config:8-15", edge = "config:18", inv = "config:23", cmask = "config:24-31",
  offcore_rsp = "config1:0-63", ldlat = "config1:0-15", frontend = "config1:0-23",
}
local TOPDOWN = { slots = "event=0x00,umask=0x4" }
for i, name in ipairs({ "retiring", "bad-spec", "fe-bound", "be-bound", "heavy-ops", "br-mispredict", "fetch-lat",
  "mem-bound" }) do
  TOPDOWN["topdown-" .. name] = ("event=0x00,umask=0x8%d"):format(i - 1)
end
local BOX = { event = "config:0-7", umask = "config:8-15,32-63", edge = "config:18", thresh = "config:24-31" }
local IO_BOX = { event = "config:0-7", umask = "config:8-15", ch_mask = "config:36-47", fc_mask = "config:48-50" }
local ARM = {
  cpu_cycles = "event=0x11", br_mis_pred = "event=0x10", op_retired = "event=0x3a", op_spec = "event=0x3b",
  stall_slot_backend = "event=0x3d", stall_slot_frontend = "event=0x3e", stall_slot = "event=0x3f",
}

local function box(number, format)
  return { type = number, cpumask = 0, format = format or BOX }
end

local LOADS = { ["mem-loads"] = "event=0xcd,umask=0x1,ldlat=3", ["mem-loads-aux"] = "event=0x03,umask=0x82" }

local function arm_cores(number, cpus)
  local events = { cpu_cycles = "event=0x11", inst_retired = "event=0x08" }
  return { type = number, cpus = cpus, format = { event = "config:0-15" }, events = events }
end

local MACHINES = {
  none = {},
  intel = { cpu = { type = 4, format = INTEL, events = TOPDOWN } },
  atom = { cpu = { type = 4, format = INTEL } },
  xeon = {
    cpu = { type = 4, format = INTEL, events = TOPDOWN }, uncore_imc_0 = box(20), uncore_imc_1 = box(21),
    uncore_cha_0 = box(22), uncore_cha_1 = box(23), uncore_iio_0 = box(24, IO_BOX), uncore_pcu_0 = box(25),
    uncore_pcu_1 = box(26), uncore_upi_0 = box(27), uncore_b2cmi_0 = box(28), uncore_m2m_0 = box(29),
    msr = { type = 30, format = { event = "config:0-63" }, events = { tsc = "event=0x00" } },
  },
  hybrid = {
    cpu_core = { type = 4, cpus = 0, format = INTEL, events = TOPDOWN },
    cpu_atom = { type = 10, cpus = 1, format = INTEL },
  },
  hybrid_without_atoms = {
    cpu_core = { type = 4, cpus = "0-1", format = INTEL }, cpu_atom = { type = 10, cpus = "", format = INTEL },
  },
  golden_cove = { cpu = { type = 4, format = INTEL, events = LOADS } },
  big_little = { armv8_cortex_a55 = arm_cores(8, 0), armv8_cortex_a76 = arm_cores(9, 1) },
  amd = {
    cpu = { type = 4, format = { event = "config:0-7,32-35", umask = "config:8-15", cmask = "config:24-31" } },
    amd_umc_0 = box(20, { event = "config:0-7", rdwrmask = "config:8-9" }),
  },
  arm = {
    armv8_pmuv3_0 = {
      type = 8, cpus = "0-1", format = { event = "config:0-15" }, events = ARM, caps = { slots = "0x8" },
    },
  },
}

local function add_files(files, path, value)
  if type(value) ~= "table" then files[path] = value .. "\n" return end
  for name, inner in pairs(value) do add_files(files, path .. "/" .. name, inner) end
end

local made = {}

-- Two CPUs, which are threads of one core if `smt`.
function hardware.sysfs(machine, smt)
  local key = machine .. tostring(smt)
  if made[key] then return made[key] end
  local files, cpus = {}, { online = "0-1", present = "0-1", possible = "0-1", smt = { active = smt and 1 or 0 } }
  for cpu = 0, 1 do
    local siblings = smt and "0-1" or cpu
    cpus["cpu" .. cpu] = { topology = {
      core_id = smt and 0 or cpu, die_id = 0, physical_package_id = 0, core_cpus_list = siblings,
      thread_siblings_list = siblings, package_cpus_list = "0-1", core_siblings_list = "0-1", die_cpus_list = "0-1",
    } }
  end
  add_files(files, "devices/system", { cpu = cpus, node = { online = 0, node0 = { cpulist = "0-1" } } })
  add_files(files, "bus/event_source/devices", MACHINES[machine])
  add_files(files, "bus/event_source/devices", { software = { type = 1 } })
  made[key] = support.folder(files)
  return made[key]
end

function hardware.library()
  return support.workload("scripted_pmu.c", "-O1 -shared -fPIC")
end

-- The environment of a made-up CPU. Options: path (a site folder), smt, counts, running, counters, log,
-- watchdog and kernel, which tests/workloads/scripted_pmu.c describes.
function hardware.env(machine, id, options)
  options = options or {}
  return {
    SYSFS_PATH = hardware.sysfs(machine, options.smt), PERF_CPUID = id, XPERF_PATH = options.path,
    LD_PRELOAD = hardware.library(), ASAN_OPTIONS = "verify_asan_link_order=0", SCRIPTED_COUNTS = options.counts,
    SCRIPTED_COUNTERS = options.counters, SCRIPTED_LOG = options.log, SCRIPTED_WATCHDOG = options.watchdog,
    SCRIPTED_RUNNING = options.running, SCRIPTED_KERNEL = options.kernel,
  }
end

-- The module folder that holds the vendors' public files.
function hardware.vendors()
  return (support.shared("vendor"):gsub("/vendor$", ""))
end

local function by_name(document, table_name, key)
  local rows = {}
  for _, listed in ipairs(document.tables) do
    for i, row in ipairs(listed.name == table_name and listed.rows or {}) do
      for column, value in pairs(row) do row[column] = value ~= cjson.null and value or nil end
      rows[i], rows[row[key] .. (table_name == "metrics" and row.pmu and " " .. row.pmu or "")] = row, row
    end
  end
  return rows
end

-- Runs `stat` on `true`. Returns the metrics in order and by name (then the core's PMU), the notes, and the counters.
function hardware.stat(arguments, env)
  local words = { "stat", "--format", "json", unpack(arguments) }
  words[#words + 1] = "true"
  local document, notes = cjson.decode(support.ok(words, { env = env }).stderr), {}
  for i, note in ipairs(document.quality) do notes[i] = note.kind .. ": " .. note.message end
  return by_name(document, "metrics", "metric"), table.concat(notes, "\n"), by_name(document, "counters", "event")
end

function hardware.list(section, env)
  local document = support.json({ "list", section }, { env = env })
  return section == "metrics" and by_name(document, "metrics", "metric") or by_name(document, "events", "event")
end

-- What the library saw opened: { type, config, config1, leader } each, the last three in hexadecimal.
function hardware.opened(log)
  local events = {}
  for kind, config, config1, leader in support.read(log):gmatch("(%d+) (%x+) (%x+) (%x+)") do
    events[#events + 1] = { type = tonumber(kind), config = config, config1 = config1, leader = leader }
  end
  return events
end

-- A perf whose tables know Granite Rapids, or a skip.
function hardware.new_perf()
  for _, perf in ipairs(support.perfs()) do
    if tonumber(support.must({ perf, "--version" }).stdout:match("%d+")) >= 7 then return perf end
  end
  support.skip("needs perf 7 in XPERF_TEST_PEERS")
end

return hardware
