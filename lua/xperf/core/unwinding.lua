---The engine's stage that unwinds stacks while recording. See unwinding.h.
local counter = require("xperf.core.counter")
local engine = require("xperf.core.engine")
local ffi = require("ffi")
local C = engine.C

---@class xperf.Unwinding
---@field handle any The `xp_unwinding`, which belongs to the recorder.
---@field package side? any The `xp_side_state` in which runtime modules run.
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

---@param language string
---@param symbol string What the binaries of its runtime export.
---@param path string Its module.
function Unwinding:add_runtime(language, symbol, path)
  if not self.side then
    self.side = ffi.gc(C.xp_side_state_new(require("xperf.host").home, "xperf.runtime.service"), C.xp_side_state_free)
    C.xp_unwinding_serve_runtimes(self.handle, C.xp_side_state_call, self.side)
  end
  C.xp_unwinding_add_runtime(self.handle, language, symbol, path)
end

function Unwinding:allow_tuning() C.xp_unwinding_allow_tuning(self.handle) end

---@return string[]
function Unwinding:runtime_notes()
  local notes = {}
  while true do
    local note = engine.string(C.xp_unwinding_runtime_note(self.handle, #notes))
    if not note then return notes end
    notes[#notes + 1] = note
  end
end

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
