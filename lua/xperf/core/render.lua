---Prints vectors in the engine. A field is a vector with the way in which its cells are written.
local engine = require("xperf.core.engine")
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
---@field width? integer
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

---@param index integer
---@param count integer
---@return integer columns Those of the widest cell.
function Fields:width(index, count)
  return C.xp_render_width(self.array + (index - 1), count)
end

---@alias xperf.RowPrinter fun(first: integer, last: integer)

---@param output xperf.Sink
---@param pattern {escape: xperf.Escape, separator: string, start: string, finish: string, between: string}
---@return xperf.RowPrinter
function Fields:printer(output, pattern)
  return function(first, last)
    local own = engine.new("xp_row_pattern", self.array, self.count, text.ESCAPES[pattern.escape],
      pattern.separator, pattern.start, pattern.finish, pattern.between)
    C.xp_render_rows(output.buffer, own, first - 1, last)
    output:check()
  end
end

---@param output xperf.Sink On a terminal, cells are cut to their widths.
---@param widths integer[]
---@param gap integer
---@param is_bold? boolean
---@return xperf.RowPrinter
function Fields:aligned_printer(output, widths, gap, is_bold)
  for i, width in ipairs(widths) do self.array[i - 1].width = width end
  return function(first, last)
    local alignment =
      engine.new("xp_alignment", self.array, self.count, gap, output.columns ~= nil, output.colour, is_bold or false)
    C.xp_render_aligned(output.buffer, alignment, first - 1, last)
    output:check()
  end
end

return render
