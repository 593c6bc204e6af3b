local xperf = require("xperf")

local script = xperf.script {
  about = "Reads and writes by process: calls, bytes and time, for files, pipes and devices",
  options = { top = { type = "count", about = "Show only this many rows" } },
}
local transfers = xperf.hist {
  name = "fileio", keys = { "comm", "pid", "fd", "operation" },
  fields = { "bytes", "errors", { name = "time", format = "duration" } },
}
local running = xperf.spans()

-- The first argument of each is the descriptor.
local OPERATIONS = {
  read = "read", readv = "read", pread64 = "read", preadv = "read", preadv2 = "read",
  write = "write", writev = "write", pwrite64 = "write", pwritev = "write", pwritev2 = "write",
  sendfile = "copy to", sendfile64 = "copy to", copy_file_range = "copy from", splice = "copy from",
  fsync = "sync", fdatasync = "sync",
}

local function operation_of(s)
  return OPERATIONS[script.recording.syscall_name(s.fields.id)]
end

script:on("raw_syscalls:sys_enter", function(s)
  if operation_of(s) then running:enter(s.tid, s.time, s.fields.args[1]) end
end)

script:on("raw_syscalls:sys_exit", function(s)
  local time, fd = running:exit(s.tid, s.time)
  local operation, result = time and operation_of(s), s.fields.ret
  if not operation then return end
  transfers:add(s.comm, s.pid, fd, operation, result < 0 and 0 or result, result < 0 and 1 or 0, time)
end)

script:on_finish(function() transfers:print { limit = script.options.top } end)
return script
