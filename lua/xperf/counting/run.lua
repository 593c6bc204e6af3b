---One run on a target: open the counters, start, wait, and hand out rounds.
local counter_set = require("xperf.counting.counter_set")
local coverage = require("xperf.event.coverage")
local deaths = require("xperf.event.deaths")
local descriptor = require("xperf.core.descriptor")
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local merge = require("xperf.counting.merge")
local new_readings = require("xperf.counting.readings").new
local system = require("xperf.core.system")

---Something that is open during a run: counters, the task tracker, samplers or inputs. It needs only `close`.
---@class xperf.RunPart
---@field start? fun(self) Starts what an exec will not.
---@field switch? fun(self, on: boolean)
---@field read? fun(self, last: boolean?)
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
---@field hides_idle? boolean
---@field streams? table For the command.
---@field on_open? fun() The events are open, and the command has not started.
---@field on_interval? fun(round: xperf.Round)
---@field on_readings? fun(readings: xperf.Readings, round: xperf.Round) For each interval, or else for the whole run.

---@class xperf.Run
---@field plan xperf.CountingPlan
---@field target xperf.Target
---@field settings xperf.RunSettings
---@field readings xperf.Readings
---@field parts xperf.RunPart[] In the order in which they are read.
---@field tasks? xperf.FollowedTasks
---@field inputs? xperf.Inputs
---@field sampler? xperf.Sampler
---@field probes? xperf.RunningProbes
---@field spare_fd? integer
---@field notes xperf.Note[]
---@field started number After the delay, as in perf.
---@field since? number When counting was last switched on or read; nothing while it is off.
---@field measured number Nanoseconds of counting up to then.
---@field reported number Those that intervals have covered.
---@field task_ns number For how long the tasks' counters have been enabled.
---@field check_running? fun(measured_ns: number): xperf.Note? Nothing where coverage cannot or need not be checked.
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

---Calls a method of each part that has it.
---@param method string
---@param argument? any
function Run:each_part(method, argument)
  for _, part in ipairs(self.parts) do
    if part[method] then part[method](part, argument) end
  end
end

---@return xperf.FollowedTasks # It comes first among the parts, so that the others know of each birth.
function Run:listed_tasks()
  if not self.tasks then
    self.tasks = require("xperf.counting.tasks").new(self.target, self.settings.inherit ~= false)
    table.insert(self.parts, 1, self.tasks)
  end
  return self.tasks
end

---@param events xperf.CountedEvent[]
---@param options {inherit: boolean, on_exec: boolean}
function Run:open_counters(events, options)
  local settings, target = self.settings, self.target
  if settings.kind.name == "thread" then
    local threads = require("xperf.counting.threads").new(self.readings, self:listed_tasks(), {
      inherit = options.inherit, on_exec = options.on_exec, needs_rows = not events[1] or #events < #self.plan.events,
      reads_running = settings.interval ~= nil or target.kind ~= "command",
    })
    table.insert(self.parts, threads)
    return threads:open(events)
  end
  local counters = counter_set.new(self.readings)
  table.insert(self.parts, counters)
  local pack = settings.interval and target.kind == "command" and #events >= PACKING_PAYS
  counters:open_on(events, target, { inherit = options.inherit, on_exec = options.on_exec, pack = pack })
  -- Times, samples and inputs are shown for each CPU even where no counter makes a scope of it.
  for _, cpu in ipairs(not counters.counters[1] and target.kind == "cpus" and target:cpus() or {}) do
    self.readings:place(cpu)
  end
end

function Run:open()
  local settings, target, counted, sampled, has_probes = self.settings, self.target, {}, {}, false
  for _, event in ipairs(self.plan.events) do
    if not event.tool then table.insert(event.sampled and sampled or counted, event) end
    has_probes = has_probes or event.probe ~= nil
  end
  local options = { inherit = settings.inherit ~= false, on_exec = target.kind == "command" and not settings.delay }
  self.notes[1] = options.inherit and target:unmeasured_children() or nil
  self.probes = has_probes and require("xperf.probe").start_all(self.plan.events, target, function(event)
    ---@cast event xperf.CountedEvent
    local period = event.sampled and (event.sampled.period or event.settings.period)
    return { inherit = options.inherit, sampled = event.sampled ~= nil, period = period }
  end) or nil
  self:open_counters(counted, options)
  if sampled[1] then
    self.sampler = require("xperf.counting.sampler").new(settings, self.readings, self.tasks)
    table.insert(self.parts, self.sampler)
    self.sampler:open(sampled, target, options)
  end
  refuse_if_nothing_counts(self.plan)
  if self.inputs then self.inputs:open(function() return self:listed_tasks():follow() end) end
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
  self:each_part("switch", on)
  if not on then self:clock(false) end
end

