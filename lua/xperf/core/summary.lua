---What scripts may know of a recording: plain values, with no pointer into the engine.
local clocks = require("xperf.core.clocks")
local exact = require("xperf.core.exact")

---The event of a sample.
---@class xperf.SampledEvent
---@field name string
---@field fields string[] The names of a tracepoint's own fields.
---@field group xperf.SampledEvent[] Those that are read with it, itself included.

---The recording of a sample, which may be a live one.
---@class xperf.SampledRecording
---@field name string
---@field host? string
---@field arch string
---@field events xperf.SampledEvent[]
---@field syscall_name fun(number: any): string Such as "openat", or "syscall_999". In a hook, the number is one
---  of the sample's process, which may be a 32-bit one.
---@field errno_name fun(code: any): string? "ENOENT" for 2 and for -2.
---@field time_of_day fun(clock: any): number? A sample's `clock` in seconds since 1970, if the recording says.

---@param table_name "namer"|"error_names"
---@param arch string
---@return fun(number: any, is_32_bit: boolean?): string?
local function on_demand(table_name, arch)
  local name_of
  return function(number, is_32_bit)
    name_of = name_of or require("xperf.core.syscalls")[table_name](arch)
    return name_of(number, is_32_bit)
  end
end

---@param session table
---@return fun(clock: any): number?
local function calendar(session)
  local wall, recorded
  if session.recording then wall, recorded = clocks(session) end
  return function(clock)
    if not wall then return nil end
    local nanoseconds = exact.bits(clock) - recorded + wall
    return tonumber(nanoseconds / 1e9) + tonumber(nanoseconds % 1e9) / 1e9
  end
end

---@param session xperf.Session|{name: string, arch: string?, host: string?, events: table[]}
---@param is_32_bit? fun(): boolean Of the process of the sample whose turn it is.
---@return xperf.SampledRecording
return function(session, is_32_bit)
  local arch, events, groups = session.arch or "unknown", {}, {}
  for i, event in ipairs(session.events) do
    local leader = event.leader or event
    groups[leader] = groups[leader] or {}
    events[i] = { name = event.name, fields = {}, group = groups[leader] }
    table.insert(groups[leader], events[i])
    for _, field in ipairs(event.tracepoint and event.tracepoint.fields or {}) do
      if not field.common then table.insert(events[i].fields, field.name) end
    end
  end
  local call_name = on_demand("namer", arch)
  return {
    name = session.name, host = session.host, arch = arch, events = events,
    syscall_name = function(number) return call_name(number, is_32_bit and is_32_bit()) end,
    time_of_day = calendar(session),
    errno_name = on_demand("error_names", arch),
  }
end
