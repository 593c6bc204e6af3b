---The module search path. The current directory is never on it, since xperf often runs as root.
local bit = require("bit")
local fail = require("xperf.fail")
local system = require("xperf.core.system")

local search = {}

local HOME = require("xperf.host").home
local EXTENSIONS = { lua = true, yaml = true, yml = true }
local GROUP_WRITES, OTHERS_WRITE, STICKY = tonumber("20", 8), tonumber("2", 8), tonumber("1000", 8)

---@class xperf.ModuleFile
---@field name string
---@field path string
---@field shipped boolean

local named_roots, is_shipped_only = {}, false

---Leaves out the folders of the user and of this machine, for what is installed with the program.
function search.only_shipped()
  is_shipped_only = true
end

---Searches a folder first. The user named it on the command line, so it is trusted like a shipped one.
---@param root string
function search.prefer(root)
  table.insert(named_roots, root)
end

---The existing folders of one kind of module, first match first.
---@param kind string
---@return {path: string, shipped: boolean}[]
function search.folders(kind)
  local folders = {}
  local function add(root, shipped)
    local path = root .. "/" .. kind
    local status = (shipped or not is_shipped_only) and system.status(path)
    if status and status.directory then folders[#folders + 1] = { path = path, shipped = shipped } end
  end
  for _, root in ipairs(named_roots) do add(root, true) end
  for root in (os.getenv("XPERF_PATH") or ""):gmatch("[^:]+") do add(root, false) end
  local config = (os.getenv("XDG_CONFIG_HOME") or ""):match("^/.*")
    or (os.getenv("HOME") or ""):match("^/.*") and os.getenv("HOME") .. "/.config"
  if config then add(config .. "/xperf", false) end
  add("/etc/xperf", false)
  add(HOME .. "/lua/modules", true)
  add(HOME, true)
  return folders
end

---@param file string
---@return string? # Nothing if the file is no module.
local function module_name(file)
  local name, extension = file:match("^([^.].*)%.(%a+)$")
  return name and EXTENSIONS[extension:lower()] and name or nil
end

---Every module of a kind, less those that an earlier one of the same name hides.
---@param kind string
---@return xperf.ModuleFile[]
function search.list(kind)
  local files, seen = {}, {}
  for _, folder in ipairs(search.folders(kind)) do
    for _, file in ipairs(system.list_folder(folder.path)) do
      local name = module_name(file)
      if name and not seen[name] then
        seen[name] = true
        files[#files + 1] = { name = name, path = folder.path .. "/" .. file, shipped = folder.shipped }
      end
    end
  end
  return files
end

---The module that `list` would give for a name. The shipped folders are large, and are not listed for it.
---@param kind string
---@param name string
---@return xperf.ModuleFile?
function search.find(kind, name)
  for _, folder in ipairs(search.folders(kind)) do
    local is_ours = folder.path:sub(1, #HOME) == HOME
    for _, file in ipairs(is_ours and { name .. ".lua", name .. ".yaml" } or system.list_folder(folder.path)) do
      local path = folder.path .. "/" .. file
      if module_name(file) == name and (not is_ours or system.status(path)) then
        return { name = name, path = path, shipped = folder.shipped }
      end
    end
  end
end

---@param path string
---@return boolean
local function others_can_change(path)
  local status = system.status(path)
  if not status then return false end
  if status.owner ~= 0 then return true end
  if status.directory and bit.band(status.mode, STICKY) ~= 0 then return false end
  return bit.band(status.mode, status.group == 0 and OTHERS_WRITE or OTHERS_WRITE + GROUP_WRITES) ~= 0
end

---As root, refuses a file from the search path that another user could have written or replaced.
---@param file {path: string, shipped: boolean}
function search.check_trusted(file)
  if file.shipped or system.user_id() ~= 0 then return end
  for _, path in ipairs({ file.path, system.real_path(file.path) }) do
    while path do
      if others_can_change(path) then
        fail("refusing %s as root, because another user can write %s; run 'chown root:root' and "
          .. "'chmod go-w' on that, or name the module's file on the command line", file.path, path)
      end
      path = path:match("^(.+)/[^/]*$")
    end
  end
end

return search
