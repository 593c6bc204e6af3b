---Tells the engine how to write the cells of a table's columns: for people, or for programs.
local guard = require("xperf.module.guard")
local reading = require("xperf.table.reading")
local render = require("xperf.core.render")
local tables = require("xperf.table")
local text = require("xperf.core.text")
local vector = require("xperf.core.vector")

local fields = {}

---@param tbl xperf.Table
---@param column xperf.Column
---@return xperf.Vector # What `render` gives for each row.
local function rendered(tbl, column)
  local row_at, values, texts = reading.checked_rows(tbl, true), tbl:vector(column.name), {}
  local render_cell = guard.located(assert(column.render))
  for position = 1, tbl.count do
    local cell, lead = render_cell(values:label(position), row_at(position))
    texts[position] = cell and (lead or "") .. tostring(cell) or nil
  end
  return vector.of_values(texts, tbl.count)
end

---A column's own values, as people see them.
---@param tbl xperf.Table
---@param name string
---@param lead? xperf.Field
---@return xperf.Field
local function formatted_field(tbl, name, lead)
  local column = tbl:column(name)
  return {
    vector = tbl:vector(name), style = text.style_of(column.format), digits = column.digits,
    is_signed = column.signed, suffix = column.suffix, lead = lead,
  }
end

---Lists where a column's text may come from, first choice first.
---@param choices xperf.Field[]
---@param tbl xperf.Table
---@param name string
---@param outer_lead? xperf.Field That of the column which this one stands in for.
local function add_choices(choices, tbl, name, outer_lead)
  local column = tbl:column(name)
  if column.render then
    table.insert(choices, { vector = rendered(tbl, column), style = "exact", lead = outer_lead })
  end
  local lead = column.lead and formatted_field(tbl, column.lead, outer_lead) or outer_lead
  for _, other in ipairs(column.shown_as or {}) do
    if other ~= name then add_choices(choices, tbl, other, lead) end
  end
  table.insert(choices, formatted_field(tbl, name, lead))
end

---@param tbl xperf.Table
---@param name string
---@param missing string
---@return xperf.Field
function fields.shown(tbl, name, missing)
  local choices = {}
  add_choices(choices, tbl, name)
  for i, choice in ipairs(choices) do choice.otherwise = choices[i + 1] end
  choices[#choices].missing = tbl:column(name).missing or missing
  return choices[1]
end

---A column's values, as programs get them.
---@param tbl xperf.Table
---@param entry xperf.PatternField
---@param missing string
---@return xperf.Field
local function exact_field(tbl, entry, missing)
  return {
    vector = entry.name and tbl:vector(entry.name), missing = missing,
    style = entry.digits and "fixed" or "exact", digits = entry.digits, suffix = entry.suffix,
    lead = entry.lead and formatted_field(tbl, entry.lead),
  }
end

---@param tbl xperf.Table
---@param entry xperf.PatternField
---@param pattern xperf.RowPattern
---@return xperf.Field
function fields.of_pattern(tbl, entry, pattern)
  local is_shown = entry.name ~= nil and (entry.shown or entry.shown == nil and pattern.shown)
  local missing = pattern.missing or is_shown and "-" or pattern.escape == "json" and "null" or ""
  local field
  if entry.name == "reason" and not tbl.vectors.reason then
    field = exact_field(tbl, {}, is_shown and "" or missing) -- any table may be asked for its reasons
  elseif is_shown then
    field = fields.shown(tbl, entry.name, missing)
  else
    field = exact_field(tbl, entry, missing)
  end
  field.separator, field.before = entry.separator or pattern.separator or "\t", entry.before
  field.is_optional, field.is_for_people = entry.optional, is_shown
  return field
end

---@param tbl xperf.Table
---@return xperf.Table? # One row, with the same columns.
function fields.totals_of(tbl)
  if not tbl.totals then return nil end
  local entries = {}
  for i, column in ipairs(tbl.all_columns) do
    entries[i] = { column, vector.of_values({ tbl.totals[column.name] }, 1) }
    if column == reading.GIVEN then entries[i][2] = vector.of_values({ tbl.totals }, 1) end
  end
  if not tbl.vectors.reason then
    table.insert(entries, { { name = "reason" }, vector.of_values({ tbl.totals.reason }, 1) })
  end
  return tables.of_vectors(1, entries)
end

---@param tbl xperf.Table
---@param name string
---@return string[] # A column's cells as people see them.
function fields.cells(tbl, name)
  local cells, texts = render.fields({ fields.shown(tbl, name, "-") }), {}
  for position = 1, tbl.count do texts[position] = cells:cell(1, position) end
  return texts
end

return fields
