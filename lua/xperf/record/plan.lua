---From the options to the events to open, with their attrs complete.
local counter = require("xperf.core.counter")
local fail = require("xperf.fail")
local parse = require("xperf.event").parse
local pmus = require("xperf.event.pmu")
local refuse_idle_flags = require("xperf.record.idle_flags")
local sampling = require("xperf.record.sampling")

local READ = counter.READ

---@class xperf.Event
---@field carrier? boolean It takes no samples, and only carries the records about tasks and maps.

---@class xperf.RecordPlan
---@field events xperf.Event[]
---@field tracker xperf.Event The one that carries the records about tasks and maps.
---@field identified boolean Records carry their event's id.
---@field collapses_ids boolean A thread may get an event twice while the recorder attaches.
---@field unwinds boolean Some event's stacks are unwound while recording.
---@field tunes_runtimes boolean Runtime modules may change the settings of the command's processes.
---@field wall? xperf.Event The one that accounts for threads' time.
---@field clock integer
---@field probes? xperf.RunningProbes

local plan = {}

local CLOCKS = {
  realtime = 0, real = 0, monotonic = 1, mono = 1, monotonic_raw = 4, raw = 4, boottime = 7, boot = 7, tai = 11,
}
local LAYOUT = {
  "sample_type", "branch_sample_type", "sample_regs_user", "sample_stack_user", "sample_regs_intr",
  "exclude_callchain_kernel",
}
local NO_PMU = "this machine has no hardware counters, so cpu-clock was sampled in place of cycles"

---JITs stamp their dumps with the monotonic clock, so that is the default.
---@param typed? string
---@return integer
local function clock_of(typed)
  local name = (typed or "monotonic"):lower():gsub("^clock_", "")
  for known, id in pairs(CLOCKS) do
    if name == known or name == tostring(id) then return id end
  end
  return fail("-k: %s", require("xperf.suggest").unknown("clock", typed, CLOCKS))
end

---@param event xperf.Event
---@param note fun(kind: string, message: string)
---@return boolean replaced
function plan.fall_back_to_clock(event, note)
  if event.base ~= "cycles" or event.attr.branch_sample_type then return false end
  local levels = event.modifiers:gsub("[^ukh]", "")
  event.base, event.pmu, event.clock = "cpu-clock", "software", true
  event.name = event.settings.name or "cpu-clock" .. (levels ~= "" and ":" .. levels or "")
  event.attr.type, event.attr.config, event.attr.precise_ip, event.core, event.most_precise = 1, 0, nil, nil, nil
  note("fallback", #pmus.cores() == 0 and NO_PMU
    or "this machine cannot sample cycles, so cpu-clock was sampled instead")
  return true
end

---@param options table<string, any>
---@param target xperf.Target
---@return xperf.Event[]
local function chosen_events(options, target)
  local events = options.events or parse(options.event or options.wall and "wall" or "cycles:P")
  if options.wall and options.event then table.insert(events, 1, parse("wall")[1]) end
  if options.off_cpu then table.insert(events, parse("offcpu-time")[1]) end
  if #pmus.cores() > 1 then events = require("xperf.event.core_types").on_cpus(events, target:cpus()) end
  for _, event in ipairs(events) do
    if event.tool then fail("%s cannot be sampled; 'xperf stat' measures it", event.name) end
    if event.retire_latency then fail("%s: :R is for 'xperf stat'; here -W records latencies", event.name) end
    if event.expanded then event.name = event.qualified end
    if not event.modifiers:find("[ukh]") then
      event.attr.exclude_kernel, event.attr.exclude_user = options.all_user or nil, options.all_kernel or nil
      -- Branches of the hypervisor take the same right as the kernel's.
      event.attr.exclude_hv = options.all_user or options.all_kernel or nil
    end
  end
  require("xperf.event").attach_filters(events, options.filter)
  for _, event in ipairs(options.exclude_perf and events or {}) do
    -- By name, since the thread that writes the file has no id yet.
    local others = ('COMM != "%s"'):format(assert(require("xperf.core.system").read_file("/proc/self/comm")):sub(1, -2))
    if event.tracepoint and not event.probe then
      event.filter = event.filter and ("(%s) && %s"):format(event.filter, others) or others
    end
  end
  require("xperf.event.target").assign_cgroups(events, options.cgroup)
  return events
end

---@param events xperf.Event[] With their samples' fields chosen.
local function add_auxiliaries(events)
  for i = #events, 1, -1 do
    local added = events[i].core and sampling.has(events[i].attr, "data_src")
      and require("xperf.event.scheduling").add_auxiliary(events[i], parse)
    if added then table.insert(events, i, added) end
  end
end

---@param event xperf.Event
---@param options table<string, any>
---@return boolean
local function inherits(event, options)
  local settings = event.settings
  if settings.inherit then return settings.inherit ~= 0 end
  return not (options.no_inherit or settings["no-inherit"] == 1)
end

