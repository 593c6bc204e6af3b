---The sections that describe a recording's machine and events.
local cpuid = require("xperf.event.cpuid")
local cpus = require("xperf.event.cpus")
local lists = require("xperf.lists")
local numbers = require("xperf.core.numbers")
local pack = require("xperf.core.pack")
local pmus = require("xperf.event.pmu")
local sysfs = require("xperf.event.sysfs")
local system = require("xperf.core.system")
local writers = require("xperf.core.writer")

local features = {}

---@param count integer CPUs, offline ones too.
---@return string
local function cpu_topology(count)
  local function siblings(file)
    local distinct, seen = {}, {}
    for _, cpu in ipairs(cpus.online()) do
      local list = not seen[cpu] and cpus.topology_file(cpu, file)
      distinct[#distinct + 1] = list or nil
      for _, sibling in ipairs(list and cpus.parse(list) or {}) do seen[sibling] = true end
    end
    return pack.list(distinct)
  end
  local places, cores, dies = cpus.topology(), {}, {}
  for cpu = 0, count - 1 do
    local place = places[cpu] or { core = 0, socket = 0, die = 0 }
    cores[cpu + 1], dies[cpu + 1] = pack.u32(place.core, place.socket), pack.u32(place.die)
  end
  return siblings("core_siblings_list") .. siblings("thread_siblings_list") .. table.concat(cores)
    .. siblings("die_cpus_list") .. table.concat(dies)
end

---@param text? string
---@param name string
---@return number
local function kilobytes(text, name)
  return tonumber((text or ""):match(name .. ":%s*(%d+)")) or 0
end

---@param node {id: integer, cpus: integer[]}
---@return string
local function numa_node(node)
  local memory = sysfs.read(("devices/system/node/node%d/meminfo"):format(node.id))
  return pack.u32(node.id) .. pack.u64(kilobytes(memory, "MemTotal"), kilobytes(memory, "MemFree"))
    .. pack.text(cpus.format(node.cpus))
end

---@return table<string, string>
local function machine()
  local names, present, cores = writers.machine(), cpus.present(), pmus.cores()
  local count, model, id = present[#present] + 1, cpuid.facts()["model name"] or "", cpuid.for_recording()
  local words = lists.words(system.read_file("/proc/self/cmdline") or "", "(%Z*)%z")
  local caps = #cores == 1 and cores[1]:list("caps") or {}
  return {
    hostname = pack.text(names.hostname), osrelease = pack.text(names.release), arch = pack.text(names.arch),
    version = pack.text("xperf " .. require("xperf.host").version), cmdline = pack.list(words),
    nrcpus = pack.u32(count, #cpus.online()), cpudesc = pack.text(model), cpuid = id and pack.text(id),
    total_mem = pack.u64(kilobytes(system.read_file("/proc/meminfo"), "MemTotal")),
    cpu_topology = cpu_topology(count), numa_topology = pack.list(cpus.nodes(), numa_node),
    pmu_mappings = pack.list(pmus.all(), function(pmu) return pack.u32(pmu.type) .. pack.text(pmu.name) end),
    cpu_pmu_caps = caps[1] and pack.list(caps, function(cap)
      return pack.text(cap) .. pack.text(cores[1]:read("caps/" .. cap) or "")
    end),
    hybrid_topology = cores[2] and pack.list(cores, function(pmu)
      return pack.text(pmu.name) .. pack.text(cpus.format(pmu.cpus or {}))
    end),
  }
end

---@param events xperf.Event[]
---@return table<string, string>
local function of_events(events)
  local groups, tracepoints, branches, clock = {}, {}, nil, nil
  for i, event in ipairs(events) do
    if event.leader == event and #event.group.members > 1 then
      groups[#groups + 1] = pack.text(event.group.name or "{anon_group}") .. pack.u32(i - 1, #event.group.members)
    end
    tracepoints[#tracepoints + 1] = event.format_id or event.pmu == "tracepoint" and event.attr.config or nil
    branches, clock = branches or event.attr.branch_sample_type and "", clock or event.attr.clockid
  end
  local time = require("xperf.core.recorder").clock_time
  return {
    group_desc = groups[1] and pack.list(groups, tostring), branch_stack = branches,
    tracing_data = tracepoints[1] and require("xperf.core.tracefs").tracing_data(tracepoints),
    clockid = clock and pack.u64(1), clock_data = clock and pack.u32(1, clock) .. pack.u64(time(0), time(clock)),
  }
end

---@param writer xperf.Writer
---@param events xperf.Event[] Those that the writer has, in its order.
function features.describe(writer, events)
  for _, sections in ipairs({ machine(), of_events(events) }) do
    for name, bytes in pairs(sections) do writer:feature(numbers.FEATURE[name], bytes) end
  end
end

return features
