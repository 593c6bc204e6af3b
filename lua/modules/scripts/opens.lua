local xperf = require("xperf")

local script = xperf.script {
  about = "Which files are opened, by whom, and which opens fail",
  options = {
    failed = { type = "boolean", about = "Show only the opens that failed" },
    top = { type = "count", about = "Show only this many rows" },
  },
}
local opens = xperf.hist { name = "opens", keys = { "comm", "path" },
  fields = { { name = "count", combine = "count" }, "errors" } }
local errors = xperf.hist { name = "errors", title = "Errors", keys = { "comm", "path", "error" } }
local running = xperf.spans { key = "tid" }

local function count(time, open, result)
  local failed = result < 0
  if not time or script.options.failed and not failed then return end
  opens:add(open.comm, open.path, failed and 1 or 0)
  if failed then errors:add(open.comm, open.path, script.recording.errno_name(result) or tostring(-result)) end
end

-- Only openat is on every CPU and kernel.
for _, call in ipairs({ "openat", "openat2", "open", "creat" }) do
  local optional, path = call ~= "openat", call == "creat" and "pathname:string" or "filename:string"
  script:on("syscalls:sys_enter_" .. call, { args = { path = path }, optional = optional }, function(s)
    running:enter(s.tid, s.time, { comm = s.comm, path = s.fields.path or "[unreadable]" })
  end)
  script:on("syscalls:sys_exit_" .. call, { optional = optional }, function(s)
    local time, open = running:exit(s.tid, s.time)
    count(time, open, s.fields.ret)
  end)
end

script:on_finish(function(time)
  running:exit_all(time, function(waited, open) count(waited, open, 0) end) -- such as of a FIFO
  opens:print { limit = script.options.top }
  if errors:rows({ limit = 1 })[1] then errors:print { limit = script.options.top } end
end)
return script
