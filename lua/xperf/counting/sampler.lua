---Samples the events behind sampled operands, on the same target as the counters and in this process.
local counter = require("xperf.core.counter")
local counter_set = require("xperf.counting.counter_set")
local fail = require("xperf.fail")
local feeds = require("xperf.core.feed")
local identity = require("xperf.counting.plan.planner").identity
local open = require("xperf.event.open")
local pool_samples = require("xperf.counting.round").pool_samples
local rings = require("xperf.counting.rings")

local SAMPLE = counter.SAMPLE

---One field of one event, which several operands may share.
---@class xperf.SampledField
---@field events xperf.CountedEvent[]
---@field feed xperf.Feed
---@field attr xperf.Attr
---@field counters xperf.CounterSet
---@field rings xperf.Ring[]

---@alias xperf.SamplesByScope table<xperf.Scope, table<integer, xperf.Stats>>

---@class xperf.Sampler: xperf.RunPart
---@field package fields xperf.SampledField[]
---@field package rings xperf.Rings
---@field package settings xperf.RunSettings
---@field package readings xperf.Readings
---@field package tasks? xperf.FollowedTasks
---@field package on_exec? boolean
---@field package earlier? xperf.SamplesByScope What intervals have taken, if the whole run is wanted too.
local Sampler = {}
Sampler.__index = Sampler

local sampler = {}

local FREQUENCY, MOST_PAGES = 4000, 4096

---@param settings xperf.RunSettings
---@param readings xperf.Readings
---@param tasks? xperf.FollowedTasks For the scope of threads.
---@return xperf.Sampler
function sampler.new(settings, readings, tasks)
  local own_rings = rings.new()
  return setmetatable({
    fields = {}, notes = {}, rings = own_rings, fds = own_rings.fds, settings = settings, readings = readings,
    tasks = tasks, earlier = settings.interval and settings.summary and {} or nil,
  }, Sampler)
end

---@param event xperf.CountedEvent
---@param feed xperf.Feed
---@param inherit? boolean
---@return xperf.Attr
local function attr_of(event, feed, inherit)
  local is_discrete = not event.clock
    and (event.tracepoint or event.probe or event.pmu == "software" or event.pmu == "breakpoint")
  local period = event.sampled.period or event.settings.period or (is_discrete and 1 or nil)
  local weighs = event.sampled.field:find("^weight") and not feed:reads_payload()
  -- With a fixed period, asking for the period makes software events sample every time.
  local has_period = (period or 1) == 1 and not event.on_cpus
  return rings.timed({
    inherit = inherit, sample_period = period or event.settings.freq or FREQUENCY, freq = not period,
    precise_ip = weighs and event.core and (event.attr.precise_ip or 1) or nil,
    sample_type = SAMPLE.tid + SAMPLE.time + SAMPLE.cpu + (has_period and SAMPLE.period or 0)
      + (feed:reads_payload() and SAMPLE.raw or 0) + (weighs and SAMPLE.weight_struct or 0),
  })
end

---@param event xperf.CountedEvent
---@param by_thread boolean
---@return xperf.Feed
local function feed_of(event, by_thread)
  local format = event.tracepoint_format
    or event.tracepoint and require("xperf.core.tracefs").describe(event.attr.config --[[@as integer]]) or nil
  local feed, problem = feeds.new(event.sampled.field, format, by_thread)
  return feed or fail("%s: %s", event.name, problem)
end

