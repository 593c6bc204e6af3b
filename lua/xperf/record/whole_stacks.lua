---Sets a recording up for whole stacks: how each event's stack memory reaches the recorder, which unwinds it.
---
---Every such sample holds the registers and the top of its stack. The rest travels in rings of its own, so that if
---those overflow no sample is lost. It comes from a BPF program where one can be loaded. Otherwise it comes from the
---event's twin, a second counter whose samples hold the largest copy that the kernel makes. An event that can have
---neither holds the large copy itself.
local bit = require("bit")
local counter = require("xperf.core.counter")
local cut_stack_notes = require("xperf.samples.cut_stacks")
local fail = require("xperf.fail")
local loader = require("xperf.module.loader")
local maps = require("xperf.maps")
local numbers = require("xperf.core.numbers")
local sampling = require("xperf.record.sampling")
local search = require("xperf.module.search")
local stack_capture = require("xperf.core.stack_capture")
local system = require("xperf.core.system")
local targets = require("xperf.event.target")
local unwinding = require("xperf.core.unwinding")

---@class xperf.Event
---@field twin? xperf.Event
---@field twin_of? xperf.Event
---@field captures_stacks? boolean The BPF program that writes its samples calls `capture_stack`.

---@class xperf.WholeStacks
---@field stage xperf.Unwinding
---@field capture? xperf.StackCapture
---@field bytes_a_second number Of stack memory, on each CPU; 0 if it needs no rings of its own.
---@field package events xperf.Event[]
---@field package points table<xperf.Event, xperf.CapturePoint> Where `capture` is attached.
---@field package hooks integer[] The counters that it hangs on, for tracepoints.
local WholeStacks = {}
WholeStacks.__index = WholeStacks

local whole_stacks = {}

-- The kernel shortens a copy to fit the record, but forgets the few fields that follow it.
local LARGEST_COPY = numbers.MOST_STACK_BYTES - 1280
local UNWOUND_MAX_STACK = 65534 -- see chain_end.h
-- For sizing buffers: the live part of a stack, and how often an event with no set frequency fires.
local USUAL_STACK_BYTES, UNSTEADY_RATE = 16384, 20000
local TRACKING = "mmap mmap2 mmap_data build_id comm comm_exec task ksymbol context_switch cgroup"
local UNWINDING_FIELDS = bit.bor(numbers.SAMPLE.regs_user, numbers.SAMPLE.stack_user, numbers.SAMPLE.regs_intr)

---A twin of a hardware event takes a counter, which only the default event can be relied on to find.
---@param event xperf.Event
---@return boolean
local function can_have_twin(event)
  local is_plain = not event.group and not event.sample_read and not event.attr.branch_sample_type
  local is_software = event.pmu == "software" or event.pmu == "tracepoint" or event.probe ~= nil
  return is_plain and not event.on_cpus and (is_software or event.base == "cycles")
end

---Only the twin is precise, since few of a PMU's counters can be.
---@param event xperf.Event
local function add_twin(event)
  local twin = { twin_of = event, most_precise = event.most_precise, attr = { precise_ip = event.attr.precise_ip } }
  event.twin = twin --[[@as xperf.Event]] -- `twin_to_open` gives it the rest
  event.most_precise, event.attr.precise_ip = nil, nil
end

---@param event xperf.Event
---@return xperf.CapturePoint? point Nothing if a program writes its samples, or it has none of its own.
local function capture_point(event)
  local is_only_read = event.leader and event.leader ~= event and event.leader.sample_read
  if not event.unwinds or is_only_read or event.on_cpus or event.base == "bpf-output" then return nil end
  if event.probe then return "probe" end
  if event.pmu ~= "tracepoint" then return "sample" end
  local format = event.tracepoint and require("xperf.core.tracefs").format(event.tracepoint) or ""
  return format:find("__probe_") and "probe" or "tracepoint"
end

---The tasks whose stacks are copied at tracepoints and probes, which fire for every task.
---@param points table<xperf.Event, xperf.CapturePoint>
---@param target xperf.Target
---@param inherit boolean
---@return xperf.BpfTarget
local function traced_tasks(points, target, inherit)
  local cgroups, tids = {}, {}
  for event, point in pairs(points) do
    if point ~= "sample" then cgroups[event.cgroup or ""] = true end
  end
  local cgroup = next(cgroups)
  if not cgroup then return {} end
  if target.kind == "cpus" then
    local is_shared = cgroup ~= "" and not next(cgroups, cgroup)
    return { cgroup_id = is_shared and targets.cgroup_id(cgroup) or nil }
  end
  for i, task in ipairs(target:threads()) do tids[i] = task.tid end
  return { tids = tids, pids = inherit and target.pids or nil, inherit = inherit }
end

