---Has the names of descriptors recorded with their events, for the sums that use `file` and are not in the kernel.
local arguments = require("xperf.event.arguments")
local core = require("xperf.core.sums")
local maps = require("xperf.maps")
local parse = require("xperf.event").parse
local probes = require("xperf.probe")
local syntax = require("xperf.event.syntax")

local files = {}

---@param event string
---@param fetched table<string, string>
---@param scope xperf.FileScope
---@return boolean # False if the event lacks the descriptor, which may be a field of a span's other end.
local function can_fetch(event, fetched, scope)
  return (pcall(function()
    for _, parsed in ipairs(parse(syntax.with(event, arguments.text(fetched), ""))) do probes.resolve(parsed, scope) end
  end))
end

---Adds them to the events' arguments, unless no BPF program may be loaded to fetch them.
---@param script xperf.Script
---@param scope xperf.FileScope
---@return boolean added
function files.record_names(script, scope)
  if core.kernel_problem() then return false end
  for _, hook in ipairs(script.hooks.sample) do
    local needs = hook.needs
    for name, descriptor in pairs(needs.files or {}) do
      local value = needs.args and needs.args[descriptor] or descriptor
      local fetched = { [name] = value:gsub(":[su]%d+$", "") .. ":file" }
      if can_fetch(hook.event, fetched, scope) then needs.args = maps.merge(fetched, needs.args) end
    end
  end
  return true
end

return files
