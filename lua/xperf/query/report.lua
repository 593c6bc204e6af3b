---The tables of a section that has no baseline.
local arrange = require("xperf.query.arrange")
local compute = require("xperf.table.compute")
local graphs = require("xperf.query.graphs")
local lists = require("xperf.lists")
local rows = require("xperf.query.rows")
local units = require("xperf.units")

---@class xperf.Table
---@field event? {name: string, number: integer, samples: number, period: number} In a query's table: its event,
---  and what shares are of.
---@field sums? xperf.Sums Internal. What its rows were read from.

---@param section xperf.Section
---@param made xperf.Table
---@param columns xperf.BoundColumn[]
---@return xperf.Table
local function filtered(section, made, columns)
  if section.percent_limit then
    local name = "overhead"
    for i = #columns, 1, -1 do
      if columns[i].format == "percent" and not columns[i].internal then name = columns[i].name end
    end
    local shares = compute.numbers_of(made, name)
    made = arrange.filtered(made, function(position) return (shares:value(position) or 0) >= section.percent_limit end)
  end
  return section.spec.filter and made:filter(section.spec.filter) or made
end

---Ties go by every column in turn, so that the order never depends on how the work was shared.
---@param section xperf.Section
---@return string[]
local function orderings_of(section)
  local orderings = lists.copy(section.orderings)
  for _, column in ipairs(section.columns) do
    if not column.key and not column.internal then orderings[#orderings + 1] = "-" .. column.name end
  end
  for _, column in ipairs(section.columns) do
    if column.key then orderings[#orderings + 1] = "+" .. column.name end
  end
  return orderings
end

---@param sums xperf.Sums
---@param shown xperf.QueryEvent[]
---@return string
local function title_of(sums, shown)
  local section, counts = sums.section, {}
  local cost = section.rows == "blocks" and "cycles" or section.spec.weigh_by == "weight1" and "weight" or "period"
  for i, event in ipairs(shown) do
    local total = sums.totals[event.number]
    counts[i] =
      ("%s: %s %s, %s %s"):format(event.name, units.whole(total.samples), section.rows, cost, units.whole(total.period))
  end
  local summary = table.concat(counts, "; ")
  return section.spec.title and ("%s (%s)"):format(section.spec.title, summary) or summary
end

---@param sums xperf.Sums
---@param sets xperf.EventSet[] One run.
---@param is_all boolean
---@return xperf.Table[]
local function tables_of_run(sums, sets, is_all)
  local section = sums.section
  local columns = rows.columns_for(section, sets[1])
  local kept = filtered(section, rows.compute(sums, sets, columns), columns)
  local totals = section.spec.totals
    and rows.totals(sums, sets, columns, arrange.filtered(kept, arrange.leaf_test(section, kept))) or nil
  if is_all and sums.is_read_once then sums:drop_cells() end
  local ordered = arrange.ordered(section, kept, orderings_of(section), #sets)
  local made = arrange.described(sums.numbering, section, ordered, columns)
  if section.graph then made = graphs.attach(sums, made) end

  local list = arrange.split(section, made, sets, totals, is_all)
  for number, tbl in ipairs(list) do
    local set = sets[number]
    local shown = set.across and { set[1] } or lists.copy(set)
    for other = #list + 1, #sets do shown[#shown + 1] = sets[other][1] end
    local total = sums.totals[set[1].number]
    tbl.title, tbl.sums = title_of(sums, shown), sums
    tbl.event = { name = set[1].name, number = set[1].number, samples = total.samples, period = total.period }
  end
  return list
end

---@param sums xperf.Sums
---@return xperf.Table[]
return function(sums)
  local runs, list = rows.runs_of(rows.event_sets(sums.section, { sums })), {}
  for _, sets in ipairs(runs) do lists.append(list, tables_of_run(sums, sets, not runs[2])) end
  return list
end
