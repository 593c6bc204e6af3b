---The kernel's small text files. SYSFS_PATH stands in for /sys, as it does for perf.
local system = require("xperf.core.system")

local sysfs = {}

---@param path string Relative to /sys.
---@return string
function sysfs.path(path)
  return (os.getenv("SYSFS_PATH") or "/sys") .. "/" .. path
end

---@param path string
---@return string?
local function trimmed(path)
  local text = system.read_file(path)
  return text and text:match("^%s*(.-)%s*$")
end

---@param path string Relative to /sys.
---@return string?
function sysfs.read(path)
  return trimmed(sysfs.path(path))
end

---@param path string Relative to /sys.
---@return string[]
function sysfs.list(path)
  return system.list_folder(sysfs.path(path))
end

---@param name string Such as "perf_event_paranoid".
---@return number?
function sysfs.kernel_setting(name)
  return tonumber(trimmed("/proc/sys/kernel/" .. name) or "")
end

return sysfs
