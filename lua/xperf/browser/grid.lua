---Aligns the rows that are on the screen, so that drawing costs the same for a table of any size.
local cells = require("xperf.table.cells")
local format = require("xperf.formats.text")

---@class xperf.Grid
---@field package columns xperf.Column[]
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

---@param tbl xperf.Table
---@return xperf.Grid
function grid.new(tbl)
  local first = { columns = tbl.columns, rows = tbl.sheet and {} or table.move(tbl.rows, 1, FIRST_ROWS, 1, {}) }
  first.sheet = tbl.sheet and tbl.sheet:picked(require("xperf.lists").range(math.min(tbl.sheet.count, FIRST_ROWS)))
  local self = setmetatable({ columns = cells.visible_columns(first --[[@as xperf.Table]]), widths = {} }, Grid)
  for i, column in ipairs(self.columns) do self.widths[i] = format.measure(column, first).width end
  return self
end

---@param rows table[]
---@param width integer
---@return xperf.Span[][] lines The titles are at 0.
function Grid:draw(rows, width)
  local measured, lines = {}, {}
  for i, column in ipairs(self.columns) do
    measured[i] = format.measure(column, { rows = rows })
    self.widths[i] = math.max(self.widths[i], measured[i].width)
    measured[i].width = self.widths[i]
  end
  format.narrow(measured, width)
  for index = 0, #rows do
    lines[index] = {}
    for i, entry in ipairs(measured) do
      format.advance(entry, index, true)
      local cell, padding = entry.lead .. entry.cell, (" "):rep(entry.padding)
      local share = index > 0 and entry.column.format == "percent" and rows[index][entry.column.name]
      lines[index][i] = { (entry.numeric and padding .. cell or cell .. padding) .. "  ", grid.style_of(share) }
    end
  end
  return lines
end

return grid
