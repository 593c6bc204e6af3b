---What a recording says about itself, as the comment block of `--header`.
local attr_text = require("xperf.samples.attr")
local clocks = require("xperf.core.clocks")
local cursor = require("xperf.core.cursor")
local numbers = require("xperf.core.numbers")
local system = require("xperf.core.system")
local text = require("xperf.core.text")

local header = {}

local FEATURES = numbers.names(numbers.FEATURE)
local LENGTHY = { CPU_TOPOLOGY = true, NUMA_TOPOLOGY = true, CACHE = true, MEM_TOPOLOGY = true, HYBRID_TOPOLOGY = true }
local CLOCKS = { [0] = "realtime", "monotonic", [4] = "monotonic_raw", [7] = "boottime", [11] = "tai" }

---@alias xperf.HeaderLine fun(format: string, ...: any)
---@alias xperf.HeaderPart fun(line: xperf.HeaderLine, from: xperf.Cursor, session: xperf.Session)

---@param from xperf.Cursor
---@return string[]
local function strings(from) return from:list(from:u32(), from.string) end

---A count, then that many records, each the list of what the readers give.
---@param from xperf.Cursor
---@param ... fun(from: xperf.Cursor): any
---@return any[]
local function records(from, ...)
  local readers = { ... }
  return from:list(from:u32(), function()
    local record = {}
    for i, read in ipairs(readers) do record[i] = read(from) end
    return record
  end)
end

---@param nanoseconds any
---@return string
local function seconds(nanoseconds)
  return ("%u.%06u"):format(nanoseconds / 1e9, nanoseconds % 1e9 / 1000)
end

---@param label string
---@return xperf.HeaderPart
local function labelled(label)
  return function(line, from) line("%s : %s", label, from:string()) end
end

---@param sentence string
---@return xperf.HeaderPart
local function stating(sentence)
  return function(line) line(sentence) end
end

---@param noun string
---@return xperf.HeaderPart
local function counting(noun)
  return function(line, from)
    local count = from:u32()
    if count > 0 then line("%s : %d", noun, count) end
  end
end

---@type table<string, xperf.HeaderPart>
local parts = {
  HOSTNAME = labelled("hostname"), OSRELEASE = labelled("os release"), VERSION = labelled("perf version"),
  ARCH = labelled("arch"), CPUDESC = labelled("cpudesc"), CPUID = labelled("cpuid"),
  BRANCH_STACK = stating("contains samples with branch stack"), STAT = stating("contains stat data"),
  AUXTRACE = stating("contains AUX area data (e.g. instruction trace)"),
  BPF_PROG_INFO = counting("bpf programs"), BPF_BTF = counting("btf objects"),
}

function parts.NRCPUS(line, from)
  local available = from:u32()
  line("nrcpus online : %d", from:u32())
  line("nrcpus avail : %d", available)
end

function parts.TOTAL_MEM(line, from) line("total memory : %u kB", from:u64()) end
function parts.CMDLINE(line, from) line("cmdline : %s ", table.concat(strings(from), " ")) end
function parts.CLOCKID(line, from) line("clockid frequency: %u MHz", from:u64() * 1000) end
function parts.DIR_FORMAT(line, from) line("directory data version : %u", from:u64()) end

function parts.EVENT_DESC(line, _, session)
  for _, event in ipairs(session.events) do
    local ids = {}
    for i = 1, tonumber(event.description.id_count) do ids[i] = ("%u"):format(event.description.ids[i - 1] + 0) end
    local id_text = ids[1] and ", id = { " .. table.concat(ids, ", ") .. " }" or ""
    line("event : name = %s, %s, %s", event.name, id_text, attr_text(cursor.over(event.description.attr, false)))
  end
end

