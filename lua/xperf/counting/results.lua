---Turns a round of readings into rows of counters and metrics, scope by scope.
local evaluate = require("xperf.metric.evaluate")
local lists = require("xperf.lists")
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

---@class xperf.Evaluation
---@field plan xperf.CountingPlan
---@field rows xperf.MergedRow[]
---@field uses xperf.MetricUse[]
---@field notes xperf.Note[] Grows as rounds are evaluated.
---@field has_tree? boolean Some of the metrics are top-down nodes.
---@field spare? xperf.MetricResult[] If present, each result takes over the tables of the one before.
---@field package taken integer
---@field package scales boolean
---@field package row_of table<xperf.CountedEvent, xperf.MergedRow>
---@field package parts table<xperf.Operand, xperf.MergedRow[]>
---@field package noted table<any, true>
local Evaluation = {}
Evaluation.__index = Evaluation

local results = {}

---An operand's counters as the policy groups them, less those of other events that share their rows.
---@param operand xperf.Operand
---@return xperf.MergedRow[]
function Evaluation:parts_of(operand)
  if self.parts[operand] then return self.parts[operand] end
  local parts, by_row = {}, {}
  for _, event in ipairs(operand) do
    local row = self.row_of[event]
    if not by_row[row] then
      by_row[row] = { name = event.name, members = {}, policy = row.policy }
      parts[#parts + 1] = by_row[row]
    end
    table.insert(by_row[row].members, event)
  end
  self.parts[operand] = parts
  return parts
end

---@param parts xperf.MergedRow[]
---@return boolean
local function split_by_pmu(parts)
  return parts[2] ~= nil and parts[1].members[1].expanded
end

---The PMUs for which each operand that was left unmerged has a row.
---@param bound xperf.BoundMetric
---@return string[]
function Evaluation:common_pmus(bound)
  local pmus, votes, voters = {}, {}, 0
  for _, wanted in ipairs(bound.linked.events) do
    local parts = self:parts_of(bound.binding.operands[wanted])
    if split_by_pmu(parts) then
      for _, part in ipairs(parts) do
        local pmu = part.members[1].pmu
        votes[pmu], pmus[#pmus + 1] = (votes[pmu] or 0) + 1, voters == 0 and pmu or nil
      end
    end
    voters = voters + (split_by_pmu(parts) and 1 or 0)
  end
  for _, pmu in ipairs(pmus) do
    if votes[pmu] ~= voters then return {} end
  end
  return pmus
end

---@param bound xperf.BoundMetric
function Evaluation:add_uses(bound)
  local pmus, name = bound.linked.core and {} or self:common_pmus(bound), bound.linked.metric.name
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
      beside = self.row_of[beside], implied = bound.implied }
  end
end

---@param kind string
---@param message string
---@param subject? any There is one note for each subject; by default, for each message.
function Evaluation:note(kind, message, subject)
  if self.noted[subject or message] then return end
  self.noted[subject or message], self.notes[#self.notes + 1] = true, { kind = kind, message = message }
end

---Notes what opening the events has shown, naming together those that failed for one reason.
function Evaluation:note_events()
  local failures, names = {}, {}
  local split = not self.plan.wants_defaults and require("xperf.vendor.scheduling").split_note(self)
  if split then self:note("multiplexed", split) end
  for _, row in ipairs(self.rows) do
    local event = row.members[1]
    local reason = event.failure and not merge.default_latency(event) and event.failure.reason or event.withheld
    if reason and not names[reason] then
      failures[#failures + 1], names[reason] = { kind = event.failure and event.failure.kind, reason = reason }, {}
    end
    if reason then table.insert(names[reason], row.name) end
    if event.restricted and not event.clock then self:note("restricted", require("xperf.event.open").restriction()) end
  end
  for _, failure in ipairs(failures) do
    self:note(failure.kind or "withheld",
      ("no count for %s: %s"):format(table.concat(names[failure.reason], ", "), failure.reason))
  end
end

---Call this once the events are open, since that settles their contexts.
---@param plan xperf.CountingPlan
---@param options {merge: string?, scale: boolean?}
---@return xperf.Evaluation
function results.new(plan, options)
  if plan.wants_defaults then require("xperf.counting.match").add_defaults(plan) end
  local policy = require("xperf.module.loader").load("policies", options.merge or "aliases")
  local self = setmetatable({
    plan = plan, uses = {}, notes = lists.copy(plan.notes), scales = options.scale ~= false, parts = {}, noted = {},
    taken = 0,
  }, Evaluation)
  self.rows, self.row_of = merge.rows(plan.events, policy)
  for _, bound in ipairs(plan.metrics) do self:add_uses(bound) end
  self:note_events()
  return self
end

---@param operand xperf.Operand
---@param pmu? string
---@param scope xperf.Scope
---@param round xperf.Round
---@return number? value
---@return string? reason
function Evaluation:operand(operand, pmu, scope, round)
  local lone = not operand[2] and operand[1]
  local sum = lone and not lone.failure and not lone.withheld and scope.sums[lone.index]
  if sum and sum.running > 0 then return sum.value end
  local parts, total = self:parts_of(operand), nil
  local only = split_by_pmu(parts) and pmu
  for _, part in ipairs(parts) do
    local first = part.members[1]
    local reading = (not only or first.pmu == only) and merge.read(part, scope, round, self.scales)
    if first.withheld and not first.clock then return nil, ("%s: %s"):format(part.name, first.withheld) end
    if reading and not reading.value then
      return nil, ("%s was %s: %s"):format(part.name, reading.status, reading.reason)
    end
    total = reading and (total or 0) + reading.value or total
  end
  if total then return total end
  return nil, operand.problem or parts[1].name .. " is not counted in this scope"
end

---@param name string
---@param scope xperf.Scope
---@param round xperf.Round
---@return number? value
---@return string? reason
function Evaluation:constant(name, scope, round)
  if name == "duration_time" then return round.duration / 1e9 end
  if merge.TOOLS[name] then
    local reading = merge.read_tool(name, scope, round)
    return reading.value and reading.value / 1e9, reading.reason and ("%s: %s"):format(name, reading.reason)
  end
  local value = self.plan.constants[name]
  if name == "scope_packages" then
    value = scope.key.label and scope.key.label ~= "total" and 1 or self.plan.constants.num_packages
  end
  if name == "scope_cpus" then
    for _, sum in pairs(scope.sums) do
      value = sum.cpus > (value or 0) and sum.cpus or value
    end
  end
  return value, not value and name .. " is not known here" or nil
end

---@class xperf.ScopeOperands: xperf.Operands
---@field of xperf.Evaluation
---@field scope xperf.Scope
---@field round xperf.Round
---@field use? xperf.MetricUse The one being evaluated.

---@param operands xperf.ScopeOperands
---@param wanted xperf.MetricEvent
local function event_in_scope(operands, wanted)
  local use = operands.use --[[@as xperf.MetricUse]]
  local pmu = not wanted.core and use.pmu or nil
  return operands.of:operand(use.binding.operands[wanted], pmu, operands.scope, operands.round)
end

---@param operands xperf.ScopeOperands
---@param name string
local function constant_in_scope(operands, name)
  return operands.of:constant(name, operands.scope, operands.round)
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
  local metrics, known, count = new_table(#self.uses, 0), {}, 0
  local operands = { event = event_in_scope, constant = constant_in_scope, of = self, scope = scope, round = round }
  for _, use in ipairs(self.uses) do
    local shares = not use.pmu and not use.implied
    operands.use, operands.results = use, shares and (known[use.binding] or {}) or nil
    if shares then known[use.binding] = operands.results end
    local value, reason, flag
    if not (use.implied and uncounted[use.beside]) then value, reason, flag = evaluate(use.linked, operands) end
    if flag == "out of range" then
      self:note("range", ("%s is %.6g, outside its valid range: the formula or an operand is wrong, or the metric "
        .. "needs another 'range'"):format(use.name, value), use.linked)
    end
    local elsewhere = not value and use.linked.core and require("xperf.vendor.core_types").is_elsewhere(use, scope)
    if value or not use.implied and not elsewhere then
      local metric = self:blank_metric()
      metric.use, metric.value, metric.reason, metric.flag = use, value, reason, flag
      count = count + 1
      metrics[count] = metric
    end
  end
  if self.has_tree then require("xperf.vendor.topdown").judge(metrics) end
  return metrics
end

---@param row xperf.MergedRow
---@param reading xperf.RowReading
function Evaluation:note_quality(row, reading)
  if reading.source == "default" then
    self:note("default_latency", "retire latencies marked 'default' are the vendor's figures, not measurements; "
      .. "--record-tpebs samples them")
  elseif reading.running < reading.enabled * 0.9999 and not self.noted.multiplexed then
    self:note("multiplexed", ("%s ran for only %.1f%% of the time, and %s; count fewer events at once for exact values")
      :format(row.name, 100 * reading.running / reading.enabled,
        self.scales and "such counts are scaled estimates" or "is not scaled"), "multiplexed")
  end
end

---@param scope xperf.Scope
---@param round xperf.Round
---@return xperf.ScopeResult
function Evaluation:scope(scope, round)
  local counters, uncounted = new_table(#self.rows, 0), {}
  for _, row in ipairs(self.rows) do
    local reading = merge.read(row, scope, round, self.scales) --[[@as xperf.CounterResult?]]
    if not reading and not scope.key.label then
      reading = merge.without_value("not counted", "it has no counter on this target") --[[@as xperf.CounterResult]]
    end
    local withheld = reading and row.members[1].withheld
    if withheld then reading = merge.without_value("not supported", withheld) --[[@as xperf.CounterResult]] end
    if not (reading and reading.value) then uncounted[row] = true end
    if reading then
      self:note_quality(row, reading)
      counters[#counters + 1], reading.row = reading, row
    end
  end
  return { key = scope.key, scope = scope, counters = counters, metrics = self:metrics(scope, round, uncounted) }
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
