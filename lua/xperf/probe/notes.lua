---The notes on what a probe could not fetch, which are the same live and from a recording.
local fetcher = require("xperf.core.fetcher")
local units = require("xperf.units")

---@param name string The event's.
---@param totals {unread: number, cut: number, jumps: number, dropped: number?}
---@return xperf.Note[]
return function(name, totals)
  local notes = {}
  local function note(kind, count, one, several, rest)
    if (count or 0) == 0 then return end
    notes[#notes + 1] =
      { kind = kind, message = ("%s: %s %s%s"):format(name, units.whole(count), count == 1 and one or several, rest) }
  end
  note("unread", totals.unread, "value could not be read, and is nil", "values could not be read, and are nil", "")
  note("unread", totals.cut, "sample has", "samples have",
    (" only the start of a string; the limit is %s, and %s for a list")
    :format(units.size(fetcher.LONGEST_STRING), units.size(fetcher.LONGEST_LIST)))
  note("unread", totals.jumps, "call", "calls",
    " ended in a jump that is not followed, such as one through a pointer or "
    .. "to free; the probe fired at that jump, before the true return")
  note("lost", totals.dropped, "hit was", "hits were", " dropped, because too many threads on one CPU were waiting for "
    .. "the memory that the probe reads")
  return notes
end
