---`report --stats`: how many records of each type a recording holds.

local KERNEL = "MMAP LOST COMM EXIT THROTTLE UNTHROTTLE FORK READ SAMPLE MMAP2 AUX ITRACE_START LOST_SAMPLES SWITCH "
  .. "SWITCH_CPU_WIDE NAMESPACES KSYMBOL BPF_EVENT CGROUP TEXT_POKE AUX_OUTPUT_HW_ID CALLCHAIN_DEFERRED"
local RECORDER = "ATTR EVENT_TYPE TRACING_DATA BUILD_ID FINISHED_ROUND ID_INDEX AUXTRACE_INFO AUXTRACE AUXTRACE_ERROR "
  .. "THREAD_MAP CPU_MAP STAT_CONFIG STAT STAT_ROUND EVENT_UPDATE TIME_CONV FEATURE COMPRESSED FINISHED_INIT "
  .. "COMPRESSED2"

---@return table<integer, string>
local function type_names()
  local names = {}
  for first, words in pairs({ [1] = KERNEL, [64] = RECORDER }) do
    local number = first
    for word in words:gmatch("%S+") do names[number], number = word, number + 1 end
  end
  return names
end

---@param sessions xperf.Session[] Unread.
---@return xperf.Document
return function(sessions)
  local counted = require("xperf.report").new(sessions, { fields = { "samples" }, layout = "default", group = false })
  local events, types, names, total = {}, {}, type_names(), 0
  for i, tbl in ipairs(counted:read():tables()) do
    events[i] = { event = tbl.name, samples = tbl.tallies[1].samples }
  end
  for number = 0, 127 do
    local count = 0
    for _, session in ipairs(sessions) do count = count + session:totals().records[number] end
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
