---The columns of a comparison: each recording's cost, what is computed from it, then the layout's own.
local cells = require("xperf.table.cells")
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local measures = require("xperf.report.measures")
local methods = require("xperf.diff.methods")

local columns = {}

---@class xperf.DiffColumn: xperf.Column
---@field of fun(pair: xperf.Pair, amounts: xperf.Amount[]): any
---@field file? integer The recording that it is about, from 1.
---@field source? xperf.BoundColumn The layout's column that it shows.
---@field is_result? boolean
---@field perf_format? string

---@class xperf.ColumnContext
---@field sides xperf.DiffSide[]
---@field pair_of? fun(row: table): xperf.Pair Until the next call; set once the rows are paired.
---@field model xperf.Family Any one recording's.
---@field method xperf.Method
---@field options table<string, any>

---@param context xperf.ColumnContext
---@param title string
---@param file integer
---@return string
local function titled(context, title, file)
  return context.sides[3] and title .. "/" .. file - 1 or title
end

---@param context xperf.ColumnContext
---@param file integer
---@param cost_format xperf.CellFormat
---@return table<string, xperf.DiffColumn>
local function amount_columns(context, file, cost_format)
  local function column(name, titles, format, of)
    return {
      name = name .. "_" .. file - 1, title = titled(context, titles[math.min(file, 2)], file), format = format,
      file = file, hidden = true, perf_format = format == "percent" and "%.2f" or "%.0f",
      of = function(_, amounts) return of(amounts[file]) end,
    }
  end
  local made = {
    share = column("overhead", { "Baseline", "Overhead" }, "percent", function(amount) return amount.share end),
    samples = column("samples", { "Base samples", "Samples" }, "count", function(amount) return amount.samples end),
    cost = column("period", { "Base period", "Period" }, "count", function(amount) return amount.cost end),
  }
  local shows, options = context.method.shows, context.options
  made.share.hidden = file > 1 or shows == "cost"
  made.samples.hidden = not options.show_nr_samples
  made.cost.hidden = not (shows == "cost" or options.period or options.show_total_period)
  if shows == "cost" and not options.period then
    made.cost.title, made.cost.format = titled(context, file == 1 and "Before" or "After", file), cost_format
  elseif shows == "average" then
    made.average = column("avg_cycles", { "Base Avg", "Avg Cycles" }, "count", methods.average)
    made.average.hidden = false
  end
  return made
end

---@param context xperf.ColumnContext
---@param file integer
---@param cost_format xperf.CellFormat
---@param list xperf.DiffColumn[]
local function add_computed(context, file, cost_format, list)
  local computed = lists.copy(context.method.columns)
  if context.options.formula then
    computed[#computed + 1] = { name = "formula", title = "Formula", format = "text", of = context.method.formula }
  end
  for i, column in ipairs(computed) do
    list[#list + 1] = setmetatable({
      name = file == 2 and column.name or column.name .. file - 1, file = file, is_result = i == 1,
      title = column.title and titled(context, column.title, file),
      format = column.in_cost_units and cost_format or nil,
      of = function(pair, amounts) return column.of(amounts[1], amounts[file], pair.threshold) end,
    }, { __index = column }) --[[@as xperf.DiffColumn]]
  end
end

---@param context xperf.ColumnContext
---@param file integer
---@param list xperf.DiffColumn[]
local function add_spread(context, file, list)
  local spread = require("xperf.diff.spread")
  local function stats_of(pair, index) return pair[index] and pair[index][spread.column.name] end
  list[#list + 1] = {
    name = "stddev_" .. file - 1, title = "Stddev/" .. file - 1, format = "number", digits = 1, perf_format = "%.1f",
    file = file, of = function(pair) return pair[file] and (stats_of(pair, file).stddev or 0) end,
  }
  list[#list + 1] = {
    name = "hist_" .. file - 1, title = "Hist/" .. file - 1, format = "text", file = file,
    of = function(pair)
      local all = {}
      for index in ipairs(context.sides) do all[#all + 1] = stats_of(pair, index) end
      return pair[file] and spread.sparkline(stats_of(pair, file), all)
    end,
  }
end

---Shows one of the layout's columns as its own report does.
---@param context xperf.ColumnContext
---@param position integer Among the table's columns.
---@param file? integer By default the first recording that has the row.
---@return xperf.DiffColumn
local function mirrored(context, position, file)
  local source = context.model.columns[position]
  return {
    name = file and source.name .. "_" .. file - 1 or source.name, source = source, file = file,
    title = file and (source.title or source.name) .. "/" .. file - 1 or source.title,
    format = source.format, digits = source.digits, hidden = source.hidden, shorten = source.shorten,
    of = function(pair)
      local row = pair[file or pair.first]
      if row then return row[source.name] end
    end,
    render = source.render and function(_, row)
      local pair = context.pair_of(row)
      local index = file or pair.first
      if pair[index] then return cells.pieces(context.sides[index].family.columns[position], pair[index]) end
    end,
  }
end

---Whether a column says what the row is, and not how much it cost.
---@param context xperf.ColumnContext
---@param column xperf.BoundColumn
---@return boolean
local function is_label(context, column)
  if column.key or not (column.measure or column.compute or column.share_of) then return true end
  if not column.from_row then return false end
  local rows = context.model.sheet
  return context.method.shows == "average" or not cells.is_numeric(column, rows.count, rows:reader())
end

local AMOUNTS = { overhead = "share", samples = "samples", period = "cost" }

---@param context xperf.ColumnContext
---@param list xperf.DiffColumn[]
---@param amounts table<string, xperf.DiffColumn>[]
local function add_layout_columns(context, list, amounts)
  local has_children = context.model.grouping.section.children
  local labels = {}
  for position, column in ipairs(context.model.columns) do
    local amount = nil
    for name, field in pairs(AMOUNTS) do
      if column.name == name or not column.event and column.measure == measures.find(name) then amount = field end
    end
    if is_label(context, column) then
      labels[#labels + 1] = mirrored(context, position)
    elseif amount then
      for _, own in ipairs(amounts) do
        if context.options.fields and not column.hidden then own[amount].hidden = false end
      end
    elseif not (has_children and column.measure == measures.find("children") or context.method.shows == "average") then
      for file in ipairs(context.sides) do list[#list + 1] = mirrored(context, position, file) end
    end
  end
  lists.append(list, labels)
end

---@param context xperf.ColumnContext
---@param cost_format xperf.CellFormat It changes only how they look.
---@return xperf.DiffColumn[]
function columns.of(context, cost_format)
  local list, amounts, names = {}, {}, {}
  for file in ipairs(context.sides) do
    local own = amount_columns(context, file, cost_format)
    -- perf puts a recording's period after the result.
    local result_first = file > 1 and context.method.shows == "share"
    if result_first then add_computed(context, file, cost_format, list) end
    for _, name in ipairs({ "share", "samples", "cost", "average" }) do list[#list + 1] = own[name] end
    if file > 1 and not result_first then add_computed(context, file, cost_format, list) end
    amounts[file] = own
  end
  if context.options.cycles_hist then
    for file in ipairs(context.sides) do add_spread(context, file, list) end
  end
  add_layout_columns(context, list, amounts)
  local needed, for_programs = {}, not require("xperf.formats").find(context.options.format).for_people
  for _, column in ipairs(list) do
    if names[column.name] then fail("diff has its own column '%s'; rename the layout's", column.name) end
    names[column.name] = true
    needed[#needed + 1] = (for_programs or not column.hidden or column.source) and column or nil
  end
  return needed
end

return columns
