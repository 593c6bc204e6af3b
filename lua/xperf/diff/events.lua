---Finds each of the baseline's events in the other recordings.
local fail = require("xperf.fail")

local SOFTWARE_TYPE = require("xperf.core.numbers").EVENT.software

---@param event xperf.RecordedEvent
---@return string name
---@return string modifiers
local function split(event)
  local name, modifiers = event.name:match("^(.*):([ukhIGHpPSDWeb]+)$")
  if not name then name, modifiers = event.name:match("^(.*/)(%a*)$") end
  return name or event.name, modifiers or ""
end

---What matching events have in common, from the closest match to the loosest. Only the generic events have the
---same numbers on every machine.
---@type (fun(event: xperf.RecordedEvent): string?)[]
local LIKENESSES = {
  function(event) return event.name end,
  function(event) return (split(event)) end,
  function(event)
    local description = event.description
    return description.type <= SOFTWARE_TYPE and ("%d %x"):format(description.type, description.config) or nil
  end,
}

---@param session xperf.Session
---@return xperf.RecordedEvent[]
local function sampled_events(session)
  local events = {}
  for _, event in ipairs(session.events) do events[#events + 1] = not event.name:find("^dummy") and event or nil end
  return events
end

---@param session xperf.Session
---@return string
local function listed(session)
  local names = {}
  for i, event in ipairs(sampled_events(session)) do names[i] = event.name end
  return ("%s has %s"):format(session.name, names[1] and table.concat(names, ", ") or "none")
end

---@param event xperf.RecordedEvent
---@return string
local function modes(event)
  local modifiers = select(2, split(event))
  local user, kernel = modifiers:find("u"), modifiers:find("k")
  if user and not kernel then return "only user code" end
  if kernel and not user then return "only the kernel" end
  return "all code"
end

---@param sets xperf.RecordedEvent[][]
---@param sessions xperf.Session[]
---@param file integer
local function match_file(sets, sessions, file)
  local taken, any = {}, false
  for _, likeness_of in ipairs(LIKENESSES) do
    local waiting = {}
    for i = #sets, 1, -1 do
      local likeness = not sets[i][file] and likeness_of(sets[i][1])
      if likeness then waiting[likeness] = { set = sets[i], next = waiting[likeness] } end
    end
    for _, event in ipairs(sampled_events(sessions[file])) do
      local likeness = not taken[event] and likeness_of(event)
      local first = waiting[likeness]
      if likeness and first then
        first.set[file], taken[event], any, waiting[likeness] = event, true, true, first.next
      end
    end
  end
  if not any then
    fail("there is no event to compare: %s, and %s; record both with the same -e", listed(sessions[1]),
      listed(sessions[file]))
  end
end

---@param sessions xperf.Session[] The baseline first.
---@return xperf.RecordedEvent[][] sets For each event that all have, its form in each recording.
---@return xperf.Note[]
return function(sessions)
  local sets, whole, compared, notes = {}, {}, {}, {}
  local function note(format, ...) notes[#notes + 1] = { kind = "events", message = format:format(...) } end
  for i, event in ipairs(sampled_events(sessions[1])) do sets[i] = { event } end
  for file = 2, #sessions do match_file(sets, sessions, file) end
  for _, set in ipairs(sets) do
    local complete = true
    for file in ipairs(sessions) do complete = complete and set[file] ~= nil end
    if complete then
      for file, event in ipairs(set) do
        compared[event] = true
        if modes(event) ~= modes(set[1]) then
          note("%s in %s counts %s, but %s in %s counts %s; record both alike", set[1].name, sessions[1].name,
            modes(set[1]), event.name, sessions[file].name, modes(event))
        end
      end
    end
    whole[#whole + 1] = complete and set or nil
  end
  if not whole[1] then fail("no event is in all of the recordings; compare them two at a time") end
  for _, session in ipairs(sessions) do
    for _, event in ipairs(sampled_events(session)) do
      if not compared[event] then
        note("%s in %s is left out, since another recording lacks it", event.name, session.name)
      end
    end
  end
  return whole, notes
end