---@package
---@param field xperf.SampledField
---@param target xperf.Target
---@param pages integer
function Sampler:open_field(field, target, pages)
  local event = field.events[1]
  local alone = setmetatable({ group = false }, { __index = event }) --[[@as xperf.CountedEvent]]
  local options = { attr = field.attr, start = self.on_exec and (event.on_cpus and "now" or "exec") or nil }
  for _, cpu in ipairs(target:cpus(event)) do
    local ring
    for _, task in ipairs((target.kind == "cpus" or event.on_cpus) and { {} } or target:threads()) do
      local place = { pid = task.tid, cpu = cpu, cgroup = target:cgroup(event.cgroup) }
      for _, opened in ipairs(field.counters:open({ alone }, place, options)) do
        ring = ring or self.rings:add(cpu, pages)
        counter.redirect(opened.fd, ring.fd)
      end
    end
    field.rings[#field.rings + 1] = ring
  end
  for _, each in ipairs(field.events) do each.failure, each.restricted = alone.failure, alone.restricted end
end

---@param event xperf.CountedEvent
---@param settings xperf.RunSettings
---@return string? reason Why it is not sampled.
local function obstacle(event, settings)
  if event.tool or event.system_wide then return "it cannot be sampled" end
  if not event.retire_latency then return nil end
  if not event.core then return "only the CPU's precise events have a retire latency" end
  return not settings.record_tpebs and "its retire latency is sampled only with --record-tpebs" or nil
end

---@param events xperf.CountedEvent[] Each with `sampled`.
---@param target xperf.Target
---@param options {inherit: boolean?, on_exec: boolean?}
function Sampler:open(events, target, options)
  local by_identity = {}
  self.on_exec = options.on_exec
  for _, event in ipairs(events) do
    local reason, key = obstacle(event, self.settings), identity(event)
    if reason then
      event.failure = open.refusal(reason)
    elseif by_identity[key] then
      table.insert(by_identity[key].events, event)
    else
      local feed = feed_of(event, self.settings.kind.name == "thread")
      local attr = attr_of(event, feed, options.inherit and target.kind ~= "cpus" and not event.on_cpus)
      by_identity[key] = { events = { event }, feed = feed, attr = attr, counters = counter_set.new(), rings = {} }
      table.insert(self.fields, by_identity[key])
    end
  end
  local pages = rings.share(2 * #self.fields * #target:cpus(), MOST_PAGES)
  for _, field in ipairs(self.fields) do self:open_field(field, target, pages) end
end

---@param on boolean
function Sampler:switch(on)
  for _, field in ipairs(self.fields) do field.counters:switch(on) end
end

function Sampler:start()
  if not self.on_exec then self:switch(true) end
end

function Sampler:serve()
  for _, field in ipairs(self.fields) do field.feed:drain(field.rings, field.attr) end
end

---@package
---@param field xperf.SampledField
---@param stopped boolean Counts and samples can be compared.
function Sampler:note_losses(field, stopped)
  local samples, periods, lost = field.feed:totals()
  local share, counted = lost / (lost + samples), 0
  -- The kernel reports a loss only with a later record, but the counters know of every event.
  if stopped and field.attr.sample_period == 1 then
    local batch = field.counters:read()
    for i = 1, #field.counters.counters do counted = counted + batch:get(i) end
    share = counted > periods + #field.rings and 1 - periods / counted or share
  end
  if share > 0 then
    self.notes[1] = { kind = "lost", message = ("%.3g%% of the samples for %s were lost; give the operand a larger "
      .. "'period'"):format(100 * share, field.events[1].name) }
  end
end

---Puts a feed's samples in the scopes that they belong to.
---@param into xperf.SamplesByScope
---@param feed xperf.Feed
---@param events xperf.CountedEvent[]
---@param scope_of fun(part: table): xperf.Scope
function sampler.distribute(into, feed, events, scope_of)
  for _, part in ipairs(feed:take()) do
    local scope, by_event = scope_of(part), {}
    for _, event in ipairs(events) do by_event[event.index] = part.stats end
    into[scope] = into[scope] or {}
    pool_samples(into[scope], by_event)
  end
end

---@param whole boolean Otherwise, since the last interval.
---@return xperf.SamplesByScope
function Sampler:take(whole)
  local samples, kind = whole and self.earlier or {}, self.settings.kind
  local function scope_of(part)
    if kind.name == "global" then return kind.of() end
    return self.readings:place(kind.name == "thread" and self.tasks.tracker:find(part.pid, part.tid) or part.cpu).scope
  end
  self:serve()
  for _, field in ipairs(self.fields) do
    sampler.distribute(samples, field.feed, field.events, scope_of)
    self:note_losses(field, whole)
  end
  for scope, by_event in pairs(not whole and self.earlier and samples or {}) do
    self.earlier[scope] = self.earlier[scope] or {}
    pool_samples(self.earlier[scope], by_event)
  end
  return samples
end

function Sampler:close()
  for _, field in ipairs(self.fields) do field.counters:close() end
  self.rings:close()
end

return sampler
