---One run on a target: open the counters, start, wait, and hand out rounds of readings.
local bank = require("xperf.counting.bank")
local coverage = require("xperf.event.coverage")
local descriptor = require("xperf.core.descriptor")
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local merge = require("xperf.counting.merge")
local system = require("xperf.core.system")
local tally = require("xperf.counting.tally")

---Where readings come from.
---@class xperf.CellSource
---@field cells xperf.Cell[]
---@field start fun(self) Starts what an exec will not.
---@field switch fun(self, on: boolean)
---@field read fun(self, last: boolean?)
---@field close fun(self)
---@field fds? integer[] Readable when `serve` has work.
---@field serve? fun(self)
---@field patience? number Nanoseconds after which `serve` has to run anyway.
---@field notes? xperf.Note[]

---Times are in nanoseconds.
---@class xperf.RunSettings
---@field kind xperf.ScopeKind
---@field scale? boolean
---@field inherit? boolean
---@field interval? number
---@field interval_count? integer
---@field summary? boolean Keep what the whole run counted, although there are intervals.
---@field delay? number If negative, counting waits for a control command.
---@field timeout? number
---@field control? xperf.Control
---@field record_tpebs? boolean
---@field streams? table For the command.
---@field on_open? fun() The events are open, and the command has not started.
---@field recycles? boolean `on_round` keeps nothing of a round.
---@field on_round? fun(round: xperf.Round) For each interval.
---@field on_cells? fun(cells: xperf.Cell[], round: xperf.Round) For each reading.

---@class xperf.Run
---@field plan xperf.CountingPlan
---@field target xperf.Target
---@field settings xperf.RunSettings
---@field source xperf.CellSource
---@field sampler? xperf.Sampler
---@field probes? xperf.RunningProbes
---@field present? xperf.Cell[] For the CPUs, if they have no counters.
---@field parts (xperf.CellSource|xperf.Sampler)[] Those three, as far as they are open.
---@field intervals xperf.Tally
---@field spare? integer
---@field notes xperf.Note[]
---@field task_ns number
---@field dropped? xperf.Note
---@field check_running? fun(measured_ns: number): xperf.Note?
---@field started number After the delay, as in perf.
---@field since? number When counting was last switched on or read; nothing while it is off.
---@field measured number Nanoseconds of counting up to then.
---@field reported number Those that intervals have covered.
local Run = {}
Run.__index = Run

local run = {}

local PACKING_PAYS = 16

---@param plan xperf.CountingPlan
local function refuse_if_nothing_counts(plan)
  local problem
  for _, event in ipairs(plan.events) do
    if not event.failure and not event.withheld or merge.default_latency(event) then return end
    problem = problem or ("%s: %s"):format(event.name, event.withheld or event.failure.reason)
  end
  for _, bound in ipairs(plan.metrics) do
    local first = bound.linked.events[1]
    if not first then return end
    problem = problem or ("%s: %s"):format(bound.linked.metric.name, bound.binding.operands[first].problem)
  end
  if problem then fail("no event can be counted; %s", problem) end
end

function Run:open()
  local settings, target, counted, sampled, has_probes = self.settings, self.target, {}, {}, false
  for _, event in ipairs(self.plan.events) do
    table.insert(event.sampled and sampled or not event.tool and counted or {}, event)
    has_probes = has_probes or event.probe ~= nil
  end
  local options = {
    inherit = settings.inherit ~= false, on_exec = target.kind == "command" and not settings.delay,
    pack = settings.interval and target.kind == "command" and #counted >= PACKING_PAYS,
    alone = counted[1] and #counted == #self.plan.events,
  }
  self.probes = has_probes and require("xperf.probe").start_all(self.plan.events, target, function(event)
    local period = event.sampled and (event.sampled.period or event.settings.period)
    return { inherit = options.inherit, sampled = event.sampled ~= nil, period = period }
  end) or nil
  if settings.kind.name == "thread" then
    self.source = require("xperf.counting.threads").new(settings)
  else
    self.source = bank.new() --[[@as xperf.CellSource]]
  end
  self.parts[1] = self.source
  self.notes[1] = options.inherit and target:unmeasured_children() or nil
  self.source --[[@as xperf.Bank]]:open_on(counted, target, options)
  if sampled[1] then self.sampler = require("xperf.counting.sampler").open(sampled, target, settings, options) end
  self.parts[2] = self.sampler
  refuse_if_nothing_counts(self.plan)
  self:mark_scopes()
end

---Times and samples are shown for each CPU or thread even where no counter makes a scope of it.
function Run:mark_scopes()
  for _, event in ipairs(self.plan.events) do
    if not (event.tool or event.sampled or event.failure) then return end
  end
  if self.settings.kind.name == "thread" then
    self.source --[[@as xperf.ThreadSource]].marks_presence = true
  elseif self.target.kind == "cpus" then
    self.present = {}
    for i, cpu in ipairs(self.target:cpus()) do self.present[i] = tally.presence(cpu) end
  end
end

---@param last? boolean
function Run:read(last)
  self.source:read(last)
end

---@return xperf.Cell[]
function Run:cells()
  local cells, more = self.source.cells, self.present
  return more and lists.append(lists.copy(cells), more) or cells
end

---Brings the measured time up to date.
---@param on boolean Whether counting goes on.
---@return number now
function Run:clock(on)
  local now = system.now()
  self.measured, self.since = self.measured + (self.since and now - self.since or 0), on and now or nil
  return now
end

---@param on boolean
function Run:switch(on)
  if on then self:clock(true) end
  for _, part in ipairs(self.parts) do part:switch(on) end
  if not on then self:clock(false) end
end

