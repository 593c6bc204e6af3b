---The events and the machine of a recording of counts, whether perf or xperf made it.
local cpus = require("xperf.event.cpus")
local cursor = require("xperf.core.cursor")
local format = require("xperf.counting.saved.format")
local generic = require("xperf.event.generic")
local header = require("xperf.samples.header")
local numbers = require("xperf.core.numbers")

local events = {}

---@param session xperf.Session
---@return xperf.Machine
function events.machine(session)
  local places, present = {}, {}
  for i, place in ipairs(header.topology(session).cpus) do
    present[i] = i - 1
    -- An offline CPU has -1 for each.
    if place.core < 2 ^ 31 then
      local die = (place.die or 0) % (2 ^ 32 - 1)
      places[i - 1] = { cpu = i - 1, core = place.core, die = die, socket = place.socket, node = 0 }
    end
  end
  for _, node in ipairs(header.nodes(session)) do
    for _, cpu in ipairs(cpus.parse(node[4]) or {}) do
      if places[cpu] then places[cpu].node = node[1] end
    end
  end
  return { topology = function() return places end, present = function() return present end }
end

---@param name string
---@return string
function events.without_modifiers(name)
  return name:match("^(.*):[" .. require("xperf.event.syntax").MODIFIERS .. "]+$") or name
end

---@param recorded xperf.RecordedEvent
---@param pmus table<integer, string> By type.
---@return xperf.CountedEvent
function events.describe(recorded, pmus)
  local description, name = recorded.description, recorded.name
  local pmu, inner = name:match("^([^/]+)/([^/=]+)/%a*$")
  local base = inner or events.without_modifiers(name)
  local known = generic.find(base) or {}
  pmu = pmu or pmus[description.type] or known.kind and "cpu" or "type " .. description.type
  return {
    index = recorded.index + 1, request = recorded.index + 1, name = name, qualified = name, base = known.name or base,
    pmu = pmu, core = pmu == "cpu" or pmu:find("^cpu_") ~= nil, modifiers = "", settings = {}, scale = 1,
    expanded = false, argument = 1, core_types = pmu:find("^cpu_") and 2 or nil,
    tool = known.kind == "tool" and known.name or nil, unit = known.kind == "tool" and "ns" or "",
    clock = numbers.is_clock(description),
    attr = {
      type = description.type, exclude_user = description.exclude_user, exclude_kernel = description.exclude_kernel,
      exclude_hv = description.exclude_hv, exclude_host = description.exclude_host,
    },
  } --[[@as xperf.CountedEvent]]
end

---perf does not say what was requested. Neighbours of one name on different PMUs came from one request.
---@param list xperf.CountedEvent[]
local function guess_requests(list)
  local first, seen = list[1], {}
  for _, event in ipairs(list) do
    local alike = event.name == first.name or event.core and first.core and event.base == first.base
      and event.name:match("%a*$") == first.name:match("%a*$")
    if not alike or seen[event.pmu] then first, seen = event, {} end
    seen[event.pmu], event.request = true, first.request
    if event ~= first then
      for _, member in ipairs({ first, event }) do
        member.expanded, member.hybrid = true, member.core
        if not member.qualified:find("/") then member.qualified = ("%s/%s/"):format(member.pmu, member.name) end
      end
    end
  end
  for _, event in ipairs(list) do
    local modifiers = event.hybrid and event.name:match("/(%a*)$")
    if modifiers then event.name = event.base .. (modifiers ~= "" and ":" .. modifiers or "") end
  end
end

---perf adds `:u` by itself for an ordinary user. A clock has counted both modes even so, and is named for that.
---@param event xperf.CountedEvent
local function correct_mode(event)
  local reason = require("xperf.counting.plan").misleads(event)
  if reason and event.clock then
    event.name = events.without_modifiers(event.name)
    event.qualified = event.name
  else
    event.withheld = reason
  end
end

---@param event xperf.CountedEvent
---@param words string[] Names and values.
local function apply_own(event, words)
  local own = {}
  for i = 1, #words - 1, 2 do own[words[i]] = words[i + 1] end
  for _, name in ipairs(format.OWN_TEXTS) do event[name] = own[name] or event[name] end
  for _, name in ipairs(format.OWN_FLAGS) do event[name] = own[name] ~= nil end
  event.request = tonumber((own.request or ""):match("^%d+$") or "") or event.request
  event.failure = own.failure and require("xperf.event.open").refusal(own.failure)
end

---@class xperf.SavedExtras
---@field scope? string
---@field pids integer[] By the position of the thread.
---@field user_ns? number
---@field system_ns? number

---@param session xperf.Session
---@return xperf.CountedEvent[]
---@return xperf.SavedExtras
function events.read(session)
  local list, pmus, groups = {}, {}, {}
  for _, pmu in ipairs(header.pmus(session)) do pmus[pmu[1]] = pmu[2] end
  for i, recorded in ipairs(session.events) do
    list[i] = events.describe(recorded, pmus)
    if recorded.leader ~= recorded then
      groups[recorded.leader] = groups[recorded.leader] or { members = {} }
      list[i].group, list[recorded.leader.index + 1].group = groups[recorded.leader], groups[recorded.leader]
    end
  end
  local from = cursor.over(session.recording.features[format.OWN_FEATURE], session.recording.swapped)
  local scope = from:string()
  local own = from:list(from:u32(), function() return from:list(from:u32(), from.string) end)
  local extras = { pids = from:list(from:u32(), from.u32) }
  if from.overrun or #own ~= #list then
    guess_requests(list)
    for _, event in ipairs(list) do correct_mode(event) end
    return list, { pids = {} }
  end
  for i, event in ipairs(list) do apply_own(event, own[i]) end
  if from:left() >= 16 then extras.user_ns, extras.system_ns = tonumber(from:u64()), tonumber(from:u64()) end
  extras.scope = scope
  return list, extras
end

return events
