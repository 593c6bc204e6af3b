---The names that every formula can use, with or without perf's leading `#`.
local constants = {}

---What each round of readings supplies.
constants.OF_RUN = {
  duration_time = "Seconds that were measured", user_time = "Seconds of the command in user mode",
  system_time = "Seconds of the command in the kernel", scope_cpus = "CPUs counted in this row's scope",
  scope_packages = "Sockets in this row's scope",
}

---@class xperf.Machine
---@field topology fun(): table<integer, xperf.CpuPlace>
---@field present fun(): integer[]

---@param ... string The fields of a CPU's place that tell one from another.
---@return fun(machine: xperf.Machine): integer
local function distinct(...)
  local fields = { ... }
  return function(machine)
    local seen, count = {}, 0
    for _, place in pairs(machine.topology()) do
      local key = ""
      for _, field in ipairs(fields) do key = key .. place[field] .. " " end
      if not seen[key] then count = count + 1 end
      seen[key] = true
    end
    return count
  end
end

---@type table<string, fun(machine: xperf.Machine): number?>
local OF_MACHINE = {
  num_cpus = function(machine) return #machine.present() end,
  num_cpus_online = distinct("cpu"),
  num_cores = distinct("socket", "die", "core"),
  num_dies = distinct("socket", "die"),
  num_packages = distinct("socket"),
  num_nodes = distinct("node"),
  num_slots = function()
    local core = require("xperf.event.pmu").cores()[1]
    local slots = core and tonumber(core:read("caps/slots") or "")
    return slots ~= 0 and slots or nil
  end,
  system_tsc_freq = function() return require("xperf.core.system").tsc_frequency() end,
  has_pmem = function()
    local nvdimm_table = require("xperf.event.sysfs").path("firmware/acpi/tables/NFIT")
    return require("xperf.core.system").status(nvdimm_table) and 1 or 0
  end,
  target_cpu = function() return 0 end, -- a plan that measures CPUs overrides this and core_wide
}
function OF_MACHINE.smt_on(machine)
  return OF_MACHINE.num_cpus_online(machine) > OF_MACHINE.num_cores(machine) and 1 or 0
end
function OF_MACHINE.core_wide(machine)
  return 1 - OF_MACHINE.smt_on(machine)
end
constants.OF_MACHINE = OF_MACHINE

---@param name string As a formula has it.
---@return string? constant
function constants.find(name)
  name = name:lower():gsub("^#", "")
  return (constants.OF_RUN[name] or OF_MACHINE[name]) and name or nil
end

---@param machine? xperf.Machine This one by default.
---@return table<string, number> values Each is worked out on first use.
function constants.of(machine)
  return require("xperf.maps").memo(function(name)
    local compute = OF_MACHINE[constants.find(name)]
    return compute and compute(machine or require("xperf.event.cpus") --[[@as xperf.Machine]])
  end)
end

return constants
