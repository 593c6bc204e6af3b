---`report --stats`: how many records of each type a recording holds.
local numbers = require("xperf.core.numbers")

---@param sessions xperf.Session[] Unread.
---@return xperf.Document
return function(sessions)
  local counted = require("xperf.report").new(sessions, { fields = { "samples" }, layout = "default", group = false })
  local events, types, names, total = {}, {}, numbers.names(numbers.RECORD), 0
  for i, tbl in ipairs(counted:read():tables()) do
    events[i] = { event = tbl.name, samples = tbl.tallies[1].samples }
  end
  local totals = {}
  for i, session in ipairs(sessions) do totals[i] = session:totals().records end
  names[#totals[1]] = "OTHER" -- the last count is of every higher type
  for number = 0, #totals[1] do
    local count = 0
    for _, records in ipairs(totals) do count = count + records[number] end
    if count > 0 then types[#types + 1] = { type = names[number] or "type " .. number, count = count } end
    total = total + count
  end
  return { quality = counted:notes(), tables = {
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
