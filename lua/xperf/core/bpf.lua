---Describes a target to the engine's BPF programs.
local ffi = require("ffi")
require("xperf.core.engine")

local bpf = {}

---@class xperf.BpfTarget
---@field pids? integer[] Whole processes.
---@field tids? integer[] Single threads. With neither, every task is a target.
---@field from_exec? boolean The process is a held command.
---@field inherit? boolean What a target starts is a target too.
---@field cgroup_id? integer The inode number of a cgroup's folder.

-- Keeps each struct's arrays alive for as long as the struct is.
local arrays_of = setmetatable({}, { __mode = "k" })

---@param target xperf.BpfTarget
---@return ffi.cdata* # An xp_bpf_target.
function bpf.target(target)
  local pids, tids = target.pids or {}, target.tids or {}
  local arrays = { ffi.new("int[?]", #pids, pids), ffi.new("int[?]", #tids, tids) }
  local described = ffi.new("xp_bpf_target", {
    pids = arrays[1], pid_count = #pids, tids = arrays[2], tid_count = #tids,
    from_exec = target.from_exec or false, inherit = target.inherit or false, cgroup_id = target.cgroup_id or 0,
  })
  arrays_of[described] = arrays
  return described
end

return bpf
