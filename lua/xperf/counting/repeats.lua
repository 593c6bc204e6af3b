---The mean of several runs, with the standard error of each counter.
local merge = require("xperf.counting.merge")
local stats = require("xperf.core.stats")
local tally = require("xperf.counting.tally")

---@class xperf.Repeats
---@field elapsed xperf.Stats Nanoseconds.
---@field package durations number[]
---@field package sum xperf.Round
---@field package missed table<xperf.Sum, integer> The runs in which it never got a counter, and so has no estimate.
---@field package values table<any, table<xperf.MergedRow, xperf.Stats>> By scope.
local Repeats = {}
Repeats.__index = Repeats

local repeats = {}

local TIMES = { "duration", "user_ns", "system_ns" }

---@return xperf.Repeats
function repeats.new()
  return setmetatable({ elapsed = stats.new(), durations = {}, sum = { scopes = {} }, values = {}, missed = {} },
    Repeats)
end

---@param values xperf.Stats
---@return number percent The standard error of the mean, over the mean.
function repeats.spread(values)
  return values.n > 1 and values.mean ~= 0 and 100 * values.stddev / math.sqrt(values.n) / values.mean or 0
end

---@param result xperf.Result
---@param visit fun(counter: xperf.CounterResult, values: xperf.Stats)
function Repeats:each_counter(result, visit)
  for i = 1, #result.scopes + (result.total and 1 or 0) do
    local scope = result.scopes[i] or result.total
    local key = scope == result.total and "total" or scope.key
    local by_row = self.values[key] or {}
    self.values[key] = by_row
    for _, counter in ipairs(scope.counters) do
      by_row[counter.row] = by_row[counter.row] or stats.new()
      visit(counter, by_row[counter.row])
    end
  end
end

---@param result xperf.Result One run's.
function Repeats:add(result)
  local round = result.round
  self.elapsed:add(round.duration)
  table.insert(self.durations, round.duration)
  for _, time in ipairs(TIMES) do self.sum[time] = round[time] and (self.sum[time] or 0) + round[time] end
  for _, scope in ipairs(round.scopes) do
    local pooled = tally.scope(self.sum, scope.key)
    tally.add_scope(pooled, scope)
    for index, sum in pairs(scope.sums) do
      local all = pooled.sums[index]
      if sum.running == 0 and sum.enabled > 0 then self.missed[all] = (self.missed[all] or 0) + 1 end
    end
  end
  self:each_counter(result, function(counter, values)
    local idle = counter.reason == merge.NOTHING_RAN or counter.reason == merge.NOTHING_RAN_THERE
    if counter.value or idle then values:add(counter.value or 0) end
  end)
end

---Ends the series. Metrics are those of the mean counts; samples are pooled, and `merge` averages their sums.
---@param evaluate fun(round: xperf.Round): xperf.Result
---@return xperf.Result
function Repeats:mean(evaluate)
  local round, runs = self.sum, self.elapsed.n
  for _, time in ipairs(TIMES) do round[time] = round[time] and round[time] / runs end
  round.runs, round.spread, round.durations = runs, repeats.spread(self.elapsed), self.durations
  for _, scope in ipairs(round.scopes) do
    for _, sum in pairs(scope.sums) do
      sum.value = sum.value / math.max(runs - (self.missed[sum] or 0), 1)
      for _, field in ipairs({ "raw", "enabled", "running", "cpus" }) do sum[field] = sum[field] / runs end
    end
  end
  local result = evaluate(round)
  self:each_counter(result, function(counter, values) counter.spread = counter.value and repeats.spread(values) end)
  return result
end

return repeats