---@param counts xperf.Tally
---@param duration number
---@return xperf.Round
function Run:round(counts, duration)
  local round = counts:round(self:cells(), duration)
  if self.sampler then self.sampler:fill(round, self.source, counts ~= self.intervals) end
  return round
end

---If the kernel has dropped the tasks' counters, their counts are withheld from now on.
---@param round xperf.Round The latest interval, or the whole run.
---@param outcome? xperf.Outcome Once the command has ended.
function Run:check_coverage(round, outcome)
  if not round.task_ns or self.dropped or not self.check_running then return end
  self.task_ns = self.task_ns + round.task_ns
  local settings = self.settings
  if outcome and self.target.kind == "command" and not settings.delay then
    self.dropped = coverage.of_command(outcome, self.task_ns, settings.inherit ~= false)
  else
    self.dropped = self.check_running(self.task_ns)
  end
  self.notes[#self.notes + 1] = self.dropped
  for _, event in ipairs(self.dropped and self.plan.events or {}) do
    event.dropped = not event.tool and not event.system_wide or nil
  end
end

---@param now number
---@param outcome? xperf.Outcome
function Run:report_interval(now, outcome)
  local round = self:round(self.intervals, self.measured - self.reported)
  self:check_coverage(round, outcome)
  self.reported, round.time = self.measured, math.max(now - self.started, 0) / 1e9
  if self.settings.on_cells then self.settings.on_cells(self:cells(), round) end
  self.settings.on_round(round)
end

---@return integer[]
function Run:descriptors()
  local fds = { self.settings.control and self.settings.control.fd }
  for _, part in ipairs(self.parts) do lists.append(fds, part.fds) end
  return fds
end

---Waits for the end of the target, the timeout, the last interval or an interrupt.
function Run:follow()
  local settings, never, stopped = self.settings, math.huge, false
  local delay, interval, left = settings.delay or 0, settings.interval or never, settings.interval_count or never
  local enable_at, stop_at = delay > 0 and self.started or never, self.started + (settings.timeout or never)
  local tick = self.started + interval
  local handlers = {
    enable = function() self:switch(true) end,
    disable = function()
      self:switch(false)
      self.check_running = nil -- the target goes on using time
    end,
    stop = function() stopped = true end,
  }
  local function patience()
    return math.min(math.min(enable_at, stop_at, tick) - system.now(), self.source.patience or never)
  end
  while not stopped and not self.target:wait(patience(), self:descriptors()) do
    for _, part in ipairs(self.parts) do
      if part.serve then part:serve() end
    end
    if settings.control then settings.control:serve(handlers) end
    local now = system.now()
    if now >= enable_at then
      enable_at = never
      self:switch(true)
      self.check_running = coverage.watch(self.target)
    end
    if now >= stop_at or now >= tick and left == 1 then break end
    if now >= tick then
      self:read()
      self:report_interval(self:clock(self.since ~= nil))
      tick, left = tick + interval * (math.floor((now - tick) / interval) + 1), left - 1
    end
  end
end

function Run:free_spare()
  if self.spare then descriptor.close(self.spare) end
  self.spare = nil
end

---@return xperf.Round whole
---@return xperf.Outcome? outcome
function Run:measure()
  local settings = self.settings
  -- Counters may take every descriptor that is allowed, and reading modules takes one.
  self.spare = descriptor.open("/")
  self:open()
  self:free_spare()
  if settings.on_open then settings.on_open() end
  self.intervals.recycles = settings.recycles
  self.started = self:clock(not settings.delay) + math.max(settings.delay or 0, 0)
  if not settings.delay then
    for _, part in ipairs(self.parts) do part:start() end
  end
  self.target:release()
  if not settings.delay then self.check_running = coverage.watch(self.target) end
  self:follow()
  self:switch(false)
  local ended = system.now()
  -- Threads report their counts as they exit, so the command is ended before the last reading.
  local outcome = self.target:finish()
  self:read(true)
  if settings.interval then self:report_interval(ended, outcome) end
  local whole = self:round(tally.new(settings.kind, settings.scale ~= false), self.measured)
  if not settings.interval then self:check_coverage(whole, outcome) end
  -- Beside another target the command only sets how long to count, so its times have to be asked for as events.
  local timed = self.target.kind == "command"
  for _, event in ipairs(self.plan.events) do timed = timed or event.tool ~= nil and event.tool ~= "duration_time" end
  if timed and outcome and not outcome.running and not settings.delay then
    whole.user_ns, whole.system_ns = outcome.user_ns, outcome.system_ns
  end
  if settings.on_cells and not settings.interval then settings.on_cells(self:cells(), whole) end
  return whole, outcome
end

---@param plan xperf.CountingPlan
---@param target xperf.Target
---@param settings xperf.RunSettings
---@return xperf.Round whole
---@return xperf.Outcome? outcome The command's.
---@return xperf.Note[] notes
function run.once(plan, target, settings)
  local self = setmetatable({
    plan = plan, target = target, settings = settings, measured = 0, reported = 0, parts = {}, notes = {},
    task_ns = 0,
    intervals = tally.new(settings.kind, settings.scale ~= false),
  }, Run)
  target:start(settings.streams)
  local ok, whole, outcome = xpcall(self.measure, function(problem)
    self:free_spare()
    return require("xperf.command.traceback")(problem)
  end, self)
  if not ok then target:finish() end
  local notes = self.notes
  for _, part in ipairs(self.parts) do
    lists.append(notes, part.notes)
    part:close()
  end
  if self.probes then
    lists.append(notes, self.probes:notes())
    self.probes:close()
  end
  if not ok then error(whole, 0) end
  return whole, outcome, notes
end

return run
