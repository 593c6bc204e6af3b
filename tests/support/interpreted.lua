-- `xperf lua interpreted.lua script -s NAME ...` runs that command, and reports how often it left compiled code
-- while samples flowed: every exit from a trace, or every sample if the loop is not compiled or one of its branches
-- is split by a call that the JIT cannot compile. Each stretch between two flushes of the traces is judged by itself.
local sample_view = require("xperf.core.sample_view")
local util = require("jit.util")

local samples, exits, flowing, has_loop, split, in_loop = 0, 0, false, false, false, {}

local interpreted, stretch_start = 0, 0

local function end_stretch()
  interpreted = interpreted + (has_loop and not split and exits or samples - stretch_start)
  stretch_start, exits, has_loop, split = samples, 0, false, false
end

local new_view = sample_view.new
function sample_view.new(...)
  local view = new_view(...)
  local pull = view.pull
  function view.pull()
    local rows, count, ended = pull(view)
    samples, flowing = samples + count, not ended
    return rows, count, ended
  end
  return view
end

local function observe(what, trace, func, pc, parent)
  if what == "flush" then
    end_stretch()
  elseif what == "start" then
    in_loop[trace] = in_loop[parent or 0] or not parent and (util.funcinfo(func, pc).loc or ""):find("%f[%w]feed.lua")
  elseif what == "stop" and flowing and in_loop[trace] then
    local link = util.traceinfo(trace).linktype
    has_loop, split = has_loop or link == "loop" or link == "root", split or link == "stitch"
  end
end

jit.attach(function() exits = exits + (flowing and 1 or 0) end, "texit")

-- LuaJIT keeps one observer for each event, and xperf has its own.
local attach = jit.attach
function jit.attach(own, event) -- luacheck: ignore 122
  attach(function(...)
    own(...)
    observe(...)
  end, event)
end

local status = require("xperf.main")({ unpack(arg) })
end_stretch()
io.stderr:write(("%d samples, %d interpreted\n"):format(samples, interpreted))
assert(status == 0)
