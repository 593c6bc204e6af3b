---Which recorded events a name in a script stands for.
local system = require("xperf.core.system")

local names = {}

-- In a formula each stands for the other.
local OTHER_CLOCK = { ["task-clock"] = "cpu-clock", ["cpu-clock"] = "task-clock" }

---@param name string Such as "cycles:u".
---@return string plain
---@return string modifiers
function names.split(name)
  local plain, modifiers = name:match("^(.*):([ukhIGHpPSDWe]+)$")
  return plain or name, modifiers or ""
end

---@param name string
---@return string
local function levels_of(name)
  local modifiers = name:match("/.*/(%a+)$") or select(2, names.split(name))
  return (modifiers:gsub("[^ukh]", ""))
end

---@param name string
---@return boolean
function names.is_glob(name)
  return name:find("[*?[]") ~= nil
end

---@param name string Such as "cycles:u", "page-faults/period=1/" or "cpu_core/cycles/P".
---@return string[] The name itself, then without its modifiers and terms, then what stands between its slashes.
local function spellings(name)
  local before, terms = name:match("^(.-)/([^/]*)/:?%a*$")
  if not before then return { name, (names.split(name)) } end
  return { name, ("%s/%s/"):format(before, terms), before, terms:match("^([^,=]+)$") or terms:match("^([^,=]+),") }
end

---The name by which a script would hook a recorded event.
---@param event xperf.RecordedEvent
---@return string
function names.of(event)
  local format = event.tracepoint
  if format and (format.is_fetched or format.name:find("^xperf:")) then
    return (event.name:gsub("/[^/]*/%a*$", ""))
  end
  return format and format.name or event.name
end

---@param pattern string
---@param event {name: string, tracepoint: table?, description: any}
---@return boolean
local function matches(pattern, event)
  if event.tracepoint and system.glob_matches(pattern, event.tracepoint.name) then return true end
  for _, spelling in ipairs(spellings(event.name)) do
    if spelling == pattern or system.glob_matches(pattern, spelling) then return true end
  end
  return false
end

---@param name string
---@return string
local function usual(name)
  local forms = spellings(name)
  local plain = forms[4] or forms[3] or forms[2]
  local generic = require("xperf.event.generic").find(plain)
  return generic and generic.name or plain
end

---@generic T: {name: string}
---@param pattern string
---@param events T[]
---@return T[]
function names.find(pattern, events)
  local found = {}
  for _, event in ipairs(events) do found[#found + 1] = matches(pattern, event) and event or nil end
  -- "faults" is "page-faults", but "cycles:u" is not "cycles:k".
  local levels = levels_of(pattern)
  if not found[1] then
    for _, event in ipairs(events) do
      local same_levels = levels == "" or levels_of(event.name) == levels
      found[#found + 1] = same_levels and usual(event.name) == usual(pattern) and event or nil
    end
  end
  return found
end

---The groups whose counters are read with each sample.
---@param session xperf.Session
---@return xperf.RecordedEvent[][]
function names.sampled_groups(session)
  local groups, by_leader = {}, {}
  for _, event in ipairs(session.events) do
    if event.leader == event and event.has.read then
      by_leader[event] = {}
      groups[#groups + 1] = by_leader[event]
    end
    table.insert(by_leader[event.leader] or {}, event)
  end
  return groups
end

---@param wanted string[]
---@param members xperf.RecordedEvent[]
---@return (fun(counts: table<string, number>): table<string, number>)? pick Renames a reading's counts to the
---wanted names. Nothing unless the group has them all.
function names.picker(wanted, members)
  local recorded = {}
  for i, name in ipairs(wanted) do
    local member = names.find(name, members)[1] or OTHER_CLOCK[name] and names.find(OTHER_CLOCK[name], members)[1]
    if not member then return nil end
    recorded[i] = member.name
  end
  return function(counts)
    local picked = {}
    for i, name in ipairs(wanted) do picked[name] = counts[recorded[i]] end
    return picked
  end
end

return names
