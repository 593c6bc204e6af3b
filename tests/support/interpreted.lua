-- `xperf lua interpreted.lua script -s NAME ...` runs that command, and reports how often it left compiled code
-- while samples flowed: every exit from a trace, or every sample if the loop is not compiled or is split by a call
-- that the JIT cannot compile.
local sample = require("xperf.core.sample")
local util = require("jit.util")

local samples, exits, flowing, has_loop, stitched, starts = 0, 0, false, false, false, {}

local new_view = sample.view
function sample.view(...)
  local view = new_view(...)
  local pull = view.pull
  function view.pull()
    local rows, count, ended = pull(view)
    samples, flowing = samples + count, not ended
    return rows, count, ended
  end
  return view
end

jit.attach(function() exits = exits + (flowing and 1 or 0) end, "texit")
jit.attach(function(what, trace, func, pc)
  if what == "start" then starts[trace] = util.funcinfo(func, pc).loc end
  if what ~= "stop" or not flowing then return end
  local link = util.traceinfo(trace).linktype
  has_loop = has_loop or starts[trace]:find("^feed.lua") and link == "loop"
  stitched = stitched or link == "stitch"
end, "trace")

local status = require("xperf.command.main")({ unpack(arg) })
io.stderr:write(("%d samples, %d interpreted\n"):format(samples, has_loop and not stitched and exits or samples))
os.exit(status)
