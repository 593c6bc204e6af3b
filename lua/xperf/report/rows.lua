---Computes a section's rows from its grouping: labels, measures, formulas, filters, order and limits.
local new_table = require("table.new")
local order = require("xperf.table.order")
local profile = require("xperf.report.profile")

local rows = {}

---Where a row keeps its group. No column can have this name.
rows.GROUP = 0

---@class xperf.RowOptions
---@field perf_shape? boolean Labels are perf's, even where two are then the same.
---@field percent_limit? number

---@param grouping xperf.Grouping
---@param index integer
---@param list table[]
---@param perf_shape? boolean
---@return any[] labels By the key's number.
local function labels_of(grouping, index, list, perf_shape)
  local key, seen, used, labels = grouping.keys[index], {}, {}, {}
  local values = grouping.numbering:values(key)
  if not key.label then return values end
  for _, row in ipairs(list) do
    local number = grouping:key_number(row[rows.GROUP], index)
    if not seen[number] then
      used[#used + 1], labels[#used + 1] = values[number], key.label(values[number])
      seen[number] = #used
    end
  end
  if key.relabel and not perf_shape then key.relabel(used, labels) end
  for number, position in pairs(seen) do seen[number] = labels[position] end
  return seen
end

---@param grouping xperf.Grouping
---@param tally xperf.Tally
---@param column xperf.BoundColumn
---@param list table[]
---@param perf_shape? boolean
local function fill_key(grouping, tally, column, list, perf_shape)
  local index, name = column.key --[[@as integer]], column.name
  local key, labels = grouping.keys[index], labels_of(grouping, index, list, perf_shape)
  local values = grouping.section.wants_key_values and grouping.numbering:values(key)
  for _, row in ipairs(list) do
    local group = row[rows.GROUP]
    local number = grouping:key_number(group, index)
    row[name] = labels[number]
    if key.per_sample then
      local samples = tally.cell_of[group] and tally.cells:number(tally.cell_of[group], 0) or 0
      row[name] = require("xperf.core.exact").approximate(row[name]) * samples
    end
    if values then
      row.keys = row.keys or {}
      row.keys[name] = values[number]
    end
  end
end

---@param grouping xperf.Grouping
---@param name string
---@return xperf.Tally?
function rows.tally_named(grouping, name)
  for _, tally in ipairs(grouping.tallies) do
    if tally.name == name then return tally end
  end
end

---@param grouping xperf.Grouping
---@param tally xperf.Tally
---@param column xperf.BoundColumn
---@param list table[]
local function fill_value(grouping, tally, column, list)
  local name, measure, compute = column.name, column.measure, column.compute
  if measure then
    local field = measure.field and profile.column(grouping.section.plan.fields, measure.field) or 0
    local source = column.tally or column.event and rows.tally_named(grouping, column.event) or tally
    for _, row in ipairs(list) do
      row[name] = measure.read(source, row[rows.GROUP], field)
      if row[name] == nil and not column.internal then row.reason = "no samples of its own" end
    end
  elseif compute then
    for _, row in ipairs(list) do
      local value, reason = compute(row)
      row[name], row.reason = value, row.reason or value == nil and reason and name .. ": " .. reason or nil
    end
  else
    local sum, approximate = 0, require("xperf.core.exact").approximate
    for _, row in ipairs(list) do sum = sum + approximate(row[column.share_of] or 0) end
    for _, row in ipairs(list) do row[name] = sum ~= 0 and 100 * approximate(row[column.share_of] or 0) / sum or 0 end
  end
end

---@param list table[]
---@param keep fun(row: table, position: integer): any
---@return table[]
local function kept(list, keep)
  local result = {}
  for position, row in ipairs(list) do
    if keep(row, position) then result[#result + 1] = row end
  end
  return result
end

---@param grouping xperf.Grouping
---@param tally xperf.Tally
---@param columns xperf.BoundColumn[]
---@param list table[]
---@return table
function rows.totals(grouping, tally, columns, list)
  local groups = {}
  for i, row in ipairs(list) do groups[i] = row[rows.GROUP] end
  local total, labelled = {}, false
  total[rows.GROUP] = grouping:sum_of(groups)
  for _, column in ipairs(columns) do
    if column.key then
      total[column.name], labelled = not labelled and "total" or "", true
    elseif column.share_of then
      total[column.name] = 0
      for _, row in ipairs(list) do total[column.name] = total[column.name] + row[column.name] end
    elseif not column.from_row then
      fill_value(grouping, tally, column, { total })
    end
  end
  return total
end

---@param grouping xperf.Grouping
---@param tallies xperf.Tally[] The table's own first; a group with samples in any of them is a row.
---@param columns xperf.BoundColumn[]
---@param options xperf.RowOptions
---@return table[] rows
---@return table? totals Of the rows that pass the filters, before the limit.
function rows.compute(grouping, tallies, columns, options)
  local section, list, seen, share = grouping.section, {}, {}, nil
  for _, tally in ipairs(tallies) do
    for _, group in ipairs(tally.groups) do
      if not seen[group] then
        local row = new_table(0, #columns + 1)
        seen[group], list[#list + 1], row[rows.GROUP] = true, row, group
      end
    end
  end
  for _, column in ipairs(columns) do
    if column.key and grouping.keys[column.key] then
      fill_key(grouping, tallies[1], column, list, options.perf_shape)
    end
  end
  for _, column in ipairs(columns) do
    if not column.key and not column.late then fill_value(grouping, tallies[1], column, list) end
    if not share and column.format == "percent" and not column.internal then share = column.name end
  end
  for _, column in ipairs(columns) do
    if column.late then fill_value(grouping, tallies[1], column, list) end
  end
  if options.percent_limit then
    local by_overhead = require("xperf.report.measures").find("overhead") --[[@as xperf.Measure]]
    list = kept(list, function(row)
      return (share and (row[share] or 0) or by_overhead.read(tallies[1], row[rows.GROUP], 0)) >= options.percent_limit
    end)
  end
  if section.filter then list = kept(list, section.filter) end
  list = order.rows(list, section.orderings)
  local totals = section.spec.totals and rows.totals(grouping, tallies[1], columns, list) or nil
  local limit = section.spec.limit
  return limit and kept(list, function(_, position) return position <= limit end) or list, totals
end

return rows
