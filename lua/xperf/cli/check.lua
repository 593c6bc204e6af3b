---`xperf check`: finds out the kind of each module, and has that kind check it.
local fail = require("xperf.fail")
local loader = require("xperf.module.loader")
local maps = require("xperf.maps")
local search = require("xperf.module.search")
local system = require("xperf.core.system")
local text = require("xperf.core.text")
local traceback = require("xperf.command.traceback")

---The kind whose schema has the most of the module's keys. A file of metrics has names for keys.
---@param value any
---@return string
local function kind_by_keys(value)
  if type(value) ~= "table" then return "metrics" end
  for _, entry in pairs(value) do
    if type(entry) == "table" and rawget(entry, "formula") then return "metrics" end
  end
  if require("xperf.compare.budget").resembles(value) then return "budgets" end
  local best, most = "metrics", 0
  for _, kind in ipairs(maps.sorted_keys(loader.kinds)) do
    local fields, count = (require(loader.kinds[kind].compiler).schema or {}).fields or {}, 0
    for key in pairs(value) do count = count + (fields[tostring(key):lower()] and 1 or 0) end
    if count > most then best, most = kind, count end
  end
  return best
end

---The kind that a file's folder is for.
---@param path string
---@return string? kind
---@return string? site The folder above that one.
local function kind_by_folder(path)
  path = system.real_path(path) or path
  local site, folder = path:match("^(.*)/([^/]*)/[^/]*$")
  if loader.kinds[folder] then return folder, site end
end

---@param path string
---@param in_folder? string The kind, if the file was found under that kind's folder.
---@return string summary
local function check_file(path, in_folder)
  if path:lower():find("%.json$") then return require("xperf.metric.vendor.check")(path) end
  local site
  if not in_folder then in_folder, site = kind_by_folder(path) end
  if site then search.prefer(site) end -- for its keys and its shared code
  local module = loader.read(path)
  if module.value == nil then module.place:fail("the file is empty; fill it in or remove it") end
  local kind = module.kind or in_folder or kind_by_keys(module.value)
  if in_folder and kind ~= in_folder then
    module.place:fail("this is a %s, which xperf looks for in %s/, not %s/", loader.kinds[kind].noun, kind,
      in_folder)
  end
  local compiler = require(loader.kinds[kind].compiler)
  if compiler.check then return compiler.check(module) end
  compiler.compile(module)
  return "a " .. loader.kinds[kind].noun
end

---A folder stands for its modules, and for those in its folders that are named for a kind.
---@param path string
---@param files {path: string, kind: string?}[]
---@param is_library? boolean The folder is a site's `lib/`, or is in one.
local function add_files(path, files, is_library)
  if system.file_type(path) ~= "folder" then
    return table.insert(files, { path = path, kind = is_library and "lib" or nil })
  end
  -- A site's layouts use its keys, whether or not it is on the search path yet.
  if not is_library then search.prefer(path) end
  for _, name in ipairs(system.list_folder(path)) do
    local inner = path:gsub("/$", "") .. "/" .. name
    local is_inner_folder = is_library and system.file_type(inner) == "folder"
    if loader.kinds[name] or name == "cpus" or loader.is_path(name) or is_inner_folder then
      add_files(inner, files, is_library or name == "lib")
    end
  end
end

---@type xperf.Command
return {
  about = "Validate modules and run their examples, with no hardware",
  usage = { "FILE|FOLDER..." },
  options = {},
  examples = { "xperf check metrics/site.yaml", "xperf check ~/.config/xperf" },
  run = function(_, words)
    local files, status = {}, 0
    for _, word in ipairs(words) do add_files(word, files) end
    if not files[1] then fail("name the modules to check, or a folder that holds some") end
    for _, file in ipairs(files) do
      local ok, result = xpcall(check_file, traceback, file.path, file.kind)
      local message = text.inert_lines(ok and ("%s: ok: %s"):format(file.path, result) or result)
      io[ok and "stdout" or "stderr"]:write(message, "\n")
      status = ok and status or 1
    end
    return status
  end,
}
