-- Prints the seconds that a million reads of three counters take, by `counters:read()` or by the bare system call.
local ffi = require("ffi")
local now = require("xperf.core.system").now
require("xperf.core.descriptor") -- declares read

local counters = require("xperf").counters { "page-faults", "context-switches", "task-clock" }
local fd, buffer, total = counters.bank.leaders[1].fd, ffi.new("uint64_t[8]"), 0
counters:start()
local started = now()
if arg[1] == "syscall" then
  for _ = 1, 1e6 do total = total + tonumber(ffi.C.read(fd, buffer, 64)) end
else
  for _ = 1, 1e6 do total = total + counters:read()["task-clock"] end
end
assert(total > 0)
print(("%.6f"):format((now() - started) / 1e9))
