---A function's machine code and source positions. Offsets count from the start of the function.
---`bytes` and `address` outlast the session's symbols.
local engine = require("xperf.core.engine")
local exact = require("xperf.core.exact")
local ffi = require("ffi")
local new_table = require("table.new")
local C = engine.C

local code = {}

local SETS = { x86_64 = C.XP_X86_64, i386 = C.XP_X86_32, i686 = C.XP_X86_32, aarch64 = C.XP_ARM64, arm64 = C.XP_ARM64 }
local ELF_MACHINES = { [3] = "i386", [62] = "x86_64", [183] = "aarch64" }

-- One for each instruction set and syntax, since opening one costs more than most functions do.
local disassemblers = {}
local listing = ffi.gc(engine.new("xp_listing"), C.xp_listing_deinit) --[[@as any]]
local request = engine.new("xp_listing_request")

---@class xperf.Code
---@field package dso xperf.Dso
---@field package size integer
---@field package start any Its offset in the object.
---@field package linked any Its address, as the linker has it.
---@field bytes? string
---@field package disassembler any
local Code = {}
Code.__index = Code

---@param sym xperf.Symbol One with a `start`.
---@return xperf.Code
function code.of(sym)
  local dso, start = sym.dso, engine.new("uint64_t", exact.bits(sym.start))
  return setmetatable(
    { dso = dso, size = sym.size, start = start, linked = C.xp_dso_link_address(dso.handle, start) }, Code)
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

---Sets `bytes`, if they are to be had, and gets ready for `instructions`.
---@param arch? string The recording's.
---@param intel_syntax? boolean
---@return string? problem Why they cannot be decoded.
function Code:load(arch, intel_syntax)
  local mapped = C.xp_dso_code(self.dso.handle, self.start, self.size)
  if mapped == nil then return nil end
  self.bytes = ffi.string(mapped, self.size)
  arch = elf_machine(self.dso) or arch or jit.arch:gsub("x64", "x86_64")
  if not SETS[arch] then return ("xperf disassembles x86 and arm64, not %s"):format(arch) end
  local problem
  self.disassembler, problem = disassembler_of(SETS[arch], intel_syntax or false)
  return problem
end

---A function's instructions, as an array for each field.
---@class xperf.Instructions
---@field count integer
---@field offset integer[]
---@field text string[]
---@field target table<integer, integer> The offset that it jumps to, within the function.
---@field file table<integer, string>
---@field line table<integer, integer>
---@field inlined table<integer, string> The function, if it was inlined here.

---Neighbouring instructions mostly have the same pointer.
---@param count integer
---@param field "file"|"inlined"
---@return table<integer, string>
local function names_in(count, field)
  local names, items, name = {}, listing.items, nil
  for i = 1, count do
    local pointer = items[i - 1][field]
    if pointer ~= nil then
      if not name or pointer ~= items[i - 2][field] then name = ffi.string(pointer) end
      names[i] = name
    end
  end
  return names
end

---Unless `load` went well, there are only the sampled offsets.
---@param sampled integer[] Offsets, in order.
---@param with_source boolean
---@return xperf.Instructions
function Code:instructions(sampled, with_source)
  local offsets = engine.new("uint64_t[?]", #sampled)
  for i = 1, #sampled do offsets[i - 1] = sampled[i] end
  request.dso, request.start, request.size, request.code = self.dso.handle, self.start, self.size, self.bytes
  request.disassembler, request.with_source = self.disassembler, with_source
  request.sampled, request.sampled_count = offsets, #sampled
  C.xp_listing_read(listing, request)
  local count, items, texts = tonumber(listing.count) --[[@as integer]], listing.items, listing.texts.bytes
  local offset, text, target, line = new_table(count, 0), new_table(count, 0), {}, {}
  for i = 1, count do
    local item = items[i - 1]
    offset[i] = tonumber(item.offset)
    if item.size > 0 then text[i] = ffi.string(texts + item.text_at, item.text_size) end
    if item.target >= 0 then target[i] = tonumber(item.target) end
    if item.file ~= nil then line[i] = item.line end
  end
  return {
    count = count, offset = offset, text = text, target = target, line = line,
    file = names_in(count, "file"), inlined = names_in(count, "inlined"),
  }
end

---@param offset integer
---@return string hex
function Code:address(offset)
  return ("0x%x"):format(self.linked + offset)
end

---Whether a function has a symbol with this raw name, or this name but for something in brackets after either.
---@param session xperf.Session
---@param id integer The function's.
---@param name? string Without one, any symbol will do.
---@return boolean
function code.may_be_named(session, id, name)
  local found = C.xp_session_function(session.handle, id)
  return found.symbol ~= nil and (not name or C.xp_symbol_may_be_named(found.dso, found.symbol, name))
end

---Lets an unread session mix up the functions that cannot be meant by a name.
---@param session xperf.Session
---@param name string
function code.merge_others(session, name)
  C.xp_session_merge_others(session.handle, name)
end

return code
