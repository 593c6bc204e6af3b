---`report -t`: perf's shape, for programs that split lines at a separator.
local cells = require("xperf.table.cells")
local lists = require("xperf.lists")
local text = require("xperf.core.text")

local separated = {}

---@param tbl xperf.TableKind
---@param column xperf.BoundColumn
---@param row table
---@return string
---@return string? lead What goes in front.
function separated.cell(tbl, column, row)
  column = column.by_depth and column.by_depth[row.depth] or column
  local value, key = row[column.name], tbl.grouping.keys[column.key]
  if value == nil then return "" end
  if key and key.mark then return text.inert(value), key.mark(tbl.key_glance(row, column)) end
  if key and key.perf_text then return text.inert(key.perf_text(value)) end
  if type(value) ~= "number" then return text.inert(tostring(value)) end
  if column.format == "percent" then return text.fixed(value, 2) .. "%" end
  if column.format == "count" then return ("%.0f"):format(value) end
  return column.digits and text.fixed(value, column.digits) or cells.exact(value) or ""
end

local FILTERS = { comm = "comms", dso = "dsos", sym = "symbols", symbol = "symbols" }

---@param options table<string, any>
---@return table<string, string> names By the option that gives only that name.
function separated.pinned(options)
  local pinned = {}
  for _, option in pairs(FILTERS) do
    local names = lists.unique(require("xperf.samples.input").names(options[option]) or {})
    pinned[option] = not names[2] and names[1] or nil
  end
  return pinned
end

---As in perf, a key that a filter pins to one name has no column, unless that would leave no key.
---@generic T: xperf.Column
---@param columns T[]
---@param pinned table<string, string>
---@param is_key fun(column: T): any
---@return T[]
function separated.shown_columns(columns, pinned, is_key)
  local all, unpinned, any_key = {}, {}, false
  for _, column in ipairs(columns --[[@as xperf.Column[] ]]) do
    if not column.hidden and not column.nested then
      local is_pinned = is_key(column) and pinned[FILTERS[column.name:lower()]]
      all[#all + 1], unpinned[#unpinned + 1] = column, not is_pinned and column or nil
      any_key = any_key or is_key(column) and not is_pinned
    end
  end
  return any_key and unpinned or all
end

---The events of a group share a field, with spaces between them. A separator inside a name becomes a dot.
---@param columns xperf.BoundColumn[]
---@param separator string
---@param output xperf.Sink
---@param text_of fun(column: any, row: table): string, string?
---@return fun(row: table)
function separated.line_writer(columns, separator, output, text_of)
  local writers, line = {}, require("string.buffer").new()
  for i, column in ipairs(columns) do
    local before = column.repeats and " " or i > 1 and separator or ""
    local number_of = column.measure and cells.remembering(column.name, function(row) return (text_of(column, row)) end)
    writers[i] = number_of and function(row) line:put(before, number_of(row)) end or function(row)
      local rest, lead = text_of(column, row)
      local is_number = type(row[column.name]) == "number" or not row[column.name] and not column.key
      line:put(before)
      if is_number then
        text.put_replacing(line, (lead or "") .. rest, separator, ".")
      else
        line:put(text.field((lead or "") .. rest, separator, "separated"))
      end
    end
  end
  return function(row)
    for i = 1, #writers do writers[i](row) end
    output:write_buffer(line:put("\n"))
  end
end

---@param columns xperf.BoundColumn[]
---@param separator string
---@param output xperf.Sink
function separated.write_titles(columns, separator, output)
  local titled = {}
  for _, column in ipairs(columns) do titled[#titled + 1] = not column.repeats and column or nil end
  output:write("# ")
  separated.line_writer(titled, separator, output, function(column)
    return text.inert(column.measure and column.measure.title or column.title or column.name)
  end)({})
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
  local separator = report.options.field_separator
  local pinned = separated.pinned(report.options)
  for _, name in ipairs(report.options.rows_only and {} or { "comm", "dso", "symbol" }) do
    if pinned[FILTERS[name]] then output:write(("# %s: %s\n"):format(name, text.inert(pinned[FILTERS[name]]))) end
  end
  for _, tbl in ipairs(tables) do
    local columns = separated.shown_columns(tbl.columns, pinned, function(column) return column.key end)
    local tally, is_nested = tbl.tallies[1], tbl.grouping.section.spec.hierarchy
    if not report.options.rows_only then
      output:write(("# Samples: %.0f of event '%s'\n# Event count (approx.): %.0f\n#\n"):format(
        tally.samples, text.inert(tbl.name), tally.period))
      separated.write_titles(columns, separator, output)
    end
    local row_at = tbl.sheet:reader()
    local write_line = separated.line_writer(columns, separator, output, function(column, row)
      return separated.cell(tbl, column, row)
    end)
    for position = 1, tbl.sheet.count do
      if is_nested then output:write(("   "):rep(row_at(position).depth - 1)) end
      write_line(row_at(position))
      if tbl.detail then tbl.detail(row_at(position), output) end
    end
    output:write("\n")
  end
end

return separated