---@package
---@param target xperf.Target
---@param inherit boolean
function WholeStacks:load_capture(target, inherit)
  local points, kinds, wanted = {}, {}, false
  for _, event in ipairs(self.events) do
    points[event] = capture_point(event)
    wanted = wanted or points[event] ~= nil or event.unwinds and event.captures_stacks or false
  end
  for _, point in pairs(points) do kinds[point] = true end
  self.capture = wanted and stack_capture.of(target) or nil
  self.points = self.capture and points or {}
  if not self.capture then return end
  self.capture:serve(self.stage)
  -- A kernel may take the one kind of program and refuse the others.
  if not self.capture:trace(kinds, traced_tasks(points, target, inherit)) then return end
  for event, point in pairs(points) do points[event] = point == "sample" and point or nil end
end

---@package
---@param event xperf.Event
---@return boolean
function WholeStacks:has_pieces(event)
  return self.points[event] ~= nil or self.capture ~= nil and event.captures_stacks or false
end

---Each runtime module is checked now, and is asked no more until a binary that exports its symbol is mapped.
---@param stage xperf.Unwinding
local function add_runtimes(stage)
  for _, file in ipairs(search.list("runtimes")) do
    local runtime = require("xperf.runtime.module").compile(loader.read_found(file, "runtimes"))
    stage:add_runtime(file.name, runtime.exports, file.path)
  end
end

---@param plan xperf.RecordPlan
---@param recorder xperf.Recorder
---@param target xperf.Target
---@param inherit boolean
---@return xperf.WholeStacks
function whole_stacks.new(plan, recorder, target, inherit)
  local stage = unwinding.new(recorder, { identified = plan.identified })
  local self = setmetatable({ stage = stage, events = plan.events, bytes_a_second = 0, hooks = {} }, WholeStacks)
  add_runtimes(stage)
  if plan.tunes_runtimes then stage:allow_tuning() end
  self:load_capture(target, inherit)
  for _, event in ipairs(plan.events) do
    local has_pieces = self:has_pieces(event.leader and event.leader.sample_read and event.leader or event)
    if event.unwinds and (has_pieces or can_have_twin(event)) then
      if not has_pieces then add_twin(event) end
      local bytes = has_pieces and USUAL_STACK_BYTES or LARGEST_COPY
      self.bytes_a_second = self.bytes_a_second + bytes * (event.attr.sample_freq or UNSTEADY_RATE)
    elseif event.unwinds then
      event.attr.sample_stack_user = LARGEST_COPY
    end
  end
  return self
end

---@return xperf.Event? event What owns the rings for stack memory, if BPF programs write to them.
function WholeStacks:output_event()
  if not self.capture then return nil end
  local event = require("xperf.event").parse("bpf-output")[1]
  event.attr.sample_period = 1
  sampling.add(event.attr, "identifier", "tid", "time", "raw")
  return event
end

---@param fd integer
---@param pages integer
---@param cpu integer
---@return string? problem
function WholeStacks:add_ring(fd, pages, cpu)
  if self.capture then self.capture:set_ring(cpu, fd) end
  return self.stage:add_ring(fd, pages, cpu)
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

---A program serves a whole tracepoint, and the kernel detaches it as soon as any inherited copy of its counter ends.
---So it hangs on a counter of its own, which no task inherits.
---@package
---@param event xperf.Event
---@return integer fd
function WholeStacks:open_hook(event)
  -- A uprobe is set in each task that has a counter of it, unless that waits for an exec.
  local is_own_probe = event.probe and event.probe.kind ~= "tracepoint"
  local place = { pid = is_own_probe and require("xperf.probe.definitions").guardian() or 0 }
  local attr = { type = event.attr.type, config = event.attr.config, disabled = true, enable_on_exec = true }
  local fd, code = counter.open(attr, place)
  table.insert(self.hooks, fd or fail("cannot open %s to copy its stacks: %s", event.name,
    system.error_text(code --[[@as integer]])))
  return fd --[[@as integer]]
end

---@private
---@param opened xperf.Attached[]
function WholeStacks:attach_capture(opened)
  local hooked = {}
  for _, entry in ipairs(opened) do
    local event, point = entry.event, self.points[entry.event]
    if point == "sample" then
      self.capture:attach(point, entry.fd)
    elseif point and not hooked[event] then
      hooked[event] = true
      self.capture:attach(point, self:open_hook(event))
    end
  end
end

---Describes the events and their counters to the engine.
---@param opened xperf.Attached[]
function WholeStacks:adopt(opened)
  self:attach_capture(opened)
  local number_of = {}
  for _, event in ipairs(self.events) do
    local role = {
      unwinds = event.unwinds or false, max_frames = event.max_frames or 0, has_twin = event.twin ~= nil,
      has_pieces = self:has_pieces(event),
    }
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

---@param is_read boolean A reader of the recording gives the notes on cut stacks.
---@return xperf.Note[]
function WholeStacks:notes(is_read)
  local notes = is_read and {} or cut_stack_notes(self.stage:totals())
  for _, message in ipairs(self.stage:runtime_notes()) do
    notes[#notes + 1] = { kind = "runtime", message = message }
  end
  return notes
end

---For when the recorder has been closed.
function WholeStacks:close()
  while self.hooks[1] do counter.close(table.remove(self.hooks)) end
  if self.capture then self.capture:close() end
end

return whole_stacks
