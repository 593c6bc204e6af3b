---Lists of CPUs, and where each CPU sits.
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local sysfs = require("xperf.event.sysfs")

local cpus = {}

local MOST_CPUS = 2 ^ 16
local FOLDER = "devices/system/cpu/"

---@param text string Such as "0-3,8".
---@return integer[]? list Ascending, with no repeats; nothing if the text is not a list.
function cpus.parse(text)
  local last_from, list = {}, {}
  for item in text:gmatch("[^,%s]+") do
    local first, last = item:match("^(%d+)%-(%d+)$")
    first = tonumber(first or item:match("^%d+$") or "")
    last = tonumber(last or first or "")
    if not first or last < first or last >= MOST_CPUS then return nil end
    last_from[first] = math.max(last --[[@as integer]], last_from[first] or 0)
  end
  for _, first in ipairs(require("xperf.maps").sorted_keys(last_from)) do
    for cpu = math.max(first, (list[#list] or -1) + 1), last_from[first] do list[#list + 1] = cpu end
  end
  return list
end

---@param list integer[] Ascending.
---@return string
function cpus.format(list)
  local ranges, first = {}, nil
  for i, cpu in ipairs(list) do
    first = first or cpu
    if list[i + 1] ~= cpu + 1 then
      ranges[#ranges + 1], first = first == cpu and tostring(cpu) or first .. "-" .. cpu, nil
    end
  end
  return table.concat(ranges, ",")
end

---@param list integer[]
---@param other? integer[] Without it, every CPU.
---@return integer[]
function cpus.intersect(list, other)
  if not other then return list end
  local wanted, common = lists.set(other), {}
  for _, cpu in ipairs(list) do common[#common + 1] = wanted[cpu] and cpu or nil end
  return common
end

---@param path string Relative to /sys.
---@return integer[]?
function cpus.read(path)
  local text = sysfs.read(path)
  return text and cpus.parse(text)
end

---@return integer[]
function cpus.online()
  return cpus.read(FOLDER .. "online") or fail("cannot read %s; is sysfs mounted?", sysfs.path(FOLDER .. "online"))
end

---Offline ones too.
---@return integer[]
function cpus.present()
  return cpus.read(FOLDER .. "present") or cpus.online()
end

---@return boolean
function cpus.smt_on()
  return sysfs.read(FOLDER .. "smt/active") == "1"
end

---@return {id: integer, cpus: integer[]}[]
function cpus.nodes()
  local nodes = {}
  for _, id in ipairs(cpus.read("devices/system/node/online") or {}) do
    nodes[#nodes + 1] = { id = id, cpus = cpus.read(("devices/system/node/node%d/cpulist"):format(id)) or {} }
  end
  return nodes
end

---@param cpu integer
---@param name string A file in its topology folder.
---@return string?
function cpus.topology_file(cpu, name)
  return sysfs.read(("%scpu%d/topology/%s"):format(FOLDER, cpu, name))
end

---@alias xperf.CpuPlace {cpu: integer, core: integer, die: integer, socket: integer, node: integer}

---@return table<integer, xperf.CpuPlace> places By online CPU. A core's number is unique only within its die.
function cpus.topology()
  local places = {}
  for _, cpu in ipairs(cpus.online()) do
    local function id(name) return math.max(tonumber(cpus.topology_file(cpu, name) or "") or 0, 0) end
    places[cpu] = { cpu = cpu, core = id("core_id"), die = id("die_id"), socket = id("physical_package_id"), node = 0 }
  end
  for _, node in ipairs(cpus.nodes()) do
    for _, cpu in ipairs(node.cpus) do
      if places[cpu] then places[cpu].node = node.id end
    end
  end
  return places
end

return cpus
