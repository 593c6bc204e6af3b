---Compiles a file of metrics. What the names in a formula stand for is settled later, by `link`.
local formula = require("xperf.metric.formula")
local input = require("xperf.metric.input")
local schema = require("xperf.module.schema")

---An event to count, or with `field` a statistic of its samples.
---@class xperf.MetricEvent
---@field event string As for `-e`. "*" stands for each counter in turn.
---@field field? string
---@field stat? string
---@field period? integer
---@field core? string Only its counter on this type of core.

---@class xperf.Metric
---@field name string
---@field about? string
---@field title? string What follows the value beside a plain list of events.
---@field unit string
---@field groups string[]
---@field tree? xperf.Formula
---@field compute? fun(operands: table<string, number>): number?, string? In place of `tree`.
---@field uses string[] The names that `compute` reads.
---@field events table<string, xperf.MetricEvent> By the name that the formula uses.
---@field inputs? table<string, xperf.Input> Likewise.
---@field params table<string, number>
---@field warn? xperf.Formula
---@field fail? xperf.Formula
---@field fail_text? string As it was written.
---@field range? {min: number?, max: number?}
---@field examples table<string, any>[]
---@field place xperf.Place
---@field level? integer In the top-down tree, from 1.
---@field parent? string
---@field sample? string[] Events that locate what the node measures.
---@field next_groups? string[] Metrics to count when the node is the bottleneck.
---@field aliased? boolean perf calls it by its name after `tma_`.
---@field core? string The PMU of the only type of core that it is for.
---@field vendor? boolean It comes from a vendor's file.
---@field refers? table<string, xperf.Metric> Names that stand for metrics outside the catalogue.
---@field ungrouped? boolean Its events cannot count in one group.
---@field problem? string Why it did not compile.
---@field caveat? string What was left out of it.

local definition = {}

local TEXT, NUMBER, NONE = { type = "string" }, { type = "number" }, {}

local SAMPLED = { type = "record", fields = {
  event = { type = "string", required = true, about = "The event to sample" },
  field = { type = "string", required = true, about = "A tracepoint's field, period, or weight1 to weight3" },
  stat = { type = "string", default = "mean", about = "n, sum, mean, min, max, stddev, last, median, or such as p99" },
  period = { type = "integer", about = "Take one sample in this many events" },
} }

local METRIC = { type = "record", fields = {
  about = { type = "string", about = "What the metric tells" },
  title = { type = "string", about = "The words after the value, beside a plain list of events" },
  formula = { type = "either", forms = { TEXT, { type = "function" } }, required = true,
    about = "An expression, or a Lua function of the operands" },
  events = { type = "either", about = "The events, by the names that the formula uses", forms = {
    { type = "map", of = { type = "either", forms = { TEXT, SAMPLED } } }, { type = "list", of = TEXT } } },
  inputs = { type = "map", of = input.schema, about = "Numbers from outside, by the names that the formula uses" },
  uses = { type = "list", of = TEXT, about = "Other metrics that a Lua function reads" },
  params = { type = "map", of = NUMBER, about = "Defaults of the values that --param sets" },
  unit = { type = "string", default = "" },
  groups = { type = "list", of = TEXT, about = "Names under which -M also finds the metric" },
  warn = { type = "string", about = "A condition on `value` that marks the result" },
  fail = { type = "string", about = "A condition on `value` that makes stat exit with 1" },
  range = { type = "either", about = "The least and greatest values that make sense", forms = {
    { type = "record", fields = { min = NUMBER, max = NUMBER } }, { type = "list", of = NUMBER } } },
  level = { type = "integer", about = "Makes it a node of the top-down tree, at this level" },
  parent = { type = "string", about = "The node above it in the top-down tree" },
  sample = { type = "list", of = TEXT, about = "Events to record when this node is the bottleneck" },
  examples = { type = "list", about = "Operands, and the value to `expect`, for `xperf check`",
    of = { type = "map", of = { type = "either", forms = { NUMBER, { type = "boolean" }, TEXT } } } },
} }

