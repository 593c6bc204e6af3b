---`stat report` on saved counts: the same road as live, from the readings on.
local add_cpu_of_task = require("xperf.counting.counter_set").add_cpu_of_task
local constants = require("xperf.metric.constants")
local evaluations = require("xperf.counting.evaluation")
local fail = require("xperf.fail")
local format = require("xperf.counting.saved.format")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local new_readings = require("xperf.counting.readings").new
local numbers = require("xperf.core.numbers")
local plans = require("xperf.counting.plan")
local request = require("xperf.counting.request")
local saved_events = require("xperf.counting.saved.events")
local scopes = require("xperf.counting.scopes")

local RECORD = numbers.RECORD

---@class xperf.Replay
---@field session xperf.Session
---@field options table<string, any>
---@field show fun(document: xperf.Document)
---@field events xperf.CountedEvent[]
---@field extras xperf.SavedExtras
---@field by_id table<number, xperf.CountedEvent>
---@field tasks xperf.CountedTask[] By their indexes, from 1.
---@field config table<number, number>
---@field own table<string, string[][]> xperf's own entries, by their kind.
---@field latest {event: xperf.CountedEvent, where: xperf.Where, parts: table<integer, number[]>}[] By a key.
---@field changed table[] Those of them that the round has had so far.
---@field counted table<xperf.CountedEvent, true>
---@field times table<string, number> Of the tool events.
---@field times_place? xperf.Where Where those were read.
---@field constants table<string, number>
---@field elapsed number
---@field readings? xperf.Readings From the first round on, like `evaluation`.
---@field evaluation? xperf.Evaluation
local Replay = {}
Replay.__index = Replay

-- Stands for the task of a reading that names neither a CPU nor a thread of the map.
local UNKNOWN_TASK = { tid = -1, comm = "?", order = -1 }

---@param body xperf.Cursor
function Replay:update(body)
  local kind, event = tonumber(body:u64()), self.by_id[tonumber(body:u64())]
  if kind == format.UPDATE.own then
    local fields = lists.words(body:take(body:u32()) .. "\0", "(%Z*)%z")
    table.insert(self.own[table.remove(fields, 1)], fields)
  end
  if not event or self.readings then return end
  if kind == format.UPDATE.unit then event.unit = body:take(body:left()):match("^%Z*") end
  local scale = kind == format.UPDATE.scale and body:integer("double")
  if scale and scale > 0 and scale < 1e100 then event.scale = scale end
end

---@param body xperf.Cursor
---@param index integer
---@param pid? integer
---@return xperf.CountedTask
local function read_thread(body, index, pid)
  local function signed(id) return id and (id >= 2 ^ 31 and -1 or id) end
  local tid, comm = signed(tonumber(body:u64())), body:take(format.COMM_SIZE):match("^%Z*")
  return { tid = tid, comm = comm ~= "" and comm or "?", pid = signed(pid), order = index }
end

---@param body xperf.Cursor
function Replay:thread_map(body)
  self.tasks = body:list(body:u64(), function(_, index)
    return read_thread(body, index, self.extras.pids[index + 1])
  end)
end

---@param body xperf.Cursor
function Replay:configure(body)
  body:list(body:u64(), function()
    local term = tonumber(body:u64()) --[[@as number]]
    self.config[term] = tonumber(body:u64())
    return true
  end)
end

---@param body xperf.Cursor
---@return number[] # The value and the two times.
local function read_reading(body)
  return { tonumber(body:u64()), tonumber(body:u64()), tonumber(body:u64()) }
end

