-- How large are the writes, second by second?  xperf script -s examples/hooks/write_sizes.lua -p PID
local xperf = require("xperf")

local script = xperf.script {
  about = "Sizes of writes, in each interval",
  options = { every = { type = "duration", default = "1s", about = "How often to print" } },
}
local sizes = xperf.hist { keys = { "comm" }, fields = { size = { combine = "distribution", format = "size" } } }

local function show(time)
  sizes:print { title = ("Until %.1f s"):format(time / 1e9) }
  sizes:clear()
end

script:on("syscalls:sys_exit_write", function(s)
  if s.fields.ret >= 0 then sizes:add(s.comm, s.fields.ret) end
end)
script:on_interval(script.options.every, show)
script:on_finish(show)
return script
