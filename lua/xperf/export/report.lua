---`report` in the formats that hold stacks.
local fail = require("xperf.fail")
local gather = require("xperf.export.gather")
local present = require("xperf.table.present")
local system = require("xperf.core.system")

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
  "branch-stack",
}

---@param options table<string, any>
local function refuse_table_options(options)
  for _, name in ipairs(FOR_TABLES) do
    if options[name:gsub("%-", "_")] then
      fail("--%s is for tables, and --format %s holds only stacks", name, options.format)
    end
  end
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

---@param sessions xperf.Session[] That have been read.
---@return xperf.Origin
local function origin_of(sessions)
  local first, total = math.huge, 0
  for _, session in ipairs(sessions) do
    local start, duration = span_of(session)
    first, total = math.min(first, start), total + duration
  end
  local title = require("xperf.core.text").inert(sessions[1].name:match("([^/]*)/*$"))
  if sessions[2] then title = ("%s and %d more"):format(title, #sessions - 1) end
  return { title = title, start = first, duration = total }
end

---@param sessions xperf.Session[]
---@param wanted string A name or a glob; modifiers may be left out.
---@return table<string, boolean> names
local function events_named(sessions, wanted)
  local known, similar = {}, {}
  for _, session in ipairs(sessions) do
    for _, event in ipairs(session.events) do
      local name = event.name:lower()
      known[event.name] = true
      similar[event.name] =
        (name:match("^(.*):%a+$") == wanted:lower() or system.glob_matches(wanted:lower(), name)) or nil
    end
  end
  if known[wanted] then return { [wanted] = true } end
  return next(similar) and similar or fail("--event: %s", require("xperf.suggest").unknown("event", wanted, known))
end

---@param tallies xperf.Tally[]
---@param names? table<string, boolean>
---@param options table<string, any>
---@return xperf.Tally[] chosen
---@return xperf.Note? note Says which were left out.
local function choose_events(tallies, names, options)
  local named, sampled, others = {}, {}, {}
  for _, tally in ipairs(tallies) do named[#named + 1] = (not names or names[tally.name]) and tally or nil end
  for _, tally in ipairs(named) do sampled[#sampled + 1] = tally.samples > 0 and tally or nil end
  if not sampled[1] then return { named[1] } end
  if options.flame_style.all_events or not sampled[2] then return sampled end
  for i = 2, #sampled do others[i - 1] = sampled[i].name end
  return { sampled[1] }, { kind = "events", message =
    ("this is %s alone, since --format %s holds one event; --event chooses another: %s")
    :format(sampled[1].name, options.format, table.concat(others, ", ")) }
end

---@param report xperf.Report
---@param names? table<string, boolean> Of the wanted events.
---@return xperf.Document
local function document_of(report, names)
  local options, grouped, measures = report.options, gather.grouping(report), {}
  local flame = require("xperf.export.flame").new(options.flame_style)
  local tallies, note = choose_events(grouped.tallies, names, options)
  for i, tally in ipairs(tallies) do flame.measures[i], measures[tally] = gather.measure(grouped, tally), i end
  gather.add(flame, grouped, measures, options.inline ~= false)
  local tables, notes = {}, report:notes(not flame.tracks[1])
  for _, tbl in ipairs(report:tables()) do
    if not names or names[tbl.tallies[1].name] or tbl.tallies[2] then tables[#tables + 1] = tbl end
  end
  notes[#notes + 1] = note
  return { tables = tables, quality = notes, flames = { flame:finish() }, origin = origin_of(report.sessions) }
end

---@param sessions xperf.Session[] Unread.
---@param options table<string, any>
return function(sessions, options)
  local format, output = present.format(options.format), present.output(options)
  if format.binary and output.columns then
    fail("--format %s is binary, and this is a terminal; name a file with -o", options.format)
  end
  local names = options.event and events_named(sessions, options.event)
  options.flame_style, options.flame_only = format.flame_style, options.format ~= "html"
  if options.flame_only then
    refuse_table_options(options)
    options.branch_stack = false
  end
  present.document(document_of(gather.read(require("xperf.report").new(sessions, options)), names), options, output)
end
