---Decodes a memory sample's `data_src`, by the layout of `union perf_mem_data_src` in the kernel's perf_event.h.
local bit = require("bit")
local exact = require("xperf.core.exact")
local memo = require("xperf.maps").memo
local suggest = require("xperf.suggest")

---Where a memory access found its data. What the hardware did not say is nil.
---@class xperf.MemoryAccess
---@field op? "load"|"store"|"prefetch"|"execute"
---@field level? string Such as "L1", "LFB", "L2", "L3", "cache" or "RAM".
---@field hit? boolean Whether the data was at that level.
---@field remote boolean It came from another socket or node.
---@field snoop? "hitm"|"peer"|"forward"|"hit"|"miss"|"none" "hitm" is a hit on another core's modified line.
---@field locked boolean The access was atomic.
---@field tlb? "L1"|"L2"|"walker"|"fault" Where the address was translated.
---@field tlb_hit? boolean
---@field blocked? "data"|"address" What a load waited for, of an earlier store's.

local FIELDS = {
  op = true, level = true, hit = true, remote = true, snoop = true, locked = true, tlb = true, tlb_hit = true,
  blocked = true,
}

-- Pairs of a bit's position and its name. The first that is set counts.
local OPS = { { 1, "load" }, { 2, "store" }, { 3, "prefetch" }, { 4, "execute" } }
local LEVELS = {
  { 8, "L1" }, { 9, "LFB" }, { 10, "L2" }, { 11, "L3" }, { 12, "RAM" }, { 13, "RAM" }, { 14, "RAM" }, { 15, "cache" },
  { 16, "cache" }, { 17, "I/O" }, { 18, "uncached" },
}
local REMOTE = { { 13, true }, { 14, true }, { 15, true }, { 16, true }, { 37, true } }
local HITS, TLB_HITS = { { 6, true }, { 7, false } }, { { 27, true }, { 28, false } }
local SNOOPS = { { 23, "hitm" }, { 39, "peer" }, { 38, "forward" }, { 21, "hit" }, { 22, "miss" }, { 20, "none" } }
local LOCKED = { { 25, true } }
local TLBS = { { 32, "fault" }, { 31, "walker" }, { 29, "L1" }, { 30, "L2" } }
local BLOCKS = { { 41, "data" }, { 42, "address" } }

-- Newer kernels give the level as a number.
local LEVEL_NUMBER_SHIFT = 33
local LEVEL_NUMBERS = {
  "L1", "L2", "L3", "L4", "L2 MHB", "memory-side cache", "L0", "uncached", "CXL", "I/O", "cache", "LFB", "RAM", "PMEM",
}

local Access = {
  __index = function(_, name)
    if not FIELDS[name] then error(suggest.unknown("field of a memory access", name, FIELDS), 2) end
  end,
}

local accesses = memo(function(source)
  local bits = exact.bits(source)
  local function first_of(choices)
    for _, choice in ipairs(choices) do
      if bit.band(bit.rshift(bits, choice[1]), 1) ~= 0 then return choice[2] end
    end
  end
  return setmetatable({
    op = first_of(OPS),
    level = LEVEL_NUMBERS[tonumber(bit.band(bit.rshift(bits, LEVEL_NUMBER_SHIFT), 15))] or first_of(LEVELS),
    hit = first_of(HITS), remote = first_of(REMOTE) or false, snoop = first_of(SNOOPS),
    locked = first_of(LOCKED) or false, tlb = first_of(TLBS), tlb_hit = first_of(TLB_HITS), blocked = first_of(BLOCKS),
  }, Access)
end)

---@param source number|xperf.Exact A sample's `data_src`.
---@return xperf.MemoryAccess # One value for each, so it is safe to keep and to use as a key.
return function(source)
  return accesses[source]
end
