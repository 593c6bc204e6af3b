---The note that says why a script has no result.
local lists = require("xperf.lists")
local nothing_kept = require("xperf.samples.nothing_kept")
local units = require("xperf.units")

local FILTERS = { "time", "cpu", "comms", "pid", "tid", "dsos", "symbols" }

---@param script xperf.Script
---@return string[]
local function wanted_events(script)
  local names = {}
  for _, hook in ipairs(script.hooks.sample) do names[#names + 1] = hook.event == "*" and "any event" or hook.event end
  for _, hook in ipairs(script.hooks.read) do names[#names + 1] = hook.events[1] end
  return lists.unique(names)
end

---The filters, and those of the script's own options that have other values than their defaults.
---@param script xperf.Script
---@param options table<string, any>
---@return string[]
local function narrowing_flags(script, options)
  local flags = {}
  for _, name in ipairs(FILTERS) do flags[#flags + 1] = options[name] and "--" .. name or nil end
  local defaults = require("xperf.command.declared").defaults(script.declared_options)
  for _, option in ipairs(script.declared_options) do
    flags[#flags + 1] = script.options[option.key] ~= defaults[option.key] and "--" .. option.name or nil
  end
  return flags
end

---@param script xperf.Script
---@param session xperf.Session
---@param delivered? integer
---@return string
local function reason(script, session, delivered)
  local events = table.concat(wanted_events(script), " or ")
  if events == "" or not delivered then
    return session.live and "nothing that it counts happened while the target was measured"
      or ("%s holds nothing that it counts"):format(session.name)
  end
  if delivered > 0 then return ("it kept none of the %s samples of %s"):format(units.whole(delivered), events) end
  return session.live and ("%s did not happen while the target was measured"):format(events)
    or ("%s has no sample of %s"):format(session.name, events)
end

---@param script xperf.Script One that has finished.
---@param session xperf.Session
---@param options table<string, any> The command's.
---@param delivered? integer How many samples the script was given; nothing if they stayed in the kernel.
---@param output xperf.ScriptOutput
---@return xperf.Note?
return function(script, session, options, delivered, output)
  local filtered_out = delivered == 0 and wanted_events(script)[1] and nothing_kept(session, options)
  if filtered_out then return filtered_out end
  if output.tables == 0 or output.has_rows then return nil end
  local flags = narrowing_flags(script, options)
  local cure = flags[1] and "; check " .. table.concat(flags, " and ") or ""
  return { kind = "empty", message = ("the script has no rows: %s%s"):format(reason(script, session, delivered), cure) }
end
