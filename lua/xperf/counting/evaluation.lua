---Turns rounds into documents: each round's counts are merged into `counters`, and give `metrics`.
local counter_table = require("xperf.counting.counter_table")
local merge = require("xperf.counting.merge")
local metric_table = require("xperf.counting.metric_table")
local new_notes = require("xperf.counting.notes").new
local scopes = require("xperf.counting.scopes")

---What a document of `stat` says beyond its tables, as its field `counting`. Times are in nanoseconds.
---@class xperf.CountingFacts
---@field subject string What was measured, in the words of perf's heading.
---@field scope string "global", "thread", "cpu", "core", "die", "socket" or "node".
---@field scope_columns xperf.Column[]
---@field sums_cpus boolean Each scope may hold several CPUs, as a socket does.
---@field labels string[] Those of the scopes, as the internal column `scope` numbers them. Idle ones have `false`.
---@field events xperf.AboutCounter[] What the internal column `about` of the counters may hold.
---@field metrics xperf.MetricUse[] Likewise.
---@field duration number
---@field time? number Seconds from the start to the end of the interval.
---@field user_time? number
---@field system_time? number
---@field durations? number[] Of each run, if this is their mean.
---@field spread? number Their standard error, in percent.
---@field options table<string, any> The command's.

---@class xperf.Evaluation
---@field notes xperf.Notes
---@field gates? xperf.Gates
---@field package counters xperf.CounterTable
---@field package metrics xperf.MetricTable
---@field package options table<string, any>
---@field package subject string
---@field package names string[] Of the events.
local Evaluation = {}
Evaluation.__index = Evaluation

local evaluation = {}

---Call this once the events are open, since that settles their contexts.
---@param plan xperf.CountingPlan
---@param options table<string, any> Those of `stat`. With `no_gates`, no metric fails.
---@param subject? string
---@return xperf.Evaluation
function evaluation.new(plan, options, subject)
  if plan.wants_defaults then require("xperf.counting.plan.match").add_defaults(plan) end
  local name = options.merge or options.no_merge and "none" or options.hybrid_merge and "hybrid"
    or plan.events[2] and "aliases" -- one counter has nothing to merge with
  local rows = merge.rows(plan.events, name and require("xperf.module.loader").load("policies", name))
  local self = setmetatable({ notes = new_notes(plan.notes), options = options, subject = subject or "" }, Evaluation)
  for _, bound in ipairs(not options.no_gates and plan.metrics or {}) do
    if bound.linked.metric.fail then self.gates = self.gates or require("xperf.counting.gates").new(self.notes) end
  end
  local repeated = (options["repeat"] or 1) > 1 and (not options.interval_print or options.summary)
  self.counters = counter_table.new(rows, self.notes, { scales = options.scale ~= false, repeated = repeated })
  self.metrics = metric_table.new(plan, rows, self.notes, self.gates)
  -- Text with a column for each metric has no room for reasons.
  self.metrics.notes_reasons = options.metric_only and options.format == "text"
    and not (options.field_separator or options.json_output)
  self.names = {}
  for i, row in ipairs(rows) do self.names[i] = row.name end
  if not plan.wants_defaults then self.notes:add_split_groups(self.metrics.uses) end
  self.notes:add_failures(rows)
  local has_metrics = false
  for _, use in ipairs(self.metrics.uses) do has_metrics = has_metrics or use.is_possible end
  if options.metric_only and not has_metrics then
    self.notes:add("no_value", "these events give no metric; name one with -M")
  end
  return self
end

---`counters` and `metrics`; then, where there are scopes, `total_counters` and `total_metrics`.
---@param round xperf.Round
---@param series? xperf.Series If the round is a mean.
---@return xperf.Document
function Evaluation:document(round, series)
  local tables, labels, options = {}, {}, self.options
  for _, part in ipairs({ round, round.kind ~= scopes.GLOBAL and round:total() or nil }) do
    local counters, positions = self.counters:fill(part, series and series.spread_of)
    table.insert(tables, counters:table(self.counters.layout, part, options.interval_print))
    local metrics = self.metrics:fill(part, positions, counters.vectors.value)
    table.insert(tables, metrics:table(self.metrics.layout, part, options.interval_print))
  end
  if self.gates and not round.time then self.gates:finish() end
  for i, scope in ipairs(round.scopes) do
    labels[i] = not (round.idle and round.idle[scope]) and (scopes.label(scope) or "")
  end
  return {
    tables = tables, notes = self.notes.list,
    measured = { { file = options.input, command = options.command, duration = round.duration, events = self.names } },
    counting = {
      subject = self.subject, scope = round.kind.name, scope_columns = round.kind.columns, labels = labels,
      sums_cpus = round.kind.of_cpus and round.kind.name ~= "cpu" or false,
      events = self.counters.layout.subjects, metrics = self.metrics.uses, options = options,
      duration = round.duration, time = round.time, user_time = round.user_ns, system_time = round.system_ns,
      durations = series and series.durations, spread = series and series.spread,
    },
  }
end

---@param runs xperf.Round[]
---@return xperf.Document
function Evaluation:mean(runs)
  return self:document(require("xperf.counting.repeats").mean(runs, self.counters.rows))
end

---@return boolean # Whether a gate has failed, now that there will be no more rounds.
function Evaluation:finish()
  if self.gates then self.gates:finish() end
  return self.gates ~= nil and self.gates.failed
end

return evaluation
