---The engine's recorder, and its records for what exists already. See recorder.h and synthesis.h.
local counters = require("xperf.core.counter")
local engine = require("xperf.core.engine")
local ffi = require("ffi")
local C = engine.C

ffi.cdef("int getpagesize(void); int clock_gettime(int clock, long *seconds_and_nanoseconds);")

---@class xperf.Recorder
---@field fd integer Readable once its thread has ended.
---@field handle any
---@field package writer? xperf.Writer
local Recorder = {}
Recorder.__index = Recorder

local recorder = { page_size = C.getpagesize() }

---@param options table The fields of `xp_recorder_options`.
---@return xperf.Recorder
function recorder.new(options)
  local handle = engine.new("xp_recorder *[1]")
  engine.check(C.xp_recorder_new(engine.new("xp_recorder_options", options), handle))
  return setmetatable({ handle = ffi.gc(handle[0], C.xp_recorder_free), fd = C.xp_recorder_fd(handle[0]) }, Recorder)
end

---@param fd integer
---@param pages integer
---@param cpu integer
---@param overwrite? boolean
---@return string? problem
function Recorder:add_ring(fd, pages, cpu, overwrite)
  return (engine.consume(C.xp_recorder_add_ring(self.handle, fd, pages, cpu, overwrite or false)))
end

function Recorder:drop_rings() C.xp_recorder_drop_rings(self.handle) end

---@param counter table The fields of `xp_recorded_counter`.
function Recorder:add_counter(counter)
  C.xp_recorder_add_counter(self.handle, engine.new("xp_recorded_counter", counter))
end

---@param writer xperf.Writer The running processes are about to be described in it.
function Recorder:observe(writer) C.xp_recorder_observe(self.handle, writer.handle) end

---@param attr xperf.Attr
---@param fields table The other fields of `xp_stand_in`.
function Recorder:add_stand_in(attr, fields)
  local stand_in = engine.new("xp_stand_in", fields)
  stand_in.attr = counters.attr(attr)
  C.xp_recorder_add_stand_in(self.handle, stand_in)
end

---@param tid integer
function Recorder:follow(tid) C.xp_recorder_follow(self.handle, tid) end

---@return integer[] tids
function Recorder:followed()
  local count, tids = engine.new("size_t[1]"), {}
  local array = C.xp_recorder_followed(self.handle, count)
  for i = 1, tonumber(count[0]) do tids[i] = array[i - 1] end
  C.xp_free(array)
  return tids
end

---@param fd integer
---@param kind "command"|"process"|"counter"
function Recorder:watch(fd, kind) C.xp_recorder_watch(self.handle, fd, kind == "counter", kind == "command") end

---@param writer xperf.Writer
function Recorder:start(writer)
  self.writer = writer
  engine.check(C.xp_recorder_start(self.handle, writer.handle))
end

---@param enabled boolean
function Recorder:enable(enabled) C.xp_recorder_enable(self.handle, enabled) end

---@param final boolean
function Recorder:stop(final) C.xp_recorder_stop(self.handle, final) end

function Recorder:abandon() C.xp_recorder_abandon(self.handle) end

---@return boolean over
---@return string? problem
---@return integer? errno
function Recorder:join()
  local over = engine.new("bool[1]")
  local problem, code = engine.consume(C.xp_recorder_join(self.handle, over))
  return over[0], problem, code
end

---@class xperf.RecorderTotals
---@field samples number
---@field lost number
---@field throttles number
---@field overflowed boolean
---@field dropped_programs number The execs at which the kernel took the events away.
---@field first_dropped string The name of one of those programs.
---@field sampled_share? number From 0 to 1, if the target's tasks were too short to be sampled.
---@field count_per_exit? number Then also the event's count, divided by the tasks that ended.

---@return xperf.RecorderTotals
function Recorder:totals()
  local totals = C.xp_recorder_totals_so_far(self.handle)
  local sampled, counted = tonumber(totals.short_tasks.sampled), tonumber(totals.short_tasks.counted)
  return {
    samples = tonumber(totals.samples), lost = tonumber(totals.lost), throttles = tonumber(totals.throttles),
    overflowed = totals.overflowed, sampled_share = counted > 0 and sampled / counted or nil,
    count_per_exit = counted > 0 and counted / tonumber(totals.short_tasks.exits) or nil,
    dropped_programs = tonumber(totals.dropped.count), first_dropped = ffi.string(totals.dropped.first_name),
  }
end

function Recorder:close()
  if self.handle then C.xp_recorder_free(ffi.gc(self.handle, nil)) end
  self.handle = nil
end

---@param writer xperf.Writer
---@param with_kernel boolean
function recorder.synthesise_build_ids(writer, with_kernel) C.xp_synthesise_build_ids(writer.handle, with_kernel) end

---@param writer xperf.Writer
---@return boolean located
function recorder.synthesise_kernel(writer) return C.xp_synthesise_kernel(writer.handle) end

---@param writer xperf.Writer
---@param pids integer[]
---@param data_maps? boolean
---@return integer hidden
function recorder.synthesise_processes(writer, pids, data_maps)
  local array = engine.new("int[?]", #pids + 1, pids)
  return tonumber(C.xp_synthesise_processes(writer.handle, array, #pids, data_maps or false)) --[[@as integer]]
end

---@param writer xperf.Writer
---@param pid integer
---@param name string
function recorder.synthesise_name(writer, pid, name) C.xp_synthesise_name(writer.handle, pid, pid, name) end

---@param writer xperf.Writer
---@param root string
function recorder.synthesise_cgroups(writer, root) C.xp_synthesise_cgroups(writer.handle, root) end

---@param clock integer
---@return any nanoseconds A `uint64_t`, since wall-clock time is too large for a Lua number.
function recorder.clock_time(clock)
  local time = engine.new("long[2]")
  C.clock_gettime(clock, time)
  return ffi.cast("uint64_t", time[0] * 1000000000 + time[1])
end

---@param number integer From now on this signal interrupts waits, and `take_signal` reports it.
function recorder.catch_signal(number) C.xp_signal_catch(number) end

---@param number integer
---@return boolean arrived
function recorder.take_signal(number) return C.xp_signal_take(number) end

return recorder
