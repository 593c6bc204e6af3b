---This kernel's tracepoints, from tracefs. A name is "system:event".
local engine = require("xperf.core.reading")
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local pack = require("xperf.core.pack")
local system = require("xperf.core.system")
local ffi = require("ffi")
local C = engine.C

ffi.cdef([[
  const char *tracefs_tracing_dir(void);
  void *dlopen(const char *name, int flags);
  int getpagesize(void);
]])

local tracefs = {}

local mounted_at, folder
---@type table<integer, string>
local names_by_id = {}
---The formats that xperf has made up, by id.
---@type table<integer, string>
local invented = {}
local next_invented_id = 65000 -- downwards, since the kernel's ids go up from 1

---@return string?
local function mount_point()
  -- Not ffi.load, which would unload the library at exit while it still holds the path.
  local LAZY_AND_GLOBAL = 0x101
  if C.dlopen("libtracefs.so.1", LAZY_AND_GLOBAL) == nil then fail("tracepoints need the package libtracefs1") end
  return engine.string(C.tracefs_tracing_dir())
end

---Where tracefs is. Root gets it mounted on demand.
---@return string? path
---@return string? problem With the cure.
function tracefs.find()
  if folder then return folder end
  mounted_at = mounted_at or mount_point() -- libtracefs leaks each time that it cannot read there
  local path = mounted_at
  if not path then
    return nil, "tracepoints need tracefs, which is not mounted; as root: mount -t tracefs nodev /sys/kernel/tracing"
  end
  local readable, problem = system.read_file(path .. "/events/header_page")
  if not readable then
    local cure = "run as root, or: sudo mount -o remount,mode=750,gid=$(id -g) " .. path
    return nil, ("cannot read the tracepoints in %s: %s; %s"):format(path, problem, cure)
  end
  folder = path
  return folder
end

---Like `find`, but raises the problem.
---@return string
function tracefs.path()
  local path, problem = tracefs.find()
  return path or fail("%s", problem)
end

---@param name string
---@param file string
---@return string?
local function read_event_file(name, file)
  local group, event = name:match("^([^:/.][^:/]*):([^:/.][^:/]*)$")
  return group and (system.read_file(("%s/events/%s/%s/%s"):format(tracefs.path(), group, event, file)))
end

---@param name string
---@return integer? id Nothing if this kernel has no such tracepoint.
function tracefs.id(name)
  local id = tonumber(read_event_file(name, "id") or "") --[[@as integer?]]
  if id then names_by_id[id] = name end
  return id
end

---@param name string
---@return string? text The kernel's description of the fields and of how to print them.
function tracefs.format(name)
  return read_event_file(name, "format")
end

---@param pattern? string A glob such as "sched:*"; everything by default.
---@return string[] names In order.
function tracefs.list(pattern)
  -- Walking the folders would take ten times as long. The kernel's list lacks only the tracer's own events.
  local all, names = lists.words(system.read_file(tracefs.path() .. "/available_events") or ""), {}
  for _, event in ipairs(system.list_folder(tracefs.path() .. "/events/ftrace")) do
    all[#all + 1] = tracefs.id("ftrace:" .. event) and "ftrace:" .. event
  end
  local glob = pattern and (pattern:find(":.") and pattern or pattern:match("^[^:]*") .. ":*")
  for _, name in ipairs(all) do names[#names + 1] = (not glob or system.glob_matches(glob, name)) and name or nil end
  table.sort(names)
  return names
end

---@param id integer
---@return string? name
function tracefs.name(id)
  if not names_by_id[id] then
    for _, name in ipairs(tracefs.list()) do
      if tracefs.id(name) == id then break end
    end
  end
  return names_by_id[id]
end

---One line of a format.
---@param type string Such as "u32", or "__data_loc char[]" for a string.
---@param name string
---@param offset integer
---@param size integer
---@param is_signed? boolean
---@return string
function tracefs.field_line(type, name, offset, size, is_signed)
  return ("\tfield:%s %s;\toffset:%d;\tsize:%d;\tsigned:%d;\n"):format(type, name, offset, size, is_signed and 1 or 0)
end

local COMMON_FIELDS = tracefs.field_line("unsigned short", "common_type", 0, 2)
  .. tracefs.field_line("unsigned char", "common_flags", 2, 1)
  .. tracefs.field_line("unsigned char", "common_preempt_count", 3, 1)
  .. tracefs.field_line("int", "common_pid", 4, 4, true)

---Makes up a tracepoint's format, for payloads that xperf fills. Its id serves in `tracing_data` and `describe`.
---@param name string "system:event", of letters, digits and underscores.
---@param lines string[] From `field_line`, for what follows the 8 bytes of common fields.
---@param print string The print format, such as `"size=%d", REC->size`.
---@param id? integer What each payload starts with, if the kernel puts that there.
---@return integer id
function tracefs.invent(name, lines, print, id)
  if not id then id, next_invented_id = next_invented_id, next_invented_id - 1 end
  names_by_id[id] = name
  invented[id] = ("name: %s\nID: %d\nformat:\n%s\n%s\nprint fmt: %s\n")
    :format(name:match(":(.*)"), id, COMMON_FIELDS, table.concat(lines), print)
  return id
end

local PLAIN_PAGE = tracefs.field_line("u64", "timestamp", 0, 8) .. tracefs.field_line("local_t", "commit", 8, 8, true)
  .. tracefs.field_line("char", "data", 16, 4080)

---@param pack_size fun(size: integer): string
---@param text? string
---@return string
local function sized(pack_size, text)
  return pack_size(#(text or "")) .. (text or "")
end

---@param formats string[]
---@return string
local function counted(formats)
  return pack.u32(#formats) .. table.concat(formats)
end

---The TRACING_DATA section of a recording of these tracepoints, unpadded.
---@param ids integer[] Repeats are allowed.
---@return string
function tracefs.tracing_data(ids)
  local seen, formats, groups = {}, {}, {}
  for _, id in ipairs(ids) do
    if not seen[id] then
      seen[id] = true
      local name = tracefs.name(id) or fail("this kernel has no tracepoint with id %d; see `xperf list`", id)
      local group = name:match("^[^:]*")
      if not formats[group] and group ~= "ftrace" then groups[#groups + 1] = group end
      formats[group] = formats[group] or {}
      table.insert(formats[group], sized(pack.u64, invented[id] or tracefs.format(name)))
    end
  end
  for i, group in ipairs(groups) do groups[i] = group .. "\0" .. counted(formats[group]) end
  -- Made-up formats need no tracefs, but perf will not read them without some layout for the tracer's pages.
  local function file(name) return tracefs.find() and system.read_file(tracefs.path() .. "/" .. name) end
  return table.concat({
    "\23\8\68tracing0.6\0", string.char(ffi.abi("be") and 1 or 0, ffi.sizeof("long")),
    pack.u32(C.getpagesize()),
    "header_page\0", sized(pack.u64, file("events/header_page") or PLAIN_PAGE),
    "header_event\0", sized(pack.u64, file("events/header_event")),
    counted(formats.ftrace or {}), counted(groups),
    sized(pack.u32), -- kallsyms
    sized(pack.u32, file("printk_formats")),
    sized(pack.u64), -- the names of other people's recent processes, which no reader needs
  })
end

---@param id integer
---@return xperf.Tracepoint
function tracefs.describe(id)
  return (assert(require("xperf.core.tracepoints").parse(tracefs.tracing_data({ id })):find(id)))
end

return tracefs
