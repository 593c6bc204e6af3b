local xperf = require("xperf")

local script = xperf.script {
  about = "Block I/O latency by device, from issue to completion",
  options = {
    min = { type = "duration", default = "0", about = "Ignore faster requests" },
    top = { type = "count", about = "Show only this many rows" },
  },
}
local MINORS = 2 ^ 20
local OPERATIONS = { R = "read", W = "write", D = "discard", F = "flush" }
-- A leading F before the operation's own letter asks for a flush first.
local OPERATION = "rwbs[2] if rwbs[1] == 'F' and one_of(rwbs[2], 'R', 'W', 'D', 'F') else rwbs[1]"

local requests = script:span {
  system_wide = true, -- requests complete in interrupts, and the kernel's own threads make many on others' behalf
  key = { "dev", OPERATION, "nr_sector and sector" }, -- a request with no data has no sector
  -- Whoever runs the queue next issues a request, and a full device hands it back. Its owner is the task that made it.
  from = {
    { event = "block:block_getrq", filter = "nr_sector > 0", optional = true },
    { event = "block:block_rq_issue", again = "retime" },
  },
  to = "block:block_rq_complete",
}

local function device_name(dev) return ("%d:%d"):format(dev / MINORS, dev % MINORS) end
local function operation_name(letter) return OPERATIONS[letter] or "other" end
local function task_name(comm, followed) return followed == 1 and comm or ("%s (other)"):format(comm) end

local latencies = script:sum(requests, {
  name = "blockio", filter = "duration >= options.min",
  keys = {
    { name = "device", of = "dev", label = device_name },
    { name = "operation", of = OPERATION, label = operation_name },
    { name = "comm", of = { "fields.comm", "follows(common_pid)" }, label = task_name },
  },
  fields = {
    { name = "latency", of = "duration", combine = "distribution" }, { name = "bytes", of = "to.nr_sector * 512" },
  },
})

script:on_finish(function() latencies:print { limit = script.options.top } end)
return script