---Lists of sibling CPUs at each level, and where each CPU sits.
---@param session xperf.Session
---@return {sockets: string[], dies: string[], threads: string[], cpus: table[]}
function header.topology(session)
  local from = header.feature(session, "CPU_TOPOLOGY")
  local sockets, threads = strings(from), strings(from)
  local cpus = from:list(header.feature(session, "NRCPUS"):u32(), function()
    return { core = from:u32(), socket = from:u32() }
  end)
  local dies = strings(from)
  for i, die in ipairs(from:list(dies[1] and #cpus or 0, from.u32)) do cpus[i].die = die end
  return { sockets = sockets, dies = dies, threads = threads, cpus = cpus }
end

---@param session xperf.Session
---@return string? cpus What `record -C` was given, if that was not all of them.
function header.chosen_cpus(session)
  local command = table.concat(strings(header.feature(session, "CMDLINE")), " "):gsub(" %-%- .*", "") .. " "
  local list = command:match(" %-%a-C ?(%d[%d,-]*) ") or command:match(" %-%-cpu[ =](%d[%d,-]*) ")
  local chosen, counts = list and require("xperf.event.cpus").parse(list), header.feature(session, "NRCPUS")
  counts:u32() -- those available
  return chosen and #chosen < counts:u32() and list or nil
end

---@param session xperf.Session
---@return any[] nodes Each its number, its total and free kilobytes, and its CPUs.
function header.nodes(session)
  local from = header.feature(session, "NUMA_TOPOLOGY")
  return records(from, from.u32, from.u64, from.u64, from.string)
end

---@param session xperf.Session
---@return any[] pmus Each its type and its name.
function header.pmus(session)
  local from = header.feature(session, "PMU_MAPPINGS")
  return records(from, from.u32, from.string)
end

function parts.CPU_TOPOLOGY(line, _, session)
  local topology = header.topology(session)
  for _, level in ipairs({ "sockets", "dies", "threads" }) do
    for _, siblings in ipairs(topology[level]) do line("sibling %-7s : %s", level, siblings) end
  end
  for i, cpu in ipairs(topology.cpus) do
    local die = cpu.die and "Die ID " .. cpu.die .. ", " or ""
    line("CPU %d: Core ID %d, %sSocket ID %d", i - 1, cpu.core, die, cpu.socket)
  end
  if not topology.cpus[1] then line("Core ID and Socket ID information is not available") end
end

function parts.NUMA_TOPOLOGY(line, _, session)
  for _, node in ipairs(header.nodes(session)) do
    line("node%d meminfo  : total = %u kB, free = %u kB", node[1], node[2], node[3])
    line("node%d cpu list : %s", node[1], node[4])
  end
end

function parts.PMU_MAPPINGS(line, _, session)
  local pmus = header.pmus(session)
  for i, pmu in ipairs(pmus) do pmus[i] = pmu[2] .. " = " .. pmu[1] end
  line("pmu mappings: %s", pmus[1] and table.concat(pmus, ", ") or "not available")
end

function parts.GROUP_DESC(line, from, session)
  for _, group in ipairs(records(from, from.string, from.u32, from.u32)) do
    local names, last = {}, math.min(group[2] + group[3], #session.events)
    for i = group[2] + 1, last do names[#names + 1] = session.events[i].name end
    line("group: %s{%s}", group[1] == "{anon_group}" and "" or group[1], table.concat(names, ","))
  end
end

function parts.CACHE(line, from)
  from:u32() -- the version
  line("CPU cache info:")
  local u32, name = from.u32, from.string
  for _, cache in ipairs(records(from, u32, u32, u32, u32, name, name, name)) do
    line(" L%d %-15s %8s [%s]", cache[1], cache[5], cache[6], cache[7])
  end
end

function parts.SAMPLE_TIME(line, from)
  local first, last = from:u64(), from:u64()
  line("time of first sample : %s", seconds(first))
  line("time of last sample : %s", seconds(last))
  line("sample duration : %10.3f ms", tonumber(last - first) / 1e6)
end

function parts.MEM_TOPOLOGY(line, from)
  local _, block_size, count = from:u64(), from:u64(), from:u64()
  line("memory nodes (nr %u, block size 0x%x):", count, block_size)
  for _, node in ipairs(from:list(count, function()
    local number, _, bit_count = from:u64(), from:u64(), from:u64()
    local blocks = 0
    for _, word in ipairs(from:list((bit_count + 63) / 64, from.bits)) do blocks = blocks + #word end
    return { number, blocks }
  end)) do
    line(" %3u : %u MB", node[1], node[2] * block_size / 2 ^ 20)
  end
end

function parts.COMPRESSED(line, from)
  local _, method, level, ratio = from:u32(), from:u32(), from:u32(), from:u32()
  line("compressed : %s, level = %d, ratio = %d", method == 1 and "Zstd" or "Unknown", level, ratio)
end

---@param from xperf.Cursor
---@return string
local function capabilities(from)
  local list = records(from, from.string, from.string)
  for i, pair in ipairs(list) do list[i] = pair[1] .. "=" .. pair[2] end
  return list[1] and table.concat(list, ", ") or "not available"
end

function parts.CPU_PMU_CAPS(line, from) line("cpu pmu capabilities: %s", capabilities(from)) end

function parts.PMU_CAPS(line, from)
  for _, pmu in ipairs(records(from, capabilities, from.string)) do line("%s pmu capabilities: %s", pmu[2], pmu[1]) end
end

function parts.CLOCK_DATA(line, _, session)
  local wall, recorded, id = clocks(session)
  if not wall then return end
  local name = CLOCKS[id] or "unknown"
  line("clockid: %s (%d)", name, id)
  line("reference time: %s.%06u = %s (TOD) = %u.%09u (%s)", os.date("%Y-%m-%d %H:%M:%S", tonumber(wall / 1e9)),
    wall % 1e9 / 1000, seconds(wall), recorded / 1e9, recorded % 1e9, name)
end

function parts.HYBRID_TOPOLOGY(line, from)
  line("hybrid cpu system:")
  for _, pmu in ipairs(records(from, from.string, from.string)) do line("%s cpu list : %s", pmu[1], pmu[2]) end
end

---A cursor over a feature section, which is empty if the recording lacks it.
---@param session xperf.Session
---@param name string perf's name for it, such as "NRCPUS".
---@return xperf.Cursor
function header.feature(session, name)
  return cursor.over(session.recording.features[numbers.FEATURE[name:lower()]], session.recording.swapped)
end

---@param session xperf.Session
---@param in_full? boolean With the machine's topology, as `-I` asks.
---@return string
function header.text(session, in_full)
  local recording, lines, missing = session.recording, {}, {}
  local function line(format, ...) lines[#lines + 1] = "# " .. text.inert(format:format(...)) end
  local status = system.status(session.name)
  line("========")
  line("captured on    : %s", os.date("%a %b %e %H:%M:%S %Y", status and status.modified))
  line("header version : 1")
  local offset, size = recording.data_offset + 0, recording.data_size + 0
  if recording.piped then offset, size = 0, 0 end
  line("data offset    : %u", offset)
  line("data size      : %u", size)
  line("feat offset    : %u", offset + size)
  for number, name in ipairs(FEATURES) do
    if recording.features[number].bytes == nil then
      missing[#missing + 1] = name .. " "
    elseif LENGTHY[name] and not in_full then
      line("%s info available, use -I to display", name)
    elseif parts[name] then
      parts[name](line, header.feature(session, name), session)
    end
  end
  if not recording.piped then line("missing features: %s", table.concat(missing)) end
  line("========")
  return table.concat(lines, "\n") .. "\n#\n"
end

return header
