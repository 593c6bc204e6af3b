---Notes for the objects whose missing names hide a real share of the cost.
local hist = require("xperf.core.hist")
local plan = require("xperf.query.plan")

local unnamed = {}

local LEAST_SHARE, MOST_NOTES = 1, 5
local CURES = {
  file = "its symbols do not cover those addresses; if some were stripped, install its debug symbols",
  jit = "record with -g, which names Java and, with sudo, Node; or have the runtime write a perf map",
  unknown = "the recording has no mapping for those addresses",
}

---@class xperf.UnnamedCode
---@field name string The object's.
---@field path string
---@field share number The largest of any event, in percent.
---@field cure string

---@param session xperf.Session
---@param raw xperf.Cells
---@param column integer
---@param shares table<xperf.Dso, number>
local function measure(session, raw, column, shares)
  local totals, periods = {}, {}
  local classes, examples, count = raw:classify({ column, 0 }, session, "unnamed")
  local sums = hist.new(1, raw.combines)
  sums:absorb_rows(raw, sums:find_rows({ classes }, raw:count(), classes))
  for class = 1, count do
    local row, period = examples[class], sums:number(class - 1, 1)
    local event, symbol = raw:key(row, 0), session.copy_symbol(session:symbol_id(raw:key(row, column)))
    totals[event] = (totals[event] or 0) + period
    periods[event] = periods[event] or {}
    if not symbol.known then periods[event][symbol.dso] = (periods[event][symbol.dso] or 0) + period end
  end
  for event, by_object in pairs(periods) do
    for dso, period in pairs(by_object) do shares[dso] = math.max(shares[dso] or 0, 100 * period / totals[event]) end
  end
end

---@param session xperf.Session
---@param rows table<xperf.Plan, xperf.Cells>
---@return xperf.UnnamedCode[]
function unnamed.find(session, rows)
  local shares, found = {}, {}
  for own, raw in pairs(rows) do
    local column = plan.code_column(own)
    if column then measure(session, raw, column, shares) end
  end
  for dso, share in pairs(shares) do
    if share >= LEAST_SHARE then
      local cure = dso.problem or CURES[dso.kind] or "its symbols do not cover those addresses"
      found[#found + 1] = { name = dso.name, path = dso.path, share = share, cure = cure }
    end
  end
  return found
end

---@param found xperf.UnnamedCode[] Of any number of recordings. It is put in order.
---@return xperf.Note[] # For the worst objects, each once.
function unnamed.notes(found)
  table.sort(found, function(a, b) return a.share > b.share or a.share == b.share and a.path < b.path end)
  local notes, seen = {}, {}
  for _, code in ipairs(found) do
    if not seen[code.path] and #notes < MOST_NOTES then
      seen[code.path] = true
      local message = ("%.1f%% is in unnamed code of %s: %s"):format(code.share, code.name, code.cure)
      notes[#notes + 1] = { kind = "unresolved", message = message }
    end
  end
  return notes
end

return unnamed
