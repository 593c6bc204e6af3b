---Samples the events behind sampled operands, on the same target as the counters and in this process.
local bank = require("xperf.counting.bank")
local counter = require("xperf.core.counter")
local feeds = require("xperf.core.feed")
local rings = require("xperf.counting.rings")
local tally = require("xperf.counting.tally")

local SAMPLE = counter.SAMPLE

---One field of one event, which several operands may share.
---@class xperf.Tap
---@field events xperf.CountedEvent[]
---@field feed xperf.Feed
---@field attr xperf.Attr
---@field bank xperf.Bank
---@field rings xperf.Ring[]

---@class xperf.Sampler
---@field fds integer[]
---@field notes xperf.Note[]
---@field package taps xperf.Tap[]
---@field package rings xperf.Rings
---@field package kind xperf.ScopeKind
---@field package on_exec? boolean
---@field package whole? xperf.Round What earlier intervals took, if it is still wanted.
local Sampler = {}
Sampler.__index = Sampler

local sampler = {}

local FREQUENCY, MOST_PAGES = 4000, 4096

---@param event xperf.CountedEvent
---@param feed xperf.Feed
---@param inherit? boolean
---@return xperf.Attr
local function attr_of(event, feed, inherit)
  local is_discrete = not event.clock
    and (event.tracepoint or event.probe or event.pmu == "software" or event.pmu == "breakpoint")
  local period = event.sampled.period or event.settings.period or (is_discrete and 1 or nil)
  local weighs = event.sampled.field:find("^weight") and not feed:reads_payload()
  return rings.timed({
    inherit = inherit, sample_period = period or event.settings.freq or FREQUENCY, freq = not period,
    precise_ip = weighs and event.core and (event.attr.precise_ip or 1) or nil,
    -- With a fixed period, asking for the period makes software events sample every time.
    sample_type =
      SAMPLE.tid + SAMPLE.time + SAMPLE.cpu + ((period or 1) == 1 and not event.on_cpus and SAMPLE.period or 0)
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
  return feed or require("xperf.fail")("%s: %s", event.name, problem)
end

---@param tap xperf.Tap
---@param target xperf.Target
---@param pages integer
function Sampler:open_tap(tap, target, pages)
  local event, cells = tap.events[1], tap.bank.cells
  local alone = setmetatable({ group = false }, { __index = event }) --[[@as xperf.CountedEvent]]
  for _, cpu in ipairs(target:cpus(event)) do
    local before = #cells
    for _, task in ipairs((target.kind == "cpus" or event.on_cpus) and { {} } or target:threads()) do
      tap.bank:open({ alone }, { pid = task.tid, cpu = cpu, cgroup = target:cgroup(event.cgroup) },
        { attr = tap.attr, start = self.on_exec and (event.on_cpus and "now" or "exec") or "later" })
    end
    tap.rings[#tap.rings + 1] = cells[before + 1] and self.rings:add(cpu, pages)
    for i = before + 1, #cells do counter.redirect(cells[i].fd, tap.rings[#tap.rings].fd) end
  end
  for _, each in ipairs(tap.events) do each.failure, each.restricted = alone.failure, alone.restricted end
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
---@param settings xperf.RunSettings
---@param options {inherit: boolean?, on_exec: boolean?}
---@return xperf.Sampler
function sampler.open(events, target, settings, options)
  local self = setmetatable({
    taps = {}, notes = {}, rings = rings.new(), kind = settings.kind, on_exec = options.on_exec,
    whole = settings.interval and settings.summary and { scopes = {} } or nil,
  }, Sampler)
  local by_key = {}
  for _, event in ipairs(events) do
    local reason, key = obstacle(event, settings), require("xperf.counting.planner").identity(event)
    if reason then
      event.failure = require("xperf.event.open").refusal(reason)
    elseif by_key[key] then
      table.insert(by_key[key].events, event)
    else
      local feed = feed_of(event, settings.kind.name == "thread")
      local attr = attr_of(event, feed, options.inherit and target.kind ~= "cpus" and not event.on_cpus)
      by_key[key] = { events = { event }, feed = feed, attr = attr, bank = bank.new(), rings = {} }
      self.taps[#self.taps + 1] = by_key[key]
    end
  end
  local pages = rings.share(2 * #self.taps * #target:cpus(), MOST_PAGES)
  for _, tap in ipairs(self.taps) do self:open_tap(tap, target, pages) end
  self.fds = self.rings.fds
  return self
end

---@param on boolean
function Sampler:switch(on)
  for _, tap in ipairs(self.taps) do tap.bank:switch(on) end
end

function Sampler:start()
  if not self.on_exec then self:switch(true) end
end

function Sampler:serve()
  for _, tap in ipairs(self.taps) do tap.feed:drain(tap.rings, tap.attr) end
end

---@param tap xperf.Tap
---@param stopped boolean Counts and samples can be compared.
function Sampler:note_losses(tap, stopped)
  local samples, periods, lost = tap.feed:totals()
  local share, counted = lost / (lost + samples), 0
  -- The kernel reports a loss only with a later record, but the counters know of every event.
  if stopped and tap.attr.sample_period == 1 then
    tap.bank:read()
    for _, cell in ipairs(tap.bank.cells) do counted = counted + cell.value end
    share = counted > periods + #tap.rings and 1 - periods / counted or share
  end
  if share > 0 then
    self.notes[1] = { kind = "lost", message = ("%.3g%% of the samples for %s were lost; give the operand a larger "
      .. "'period'"):format(100 * share, tap.events[1].name) }
  end
end

---Puts a feed's samples in the scopes that they belong to.
---@param round xperf.Round
---@param feed xperf.Feed
---@param events xperf.CountedEvent[]
---@param key_of fun(part: table): table
function sampler.distribute(round, feed, events, key_of)
  for _, part in ipairs(feed:take()) do
    local scope = { sums = {}, samples = {} }
    for _, event in ipairs(events) do scope.samples[event.index] = part.stats end
    tally.add_scope(tally.scope(round, key_of(part)), scope --[[@as xperf.Scope]])
  end
  tally.sort(round)
end

---@param from xperf.Round
---@param into xperf.Round
local function copy_samples(from, into)
  for _, scope in ipairs(from.scopes) do
    tally.add_scope(tally.scope(into, scope.key), { key = scope.key, sums = {}, samples = scope.samples })
  end
end

---Adds the samples since the last round; to the round of the whole run, all of them.
---@param round xperf.Round
---@param source xperf.CellSource
---@param is_whole boolean
function Sampler:fill(round, source, is_whole)
  self:serve()
  if is_whole and self.whole then copy_samples(self.whole, round) end
  for _, tap in ipairs(self.taps) do
    sampler.distribute(round, tap.feed, tap.events, function(part)
      part.task = self.kind.name == "thread" and source --[[@as xperf.ThreadSource]]:task(part.tid, part.pid) or nil
      return self.kind.key_of(part)
    end)
    self:note_losses(tap, is_whole)
  end
  if not is_whole and self.whole then copy_samples(round, self.whole) end
end

function Sampler:close()
  for _, tap in ipairs(self.taps) do tap.bank:close() end
  self.rings:close()
end

return sampler
