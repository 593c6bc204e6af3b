local xperf = require("xperf")

local script = xperf.script {
  about = "System calls by command: counts, errors and latency",
  options = {
    min = { type = "duration", default = "0", about = "Ignore shorter calls" },
    top = { type = "count", about = "Show only this many rows" },
    histograms = { type = "boolean", about = "Draw each call's latencies" },
  },
}
-- exit never returns, and other calls wait from before the run or beyond its end.
local calls = script:span { from = "raw_syscalls:sys_enter", to = "raw_syscalls:sys_exit", partial = true }

local FAILED, LONG_ENOUGH = "ret < 0 and ret >= -4095", "duration >= options.min"

local function error_name(result)
  return script.recording.errno_name(result) or tostring(-result)
end

local latencies = script:sum(calls, {
  name = "syscalls", keys = { "comm", "syscall" }, filter = LONG_ENOUGH,
  fields = { { name = "latency", of = "duration", combine = "distribution" }, { name = "errors", of = FAILED } },
})
local errors = script:sum(calls, {
  name = "errors", title = "Errors", keys = { "comm", "syscall", { name = "error", of = "ret", label = error_name } },
  filter = FAILED .. " and " .. LONG_ENOUGH,
})

script:on_finish(function()
  latencies:print { limit = script.options.top, histograms = script.options.histograms }
  errors:print { limit = script.options.top }
end)
return script
