---The samples that hooks see. Each is a checked handle: it holds the number of its turn and no pointer, so
---using it after its turn raises. The JIT removes the allocation.
local bit = require("bit")
local engine = require("xperf.core.reading")
local exact = require("xperf.core.exact")
local fail = require("xperf.fail")
local ffi = require("ffi")
local memory_access = require("xperf.core.data_source")
local payload = require("xperf.core.payload")
local record_fields = require("xperf.core.record_fields")
local C = engine.C

require("xperf.core.exact_format")

local sample = {}

local SAMPLE = require("xperf.core.numbers").RECORD.sample
local MODE_MASK, KERNEL_MODE = 7, 1
local STALE = "this sample was kept past its hook; keep its values, or s:copy()"

---@class xperf.Branch
---@field from xperf.Exact
---@field to xperf.Exact
---@field from_frame xperf.Frame
---@field to_frame xperf.Frame
---@field mispredicted boolean
---@field cycles integer

---@class xperf.Sample
---@field event xperf.SampledEvent
---@field recording xperf.SampledRecording
---@field comm string The thread's name at that moment.
---@field pid integer
---@field tid integer
---@field thread xperf.Thread
---@field cpu integer -1 if it was not recorded.
---@field time number Nanoseconds since the recording began.
---@field clock number|xperf.Exact Nanoseconds on the recording's own clock, as `script` prints them.
---@field period number How many events it stands for.
---@field ip xperf.Exact The address that was sampled.
---@field in_kernel boolean
---@field frame xperf.Frame
---@field sym xperf.Symbol
---@field dso xperf.Dso
---@field srcline string Such as "file.c:12".
---@field stack xperf.Stack
---@field addr xperf.Exact The data's address, where that was recorded.
---@field addr_sym xperf.Symbol What `addr` points into.
---@field addr_dso xperf.Dso
---@field fields table<string, any> Of the tracepoint, or of the record.
---@field names table<string, string> The kernel's names for the values of those fields.
---@field counts table<string, number> What each event of a sampled group has counted since the last sample.
---@field branches xperf.Branch[] Newest first.
---@field mem xperf.MemoryAccess Its `data_src`, decoded.
---@field cgroup? string
---@field weight1 number Such as the latency of a load.
---@field weight2 number
---@field weight3 number
---@field copy fun(self: xperf.Sample): xperf.Sample

---@type table<integer, xperf.SampleView>
local views = setmetatable({}, { __mode = "v" })
local slots = 0

---@param handle any
---@return xperf.SampleView view
---@return any row The `xp_sample *`.
local function row_of(handle)
  local view = views[handle.xp_slot]
  if not view or view.cursor.turn ~= handle.xp_turn then fail(STALE) end
  return view, view.cursor.row
end

---@param name any
local function refuse_change(_, name)
  fail("cannot set '%s': a sample is read-only; change s:copy()", name)
end

---@param metatable table
---@return fun(slot: integer, turn: number): any
local function handle_type(metatable)
  metatable.__newindex = refuse_change
  return ffi.metatype(ffi.typeof("struct { const int32_t xp_slot; const double xp_turn; }"), metatable) --[[@as any]]
end

---@param read fun(of: xperf.Payload, name: string, row: any): any
---@return fun(slot: integer, turn: number): any
local function payload_type(read)
  return handle_type({
    __index = function(handle, name)
      local view, row = row_of(handle)
      return (read(view.payloads[row.event], name, row))
    end,
    __pairs = function(handle)
      local view, row = row_of(handle)
      return pairs(view.payloads[row.event]:all(read, row))
    end,
  })
end

local Fields, Names = payload_type(payload.value), payload_type(payload.value_name)

---@type table<string, fun(view: xperf.SampleView, row: any): any>
local getters = {}

function getters.event(view, row) return view.recording.events[row.event + 1] end
function getters.recording(view) return view.recording end
function getters.comm(view, row) return view.session.strings[row.comm] end
function getters.pid(_, row) return row.pid end
function getters.tid(_, row) return row.tid end
function getters.thread(view, row) return view:thread_of(row) end
function getters.cpu(_, row) return row.cpu end
function getters.time(view, row) return view:time_of(row) end
function getters.clock(_, row) return exact.unsigned(row.time) end
function getters.period(_, row) return exact.unsigned(row.period) end
function getters.ip(_, row) return exact.address(row.ip) end
function getters.in_kernel(_, row) return bit.band(row.misc, MODE_MASK) == KERNEL_MODE end
function getters.addr(_, row) return exact.address(row.addr) end
function getters.phys_addr(_, row) return exact.address(row.phys_addr) end
function getters.data_src(_, row) return exact.unsigned(row.data_src) end
function getters.mem(_, row) return (memory_access(exact.unsigned(row.data_src))) end
function getters.weight1(_, row) return exact.unsigned(row.weight1) end
function getters.weight2(_, row) return row.weight2 end
function getters.weight3(_, row) return row.weight3 end
function getters.cgroup(view, row) return engine.string(C.xp_session_cgroup(view.session.handle, row.cgroup)) end