---The first event carries the records about tasks and maps if it is on wherever and whenever they are needed.
---@param events xperf.Event[]
---@param options table<string, any>
---@param target xperf.Target
---@return xperf.Event
local function choose_tracker(events, options, target)
  local first = events[1]
  if not (target.kind == "cpus" or target.chosen_cpus or options.overwrite or options.control
    or (options.delay or 0) ~= 0 or first.cpus or first.system_wide or first.on_cpus
    or first.core and first.group
    or first.settings["no-inherit"] or first.settings.inherit or first.sample_read) then
    return first
  end
  local carrier = parse("dummy:u")[1]
  carrier.carrier, carrier.attr.sample_period = true, 1
  for _, event in ipairs(events) do
    if inherits(event, options) then carrier.settings.inherit = 1 end -- or its children would have no names
  end
  events[#events + 1] = carrier
  return carrier
end

---@param self xperf.RecordPlan
---@param options table<string, any>
local function configure_tracker(self, options)
  local attr = self.tracker.attr
  for flag in ("mmap mmap2 build_id comm comm_exec task ksymbol"):gmatch("%S+") do attr[flag] = true end
  attr.context_switch, attr.cgroup, attr.mmap_data = options.switch_events, options.all_cgroups, options.data
  if self.wall and self.wall.wall == "all" then attr.mmap_data = true end -- for the names of locks
  -- perf's unwinder finds a binary's tables through its data mappings.
  for _, event in ipairs(self.events) do
    if event.attr.sample_stack_user and not event.unwinds then attr.mmap_data = true end
  end
end

---@param events xperf.Event[] With their rates chosen.
---@param options table<string, any>
---@param target xperf.Target
---@return xperf.RunningProbes?
local function start_probes(events, options, target)
  local any = false
  for _, event in ipairs(events) do any = any or event.probe ~= nil end
  if not any then return nil end
  local probes = require("xperf.probe").start_all(events, target, function(event)
    return { inherit = inherits(event.leader or event, options), sampled = true, period = event.attr.sample_period }
  end)
  for _, event in ipairs(events) do
    if event.on_cpus then sampling.fix_period(event.attr) end
  end
  return probes
end

---@param self xperf.RecordPlan
---@param event xperf.Event
---@param options table<string, any>
---@param target xperf.Target
local function configure_collection(self, event, options, target)
  local attr, leader = event.attr, event.leader or event
  local on_tasks = target.kind ~= "cpus" and not event.system_wide and not event.on_cpus
  sampling.add(attr, "ip", "tid", "time")
  if self.identified then sampling.add(attr, "identifier") end
  if event.pmu == "tracepoint" or event.probe then sampling.add(attr, "raw") end
  if not on_tasks or self.collapses_ids or target.chosen_cpus or options.switch_events
    or options.sample_cpu or self.wall or event.pmu == "tracepoint" or event.probe then
    sampling.add(attr, "cpu")
  end
  if leader.sample_read then sampling.add(attr, "read") end
  attr.read_format = READ.id + READ.lost + (leader.sample_read and event.group and READ.group or 0)
  attr.sample_id_all, attr.use_clockid, attr.clockid = true, true, self.clock
  attr.inherit = on_tasks and inherits(leader, options)
  attr.write_backward = options.overwrite and not event.carrier and not self.unwinds
  attr.disabled = leader == event
  attr.enable_on_exec = attr.disabled and on_tasks and target.kind == "command"
    and (event.carrier or (options.delay or 0) == 0)
end

---@param options table<string, any> `record`'s; `events`, already parsed, may stand in for `event`.
---@param target xperf.Target
---@param note fun(kind: string, message: string)
---@return xperf.RecordPlan
function plan.new(options, target, note)
  if options.freq and options.count then fail("-F and -c both set how often to sample; choose one") end
  if options.all_user and options.all_kernel then fail("--all-user and --all-kernel leave nothing; choose one") end
  local events, reads = chosen_events(options, target), false
  local wall = nil
  for _, event in ipairs(events) do
    if event.wall and wall then fail("%s and %s both record waits; choose one", wall.base, event.base) end
    if event.wall then wall = require("xperf.record.wall").prepare(event, options) end
    local leader = event.leader or event
    reads = reads or leader.sample_read or false
    if leader == event or not leader.sample_read then sampling.configure(event, options, note) end
    -- perf parses a member's values by the member's own layout.
    if leader ~= event and leader.sample_read then
      for _, name in ipairs(LAYOUT) do event.attr[name] = leader.attr[name] end
      event.unwinds = leader.unwinds
    end
  end
  refuse_idle_flags(options, target, events)
  add_auxiliaries(events)
  local clock, probes = clock_of(options.clockid), start_probes(events, options, target)
  local tracker = choose_tracker(events, options, target)
  local collapses = target.kind == "tasks" and not options.no_inherit and not reads
  local self = {
    events = events, tracker = tracker, collapses_ids = collapses,
    identified = #events > 1 or collapses or wall ~= nil, clock = clock, probes = probes, unwinds = false,
    wall = wall, tunes_runtimes = options.tune_runtimes and target.kind == "command" or false,
  }
  for _, event in ipairs(events) do self.unwinds = self.unwinds or event.unwinds or false end
  for _, event in ipairs(events) do configure_collection(self, event, options, target) end
  configure_tracker(self, options)
  return self
end

return plan
