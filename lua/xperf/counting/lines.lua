---What perf's line-by-line outputs share: each metric stands beside a counter, under perf's kind of label.
local clear = require("table.clear")
local lists = require("xperf.lists")

local lines = {}

local RATES = { "/sec", "K/sec", "M/sec", "G/sec" }

-- What `beside` returns is good until its next call.
local by_row, visits = {}, 0

---A scope's metrics by the row that they stand beside; under "rest", those whose row is not there.
---@param scope xperf.ScopeResult
---@return table<xperf.MergedRow|"rest", table[]>
function lines.beside(scope)
  by_row.rest, visits = {}, visits + 1
  for _, counter in ipairs(scope.counters) do
    local list = by_row[counter.row] or {}
    clear(list)
    by_row[counter.row], list.visit = list, visits
  end
  for _, metric in ipairs(scope.metrics) do
    local list = by_row[metric.use.beside]
    list = list and list.visit == visits and list or by_row.rest
    list[#list + 1] = metric
  end
  return by_row
end

---@param result xperf.Result
---@return xperf.ScopeResult[] # Its scopes, then its total if it has one.
function lines.scopes(result)
  return result.total and lists.append(lists.copy(result.scopes), { result.total }) or result.scopes
end

---A metric's name, with what tells it from its other instances.
---@param use xperf.MetricUse
---@return string
function lines.name(use)
  local context = use.binding.context
  return use.name .. (context and ":" .. context or "") .. (use.pmu and " [" .. use.pmu .. "]" or "")
end

---@param metric {use: xperf.MetricUse, value: number?}
---@return number? value Default rates are brought below 1000.
---@return string label
function lines.labelled(metric)
  local use, value = metric.use, metric.value
  local unit, title = use.linked.metric.unit, use.linked.metric.title
  if not use.implied then return value, (unit ~= "" and unit .. "  " or "") .. lines.name(use) end
  if title or unit ~= "/sec" then return value, title or unit ~= "" and unit or use.name end
  local step = 1
  while value >= 1000 and step < #RATES do value, step = value / 1000, step + 1 end
  return value, RATES[step]
end

---The metrics that `--metric-only` has a column for: those that were asked for, and defaults that can be counted.
---@param evaluation xperf.Evaluation
---@return xperf.MetricUse[] uses
---@return string[] titles
function lines.metric_columns(evaluation)
  local uses, titles = {}, {}
  for _, use in ipairs(evaluation.uses) do
    local possible = true
    if use.implied then
      for _, wanted in ipairs(use.linked.events) do
        possible = possible and not use.binding.operands[wanted][1].failure
      end
    end
    if possible then
      local unit, cgroup = use.linked.metric.unit, use.binding.cgroup
      uses[#uses + 1] = use
      titles[#titles + 1] = (unit ~= "" and unit .. "  " or "") .. lines.name(use) .. (cgroup and " " .. cgroup or "")
    end
  end
  return uses, titles
end

---@param scope xperf.ScopeResult
---@return table<xperf.MetricUse, table>
function lines.by_use(scope)
  local metrics = {}
  for _, metric in ipairs(scope.metrics) do metrics[metric.use] = metric end
  return metrics
end

return lines
