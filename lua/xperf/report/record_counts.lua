---`report --stats`: how many records of each type a recording holds.
local fail = require("xperf.fail")
local formats = require("xperf.formats")
local input = require("xperf.samples.input")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local numbers = require("xperf.core.numbers")
local quality = require("xperf.samples.quality")
local query = require("xperf.query")

---Events of one name in several recordings share a row.
---@param sessions xperf.Session[]
---@return table[] rows
local function survey_events(sessions)
  local rows, known = {}, {}
  for _, session in ipairs(sessions) do
    local namesakes = {}
    for i, samples in ipairs(session:survey()) do
      local name = session.events[i].name
      namesakes[name] = (namesakes[name] or 0) + 1
      local key = namesakes[name] .. " " .. name
      if not known[key] then
        known[key] = { event = name, samples = 0 }
        rows[#rows + 1] = known[key]
      end
      known[key].samples = known[key].samples + samples
    end
  end
  return rows
end

---How many records of each type some recordings hold, and how many samples of each event.
---@param paths string[] None means `perf.data`, or a pipe on standard input.
---@param options? table<string, any> The flags of `report`.
---@return xperf.Document
return function(paths, options)
  options = maps.copy(options or {})
  local style = formats.find(options.format).stacks
  if style then fail("--stats is a table; leave out --format %s", options.format) end
  local sessions = {}
  if paths[2] then input.expect_several(options) end
  for i = 1, math.max(#paths, 1) do sessions[i] = input.open(paths[i], options) end
  local events, types, names, total = survey_events(sessions), {}, numbers.names(numbers.RECORD), 0
  local totals, notes = {}, {}
  for i, session in ipairs(sessions) do
    local own = quality(session)
    lists.append(notes, sessions[2] and query.attributed(own, session.name) or own)
    totals[i] = session:totals().records
  end
  names[#totals[1]] = "OTHER" -- the last count is of every higher type
  for number = 0, #totals[1] do
    local count = 0
    for _, records in ipairs(totals) do count = count + records[number] end
    if count > 0 then types[#types + 1] = { type = names[number] or "type " .. number, count = count } end
    total = total + count
  end
  return { notes = notes, tables = {
    { name = "records", rows = types, totals = { type = "TOTAL", count = total },
      columns = {
        -- Scripts look for perf's "SAMPLE events:" and the digits after it.
        { name = "type", title = "Record", render = function(name) return name .. " events:" end },
        { name = "count", title = "Count", format = "id" },
      } },
    { name = "events", rows = events,
      columns = { { name = "event", title = "Event" }, { name = "samples", title = "Samples", format = "count" } } },
  } }
end
