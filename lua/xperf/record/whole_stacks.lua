---Sets a recording up for whole stacks: how each event's stack memory reaches the recorder, which unwinds it.
---
---Every such sample holds the registers and the top of its stack. The rest comes from the event's twin, a second
---counter whose samples hold the largest copy that the kernel makes, in rings of their own. If those overflow, the
---event's own samples stand in. An event that can have no twin holds the large copy itself.
local bit = require("bit")
local counter = require("xperf.core.counter")
local cut_stack_notes = require("xperf.samples.cut_stacks")
local maps = require("xperf.maps")
local numbers = require("xperf.core.numbers")
local sampling = require("xperf.record.sampling")
local unwinding = require("xperf.core.unwinding")

---@class xperf.Event
---@field twin? xperf.Event
---@field twin_of? xperf.Event

---@class xperf.WholeStacks
---@field stage xperf.Unwinding
---@field bytes_a_second number Of stack memory, on each CPU; 0 if it needs no rings of its own.
---@field package events xperf.Event[]
local WholeStacks = {}
WholeStacks.__index = WholeStacks

local whole_stacks = {}

-- The kernel shortens a copy to fit the record, but forgets the few fields that follow it.
local LARGEST_COPY = numbers.MOST_STACK_BYTES - 1280
local UNWOUND_MAX_STACK = 65534 -- see chain_end.h
local UNSTEADY_RATE = 20000
local TRACKING = "mmap mmap2 mmap_data build_id comm comm_exec task ksymbol context_switch cgroup"
local UNWINDING_FIELDS = bit.bor(numbers.SAMPLE.regs_user, numbers.SAMPLE.stack_user, numbers.SAMPLE.regs_intr)

---A twin of a hardware event takes a counter, which only the default event can be relied on to find.
---@param event xperf.Event
---@return boolean
local function can_have_twin(event)
  local is_plain = not event.group and not event.sample_read and not event.attr.branch_sample_type
  local is_software = event.pmu == "software" or event.pmu == "tracepoint" or event.probe ~= nil
  return is_plain and (is_software or event.base == "cycles")
end

---Only the twin is precise, since few of a PMU's counters can be.
---@param event xperf.Event
local function add_twin(event)
  event.twin = { twin_of = event, most_precise = event.most_precise, attr = { precise_ip = event.attr.precise_ip } }
  event.most_precise, event.attr.precise_ip = nil, nil
end

---@param plan xperf.RecordPlan
---@param recorder xperf.Recorder
---@return xperf.WholeStacks
function whole_stacks.new(plan, recorder)
  local stage = unwinding.new(recorder, { identified = plan.identified })
  local self = setmetatable({ stage = stage, events = plan.events, bytes_a_second = 0 }, WholeStacks)
  for _, event in ipairs(plan.events) do
    if event.unwinds and can_have_twin(event) then
      add_twin(event)
      self.bytes_a_second = self.bytes_a_second + LARGEST_COPY * (event.attr.sample_freq or UNSTEADY_RATE)
    elseif event.unwinds then
      event.attr.sample_stack_user = LARGEST_COPY
    end
  end
  return self
end

---The twin of an event that has just been opened, with all that had to be given up for that.
---@param event xperf.Event
---@return xperf.Event
function whole_stacks.twin_to_open(event)
  local twin = assert(event.twin)
  local precision = event.core and twin.attr.precise_ip or nil
  twin.most_precise = event.core and twin.most_precise or nil
  twin.attr = maps.merge(maps.copy(event.attr), { sample_stack_user = LARGEST_COPY, precise_ip = precision })
  for flag in TRACKING:gmatch("%S+") do twin.attr[flag] = nil end
  for name, value in pairs(event) do
    if twin[name] == nil and name ~= "twin" and name ~= "opened" then twin[name] = value end
  end
  return twin
end

---Describes the events and their counters to the engine.
---@param opened xperf.Attached[]
function WholeStacks:adopt(opened)
  local number_of = {}
  for _, event in ipairs(self.events) do
    local role = { unwinds = event.unwinds or false, max_frames = event.max_frames or 0, has_twin = event.twin ~= nil }
    number_of[event] = self.stage:add_event(event.attr, role)
    if event.twin then
      role.has_twin, role.is_twin = false, true
      number_of[event.twin] = self.stage:add_event(event.twin.attr, role)
    end
  end
  local last_id
  for _, entry in ipairs(opened) do
    local id = counter.id(entry.fd)
    -- A twin's counter is opened right after its event's.
    self.stage:add_counter(number_of[entry.event], id, entry.event.twin_of and last_id)
    last_id = id
  end
end

---Changes a copy of an event's attr to describe its samples as they are written.
---@param event xperf.Event
---@param attr xperf.Attr
function whole_stacks.describe(event, attr)
  if not sampling.has(attr, "stack_user") or not event.unwinds then return end
  attr.sample_type = bit.band(attr.sample_type, bit.bnot(UNWINDING_FIELDS))
  attr.sample_regs_user, attr.sample_stack_user, attr.sample_regs_intr = nil, nil, nil
  attr.sample_max_stack = UNWOUND_MAX_STACK
  attr.precise_ip = (event.twin or event).attr.precise_ip
end

---@return xperf.Note[]
function WholeStacks:notes()
  return cut_stack_notes(self.stage:totals())
end

return whole_stacks
