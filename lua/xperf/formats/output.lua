---What a format writes to. The format says what goes around the cells, and the engine does the work for each row.
local guard = require("xperf.module.guard")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local reading = require("xperf.table.reading")
local sink = require("xperf.core.sink")
local tables = require("xperf.table")
local text = require("xperf.core.text")

-- Formats that write their own lines, as `stat`'s do, start a fifth sooner without these.
local aligned = maps.on_first_use(function() return require("xperf.formats.aligned") end)
local fields = maps.on_first_use(function() return require("xperf.formats.fields") end)
local render = maps.on_first_use(function() return require("xperf.core.render") end)

local output = {}

---What a format's `write` gets as `out`.
---@class xperf.Output
---@field columns? integer The terminal's width, if a person is reading.
---@field colour boolean Whether escape codes for colour are wanted.
---@field buffer any Internal. For the engine's writers.
---@field package sink xperf.Sink
---@field package prepared table What was made ready for the latest table, which its sibling parts can use.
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

local metatable = { __index = function(_, name)
  return Output[name] or name ~= "columns" and guard.unknown("method of an output", name, Output) or nil
end }

---@param destination xperf.Sink
---@return xperf.Output
function output.over(destination)
  return setmetatable({
    sink = destination, buffer = destination.buffer, columns = destination.columns, colour = destination.colour,
    prepared = {},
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

---@param a any
---@param b any
---@return boolean # Whether they are equal, or are tables with equal contents.
local function are_alike(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then return a == b end
  for key, value in pairs(a) do
    if value ~= b[key] and not are_alike(value, b[key]) then return false end
  end
  for key in pairs(b) do
    if a[key] == nil then return false end
  end
  return true
end

---A recording with thousands of events has a table for each, and those are the parts of one whole. The engine's fields
---are made once for the whole, and each part is a range of its rows.
---@generic T
---@param self xperf.Output
---@param tbl xperf.Table
---@param request any What the result depends on, besides the table.
---@param prepare fun(whole: xperf.Table, part: xperf.Table): T
---@return T
local function prepared_for(self, tbl, request, prepare)
  local whole, known = tbl:whole(), self.prepared
  if whole == tbl then return prepare(tbl, tbl) end
  if known.whole ~= whole or known.columns ~= tbl.all_columns or not are_alike(known.request, request) then
    known.result = prepare(whole:described_as(tbl), tbl)
    known.whole, known.columns, known.request = whole, tbl.all_columns, request
  end
  return known.result
end

---@param self xperf.Output
---@param tbl xperf.Table
---@param with_details? boolean
---@param write fun(self: xperf.Output, how: any, first: integer, last: integer) Takes positions in the table's whole.
---@param how any
local function write_with_details(self, tbl, with_details, write, how)
  local _, skipped = tbl:whole()
  if not (with_details and tbl.detail) then return write(self, how, skipped + 1, skipped + tbl.count) end
  local row_at, detail = reading.checked_rows(tbl, true), guard.located(assert(tbl.detail))
  local needed = tbl.detail_needs and tbl.vectors[tbl.detail_needs[tbl.detail] or ""]
  local written = 0
  for position = 1, tbl.count do
    if not needed or needed:has_value(position) then
      write(self, how, skipped + written + 1, skipped + position)
      detail(row_at(position), self)
      written = position
    end
  end
  if written < tbl.count then write(self, how, skipped + written + 1, skipped + tbl.count) end
end

---@param tbl xperf.Table
---@param pattern xperf.RowPattern
---@return (string|xperf.PatternField)[] # A copy, which the format cannot change.
local function entries_of(tbl, pattern)
  local entries = {}
  for i, entry in ipairs(pattern.columns or {}) do entries[i] = type(entry) == "table" and maps.copy(entry) or entry end
  if pattern.columns then return entries end
  for _, column in ipairs(pattern.shown and tbl:shown_columns() or tbl.columns) do
    if not column.nested then entries[#entries + 1] = column.name end
  end
  return entries
end

---@param self xperf.Output
---@param tbl xperf.Table
---@param entries (string|xperf.PatternField)[]
---@param pattern xperf.RowPattern
local function write_rows(self, tbl, entries, pattern)
  local request = {
    entries, shown = pattern.shown, escape = pattern.escape, separator = pattern.separator, missing = pattern.missing,
  }
  local prepared = prepared_for(self, tbl, request, function(whole)
    local list = {}
    for i, entry in ipairs(entries) do
      if type(entry) == "string" then entry = { name = entry } else guard.keys(entry, FIELD_KEYS, "key of a field") end
      list[i] = fields.of_pattern(whole, entry --[[@as xperf.PatternField]], pattern)
    end
    return render.fields(list)
  end)
  local _, skipped = tbl:whole()
  write_with_details(self, tbl, pattern.details, function(_, _, first, last)
    prepared:write_rows(self.sink, pattern, skipped + 1, first, last)
  end)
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
  write_rows(self, tbl, entries_of(tbl, pattern), pattern)
end

---Writes a table's totals as `rows` writes a row, if it has any.
---@param tbl xperf.Table
---@param pattern? xperf.RowPattern
function Output:totals(tbl, pattern)
  pattern = checked_pattern(tbl, pattern)
  local totals = fields.totals_of(tbl)
  if totals then write_rows(self, totals, entries_of(tbl, pattern), pattern) end
end

-- These two are no closures of `aligned`, so that the JIT can compile a loop over thousands of tables.

---@param whole xperf.Table
---@param part xperf.Table
---@return xperf.AlignedColumns
local function prepare_aligned(whole, part)
  return aligned.prepare(whole, part:shown_columns())
end

---@param self xperf.Output
---@param layout xperf.Alignment
---@param first integer
---@param last integer
local function write_aligned(self, layout, first, last)
  layout.body:write_aligned(self.sink, layout.widths, first, last)
end

---Writes a table as people read it: headings, rows in aligned columns with their details, and totals. On a terminal it
---has colour and is made to fit.
---@param tbl xperf.Table
---@param options? {headings: boolean?, details: boolean?} Both are true unless they are false.
function Output:aligned(tbl, options)
  checked_pattern(tbl)
  options = options or {}
  guard.keys(options, ALIGNED_KEYS, "option of aligned")
  local has_reasons = not tbl.hides_reasons and tbl:has("reason")
  local prepared = prepared_for(self, tbl, has_reasons, prepare_aligned)
  local layout = aligned.measure(prepared, tbl, self.columns)
  if options.headings ~= false then prepared.headings:write_aligned(self.sink, layout.widths, 1, 1, true) end
  write_with_details(self, tbl, options.details ~= false, write_aligned, layout)
  if layout.totals then layout.totals:write_aligned(self.sink, layout.widths, 1, 1) end
end

return output
