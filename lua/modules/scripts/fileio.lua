local xperf = require("xperf")

local script = xperf.script {
  about = "Reads and writes by process and by file, socket or pipe: calls, bytes and time",
  options = { top = { type = "count", about = "Show only this many rows" } },
}
-- What each call does to the descriptor in its first argument.
local FIRST = {
  read = "read", readv = "read", pread64 = "read", preadv = "read", preadv2 = "read",
  write = "write", writev = "write", pwrite64 = "write", pwritev = "write", pwritev2 = "write",
  recv = "read", recvfrom = "read", recvmsg = "read", send = "write", sendto = "write", sendmsg = "write",
  fsync = "sync", fdatasync = "sync", sync_file_range = "sync", vmsplice = "copy",
  sendfile = "copy to", sendfile64 = "copy to", splice = "copy from", copy_file_range = "copy from", tee = "copy from",
}
-- A copy has a row for its other file too.
local OTHER = {
  sendfile = "copy from", sendfile64 = "copy from", splice = "copy to", copy_file_range = "copy to", tee = "copy to",
}
local OTHER_FILE = "file(args[3]) if one_of(syscall, 'splice', 'copy_file_range') else file(args[2])"
-- These give a number of messages, not of bytes.
local BATCHES = { recvmmsg = "read", recvmmsg_time64 = "read", sendmmsg = "write" }
-- On 32-bit x86 one call serves all sockets, by its first argument. The descriptor is in the program's memory.
local SOCKETCALLS = { [9] = "write", [10] = "read", [11] = "write", [12] = "read", [16] = "write", [17] = "read" }

local function is_in(value, ...)
  for _, operations in ipairs({ ... }) do
    for name in pairs(operations) do value = value .. (type(name) == "string" and ", '%s'" or ", %d"):format(name) end
  end
  return "one_of(" .. value .. ")"
end

local function calls(filter)
  return script:span { from = { event = "raw_syscalls:sys_enter", filter = filter }, to = "raw_syscalls:sys_exit" }
end

local function sum(spans, filter, file, operations, chosen_by, amount)
  return script:sum(spans, {
    name = amount or "fileio", filter = filter,
    keys = { "comm", "pid", { name = "file", of = file },
      { name = "operation", of = chosen_by, label = function(call) return operations[call] end } },
    fields = { { name = amount or "bytes", of = "max(ret, 0)" }, { name = "errors", of = "ret < 0" },
      { name = "time", of = "duration" } },
  })
end

local common = calls(is_in("syscall", FIRST))
local rare = calls(is_in("syscall", OTHER, BATCHES, { socketcall = true }))
local transfers = sum(common, nil, "file(args[1])", FIRST, "syscall")
local copies = sum(rare, is_in("syscall", OTHER), OTHER_FILE, OTHER, "syscall")
local batches = sum(rare, is_in("syscall", BATCHES), "file(args[1])", BATCHES, "syscall", "messages")
local sockets = sum(rare, "syscall == 'socketcall' and " .. is_in("args[1]", SOCKETCALLS), "'socket'", SOCKETCALLS,
  "args[1]")

script:on_finish(function()
  transfers:merge(copies):merge(sockets):print { limit = script.options.top }
  if batches:rows()[1] then batches:print { title = "Several messages at once", limit = script.options.top } end
end)
return script
