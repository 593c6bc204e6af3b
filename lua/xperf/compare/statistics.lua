---Confidence intervals over pairs of runs. Pairing cancels the drift that both runs of a pair share.
local stats = require("xperf.core.stats")

local statistics = {}

---The chance that Student's t lies within plus or minus sqrt(freedom) * tan(angle): a finite series.
---@param angle number
---@param freedom integer
---@return number
local function central_chance(angle, freedom)
  local odd, cosine = freedom % 2, math.cos(angle)
  local sum, term = 0, odd == 1 and cosine or 1
  for power = odd, freedom - 2, 2 do
    sum, term = sum + term, term * cosine * cosine * (power + 1) / (power + 2)
  end
  return odd == 1 and (angle + math.sin(angle) * sum) * 2 / math.pi or math.sin(angle) * sum
end

---The half-width, in standard errors, of a two-sided interval on the mean of `count` values.
---@param confidence number Below 1.
---@param count integer
---@return number
function statistics.critical_t(confidence, count)
  local low, high = 0, math.pi / 2
  for _ = 1, 50 do
    local middle = (low + high) / 2
    if central_chance(middle, count - 1) < confidence then low = middle else high = middle end
  end
  return math.sqrt(count - 1) * math.tan(high)
end

---@class xperf.Pairs
---@field a number[]
---@field b number[]

---@class xperf.Estimate
---@field mean number
---@field margin number

---The mean of `b - factor * a`.
---@param values xperf.Pairs
---@param factor number
---@param t number From `critical_t`.
---@return xperf.Estimate
function statistics.excess(values, factor, t)
  local excess = stats.new()
  for i, b in ipairs(values.b) do excess:add(b - factor * values.a[i]) end
  return { mean = excess.mean, margin = t * excess.stddev / math.sqrt(excess.n) }
end

---@param values number[]
---@return number
function statistics.mean(values)
  return statistics.excess({ a = values, b = values }, 0, 0).mean
end

---Fieller's interval on mean(b) / mean(a): the factors for which `excess` cannot be told from zero.
---@param values xperf.Pairs
---@param t number
---@return number? low Nothing if the mean of `a` cannot be told from zero.
---@return number? high
function statistics.ratio_interval(values, t)
  local a = statistics.excess({ a = values.a, b = values.a }, 0, t)
  if math.abs(a.mean) <= a.margin then return nil end
  -- Solved around the ratio itself, where no digits cancel. The squared margin is quadratic in the factor.
  local ratio = statistics.mean(values.b) / a.mean
  local at_ratio = statistics.excess(values, ratio, t).margin ^ 2
  local slope = (statistics.excess(values, ratio + 1, t).margin ^ 2 - at_ratio - a.margin ^ 2) / 2
  local curve = a.mean ^ 2 - a.margin ^ 2
  local half = math.sqrt(slope ^ 2 + curve * at_ratio)
  return ratio + (slope - half) / curve, ratio + (slope + half) / curve
end

return statistics
