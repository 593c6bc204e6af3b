---Links metrics once for each type of core, where the types differ in their formulas or events.
local link = require("xperf.metric.link")
local pmus = require("xperf.event.pmu")

---@class xperf.CoreLinkers
---@field common xperf.Linker
---@field [integer] xperf.Linker One for each type of core, if there are several.
local Linkers = {}
Linkers.__index = Linkers

local core_types = {}

---@param catalogue xperf.Catalogue
---@param known table<string, number> The machine's constants.
---@param params? table<string, number>
---@return xperf.CoreLinkers
function core_types.linkers(catalogue, known, params)
  local self, cores = { common = link.new(catalogue, known, params) }, pmus.cores()
  if cores[2] then
    for i, pmu in ipairs(cores) do
      self[i] = link.new(catalogue, known, params)
      self[i].core, self[i].used_params = pmu.name, self.common.used_params
    end
  end
  return setmetatable(self, Linkers)
end

---@param linked xperf.LinkedMetric
---@param seen table<xperf.LinkedMetric, true>
---@return boolean # Whether it, or a metric that it uses, is written for one type of core.
local function has_own_formula(linked, seen)
  if linked.metric.core or linked.metric.level then return true end
  seen[linked] = true
  for _, operand in ipairs(linked.operands) do
    if operand.metric and not seen[operand.metric] and has_own_formula(operand.metric, seen) then return true end
  end
  return false
end

---@param linked xperf.LinkedMetric
---@return boolean # Whether it names, with no PMU, an event that only some types of core have.
local function has_own_event(linked)
  for _, wanted in ipairs(linked.events) do
    local counters = require("xperf.event").find(wanted.event)
    local partial = counters[1] and counters[1].core and #counters < #pmus.cores()
    if partial and not wanted.event:find(counters[1].pmu .. "/", 1, true) then return true end
  end
  return false
end

---A vendor's broken metric has no value and says why, so that it does not stop the rest of its group.
---@param linker xperf.Linker
---@param metric xperf.Metric
---@return xperf.LinkedMetric? linked
---@return string? problem
local function try(linker, metric)
  local linked, problem = linker:try(metric)
  if linked or not metric.vendor then return linked, problem end
  local broken = require("xperf.metric.vendor.definition").without_value(metric.name, metric.place, assert(problem))
  broken.core = metric.core
  return linker:link(broken)
end

---@param metric xperf.Metric
---@return xperf.LinkedMetric[] linked One, or one for each type of core that has the metric.
---@return string? problem If there are none.
function Linkers:link(metric)
  local each, differs = {}, false
  for _, linker in ipairs(self) do
    local variant = linker.catalogue:find(metric.name, linker.core)
    local linked = variant and try(linker, variant)
    each[#each + 1] = linked
    differs = differs or not linked or has_own_formula(linked, {}) or has_own_event(linked)
  end
  if differs and each[1] then return each end
  local linked, problem = try(self.common, metric)
  return { linked }, problem
end

---Leaves out the counters of other types of core.
---@param events xperf.Event[] What a metric's event parsed to.
---@param wanted xperf.MetricEvent
---@return xperf.Operand
function core_types.own(events, wanted)
  local kept = {}
  for _, event in ipairs(events) do kept[#kept + 1] = (not event.core or event.pmu == wanted.core) and event or nil end
  return kept[1] and kept or { problem = ("%s has no event %s"):format(wanted.core, wanted.event) }
end

return core_types
