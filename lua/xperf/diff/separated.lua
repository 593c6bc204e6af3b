---`diff -t`: perf's shape, for programs that split lines at a separator.
local separated = require("xperf.report.separated")
local text = require("xperf.core.text")

---As in perf, a recording that lacks the row has empty fields, and a result that needs the baseline's is N/A.
---@param tbl xperf.DiffTable
---@param column xperf.DiffColumn
---@param row table
---@param keeps_gone boolean
---@return string
---@return string? lead
local function cell(tbl, column, row, keeps_gone)
  local pair, value = tbl.pair_of(row), row[column.name]
  local file = column.file or pair.first
  if column.source then
    if not pair[file] then return "" end
    return separated.cell(tbl.sides[file].family, column.source, pair[file])
  end
  if not pair[file] and not keeps_gone and column.name ~= "period_0" then return "" end
  if value == nil or not pair[1] and column.is_result and column.name:find("^wdiff") then return "N/A" end
  return column.perf_format and column.perf_format:format(value) or value
end

---@param tbl xperf.DiffTable
---@param output xperf.Sink
local function write_heading(tbl, output)
  output:write(("# Event '%s'\n#\n"):format(text.inert(tbl.name)))
  if not tbl.sides[3] then return end
  output:write("# Data files:\n")
  for file, side in ipairs(tbl.sides) do
    output:write(("#  [%d] %s %s\n"):format(file - 1, text.inert(side.name), file == 1 and "(Baseline)" or ""))
  end
  output:write("#\n")
end

---@param tables xperf.DiffTable[]
---@param output xperf.Sink
---@param diff xperf.Diff
return function(tables, output, diff)
  local separator, keeps_gone = diff.options.field_separator, diff.method.shows == "cost"
  local pinned = separated.pinned(diff.options)
  for i, tbl in ipairs(tables) do
    local shown = separated.shown_columns(tbl.columns, pinned, function(column)
      return column.source and column.source.key
    end)
    if i > 1 then output:write("\n") end
    if not diff.options.quiet then
      write_heading(tbl, output)
      separated.write_titles(shown, separator, output)
    end
    local row_at = tbl.sheet:reader()
    local write_line = separated.line_writer(shown, separator, output, function(column, row)
      return cell(tbl, column, row, keeps_gone)
    end)
    for position = 1, tbl.sheet.count do write_line(row_at(position)) end
  end
end
