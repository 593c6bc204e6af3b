---Call graphs as text, and the `-g` option that styles them.
local fail = require("xperf.fail")
local names = require("xperf.report.names")
local text = require("xperf.core.text")

local graph = {}

---@class xperf.GraphStyle
---@field type "graph"|"fractal"|"flat"|"folded"|"none"
---@field threshold number In percent.
---@field limit? integer Of flat or folded stacks under one row, or of a graph's branches at one point.
---@field order? "caller"|"callee"
---@field key xperf.Key What a frame shows.
---@field value "percent"|"period"|"count"

local WORDS = {
  graph = "type", fractal = "type", flat = "type", folded = "type", none = "type", caller = "order", callee = "order",
  ["function"] = "frames", address = "frames", srcline = "frames", percent = "value", period = "value", count = "value",
}
local FRAME_KEYS = { ["function"] = "sym", address = "symoff" }

---@type xperf.Key
local FUNCTION_AND_LINE = { name = "srcline", title = "Source:Line", from = "frame", value = function(frame)
  local name = frame.sym.known and names.of_code(frame.sym) or names.of_unnamed(frame.dso.name)
  local own = not frame.sym.inlined and frame.inlines[#frame.inlines] or frame -- not the line of what it inlined
  return own.file and name .. " " .. own.srcline or name
end }

---Whether a word after `-g` is its argument.
---@param word string
---@return boolean
function graph.is_style(word)
  local first = word:match("^[^,]*")
  return WORDS[first:lower()] ~= nil or first:find("^[%d.]+$") ~= nil
end

---@param words? string Such as "graph,0.5,caller".
---@return xperf.GraphStyle
function graph.parse_style(words)
  local style, numbers = { type = "graph", value = "percent", frames = "function" }, {}
  for word in (words or ""):lower():gmatch("[^,%s]+") do
    local number = require("xperf.units").parse_number(word)
    if number and number >= 0 then
      numbers[#numbers + 1] = number
    else
      style[WORDS[word] or fail("-g: %s", require("xperf.suggest").unknown("word", word, WORDS))] = word
    end
  end
  style.threshold, style.limit = numbers[1] or 0.5, numbers[2] ~= 0 and numbers[2] or nil
  style.key = FRAME_KEYS[style.frames] and require("xperf.report.key").find(FRAME_KEYS[style.frames])
    or FUNCTION_AND_LINE
  return style
end

---@param style xperf.GraphStyle
---@param period number
---@param samples number
---@param whole number
---@return string
local function amount(style, period, samples, whole)
  if style.value == "percent" then return ("%.2f%%"):format(100 * period / whole) end
  return ("%.0f"):format(style.value == "period" and period or samples)
end

---@class xperf.GraphDrawing
---@field branches xperf.GraphNode[]
---@field style xperf.GraphStyle
---@field period number The row's.
---@field total number The event's.
---@field head? string The row's own frame, where the branches leave it out.

---@param drawing xperf.GraphDrawing
---@param output xperf.Sink
local function write_tree(drawing, output)
  local style = drawing.style
  local pending = { { nodes = drawing.branches, at = 1, indent = "          ", period = drawing.period } }
  pending[1].shown = drawing.period
  while pending[1] do
    local level = pending[#pending]
    local count = math.min(#level.nodes, style.limit or math.huge)
    local node, indent, last = level.nodes[level.at], level.indent, level.at >= count
    level.at = level.at + 1
    if last then pending[#pending] = nil end
    if node then
      local prefix, shown = indent, level.shown
      local whole = style.type == "fractal" and level.period or drawing.total
      -- A lone callee continues the branch, until the branch has lost enough to be worth a new figure.
      if count > 1 or shown - node.period >= whole * math.max(style.threshold / 100, 1e-9) then
        shown = node.period
        prefix = ("%s%s--%s--"):format(indent, last and "`" or "|", amount(style, node.period, node.samples, whole))
        indent = indent .. (last and "   " or "|  ")
      end
      local name = text.inert(node.name)
      if output.columns then name = names.shorten(name, math.max(output.columns - #prefix, 30)) end
      output:write(prefix .. name .. "\n")
      pending[#pending + 1] = node[1] and { nodes = node, at = 1, indent = indent, period = node.period, shown = shown }
    end
  end
end

---The stacks that reach the threshold, heaviest first.
---@param drawing xperf.GraphDrawing
---@return {period: number, samples: number, line: string}[]
local function whole_stacks(drawing)
  local found, least = {}, drawing.total * drawing.style.threshold / 100
  local function named(name) return (text.inert(name):gsub(";", ":")) end
  local pending = { { drawing.branches, drawing.head and named(drawing.head) .. ";" or "" } }
  while pending[1] do
    local nodes, path = unpack(table.remove(pending))
    for _, node in ipairs(nodes) do
      local line = path .. named(node.name)
      if node.own_samples > 1e-6 and node.own_period >= least then
        found[#found + 1] = { period = node.own_period, samples = node.own_samples, line = line }
      end
      pending[#pending + 1] = { node, line .. ";" }
    end
  end
  return require("xperf.table.order").rows(found, { { name = "period", descending = true }, { name = "line" } })
end

---@param drawing xperf.GraphDrawing
---@param output xperf.Sink
function graph.write(drawing, output)
  local style = drawing.style
  if not drawing.branches[1] then return end
  if style.type == "graph" or style.type == "fractal" then
    write_tree(drawing, output)
    return output:write("\n")
  end
  for i, stack in ipairs(whole_stacks(drawing)) do
    if style.limit and i > style.limit then break end
    local cost = amount(style, stack.period, stack.samples, drawing.total)
    output:write(style.type == "folded" and ("%s %s\n"):format(cost, stack.line)
      or ("          %s\n%s\n\n"):format(cost, (";" .. stack.line):gsub(";", "\n             "):sub(2)))
  end
end

return graph
