---Probes: on functions, on USDT notes, and on tracepoints with arguments to fetch.
---
---A probe is parsed with its event. `resolve` finds its places once the target is known, and `start` sets it in the
---kernel. After that its event opens as a tracepoint does, and has a format like one.
local arguments = require("xperf.event.arguments")
local counter = require("xperf.core.counter")
local definitions = require("xperf.probe.definitions")
local fail = require("xperf.fail")
local fetcher = require("xperf.core.fetcher")
local layout = require("xperf.probe.layout")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local notes = require("xperf.probe.notes")
local open = require("xperf.event.open")
local places = require("xperf.probe.places")
local plan = require("xperf.probe.plan")
local system = require("xperf.core.system")
local targets = require("xperf.event.target")
local tracefs = require("xperf.core.tracefs")

local TYPE = require("xperf.core.numbers").EVENT
local DUMMY, BPF_OUTPUT, MOST_LISTINGS = 9, 10, 4

local probes = {}

---@class xperf.Event
---@field resolved? xperf.ResolvedProbe
---@field layout? xperf.ProbeLayout
---@field tracepoint_format? xperf.Tracepoint Of a probe's payload.
---@field running? xperf.RunningProbe
---@field on_cpus? boolean A program in the kernel writes its samples, to a counter on each CPU.

---@class xperf.ProbeOptions
---@field inherit? boolean
---@field on_exec? boolean The target is a held command, and counts from its exec on. That is the default for one.
---@field sampled? boolean
---@field summed? boolean The caller gives the payloads to a program of its own, with `add_program`.
---@field period? integer

---@class xperf.RunningProbe
---@field records_fd? integer
---@field applies_filter? boolean So the kernel is not to be given the event's.
---@field package event xperf.Event
---@field package id? integer Of the tracepoint that it fires.
---@field package fetcher? xperf.Fetcher
---@field package fds integer[]
---@field package remarks xperf.Note[]
local Running = {}
Running.__index = Running

---@param event xperf.Event
---@return string # As perf needs a tracepoint to be named.
local function format_name(event)
  local probe = assert(event.probe)
  if probe.kind == "tracepoint" then return probe.symbol end
  return probe.kind .. ":" .. probe.symbol:gsub("[^%w_]+", "_"):gsub("^%d", "_%0")
    .. (probe.is_return and "__return" or "")
end

---Finds a probe's places and fields, or raises. It sets nothing in the kernel.
---@param event xperf.Event
---@param where? xperf.FileScope
function probes.resolve(event, where)
  if event.resolved then return end
  if not tracefs.find() and system.user_id() ~= 0 then fail("%s: probes need root; use sudo", event.name) end
  local ok, resolved = pcall(places.resolve, event.probe, where or {})
  if not ok then fail("%s: %s", event.name, resolved) end
  event.resolved, event.layout = resolved, layout.fetched(format_name(event), resolved.fields, resolved.tracepoint)
  event.tracepoint_format = tracefs.describe(event.layout.id)
end

