---Writes perf.data: `event`s and `feature`s, then `begin`, `record`s, `publish` and `finish`.
local counter = require("xperf.core.counter")
local engine = require("xperf.core.engine")
local system = require("xperf.core.system")
local ffi = require("ffi")
local C = engine.C
require("xperf.core.descriptor") -- declares fcntl

ffi.cdef("int pipe2(int fds[2], int flags); int uname(char names[6][65]);")

local O_CLOEXEC, F_DUPFD_CLOEXEC, F_SETPIPE_SZ = 0x80000, 1030, 1031
local EEXIST = 17

---@class xperf.Writer
---@field handle any The `xp_writer`.
---@field name string
---@field package namer? any
---@field pipe boolean It writes the pipe format.
local Writer = {}
Writer.__index = Writer

local writer = {}

---@param handle any
---@param namer? any It has to go first, and finalisers run in no order.
local function free(handle, namer)
  if namer then C.xp_namer_free(namer) end
  C.xp_writer_free(handle)
end

---@param handle any
---@param name string
---@return xperf.Writer
local function wrap(handle, name)
  return setmetatable({ handle = ffi.gc(handle, C.xp_writer_free), name = name, pipe = C.xp_writer_is_pipe(handle) },
    Writer)
end

---@param path string "-" is standard output.
---@return xperf.Writer
function writer.open(path)
  if path == "-" then
    if system.terminal_size(1) then error("-o - writes binary data; pipe it into a program or a file", 0) end
    return wrap(C.xp_writer_over(C.fcntl(1, F_DUPFD_CLOEXEC, engine.new("int", 3))), "standard output")
  end
  local handle = engine.new("xp_writer *[1]")
  engine.check(C.xp_writer_open(path, handle))
  return wrap(handle[0], path)
end

---@return xperf.Writer
---@return integer fd The other end of its pipe, which the caller closes.
function writer.piped()
  local ends = engine.new("int[2]")
  if C.pipe2(ends, O_CLOEXEC) < 0 then error("cannot make a pipe: " .. system.error_text(ffi.errno()), 0) end
  -- As large as this user may make it.
  for _, size in ipairs({ 2 ^ 20, 2 ^ 24 }) do C.fcntl(ends[1], F_SETPIPE_SZ, engine.new("int", size)) end
  return wrap(C.xp_writer_over(ends[1]), "the live pipe"), ends[0]
end

---Has a session find binaries among the held files, and say when it has no more need of each.
---@param held any From `hold_files`.
---@param session xperf.Session One that has not been read yet.
function writer.lend_files(held, session) C.xp_session_use_held_files(session.handle, held) end

---@return {hostname: string, release: string, arch: string}
function writer.machine()
  local names = engine.new("char[6][65]")
  C.uname(names)
  return { hostname = ffi.string(names[1]), release = ffi.string(names[2]), arch = ffi.string(names[4]) }
end

---@param name string
---@param attr xperf.Attr
---@param ids integer[] What its records carry.
function Writer:event(name, attr, ids)
  C.xp_writer_add_event(self.handle, counter.attr(attr), name, engine.new("uint64_t[?]", #ids + 1, ids), #ids)
end

---@param number integer perf's number for the section.
---@param bytes string
function Writer:feature(number, bytes)
  C.xp_writer_set_feature(self.handle, number, bytes, #bytes)
end

---@param level integer zstd's.
function Writer:compress(level)
  C.xp_writer_compress(self.handle, level)
end

function Writer:begin()
  engine.check(C.xp_writer_begin(self.handle))
end

---@param type integer
---@param body string
---@param misc? integer
function Writer:record(type, body, misc)
  assert(#body < 65400, "a record of perf.data holds at most 64 KiB")
  C.xp_writer_put(self.handle, type, misc or 0, body, #body)
end

---@private
---@param failure ffi.cdata*
function Writer:check(failure)
  local message = engine.consume(failure)
  if message then error(("%s: %s"):format(self.name, message), 0) end
end

function Writer:flush() self:check(C.xp_writer_flush(self.handle)) end

---Gives a file its name; an earlier one becomes NAME.old.
function Writer:publish() self:check(C.xp_writer_publish(self.handle)) end

---Completes it, with what its samples need from the binaries if `expect_symbols` was called.
---@param of_series? boolean
---@return string? problem Why that could not be stored.
function Writer:finish(of_series)
  if self.namer then C.xp_namer_stop(self.namer) end
  -- Names follow the end of a file, but have to go into a pipe before it is closed.
  if not self.pipe then self:check(C.xp_writer_finish(self.handle)) end
  local problem = self.namer and engine.consume(C.xp_namer_store(self.namer, of_series or false))
  if self.pipe then self:check(C.xp_writer_finish(self.handle)) end
  return problem
end

---@param path string
---@return boolean # Whether that is its file.
function Writer:is_at(path) return C.xp_destination_is_at(C.xp_writer_destination(self.handle), path) end

---Gives a published file another name.
---@param path string
---@return boolean moved False if another file has that name.
function Writer:move(path)
  local problem, code = engine.consume(C.xp_destination_move(C.xp_writer_destination(self.handle), self.name, path))
  if problem and code ~= EEXIST then error(problem, 0) end
  return not problem
end

---Before it begins: has it keep mapped files within reach, for a session that reads the recording as it is made.
---@return any held The `xp_held_files`.
function Writer:hold_files() return C.xp_writer_hold_files(self.handle) end

---Before it begins: has it gather the names that `finish` stores.
function Writer:expect_symbols()
  local namer = engine.new("xp_namer *[1]")
  self:check(C.xp_namer_new(self.handle, namer))
  self.namer = namer[0]
  ffi.gc(self.handle, function(handle) free(handle, namer[0]) end)
end

---@return number bytes
function Writer:size()
  return tonumber(C.xp_writer_size(self.handle)) --[[@as number]]
end

---A file that was not published is discarded.
function Writer:close()
  if self.handle then free(ffi.gc(self.handle, nil), self.namer) end
  self.handle, self.namer = nil, nil
end

return writer
