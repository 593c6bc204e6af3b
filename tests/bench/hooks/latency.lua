local script = require("xperf").script { about = "Calls by system call and power of two of their latency" }
local entered, calls = {}, {}

script:on("raw_syscalls:sys_enter", function(s) entered[s.tid] = s.time end)

script:on("raw_syscalls:sys_exit", function(s)
  local since = entered[s.tid]
  if not since then return end
  entered[s.tid] = false
  local bucket = s.fields.id * 64 + math.floor(math.log(s.time - since + 0.5, 2)) + 1
  calls[bucket] = (calls[bucket] or 0) + 1
end)

script:on_finish(function()
  for bucket, count in pairs(calls) do print(("%d %d %d"):format(count, math.floor(bucket / 64), bucket % 64)) end
end)
return script
