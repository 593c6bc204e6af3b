---Plain descriptors, and waiting for them.
local engine = require("xperf.core.basics")
local ffi = require("ffi")
local system = require("xperf.core.system")
local C = engine.C

ffi.cdef([[
  int open(const char *path, int flags, ...);
  long read(int fd, void *bytes, size_t size);
  int fcntl(int fd, int request, ...);
  int pipe2(int fds[2], int flags);
]])

local O_RDWR, O_NONBLOCK, O_CLOEXEC, F_GETFD = 2, 0x800, 0x80000, 1

local PIPE_SIZE = 65536

local descriptor = {}

---@param path string
---@param writable? boolean
---@return integer? fd
---@return string? problem
function descriptor.open(path, writable)
  local fd = C.open(path, O_CLOEXEC + O_NONBLOCK + (writable and O_RDWR or 0))
  if fd < 0 then return nil, system.error_text(ffi.errno()) end
  return fd
end

---@return integer read_end
---@return integer write_end
function descriptor.pipe()
  local ends = engine.new("int[2]")
  if C.pipe2(ends, O_CLOEXEC) < 0 then error("cannot make a pipe: " .. system.error_text(ffi.errno()), 0) end
  return ends[0], ends[1]
end

---@param fd integer
---@return boolean
function descriptor.is_open(fd)
  return C.fcntl(fd, F_GETFD) >= 0
end

---@param fd integer
function descriptor.close(fd) C.close(fd) end

---@param fd integer One that is ready.
---@return string? bytes Nothing at the end.
function descriptor.read(fd)
  local bytes = engine.new("char[?]", PIPE_SIZE)
  local size = C.read(fd, bytes, PIPE_SIZE)
  return size > 0 and ffi.string(bytes, size) or nil
end

---@param fd integer
---@param bytes string
---@return string? problem
function descriptor.write(fd, bytes)
  return (engine.consume(C.xp_write_all(fd, bytes, #bytes)))
end

---@param pid integer
---@return integer? fd Readable once the process has ended.
function descriptor.watch_process(pid)
  local fd = C.xp_process_watch(pid)
  return fd >= 0 and fd or nil
end

---Waits for a descriptor to be readable, for the time to pass, or for a caught signal.
---@param fds integer[]
---@param nanoseconds? number No limit by default.
---@param interruptible? boolean An earlier Ctrl-C ends the wait too.
---@return integer? fd The first that is ready.
function descriptor.wait(fds, nanoseconds, interruptible)
  local limit = nanoseconds and nanoseconds < 2 ^ 62 and math.max(nanoseconds, 0) or -1
  return fds[C.xp_wait_readable(engine.new("int[?]", #fds, fds), #fds, limit, interruptible or false) + 1]
end

return descriptor
