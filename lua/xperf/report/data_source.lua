---The words for the parts of a sample's `perf_mem_data_src`.

local data_source = {}

---@param bits number
---@param shift integer
---@param width integer
---@return integer
local function part(bits, shift, width)
  return math.floor(bits / 2 ^ shift) % 2 ^ width
end

---@param mask integer
---@param names string[] By bit, from the lowest.
---@return string?
local function either(mask, names)
  local set = {}
  for i, name in ipairs(names) do
    if part(mask, i - 1, 1) == 1 then set[#set + 1] = name end
  end
  return set[1] and table.concat(set, " or ")
end

---@param place? string
---@param mask integer Whose second and third bits are hit and miss.
---@return string
local function with_outcome(place, mask)
  local outcome = part(mask, 1, 1) == 1 and " hit" or part(mask, 2, 1) == 1 and " miss" or ""
  return (place or "N/A") .. outcome
end

local LEVELS = {
  "L1", "LFB/MAB", "L2", "L3", "Local RAM", "Remote RAM (1 hop)", "Remote RAM (2 hops)", "Remote Cache (1 hop)",
  "Remote Cache (2 hops)", "I/O", "Uncached",
}
local NUMBERED_LEVELS = {
  "L1", "L2", "L3", "L4", "L2 MHB", "Memory-side Cache", "L0", "Uncached", "CXL", "I/O", "Any cache", "LFB/MAB",
  "RAM", "PMEM",
}

---@param bits number
---@return string
function data_source.level(bits)
  local mask, numbered = part(bits, 5, 14), NUMBERED_LEVELS[part(bits, 33, 4)]
  if numbered then return with_outcome((part(bits, 37, 1) == 1 and "Remote " or "") .. numbered, mask) end
  return with_outcome(either(part(mask, 3, 11), LEVELS), mask)
end

---@param bits number
---@return string
function data_source.operation(bits)
  return either(part(bits, 1, 4), { "Load", "Store", "Prefetch", "Exec" }) or "N/A"
end

---@param bits number
---@return string
function data_source.snoop(bits)
  return either(part(bits, 20, 4) + 16 * part(bits, 38, 2), { "None", "Hit", "Miss", "HitM", "Fwd", "Peer" }) or "N/A"
end

---@param bits number
---@return string
function data_source.tlb(bits)
  local mask = part(bits, 26, 7)
  return with_outcome(either(part(mask, 3, 4), { "L1", "L2", "Walker", "Fault" }), mask)
end

---@param bits number
---@return string
function data_source.locked(bits)
  return part(bits, 24, 1) == 1 and "N/A" or part(bits, 25, 1) == 1 and "Yes" or "No"
end

---@param bits number
---@return string
function data_source.blocked(bits)
  return either(part(bits, 41, 2), { "Data", "Addr" }) or "N/A"
end

return data_source
