---The metrics step: from a round's counts to the table `metrics`, with a row for each scope and metric.
local evaluate = require("xperf.metric.evaluate")
local keyed_rows = require("xperf.counting.keyed_rows")
local merge = require("xperf.counting.merge")
local new_operands = require("xperf.counting.operands").new

---A metric as it is evaluated in every scope. Formats see the fields up to `is_possible`.
---@class xperf.MetricUse
---@field metric string Its name.
---@field unit string
---@field title? string The words after a default ratio's value.
---@field cgroup? string
---@field context? string Modifiers, where they tell it from another use.
---@field pmu? string Where its operands have a row for each PMU.
---@field level? integer In the top-down tree, like `parent`.
---@field parent? string
---@field next_groups? string[] The metrics to count if it is the bottleneck.
---@field is_default? boolean Nobody asked for it, so it is left out where it has no value.
---@field undivided? boolean One of its inputs is known only for the total.
---@field is_possible boolean It was asked for, or its events can be counted.
---@field linked xperf.LinkedMetric
---@field binding xperf.Binding
---@field beside? integer The merged row that it stands beside.
---@field core_event? xperf.CountedEvent One of its counters, if it is for one type of core.
---@field withheld? string Why its value would mislead.

---@class xperf.MetricTable
---@field uses xperf.MetricUse[]
---@field layout xperf.RowLayout
---@field notes_reasons? boolean A metric's having no value is worth a note.
---@field package operands xperf.ScopeOperands
---@field package row_count integer Of merged rows.
---@field package notes xperf.Notes
---@field package gates? xperf.Gates
---@field package has_tree boolean
---@field package has_inputs boolean
local MetricTable = {}
MetricTable.__index = MetricTable

local metric_table = {}

local MISSING = 0 / 0
local NUMBERS = { "value", "counter" }

---What follows from the counters that a use has.
---@param use xperf.MetricUse
local function describe_counters(use)
  local all_clocks, withheld = true, nil
  for _, wanted in ipairs(use.linked.events) do
    local operand = use.binding.operands[wanted]
    local first = operand[1] or {}
    if use.is_default and first.failure then use.is_possible = false end
    if not first.clock then all_clocks = false end
    withheld = withheld or first.withheld and ("%s: %s"):format(first.name, first.withheld)
    for _, event in ipairs(operand) do
      local is_own = (event.core_types or event.hybrid) and (event.pmu == use.pmu or not operand[2])
      use.core_event = use.core_event or is_own and not event.failure and event or nil
    end
  end
  -- A metric of clocks alone would pass off all CPU time as one mode's. Beside other events, they only make a rate.
  use.withheld = all_clocks and withheld or nil
end

