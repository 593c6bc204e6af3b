-- Who keeps opening files that are not there?  xperf script -s examples/hooks/missing_files.lua -- COMMAND
local xperf = require("xperf")

local script = xperf.script { about = "Failed opens by caller" }
local failures = xperf.hist { keys = { "comm", "error", "stack" } }

script:on("syscalls:sys_exit_openat", { stacks = true, filter = "ret < 0" }, function(s)
  local result = s.fields.ret
  if result < 0 then failures:add(s.comm, s.recording.errno_name(result), s.stack) end
end)
script:on_finish(function() failures:print { limit = 5 } end)
return script
