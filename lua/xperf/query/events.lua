---The events of a query. Recordings that are summed share an event if they have the same name for it; recordings that
---are compared may also spell it differently. On a hybrid CPU an event is opened once for each type of core, and those
---are one event here, so that a profile is of the whole program.
local fail = require("xperf.fail")
local generic = require("xperf.event.generic")
local lists = require("xperf.lists")
local numbers = require("xperf.core.numbers")
local suggest = require("xperf.suggest")
local system = require("xperf.core.system")

local events = {}

---An event as one recording has it.
---@class xperf.OwnEvent
---@field name string
---@field whole_name string What it shares with its forms for other types of core; else its name.
---@field core_type? string The PMU of the type of core that it counts on, if it names one.
---@field leader xperf.OwnEvent Of its group; else itself.
---@field has table<string, boolean> The fields of its samples.
---@field has_stacks boolean
---@field is_clock boolean Its periods are nanoseconds.
---@field has_states boolean It also samples threads that are not running.
---@field longest_guess? number A sample's period beyond this was measured, and so has no error from sampling.
---@field generic? number Of an event that has the same one on every machine.

---@class xperf.QueryEvent
---@field name string
---@field number integer
---@field first xperf.OwnEvent In the first recording that has it.
---@field leader xperf.QueryEvent

---@class xperf.QueryEvents: { [integer]: xperf.QueryEvent }
---@field numbers table<xperf.OwnEvent, integer> Nothing for an event that is left out.
---@field notes xperf.Note[]

local CORE_PMUS = { "^cpu_%a+$", "^armv%d+_", "^apple_%a+_pmu$" }

---@param name string Such as "cpu_atom/cycles/P".
---@return string? core_type
---@return string? whole_name Such as "cycles:P". Nothing for a raw code, whose meaning depends on the type of core.
function events.split_core_type(name)
  if not name:find("/", 1, true) then return nil end
  local pmu, event, modifiers = name:match("^([%w_]+)/(.+)/:?(%a*)$")
  for _, pattern in ipairs(pmu and CORE_PMUS or {}) do
    if pmu:find(pattern) then
      if event:find("^[%w_]+=") or event:find("^r%x+$") then return pmu end
      return pmu, modifiers == "" and event or event .. ":" .. modifiers
    end
  end
end

---@param attr {type: integer, config: any}
---@return number? # One number for an event that has the same type and config on every machine.
local function generic_number(attr)
  if attr.type > numbers.EVENT.software then return nil end
  return attr.type * 2 ^ 32 + tonumber(attr.config % 2 ^ 32) -- the upper half of a hybrid event's config is its PMU
end

---@param session xperf.Session
---@return xperf.OwnEvent[]
function events.of_session(session)
  local own, whole_names, first_types, is_hybrid = {}, {}, {}, {}
  for i, event in ipairs(session.events) do
    local attr, has = event.description, event.has
    local core_type, whole_name = events.split_core_type(event.name)
    local has_states = generic.accounted[event.name:match("^[%w_-]*")] ~= nil
    own[i] = {
      name = event.name, core_type = core_type, has = has,
      is_clock = has_states or numbers.is_clock(attr), has_states = has_states,
      longest_guess = has_states and tonumber(attr.period) or nil,
      has_stacks = has.callchain or has.call_stack or has.stack_user and has.regs_user,
      generic = generic_number(attr),
    }
    own[i].leader = own[event.leader.index + 1]
    if whole_name then
      whole_names[i], first_types[whole_name] = whole_name, first_types[whole_name] or core_type
      is_hybrid[whole_name] = is_hybrid[whole_name] or first_types[whole_name] ~= core_type
    end
  end
  for i, event in ipairs(own) do event.whole_name = is_hybrid[whole_names[i]] and whole_names[i] or event.name end
  return own
end

---@param name string
---@return string bare
---@return string modifiers
local function split_modifiers(name)
  local bare, modifiers = name:match("^(.*):([ukhIGHpPSDWeb]+)$")
  if not bare then bare, modifiers = name:match("^(.*/)(%a*)$") end
  return bare or name, modifiers or ""
end

---@param glob string Modifiers may be left out, and the letter case is free.
---@param name string
---@return boolean
function events.matches(glob, name)
  glob, name = glob:lower(), name:lower()
  return glob == name or glob == split_modifiers(name) or system.glob_matches(glob, name)
end

