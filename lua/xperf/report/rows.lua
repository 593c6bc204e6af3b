---Computes the rows of a family of tables from its grouping: labels, measures, formulas, filters, order and limits.
local approximate = require("xperf.core.exact").approximate
local lists = require("xperf.lists")
local profile = require("xperf.report.profile")
local sheet = require("xperf.table.sheet")

local rows = {}

local GROUP, PART = 0, sheet.PART

---The column of the rows' groups.
rows.GROUP = GROUP

---@class xperf.RowOptions
---@field perf_shape? boolean Labels are the same where perf's rows have the same.
---@field percent_limit? number

---What the rows of some tables are computed from.
---@class xperf.RowPlan
---@field grouping xperf.Grouping
---@field events xperf.Tally[][] Those of each table, its own first. A group with samples in any of them is a row.
---@field bound xperf.BoundColumn[] The internal ones too.

---@param plan xperf.RowPlan
---@param column xperf.BoundColumn
---@param made xperf.Sheet
---@param perf_shape? boolean
local function fill_key(plan, column, made, perf_shape)
  local grouping, groups, values = plan.grouping, made.columns[GROUP], made:blank()
  local index = column.key --[[@as integer]]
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
  grouping.numbering:label(key, values, made:ends(), perf_shape and key.perf_repeats)
  for i = 1, key.per_sample and made.count or 0 do
    local tally = plan.events[made.columns[PART][i]][1]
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
---@return number[] sums By part.
local function sums_of(made, name)
  local sums, ends, values = {}, made:ends(), made.columns[name] or {}
  for part = 1, made.parts do
    local sum, lost = 0, 0
    for i = ends[part - 1] + 1, ends[part] do
      local value = approximate(values[i] or 0)
      local rounded = sum + value
      local taken = rounded - sum
      sum, lost = rounded, lost + (sum - (rounded - taken)) + (value - taken)
    end
    sums[part] = sum + lost
  end
  return sums
end

---@param plan xperf.RowPlan
---@param column xperf.BoundColumn
---@param made xperf.Sheet
local function fill_value(plan, column, made)
  local measure, compute, values, reasons = column.measure, column.compute, made:blank(), made.columns.reason or {}
  if measure then
    local field = measure.field and profile.column(plan.grouping.section.plan.fields, measure.field) or 0
    local other = column.tally or column.event and rows.tally_named(plan.grouping, column.event)
    local ends, groups, read, is_shown = made:ends(), made.columns[GROUP], measure.read, not column.internal
    for part, tallies in ipairs(plan.events) do
      local tally = other or tallies[1]
      for i = ends[part - 1] + 1, ends[part] do
        values[i] = read(tally, groups[i], field)
        if values[i] == nil and is_shown then reasons[i] = "no samples of its own" end
      end
    end
  elseif compute then
    local row_at = made:reader()
    for i = 1, made.count do
      local value, reason = compute(row_at(i))
      values[i] = value
      if value == nil and reason and not reasons[i] then reasons[i] = column.name .. ": " .. reason end
    end
  else
    local sums, shared = sums_of(made, column.share_of), made.columns[column.share_of] or {}
    local parts = made.columns[PART]
    for i = 1, made.count do
      values[i] = sums[parts[i]] ~= 0 and 100 * approximate(shared[i] or 0) / sums[parts[i]] or 0
    end
  end
  made:put(column.name, values)
  if next(reasons) then made:put("reason", reasons) end
end

---@param plan xperf.RowPlan
---@param summed xperf.Sheet
---@return xperf.Sheet totals A row for each table.
function rows.totals(plan, summed)
  local totals, ends, label = sheet.new(summed.parts, summed.parts), summed:ends(), "total"
  totals:put(PART, lists.range(summed.parts))
  totals:fill(GROUP, function(part)
    local groups = table.move(summed.columns[GROUP], ends[part - 1] + 1, ends[part], 1, {})
    return plan.grouping:sum_of(groups, plan.events[part])
  end)
  for _, column in ipairs(plan.bound) do
    if column.key then
      totals:fill(column.name, function() return label end)
      label = ""
    elseif column.share_of then
      totals:put(column.name, sums_of(summed, column.name))
    elseif not column.from_row then
      fill_value(plan, column, totals)
    end
  end
  return totals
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

---@param events xperf.Tally[][]
---@return xperf.Sheet # With a part for each table, and a row for each of its groups.
local function sheet_of(events)
  local made, by_part = sheet.new(0, #events), {}
  for part, tallies in ipairs(events) do
    by_part[part] = groups_of(tallies)
    made.count = made.count + #by_part[part]
  end
  local groups, parts, last = made:blank(), made:blank(), 0
  for part, own in ipairs(by_part) do
    for i = 1, #own do groups[last + i], parts[last + i] = own[i], part end
    last = last + #own
  end
  made:put(GROUP, groups)
  made:put(PART, parts)
  return made
end

---@param plan xperf.RowPlan
---@return fun(row: table): number # By the first column of percentages.
local function share_reader(plan)
  for _, column in ipairs(plan.bound) do
    if column.format == "percent" and not column.internal then return function(row) return row[column.name] or 0 end end
  end
  local overhead = require("xperf.report.measures").find("overhead") --[[@as xperf.Measure]]
  return function(row) return overhead.read(plan.events[row[PART]][1], row[GROUP], 0) end
end

---The order must not depend on how the work was shared, even between rows that look the same.
---@param grouping xperf.Grouping
---@return xperf.Ordering[]
local function orderings_of(grouping)
  local orderings = lists.copy(grouping.section.orderings)
  for index, key in ipairs(orderings[1] and grouping.keys or {}) do
    local glance_at = grouping.numbering:reader(key, true)
    orderings[#orderings + 1] = key.tiebreak
      and { of = function(row) return key.tiebreak(glance_at(grouping:key_number(row[GROUP], index))) end }
  end
  return orderings
end

---@param plan xperf.RowPlan
---@param options xperf.RowOptions
---@return xperf.Sheet rows With a part for each table.
---@return xperf.Sheet? totals Of the rows that pass the filters, before the limit.
function rows.compute(plan, options)
  local grouping, section, made = plan.grouping, plan.grouping.section, sheet_of(plan.events)
  for _, column in ipairs(plan.bound) do
    if column.key and grouping.keys[column.key] then fill_key(plan, column, made, options.perf_shape) end
  end
  for _, late in ipairs({ false, true }) do
    for _, column in ipairs(plan.bound) do
      if not column.key and (column.late or false) == late then fill_value(plan, column, made) end
    end
  end
  if options.percent_limit then
    local share_of = share_reader(plan)
    made = made:filtered(function(row) return share_of(row) >= options.percent_limit end)
  end
  if section.filter then made = made:filtered(section.filter) end
  local totals = section.spec.totals and rows.totals(plan, made) or nil
  -- A hierarchy's limit waits until each row has its parent.
  return made:sorted(orderings_of(grouping), not section.spec.hierarchy and section.spec.limit or nil), totals
end

return rows
