---The columns of a comparison: each side's cost, what is computed from it, then the layout's own.
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local measures = require("xperf.query.measures")
local methods = require("xperf.query.methods")

---It has one of the three functions, or else it shows the layout's column `mirrors`.
---@class xperf.ComparisonColumn: xperf.BoundColumn
---@field of? fun(old: xperf.Amount, new: xperf.Amount, threshold: number): any
---@field of_amount? fun(amount: xperf.Amount): any
---@field of_spreads? fun(spreads: table<integer, xperf.Stats>): any Gets how the row's periods are spread, by side.
---@field in_cost_units? boolean Its format depends on the table's event.

local BARS, BINS = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" }, 8

---@param section xperf.Section
---@param title string
---@param side integer
---@return string
local function titled(section, title, side)
  return section.sides[3] and title .. "/" .. side - 1 or title
end

---@param section xperf.Section
---@param side integer
---@return table<string, xperf.ComparisonColumn>
local function amount_columns(section, side)
  local function column(name, titles, format, of)
    return {
      name = name .. "_" .. side - 1, title = titled(section, titles[math.min(side, 2)], side), format = format,
      side = side, perf_format = format == "percent" and "%.2f" or "%.0f", of_amount = of,
    }
  end
  local made = {
    share = column("overhead", { "Baseline", "Overhead" }, "percent", function(amount) return amount.share end),
    samples = column("samples", { "Base samples", "Samples" }, "count", function(amount) return amount.samples end),
    cost = column("period", { "Base period", "Period" }, "count", function(amount) return amount.cost end),
  }
  local shows, options = section.method.shows, section.options
  made.share.hidden = side > 1 or shows == "cost"
  made.samples.hidden = not options.show_nr_samples
  made.cost.hidden = not (shows == "cost" or options.period or options.show_total_period)
  if shows == "cost" and not options.period then
    made.cost.title, made.cost.in_cost_units = titled(section, side == 1 and "Before" or "After", side), true
  elseif shows == "average" then
    made.average = column("avg_cycles", { "Base Avg", "Avg Cycles" }, "count", methods.average)
  end
  return made
end

---@param section xperf.Section
---@param side integer
---@return xperf.ComparisonColumn[]
local function result_columns(section, side)
  local method, list = section.method --[[@as xperf.Method]], {}
  local results = lists.copy(method.columns)
  if section.options.formula then
    results[#results + 1] = { name = "formula", title = "Formula", format = "text", of = method.formula }
  end
  for i, result in ipairs(results) do
    list[i] = maps.merge(maps.copy(result), {
      name = side == 2 and result.name or result.name .. side - 1, side = side,
      title = result.title and titled(section, result.title, side),
    })
  end
  return list
end

---A bar for each eighth of the range that all of the sides cover together; an empty eighth is a dot.
---@param own xperf.Stats
---@param spreads table<integer, xperf.Stats>
---@return string
local function sparkline(own, spreads)
  local low, high, counts, most, bars = math.huge, 0, {}, 0, {}
  for _, spread in pairs(spreads) do
    low, high = math.min(low, spread.min or low), math.max(high, spread.max or high)
  end
  for _, bucket in ipairs(own:buckets()) do
    local cycles = math.min(math.max(math.ceil(bucket.low), low), high)
    local bin = 1 + math.floor(BINS * (cycles - low) / (high - low + 1))
    counts[bin] = (counts[bin] or 0) + bucket.n
    most = math.max(most, counts[bin])
  end
  for bin = 1, BINS do bars[bin] = counts[bin] and BARS[math.ceil(#BARS * counts[bin] / most)] or "·" end
  return table.concat(bars)
end

---`--cycles-hist`: how a block's cycles are spread.
---@param side integer
---@return xperf.ComparisonColumn[]
local function spread_columns(side)
  return {
    { name = "stddev_" .. side - 1, title = "Stddev/" .. side - 1, format = "number", digits = 1, perf_format = "%.1f",
      side = side, of_spreads = function(spreads) return spreads[side] and (spreads[side].stddev or 0) end },
    { name = "hist_" .. side - 1, title = "Hist/" .. side - 1, format = "text", side = side,
      of_spreads = function(spreads) return spreads[side] and sparkline(spreads[side], spreads) end },
  }
end

---@param column xperf.BoundColumn
---@param side? integer By default the first that has the row.
---@return xperf.ComparisonColumn
local function mirror_of(column, side)
  local mirror = maps.merge(maps.copy(column), { mirrors = column.name, side = side })
  if side then
    mirror.name, mirror.title = column.name .. "_" .. side - 1, (column.title or column.name) .. "/" .. side - 1
    mirror.plain_title = nil
  end
  return mirror
end

---Whether a column says what the row is, and not how much it cost.
---@param section xperf.Section
---@param column xperf.BoundColumn
---@param example xperf.Table
---@return boolean
local function is_label(section, column, example)
  if not column.of_keys then return column.key ~= nil end
  if section.method.shows == "average" then return true end
  if column.format then return column.format == "text" end
  return type(example:vector(column.name):first_label()) ~= "number"
end

local AMOUNTS = { overhead = "share", samples = "samples", period = "cost" }

---@param column xperf.BoundColumn
---@return string? # The field of an amount that it is the same as.
local function amount_in(column)
  for name, field in pairs(AMOUNTS) do
    if column.name == name or not column.event and column.measure == measures.find(name) then return field end
  end
end

---@param section xperf.Section
---@param own xperf.BoundColumn[]
---@param example xperf.Table
---@param amounts table<string, xperf.ComparisonColumn>[] By side. Those that `--fields` names get shown.
---@return xperf.ComparisonColumn[]
local function layout_columns(section, own, example, amounts)
  local list, labels = {}, {}
  for _, column in ipairs(own) do
    local amount = amount_in(column)
    local is_the_cost = section.children and column.measure == measures.find("children")
    if is_label(section, column, example) then
      labels[#labels + 1] = mirror_of(column)
    elseif amount then
      for _, of_side in ipairs(section.options.fields and not column.hidden and amounts or {}) do
        of_side[amount].hidden = false
      end
    elseif not is_the_cost and section.method.shows ~= "average" then
      for side in ipairs(section.sides) do list[#list + 1] = mirror_of(column, side) end
    end
  end
  return lists.append(list, labels)
end

---@param section xperf.Section
---@param own xperf.BoundColumn[] Those of each side's rows.
---@param example xperf.Table Such rows.
---@return xperf.ComparisonColumn[]
return function(section, own, example)
  local list, amounts, is_taken = {}, {}, {}
  for side in ipairs(section.sides) do
    amounts[side] = amount_columns(section, side)
    local results = side > 1 and result_columns(section, side) or {}
    -- perf puts a side's period after the result.
    local results_first = section.method.shows == "share"
    if results_first then lists.append(list, results) end
    for _, name in ipairs({ "share", "samples", "cost", "average" }) do list[#list + 1] = amounts[side][name] end
    if not results_first then lists.append(list, results) end
  end
  for side in ipairs(section.spread and section.sides or {}) do lists.append(list, spread_columns(side)) end
  local shown = {}
  for _, column in ipairs(own) do
    if not column.internal then shown[#shown + 1] = column end
  end
  for _, column in ipairs(lists.append(list, layout_columns(section, shown, example, amounts))) do
    if is_taken[column.name] then fail("diff has its own column '%s'; rename the layout's", column.name) end
    is_taken[column.name] = true
  end
  return list
end
