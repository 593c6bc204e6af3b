---The text of single cells.
local new_table = require("table.new")
local text = require("xperf.core.text")
local units = require("xperf.units")

local cells = {}

local REASON = { name = "reason", title = "", render = function(reason) return reason or "" end }

---Every digit that a program needs to get the number back; nothing for nan and inf.
---@param value number
---@return string?
function cells.exact(value)
  if value - value ~= 0 then return nil end
  return text.number(value, "exact")
end

---Whether this is an integer beyond 2^53, which prints as its decimal digits.
---@param value any
---@return boolean
function cells.is_exact_integer(value)
  return type(value) == "cdata" and require("xperf.core.exact").is_integer(value)
end

local STYLES = { text = "exact", id = "exact" }

cells.formats = require("xperf.table.columns").FORMATS

---@param column xperf.Column
---@param value any
---@return string
local function formatted(column, value)
  if value == nil or value ~= value then return "-" end
  if type(value) ~= "number" then
    return column.format == "count" and units.grouped(tostring(value)) or text.inert(tostring(value))
  end
  local style = STYLES[column.format] or column.format or "number" --[[@as xperf.NumberStyle]]
  local digits = text.number(value, style, column.digits)
  return (column.signed and value > 0 and "+" or "") .. digits .. (column.suffix or "")
end

---A cell for people, as inert text. It comes in two pieces, which spares making a string for each row.
---@param column xperf.Column
---@param row table
---@return string
---@return string lead What goes in front.
function cells.pieces(column, row)
  local value = row[column.name]
  if column.render then
    local rendered, lead = column.render(value, row)
    if rendered then return text.inert(tostring(rendered)), lead or "" end
  end
  for _, name in ipairs(column.shown_as or {}) do
    if row[name] ~= nil then return formatted(column, row[name]), "" end
  end
  return formatted(column, value), ""
end

---@param column xperf.Column
---@param row table
---@return string
function cells.shown(column, row)
  local rest, lead = cells.pieces(column, row)
  return lead == "" and rest or lead .. rest
end

---Neighbouring rows often have the same value, whose text is then made once.
---@param name string The column that decides the text.
---@param text_of fun(row: table): string
---@return fun(row: table): string
function cells.remembering(name, text_of)
  local last, shown
  return function(row)
    local value = row[name]
    if not shown or not rawequal(value, last) then last, shown = value, text_of(row) end
    return shown
  end
end

---`shown` and escaped, for one column of many rows.
---@param column xperf.Column
---@param escape fun(shown: string): string
---@return fun(row: table): string
function cells.shower(column, escape)
  local function show(row) return escape(cells.shown(column, row)) end
  return column.render and show or cells.remembering(column.name, show)
end

---@param column xperf.Column
---@param count integer With `row_at`, a table's rows as `sheet.read` gives them.
---@param row_at fun(position: integer): table
---@return boolean
function cells.is_numeric(column, count, row_at)
  if column.format then return column.format ~= "text" end
  return count > 0 and type(row_at(1)[column.name]) == "number"
end

---@param count integer
---@param row_at fun(position: integer): table
---@return boolean
function cells.has_reasons(count, row_at)
  for position = 1, count do
    if row_at(position).reason then return true end
  end
  return false
end

---The columns that people see, with one for reasons if any row has one.
---@param all xperf.Column[]
---@param count integer
---@param row_at fun(position: integer): table
---@return xperf.Column[]
function cells.visible_columns(all, count, row_at)
  local columns = new_table(#all + 1, 0)
  for _, column in ipairs(all) do
    if not column.hidden and not column.nested then columns[#columns + 1] = column end
  end
  columns[#columns + 1] = cells.has_reasons(count, row_at) and REASON or nil
  return columns
end

return cells
