---The engine's declared sums: their programs, running them on samples or in the kernel, and reading their rows.
local bit = require("bit")
local bpf = require("xperf.core.bpf")
local engine = require("xperf.core.engine")
local engine_hist = require("xperf.core.hist")
local exact = require("xperf.core.exact")
local ffi = require("ffi")
local C = engine.C

ffi.cdef("unsigned long long strtoull(const char *text, char **end, int base);")

local sums = {}

sums.SLOTS = tonumber(C.XP_SUM_SLOTS) --[[@as integer]]

local WORD, FIRST_OFFSET, MADE_UP_TEXT_BYTES = 8, 8, 1024
local COMBINES = { sum = C.XP_SUM, min = C.XP_MIN, max = C.XP_MAX, distribution = C.XP_DISTRIBUTION }

---A step of sums.h. Its `op` is in lower case, without XP_SUM_.
---@class xperf.SumStep
---@field op string
---@field slot integer
---@field index? integer
---@field target? {step: integer} From 0.
---@field value? number|string A string stands for its text's id, here and in `set`.
---@field set? (number|string)[]
---@field field? xperf.TraceField
---@field element? integer Of that field, from 1.
---@field supplied? boolean A constant that `supplier` sets anew for each sample.

---@class xperf.SpanShape
---@field key_count integer
---@field kept_count integer
---@field limit integer
---@field by_thread boolean
---@field add_unfinished xperf.SumStep[]

---@class xperf.SumShape
---@field key_count integer
---@field combines xperf.Combine[]
---@field limit integer

---@class xperf.EngineSums
---@field handle any The `xp_sums *`.
---@field package span_sets any
---@field package sums any
---@field package rows xperf.Cells[]
---@field package kept table What the engine points into.
local Sums = {}
Sums.__index = Sums

---@package
---@param ctype string Of an array.
---@param ... any
---@return any
function Sums:lasting(ctype, ...)
  local made = engine.new(ctype, ...)
  table.insert(self.kept, made)
  return made
end

---@package
---@param value number|string
---@return any number An `int64_t`.
function Sums:number_for(value)
  return type(value) == "string" and C.xp_sums_text_id(self.handle, value) or ffi.cast("int64_t", value)
end

