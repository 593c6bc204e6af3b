---Applies a merge policy: which counters share a row, and a row's value in a scope.
local fail = require("xperf.fail")
local lists = require("xperf.lists")

---@class xperf.MergedRow
---@field name string
---@field members xperf.CountedEvent[]
---@field policy? xperf.Policy

---Why a row has no value.
---@class xperf.Absence
---@field status "not supported"|"not counted"
---@field reason string

local merge = {}

local function not_counted(reason) return { status = "not counted", reason = reason } end

merge.NOTHING_RAN = not_counted("nothing ran")
merge.NOTHING_RAN_THERE = not_counted("nothing ran on this type of core")
merge.NO_COUNTER = not_counted("it has no counter on this target")
merge.DROPPED = not_counted("the kernel took the counters from a program that gained rights")
merge.WHOLE_RUN_ONLY = not_counted("it is known only for the whole run of a launched command")
local NEVER_SCHEDULED = not_counted("it never got a counter on the PMU")
local NOT_COMBINED = not_counted("the merge policy gave no value")

---The field of a round that each tool event shows.
merge.TOOLS = { duration_time = "duration", user_time = "user_ns", system_time = "system_ns" }

-- These statistics grow with each run, as counts do.
local ADDS_UP = { n = true, sum = true }

---A counter that the kernel kept to user mode says so, as in perf. A clock counts all the same.
---@param event xperf.CountedEvent
---@param name string
---@return string
function merge.shown_name(event, name)
  if not event.restricted or event.clock then return name end
  return name .. ((name:find("/$") or event.modifiers ~= "" and not event.group) and "u" or ":u")
end

---@param event xperf.CountedEvent
---@param value? number
---@return xperf.PolicyCounter
local function for_policy(event, value)
  return {
    request = event.request, name = event.name, event = event.qualified, pmu = event.pmu, unit = event.unit,
    expanded = event.expanded or false, core = event.core or false, value = value,
  }
end

---@param row xperf.MergedRow
---@return string
local function name_of(row)
  local first, names = row.members[1], {}
  if not row.members[2] then return merge.shown_name(first, first.qualified) end
  for _, event in ipairs(row.members) do
    if event.unit ~= first.unit or event.scale ~= first.scale or not event.sampled ~= not first.sampled then
      fail("the merge policy '%s' puts %s and %s in one row, but their units differ; give them different keys",
        row.policy.name, first.qualified, event.qualified)
    end
    names[#names + 1] = merge.shown_name(event, event.name)
  end
  return table.concat(lists.unique(names), "+")
end

---@param events xperf.CountedEvent[]
---@param policy? xperf.Policy Without one, each counter has its own row.
---@return xperf.MergedRow[] rows
---@return table<xperf.CountedEvent, xperf.MergedRow> row_of
function merge.rows(events, policy)
  local rows, row_of, by_cgroup = {}, {}, {}
  for _, event in ipairs(events) do
    local key = policy and not event.tool and policy.key(for_policy(event)) or event
    local by_key = by_cgroup[event.cgroup or ""] or {}
    if not by_key[key] then
      by_key[key] = { members = {}, policy = policy }
      rows[#rows + 1] = by_key[key]
    end
    by_cgroup[event.cgroup or ""], row_of[event] = by_key, by_key[key]
    table.insert(by_key[key].members, event)
  end
  for _, row in ipairs(rows) do row.name = name_of(row) end
  return rows, row_of
end

---@param tool? string
---@return boolean # Whether it is CPU time of the command, which no CPU or thread has to itself.
function merge.is_undivided(tool)
  return tool == "user_time" or tool == "system_time"
end

---@param event xperf.CountedEvent
---@return number? cycles What the vendor says `:R` is where there are no samples.
function merge.default_latency(event)
  local defaults = event.retire_latency and event.alias and event.alias.retire_latency
  return defaults and defaults[event.sampled.stat == "last" and "mean" or event.sampled.stat] or nil
end

---@param row xperf.MergedRow Of a statistic of samples.
---@param round xperf.Round
---@param scope integer
---@return number? value
---@return xperf.Absence? absence
---@return ("measured"|"default")? source
function merge.read_samples(row, round, scope)
  local stats, first = require("xperf.core.stats"), row.members[1]
  local all, samples = stats.new(), round.samples and round.samples[round.scopes[scope]] or {}
  for _, event in ipairs(row.members) do
    if samples[event.index] then all:merge(samples[event.index]) end
  end
  local value = not first.failure and assert(stats.reader(first.sampled.stat))(all)
  if value then return ADDS_UP[first.sampled.stat] and value / (round.runs or 1) or value, nil, "measured" end
  if merge.default_latency(first) then return merge.default_latency(first), nil, "default" end
  if first.failure then return nil, { status = "not supported", reason = first.failure.reason } end
  return nil, not_counted(all.n > 0 and "too few samples" or "no samples")
end

---@param row xperf.MergedRow
---@param round xperf.Round
---@param scope integer
---@return number?
local function combine(row, round, scope)
  local members = {}
  for _, event in ipairs(row.members) do
    local value, _, running = round:count(scope, event)
    if running > 0 then table.insert(members, for_policy(event, value)) end
  end
  return row.policy.combine(members)
end

---A row's value in a scope. It gives neither a value nor an absence where the row has no counter.
---@param row xperf.MergedRow
---@param round xperf.Round
---@param scope integer
---@return number? value Before its unit's scale.
---@return xperf.Absence? absence
---@return number enabled
---@return number running
---@return number cpus
function merge.read(row, round, scope)
  local members = row.members
  local first = members[1]
  if first.tool then
    local time = round[merge.TOOLS[first.tool]]
    if merge.is_undivided(first.tool) and round.kind.name ~= "global" then return nil, nil, 0, 0, 0 end
    return time, not time and merge.WHOLE_RUN_ONLY or nil, time or 0, time or 0, time and 1 or 0
  elseif first.sampled then
    local value, absence = merge.read_samples(row, round, scope)
    return value, absence, 0, 0, 0
  end
  if not (members[2] or first.failure or first.dropped) then -- the usual case, for which the JIT needs no loop
    local value, enabled, running, cpus = round:count(scope, first)
    if running > 0 then return value, nil, enabled, running, cpus end
  end
  local sum, enabled, running, cpus, present = 0, 0, 0, 0, false
  for i = 1, #members do
    local failure = members[i].failure
    if failure then return nil, { status = "not supported", reason = failure.reason }, 0, 0, 0 end
    local own_value, own_enabled, own_running, own_cpus = round:count(scope, members[i])
    if own_running > 0 then sum = sum + own_value end
    enabled, running, cpus = enabled + own_enabled, running + own_running, math.max(cpus, own_cpus)
    present = present or own_value ~= nil
  end
  if not present then return nil, nil, 0, 0, 0 end
  if first.dropped then return nil, merge.DROPPED, 0, 0, cpus end
  if running == 0 then
    local idle = first.core_types and not members[2] and merge.NOTHING_RAN_THERE or merge.NOTHING_RAN
    return nil, enabled > 0 and NEVER_SCHEDULED or idle, enabled, 0, cpus
  end
  if not members[2] or row.policy.sums then return sum, nil, enabled, running, cpus end
  local value = combine(row, round, scope)
  return value, not value and NOT_COMBINED or nil, enabled, running, cpus
end

return merge
