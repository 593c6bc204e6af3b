local xperf = require("xperf")

local script = xperf.script {
  about = "A function's latency, from entry to return",
  options = {
    ["function"] = { value = "BINARY:NAME", required = true, about = "What to time; a NAME alone is the kernel's" },
    min = { type = "duration", default = "0", about = "Ignore shorter calls" },
  },
}
local name = script.options["function"]
local calls = xperf.hist {
  name = "funclatency", title = name, keys = { "comm" },
  fields = { latency = { combine = "distribution", format = "duration" } },
}
local running = xperf.spans { nested = true }
local kind = name:find(":") and "u" or "k"

script:on(kind .. "probe:" .. name, function(s) running:enter(s.tid, s.time) end)

script:on(kind .. "retprobe:" .. name, function(s)
  local latency = running:exit(s.tid, s.time)
  if latency and latency >= script.options.min then calls:add(s.comm, latency) end
end)

script:on_finish(function() calls:print() end)
return script