---@param view xperf.SampleView
---@param row any
---@return integer
local function location_of(view, row)
  -- Other records than samples have no place, and address 0 gives the unknown one.
  return row.location ~= 0 and row.location or C.xp_session_locate(view.session.handle, row, 0)
end

---@param view xperf.SampleView
---@param row any
---@param address any
---@return xperf.Frame
local function frame_at(view, row, address)
  return view.session.frames[C.xp_session_locate(view.session.handle, row, address)]
end

function getters.frame(view, row) return view.session.frames[location_of(view, row)] end
function getters.sym(view, row) return view.session.symbols_at[location_of(view, row)] end
function getters.dso(view, row) return getters.frame(view, row).dso end
function getters.srcline(view, row) return getters.frame(view, row).srcline end

function getters.addr_sym(view, row)
  return view.session.symbols_at[C.xp_session_locate_roughly(view.session.handle, row, row.addr, true)]
end

function getters.addr_dso(view, row)
  return view.session.frames[C.xp_session_locate_roughly(view.session.handle, row, row.addr, false)].dso
end

function getters.stack(view, row)
  local session = view.session
  local stack = row.type == SAMPLE and session.stacks[C.xp_session_stack_of(session.handle, row)]
  return stack and stack[1] and stack or session.lone_stacks[location_of(view, row)]
end

function getters.fields(view, row)
  if row.type ~= SAMPLE then return record_fields.of(row) end
  return Fields(view.slot, view.cursor.turn)
end

function getters.names(view, row)
  if row.type ~= SAMPLE then return {} end
  return Names(view.slot, view.cursor.turn)
end

function getters.branches(view, row)
  local branches = {}
  for i = 1, row.branch_count do
    local branch = row.branches[i - 1]
    branches[i] = {
      from = exact.address(branch.from), from_frame = frame_at(view, row, branch.from),
      to = exact.address(branch.to), to_frame = frame_at(view, row, branch.to),
      mispredicted = branch.flags.mispredicted == 1, cycles = branch.flags.cycles,
    }
  end
  return branches
end

function getters.counts(view, row)
  return view:counts_of(row)
end

---@param name any
---@return any never
local function refuse(name)
  return fail("%s", require("xperf.suggest").unknown("sample field", name, getters))
end

local Copy = {}

function Copy.__index(kept, name)
  if name == "srcline" then return kept.frame.srcline end -- too costly to look up for every copy
  if not getters[name] then refuse(name) end
end

---@param handle any
---@return xperf.Sample
local function copy(handle)
  if not handle then fail("copy is a method; call it as s:copy()") end
  if type(handle) == "table" then return handle end
  local view, row = row_of(handle)
  local kept = {}
  for name, get in pairs(getters) do
    if name ~= "srcline" then kept[name] = get(view, row) end
  end
  if row.type == SAMPLE then
    local of = view.payloads[row.event]
    kept.fields, kept.names = of:all(payload.value, row), of:all(payload.value_name, row)
  end
  return setmetatable(kept, Copy)
end

function getters.copy() return copy end

local Handle = handle_type({
  __index = function(handle, name)
    return ((getters[name] or refuse(name))(row_of(handle))) -- no tail call, of which a trace takes only so many
  end,
  __tostring = function(s) return ("%s in %s (%d) at %.0f"):format(s.event.name, s.comm, s.tid, s.time) end,
})

---@param name string
---@return string name If samples have such a field.
function sample.checked_name(name)
  return getters[name] and name or refuse(name)
end

---A sample with the given values that is as strict as a real one, for tests.
---@param values table<string, any>
---@return xperf.Sample
---@return fun() expire
function sample.made_up(values)
  local expired = false
  function values.copy() return setmetatable(values, Copy) end
  return setmetatable({}, { __newindex = refuse_change, __index = function(_, name)
    if expired then fail(STALE) end
    return rawget(values, sample.checked_name(name))
  end }), function() expired = true end
end

---@param view xperf.SampleView
---@return integer slot By which its samples find it.
function sample.register(view)
  slots = slots + 1
  views[slots] = view
  return slots
end

sample.handle = Handle

return sample
