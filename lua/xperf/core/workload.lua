---A command that is forked and held, so that counters can be opened on it before it runs.
local counter = require("xperf.core.counter")
local descriptor = require("xperf.core.descriptor")
local engine = require("xperf.core.basics")
local host = require("xperf.host")
local system = require("xperf.core.system")
local ffi = require("ffi")
local C = engine.C

ffi.cdef("int kill(int pid, int number); const char *strsignal(int number);")

local SIGTERM = 15
local OWN_EXIT_NS, TERMINATION_NS = 1e8, 2e9

---@class xperf.Outcome
---@field status integer As a shell has it: 128 plus the number of a fatal signal.
---@field signal? integer
---@field message? string Why the status is not 0, as a sentence about the command.
---@field stopped? boolean xperf ended it. Then the status is 0, or that of the interrupt which made xperf do so.
---@field running? boolean It ignored SIGTERM, so its times and memory are unknown.
---@field user_ns number
---@field system_ns number
---@field peak_bytes number
---@field fork_ns? number CPU time that forking it took.

---@class xperf.Workload
---@field pid integer
---@field fd integer Readable once it has ended.
---@field name string
---@field package handle any
---@field package stopped? boolean
local Workload = {}
Workload.__index = Workload

local workload = {}

---Whether any command has been run.
workload.forked = false

---@param words string[]
---@param streams? {stdin: integer?, stdout: integer?, stderr: integer?} Descriptors in place of xperf's own.
---@return xperf.Workload
function workload.fork(words, streams)
  streams = streams or {}
  local handle = ffi.gc(engine.new("xp_workload", { gate = -1, ended = -1 }), C.xp_workload_deinit) --[[@as any]]
  local argv = engine.new("const char *[?]", #words + 1)
  for i, word in ipairs(words) do argv[i - 1] = word end
  local fds = engine.new("int[3]", streams.stdin or -1, streams.stdout or -1, streams.stderr or -1)
  host.heap_inherited(false)
  local failure = C.xp_workload_fork(handle, argv, fds, counter.first_file_limit or 0)
  host.heap_inherited(true)
  engine.check(failure)
  workload.forked = true
  return setmetatable({ handle = handle, pid = handle.pid, fd = handle.ended, name = words[1] }, Workload)
end

---@param signal integer
---@return string
local function ended_by(signal)
  return ("was ended by signal %d (%s)"):format(signal, ffi.string(C.strsignal(signal)))
end

---For any other process that has ended.
---@param pid integer
---@param fd integer From `descriptor.watch_process`.
---@return string? cause Nothing if it exited, or the kernel no longer knows.
function workload.fatal_signal_of(pid, fd)
  local status = C.xp_process_wait_status(pid, fd)
  return status > 0 and status % 128 ~= 0 and ended_by(status % 128) or nil
end

---Lets it exec, and raises if that fails.
function Workload:release()
  local code = C.xp_workload_release(self.handle)
  if code ~= 0 then error(("cannot run '%s': %s"):format(self.name, system.error_text(code)), 0) end
end

---@return xperf.Outcome? outcome Nothing while it runs.
function Workload:poll()
  local handle = self.handle
  if not C.xp_workload_reap(handle) then return nil end
  local signal = handle.signal ~= 0 and handle.signal or nil
  local cause = signal and ended_by(signal)
    or handle.exit_code ~= 0 and "exited with status " .. handle.exit_code
  return {
    status = signal and 128 + signal or handle.exit_code, signal = signal, stopped = self.stopped,
    message = cause and ("'%s' %s"):format(self.name, cause) or nil, user_ns = tonumber(handle.user_ns),
    system_ns = tonumber(handle.system_ns), peak_bytes = tonumber(handle.peak_bytes),
    fork_ns = tonumber(handle.fork_ns),
  }
end

---@param nanoseconds? number No limit by default.
---@return xperf.Outcome? outcome Nothing if the time ran out or a signal came.
function Workload:wait(nanoseconds)
  descriptor.wait({ self.fd }, nanoseconds)
  return self:poll()
end

---@param number? integer SIGTERM by default.
function Workload:signal(number)
  if not self:poll() then C.kill(self.pid, number or SIGTERM) end
end

---Ends it if it still runs, and frees it. One that ignores SIGTERM is left running.
---@return xperf.Outcome
function Workload:finish()
  if self.handle.gate >= 0 then
    self.stopped = true
    C.xp_workload_deinit(self.handle)
  end
  -- A Ctrl-C from the terminal has reached the command too.
  local outcome = self:poll() or system.interrupted() and self:wait(OWN_EXIT_NS)
  if not outcome then
    self.stopped = true
    self:signal()
    outcome = self:wait(TERMINATION_NS)
  end
  C.xp_workload_deinit(self.handle)
  outcome = outcome or {
    stopped = true, running = true, user_ns = 0, system_ns = 0, peak_bytes = 0,
    message = ("'%s' (pid %d) did not end on SIGTERM and is still running"):format(self.name, self.pid),
  }
  if self.stopped then outcome.status = system.interrupted() and 128 + system.interrupted() or 0 end
  return outcome
end

return workload