---@package
---@param bound xperf.BoundMetric
---@param row_number_of table<xperf.CountedEvent, integer>
function MetricTable:add_uses(bound, row_number_of)
  local linked, binding, metric = bound.linked, bound.binding, bound.linked.metric
  local pmus, name, lead = linked.core and {} or self.operands:common_pmus(bound), metric.name, linked.events[1]
  if lead and lead.event == "*" and bound.beside then
    name = name:gsub("^events", function() return bound.beside.name end)
  end
  for i = 1, math.max(#pmus, 1) do
    local beside = bound.beside
    for _, event in ipairs(pmus[i] and binding.operands[lead] or {}) do
      if event.pmu == pmus[i] then beside = event end
    end
    local use = {
      metric = name, unit = metric.unit, is_possible = true, linked = linked, binding = binding,
      beside = row_number_of[beside], is_default = bound.implied, title = metric.title,
    }
    use.cgroup, use.context, use.pmu = binding.cgroup, binding.context, pmus[i] or linked.core
    if metric.level then use.level, use.parent, use.next_groups = metric.level, metric.parent, metric.next_groups end
    describe_counters(use)
    table.insert(self.uses, use)
  end
end

---@param plan xperf.CountingPlan
---@param rows xperf.MergedRow[]
---@param notes xperf.Notes
---@param gates? xperf.Gates
---@return xperf.MetricTable
function metric_table.new(plan, rows, notes, gates)
  local row_of, row_number_of = {}, {}
  for number, row in ipairs(rows) do
    for _, event in ipairs(row.members) do row_of[event], row_number_of[event] = row, number end
  end
  local self = setmetatable({
    uses = {}, operands = new_operands(row_of, plan.constants), row_count = #rows, notes = notes, gates = gates,
  }, MetricTable)
  for _, bound in ipairs(plan.metrics) do self:add_uses(bound, row_number_of) end
  local has = { cgroup = false, context = false, pmu = false, level = false }
  for _, event in ipairs(plan.events) do has.cgroup = has.cgroup or event.cgroup ~= nil end
  for _, use in ipairs(self.uses) do
    for field, found in pairs(has) do has[field] = found or use[field] ~= nil end
    self.has_inputs = self.has_inputs or use.linked.inputs[1] ~= nil
  end
  local function fixed(name, wanted) return wanted ~= false and { name = name, fixed = true } end
  self.has_tree = has.level
  self.layout = keyed_rows.layout("metrics", {
    fixed("cgroup", has.cgroup), fixed("metric"), { name = "value", format = "number" }, fixed("unit"),
    fixed("context", has.context), fixed("pmu", has.pmu),
    { name = "flag", render = function(flag) return flag or "" end },
    fixed("level", has.level), fixed("parent", has.level), has.level and { name = "bottleneck" },
    has.level and { name = "sample" }, has.level and { name = "locate", internal = true }, { name = "reason" },
    { name = "counter", internal = true },
  }, self.uses)
  return self
end

---Whether a metric's having no value in a scope is no news.
---@param use xperf.MetricUse
---@param reason string
---@param round xperf.Round
---@param scope integer
---@return boolean
local function is_out_of_place(use, reason, round, scope)
  if use.is_default then return true end
  if use.pmu and use.core_event and not round:count(scope, use.core_event) then return true end -- no such core here
  return use.linked.from_group and reason:find(merge.WHOLE_RUN_ONLY.reason, 1, true) ~= nil or false
end

---Marks the bottleneck of each top-down tree among the rows from `first` on.
---@package
---@param made xperf.KeyedRows
---@param first integer
function MetricTable:mark_bottlenecks(made, first)
  local topdown, results, flags = require("xperf.metric.topdown"), {}, made.vectors.flag
  for index = first, made.count - 1 do
    table.insert(results, { use = self.uses[made.subjects[index]], index = index,
      value = made.vectors.value:value(index + 1), flag = flags and flags:value(index + 1) })
  end
  topdown.judge(results)
  for _, result in ipairs(results) do
    if result.use.level then made:put("bottleneck", result.index, result.bottleneck or false) end
    if result.sample then
      made:put("sample", result.index, table.concat(result.sample, ","))
      made:put("locate", result.index, topdown.events_to_record(result.sample, result.use.pmu))
    end
  end
end

---@package
---@param made xperf.KeyedRows
---@param round xperf.Round
---@param scope integer
---@param counter_positions any
---@param counts xperf.Vector
function MetricTable:fill_scope(made, round, scope, counter_positions, counts)
  local operands, uses, results_by_binding = self.operands, self.uses, {}
  local values, counters = made.vectors.value.numbers, made.vectors.counter.numbers
  operands.scope = scope
  for number = 1, #uses do
    local use = uses[number]
    local shares_results = not use.pmu and not use.is_default
    operands.use, operands.results = use, shares_results and (results_by_binding[use.binding] or {}) or nil
    if shares_results then results_by_binding[use.binding] = operands.results end
    local value, reason, flag = nil, use.withheld, nil
    local counter = use.beside and counter_positions[(scope - 1) * self.row_count + use.beside - 1] or 0
    -- A default with no value is left out, so no time is spent on its reason. Idle counters have none in each interval.
    local lacks_count = use.is_default and counter > 0 and not counts:has_value(counter)
    if not reason and use.is_possible and not lacks_count then value, reason, flag = evaluate(use.linked, operands) end
    if value or not is_out_of_place(use, reason or "", round, scope) then
      local index = made:add(scope, number)
      values[index], counters[index] = value or MISSING, counter > 0 and counter or MISSING
      if not value then made:put("reason", index, reason) end
      if not value and self.notes_reasons then self.notes:add("no_value", use.metric .. ": " .. reason, use) end
      if flag then made:put("flag", index, flag) end
      if value and flag == "out of range" then self.notes:add_out_of_range(use, value) end
      if self.gates and use.linked.metric.fail then self.gates:judge(use, round, scope, value, reason, flag) end
    end
  end
end

---@param round xperf.Round
---@param counter_positions any As `CounterTable:fill` gives them.
---@param counts xperf.Vector The values at those positions.
---@return xperf.KeyedRows
function MetricTable:fill(round, counter_positions, counts)
  local made = keyed_rows.new(#round.scopes * #self.uses, NUMBERS)
  local sums = self.has_inputs and require("xperf.counting.inputs.sums").of(round, self.notes) or nil
  self.operands.round, self.operands.inputs = round, sums
  for scope, key in ipairs(round.scopes) do
    local first = made.count
    if not (round.idle and round.idle[key]) then self:fill_scope(made, round, scope, counter_positions, counts) end
    if self.has_tree then self:mark_bottlenecks(made, first) end
  end
  for _, use in ipairs(sums and not round.is_total and self.uses or {}) do
    use.undivided = use.undivided or assert(sums):lacks_division(use.linked.inputs, use.cgroup)
  end
  return made
end

return metric_table
