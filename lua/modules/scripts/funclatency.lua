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
local unreturned = xperf.hist { name = "unreturned", title = "Calls that did not return", keys = { "comm" } }
local running = xperf.spans { nested = true }
local kind, FRAME = name:find(":") and "u" or "k", { args = { frame = "$frame" } }

-- A call is known by its process and frame. A recording without frames has only the order of each thread's calls.
local function call_of(s)
  local frame = s.fields.frame
  return frame and frame + s.pid * 2 ^ 31 or s.tid, frame
end

script:on(kind .. "probe:" .. name, FRAME, function(s)
  local call, frame = call_of(s)
  -- An exception or a longjmp has taken the call that had this frame before.
  if frame and running:is_open(call) then unreturned:add(select(2, running:exit(call, s.time))) end
  running:enter(call, s.time, s.comm)
end)

script:on(kind .. "retprobe:" .. name, FRAME, function(s)
  local latency = running:exit(call_of(s), s.time)
  if latency and latency >= script.options.min then calls:add(s.comm, latency) end
end)

script:on_finish(function(time)
  running:exit_all(time, function(_, comm) unreturned:add(comm) end)
  calls:print()
  if unreturned:rows()[1] then unreturned:print() end
end)
return script
