---Names LuaJIT's traces for a profiler, so that a profile of xperf shows which Lua was slow.
local util = require("jit.util")

---@return fun() finish Writes the perf map.
return function()
  local lines, starts = {}, {}
  require("xperf.core.jit_guard").listen(function(what, trace, code, position)
    if what == "start" then starts[trace] = util.funcinfo(code, position).loc or "a built-in function" end
    if what ~= "stop" then return end
    local machine_code, address = util.tracemc(trace --[[@as any]])
    lines[#lines + 1] = ("%x %x Lua %s\n"):format(address, #machine_code, starts[trace])
  end)
  return function()
    local pid = assert(require("xperf.core.system").own_pid())
    local output = require("xperf.core.sink").file(("/tmp/perf-%s.map"):format(pid))
    output:write(table.concat(lines))
    output:close()
  end
end
