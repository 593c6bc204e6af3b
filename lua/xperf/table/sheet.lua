---A table's rows, kept column by column. A million of them are then a few arrays, and not a million Lua tables.
---Thousands of short tables with the same columns are as cheap, as the parts of one sheet.
local new_table = require("table.new")
local rank = require("xperf.core.ranking")

local sheet = {}

-- A glance's own fields, then a sheet's own columns. Any other column with a number for a name has 0 or less.
local COLUMNS, INDEX, KEPT, PART = 1, 2, 3, 4

---The column that says which part each row is in, from 1. The parts lie one after another.
sheet.PART = PART

---@class xperf.Sheet
---@field count integer
---@field parts integer
---@field columns table<string|integer, any[]> The values by position, from 1.
---@field package start integer How many rows of `columns` are those of earlier parts.
local Sheet = {}
Sheet.__index = Sheet

---@param count integer
---@param parts? integer Several need the column PART.
---@return xperf.Sheet
function sheet.new(count, parts)
  return setmetatable({ count = count, parts = parts or 1, columns = {}, start = 0 }, Sheet)
end

---Adds a column, or replaces one.
---@param name string|integer
---@param values any[]
function Sheet:put(name, values)
  self.columns[name] = values
  for position, row in pairs(self.columns[KEPT] or {}) do row[name] = values[position] end
end

---An empty array with room for a value for each row.
---@return any[]
function Sheet:blank()
  return new_table(self.count, 0)
end

---@param name string|integer
---@param value_at fun(position: integer): any
function Sheet:fill(name, value_at)
  local values = self:blank()
  for position = 1, self.count do values[position] = value_at(position) end
  self:put(name, values)
end

---@return integer[] ends The position of each part's last row, or else the end of the part before; 0 at 0.
function Sheet:ends()
  local ends, parts = new_table(self.parts, 0), self.columns[PART]
  for position = 1, self.parts > 1 and self.count or 0 do ends[parts[position]] = position end
  ends[0], ends[self.parts] = 0, self.count
  for part = 1, self.parts do ends[part] = ends[part] or ends[part - 1] end
  return ends
end

---@return xperf.Sheet[] parts They share its columns, and so are only for reading and picking from.
function Sheet:split()
  local ends, parts = self:ends(), new_table(self.parts, 0)
  for part = 1, self.parts do
    local start = ends[part - 1]
    parts[part] = setmetatable({ count = ends[part] - start, parts = 1, columns = self.columns, start = start }, Sheet)
  end
  return parts
end

local Glance = {}

function Glance.__index(self, name)
  local values = self[COLUMNS][name]
  return values and values[self[INDEX]]
end

---Looks at rows without making them. What it gives can only be read, and only until its next call.
---@return fun(position: integer): table
function Sheet:reader()
  local glance, start = setmetatable({ self.columns, 0 }, Glance), self.start
  return function(position)
    glance[INDEX] = start + position
    return glance
  end
end

---@param columns table<string|integer, any[]>
---@param index integer
---@return table
local function kept_row(columns, index)
  local kept = columns[KEPT] or {}
  if not kept[index] then
    local row = {}
    for name, values in pairs(columns) do
      if name ~= KEPT then row[name] = values[index] end
    end
    columns[KEPT], kept[index] = kept, row
  end
  return kept[index]
end

---A plain table, and always the same one.
---@param position integer
---@return table
function Sheet:row(position)
  return kept_row(self.columns, self.start + position)
end

---For users' functions, which may keep a row or go through its fields.
---@param row table From a reader, or already plain.
---@return table
function sheet.plain(row)
  return getmetatable(row) == Glance and kept_row(row[COLUMNS], row[INDEX]) or row
end

---@return table[]
function Sheet:list()
  local rows = self:blank()
  for position = 1, self.count do rows[position] = self:row(position) end
  return rows
end

---@param positions integer[]
---@return xperf.Sheet
function Sheet:picked(positions)
  local picked, start = sheet.new(#positions, self.parts), self.start
  for name, values in pairs(self.columns) do
    local column = picked:blank()
    for i = 1, picked.count do column[i] = values[start + positions[i]] end
    picked.columns[name] = column
  end
  return picked
end

---@param keep fun(row: table): any
---@return xperf.Sheet
function Sheet:filtered(keep)
  local positions, row_at = {}, self:reader()
  for position = 1, self.count do
    if keep(row_at(position)) then positions[#positions + 1] = position end
  end
  return #positions == self.count and self or self:picked(positions)
end

---Sorts and limits each part.
---@param orderings xperf.Ordering[]
---@param limit? integer
---@return xperf.Sheet
function Sheet:sorted(orderings, limit)
  if not orderings[1] and not limit then return self end
  if self.parts > 1 then orderings = { { name = PART }, unpack(orderings) } end
  local positions = rank(self.count, orderings, function(by, is_tied)
    if not by.of then return by.values or self.columns[by.name] or {} end
    local values, row_at = self:blank(), self:reader()
    for position = 1, self.count do values[position] = is_tied[position - 1] and by.of(row_at(position)) end
    return values
  end)
  if not limit then return self:picked(positions) end
  local leading, ends = {}, self:ends()
  for part = 1, self.parts do
    table.move(positions, ends[part - 1] + 1, math.min(ends[part - 1] + limit, ends[part]), #leading + 1, leading)
  end
  return self:picked(leading)
end

---The rows of several sheets. It is for the caller to bring those of each part together.
---@param sheets xperf.Sheet[]
---@param parts integer
---@return xperf.Sheet
function sheet.joined(sheets, parts)
  local whole, start = sheet.new(0, parts), 1
  for _, own in ipairs(sheets) do whole.count = whole.count + own.count end
  for _, own in ipairs(sheets) do
    for name, values in pairs(own.columns) do
      whole.columns[name] = table.move(values, 1, own.count, start, whole.columns[name] or whole:blank())
    end
    start = start + own.count
  end
  return whole
end

local LazyRows = {
  __index = function(tbl, name)
    if name ~= "rows" then return nil end
    tbl.rows = tbl.sheet:list()
    return tbl.rows
  end,
}

---Lets a table with a `sheet` make its `rows` for whoever asks for them.
---@generic T: table
---@param tbl T
---@return T
function sheet.table(tbl)
  return setmetatable(tbl, LazyRows)
end

---Any table's rows, as `Sheet:reader` gives them. Its totals come after the last.
---@param tbl xperf.Table
---@return integer count Without the totals.
---@return fun(position: integer): table
---@return integer count With them.
function sheet.read(tbl)
  local rows, totals = not tbl.vectors and not tbl.sheet and tbl.rows, tbl.totals
  local count = rows and #rows or (tbl.sheet or tbl).count
  local row_at = rows and function(position) return rows[position] end
    or tbl.sheet and tbl.sheet:reader() or require("xperf.table.reading").checked_rows(tbl, true)
  if not totals then return count, row_at, count end
  return count, function(position) return position > count and totals or row_at(position) end, count + 1
end

return sheet
