---A function's instructions, each with its place in the source.
local code = require("xperf.core.code")
local system = require("xperf.core.system")

local listing = {}

local ARM_BRANCHES = { b = true, bl = true, cbz = true, cbnz = true, tbz = true, tbnz = true }
local CURES = {
  kernel = "name the kernel's image with --vmlinux",
  jit = "have the runtime write a jitdump, as node --perf-prof does",
  module = "xperf does not disassemble kernel modules",
  bpf = "xperf does not disassemble BPF programs",
}

---@class xperf.Instruction
---@field offset integer From the start of the function.
---@field address? string
---@field instruction? string
---@field bytes? string In hexadecimal.
---@field target? integer The offset that it jumps to, within the function.
---@field file? string
---@field line? integer
---@field inlined? string
---@field source? string

---Plain data, which outlasts the session's symbols.
---@class xperf.Listing: { [integer]: xperf.Instruction }
---@field notes xperf.Note[]

---@param mnemonic string
---@param operands string
---@return string? before
---@return string? digits
local function direct_target(mnemonic, operands)
  if ARM_BRANCHES[mnemonic] or mnemonic:find("^b%.") then return operands:match("^(.-)#0x(%x+)$") end
  local verb = mnemonic:match("%S*$")
  if verb:find("^j") or verb:find("^call") or verb:find("^loop") then return "", operands:match("^0x(%x+)$") end
end

---@param machine xperf.Code
---@param offset integer
---@param limit integer
---@return xperf.Instruction
---@return integer size
local function decode(machine, offset, limit)
  local bytes, mnemonic, operands = machine:decode(offset, limit)
  local entry = { offset = offset, bytes = ("%02x "):rep(#bytes):format(bytes:byte(1, -1)):sub(1, -2) }
  if not mnemonic or not operands then
    mnemonic, operands = ".byte", entry.bytes
  else
    local before, digits = direct_target(mnemonic, operands)
    if digits then
      local target, name = machine:target(digits)
      entry.target = target
      operands = target and ("%s+0x%x"):format(before, target) or name and before .. name or operands
    end
  end
  entry.instruction = operands == "" and mnemonic or ("%-7s %s"):format(mnemonic, operands)
  return entry, #bytes
end

---A sampled address begins an instruction, so decoding falls back into step there after data.
---@param list xperf.Listing
---@param machine xperf.Code
---@param size integer
---@param sampled integer[]
local function disassemble(list, machine, size, sampled)
  local offset = 0
  for i = 1, #sampled + 1 do
    local limit = math.min(sampled[i] or size, size)
    while offset < limit do
      local entry, length = decode(machine, offset, limit)
      list[#list + 1], offset = entry, offset + length
    end
  end
end

---@param list xperf.Listing
---@param machine xperf.Code
---@param dso xperf.Dso
---@param read_source fun(path: string): xperf.SourceFile?
local function add_source(list, machine, dso, read_source)
  local built, seen = dso.kind == "file" and system.status(dso.path), {}
  for _, entry in ipairs(list) do
    entry.file, entry.line, entry.inlined = machine:source(entry.offset)
    local file = entry.file and read_source(entry.file)
    entry.source = file and file[entry.line] and file[entry.line]:gsub("\t", "  "):match("^%s*(.*%S)")
    if entry.file and not seen[entry.file] then
      seen[entry.file] = true
      local problem = not file and "was not found; say where the sources are with --prefix and --prefix-strip"
        or built and file and file.modified > built.modified and "is newer than " .. dso.name .. ", so it may not match"
      list.notes[#list.notes + 1] = problem and { kind = "source", message = entry.file .. " " .. problem } or nil
    end
  end
end

---Where the code cannot be had, the list holds only the sampled addresses.
---@param sym xperf.Symbol One with a `start`.
---@param sampled integer[] Offsets, in order.
---@param settings {arch: string?, intel_syntax: boolean?, read_source: function?}
---@return xperf.Listing
function listing.of(sym, sampled, settings)
  local machine, dso, list = code.of(sym), sym.dso, { notes = {} }
  local has_bytes, problem = machine:load(settings.arch, settings.intel_syntax)
  if not has_bytes then problem = CURES[dso.kind] or dso.problem or "the recorded binary is not here; see --symfs" end
  if problem then
    list.notes[1] = { kind = "code", message = ("no instructions for %s: %s"):format(dso.name, problem) }
    for i, offset in ipairs(sampled) do list[i] = { offset = offset } end
  else
    disassemble(list, machine, sym.size --[[@as integer]], sampled)
  end
  local is_dumped = has_bytes and dso.kind == "jit" -- its offsets are in the jitdump, and no addresses
  if not is_dumped then
    for _, entry in ipairs(list) do entry.address = machine:address(entry.offset) end
  end
  if settings.read_source then add_source(list, machine, dso, settings.read_source) end
  return list
end

return listing
