---Lays samples and spans out in time, as tables for the formats that draw a timeline.
---
---A wait is drawn at its true times. A thread ran in between, and each of its running samples names the time up to it.
local own_function = require("xperf.stacks.own_function")
local tables = require("xperf.table")
local vector = require("xperf.core.vector")

local timeline = {}

---@class xperf.Timeline
---@field package slices table<string, any[]> Columns, by name.
---@field package count integer
---@field package last_of table<integer, integer> Each thread's last slice.
---@field package spans table[]
---@field package pid_of table<integer, integer> By thread.
---@field package has_gaps boolean A filter hides some samples, so a thread need not have run between the others.
local Timeline = {}
Timeline.__index = Timeline

local SLICE_COLUMNS = { "pid", "tid", "comm", "start", "duration", "category", "wait", "stack" }
local SPAN_COLUMNS = { "pid", "tid", "start", "duration", "category", "name", "id" }
-- How long a sample of an event that is no clock may stand for.
local LONGEST_GUESS_NS = 1e6

-- The flags that hide some of a thread's samples, and not the others.
local PARTIAL_FILTERS = { "focus", "ignore", "symbols", "symbol_filter", "dsos", "comms", "cpu", "time",
  "hide_unresolved" }

---@param options table<string, any> The command's.
---@return xperf.Timeline
function timeline.new(options)
  local slices, has_gaps = {}, false
  for _, name in ipairs(PARTIAL_FILTERS) do has_gaps = has_gaps or options[name] ~= nil end
  for _, name in ipairs(SLICE_COLUMNS) do slices[name] = {} end
  return setmetatable({ slices = slices, count = 0, last_of = {}, spans = {}, pid_of = {}, has_gaps = has_gaps },
    Timeline)
end

---@private
---@param tid integer
---@return number? time
function Timeline:end_of(tid)
  local last = self.last_of[tid]
  return last and self.slices.start[last] + self.slices.duration[last]
end

---Adds a slice after its thread's last, or lengthens that one if they are alike.
---@private
---@param s xperf.Sample
---@param from number
---@param to number
---@param state string
---@param wait string
---@param stack xperf.Stack|false
function Timeline:draw(s, from, to, state, wait, stack)
  local slices, last, last_end = self.slices, self.last_of[s.tid], self:end_of(s.tid)
  from = math.max(from, last_end or from)
  if to <= from then return end
  if from == last_end and slices.category[last] == state and slices.stack[last] == stack then
    slices.duration[last] = to - slices.start[last]
    return
  end
  local at = self.count + 1
  self.count, self.last_of[s.tid], self.pid_of[s.tid] = at, at, s.pid
  slices.pid[at], slices.tid[at], slices.comm[at] = s.pid, s.tid, s.comm
  slices.start[at], slices.duration[at] = from, to - from
  slices.category[at], slices.wait[at], slices.stack[at] = state, wait, stack
end

---@param s xperf.Sample
function Timeline:add(s)
  local name = s.event.name:match("^[^/]*") -- without its terms
  if name ~= "wall" and name ~= "offcpu-time" then
    local length = name:find("-clock", 1, true) and s.period or LONGEST_GUESS_NS
    local follows = s.time - (self:end_of(s.tid) or -math.huge) < 1.5 * length
    return self:draw(s, follows and self:end_of(s.tid) or s.time - length, s.time, "running", "", s.stack)
  end
  local fields, last_end = s.fields, not self.has_gaps and self:end_of(s.tid)
  local ended = s.time - fields.delay
  if fields.state == "running" then return self:draw(s, last_end or ended - s.period, ended, "running", "", s.stack) end
  local began = ended - math.min(s.period, fields.length)
  if last_end and name == "wall" then self:draw(s, last_end, began, "running", "", false) end
  self:draw(s, began, ended, fields.state, fields.wait, s.stack)
end

---@param name string
---@param key any If it is the id of a thread, the span is that thread's.
---@param from number
---@param to number
function Timeline:add_span(name, key, from, to)
  local id = #self.spans + 1
  self.spans[id] = { name = name, key = key, start = from, duration = to - from, category = "span", id = id }
end

---@param stack xperf.Stack|false
---@return string function_name
---@return string text
local function describe(stack)
  local names = {}
  for i, frame in ipairs(stack or {}) do names[i] = tostring(frame.sym) end
  return stack and tostring(own_function.of(stack)) or "running", table.concat(names, "\n")
end

---Times count from the first sample, and what that sample ends began before it. Viewers need times from 0.
---@private
function Timeline:start_at_zero()
  local starts, earliest = self.slices.start, 0
  for at = 1, self.count do earliest = math.min(earliest, starts[at]) end
  for _, span in ipairs(self.spans) do earliest = math.min(earliest, span.start) end
  for at = 1, self.count do starts[at] = starts[at] - earliest end
  for _, span in ipairs(self.spans) do span.start = span.start - earliest end
end

---@return xperf.Table[] # Those of the slices and the spans.
function Timeline:tables()
  self:start_at_zero()
  local slices, names, described = self.slices, {}, {}
  for at = 1, self.count do
    local stack, wait = slices.stack[at], slices.wait[at]
    described[stack] = described[stack] or { describe(stack) }
    names[at] = wait == "" and described[stack][1] or ("%s [wait:%s]"):format(described[stack][1], wait)
    slices.stack[at] = described[stack][2]
  end
  local entries = { { { name = "name" }, vector.of_values(names, self.count) } }
  for _, name in ipairs(SLICE_COLUMNS) do
    entries[#entries + 1] = { { name = name }, vector.of_values(slices[name], self.count) }
  end
  for _, span in ipairs(self.spans) do
    span.pid = self.pid_of[span.key] or 0
    span.tid = self.pid_of[span.key] and span.key or 0
  end
  return {
    tables.of_vectors(self.count, entries, { name = "timeline" }),
    tables.new({ name = "spans", columns = SPAN_COLUMNS, rows = self.spans }),
  }
end

return timeline
