---Files, the terminal, the clock and signals.
local engine = require("xperf.core.basics")
local ffi = require("ffi")
local lists = require("xperf.lists")
local C = engine.C

ffi.cdef([[
  int isatty(int fd);
  int ioctl(int fd, unsigned long request, ...);
  int close(int fd);
  unsigned geteuid(void);
  char *strerror(int code);
  char *realpath(const char *path, char *resolved);
  int fnmatch(const char *pattern, const char *name, int flags);
  int clock_gettime(int clock, long *seconds_and_nanoseconds);
]])

local CLOCK_MONOTONIC, TIOCGWINSZ = 1, 0x5413

local system = {}

---@param text ffi.cdata*
---@param size? integer
---@return string?
local function take_string(text, size)
  if text == nil then return nil end
  local copy = size and ffi.string(text, size) or ffi.string(text)
  C.xp_free(text)
  return copy
end

---@param errno integer
---@return string
function system.error_text(errno)
  return ffi.string(C.strerror(errno))
end

---The whole of a regular file, /proc and /sys included.
---@param path string
---@return string? contents
---@return string? problem
function system.read_file(path)
  local fd = C.xp_open_regular(path)
  if fd < 0 then return nil, system.error_text(ffi.errno()) end
  local bytes, size = engine.new("char *[1]"), engine.new("size_t[1]")
  local problem = engine.consume(C.xp_read_all(fd, bytes, size))
  C.close(fd)
  if problem then return nil, problem end
  return take_string(bytes[0], tonumber(size[0]))
end

---The names in a folder, in natural order; none if it cannot be read.
---@param path string
---@return string[]
function system.list_folder(path)
  return lists.words(take_string(C.xp_list_folder(path)) or "", "[^/]+")
end

---@class xperf.FileStatus
---@field regular boolean
---@field directory boolean
---@field pipe boolean
---@field mode integer
---@field owner integer
---@field group integer
---@field size number
---@field device number
---@field inode number
---@field modified integer Seconds since 1970.
---@field modified_ns integer Within that second.

---@param path string
---@return xperf.FileStatus?
function system.status(path)
  local status = engine.new("xp_file_status")
  if not C.xp_file_status_of(path, status) then return nil end
  return {
    regular = status.regular, directory = status.directory, pipe = status.pipe, mode = status.mode,
    owner = status.owner, group = status.group, size = tonumber(status.size) --[[@as number]],
    modified = tonumber(status.modified) --[[@as integer]], modified_ns = status.modified_ns,
    device = tonumber(status.device) --[[@as number]], inode = tonumber(status.inode) --[[@as number]],
  }
end

---@param path string
---@param other string
---@return boolean
function system.same_file(path, other)
  local a, b = system.status(path), system.status(other)
  return a ~= nil and b ~= nil and a.device == b.device and a.inode == b.inode
end

---@param path string
---@return "file"|"folder"|"other"|nil
function system.file_type(path)
  local status = system.status(path)
  return status and (status.regular and "file" or status.directory and "folder" or "other")
end

---@param path string
---@return string?
function system.real_path(path)
  return take_string(C.realpath(path, nil))
end

---@return integer? # This process's id as /proc names it, which in a pid namespace can differ from getpid's.
function system.own_pid()
  return tonumber((system.real_path("/proc/self") or ""):match("%d+$") or "") --[[@as integer?]]
end

---@param name string
---@return string? path Of the first such file in the folders of PATH; nothing for a name with a slash.
function system.find_program(name)
  for folder in (name:find("/") and "" or os.getenv("PATH") or ""):gmatch("[^:]+") do
    if system.file_type(folder .. "/" .. name) == "file" then return folder .. "/" .. name end
  end
end

---Shell-style matching.
---@param pattern string
---@param name string
---@return boolean
function system.glob_matches(pattern, name)
  return C.fnmatch(pattern, name, 0) == 0
end

---@return integer
function system.user_id()
  return C.geteuid()
end

---@param fd integer
---@return integer? columns Nothing unless `fd` is a terminal.
---@return integer? lines
function system.terminal_size(fd)
  if C.isatty(fd) == 0 then return nil end
  local size = engine.new("uint16_t[4]")
  C.ioctl(fd, TIOCGWINSZ, size)
  return size[1] > 0 and size[1] or 80, size[0] > 0 and size[0] or 24
end

local clock = engine.new("long[2]")

---@return number nanoseconds On the monotonic clock.
function system.now()
  C.clock_gettime(CLOCK_MONOTONIC, clock)
  return tonumber(clock[0]) * 1e9 + tonumber(clock[1])
end

local clock_offset

---The monotonic clock as events are stamped with it. A time namespace moves `now`, but not those stamps.
---@return number nanoseconds
function system.kernel_now()
  if not clock_offset then
    local seconds, nanoseconds = (system.read_file("/proc/self/timens_offsets") or ""):match("monotonic +(%S+) +(%d+)")
    clock_offset = seconds and tonumber(seconds) * 1e9 + tonumber(nanoseconds) or 0
  end
  return system.now() - clock_offset
end

---@return number? hertz Of x86's time-stamp counter.
function system.tsc_frequency()
  local hertz = C.xp_tsc_frequency()
  return hertz > 0 and hertz or nil
end

---From now on Ctrl-C and SIGTERM set `interrupted` instead of ending the program.
function system.catch_interrupts()
  C.xp_catch_interrupts()
end

---Like `catch_interrupts` for Ctrl-C alone, except that the third ends the program.
function system.catch_two_interrupts()
  C.xp_catch_two_interrupts()
end

---@return integer? signal
function system.interrupted()
  local number = C.xp_interrupted()
  return number ~= 0 and number or nil
end

return system
