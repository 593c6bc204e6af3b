---Turns a round of readings into rows of counters and metrics, scope by scope.
local evaluate = require("xperf.metric.evaluate")
local merge = require("xperf.counting.merge")
local new_table = require("table.new")
local tally = require("xperf.counting.tally")

---@class xperf.CounterResult: xperf.RowReading
---@field row xperf.MergedRow
---@field spread? number Percent, over repeated runs.

---@class xperf.MetricResult
---@field use xperf.MetricUse
---@field value? number
---@field reason? string
---@field flag? string
---@field bottleneck? boolean In a top-down tree.
---@field sample? string[] The events that locate it.

---@class xperf.ScopeResult
---@field key table
---@field scope xperf.Scope
---@field counters xperf.CounterResult[]
---@field metrics xperf.MetricResult[]

---@class xperf.Result
---@field round xperf.Round
---@field scopes xperf.ScopeResult[]
---@field total? xperf.ScopeResult Where there are several scopes.

---A metric as it is evaluated in every scope.
---@class xperf.MetricUse
---@field linked xperf.LinkedMetric
---@field name string
---@field binding xperf.Binding
---@field pmu? string Where its operands have a row for each PMU.
---@field beside? xperf.MergedRow
---@field implied? boolean
---@field withheld? string Why its value would mislead.

---@class xperf.Evaluation
---@field plan xperf.CountingPlan
---@field rows xperf.MergedRow[]
---@field uses xperf.MetricUse[]
---@field notes xperf.Notes
---@field has_undivided? boolean Some of the rows have a value only in the total.
---@field has_tree? boolean Some of the metrics are top-down nodes.
---@field spare? xperf.MetricResult[] If present, each result takes over the tables of the one before.
---@field package taken integer
---@field package scales boolean
---@field package row_of table<xperf.CountedEvent, xperf.MergedRow>
---@field package operands xperf.ScopeOperands
local Evaluation = {}
Evaluation.__index = Evaluation

local results = {}

local DROPPED = merge.DROPPED

---A metric of clocks alone would pass off all CPU time as one mode's. Beside other events, they only make a rate.
---@param bound xperf.BoundMetric
---@return string? reason
local function withheld_clock(bound)
  local reason
  for _, wanted in ipairs(bound.linked.events) do
    local event = bound.binding.operands[wanted][1]
    if not (event and event.clock) then return nil end
    reason = reason or event.withheld and ("%s: %s"):format(event.name, event.withheld)
  end
  return reason
end

