---Settles what each name in a metric stands for: a parameter, an event, an input, another metric or a constant.
local constants = require("xperf.metric.constants")
local formula = require("xperf.metric.formula")
local generic = require("xperf.event.generic")
local lists = require("xperf.lists")
local maps = require("xperf.maps")

---Exactly one of the optional fields is set.
---@class xperf.MetricOperand
---@field name string
---@field param? number
---@field event? xperf.MetricEvent
---@field input? xperf.Input
---@field metric? xperf.LinkedMetric
---@field constant? string

---@class xperf.LinkedMetric
---@field metric xperf.Metric
---@field tree? xperf.Formula Without the branches that constants rule out.
---@field operands xperf.MetricOperand[]
---@field events xperf.MetricEvent[] Its own and those of the metrics that it uses, in order, each once.
---@field inputs xperf.Input[] Likewise.
---@field values table<string, number> Working space for evaluation, like `reasons`.
---@field reasons table<string, string>
---@field problem? string Why it, or a metric that it uses, can have no value.
---@field core? string The PMU of the type of core that it was linked for.
---@field from_group? boolean Only its group was asked for.
---@field run? xperf.Evaluator Compiled on first use, like `warns` and `fails`.
---@field warns? xperf.Evaluator
---@field fails? xperf.Evaluator

---@class xperf.Linker
---@field catalogue xperf.Catalogue
---@field params table<string, number> From the command line.
---@field core? string Links for the type of core that has this PMU.
---@field used_params table<string, true>
---@field constants? table<string, number> Without them no branch is dropped.
---@field linked table<xperf.Metric, xperf.LinkedMetric>
---@field package path table<any, any> The metrics being linked, outermost first, and the position of each.
---@field package events table<string, xperf.MetricEvent>
local Linker = {}
Linker.__index = Linker

local link = {}

local DEEPEST = 1000
local CONDITIONS, NONE = { warn = true, fail = true }, {}

---@param catalogue xperf.Catalogue
---@param known? table<string, number> The machine's constants.
---@param params? table<string, number>
---@return xperf.Linker
function link.new(catalogue, known, params)
  return setmetatable({
    catalogue = catalogue, constants = known, params = params or {}, used_params = {}, linked = {}, path = {},
    events = {},
  }, Linker)
end

---Equal events become one table, which can then be a key.
---@param event xperf.MetricEvent
---@return xperf.MetricEvent
function Linker:intern(event)
  local key = event.field and table.concat({ event.event, event.field, event.stat, event.period }, " ") or event.event
  self.events[key] = self.events[key] or self.core and setmetatable({ core = self.core }, { __index = event }) or event
  return self.events[key]
end

---A name with a colon or a slash may be an event elsewhere, even if this machine lacks it.
---@param name string
---@return boolean
local function is_event(name)
  return name:find("[:/]") ~= nil or generic.find(name) ~= nil or require("xperf.event").find(name)[1] ~= nil
    or require("xperf.event.vendor").defines(name)
end

