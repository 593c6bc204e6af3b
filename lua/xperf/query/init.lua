---A query: the one road from recordings to tables, for `report`, `top`, `diff`, `annotate`, the exports and Lua.
---
---The engine first counts each recording by raw facts, on all cores. Only then are the distinct facts named, and added
---to each section's sums, from which its tables are made.
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local nothing_kept = require("xperf.samples.nothing_kept")
local numbering = require("xperf.query.numbering")
local plan = require("xperf.query.plan")
local progress = require("xperf.progress")
local report = require("xperf.query.report")
local sums = require("xperf.query.sums")
local recorder_notes = require("xperf.samples.recorder_notes")
local unnamed = require("xperf.query.unnamed")

local query = {}

---@class xperf.Query
---@field sections xperf.Section[]
---@field options table<string, any>
---@field layout? xperf.Layout
---@field recordings xperf.QueryRecording[] In the order in which they are read: baselines first.
---@field package plans xperf.Plans
---@field package summed? table<xperf.Section, xperf.Sums[]> By side, for what had been read when they were asked for.
---@field package is_settled boolean
local Query = {}
Query.__index = Query

---@param sections xperf.Section[]
---@return xperf.QueryRecording[]
local function recordings_of(sections)
  local baselines, others = {}, {}
  for _, section in ipairs(sections) do
    for position, side in ipairs(section.sides) do
      lists.append(position == 1 and section.sides[2] and baselines or others, side)
    end
  end
  return lists.unique(lists.append(baselines, others))
end

---@param sections xperf.Section[]
---@param options table<string, any>
---@param layout? xperf.Layout
---@return xperf.Query
function query.new(sections, options, layout)
  local self = setmetatable({
    sections = sections, options = options, layout = layout, recordings = recordings_of(sections),
    plans = plan.of_sections(sections), is_settled = false,
  }, Query)
  for _, section in ipairs(sections) do
    for _, side in ipairs(section.sides) do
      for _, recording in ipairs(side) do recording:check(section) end
    end
  end
  return self
end

-- Summing ----------------------------------------------------------------------------------------------------------

---@param section xperf.Section
---@return xperf.Sums[] # For each side, with nothing in them.
local function new_sums(section)
  local by_side, numbers = {}, numbering.new(section)
  for side in ipairs(section.sides) do by_side[side] = sums.new(section, numbers) end
  return by_side
end

---@param by_side xperf.Sums[]
---@param is_due fun(recording: xperf.QueryRecording): boolean
---@param are_all boolean
local function add_recordings(by_side, is_due, are_all)
  local section, renames, due = by_side[1].section, by_side[1].numbering.renames, {}
  for side, recordings in ipairs(section.sides) do
    due[side] = {}
    for _, recording in ipairs(recordings) do
      if is_due(recording) then
        table.insert(due[side], recording)
        if renames then renames:look_at(recording, side == 1) end
      end
    end
  end
  for side, own in ipairs(by_side) do own:add(due[side], are_all) end
end

---Sums what has been read so far by any section that needs no more than the query counts. The recordings must be open.
---@param section xperf.Section
---@return xperf.Sums[] # For each side.
function Query:sum(section)
  for _, recording in ipairs(self.is_settled and {} or self.recordings) do recording:settle() end
  self.is_settled = true
  local by_side = new_sums(section)
  add_recordings(by_side, function() return true end, true)
  for _, own in ipairs(by_side) do own:finish() end
  return by_side
end

---@param section xperf.Section One of its own.
---@return xperf.Sums[]
function Query:sums_of(section)
  self.summed = self.summed or {}
  self.summed[section] = self.summed[section] or self:sum(section)
  return self.summed[section]
end

---Drops the sums, for a caller that has changed the sections' conditions or graphs.
function Query:sum_again()
  self.summed = nil
end

-- Reading ----------------------------------------------------------------------------------------------------------

---Adds each recording to the sums and closes it before the next is opened, so that memory follows the rows.
---@param self xperf.Query
---@param count fun(recording: xperf.QueryRecording)
local function read_in_turn(self, count)
  self.summed = {}
  for _, section in ipairs(self.sections) do self.summed[section] = new_sums(section) end
  for _, recording in ipairs(self.recordings) do
    count(recording)
    recording:settle()
    for _, by_side in pairs(self.summed) do
      add_recordings(by_side, function(other) return other == recording end, false)
      by_side[1].numbering:detach()
    end
    recording:close()
  end
  for _, by_side in pairs(self.summed) do
    for _, own in ipairs(by_side) do own:finish() end
  end
end

---Reads to the end of the input.
---@param for_exploring? boolean The caller will also sum by other sections than the query's own.
---@return xperf.Query self
function Query:read(for_exploring)
  local bar, all_open = progress.new(self.recordings), true
  local function count(recording)
    recording:start(self.plans, not for_exploring)
    while recording:step() do bar.update() end
    bar.update()
  end
  for _, recording in ipairs(self.recordings) do all_open = all_open and recording.session ~= nil end
  if all_open then
    for _, recording in ipairs(self.recordings) do count(recording) end
  else
    read_in_turn(self, count)
  end
  bar.finish()
  return self
end

---Starts on a live source, which `step` then reads.
---@return xperf.Query self
function Query:start()
  self.recordings[1]:start(self.plans)
  return self
