---`report` in the formats that hold stacks.
local events = require("xperf.query.events")
local fail = require("xperf.fail")
local flames = require("xperf.export.flame")
local formats = require("xperf.formats")
local gather = require("xperf.export.gather")
local query = require("xperf.query")
local request = require("xperf.export.request")
local system = require("xperf.core.system")

local export = {}

---What was recorded, and when.
---@class xperf.Origin
---@field title string
---@field start number In nanoseconds since 1970.
---@field duration number Of all the recordings together.

---@class xperf.Document
---@field flames? xperf.Flame[]
---@field origin? xperf.Origin

---@class xperf.Format
---@field flame_style? xperf.FlameStyle For the formats that hold stacks.
---@field binary? boolean

-- These shape a report's tables, which only the page has.
local FOR_TABLES = {
  "percent-limit", "fields", "show-nr-samples", "show-total-period", "show-cpu-utilization", "hierarchy", "inverted",
  "branch-stack", "baseline",
}

---Refuses what the format cannot do, before anything is read.
---@param options table<string, any> Those of `report`, with the format's `flame_style`.
function export.check(options)
  if formats.find(options.format).binary and not options.output and system.terminal_size(1) then
    fail("--format %s is binary, and this is a terminal; name a file with -o", options.format)
  end
  if options.flame_style.has_tables then return end
  for _, name in ipairs(FOR_TABLES) do
    if options[name:gsub("%-", "_")] then
      fail("--%s is for tables, and --format %s holds only stacks", name, options.format)
    end
  end
  options.branch_stack = false
end

---Without a wall clock, a recording is taken to have ended when its file was last written.
---@param session xperf.Session
---@return number start
---@return number duration
local function span_of(session)
  local totals = session:totals()
  local duration = math.max(totals.last_time - totals.start_time, 0)
  local wall, recorded = require("xperf.core.clocks")(session)
  if wall then return math.max(tonumber(wall) + (totals.start_time - tonumber(recorded)), 0), duration end
  local status = system.status(session.name)
  return math.max((status and status.modified or os.time()) * 1e9 - duration, 0), duration
end

---@param recordings xperf.QueryRecording[] That have been read.
---@return xperf.Origin
local function origin_of(recordings)
  local first, total = math.huge, 0
  for _, recording in ipairs(recordings) do
    local start, duration = span_of(recording.session)
    first, total = math.min(first, start), total + duration
  end
  local title = require("xperf.core.text").inert(recordings[1].name:match("([^/]*)/*$"))
  if recordings[2] then title = ("%s and %d more"):format(title, #recordings - 1) end
  return { title = title, start = first, duration = total }
end

---@param sums xperf.Sums
---@param options table<string, any>
---@return xperf.QueryEvent[] chosen
---@return xperf.Note? note Says which were left out.
local function choose_events(sums, options)
  local named, sampled, others = events.chosen(sums.numbering.events, options.event), {}, {}
  for _, event in ipairs(named) do
    if sums.totals[event.number].samples > 0 then sampled[#sampled + 1] = event end
  end
  if not sampled[1] then return { named[1] } end
  if options.flame_style.all_events or not sampled[2] then return sampled end
  for i = 2, #sampled do others[i - 1] = sampled[i].name end
  return { sampled[1] }, { kind = "events", message =
    ("this is %s alone, since --format %s holds one event; --event chooses another: %s")
    :format(sampled[1].name, options.format, table.concat(others, ", ")) }
end

---@param options table<string, any> As `check` left them.
---@param sections xperf.Section[] The report's.
---@param layout xperf.Layout
---@return xperf.Document
function export.document(options, sections, layout)
  local style, first = options.flame_style, sections[1]
  local side = first.sides[#first.sides]
  local section = request(first, style, { side })
  local counted = style.has_tables and sections or {}
  table.insert(counted, section)
  local asked = query.new(counted, options, layout):read()
  local document, sums = asked:document(), asked:sums_of(section)[1]
  local flame, measures = flames.new(style), {}
  local chosen, note = choose_events(sums, options)
  for i, event in ipairs(chosen) do flame.measures[i], measures[event.number] = gather.measure(section, event), i end
  gather.add(flame, sums, measures)
  document.notes[#document.notes + 1] = note
  document.flames, document.origin = { flame:finish() }, origin_of(side)
  return document
end

return export
