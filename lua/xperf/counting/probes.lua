---Counts probes in tasks that may start others. A task cannot inherit a probe, for its fork would fail.
---
---So the threads that are there at the start get counters that are not inherited. For their descendants the probe is
---sampled on every CPU, and the samples are counted by thread.
local bank = require("xperf.counting.bank")
local counter = require("xperf.core.counter")
local read_records = require("xperf.core.task_records")
local rings = require("xperf.counting.rings")
local system = require("xperf.core.system")

local SAMPLE = counter.SAMPLE

---@class xperf.ProbeTap
---@field event xperf.CountedEvent
---@field feed xperf.Feed
---@field rings xperf.Ring[]
---@field cells table<xperf.CountedTask, xperf.Cell>
---@field hits number In descendants that have no cell.

---@class xperf.ProbeSource: xperf.CellSource
---@field package own xperf.Bank
---@field package wide xperf.Bank
---@field package sideband xperf.Bank
---@field package rings xperf.Rings
---@field package task_rings xperf.Ring[]
---@field package taps xperf.ProbeTap[]
---@field package late table<integer, true> The descendants, by id.
---@field package ended integer[] Those whose last samples may not have been read yet.
---@field package any_late? boolean
---@field package started number
---@field package task_of fun(tid: integer, pid: integer): xperf.CountedTask?
local Probes = {}
Probes.__index = Probes

local probes = {}

local SAMPLE_PAGES, TASK_PAGES = 2048, 64
local SAMPLED = rings.timed({ sample_period = 1, sample_type = SAMPLE.tid + SAMPLE.time + SAMPLE.cpu + SAMPLE.period })

---@param events xperf.CountedEvent[]
---@param roots xperf.Task[]
function Probes:open_for_descendants(events, roots)
  local cpus = require("xperf.event.cpus").online()
  self.task_rings = self.rings:follow_tasks(self.sideband, roots, cpus, { inherit = true, pages = TASK_PAGES })
  for _, event in ipairs(events) do
    local tap = { event = event, feed = assert(require("xperf.core.feed").new("period", nil, true)), rings = {} }
    tap.cells, tap.hits, self.taps[#self.taps + 1] = {}, 0, tap
    if not event.failure then
      for _, cpu in ipairs(cpus) do
        local before = #self.wide.cells
        self.wide:open({ event }, { cpu = cpu }, { attr = SAMPLED, start = "later" })
        if self.wide.cells[before + 1] then
          table.insert(tap.rings, self.rings:add(cpu, rings.share(2 * #cpus * #events, SAMPLE_PAGES)))
          counter.redirect(self.wide.cells[before + 1].fd, tap.rings[#tap.rings].fd)
        end
      end
    end
  end
end

---@param events xperf.CountedEvent[]
---@param target xperf.Target
---@param on_exec? boolean
---@param task_of fun(tid: integer, pid: integer): xperf.CountedTask? Nothing if threads have no rows of their own.
---@return xperf.ProbeSource
function probes.open(events, target, on_exec, task_of)
  local self = setmetatable({
    own = bank.new(), wide = bank.new(), sideband = bank.new(), rings = rings.new(), taps = {}, late = {}, ended = {},
    cells = {}, notes = {}, started = system.now(), task_of = task_of,
  }, Probes)
  self.own:open_on(events, target, { on_exec = on_exec })
  for i, cell in ipairs(self.own.cells) do
    self.cells[i], cell.task = cell, task_of(cell.task.tid, cell.task.pid) or cell.task
  end
  if self.cells[1] then self:open_for_descendants(events, target:threads()) end
  self.fds = self.rings.fds
  return self
end

function Probes:start()
  self.own:start()
  self.wide:switch(true)
end

---@param on boolean
function Probes:switch(on)
  self.own:switch(on)
  self.wide:switch(on)
end

---@param tap xperf.ProbeTap
---@param task? xperf.CountedTask
---@param hits number
function Probes:add(tap, task, hits)
  if not task then
    tap.hits = tap.hits + hits
    return
  end
  local cell = tap.cells[task]
  if not cell then
    cell = { event = tap.event, task = task, value = 0, enabled = 0, running = 0 }
    tap.cells[task], self.cells[#self.cells + 1] = cell, cell
  end
  cell.value = cell.value + hits
end

---A thread that never hits a probe has a count too.
---@param birth xperf.TaskRecord
function Probes:welcome(birth)
  self.late[birth.tid], self.any_late = true, true
  for _, tap in ipairs(self.taps) do self:add(tap, self.task_of(birth.tid, birth.pid), 0) end
end

function Probes:note_loss()
  self.notes[1] = { kind = "lost", message = "records were lost, so probes count too few calls in the threads and "
    .. "processes that started late; -a and --no-inherit count exactly" }
end

---Samples are read first, so that the birth of each one's thread is known.
function Probes:serve()
  local records, ended = {}, self.ended
  for _, tap in ipairs(self.taps) do tap.feed:drain(tap.rings, SAMPLED) end
  for _, ring in ipairs(self.task_rings or {}) do read_records(ring, records) end
  self.ended = {}
  for _, record in ipairs(records) do
    if record.kind == "fork" then self:welcome(record) end
    if record.kind == "exit" then table.insert(self.ended, record.tid) end
    if record.kind == "lost" then self:note_loss() end
  end
  for _, tap in ipairs(self.taps) do
    for _, part in ipairs(tap.feed:take()) do
      if self.late[part.tid] then self:add(tap, self.task_of(part.tid, part.pid), part.stats.n) end
    end
  end
  for _, tid in ipairs(ended) do self.late[tid] = nil end
end

---Like an inherited counter, a first thread's includes the descendants.
---@param tap xperf.ProbeTap
---@param elapsed number
function Probes:add_to_first(tap, elapsed)
  for _, cell in ipairs(self.own.cells) do
    if cell.event == tap.event then
      cell.value, cell.enabled, cell.running = cell.value + tap.hits, cell.enabled + elapsed, cell.running + elapsed
      return
    end
  end
end

---@param last? boolean
function Probes:read(last)
  self:serve()
  self.own:read()
  local elapsed, unseen = system.now() - self.started, 0
  for _, tap in ipairs(self.taps) do
    for task, cell in pairs(tap.cells) do
      cell.enabled, cell.running, cell.final = elapsed, elapsed, not self.late[task.tid] or nil
      if cell.final then tap.cells[task] = nil end
    end
    if tap.hits > 0 then self:add_to_first(tap, elapsed) end
    unseen = unseen - tap.feed:totals()
  end
  if not (last and self.any_late) then return end
  self.wide:read()
  for _, cell in ipairs(self.wide.cells) do unseen = unseen + cell.value end
  if unseen > 0 then self:note_loss() end
end

function Probes:close()
  for _, part in ipairs({ self.own, self.wide, self.sideband, self.rings }) do part:close() end
end

return probes
