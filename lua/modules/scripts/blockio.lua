local xperf = require("xperf")

local script = xperf.script {
  about = "Block I/O latency by device, from issue to completion",
  options = {
    min = { type = "duration", default = "0", about = "Ignore faster requests" },
    top = { type = "count", about = "Show only this many rows" },
  },
}
local requests = xperf.hist {
  name = "blockio", keys = { "device", "operation", "comm" },
  fields = { { name = "latency", combine = "distribution", format = "duration" }, "bytes" },
}
local queued, issued = xperf.spans(), xperf.spans()

-- Requests complete in interrupts, and the kernel's own threads make many on others' behalf.
local EVERYWHERE = { system_wide = true }
local MINORS, SECTOR_BYTES = 2 ^ 20, 512
local OPERATIONS = { R = "read", W = "write", D = "discard", F = "flush" }

-- A leading F before the operation's own letter asks for a flush first.
local function operation_of(rwbs)
  return rwbs:sub(1, 1) == "F" and OPERATIONS[rwbs:sub(2, 2)] or OPERATIONS[rwbs:sub(1, 1)] or "other"
end

-- A request with no data has no sector.
local function key_of(fields)
  return fields.dev .. operation_of(fields.rwbs) .. (fields.nr_sector > 0 and fields.sector or "")
end

local function task_of(fields)
  return script:follows(fields.common_pid) and fields.comm or fields.comm .. " (other)"
end

-- Whoever runs the queue next issues a request, so its owner is the task that made it.
script:on("block:block_getrq", { system_wide = true, optional = true }, function(s)
  queued:enter(key_of(s.fields), s.time, task_of(s.fields))
end)

script:on("block:block_rq_issue", EVERYWHERE, function(s)
  local key = key_of(s.fields)
  local _, owner = queued:exit(key, s.time)
  local _, first_owner = issued:exit(key, s.time) -- a device that is full hands requests back
  issued:enter(key, s.time, owner or first_owner or task_of(s.fields))
end)

script:on("block:block_rq_complete", EVERYWHERE, function(s)
  local fields = s.fields
  local latency, comm = issued:exit(key_of(fields), s.time)
  if not latency or latency < script.options.min then return end
  local device = ("%d:%d"):format(fields.dev / MINORS, fields.dev % MINORS)
  requests:add(device, operation_of(fields.rwbs), comm, latency, fields.nr_sector * SECTOR_BYTES)
end)

script:on_finish(function() requests:print { limit = script.options.top } end)
return script
