---`stat record`: saves the readings in perf's format.
local counter = require("xperf.core.counter")
local features = require("xperf.record.features")
local format = require("xperf.counting.saved.format")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local merge = require("xperf.counting.merge")
local numbers = require("xperf.core.numbers")
local pack = require("xperf.core.pack")
local system = require("xperf.core.system")

local RECORD = numbers.RECORD

---@class xperf.StatRecording
---@field package writer xperf.Writer
---@field package plan xperf.CountingPlan
---@field package settings xperf.RunSettings
---@field package tasks xperf.CountedTask[] Those of perf's map.
---@field package task_count integer How many threads have an index.
---@field package index_of table<xperf.CountedTask, integer> From 0.
---@field package beyond_map table<any, table<xperf.CountedEvent, number[]>> The latest readings of the other threads.
---@field package cpus_of table<xperf.CountedEvent, table<integer, true>>
---@field package waiting {[1]: integer, [2]: string}[] Records that have to follow the map of threads.
---@field package elapsed number
---@field package begun? boolean
local Recording = {}
Recording.__index = Recording

local recording = {}

local MOST_THREADS = 2700 -- the map of them is one record
local OTHERS = { tid = -1, comm = "(others)" }
local SOFTWARE, DUMMY = numbers.EVENT.software, 9

