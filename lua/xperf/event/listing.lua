---Every event that this machine can name, for `list` and for suggestions.
local generic = require("xperf.event.generic")
local pmus = require("xperf.event.pmu")
local suggest = require("xperf.suggest")
local tracefs = require("xperf.core.tracefs")
local vendor = require("xperf.event.vendor")

---@class xperf.ListedEvent
---@field name string What `-e` takes; `event.parse` gives its encoding.
---@field kind "hardware"|"cache"|"software"|"tool"|"pmu"|"vendor"|"tracepoint"
---@field pmu string
---@field about string

local listing = {}

---@return xperf.ListedEvent[]
local function named_events()
  local events = {}
  local function add(name, kind, pmu, about)
    events[#events + 1] = { name = name, kind = kind, pmu = pmu, about = about }
  end
  for _, known in ipairs(generic.all()) do
    add(known.name, known.kind, (known.kind == "software" or known.kind == "tool") and known.kind or "cpu", known.about)
  end
  for _, pmu in ipairs(pmus.all()) do
    for _, name in ipairs(pmu:alias_names()) do
      add(("%s/%s/"):format(pmu.name, name), "pmu", pmu.name, pmu:read("events/" .. name) or "")
    end
    for _, alias in ipairs(vendor.aliases(pmu)) do add(alias.name, "vendor", pmu.name, alias.about or "") end
  end
  return events
end

---Generic hardware events are listed whether or not there is a PMU to count them.
---@return xperf.ListedEvent[]
function listing.all()
  local events = named_events()
  if tracefs.find() then
    for _, name in ipairs(tracefs.list()) do
      events[#events + 1] = { name = name, kind = "tracepoint", pmu = "tracepoint", about = "" }
    end
  end
  return events
end

---@param node xperf.EventNode One whose name means nothing here.
---@return string message
function listing.unknown(node)
  local name, known = assert(node.name), {}
  local missing = not node.tracepoint and vendor.missing(name)
  if missing then return missing end
  if node.tracepoint and generic.find(name) then
    return ("unknown modifiers in '%s'; choose from u k h I G H p P S D W e R"):format(node.text)
  elseif node.tracepoint then
    name, known = name .. ":" .. node.tracepoint, tracefs.list()
  else
    for i, event in ipairs(named_events()) do known[i] = event.name:match("/(.*)/") or event.name end
    if node.terms then
      for _, pmu in ipairs(pmus.all()) do known[#known + 1] = pmu.name end
    end
  end
  local what = node.tracepoint and "tracepoint" or node.terms and "PMU or event" or "event"
  local nearest = suggest.nearest(name, known)
  return ("unknown %s '%s'; %s"):format(what, name,
    nearest and "did you mean '" .. nearest .. "'?" or "'xperf list' shows what this machine has")
end

return listing
