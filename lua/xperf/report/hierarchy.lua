---Nests a table's rows: each value of the first key, under it each value of the second, and so on.
local cells = require("xperf.table.cells")
local grouping = require("xperf.report.grouping")
local rows = require("xperf.report.rows")

---@param grouped xperf.Grouping
---@param row table
---@param depth integer
---@return string
local function path_of(grouped, row, depth)
  local numbers = {}
  for index = 1, depth do numbers[index] = grouped:key_number(row[rows.GROUP], index) end
  return table.concat(numbers, " ")
end

---@param tbl xperf.ReportTable
---@param depth integer
---@param columns xperf.BoundColumn[]
---@param options xperf.TableOptions
---@return table[]
---@return xperf.Grouping
local function level(tbl, depth, columns, options)
  local whole = tbl.grouping
  if depth == #whole.keys then return tbl.rows, whole end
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
      return depth and ("  "):rep(depth - 1) .. cells.shown(by_depth[depth], row) or "total"
    end,
  })
end

---@param tbl xperf.ReportTable Changed in place; each row gets its `depth`, from 1.
---@param columns xperf.BoundColumn[]
---@param options xperf.TableOptions
return function(tbl, columns, options)
  local under, nested = {}, {}
  for depth = 1, #tbl.grouping.keys do
    local list, grouped = level(tbl, depth, columns, options)
    for _, row in ipairs(list) do
      local parent = path_of(grouped, row, depth - 1)
      row.depth, row.grouping, under[parent] = depth, grouped, under[parent] or {}
      table.insert(under[parent], row)
    end
  end
  local function descend(path)
    for _, row in ipairs(under[path] or {}) do
      nested[#nested + 1] = row
      descend(path_of(row.grouping, row, row.depth))
    end
  end
  descend("")
  tbl.rows = nested
  merge_key_columns(tbl)
end
