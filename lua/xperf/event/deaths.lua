---Says when a process that xperf attached to dies during the run, which leaves the results short.
local descriptor = require("xperf.core.descriptor")
local system = require("xperf.core.system")
local workload = require("xperf.core.workload")

local deaths = {}

---Call it when the run begins, and what it returns once, before the target is finished. An ordinary exit is how such a
---run is meant to end, unless a command was to time it.
---@param target xperf.Target
---@return fun(): xperf.Note[]
function deaths.watch(target)
  local watched = {}
  for _, pid in ipairs(target.pids) do
    local name = (system.read_file(("/proc/%d/comm"):format(pid)) or ""):gsub("\n$", "")
    table.insert(watched, { pid = pid, name = name, fd = descriptor.watch_process(pid) })
  end
  return function()
    local notes, is_timed = {}, target.workload and not target.workload:poll()
    for _, process in ipairs(watched) do
      local has_ended = process.fd and descriptor.wait({ process.fd }, 0)
      local cause = has_ended and (workload.fatal_signal_of(process.pid, process.fd) or is_timed and "ended")
      if cause and not system.interrupted() then
        local message = ("process %d (%s) %s during the run"):format(process.pid, process.name, cause)
        table.insert(notes, { kind = "died", message = message })
      end
      if process.fd then descriptor.close(process.fd) end
    end
    watched = {}
    return notes
  end
end

return deaths
