local fail = require("xperf.fail")
local loader = require("xperf.module.loader")
local maps = require("xperf.maps")
local system = require("xperf.core.system")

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

---@param path string
---@return string summary
local function check_file(path)
  if path:lower():find("%.json$") then return require("xperf.metric.vendor.check")(path) end
  local module = loader.read(path)
  if module.value == nil then module.place:fail("the file is empty; fill it in or remove it") end
  local folder = (system.real_path(path) or path):match("([^/]*)/[^/]*$")
  local in_folder = loader.kinds[folder] and folder
  local kind = module.kind or in_folder or kind_by_keys(module.value)
  if in_folder and kind ~= in_folder then
    module.place:fail("this is a %s, which xperf looks for in %s/, not %s/", loader.kinds[kind].noun, kind, folder)
  end
  local compiler = require(loader.kinds[kind].compiler)
  if compiler.check then return compiler.check(module) end
  compiler.compile(module)
  return "a " .. loader.kinds[kind].noun
end

---A folder stands for its modules, and for those in its folders that are named for a kind.
---@param path string
---@param files string[]
local function add_files(path, files)
  local status = system.status(path)
  if not (status and status.directory) then return table.insert(files, path) end
  -- A site's layouts use its keys, whether or not it is on the search path yet.
  require("xperf.module.search").prefer(path)
  for _, name in ipairs(system.list_folder(path)) do
    if loader.kinds[name] or name == "cpus" or loader.is_path(name) then
      add_files(path:gsub("/$", "") .. "/" .. name, files)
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
    local inert = require("xperf.core.text").inert
    for _, path in ipairs(files) do
      local ok, result = pcall(check_file, path)
      local message = (ok and ("%s: ok: %s"):format(path, result) or tostring(result)):gsub("[^\n]+", inert)
      io[ok and "stdout" or "stderr"]:write(message, "\n")
      status = ok and status or 1
    end
    return status
  end,
}
