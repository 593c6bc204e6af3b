---Why the numbers from a recording may mislead.
local units = require("xperf.units")

local THROTTLE = 5

---@param count number
---@return string
local function shown(count)
  return units.grouped(("%.0f"):format(count))
end

---@param session xperf.Session One that has been read.
---@return xperf.Note[]
return function(session)
  local totals, notes = session:totals(), {}
  local function note(kind, applies, format, ...)
    if applies then notes[#notes + 1] = { kind = kind, message = format:format(...) } end
  end
  note("truncated", totals.unfinished,
    "%s is unfinished, because its recorder is still running or was killed; every whole record was read", session.name)
  note("truncated", totals.damage and not totals.unfinished,
    "%s is truncated or damaged: %s; every whole record before that was read", session.name, totals.damage)
  note("damaged", totals.unreadable_records > 0,
    "%s samples in %s are damaged or belong to no recorded event, and were left out",
    shown(totals.unreadable_records), session.name)
  note("damaged", session.tracepoint_problem, "tracepoint fields cannot be read: %s", session.tracepoint_problem)
  note("lost", totals.lost > 0, "%.3g%% of samples (%s) were lost; raise -m or lower -F when recording",
    100 * totals.lost / (totals.lost + totals.samples), shown(totals.lost))
  note("throttled", totals.records[THROTTLE] > 0,
    "the kernel throttled sampling %s times, so busy stretches are under-counted; lower -F when recording",
    shown(totals.records[THROTTLE]))
  note("guest", totals.guest_samples > 0, "%s samples were taken in a guest and are left out, as perf report does",
    shown(totals.guest_samples))
  note("hardware-trace", totals.trace_bytes > 0,
    "%s of hardware trace was skipped; only ordinary samples are shown ('perf inject --itrace' makes samples of it)",
    units.size(totals.trace_bytes))
  return notes
end
