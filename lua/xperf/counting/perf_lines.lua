---What perf's line-by-line formats share: each metric stands beside a counter, under perf's kind of label.
local maps = require("xperf.maps")
local new_table = require("table.new")
local units = require("xperf.units")

---The tables of a document's scopes, or of its total, with each column as a list.
---@class xperf.CountLines
---@field labels (string|false)[] Of its scopes. Those that have no lines have `false`.
---@field is_total boolean
---@field counters table<string, any[]>
---@field metrics table<string, any[]>
---@field package only_undivided? boolean
---@field package counter_ends integer[] The last row of each scope.
---@field package metric_ends integer[]
---@field package first_beside integer[] For each counter, the first metric that stands beside it.
---@field package next_beside integer[] For each metric, the next beside the same counter.
local Lines = {}
Lines.__index = Lines

local perf_lines = {}

local RATES = { "/sec", "K/sec", "M/sec", "G/sec" }
local NONE = {}
local STATUSES = maps.memo(function(reason) return "<" .. reason:match("^[^:]*") .. ">" end)

---@param tbl xperf.Table
---@return table<string, any[]>
local function lists_of(tbl)
  return maps.memo(function(name)
    return tbl:has(name) and tbl:vector(name):has_values() and tbl:values(name) or NONE
  end)
end

---@param scopes integer[] That of each row, in order.
---@param scope_count integer
---@return integer[] ends From 0.
local function ends_of(scopes, scope_count)
  local ends, row = { [0] = 0 }, 0
  for scope = 1, scope_count do
    while scopes[row + 1] == scope do row = row + 1 end
    ends[scope] = row
  end
  return ends
end

---@param counters xperf.Table
---@param metrics xperf.Table
---@param labels (string|false)[]
---@return xperf.CountLines
local function new(counters, metrics, labels)
  local self = setmetatable({
    labels = labels, is_total = false, counters = lists_of(counters), metrics = lists_of(metrics),
    first_beside = new_table(counters.count, 0), next_beside = new_table(metrics.count, 0),
  }, Lines)
  self.counter_ends, self.metric_ends = ends_of(self.counters.scope, #labels), ends_of(self.metrics.scope, #labels)
  local owners = self.metrics.counter
  for metric = metrics.count, 1, -1 do
    local counter = owners[metric]
    if counter then self.first_beside[counter], self.next_beside[metric] = metric, self.first_beside[counter] end
  end
  return self
end

---The lines of a document's scopes, and then those of its total where that says something new.
---@param document xperf.Document One of `stat`'s.
---@param sums? boolean The total is wanted wherever there are several scopes, and not only for what no scope shows.
---@return xperf.CountLines[]
function perf_lines.of(document, sums)
  local facts, tables, shown, has_undivided = assert(document.counting), document.tables, 0, false
  local parts = { new(tables[1], tables[2], facts.labels) }
  if not tables[3] then return parts end
  for _, label in ipairs(facts.labels) do shown = shown + (label and 1 or 0) end
  for _, subjects in ipairs({ facts.options.metric_only and NONE or facts.events, facts.metrics }) do
    for _, about in ipairs(subjects) do has_undivided = has_undivided or about.undivided end
  end
  local is_all_there_is = shown == 0 and not facts.time
  if is_all_there_is or has_undivided or sums and shown > 1 then
    parts[2] = new(tables[3], tables[4], { "total" })
    parts[2].is_total, parts[2].only_undivided = true, not is_all_there_is and not sums
  end
  return parts
end

---Visits a scope's lines. Each has a counter, a metric, or both, by their positions in `counters` and `metrics`. A
---further metric of one counter has a line of its own, whose `owner` is that counter.
---@param scope integer
---@param visit fun(counter: integer?, metric: integer?, owner: integer?)
---@param without_tree? boolean Leaves out the nodes of the top-down tree.
function Lines:each(scope, visit, without_tree)
  local counters, metrics, only_undivided = self.counters.about, self.metrics.about, self.only_undivided
  for counter = self.counter_ends[scope - 1] + 1, self.counter_ends[scope] do
    local unwritten = (not only_undivided or counters[counter].undivided) and counter or nil ---@type integer?
    local metric = self.first_beside[counter]
    while metric do
      if not (without_tree and metrics[metric].level or only_undivided and not metrics[metric].undivided) then
        visit(unwritten, metric, counter)
        unwritten = nil
      end
      metric = self.next_beside[metric]
    end
    if unwritten then visit(counter, nil, counter) end
  end
  local owners = self.metrics.counter
  for metric = self.metric_ends[scope - 1] + 1, self.metric_ends[scope] do
    local is_left_out = without_tree and metrics[metric].level or only_undivided and not metrics[metric].undivided
    if not owners[metric] and not is_left_out then visit(nil, metric) end
  end
end

---@param scope integer
---@return table<xperf.MetricUse, integer> positions Of the scope's metrics.
function Lines:metrics_of(scope)
  local positions = {}
  for metric = self.metric_ends[scope - 1] + 1, self.metric_ends[scope] do
    positions[self.metrics.about[metric]] = metric
  end
  return positions
end

---@param scope integer
---@return number # How many CPUs its first counter sums.
function Lines:cpus_of(scope)
  local first = self.counter_ends[scope - 1] + 1
  return first <= self.counter_ends[scope] and self.counters.cpus[first] or 0
end

---A counter's value, or why there is none, as in `<not counted>`.
---@param counter integer
---@param style "grouped"|"text"|"field"|"json"
---@return string
function Lines:count(counter, style)
  local value, about = self.counters.value[counter], self.counters.about[counter]
  if not value then return STATUSES[self.counters.reason[counter]] end
  if style == "json" then return ("%.6f"):format(value) end
  local has_fraction = about.fractional or about.sampled and (style == "field" or value % 1 ~= 0)
  local digits = (has_fraction and "%.2f" or "%.0f"):format(value)
  return style == "grouped" and units.grouped(digits) or digits
end

---A metric's name, with what tells it from its other uses.
---@param about xperf.MetricUse
---@return string
function perf_lines.name(about)
  return about.metric .. (about.context and ":" .. about.context or "")
    .. (about.pmu and " [" .. about.pmu .. "]" or "")
end

---@param about xperf.MetricUse
---@return string
local function full_label(about)
  return (about.unit ~= "" and about.unit .. "  " or "") .. perf_lines.name(about)
end

---@param metric integer
---@return number? value Default rates are brought below 1000.
---@return string label
function Lines:labelled(metric)
  local about, value = self.metrics.about[metric], self.metrics.value[metric]
  if not about.is_default then return value, full_label(about) end
  if about.title then return value, about.title end
  if about.unit ~= "/sec" then return value, about.unit ~= "" and about.unit or about.metric end
  local step = 1
  while value >= 1000 and step < #RATES do value, step = value / 1000, step + 1 end
  return value, RATES[step]
end

---The metrics that `--metric-only` has a column for: those that were asked for, and defaults that can be counted.
---@param document xperf.Document
---@return xperf.MetricUse[] metrics
---@return string[] titles
function perf_lines.columns(document)
  local metrics, titles = {}, {}
  for _, about in ipairs(document.counting.metrics) do
    if about.is_possible then
      table.insert(metrics, about)
      table.insert(titles, full_label(about) .. (about.cgroup and " " .. about.cgroup or ""))
    end
  end
  return metrics, titles
end

return perf_lines
