---Finds commands. A module on the search path comes before one of the library's own, which are the files of `cli/`.
local loader = require("xperf.module.loader")
local maps = require("xperf.maps")
local search = require("xperf.module.search")
local system = require("xperf.core.system")

local registry = {}

local FOLDER = require("xperf.host").home .. "/lua/xperf/cli/"

---The commands that are part of the library.
---@return table<string, string> paths By name.
function registry.built_in()
  local paths = {}
  for _, file in ipairs(system.list_folder(FOLDER)) do
    if file:find("^%l+%.lua$") then paths[file:sub(1, -#".lua" - 1)] = FOLDER .. file end
  end
  return paths
end

---@return string[]
function registry.names()
  local paths = registry.built_in()
  for _, file in ipairs(search.list("commands")) do paths[file.name] = file.path end
  return maps.sorted_keys(paths)
end

---@param word string A command's name, or the path of a module.
---@return xperf.Command?
function registry.find(word)
  local module = loader.find("commands", word)
  if module then return require(loader.kinds.commands.compiler).compile(module) end
  local exists = word:find("^%l+$") and system.status(FOLDER .. word .. ".lua")
  return exists and require("xperf.cli." .. word) or nil
end

---One broken module must not hide the other commands.
---@param name string
---@return string
function registry.about(name)
  local loads, command = pcall(registry.find, name)
  return loads and assert(command).about or ("Does not load; 'xperf %s' says why"):format(name)
end

return registry