---If the kernel has dropped the tasks' counters, their counts are withheld from now on.
---@param round xperf.Round The latest interval, or the whole run.
---@param outcome? xperf.Outcome Once the command has ended.
function Run:check_coverage(round, outcome)
  if not round.task_ns or not self.check_running then return end
  self.task_ns = self.task_ns + round.task_ns
  local dropped
  if outcome and self.target.kind == "command" and not self.settings.delay then
    dropped = coverage.of_command(outcome, self.task_ns, self.settings.inherit ~= false)
  else
    dropped = self.check_running(self.task_ns)
  end
  if not dropped then return end
  self.notes[#self.notes + 1], self.check_running = dropped, nil
  for _, event in ipairs(self.plan.events) do event.dropped = not event.tool and not event.system_wide or nil end
end

---@param fields xperf.RoundFields
---@param outcome? xperf.Outcome
---@return xperf.Round
function Run:take_round(fields, outcome)
  local whole = fields.time == nil
  fields.samples = self.sampler and self.sampler:take(whole)
  fields.inputs = self.inputs and self.inputs:take(whole)
  local round = self.readings:take(fields)
  if whole and self.settings.interval then return round end -- its intervals have had the rest
  self:check_coverage(round, outcome)
  if self.settings.on_readings then self.settings.on_readings(self.readings, round) end
  return round
end

---@param now number
---@param outcome? xperf.Outcome
function Run:report_interval(now, outcome)
  local fields = { duration = self.measured - self.reported, time = math.max(now - self.started, 0) / 1e9 }
  self.reported = self.measured
  self.settings.on_interval(self:take_round(fields, outcome))
end

---@param until_ns number
---@return boolean over The target has ended, or xperf was interrupted.
function Run:wait(until_ns)
  local fds, patience = { self.settings.control and self.settings.control.fd }, until_ns - system.now()
  for _, part in ipairs(self.parts) do
    lists.append(fds, part.fds)
    patience = math.min(patience, part.patience or math.huge)
  end
  return self.target:wait(patience, fds)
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
  while not stopped and not self:wait(math.min(enable_at, stop_at, tick)) do
    self:each_part("serve")
    if settings.control then settings.control:serve(handlers) end
    local now = system.now()
    if now >= enable_at then
      self:switch(true)
      enable_at, self.check_running = never, coverage.watch(self.target)
    end
    if now >= stop_at or now >= tick and left == 1 then break end
    if now >= tick then
      self:each_part("read")
      self:report_interval(self:clock(self.since ~= nil))
      tick, left = tick + interval * (math.floor((now - tick) / interval) + 1), left - 1
    end
  end
end

function Run:free_spare_fd()
  if self.spare_fd then descriptor.close(self.spare_fd) end
  self.spare_fd = nil
end

---@return boolean # Whether the command's CPU times belong with the counts.
function Run:wants_command_times()
  if self.settings.delay then return false end
  -- Beside another target the command only sets how long to count, so its times have to be asked for as events.
  for _, event in ipairs(self.plan.events) do
    if merge.is_undivided(event.tool) then return true end
  end
  return self.target.kind == "command"
end

---@return xperf.Round whole
---@return xperf.Outcome? outcome
function Run:measure()
  local settings = self.settings
  -- Counters may take every descriptor that is allowed, and reading modules takes one.
  self.spare_fd = descriptor.open("/")
  self:open()
  self:free_spare_fd()
  if settings.on_open then settings.on_open() end
  self.started = self:clock(not settings.delay) + math.max(settings.delay or 0, 0)
  if not settings.delay then self:each_part("start") end
  local check_deaths = deaths.watch(self.target)
  self.target:release()
  if not settings.delay then self.check_running = coverage.watch(self.target) end
  self:follow()
  if self.inputs and self.tasks then self.tasks:serve() end
  self:switch(false)
  local ended = system.now()
  lists.append(self.notes, check_deaths())
  -- Threads report their counts as they exit, so the command is ended before the last reading.
  local outcome = self.target:finish()
  self:each_part("read", true)
  if settings.interval then self:report_interval(ended, outcome) end
  local fields = { duration = self.measured }
  if outcome and not outcome.running and self:wants_command_times() then
    fields.user_ns, fields.system_ns = outcome.user_ns, outcome.system_ns
  end
  return self:take_round(fields, outcome), outcome
end

---@param plan xperf.CountingPlan
---@param target xperf.Target
---@param settings xperf.RunSettings
---@return xperf.Round whole
---@return xperf.Outcome? outcome The command's.
---@return xperf.Note[] notes
function run.once(plan, target, settings)
  local keeps_whole = not settings.interval or settings.summary or false
  local self = setmetatable({
    plan = plan, target = target, settings = settings, measured = 0, reported = 0, parts = {}, notes = {}, task_ns = 0,
    readings = new_readings(plan.events, settings.kind,
      { scales = settings.scale, forgets = not keeps_whole, hides_idle = settings.hides_idle }),
  }, Run)
  if plan.inputs[1] then
    self.inputs = require("xperf.counting.inputs").new(plan, target, settings.kind,
      keeps_whole or settings.on_readings ~= nil)
    self.parts[1] = self.inputs -- before the counters, since it may wait for a file that is being written
  end
  target:start(self.inputs and self.inputs:streams(settings.streams) or settings.streams)
  local ok, whole, outcome = xpcall(self.measure, function(problem)
    self:free_spare_fd()
    return require("xperf.command.traceback")(problem)
  end, self)
  if not ok then target:finish() end
  for _, part in ipairs(self.parts) do lists.append(self.notes, part.notes) end
  self:each_part("close")
  if self.probes then
    lists.append(self.notes, self.probes:notes())
    self.probes:close()
  end
  if not ok then error(whole, 0) end
  return whole, outcome, self.notes
end

return run
