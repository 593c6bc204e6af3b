---A function's machine code and source positions. Offsets count from the start of the function.
local engine = require("xperf.core.engine")
local exact = require("xperf.core.exact")
local ffi = require("ffi")
local C = engine.C

local code = {}

local SETS = { x86_64 = C.XP_X86_64, i386 = C.XP_X86_32, i686 = C.XP_X86_32, aarch64 = C.XP_ARM64, arm64 = C.XP_ARM64 }
local ELF_MACHINES = { [3] = "i386", [62] = "x86_64", [183] = "aarch64" }
local MOST_INLINED = 64

local frames, decoded = engine.new("xp_source_frame[?]", MOST_INLINED), engine.new("xp_instruction")

---@class xperf.Code
---@field package sym xperf.Symbol
---@field package start any Its offset in the object.
---@field package linked any Its address, as the linker has it.
---@field package bytes any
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

---Gets ready for `decode`.
---@param arch? string The recording's.
---@param intel_syntax? boolean
---@return boolean has_bytes
---@return string? problem Why they cannot be decoded.
function Code:load(arch, intel_syntax)
  self.bytes = C.xp_dso_code(self.sym.dso.handle, self.start, self.sym.size)
  if self.bytes == nil then return false end
  arch = elf_machine(self.sym.dso) or arch or jit.arch:gsub("x64", "x86_64")
  if not SETS[arch] then return true, ("xperf disassembles x86 and arm64, not %s"):format(arch) end
  local opened = engine.new("xp_disassembler *[1]")
  local problem = engine.consume(C.xp_disassembler_open(SETS[arch], intel_syntax or false, opened))
  if not problem then self.disassembler = ffi.gc(opened[0], C.xp_disassembler_close) end
  return true, problem
end

---@param offset integer
---@param limit integer Where it has to end at the latest.
---@return string bytes
---@return string? mnemonic Nothing if it cannot be decoded.
---@return string? operands
function Code:decode(offset, limit)
  C.xp_disassemble(self.disassembler, self.bytes + offset, limit - offset, self.linked + offset, decoded)
  return ffi.string(self.bytes + offset, decoded.size), engine.string(decoded.mnemonic), engine.string(decoded.operands)
end

---@param offset integer
---@return string hex
function Code:address(offset)
  return ("0x%x"):format(self.linked + offset)
end

---Where a branch leads.
---@param digits string Its target's address, in hexadecimal.
---@return integer? offset If that is in this function.
---@return string? name Else the place's, if it has one.
function Code:target(digits)
  local address = engine.new("uint64_t", tonumber(digits:sub(1, -9), 16) or 0) * 2 ^ 32 + tonumber(digits:sub(-8), 16)
  local distance, dso = address - self.linked, self.sym.dso
  if distance < self.sym.size then return (tonumber(distance)) --[[@as integer]] end
  -- A jitdump's offsets say nothing of how far apart two functions lay.
  if dso.kind == "jit" then
    local signed = tonumber(ffi.cast("int64_t", distance)) --[[@as integer]]
    return nil, ("%s0x%x"):format(signed < 0 and "-" or "+", math.abs(signed))
  end
  local symbol = C.xp_dso_find_symbol(dso.handle, self.start + distance)
  if symbol == nil then return end
  local inside = tonumber(self.start + distance - symbol.start)
  return nil, ffi.string(C.xp_dso_symbol_name(dso.handle, symbol)) .. (inside > 0 and ("+0x%x"):format(inside) or "")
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
