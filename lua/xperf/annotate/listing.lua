---A function's instructions, each with its place in the source.
local code = require("xperf.core.code")
local new_table = require("table.new")
local system = require("xperf.core.system")

local listing = {}

local CURES = {
  kernel = "name the kernel's image with --vmlinux",
  jit = "have the runtime write a jitdump, as node --perf-prof does",
  module = "xperf does not disassemble kernel modules",
  bpf = "xperf does not disassemble BPF programs",
}

---A row of the table of instructions.
---@class xperf.Instruction: xperf.Cost
---@field offset integer From the start of the function.
---@field size? integer
---@field sym string
---@field dso string
---@field address? string
---@field instruction? string
---@field bytes? string In hexadecimal.
---@field target? integer The offset that it jumps to, within the function.
---@field file? string
---@field line? integer
---@field inlined? string
---@field source? string

---@class xperf.ListingNote: xperf.Note
---@field topic? string One note on it says what to do about all.

---It outlasts the session's symbols.
---@class xperf.Listing: { [integer]: xperf.Instruction }
---@field notes xperf.ListingNote[]
---@field has_code boolean

---What the instructions of a function share, and the fields that are seldom shown and so made on demand.
---@param sym xperf.Symbol
---@param machine xperf.Code
---@return metatable
local function instruction_type(sym, machine)
  local shared = { sym = sym.name, dso = sym.dso.name, samples = 0, period = 0, overhead = 0 }
  local has_addresses = not (machine.bytes and sym.dso.kind == "jit") -- a jitdump's offsets are none
  return { __index = function(entry, field)
    if field == "address" then return has_addresses and machine:address(entry.offset) or nil end
    if field ~= "bytes" or not entry.size then return shared[field] end
    return ("%02x"):rep(entry.size, " "):format(machine.bytes:byte(entry.offset + 1, entry.offset + entry.size))
  end }
end

---A sampled address begins an instruction, so decoding falls back into step there after data.
---@param list xperf.Listing
---@param machine xperf.Code
---@param sampled integer[]
---@param kind metatable
local function disassemble(list, machine, sampled, kind)
  local offset, count, next_sampled, whole = 0, 0, 1, #machine.bytes
  while offset < whole do
    if offset == sampled[next_sampled] then next_sampled = next_sampled + 1 end
    local size, text, target = machine:decode(offset, math.min(sampled[next_sampled] or whole, whole))
    local entry = setmetatable(new_table(0, 8), kind)
    entry.offset, entry.size = offset, size
    if target then entry.target = target end
    entry.instruction = text or ".byte   " .. entry.bytes
    count, offset = count + 1, offset + size
    list[count] = entry
  end
end

---@param path string
---@param file? xperf.SourceFile
---@param dso xperf.Dso
---@return xperf.ListingNote?
local function source_note(path, file, dso)
  if not file then
    return { kind = "source", topic = "missing",
      message = path .. " was not found; say where the sources are with --prefix and --prefix-strip" }
  end
  local built = dso.kind == "file" and system.status(dso.path)
  return built and file.modified > built.modified
    and { kind = "source", message = ("%s is newer than %s, so it may not match"):format(path, dso.name) } or nil
end

---@param list xperf.Listing
---@param machine xperf.Code
---@param dso xperf.Dso
---@param read_source fun(path: string): xperf.SourceFile?
local function add_source(list, machine, dso, read_source)
  local seen = {}
  for _, entry in ipairs(list) do
    local path, line, inlined = machine:source(entry.offset)
    if path then
      local file = read_source(path)
      entry.file, entry.line = path, line
      if file then entry.source = file[line] end
      if inlined then entry.inlined = inlined end
      if not seen[path] then seen[path], list.notes[#list.notes + 1] = true, source_note(path, file, dso) end
    end
  end
end

---Where the code cannot be had, the list holds only the sampled addresses.
---@param sym xperf.Symbol One with a `start`.
---@param sampled integer[] Offsets, in order.
---@param settings {arch: string?, intel_syntax: boolean?, read_source: function?}
---@return xperf.Listing
function listing.of(sym, sampled, settings)
  local machine, dso = code.of(sym), sym.dso
  local problem = machine:load(settings.arch, settings.intel_syntax)
    or not machine.bytes and (CURES[dso.kind] or dso.problem or "the recorded binary is not here; see --symfs")
  local list, kind = { notes = {}, has_code = not problem }, instruction_type(sym, machine)
  if problem then
    list.notes[1] = { kind = "code", message = ("no instructions for %s: %s"):format(dso.name, problem) }
    for i, offset in ipairs(sampled) do list[i] = setmetatable({ offset = offset }, kind) end
  else
    disassemble(list, machine, sampled, kind)
  end
  if settings.read_source then add_source(list, machine, dso, settings.read_source) end
  return list
end

return listing
