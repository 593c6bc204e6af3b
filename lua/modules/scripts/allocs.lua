local xperf = require("xperf")

local script = xperf.script {
  about = "Heap memory by stack: the bytes that were allocated, and those never freed",
  options = {
    allocator = { value = "BINARY", about = "Probe each call of its malloc and free; libc for a running process" },
    every = { type = "size", about = "Sample once in this many bytes; 1 takes every allocation" },
    top = { type = "count", default = 20, about = "Show only this many stacks" },
  },
}
local BYTES = { { name = "bytes", format = "size" }, { name = "live_bytes", format = "size" } }
local by_stack = xperf.hist { name = "allocs", keys = { "stack" }, fields = BYTES }
local allocator, every = script.options.allocator or script.attached and "libc", script.options.every
local live = {} -- by process and address

local function free(s, address)
  if live[s.pid] then live[s.pid][address] = nil end
end

local function allocate(s, address, block)
  live[s.pid] = live[s.pid] or {}
  live[s.pid][address] = block
  by_stack:add(block.stack, block.bytes, 0)
end

if not allocator then
  script:preload("libxperf-allocs", { XPERF_ALLOCS_PERIOD = every })
  script:on("uprobe:libxperf-allocs:xperf_allocated", { args = { address = "arg1", bytes = "arg2" }, stacks = true },
    function(s) allocate(s, s.fields.address, { stack = s.stack.callers, bytes = s.fields.bytes }) end)
  script:on("uprobe:libxperf-allocs:xperf_freed", { args = { address = "arg1" } },
    function(s) free(s, s.fields.address) end)
else
  -- The kernel picks the calls whose stacks to take. A return gives the address of the one that its thread is in.
  local period, entered = every or 4096, {}
  for name, size in pairs({ malloc = "arg1", calloc = "arg1*arg2", realloc = "arg2", aligned_alloc = "arg2" }) do
    local probe, optional = ("probe:%s:%s"):format(allocator, name), name ~= "malloc"
    local needs = { args = { size = size }, stacks = true, period = period, weight = "size", optional = optional }
    if name == "realloc" then
      needs.args.old, needs.filter, needs.period, needs.weight = "arg1", "old != 0", nil, nil
    end
    script:on("u" .. probe, needs, function(s)
      if name == "realloc" then free(s, s.fields.old) end
      entered[s.tid] =
        { stack = s.stack.callers, bytes = math.max(s.fields.size, needs.period or 0), frame = s.fields.frame }
    end)
    script:on("uret" .. probe, { args = { address = "retval:u64" }, optional = optional }, function(s)
      local block, address = entered[s.tid], s.fields.address
      if not block or block.frame ~= s.fields.frame then return end
      entered[s.tid] = nil
      if address and address ~= 0 then allocate(s, address, block) end
    end)
  end
  script:on("uprobe:" .. allocator .. ":free", { args = { address = "arg1" } },
    function(s) free(s, s.fields.address) end)
end

local function leave(pid)
  for _, block in pairs(live[pid] or {}) do by_stack:add(block.stack, 0, block.bytes) end
  live[pid] = nil
end

local threads = {}

script:on_comm(function(s) if s.fields.exec then leave(s.fields.pid) end end)
script:on_fork(function(s) threads[s.fields.pid] = (threads[s.fields.pid] or 0) + 1 end)
script:on_exit(function(s)
  local pid = s.fields.pid
  threads[pid] = (threads[pid] or 0) > 1 and threads[pid] - 1 or nil
  if not threads[pid] and s.fields.tid == pid then leave(pid) end
end)

script:on_finish(function()
  for pid in pairs(live) do leave(pid) end
  local rows = by_stack:table():select("live_bytes", "bytes", "stack")
  rows.notes = rows.count == 0 and not allocator and { { kind = "empty", message = "the command made no call to a "
    .. "shared library's malloc; if its allocator is linked into it, name the program with --allocator" } } or nil
  xperf.write(rows:sort("-live_bytes", "-bytes"):limit(script.options.top))
end)
return script
