---A result as the tables that every format prints.
local lists = require("xperf.lists")
local merge = require("xperf.counting.merge")

local tables = {}

---Dividing by a million gives 21.981629 where multiplying by a millionth gives 21.981628999999998.
---@param value number
---@param scale number
---@return number
local function in_unit(value, scale)
  return scale == 1e-6 and value / 1e6 or value * scale
end

---@param counter xperf.CounterResult
---@return number? value In its unit.
function tables.value_of(counter)
  return counter.value and in_unit(counter.value, counter.row.members[1].scale)
end

---@param counter xperf.CounterResult
---@return number percent
function tables.running_of(counter)
  return counter.running < counter.enabled and 100 * counter.running / counter.enabled or 100
end

---@param row xperf.MergedRow
---@param scope xperf.Scope
---@return table[]?
local function members_of(row, scope)
  if not row.members[2] then return nil end
  local members = {}
  for _, event in ipairs(row.members) do
    local sum = scope.sums[event.index]
    members[#members + 1] = sum and { event = merge.shown_name(event, event.qualified), pmu = event.pmu,
      value = sum.running > 0 and in_unit(sum.value, event.scale) or nil }
  end
  return members
end

---@param scope xperf.ScopeResult
---@param start fun(): table A new row, with the scope's columns.
---@param counters table[]
---@param metrics table[]
local function add_rows(scope, start, counters, metrics)
  for _, counter in ipairs(scope.counters) do
    local row, first = start(), counter.row.members[1]
    row.event, row.value, row.unit, row.cgroup = counter.row.name, tables.value_of(counter), first.unit, first.cgroup
    row.running = counter.value and tables.running_of(counter) or 0
    row.spread, row.source, row.members = counter.spread, counter.source, members_of(counter.row, scope.scope)
    row.reason = counter.status and ("%s: %s"):format(counter.status, counter.reason)
    counters[#counters + 1] = row
  end
  for _, metric in ipairs(scope.metrics) do
    local row, use = start(), metric.use
    row.metric, row.value, row.unit = use.name, metric.value, use.linked.metric.unit
    row.cgroup, row.context, row.pmu = use.binding.cgroup, use.binding.context, use.pmu
    row.flag, row.reason = metric.flag, metric.reason
    if use.linked.metric.level then
      row.level, row.parent = use.linked.metric.level, use.linked.metric.parent
      row.bottleneck, row.sample = metric.bottleneck or false, metric.sample and table.concat(metric.sample, ",")
    end
    metrics[#metrics + 1] = row
  end
end

---The columns depend on the plan alone, so that they stay the same from one interval to the next.
---@param evaluation xperf.Evaluation
---@param round xperf.Round
---@param scope_columns xperf.Column[]
---@param always table<string, boolean?>
---@return xperf.Column[] counters
---@return xperf.Column[] metrics
local function columns_of(evaluation, round, scope_columns, always)
  local has = { spread = round.runs or always.spread } ---@type table<string, any>
  for _, name in ipairs({ "level", "parent", "bottleneck", "sample" }) do has[name] = evaluation.has_tree end
  for _, event in ipairs(evaluation.plan.events) do
    has.cgroup, has.source = has.cgroup or event.cgroup, has.source or event.sampled
  end
  for _, use in ipairs(evaluation.uses) do
    has.context, has.pmu = has.context or use.binding.context, has.pmu or use.pmu
  end
  local function list(own)
    local columns = { (round.time or always.time) and { name = "time", format = "number", digits = 3 } }
    lists.append(columns, scope_columns)
    for _, column in ipairs(own) do
      columns[#columns + 1] = (not column.optional or has[column.name]) and column or nil
    end
    return columns
  end
  local cgroup = { name = "cgroup", optional = true }
  local value, unit = { name = "value", format = "number" }, { name = "unit" }
  return list({ cgroup, { name = "event" }, value, unit, { name = "running", format = "percent" },
    { name = "spread", format = "percent", optional = true }, { name = "source", optional = true },
    { name = "members", nested = true } }),
    list({ cgroup, { name = "metric" }, value, unit, { name = "context", optional = true },
      { name = "pmu", optional = true }, { name = "flag", render = function(flag) return flag or "" end },
      { name = "level", optional = true }, { name = "parent", optional = true },
      { name = "bottleneck", optional = true }, { name = "sample", optional = true } })
end

---`counters` and `metrics`; then, where there are several scopes, `total_counters` and `total_metrics`.
---@param evaluation xperf.Evaluation
---@param result xperf.Result
---@param kind xperf.ScopeKind
---@param metrics_only? boolean
---@param always? {time: boolean?, spread: boolean?} Columns to keep even where the round has no such value.
---@return xperf.Table[]
function tables.of(evaluation, result, kind, metrics_only, always)
  local list = {}
  local function add(prefix, scopes, scope_columns)
    local counters, metrics = {}, {}
    for _, scope in ipairs(scopes) do
      add_rows(scope, function()
        local row = { time = result.round.time }
        for _, column in ipairs(scope_columns) do row[column.name] = scope.key[column.name] end
        return row
      end, counters, metrics)
    end
    local counter_columns, metric_columns = columns_of(evaluation, result.round, scope_columns, always or {})
    if not metrics_only then
      list[#list + 1] = { name = prefix .. "counters", columns = counter_columns, rows = counters }
    end
    list[#list + 1] = { name = prefix .. "metrics", columns = metric_columns, rows = metrics }
  end
  add("", result.scopes, kind.columns)
  if result.total then add("total_", { result.total }, {}) end
  return list
end

return tables
