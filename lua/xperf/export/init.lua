---The documents of `report` and `diff` in the formats that hold stacks.
local fail = require("xperf.fail")
local filters_in = require("xperf.formats.stacks").filters_in
local gather = require("xperf.export.gather")
local live_table = require("xperf.export.live_table")
local names = require("xperf.samples.names")
local query = require("xperf.query")
local section_for = require("xperf.export.section")
local source_reader = require("xperf.annotate.sources")
local system = require("xperf.core.system")
local text = require("xperf.core.text")

local export = {}

-- These shape a report's tables, which only the page has.
local FOR_TABLES = {
  "percent-limit", "fields", "show-nr-samples", "show-total-period", "show-cpu-utilization", "hierarchy", "inverted",
  "branch-stack", "baseline", "embed-source",
}

---Refuses what the format cannot do, before anything is read.
---@param options table<string, any> Those of `report`, with the format's `stack_style`.
function export.check(options)
  if options.stack_style.binary and not options.output and system.terminal_size(1) then
    fail("--format %s is binary, and this is a terminal; name a file with -o", options.format)
  end
  if options.stack_style.tables then return end
  for _, name in ipairs(FOR_TABLES) do
    if options[name:gsub("%-", "_")] then
      fail("--%s is for tables, and --format %s holds only stacks", name, options.format)
    end
  end
  options.branch_stack = false
end

---@param sections xperf.Section[] The report's.
---@param options table<string, any> As `check` left them.
---@param layout xperf.Layout
---@return xperf.Document
function export.report(sections, options, layout)
  local style, first = options.stack_style, sections[1]
  local side, live = first.sides[#first.sides], nil
  local section = section_for(first, style, { side }, function(root_keys)
    local frame_keys = {}
    if style.tables then live, frame_keys = live_table(first, root_keys) end
    return frame_keys
  end)
  local gathering = gather.start(section)
  local counted = style.tables and { unpack(sections, live and 2 or 1) } or {}
  table.insert(counted, section)
  local asked = query.new(counted, options, layout):read()
  local document, by_side = asked:document(), asked:sums_of(section)
  if style.tables and layout.combine then document.tables = layout.combine(document.tables) end
  local profile = gathering:finish(by_side)
  profile.page.table, profile.page.relative = live, first.relative
  profile.source_of = options.embed_source and source_reader(options) or nil
  document.notes[#document.notes + 1] = gathering:note(by_side[1])
  document.profiles, document.selection = { profile }, filters_in(options)
  document.title = document.title or first.spec.title or side.name:match("([^/]*)/*$")
  return document
end

---A comparison, with a differential profile above its tables.
---@param sections xperf.Section[]
---@param options table<string, any>
---@return xperf.Document
function export.changes(sections, options)
  local sides, paths = sections[1].sides, {}
  local section = section_for(sections[1], options.stack_style, sides)
  local gathering = gather.start(section)
  table.insert(sections, section)
  local asked = query.new(sections, options):read()
  local document = asked:document()
  for i, side in ipairs(sides) do paths[i] = text.inert(side.name) end
  local short = names.short_paths(paths)
  document.profiles = { gathering:finish(asked:sums_of(section), short) }
  document.selection = filters_in(options)
  document.title = ("%s → %s"):format(short[1], table.concat(short, ", ", 2))
  return document
end

return export
