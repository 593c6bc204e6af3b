---The rings that a recording's counters write to.
---Each belongs to an idle counter on xperf itself, so that it stays wakeable when measured threads end.
local counter = require("xperf.core.counter")
local fail = require("xperf.fail")
local open = require("xperf.event.open")
local sampling = require("xperf.record.sampling")
local PAGE = require("xperf.core.recorder").page_size

---@class xperf.Buffers
---@field package owners table<string, integer> By kind and CPU.
local Buffers = {}
Buffers.__index = Buffers

local buffers = {}

local KIB, MIB = 2 ^ 10, 2 ^ 20
local USUAL_BYTES, LEAST_BYTES, LARGEST_BYTES, ALL_CPUS_BYTES = 512 * KIB, 8 * KIB, 1024 * MIB, 256 * MIB

---@param bytes number
---@return integer
local function pages_for(bytes)
  local pages = 1
  while pages * PAGE < bytes do pages = pages * 2 end
  return pages
end

---@param typed string
---@return integer
local function typed_pages(typed)
  local bytes = typed:find("^%d+$") and tonumber(typed) * PAGE or require("xperf.units").parse_size(typed)
  if not bytes or bytes < 1 or bytes > LARGEST_BYTES then
    fail("-m needs a number of pages or a size up to 1G, such as 256 or 16M, not '%s'", typed)
  end
  return pages_for(assert(bytes))
end

---Room for about a quarter of a second of samples, so that a recorder kept waiting loses none.
---@param events xperf.Event[]
---@param cpu_count integer
---@return integer
local function default_pages(events, cpu_count)
  local bytes = 0
  for _, event in ipairs(events) do
    local attr = event.attr
    local size = 100 + (attr.sample_stack_user or 0) + (sampling.has(attr, "callchain") and 400 or 0)
      + (attr.branch_sample_type and 800 or 0)
    bytes = bytes + size * (attr.sample_freq or attr.sample_period and not event.carrier and 1e6 or 0) / 4
  end
  local most = math.min(16 * MIB, ALL_CPUS_BYTES / cpu_count)
  return pages_for(math.max(math.min(bytes, most), USUAL_BYTES))
end

---@param self xperf.Buffers
---@param recorder xperf.Recorder
---@param rings {kind: string, cpu: integer, attr: xperf.Attr}[]
---@param pages integer
---@return string? problem
local function map_all(self, recorder, rings, pages)
  local idle = require("xperf.event").parse("dummy:u")[1]
  idle.name = "a buffer"
  for _, ring in ipairs(rings) do
    local own = ring.kind == "carrier" and math.min(pages, pages_for(USUAL_BYTES)) or pages
    ring.attr.wakeup_watermark = math.max(math.min(own * PAGE / 2, MIB), 1)
    local fd, failure = open.counter(idle, { pid = 0, cpu = ring.cpu }, ring.attr)
    self.owners[ring.kind .. ring.cpu] = fd or fail("%s", assert(failure).message)
    local problem = recorder:add_ring(assert(fd), own, ring.attr.write_backward --[[@as boolean?]])
    if problem then return problem end
  end
end

---@param recorder xperf.Recorder
---@param plan xperf.RecordPlan
---@param options table<string, any>
---@param cpus integer[]
---@return xperf.Buffers
function buffers.map(recorder, plan, options, cpus)
  -- The screen needs a fork no later than the child's samples, and no map may be overwritten.
  local kinds, rings = { "samples", (plan.screens or options.overwrite) and "carrier" or nil }, {}
  for _, kind in ipairs(kinds) do
    for _, cpu in ipairs(cpus) do
      rings[#rings + 1] = { kind = kind, cpu = cpu, attr = {
        disabled = true, watermark = true, use_clockid = true, clockid = plan.clock,
        write_backward = options.overwrite and kind == "samples",
      } }
    end
  end
  local self = setmetatable({ owners = {} }, Buffers)
  local pages = options.mmap_pages and typed_pages(options.mmap_pages) or default_pages(plan.events, #cpus)
  while true do
    local problem = map_all(self, recorder, rings, pages)
    if not problem then return self end
    recorder:drop_rings()
    self:close()
    pages = pages / 2
    if options.mmap_pages or pages * PAGE < LEAST_BYTES then fail("%s", problem) end
  end
end

---@param fd integer One of the event's counters.
---@param event xperf.Event
---@param cpu integer
function Buffers:connect(fd, event, cpu)
  counter.redirect(fd, event.carrier and self.owners["carrier" .. cpu] or self.owners["samples" .. cpu])
end

function Buffers:close()
  for _, fd in pairs(self.owners) do counter.close(fd) end
  self.owners = {}
end

return buffers
