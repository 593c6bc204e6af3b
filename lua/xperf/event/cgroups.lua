---Where a cgroup's files are. Version 1 has a hierarchy for each controller, and version 2 has one for all.
local lists = require("xperf.lists")
local system = require("xperf.core.system")

local cgroups = {}

---@param controller string
---@return {root: string, folder: string, is_v1: boolean}? mount Of the hierarchy that has the controller.
local function mount_of(controller)
  local unified
  for line in (system.read_file("/proc/self/mountinfo") or ""):gmatch("[^\n]+") do
    local root, folder, kind, options = line:match("^%S+ %S+ %S+ (%S+) (%S+) .* %- (cgroup2?) %S+ (%S+)")
    if kind == "cgroup" and lists.set(lists.words(options, "[^,]+"))[controller] then
      return { root = root, folder = folder, is_v1 = true }
    end
    unified = unified or kind == "cgroup2" and { root = root, folder = folder, is_v1 = false } or nil
  end
  return unified
end

---@param pid integer
---@param controller? string Nothing for version 2.
---@param root string The part of the hierarchy that is mounted.
---@return string name
local function cgroup_of(pid, controller, root)
  for controllers, path in (system.read_file(("/proc/%d/cgroup"):format(pid)) or ""):gmatch("%d+:([^:\n]*):([^\n]*)") do
    if lists.set(lists.words(controllers .. ",", "([^,]*),"))[controller or ""] then
      return (path:sub(1, #root) == root and path:sub(#root + 1) or path):match("^/*(.*)")
    end
  end
  return ""
end

---@param name? string A cgroup, as -G takes it. By default that of the process, or else the root.
---@param pid? integer
---@param controller string Such as "memory".
---@return string # The cgroup's folder in the hierarchy that has the controller; with none, just its name.
function cgroups.locate(name, pid, controller)
  local wanted = controller ~= "" and controller or "perf_event"
  local mount = mount_of(wanted) or { root = "/", folder = "/sys/fs/cgroup" }
  name = name or pid and cgroup_of(pid, mount.is_v1 and wanted or nil, mount.root) or ""
  if controller == "" then return name end
  return (("%s/%s"):format(mount.folder, name:match("^/*(.*)")):gsub("/$", ""))
end

return cgroups
