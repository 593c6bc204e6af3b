---CPUs with several types of core, such as Intel's hybrid ones and Arm's big.LITTLE. Each type has a PMU of its own,
---so one hardware event becomes a counter on each.
local cpus = require("xperf.event.cpus")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local numbers = require("xperf.core.numbers")
local pmus = require("xperf.event.pmu")
local syntax = require("xperf.event.syntax")
local terms = require("xperf.event.terms")

local core_types = {}

---A generic event's config names a PMU in its upper half.
core_types.PMU_SHIFT = 2 ^ 32

-- What Arm's PMUs call the generic events in sysfs.
local ARM_NAMES = {
  cycles = "cpu_cycles", instructions = "inst_retired", branches = "br_retired", ["branch-misses"] = "br_mis_pred",
  ["cache-references"] = "l1d_cache", ["cache-misses"] = "l1d_cache_refill", ["bus-cycles"] = "bus_cycles",
  ["stalled-cycles-frontend"] = "stall_frontend", ["stalled-cycles-backend"] = "stall_backend",
  ["L1-dcache-loads"] = "l1d_cache", ["L1-dcache-load-misses"] = "l1d_cache_refill",
  ["L1-icache-loads"] = "l1i_cache", ["L1-icache-load-misses"] = "l1i_cache_refill",
  ["dTLB-loads"] = "l1d_tlb", ["dTLB-load-misses"] = "l1d_tlb_refill",
  ["iTLB-loads"] = "l1i_tlb", ["iTLB-load-misses"] = "l1i_tlb_refill",
  ["LLC-loads"] = "ll_cache_rd", ["LLC-load-misses"] = "ll_cache_miss_rd",
  ["branch-loads"] = "br_pred", ["branch-load-misses"] = "br_mis_pred",
}

---Arm's driver takes a PMU's id in a generic event only since Linux 6.6. This is the same event without it.
---@param event xperf.Event
---@param attr xperf.Attr
---@param cpu? integer Where it is to be opened.
---@return xperf.Attr? attr Nothing if there is no other spelling.
function core_types.without_pmu_id(event, attr, cpu)
  local is_generic = attr.type == numbers.EVENT.hardware or attr.type == numbers.EVENT.cache
  if not is_generic or not event.core_types or event.pmu:find("^cpu_") then return nil end
  local plain = maps.copy(attr)
  if cpu then
    -- The kernel offers the event to each PMU, and only the one that has this CPU takes it.
    plain.config = attr.config % core_types.PMU_SHIFT
    return plain
  end
  -- On a task the first PMU would take it, so it has to go by its own PMU's number for it.
  local pmu = pmus.matching(event.pmu)[1]
  local alias = pmu:alias(ARM_NAMES[event.base] or event.base) or pmu:alias(event.base)
  if not alias then return nil end
  plain.type, plain.config = pmu.type, 0
  terms.apply({ attr = plain, settings = {} } --[[@as any]], syntax.terms(alias.terms), pmu)
  return plain
end

---Leaves out the types of core that have none of these CPUs, as long as another type counts the same request.
---@param events xperf.Event[]
---@param chosen? integer[] By default, any.
---@return xperf.Event[]
function core_types.on_cpus(events, chosen)
  local reachable, counted = {}, {}
  for _, event in ipairs(events) do
    reachable[event] = not event.core_types or cpus.intersect(event.cpus, chosen)[1] ~= nil
    counted[event.request or 0] = counted[event.request or 0] or reachable[event]
  end
  local kept, members = {}, maps.memo(function() return {} end)
  for _, event in ipairs(events) do
    if reachable[event] or not counted[event.request or 0] then
      table.insert(kept, event)
      if event.group then table.insert(members[event.group], event) end
    end
  end
  for group, left in pairs(members) do
    group.members = lists.copy(left)
    for _, event in ipairs(left) do event.leader = left[1] end
  end
  return kept
end

return core_types