end

---Reads some more of a live source. If that is idle, this returns within some tens of milliseconds.
---@return boolean more
function Query:step()
  self.is_settled, self.summed = false, nil
  return self.recordings[1]:step()
end

-- Results ----------------------------------------------------------------------------------------------------------

---@return xperf.Measured[]
function Query:measured()
  local list = {}
  for i, recording in ipairs(self.recordings) do
    local totals, names = recording:totals(), {}
    for _, event in ipairs(recording.events) do
      if not event.name:find("^dummy") then names[#names + 1] = event.whole_name end
    end
    list[i] = {
      file = recording.name, host = recording.host, duration = totals.last_time - totals.first_time,
      command = recording.command, events = lists.unique(names),
    }
  end
  return list
end

---@return xperf.Table[] # Of what has been read so far.
function Query:tables()
  local list = {}
  for _, section in ipairs(self.sections) do
    local by_side = self:sums_of(section)
    for side, own in ipairs(section.rows == "blocks" and by_side or {}) do
      if not next(own.totals) then
        fail("%s has no cycle counts in its branch stacks; record with -b on a CPU that times branches, such as "
          .. "Intel's since Skylake", section.sides[side].name)
      end
    end
    if section.method then
      lists.append(list, require("xperf.query.comparison")(by_side)) -- only loaded when needed, as all that compares
    elseif not section.take then
      lists.append(list, report(by_side[1]))
    end
  end
  return list
end

---Makes each note say which recording it is about.
---@param notes xperf.Note[]
---@param name string
---@return xperf.Note[]
function query.attributed(notes, name)
  local named = {}
  for i, note in ipairs(notes) do
    local has_name = note.message:sub(1, #name + 1) == name .. " "
    named[i] = { kind = note.kind, message = has_name and note.message or name .. ": " .. note.message }
  end
  return named
end

---@param self xperf.Query
---@param side xperf.Side
---@return boolean # Whether the filters refused all its samples, as far as it has been summed.
local function kept_nothing(self, side)
  local is_summed = false
  for section, by_side in pairs(self.summed or {}) do
    for position, own in ipairs(by_side) do
      if section.sides[position] == side and not own:is_empty() then return false end
      is_summed = is_summed or section.sides[position] == side
    end
  end
  return is_summed
end

---@param self xperf.Query
---@param side xperf.Side
---@return xperf.Note[]
local function notes_of_side(self, side)
  local notes, unnamed_code, samples = {}, {}, 0
  local is_empty = kept_nothing(self, side)
  for _, recording in ipairs(side) do
    local own, found = recording:notes()
    own = lists.append(lists.copy(own), { is_empty and nothing_kept(recording, recording.options) or nil })
    lists.append(notes, side[2] and query.attributed(own, recording.name) or own)
    lists.append(unnamed_code, found)
    samples = samples + recording:totals().samples
  end
  lists.append(notes, unnamed.notes(unnamed_code))
  if samples == 0 and (notes[#notes] or {}).kind ~= "empty" and not recorder_notes.explain_emptiness(notes) then
    local has_tracepoints = next(side[1].fields) ~= nil
    local reason = has_tracepoints and "none of its events happened in the target; check any --filter, or add -a"
      or "record for longer, or at a higher rate with -F"
    notes[#notes + 1] = { kind = "empty", message = side[1].name .. " has no samples; " .. reason }
  end
  return notes
end

---@return xperf.Note[] # To be asked for after the tables.
function Query:notes()
  local notes, sides, shapes = {}, {}, {}
  for _, section in ipairs(self.sections) do
    local numbers = self.summed and self.summed[section] and self.summed[section][1].numbering
    if numbers then lists.append(notes, numbers.events.notes) end
    if numbers and numbers.renames then lists.append(notes, numbers.renames.notes) end
    lists.append(sides, section.sides)
    shapes[#shapes + 1] = section.shape
  end
  sides = lists.unique(sides)
  for _, side in ipairs(sides) do
    local own = notes_of_side(self, side)
    lists.append(notes, sides[2] and not side[2] and query.attributed(own, side.name) or own)
  end
  for _, shape in ipairs(lists.unique(shapes)) do lists.append(notes, shape:notes()) end
  return notes
end

---@param tables xperf.Table[]
---@return string? # The layout's own page, if it has one.
function Query:page(tables)
  local render = self.layout and self.layout.render
  if not render or self.options.compares then return nil end
  local plain = {}
  for i, tbl in ipairs(tables) do plain[i] = tbl:plain() end
  local page = render(plain)
  return page and tostring(page)
end

---A million rows take hundreds of megabytes at each step, so what a later step does not need is freed before it. Call
---graphs and exports go back to the raw rows and the cells.
---@param self xperf.Query
local function free_as_it_goes(self)
  for _, section in ipairs(self.sections) do
    if section.take or section.graph or section.children then return end
  end
  for _, section in ipairs(self.sections) do self:sums_of(section)[1].is_read_once = true end
  for _, recording in ipairs(self.recordings) do recording:drop_rows() end
end

---The last thing to ask of a query.
---@return xperf.Document
function Query:document()
  free_as_it_goes(self)
  local tables = self:tables()
  local title = self.layout and self.layout.title
  return { title = title, tables = tables, notes = self:notes(), measured = self:measured() }
end

return query
