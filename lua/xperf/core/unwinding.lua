---The engine's stage that unwinds stacks while recording. See unwinding.h.
local counter = require("xperf.core.counter")
local engine = require("xperf.core.engine")
local C = engine.C

---@class xperf.Unwinding
---@field handle any The `xp_unwinding`, which belongs to the recorder.
local Unwinding = {}
Unwinding.__index = Unwinding

local unwinding = {}

---@param recorder xperf.Recorder
---@param options table The fields of `xp_unwinding_options`.
---@return xperf.Unwinding
function unwinding.new(recorder, options)
  local handle = C.xp_recorder_add_unwinding(recorder.handle, engine.new("xp_unwinding_options", options))
  return setmetatable({ handle = handle }, Unwinding)
end

---@param attr xperf.Attr
---@param role table The other fields of `xp_unwound_event`.
---@return integer number
function Unwinding:add_event(attr, role)
  local event = engine.new("xp_unwound_event", role)
  event.attr = counter.attr(attr)
  return C.xp_unwinding_add_event(self.handle, event)
end

---@param event integer
---@param id integer
---@param written_id? integer
function Unwinding:add_counter(event, id, written_id)
  C.xp_unwinding_add_counter(self.handle, event, id, written_id or id)
end

---@param fd integer
---@param pages integer
---@param cpu integer
---@return string? problem
function Unwinding:add_ring(fd, pages, cpu)
  return (engine.consume(C.xp_unwinding_add_ring(self.handle, fd, pages, cpu)))
end

function Unwinding:drop_rings() C.xp_unwinding_drop_rings(self.handle) end

---@param bytes number Each CPU keeps this much of its newest samples, and writes them only at a snapshot.
function Unwinding:keep_newest(bytes) C.xp_unwinding_keep_newest(self.handle, bytes) end

---@return number stacks
---@return xperf.StackFaults
function Unwinding:totals()
  local totals = C.xp_unwinding_totals_so_far(self.handle)
  local faults = {}
  for index, name in ipairs({ "no_caller", "too_large", "not_copied", "over_max_stack" }) do
    faults[name] = tonumber(totals.ends[index])
  end
  return tonumber(totals.stacks) --[[@as number]], faults
end

return unwinding
