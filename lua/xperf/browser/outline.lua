---A table's rows with the open parts of their call graphs under them, as one list of lines.
local GROUP = require("xperf.report.rows").GROUP
local measures = require("xperf.report.measures")
local sheet = require("xperf.table.sheet")
local text = require("xperf.core.text")

-- Of a row's cost; thinner branches are left out.
local LEAST_SHARE = 0.005

---What is open under a row or a branch, by the names of its branches. It carries over to new tables.
---@class xperf.Folds: { [string]: xperf.Folds|false }
---@field [1]? boolean Everything below is open, unless it is `false` here.

---@class xperf.BranchLine
---@field node xperf.GraphNode
---@field position integer Of its row.
---@field depth integer
---@field share? number Nothing where it only continues the line above.
---@field forks boolean It can be opened and closed.
---@field parent xperf.Folds

---@class xperf.Outline
---@field tbl xperf.ReportTable
---@field open table<integer, xperf.Folds> By position.
---@field count integer Of the rows, with the totals.
---@field row_at fun(position: integer): table Until the next call.
---@field package graphs table<integer, xperf.GraphNode[]>
---@field package labels string[] The names of the columns that tell rows apart.
local Outline = {}
Outline.__index = Outline

local outline = {}

---@param line? integer|xperf.BranchLine A line is the position of a row, or a branch under one.
---@return xperf.BranchLine?
function outline.branch(line)
  return type(line) == "table" and line or nil
end

---@param tbl xperf.ReportTable
---@return xperf.Outline
function outline.new(tbl)
  local labels = {}
  for _, column in ipairs(tbl.columns) do
    labels[#labels + 1] = (column.key or not tbl.grouping) and column.name or nil
  end
  local _, row_at, count = sheet.read(tbl)
  return setmetatable({ tbl = tbl, count = count, row_at = row_at, open = {}, graphs = {}, labels = labels }, Outline)
end

---@param position integer
---@return table
function Outline:row(position)
  return sheet.plain(self.row_at(position))
end

---@private
---@param position integer
---@return string
function Outline:identity(position)
  local parts, row = {}, self.row_at(position)
  for i, name in ipairs(self.labels) do parts[i] = tostring(row[name]) end
  return table.concat(parts, "\0")
end

---Opens the rows that were open in an earlier table.
---@param earlier xperf.Outline
---@param selected? integer One of its rows.
---@return integer? position Of the one that is the same here.
function Outline:take_over(earlier, selected)
  local last, hints, folds, found = self.labels[#self.labels], {}, {}, nil
  local wanted = selected and earlier:identity(selected)
  for position, fold in pairs(earlier.open) do
    hints[earlier.row_at(position)[last] or false], folds[earlier:identity(position)] = true, fold
  end
  if selected then hints[earlier.row_at(selected)[last] or false] = true end
  for position = 1, self.count do
    if hints[self.row_at(position)[last] or false] then
      local identity = self:identity(position)
      self.open[position], found = folds[identity], found or identity == wanted and position or nil
    end
  end
  return found
end

---@param position integer
---@return number period 0 if the row has no call graph.
function Outline:graph_period(position)
  local tbl, row = self.tbl, self.row_at(position)
  if not tbl.graph or row == tbl.totals or row.depth and row.depth < #tbl.grouping.keys then return 0 end
  return measures.whole_period(tbl.tallies[1], row[GROUP])
end

---Opens every row whose cost is worth a graph.
function Outline:open_all()
  if self.tbl.graph then
    for position = 1, self.count do
      if self:graph_period(position) >= LEAST_SHARE * self.tbl.tallies[1].period then self.open[position] = { true } end
    end
  end
end

---@private
---@param position integer
---@return xperf.GraphNode[]
function Outline:graph(position)
  local tbl, period = self.tbl, self:graph_period(position)
  if not self.graphs[position] and period > 0 then
    local style, tally = tbl.grouping.section.graph --[[@as xperf.GraphStyle]], tbl.tallies[1]
    local whole = style.type == "fractal" and period or tally.period
    self.graphs[position] = tbl.stacks:graph(tally, self.row_at(position)[GROUP],
      { least_period = style.threshold > 0 and whole * style.threshold / 100 or period * LEAST_SHARE }):branches()
  end
  return self.graphs[position] or {}
end

---@private
---@param lines (integer|xperf.BranchLine)[]
---@param position integer
function Outline:add_branches(lines, position)
  local tbl, style = self.tbl, self.tbl.grouping.section.graph --[[@as xperf.GraphStyle]]
  local pending = { {
    nodes = self:graph(position), at = 1, depth = 0, folds = self.open[position], period = self:graph_period(position),
  } }
  if not pending[1].nodes[1] then
    local name = tbl.stacks.options.callers_first and "(no callees; r shows callers)" or "(no callers were recorded)"
    lines[#lines + 1] = { node = { name = name }, position = position, forks = false, depth = 0, parent = {} }
  end
  while pending[1] do
    local level = pending[#pending]
    local node, folds = level.nodes[level.at], level.folds
    level.at = level.at + 1
    if not level.nodes[level.at] then pending[#pending] = nil end
    if node then
      -- A frame that all of its parent goes through continues the parent's branch.
      local continues = #level.nodes == 1 and node.period >= level.period * 0.999999
      local whole = style.type == "fractal" and level.period or tbl.tallies[1].period
      if folds[node.name] == nil and (continues or folds[1]) then folds[node.name] = { folds[1] } end
      local depth = level.depth + (continues and 0 or 1)
      lines[#lines + 1] = {
        node = node, position = position, depth = depth, parent = folds,
        share = not continues and 100 * node.period / whole or nil, forks = node[1] ~= nil,
      }
      if node[1] and folds[node.name] then
        pending[#pending + 1] = { nodes = node, at = 1, depth = depth, folds = folds[node.name], period = node.period }
      end
    end
  end
end

---The rows with a label that holds some text, in any letter case, and in a hierarchy those that they stand under.
---@param rows integer[]
---@param needle string
---@return integer[]
function Outline:matching(rows, needle)
  local found, matches = {}, {}
  for i = 1, #rows do matches[i] = false end
  -- Column by column, which makes loops that compile, and where neighbours often share a label.
  for _, name in ipairs(self.labels) do
    local last, verdict = nil, false
    for i = 1, #rows do
      local label = self.row_at(rows[i])[name]
      if label ~= last then last, verdict = label, label ~= nil and text.holds(tostring(label), needle) end
      matches[i] = matches[i] or verdict
    end
  end
  local below = 0
  for i = self.count > 0 and self.row_at(1).grouping and #rows or 0, 1, -1 do
    local depth = self.row_at(rows[i]).depth or math.huge -- the totals have none
    if depth < below then matches[i] = true end
    if matches[i] and depth < math.huge then below = depth end
  end
  for i = 1, #rows do found[#found + 1] = matches[i] and rows[i] or nil end
  return found
end

---@param rows integer[] Some of the table's.
---@return (integer|xperf.BranchLine)[]
function Outline:lines(rows)
  if not next(self.open) or not self.tbl.graph then return rows end
  local lines, open = {}, self.open
  for _, row in ipairs(rows) do
    lines[#lines + 1] = row
    if open[row] then self:add_branches(lines, row) end
  end
  return lines
end

return outline
