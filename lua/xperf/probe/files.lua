---Finds the program or library that a probe names, as the target sees it, and a function in it.
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local probed_file = require("xperf.core.probed_file")
local suggest = require("xperf.suggest")
local system = require("xperf.core.system")

local files = {}

---What is measured, as far as it bears on which file a name means. An `xperf.Target` is one.
---@class xperf.FileScope
---@field pids? integer[]
---@field tids? integer[]
---@field command? string[]

local MOST_LISTED = 8
-- What may follow a short name, as in libc.so.6, libc-2.17.so and libpython3.11.so.
local ENDINGS = { "^$", "^%.so", "^%-[%d.]+%.so", "^%d*%.%d+%.so" }

---An entry and a return probe mostly share a file. Each is forgotten with its last probe.
---@type table<string, xperf.ProbedFile>
local opened = setmetatable({}, { __mode = "v" })

---@param path string
---@return xperf.ProbedFile? file
---@return string? problem
local function open(path)
  local status = system.status(path)
  if not (status and status.regular) then return nil, "there is no file " .. path end
  local key = ("%s %d %d"):format(path, status.size, status.modified)
  local file, problem = opened[key], nil ---@type xperf.ProbedFile?, string?
  if not file then file, problem = probed_file.open(path) end
  opened[key] = file
  if file and not file.machine then return nil, path .. " is for another kind of CPU" end
  return file, problem
end

---@param scope xperf.FileScope
---@return integer[]
local function running(scope)
  return lists.append(lists.copy(scope.pids or {}), scope.tids)
end

