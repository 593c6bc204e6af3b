---Every event that this machine can name, for `list` and for suggestions.
local generic = require("xperf.event.generic")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local pmus = require("xperf.event.pmu")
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
  local events, in_files = {}, vendor.by_pmu()
  local function add(name, kind, pmu, about)
    events[#events + 1] = { name = name, kind = kind, pmu = pmu, about = about }
  end
  for _, known in ipairs(generic.all()) do
    add(known.name, known.kind, (known.kind == "software" or known.kind == "tool") and known.kind or "cpu", known.about)
  end
  for _, name in ipairs(maps.sorted_keys(generic.accounted)) do
    add(name, "software", "software", generic.accounted[name].about)
  end
  for _, pmu in ipairs(pmus.all()) do
    for _, name in ipairs(pmu:alias_names()) do
      add(("%s/%s/"):format(pmu.name, name), "pmu", pmu.name, pmu:read("events/" .. name) or "")
    end
    for _, alias in ipairs(in_files[pmu] or {}) do add(alias.name, "vendor", pmu.name, alias.about or "") end
  end
  return events
end

---Generic hardware events are listed whether or not there is a PMU to count them.
---@param without_tracepoints? boolean
---@return xperf.ListedEvent[]
function listing.all(without_tracepoints)
  local events = named_events()
  if not without_tracepoints and tracefs.find() then
    for _, name in ipairs(tracefs.list()) do
      events[#events + 1] = { name = name, kind = "tracepoint", pmu = "tracepoint", about = "" }
    end
  end
  return events
end

---@param node xperf.EventNode
---@return string[] # The names that may have been meant. Descriptions are slow to read, and not needed.
local function names_like(node)
  if node.tracepoint then return tracefs.list() end
  local names = lists.append(vendor.names(), maps.sorted_keys(generic.accounted))
  for _, known in ipairs(generic.all()) do names[#names + 1] = known.name end
  for _, pmu in ipairs(pmus.all()) do
    lists.append(names, pmu:alias_names())
    names[#names + 1] = node.terms and pmu.name or nil
  end
  return names
end

---@param node xperf.EventNode One whose name means nothing here.
---@param suggests boolean
---@return string message
function listing.unknown(node, suggests)
  local name = assert(node.name)
  local missing = not node.tracepoint and vendor.missing(name)
  if missing then return missing end
  if node.tracepoint and generic.find(name) then
    return ("unknown modifiers in '%s'; %s"):format(node.text, require("xperf.event.syntax").MODIFIER_CHOICES)
  end
  name = node.tracepoint and name .. ":" .. node.tracepoint or name
  local what = node.tracepoint and "tracepoint" or node.terms and "PMU or event" or "event"
  local nearest = suggests and require("xperf.suggest").nearest(name, names_like(node))
  return ("unknown %s '%s'; %s"):format(what, name,
    nearest and "did you mean '" .. nearest .. "'?" or "'xperf list' shows what this machine has")
end

return listing
