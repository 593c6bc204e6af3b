---The libraries that a script has loaded into the command that it launches.
local fail = require("xperf.fail")
local maps = require("xperf.maps")

local preload = {}

---@class xperf.Preload
---@field library string A path, or the name of one that comes with xperf.
---@field variables table<string, any>

---@param preloads xperf.Preload[]
---@return table<string, string> variables What to add to the command's environment.
function preload.environment(preloads)
  local variables, paths = {}, {}
  for i, each in ipairs(preloads) do
    local path = require("xperf.probe.files").shipped(each.library)
      or require("xperf.core.system").real_path(each.library)
      or fail("there is no library %s to preload", each.library)
    if path:find("[ :]") then fail("%s cannot be preloaded, because its path has a space or a colon", path) end
    paths[i] = path
    for name, value in pairs(each.variables) do variables[name] = ("%s"):format(value) end
  end
  paths[#paths + 1] = os.getenv("LD_PRELOAD")
  return preloads[1] and maps.merge(variables, { LD_PRELOAD = table.concat(paths, ":") }) or variables
end

return preload
