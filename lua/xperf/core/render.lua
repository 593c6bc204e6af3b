---Prints vectors in the engine. A field is a vector with the way in which its cells are written.
local engine = require("xperf.core.reading")
local ffi = require("ffi")
local text = require("xperf.core.text")
local C = engine.C

local render = {}

---The fields are those of `xp_field`.
---@class xperf.Field
---@field vector? xperf.Vector Without one, every value is missing.
---@field style xperf.NumberStyle
---@field digits? integer
---@field is_signed? boolean
---@field suffix? string
---@field missing? string
---@field lead? xperf.Field
---@field otherwise? xperf.Field
---@field separator? string
---@field before? string
---@field is_optional? boolean
---@field is_for_people? boolean
---@field is_right_aligned? boolean
---@field is_share? boolean

---Fields in the engine's form, with all that those point into.
---@class xperf.Fields
---@field package array any
---@field package fields xperf.Field[]
---@field package count integer
local Fields = {}
Fields.__index = Fields

local FieldArray = ffi.typeof("xp_field[?]")

---@param field xperf.Field?
---@return integer # With those that it refers to.
local function size_of(field)
  return field and 1 + size_of(field.lead) + size_of(field.otherwise) or 0
end

---@param array any
---@param index integer
---@param field xperf.Field
---@param spare integer The first entry that is free for the fields that it refers to.
---@return integer spare
local function fill(array, index, field, spare)
  local entry, values = array[index], field.vector
  if values then
    local column = entry.column
    column.numbers, column.exact, column.ids = values.numbers, values.exact, values.ids
    column.labels = values.ids and values.dictionary:labels()
  end
  entry.style, entry.digits = text.NUMBER_STYLES[field.style], field.digits or -1
  entry.is_signed, entry.suffix, entry.missing = field.is_signed or false, field.suffix or "", field.missing or ""
  entry.separator, entry.before = field.separator or "", field.before or ""
  entry.is_optional, entry.is_for_people = field.is_optional or false, field.is_for_people or false
  entry.is_right_aligned, entry.is_share = field.is_right_aligned or false, field.is_share or false
  if field.lead then
    entry.lead = array + spare
    spare = fill(array, spare, field.lead, spare + 1)
  end
  if field.otherwise then
    entry.otherwise = array + spare
    spare = fill(array, spare, field.otherwise, spare + 1)
  end
  return spare
end

---@param fields xperf.Field[]
---@return xperf.Fields
function render.fields(fields)
  local size, spare = 1, #fields
  for _, field in ipairs(fields) do size = size + size_of(field) end
  local array = FieldArray(size)
  for i, field in ipairs(fields) do spare = fill(array, i - 1, field, spare) end
  return setmetatable({ array = array, fields = fields, count = #fields }, Fields)
end

---@param index integer
---@param position integer
---@return string # Inert text.
function Fields:cell(index, position)
  return text.written(C.xp_render_cell, self.array + (index - 1), position - 1)
end

---@param widths integer[] Each is raised to that of its field's widest cell.
---@param first integer
---@param last integer
function Fields:measure(widths, first, last)
  local array = self.array
  for i = 1, self.count do array[i - 1].width = widths[i] end
  C.xp_render_measure(array, self.count, first - 1, last)
  for i = 1, self.count do widths[i] = array[i - 1].width end
end

local row_pattern, alignment = engine.new("xp_row_pattern"), engine.new("xp_alignment")

---@param output xperf.Sink
---@param pattern xperf.RowPattern
---@param opening integer The position of the row that has no `between` in front of it.
---@param first integer
---@param last integer
function Fields:write_rows(output, pattern, opening, first, last)
  local own = row_pattern
  own.fields, own.field_count, own.opening_row = self.array, self.count, opening - 1
  own.escape, own.separator = text.ESCAPES[pattern.escape or "inert"], pattern.separator or "\t"
  own.start, own.finish, own.between = pattern.start or "", pattern.finish or "\n", pattern.between or ""
  C.xp_render_rows(output.buffer, own, first - 1, last)
  output:check()
end

---The blanks between aligned cells.
render.GAP = 2

---@param output xperf.Sink On a terminal, cells are cut to their widths.
---@param widths integer[]
---@param first integer
---@param last integer
---@param is_bold? boolean
function Fields:write_aligned(output, widths, first, last, is_bold)
  local own, array = alignment, self.array
  for i = 1, self.count do array[i - 1].width = widths[i] end
  own.fields, own.field_count, own.gap = array, self.count, render.GAP
  own.cuts, own.paints, own.is_bold = output.columns ~= nil, output.colour, is_bold or false
  C.xp_render_aligned(output.buffer, own, first - 1, last)
  output:check()
end

return render
