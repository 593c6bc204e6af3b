---The commands: one file each in `cli/`.
local system = require("xperf.core.system")

local registry = {}

local FOLDER = require("xperf.host").home .. "/lua/xperf/cli/"

---@return string[]
function registry.names()
  local names = {}
  for _, file in ipairs(system.list_folder(FOLDER)) do names[#names + 1] = file:match("^(%l+)%.lua$") end
  return names
end

---@param name string
---@return xperf.Command?
function registry.find(name)
  local exists = name:find("^%l+$") and system.status(FOLDER .. name .. ".lua")
  return exists and require("xperf.cli." .. name) or nil
end

return registry
