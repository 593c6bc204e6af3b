---Reads what the kernel says of threads: births, names, exits, and their counts as they exit.
local C = require("xperf.core.engine").C
local ffi = require("ffi")

---@class xperf.TaskRecord
---@field kind "fork"|"comm"|"exit"|"read"|"lost"
---@field time number
---@field pid integer
---@field tid integer
---@field parent? integer
---@field comm? string
---@field value? number With `enabled` and `running`.
---@field enabled? number
---@field running? number
---@field ring xperf.Ring

local RECORD = require("xperf.core.numbers").RECORD
local KINDS = {
  [RECORD.lost] = "lost", [RECORD.comm] = "comm", [RECORD.exit] = "exit", [RECORD.fork] = "fork",
  [RECORD.read] = "read",
}
local SHORTEST, LONGEST = 24, 128
local halves, words = ffi.typeof("const uint16_t *"), ffi.typeof("const int32_t *")
local longs = ffi.typeof("const uint64_t *")

---Appends the waiting records of a ring whose counters' sample id is the time alone.
---@param ring xperf.Ring
---@param records xperf.TaskRecord[]
return function(ring, records)
  local start = ring.handle.position
  while true do
    local bytes = C.xp_ring_peek(ring.handle)
    if bytes == nil then break end
    local size, word, long = ffi.cast(halves, bytes)[3], ffi.cast(words, bytes), ffi.cast(longs, bytes)
    if size < SHORTEST then break end
    local kind = KINDS[word[0]]
    local record = { kind = kind, time = tonumber(long[size / 8 - 1]), pid = word[2], tid = word[3], ring = ring }
    if kind == "fork" or kind == "exit" then
      record.tid, record.parent = word[4], word[5]
    elseif kind == "comm" then
      record.comm = ffi.string(word + 4, size - SHORTEST):match("^%Z*")
    elseif kind == "read" then
      record.value, record.enabled, record.running = tonumber(long[2]), tonumber(long[3]), tonumber(long[4])
    end
    records[#records + 1] = kind and record
  end
  C.xp_ring_release(ring.handle)
  -- The kernel tells of a loss only along with a later record, and there may be none.
  if ring.handle.position - start + LONGEST > ring.handle.size then
    records[#records + 1] = { kind = "lost", time = 0, pid = -1, tid = -1, ring = ring }
  end
end
