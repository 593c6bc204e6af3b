---Metrics as columns. A formula that `stat` evaluates on counts is evaluated here on each row's periods, so one file
---serves both counting and sampling.
local catalogue = require("xperf.metric.catalogue")
local evaluate = require("xperf.metric.evaluate")
local events = require("xperf.query.events")
local fail = require("xperf.fail")
local generic = require("xperf.event.generic")
local link = require("xperf.metric.link")
local measures = require("xperf.query.measures")
local params = require("xperf.metric.params")
local suggest = require("xperf.suggest")

local metrics = {}

---@class xperf.BoundColumn
---@field params? table<string, true> Of a metric: the names of its parameters.

local DURATION = { name = "duration_time", internal = true, measure = {
  title = "Duration", format = "number", read = function(sums) return sums.duration / 1e9 end,
} }

---@param wanted string As for `-e`.
---@param recordings xperf.Side
---@return string? # The name under which it was recorded.
local function recorded_name(wanted, recordings)
  local recorded = events.names(recordings, "whole_name")
  -- A generic event has several names, such as faults and page-faults.
  return events.named(wanted, recorded) or events.named(wanted, recorded, generic.operand_name)
end

---@param event xperf.MetricEvent
---@return xperf.Measure?
local function measure_of(event)
  if not event.field then return measures.find("period") end
  if event.stat == "n" then return measures.find("samples") end
  local is_own = event.field == "period" or event.field:find("^weight%d$")
  local fact = is_own and { fact = event.field } or { fact = "field", field = event.field }
  return measures.statistic_of(fact, event.field, event.stat --[[@as string]])
end

---@param linked xperf.LinkedMetric
---@param found table<string, boolean> Gains the constants that it, or a metric that it uses, needs.
---@return table<string, boolean> found
local function constants_of(linked, found)
  for _, operand in ipairs(linked.operands) do
    if operand.constant then found[operand.constant] = true end
    if operand.metric then constants_of(operand.metric, found) end
  end
  return found
end

---@param linked xperf.LinkedMetric
---@param recordings xperf.Side
---@param options table<string, any>
---@param place xperf.Place
---@return xperf.BoundColumn[] operands
---@return table<xperf.MetricEvent, string> names Of the operand for each event.
local function operands_of(linked, recordings, options, place)
  local name, operands, names, needed, missing = linked.metric.name, {}, {}, {}, {}
  for i, event in ipairs(linked.events) do
    local recorded = recorded_name(event.event, recordings)
    needed[i] = event.event
    if not recorded then missing[#missing + 1] = event.event end
    names[event] = table.concat({ "operand", recorded or "", event.field, event.stat }, " ")
    operands[i] = { name = names[event], event = recorded, measure = measure_of(event), internal = true }
  end
  if missing[1] then
    place:fail("%s has no samples of %s, which %s needs; record with -e %s", recordings.name,
      table.concat(missing, " or "), name, table.concat(needed, ","))
  end
  for constant in pairs(constants_of(linked, {})) do
    if constant ~= DURATION.name then place:fail("%s needs %s, which only 'xperf stat' has", name, constant) end
    if options.live or options.time then place:fail("%s needs %s, which only a whole recording has", name, constant) end
    operands[#operands + 1] = DURATION
  end
  return operands, names
end

---@param options table<string, any>
---@return table<string, number> # From the words of `--param`, or the `params` of a query.
local function params_of(options)
  return options.params or params.parse(options.param or {})
end

---Refuses a parameter that would change nothing.
---@param sections xperf.Section[]
---@param options table<string, any>
function metrics.check_params(sections, options)
  local used = {}
  for _, section in ipairs(sections) do
    for _, column in ipairs(section.columns) do
      for name in pairs(column.params or {}) do used[name] = true end
    end
  end
  for name in pairs(params_of(options)) do
    if not next(used) then fail("no metric here has the parameter '%s'; name one that does as a column", name) end
    if not used[name] then fail("%s", suggest.unknown("parameter", name, used)) end
  end
end

---@param word string
---@return boolean
function metrics.exists(word)
  return catalogue.new():add_installed():find(word) ~= nil
end

---@param word string
---@param recordings? xperf.Side Without them, the metric is only looked up.
---@param options table<string, any>
---@param place xperf.Place
---@return xperf.BoundColumn? column
---@return any[] more The columns that it reads; or with no such metric, the names of those that there are.
function metrics.column(word, recordings, options, place)
  local installed = catalogue.new():add_installed()
  local metric = installed:find(word)
  if not metric then return nil, installed:names() end
  local linker = link.new(installed, nil, params_of(options))
  local linked = linker:link(metric)
  if linked.problem then place:fail("%s cannot be computed: %s", word, linked.problem) end
  if linked.inputs[1] then
    place:fail("%s needs the input %s, which only 'xperf stat' reads", word, linked.inputs[1].name)
  end
  local operands, names = {}, {}
  if recordings then operands, names = operands_of(linked, recordings, options, place) end

  local source = {}
  function source.event(self, event) return self.row[names[event]], "no samples of " .. event.event end
  function source.constant(self, name) return self.row[name] end
  local function value_of(row)
    source.row, source.results = row, nil
    local value, reason = evaluate(linked, source)
    return value, reason
  end
  local suffix = metric.unit == "%" and "%" or nil
  return { name = word, format = "number", suffix = suffix, value = value_of, params = linker.used_params }, operands
end

return metrics