---@package
---@param values (number|string)[]
---@return any
function Sums:ascending(values)
  local numbers = {}
  for i, value in ipairs(values) do numbers[i] = self:number_for(value) end
  table.sort(numbers, function(a, b) return a < b end)
  return self:lasting("int64_t[?]", #numbers, numbers)
end

---@param into any An `xp_trace_field`.
---@param step xperf.SumStep
local function describe_field(into, step)
  ffi.copy(into, step.field.description, ffi.sizeof("xp_trace_field") --[[@as integer]])
  if not step.element then return end
  into.offset = into.offset + (step.element - 1) * into.element_size
  into.size, into.kind = into.element_size, C.XP_TRACE_NUMBER
end

---@param steps xperf.SumStep[]
---@return any program An `xp_sum_program`.
function Sums:program(steps)
  local array = self:lasting("xp_sum_step[?]", #steps)
  table.insert(self.kept, steps)
  for i, step in ipairs(steps) do
    local into = array[i - 1]
    into.op, into.slot = C["XP_SUM_" .. step.op:upper()], step.slot
    into.index = step.set and #step.set or step.index or 0
    into.target = step.target and step.target.step or 0
    into.number = self:number_for(step.value or 0)
    into.set = step.set and self:ascending(step.set)
    if step.field then describe_field(into.field, step) end
  end
  return engine.new("xp_sum_program", array, #steps)
end

---@param span_shapes xperf.SpanShape[]
---@param sum_shapes xperf.SumShape[]
---@return xperf.EngineSums
function sums.new(span_shapes, sum_shapes)
  local self = setmetatable({ kept = {}, rows = {} }, Sums)
  self.span_sets, self.sums = self:lasting("xp_span_set[?]", #span_shapes), self:lasting("xp_sum[?]", #sum_shapes)
  self.handle = ffi.gc(C.xp_sums_new(self.span_sets, #span_shapes, self.sums, #sum_shapes), C.xp_sums_free)
  for i, shape in ipairs(span_shapes) do
    local set = self.span_sets[i - 1]
    set.key_count, set.kept_count, set.limit = shape.key_count, shape.kept_count, shape.limit
    set.by_thread, set.add_unfinished = shape.by_thread, self:program(shape.add_unfinished)
  end
  for i, shape in ipairs(sum_shapes) do
    local combines = self:lasting("xp_combine[?]", #shape.combines)
    for j, combine in ipairs(shape.combines) do combines[j - 1] = COMBINES[combine] end
    self.rows[i] = engine_hist.new(shape.key_count, shape.combines)
    self.sums[i - 1] = { rows = self.rows[i].handle, combines = combines, limit = shape.limit }
  end
  return self
end

---@param program any
---@param view xperf.SampleView
---@return fun() take Runs the program on the sample whose turn it is.
---@return fun(row: any) hide Cuts the spans that a row would have ended.
function Sums:taker(program, view)
  local handle, session, cursor = self.handle, view.session.handle, view.cursor
  return function() C.xp_sums_take(handle, program, session, cursor.row, false) end,
    function(row) C.xp_sums_take(handle, program, session, row, true) end
end

---@param program any
---@param steps xperf.SumStep[] What it was made of.
---@return fun(value: number) supply
function sums.supplier(program, steps)
  local array, supplied = ffi.cast("xp_sum_step *", program.steps), {}
  for i, step in ipairs(steps) do supplied[#supplied + 1] = step.supplied and array + (i - 1) or nil end
  return function(value)
    for i = 1, #supplied do supplied[i].number = value end
  end
end

---Takes out the rows that a sum has so far.
---@param index integer From 1.
---@return xperf.Cells
function Sums:take_rows(index)
  local rows = self.rows[index]:flushed()
  self.rows[index] = engine_hist.new(rows.handle.key_count, rows.combines)
  self.sums[index - 1].rows = self.rows[index].handle
  return rows
end

---@param index integer From 1, of a sum with no keys.
---@return number
function Sums:first_count(index)
  local rows = self.rows[index]:flushed()
  return rows:count() > 0 and rows:number(0, 0) or 0
end

---@param index integer From 1.
---@param name "lost"|"cut"|"evicted"
---@return integer
function Sums:span_count(index, name)
  return tonumber(self.span_sets[index - 1].counts[name]) --[[@as integer]]
end

---@param key any A `uint64_t`.
---@return string?
function Sums:text(key)
  return engine.string(C.xp_sums_text(self.handle, key))
end

---@param key any A `uint64_t`.
---@return string?
function Sums:file(key)
  if key == 0 then return nil end
  return key > 2 ^ 32 and self:text(key) or "fd " .. bit.tobit(tonumber(key) - 1)
end

---@param key any A `uint64_t`.
---@return integer number
---@return boolean is_32_bit
function sums.syscall_of(key)
  return bit.tobit(tonumber(key % 2 ^ 32) --[[@as integer]]), key >= 2 ^ 32
end

---@param number integer
---@param is_32_bit boolean
---@return number value As the step `syscall` gives it.
function sums.syscall_value(number, is_32_bit)
  return number + (is_32_bit and 2 ^ tonumber(C.XP_COMPAT_SYSCALL) or 0)
end

---@param id integer
---@param followed boolean
function Sums:follow(id, followed)
  C.xp_sums_follow(self.handle, id, followed)
end

function Sums:follow_none()
  C.xp_sums_follow_none(self.handle)
end

function Sums:lose_spans()
  C.xp_sums_lose_spans(self.handle)
end

---@param old integer
---@param new integer
function Sums:move_thread(old, new)
  C.xp_sums_move_thread(self.handle, old, new)
end

---@param tid integer
---@param time any On the recording's own clock, as are all times here.
---@param hidden boolean
function Sums:end_thread(tid, time, hidden)
  C.xp_sums_end_thread(self.handle, tid, time, hidden)
end

---@param time any
function Sums:finish(time)
  C.xp_sums_finish(self.handle, time)
end

---A layout for events that are in no recording.
---@class xperf.MadeUpFormat
---@field field table<string, xperf.TraceField>
---@field size integer

---@param fields {name: string, kind: "number"|"string"|"array", length: integer?}[]
---@return xperf.MadeUpFormat
function sums.made_up_format(fields)
  local format = { field = {}, size = FIRST_OFFSET }
  for _, field in ipairs(fields) do
    local is_text = field.kind == "string"
    local description = engine.new("xp_trace_field", {
      name = field.name, kind = C["XP_TRACE_" .. field.kind:upper()], offset = format.size, is_signed = not is_text,
      size = is_text and MADE_UP_TEXT_BYTES or WORD * (field.length or 1), element_size = is_text and 1 or WORD,
    })
    format.field[field.name] = { name = field.name, kind = field.kind, description = description }
    format.size = format.size + description.size
  end
  return format
end

---@param format xperf.MadeUpFormat
---@param values table<string, any> An array's items may also be digits, as C writes them.
---@return any
local function made_up_payload(format, values)
  local raw = engine.new("uint8_t[?]", format.size)
  for name, value in pairs(values) do
    local field = format.field[name]
    local at = raw + field.description.offset
    if field.kind == "string" then
      ffi.copy(at, tostring(value):sub(1, MADE_UP_TEXT_BYTES - 1))
    else
      for i, item in ipairs(type(value) == "table" and value or { value }) do
        ffi.cast("uint64_t *", at)[i - 1] = type(item) == "string" and C.strtoull(item, nil, 0) or exact.bits(item)
      end
    end
  end
  return raw
end

---@class xperf.MadeUpEvent
---@field time any
---@field pid integer
---@field tid integer
---@field comm string
---@field cpu? integer
---@field period? number
---@field location? integer
---@field stack? integer
---@field is_32_bit? boolean
---@field fields table<string, any>

---@param program any
---@param format xperf.MadeUpFormat
---@param event xperf.MadeUpEvent
function Sums:take_made_up(program, format, event)
  local raw = made_up_payload(format, event.fields)
  local made_up = engine.new("xp_made_up_event", {
    comm = event.comm, is_32_bit = event.is_32_bit or false,
    sample = {
      time = event.time, pid = event.pid, tid = event.tid, cpu = event.cpu or -1, period = event.period or 1,
      location = event.location or 0, stack = event.stack or 0, raw = raw, raw_size = format.size,
    },
  })
  self.kept.payload = raw
  C.xp_sums_take_made_up(self.handle, program, made_up)
end

---@class xperf.SumSource
---@field trigger "tracepoint"|"syscall_enter"|"syscall_exit"|"waiting_thread"|"probe"|"fetched_tracepoint"
---@field steps xperf.SumStep[]
---@field system_wide boolean
---@field tracepoint? integer
---@field event? xperf.Event A probe.
---@field records? integer
---@field loaded? integer Set by `in_kernel`.

---@class xperf.KernelSums
---@field package handle any The `xp_kernel_sums *`.
---@field package sums xperf.EngineSums
local Kernel = {}
Kernel.__index = Kernel

---@return string? problem Why no BPF program can be loaded, if that is plain at once.
function sums.kernel_problem()
  return (engine.consume(C.xp_bpf_check()))
end

---Loads the programs, or raises.
---@param sources xperf.SumSource[]
---@param target xperf.BpfTarget
---@return xperf.KernelSums
function Sums:in_kernel(sources, target)
  local array, opened = engine.new("xp_sum_source[?]", #sources), engine.new("xp_kernel_sums *[1]")
  for i, source in ipairs(sources) do
    array[i - 1] = {
      trigger = C["XP_ON_" .. source.trigger:upper()], tracepoint = source.tracepoint or 0,
      system_wide = source.system_wide, records = source.records or -1, program = self:program(source.steps),
    }
  end
  engine.check(C.xp_kernel_sums_open(self.handle, array, #sources, bpf.target(target), opened))
  for i, source in ipairs(sources) do source.loaded = array[i - 1].loaded end
  return setmetatable({ handle = ffi.gc(opened[0], C.xp_kernel_sums_close), sums = self }, Kernel)
end

function Kernel:start()
  engine.check(C.xp_kernel_sums_start(self.handle))
end

---@param session xperf.Session
function Kernel:poll(session)
  C.xp_kernel_sums_poll(self.handle, session.handle)
end

---@param session xperf.Session
function Kernel:drain(session)
  C.xp_kernel_sums_drain(self.handle, session.handle)
end

function Kernel:stop()
  engine.check(C.xp_kernel_sums_stop(self.handle))
end

---@param session xperf.Session
---@param key any A `uint64_t`.
---@return integer id Of the session's stack, or 0.
function Kernel:stack(session, key)
  return C.xp_kernel_sums_stack(self.handle, session.handle, key)
end

---@return {rows: integer, spans: integer, texts: integer, skipped: integer}
function Kernel:losses()
  local losses, counts = engine.new("xp_kernel_losses"), {}
  C.xp_kernel_sums_losses(self.handle, losses)
  for _, name in ipairs({ "rows", "spans", "texts", "skipped" }) do counts[name] = tonumber(losses[name]) end
  return counts
end

function Kernel:close()
  C.xp_kernel_sums_close(ffi.gc(self.handle, nil))
  self.handle = nil
end

return sums
