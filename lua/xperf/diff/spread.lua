---`--cycles-hist`: how a block's cycles are spread in each recording.
local spread = {}

local BARS, BINS = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" }, 8

---The engine's count of every run of a block, as a column of its report.
---@type xperf.BoundColumn
spread.column = { name = "diff spread", internal = true, measure = {
  title = "Spread", format = "number", field = { fact = "period", combine = "distribution" },
  read = function(tally, group, field)
    return tally.cell_of[group] and tally.cells:value(tally.cell_of[group], field)
  end,
} }

---A bar for each eighth of the range that all of the recordings cover together; an empty eighth is a dot.
---@param own xperf.Stats
---@param all xperf.Stats[]
---@return string
function spread.sparkline(own, all)
  local low, high, counts, most, bars = math.huge, 0, {}, 0, {}
  for _, stats in ipairs(all) do low, high = math.min(low, stats.min or low), math.max(high, stats.max or high) end
  for _, bucket in ipairs(own:buckets()) do
    local cycles = math.min(math.max(math.ceil(bucket.low), low), high)
    local bin = 1 + math.floor(BINS * (cycles - low) / (high - low + 1))
    counts[bin] = (counts[bin] or 0) + bucket.n
    most = math.max(most, counts[bin])
  end
  for bin = 1, BINS do bars[bin] = counts[bin] and BARS[math.ceil(#BARS * counts[bin] / most)] or "·" end
  return table.concat(bars)
end

return spread
