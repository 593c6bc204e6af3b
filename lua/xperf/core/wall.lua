---The engine's stage that makes the event `wall`. See wall.h.
local bpf = require("xperf.core.bpf")
local engine = require("xperf.core.engine")
local ffi = require("ffi")
local C = engine.C

---@class xperf.WallStage
---@field handle any The `xp_wall`, which belongs to the recorder.
local WallStage = {}
WallStage.__index = WallStage

local wall = {}

---@param recorder xperf.Recorder It already has its unwinding stage.
---@param options table The fields of `xp_wall_options`.
---@return xperf.WallStage
function wall.new(recorder, options)
  local handle = C.xp_recorder_add_wall(recorder.handle, engine.new("xp_wall_options", options))
  return setmetatable({ handle = handle }, WallStage)
end

---@param field string Of `xp_wall_fields`.
---@return integer
function wall.offset_of(field)
  return ffi.offsetof("xp_wall_fields", field) --[[@as integer]]
end

---@param capture? xperf.StackCapture
---@param target xperf.BpfTarget
---@param cpu_count integer
---@return string? problem Why it does without BPF.
function WallStage:load(capture, target, cpu_count)
  return (engine.consume(C.xp_wall_load(self.handle, capture and capture.handle, bpf.target(target), cpu_count)))
end

---@param cpus integer[]
function WallStage:start(cpus) engine.check(C.xp_wall_start(self.handle, ffi.new("int[?]", #cpus, cpus), #cpus)) end

---@param id integer
function WallStage:add_counter(id) C.xp_wall_add_counter(self.handle, id) end

---@param pid integer
---@param tid integer
function WallStage:add_thread(pid, tid) C.xp_wall_add_thread(self.handle, pid, tid) end

---@param writer xperf.Writer
function WallStage:name_leaves(writer) C.xp_wall_name_leaves(writer.handle) end

---@return number waiting Nanoseconds.
---@return number without_stack Of those.
function WallStage:totals()
  local totals = C.xp_wall_totals_so_far(self.handle)
  return tonumber(totals.waiting) --[[@as number]], tonumber(totals.waiting_without_stack) --[[@as number]]
end

return wall
