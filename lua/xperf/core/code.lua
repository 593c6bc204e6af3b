---A function's machine code and source positions. Offsets count from the start of the function.
---`bytes` and `address` outlast the session's symbols.
local engine = require("xperf.core.engine")
local exact = require("xperf.core.exact")
local ffi = require("ffi")
local C = engine.C

local code = {}

local SETS = { x86_64 = C.XP_X86_64, i386 = C.XP_X86_32, i686 = C.XP_X86_32, aarch64 = C.XP_ARM64, arm64 = C.XP_ARM64 }
local ELF_MACHINES = { [3] = "i386", [62] = "x86_64", [183] = "aarch64" }
local MOST_INLINED = 64

-- One for each instruction set and syntax, since opening one costs more than most functions do.
local disassemblers = {}
local frames, decoded = engine.new("xp_source_frame[?]", MOST_INLINED), engine.new("xp_instruction")

---@class xperf.Code
---@field package sym xperf.Symbol
---@field package start any Its offset in the object.
---@field package linked any Its address, as the linker has it.
---@field bytes? string
---@field package pointer any To those bytes.
---@field package disassembler any
local Code = {}
Code.__index = Code

---@param sym xperf.Symbol One with a `start`.
---@return xperf.Code
function code.of(sym)
  local start = engine.new("uint64_t", exact.bits(sym.start))
  return setmetatable({ sym = sym, start = start, linked = C.xp_dso_link_address(sym.dso.handle, start) }, Code)
end

---A program need not be for the machine that ran it.
---@param dso xperf.Dso
---@return string?
local function elf_machine(dso)
  local header = (dso.kind == "file" or dso.kind == "vdso") and C.xp_dso_code(dso.handle, 0, 20) or nil
  if header == nil then return nil end
  local number = header[18] + 256 * header[19]
  return ELF_MACHINES[number] or "ELF machine " .. number
end

---@param set any
---@param intel_syntax boolean
---@return any? disassembler
---@return string? problem
local function disassembler_of(set, intel_syntax)
  local key = ("%d %s"):format(set, intel_syntax)
  if not disassemblers[key] then
    local opened = engine.new("xp_disassembler *[1]")
    local problem = engine.consume(C.xp_disassembler_open(set, intel_syntax, opened))
    if problem then return nil, problem end
    disassemblers[key] = ffi.gc(opened[0], C.xp_disassembler_close)
  end
  return disassemblers[key]
end

---Sets `bytes`, if they are to be had, and gets ready for `decode`.
---@param arch? string The recording's.
---@param intel_syntax? boolean
---@return string? problem Why they cannot be decoded.
function Code:load(arch, intel_syntax)
  self.pointer = C.xp_dso_code(self.sym.dso.handle, self.start, self.sym.size)
  if self.pointer == nil then return nil end
  self.bytes = ffi.string(self.pointer, self.sym.size)
  arch = elf_machine(self.sym.dso) or arch or jit.arch:gsub("x64", "x86_64")
  if not SETS[arch] then return ("xperf disassembles x86 and arm64, not %s"):format(arch) end
  local problem
  self.disassembler, problem = disassembler_of(SETS[arch], intel_syntax or false)
  return problem
end

---What to call a place outside the function.
---@private
---@param distance any From its start, as a `uint64_t`.
---@return string?
function Code:name_at(distance)
  local dso = self.sym.dso
  -- A jitdump's offsets say nothing of how far apart two functions lay.
  if dso.kind == "jit" then
    local signed = tonumber(ffi.cast("int64_t", distance)) --[[@as integer]]
    return ("%s0x%x"):format(signed < 0 and "-" or "+", math.abs(signed))
  end
  local symbol = C.xp_dso_find_symbol(dso.handle, self.start + distance)
  if symbol == nil then return nil end
  local inside = tonumber(self.start + distance - symbol.start)
  return ffi.string(C.xp_dso_symbol_name(dso.handle, symbol)) .. (inside > 0 and ("+0x%x"):format(inside) or "")
end

---@param offset integer
---@param limit integer Where it has to end at the latest.
---@return integer size
---@return string? text Nothing if it cannot be decoded.
---@return integer? target The offset that it jumps to, if that is in this function.
function Code:decode(offset, limit)
  C.xp_disassemble(self.disassembler, self.pointer + offset, limit - offset, self.linked + offset, decoded)
  if decoded.target_at == 0 then return decoded.size, engine.string(decoded.text) end
  local distance = decoded.target - self.linked
  local target = distance < self.sym.size and tonumber(distance) or nil --[[@as integer?]]
  local name = target and ("+0x%x"):format(target) or self:name_at(distance)
  return decoded.size, name and ffi.string(decoded.text, decoded.target_at) .. name or ffi.string(decoded.text), target
end

---@param offset integer
---@return string hex
function Code:address(offset)
  return ("0x%x"):format(self.linked + offset)
end

---@param offset integer
---@return string? file
---@return integer? line
---@return string? inlined The function, if it was inlined here.
function Code:source(offset)
  local count = C.xp_dso_find_source(self.sym.dso.handle, self.start + offset, frames, MOST_INLINED)
  if count == 0 or frames[0].file == nil then return end
  return ffi.string(frames[0].file), frames[0].line, count > 1 and engine.string(frames[0]["function"]) or nil
end

return code
