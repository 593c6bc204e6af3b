---`stat record`: saves the readings in perf's format.
local counter = require("xperf.core.counter")
local features = require("xperf.record.features")
local format = require("xperf.counting.stored.format")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local merge = require("xperf.counting.merge")
local numbers = require("xperf.core.numbers")
local pack = require("xperf.core.pack")

local PRESENCE, RECORD = require("xperf.counting.tally").PRESENCE, numbers.RECORD

---@class xperf.StatRecorder
---@field package writer xperf.Writer
---@field package plan xperf.CountingPlan
---@field package settings xperf.RunSettings
---@field package tasks xperf.CountedTask[]
---@field package known integer How many threads have an index.
---@field package index_of table<xperf.CountedTask, integer> From 0.
---@field package cpus_of table<xperf.CountedEvent, table<integer, true>>
---@field package waiting {[1]: integer, [2]: string}[] Records that have to follow the map of threads.
---@field package elapsed number
---@field package begun? boolean
---@field package published? boolean
local Recorder = {}
Recorder.__index = Recorder

local recorder = {}

local MOST_THREADS = 2700 -- the map of them is one record
local OTHERS = { tid = -1, comm = "(others)" }
local SOFTWARE, DUMMY = numbers.EVENT.software, 9

---@param writer xperf.Writer
---@param plan xperf.CountingPlan
---@param settings xperf.RunSettings
---@return xperf.StatRecorder
function recorder.new(writer, plan, settings)
  return setmetatable({
    writer = writer, plan = plan, settings = settings, tasks = {}, index_of = {}, cpus_of = {}, waiting = {},
    elapsed = 0, known = 0,
  }, Recorder)
end

