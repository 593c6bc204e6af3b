---Computes a section's rows from its grouping: labels, measures, formulas, filters, order and limits.
local approximate = require("xperf.core.exact").approximate
local lists = require("xperf.lists")
local profile = require("xperf.report.profile")
local sheet = require("xperf.table.sheet")

local rows = {}

---The column of the rows' groups.
rows.GROUP = 0

---@class xperf.RowOptions
---@field perf_shape? boolean Labels are perf's, even where two are then the same.
---@field percent_limit? number

---@param groups integer[]
---@return xperf.Sheet
local function sheet_of(groups)
  local made = sheet.new(#groups)
  made:put(rows.GROUP, groups)
  return made
end

---@param grouping xperf.Grouping
---@param tally xperf.Tally
---@param column xperf.BoundColumn
---@param made xperf.Sheet
---@param perf_shape? boolean
local function fill_key(grouping, tally, column, made, perf_shape)
  local index, groups, values = column.key --[[@as integer]], made.columns[rows.GROUP], made:blank()
  local key = grouping.keys[index]
  for i = 1, made.count do values[i] = grouping:key_number(groups[i], index) end
  if grouping.section.wants_key_values then
    local value_of, keys = grouping.numbering:reader(key), made.columns.keys or made:blank()
    for i = 1, made.count do
      keys[i] = keys[i] or {}
      keys[i][column.name] = value_of(values[i])
    end
    made:put("keys", keys)
  end
  local labels = grouping.numbering:labels(key, values, perf_shape)
  for i = 1, made.count do values[i] = labels[values[i]] end
  for i = 1, key.per_sample and made.count or 0 do
    local cell = tally.cell_of[groups[i]]
    values[i] = approximate(values[i]) * (cell and tally.cells:number(cell, 0) or 0)
  end
  made:put(column.name, values)
end

---@param grouping xperf.Grouping
---@param name string
---@return xperf.Tally?
function rows.tally_named(grouping, name)
  for _, tally in ipairs(grouping.tallies) do
    if tally.name == name then return tally end
  end
end

---With the rounding errors added back, so that the sum does not depend on the order of the rows.
---@param made xperf.Sheet
---@param name string
---@return number
local function sum_of(made, name)
  local sum, lost, values = 0, 0, made.columns[name] or {}
  for i = 1, made.count do
    local value = approximate(values[i] or 0)
    local rounded = sum + value
    local taken = rounded - sum
    sum, lost = rounded, lost + (sum - (rounded - taken)) + (value - taken)
  end
  return sum + lost
end

---@param grouping xperf.Grouping
---@param tally xperf.Tally
---@param column xperf.BoundColumn
---@param made xperf.Sheet
local function fill_value(grouping, tally, column, made)
  local measure, compute, values, reasons = column.measure, column.compute, made:blank(), made.columns.reason or {}
  if measure then
    local field = measure.field and profile.column(grouping.section.plan.fields, measure.field) or 0
    local source = column.tally or column.event and rows.tally_named(grouping, column.event) or tally
    local groups, read, is_shown = made.columns[rows.GROUP], measure.read, not column.internal
    for i = 1, made.count do
      values[i] = read(source, groups[i], field)
      if values[i] == nil and is_shown then reasons[i] = "no samples of its own" end
    end
  elseif compute then
    local row_at = made:reader()
    for i = 1, made.count do
      local value, reason = compute(row_at(i))
      values[i] = value
      if value == nil and reason and not reasons[i] then reasons[i] = column.name .. ": " .. reason end
    end
  else
    local sum, parts = sum_of(made, column.share_of), made.columns[column.share_of] or {}
    for i = 1, made.count do values[i] = sum ~= 0 and 100 * approximate(parts[i] or 0) / sum or 0 end
  end
  made:put(column.name, values)
  if next(reasons) then made:put("reason", reasons) end
end

---@param grouping xperf.Grouping
---@param tally xperf.Tally
---@param columns xperf.BoundColumn[]
---@param summed xperf.Sheet
---@return table
function rows.totals(grouping, tally, columns, summed)
  local total, labelled = sheet_of({ grouping:sum_of(summed.columns[rows.GROUP]) }), false
  for _, column in ipairs(columns) do
    if column.key then
      total:put(column.name, { not labelled and "total" or "" })
      labelled = true
    elseif column.share_of then
      total:put(column.name, { sum_of(summed, column.name) })
    elseif not column.from_row then
      fill_value(grouping, tally, column, total)
    end
  end
  return total:row(1)
end

---@param tallies xperf.Tally[]
---@return integer[] groups Those with samples in any of them.
local function groups_of(tallies)
  if not tallies[2] then return tallies[1].groups end
  local groups, seen = {}, {}
  for _, tally in ipairs(tallies) do
    for _, group in ipairs(tally.groups) do
      if not seen[group] then seen[group], groups[#groups + 1] = true, group end
    end
  end
  return groups
end

---@param columns xperf.BoundColumn[]
---@param tally xperf.Tally
---@return fun(row: table): number # By the first column of percentages.
local function share_reader(columns, tally)
  for _, column in ipairs(columns) do
    if column.format == "percent" and not column.internal then return function(row) return row[column.name] or 0 end end
  end
  local overhead = require("xperf.report.measures").find("overhead") --[[@as xperf.Measure]]
  return function(row) return overhead.read(tally, row[rows.GROUP], 0) end
end

---The order must not depend on how the work was shared, even between rows that look the same.
---@param grouping xperf.Grouping
---@return xperf.Ordering[]
local function orderings_of(grouping)
  local orderings = lists.copy(grouping.section.orderings)
  for index, key in ipairs(orderings[1] and grouping.keys or {}) do
    local glance_at = grouping.numbering:reader(key, true)
    orderings[#orderings + 1] = key.tiebreak
      and { of = function(row) return key.tiebreak(glance_at(grouping:key_number(row[rows.GROUP], index))) end }
  end
  return orderings
end

---@param grouping xperf.Grouping
---@param tallies xperf.Tally[] The table's own first; a group with samples in any of them is a row.
---@param columns xperf.BoundColumn[]
---@param options xperf.RowOptions
---@return xperf.Sheet
---@return table? totals Of the rows that pass the filters, before the limit.
function rows.compute(grouping, tallies, columns, options)
  local section, tally, made = grouping.section, tallies[1], sheet_of(groups_of(tallies))
  for _, column in ipairs(columns) do
    if column.key and grouping.keys[column.key] then fill_key(grouping, tally, column, made, options.perf_shape) end
  end
  for _, late in ipairs({ false, true }) do
    for _, column in ipairs(columns) do
      if not column.key and (column.late or false) == late then fill_value(grouping, tally, column, made) end
    end
  end
  if options.percent_limit then
    local share_of = share_reader(columns, tally)
    made = made:filtered(function(row) return share_of(row) >= options.percent_limit end)
  end
  if section.filter then made = made:filtered(section.filter) end
  local totals = section.spec.totals and rows.totals(grouping, tally, columns, made) or nil
  return made:sorted(orderings_of(grouping), section.spec.limit), totals
end

return rows
