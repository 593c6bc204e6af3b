---Makes a profile from what a query counts. Each recording's stacks go into it as that recording is summed, and each
---cell of the sums is one track and one set of root frames.
local events = require("xperf.query.events")
local frames = require("xperf.export.frames")
local hist = require("xperf.core.hist")
local measured = require("xperf.samples.measured")
local plan = require("xperf.query.plan")
local profiles = require("xperf.export.profile")
local text = require("xperf.core.text")

local gather = {}

local SAMPLES, PERIOD = 0, 1

---One side's cells, as far as they have been placed.
---@class xperf.PlacedCells
---@field side integer
---@field count integer
---@field capacity integer
---@field tracks any By cell; 0 for an event that is left out.
---@field callers any By cell: the node of its root frames.

---@class xperf.Gathering
---@field package section xperf.ProfileSection
---@field package profile xperf.Profile
---@field package frames xperf.ProfileFrames
---@field package placed table<xperf.Sums, xperf.PlacedCells>
---@field package track_numbers table<string, integer>
---@field package origins {sums: xperf.Sums, event: integer, side: integer, cell: integer?}[] Of each track.
---@field package only_event? xperf.QueryEvent In a format that holds one.
local Gathering = {}
Gathering.__index = Gathering

---@param sums xperf.Sums
---@return xperf.QueryEvent[] # Those that were asked for and have samples.
local function sampled_events(sums)
  local sampled = {}
  for _, event in ipairs(events.chosen(sums.numbering.events, sums.section.options.only_event)) do
    if sums.totals[event.number].samples > 0 then sampled[#sampled + 1] = event end
  end
  return sampled
end

---@param self xperf.Gathering
---@param sums xperf.Sums
---@return table<integer, boolean> # By the event's number.
local function wanted_events(self, sums)
  local sampled, wanted = sampled_events(sums), {}
  if not self.section.style.all_events then self.only_event = self.only_event or sampled[1] end
  for _, event in ipairs(self.only_event and { self.only_event } or sampled) do wanted[event.number] = true end
  return wanted
end

---@param self xperf.Gathering
---@param sums xperf.Sums
---@param event integer
---@param cell? integer Without one, it is the track of the event's refused samples.
---@return integer track
local function track_for(self, sums, event, cell)
  local section, side = self.section, self.placed[sums].side
  local identity = { side, event, not cell and "rest" or nil }
  for index = section.style.labels and 1 or #section.shown_keys + 1, cell and #section.keys or 0 do
    identity[#identity + 1] = sums:key_number(cell --[[@as integer]], index)
  end
  local name = table.concat(identity, " ")
  if not self.track_numbers[name] then
    table.insert(self.origins, { sums = sums, event = event, side = side, cell = cell })
    self.track_numbers[name] = #self.origins
  end
  return self.track_numbers[name]
end

---@param self xperf.Gathering
---@param sums xperf.Sums
---@param wanted table<integer, boolean>
---@return xperf.PlacedCells
local function place_new_cells(self, sums, wanted)
  local section, placed, count = self.section, self.placed[sums], sums.cells:count()
  if count >= placed.capacity then
    placed.capacity = 2 * count + 1
    local tracks, callers = hist.numbers(placed.capacity), hist.numbers(placed.capacity)
    for cell = 1, placed.count do tracks[cell], callers[cell] = placed.tracks[cell], placed.callers[cell] end
    placed.tracks, placed.callers = tracks, callers
  end
  for cell = placed.count + 1, count do
    local event, node = sums:key_number(cell, 0), 0
    if wanted[event] then
      for index = 1, section.style.labels and 0 or #section.shown_keys do
        node = self.profile.export:call(node, self.frames:of_label(index, sums:key_number(cell, index)))
      end
      placed.tracks[cell], placed.callers[cell] = track_for(self, sums, event, cell), node
    end
  end
  placed.count = count
  return placed
end

---@param self xperf.Gathering
---@param session xperf.Session
local function add_span(self, session)
  local profile, start, totals = self.profile, measured.start(session), session:totals()
  profile.start = profile.start == 0 and start or math.min(profile.start, start)
  profile.duration = profile.duration + math.max(totals.last_time - totals.start_time, 0)
  profile.page.clock = not self.section.sides[1][2] and totals.start_time / 1e9 or nil
end

---@param self xperf.Gathering
---@param rows xperf.SortedRows
---@param sums xperf.Sums
local function take(self, rows, sums)
  local section, recording = self.section, rows.recording
  for number, side in ipairs(self.placed[sums] and {} or section.sides) do
    if side[recording.number] == recording then self.placed[sums] = { side = number, count = 0, capacity = 0 } end
  end
  local wanted, rest_tracks = wanted_events(self, sums), hist.numbers(#recording.events + 1)
  local placed = place_new_cells(self, sums, wanted)
  for i, event in ipairs(section.keeps_rest and recording.events or {}) do
    local number = sums.numbering.events.numbers[event]
    rest_tracks[i - 1] = wanted[number] and track_for(self, sums, number) or 0
  end
  self.profile.export:add_rows(recording.session, {
    raw = rows.raw, columns = plan.stack_columns(section.plan), timeline = recording:timeline(section.plan),
    class_of_row = rows.cells, track_of_class = placed.tracks, caller_of_class = placed.callers,
    rest_tracks = rest_tracks, frames = self.frames:of_locations(sums.numbering, recording),
    cut_frame = self.frames:of_cut(), inlines = section.draws_inlines, by_line = section.style.lines,
  })
  add_span(self, recording.session)
end

---Has a section's stacks gathered as its query is read.
---@param section xperf.ProfileSection
---@return xperf.Gathering
function gather.start(section)
  local self = setmetatable({
    section = section, profile = profiles.new(section.style), frames = frames.new(section), placed = {},
    track_numbers = {}, origins = {},
  }, Gathering)
  function section.take(rows, sums) take(self, rows, sums) end
  return self
end

---In a comparison each event has a measure for each side, the baseline's first.
---@param self xperf.Gathering
---@param by_side xperf.Sums[]
---@param side_names string[]
---@return table<integer, integer> # The first measure of each event, by the event's number.
local function add_measures(self, by_side, side_names)
  local measures, firsts, is_sampled = self.profile.measures, {}, {}
  for _, origin in ipairs(self.origins) do is_sampled[origin.event] = true end
  local chosen = events.chosen(by_side[1].numbering.events, self.section.options.only_event)
  if not self.origins[1] and chosen[1] then is_sampled[chosen[1].number] = true end
  for _, event in ipairs(chosen) do
    local first = #measures + 1
    for side = 1, is_sampled[event.number] and #by_side or 0 do
      local unit = self.section:costs_time(event) and "nanoseconds" or "count"
      local measure = { name = text.inert(event.name), unit = unit }
      if by_side[2] then
        measure.name = ("%s in %s"):format(measure.name, side_names[side])
        measure.is_baseline, measure.against = side == 1, side == 1 and first + 1 or first
      end
      table.insert(measures, measure)
    end
    firsts[event.number] = first
  end
  return firsts
end

---@param self xperf.Gathering
---@param origin table
---@param labels string[][] By the index of a key, and the number of its value.
---@return xperf.ProfileTrack # Without its measure.
local function describe_track(self, origin, labels)
  local section, sums, cell = self.section, origin.sums, origin.cell
  local track = { labels = {}, weight = 0, samples = 0, is_rest = not cell or nil }
  if not cell then return track end
  local function value(index) return sums.numbering.values[section.keys[index]]:value(sums:key_number(cell, index)) end
  for index, own in ipairs(labels) do track.labels[index] = own[sums:key_number(cell, index)] end
  if section.thread_index then
    local pid, tid, comm = value(section.thread_index):match("^(%S+) (%S+) (.*)")
    track.thread = { pid = tonumber(pid), tid = tonumber(tid), comm = text.inert(comm) }
    track.recording = value(section.thread_index + 1)
  end
  if section.state_index and sums.numbering.events[origin.event].first.has_states then
    track.state = text.inert(tostring(value(section.state_index)))
  end
  return track
end

---@param by_side xperf.Sums[] The section's, once its query has been read.
---@param side_names? string[] For a comparison.
---@return xperf.Profile
function Gathering:finish(by_side, side_names)
  local section, profile, numbering, labels = self.section, self.profile, by_side[1].numbering, {}
  for index, key in ipairs(section.shown_keys) do
    table.insert(section.style.labels and profile.label_names or profile.page.root_keys, text.inert(key.name))
    labels[index] = section.style.labels and frames.labels_of(numbering.values[key]) or nil
  end
  local first_measures = add_measures(self, by_side, side_names or {})
  for number, origin in ipairs(self.origins) do
    profile.tracks[number] = describe_track(self, origin, labels)
    profile.tracks[number].measure = first_measures[origin.event] + origin.side - 1
  end
  for sums, placed in pairs(self.placed) do
    for cell = 1, placed.count do
      local track = profile.tracks[placed.tracks[cell]]
      if track then
        track.weight = track.weight + sums:number(cell, PERIOD)
        track.samples = track.samples + sums:number(cell, SAMPLES)
      end
    end
  end
  profiles.finish(profile, self.frames:count(), self.frames:describer(numbering))
  return profile
end

---@param sums xperf.Sums
---@return xperf.Note? # Says which events a format that holds one has left out.
function Gathering:note(sums)
  local others = {}
  for _, event in ipairs(self.only_event and sampled_events(sums) or {}) do
    if event ~= self.only_event then others[#others + 1] = event.name end
  end
  if not others[1] then return nil end
  local message = ("this is %s alone, since --format %s holds one event; --event chooses another: %s")
    :format(self.only_event.name, self.section.options.format, table.concat(others, ", "))
  return { kind = "events", message = message }
end

return gather
