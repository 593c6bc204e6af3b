---A distribution as a screenful of bars. Bins are powers of two, split finer when the values lie close.
local lists = require("xperf.lists")
local text = require("xperf.core.text")

local histogram = {}

local MOST_BINS, BAR_WIDTH = 20, 40

---@alias xperf.Bin {low: number, high: number, n: number}

---The bin of a value when each power of two is split into `parts`.
---@param value number
---@param parts integer
---@param narrowest? number
---@return number low
---@return number high
local function bounds(value, parts, narrowest)
  if value == 0 then return 0, 0 end
  local _, exponent = math.frexp(math.abs(value))
  local width = math.max(2 ^ (exponent - 1) / parts, narrowest or 0)
  local low = math.floor(math.abs(value) / width) * width
  if value < 0 then return -low - width, -low end
  return low, low + width
end

---@param buckets xperf.Bin[]
---@param parts integer
---@return xperf.Bin[] bins With the empty ones between positive values.
local function regrouped(buckets, parts)
  local bins, narrowest = {}, 1 -- whole numbers get no bins between them
  for _, bucket in ipairs(buckets) do
    if bucket.low % 1 ~= 0 then narrowest = 0 end
  end
  for _, bucket in ipairs(buckets) do
    local low, high = bounds((bucket.low + bucket.high) / 2, parts, narrowest)
    while bins[1] and bins[#bins].low > 0 and bins[#bins].high < low do
      local gap_low, gap_high = bounds(bins[#bins].high, parts, narrowest)
      bins[#bins + 1] = { low = gap_low, high = gap_high, n = 0 }
    end
    if not bins[1] or bins[#bins].low ~= low then bins[#bins + 1] = { low = low, high = high, n = 0 } end
    bins[#bins].n = bins[#bins].n + bucket.n
  end
  return bins
end

---@param stats xperf.Stats
---@return xperf.Bin[]
function histogram.bins(stats)
  local buckets = stats:buckets()
  -- A few outliers must not coarsen the bins where nearly all the values are.
  local low, high = stats:quantile(0.01) or 0, stats:quantile(0.99) or 0
  local octaves = low > 0 and math.log(high / low) / math.log(2) or high > 1 and math.log(high) / math.log(2) or 0
  local parts = 1
  while parts < 32 and 2 * parts * octaves <= MOST_BINS do parts = 2 * parts end
  local below, body, above = {}, {}, {}
  local from, to = bounds(low, 1), select(2, bounds(high, 1))
  for _, bucket in ipairs(buckets) do
    table.insert(bucket.low < from and below or bucket.low >= to and bucket.low > 0 and above or body, bucket)
  end
  local bins = regrouped(below, 1)
  lists.append(bins, regrouped(body, parts))
  lists.append(bins, regrouped(above, 1))
  return bins
end

---@param bins xperf.Bin[]
---@param format? xperf.CellFormat
---@param output xperf.Output
function histogram.write(bins, format, output)
  local most, labels, width = 0, {}, 0
  local style = text.style_of(format)
  for i, bin in ipairs(bins) do
    local low = text.number(bin.low, style)
    labels[i] = bin.low == bin.high and low or low .. " - " .. text.number(bin.high, style)
    most, width = math.max(most, bin.n), math.max(width, #labels[i])
  end
  for i, bin in ipairs(bins) do
    if bin.n > 0 or bins[i - 1].n > 0 and bins[i + 1].n > 0 then
      local count = text.number(bin.n, "count")
      output:write(("    %s%s %11s |%s\n"):format((" "):rep(width - #labels[i]), labels[i], count,
        ("#"):rep(math.ceil(BAR_WIDTH * bin.n / most))))
    elseif bins[i - 1].n > 0 then
      output:write((" "):rep(width + 1) .. "...\n")
    end
  end
end

return histogram
