---What a format writes to. The format says what goes around the cells, and the engine does the work for each row.
local guard = require("xperf.module.guard")
local lists = require("xperf.lists")
local reading = require("xperf.table.reading")
local render = require("xperf.core.render")
local sink = require("xperf.core.sink")
local tables = require("xperf.table")
local text = require("xperf.core.text")
local vector = require("xperf.core.vector")

local output = {}

---What a format's `write` gets as `out`.
---@class xperf.Output
---@field columns? integer The terminal's width, if a person is reading.
---@field colour boolean Whether escape codes for colour are wanted.
---@field buffer any Internal. For the engine's writers.
---@field package sink xperf.Sink
local Output = {}

---How `out:rows` writes each row.
---@class xperf.RowPattern
---@field columns? (string|xperf.PatternField)[] By default all that are not nested, or with `shown` those that people
---  see.
---@field escape? xperf.Escape What keeps text from meaning something else. By default `inert`.
---@field shown? boolean Cells are as people see them. Otherwise numbers have every digit.
---@field separator? string Goes between fields; by default a tab.
---@field start? string Goes before each row.
---@field finish? string Goes after each row; by default a line end.
---@field between? string Goes between rows.
---@field missing? string Stands for a missing value. By default nothing, or `null` in JSON, or `-` with `shown`.
---@field details? boolean The table's `detail` follows each row.

---One field of a row pattern.
---@class xperf.PatternField
---@field name? string Its column. A field with none stays empty.
---@field before? string Goes in front of it.
---@field separator? string In place of the pattern's, between the field before and this one.
---@field optional? boolean Where it has no value it is left out, with `before` and the separator.
---@field shown? boolean In place of the pattern's.
---@field digits? integer Unless it is shown: a number has this many decimals.
---@field suffix? string Unless it is shown: goes after a number.
---@field lead? string Unless it is shown: a column whose text goes in front.

local PATTERN_KEYS =
  lists.set({ "columns", "escape", "shown", "separator", "start", "finish", "between", "missing", "details" })
local FIELD_KEYS = lists.set({ "name", "before", "separator", "optional", "shown", "digits", "suffix", "lead" })
local ALIGNED_KEYS = lists.set({ "headings", "details" })
local STYLES = { text = "exact", id = "exact" }
local GAP, NARROWEST, WIDEST_PADDING = 2, 12, 80

local metatable = { __index = function(_, name)
  return Output[name] or name ~= "columns" and guard.unknown("method of an output", name, Output) or nil
end }

---@param destination xperf.Sink
---@return xperf.Output
function output.over(destination)
  return setmetatable({
    sink = destination, buffer = destination.buffer, columns = destination.columns, colour = destination.colour,
  }, metatable)
end

---@param write fun(out: xperf.Output)
---@return string # What it wrote.
function output.capture(write)
  local memory = sink.memory()
  write(output.over(memory))
  return memory:contents()
end

---Writes text and numbers as they are. Pass names through `xperf.escape` or `xperf.shown` first.
---@param ... string|number
function Output:write(...)
  for i = 1, select("#", ...) do
    local piece = select(i, ...)
    if type(piece) == "number" then
      piece = text.number(piece, "exact")
    elseif type(piece) == "cdata" then
      piece = tostring(piece)
    elseif type(piece) ~= "string" then
      error(("write takes text and numbers, but argument %d is %s"):format(i, tostring(piece)), 0)
    end
    self.sink:write(piece)
  end
end

---Sends on what has been written.
function Output:flush()
  self.sink:flush()
end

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
    vector = tbl:vector(name), style = STYLES[column.format] or column.format or "number", digits = column.digits,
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
local function shown_field(tbl, name, missing)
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
local function pattern_field(tbl, entry, pattern)
  local is_shown = entry.name ~= nil and (entry.shown or entry.shown == nil and pattern.shown)
  local missing = pattern.missing or is_shown and "-" or pattern.escape == "json" and "null" or ""
  local field
  if entry.name == "reason" and not tbl.vectors.reason then
    field = exact_field(tbl, {}, is_shown and "" or missing) -- any table may be asked for its reasons
  elseif is_shown then
    field = shown_field(tbl, entry.name, missing)
  else
    field = exact_field(tbl, entry, missing)
  end
  field.separator, field.before = entry.separator or pattern.separator or "\t", entry.before
  field.is_optional, field.is_for_people = entry.optional, is_shown
  return field
end

