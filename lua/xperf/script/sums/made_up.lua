---Sums the samples that `xperf.drive` makes up.
---
---Their events have no formats but what the samples so far show. So each time that rows are wanted, the declarations
---are compiled afresh and everything is played again; only the rows of what is new are kept.
local core = require("xperf.core.sums")
local maps = require("xperf.maps")
local names = require("xperf.script.names")
local running = require("xperf.script.sums.running")

local made_up = {}

---@class xperf.MadeUpSums
---@field package declarations xperf.Declarations
---@field package arch string
---@field package history (fun(sums: xperf.RunningSums, events: table<string, table>))[]
---@field package collected integer How much of the history the hists have.
---@field package fields table<string, table<string, table>> By event, and then by name.
---@field package objects table[] The frames and stacks, which the engine knows by their places here.
---@field package latest? xperf.RunningSums
local MadeUp = {}
MadeUp.__index = MadeUp

---@param declarations xperf.Declarations
---@param arch string
---@return xperf.MadeUpSums
function made_up.new(declarations, arch)
  return setmetatable({
    declarations = declarations, arch = arch, history = {}, collected = 0, fields = {}, objects = {},
  }, MadeUp)
end

---@param event string
---@param values table<string, any> A whole sample's.
function MadeUp:sample(event, values)
  local fields, given = self.fields[event] or {}, maps.copy(values.fields)
  self.fields[event] = fields
  for name, value in pairs(given) do
    local kind = type(value) == "string" and "string" or type(value) == "table" and "array" or "number"
    local length = kind == "array" and math.max(#value, fields[name] and fields[name].length or 6) or nil
    fields[name] = { name = name, kind = kind, length = length }
  end
  table.insert(self.objects, values.frame)
  table.insert(self.objects, values.stack)
  local sample = {
    time = values.time, pid = values.pid, tid = values.tid, comm = values.comm, cpu = values.cpu, fields = given,
    period = values.period, location = #self.objects - 1, stack = #self.objects,
  }
  table.insert(self.history, function(sums, events)
    local own = events[event]
    for _, program in ipairs(own.programs) do sums.engine:take_made_up(program, own.format, sample) end
  end)
end

---@param values table<string, any> Of the record of its exit.
function MadeUp:end_thread(values)
  local tid = rawget(values.fields, "tid") or values.tid
  table.insert(self.history, function(sums) sums.engine:end_thread(tid, values.time, false) end)
end

function MadeUp:lose_spans()
  table.insert(self.history, function(sums) sums:lose_spans() end)
end

---@param time number
function MadeUp:stop(time)
  table.insert(self.history, function(sums) sums.engine:finish(time) end)
end

---@package
---@return xperf.RunningSums
---@return table<string, table> events
function MadeUp:compile()
  local events, listed = {}, {}
  for i, name in ipairs(maps.sorted_keys(self.fields)) do
    local fields = {}
    for _, field in pairs(self.fields[name]) do fields[#fields + 1] = field end
    local format = core.made_up_format(fields)
    listed[i] = { name = name, fields = format.field, format = format, programs = {} }
    events[name] = listed[i]
  end
  local sums = running.new(self.declarations, function(site) return names.find(site.event, listed) end, self.arch)
  for _, program in ipairs(sums.compiled.programs) do
    table.insert(events[program.event.name].programs, sums.engine:program(program.steps))
  end
  local function object_at(key) return self.objects[tonumber(key)] end
  sums.values.stack = object_at
  function sums.values.sym(key) return (object_at(key) or {}).sym end
  function sums.values.dso(key) return (object_at(key) or {}).dso end
  return sums, events
end

function MadeUp:collect()
  if self.collected == #self.history then return end
  local sums, events = self:compile()
  for i = 1, self.collected do self.history[i](sums, events) end
  for index in ipairs(self.declarations.sums) do sums.engine:take_rows(index) end
  for i = self.collected + 1, #self.history do self.history[i](sums, events) end
  self.collected, self.latest = #self.history, sums
  sums:collect()
end

---@param call function
---@param time number
function MadeUp:with_rows(call, time)
  self:collect()
  call(time)
end

---@param name "lost"|"cut"|"evicted"
---@return integer
function MadeUp:spans_left_out(name)
  return self.latest and self.latest:spans_left_out(name) or 0
end

return made_up
