---One section's tables in a diff: one for each event that some recording has samples of.
local cells = require("xperf.table.cells")
local columns = require("xperf.diff.columns")
local comparison = require("xperf.diff.comparison")
local costs_time = require("xperf.report.section").costs_time
local maps = require("xperf.maps")
local report_tables = require("xperf.report.tables")
local sheet = require("xperf.table.sheet")

local NO_SAMPLES = { period = 0, samples = 0 }

---@class xperf.DiffTable: xperf.Table
---@field columns xperf.DiffColumn[]
---@field sheet xperf.Sheet
---@field sides xperf.DiffSide[]
---@field pair_of fun(row: table): xperf.Pair Until the next call.

---Gives each side its `parts` and `tallies`.
---@param sides xperf.DiffSide[]
---@param events xperf.RecordedEvent[][] Each one's form in each recording.
---@return xperf.RecordedEvent[] events The baseline's, for each table.
local function line_up(sides, events)
  local part_of, compared = {}, {}
  for _, side in ipairs(sides) do
    side.parts, side.tallies = {}, {}
    for part, tallies in ipairs(side.family and side.family.events or {}) do part_of[tallies[1].event] = part end
  end
  for _, forms in ipairs(events) do
    local is_sampled, part = false, #compared + 1
    for file = 1, #sides do is_sampled = is_sampled or part_of[forms[file]] ~= nil end
    for file = 1, is_sampled and #sides or 0 do
      local side, own = sides[file], part_of[forms[file]]
      compared[part], side.parts[part] = forms[1], own or 0
      side.tallies[part] = own and side.family.events[own][1] or NO_SAMPLES
    end
  end
  return compared
end

---@param sides xperf.DiffSide[]
---@return fun(part: integer): xperf.DiffSide # The first that has rows for a table, or else any that has the event.
local function leader_finder(sides)
  local ends = {}
  for file, side in ipairs(sides) do ends[file] = side.family and side.family.sheet:ends() end
  return function(part)
    local leader
    for file = 1, #sides do
      local own = sides[file].parts[part]
      if own > 0 and ends[file][own] > ends[file][own - 1] then return sides[file] end
      leader = own > 0 and sides[file] or leader
    end
    return leader
  end
end

---@param context xperf.ColumnContext
---@param part integer
---@param event string
---@param cost_format xperf.CellFormat
---@return string
local function title_of(context, part, event, cost_format)
  local sides, own = context.sides, context.model.grouping.section.spec.title
  local costs, baseline, column = {}, sides[1].tallies[part].period, { name = "period", format = cost_format }
  for file = 1, #sides do
    local tally = sides[file].tallies[part]
    costs[file] = cells.shown(column, tally) .. " in " .. sides[file].name
      .. (file > 1 and baseline > 0 and (" (%+.1f%%)"):format(100 * (tally.period / baseline - 1)) or "")
  end
  return ("%s%s: %s"):format(own and own .. ", " or "", event, table.concat(costs, ", "))
end

---@param context xperf.ColumnContext
---@param postponed xperf.Postponed
---@param events xperf.RecordedEvent[][] Each one's form in each recording.
---@return xperf.DiffTable[]
return function(context, postponed, events)
  local sides, compared, tables = context.sides, line_up(context.sides, events), {}
  if not compared[1] then return tables end
  local by_format = maps.memo(function(cost_format) return columns.of(context, cost_format) end)
  local made, totals = comparison.compute(context, by_format.count, postponed)
  local leader_of = leader_finder(sides)
  for part, rows in ipairs(made:split()) do
    local event, leader = compared[part], leader_of(part)
    local cost_format = costs_time(context.model.grouping.section, event) and "duration"
      or leader.tallies[part].period >= 1e7 and "short" or "count"
    tables[part] = sheet.table({
      name = report_tables.name(leader.family, leader.parts[part]), columns = by_format[cost_format],
      title = title_of(context, part, event.name, cost_format), sheet = rows, totals = totals and totals:row(part),
      sides = sides, pair_of = context.pair_of,
    })
  end
  return tables
end
