---A set of open counters that are switched and read together.
local counter = require("xperf.core.counter")
local maps = require("xperf.maps")
local open = require("xperf.event.open")

---The reading of one event on one CPU or thread, since the counter was opened.
---@class xperf.Cell
---@field event xperf.CountedEvent
---@field cpu? integer
---@field task? xperf.CountedTask
---@field fd? integer
---@field value number
---@field enabled number
---@field running number
---@field final? boolean It will not change again.
---@field [xperf.Tally] xperf.Track
---@field reported? boolean It is final, and was part of a round.

---@class xperf.Bank
---@field cells xperf.Cell[] In the order of `batch`'s readings.
---@field leaders {fd: integer, members: integer?}[]
---@field batch? xperf.ReadBatch
---@field package cgroups_since? number When it first opened a counter in one.
---@field package on_exec? integer How many of the first leaders an exec starts.
local Bank = {}
Bank.__index = Bank

local bank = {}

local TIMES = counter.READ.enabled + counter.READ.running
local LARGEST_GROUP, READ_ATTEMPTS, RETRY_NS = 500, 200, 1e5
local SOFTWARE = { software = true, tracepoint = true }

---@return xperf.Bank
function bank.new()
  return setmetatable({ cells = {}, leaders = {} }, Bank)
end

---@class xperf.BankOptions
---@field attr xperf.Attr Beyond each event's own.
---@field start "now"|"exec"|"later"
---@field task? xperf.CountedTask
---@field pack? boolean Software events share groups, since a group takes one system call to read.
---@field optional? boolean What cannot be opened is just left out.
---@field separate? boolean Members are read one by one.

