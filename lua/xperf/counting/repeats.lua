---The mean of several runs, with the standard error of each counter.
local maps = require("xperf.maps")
local merge = require("xperf.counting.merge")
local round = require("xperf.counting.round")
local stats = require("xperf.core.stats")

local repeats = {}

---@param values xperf.Stats
---@return number percent The standard error of the mean, over the mean.
local function spread(values)
  return values.n > 1 and values.mean ~= 0 and 100 * values.stddev / math.sqrt(values.n) / values.mean or 0
end

---@class xperf.Series
---@field spread_of fun(scope: xperf.Scope, row: xperf.MergedRow): number
---@field durations number[]
---@field spread number Of the durations.

---@param runs xperf.Round[]
---@param rows xperf.MergedRow[]
---@return xperf.Round mean Metrics are those of its counts.
---@return xperf.Series
function repeats.mean(runs, rows)
  local values = maps.memo(function() return maps.memo(function() return stats.new() end) end)
  local durations, elapsed = {}, stats.new()
  local function add(run)
    for position, scope in ipairs(run.scopes) do
      for _, row in ipairs(rows) do
        local value, absence = merge.read(row, run, position)
        local is_zero = absence == merge.NOTHING_RAN or absence == merge.NOTHING_RAN_THERE
        if value or is_zero then values[scope][row]:add(value or 0) end
      end
    end
  end
  for i, run in ipairs(runs) do
    durations[i] = run.duration
    elapsed:add(run.duration)
    add(run)
    if run.kind.name ~= "global" then add(run:total()) end
  end
  local function spread_of(scope, row) return spread(values[scope][row]) end
  return round.mean(runs), { spread_of = spread_of, durations = durations, spread = spread(elapsed) }
end

return repeats
