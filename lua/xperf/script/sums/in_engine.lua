---Sums a script's declarations in the engine, from the samples of a recording, a pipe or a live run.
local core = require("xperf.core.sums")
local maps = require("xperf.maps")
local running = require("xperf.script.sums.running")
local waiting = require("xperf.script.sums.waiting")

local in_engine = {}

---@class xperf.RecordedSumEvent: xperf.SummedEvent
---@field recorded xperf.RecordedEvent
---@field probe? string With `frames`: as the script names it.

---How the sums get a session's rows.
---@class xperf.SumWires
---@field recorded table<xperf.Hook, xperf.RecordedEvent[]>
---@field on_sample fun(event: xperf.RecordedEvent, system_wide: boolean, take: xperf.SampleHook, hide: fun(row: any))
---@field on_record fun(kind: string, call: xperf.SampleHook) Whatever the filters.
---@field wanted? xperf.TaskChoice

---@param session xperf.Session
---@param values table<xperf.SumType, fun(key: any): any>
local function add_places(session, values)
  function values.stack(key) return key ~= 0 and session.stacks[tonumber(key)] or nil end
  function values.sym(key) return key ~= 0 and session.symbols_at[tonumber(key)] or nil end
  function values.dso(key) return key ~= 0 and session.frames[tonumber(key)].dso or nil end
end

---Where a recording has no frames, a call is known by its thread and by how many calls are open around it.
---@param depths table<integer, integer> Of one function, by thread.
---@param is_return boolean
---@param supply fun(value: number)
---@return fun(row: any) supply_frame
local function frame_counter(depths, is_return, supply)
  return function(row)
    local tid = row.tid
    local depth = (depths[tid] or 0) + (is_return and 0 or 1)
    supply(depth * 2 ^ 32 + tid)
    depth = is_return and depth - 1 or depth
    depths[tid] = depth ~= 0 and depth or nil
  end
end

---@param script xperf.Script
---@param view xperf.SampleView
---@param wires xperf.SumWires
---@return xperf.RunningSums
function in_engine.start(script, view, wires)
  local summed = maps.memo(function(event)
    local format = event.tracepoint or { name = event.name, field = {} }
    return { name = format.name, fields = format.field, recorded = event }
  end)
  local function events_of(site)
    local events = {}
    for _, event in ipairs(wires.recorded[site]) do
      events[#events + 1] = not event.name:find("^dummy") and summed[event] or nil
      for name, fetched in pairs(site.needs.args or {}) do
        if fetched == "$frame" and not summed[event].fields[name] then
          summed[event].frames = maps.merge(summed[event].frames or {}, { [name] = true })
          summed[event].probe = site.event
        end
      end
    end
    return events
  end
  local self = running.new(script.declarations, events_of, view.recording.arch)
  local engine, calls = self.engine, waiting.watch(self, view, wires)
  add_places(view.session, self.values)
  view.session.pins_ids = view.session.pins_ids or self.spans_keep_ids
  if self.keeps_ids then view.session.release_ids = function() self:collect() end end
  if script.tasks then script.tasks:mirror(engine) end
  local depths = maps.memo(function() return {} end)
  for _, program in ipairs(self.compiled.programs) do
    local event, loaded = program.event --[[@as xperf.RecordedSumEvent]], engine:program(program.steps)
    if event.frames then
      local entry, returns = event.probe:gsub("retprobe:", "probe:", 1)
      local supply = frame_counter(depths[entry], returns > 0, core.supplier(loaded, program.steps))
      wires.on_sample(event.recorded, program.system_wide, function() supply(view.cursor.row) end, supply)
    end
    wires.on_sample(event.recorded, program.system_wide, engine:taker(loaded, view))
    if script.declarations.watched then
      local function tell(s) self:tell_of_spans(s.time) end
      wires.on_sample(event.recorded, program.system_wide, tell, function() end)
    end
  end
  wires.on_record("exit", function(s)
    local row = view.cursor.row
    engine:end_thread(select(2, view:subject_of(row)), row.time, row.hidden ~= 0)
    self:tell_of_spans(s.time)
  end)
  function self.stop(time)
    if calls then calls:add_unended() end
    engine:finish(view:moment_at(time))
    self:tell_of_spans(time)
  end
  return self
end

return in_engine