---@type xperf.Schema
definition.schema = { type = "map", of = METRIC }

---@param written table Names with events, or a list of events that are their own names.
---@param place xperf.Place
---@return table<string, xperf.MetricEvent>
local function events_of(written, place)
  local events = {}
  for name, event in pairs(written) do
    if event.stat and not require("xperf.core.stats").reader(event.stat) then
      local known = { "n", "sum", "mean", "min", "max", "stddev", "last", "median", "p50", "p90", "p99" }
      place:at(name):at("stat"):fail("%s", require("xperf.suggest").unknown("statistic", event.stat, known))
    end
    if event.period and event.period < 1 then place:at(name):at("period"):fail("'period' must be 1 or more") end
    events[type(name) == "string" and name or event] = type(event) == "table" and event or { event = event }
  end
  return events
end

---@param written table
---@param place xperf.Place
---@return {min: number?, max: number?}?
local function range_of(written, place)
  local range = written.range
  if not range then return written.unit == "%" and { min = 0, max = 100 } or nil end
  if range[1] then
    if #range ~= 2 then place:at("range"):fail("'range' takes two numbers, such as [0, 100]") end
    range = { min = range[1], max = range[2] }
  end
  if range.min and range.max and range.min > range.max then place:at("range"):fail("'range' starts above its end") end
  return range
end

---@param metric xperf.Metric
---@param written table
---@param place xperf.Place
local function add_inputs(metric, written, place)
  for _, group in ipairs(metric.groups) do
    if group:lower() == "default" then place:fail("a metric with inputs cannot be in the group 'default'") end
  end
  metric.inputs = {}
  for _, name in ipairs(schema.keys(written)) do
    if metric.events[name] or metric.params[name] then
      place:at(name):fail("'%s' is also one of the %s", name, metric.events[name] and "events" or "parameters")
    end
    metric.inputs[name] = input.compile(name, written[name], place:at(name), metric.name)
  end
end

---@param name string
---@param written table
---@param place xperf.Place
---@return xperf.Metric
local function compile_metric(name, written, place)
  if not name:find("^[^,/%s]+$") then place:fail("a metric's name cannot hold a space, a comma or a slash") end
  local metric = {
    name = name, about = written.about, title = written.title, unit = written.unit, place = place,
    groups = written.groups or {}, params = written.params or NONE, examples = written.examples or NONE,
    uses = written.uses or NONE, events = written.events and events_of(written.events, place:at("events")) or NONE,
    warn = written.warn and formula.parse_at(written.warn, place:at("warn")),
    fail = written.fail and formula.parse_at(written.fail, place:at("fail")), fail_text = written.fail,
    range = range_of(written, place),
  }
  for param in pairs(metric.params) do
    if metric.events[param] then place:at("params"):at(param):fail("'%s' is also one of the events", param) end
  end
  if written.inputs then add_inputs(metric, written.inputs, place:at("inputs")) end
  if (written.level or written.parent or written.sample) and not (written.level and written.level >= 1) then
    place:at("level"):fail("a node of the top-down tree needs a 'level' of 1 or more")
  end
  if written.level then require("xperf.metric.topdown").enter(metric, written.level, written.parent, written.sample) end
  if type(written.formula) == "function" then
    metric.compute = written.formula
  else
    metric.tree = formula.parse_at(written.formula, place:at("formula"))
  end
  return metric
end

---@param file xperf.Module
---@return xperf.Metric[]
function definition.compile(file)
  local value = file.value or {}
  if type(value) == "table" and value.formula and type(value.formula) ~= "table" then
    file.place:at("formula"):fail("the metric has no name; put its keys under one, as in 'my_metric:'")
  end
  local written, metrics = schema.check(definition.schema, value, file.place), {}
  for i, name in ipairs(schema.keys(written)) do
    metrics[i] = compile_metric(name, written[name], file.place:at(name))
  end
  return metrics
end

return definition
