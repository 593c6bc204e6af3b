---The rings that a recording's counters write to.
---Each belongs to an idle counter on xperf itself, so that it stays wakeable when measured threads end.
local counter = require("xperf.core.counter")
local fail = require("xperf.fail")
local open = require("xperf.event.open")
local sampling = require("xperf.record.sampling")
local PAGE = require("xperf.core.recorder").page_size

---@class xperf.Buffers
---@field pages integer Of each ring for samples.
---@field package owners table<string, integer> By kind and CPU.
local Buffers = {}
Buffers.__index = Buffers

local buffers = {}

local KIB, MIB = 2 ^ 10, 2 ^ 20
local USUAL_BYTES, LEAST_BYTES, LARGEST_BYTES, ALL_CPUS_BYTES = 512 * KIB, 8 * KIB, 1024 * MIB, 256 * MIB
local LEAST_STACK_BYTES = 128 * KIB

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

---@alias xperf.RingPlace {kind: "samples"|"carrier"|"stacks", cpu: integer, attr: xperf.Attr}

---@param self xperf.Buffers
---@param recorder xperf.Recorder
---@param stacks? xperf.WholeStacks
---@param rings xperf.RingPlace[]
---@param pages table<string, integer> By kind.
---@return string? problem
local function map_all(self, recorder, stacks, rings, pages)
  local idle = require("xperf.event").parse("dummy:u")[1]
  idle.name = "a buffer"
  for _, ring in ipairs(rings) do
    local own = pages[ring.kind] or math.min(pages.samples, pages_for(USUAL_BYTES))
    ring.attr.wakeup_watermark = math.max(math.min(own * PAGE / (ring.kind == "stacks" and 4 or 2), MIB), 1)
    local output = ring.kind == "stacks" and assert(stacks):output_event()
    local fd, failure = open.counter(output or idle, { pid = not output and 0 or nil, cpu = ring.cpu }, ring.attr)
    self.owners[ring.kind .. ring.cpu] = fd or fail("%s", assert(failure).message)
    local problem
    if ring.kind == "stacks" then
      problem = assert(stacks):add_ring(assert(fd), own, ring.cpu)
    else
      problem = recorder:add_ring(assert(fd), own, ring.cpu, ring.attr.write_backward --[[@as boolean?]])
    end
    if problem then return problem end
  end
end

---Room for a sixteenth of a second, since a thread stands by to empty these rings.
---@param stacks? xperf.WholeStacks
---@param typed? integer The pages of `-m`.
---@param cpu_count integer
---@return integer? pages
local function stack_pages(stacks, typed, cpu_count)
  if not stacks or stacks.bytes_a_second == 0 then return nil end
  local bytes = math.min(stacks.bytes_a_second / 16, 16 * MIB, ALL_CPUS_BYTES / cpu_count)
  return math.max(pages_for(math.max(bytes, 2 * USUAL_BYTES)), typed or 0)
end

---Halves one kind of ring. Those for samples go down to half their usual size first, and then the larger kind shrinks.
---@param pages table<string, integer>
---@param fixed boolean The size of the rings for samples was asked for.
---@return boolean shrunk
local function shrink(pages, fixed)
  local samples_can = not fixed and pages.samples * PAGE > LEAST_BYTES
  local stacks_can = pages.stacks ~= nil and pages.stacks * PAGE > LEAST_STACK_BYTES
  local are_large = pages.samples * PAGE > USUAL_BYTES / 2
  local kind = stacks_can and not (samples_can and (are_large or pages.samples >= pages.stacks)) and "stacks"
    or samples_can and "samples"
  if kind then pages[kind] = pages[kind] / 2 end
  return kind ~= false
end

---@param recorder xperf.Recorder
---@param plan xperf.RecordPlan
---@param options table<string, any>
---@param cpus integer[]
---@param stacks? xperf.WholeStacks
---@return xperf.Buffers
function buffers.map(recorder, plan, options, cpus, stacks)
  ---@type integer?
  local typed = options.mmap_pages and typed_pages(options.mmap_pages)
  local pages = { samples = typed or default_pages(plan.events, #cpus), stacks = stack_pages(stacks, typed, #cpus) }
  -- Stack memory cannot wait in an overwritten ring, so then it is the recorder that keeps the newest samples.
  if stacks and options.overwrite then
    stacks.stage:keep_newest(pages.samples * PAGE)
    pages.samples, typed = default_pages(plan.events, #cpus), nil
  end
  -- No map may be overwritten.
  local kinds, rings = { "samples", options.overwrite and "carrier" or nil }, {}
  kinds[#kinds + 1] = pages.stacks and "stacks" or nil
  for _, kind in ipairs(kinds) do
    for _, cpu in ipairs(cpus) do
      rings[#rings + 1] = { kind = kind, cpu = cpu, attr = {
        disabled = kind ~= "stacks", watermark = true, use_clockid = true, clockid = plan.clock,
        write_backward = options.overwrite and kind == "samples" and not stacks,
      } }
    end
  end
  local self = setmetatable({ owners = {} }, Buffers)
  while true do
    local problem = map_all(self, recorder, stacks, rings, pages)
    self.pages = pages.samples
    if not problem then return self end
    recorder:drop_rings()
    if stacks then stacks.stage:drop_rings() end
    self:close()
    if not shrink(pages, typed ~= nil) then fail("%s", problem) end
  end
end

---@param fd integer One of the event's counters.
---@param event xperf.Event
---@param cpu integer
function Buffers:connect(fd, event, cpu)
  local kind = event.twin_of and "stacks" or event.carrier and "carrier" or "samples"
  counter.redirect(fd, self.owners[kind .. cpu] or self.owners["samples" .. cpu])
end

function Buffers:close()
  for _, fd in pairs(self.owners) do counter.close(fd) end
  self.owners = {}
end

return buffers
