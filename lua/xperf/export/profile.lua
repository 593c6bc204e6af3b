---A profile: weighed stacks, with all that a viewer is told about them. Every format for stacks writes one of these.
local export = require("xperf.core.export")
local lists = require("xperf.lists")
local names = require("xperf.samples.names")
local text = require("xperf.core.text")

local profile = {}

---What stacks are weighed by. Two are never added together.
---@class xperf.ProfileMeasure
---@field name string
---@field unit "nanoseconds"|"bytes"|"count"
---@field against? integer In a comparison, the measure that it is compared with.
---@field is_baseline? boolean

---Some of a profile's stacks, all of one measure.
---@class xperf.ProfileTrack
---@field measure integer
---@field labels string[] By the profile's `label_names`.
---@field weight number
---@field samples number
---@field thread? {pid: integer, tid: integer, comm: string} If the format asked for threads, and there are any.
---@field recording? integer Which of several the thread is in, from 1.
---@field state? string Internal.
---@field is_rest? boolean Internal. It holds what the filters refused, with no stacks.

---Weighed stacks, as a format that declares `stacks` finds them in its document's `profiles`.
---@class xperf.Profile
---@field title? string
---@field measures xperf.ProfileMeasure[]
---@field tracks xperf.ProfileTrack[] By measure, the heaviest first.
---@field label_names string[] The keys of `-s`, if the format asked for labels.
---@field start number When the recording began, in nanoseconds since 1970; or 0.
---@field duration number In nanoseconds; or 0.
---@field style xperf.StackStyle Internal.
---@field export xperf.Export Internal.
---@field page table Internal. What only the HTML page is told; see its `ProfileData`.
---@field row_nodes? integer[] Internal. For a table whose rows are stacks, the node of each.
---@field source_of? fun(path: string): xperf.SourceFile? Internal. If the page is to hold source text.
---@field package frames? xperf.ProfileFrame[]
local Profile = {}
Profile.__index = Profile

---@param style xperf.StackStyle
---@return xperf.Profile
function profile.new(style)
  return setmetatable({
    export = export.new(), style = style, measures = {}, tracks = {}, label_names = {}, start = 0, duration = 0,
    page = { root_keys = {} },
  }, Profile)
end

-- Making one -------------------------------------------------------------------------------------------------------

---A frame that stands for no code.
---@param style xperf.StackStyle
---@param name string
---@return xperf.ProfileFrame
function profile.label_frame(style, name)
  name = name == "" and "[unnamed]" or text.inert(name)
  return { kind = "label", name = style.spell and style.spell(name) or name }
end

---@param symbol xperf.Symbol
---@return string
function profile.name_of(symbol)
  return names.is_vague(symbol) and names.of_unnamed(symbol.dso.name) or symbol.name
end

---@param style xperf.StackStyle
---@param symbol xperf.Symbol
---@param name string
---@param file? string
---@param line? integer
---@return xperf.ProfileFrame
function profile.code_frame(style, symbol, name, file, line)
  if style.spell then return profile.label_frame(style, name) end
  local dso = symbol.dso
  local is_script = dso.kind == "jit" or dso.kind == "runtime"
  local kind = symbol.inlined and "inlined" or dso.in_kernel and "kernel" or is_script and "jit" or "user"
  -- Generated code is named after its process, but is the same code in another.
  local object = dso.kind == "jit" and "[JIT]" or style.paths and dso.path or dso.name
  return {
    kind = kind, name = text.inert(name), object = text.inert(object), file = file and text.inert(file), line = line,
  }
end

---@param a xperf.ProfileTrack
---@param b xperf.ProfileTrack
---@return boolean
local function comes_before(a, b)
  if a.measure ~= b.measure then return a.measure < b.measure end
  if a.weight ~= b.weight then return a.weight > b.weight end
  local function name_of(track)
    local thread = track.thread or {}
    local parts = { track.recording or 0, thread.pid or "", thread.tid or "", track.state or "", unpack(track.labels) }
    return table.concat(parts, "\0")
  end
  return name_of(a) < name_of(b)
end

---To be called once all stacks have been added. It sorts the tracks.
---@param self xperf.Profile
---@param frame_count integer
---@param describe fun(frame: integer): xperf.ProfileFrame
function profile.finish(self, frame_count, describe)
  local tracks, order = self.tracks, lists.range(#self.tracks)
  table.sort(order, function(a, b) return comes_before(tracks[a], tracks[b]) end)
  self.export:finish(frame_count, describe, order)
  self.tracks = {}
  for position, number in ipairs(order) do self.tracks[position] = tracks[number] end
end

-- Reading and writing ----------------------------------------------------------------------------------------------

---@param self xperf.Profile
---@param track any
---@return integer
local function checked_track(self, track)
  if not self.tracks[track] then error(("there is no track %s, only 1 to %d"):format(track, #self.tracks), 3) end
  return track
end

---Every frame of its stacks, in the order of their names.
---@return xperf.ProfileFrame[]
function Profile:all_frames()
  self.frames = self.frames or self.export:frames()
  return self.frames
end

---Goes through a track's stacks, for a `for` loop. Each comes with its frames, outermost first, its weight and its
---number of samples. If the format asked for times they come in order, with the nanoseconds since the recording began.
---@param track integer
---@return fun(): xperf.ProfileFrame[]?, number, number, number
function Profile:stacks(track)
  local frames, next_rows = self:all_frames(), self.export:reader(checked_track(self, track))
  return coroutine.wrap(function()
    for rows in next_rows do
      for _, row in ipairs(rows) do
        coroutine.yield(self.export:path(row.node, frames), row.weight, row.samples, row.time)
      end
    end
  end)
end

---Writes a line for each stack: its frames between semicolons, a space and its weight.
---@param out xperf.Output
function Profile:write_folded(out)
  self.export:put_folded(out.buffer)
end

---Writes the member `"frames"` of speedscope's `shared` object.
---@param out xperf.Output
function Profile:write_speedscope_frames(out)
  self.export:put_speedscope_frames(out.buffer)
end

---Writes the members of a speedscope profile that hold one track's samples.
---@param track integer
---@param out xperf.Output
function Profile:write_speedscope_samples(track, out)
  self.export:put_speedscope_track(checked_track(self, track), out.buffer)
end

---Writes the members of a Firefox Profiler thread that hold one track's samples, stacks, frames and names.
---@param track integer
---@param out xperf.Output
function Profile:write_firefox_tables(track, out)
  local measure = self.measures[self.tracks[checked_track(self, track)].measure]
  self.export:put_firefox_track(track, measure.unit == "nanoseconds", out.buffer)
end

---Writes the whole profile in pprof's format, gzipped.
---@param types string[] For each measure: the name and the unit of its samples, then those of its weight.
---@param comments string[]
---@param out xperf.Output
function Profile:write_pprof(types, comments, out)
  if #types ~= 4 * #self.measures then error("write_pprof needs four texts for each measure", 2) end
  local labels, events = lists.copy(self.label_names), {}
  for i, track in ipairs(self.tracks) do
    events[i] = track.measure - 1
    lists.append(labels, track.labels)
  end
  self.export:put_pprof({
    types = types, labels = labels, label_count = #self.label_names, comments = comments, event_of_track = events,
    start = self.start, duration = self.duration,
  }, out.buffer)
end

return profile
