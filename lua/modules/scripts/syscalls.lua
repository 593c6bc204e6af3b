local xperf = require("xperf")

local script = xperf.script {
  about = "System calls by command: counts, errors and latency",
  options = {
    min = { type = "duration", default = "0", about = "Ignore shorter calls" },
    top = { type = "count", about = "Show only this many rows" },
    histograms = { type = "boolean", about = "Draw each call's latencies" },
  },
}
local calls = xperf.hist {
  name = "syscalls", keys = { "comm", "syscall" },
  fields = { { name = "latency", combine = "distribution", format = "duration" }, "errors" },
}
local errors = xperf.hist { name = "errors", title = "Errors", keys = { "comm", "syscall", "error" } }
local running, comms = xperf.spans { key = "tid" }, {}

local LARGEST_ERRNO = 4095

local function count(comm, id, latency, result)
  if not latency or latency < script.options.min then return end
  local name = script.recording.syscall_name(id)
  local failed = result < 0 and result >= -LARGEST_ERRNO
  calls:add(comm, name, latency, failed and 1 or 0)
  if failed then errors:add(comm, name, script.recording.errno_name(result) or tostring(-result)) end
end

script:on("raw_syscalls:sys_enter", function(s)
  running:enter(s.tid, s.time, s.fields.id)
  comms[s.tid] = s.comm
end)

-- The number comes from the entry, because sigreturn and exec change it.
script:on("raw_syscalls:sys_exit", function(s)
  local latency, id = running:exit(s.tid, s.time)
  count(comms[s.tid], id, latency, s.fields.ret)
end)

-- exit and exit_group never return.
script:on_exit(function(s)
  local tid = s.fields.tid
  local latency, id = running:exit(tid, s.time)
  count(comms[tid], id, latency, 0)
  comms[tid] = nil
end)

script:on_finish(function(time)
  running:exit_all(time, function(latency, id, tid) count(comms[tid], id, latency, 0) end)
  calls:print { limit = script.options.top, histograms = script.options.histograms }
  errors:print { limit = script.options.top }
end)
return script
