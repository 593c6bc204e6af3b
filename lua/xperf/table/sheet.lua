---A table's rows, kept column by column. A million of them are then a few arrays, and not a million Lua tables.
local new_table = require("table.new")
local rank = require("xperf.core.ranking")

local sheet = {}

-- No column has a number for a name, but those that the maker of a sheet adds for itself, from 0 down.
local KEPT, SHEET, POSITION = 1, 2, 3

---@class xperf.Sheet
---@field count integer
---@field columns table<string|integer, any[]> The values by position, from 1.
local Sheet = {}
Sheet.__index = Sheet

---@param count integer
---@return xperf.Sheet
function sheet.new(count)
  return setmetatable({ count = count, columns = {} }, Sheet)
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

---@param name string
---@param value_at fun(position: integer): any
function Sheet:fill(name, value_at)
  local values = self:blank()
  for position = 1, self.count do values[position] = value_at(position) end
  self:put(name, values)
end

local Glance = {}

function Glance.__index(self, name)
  local values = self[SHEET].columns[name]
  return values and values[self[POSITION]]
end

---Looks at rows without making them. What it gives can only be read, and only until its next call.
---@return fun(position: integer): table
function Sheet:reader()
  local glance = setmetatable({ false, self, 0 }, Glance)
  return function(position)
    glance[POSITION] = position
    return glance
  end
end

---A plain table, and always the same one.
---@param position integer
---@return table
function Sheet:row(position)
  local kept = self.columns[KEPT] or {}
  if not kept[position] then
    local row = {}
    for name, values in pairs(self.columns) do
      if name ~= KEPT then row[name] = values[position] end
    end
    self.columns[KEPT], kept[position] = kept, row
  end
  return kept[position]
end

---For users' functions, which may keep a row or go through its fields.
---@param row table From a reader, or already plain.
---@return table
function sheet.plain(row)
  return getmetatable(row) == Glance and row[SHEET]:row(row[POSITION]) or row
end

---@return table[]
function Sheet:list()
  local rows = self:blank()
  for position = 1, self.count do rows[position] = self:row(position) end
  return rows
end

---@param positions integer[]
---@param limit? integer
---@return xperf.Sheet
function Sheet:picked(positions, limit)
  local picked = sheet.new(math.min(#positions, limit or math.huge))
  for name, values in pairs(self.columns) do
    local column = picked:blank()
    for i = 1, picked.count do column[i] = values[positions[i]] end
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

---@param orderings xperf.Ordering[]
---@param limit? integer
---@return xperf.Sheet
function Sheet:sorted(orderings, limit)
  if not orderings[1] and not limit then return self end
  return self:picked(rank(self.count, orderings, function(by, is_tied)
    if not by.of then return self.columns[by.name] or {} end
    local values, row_at = {}, self:reader()
    for position = 1, self.count do values[position] = is_tied[position - 1] and by.of(row_at(position)) end
    return values
  end), limit)
end

---@param parts xperf.Sheet[]
---@return xperf.Sheet
function sheet.joined(parts)
  local whole, start = sheet.new(0), 1
  for _, part in ipairs(parts) do whole.count = whole.count + part.count end
  for _, part in ipairs(parts) do
    for name, values in pairs(part.columns) do
      whole.columns[name] = table.move(values, 1, part.count, start, whole.columns[name] or whole:blank())
    end
    start = start + part.count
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
---@param tbl xperf.Table|{rows: table[]}
---@return integer count Without the totals.
---@return fun(position: integer): table
---@return integer count With them.
function sheet.read(tbl)
  local rows, totals = not tbl.sheet and tbl.rows, tbl.totals
  local count = rows and #rows or tbl.sheet.count
  local row_at = rows and function(position) return rows[position] end or tbl.sheet:reader()
  if not totals then return count, row_at, count end
  return count, function(position) return position > count and totals or row_at(position) end, count + 1
end

return sheet
