---A recording in progress: its target, its counters, and the engine's thread that writes them out.
local buffers = require("xperf.record.buffers")
local core = require("xperf.core.recorder")
local counter = require("xperf.core.counter")
local coverage = require("xperf.event.coverage")
local deaths = require("xperf.event.deaths")
local descriptor = require("xperf.core.descriptor")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local processes = require("xperf.event.processes")
local stand_ins = require("xperf.record.stand_ins")
local system = require("xperf.core.system")
local targets = require("xperf.event.target")
local bit = require("bit")

---@class xperf.Recording
---@field options table<string, any>
---@field target xperf.Target
---@field plan xperf.RecordPlan
---@field recorder xperf.Recorder
---@field writer xperf.Writer
---@field notes xperf.Note[]
---@field live? boolean It is read as it is made, so its reader gives the notes on its stacks.
---@field stacks? xperf.WholeStacks
---@field package check_deaths fun(): xperf.Note[]
---@field package wall? xperf.Wall
---@field package buffers xperf.Buffers
---@field package ids table<xperf.Event, integer[]>
---@field package early integer[] Counters to enable before the existing tasks are listed.
---@field package late integer[] Those to enable once the recorder runs.
local Recording = {}
Recording.__index = Recording

local recording = {}

local INTERRUPTED = "interrupted before the recording began"
-- Even a file has short rounds, since a killed recorder loses the last one.
local LIVE_ROUND_MS, FILE_ROUND_MS, STALL_NS = 25, 50, 5e8

---Adds a quality note, once.
---@param kind string
---@param message string
function Recording:note(kind, message)
  for _, note in ipairs(self.notes) do
    if note.message == message then return end
  end
  table.insert(self.notes, { kind = kind, message = message })
end

---Where a counter's reading has its own number of lost records.
---@param event xperf.Event
---@return integer
local function lost_index(event)
  local format = event.attr.read_format --[[@as integer]]
  if bit.band(format, counter.READ.lost) == 0 or event.attr.write_backward or event.twin_of then return 0 end
  if bit.band(format, counter.READ.group) == 0 then return 2 end
  return event.leader == event and 3 or 0
end

---Hands the counters to the recorder.
---@private
---@param opened xperf.Attached[]
function Recording:adopt(opened)
  local first_ids, unwatched = {}, {}
  local stood_in = maps.memo(function() return {} end)
  stand_ins.choose(self.plan)
  for _, tid in ipairs(self.target.tids) do unwatched[tid] = true end
  for _, entry in ipairs(opened) do
    local event, id = entry.event, counter.id(entry.fd)
    first_ids[event], self.ids[event] = first_ids[event] or {}, self.ids[event] or {}
    local first = self.plan.collapses_ids and first_ids[event][entry.cpu] or id
    first_ids[event][entry.cpu] = first
    if first == id then table.insert(self.ids[event], id) end
    self.recorder:add_counter({
      fd = entry.fd, id = id, first_id = first, lost_index = lost_index(event), tracks = event.carrier or false,
      leads = (event.leader or event) == event, has_stand_in = event.has_stand_ins or false,
      sample_type = event.attr.sample_type, read_format = event.attr.read_format,
      inherited = event.attr.inherit or false,
    })
    self.buffers:connect(entry.fd, event, entry.cpu)
    if event.has_stand_ins and not stood_in[event][entry.cpu] then
      stood_in[event][entry.cpu] = true
      stand_ins.add(self, event, entry.cpu, id, self.buffers.pages)
    end
    if event.attr.disabled and not event.attr.enable_on_exec then
      table.insert(event == self.plan.tracker and self.early or self.late, entry.fd)
    end
    if event == self.plan.tracker then
      if entry.tid then self.recorder:follow(entry.tid) end
      if unwatched[entry.tid or -1] then
        unwatched[entry.tid] = nil
        self.recorder:watch(entry.fd, "counter")
      end
    end
  end
end