---@package
---@param ... string The kind of entry, then its fields.
function Recording:put_own(...)
  local text = table.concat({ ... }, "\0"):sub(1, format.LONGEST_ENTRY)
  table.insert(self.waiting, { RECORD.event_update, pack.u64(format.UPDATE.own, 1) .. pack.u32(#text) .. text })
end

---@param writer xperf.Writer
---@param plan xperf.CountingPlan
---@param settings xperf.RunSettings
---@param wanted xperf.PlanRequest
---@return xperf.StatRecording
function recording.new(writer, plan, settings, wanted)
  local self = setmetatable({
    writer = writer, plan = plan, settings = settings, tasks = {}, task_count = 0, cpus_of = {}, waiting = {},
    index_of = setmetatable({}, { __mode = "k" }), beyond_map = setmetatable({}, { __mode = "k" }), elapsed = 0,
  }, Recording)
  for _, word in ipairs(wanted.metrics or {}) do
    self:put_own("metric", require("xperf.module.loader").is_path(word) and system.real_path(word) or word)
  end
  for kind, values in pairs({ param = wanted.params, constant = wanted.constants }) do
    for name, value in pairs(values) do self:put_own(kind, name, ("%.17g"):format(value)) end
  end
  for _, bound in ipairs(plan.inputs) do
    if bound.cgroup then self:put_own("cgroup", bound.cgroup) end
  end
  return self
end

---@param cpus integer[] None for "any".
---@return string
local function cpu_map(cpus)
  return cpus[1] and pack.u16(0, #cpus, unpack(cpus)) or pack.u16(0, 1, 0xffff)
end

---@package
---@return integer[] # The CPUs of the whole file; none if it follows tasks.
function Recording:cpus()
  local all = {}
  for _, cpus in pairs(self.tasks[1] and {} or self.cpus_of) do maps.merge(all, cpus) end
  return maps.sorted_keys(all)
end

---@param event xperf.CountedEvent
---@return string
local function own_description(event)
  local reason = event.failure and event.failure.reason or event.sampled and "statistics of samples are not saved"
  local words = { "request", tostring(event.request), reason and "failure" or nil, reason }
  for _, names in ipairs({ format.OWN_TEXTS, format.OWN_FLAGS }) do
    for _, name in ipairs(names) do
      if event[name] then lists.append(words, { name, tostring(event[name]) }) end
    end
  end
  return pack.list(words)
end

---@package
---@param round xperf.Round
function Recording:describe_own(round)
  if self.writer.pipe then return end -- in a pipe, perf refuses sections that it does not know
  self.writer:feature(format.OWN_FEATURE, pack.text(round.kind.name) .. pack.list(self.plan.events, own_description)
    .. pack.list(self.tasks, function(task) return pack.u32((task.pid or -1) % 2 ^ 32) end)
    .. (round.user_ns and pack.u64(round.user_ns, round.system_ns) or ""))
end

---@param task xperf.CountedTask
---@return string
local function thread_entry(task)
  local comm = (task.comm or ""):sub(1, format.COMM_SIZE - 1)
  return pack.i64(task.tid) .. comm .. ("\0"):rep(format.COMM_SIZE - #comm)
end

---@package
---@param round xperf.Round
function Recording:begin(round)
  local writer, settings, events, cpus = self.writer, self.settings, self.plan.events, self:cpus()
  for _, event in ipairs(events) do
    local attr = maps.merge({ type = SOFTWARE, config = DUMMY }, event.attr)
    attr.sample_type, attr.read_format = counter.SAMPLE.identifier, counter.READ.enabled + counter.READ.running
    writer:event(merge.shown_name(event, event.qualified), attr, { event.index })
  end
  features.describe(writer, events)
  writer:feature(numbers.FEATURE.stat, "")
  self:describe_own(round)
  writer:begin()
  for _, event in ipairs(events) do
    local function update(kind, data) writer:record(RECORD.event_update, pack.u64(kind, event.index) .. data) end
    local own = maps.sorted_keys(self.cpus_of[event] or {})
    if event.unit ~= "" then update(format.UPDATE.unit, event.unit .. "\0") end
    if event.scale ~= 1 then update(format.UPDATE.scale, pack.double(event.scale)) end
    if own[1] and #own ~= #cpus then update(format.UPDATE.cpus, cpu_map(own)) end
  end
  local threads = {}
  for i, task in ipairs(self.tasks[1] and self.tasks or { { tid = -1 } }) do threads[i] = thread_entry(task) end
  writer:record(RECORD.thread_map, pack.u64(#threads) .. table.concat(threads))
  writer:record(RECORD.cpu_map, cpu_map(cpus))
  local scope = format.SCOPES[settings.kind.name] or format.SCOPES.global
  writer:record(RECORD.stat_config, pack.u64(3, format.CONFIG.scope, scope,
    format.CONFIG.interval, (settings.interval or 0) / 1e6, format.CONFIG.scale, settings.scale == false and 0 or 1))
end

---@package
---@param task xperf.CountedTask
---@return integer
function Recording:thread_index(task)
  if not self.index_of[task] then
    self.index_of[task], self.task_count = self.task_count, self.task_count + 1
    self.tasks[math.min(self.task_count, MOST_THREADS)] = self.task_count < MOST_THREADS and task or OTHERS
  end
  return self.index_of[task]
end

---@package
---@param event xperf.CountedEvent
---@param cpu? integer
---@param thread integer
---@param reading string Packed, with any trailer that perf skips.
function Recording:put(event, cpu, thread, reading)
  if cpu then
    self.cpus_of[event] = self.cpus_of[event] or {}
    self.cpus_of[event][cpu] = true
  end
  local whose = pack.u64(event.index) .. pack.u32(cpu or format.NO_CPU, thread)
  table.insert(self.waiting, { RECORD.stat, whose .. reading })
end

---perf sees the threads beyond its map as one, and keeps the last of their sums. A trailer has each one's own part.
---@package
---@param event xperf.CountedEvent
---@param task xperf.CountedTask
---@param reading number[]
function Recording:put_beyond_map(event, task, reading)
  for _, owner in ipairs({ task, OTHERS }) do self.beyond_map[owner] = self.beyond_map[owner] or {} end
  local before, sum = self.beyond_map[task][event] or { 0, 0, 0 }, self.beyond_map[OTHERS][event] or { 0, 0, 0 }
  for i = 1, 3 do sum[i] = sum[i] + reading[i] - before[i] end
  self.beyond_map[task][event], self.beyond_map[OTHERS][event] = reading, sum
  self:put(event, nil, MOST_THREADS - 1, pack.u64(unpack(sum))
    .. pack.u32(self.index_of[task], (task.pid or -1) % 2 ^ 32) .. thread_entry(task) .. pack.u64(unpack(reading)))
end

---@package
---@param round xperf.Round
function Recording:put_inputs(round)
  for _, reading in ipairs(round.inputs or {}) do
    local where = reading.where
    local place = type(where) == "number" and "cpu " .. where
      or type(where) == "table" and round.kind.name == "thread" and "thread " .. self:thread_index(where) or ""
    self:put_own(round.time and "interval" or "whole", reading.identity, reading.cgroup or "", place,
      reading.value and ("%.17g"):format(reading.value) or "", reading.in_total and "in total" or "",
      reading.reason or "")
  end
end

---@package
---@param round xperf.Round
function Recording:flush(round)
  if not self.begun then self:begin(round) end
  for _, record in ipairs(self.waiting) do self.writer:record(record[1], record[2]) end
  self.waiting = {}
  self.writer:flush()
  if not self.begun then self.writer:publish() end
  self.begun = true
end

---@param readings xperf.Readings
---@param round xperf.Round
function Recording:add(readings, round)
  local first_cpu
  for _, place in ipairs(round.places) do
    local where = place.where
    if type(where) == "table" then self:thread_index(where) else first_cpu = first_cpu or where end
  end
  readings:each(round, function(event, where, ...)
    if event.failure then return end
    if type(where) == "number" then return self:put(event, where, 0, pack.u64(...)) end
    ---@cast where xperf.CountedTask
    if self.index_of[where] >= MOST_THREADS - 1 then return self:put_beyond_map(event, where, { ... }) end
    self:put(event, nil, self.index_of[where], pack.u64(...))
  end)
  self.elapsed = self.elapsed + round.duration
  for _, event in ipairs(self.plan.events) do
    local time = event.tool == "duration_time" and self.elapsed or round[merge.TOOLS[event.tool]]
    if time then self:put(event, not self.tasks[1] and first_cpu or nil, 0, pack.u64(time, time, time)) end
  end
  self:put_inputs(round)
  local kind = round.time and format.ROUND.interval or format.ROUND.final
  table.insert(self.waiting, { RECORD.stat_round, pack.u64(kind, self.elapsed) })
  -- Threads are listed first in the file, and are known only at the end.
  if round.kind.name ~= "thread" then self:flush(round) end
end

---@param whole xperf.Round It has the command's CPU times, which no interval has.
function Recording:finish(whole)
  if self.settings.interval then self:put_inputs(whole) end
  self:flush(whole)
  self:describe_own(whole)
  self.writer:finish()
  self.writer:close()
end

return recording