---@param tbl xperf.Table
---@param pattern xperf.RowPattern
---@return (string|xperf.PatternField)[]
local function fields_named_by(tbl, pattern)
  if pattern.columns then return pattern.columns end
  local names = {}
  for _, column in ipairs(pattern.shown and tbl:shown_columns() or tbl.columns) do
    if not column.nested then names[#names + 1] = column.name end
  end
  return names
end

---@param self xperf.Output
---@param tbl xperf.Table
---@param print_rows xperf.RowPrinter
---@param with_details? boolean
local function print_all(self, tbl, print_rows, with_details)
  if not (with_details and tbl.detail) then return print_rows(1, tbl.count) end
  local row_at, detail = reading.checked_rows(tbl, true), guard.located(assert(tbl.detail))
  for position = 1, tbl.count do
    print_rows(position, position)
    detail(row_at(position), self)
  end
end

---@param self xperf.Output
---@param tbl xperf.Table
---@param entries (string|xperf.PatternField)[]
---@param pattern xperf.RowPattern
local function write_rows(self, tbl, entries, pattern)
  local fields = {}
  for i, entry in ipairs(entries) do
    if type(entry) == "string" then entry = { name = entry } else guard.keys(entry, FIELD_KEYS, "key of a field") end
    fields[i] = pattern_field(tbl, entry --[[@as xperf.PatternField]], pattern)
  end
  local print_rows = render.fields(fields):printer(self.sink, {
    escape = pattern.escape or "inert", separator = pattern.separator or "\t",
    start = pattern.start or "", finish = pattern.finish or "\n", between = pattern.between or "",
  })
  print_all(self, tbl, print_rows, pattern.details)
end

---@param tbl any
---@param pattern? xperf.RowPattern
---@return xperf.RowPattern
local function checked_pattern(tbl, pattern)
  if not tables.is(tbl) then error("this needs one of the document's tables", 0) end
  pattern = pattern or {}
  guard.keys(pattern, PATTERN_KEYS, "key of a row pattern")
  if pattern.escape and not text.ESCAPES[pattern.escape] then guard.unknown("escape", pattern.escape, text.ESCAPES) end
  return pattern
end

---Writes each of a table's rows by a pattern.
---@param tbl xperf.Table
---@param pattern? xperf.RowPattern
function Output:rows(tbl, pattern)
  pattern = checked_pattern(tbl, pattern)
  write_rows(self, tbl, fields_named_by(tbl, pattern), pattern)
end

---@param tbl xperf.Table
---@return xperf.Table? # One row, with the same columns.
function output.totals_of(tbl)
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

---Writes a table's totals as `rows` writes a row, if it has any.
---@param tbl xperf.Table
---@param pattern? xperf.RowPattern
function Output:totals(tbl, pattern)
  pattern = checked_pattern(tbl, pattern)
  local totals = output.totals_of(tbl)
  if totals then write_rows(self, totals, fields_named_by(tbl, pattern), pattern) end
end

---Narrows the widest columns of text until the table fits.
---@param shown xperf.ShownColumn[]
---@param widths integer[] Changed in place.
---@param available integer
function output.narrow(shown, widths, available)
  local total = GAP * (#widths - 1)
  for i, width in ipairs(widths) do
    widths[i] = math.min(width, math.max(available, NARROWEST))
    total = total + widths[i]
  end
  for _ = available, total - 1 do
    local widest, widest_score = nil, 0
    for i, column in ipairs(shown) do
      -- A column that knows how to shorten its names holds the subject of the table, and keeps more.
      local score = column.numeric and 0 or widths[i] * (column.shorten and 1 or 2)
      if widths[i] > NARROWEST and score > widest_score then widest, widest_score = i, score end
    end
    if not widest then return end
    widths[widest] = widths[widest] - 1
  end
end

---@param tbl xperf.Table
---@param shown xperf.ShownColumn[]
---@return xperf.Field[]
local function aligned_fields(tbl, shown)
  local fields = {}
  for i, column in ipairs(shown) do
    fields[i] = shown_field(tbl, column.name, "-")
    fields[i].is_right_aligned, fields[i].is_share = column.numeric, column.format == "percent"
  end
  return fields
end

---@param field xperf.Field
---@param count integer
---@param width integer
---@param shorten fun(text: string, width: integer): string
---@return xperf.Field # With shorter text for the cells that are too wide.
local function shortened(field, count, width, shorten)
  local cells, texts = render.fields({ field }), {}
  for position = 1, count do
    local cell = cells:cell(1, position)
    texts[position] = text.width(cell) > width and shorten(cell, width) or nil
  end
  return { vector = vector.of_values(texts, count), otherwise = field, style = "exact" }
end

---@param self xperf.Output
---@param shown xperf.ShownColumn[]
---@param widths integer[]
local function write_headings(self, shown, widths)
  local fields = {}
  for i, column in ipairs(shown) do
    fields[i] = { style = "exact", missing = column.title, is_right_aligned = column.numeric }
  end
  render.fields(fields):aligned_printer(self.sink, widths, GAP, true)(1, 1)
end

---Writes a table as people read it: headings, rows in aligned columns with their details, and totals. On a terminal it
---has colour and is made to fit.
---@param tbl xperf.Table
---@param options? {headings: boolean?, details: boolean?} Both are true unless they are false.
function Output:aligned(tbl, options)
  checked_pattern(tbl)
  options = options or {}
  guard.keys(options, ALIGNED_KEYS, "option of aligned")
  local shown, totals = tbl:shown_columns(), output.totals_of(tbl)
  local fields = aligned_fields(tbl, shown)
  local body, last_row = render.fields(fields), totals and render.fields(aligned_fields(totals, shown))
  local widest, widths = {}, {}
  for i, column in ipairs(shown) do
    local title_width = text.width(text.inert(column.title))
    widest[i] = math.max(title_width, body:width(i, tbl.count), last_row and last_row:width(i, 1) or 0)
    widths[i] = self.columns and widest[i] or math.min(widest[i], WIDEST_PADDING)
  end
  if self.columns then
    output.narrow(shown, widths, self.columns)
    for i, column in ipairs(shown) do
      if column.shorten and widths[i] < widest[i] then
        fields[i] = shortened(fields[i], tbl.count, widths[i], column.shorten)
      end
    end
    body = render.fields(fields)
  end
  if options.headings ~= false then write_headings(self, shown, widths) end
  print_all(self, tbl, body:aligned_printer(self.sink, widths, GAP), options.details ~= false)
  if last_row then last_row:aligned_printer(self.sink, widths, GAP)(1, 1) end
end

---@param tbl xperf.Table
---@param name string
---@return string[] # A column's cells as people see them.
function output.cells(tbl, name)
  local cells, texts = render.fields({ shown_field(tbl, name, "-") }), {}
  for position = 1, tbl.count do texts[position] = cells:cell(1, position) end
  return texts
end

return output
