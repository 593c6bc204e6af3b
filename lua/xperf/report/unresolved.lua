---Notes for the objects whose missing names hide a real share of the cost.
local hist = require("xperf.core.hist")

local LEAST_SHARE, MOST_NOTES = 1, 5
local CURES = {
  file = "its symbols do not cover those addresses; if some were stripped, install its debug symbols",
  jit = "have the runtime write a perf map, as node --perf-basic-prof and java -XX:+DumpPerfMapAtExit do",
  unknown = "the recording has no mapping for those addresses",
}

---@param session xperf.Session
---@param raw xperf.Cells
---@param column integer
---@param shares table<xperf.Dso, number> The largest share of any event, in percent.
local function measure(session, raw, column, shares)
  local totals, unnamed = {}, {}
  local classes, examples, count = raw:classify({ column, 0 }, session, "unnamed")
  local sums = hist.new(1, raw.combines)
  sums:absorb_rows(raw, sums:find_rows({ classes }, raw:count(), classes))
  for class = 1, count do
    local row, period = examples[class], sums:number(class - 1, 1)
    local event, symbol = raw:key(row, 0), session.glance_at(session:symbol_id(raw:key(row, column)))
    totals[event], unnamed[event] = (totals[event] or 0) + period, unnamed[event] or {}
    if not symbol.known then unnamed[event][symbol.dso] = period end
  end
  for event, periods in pairs(unnamed) do
    for dso, period in pairs(periods) do shares[dso] = math.max(shares[dso] or 0, 100 * period / totals[event]) end
  end
end

---@param profile xperf.Profile A settled one.
---@return xperf.Note[]
return function(profile)
  local shares, found, notes = {}, {}, {}
  if not profile.symbols and not profile.source_lines then return notes end
  for part, raw, column in profile:places() do measure(part.session, raw, column, shares) end
  for dso, share in pairs(shares) do
    if share >= LEAST_SHARE then found[#found + 1] = { dso = dso, path = dso.path, share = share } end
  end
  found = require("xperf.table.order").rows(found, { { name = "share", descending = true }, { name = "path" } })
  for i = 1, math.min(#found, MOST_NOTES) do
    local dso = found[i].dso
    notes[i] = { kind = "unresolved", message = ("%.1f%% is in unnamed code of %s: %s"):format(
      found[i].share, dso.name, dso.problem or CURES[dso.kind] or "its symbols do not cover those addresses") }
  end
  return notes
end
