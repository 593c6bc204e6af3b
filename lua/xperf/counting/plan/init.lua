---Decides what to count: the events that were asked for, and those that the metrics need.
local catalogue = require("xperf.metric.catalogue")
local constants = require("xperf.metric.constants")
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local parse = require("xperf.event").parse

---@class xperf.CountedEvent: xperf.Event
---@field index integer In the plan.
---@field failure? xperf.OpenFailure Why it is not counted at all.
---@field withheld? string Why its count, though there is one, would mislead.
---@field dropped? boolean The kernel took its counters from the target, so it missed most of the run.
---@field apart? boolean It did not fit in its group.
---@field sampled? xperf.SampledOperand It stands for a statistic of samples, and is not counted.

---@alias xperf.SampledOperand {field: string, stat: string, period: integer?}

---The counters whose values a metric's event takes, or why there are none.
---@alias xperf.Operand {[integer]: xperf.CountedEvent, problem: string?}

---Metrics that share a binding share their intermediate results.
---@class xperf.Binding
---@field operands table<xperf.MetricEvent, xperf.Operand>
---@field cgroup? string
---@field context? string Modifiers, where they tell it from another binding.

---@class xperf.BoundMetric
---@field linked xperf.LinkedMetric
---@field binding xperf.Binding
---@field beside? xperf.CountedEvent
---@field implied? boolean Nobody asked for it; it is left out where it has no value.

---@class xperf.CountingPlan
---@field events xperf.CountedEvent[]
---@field metrics xperf.BoundMetric[]
---@field inputs xperf.WantedInput[]
---@field wants_defaults? boolean The default ratios are bound once the events are open.
---@field constants table<string, number>
---@field notes xperf.Note[]

---@class xperf.PlanRequest
---@field events? string[] Each as `-e` takes it.
---@field metrics? string[] Each as `-M` takes it.
---@field params? table<string, number>
---@field filters? {value: string, after: integer}[]
---@field cgroup? string[] The values of -G.
---@field each_cgroup? string[]
---@field modifier? "u"|"k" For events that name no mode, other than clocks.
---@field tpebs_mode? string
---@field no_grouping? boolean
---@field topdown_level? integer
---@field constants? table<string, number> Those that depend on the target.

local plan = {}

---@param event xperf.CountedEvent
---@return string? reason Why its count is not that of the mode that it asks for.
function plan.misleads(event)
  if event.clock and (event.attr.exclude_user or event.attr.exclude_kernel) then
    return "a clock counts user and kernel time alike; use user_time and system_time"
  elseif event.attr.exclude_kernel and event.pmu ~= "uprobe"
    and not require("xperf.event.open").fires_in_user_mode(event) then
    return "it happens only in the kernel, so user mode would always show 0"
  end
end

---@param event xperf.CountedEvent
---@param request xperf.PlanRequest
local function adjust(event, request)
  if request.modifier and not event.clock and not event.tool and not event.modifiers:find("[ukh]") then
    event.attr.exclude_hv, event.attr[request.modifier == "u" and "exclude_kernel" or "exclude_user"] = true, true
    event.modifiers = event.modifiers .. request.modifier
  end
  if event.wall then fail("%s can only be recorded; here, duration_time is the wall-clock time", event.name) end
  if event.settings.percore then fail("%s: perf's term 'percore' is not supported; use --per-core", event.name) end
  if event.retire_latency then event.sampled = { field = "weight3", stat = request.tpebs_mode or "mean" } end
  event.withheld = plan.misleads(event)
end

---@param texts string|string[]
---@param request xperf.PlanRequest
---@param cgroup? string
---@return xperf.CountedEvent[]
local function parsed(texts, request, cgroup)
  local events = parse(texts) --[[@as xperf.CountedEvent[] ]]
  for _, event in ipairs(events) do
    event.cgroup = cgroup
    adjust(event, request)
  end
  return events
end

