---A set of open counters that are switched and read together.
local counter = require("xperf.core.counter")
local descriptor = require("xperf.core.descriptor")
local fail = require("xperf.fail")
local maps = require("xperf.maps")
local open = require("xperf.event.open")
local system = require("xperf.core.system")

---@class xperf.OpenCounter
---@field event xperf.CountedEvent
---@field where xperf.Where
---@field fd integer

---@class xperf.CounterSet
---@field counters xperf.OpenCounter[] In the order of the batch's readings.
---@field package readings? xperf.Readings Where `read` leaves them.
---@field package numbers integer[] The counters' numbers there.
---@field package leaders {fd: integer, members: integer?}[]
---@field package batch? xperf.ReadBatch
---@field package made number When.
---@field package started_by_exec integer How many of the first leaders are.
local CounterSet = {}
CounterSet.__index = CounterSet

local counter_set = {}

local TIMES = counter.READ.enabled + counter.READ.running
local LARGEST_GROUP, READ_ATTEMPTS, RETRY_NS = 500, 200, 1e5
local SOFTWARE = { software = true, tracepoint = true }

---@param readings? xperf.Readings
---@return xperf.CounterSet
function counter_set.new(readings)
  return setmetatable({
    counters = {}, numbers = {}, leaders = {}, readings = readings, made = system.now(), started_by_exec = 0,
  }, CounterSet)
end

---@class xperf.OpeningOptions
---@field attr? xperf.Attr Beyond each event's own.
---@field start? "now"|"exec" By default the counters wait for `switch`.
---@field task? xperf.CountedTask Whose counts these are; by default the CPU's.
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

---Opens a group, less the members that fail.
---@package
---@param members xperf.CountedEvent[]|{weak: boolean?}
---@param place xperf.CounterPlace
---@param options xperf.OpeningOptions
---@return xperf.CountedEvent[] apart Members of a weak group that did not fit.
function CounterSet:open_group(members, place, options)
  local read_together, where = #members > 1 and not options.separate, options.task or place.cpu or -1
  local leader, reserved, apart = nil, nil, {}
  for _, event in ipairs(members) do
    local in_group = { pid = place.pid, cpu = place.cpu, cgroup = place.cgroup, group = leader and leader.fd }
    local attr = maps.merge({
      read_format = TIMES + (read_together and counter.READ.group or 0), disabled = not leader or nil,
      enable_on_exec = not leader and options.start == "exec" or nil,
    }, options.attr)
    local fd, failure = open.counter(event, in_group, attr)
    if fd then
      table.insert(self.counters, { event = event, where = where, fd = fd })
      if self.readings then table.insert(self.numbers, self.readings:counter(event, where)) end
      if not leader or not read_together then
        table.insert(self.leaders, { fd = fd, members = read_together and 0 or nil })
      end
      if not leader and members.weak and event.core then
        in_group.group = fd
        reserved = require("xperf.event.scheduling").reserve_watchdog(event, in_group, attr.inherit)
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
---@param options xperf.OpeningOptions
---@return xperf.OpenCounter[] opened
function CounterSet:open(events, place, options)
  local before = #self.counters
  for _, members in ipairs(in_groups(events, options.pack)) do
    for _, event in ipairs(self:open_group(members, place, options)) do self:open_group({ event }, place, options) end
  end
  self.batch = nil
  return table.move(self.counters, before + 1, #self.counters, 1, {})
end

---Opens events on a target: on its threads, or on its CPUs if it has those or the event needs them.
---@param events xperf.CountedEvent[]
---@param target xperf.Target
---@param options {inherit: boolean?, on_exec: boolean?, pack: boolean?}
function CounterSet:open_on(events, target, options)
  local on_tasks, by_place, on_cpus = {}, {}, {}
  for _, event in ipairs(events) do
    local needs_cpus = target.kind == "cpus" or event.system_wide
    if event.settings.cpu and not needs_cpus then fail("%s: the cpu term needs -a or -C", event.name) end
    if not needs_cpus then table.insert(on_tasks, event) end
    for _, cpu in ipairs(needs_cpus and target:cpus(event) or {}) do
      local key = cpu .. " " .. (event.cgroup or "")
      if not by_place[key] then
        by_place[key] = { place = { cpu = cpu, cgroup = target:cgroup(event.cgroup) } }
        table.insert(on_cpus, by_place[key])
      end
      table.insert(by_place[key], event)
    end
  end
  for _, task in ipairs(on_tasks[1] and target:threads() or {}) do
    self:open(on_tasks, { pid = task.tid }, {
      attr = { inherit = options.inherit }, task = task, start = options.on_exec and "exec" or nil,
      pack = not options.inherit or options.pack,
    })
  end
  self.started_by_exec = options.on_exec and #self.leaders or 0
  for _, here in ipairs(on_cpus) do self:open(here, here.place, { pack = true }) end
end

---Starts the counters that an exec will not start.
function CounterSet:start()
  for i = self.started_by_exec + 1, #self.leaders do counter.enable(self.leaders[i].fd) end
end

---@param on boolean
function CounterSet:switch(on)
  local change = on and counter.enable or counter.disable
  for _, leader in ipairs(self.leaders) do change(leader.fd) end
end

---@return xperf.ReadBatch # With fresh readings.
function CounterSet:read()
  self.batch = self.batch or counter.batch(self.leaders)
  -- An inherited group cannot be read while a child that has a copy is exiting.
  for _ = 1, READ_ATTEMPTS do
    if self.batch:read() then break end
    descriptor.wait({}, RETRY_NS)
  end
  if self.readings then self.readings.counts:store(self.batch, self.numbers, system.now() - self.made) end
  return self.batch
end

function CounterSet:close()
  for i = #self.counters, 1, -1 do counter.close(self.counters[i].fd) end
  self.counters, self.numbers, self.leaders, self.batch = {}, {}, {}, nil
end

---@param value number
---@param enabled number
---@param running number
---@return number estimate What a counter that ran all the time would have counted.
function counter_set.scaled(value, enabled, running)
  return running > 0 and running < enabled and math.floor(value * enabled / running + 0.5) or value
end

---Adds to the reading of a task that one counter on each CPU follows. Each stays enabled while the task runs elsewhere.
---@param total xperf.Reading
---@param value number
---@param enabled number
---@param running number
function counter_set.add_cpu_of_task(total, value, enabled, running)
  total.value, total.running = total.value + value, total.running + running
  total.enabled = math.max(total.enabled, enabled)
end

---@alias xperf.Reading {value: number, enabled: number, running: number}

return counter_set
