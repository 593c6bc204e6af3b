---Scripts, as the module loader sees them.
local lists = require("xperf.lists")

local module = { schema = require("xperf.script.definition").schema }

---@param loaded xperf.Module
---@return xperf.Script
function module.compile(loaded)
  if getmetatable(loaded.value) ~= "script" then
    loaded.place:fail("a script is a Lua file that returns what xperf.script { ... } made")
  end
  return loaded.value
end

---Raises unless this machine has the event, with all that the hook fetches from it.
---@param hook xperf.Hook
---@param name string
local function find_event(hook, name)
  local wanted = { name = name, needs = { args = hook.needs.args }, hook = hook }
  for _, event in ipairs(require("xperf.event").parse(require("xperf.script.recipe").event_text(wanted))) do
    if event.probe then require("xperf.probe").resolve(event) end
  end
end

---A script may be meant for another machine, so an event that this one lacks is a mistake only if its name is close
---to that of one that it has.
---@param hook xperf.Hook
---@param name string
---@return boolean present
local function check_event(hook, name)
  local present, problem = pcall(find_event, hook, name)
  local is_mistyped = not present and tostring(problem):find("did you mean", 1, true)
    and not tostring(problem):find("unknown program or library", 1, true)
  if is_mistyped and not hook.needs.optional then
    hook.blame("%s", problem)
  end
  return present or hook.needs.optional == true
end

---Checks the expressions against this machine's events. A probe's fields depend on the target, which is not known.
---@param script xperf.Script
local function check_declarations(script)
  local here = require("xperf.script.sums.here")
  local events_of = here.events(script, {})
  require("xperf.script.sums.compile").sums(script.declarations, function(site)
    local found, events = pcall(events_of, site)
    return found and events or {}
  end, here.ARCH)
end

---@param loaded xperf.Module
---@return string summary
function module.check(loaded)
  local script, absent = module.compile(loaded), {}
  for _, hook in ipairs(lists.append(lists.copy(script.hooks.sample), script.hooks.read)) do
    for _, name in ipairs(hook.events or { hook.event ~= "*" and hook.event or nil }) do
      absent[#absent + 1] = not check_event(hook, name) and name or nil
    end
  end
  if script.declarations and not absent[1] then check_declarations(script) end
  if not absent[1] then return "a script" end
  return ("a script (not found on this machine, so not checked: %s)"):format(table.concat(lists.unique(absent), ", "))
end

return module
