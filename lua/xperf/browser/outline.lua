---A table's rows with the open parts of their call graphs under them, as one list of lines.
local graphs = require("xperf.query.graphs")
local maps = require("xperf.maps")
local rows = require("xperf.query.rows")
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
---@field tbl xperf.Table
---@field open table<integer, xperf.Folds> By position.
---@field count integer Of the rows, with the totals.
---@field style? xperf.GraphStyle If its rows have graphs.
---@field package graphs table<integer, xperf.GraphNode[]>
---@field package labels xperf.Vector[] The columns that tell rows apart.
local Outline = {}
Outline.__index = Outline

local outline = {}

---@param line? integer|xperf.BranchLine A line is the position of a row, or a branch under one.
---@return xperf.BranchLine?
function outline.branch(line)
  return type(line) == "table" and line or nil
end

---@param tbl xperf.Table
---@return xperf.Outline
function outline.new(tbl)
  local labels = {}
  for _, column in ipairs(tbl.columns) do
    if column.is_key or not tbl.sums and not tbl.sides then table.insert(labels, tbl:vector(column.name)) end
  end
  return setmetatable({
    tbl = tbl, count = tbl.count + (tbl.totals and 1 or 0), style = tbl.sums and tbl.sums.section.graph, open = {},
    graphs = {}, labels = labels,
  }, Outline)
end

---@private
---@param position integer
---@return string
function Outline:identity(position)
  if position > self.tbl.count then return "" end
  local parts = {}
  for i, column in ipairs(self.labels) do parts[i] = tostring(column:label(position)) end
  return table.concat(parts, "\0")
end

---@private
---@param position integer
---@return any # Its last label, which rules out most rows without making their identities.
function Outline:hint(position)
  return position <= self.tbl.count and self.labels[1] and self.labels[#self.labels]:label(position) or false
end

---Opens the rows that were open in an earlier table.
---@param earlier xperf.Outline
---@param selected? integer One of its rows.
---@return integer? position Of the one that is the same here.
function Outline:take_over(earlier, selected)
  local hints, folds, found = {}, {}, nil
  local wanted = selected and earlier:identity(selected)
  for position, fold in pairs(earlier.open) do
    hints[earlier:hint(position)], folds[earlier:identity(position)] = true, fold
  end
  if selected then hints[earlier:hint(selected)] = true end
  for position = 1, next(hints) ~= nil and self.count or 0 do
    if hints[self:hint(position)] then
      local identity = self:identity(position)
      self.open[position], found = folds[identity], found or identity == wanted and position or nil
    end
  end
  return found
end

---@private
---@param position integer
---@return integer?
function Outline:cell(position)
  return self.tbl:vector(rows.cell_column()):value(position)
end

---@param position integer
---@return number period 0 if the row has no call graph.
function Outline:graph_period(position)
  return self.style and position <= self.tbl.count and graphs.period(self.tbl.sums, self:cell(position)) or 0
end

---Opens every row whose cost is worth a graph.
function Outline:open_all()
  for position = 1, self.style and self.count or 0 do
    if self:graph_period(position) >= LEAST_SHARE * self.tbl.event.period then self.open[position] = { true } end
  end
end

---@private
---@param position integer
---@return xperf.GraphNode[]
function Outline:graph(position)
  local period, style = self:graph_period(position), self.style --[[@as xperf.GraphStyle]]
  if not self.graphs[position] and period > 0 then
    local whole = style.type == "fractal" and period or self.tbl.event.period
    local least = style.threshold > 0 and whole * style.threshold / 100 or period * LEAST_SHARE
    local cell = self:cell(position) --[[@as integer]]
    self.graphs[position] = self.tbl.sums:stacks():graph(cell, { least_period = least }):branches()
  end
  return self.graphs[position] or {}
end

---@private
---@param lines (integer|xperf.BranchLine)[]
---@param position integer
function Outline:add_branches(lines, position)
  local tbl, style = self.tbl, self.style --[[@as xperf.GraphStyle]]
  local pending = { {
    nodes = self:graph(position), at = 1, depth = 0, folds = self.open[position], period = self:graph_period(position),
  } }
  if not pending[1].nodes[1] then
    local name = tbl.sums.section:callers_first() and "(no callees; r shows callers)" or "(no callers were recorded)"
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
      local whole = style.type == "fractal" and level.period or tbl.event.period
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
---@param positions integer[]
---@param needle string
---@return integer[]
function Outline:matching(positions, needle)
  local tbl, found, matches = self.tbl, {}, {}
  local count = (positions[#positions] or 0) > tbl.count and #positions - 1 or #positions -- not the totals
  for i = 1, count do matches[i] = false end
  for _, column in ipairs(self.labels) do
    local coded = column:as_ids()
    local holds = maps.memo(function(id)
      return id ~= 0 and text.holds(tostring(coded.dictionary:label(id)), needle)
    end)
    for i = 1, count do matches[i] = matches[i] or holds[coded.ids[positions[i] - 1]] end
  end
  local below = 0
  for i = tbl:has("depth") and count or 0, 1, -1 do
    local depth = tbl:vector("depth"):value(positions[i])
    if depth < below then matches[i] = true end
    if matches[i] then below = depth end
  end
  for i = 1, count do
    if matches[i] then found[#found + 1] = positions[i] end
  end
  return found
end

---@param positions integer[] Some of the table's.
---@return (integer|xperf.BranchLine)[]
function Outline:lines(positions)
  if not next(self.open) or not self.style then return positions end
  local lines, open = {}, self.open
  for _, row in ipairs(positions) do
    lines[#lines + 1] = row
    if open[row] then self:add_branches(lines, row) end
  end
  return lines
end

return outline