---@param bound xperf.BoundMetric
function Evaluation:add_uses(bound)
  local pmus, name = bound.linked.core and {} or self.operands:common_pmus(bound), bound.linked.metric.name
  self.has_tree = self.has_tree or bound.linked.metric.level ~= nil
  local lead = bound.linked.events[1]
  if lead and lead.event == "*" and bound.beside then
    name = name:gsub("^events", function() return bound.beside.name end)
  end
  for i = 1, math.max(#pmus, 1) do
    local beside = bound.beside
    for _, event in ipairs(pmus[i] and bound.binding.operands[lead] or {}) do
      beside = event.pmu == pmus[i] and event or beside
    end
    self.uses[#self.uses + 1] = { linked = bound.linked, name = name, binding = bound.binding,
      pmu = pmus[i] or bound.linked.core,
      beside = self.row_of[beside], implied = bound.implied, withheld = withheld_clock(bound) }
  end
end

---Call this once the events are open, since that settles their contexts.
---@param plan xperf.CountingPlan
---@param options {merge: string?, scale: boolean?}
---@return xperf.Evaluation
function results.new(plan, options)
  if plan.wants_defaults then require("xperf.counting.match").add_defaults(plan) end
  local name = options.merge or plan.events[2] and "aliases" -- one counter has nothing to merge with
  local policy = name and require("xperf.module.loader").load("policies", name)
  local self = setmetatable({
    plan = plan, uses = {}, notes = require("xperf.counting.notes").new(plan.notes), scales = options.scale ~= false,
    taken = 0,
  }, Evaluation)
  self.rows, self.row_of = merge.rows(plan.events, policy)
  self.operands = require("xperf.counting.operands").new(self.row_of, plan.constants)
  for _, event in ipairs(plan.events) do self.has_undivided = self.has_undivided or merge.is_undivided(event.tool) end
  for _, bound in ipairs(plan.metrics) do self:add_uses(bound) end
  if not plan.wants_defaults then self.notes:add_split_groups(self.uses) end
  self.notes:add_failures(self.rows)
  return self
end

---Whether a scope, such as one CPU, has none of the type of core that a metric is for.
---@param use xperf.MetricUse
---@param scope xperf.Scope
---@return boolean
local function is_elsewhere(use, scope)
  local opened = false
  for _, wanted in ipairs(use.linked.events) do
    for _, event in ipairs(use.binding.operands[wanted]) do
      local is_own = event.core and event.pmu == use.pmu
      if is_own and scope.sums[event.index] then return false end
      opened = opened or is_own and not event.failure or false
    end
  end
  return opened
end

---@return xperf.MetricResult
function Evaluation:blank_metric()
  local spare = not self.has_tree and self.spare
  if not spare then return new_table(0, 4) end
  self.taken = self.taken + 1
  spare[self.taken] = spare[self.taken] or new_table(0, 4)
  return spare[self.taken]
end

---@param scope xperf.Scope
---@param round xperf.Round
---@param uncounted table<xperf.MergedRow, true>
---@return table[] metrics
function Evaluation:metrics(scope, round, uncounted)
  local metrics, known, count, operands = new_table(#self.uses, 0), {}, 0, self.operands
  operands.scope, operands.round = scope, round
  for _, use in ipairs(self.uses) do
    local shares = not use.pmu and not use.implied
    operands.use, operands.results = use, shares and (known[use.binding] or {}) or nil
    if shares then known[use.binding] = operands.results end
    local value, reason, flag = nil, use.withheld, nil
    if not (reason or use.implied and uncounted[use.beside]) then
      value, reason, flag = evaluate(use.linked, operands)
    end
    if flag == "out of range" then
      self.notes:add("range", ("%s is %.6g, outside its valid range: the formula or an operand is wrong, or the "
        .. "metric needs another 'range'"):format(use.name, value), use.linked)
    end
    local elsewhere = not value and use.pmu and is_elsewhere(use, scope)
      or reason and use.linked.from_group and reason:find(merge.WHOLE_RUN_ONLY, 1, true)
    if value or not use.implied and not elsewhere then
      local metric = self:blank_metric()
      metric.use, metric.value, metric.reason, metric.flag = use, value, reason, flag
      count = count + 1
      metrics[count] = metric
    end
  end
  if self.has_tree then require("xperf.metric.topdown").judge(metrics) end
  return metrics
end

---@param scope xperf.Scope
---@param round xperf.Round
---@return xperf.ScopeResult
function Evaluation:scope(scope, round)
  local counters, uncounted = new_table(#self.rows, 0), {}
  for _, row in ipairs(self.rows) do
    local reading = merge.read(row, scope, round) --[[@as xperf.CounterResult?]]
    if not reading and not scope.key.label and not row.members[1].tool and not row.members[1].hybrid then
      reading = merge.without_value("not counted", "it has no counter on this target") --[[@as xperf.CounterResult]]
    end
    local withheld = reading and row.members[1].withheld
    if withheld then reading = merge.without_value("not supported", withheld) --[[@as xperf.CounterResult]] end
    if reading and reading.value and row.members[1].dropped then
      reading = merge.without_value("not counted", DROPPED) --[[@as xperf.CounterResult]]
    end
    if not (reading and reading.value) then uncounted[row] = true end
    if reading then
      self.notes:add_quality(row, reading, self.scales)
      counters[#counters + 1], reading.row = reading, row
    end
  end
  return { key = scope.key, scope = scope, counters = counters, metrics = self:metrics(scope, round, uncounted) }
end

---The part of the total that an output without totals would lose.
---@param round xperf.Round
---@return xperf.ScopeResult?
function Evaluation:beyond_scopes(round)
  local is_empty = not round.scopes[1] and not round.time
  if not is_empty and not self.has_undivided then return nil end
  local total, own = self:scope(tally.total(round), round), {}
  if is_empty then return total end
  for _, counter in ipairs(total.counters) do
    own[#own + 1] = merge.is_undivided(counter.row.members[1].tool) and counter or nil
  end
  total.counters, total.metrics = own, {}
  return total
end

---@param round xperf.Round
---@param with_total? boolean
---@return xperf.Result
function Evaluation:result(round, with_total)
  local result = { round = round, scopes = {} }
  self.taken = 0
  for i, scope in ipairs(round.scopes) do result.scopes[i] = self:scope(scope, round) end
  result.total = with_total and self:scope(tally.total(round), round) or nil
  return result
end

return results
