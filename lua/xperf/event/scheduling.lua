---The rules that hardware sets for groups. Intel's top-down events count only in a group that `slots` leads.
local counter = require("xperf.core.counter")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local numbers = require("xperf.core.numbers")

local scheduling = {}

local SLOTS, FIRST_METRIC, LAST_METRIC = 0x400, 0x8000, 0x8f00

local has_slots = maps.memo(function(name)
  local pmu = require("xperf.event.pmu").matching(name)[1]
  return pmu ~= nil and pmu:alias("slots") ~= nil
end)

---@param event xperf.Event
---@return "leads"|"follows"|false
local function role(event)
  local is_generic = event.attr.type == numbers.EVENT.hardware or event.attr.type == numbers.EVENT.cache
  local config = event.core and not is_generic and event.attr.config
  if type(config) ~= "number" or config % 256 ~= 0 then return false end
  local kind = config == SLOTS and "leads" or config >= FIRST_METRIC and config <= LAST_METRIC and "follows"
  return kind and has_slots[event.pmu] and kind
end

---The CPU has one `slots` counter, so these events share one group, which is then never multiplexed.
---@param event xperf.Event
---@return string? key Equal for the events of one such group.
function scheduling.slots_group(event)
  local attr = event.attr
  return role(event) and ("%s %s %s %s"):format(event.pmu, attr.exclude_user, attr.exclude_kernel, event.cgroup) or nil
end

---Puts `slots` first among events that need it, adding it if need be.
---@param members xperf.Event[]
---@param parse fun(text: string, cgroup: string?): xperf.Event[]
---@return boolean needed
function scheduling.lead(members, parse)
  local slots, follower
  for i, event in ipairs(members) do
    slots, follower = slots or role(event) == "leads" and i, follower or role(event) == "follows" and event
  end
  if not follower then return false end
  local text = ("%s/slots/%s"):format(follower.pmu, follower.modifiers:gsub("[^ukhGHID]", ""))
  table.insert(members, 1, slots and table.remove(members, slots) or parse(text, follower.cgroup)[1])
  return true
end

---Regroups a list of events as typed, so that the kernel accepts its top-down events.
---@param events xperf.Event[]
---@param parse fun(text: string, cgroup: string?): xperf.Event[]
---@return xperf.Event[]
function scheduling.regroup(events, parse)
  local sets, by_key, ordered = {}, {}, {}
  for _, event in ipairs(events) do
    local key = event.group or scheduling.slots_group(event) or event
    if not by_key[key] then by_key[key], sets[#sets + 1] = #sets + 1, {} end
    table.insert(sets[by_key[key]], event)
  end
  for _, members in ipairs(sets) do
    local group, pinned, exclusive = members[1].group or {}, members[1].attr.pinned, members[1].attr.exclusive
    if scheduling.lead(members, parse) then
      for i, event in ipairs(members) do
        group.members, event.group, event.leader = members, group, members[1]
        event.attr.pinned, event.attr.exclusive = i == 1 and pinned or nil, i == 1 and exclusive or nil
      end
    end
    lists.append(ordered, members)
  end
  return ordered
end

local MEM_LOADS, MEM_LOADS_AUX, EVENT_AND_UMASK = 0x01cd, 0x8203, 0x10000

---@param event xperf.Event
---@param code integer
---@return boolean
local function has_code(event, code)
  local config = event.core and event.attr.type >= numbers.EVENT.raw and event.attr.config
  return type(config) == "number" and config % EVENT_AND_UMASK == code
end

---Since Sapphire Rapids and Alder Lake, the sources of loads can be sampled only after `mem-loads-aux` in one group.
---This puts that event there. It has to be on the PMU, but takes no samples.
---@param event xperf.Event One that samples data sources.
---@param parse fun(text: string): xperf.Event[]
---@return xperf.Event? added It has to be opened just before `event`.
function scheduling.add_auxiliary(event, parse)
  local pmu = has_code(event, MEM_LOADS) and require("xperf.event.pmu").matching(event.pmu)[1]
  if not pmu or not pmu:alias("mem-loads-aux") then return nil end
  local group, position = event.group or { members = { event } }, 1
  while group.members[position] ~= event do
    if has_code(group.members[position], MEM_LOADS_AUX) then return nil end
    position = position + 1
  end
  if event.sample_read and position == 1 then
    require("xperf.fail")("%s cannot lead a group on this CPU; put %s/mem-loads-aux/ before it", event.name, event.pmu)
  end
  local added = parse(event.pmu .. "/mem-loads-aux/")[1]
  for _, flag in ipairs({ "exclude_user", "exclude_kernel", "exclude_hv", "pinned", "exclusive" }) do
    added.attr[flag] = event.attr[flag]
  end
  added.cgroup, added.cpus, added.system_wide = event.cgroup, event.cpus, event.system_wide
  added.settings = event.settings
  event.attr.pinned, event.attr.exclusive = nil, nil -- they are for leaders alone
  table.insert(group.members, position, added)
  group.weak = nil -- apart, the loads could not be sampled at all
  for _, member in ipairs(group.members) do member.group, member.leader = group, group.members[1] end
  return added
end

local watchdog_on ---@type boolean?

---The kernel accepts a group that needs the NMI watchdog's counter, and then never runs it. A stand-in that is a
---member while the others join makes the kernel refuse the one that would not fit.
---@param leader xperf.Event
---@param place xperf.CounterPlace With the leader's descriptor.
---@param inherit? boolean
---@return integer? fd To close once the group is complete.
function scheduling.reserve_watchdog(leader, place, inherit)
  if watchdog_on == nil then watchdog_on = require("xperf.event.sysfs").kernel_setting("nmi_watchdog") == 1 end
  if watchdog_on then
    for _, cycles in ipairs(require("xperf.event").parse("cycles:u")) do
      cycles.attr.inherit = inherit
      if cycles.pmu == leader.pmu then return (counter.open(cycles.attr, place)) end
    end
  end
end

return scheduling
