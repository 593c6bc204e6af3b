---Opens a plan's events on every CPU and thread of the target.
local bit = require("bit")
local counter = require("xperf.core.counter")
local cpus = require("xperf.event.cpus")
local fail = require("xperf.fail")
local open = require("xperf.event.open")
local sampling = require("xperf.record.sampling")

local BRANCH, READ = require("xperf.core.numbers").BRANCH, counter.READ

---@alias xperf.Attached {fd: integer, event: xperf.Event, cpu: integer, tid: integer?}

local attach = {}

local EINVAL = 22

local MOST_LISTINGS, MOST_CHASES = 4, 8

---Maps that are made on another CPU still matter to the samples of the chosen ones.
---@param target xperf.Target
---@param event xperf.Event
---@return integer[]
local function cpus_of(target, event)
  local list = event.carrier and cpus.online() or target:cpus(event)
  return list[1] and list or fail("%s cannot count on any of the chosen CPUs", event.name)
end

---@param target xperf.Target
---@param event xperf.Event
---@return boolean
local function is_on_cpus(target, event)
  local leader = event.leader or event
  return target.kind == "cpus" or leader.system_wide or leader.on_cpus or false
end

---@param events xperf.Event[]
---@param target xperf.Target
---@param tid? integer Without it, the events that are on whole CPUs.
---@param opened xperf.Attached[] Grows.
---@param cpu_lists table<xperf.Event, integer[]>
---@return xperf.OpenFailure? failure
---@return xperf.Event? event
local function open_on(events, target, tid, opened, cpu_lists)
  local leaders = {}
  for _, event in ipairs(events) do
    local leader = event.leader or event
    for _, cpu in ipairs(is_on_cpus(target, event) == (tid == nil) and cpu_lists[leader] or {}) do
      local place = { pid = tid, cpu = cpu, cgroup = target:cgroup(leader.cgroup) }
      place.group = leader ~= event and leaders[cpu] or nil
      local fd, failure = open.counter(event, place)
      if not fd then return failure, event end
      opened[#opened + 1] = { fd = fd, event = event, cpu = cpu, tid = tid }
      if leader == event then leaders[cpu] = fd end
      if event.twin then
        fd, failure = open.counter(require("xperf.record.whole_stacks").twin_to_open(event), place)
        if not fd then return failure, event end
        opened[#opened + 1] = { fd = fd, event = event.twin, cpu = cpu, tid = tid }
      end
    end
  end
end

---Visits the target's threads. One that is started by a thread with no counters yet inherits none, so this chases
---the newest ids until it has overtaken whoever starts them, and then lists all again.
---@param target xperf.Target
---@param chases boolean
---@param visit fun(tid: integer): boolean Says whether to go on.
local function each_thread(target, chases, visit)
  local seen, stopped = {}, false
  local function visit_new(tasks)
    local any = false
    for _, task in ipairs(tasks) do
      if not seen[task.tid] and not stopped then seen[task.tid], any, stopped = true, true, not visit(task.tid) end
    end
    return any and chases and not stopped
  end
  for _ = 1, MOST_LISTINGS do
    local last = chases and target.last_id() or 0
    if not visit_new(target:threads()) then return end
    for _ = 1, MOST_CHASES do
      local after = last
      last = target.last_id()
      if not visit_new(target:threads_between(after, last)) then break end
    end
  end
end

---@param plan xperf.RecordPlan
---@param target xperf.Target
---@param opened xperf.Attached[] Grows.
---@return xperf.OpenFailure? failure
---@return xperf.Event? event
local function open_all(plan, target, opened)
  local cpu_lists = {}
  for _, event in ipairs(plan.events) do cpu_lists[event] = cpus_of(target, event) end
  local failure, event = open_on(plan.events, target, nil, opened, cpu_lists)
  if failure then return failure, event end
  each_thread(target, plan.collapses_ids, function(tid)
    failure, event = open_on(plan.events, target, tid, opened, cpu_lists)
    -- A thread that is ending refuses in several ways.
    if failure and (failure.kind == "gone" or failure.kind ~= "limit" and not target.is_running(tid)) then
      failure = nil
    end
    return not failure
  end)
  return failure, event
end

---@param events xperf.Event[]
---@param change fun(attr: xperf.Attr): any Changes the attr, and says whether it did.
---@return boolean
local function changes_any(events, change)
  local changed = false
  for _, event in ipairs(events) do changed = change(event.attr) and true or changed end
  return changed
end

-- What an older kernel may lack, newest first.
local CONCESSIONS = {
  function(attr)
    local had = bit.band(attr.read_format, READ.lost) ~= 0
    attr.read_format = bit.band(attr.read_format, bit.bnot(READ.lost))
    return had
  end,
  function(attr)
    local had = attr.build_id or sampling.has(attr, "weight_struct")
    if sampling.has(attr, "weight_struct") then
      attr.sample_type = attr.sample_type - counter.SAMPLE.weight_struct + counter.SAMPLE.weight
    end
    attr.build_id = nil
    return had
  end,
  function(attr)
    local had = bit.band(attr.branch_sample_type or 0, BRANCH.hw_index) ~= 0
    if had then attr.branch_sample_type = attr.branch_sample_type - BRANCH.hw_index end
    return had
  end,
}

---Gives something up so that the next attempt may succeed.
---@param plan xperf.RecordPlan
---@param failure xperf.OpenFailure
---@param event xperf.Event
---@param note fun(kind: string, message: string)
---@return boolean
local function concede(plan, failure, event, note)
  local group = event.group
  if failure.kind ~= "unsupported" then return false end
  if failure.code ~= EINVAL then return require("xperf.record.plan").fall_back_to_clock(event, note) end
  if group and group.weak and event.leader ~= event and not event.leader.sample_read then
    for _, member in ipairs(group.members) do
      member.attr.disabled, member.attr.enable_on_exec = true, group.members[1].attr.enable_on_exec
      member.group, member.leader = nil, nil
    end
    return true
  end
  if event.attr.inherit and sampling.has(event.attr, "read") then
    for _, member in ipairs(group and group.members or { event }) do member.attr.inherit = nil end
    note("inherit", ("%s leaves out new threads and processes: with :S that takes Linux 6.12; -a has them")
      :format(event.name))
    return true
  end
  for _, concession in ipairs(CONCESSIONS) do
    if changes_any(plan.events, concession) then return true end
  end
  return false
end

---@param plan xperf.RecordPlan
---@param target xperf.Target
---@param note fun(kind: string, message: string)
---@return xperf.Attached[] counters Disabled, and with no ring yet.
function attach.open(plan, target, note)
  while true do
    local opened = {}
    local ok, failure, event = pcall(open_all, plan, target, opened)
    if ok and not failure then return opened[1] and opened or fail("the target has already ended") end
    for _, entry in ipairs(opened) do counter.close(entry.fd) end
    if not ok then error(failure, 0) end
    if not concede(plan, assert(failure), assert(event), note) then fail("%s", assert(failure).message) end
  end
end

return attach