---Whether a file is the one that a short name means: "libc", "c" and "libc.so.6" all mean libc.so.6.
---@param path string
---@param name string
---@return boolean
local function answers_to(path, name)
  local base = path:match("[^/]*$")
  for _, stem in ipairs({ name, "lib" .. name }) do
    local rest = base:sub(1, #stem) == stem and base:sub(#stem + 1)
    if rest and stem:find("%.so") and rest:find("^%.%d") then return true end
    for _, ending in ipairs(ENDINGS) do
      if rest and rest:find(ending) then return true end
    end
  end
  return false
end

---@param pid integer
---@return {path: string, reach: string}[] files Those whose code it has mapped, and how to open each from here.
local function mapped_files(pid)
  local found = {}
  for line in (system.read_file(("/proc/%d/maps"):format(pid)) or ""):gmatch("[^\n]+") do
    local from, to, path = line:match("^0*(%x+)%-0*(%x+) ..x. %x+ %S+ %d+%s+(/.*)$")
    if path then
      local current, deleted = path:gsub(" %(deleted%)$", "")
      -- That link leads to the very file that is mapped, even if it has been replaced since.
      local reach = ("/proc/%d/map_files/%s-%s"):format(pid, from, to)
      local is_plain = deleted == 0 and system.real_path(reach) == path and system.same_file(path, reach)
      found[#found + 1] = { path = current, reach = is_plain and path or reach }
    end
  end
  return found
end

---@param root string
---@return string[] paths Of the libraries that the loader's cache lists.
local function cached_libraries(root)
  return lists.words(system.read_file(root .. "/etc/ld.so.cache") or "", "%z(/%Z+)")
end

---The libraries that a program's loader would look among, in its order.
---@param program? xperf.ProbedFile
---@param root string
---@return string[]
local function libraries_for(program, root)
  local origin = program and program.path:match("^(.*)/") or "."
  local own = (program and program.search_path or ""):gsub("%${?ORIGIN}?", function() return origin end)
  local paths = {}
  for folder in ((root == "" and os.getenv("LD_LIBRARY_PATH") or "") .. ":" .. own):gmatch("[^:]+") do
    for _, name in ipairs(system.list_folder(root .. folder)) do paths[#paths + 1] = folder .. "/" .. name end
  end
  lists.append(paths, cached_libraries(root))
  for _, folder in ipairs({ "/lib", "/usr/lib" }) do -- musl has no cache
    for _, name in ipairs(system.list_folder(root .. folder)) do paths[#paths + 1] = folder .. "/" .. name end
  end
  return paths
end

---@param scope xperf.FileScope
---@return xperf.ProbedFile?
local function program_of(scope)
  local name = not running(scope)[1] and scope.command and scope.command[1]
  local path = name and system.real_path(system.find_program(name) or name)
  return path and open(path) or nil
end

---@param name string
---@param scope xperf.FileScope
---@param user? xperf.ProbedFile The file that needs it.
---@return xperf.ProbedFile? library
---@return string[] known The names of those that were passed over.
local function find_library(name, scope, user)
  local known, pid = {}, running(scope)[1]
  for _, each in ipairs(running(scope)) do
    for _, mapped in ipairs(mapped_files(each)) do
      if answers_to(mapped.path, name) then return open(mapped.reach), known end
      known[#known + 1] = mapped.path:match("[^/]*$"):gsub("%.so.*", "")
    end
  end
  user = user or program_of(scope)
  -- Of a library's versions, the one that the program was linked with.
  for _, needed in ipairs(user and user:needed_libraries() or {}) do
    if answers_to(needed, name) then name = needed end
  end
  local root = pid and ("/proc/%d/root"):format(pid) or ""
  local machine = user and user.machine or require("xperf.probe.machines").own.name
  for _, path in ipairs(libraries_for(user, root)) do
    local library = path:find("%.so") and answers_to(path, name)
      and open(pid and root .. path or system.real_path(path) or path)
    if library and library.machine == machine then return library, known end
    known[#known + 1] = path:match("([^/]*)%.so[^/]*$")
  end
  return nil, known
end

---@param path string
---@param scope xperf.FileScope
---@return xperf.ProbedFile
local function find_by_path(path, scope)
  local real = system.real_path(path)
  for _, pid in ipairs(running(scope)) do
    for _, mapped in ipairs(mapped_files(pid)) do
      if mapped.path == path or mapped.path == real then return (assert(open(mapped.reach))) end
    end
    local inside = ("/proc/%d/root%s"):format(pid, path)
    if path:find("^/") and system.status(inside) and not system.same_file(inside, path) then real = inside end
  end
  local file, problem = open(real or path)
  return file or fail("%s", problem)
end

---@param name string Such as "libxperf-allocs".
---@return string? path Of a library that comes with xperf.
function files.shipped(name)
  return system.real_path(("%s/../../lib/xperf/%s.so"):format(require("xperf.host").home, name))
end

---@param name string A path, a program on the PATH, or a library's short name.
---@param scope xperf.FileScope
---@return xperf.ProbedFile
function files.find(name, scope)
  if name:find("/") then return find_by_path(name, scope) end
  for _, pid in ipairs(running(scope)) do
    for _, mapped in ipairs(mapped_files(pid)) do
      if mapped.path:match("[^/]*$") == name then return (assert(open(mapped.reach))) end
    end
  end
  local path = system.find_program(name) or system.file_type(name) == "file" and name or files.shipped(name)
  if path then return find_by_path(assert(system.real_path(path)), scope) end
  local library, known = find_library(name, scope)
  return library or fail("%s", suggest.unknown("program or library", name, lists.unique(known), "give its path"))
end

---The function that the loader would bind one of a file's imports to.
---@param file xperf.ProbedFile
---@param name string
---@param scope xperf.FileScope
---@return xperf.ProbedFunction?
function files.imported(file, name, scope)
  local needed, candidate = file:needed_libraries(), file ---@type string[], xperf.ProbedFile?
  for i = 1, #needed + 1 do
    local found = candidate and candidate:functions_named(name) or {}
    if candidate and found[1] then
      return not found[2] and not found[1].indirect and candidate:function_at(found[1].offset) or nil
    end
    candidate = needed[i] and find_library(needed[i], scope, file)
  end
end

---@param file xperf.ProbedFile
---@param name string
---@return string?
local function nearest_function(file, name)
  local names, shortest = file:names(), nil
  for _, other in ipairs(names) do
    local before = other:sub(-#name) == name and other:sub(-#name - 1, -#name - 1)
    if (before == ":" or before == ".") and not (shortest and #shortest <= #other) then shortest = other end
  end
  return shortest or suggest.nearest(name, names)
end

---@param file xperf.ProbedFile
---@param name string
---@return integer offset A name that one probe would not see every call of is refused.
function files.function_offset(file, name)
  local found = file:functions_named(name)
  if not found[1] then
    local nearest = nearest_function(file, name)
    fail("%s has no function named %s; %s", file.path, name,
      nearest and ("did you mean '%s'?"):format(nearest) or "it may be stripped or inlined")
  end
  if found[2] then
    local lines = {}
    for i = 1, math.min(#found, MOST_LISTED) do
      lines[i] = ("\n  0x%x  %s%s"):format(found[i].offset, found[i].signature,
        found[i].source_file and " in " .. found[i].source_file or "")
    end
    fail("%s has %d functions named %s; give the offset of one in place of the name, with an event for each that you "
      .. "want:%s", file.path, #found, name, table.concat(lines))
  end
  if found[1].indirect then
    fail("%s in %s only chooses an implementation when a program starts; probe the one that runs here, which "
      .. "'xperf report' names", name, file.path)
  end
  return found[1].offset
end

return files