---@param body xperf.Cursor
function Replay:reading(body)
  local event, cpu, thread = self.by_id[tonumber(body:u64())], body:u32(), body:u32()
  local reading, task = read_reading(body), self.tasks[thread + 1]
  if body:left() > 0 then -- a thread for which perf's map had no room
    thread = body:u32()
    local described = read_thread(body, thread, body:u32())
    local known = self.tasks[thread + 1]
    task = known and known.tid == described.tid and known or described
    task.comm, self.tasks[thread + 1], reading = described.comm, task, read_reading(body)
  end
  if not event or body.overrun then return end
  self.counted[event] = true
  local is_real_task = task and task.tid ~= -1
  if event.tool then
    self.times[event.tool] = math.max(reading[1], self.times[event.tool] or 0)
    self.times_place = self.times_place or is_real_task and task or cpu ~= format.NO_CPU and cpu or nil
    return
  end
  -- perf may follow a task with a counter on each CPU; events of other PMUs count for whole CPUs even then.
  local follows = cpu == format.NO_CPU or is_real_task and (event.core or event.pmu == "software")
  local key = ("%d %d %d"):format(event.index, follows and -1 or cpu, follows and thread or 0)
  local counter = self.latest[key] or { event = event, where = follows and (task or UNKNOWN_TASK) or cpu, parts = {} }
  self.latest[key], counter.parts[follows and cpu or thread] = counter, reading
  table.insert(self.changed, counter)
end

---perf renumbered its scopes when it added the cache level.
---@return string?
function Replay:recorded_scope()
  local number, newer = self.config[format.CONFIG.scope] or 1, self.config[format.CONFIG.cache_level] ~= nil
  for name, known in pairs(format.SCOPES) do
    if number == known then return name end
  end
  if self.changed[1] and type(self.changed[1].where) == "table" then return "thread" end
  return (newer and { [6] = "core", [8] = "node", [9] = "node" } or { [4] = "core", [7] = "node" })[number]
end

---@param entries string[][]
---@return table<string, number>
local function numbers_by_name(entries)
  local values = {}
  for _, entry in ipairs(entries) do values[entry[1] or ""] = tonumber(entry[2] or "") end
  return values
end

---The metrics that were asked for when the counts were saved. A recording may name no code to run.
---@param notes xperf.Note[]
---@return string[]?
function Replay:recorded_metrics(notes)
  local words = {}
  for i, entry in ipairs(self.own.metric) do words[i] = entry[1] or "" end
  local has_code = (table.concat(words, ",") .. ","):lower():find("%.lua,")
  if not words[1] or not has_code and pcall(plans.link, words, self.constants) then return words[1] and words end
  table.insert(notes, { kind = "metrics", message = ("these counts were saved with -M %s; give that again to see those "
    .. "metrics"):format(table.concat(words, ",")) })
end

---@return xperf.CountingPlan
function Replay:plan()
  local options, notes = self.options, {}
  local plan = { events = self.events, metrics = {}, inputs = {}, notes = notes, constants = self.constants }
  maps.merge(self.constants, numbers_by_name(self.own.constant))
  local words = options.metrics or self:recorded_metrics(notes)
  plan.wants_defaults = not words
  if not words then
    if options.param then fail("--param needs --metrics") end
    return plan
  end
  local metrics
  local matcher, cgroups = require("xperf.counting.plan.match").new(self.events), {}
  metrics, plan.notes = plans.link(words, plan.constants, request.params(options), options.td_level,
    numbers_by_name(self.own.param))
  for i, entry in ipairs(self.own.cgroup) do cgroups[i] = entry[1] end
  for _, linked in ipairs(metrics) do lists.append(plan.metrics, matcher:requested(linked, lists.unique(cgroups))) end
  return plan
end

---The first round has shown which events were counted, and where.
function Replay:start()
  local options, machine = self.options, saved_events.machine(self.session)
  for _, event in ipairs(self.events) do
    if not self.counted[event] and not event.failure and not event.tool then
      event.failure = require("xperf.event.open").refusal("the recording has no counts of it")
    end
  end
  options.interval_print = (self.config[format.CONFIG.interval] or 0) > 0 or nil
  options.scale = options.scale ~= false and self.config[format.CONFIG.scale] ~= 0
  local scope = request.scope(options) or not options.total and (self.extras.scope or self:recorded_scope()) or nil
  if scope == "thread" and (self.extras.scope or scope) ~= scope then
    fail("%s has threads' counts mixed with their children's; record with --per-thread", self.session.name)
  end
  self.constants = constants.of(machine)
  self.readings = new_readings(self.events, scopes.kind(scope, machine), { machine = machine, scales = options.scale })
  self.evaluation = evaluations.new(self:plan(), options, ("'%s'"):format(self.session.name))
  if not self.changed[1] and self.times_place then self.readings:place(self.times_place) end