---Has an event fetch another probe's arguments too, apart from those whose names it has.
---@param event xperf.Event
---@param other xperf.Probe
function probes.add_arguments(event, other)
  local probe, taken = maps.copy(event.probe or other), {}
  probe.arguments = lists.copy(probe.arguments)
  for _, argument in ipairs(probe.arguments) do taken[argument.name] = true end
  for _, argument in ipairs(other.arguments) do
    if not taken[argument.name] then probe.arguments[#probe.arguments + 1], event.resolved = argument, nil end
  end
  event.probe = probe
end

---Opens the probe's tracepoint to hold it, not to count.
---@private
---@param place xperf.CounterPlace
---@param attr xperf.Attr
---@return integer? fd Nothing if the thread has ended.
function Running:hold(place, attr)
  local holder =
    { name = self.event.name, pmu = self.event.pmu, probe = self.event.probe, modifiers = "", settings = {},
    attr = { type = TYPE.tracepoint, config = self.id, disabled = true } } --[[@as any]]
  local fd, failure = open.counter(holder, place, attr)
  if failure and failure.kind ~= "gone" then fail("%s", failure.message) end
  self.fds[#self.fds + 1] = fd
  return fd
end

---A counter for a program to hang on. It is on a task that waits for an exec which never comes, so it sets no
---breakpoint.
---@private
---@return integer?
function Running:hook()
  if not self.id then return nil end
  return self:hold({ pid = self.event.probe.kind == "tracepoint" and 0 or definitions.guardian() },
    { enable_on_exec = true })
end

-- At a context switch the kernel may exchange the inherited counters of related tasks. When one of them then ends, the
-- other loses its breakpoints. A counter that is read with each sample stops such exchanges, from Linux 6.12 on.
local NEVER_EXCHANGED = { inherit = true, sample_type = counter.SAMPLE.read + counter.SAMPLE.tid }

---Whether breakpoints can be kept to the target. If not they are set in every process, and other tasks' hits are
---ignored.
---@param event xperf.Event
---@param target xperf.Target
---@param options xperf.ProbeOptions
---@return boolean
local function can_confine(event, target, options)
  if target.kind == "cpus" or event.system_wide then return false end
  if not options.inherit then return true end
  local fd = counter.open(maps.merge({ type = TYPE.software, config = DUMMY }, NEVER_EXCHANGED), { pid = 0 })
  if fd then counter.close(fd) end
  return fd ~= nil
end

---The kernel sets a uprobe's breakpoints in each process that has a counter of it.
---@private
---@param target xperf.Target
---@param options xperf.ProbeOptions
function Running:set_breakpoints(target, options)
  if not self.event.resolved.places[1].file then return end
  if not can_confine(self.event, target, options) then
    self:hold({ cpu = target:cpus()[1] }, {})
    return
  end
  local attr = maps.merge({ enable_on_exec = options.on_exec }, options.inherit and NEVER_EXCHANGED or nil)
  local seen = {}
  for _ = 1, target.kind == "command" and 1 or MOST_LISTINGS do
    local before = #self.fds
    for _, task in ipairs(target:threads()) do
      if not seen[task.tid] then self:hold({ pid = task.tid }, attr) end
      seen[task.tid] = true
    end
    if #self.fds == before then return end
  end
end

---@param event xperf.Event
---@param target xperf.Target
---@param options xperf.ProbeOptions
---@return xperf.BpfTarget
local function tasks_of(event, target, options)
  if target.kind == "cpus" or event.system_wide then
    return { cgroup_id = event.cgroup and targets.cgroup_id(event.cgroup) or nil }
  end
  -- The kernel already keeps other processes from a uprobe's programs.
  local is_uprobe = event.resolved.places[1].file ~= nil
  if is_uprobe and options.inherit and target.tids and not target.tids[1] and can_confine(event, target, options) then
    return {}
  end
  local tids = {}
  for i, task in ipairs(target:threads()) do
    tids[i] = task.tid ~= 0 and task.tid or tonumber(assert(system.real_path("/proc/thread-self")):match("%d+$"))
  end
  return {
    tids = tids, pids = options.inherit and target.pids or nil, inherit = options.inherit, from_exec = options.on_exec,
  }
end

---@param event xperf.Event
---@param probed xperf.ProbePlace[]
---@param fields? xperf.FetchedField[] For the kernel to fetch.
---@return integer id
local function define(event, probed, fields)
  local probe, sites = assert(event.probe), {}
  for i, place in ipairs(probed) do
    local texts = {}
    for j, field in ipairs(fields or {}) do
      texts[j] = field.name .. "=" .. definitions.fetch_text(field, place.values[j], place.offset)
    end
    local offset = ("0x%x"):format(place.offset) .. (place.semaphore and ("(0x%x)"):format(place.semaphore) or "")
    sites[i] = { path = place.file and place.file.path, place = place.file and offset or probe.symbol,
      arguments = table.concat(texts, " ") }
  end
  local kind = probe.kind == "kprobe" and "kprobe" or "uprobe"
  if not definitions.supports(kind) then fail("this kernel has no uprobes (CONFIG_UPROBE_EVENTS)") end
  return definitions.add(kind, kind == "kprobe" and probe.is_return, sites)
end

---Numbers in registers need no program.
---@param resolved xperf.ResolvedProbe
---@return boolean
local function kernel_can_fetch(resolved)
  for _, place in ipairs(resolved.places) do
    for i, field in ipairs(resolved.fields) do
      local text = field.fetch == "number" and not place.is_jump
        and definitions.fetch_text(field, place.values[i], place.offset)
      if not text or text:find("[(@]") then return false end
    end
  end
  return true
end

---Without BPF nothing can be decided at a hit, so a call ends at any jump that always leaves the function.
---@private
---@param problem string
---@return xperf.ProbePlace[]
function Running:unconditional_places(problem)
  local event, kept = self.event, {}
  for _, place in ipairs(event.resolved.places) do
    local is_exit = event.probe.is_return and not place.is_followed and not place.is_conditional
    kept[#kept + 1] = (is_exit or not event.probe.is_return and place.role ~= "marks") and place or nil
  end
  if plan.is_conditional(event.resolved) then
    local effect = event.probe.is_return and "a call that ends in a tail call is timed only up to that jump, or missed"
      or "each turn of the loop at the function's start counts as a call"
    table.insert(self.remarks, { kind = "fallback",
      message = ("%s: %s, since %s"):format(event.name, effect, problem) })
  end
  return kept
end

---Sets the probe as a plain tracepoint, for which the kernel fetches what it can.
---@private
---@param problem? string Why BPF is not used, if it would have been.
---@param with_fields? boolean
function Running:start_plain(problem, with_fields)
  local event, resolved = self.event, assert(self.event.resolved)
  local probed = problem and self:unconditional_places(problem) or resolved.places
  local fields = {}
  for i, field in ipairs(with_fields and resolved.fields or {}) do
    fields[i] = maps.copy(field)
    for _, place in ipairs(probed) do
      if not definitions.fetch_text(field, place.values[i], place.offset) then
        fail("its field %s needs BPF, but %s", field.name, problem)
      end
    end
  end
  self.id = define(event, probed, fields)
  local addresses = event.probe.kind == "kprobe" and event.probe.is_return and 2 or 1
  event.format_id = layout.defined(format_name(event), fields, addresses, self.id)
  event.tracepoint_format = tracefs.describe(event.format_id)
  event.attr.type, event.attr.config = TYPE.tracepoint, self.id
  self:hook()
end

---@package
---@param target xperf.Target
---@param options xperf.ProbeOptions
function Running:start(target, options)
  local event, resolved = self.event, assert(self.event.resolved)
  local is_private = resolved.source == "registers"
  local wants_fields = options.sampled or event.filter ~= nil
  local fetches = options.summed or event.settings.weight
    or options.sampled and not (is_private and kernel_can_fetch(resolved))
  if not fetches and resolved.source == "tracepoint" then return end
  if not fetches and not is_private then
    fail("this kernel has no kprobes, so a kernel function can be recorded or hooked, but not just counted")
  end
  local problem
  if fetches or plan.is_conditional(resolved) or wants_fields and not kernel_can_fetch(resolved) then
    local made, keyed, name = plan.of(event, not fetches, options)
    local stacks = fetches and event.unwinds and require("xperf.core.stack_capture").of(target) or nil
    self.fetcher, problem = fetcher.load(made, keyed, name, tasks_of(event, target, options), stacks)
    event.captures_stacks = self.fetcher and stacks and true
  end
  if problem and (options.summed or event.settings.weight or not is_private) then
    fail(resolved.source:find("^function") and "this kernel has no kprobes, and fentry cannot stand in: %s"
      or "its arguments need BPF, but %s", problem)
  end
  self.applies_filter = self.fetcher ~= nil
  if not fetches or problem then
    self:start_plain(problem, wants_fields and (options.sampled or not self.fetcher))
    if self.fetcher then
      self.fetcher:attach(self.fds[1])
      self.fetcher:start()
    end
    self:set_breakpoints(target, options)
    return
  end
  if event.group and #event.group.members > 1 then fail("a probe with arguments cannot be in a group") end
  self.id = is_private and define(event, resolved.places) or resolved.tracepoint and resolved.tracepoint.id
  self.records_fd, event.format_id, event.on_cpus = self.fetcher.records_fd, event.layout.id, true
  event.attr.type, event.attr.config = TYPE.software, BPF_OUTPUT
  self.fetcher:attach(self:hook())
  self:set_breakpoints(target, options)
  if not options.summed then self.fetcher:start(self:hook()) end
end

---Has a program take each payload. See engine/probes/record.bpf.h.
---@param program integer Its descriptor.
function Running:add_program(program)
  if not self.id then fail("a kernel function's hits cannot be summed through fentry") end
  self.fetcher:start(self:hook(), program)
end

---@param cpu integer
---@param fd integer The event's counter on that CPU.
function Running:set_output(cpu, fd)
  self.fetcher:set_output(cpu, fd)
end

---@return xperf.Note[]
function Running:notes()
  local all = { unpack(self.remarks) }
  for _, note in ipairs(self.fetcher and notes(self.event.name, self.fetcher:totals()) or {}) do
    all[#all + 1] = note
  end
  return all
end

---Takes the probe out of the target, once its event's counters are closed too.
function Running:close()
  for i = #self.fds, 1, -1 do counter.close(self.fds[i]) end
  if self.fetcher then self.fetcher:close() end
  self.fds, self.fetcher, self.event.running = {}, nil, nil
end

---Sets a probe. Start a function's return before its entry: where one instruction is both, the kernel runs the later
---probe first.
---@param event xperf.Event
---@param target xperf.Target
---@param options xperf.ProbeOptions
---@return xperf.RunningProbe
function probes.start(event, target, options)
  probes.resolve(event, target --[[@as xperf.FileScope]])
  local self = setmetatable({ event = event, fds = {}, remarks = {} }, Running)
  options = maps.merge({ on_exec = target.kind == "command" }, options)
  local ok, problem = pcall(self.start, self, target, options)
  if not ok then
    self:close()
    fail("%s: %s", event.name, problem)
  end
  event.running = self
  return self
end

---The probes among some events.
---@class xperf.RunningProbes
---@field [integer] xperf.RunningProbe
local All = {}
All.__index = All

---@return xperf.Note[]
function All:notes()
  local all = {}
  for _, running in ipairs(self) do lists.append(all, running:notes()) end
  return all
end

function All:close()
  for i = #self, 1, -1 do table.remove(self, i):close() end
end

---Gives the entry and the return of one function the field by which their samples are paired.
---@param events xperf.Event[]
local function add_frames(events)
  local function function_of(event) return event.probe.name:gsub("retprobe:", "probe:", 1) end
  for _, exit in ipairs(events) do
    for _, entry in ipairs(exit.probe.is_return and not exit.group and events or {}) do
      if not entry.probe.is_return and not entry.group and function_of(entry) == function_of(exit) then
        local frame = maps.merge(maps.copy(exit.probe), { arguments = arguments.parse("frame=$frame") })
        probes.add_arguments(entry, frame)
        probes.add_arguments(exit, frame)
      end
    end
  end
end

---Starts the probes among some events. None is set unless all can be resolved.
---@param events xperf.Event[]
---@param target xperf.Target
---@param options_of fun(event: xperf.Event): xperf.ProbeOptions
---@return xperf.RunningProbes
function probes.start_all(events, target, options_of)
  local all, ordered, sampled = setmetatable({}, All), {}, {}
  for _, event in ipairs(events) do
    if event.probe then table.insert(ordered, event.probe.is_return and 1 or #ordered + 1, event) end
    sampled[#sampled + 1] = event.probe and options_of(event).sampled and event or nil
  end
  add_frames(sampled)
  for _, event in ipairs(ordered) do probes.resolve(event, target --[[@as xperf.FileScope]]) end
  for i, event in ipairs(ordered) do
    local ok, running = pcall(probes.start, event, target, options_of(event))
    if not ok then
      all:close()
      error(running, 0)
    end
    all[i] = running
  end
  return all
end

return probes
