-- What `perf report -t` and `perf diff -t` print, for programs that split lines at a separator.
local xperf = require("xperf")

---@param document xperf.Document
---@return table<string, string> # For each filter that gives only one name, that name.
local function pinned_names(document)
  local pinned = {}
  for filter, names in pairs(document.filters or {}) do
    pinned[filter] = names[1]
    for _, name in ipairs(names) do
      if name ~= names[1] then pinned[filter] = nil end
    end
  end
  return pinned
end

---As in perf, a key that a filter pins to one name has no field, unless that would leave no key.
---@param t xperf.Table
---@param pinned table<string, string>
---@return xperf.Column[]
local function shown_columns(t, pinned)
  local all, unpinned, any_key = {}, {}, false
  for _, column in ipairs(t.columns) do
    if not column.hidden and not column.nested then
      table.insert(all, column)
      if not pinned[column.filter] then
        table.insert(unpinned, column)
        if column.is_key then any_key = true end
      end
    end
  end
  return any_key and unpinned or all
end

---@param columns xperf.Column[]
---@param separator string
---@param out xperf.Output
local function write_titles(columns, separator, out)
  local titles = {}
  for _, column in ipairs(columns) do
    local title = column.plain_title or column.title or column.name
    if not column.repeats then table.insert(titles, xperf.escape(title, "separated", separator)) end
  end
  out:write("# ", table.concat(titles, separator), "\n")
end

---The events of a group share a field, with spaces between them.
---@param column xperf.Column
---@return xperf.PatternField
local function field_of(column)
  local field = { name = column.name, digits = column.digits, lead = column.lead }
  if column.repeats then field.separator = " " end
  if column.format == "percent" then field.digits, field.suffix = 2, "%" end
  if column.format == "count" then field.digits = 0 end
  return field
end

---@param t xperf.Table
---@param columns xperf.Column[]
---@param separator string
---@param out xperf.Output
local function write_costs(t, columns, separator, out)
  local fields, is_nested = {}, false
  for i, column in ipairs(columns) do
    local holds_levels = column.name == "depth" and column.shown_as ~= nil
    fields[i] = holds_levels and { name = "depth", shown = true } or field_of(column)
    is_nested = is_nested or holds_levels
  end
  if is_nested then
    t = t:add({ name = "level indent", from = "depth", map = function(depth) return ("   "):rep(depth - 1) end })
    fields[1].separator = ""
    table.insert(fields, 1, { name = "level indent" })
  end
  out:rows(t, { columns = fields, escape = "separated", separator = separator, missing = "", details = true })
end

---As in perf, a recording that lacks the row has empty fields, and a result that needs the baseline's is N/A.
---@param row table
---@param column xperf.Column One that a comparison has for one of its sides.
---@return string
local function result_text(row, column)
  local function has(side) return row["samples_" .. side - 1] + row["period_" .. side - 1] > 0 end
  local value, is_by_cost = row[column.name], row.verdict ~= nil
  if not has(column.side) and not is_by_cost and column.name ~= "period_0" then return "" end
  if value == nil or column.needs_baseline and not has(1) then return "N/A" end
  return column.perf_format and column.perf_format:format(value) or value
end

---@param t xperf.Table
---@param column xperf.Column
---@param separator string
---@return fun(row: table, position: integer): string
local function change_writer(t, column, separator)
  if column.side and not column.mirrors then return function(row) return result_text(row, column) end end
  if column.name == "depth" and column.shown_as then
    local by_depth = {}
    for _, name in ipairs(column.shown_as) do table.insert(by_depth, 1, change_writer(t, t:column(name), separator)) end
    return function(row, position) return by_depth[row.depth](row, position) end
  end
  local field, leads = field_of(column), column.lead and t:values(column.lead) or {}
  return function(row, position)
    local value = row[column.name]
    if value == nil then return "" end
    if type(value) == "number" and field.digits then
      return ("%." .. field.digits .. "f"):format(value) .. (field.suffix or "")
    end
    return xperf.escape(leads[position] and leads[position] .. value or value, "separated", separator)
  end
end

---@param t xperf.Table A comparison.
---@param columns xperf.Column[]
---@param separator string
---@param out xperf.Output
local function write_changes(t, columns, separator, out)
  local writers, texts = {}, {}
  for i, column in ipairs(columns) do writers[i] = change_writer(t, column, separator) end
  for position, row in ipairs(t:rows()) do
    for i = 1, #writers do texts[i] = writers[i](row, position) end
    out:write(table.concat(texts, separator), "\n")
  end
end

---@param t xperf.Table
---@param out xperf.Output
local function write_heading(t, out)
  if not t.sides then
    local heading = "# Samples: %.0f of event '%s'\n# Event count (approx.): %.0f\n#\n"
    return t.event and out:write(heading:format(t.event.samples, xperf.shown(t.name), t.event.period))
  end
  out:write(("# Event '%s'\n#\n"):format(xperf.shown(t.name)))
  if not t.sides[3] then return end
  out:write("# Data files:\n")
  for i, name in ipairs(t.sides) do
    out:write(("#  [%d] %s %s\n"):format(i - 1, xperf.shown(name), i == 1 and "(Baseline)" or ""))
  end
  out:write("#\n")
end

return xperf.format {
  about = "perf's unaligned fields, which -t chooses; by default with commas between them",
  like_perf = true,
  shows_details = true,
  write = function(document, out)
    local separator, pinned, first = document.separator or ",", pinned_names(document), document.tables[1]
    local has_headings = not document.rows_only
    out:write(document.preamble or "")
    for _, name in ipairs(has_headings and not (first and first.sides) and { "comm", "dso", "symbol" } or {}) do
      if pinned[name .. "s"] then out:write(("# %s: %s\n"):format(name, xperf.shown(pinned[name .. "s"]))) end
    end
    for i, t in ipairs(document.tables) do
      local columns = shown_columns(t, pinned)
      if i > 1 and t.sides then out:write("\n") end
      if has_headings then
        write_heading(t, out)
        write_titles(columns, separator, out)
      end
      if t.sides then
        write_changes(t, columns, separator, out)
      else
        write_costs(t, columns, separator, out)
        out:write("\n")
      end
    end
  end,
}
