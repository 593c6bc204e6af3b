---Aligns the rows that are on the screen, so that drawing costs the same for a table of any size.
local cells = require("xperf.table.cells")
local format = require("xperf.browser.alignment")
local sheet = require("xperf.table.sheet")

---@class xperf.Grid
---@field package columns xperf.TextColumn[]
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
  local self, count, row_at = setmetatable({ columns = {}, widths = {} }, Grid), sheet.read(tbl)
  count = math.min(count, FIRST_ROWS)
  for i, column in ipairs(cells.visible_columns(tbl.columns, count, row_at)) do
    self.columns[i] = format.column(column)
    format.measure(self.columns[i], count, row_at)
    self.widths[i] = self.columns[i].width
  end
  return self
end

---@param rows table[]
---@param width integer
---@return xperf.Span[][] lines The titles are at 0.
function Grid:draw(rows, width)
  local measured, lines = self.columns, {}
  for i, entry in ipairs(measured) do
    format.measure(entry, #rows, function(position) return rows[position] end)
    self.widths[i] = math.max(self.widths[i], entry.width)
    entry.width = self.widths[i]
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
