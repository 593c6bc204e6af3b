---`stat report` on saved counts: the same road as live, from the readings on.
local constants = require("xperf.metric.constants")
local display = require("xperf.counting.display")
local fail = require("xperf.fail")
local format = require("xperf.counting.stored.format")
local numbers = require("xperf.core.numbers")
local request = require("xperf.counting.request")
local stored = require("xperf.counting.stored.events")
local tally = require("xperf.counting.tally")

local RECORD = numbers.RECORD

---@class xperf.StoredCell: xperf.Cell
---@field parts table<integer, number[]> The latest reading on each CPU.

---@class xperf.Replay
---@field session xperf.Session
---@field options table<string, any>
---@field plan xperf.CountingPlan
---@field extras xperf.StoredExtras
---@field machine xperf.Machine
---@field by_id table<number, xperf.CountedEvent>
---@field tasks xperf.CountedTask[]
---@field unmapped table<integer, xperf.CountedTask>
---@field config table<number, number>
---@field cells xperf.StoredCell[]
---@field cell_at table<string, xperf.StoredCell>
---@field counted table<xperf.CountedEvent, true>
---@field times table<string, number> Of the tool events.
---@field present? xperf.Cell Where those were read.
---@field elapsed number
---@field shown? xperf.Display
---@field kind xperf.ScopeKind
---@field tally xperf.Tally
local Replay = {}
Replay.__index = Replay

---@param body xperf.Cursor
function Replay:update(body)
  local kind, event = tonumber(body:u64()), self.by_id[tonumber(body:u64())]
  if not event or self.shown then return end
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
function Replay:reading(body)
  local event, cpu, thread = self.by_id[tonumber(body:u64())], body:u32(), body:u32()
  local value, enabled, running = tonumber(body:u64()), tonumber(body:u64()), tonumber(body:u64())
  local task = self.tasks[thread + 1]
  if body:left() > 0 then -- a thread for which perf's map had no room
    thread = body:u32()
    local described = read_thread(body, thread, body:u32())
    task = self.unmapped[thread] or described
    task.comm, self.unmapped[thread] = described.comm, task
    value, enabled, running = tonumber(body:u64()), tonumber(body:u64()), tonumber(body:u64())
  end
  if not event or body.overrun then return end
  self.counted[event] = true
  if event.tool then
    self.times[event.tool] = math.max(value or 0, self.times[event.tool] or 0)
    self.present = self.present
      or tally.presence(cpu ~= format.NO_CPU and cpu or nil, task and task.tid ~= -1 and task or nil)
    return
  end
  -- perf may follow a task with a counter on each CPU; events of other PMUs count for whole CPUs even then.
  local follows = cpu == format.NO_CPU or task and task.tid ~= -1 and (event.core or event.pmu == "software")
  local key = ("%d %d %d"):format(event.index, follows and -1 or cpu, thread)
  local cell = self.cell_at[key]
  if not cell then
    cell = { event = event, cpu = not follows and cpu or nil, task = follows and task or nil, parts = {},
      value = 0, enabled = 0, running = 0 }
    self.cell_at[key], self.cells[#self.cells + 1] = cell, cell
  end
  cell.parts[cpu] = { value, enabled, running }
end

function Replay:sum_parts()
  for _, cell in ipairs(self.cells) do
    cell.value, cell.enabled, cell.running = 0, 0, 0
    for _, part in pairs(cell.parts) do tally.add_cpu_of_task(cell, unpack(part)) end
  end
end

---perf renumbered its scopes when it added the cache level.
---@return string?
function Replay:recorded_scope()
  local number, newer = self.config[format.CONFIG.scope] or 1, self.config[format.CONFIG.cache_level] ~= nil
  for name, known in pairs(format.SCOPES) do
    if number == known then return name end
  end
  if self.cells[1] and self.cells[1].task then return "thread" end
  return (newer and { [6] = "core", [8] = "node", [9] = "node" } or { [4] = "core", [7] = "node" })[number]
end

---The first round has shown which events were counted, and where.
function Replay:start()
  local options, plan = self.options, self.plan
  for _, event in ipairs(plan.events) do
    if not self.counted[event] and not event.failure and not event.tool then
      event.failure = require("xperf.event.open").refusal("the recording has no counts of it")
    end
  end
  options.interval_print = (self.config[format.CONFIG.interval] or 0) > 0 or nil
  options.scale = options.scale and self.config[format.CONFIG.scale] ~= 0
  local scope = request.scope(options) or not options.total and (self.extras.scope or self:recorded_scope()) or nil
  if scope == "thread" and (self.extras.scope or scope) ~= scope then
    fail("%s has threads' counts mixed with their children's; record with --per-thread", self.session.name)
  end
  self.kind = require("xperf.counting.scopes").kind(scope, self.machine)
  self.tally = tally.new(self.kind, options.scale, self.machine)
  self.shown = display.new(plan, self.kind, ("'%s'"):format(self.session.name), options, display.output(options))
end

---@param counts xperf.Tally
---@param duration number
---@param time? number
function Replay:show(counts, duration, time)
  self:sum_parts()
  local round = counts:round(self.cells[1] and self.cells or { self.present }, duration)
  round.time = time
  if not time then
    round.user_ns = self.extras.user_ns or self.times.system_time and self.times.user_time
    round.system_ns = round.user_ns and (self.extras.system_ns or self.times.system_time)
  end
  self.shown:show(self.shown:evaluate(round))
end

---@param body xperf.Cursor
function Replay:round(body)
  local final, time = body:u64() == format.ROUND.final, tonumber(body:u64()) --[[@as number]]
  if body.overrun then return end
  if not self.shown then self:start() end
  -- After intervals, perf may add a final round with nothing new.
  if final and self.elapsed > 0 then return end
  self:show(self.tally, math.max(time - self.elapsed, 0), not final and time / 1e9 or nil)
  self.elapsed = time
end

---@param events xperf.CountedEvent[]
---@param machine xperf.Machine
---@param options table<string, any>
---@return xperf.CountingPlan
local function plan_of(events, machine, options)
  local plan = { events = events, metrics = {}, notes = {}, wants_defaults = true, constants = constants.of(machine) }
  if not options.metrics then return plan end
  local metrics, notes = require("xperf.counting.plan").link(options.metrics, plan.constants, request.params(options),
    options.td_level)
  local matcher = require("xperf.counting.match").new(events)
  plan.notes, plan.wants_defaults = notes, false
  for _, linked in ipairs(metrics) do require("xperf.lists").append(plan.metrics, matcher:requested(linked)) end
  return plan
end

---@param session xperf.Session
---@param options table<string, any>
---@return xperf.Display # Still open.
return function(session, options)
  if options.event then fail("-e chooses among samples, and %s holds counts; leave it out", session.name) end
  local events, extras = stored.read(session)
  request.check_latencies(options, events)
  local machine = stored.machine(session)
  local self = setmetatable({
    session = session, options = options, extras = extras, machine = machine, plan = plan_of(events, machine, options),
    by_id = {}, tasks = {}, unmapped = {}, config = {}, cells = {}, cell_at = {}, counted = {}, times = {},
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
  if not self.shown then
    fail("%s holds no complete round of counts; make one with 'xperf stat record'", session.name)
  end
  if options.summary and options.interval_print then
    self:show(tally.new(self.kind, options.scale, machine), self.elapsed)
  end
  return self.shown
end