---@param cpus integer[] None for "any".
---@return string
local function cpu_map(cpus)
  return cpus[1] and pack.u16(0, #cpus, unpack(cpus)) or pack.u16(0, 1, 0xffff)
end

---@return integer[] # The CPUs of the whole file; none if it follows tasks.
function Recorder:cpus()
  local all = {}
  if not self.tasks[1] then
    for _, cpus in pairs(self.cpus_of) do
      for cpu in pairs(cpus) do all[cpu] = true end
    end
  end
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

---@param round xperf.Round
function Recorder:describe(round)
  local writer, events = self.writer, self.plan.events
  for _, event in ipairs(events) do
    local attr = { type = SOFTWARE, config = DUMMY }
    maps.merge(attr, event.attr)
    attr.sample_type, attr.read_format = counter.SAMPLE.identifier, counter.READ.enabled + counter.READ.running
    writer:event(merge.shown_name(event, event.qualified), attr, { event.index })
  end
  features.describe(writer, events)
  writer:feature(numbers.FEATURE.stat, "")
  self:describe_own(round)
end

---@param round xperf.Round
function Recorder:describe_own(round)
  local writer, events = self.writer, self.plan.events
  if writer.pipe then return end -- in a pipe, perf refuses sections that it does not know
  writer:feature(format.OWN_FEATURE, pack.text(self.settings.kind.name) .. pack.list(events, own_description)
    .. pack.list(self.tasks, function(task) return pack.u32((task.pid or -1) % 2 ^ 32) end)
    .. (round.user_ns and pack.u64(round.user_ns, round.system_ns) or ""))
end

---@param task xperf.CountedTask
---@return string
local function thread_entry(task)
  local comm = (task.comm or ""):sub(1, format.COMM_SIZE - 1)
  return pack.i64(task.tid) .. comm .. ("\0"):rep(format.COMM_SIZE - #comm)
end

---@return string
function Recorder:thread_map()
  local entries = {}
  for i, task in ipairs(self.tasks[1] and self.tasks or { { tid = -1 } }) do entries[i] = thread_entry(task) end
  return pack.u64(#entries) .. table.concat(entries)
end

---@param round xperf.Round
function Recorder:begin(round)
  local writer, settings, cpus = self.writer, self.settings, self:cpus()
  self:describe(round)
  writer:begin()
  for _, event in ipairs(self.plan.events) do
    local function update(kind, data) writer:record(RECORD.event_update, pack.u64(kind, event.index) .. data) end
    local own = maps.sorted_keys(self.cpus_of[event] or {})
    if event.unit ~= "" then update(format.UPDATE.unit, event.unit .. "\0") end
    if event.scale ~= 1 then update(format.UPDATE.scale, pack.double(event.scale)) end
    if own[1] and #own ~= #cpus then update(format.UPDATE.cpus, cpu_map(own)) end
  end
  writer:record(RECORD.thread_map, self:thread_map())
  writer:record(RECORD.cpu_map, cpu_map(cpus))
  local scope = format.SCOPES[settings.kind.name] or format.SCOPES.global
  writer:record(RECORD.stat_config, pack.u64(3, format.CONFIG.scope, scope,
    format.CONFIG.interval, (settings.interval or 0) / 1e6, format.CONFIG.scale, settings.scale == false and 0 or 1))
  self.begun = true
end

---@param task? xperf.CountedTask
---@return integer
function Recorder:thread_index(task)
  if not task then return 0 end
  if not self.index_of[task] then
    self.index_of[task], self.known = self.known, self.known + 1
    self.tasks[math.min(self.known, MOST_THREADS)] = self.known < MOST_THREADS and task or OTHERS
  end
  return self.index_of[task]
end

---@param event xperf.CountedEvent
---@param cpu? integer
---@param thread integer
---@param reading xperf.Reading
---@param trailer? string Which perf skips.
function Recorder:put(event, cpu, thread, reading, trailer)
  self.waiting[#self.waiting + 1] = { RECORD.stat, pack.u64(event.index) .. pack.u32(cpu or format.NO_CPU, thread)
    .. pack.u64(reading.value, reading.enabled, reading.running) .. (trailer or "") }
end

---@param cells xperf.Cell[]
function Recorder:put_cells(cells)
  local others, new = {}, {}
  for _, cell in ipairs(cells) do new[#new + 1] = not self.index_of[cell.task] and cell.task or nil end
  table.sort(new, function(a, b) return (a.order or a.tid) < (b.order or b.tid) end)
  for _, task in ipairs(new) do self:thread_index(task) end
  for _, cell in ipairs(cells) do
    local event, thread = cell.event, self:thread_index(cell.task)
    if cell.cpu then
      self.cpus_of[event] = self.cpus_of[event] or {}
      self.cpus_of[event][cell.cpu] = true
    end
    local counts = event ~= PRESENCE
    if counts and thread >= MOST_THREADS - 1 then
      -- perf keeps the last of these sums; xperf takes each thread's own part from the trailer.
      others[event] = others[event] or { value = 0, enabled = 0, running = 0 }
      for field, sum in pairs(others[event]) do others[event][field] = sum + cell[field] end
      self:put(event, nil, MOST_THREADS - 1, others[event], pack.u32(thread, (cell.task.pid or -1) % 2 ^ 32)
        .. thread_entry(cell.task) .. pack.u64(cell.value, cell.enabled, cell.running))
    elseif counts and not event.failure then
      self:put(event, cell.cpu, thread, cell)
    end
  end
end

---@param round xperf.Round
function Recorder:flush(round)
  if not self.begun then self:begin(round) end
  for _, record in ipairs(self.waiting) do self.writer:record(record[1], record[2]) end
  self.waiting = {}
  self.writer:flush()
  if not self.published then self.writer:publish() end
  self.published = true
end

---@param cells xperf.Cell[]
---@param round xperf.Round
function Recorder:add(cells, round)
  self.elapsed = self.elapsed + round.duration
  self:put_cells(cells)
  for _, event in ipairs(self.plan.events) do
    local value = event.tool == "duration_time" and self.elapsed or round[merge.TOOLS[event.tool]]
    local cpu = event.tool and self:cpus()[1] or nil
    if cpu then self.cpus_of[event] = { [cpu] = true } end
    if value then self:put(event, cpu, 0, { value = value, enabled = value, running = value }) end
  end
  local kind = round.time and format.ROUND.interval or format.ROUND.final
  self.waiting[#self.waiting + 1] = { RECORD.stat_round, pack.u64(kind, self.elapsed) }
  -- Threads are listed first in the file, and are known only at the end.
  if self.settings.kind.name ~= "thread" then self:flush(round) end
end

---@param whole xperf.Round It has the command's CPU times, which no interval has.
function Recorder:finish(whole)
  self:flush(whole)
  self:describe_own(whole)
  self.writer:finish()
  self.writer:close()
end

return recorder
