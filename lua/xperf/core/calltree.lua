---Stacks merged by their common beginnings. Callers number the frames and the roots.
local engine = require("xperf.core.reading")
local ffi = require("ffi")
local C = engine.C

local calltree = {}

local count = engine.new("size_t[1]")

---@class xperf.CallTree
---@field handle any The `xp_calltree *`, whose `nodes` count from 1.
---@field names table<integer, string> Of the frames that its graphs have shown.
local Tree = {}
Tree.__index = Tree

---@return xperf.CallTree
function calltree.new()
  return setmetatable({ handle = ffi.gc(C.xp_calltree_new(), C.xp_calltree_free), names = {} }, Tree)
end

---@class xperf.FrameMap
---@field frames any Frame numbers by location, from `hist.numbers`.
---@field inlines? boolean The session has been symbolised with source, and inlined calls are frames.
---@field leaf_first? boolean
---@field cut_frame? integer Put outermost in stacks that were cut.

---Adds the stacks of a collector's rows.
---@param session xperf.Session
---@param map xperf.FrameMap
---@param raw xperf.Cells
---@param keys {leaf: integer, stack: integer} Where the rows have their location and their stack.
---@param roots any For each row, its root plus one; 0 leaves it out.
function Tree:add_rows(session, map, raw, keys, roots)
  local described = engine.new("xp_frame_map",
    session.handle, map.frames, map.inlines or false, map.leaf_first or false, map.cut_frame or 0)
  C.xp_calltree_add_rows(self.handle, described, raw.handle, keys.leaf, keys.stack, roots)
end

---@param root integer
---@return integer node
function Tree:root(root)
  return C.xp_calltree_root(self.handle, root)
end

---What passes through each class of frames under each root. Recursion counts once.
---@param classes integer[] By frame number; 0 for frames that get no total.
---@param class_count integer
---@return {root: integer, class_number: integer, period: number, samples: number, first_node: integer}[] totals From 0.
---@return integer count
function Tree:totals(classes, class_count)
  local numbers = engine.new("uint32_t[?]", #classes + 1)
  for frame, class in ipairs(classes) do numbers[frame] = class end
  local totals = C.xp_calltree_totals(self.handle, numbers, class_count + 1, count)
  return totals, tonumber(count[0]) --[[@as integer]]
end

---What passes through any of several totals.
---@param first_nodes integer[] Theirs, from `totals`; 0 for none.
---@return number
function Tree:joint_period(first_nodes)
  local nodes = engine.new("uint32_t[?]", #first_nodes)
  for i, node in ipairs(first_nodes) do nodes[i - 1] = node end
  return C.xp_calltree_joint_period(self.handle, nodes, #first_nodes)
end

return calltree
