---`diff` as a page, with a differential flame graph above its tables.
local gather = require("xperf.export.gather")
local text = require("xperf.core.text")

local difference = {}

---@type xperf.FlameStyle
difference.style = { compares = true, all_events = true }

---@param diff xperf.Diff
---@return string[] names Without their folders, if that leaves them distinct.
local function recording_names(diff)
  local paths, names = {}, {}
  for i, report in ipairs(diff.reports) do paths[i], names[i] = text.inert(report.sessions[1].name), "" end
  require("xperf.report.names").shorten_paths(names, function(i) return paths[i] end)
  return names
end

---Each event has a measure for each recording, the baseline's first.
---@param flame xperf.Flame
---@param diff xperf.Diff
---@param file integer
---@param name string
local function add_recording(flame, diff, file, name)
  local grouped, measures, positions = gather.grouping(diff.reports[file]), {}, {}
  for position, events in ipairs(diff.events) do positions[events[file]] = position end
  for _, tally in ipairs(grouped.tallies) do
    if positions[tally.event] then
      local measure, baseline = gather.measure(grouped, tally), (positions[tally.event] - 1) * #diff.reports + 1
      measure.name, measure.is_baseline = ("%s in %s"):format(measure.name, name), file == 1
      measure.against = file == 1 and baseline + 1 or baseline
      flame.measures[baseline + file - 1], measures[tally] = measure, baseline + file - 1
    end
  end
  flame.aliases = diff.aliases[file]
  gather.add(flame, grouped, measures, diff.options.inline ~= false)
end

---@param document xperf.Document The diff's.
---@param diff xperf.Diff One that was made with `style` as its `flame_style`, and has been read.
function difference.illustrate(document, diff)
  local flame, names = require("xperf.export.flame").new(difference.style), recording_names(diff)
  for file, name in ipairs(names) do add_recording(flame, diff, file, name) end
  document.flames = { flame:finish() }
  document.title = ("%s → %s"):format(names[1], table.concat(names, ", ", 2))
end

return difference