---Links the metrics that `-M` names.
---@param words string[]
---@param known table<string, number> The machine's constants.
---@param params? table<string, number>
---@param topdown_level? integer
---@param saved_params? table<string, number> Those of a recording, which `params` override.
---@return xperf.LinkedMetric[]
---@return xperf.Note[]
function plan.link(words, known, params, topdown_level, saved_params)
  local all, chosen, named = catalogue.select(words, topdown_level)
  local all_params = maps.merge(maps.copy(saved_params or {}), params)
  local linkers = require("xperf.metric.core_types").linkers(all, known, all_params)
  local linked, notes = {}, all:notes()
  for _, metric in ipairs(chosen) do
    local each, problem = linkers:link(metric)
    if problem or each[1].metric.problem and not chosen[2] then fail("%s", problem or each[1].metric.problem) end
    each[1].from_group = not named[metric]
    lists.append(linked, each)
    notes[#notes + 1] = each[1].metric.caveat and { kind = "module", message = each[1].metric.caveat } or nil
  end
  local linker = linkers.common
  for name in pairs(params or {}) do
    if not linker.used_params[name] then
      fail("--param: %s", require("xperf.suggest").unknown("parameter", name, linker.used_params))
    end
  end
  return require("xperf.metric.topdown").arrange(linked), notes
end

---@param request xperf.PlanRequest
---@return xperf.CountedEvent[]
---@return (string|false)[] cgroups In which metrics are measured; false is none.
local function requested_events(request)
  local events = {}
  for _, cgroup in ipairs(request.each_cgroup or { false }) do
    local own = parsed(request.events or {}, request, cgroup or nil)
    require("xperf.event").attach_filters(own, request.filters)
    lists.append(events, own)
  end
  if events[1] and request.cgroup then require("xperf.event.target").assign_cgroups(events, request.cgroup) end
  local cgroups = lists.unique(lists.words(table.concat(request.cgroup or {}, ","), "[^,]+"))
  return events, request.each_cgroup or cgroups[1] and cgroups or { false }
end

---@param events xperf.CountedEvent[]
---@param modifier "u"|"k"
---@return xperf.Note?
local function both_modes_note(events, modifier)
  for _, event in ipairs(events) do
    if event.clock and not event.modifiers:find("[ukh]") then
      return { kind = "both_modes", message = ("%s is user and kernel time together, since a clock cannot count one "
        .. "alone; %s_time can"):format(event.name, modifier == "u" and "user" or "system") }
    end
  end
end

---@param self xperf.CountingPlan
---@param planner xperf.Planner
---@param request xperf.PlanRequest
---@param cgroups (string|false)[]
local function add_metrics(self, planner, request, cgroups)
  local metrics
  metrics, self.notes = plan.link(request.metrics, self.constants, request.params, request.topdown_level)
  for _, cgroup in ipairs(cgroups) do
    local shared = { operands = {}, cgroup = cgroup or nil }
    local has_input = {}
    planner:add_slots_groups(metrics, shared.cgroup)
    for _, linked in ipairs(metrics) do
      local binding = planner:bind(linked, shared)
      local first = linked.events[1] and binding.operands[linked.events[1]][1]
      self.metrics[#self.metrics + 1] = { linked = linked, binding = binding, beside = first }
      for _, input in ipairs(linked.inputs) do
        if not has_input[input.identity] then
          table.insert(self.inputs, { input = input, cgroup = shared.cgroup, shared = cgroups[2] ~= nil })
        end
        has_input[input.identity] = true
      end
    end
  end
end

---@param request xperf.PlanRequest
---@return xperf.CountingPlan
function plan.new(request)
  local events, cgroups = requested_events(request)
  local function parse_as_requested(text, cgroup) return parsed(text, request, cgroup) end
  local planner = require("xperf.counting.plan.planner").new(parse_as_requested, not request.no_grouping)
  local self = {
    events = planner.events, metrics = {}, wants_defaults = not request.metrics, constants = constants.of(), notes = {},
    inputs = {},
  }
  for _, event in ipairs(events) do
    if event.core then
      events = require("xperf.event.scheduling").regroup(events, planner.parse) --[[@as xperf.CountedEvent[] ]]
      break
    end
  end
  for _, event in ipairs(events) do planner:add(event) end
  maps.merge(self.constants, request.constants)
  if request.metrics then add_metrics(self, planner, request, cgroups) end
  self.notes[#self.notes + 1] = request.modifier and both_modes_note(self.events, request.modifier)
  return self
end

return plan
