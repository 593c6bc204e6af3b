---A table's rows with the open parts of their call graphs under them, as one list of lines.
local GROUP = require("xperf.report.rows").GROUP
local text = require("xperf.core.text")

-- Of a row's cost; thinner branches are left out.
local LEAST_SHARE = 0.005

---What is open under a row or a branch, by the names of its branches. It carries over to new tables.
---@class xperf.Folds: { [string]: xperf.Folds|false }
---@field [1]? boolean Everything below is open, unless it is `false` here.

---@class xperf.BranchLine
---@field node xperf.GraphNode
---@field row table
---@field depth integer
---@field share? number Nothing where it only continues the line above.
---@field forks boolean It can be opened and closed.
---@field parent xperf.Folds

---@class xperf.Outline
---@field tbl xperf.ReportTable
---@field open table<table, xperf.Folds> By row.
---@field package graphs table<table, xperf.GraphNode[]>
---@field package labels string[] The names of the columns that tell rows apart.
local Outline = {}
Outline.__index = Outline

local outline = {}

---A line is a row or a branch. No column's name is a number, so no row has this field.
outline.BRANCH = -1

---@param tbl xperf.ReportTable
---@return xperf.Outline
function outline.new(tbl)
  local labels = {}
  for _, column in ipairs(tbl.columns) do
    labels[#labels + 1] = (column.key or not tbl.grouping) and column.name or nil
  end
  return setmetatable({ tbl = tbl, open = {}, graphs = {}, labels = labels }, Outline)
end

---@private
---@param row table
---@return string
function Outline:identity(row)
  local parts = {}
  for i, name in ipairs(self.labels) do parts[i] = tostring(row[name]) end
  return table.concat(parts, "\0")
end

---Opens the rows that were open in an earlier table.
---@param earlier xperf.Outline
---@param selected? table One of its rows.
---@return table? row The one that is the same here.
function Outline:take_over(earlier, selected)
  local last, hints, folds, found = self.labels[#self.labels], {}, {}, nil
  local wanted = selected and earlier:identity(selected)
  for row, fold in pairs(earlier.open) do hints[row[last] or false], folds[earlier:identity(row)] = true, fold end
  if selected then hints[selected[last] or false] = true end
  for _, row in ipairs(self.tbl.rows) do
    if hints[row[last] or false] then
      local identity = self:identity(row)
      self.open[row], found = folds[identity], found or identity == wanted and row or nil
    end
  end
  return found
end

---@param row table
---@return number period 0 if it has no call graph.
function Outline:graph_period(row)
  local tbl = self.tbl
  if not tbl.graph or row == tbl.totals or row.depth and row.depth < #tbl.grouping.keys then return 0 end
  local tally, group = tbl.tallies[1], row[GROUP]
  return tally.children_of[group] or tally.cell_of[group] and tally.cells:number(tally.cell_of[group], 1) or 0
end

---Opens every row whose cost is worth a graph.
function Outline:open_all()
  if self.tbl.graph then
    for _, row in ipairs(self.tbl.rows) do
      if self:graph_period(row) >= LEAST_SHARE * self.tbl.tallies[1].period then self.open[row] = { true } end
    end
  end
end

---@private
---@param row table
---@return xperf.GraphNode[]
function Outline:graph(row)
  local tbl, period = self.tbl, self:graph_period(row)
  if not self.graphs[row] and period > 0 then
    local style, tally = tbl.grouping.section.graph --[[@as xperf.GraphStyle]], tbl.tallies[1]
    local whole = style.type == "fractal" and period or tally.period
    self.graphs[row] = tbl.stacks:graph(tally, row[GROUP],
      { least_period = style.threshold > 0 and whole * style.threshold / 100 or period * LEAST_SHARE })
  end
  return self.graphs[row] or {}
end

---@private
---@param lines table[]
---@param row table
function Outline:add_branches(lines, row)
  local tbl, style = self.tbl, self.tbl.grouping.section.graph --[[@as xperf.GraphStyle]]
  local pending = {
    { nodes = self:graph(row), at = 1, depth = 0, folds = self.open[row], period = self:graph_period(row) },
  }
  if not pending[1].nodes[1] then
    local name = tbl.stacks.options.callers_first and "(no callees; r shows callers)" or "(no callers were recorded)"
    lines[#lines + 1] = { [outline.BRANCH] = true, node = { name = name }, row = row, depth = 0, parent = {} }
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
        [outline.BRANCH] = true, node = node, row = row, depth = depth, parent = folds,
        share = not continues and 100 * node.period / whole or nil, forks = node[1] ~= nil,
      }
      if node[1] and folds[node.name] then
        pending[#pending + 1] = { nodes = node, at = 1, depth = depth, folds = folds[node.name], period = node.period }
      end
    end
  end
end

---The rows with a label that holds some text, in any letter case.
---@param rows table[]
---@param needle string
---@return table[]
function Outline:matching(rows, needle)
  local found, matches = {}, {}
  for i = 1, #rows do matches[i] = false end
  -- Column by column, which makes loops that compile, and where neighbours often share a label.
  for _, name in ipairs(self.labels) do
    local last, verdict = nil, false
    for i = 1, #rows do
      local label = rows[i][name]
      if label ~= last then last, verdict = label, label ~= nil and text.holds(tostring(label), needle) end
      matches[i] = matches[i] or verdict
    end
  end
  for i = 1, #rows do found[#found + 1] = matches[i] and rows[i] or nil end
  return found
end

---@param rows table[] Some of the table's.
---@return table[] lines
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
