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
---@field wants_defaults boolean The default ratios are bound once the events are open.
---@field constants table<string, number>
---@field notes xperf.Note[]

---@class xperf.PlanRequest
---@field events? string[] Each as `-e` takes it.
---@field metrics? string[] Each as `-M` takes it.
---@field params? table<string, number>
---@field filters? {value: string, after: integer}[]
---@field cgroup? string[] The values of -G.
---@field each_cgroup? string[]
---@field modifier? "u"|"k" For events that name no mode.
---@field tpebs_mode? string
---@field no_grouping? boolean
---@field topdown_level? integer
---@field constants? table<string, number> Those that depend on the target.

local plan = {}

local NEVER_MULTIPLEXED = { software = true, tracepoint = true, breakpoint = true, uprobe = true, kprobe = true,
  tool = true, msr = true }

---@param event xperf.CountedEvent
---@return boolean
local function competes(event)
  return not NEVER_MULTIPLEXED[event.pmu] and not event.sampled
end

---@param event xperf.CountedEvent
---@param request xperf.PlanRequest
local function adjust(event, request)
  if request.modifier and not event.clock and not event.tool and not event.modifiers:find("[ukh]") then
    event.attr.exclude_hv, event.attr[request.modifier == "u" and "exclude_kernel" or "exclude_user"] = true, true
    event.modifiers = event.modifiers .. request.modifier
  end
  if event.retire_latency then event.sampled = { field = "weight3", stat = request.tpebs_mode or "mean" } end
  if event.clock and (event.attr.exclude_user or event.attr.exclude_kernel) then
    event.withheld = "a clock counts user and kernel time alike; use user_time and system_time"
  elseif event.attr.exclude_kernel and not require("xperf.event.open").fires_in_user_mode(event) then
    event.withheld = "it happens only in the kernel, so user mode would always show 0"
  end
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

