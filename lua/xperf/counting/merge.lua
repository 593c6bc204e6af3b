---Applies a merge policy: which counters share a row, and a row's value in a scope.
local fail = require("xperf.fail")

---@class xperf.MergedRow
---@field name string
---@field members xperf.CountedEvent[]
---@field policy? xperf.Policy

---@class xperf.RowReading
---@field value? number Before its unit's scale.
---@field status? "not supported"|"not counted"
---@field reason? string
---@field enabled number
---@field running number
---@field cpus integer
---@field source? "measured"|"default" For a statistic of samples.

local merge = {}

---The field of a round that each tool event shows.
merge.TOOLS = { duration_time = "duration", user_time = "user_ns", system_time = "system_ns" }
merge.NOTHING_RAN = "nothing ran"
merge.NOTHING_RAN_THERE = "nothing ran on this type of core"
merge.DROPPED = "the kernel took the counters from a program that gained rights"
merge.WHOLE_RUN_ONLY = "it is known only for the whole run of a launched command"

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
---@return xperf.PolicyCounter
local function view_of(event)
  return {
    request = event.request, name = event.name, event = event.qualified, pmu = event.pmu, unit = event.unit,
    expanded = event.expanded or false, core = event.core or false,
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
  return table.concat(require("xperf.lists").unique(names), "+")
end

---@param events xperf.CountedEvent[]
---@param policy? xperf.Policy Without one, each counter has its own row.
---@return xperf.MergedRow[] rows
---@return table<xperf.CountedEvent, xperf.MergedRow> row_of
function merge.rows(events, policy)
  local rows, row_of, by_cgroup = {}, {}, {}
  for _, event in ipairs(events) do
    local key = policy and not event.tool and policy.key(view_of(event)) or event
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

---@param status string
---@param reason string
---@param enabled? number
---@param cpus? integer
---@return xperf.RowReading
function merge.without_value(status, reason, enabled, cpus)
  return { status = status, reason = reason, enabled = enabled or 0, running = 0, cpus = cpus or 0 }
end

---@param reading xperf.RowReading
---@return boolean # Whether it missed more time than switching counters on and off accounts for.
function merge.is_multiplexed(reading)
  return reading.running < reading.enabled * 0.9999
end

---@param tool? string
---@return boolean # Whether it is CPU time of the command, which no CPU or thread has to itself.
function merge.is_undivided(tool)
  return tool == "user_time" or tool == "system_time"
end

---@param tool string
---@param scope xperf.Scope
---@param round xperf.Round
---@return xperf.RowReading? reading Nothing if only the total has one.
function merge.read_tool(tool, scope, round)
  if merge.is_undivided(tool) and scope.key.label ~= "total" and (scope.key.label or scope.key.tid) then return nil end
  local value = round[merge.TOOLS[tool]]
  if not value then return merge.without_value("not counted", merge.WHOLE_RUN_ONLY) end
  return { value = value, enabled = value, running = value, cpus = 1 }
end

---@param event xperf.CountedEvent
---@return number? cycles What the vendor says `:R` is where there are no samples.
function merge.default_latency(event)
  local defaults = event.retire_latency and event.alias and event.alias.retire_latency
  return defaults and defaults[event.sampled.stat == "last" and "mean" or event.sampled.stat] or nil
end

---@param row xperf.MergedRow
---@param scope xperf.Scope
---@param runs integer Whose samples the scope pools.
---@return xperf.RowReading
local function read_samples(row, scope, runs)
  local stats, first = require("xperf.core.stats"), row.members[1]
  local all = stats.new()
  for _, event in ipairs(row.members) do
    if scope.samples[event.index] then all:merge(scope.samples[event.index]) end
  end
  local value, source = not first.failure and assert(stats.reader(first.sampled.stat))(all), "measured"
  if value and ADDS_UP[first.sampled.stat] then value = value / runs end
  if not value then value, source = merge.default_latency(first), "default" end
  if value then return { value = value, source = source, enabled = 0, running = 0, cpus = 0 } end
  if first.failure then return merge.without_value("not supported", first.failure.reason) end
  return merge.without_value("not counted", all.n > 0 and "too few samples" or "no samples")
end

---@param row xperf.MergedRow
---@param scope xperf.Scope
---@param reading xperf.RowReading With the members' sums.
local function combine(row, scope, reading)
  local members = {}
  for _, event in ipairs(row.members) do
    local sum = scope.sums[event.index]
    if sum and sum.running > 0 then
      members[#members + 1] = view_of(event)
      members[#members].value = sum.value
    end
  end
  reading.value = row.policy.combine(members)
  if not reading.value then reading.status, reading.reason = "not counted", "the merge policy gave no value" end
end

---@param row xperf.MergedRow
---@param scope xperf.Scope
---@param round xperf.Round
---@return xperf.RowReading? reading Nothing if the row has no counter in this scope.
function merge.read(row, scope, round)
  local members = row.members
  if members[1].tool then return merge.read_tool(members[1].tool, scope, round) end
  if members[1].sampled then return read_samples(row, scope, round.runs or 1) end
  local alone = not members[2] and not members[1].failure and scope.sums[members[1].index]
  if alone and alone.running > 0 then return alone --[[@as xperf.RowReading]] end
  local enabled, running, cpus, present = 0, 0, 0, false
  for i = 1, #members do
    local failure, sum = members[i].failure, scope.sums[members[i].index]
    if failure then return merge.without_value("not supported", failure.reason) end
    if sum then
      enabled, running, present = enabled + sum.enabled, running + sum.running, true
      cpus = math.max(cpus, sum.cpus)
    end
  end
  if not present then return nil end
  if running == 0 then
    local reason = enabled > 0 and "it never got a counter on the PMU" or merge.NOTHING_RAN
    if enabled == 0 and members[1].core_types and not members[2] then reason = merge.NOTHING_RAN_THERE end
    return merge.without_value("not counted", reason, enabled, cpus)
  end
  local reading = { enabled = enabled, running = running, cpus = cpus }
  combine(row, scope, reading)
  return reading
end

return merge
