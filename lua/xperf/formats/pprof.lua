---pprof's format. Each event is two sample types: its samples, and its period.
local lists = require("xperf.lists")
local text = require("xperf.core.text")

---@param measures xperf.FlameMeasure[]
---@return string[]
local function sample_types(measures)
  local types, taken = {}, {}
  for _, measure in ipairs(measures) do
    -- Stores of profiles know CPU time by this name.
    local name = measure.unit == "nanoseconds" and not taken.cpu and "cpu" or measure.name
    while taken[name] do name = name .. "'" end
    taken[name] = true
    local own = { measures[2] and name .. "_samples" or "samples", "count", name, measure.unit }
    lists.append(types, own)
  end
  return types
end

---@type xperf.Format
return {
  binary = true,
  flame_style = { labels = true, default_key = "comm", all_events = true, lines = true },
  write = function(document, output)
    local flame, origin = document.flames[1], document.origin --[[@as xperf.Origin]]
    local labels, events, comments = lists.copy(flame.label_names), {}, {}
    for i, track in ipairs(flame.tracks) do
      events[i] = track.measure - 1
      lists.append(labels, track.labels)
    end
    for i, note in ipairs(document.quality) do comments[i] = text.inert(note.message) end
    flame.stacks:put_pprof({
      types = sample_types(flame.measures), labels = labels, label_count = #flame.label_names, comments = comments,
      event_of_track = events, start = origin.start, duration = origin.duration,
    }, output)
  end,
}
