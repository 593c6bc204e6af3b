---`diff` as a page, with a differential flame graph above its tables.
local flames = require("xperf.export.flame")
local gather = require("xperf.export.gather")
local names = require("xperf.samples.names")
local query = require("xperf.query")
local request = require("xperf.export.request")
local text = require("xperf.core.text")

---@type xperf.FlameStyle
local STYLE = { compares = true, all_events = true }

---Each event has a measure for each side, the baseline's first.
---@param flame xperf.Flame
---@param by_side xperf.Sums[]
---@param side integer
---@param name string
local function add_side(flame, by_side, side, name)
  local sums, measures = by_side[side], {}
  for number, event in ipairs(sums.numbering.events) do
    local measure, baseline = gather.measure(sums.section, event), (number - 1) * #by_side + 1
    measure.name, measure.is_baseline = ("%s in %s"):format(measure.name, name), side == 1
    measure.against = side == 1 and baseline + 1 or baseline
    flame.measures[baseline + side - 1], measures[number] = measure, baseline + side - 1
  end
  flame.aliases = sums.numbering.renames:of(sums.section.sides[side][1]).objects
  gather.add(flame, sums, measures)
end

---@param sections xperf.Section[]
---@param options table<string, any>
---@return xperf.Document
return function(sections, options)
  local sides, paths = sections[1].sides, {}
  local flame_section = request(sections[1], STYLE, sides)
  table.insert(sections, flame_section)
  local asked = query.new(sections, options):read()
  local flame, document = flames.new(STYLE), asked:document()
  for i, side in ipairs(sides) do paths[i] = text.inert(side.name) end
  local short = names.short_paths(paths)
  for side, name in ipairs(short) do add_side(flame, asked:sums_of(flame_section), side, name) end
  document.flames = { flame:finish() }
  document.title = ("%s → %s"):format(short[1], table.concat(short, ", ", 2))
  return document
end
