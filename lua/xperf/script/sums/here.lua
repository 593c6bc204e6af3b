---The events that declarations stand for on this machine.
local arguments = require("xperf.event.arguments")
local maps = require("xperf.maps")
local parse = require("xperf.event").parse
local syntax = require("xperf.event.syntax")
local tracefs = require("xperf.core.tracefs")
local tracepoints = require("xperf.core.tracepoints")

local here = {}

here.ARCH = ({ x64 = "x86_64", arm64 = "aarch64" })[jit.arch] or jit.arch

---@class xperf.LocalEvent: xperf.SummedEvent
---@field parsed xperf.Event

---@param event xperf.Event
---@param scope xperf.FileScope
---@return xperf.LocalEvent
local function described(event, scope)
  local id, format = event.attr.config --[[@as integer]], nil
  if event.probe then
    require("xperf.probe").resolve(event, scope)
    format = event.tracepoint_format
  elseif event.tracepoint then
    format = tracepoints.parse(tracefs.tracing_data({ id })):find(id)
  end
  local name = event.tracepoint or event.probe and event.probe.name or event.name
  return { name = name, fields = format and format.field or {}, parsed = event }
end

---@param script xperf.Script
---@param name string An event, as the script names it.
---@return string text As -e takes it, with the arguments of every declaration that names it.
local function with_arguments(script, name)
  local fetched = {}
  for _, hook in ipairs(script.hooks.sample) do
    if hook.summed and hook.event == name then maps.merge(fetched, hook.needs.args) end
  end
  return next(fetched) and syntax.with(name, arguments.text(fetched), "") or name
end

---@param script xperf.Script
---@param scope xperf.FileScope Where probes look for their files.
---@return fun(site: xperf.SumSite): xperf.LocalEvent[] events_of Raises for an event that is missing and not optional.
function here.events(script, scope)
  local by_name = {}
  local function find(site)
    local found = {}
    for i, event in ipairs(parse(with_arguments(script, site.event))) do
      by_name[event.name] = by_name[event.name] or described(event, scope)
      found[i] = by_name[event.name]
    end
    return found
  end
  local by_site = maps.memo(function(site)
    if site.event == "*" then return {} end
    local ok, found = pcall(find, site)
    if not ok and not site.needs.optional then site.blame("%s", found) end
    return ok and found or {}
  end)
  return function(site) return by_site[site] end
end

return here
