---The stacks behind some sums as one call tree, which gives children totals and each row's call graph.
---
---With children totals a stack lies under a root for what all its frames share: its event, and the keys of whole
---samples. A frame's class is its values for the keys of code, so a root and a class make a cell. Without them, each
---cell's own stacks lie under a root of their own.
local calltree = require("xperf.core.calltree")
local filters = require("xperf.query.filters")
local graph = require("xperf.core.graph")
local hist = require("xperf.core.hist")
local names = require("xperf.samples.names")
local plan = require("xperf.query.plan")

local callers = {}

---@class xperf.Callers
---@field package sums xperf.Sums
---@field package tree xperf.CallTree
---@field package of_code integer[] The indexes of the keys that callers have too.
---@field package of_samples integer[] Those of the other keys, down to its level.
---@field package roots xperf.Cells The event's number, then those of the keys of whole samples.
---@field package classes xperf.Cells The numbers of the keys of code.
---@field package frames xperf.Cells The number of what a graph shows for the frame, and its class.
---@field package cut_frame integer
---@field package first_nodes table<integer, integer> By cell, with children totals.
local Callers = {}
Callers.__index = Callers

---@param sums xperf.Sums
---@param depth integer How many of the section's keys make a cell.
---@return xperf.Callers
function callers.new(sums, depth)
  local of_code, of_samples = {}, {}
  for index = 1, sums.section.children and depth or 0 do
    table.insert(sums.section.keys[index].source.of_callers and of_code or of_samples, index)
  end
  local frames = hist.new(2)
  return setmetatable({
    sums = sums, tree = calltree.new(), of_code = of_code, of_samples = of_samples, roots = hist.new(#of_samples + 1),
    classes = hist.new(#of_code), frames = frames, cut_frame = frames:find() + 1, first_nodes = {},
  }, Callers)
end

---@param self xperf.Callers
---@param recording xperf.QueryRecording
---@return fun(location: integer): integer frame
local function frame_numberer(self, recording)
  local section, numbering, session = self.sums.section, self.sums.numbering, recording.session
  local function by_location(key)
    local number_of, id_at = numbering.values[key]:numberer(recording), key.source.id_at
    return function(location) return number_of(id_at(session, location)) end
  end
  local numberers, classes, frames = {}, self.classes, self.frames
  for i, index in ipairs(self.of_code) do numberers[i] = by_location(section.keys[index]) end
  local shown = by_location(section:frame_key())
  local gets_row = section.children and filters.of_locations(section, recording, numbering.known)
  return function(location)
    local class = 0
    if gets_row and gets_row(location) then
      for i = 1, #numberers do classes.keys[i - 1] = numberers[i](location) end
      class = classes:find() + 1
    end
    frames.keys[0], frames.keys[1] = shown(location), class
    return frames:find() + 1
  end
end

---@param self xperf.Callers
---@param recording xperf.QueryRecording
---@return any frames By location.
local function number_frames(self, recording)
  local session, frame_of, by_symbol = recording.session, frame_numberer(self, recording), {}
  local goes_by_symbol = true
  for _, key in ipairs(self.sums.section:all_keys()) do
    if key.source.of_callers and not key.source.depends_on then goes_by_symbol = false end
  end
  local frames = hist.numbers(session:location_count() + 1)
  for location = 1, session:location_count() do
    if goes_by_symbol then
      local symbol = session:symbol_id(location)
      by_symbol[symbol] = by_symbol[symbol] or frame_of(location)
      frames[location] = by_symbol[symbol]
    else
      frames[location] = frame_of(location)
    end
  end
  return frames
end

---@param self xperf.Callers
---@param rows xperf.SortedRows
---@return any roots For each raw row, its root plus one, or 0.
local function shared_roots(self, rows)
  local columns = { rows.events }
  for i, index in ipairs(self.of_samples) do columns[i + 1] = rows.numbers[index] end
  return self.roots:find_rows(columns, rows.raw:count(), rows.passes)
end

---Leaves out the stacks of the cells that are too small to get a graph.
---@param self xperf.Callers
---@param rows xperf.SortedRows
---@return any roots
local function roots_of_large_cells(self, rows)
  local sums, section, roots = self.sums, self.sums.section, hist.numbers(rows.raw:count())
  local style = section.graph --[[@as xperf.GraphStyle]]
  local least_share = math.max(style.type ~= "fractal" and style.threshold or 0, section.percent_limit or 0) / 100
  for row = 0, rows.raw:count() - 1 do
    local cell = rows.cells[row]
    roots[row] = cell > 0 and sums:number(cell, 1) >= least_share * sums.totals[rows.events[row]].period and cell or 0
  end
  return roots
end

---@param rows xperf.SortedRows
---@param sums_are_final boolean
function Callers:add(rows, sums_are_final)
  local section = self.sums.section
  local roots = section.children and shared_roots(self, rows)
    or sums_are_final and roots_of_large_cells(self, rows) or rows.cells
  local map = {
    frames = number_frames(self, rows.recording), inlines = section.inlines and rows.recording.plans.inlines,
    leaf_first = not section.children and not section:callers_first(), cut_frame = self.cut_frame,
  }
  self.tree:add_rows(rows.recording.session, map, rows.raw, plan.stack_columns(section.plan), roots)
end

---Gives every caller a cell, and every cell its children total.
function Callers:finish()
  local sums, class_of_frame = self.sums, {}
  if not sums.section.children then return end
  local roots, classes = self.roots, self.classes
  for frame = 1, self.frames:count() do class_of_frame[frame] = self.frames:key(frame - 1, 1) end
  local totals, count = self.tree:totals(class_of_frame, classes:count())

  local columns = {} -- the event's number, then each key's
  for column = 1, #sums.section.keys + 1 do columns[column] = hist.numbers(count) end
  for i, index in ipairs({ 0, unpack(self.of_samples) }) do
    local numbers = columns[index + 1]
    for row = 0, count - 1 do numbers[row] = roots:key(totals[row].root, i - 1) end
  end
  for i, index in ipairs(self.of_code) do
    local numbers = columns[index + 1]
    for row = 0, count - 1 do numbers[row] = classes:key(totals[row].class_number - 1, i - 1) end
  end
  local cells = sums.cells:find_rows(columns, count)
  for row = 0, count - 1 do
    sums.children_periods[cells[row]], self.first_nodes[cells[row]] = totals[row].period, totals[row].first_node
  end
end

---The children total of several cells together. A stack that passes through more than one counts once.
---@param cells integer[]
---@return number
function Callers:period_under(cells)
  local first_nodes = {}
  for i, cell in ipairs(cells) do first_nodes[i] = self.first_nodes[cell] or 0 end
  return self.tree:joint_period(first_nodes)
end

---@param frame integer Of a graph's node.
---@return any # The value of the key that graphs show; nothing for the frame that marks a cut.
function Callers:frame_value(frame)
  local number = self.frames:key(frame - 1, 0)
  return number > 0 and self.sums.numbering.values[self.sums.section:frame_key()]:value(number) or nil
end

---With children totals a cell's branches lead on from its function; without, they are its whole stacks.
---@param cell integer
---@param request xperf.GraphRequest
---@return xperf.Graph
function Callers:graph(cell, request)
  local section = self.sums.section
  local first_node = section.children and self.first_nodes[cell] or not section.children and self.tree:root(cell - 1)
  request.upwards = section.children and not section:callers_first()
  return graph.new(self.tree, first_node or nil, request, function(frame)
    local value = self:frame_value(frame)
    if value == nil then return names.CUT end
    if getmetatable(value) == "sym" and names.is_vague(value) then return names.of_unnamed(value.dso.name) end
    return tostring(section:frame_key().type.label(value))
  end)
end

return callers
