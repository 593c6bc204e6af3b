---`s.fields`: the fields of a tracepoint's sample, and those of the kernel's other records.
local bit = require("bit")
local exact = require("xperf.core.exact")
local fail = require("xperf.fail")
local ffi = require("ffi")

ffi.cdef("size_t strnlen(const void *text, size_t most);")

local payload = {}

---The fields of one event.
---@class xperf.Payload
---@field package readers table<string, xperf.FieldReader>
---@field package fields table<string, xperf.TraceField>
---@field package strict metatable
local Payload = {}
Payload.__index = Payload

---@param owner string
---@param known table Keyed by the names of its fields.
---@return metatable strict Makes any other name an error.
function payload.strict(owner, known)
  return { __index = function(_, name)
    if rawget(known, name) then return nil end
    local suggest, names = require("xperf.suggest"), {}
    for other in pairs(known) do names[#names + 1] = not other:find("^common_") and other or nil end
    fail("%s: %s", owner, suggest.unknown("field", name, suggest.nearest(tostring(name), known) and known or names))
  end }
end

---@param event xperf.RecordedEvent
---@param session xperf.Session
---@return xperf.Payload
function payload.new(event, session)
  local fields = event.tracepoint and event.tracepoint.field or {}
  local strict = event.tracepoint and payload.strict(event.name, fields) or { __index = function(_, name)
    fail("%s has no field '%s': %s", event.name, name, session.tracepoint_problem or "only tracepoints have fields")
  end }
  local readers = setmetatable({}, { __index = function(known, name)
    known[name] = (fields[name] or strict.__index(known, name)):reader()
    return known[name]
  end })
  return setmetatable({ readers = readers, fields = fields, strict = strict }, Payload)
end

---@param of xperf.Payload
---@param name string
---@param row any An `xp_sample *`.
---@return any
function payload.value(of, name, row)
  return of.readers[name](row.raw, row.raw_size)
end

---@param of xperf.Payload
---@param name string
---@param row any
---@return string? name Such as "GFP_KERNEL".
function payload.value_name(of, name, row)
  local value = payload.value(of, name, row)
  return value and of.fields[name].kind == "number" and of.fields[name]:name_of(value) or nil
end

---@param read fun(of: xperf.Payload, name: string, row: any): any
---@param row any
---@return table<string, any>
function Payload:all(read, row)
  local values = {}
  for name in pairs(self.fields) do values[name] = read(self, name, row) end
  return setmetatable(values, self.strict)
end

local INT32, UINT64 = ffi.typeof("const int32_t *"), ffi.typeof("const uint64_t *")
local RECORD = require("xperf.core.numbers").RECORD
-- What a bit of `misc` means depends on the type of the record.
local MAPS_DATA, BY_EXEC, SWITCHED_OUT, PREEMPTED = 2 ^ 13, 2 ^ 13, 2 ^ 13, 2 ^ 14

---@return integer value 0 where the record is too short.
local function int32(row, at)
  return at + 4 <= row.size and ffi.cast(INT32, row.record + at)[0] or 0
end

---@return any
local function uint64(row, at)
  return at + 8 <= row.size and ffi.cast(UINT64, row.record + at)[0] or 0ULL
end

---@return string
local function text(row, at)
  return ffi.string(row.record + at, ffi.C.strnlen(row.record + at, math.max(row.size - at, 0)))
end

---@return boolean
local function flag(row, mask)
  return bit.band(row.misc, mask) ~= 0
end

local function task(row)
  return { pid = int32(row, 8), ppid = int32(row, 12), tid = int32(row, 16), ptid = int32(row, 20) }
end

local function mapping(path_at)
  return function(row)
    return {
      pid = int32(row, 8), tid = int32(row, 12), start = exact.address(uint64(row, 16)),
      size = exact.unsigned(uint64(row, 24)), offset = exact.unsigned(uint64(row, 32)), path = text(row, path_at),
      executable = not flag(row, MAPS_DATA),
    }
  end
end

local function loss(count_at)
  return function(row) return { count = tonumber(uint64(row, count_at)) } end
end

local function switch(row)
  return { out = flag(row, SWITCHED_OUT), preempted = flag(row, PREEMPTED) }
end

local function renaming(row)
  return { pid = int32(row, 8), tid = int32(row, 12), comm = text(row, 16), exec = flag(row, BY_EXEC) }
end

---By the kernel's number for the record.
---@type table<integer, {kind: string, decode: fun(row: any): table}>
payload.records = {
  [RECORD.mmap] = { kind = "mmap", decode = mapping(40) },
  [RECORD.mmap2] = { kind = "mmap", decode = mapping(72) },
  [RECORD.lost] = { kind = "lost", decode = loss(16) },
  [RECORD.lost_samples] = { kind = "lost", decode = loss(8) },
  [RECORD.switch] = { kind = "switch", decode = switch },
  [RECORD.switch_cpu_wide] = { kind = "switch", decode = switch },
  [RECORD.comm] = { kind = "comm", decode = renaming },
  [RECORD.exit] = { kind = "exit", decode = task },
  [RECORD.fork] = { kind = "fork", decode = task },
}

local Record = { __index = function(fields, name)
  fail("%s", require("xperf.suggest").unknown("field", name, fields))
end }

---@param row any A row of one of `records`.
---@return table<string, any>
function payload.of_record(row)
  return setmetatable(payload.records[row.type].decode(row), Record)
end

return payload
