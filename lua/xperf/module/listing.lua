---The modules of one kind on the search path, as a table of what each says that it is about.
local loader = require("xperf.module.loader")
local search = require("xperf.module.search")
local system = require("xperf.core.system")

---@param kind string
---@param notes xperf.Note[] Gets one for each module that does not load.
---@param builtin? table<string, {about: string?, path: string?}> What there is besides, unless a module replaces it.
---@return xperf.TableSpec
return function(kind, notes, builtin)
  local noun, rows, found = kind:gsub("s$", ""), {}, {}
  for _, file in ipairs(search.list(kind)) do
    local ok, module = pcall(function()
      return require(loader.kinds[kind].compiler).compile(loader.read_found(file, kind))
    end)
    found[file.name] = true
    if ok then
      rows[#rows + 1] = { [noun] = file.name, about = module.about, path = system.real_path(file.path) }
    else
      notes[#notes + 1] = { kind = "module", message = ("skipped a %s: %s"):format(noun, tostring(module)) }
    end
  end
  for name, each in pairs(builtin or {}) do
    local path = each.path and system.real_path(each.path)
    rows[#rows + 1] = not found[name] and { [noun] = name, about = each.about, path = path } or nil
  end
  table.sort(rows, function(a, b) return a[noun] < b[noun] end)
  return { name = kind, columns = { { name = noun }, { name = "about" }, { name = "path" } }, rows = rows }
end
