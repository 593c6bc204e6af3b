---`s.fields` of the kernel's other records than samples.
local bit = require("bit")
local exact = require("xperf.core.exact")
local fail = require("xperf.fail")
local ffi = require("ffi")
local C = ffi.C

ffi.cdef("size_t strnlen(const void *text, size_t most);")

local record_fields = {}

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
  return ffi.string(row.record + at, C.strnlen(row.record + at, math.max(row.size - at, 0)))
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
record_fields.by_type = {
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

---@param row any A row of one of `by_type`.
---@return table<string, any>
function record_fields.of(row)
  return setmetatable(record_fields.by_type[row.type].decode(row), Record)
end

---@param row any A row of one of `by_type`.
---@param parent? boolean For a fork, give the parent.
---@return integer pid Of the task that it tells of.
---@return integer tid
function record_fields.subject(row, parent)
  local kind = record_fields.by_type[row.type].kind
  if parent and kind == "fork" then return int32(row, 12), int32(row, 20) end
  if kind == "switch" or kind == "lost" then return row.pid, row.tid end
  return int32(row, 8), int32(row, (kind == "fork" or kind == "exit") and 16 or 12)
end

return record_fields
