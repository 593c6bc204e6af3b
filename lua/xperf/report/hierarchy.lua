---Nests a table's rows: each value of the first key, under it each value of the second, and so on.
local cells = require("xperf.table.cells")
local grouping = require("xperf.report.grouping")
local order = require("xperf.table.order")
local rows = require("xperf.report.rows")
local sheet = require("xperf.table.sheet")

---@param tbl xperf.ReportTable
---@param depth integer
---@param columns xperf.BoundColumn[]
---@param options xperf.TableOptions
---@return xperf.Sheet
---@return xperf.Grouping
local function level(tbl, depth, columns, options)
  local whole = tbl.grouping
  if depth == #whole.keys then return tbl.sheet, whole end
  local keys = { unpack(whole.keys, 1, depth) }
  local grouped = grouping.new(whole.numbering, whole.section, { keys = keys, relative = options.relative })
  if tbl.stacks and whole.section.children then require("xperf.report.stacks").new(grouped, tbl.stacks.options) end
  local counterpart, tallies, own_columns = {}, {}, {}
  for i, tally in ipairs(whole.tallies) do counterpart[tally] = grouped.tallies[i] end
  for i, tally in ipairs(tbl.tallies) do tallies[i] = counterpart[tally] end
  for i, column in ipairs(columns) do
    own_columns[i] = setmetatable({ tally = counterpart[column.tally] }, { __index = column })
  end
  return rows.compute(grouped, tallies, own_columns, options), grouped
end

---For people the keys share one indented column.
---@param tbl xperf.ReportTable
local function merge_key_columns(tbl)
  local by_depth, titles = {}, {}
  for _, column in ipairs(tbl.columns) do
    if column.key then by_depth[column.key], titles[column.key], column.hidden = column, column.title, true end
  end
  table.insert(tbl.columns, {
    name = "depth", title = table.concat(titles, " / "), format = "text",
    render = function(depth, row)
      if not depth then return "total" end
      local rest, lead = cells.pieces(by_depth[depth], row)
      return rest, ("  "):rep(depth - 1) .. lead
    end,
  })
end

---@param tbl xperf.ReportTable Changed in place; each row gets its `depth`, from 1, and its `grouping`.
---@param columns xperf.BoundColumn[]
---@param options xperf.TableOptions
return function(tbl, columns, options)
  local levels, parents, above, positions_above = {}, {}, tbl.grouping, {}
  for depth = 1, #tbl.grouping.keys do
    local made, grouped = level(tbl, depth, columns, options)
    local groups, depths, groupings, positions = made.columns[rows.GROUP], made:blank(), made:blank(), {}
    local before, has_below = #parents, depth < #tbl.grouping.keys
    for i = 1, made.count do
      parents[before + i] = depth == 1 and 0 or positions_above[above:enclosing(grouped, groups[i])] or false
      depths[i], groupings[i] = depth, grouped
      if has_below then positions[groups[i]] = before + i end
    end
    made:put("depth", depths)
    made:put("grouping", groupings)
    levels[depth], above, positions_above = made, grouped, positions
  end
  tbl.sheet = sheet.joined(levels):picked(order.nested(parents))
  merge_key_columns(tbl)
end
