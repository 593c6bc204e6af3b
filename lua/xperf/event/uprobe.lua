---Where a function lies in a binary, as a uprobe needs it.
local fail = require("xperf.fail")
local system = require("xperf.core.system")

local uprobe = {}

---@param name string A path, or a program on the PATH.
---@return string
local function find_binary(name)
  for folder in (name:find("/") and "" or os.getenv("PATH") or ""):gmatch("[^:]+") do
    local status = system.status(folder .. "/" .. name)
    if status and status.regular then return assert(system.real_path(folder .. "/" .. name)) end
  end
  return system.real_path(name) or fail("there is no file %s", name)
end

---@param binary string
---@param symbol string A function, or a file offset such as 0x1130.
---@return string path
---@return number|xperf.Exact offset
function uprobe.locate(binary, symbol)
  local path = find_binary(binary)
  local offset = require("xperf.event.terms").integer(symbol)
  return path, offset or require("xperf.core.counter").function_offset(path, symbol)
end

return uprobe
