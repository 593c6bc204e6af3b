---A site's shared code: the files in the `lib/` folders of the search path, which `require` finds.
local search = require("xperf.module.search")
local source = require("xperf.module.source")
local suggest = require("xperf.suggest")
local system = require("xperf.core.system")

local library = {}

---Such a file may return anything. That it ran is all that can be checked.
---@param module xperf.Module
---@return table
function library.compile(module)
  if not module.path:lower():find("%.lua$") then module.place:fail("a file in lib/ is Lua, for require") end
  return {}
end

---One of `package.loaders`. The folders that `require` would otherwise search come after these.
---@param name string
---@return function|string # The chunk, or where it was looked for.
function library.find(name)
  local stem = name:gsub("%.", "/")
  for _, folder in ipairs(search.folders("lib")) do
    for _, ending in ipairs({ ".lua", "/init.lua" }) do
      local path = folder.path .. "/" .. stem .. ending
      if system.status(path) then
        search.check_trusted({ path = path, shipped = folder.shipped })
        return (source.compile(path))
      end
    end
  end
  return ("\n\tno file 'lib/%s.lua' in the folders that hold modules"):format(stem)
end

---The last of `package.loaders`.
---@param name string
function library.suggest(name)
  local names = { "xperf" }
  for _, file in ipairs(search.list("lib")) do names[#names + 1] = file.name end
  local nearest = suggest.nearest(name, names)
  if nearest then error(("module '%s' not found; did you mean '%s'?"):format(name, nearest), 0) end
end

return library
