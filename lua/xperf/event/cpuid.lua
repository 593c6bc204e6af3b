---What identifies the CPU to vendors' map files. PERF_CPUID stands in for it, as it does for perf.
local pmus = require("xperf.event.pmu")
local sysfs = require("xperf.event.sysfs")

local cpuid = {}

local LONGEST_PATTERN = 200

---The first CPU's block of /proc/cpuinfo; the rest is slow to read on a large machine.
---@return table<string, string>
function cpuid.facts()
  local facts, file = {}, io.open("/proc/cpuinfo")
  for line in file and file:lines() or function() end do
    local name, value = line:match("^(.-)%s*: ?(.*)$")
    if not name then break end
    facts[name] = value
  end
  if file then file:close() end
  return facts
end

---@param cpu integer
---@return string?
local function read_midr(cpu)
  return sysfs.read(("devices/system/cpu/cpu%d/regs/identification/midr_el1"):format(cpu))
end

---@return string? id As a recording holds it: "GenuineIntel,6,173,1", or a MIDR.
function cpuid.for_recording()
  local facts = cpuid.facts()
  return facts.stepping and table.concat({ facts.vendor_id, facts["cpu family"], facts.model, facts.stepping }, ",")
    or read_midr(0)
end

---@param id? string As a recording holds it.
---@return string id As map files have it: "GenuineIntel-6-AD-1", or a MIDR.
local function for_maps(id)
  local maker, family, model, stepping = (id or ""):match("^([^,]*),(%d+),(%d%d?%d?),(%d%d?)$")
  return maker and ("%s-%s-%X-%X"):format(maker, family, tonumber(model), tonumber(stepping)) or id or "unknown"
end

local recorded ---@type string?

---From now on formulas are those of the CPU that a recording was made on.
---@param id? string
function cpuid.use_recorded(id)
  recorded = for_maps(id)
end

---@alias xperf.CpuId {id: string, core: string?} `core` names a PMU where each type of core has its own id.

---@return xperf.CpuId[]
function cpuid.all()
  local forced = (os.getenv("PERF_CPUID") or ""):match("%S+") or recorded
  if forced then return { { id = forced } } end
  local first, cores, ids = read_midr(0), pmus.cores(), {}
  if not first or not cores[2] then return { { id = for_maps(cpuid.for_recording()) } } end
  for i, pmu in ipairs(cores) do ids[i] = { id = read_midr((pmu.cpus or {})[1] or 0) or first, core = pmu.name } end
  return ids
end

---@param id string
---@return integer? part The implementer and the part number of an Arm CPU, as in 0x41d4f.
---@return integer revision The variant and the revision, as in 0x12 for r1p2.
function cpuid.arm_part(id)
  local midr = id:find("^0[xX]%x+$") and tonumber(id)
  if not midr then return nil, 0 end
  local function field(shift, bits) return math.floor(midr / 2 ^ shift) % 2 ^ bits end
  return field(24, 8) * 0x1000 + field(4, 12), field(20, 4) * 16 + field(0, 4)
end

---Whether a regular expression from a vendor's file matches all of one of the texts, in any letter case.
---@param pattern string
---@param texts string[]
---@return boolean
function cpuid.expression_matches(pattern, texts)
  -- Nested repetition can take the C library for ever to compile, and no map file needs it.
  if #pattern > LONGEST_PATTERN or pattern:find("[{\\]") or pattern:find("[^%].%w][+*?]") then return false end
  local lowered = {}
  for i, text in ipairs(texts) do lowered[i] = text:lower() end
  local ok, found = pcall(require("xperf.core.regex").filter, "^(" .. pattern:lower() .. ")$", lowered)
  return ok and found[1] ~= nil
end

---A MIDR stands for its revision and later ones; an x86 pattern need not name a stepping.
---@param id string
---@return fun(pattern: string): boolean
function cpuid.matcher(id)
  id = id:lower()
  local model, part, revision = id:match("^([^-]*%-[^-]*%-[^-]*)%-") or id, cpuid.arm_part(id)
  return function(pattern)
    pattern = pattern:lower()
    if pattern == id or pattern == model then return true end
    local wanted, earliest = cpuid.arm_part(pattern)
    if wanted then return part == wanted and revision >= earliest end
    local special = pattern:find("[^%w-]")
    return special ~= nil and id:sub(1, special - 1) == pattern:sub(1, special - 1)
      and cpuid.expression_matches(pattern, { id, model })
  end
end

---The PMU for a vendor's type of core. With the small cores switched off, the big ones are the only PMU.
---@param name? string Such as "cpu_core".
---@return string? core Nothing stands for any core PMU.
function cpuid.core_pmu(name)
  if name == "cpu" or name == "cpu_core" and not pmus.matching("cpu_*")[1] then return nil end
  return name
end

return cpuid
