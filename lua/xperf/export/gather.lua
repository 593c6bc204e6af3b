---Adds what a query has summed to a flame. Each cell of its sums by event, keys and thread goes to one track, below
---its own root frames.
local hist = require("xperf.core.hist")
local frames_of = require("xperf.export.frames")
local output = require("xperf.formats.output")
local plan = require("xperf.query.plan")
local tables = require("xperf.table")
local text = require("xperf.core.text")
local vector = require("xperf.core.vector")

local gather = {}

---@param section xperf.Section
---@param event xperf.QueryEvent
---@return xperf.FlameMeasure
function gather.measure(section, event)
  return { name = text.inert(event.name), unit = section:costs_time(event) and "nanoseconds" or "count" }
end

---@param values xperf.KeyValues
---@return string[] labels By the value's number.
local function labels_of(values)
  local all = vector.ids(values:count(), values:dictionary())
  for number = 1, all.count do all.ids[number - 1] = number end
  local column = { name = "label", format = values.key.format or "id", digits = values.key.digits }
  return output.cells(tables.of_vectors(all.count, { { column, all } }), "label")
end

---@param flame xperf.Flame
---@param sums xperf.Sums
---@return fun(cell: integer): table, integer # A cell's track, less its measure, and the node of its root frames.
local function placer(flame, sums)
  local section, values, labels = sums.section --[[@as xperf.FlameSection]], sums.numbering.values, {}
  for i, key in ipairs(section.shown_keys) do
    labels[i], flame.label_names[i] = labels_of(values[key]), flame.style.labels and text.inert(key.name) or nil
  end
  local function value(cell, index) return values[section.keys[index]]:value(sums:key_number(cell, index)) end
  return function(cell)
    local own = {}
    for i in ipairs(labels) do own[i] = labels[i][sums:key_number(cell, i)] end
    local track = { labels = flame.style.labels and own or {} }
    track.name = table.concat(track.labels, "\0")
    if section.keys[#labels + 1] then
      local pid, tid, comm = value(cell, #labels + 1):match("^(%S+) (%S+) (.*)")
      track.thread = { pid = tonumber(pid), tid = tonumber(tid), comm = comm }
      track.recording = value(cell, #labels + 2)
      track.name = table.concat({ track.recording, pid, tid }, "\0")
    end
    return track, flame.style.labels and 0 or flame:root(own)
  end
end

---Adds the tracks of one event, the heaviest first.
---@param flame xperf.Flame
---@param sums xperf.Sums
---@param cells integer[] The event's.
---@param measure integer
---@param place fun(cell: integer): table, integer
---@param source {track_of_class: any, caller_of_class: any}
local function add_tracks(flame, sums, cells, measure, place, source)
  local tracks, by_name = {}, {}
  for _, cell in ipairs(cells) do
    local track, caller = place(cell)
    if not by_name[track.name] then
      track.measure, track.weight, track.samples, track.cells = measure, 0, 0, {}
      tracks[#tracks + 1], by_name[track.name] = track, track
    end
    track, source.caller_of_class[cell] = by_name[track.name], caller
    track.weight = track.weight + sums:number(cell, 1)
    track.samples = track.samples + sums:number(cell, 0)
    table.insert(track.cells, cell)
  end
  table.sort(tracks, function(a, b) return a.weight > b.weight or a.weight == b.weight and a.name < b.name end)
  for _, track in ipairs(tracks) do
    table.insert(flame.tracks, track)
    for _, cell in ipairs(track.cells) do source.track_of_class[cell] = #flame.tracks end
  end
end

---@param flame xperf.Flame
---@param sums xperf.Sums Of a flame's section.
---@param measures table<integer, integer> The flame's measure for each event that it is to hold, by the event's number.
function gather.add(flame, sums, measures)
  local section, place, classes = sums.section --[[@as xperf.FlameSection]], placer(flame, sums), sums.cells:count() + 1
  local source = {
    track_of_class = hist.numbers(classes), caller_of_class = hist.numbers(classes), inlines = section.draws_inlines,
    cut_frame = flame:cut_frame(), columns = plan.stack_columns(section.plan),
  }
  source.columns.time = section.time_key and plan.columns(section.plan, section.time_key)[1]
  for number in ipairs(sums.numbering.events) do
    if measures[number] then add_tracks(flame, sums, sums:cells_by_event()[number], measures[number], place, source) end
  end
  local parts = section.taken[sums]
  local frames = frames_of(flame, sums, parts)
  for i, part in ipairs(parts) do
    source.raw, source.frames, source.class_of_row = part.raw, frames[i], part.cells
    flame.stacks:add_rows(part.recording.session, source)
  end
  flame.time_step = section.time_step
end

return gather