end

---@param entries string[][]
---@return xperf.InputReading[]
function Replay:inputs(entries)
  local inputs = {}
  for _, entry in ipairs(entries) do
    local identity, cgroup, place, value, in_total, reason = unpack(entry, 1, 6)
    local kind, number = (place or ""):match("^(%a+) (%d%d?%d?%d?%d?%d?%d?%d?%d?)$")
    local where = kind == "cpu" and tonumber(number) or kind == "thread" and self.tasks[number + 1] or nil
    if where then self.readings:place(where) end
    inputs[#inputs + 1] = reason and {
      identity = identity, cgroup = cgroup ~= "" and cgroup or nil, where = where, value = tonumber(value),
      in_total = in_total ~= "", reason = not tonumber(value) and reason or nil,
    }
  end
  return inputs
end

---@param duration number
---@param time? number
function Replay:show_round(duration, time)
  local kind = time and "interval" or "whole"
  local fields = { duration = duration, time = time, inputs = self:inputs(self.own[kind]) }
  self.own[kind] = {}
  if not time then
    fields.user_ns = self.extras.user_ns or self.times.system_time and self.times.user_time
    fields.system_ns = fields.user_ns and (self.extras.system_ns or self.times.system_time)
  end
  self.show(self.evaluation:document(self.readings:take(fields)))
end

---@param body xperf.Cursor
function Replay:round(body)
  local final, time = body:u64() == format.ROUND.final, tonumber(body:u64()) --[[@as number]]
  if body.overrun then return end
  if not self.readings then self:start() end
  for _, counter in ipairs(self.changed) do
    local total = { value = 0, enabled = 0, running = 0 }
    for _, part in pairs(counter.parts) do add_cpu_of_task(total, unpack(part)) end
    self.readings:set(counter.event, counter.where, total.value, total.enabled, total.running)
  end
  self.changed = {}
  -- After intervals, perf may add a final round with nothing new.
  if final and self.elapsed > 0 then return end
  self:show_round(math.max(time - self.elapsed, 0), not final and time / 1e9 or nil)
  self.elapsed = time
end

---@param session xperf.Session
---@param options table<string, any>
---@param show fun(document: xperf.Document)
---@return xperf.Evaluation
return function(session, options, show)
  if options.event then fail("-e chooses among samples, and %s holds counts; leave it out", session.name) end
  local events, extras = saved_events.read(session)
  request.check_latencies(options, events)
  local self = setmetatable({
    session = session, options = options, show = show, events = events, extras = extras, by_id = {}, tasks = {},
    config = {}, own = maps.memo(function() return {} end), latest = {}, changed = {}, counted = {}, times = {},
    elapsed = 0,
  }, Replay)
  for i, recorded in ipairs(session.events) do
    local description = recorded.description
    for k = 0, tonumber(description.id_count) - 1 do self.by_id[tonumber(description.ids[k])] = events[i] end
  end
  local function bound(method) return function(body) method(self, body) end end
  require("xperf.core.records")(session, {
    [RECORD.event_update] = bound(self.update), [RECORD.thread_map] = bound(self.thread_map),
    [RECORD.stat_config] = bound(self.configure), [RECORD.stat] = bound(self.reading),
    [RECORD.stat_round] = bound(self.round),
  }, { [RECORD.event_update] = true, [RECORD.thread_map] = true })
  if not self.evaluation then
    fail("%s holds no complete round of counts; make one with 'xperf stat record'", session.name)
  end
  if options.summary and options.interval_print then self:show_round(self.elapsed) end
  return self.evaluation
end
