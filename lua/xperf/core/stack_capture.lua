---The BPF programs that send stack memory to a recorder. See stack_capture.h.
local bpf = require("xperf.core.bpf")
local engine = require("xperf.core.engine")
local ffi = require("ffi")
local C = engine.C

---@class xperf.StackCapture
---@field handle any The `xp_stack_capture`.
local Capture = {}
Capture.__index = Capture

local stack_capture = {}

---@alias xperf.CapturePoint "sample"|"tracepoint"|"probe"

local POINTS = { sample = 0, tracepoint = 1, probe = 2 }

-- A target's probes are set before its recorder is, and both need the one capture.
local by_target = setmetatable({}, { __mode = "k" })

---@param target xperf.Target
---@return xperf.StackCapture? capture Nothing where BPF programs cannot be loaded.
function stack_capture.of(target)
  if by_target[target] == nil then
    local handle = engine.new("xp_stack_capture *[1]")
    local problem = engine.consume(C.xp_stack_capture_new(handle))
    by_target[target] = not problem and setmetatable({ handle = ffi.gc(handle[0], C.xp_stack_capture_free) }, Capture)
  end
  return by_target[target] or nil
end

---@param points table<xperf.CapturePoint, true>
---@param tasks xperf.BpfTarget
---@return string? problem
function Capture:trace(points, tasks)
  local bits = 0
  for point in pairs(points) do bits = bits + 2 ^ POINTS[point] end
  return (engine.consume(C.xp_stack_capture_trace(self.handle, bits, bpf.target(tasks))))
end

---@param stage xperf.Unwinding
function Capture:serve(stage) C.xp_stack_capture_serve(self.handle, stage.handle) end

---@param cpu integer
---@param fd integer
function Capture:set_ring(cpu, fd) engine.check(C.xp_stack_capture_set_ring(self.handle, cpu, fd)) end

---@param point xperf.CapturePoint
---@param fd integer
function Capture:attach(point, fd) engine.check(C.xp_stack_capture_attach(self.handle, POINTS[point], fd)) end

function Capture:close()
  if self.handle then C.xp_stack_capture_free(ffi.gc(self.handle, nil)) end
  self.handle = nil
end

return stack_capture
