local xperf = require("xperf")

local script = xperf.script {
  about = "A function's latency, from entry to return",
  options = {
    ["function"] = { value = "BINARY:NAME", required = true, about = "What to time; a NAME alone is the kernel's" },
    min = { type = "duration", default = "0", about = "Ignore shorter calls" },
  },
}
local name = script.options["function"]
local kind, FRAME = name:find(":") and "u" or "k", { frame = "$frame" }

local calls = script:span {
  key = { "pid", "frame" }, partial = true,
  -- If the frame has a call already, an exception or a longjmp has taken that one.
  from = { event = kind .. "probe:" .. name, args = FRAME, again = "abandon" },
  to = { event = kind .. "retprobe:" .. name, args = FRAME },
}
local returned = script:sum(calls, {
  name = "funclatency", title = name, keys = { "comm" }, filter = "ended and duration >= options.min",
  fields = { { name = "latency", of = "duration", combine = "distribution" } },
})
local unreturned = script:sum(calls, {
  name = "unreturned", title = "Calls that did not return", keys = { "comm" }, filter = "not ended",
})

script:on_finish(function()
  returned:print()
  if unreturned:rows()[1] then unreturned:print() end
end)
return script
