---Adds what a report has counted to a flame. Each cell of a grouping by event, keys and thread goes to one track,
---below its own root frames.
local grouping = require("xperf.report.grouping")
local hist = require("xperf.core.hist")
local lists = require("xperf.lists")
local profile = require("xperf.report.profile")
local text = require("xperf.core.text")

local gather = {}

---Reads a report that has a `flame_section`.
---@param report xperf.Report
---@return xperf.Report
function gather.read(report)
  -- Broken stacks hold many addresses in no mapping, which are all one frame.
  for _, session in ipairs(not report.profile.by_instruction and report.sessions or {}) do session:merge_unmapped() end
  return report:read()
end

---@param report xperf.Report One with a `flame_section`, that has been read.
---@return xperf.Grouping
function gather.grouping(report)
  local section, style, place_of = report.flame_section, report.options.flame_style, {}
  report.profile:settle(report.options.inline ~= false or style.lines)
  for i, session in ipairs(report.sessions) do place_of[session] = i end
  local keys = lists.copy(section.shown_keys)
  if style.threads then
    keys[#keys + 1] = { name = "thread", title = "", from = "thread" }
    keys[#keys + 1] = {
      name = "place", title = "", from = "recording",
      value = function(recording) return place_of[recording.session] end,
    }
  end
  return grouping.new(require("xperf.report.numbering").new(report.profile), section, { keys = keys })
end

---@param grouped xperf.Grouping
---@param tally xperf.Tally
---@return xperf.FlameMeasure
function gather.measure(grouped, tally)
  local is_time = require("xperf.report.section").costs_time(grouped.section, tally.event)
  return { name = text.inert(tally.name), unit = is_time and "nanoseconds" or "count" }
end

---@param numbering xperf.Numbering
---@param key xperf.Key
---@return string[] labels By the key's number.
local function labels_of(numbering, key)
  local labels = lists.range(numbering:count(key)) --[[@as any[] ]]
  numbering:label(key, labels, { [0] = 0, #labels })
  local column = { name = "label", format = key.format or "id", digits = key.digits }
  for i, label in ipairs(labels) do labels[i] = require("xperf.table.cells").shown(column, { label = label }) end
  return labels
end

---@param flame xperf.Flame
---@param grouped xperf.Grouping
---@return fun(group: integer): table, integer # A group's track, less its measure, and the node of its root frames.
local function placer(flame, grouped)
  local numbering, labels = grouped.numbering, {}
  for i, key in ipairs((grouped.section --[[@as xperf.FlameSection]]).shown_keys) do
    labels[i], flame.label_names[i] = labels_of(numbering, key), flame.style.labels and text.inert(key.name) or nil
  end
  local function value(group, index)
    return grouped.keys[index] and numbering:reader(grouped.keys[index])(grouped:key_number(group, index))
  end
  return function(group)
    local own, thread, recording = {}, value(group, #labels + 1), value(group, #labels + 2)
    for i in ipairs(labels) do own[i] = labels[i][grouped:key_number(group, i)] or "[unknown]" end
    local track = { labels = flame.style.labels and own or {}, thread = thread, recording = recording }
    track.name = table.concat(thread and { recording, thread.pid, thread.tid } or track.labels, "\0")
    return track, flame.style.labels and 0 or flame:root(own)
  end
end

---Adds the tracks of one event, the heaviest first.
---@param flame xperf.Flame
---@param tally xperf.Tally
---@param measure integer
---@param place fun(group: integer): table, integer
---@param source {track_of_class: any, caller_of_class: any}
local function add_tracks(flame, tally, measure, place, source)
  local tracks, by_name = {}, {}
  for _, group in ipairs(tally.groups) do
    local cell, track, caller = tally.cell_of[group], place(group)
    if not by_name[track.name] then
      track.measure, track.weight, track.samples, track.cells = measure, 0, 0, {}
      tracks[#tracks + 1], by_name[track.name] = track, track
    end
    track, source.caller_of_class[cell + 1] = by_name[track.name], caller
    track.weight = track.weight + tally.cells:number(cell, 1)
    track.samples = track.samples + tally.cells:number(cell, 0)
    table.insert(track.cells, cell)
  end
  table.sort(tracks, function(a, b) return a.weight > b.weight or a.weight == b.weight and a.name < b.name end)
  for _, track in ipairs(tracks) do
    table.insert(flame.tracks, track)
    for _, cell in ipairs(track.cells) do source.track_of_class[cell + 1] = #flame.tracks end
  end
end

---@param flame xperf.Flame
---@param grouped xperf.Grouping
---@param measures table<xperf.Tally, integer> The flame's measure for each event that it is to hold.
---@param inlines boolean
function gather.add(flame, grouped, measures, inlines)
  local section, place = grouped.section --[[@as xperf.FlameSection]], placer(flame, grouped)
  local plan, classes = section.plan, grouped.cells:count() + 1
  local source = {
    track_of_class = hist.numbers(classes), caller_of_class = hist.numbers(classes), inlines = inlines,
    cut_frame = flame:cut_frame(),
    columns = {
      leaf = profile.column(plan.keys, { fact = "location" }), stack = profile.column(plan.keys, { fact = "stack" }),
      time = section.time_key and grouped.numbering.profile:columns(plan, section.time_key)[1],
    },
  }
  for _, tally in ipairs(grouped.tallies) do
    if measures[tally] then add_tracks(flame, tally, measures[tally], place, source) end
  end
  local frames = require("xperf.export.frames")(flame, grouped.numbering)
  for i, part in ipairs(grouped.parts) do
    source.raw, source.frames, source.class_of_row = part.raw, frames[i], part.cell
    flame.stacks:add_rows(part.part.session, source)
  end
  flame.time_step = section.time_step
end

return gather
