---The merging step: from a round's counts to the table `counters`, with a row for each scope and merged row.
local keyed_rows = require("xperf.counting.keyed_rows")
local maps = require("xperf.maps")
local merge = require("xperf.counting.merge")
local vector = require("xperf.core.vector")

---What formats know of a row of `counters`, in every scope.
---@class xperf.AboutCounter
---@field event string
---@field unit string
---@field cgroup? string
---@field fractional boolean Its value need not be a whole number.
---@field sampled boolean It is a statistic of samples.
---@field undivided boolean Only the total has it.

---@class xperf.CounterTable
---@field rows xperf.MergedRow[]
---@field layout xperf.RowLayout
---@field package notes xperf.Notes
---@field package scales boolean
local CounterTable = {}
CounterTable.__index = CounterTable

local counter_table = {}

local MISSING = 0 / 0
-- Below this percentage, a counter missed more time than switching it on and off accounts for.
local FULL_SHARE = 99.99
local NUMBERS = { "value", "running", "run_time", "run_share", "cpus" }
-- By status and cause. Idle counters have the same one in every interval.
local REASONS = maps.memo(function(status)
  return maps.memo(function(cause) return status .. ": " .. cause end)
end)

---@param rows xperf.MergedRow[]
---@param notes xperf.Notes
---@param options {scales: boolean, repeated: boolean?}
---@return xperf.CounterTable
function counter_table.new(rows, notes, options)
  local subjects, has_cgroups, has_samples = {}, false, false
  for i, row in ipairs(rows) do
    local first = row.members[1]
    subjects[i] = {
      event = row.name, unit = first.unit, cgroup = first.cgroup, fractional = first.scale % 1 ~= 0,
      sampled = first.sampled ~= nil, undivided = merge.is_undivided(first.tool),
    }
    has_cgroups, has_samples = has_cgroups or first.cgroup ~= nil, has_samples or first.sampled ~= nil
  end
  local layout = keyed_rows.layout("counters", {
    has_cgroups and { name = "cgroup", fixed = true }, { name = "event", fixed = true },
    { name = "value", format = "number", combine = "sum" }, { name = "unit", fixed = true },
    { name = "running", format = "percent" }, options.repeated and { name = "spread", format = "percent" } or false,
    has_samples and { name = "source" }, { name = "members", nested = true }, { name = "reason" },
    { name = "run_time", internal = true }, { name = "run_share", internal = true },
    { name = "cpus", internal = true },
  }, subjects)
  return setmetatable({ rows = rows, layout = layout, notes = notes, scales = options.scales }, CounterTable)
end

---Dividing by a million gives 21.981629 where multiplying by a millionth gives 21.981628999999998.
---@param value number
---@param scale number
---@return number
local function in_unit(value, scale)
  return scale == 1e-6 and value / 1e6 or value * scale
end

---@param row xperf.MergedRow
---@param round xperf.Round
---@param scope integer
---@return table[]
local function members_of(row, round, scope)
  local members = {}
  for _, event in ipairs(row.members) do
    local value, _, running = round:count(scope, event)
    members[#members + 1] = value and { event = merge.shown_name(event, event.qualified), pmu = event.pmu,
      value = running > 0 and in_unit(value, event.scale) or nil }
  end
  return members
end

---Fills in what few rows have.
---@package
---@param made xperf.KeyedRows
---@param index integer
---@param row xperf.MergedRow
---@param round xperf.Round
---@param scope integer
function CounterTable:add_details(made, index, row, round, scope)
  if row.members[2] then made:put("members", index, members_of(row, round, scope)) end
  local source = row.members[1].sampled and select(3, merge.read_samples(row, round, scope))
  if source then made:put("source", index, source) end
  if source == "default" then self.notes:add_default_latency() end
end

---@param round xperf.Round
---@param spread_of? fun(scope: xperf.Scope, row: xperf.MergedRow): number For the mean of runs.
---@return xperf.KeyedRows rows
---@return any positions Of the rows, scope by scope and merged row by merged row; 0 where there is none.
function CounterTable:fill(round, spread_of)
  local rows, row_count = self.rows, #self.rows
  local most = #round.scopes * row_count
  local made, positions = keyed_rows.new(most, NUMBERS), vector.positions(most)
  local values, shares = made.vectors.value.numbers, made.vectors.running.numbers
  local run_times, run_shares = made.vectors.run_time.numbers, made.vectors.run_share.numbers
  local cpu_counts = made.vectors.cpus.numbers
  if spread_of then made.vectors.spread = vector.numbers(most) end
  for scope, key in ipairs(round.scopes) do
    for number = 1, round.idle and round.idle[key] and 0 or row_count do
      local row = rows[number]
      local first = row.members[1]
      local value, absence, enabled, running, cpus = merge.read(row, round, scope)
      local belongs_here = not (round.kind.of_cpus or round.is_total or first.tool or first.hybrid)
      if not value and not absence and belongs_here then absence = merge.NO_COUNTER end
      if first.withheld and (value or absence) then
        value, absence, enabled, running = nil, { status = "not supported", reason = first.withheld }, 0, 0
      end
      if value or absence then
        local index, share = made:add(scope, number), running < enabled and 100 * running / enabled or 100
        positions[(scope - 1) * row_count + number - 1] = index + 1
        values[index], shares[index] = value and in_unit(value, first.scale) or MISSING, value and share or 0
        if spread_of then made.vectors.spread:set(index + 1, value and spread_of(key, row)) end
        run_times[index], run_shares[index], cpu_counts[index] = running, share, cpus
        if absence then made:put("reason", index, REASONS[absence.status][absence.reason]) end
        if share < FULL_SHARE then self.notes:add_multiplexed(row.name, share, self.scales) end
        if row.members[2] or first.sampled then self:add_details(made, index, row, round, scope) end
      end
    end
  end
  return made, positions
end

return counter_table
