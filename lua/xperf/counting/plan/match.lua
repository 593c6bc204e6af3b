---Finds a metric's operands among events that were chosen without it: a plain list, or a recording's.
local generic = require("xperf.event.generic")
local lists = require("xperf.lists")

---One requested event, in one cgroup.
---@class xperf.Candidate
---@field [integer] xperf.CountedEvent
---@field context string
---@field cgroup? string
---@field group? xperf.EventGroup

---@class xperf.Matcher
---@field candidates xperf.Candidate[]
---@field by_name table<string, xperf.Candidate[]>
---@field first table<string, xperf.Candidate> By name and cgroup, and by those with the context and the group.
---@field keys table<xperf.MetricEvent, string>
local Matcher = {}
Matcher.__index = Matcher

local match = {}

local CLOCK = "task-clock"

---@param attr xperf.Attr
---@return string modifiers The five flags that operands have to agree on.
local function context_of(attr)
  local modes = (attr.exclude_user and "" or "u") .. (attr.exclude_kernel and "" or "k")
    .. (attr.exclude_hv and "" or "h")
  return (modes == "ukh" and "" or modes) .. (attr.exclude_host and "G" or "") .. (attr.exclude_idle and "I" or "")
end

---One spelling for a name and its modifiers.
---@param text string
---@return string
local function key_of(text)
  local name, modifiers = text:match("^([^:]*)(.*)$")
  return generic.operand_name(name) .. modifiers
end

---@param candidate xperf.Candidate
---@param name string
---@return string[] # The places where it is the first choice, the closest first.
local function slots_of(candidate, name)
  local slot = ("%s %s"):format(name, candidate.cgroup)
  local paired = slot .. " :" .. candidate.context
  if name == CLOCK or name:find(":[ukhIGH]+$") or name:find("/%a+$") then paired = slot end -- needs no context
  return { ("%s %p"):format(paired, candidate.group or "alone"), paired }
end