---@param metric xperf.Metric
---@param name string
---@param key string Where the name stands.
function Linker:refuse(metric, name, key)
  local known, inputs = self.catalogue:names(), metric.inputs or NONE
  known[#known + 1] = CONDITIONS[key] and "value" or nil
  for _, names in ipairs({ metric.events, inputs, metric.params, constants.OF_RUN, constants.OF_MACHINE }) do
    lists.append(known, maps.sorted_keys(names))
  end
  local hyphenated
  for _, event in ipairs(generic.all()) do
    known[#known + 1] = event.name
    hyphenated = hyphenated or event.name:sub(1, #name + 1) == name .. "-" and event.name
  end
  local suggest = require("xperf.suggest")
  local nearest = suggest.nearest(name, metric.events) or suggest.nearest(name, inputs)
    or hyphenated or suggest.nearest(name, known)
  local cure = not nearest and "if it is an event, declare it under 'events'"
    or nearest:find("-", 1, true) and ("did you mean \"%s\"? A name with a hyphen needs its quotes"):format(nearest)
    or ("did you mean '%s'?"):format(nearest)
  metric.place:at(key):fail("unknown name '%s' in %s; %s", name, metric.name, cure)
end

---@param metric xperf.Metric
---@param name string
---@return number?
function Linker:param(metric, name)
  if not metric.params[name] then return nil end
  return self.params[name] or metric.params[name]
end

---@param metric xperf.Metric
---@param name string
---@param key string
---@return xperf.MetricOperand
function Linker:operand(metric, name, key)
  if metric.refers and metric.refers[name] then return { name = name, metric = self:link(metric.refers[name]) } end
  if metric.params[name] then return { name = name, param = self:param(metric, name) } end
  if metric.events[name] then return { name = name, event = self:intern(metric.events[name]) } end
  if metric.inputs and metric.inputs[name] then return { name = name, input = metric.inputs[name] } end
  if constants.find(name) then return { name = name, constant = constants.find(name) } end
  local other = self.catalogue:find(name, self.core)
  -- A metric may be named after the event that it shows.
  if other and not (other == metric and is_event(name)) then return { name = name, metric = self:link(other) } end
  if not is_event(name) then self:refuse(metric, name, key) end
  return { name = name, event = self:intern({ event = name }) }
end

---@param metric xperf.Metric
---@return xperf.Formula?
function Linker:pruned(metric)
  if not metric.tree or not self.constants then return metric.tree end
  return formula.prune(metric.tree, setmetatable({}, { __index = function(_, name)
    local is_own = metric.events[name] or (metric.inputs or NONE)[name]
    return self:param(metric, name) or not is_own and self.constants[name]
  end }))
end

---@param metric xperf.Metric
---@return string[]
local function declared_names(metric)
  local names = lists.copy(metric.uses)
  for _, declared in ipairs({ metric.events, metric.inputs or NONE, metric.params }) do
    lists.append(names, require("xperf.module.schema").keys(declared))
  end
  return names
end

---@param metric xperf.Metric
function Linker:enter(metric)
  local path = self.path
  if path[metric] then
    local names = {}
    for i = path[metric], #path do names[#names + 1] = path[i].name end
    path[#path].place:at("formula"):fail("metrics use each other in a cycle: %s -> %s",
      table.concat(names, " -> "), metric.name)
  end
  if #path >= DEEPEST then metric.place:fail("metrics use each other more than %d deep", DEEPEST) end
  path[#path + 1], path[metric] = metric, #path + 1
end

---Raises `file:line: what is wrong` for an unknown name or a cycle.
---@param metric xperf.Metric
---@return xperf.LinkedMetric
function Linker:link(metric)
  if self.linked[metric] then return self.linked[metric] end
  self:enter(metric)
  for name in pairs(metric.params) do self.used_params[name] = true end
  local linked = { metric = metric, tree = self:pruned(metric), operands = {}, events = {}, values = {}, reasons = {} }
  linked.inputs, linked.core, linked.problem = NONE, self.core, metric.problem
  local seen = {}
  local function add(name, key)
    if seen[name] then return end
    local operand = self:operand(metric, name, key)
    local other = operand.metric
    linked.operands[#linked.operands + 1], seen[name] = operand, true
    linked.problem = linked.problem or not CONDITIONS[key] and other and other.problem or nil
    for _, event in ipairs(other and other.events or { operand.event }) do
      if not seen[event] then linked.events[#linked.events + 1], seen[event] = event, true end
    end
    if operand.input or other and other.inputs[1] then
      linked.inputs = lists.unique(lists.append(lists.copy(linked.inputs), other and other.inputs or { operand.input }))
    end
  end
  local function add_condition(key)
    for _, name in ipairs(formula.names(metric[key])) do
      if name ~= "value" then add(name, key) end
    end
  end
  for _, name in ipairs(linked.tree and formula.names(linked.tree) or declared_names(metric)) do
    add(name, linked.tree and "formula" or "uses")
  end
  if metric.warn then add_condition("warn") end
  if metric.fail then add_condition("fail") end
  self.path[metric], self.path[#self.path] = nil, nil
  self.linked[metric] = linked
  return linked
end

---Like `link`, but returns the mistake.
---@param metric xperf.Metric
---@return xperf.LinkedMetric? linked
---@return string? problem
function Linker:try(metric)
  local ok, result = pcall(self.link, self, metric)
  if ok then return result end
  self.path = {}
  return nil, tostring(result)
end

return link