---@param list xperf.QueryEvent[]
---@param glob? string Without one, all are chosen. A whole name chooses no other event.
---@return xperf.QueryEvent[]
function events.chosen(list, glob)
  local named, similar = {}, {}
  for _, event in ipairs(list) do
    if event.name == glob then named[#named + 1] = event end
    if not glob or events.matches(glob, event.name) then similar[#similar + 1] = event end
  end
  return named[1] and named or similar
end

---Refuses a glob that would choose no event.
---@param glob string
---@param recordings xperf.QueryRecording[]
---@param place xperf.Place
function events.check_glob(glob, recordings, place)
  local known = lists.unique(lists.append(events.names(recordings, "whole_name"), events.names(recordings, "name")))
  for _, name in ipairs(known) do
    if events.matches(glob, name) then return end
  end
  place:fail("%s", suggest.unknown("event", glob, known))
end

---The recorded event that a formula's name stands for: the same, in another letter case, or with modifiers or a PMU.
---@param word string
---@param recorded string[]
---@param usual_name? fun(name: string): string What names are compared by.
---@return string?
function events.named(word, recorded, usual_name)
  usual_name = usual_name or string.lower
  for _, form in ipairs({ ".*", "^(.*):%a+$", "^[^/]*/([^/:,]*)", "^[^/]*" }) do
    for _, name in ipairs(recorded) do
      local bare = name:match(form)
      if bare and bare ~= "" and usual_name(bare) == usual_name(word) then return name end
    end
  end
end

---@param recordings xperf.QueryRecording[]
---@param field "name"|"whole_name"
---@return string[]
function events.names(recordings, field)
  local names = {}
  for _, recording in ipairs(recordings) do
    for _, event in ipairs(recording.events) do names[#names + 1] = event[field] end
  end
  return lists.unique(names)
end

---The events of recordings that are summed. The second of one name in a recording pairs with the second in another.
---@param recordings xperf.QueryRecording[]
---@param by_core_type? boolean Keeps a hybrid CPU's forms of an event apart.
---@return xperf.QueryEvents
local function summed(recordings, by_core_type)
  local list, by_name = { numbers = {}, notes = {} }, {}
  for _, recording in ipairs(recordings) do
    local copies = {}
    for _, own in ipairs(recording.events) do
      local name = by_core_type and own.name or own.whole_name
      copies[own.name] = (copies[own.name] or 0) + 1
      local identity = copies[own.name] == 1 and name or copies[own.name] .. " " .. name
      if not by_name[identity] then
        local event = { name = name, number = #list + 1, first = own }
        event.leader = list[list.numbers[own.leader]] or event
        list[event.number], by_name[identity] = event, event
      end
      list.numbers[own] = by_name[identity].number
    end
  end
  return list
end

-- Comparisons ----------------------------------------------------------------------------------------------------

---What matching events have in common, from the closest match to the loosest.
---@type (fun(event: xperf.QueryEvent): any)[]
local LIKENESSES = {
  function(event) return event.name end,
  function(event) return (split_modifiers(event.name)) end,
  function(event) return event.first.generic end,
}

---@param list xperf.QueryEvents
---@return xperf.QueryEvent[]
local function sampled(list)
  local kept = {}
  for _, event in ipairs(list) do
    if event.name:sub(1, 5) ~= "dummy" then kept[#kept + 1] = event end
  end
  return kept
end

---@param baseline xperf.QueryEvent[]
---@param others xperf.QueryEvent[]
---@return table<xperf.QueryEvent, xperf.QueryEvent> # The other form of each of the baseline's events that has one.
local function counterparts(baseline, others)
  local found, taken = {}, {}
  for _, likeness_of in ipairs(LIKENESSES) do
    local waiting = {}
    for i = #baseline, 1, -1 do
      local likeness = not found[baseline[i]] and likeness_of(baseline[i])
      if likeness then waiting[likeness] = { event = baseline[i], next = waiting[likeness] } end
    end
    for _, event in ipairs(next(waiting) and others or {}) do
      local likeness = not taken[event] and likeness_of(event)
      local first = likeness and waiting[likeness]
      if likeness and first then found[first.event], taken[event], waiting[likeness] = event, true, first.next end
    end
  end
  return found
end

---@param event xperf.QueryEvent
---@return string
local function modes(event)
  local _, modifiers = split_modifiers(event.name)
  local user, kernel = modifiers:find("u"), modifiers:find("k")
  if user and not kernel then return "only user code" end
  if kernel and not user then return "only the kernel" end
  return "all code"
end

---@param side xperf.Side
---@param list xperf.QueryEvent[]
---@return string
local function listed(side, list)
  local names = {}
  for i, event in ipairs(list) do names[i] = event.name end
  return ("%s has %s"):format(side.name, names[1] and table.concat(names, ", ") or "none")
end

---The baseline's events that every side has.
---@param sides xperf.Side[]
---@param by_core_type? boolean
---@return xperf.QueryEvents
local function compared(sides, by_core_type)
  local all, own, forms = {}, {}, {}
  for i, side in ipairs(sides) do
    all[i] = summed(side, by_core_type)
    own[i] = sampled(all[i])
    forms[i] = counterparts(own[1], own[i])
    if i > 1 and not next(forms[i]) then
      fail("there is no event to compare: %s, and %s; record both with the same -e", listed(sides[1], own[1]),
        listed(side, own[i]))
    end
  end

  local list, shared = { numbers = {}, notes = {} }, {}
  local function note(format, ...) table.insert(list.notes, { kind = "events", message = format:format(...) }) end
  for _, event in ipairs(own[1]) do
    local is_everywhere = true
    for i = 2, #sides do is_everywhere = is_everywhere and forms[i][event] ~= nil end
    if is_everywhere then
      list[#list + 1] = { name = event.name, number = #list + 1, first = event.first }
      list[#list].leader = list[#list]
      for i, side in ipairs(sides) do
        local form = forms[i][event]
        shared[form] = #list
        if form.name ~= event.name and modes(form) ~= modes(event) then
          note("%s in %s counts %s, but %s in %s counts %s; record both alike", event.name, sides[1].name, modes(event),
            form.name, side.name, modes(form))
        end
      end
    end
  end
  if not list[1] then fail("no event is in all of the recordings; compare them two at a time") end

  for i, side in ipairs(sides) do
    for recorded, number in pairs(all[i].numbers) do list.numbers[recorded] = shared[all[i][number]] end
    for _, event in ipairs(own[i]) do
      if not shared[event] then
        note("%s in %s is left out, since another recording lacks it", event.name, side.name)
      end
    end
  end
  return list
end

---@param sides xperf.Side[] One, or the baseline and those that are compared with it.
---@param by_core_type? boolean Keeps a hybrid CPU's forms of an event apart.
---@return xperf.QueryEvents
function events.of_sides(sides, by_core_type)
  return sides[2] and compared(sides, by_core_type) or summed(sides[1], by_core_type)
end

return events
