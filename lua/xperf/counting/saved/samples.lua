---`stat report` on a recording of samples: sampled operands come from its samples, and a count is the sum of periods.
local evaluations = require("xperf.counting.evaluation")
local fail = require("xperf.fail")
local feeds = require("xperf.core.feed")
local generic = require("xperf.event.generic")
local new_readings = require("xperf.counting.readings").new
local request = require("xperf.counting.request")
local saved_events = require("xperf.counting.saved.events")

---@class xperf.SampleReplay
---@field session xperf.Session
---@field options table<string, any>
---@field kind xperf.ScopeKind
---@field events xperf.CountedEvent[]
---@field fields {feed: xperf.Feed, events: xperf.CountedEvent[]}[]
---@field feeds table<xperf.Feed, integer>
local Replay = {}
Replay.__index = Replay

local SHOWN_BY = { weight1 = "weight", weight2 = "weight_struct", weight3 = "weight_struct" }

---@param text string
---@return string # The event, in one spelling and without modifiers.
local function bare(text)
  return generic.operand_name((saved_events.without_modifiers(text):gsub("/%a+$", "/")))
end

---@param recorded xperf.RecordedEvent
---@param field string
---@return xperf.Feed
function Replay:feed(recorded, field)
  local own = recorded.tracepoint and recorded.tracepoint.field[field]
  if not own and SHOWN_BY[field] and not recorded.has[SHOWN_BY[field]] then
    fail("the samples of %s in %s have no %s; record with -W", recorded.name, self.session.name, field)
  end
  local feed, problem = feeds.new(field, recorded.tracepoint, self.kind.name == "thread")
  return feed or fail("%s: %s", recorded.name, problem)
end

---A name with `:u` or `:k` takes only that mode's samples. One without takes both modes, or else what there is.
---@param text string
---@return xperf.RecordedEvent?
function Replay:find(text)
  local modifiers = text:sub(#saved_events.without_modifiers(text) + 1) .. (text:match("/(%a+)$") or "")
  local user, kernel, nearest = modifiers:find("u") ~= nil, modifiers:find("k") ~= nil, nil
  for _, recorded in ipairs(self.session.events) do
    local event = saved_events.describe(recorded, {})
    if bare(recorded.name) == bare(text) or bare(event.base) == bare(text) then
      local has_user, has_kernel = not event.attr.exclude_user, not event.attr.exclude_kernel
      if has_user == (user or not kernel) and has_kernel == (kernel or not user) then return recorded end
      nearest = nearest or recorded
    end
  end
  return not (user or kernel) and nearest or nil
end

---@param wanted xperf.MetricEvent
---@return xperf.Operand
function Replay:operand(wanted)
  local latency = wanted.event:find("[:/]%a*R%a*$") and bare(wanted.event) ~= wanted.event:lower()
  local field = wanted.field or latency and "weight3" or "period"
  local stat = wanted.stat or latency and (self.options.tpebs_mode or "mean") or "sum"
  local recorded = self:find(wanted.event)
  if not recorded then return { problem = ("%s has no samples of %s"):format(self.session.name, wanted.event) } end
  local event, feed = saved_events.describe(recorded, {}), self:feed(recorded, field)
  event.name = latency and wanted.event or ("%s(%s.%s)"):format(stat, recorded.name, field)
  event.qualified, event.index, event.sampled = event.name, #self.events + 1, { field = field, stat = stat }
  event.retire_latency = latency and true or nil
  self.events[event.index], self.fields[#self.fields + 1] = event, { feed = feed, events = { event } }
  self.feeds[feed] = recorded.index
  return { event }
end

---@param constants table<string, number>
---@return xperf.CountingPlan
function Replay:plan(constants)
  local options, binding = self.options, { operands = {} }
  local plan = { events = self.events, metrics = {}, inputs = {}, notes = {}, constants = constants }
  for _, text in ipairs(options.event or {}) do
    for _, node in ipairs(require("xperf.event.syntax").parse(text)) do
      local problem = self:operand({ event = node.text or fail("name the events without a group") }).problem
      if problem then fail("%s", problem) end
    end
  end
  if not options.metrics then return plan end
  local metrics, notes = require("xperf.counting.plan").link(options.metrics, constants, request.params(options),
    options.td_level)
  for i, linked in ipairs(metrics) do
    for _, wanted in ipairs(linked.events) do
      binding.operands[wanted] = binding.operands[wanted] or self:operand(wanted)
    end
    local first = binding.operands[linked.events[1]]
    plan.metrics[i] = { linked = linked, binding = binding, beside = first and first[1] }
  end
  plan.notes = notes
  return plan
end

---@param session xperf.Session
---@param options table<string, any>
---@param show fun(document: xperf.Document)
---@return xperf.Evaluation
return function(session, options, show)
  if not options.metrics and not options.event then
    fail("%s holds samples, not counts; name metrics with -M or events with -e, or use 'xperf report'", session.name)
  end
  local machine = saved_events.machine(session)
  local kind = require("xperf.counting.scopes").kind(request.scope(options), machine)
  local self = setmetatable({ session = session, options = options, kind = kind, events = {}, fields = {}, feeds = {} },
    Replay)
  local plan, tasks = self:plan(require("xperf.metric.constants").of(machine)), {}
  request.check_latencies(options, plan.events)
  feeds.read_session(session, self.feeds)
  local totals, readings, samples = session:totals(), new_readings(plan.events, kind, { machine = machine }), {}
  for _, field in ipairs(self.fields) do
    require("xperf.counting.sampler").distribute(samples, field.feed, field.events, function(part)
      if kind.name == "global" or kind.of_cpus and not part.cpu then return kind.of() end
      tasks[part.tid] = tasks[part.tid] or { tid = part.tid, pid = part.pid, comm = session.strings[part.comm] }
      return readings:place(kind.of_cpus and part.cpu or tasks[part.tid]).scope
    end)
  end
  local evaluation = evaluations.new(plan, options, ("'%s'"):format(session.name))
  for _, note in ipairs(require("xperf.samples.quality")(session)) do evaluation.notes:add(note.kind, note.message) end
  show(evaluation:document(readings:take({ duration = totals.last_time - totals.first_time, samples = samples })))
  return evaluation
end