---@param events xperf.CountedEvent[]
---@param pack? boolean
---@return xperf.CountedEvent[][] groups
local function in_groups(events, pack)
  local groups, by_key = {}, {}
  for _, event in ipairs(events) do
    local packs = pack and SOFTWARE[event.pmu] and not event.attr.pinned and not event.attr.exclusive
    local key = event.group or packs and "packed" or event
    if not event.failure then
      if not by_key[key] or key == "packed" and #by_key[key] == LARGEST_GROUP then
        by_key[key] = { weak = key == "packed" or event.group and event.group.weak }
        groups[#groups + 1] = by_key[key]
      end
      table.insert(by_key[key], event)
    end
  end
  return groups
end

---@param options xperf.BankOptions
---@param leads boolean
---@param grouped boolean
---@return xperf.Attr
local function attr_for(options, leads, grouped)
  local attr = {
    read_format = TIMES + (grouped and counter.READ.group or 0), disabled = leads or nil,
    enable_on_exec = leads and options.start == "exec" or nil,
  }
  return maps.merge(attr, options.attr)
end

---Opens a group, less the members that fail.
---@param members xperf.CountedEvent[]|{weak: boolean?}
---@param place xperf.CounterPlace
---@param options xperf.BankOptions
---@return xperf.CountedEvent[] apart Members of a weak group that did not fit.
function Bank:open_group(members, place, options)
  local grouped, leader, apart = #members > 1 and not options.separate, nil, {}
  local reserved ---@type integer?
  for _, event in ipairs(members) do
    local where = { pid = place.pid, cpu = place.cpu, cgroup = place.cgroup, group = leader and leader.fd }
    local fd, failure = open.counter(event, where, attr_for(options, not leader, grouped))
    if fd then
      local cell = { event = event, cpu = place.cpu, task = options.task, fd = fd, value = 0, enabled = 0, running = 0 }
      self.cells[#self.cells + 1] = cell
      if not leader or not grouped then
        self.leaders[#self.leaders + 1] = { fd = fd, members = grouped and 0 or nil }
      end
      if not leader and members.weak and event.core then
        where.group = fd
        reserved = require("xperf.event.scheduling").reserve_watchdog(event, where, options.attr.inherit)
      end
      leader = leader or self.leaders[#self.leaders]
      leader.members = leader.members and leader.members + 1
    elseif failure and leader and members.weak and failure.kind == "unsupported" then
      apart[#apart + 1], event.apart = event, true
    elseif failure and failure.kind ~= "gone" and not options.optional then
      if failure.kind == "limit" then error(failure.message, 0) end
      event.failure = failure
    end
  end
  if reserved then counter.close(reserved) end
  if leader and options.start == "now" then counter.enable(leader.fd) end
  return apart
end

---Opens events in one place. One that the kernel refuses gets its `failure`.
---@param events xperf.CountedEvent[]
---@param place xperf.CounterPlace
---@param options xperf.BankOptions
function Bank:open(events, place, options)
  self.cgroups_since = self.cgroups_since or place.cgroup and require("xperf.core.system").now()
  for _, members in ipairs(in_groups(events, options.pack)) do
    for _, event in ipairs(self:open_group(members, place, options)) do self:open_group({ event }, place, options) end
  end
  self.batch = nil
end

---@param on boolean
function Bank:switch(on)
  local change = on and counter.enable or counter.disable
  for _, leader in ipairs(self.leaders) do change(leader.fd) end
end

---@return xperf.ReadBatch # With fresh readings.
function Bank:read_batch()
  self.batch = self.batch or counter.batch(self.leaders)
  -- An inherited group cannot be read while a child that has a copy is exiting.
  for _ = 1, READ_ATTEMPTS do
    if self.batch:read() then break end
    require("xperf.core.descriptor").wait({}, RETRY_NS)
  end
  return self.batch
end

---The kernel's clock for a cgroup can leap by all the time since anything last counted in it, and sometimes only
---for the time enabled, which looks like multiplexing.
---@param cell xperf.Cell
---@param age number Nanoseconds since the counter was opened.
function bank.undo_leap(cell, age)
  local leap = math.max(cell.enabled - age, 0)
  cell.enabled = cell.enabled - leap
  if cell.running > age then cell.running = math.max(cell.running - leap, 1) end
  if not open.may_wait(cell.event) and not cell.event.group then cell.enabled = cell.running end
end

---Brings the cells up to date.
function Bank:read()
  local batch = self:read_batch()
  for i, cell in ipairs(self.cells) do cell.value, cell.enabled, cell.running = batch:get(i) end
  local age = self.cgroups_since and require("xperf.core.system").now() - self.cgroups_since
  if not age then return end
  for _, cell in ipairs(self.cells) do
    if cell.event.cgroup then bank.undo_leap(cell, age) end
  end
end

function Bank:close()
  for i = #self.cells, 1, -1 do counter.close(self.cells[i].fd) end
  self.cells, self.leaders, self.batch = {}, {}, nil
end

---Opens events on a target: on its threads, or on its CPUs if it has those or the event needs them.
---@param events xperf.CountedEvent[]
---@param target xperf.Target
---@param options {inherit: boolean?, on_exec: boolean?, pack: boolean?}
function Bank:open_on(events, target, options)
  local on_tasks, on_cpus, places = {}, {}, {}
  for _, event in ipairs(events) do
    local by_cpu = target.kind == "cpus" or event.system_wide
    if event.settings.cpu and not by_cpu then require("xperf.fail")("%s: the cpu term needs -a or -C", event.name) end
    on_tasks[#on_tasks + 1] = not by_cpu and event or nil
    if by_cpu then
      for _, cpu in ipairs(target:cpus(event)) do
        local key = cpu .. " " .. (event.cgroup or "")
        if not on_cpus[key] then
          on_cpus[key] = { place = { cpu = cpu, cgroup = target:cgroup(event.cgroup) } }
          places[#places + 1] = on_cpus[key]
        end
        table.insert(on_cpus[key], event)
      end
    end
  end
  if on_tasks[1] then
    for _, task in ipairs(target:threads()) do
      self:open(on_tasks, { pid = task.tid }, { attr = { inherit = options.inherit }, task = task,
        start = options.on_exec and "exec" or "later", pack = not options.inherit or options.pack })
    end
  end
  self.on_exec = options.on_exec and #self.leaders or 0
  for _, entry in ipairs(places) do self:open(entry, entry.place, { attr = {}, start = "later", pack = true }) end
end

---Starts the counters that an exec will not start.
function Bank:start()
  for i = (self.on_exec or 0) + 1, #self.leaders do counter.enable(self.leaders[i].fd) end
end

return bank
