---One row's call graph, as the engine draws it from a call tree. The tree's next graph takes its place.
local engine = require("xperf.core.reading")
local ffi = require("ffi")
local text = require("xperf.core.text")
local C = engine.C

local graph = {}

local AMOUNTS = { percent = C.XP_GRAPH_PERCENT, period = C.XP_GRAPH_PERIOD, count = C.XP_GRAPH_COUNT }
local NO_LIMIT = 2 ^ 32 - 1

local count = engine.new("size_t[1]")

---@class xperf.Graph
---@field package tree xperf.CallTree
---@field package nodes any
---@field package count integer
---@field package root integer
local Graph = {}
Graph.__index = Graph

---@class xperf.GraphRequest
---@field upwards? boolean
---@field least_period? number
---@field least_share? number Of each branch's parent.

---@param tree xperf.CallTree
---@param first_node? integer From the tree's `root` or `totals`. With none there are no branches.
---@param request xperf.GraphRequest
---@param name_of fun(frame: integer): string It is asked once for each frame of the tree that is ever shown.
---@return xperf.Graph
function graph.new(tree, first_node, request, name_of)
  local described = engine.new("xp_graph_request", first_node or 0, request.upwards or false,
    request.least_period or 0, request.least_share or 0)
  local nodes, names = C.xp_calltree_graph(tree.handle, described, count), tree.names
  local self = setmetatable({ tree = tree, nodes = nodes, count = tonumber(count[0]), root = 0 }, Graph)
  for i = 1, self.count - 1 do
    local frame = nodes[i].frame
    if not names[frame] then
      names[frame] = name_of(frame)
      C.xp_calltree_name_frame(tree.handle, frame, text.inert(names[frame]))
    end
  end
  C.xp_graph_sort(tree.handle)
  return self
end

---Starts one frame further on, if the only branch has this name.
---@param name? string
function Graph:skip(name)
  local root = self.nodes[self.root]
  if root.branch_count == 1 and self.tree.names[self.nodes[root.first_branch].frame] == name then
    self.root = root.first_branch
  end
end

---A list of the branches that lead on from it, heaviest first.
---@class xperf.GraphNode: { [integer]: xperf.GraphNode }
---@field frame integer
---@field name string
---@field period number
---@field samples number

---@return xperf.GraphNode[]
function Graph:branches()
  local made, names = {}, self.tree.names
  for i = self.count - 1, self.root, -1 do
    local found = self.nodes[i]
    local node = { frame = found.frame, name = names[found.frame], period = found.period, samples = found.samples }
    for branch = 1, found.branch_count do node[branch] = made[found.first_branch + branch - 1] end
    made[i] = node
  end
  return made[self.root]
end

---@param self xperf.Graph
---@param described any
---@param output xperf.Sink|xperf.Output
---@param shorten fun(name: string, width: integer): string
local function put_tree(self, described, output, shorten)
  local callback = output.columns and ffi.cast("void (*)(uint32_t, uint32_t)", function(frame, width)
    local name = shorten(text.inert(self.tree.names[frame]), width)
    C.xp_output_write(output.buffer, name, #name)
  end) --[[@as any]]
  described.columns, described.shorten = output.columns or 0, callback
  C.xp_graph_put_tree(self.tree.handle, described, output.buffer)
  if callback then callback:free() end
end
jit.off(put_tree) -- compiled code cannot be called back from

---@class xperf.GraphDrawing
---@field style xperf.GraphStyle
---@field period number The row's.
---@field total number The event's.
---@field head? string The row's own frame, where the branches leave it out.

---@param drawing xperf.GraphDrawing
---@param output xperf.Sink|xperf.Output
---@param shorten fun(name: string, width: integer): string For a terminal.
function Graph:write(drawing, output, shorten)
  if self.nodes[self.root].branch_count == 0 then return end
  local style, described = drawing.style, engine.new("xp_graph_style") --[[@as any]]
  described.root, described.limit = self.root, math.min(style.limit or NO_LIMIT, NO_LIMIT)
  described.amount, described.threshold = AMOUNTS[style.value], style.threshold / 100
  described.period, described.total = drawing.period, drawing.total
  described.fractal, described.folded = style.type == "fractal", style.type == "folded"
  if style.type == "graph" or style.type == "fractal" then
    put_tree(self, described, output, shorten)
  else
    local head = drawing.head and text.inert(drawing.head)
    described.head = head
    C.xp_graph_put_stacks(self.tree.handle, described, output.buffer)
  end
  output:write("") -- raises if the writing failed
end

return graph
