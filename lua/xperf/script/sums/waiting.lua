---Starts the spans of the system calls that were entered before a run began, for sums in the engine.
---
---A thread that was there at the start, and whose first event is a return, was in that call. One that has no event
---at all may still be in its call when a live run ends, and then /proc names it.
local compile = require("xperf.script.sums.compile")
local lists = require("xperf.lists")
local system = require("xperf.core.system")

local waiting = {}

local NARROW_ADDRESS = #"0xffffffff"

---@class xperf.WaitingCalls
---@field package engine xperf.EngineSums
---@field package program any
---@field package view xperf.SampleView
---@field package wanted? xperf.TaskChoice
---@field package unseen table<integer, integer> The pids of the threads that have had no event yet, by tid.
---@field package since number When the events were on, in the run's time.
local Calls = {}
Calls.__index = Calls

---@package
---@param event xperf.MadeUpEvent
function Calls:enter(event)
  event.time = self.view:moment_at(self.since)
  self.engine:take_made_up(self.program, compile.WAITING_FORMAT, event)
end

---@param pid integer
---@param tid integer
---@return xperf.MadeUpEvent? call Nothing unless the thread sleeps in one.
local function call_of(pid, tid)
  local folder = ("/proc/%d/task/%d/"):format(pid, tid)
  local comm, state = (system.read_file(folder .. "stat") or ""):match("%((.*)%) (%a)")
  -- The number and six arguments, and then the stack pointer and the address, which a kernel thread lacks.
  local words = lists.words((state == "S" or state == "D") and system.read_file(folder .. "syscall") or "")
  if #words ~= 9 or words[9] == "0x0" then return nil end
  return {
    pid = pid, tid = tid, comm = comm, is_32_bit = #words[8] <= NARROW_ADDRESS and #words[9] <= NARROW_ADDRESS,
    time = 0, fields = { id = tonumber(words[1]), args = { unpack(words, 2, 7) } },
  }
end

---To be called at the end.
function Calls:add_unended()
  for tid, pid in pairs(self.view.session.live and self.unseen or {}) do
    local call = call_of(pid, tid)
    if call and (not self.wanted or self.wanted(pid, tid, call.comm)) then self:enter(call) end
  end
end

---@param steps xperf.SumStep[]
---@return boolean
local function reads_arguments(steps)
  for _, step in ipairs(steps) do
    if step.element then return true end
  end
  return false
end

---@package
---@param event xperf.SummedEvent
---@param wires xperf.SumWires
---@param enters boolean Whether a return is enough to start the span, which has no arguments then.
function Calls:watch_event(event, wires, enters)
  local unseen, view = self.unseen, self.view
  local function see(s)
    local tid = s.tid
    if not unseen[tid] then return end
    unseen[tid] = nil
    if not enters then return end
    self:enter({
      pid = s.pid, tid = tid, comm = s.comm, cpu = s.cpu, is_32_bit = view:is_32_bit(), time = 0,
      fields = { id = s.fields.id },
    })
  end
  wires.on_sample(event --[[@as any]].recorded, false, see, function(row) unseen[row.tid] = nil end)
end

---To be called before the sums are wired, since it has to see each sample first.
---@param sums xperf.RunningSums
---@param view xperf.SampleView
---@param wires xperf.SumWires
---@return xperf.WaitingCalls? calls Nothing if the script counts none, or if a filter may hide their entries.
function waiting.watch(sums, view, wires)
  local steps = sums.compiled.waiting
  local is_launched = view.session:any_event(function(event) return event.description.enable_on_exec end)
  if not steps[1] or is_launched or view:filters_more_than_tasks() then return nil end
  local self = setmetatable({
    engine = sums.engine, program = sums.engine:program(steps), view = view, wanted = wires.wanted, unseen = {},
    since = view.session.live and view:time_of({ time = system.kernel_now() }) or 0,
  }, Calls)
  for _, program in ipairs(sums.compiled.programs) do
    local name = program.event.name
    if name:find("^raw_syscalls:") then
      self:watch_event(program.event, wires, name:find("exit$") ~= nil and not reads_arguments(steps))
    end
  end
  wires.on_record("comm", function(s)
    if view.cursor.row.time == 0 then self.unseen[s.fields.tid] = s.fields.pid end
  end)
  wires.on_record("exit", function(s) self.unseen[s.fields.tid] = nil end)
  wires.on_record("lost", function()
    for tid in pairs(self.unseen) do self.unseen[tid] = nil end
  end)
  return self
end

return waiting
