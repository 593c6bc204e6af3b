---Call graphs under the rows of a table, and the `-g` option that styles them.
local fail = require("xperf.fail")
local keys = require("xperf.query.key")
local names = require("xperf.samples.names")
local rows = require("xperf.query.rows")
local suggest = require("xperf.suggest")
local units = require("xperf.units")
local vector = require("xperf.core.vector")

local graphs = {}

---@class xperf.GraphStyle
---@field type "graph"|"fractal"|"flat"|"folded"|"none"
---@field threshold number In percent.
---@field limit? integer Of flat or folded stacks under one row, or of a graph's branches at one point.
---@field order? "caller"|"callee"
---@field key xperf.Key What a frame shows.
---@field value "percent"|"period"|"count"

local CELL_WITH_GRAPH = " cell with a graph"

local WORDS = {
  graph = "type", fractal = "type", flat = "type", folded = "type", none = "type", caller = "order", callee = "order",
  ["function"] = "frames", address = "frames", srcline = "frames", percent = "value", period = "value", count = "value",
}

---@param frame xperf.Frame
---@return string
local function function_and_line(frame)
  local name = names.is_vague(frame.sym) and names.of_unnamed(frame.dso.name) or names.of_symbol(frame.sym)
  local own = not frame.sym.inlined and frame.inlines[#frame.inlines] or frame -- not the line of what it inlined
  return own.file and name .. " " .. own.srcline or name
end

---Whether a word after `-g` is its argument.
---@param word string
---@return boolean
function graphs.is_style(word)
  local first = word:match("^[^,]*")
  return WORDS[first:lower()] ~= nil or first:find("^[%d.]+$") ~= nil
end

---@param words? string Such as "graph,0.5,caller".
---@return xperf.GraphStyle
function graphs.parse_style(words)
  local style, numbers = { type = "graph", value = "percent", frames = "function" }, {}
  for word in (words or ""):lower():gmatch("[^,%s]+") do
    local number = units.parse_number(word)
    if number and number >= 0 then
      numbers[#numbers + 1] = number
    else
      style[WORDS[word] or fail("-g: %s", suggest.unknown("word", word, WORDS))] = word
    end
  end
  style.threshold, style.limit = numbers[1] or 0.5, numbers[2] ~= 0 and numbers[2] or nil
  style.key = keys.of_source(style.frames == "function" and "sym" or "frame", nil,
    style.frames == "srcline" and function_and_line or nil)
  return style
end

---@param sums xperf.Sums
---@param cell? integer
---@return number # What its graph is of; 0 if it has none, as at the upper levels of a hierarchy.
function graphs.period(sums, cell)
  local key_count = #sums.section.keys
  local is_leaf = cell and (key_count == 0 or sums:key_number(cell, key_count) ~= 0)
  return sums.section.graph and is_leaf and sums:whole_period(cell --[[@as integer]]) or 0
end

---@param sums xperf.Sums
---@param cell integer
---@return number # Below which a row of the cell's event, or a branch of its graph, is too small to be shown.
local function least_period(sums, cell)
  local style = sums.section.graph --[[@as xperf.GraphStyle]]
  return style.type == "fractal" and 0 or sums.totals[sums:key_number(cell, 0)].period * style.threshold / 100
end

---@param sums xperf.Sums
---@param cell? integer
---@return boolean
local function has_graph(sums, cell)
  local period = graphs.period(sums, cell)
  return period > 0 and period >= least_period(sums, cell --[[@as integer]])
end

---@param sums xperf.Sums
---@param cell? integer
---@return xperf.Graph? graph Nothing if the row is too small for one.
---@return xperf.GraphDrawing?
local function graph_of(sums, cell)
  if not (cell and has_graph(sums, cell)) then return nil end
  local section, period = sums.section, graphs.period(sums, cell)
  local style, total = section.graph --[[@as xperf.GraphStyle]], sums.totals[sums:key_number(cell, 0)].period
  local is_fractal = style.type == "fractal"

  local own_name
  for index, key in ipairs(section.keys) do
    if key.source == style.key.source then
      own_name = sums.numbering.values[key]:dictionary():label(sums:key_number(cell, index))
    end
  end
  local request = is_fractal and { least_share = style.threshold / 100 } or { least_period = least_period(sums, cell) }
  local graph = sums:stacks():graph(cell, request)
  if (style.type == "graph" or is_fractal) and not section.children and not section:callers_first() then
    graph:skip(own_name)
  end
  return graph, { style = style, period = period, total = total, head = section.children and own_name or nil }
end

---@param nodes xperf.GraphNode[]
---@param total number
---@return table[]
local function plain_branches(nodes, total)
  local list = {}
  for i, node in ipairs(nodes) do
    list[i] = {
      name = node.name, overhead = 100 * node.period / total, period = node.period, samples = node.samples,
      branches = plain_branches(node, total),
    }
  end
  return list
end

---Gives rows their graphs: as lines under them, and if the options ask, as a column of nested lists.
---@param sums xperf.Sums
---@param made xperf.Table
---@return xperf.Table
function graphs.attach(sums, made)
  local cells = made:vector(rows.cell_column())
  if sums.section.options.nested_graphs then
    made = made:add({ name = "callgraph", nested = true, vector = vector.lazy(made.count, function(position)
      local graph, drawing = graph_of(sums, cells:value(position))
      return graph and drawing and plain_branches(graph:branches(), drawing.total) or {}
    end) })
  end
  local with_graphs = rows.numbered(made.count, vector.positions(made.count), sums.cells:count())
  for row = 0, made.count - 1 do
    if has_graph(sums, cells:value(row + 1)) then with_graphs.ids[row] = cells.ids[row] end
  end
  made = made:add({ name = CELL_WITH_GRAPH, internal = true, vector = with_graphs })
  function made.detail(row, out)
    local graph, drawing = graph_of(sums, row[CELL_WITH_GRAPH])
    if graph and drawing then graph:write(drawing, out, names.shorten) end
  end
  made.detail_needs = { [made.detail] = CELL_WITH_GRAPH }
  return made
end

return graphs
