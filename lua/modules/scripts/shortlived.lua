local xperf = require("xperf")

local script = xperf.script {
  about = "Short-lived processes by command and parent, which top never sees",
  options = {
    max = { type = "duration", default = "1s", about = "List processes that live longer apart" },
    top = { type = "count", about = "Show only this many rows" },
  },
}
local KEYS, LIFETIME = { "comm", "parent" }, { lifetime = { combine = "distribution", format = "duration" } }
local ended = xperf.hist { name = "shortlived", keys = KEYS, fields = LIFETIME }
local longer = xperf.hist { name = "longer", title = "Left out above, by --max", keys = KEYS, fields = LIFETIME }
local alive, processes = xperf.spans { key = "pid" }, {}

-- A process has its parent's name until its exec, so it is chosen by what it has become at its exit.
local EVERYWHERE = { system_wide = true }

-- Processes that were there before the recording are announced at time 0.
script:on_fork(EVERYWHERE, function(s)
  local pid = s.fields.pid
  if s.fields.tid == pid and s.time > 0 then
    processes[pid] = { parent = s.comm, threads = 1 }
    alive:enter(pid, s.time)
  elseif processes[pid] then
    processes[pid].threads = processes[pid].threads + 1
  end
end)

-- A process has the name of its first thread, but lives until its last has ended.
script:on_exit(EVERYWHERE, function(s)
  local pid = s.fields.pid
  local process = processes[pid]
  if not process then return end
  if s.fields.tid == pid then process.comm, process.followed = s.comm, script:follows(pid) end
  process.threads = process.threads - 1
  if process.threads > 0 then return end
  processes[pid] = nil
  local lifetime = alive:exit(pid, s.time)
  if not (lifetime and process.followed) then return end
  local hist = lifetime <= script.options.max and ended or longer
  hist:add(process.comm, process.parent, lifetime)
end)

script:on_finish(function()
  ended:print { order_by = "-count", limit = script.options.top, histograms = false }
  if longer:rows({ limit = 1 })[1] then longer:print { limit = script.options.top, histograms = false } end
end)
return script
