local xperf = require("xperf")

local script = xperf.script {
  about = "Futex contention: time spent waiting, by process and lock address",
  options = {
    min = { type = "duration", default = "0", about = "Ignore shorter waits" },
    top = { type = "count", default = 20, about = "Show only this many locks" },
    histograms = { type = "boolean", about = "Draw each lock's waits" },
  },
}
local waits = xperf.hist {
  name = "futex", keys = { "comm", "pid", "address" },
  fields = { wait = { combine = "distribution", format = "duration" } },
}
local waiting = xperf.spans { key = "tid" }

-- WAIT, LOCK_PI, WAIT_BITSET, WAIT_REQUEUE_PI and LOCK_PI2. The bits above are flags.
local WAITS, OPERATIONS = { [0] = true, [6] = true, [9] = true, [11] = true, [13] = true }, 128

local function count(wait, lock)
  if wait and wait >= script.options.min then waits:add(lock.comm, lock.pid, lock.address, wait) end
end

script:on("syscalls:sys_enter_futex", function(s)
  local op, address = s.fields.op, s.fields.uaddr
  if type(op) ~= "number" or not WAITS[op % OPERATIONS] then return end
  address = type(address) == "number" and ("0x%x"):format(address) or address.hex
  waiting:enter(s.tid, s.time, { comm = s.comm, pid = s.pid, address = address })
end)

script:on("syscalls:sys_exit_futex", function(s) count(waiting:exit(s.tid, s.time)) end)

script:on_finish(function(time)
  waiting:exit_all(time, count)
  waits:print { limit = script.options.top, histograms = script.options.histograms }
end)
return script