---@private
---@param live? boolean
function Recording:open(live)
  local options, target = self.options, self.target
  local function note(kind, message) self:note(kind, message) end
  self.plan = require("xperf.record.plan").new(options, target, note)
  self.recorder = core.new({
    identified = self.plan.identified, collapses_ids = self.plan.collapses_ids,
    starts_disabled = (options.delay or 0) ~= 0,
    rewrites_readings = options.switch_output ~= nil or options.overwrite or false,
    round_ms = live and LIVE_ROUND_MS or FILE_ROUND_MS,
    enable_after_ms = math.min(math.max(options.delay or 0, 0), 2 ^ 31),
  })
  -- Raised before the counters take every descriptor, since /proc has yet to be read.
  if target.kind ~= "command" then counter.raise_file_limit() end
  self.check_deaths = deaths.watch(target)
  local children = not options.no_inherit and target:unmeasured_children()
  if children then note(children.kind, children.message) end
  if self.plan.unwinds then
    self.stacks = require("xperf.record.whole_stacks").new(self.plan, self.recorder, target, not options.no_inherit)
  end
  self.wall = self.plan.wall and require("xperf.record.wall").new(self, self.plan.wall)
  local opened = require("xperf.record.attach").open(self.plan, target, note)
  local cpus, seen = {}, {}
  for _, entry in ipairs(opened) do
    if not seen[entry.cpu] then seen[entry.cpu], cpus[#cpus + 1] = true, entry.cpu end
  end
  self.buffers = buffers.map(self.recorder, self.plan, options, cpus, self.stacks)
  if self.stacks then self.stacks:adopt(opened) end
  self:adopt(opened)
  for _, fd in ipairs(target:descriptors()) do
    self.recorder:watch(fd, target.workload and fd == target.workload.fd and "command" or "process")
  end
  for _, event in ipairs(self.plan.events) do
    if event.restricted and not event.wall then
      event.name = event.name .. (event.name:find("[:/]%a*$") and not event.tracepoint and "u" or ":u")
      note("restricted", require("xperf.event.open").restriction())
    end
  end
end

---@private
---@param first boolean Nothing has been recorded yet.
---@return integer[] pids The processes that the recording's samples may come from.
function Recording:processes(first)
  if self.target.kind == "cpus" then return processes.all() end
  return first and self.target.kind == "command" and {} or targets.processes_of(self.recorder:followed())
end

---Begins an output with the events, the machine, and all that is running now.
---@param writer xperf.Writer
function Recording:describe(writer)
  local events, in_kernel, first = self.plan.events, false, not self.writer
  if self.options.store_symbols then writer:expect_symbols() end
  for _, event in ipairs(events) do
    local attr = {}
    for name, value in pairs(event.attr) do attr[name] = name ~= "write_backward" and value or nil end
    if self.stacks then require("xperf.record.whole_stacks").describe(event, attr) end
    if event.format_id then attr.type, attr.config = require("xperf.core.numbers").EVENT.tracepoint, event.format_id end
    in_kernel = in_kernel or not attr.exclude_kernel
    local ids = self.ids[event] or {}
    writer:event(event.name, attr, event.wall and self.wall:describe(attr, ids) or ids)
  end
  require("xperf.record.features").describe(writer, events)
  core.synthesise_build_ids(writer, in_kernel)
  if (self.options.compression_level or 0) > 0 then writer:compress(self.options.compression_level) end
  writer:begin()
  if in_kernel and not core.synthesise_kernel(writer) then
    self:note("symbols", "kernel functions will have no names, because their addresses are hidden; use sudo, or run "
      .. "'sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1'")
  end
  if self.wall then self.wall.stage:name_leaves(writer) end
  if first then
    for _, fd in ipairs(self.early) do counter.enable(fd) end
  end
  if first and self.target.kind == "command" then
    core.synthesise_name(writer, self.target.workload.pid, self.target.command[1]:match("[^/]*$"))
  end
  if first then self.recorder:observe(writer) end
  local hidden = core.synthesise_processes(writer, self:processes(first), self.plan.tracker.attr.mmap_data and true)
  if hidden > 0 and system.user_id() ~= 0 then
    self:note("symbols", "other users' processes will have no function names, because their maps are hidden; use sudo")
  end
  if self.options.all_cgroups then core.synthesise_cgroups(writer, targets.cgroup_root()) end
  writer:record(require("xperf.core.numbers").RECORD.finished_init, "")
  self.writer = writer
end

---@package
---@param writer xperf.Writer
---@param live? boolean
function Recording:begin(writer, live)
  self:open(live)
  self:describe(writer)
  if not writer.pipe then writer:flush() end -- a full disk shows before the command runs
  if self.wall then self.wall:start(self.ids[self.wall.event]) end
  self.recorder:start(writer)
  if (self.options.delay or 0) == 0 then
    for _, fd in ipairs(self.late) do counter.enable(fd) end
  end
  if system.interrupted() then error(INTERRUPTED, 0) end
  self.target:release()
end

---Opens the counters and lets the command run. The writer becomes the recording's.
---@param options table<string, any> `record`'s. A function `prepare` gets the target first, and may change `events`.
---@param words? string[]
---@param writer xperf.Writer
---@param live? boolean
---@return xperf.Recording
function recording.start(options, words, writer, live)
  local self = setmetatable({ options = options, live = live, notes = {}, ids = {}, early = {}, late = {} }, Recording)
  local ok, problem = pcall(function()
    self.target = targets.new(options, words)
    system.catch_interrupts()
    -- With the recording on standard output, the command's own goes to standard error.
    self.target:start(options.streams or { stdout = options.output == "-" and not live and 2 or nil })
    if options.prepare then options.prepare(self.target) end
    self:begin(writer, live)
  end)
  if ok then return self end
  self:close()
  writer:close()
  -- Ctrl-C also ends the held command, which makes opening its counters fail.
  error(system.interrupted() and INTERRUPTED or problem, 0)
end

---Has the rings written out, and waits for that. Unless it is `over`, `recorder:start` goes on.
---@param final boolean
---@return boolean over
---@return string? problem Why writing failed.
---@return integer? errno
function Recording:stop(final)
  self.recorder:stop(final)
  while not descriptor.wait({ self.recorder.fd }, STALL_NS) do
    if system.interrupted() and self.writer.pipe and not descriptor.wait({ self.recorder.fd }, STALL_NS) then
      self.recorder:abandon()
      self.recorder:join()
      return true, "its reader has stalled, so the end of the recording was dropped"
    end
  end
  local over, problem, code = self.recorder:join()
  if over then self:check_coverage() end
  return over, problem, code
end

---Adds the notes on what was not sampled at all, once the recorder has stopped for good.
---@package
function Recording:check_coverage()
  local totals = self.recorder:totals()
  local notes = lists.append(self.check_deaths(), { stand_ins.note(self.plan, self.options, totals) })
  -- A mapping that was lost would pass for one that never came.
  if totals.dropped_programs > 0 and not (totals.lost > 0 and totals.overflowed) then
    table.insert(notes, coverage.dropped_programs(totals.first_dropped, totals.dropped_programs))
  end
  for _, note in ipairs(notes) do self:note(note.kind, note.message) end
  local delay = self.options.delay or 0
  if totals.samples == 0 and delay ~= 0 then
    self:note("delayed", ("nothing was sampled, since sampling was to begin only %s"):format(
      delay < 0 and "on 'enable' from --control" or ("after the %d ms of -D"):format(delay)))
  end
end

---Adds the notes on lost and throttled samples.
---@return number samples
function Recording:assess()
  local totals = self.recorder:totals()
  -- A flight recorder drops samples by design, but its ring for tasks and mappings may still overflow.
  if totals.lost > 0 and (totals.overflowed or not self.options.overwrite) then
    -- Newer kernels also count as lost the ticks that a clock skips while it is still taking a sample.
    self:note("lost", (totals.overflowed and "%.3g%% of the records (%.0f) were lost; raise -m, or sample less often"
      or "%.3g%% of the samples (%.0f) were skipped by the kernel, though the buffers had room; sample less often")
      :format(100 * totals.lost / (totals.lost + totals.samples), totals.lost))
  end
  for _, unread in ipairs(self.plan.probes and self.plan.probes:notes() or {}) do
    self:note(unread.kind, unread.message)
  end
  local limits = self.wall and self.wall:note()
  if limits then self:note(limits.kind, limits.message) end
  if totals.throttles > 0 then
    self:note("throttled", ("the kernel throttled sampling %.0f times; lower -F, or raise -c"):format(totals.throttles))
  end
  if self.stacks then
    for _, note in ipairs(self.stacks:notes(self.live or false)) do self:note(note.kind, note.message) end
  end
  return totals.samples
end

---Closes the counters, and ends the command if it still runs.
---@return integer status What xperf should exit with.
---@return xperf.Outcome? outcome
function Recording:close()
  if self.recorder then self.recorder:close() end
  if self.buffers then self.buffers:close() end
  if self.stacks then self.stacks:close() end
  if self.plan and self.plan.probes then self.plan.probes:close() end
  local outcome = self.target and self.target:finish()
  return outcome and outcome.status or 0, outcome
end

return recording
