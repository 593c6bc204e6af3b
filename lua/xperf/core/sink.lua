---Where output goes: a standard stream, a pager, or a file that appears whole when it is closed.
local engine = require("xperf.core.basics")
local system = require("xperf.core.system")
local ffi = require("ffi")
local C = engine.C

ffi.cdef("int fileno(void *stream); int ferror(void *stream); int fflush(void *stream);")

local EPIPE = 32

---@class xperf.Sink
---@field buffer any The `xp_output`, for C writers.
---@field columns? integer The terminal's width, if a person is reading.
---@field colour boolean
---@field name string
---@field package destination any
---@field package pager? file*
local Sink = {}
Sink.__index = Sink

local sink = {}

---Raised when the reader has gone away, which ends a command quietly.
sink.CLOSED = "the output was closed"

---The latest error of writing, for which no script is to blame.
---@type string?
sink.failure = nil

---Whether a write failed because its reader has gone away.
---@param errno? integer
---@return boolean
function sink.reader_left(errno)
  return errno == EPIPE
end

---@param name string
---@param message string
---@param errno? integer
local function raise(name, message, errno)
  sink.failure = sink.reader_left(errno) and sink.CLOSED or ("%s: %s"):format(name, message)
  error(sink.failure, 0)
end

---Sends on what Lua's `print` and `io.write` have buffered. Only the stream remembers a failure: `print` ignores it,
---and a compiled `io.flush` tries again, with nothing left to write.
function sink.flush_prints()
  C.fflush(io.stdout)
  if C.ferror(io.stdout) == 0 then return end
  local errno = ffi.errno()
  raise("standard output", system.error_text(errno), errno)
end

---@param fd integer
---@param name string
---@param columns? integer
---@return xperf.Sink
local function over(fd, name, columns)
  local plain = (os.getenv("NO_COLOR") or "") ~= "" or os.getenv("TERM") == "dumb"
  return setmetatable({
    buffer = ffi.gc(engine.new("xp_output", { fd = fd }), C.xp_output_deinit),
    name = name,
    columns = columns,
    colour = columns ~= nil and not plain,
  }, Sink)
end

---@param fd integer
---@return xperf.Sink
function sink.descriptor(fd)
  local name = ({ "standard output", "standard error" })[fd] or "descriptor " .. fd
  return over(fd, name, (system.terminal_size(fd)))
end

---Standard output, through the user's pager if it is a terminal.
---@return xperf.Sink
function sink.paged()
  local columns = system.terminal_size(1)
  local command = os.getenv("PAGER") or system.status("/usr/bin/less") and "less" or ""
  if not columns or command == "" or command == "cat" then return sink.descriptor(1) end
  local pager = assert(io.popen("LESS=${LESS-FRSX} " .. command, "w"))
  local self = over(C.fileno(pager), "the pager", columns)
  self.pager = pager
  return self
end

---@param path string
---@return boolean
local function is_recording(path)
  local file = system.file_type(path) == "file" and io.open(path, "rb")
  if not file then return false end
  local magic = file:read(8)
  file:close()
  return magic == "PERFILE2" or magic == "2ELIFREP"
end

---@param path string "-" is standard output.
---@param options? {append: boolean?}
---@return xperf.Sink
function sink.file(path, options)
  if path == "-" then return sink.descriptor(1) end
  if is_recording(path) then
    error(("%s is a recording, which this would replace; read it with -i, or write elsewhere"):format(path), 0)
  end
  local destination = ffi.gc(engine.new("xp_destination", { fd = -1 }), C.xp_destination_close) --[[@as any]]
  local append = options and options.append or false
  engine.check(C.xp_destination_open(destination, path, tonumber("666", 8), append))
  local self = over(destination.fd, path, (system.terminal_size(destination.fd)))
  self.destination = destination
  return self
end

---Collects what is written, for `contents`.
---@return xperf.Sink
function sink.memory()
  return over(-1, "memory")
end

---@return string
function Sink:contents()
  return self.buffer.size > 0 and ffi.string(self.buffer.bytes, self.buffer.size) or ""
end

---@param bytes string
function Sink:write(bytes)
  C.xp_output_write(self.buffer, bytes, #bytes)
  if self.buffer.error ~= nil then self:flush() end
end

---Raises the error that one of the engine's writers ran into, if any did.
function Sink:check()
  if self.buffer.error ~= nil then self:flush() end
end

---Empties a buffer into the output, which spares making a string of it.
---@param buffer string.buffer
function Sink:write_buffer(buffer)
  C.xp_output_write(self.buffer, buffer:ref())
  buffer:reset()
  if self.buffer.error ~= nil then self:flush() end
end

function Sink:flush()
  if self.buffer.fd == 1 then sink.flush_prints() end -- what a script printed comes first
  local message, errno = engine.consume(C.xp_output_flush(self.buffer))
  if not message then return end
  self:wait_for_pager()
  raise(self.name, message, errno)
end

---Puts a file in place now, for output that people follow while it grows.
---@param keep? boolean An earlier file becomes NAME.old.
function Sink:publish(keep)
  self:flush()
  local commit = keep and C.xp_destination_commit_keeping or C.xp_destination_commit
  local problem = self.destination and engine.consume(commit(self.destination))
  if not problem then return end
  C.xp_destination_close(self.destination) -- removes the file that could not be put in place
  error(problem, 0)
end

---@private
function Sink:wait_for_pager()
  if self.pager then self.pager:close() end
  self.pager = nil
end

---@param failed? boolean An earlier file becomes NAME.old.
function Sink:close(failed)
  self:publish(failed)
  if self.destination then C.xp_destination_close(self.destination) end
  self:wait_for_pager()
end

return sink
