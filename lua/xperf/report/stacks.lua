---A grouping's stacks as one call tree, which gives children totals and each row's call graph.
local calltree = require("xperf.core.calltree")
local graph = require("xperf.core.graph")
local hist = require("xperf.core.hist")
local names = require("xperf.report.names")
local profile = require("xperf.report.profile")
local sources = require("xperf.report.sources")

local stacks = {}

---@class xperf.StackOptions
---@field frame_key xperf.Key What a graph shows for a frame.
---@field inlines boolean
---@field callers_first boolean Graphs go from callers to callees.
---@field least_share number Rows under this percentage get no graph.

---@class xperf.Stacks
---@field grouping xperf.Grouping
---@field options xperf.StackOptions
---@field tree xperf.CallTree
---@field frames xperf.Cells By frame number less one: the frame key's number, and its class.
---@field classes xperf.Cells By class less one: the numbers of the keys that callers have too.
---@field per_frame integer[] The indexes of those keys.
---@field package first_nodes table<xperf.Tally, table<integer, integer>>
---@field package value_of fun(number: integer): any The frame key's.
local Stacks = {}
Stacks.__index = Stacks

---@param self xperf.Stacks
---@param part xperf.ProfilePart
---@return fun(location: integer): integer frame
local function frame_numberer(self, part)
  local grouping, numberers, conditions = self.grouping, {}, {}
  local numbering, classes, frames = grouping.numbering, self.classes, self.frames
  local shown = numbering:numberer(part, self.options.frame_key)
  for i, index in ipairs(self.per_frame) do numberers[i] = numbering:numberer(part, grouping.keys[index]) end
  if grouping.section.children then
    for _, condition in ipairs(grouping.section.conditions) do
      if sources[condition.key.from].per_frame then
        conditions[#conditions + 1] = numbering:numberer(part, condition.key, condition.accepts)
      end
    end
  end
  return function(location)
    for i, number_of in ipairs(numberers) do classes.keys[i - 1] = number_of(location) end
    local class = classes:find() + 1
    for _, number_of in ipairs(conditions) do
      if number_of(location) == 0 then class = 0 end
    end
    frames.keys[0], frames.keys[1] = shown(location), class
    return frames:find() + 1
  end
end

---Whether all the locations of one symbol are the same frame.
---@param self xperf.Stacks
---@return boolean
local function goes_by_symbol(self)
  local keys = require("xperf.report.section").all_keys(self.grouping.section)
  keys[#keys + 1] = self.options.frame_key
  for _, key in ipairs(keys) do
    local source = self.grouping.numbering:source(key)
    if source.per_frame and source ~= sources.sym and source ~= sources.dso then return false end
  end
  return true
end

---@param self xperf.Stacks
---@param part xperf.ProfilePart
---@return any frames By location.
local function number_frames(self, part)
  local session, frame_of, by_symbol = part.session, frame_numberer(self, part), goes_by_symbol(self) and {}
  local frames = hist.numbers(session:location_count() + 1)
  for location = 1, session:location_count() do
    if by_symbol then
      local symbol = session:symbol_id(location)
      by_symbol[symbol] = by_symbol[symbol] or frame_of(location)
      frames[location] = by_symbol[symbol]
    else
      frames[location] = frame_of(location)
    end
  end
  return frames
end

---@param self xperf.Stacks
---@param leaf_first boolean
---@param roots_of fun(grouped: xperf.GroupedPart): any For each raw row, its root plus one, or 0.
local function add_stacks(self, leaf_first, roots_of)
  local facts = self.grouping.section.plan.keys
  local keys =
    { leaf = profile.column(facts, { fact = "location" }), stack = profile.column(facts, { fact = "stack" }) }
  local cut_frame = self.frames:find() + 1 -- the keys are still zero
  for _, grouped in ipairs(self.grouping.parts) do
    local map = {
      frames = number_frames(self, grouped.part), inlines = self.options.inlines, leaf_first = leaf_first,
      cut_frame = cut_frame,
    }
    self.tree:add_rows(grouped.part.session, map, grouped.raw, keys, roots_of(grouped))
  end
end

---Gives every caller a row. A root is what a sample keeps along its stack: its event and its other keys.
---@param self xperf.Stacks
local function total_children(self)
  local grouping, per_sample = self.grouping, {}
  for index, key in ipairs(grouping.keys) do
    table.insert(sources[key.from].per_frame and self.per_frame or per_sample, index)
  end
  self.classes, grouping.stacks = hist.new(#self.per_frame), self
  local roots, groups, class_of_frame = hist.new(#per_sample + 1), grouping.groups, {}
  add_stacks(self, false, function(grouped)
    local columns = { grouped.tally }
    for i, index in ipairs(per_sample) do columns[i + 1] = grouped.numbers[index] end
    return roots:find_rows(columns, grouped.raw:count(), grouped.kept)
  end)
  for frame = 1, self.frames:count() do class_of_frame[frame] = self.frames:key(frame - 1, 1) end
  self.tree:totals(class_of_frame, self.classes:count(), function(root, class, period, _, first_node)
    for i, index in ipairs(per_sample) do groups.keys[index - 1] = roots:key(root, i) end
    for i, index in ipairs(self.per_frame) do groups.keys[index - 1] = self.classes:key(class - 1, i - 1) end
    local group, tally = groups:find(), grouping.tallies[roots:key(root, 0)]
    if not tally.cell_of[group] then tally.groups[#tally.groups + 1] = group end
    tally.children_of[group], self.first_nodes[tally][group] = period, first_node
  end)
end

---Each row's own samples under a root of their own.
---@param self xperf.Stacks
local function add_own_stacks(self)
  local cells, least = self.grouping.cells, {}
  for index, tally in ipairs(self.grouping.tallies) do least[index] = tally.period * self.options.least_share / 100 end
  add_stacks(self, not self.options.callers_first, function(grouped)
    local roots = hist.numbers(grouped.raw:count())
    for row = 0, grouped.raw:count() - 1 do
      local cell = grouped.cell[row]
      roots[row] = cell > 0 and cells:number(cell - 1, 1) >= least[grouped.tally[row]] and cell or 0
    end
    return roots
  end)
end

---If the section has children columns, this adds the callers' groups and totals to the grouping.
---@param grouping xperf.Grouping
---@param options xperf.StackOptions
---@return xperf.Stacks
function stacks.new(grouping, options)
  local self = setmetatable({
    grouping = grouping, options = options, tree = calltree.new(), frames = hist.new(2), classes = hist.new(0),
    per_frame = {}, first_nodes = {}, value_of = grouping.numbering:reader(options.frame_key),
  }, Stacks)
  for _, tally in ipairs(grouping.tallies) do self.first_nodes[tally], tally.children_of = {}, {} end
  if grouping.section.children then total_children(self) else add_own_stacks(self) end
  return self
end

---The children total of several groups together. A stack that passes through more than one counts once.
---@param tally xperf.Tally
---@param groups integer[]
---@return number
function Stacks:period_under(tally, groups)
  local first_nodes = {}
  for i, group in ipairs(groups) do first_nodes[i] = self.first_nodes[tally][group] or 0 end
  return self.tree:joint_period(first_nodes)
end

---@param frame integer
---@return any value The frame key's; nothing for the frame that marks a cut.
function Stacks:frame_value(frame)
  return self.value_of(self.frames:key(frame - 1, 0))
end

---@param key xperf.Key
---@param value any
---@return string
local function name_of(key, value)
  if value == nil then return names.CUT end
  if getmetatable(value) == "sym" and not value.known then return names.of_unnamed(value.dso.name) end
  return tostring(key.label and key.label(value) or value)
end

---With children totals a row's branches lead on from its function; without, they are its whole stacks.
---@param tally xperf.Tally
---@param group integer
---@param request xperf.GraphRequest
---@return xperf.Graph
function Stacks:graph(tally, group, request)
  local children, cell = self.grouping.section.children, tally.cell_of[group]
  local first_node = children and self.first_nodes[tally][group] or not children and cell and self.tree:root(cell)
  request.upwards = children and not self.options.callers_first
  return graph.new(self.tree, first_node or nil, request, function(frame)
    return name_of(self.options.frame_key, self:frame_value(frame))
  end)
end

return stacks