---@param candidate xperf.Candidate
---@param name string
function Matcher:register(candidate, name)
  local same = self.by_name[name] or {}
  self.by_name[name], same[#same + 1] = same, same[#same] ~= candidate and candidate or nil
  for _, slot in ipairs(slots_of(candidate, name)) do self.first[slot] = self.first[slot] or candidate end
end

---@param events xperf.CountedEvent[]
---@return xperf.Matcher
function match.new(events)
  local self, by_request = setmetatable({ candidates = {}, by_name = {}, first = {}, keys = {} }, Matcher), {}
  for _, event in ipairs(events) do
    local candidate = by_request[event.request]
    if not candidate and not event.sampled then
      candidate = { context = context_of(event.attr), cgroup = event.cgroup, group = event.group }
      by_request[event.request], self.candidates[#self.candidates + 1] = candidate, candidate
      -- Terms and filters make it count something else than its base name says.
      if not event.filter and not event.name:find("=") then self:register(candidate, key_of(event.base)) end
      if event.name ~= event.base then self:register(candidate, key_of(event.name)) end
    end
    if candidate then candidate[#candidate + 1] = event end
  end
  return self
end

---@param wanted xperf.MetricEvent
---@return string
function Matcher:key(wanted)
  self.keys[wanted] = self.keys[wanted] or wanted.field and ""
    or key_of(wanted.event:match("[/,]name=([^,/]+)") or wanted.event)
  return self.keys[wanted]
end

---@param wanted xperf.MetricEvent For one type of core.
---@param found xperf.Candidate Counters of its name, perhaps on other types.
---@return xperf.Operand?
function Matcher:on_core(wanted, found)
  for _, candidate in ipairs({ found, unpack(self.by_name[self:key(wanted)]) }) do
    local own = require("xperf.metric.core_types").own(candidate, wanted)
    if own[1] and candidate.context == found.context and candidate.cgroup == found.cgroup then return own end
  end
end

---The operands that go with one of them: from its cgroup and context, and from its group if that has them.
---@param linked xperf.LinkedMetric
---@param lead? xperf.MetricEvent
---@param anchor xperf.Candidate
---@return xperf.BoundMetric
---@return integer fit How many operands were found, with a bonus for those in the group.
---@return boolean complete
function Matcher:around(linked, lead, anchor)
  local operands, fit, complete = {}, 0, true
  for _, wanted in ipairs(linked.events) do
    local slots = slots_of(anchor, self:key(wanted))
    local found = wanted == lead and anchor or self.first[slots[1]] or self.first[slots[2]]
    if found and wanted.core then found = self:on_core(wanted, found) --[[@as xperf.Candidate]] end
    operands[wanted] = found
      or { problem = wanted.event .. (wanted.field and " has no samples here" or " was not counted") }
    fit, complete = fit + (found and (found.group == anchor.group and 1001 or 1000) or 0), complete and found ~= nil
  end
  local context = anchor[1] and not anchor[1].clock and anchor.context ~= "" and anchor.context or nil
  local binding = { operands = operands, cgroup = anchor.cgroup, context = context }
  return { linked = linked, binding = binding, beside = anchor[1] }, fit, complete
end

---The operand that decides the context: the first that is not a clock.
---@param linked xperf.LinkedMetric
---@return xperf.MetricEvent?
function Matcher:lead(linked)
  for _, wanted in ipairs(linked.events) do
    if self:key(wanted) ~= CLOCK then return wanted end
  end
  return linked.events[1]
end

---A metric that was asked for: once for each cgroup and context, even if it can have no value.
---@param linked xperf.LinkedMetric
---@param cgroups string[] Those in which inputs were read, for a metric that has no events.
---@return xperf.BoundMetric[]
function Matcher:requested(linked, cgroups)
  local lead, list, position, best = self:lead(linked), {}, {}, {}
  local anchors = lead and self.by_name[self:key(lead)] or {}
  for i, cgroup in ipairs(not lead and linked.inputs[1] and cgroups or {}) do
    anchors[i] = { context = "", cgroup = cgroup }
  end
  for _, anchor in ipairs(anchors[1] and anchors or { { context = "" } }) do
    local bound, fit = self:around(linked, anchor[1] and lead, anchor)
    local key = ("%s %s"):format(anchor.cgroup, bound.binding.context)
    position[key] = position[key] or #list + 1
    if fit > (best[key] or -1) then list[position[key]], best[key] = bound, fit end
  end
  return list
end

---Binds the default ratios whose operands are all present, beside each event that leads one.
---@param plan xperf.CountingPlan
function match.add_defaults(plan)
  local catalogue = require("xperf.metric.catalogue")
  local hardware = false
  for _, event in ipairs(plan.events) do hardware = hardware or event.core == true and not event.failure end
  local known, self, covered = catalogue.of_defaults(hardware), match.new(plan.events), {}
  local linker, catch_alls = require("xperf.metric.link").new(known, plan.constants), {}
  local function add(linked, lead, anchor)
    local bound, _, complete = self:around(linked, lead, anchor)
    bound.implied, covered[anchor] = true, covered[anchor] or complete
    plan.metrics[#plan.metrics + 1] = complete and bound or nil
  end
  for _, metric in ipairs(known.groups[catalogue.DEFAULT] or {}) do
    local linked, problem = linker:try(metric)
    if problem then known.broken[#known.broken + 1] = { path = metric.place.file, message = problem } end
    local lead = linked and self:lead(linked)
    if lead and lead.event == "*" then catch_alls[#catch_alls + 1] = linked end
    for _, anchor in ipairs(lead and self.by_name[self:key(lead)] or {}) do add(linked, lead, anchor) end
  end
  for _, anchor in ipairs(self.candidates) do
    local wanted = not covered[anchor] and not anchor[1].tool and anchor[1].unit == ""
    if wanted then
      for _, linked in ipairs(catch_alls) do add(linked, self:lead(linked), anchor) end
    end
  end
  lists.append(plan.notes, known:notes())
end

return match
