---`report -t`: perf's shape, for programs that split lines at a separator.
local cells = require("xperf.table.cells")
local text = require("xperf.core.text")

local separated = {}

---perf sizes its Command column by the threads' last names, and cuts earlier, longer names to fit even
---with -t. Programs that join the two tools' output need the same text, so this section measures the same.
---@return xperf.Section
function separated.last_names()
  local section = require("xperf.report.section").bind({ columns = {}, places = {} }, {})
  section.keys[1] = { name = "", title = "", from = "thread", value = function(thread) return #thread.comm end }
  return section
end

---@param report xperf.Report
---@return integer[] widths By tally.
local function command_widths(report)
  local numbering = require("xperf.report.numbering").new(report.profile)
  local grouped, widths = require("xperf.report.grouping").new(numbering, report.last_names, {}), {}
  local lengths = numbering:values(grouped.keys[1])
  for i, tally in ipairs(grouped.tallies) do
    widths[i] = #"Command"
    for _, group in ipairs(tally.groups) do widths[i] = math.max(widths[i], lengths[grouped:key_number(group, 1)]) end
  end
  return widths
end

---@param tbl xperf.ReportTable
---@param column xperf.BoundColumn
---@param row table
---@param command_width integer
---@return string
function separated.cell(tbl, column, row, command_width)
  local value, key = row[column.name], tbl.grouping.keys[column.key]
  if value == nil then return "" end
  if key and key.mark then return key.mark(tbl.key_value(row, column)) .. text.inert(value) end
  if key and key.from == "comm" and not key.value then value = value:sub(1, command_width) end
  if type(value) ~= "number" then return text.inert(tostring(value)) end
  if key and key.perf_format then return key.perf_format:format(value) end
  if column.format == "percent" then return text.fixed(value, 2) .. "%" end
  if column.format == "count" then return ("%.0f"):format(value) end
  return column.digits and text.fixed(value, column.digits) or cells.exact(value) or ""
end

---The events of a group share a field, with spaces between them. A separator inside a name becomes a dot.
---@param columns xperf.BoundColumn[]
---@param separator string
---@param text_of fun(column: xperf.BoundColumn): string?
---@return string
function separated.line(columns, separator, text_of)
  local fields, pattern = {}, separator:gsub("%p", "%%%0")
  for _, column in ipairs(columns) do
    local field = text_of(column)
    if field and column.repeats then
      fields[#fields] = fields[#fields] .. " " .. field
    elseif field then
      fields[#fields + 1] = not column.measure and field:find(separator, 1, true) and field:gsub(pattern, ".") or field
    end
  end
  return table.concat(fields, separator) .. "\n"
end

---@param column xperf.BoundColumn
---@return string?
local function title_of(column)
  if column.repeats then return nil end
  return text.inert(column.measure and column.measure.title or column.title or column.name)
end

---@param options table<string, any> Of a command that was given -t.
function separated.check(options)
  local fail = require("xperf.fail")
  if options.format ~= "text" then fail("-t is for text; leave it out with --format %s", options.format) end
  if options.field_separator:find("^%.?$") then fail("-t needs a separator other than '.'") end
end

---@param report xperf.Report
---@param tables xperf.ReportTable[]
---@param output xperf.Sink
function separated.write(report, tables, output)
  local separator, widths = report.options.field_separator, command_widths(report)
  for _, tbl in ipairs(tables) do
    local columns, tally, width = {}, tbl.tallies[1], 0
    for _, shown in ipairs(tbl.tallies) do width = math.max(width, widths[shown.index]) end
    for _, column in ipairs(tbl.columns) do
      if not column.nested and not column.hidden then columns[#columns + 1] = column end
    end
    if not report.options.rows_only then
      output:write(("# Samples: %.0f of event '%s'\n# Event count (approx.): %.0f\n#\n# "):format(
        tally.samples, text.inert(tbl.name), tally.period) .. separated.line(columns, separator, title_of))
    end
    for _, row in ipairs(tbl.rows) do
      output:write(separated.line(columns, separator, function(column)
        return separated.cell(tbl, column, row, width)
      end))
      if tbl.detail then tbl.detail(row, output) end
    end
    output:write("\n")
  end
end

return separated
