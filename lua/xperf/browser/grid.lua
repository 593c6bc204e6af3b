---Aligns the rows that are on the screen, so that drawing costs the same for a table of any size.
local aligned = require("xperf.formats.aligned")
local fields = require("xperf.formats.fields")
local lists = require("xperf.lists")
local text = require("xperf.core.text")

---@class xperf.Grid
---@field package tbl xperf.Table
---@field package columns xperf.ShownColumn[]
---@field package widths integer[] They only grow, so that scrolling leaves the columns where they are.
local Grid = {}
Grid.__index = Grid

local grid = {}

local FIRST_ROWS = 200

---@param share any
---@return xperf.Style?
function grid.style_of(share)
  return type(share) == "number" and (share >= 5 and "hot" or share >= 0.5 and "warm") or nil
end

---@param self xperf.Grid Its widths grow to fit.
---@param positions integer[] In order. The one after the last row is that of the totals.
---@return string[][] cells By column, with the title at 0.
local function cells_at(self, positions)
  local tbl, rows, cells = self.tbl, lists.copy(positions), {}
  local totals = (rows[#rows] or 0) > tbl.count and table.remove(rows) and fields.totals_of(tbl)
  local picked = tbl:pick(rows)
  for i, column in ipairs(self.columns) do
    cells[i] = lists.append(fields.cells(picked, column.name), totals and fields.cells(totals, column.name) or nil)
    cells[i][0] = text.inert(column.title)
    for row = 0, #positions do self.widths[i] = math.max(self.widths[i] or 0, text.width(cells[i][row])) end
  end
  return cells
end

---@param tbl xperf.Table
---@return xperf.Grid
function grid.new(tbl)
  local self = setmetatable({ tbl = tbl, columns = tbl:shown_columns(), widths = {} }, Grid)
  cells_at(self, lists.range(math.min(tbl.count, FIRST_ROWS)))
  return self
end

---@param cell string
---@param column xperf.ShownColumn
---@param width integer
---@return string
local function fitted(cell, column, width)
  if text.width(cell) > width and column.shorten then cell = column.shorten(cell, width) end
  if text.width(cell) > width then cell = text.fit(cell, width - 1) .. "…" end
  local padding = (" "):rep(width - text.width(cell))
  return column.numeric and padding .. cell or cell .. padding
end

---@param positions integer[] In order. The one after the last row is that of the totals.
---@param width integer
---@return xperf.Span[][] lines The titles are at 0.
function Grid:draw(positions, width)
  local tbl, cells, lines = self.tbl, cells_at(self, positions), {}
  local widths = lists.copy(self.widths)
  aligned.narrow(self.columns, widths, width)
  for row = 0, #positions do
    lines[row] = {}
    for i, column in ipairs(self.columns) do
      local is_share = row > 0 and positions[row] <= tbl.count and column.format == "percent"
      local share = is_share and tbl:vector(column.name):label(positions[row])
      lines[row][i] = { fitted(cells[i][row], column, widths[i]) .. "  ", grid.style_of(share) }
    end
  end
  return lines
end

return grid