---Equal for counters that count or sample the same thing, however they were spelt.
---@param event xperf.CountedEvent
---@return string
function plan.identity(event)
  local parts, sampled = {}, event.sampled or {}
  for name, value in pairs(event.attr) do parts[#parts + 1] = name .. "=" .. tostring(value) end
  table.sort(parts)
  return ("%s %s %s %s %s %s %s %s %s %s"):format(event.pmu, event.tool, event.probe, event.filter, event.cgroup,
    event.settings.cpu, event.scale, sampled.field, sampled.period, table.concat(parts, " "))
end

local identities = setmetatable({}, { __mode = "k" })

---@param event xperf.CountedEvent Not yet opened.
---@return string
local function identity(event)
  identities[event] = identities[event] or plan.identity(event) .. (event.sampled and " " .. event.sampled.stat or "")
  return identities[event]
end

---Gives metrics their counters, sharing those that are already there.
---@class xperf.Planner
---@field events xperf.CountedEvent[]
---@field request xperf.PlanRequest
---@field parse fun(text: string, cgroup: string?): xperf.CountedEvent[]
---@field parsed table<string, xperf.CountedEvent[]|string> By text and cgroup; a string says why there are none.
---@field same table<string, xperf.CountedEvent[]> The plan's events, by identity.
local Planner = {}
Planner.__index = Planner

---@param event xperf.CountedEvent
---@return xperf.CountedEvent
function Planner:add(event)
  local key = identity(event)
  self.events[#self.events + 1], event.index = event, #self.events + 1
  self.same[key] = self.same[key] or {}
  table.insert(self.same[key], event)
  return event
end

---Fresh counters for a metric's event.
---@param wanted xperf.MetricEvent
---@param cgroup? string
---@return xperf.Operand
function Planner:candidates(wanted, cgroup)
  if wanted.event == "*" then return { problem = "it is shown only beside a plain list of events" } end
  local key = wanted.event .. " " .. (cgroup or "")
  local events = self.parsed[key] or select(2, pcall(parsed, wanted.event, self.request, cgroup))
  if type(events) ~= "table" or not events[1].group then self.parsed[key] = events end
  if type(events) ~= "table" then return { problem = tostring(events) } end
  if self.parsed[key] then events = require("xperf.event").again(events) end
  if wanted.core then events = require("xperf.vendor.core_types").own(events, wanted) end
  if wanted.field then
    for _, event in ipairs(events) do
      event.sampled = { field = wanted.field, stat = wanted.stat, period = wanted.period }
      event.name = ("%s(%s.%s)"):format(wanted.stat, event.name, wanted.field)
      event.qualified = ("%s(%s.%s)"):format(wanted.stat, event.qualified, wanted.field)
      event.scale, event.unit = 1, ""
    end
  end
  return events
end

---The members of a group that already counts all of these together.
---@param wanted xperf.CountedEvent[]
---@return table<string, xperf.CountedEvent>? by_identity
function Planner:group_holding(wanted)
  local keys, rarest = {}, nil
  for i, event in ipairs(wanted) do
    keys[i] = identity(event)
    local same = self.same[keys[i]] or {}
    rarest = (not rarest or #same < #rarest) and same or rarest
  end
  for _, candidate in ipairs(rarest) do
    local held, complete = {}, true
    for _, member in ipairs(candidate.group and candidate.group.members or { candidate }) do
      held[identity(member)] = member
    end
    for _, key in ipairs(keys) do complete = complete and held[key] ~= nil end
    if complete then return held end
  end
end

---Counters that have to be measured together: those of a group that has them all, else a new group.
---@param wanted xperf.CountedEvent[] Of one PMU.
---@return table<string, xperf.CountedEvent> by_identity
function Planner:together(wanted)
  if wanted[1].core then require("xperf.vendor.scheduling").lead(wanted, self.parse) end
  local held = self:group_holding(wanted)
  if held then return held end
  local group = { members = {}, weak = true }
  held = {}
  for _, event in ipairs(wanted) do
    if not held[identity(event)] then
      held[identity(event)], group.members[#group.members + 1] = self:add(event), event
      event.group, event.leader = wanted[2] and group, wanted[2] and group.members[1]
    end
  end
  return held
end

---Opens one group for all the events that `slots` has to lead, which the metrics then find in place.
---@param metrics xperf.LinkedMetric[]
---@param cgroup? string
function Planner:add_slots_groups(metrics, cgroup)
  local sets, seen, slots_group = {}, {}, require("xperf.vendor.scheduling").slots_group
  for _, linked in ipairs(require("xperf.event.pmu").cores()[1] and metrics or {}) do
    for _, wanted in ipairs(linked.events) do
      for _, event in ipairs(seen[wanted.event .. (wanted.core or "")] and {} or self:candidates(wanted, cgroup)) do
        local key = slots_group(event)
        if key and not seen[key] then seen[key], sets[#sets + 1] = #sets + 1, {} end
        if key then table.insert(sets[seen[key]], event) end
      end
      seen[wanted.event .. (wanted.core or "")] = true
    end
  end
  for _, set in ipairs(sets) do self:together(set) end
end

---A metric's events are scheduled together if they have the same key.
---@param event xperf.CountedEvent
---@param grouping boolean
---@return any
local function group_key(event, grouping)
  local slots_group = event.core and require("xperf.vendor.scheduling").slots_group(event)
  if slots_group then return slots_group end
  return grouping and competes(event) and event.pmu or event
end

---@param linked xperf.LinkedMetric
---@param shared xperf.Binding For the operands that need no group, in one cgroup.
---@return xperf.Binding
function Planner:bind(linked, shared)
  local operands, sets, set_of, grouped = {}, {}, {}, false
  for _, wanted in ipairs(linked.events) do
    operands[wanted] = shared.operands[wanted] or self:candidates(wanted, shared.cgroup)
    if not shared.operands[wanted] then
      for _, event in ipairs(operands[wanted]) do
        local key = group_key(event, not self.request.no_grouping and not linked.metric.ungrouped)
        if not set_of[key] then set_of[key], sets[#sets + 1] = #sets + 1, {} end
        table.insert(sets[set_of[key]], event)
        set_of[event] = set_of[key]
      end
    end
  end
  for i, set in ipairs(sets) do sets[i] = self:together(set) end
  for wanted, operand in pairs(operands) do
    local free = true
    if not shared.operands[wanted] then
      for i, event in ipairs(operand) do
        operand[i], free = sets[set_of[event]][identity(event)], free and not competes(event)
      end
    end
    shared.operands[wanted], grouped = free and operand or nil, grouped or not free
  end
  return grouped and { operands = operands, cgroup = shared.cgroup } or shared
end

---Links the metrics that `-M` names.
---@param words string[]
---@param known table<string, number> The machine's constants.
---@param params? table<string, number>
---@param topdown_level? integer
---@return xperf.LinkedMetric[]
---@return xperf.Note[]
function plan.link(words, known, params, topdown_level)
  local all, chosen = catalogue.select(words, topdown_level)
  local linkers, linked, notes = require("xperf.vendor.core_types").linkers(all, known, params), {}, all:notes()
  for _, metric in ipairs(chosen) do
    local each, problem = linkers:link(metric)
    if problem or each[1].metric.problem and not chosen[2] then fail("%s", problem or each[1].metric.problem) end
    lists.append(linked, each)
    notes[#notes + 1] = each[1].metric.caveat and { kind = "module", message = each[1].metric.caveat } or nil
  end
  local linker = linkers.common
  for name in pairs(params or {}) do
    if not linker.used_params[name] then
      fail("--param: %s", require("xperf.suggest").unknown("parameter", name, linker.used_params))
    end
  end
  return require("xperf.vendor.topdown").arrange(linked), notes
end

---@param request xperf.PlanRequest
---@return xperf.CountedEvent[]
---@return (string|false)[] cgroups In which metrics are measured; false is none.
local function requested_events(request)
  local events, cgroups, seen = {}, {}, {}
  for _, cgroup in ipairs(request.each_cgroup or { false }) do
    local own = parsed(request.events or {}, request, cgroup or nil)
    require("xperf.event").attach_filters(own, request.filters)
    lists.append(events, own)
  end
  if events[1] and request.cgroup then require("xperf.event.target").assign_cgroups(events, request.cgroup) end
  for name in table.concat(request.cgroup or {}, ","):gmatch("[^,]+") do
    if not seen[name] then cgroups[#cgroups + 1], seen[name] = name, true end
  end
  return events, request.each_cgroup or cgroups[1] and cgroups or { false }
end

---@param request xperf.PlanRequest
---@return xperf.CountingPlan
function plan.new(request)
  local events, cgroups = requested_events(request)
  local planner = setmetatable({ events = {}, request = request, same = {}, parsed = {} }, Planner)
  local self = {
    events = planner.events, metrics = {}, wants_defaults = not request.metrics, constants = constants.of(), notes = {},
  }
  function planner.parse(text, cgroup) return parsed(text, request, cgroup) end
  for _, event in ipairs(events) do
    if event.core then
      events = require("xperf.vendor.scheduling").regroup(events, planner.parse) --[[@as xperf.CountedEvent[] ]]
      break
    end
  end
  for _, event in ipairs(events) do planner:add(event) end
  maps.merge(self.constants, request.constants)
  if not request.metrics then return self end
  local metrics
  metrics, self.notes = plan.link(request.metrics, self.constants, request.params, request.topdown_level)
  for _, cgroup in ipairs(cgroups) do
    local shared = { operands = {}, cgroup = cgroup or nil }
    planner:add_slots_groups(metrics, shared.cgroup)
    for _, linked in ipairs(metrics) do
      local binding = planner:bind(linked, shared)
      local first = linked.events[1] and binding.operands[linked.events[1]][1]
      self.metrics[#self.metrics + 1] = { linked = linked, binding = binding, beside = first }
    end
  end
  return self
end

return plan
