---A program, a library or the kernel, as setting a probe needs to know it. See probed_file.h.
local engine = require("xperf.core.engine")
local ffi = require("ffi")
local C = engine.C

local probed_file = {}

local MACHINES = { [3] = "i386", [62] = "x86_64", [183] = "aarch64" }
local INSTRUCTION_SETS = { i386 = C.XP_X86_32, x86_64 = C.XP_X86_64, aarch64 = C.XP_ARM64 }
local FRAME_STATES = { [C.XP_FRAME_EMPTY] = "empty", [C.XP_FRAME_IN_USE] = "in use" }
local TYPE_KINDS = { [0] = "void", "integer", "float", "pointer", "struct", "array" }
local MOST_NAMESAKES = 64

---@class xperf.ProbedFile
---@field path string
---@field machine? "i386"|"x86_64"|"aarch64"
---@field has_go boolean
---@field search_path? string Its DT_RUNPATH or DT_RPATH.
---@field package handle any
---@field package dso any
---@field package disassembler any
local File = {}
File.__index = File

---@param value any A 64-bit integer that is known to be small.
---@return integer
local function small(value)
  return tonumber(value) --[[@as integer]]
end

---@param path string
---@return xperf.ProbedFile? file
---@return string? problem
function probed_file.open(path)
  local handle, facts = engine.new("xp_probed_file *[1]"), engine.new("xp_file_facts")
  local problem = engine.consume(C.xp_probed_file_open(path, handle, facts))
  if problem then return nil, problem end
  return setmetatable({
    handle = ffi.gc(handle[0], C.xp_probed_file_close), path = path, dso = facts.dso,
    machine = MACHINES[facts.machine], has_go = facts.has_go, search_path = engine.string(facts.search_path),
  }, File), nil
end

---@return xperf.ProbedFile
function probed_file.kernel()
  local handle = engine.new("xp_probed_file *[1]")
  engine.check(C.xp_probed_kernel_open(handle))
  return setmetatable({ handle = ffi.gc(handle[0], C.xp_probed_file_close), path = "the kernel" }, File)
end

---@class xperf.NamedFunction
---@field offset integer
---@field raw_name string
---@field signature string
---@field source_file? string
---@field indirect boolean It only chooses the code that will run under its name.

---@param name string Raw or demangled.
---@return xperf.NamedFunction[] functions Those that answer to it best.
function File:functions_named(name)
  local found, functions = engine.new("xp_named_function[?]", MOST_NAMESAKES), {}
  for i = 1, math.min(small(C.xp_find_functions(self.handle, name, found, MOST_NAMESAKES)), MOST_NAMESAKES) do
    local one = found[i - 1]
    functions[i] = {
      offset = small(one.offset), raw_name = ffi.string(one.raw_name), source_file = engine.string(one.source_file),
      signature = ffi.string(C.xp_function_signature(self.handle, one.raw_name)), indirect = one.indirect,
    }
  end
  return functions
end

---@param self xperf.ProbedFile
---@param text_at fun(handle: any, index: integer): any
---@return string[]
local function all_texts(self, text_at)
  local texts = {}
  repeat
    local text = engine.string(text_at(self.handle, #texts))
    texts[#texts + 1] = text
  until not text
  return texts
end

---@return string[] names Demangled, of all its symbols.
function File:names() return all_texts(self, C.xp_function_name) end

---@return string[] names Such as "libc.so.6".
function File:needed_libraries() return all_texts(self, C.xp_needed_library) end

---@class xperf.ProbedFunction
---@field file xperf.ProbedFile
---@field raw_name string
---@field start integer
---@field stop integer The offset after its last byte.

---@param offset integer
---@return xperf.ProbedFunction?
function File:function_at(offset)
  local symbol = C.xp_dso_find_symbol(self.dso, offset)
  if symbol == nil then symbol = C.xp_dso_find_bounds(self.dso, offset) end
  if symbol == nil then return nil end
  return {
    file = self, raw_name = ffi.string(symbol.raw_name), start = small(symbol.start), stop = small(symbol["end"]),
  }
end

---@param offset integer
---@return integer address As the linker has it.
function File:address_of(offset) return small(C.xp_dso_link_address(self.dso, offset)) end

---@param address integer
---@return integer offset
function File:offset_of(address) return small(C.xp_offset_of_address(self.handle, address)) end

---@param slot integer The address of a slot of the global offset table.
---@return string|integer|nil contents A function's name, or its offset.
function File:slot_contents(slot)
  local address = engine.new("uint64_t[1]")
  local name = engine.string(C.xp_slot_contents(self.handle, slot, address))
  return name or address[0] ~= 0 and self:offset_of(address[0]) or nil
end

---@param offset integer
---@param size integer
---@return string?
function File:bytes(offset, size)
  local bytes = C.xp_dso_code(self.dso, offset, size)
  return bytes ~= nil and ffi.string(bytes, size) or nil
end

---@param offset integer
---@return "empty"|"in use"|nil state Of the function's stack frame before that instruction, if it is known.
function File:frame_at(offset) return FRAME_STATES[small(C.xp_frame_at(self.handle, offset))] end

---@class xperf.DecodedInstruction
---@field offset integer
---@field bytes string
---@field text? string In AT&T's syntax on x86. Nothing if the disassembler does not know it.
---@field target? integer The offset that a direct jump or call leads to.

---@param start integer
---@param stop integer
---@return xperf.DecodedInstruction[]
function File:instructions(start, stop)
  if not self.disassembler then
    local opened = engine.new("xp_disassembler *[1]")
    engine.check(C.xp_disassembler_open(INSTRUCTION_SETS[self.machine], false, opened))
    self.disassembler = ffi.gc(opened[0], C.xp_disassembler_close)
  end
  local bytes, decoded, instructions = self:bytes(start, stop - start) or "", engine.new("xp_instruction"), {}
  local address, at = self:address_of(start), 0
  while at < #bytes do
    C.xp_disassemble(self.disassembler, ffi.cast("const uint8_t *", bytes) + at, #bytes - at, address + at, decoded)
    instructions[#instructions + 1] = {
      offset = start + at, bytes = bytes:sub(at + 1, at + decoded.size), text = engine.string(decoded.text),
      target = decoded.target_at > 0 and self:offset_of(decoded.target) or nil,
    }
    at = at + decoded.size
  end
  return instructions
end

---@class xperf.UsdtNote
---@field provider string
---@field name string
---@field arguments string
---@field offset integer
---@field semaphore? integer

---@return xperf.UsdtNote[]
function File:usdt_notes()
  local count, notes = engine.new("size_t[1]"), {}
  local found = C.xp_usdt_notes(self.handle, count)
  for i = 1, small(count[0]) do
    local note = found[i - 1]
    notes[i] = {
      provider = ffi.string(note.provider), name = ffi.string(note.name), arguments = ffi.string(note.arguments),
      offset = small(note.offset), semaphore = note.semaphore ~= 0 and small(note.semaphore) or nil,
    }
  end
  return notes
end

---@class xperf.DebugType
---@field kind "void"|"integer"|"float"|"pointer"|"struct"|"array"
---@field name? string
---@field size integer
---@field is_signed? boolean
---@field is_character? boolean
---@field has_destructor? boolean
---@field has_variants? boolean It is an enum of Rust's that holds data.
---@field target? fun(): xperf.DebugType Of a pointer or an array.
---@field members? fun(): xperf.DebugMember[]

---A struct's member, or a function's parameter.
---@class xperf.DebugMember
---@field name? string
---@field type xperf.DebugType
---@field bit_offset integer
---@field bit_size? integer
---@field is_result boolean
---@field has_location boolean
---@field location {atom: integer, number: integer}[] Where DWARF has it at the function's entry.

---@param self xperf.ProbedFile
---@param listed any
---@param count any
---@return xperf.DebugMember[]
local function members_of(self, listed, count)
  local members = {}
  for i = 1, small(count[0]) do
    local member, location = listed[i - 1], {}
    for j = 1, member.op_count do
      location[j] = { atom = member.ops[j - 1].atom, number = small(member.ops[j - 1].number) }
    end
    members[i] = {
      name = engine.string(member.name), type = self:type(member.type), bit_offset = small(member.bit_offset),
      bit_size = member.bit_size > 0 and member.bit_size or nil, is_result = member.is_result,
      has_location = member.has_location, location = location,
    }
  end
  return members
end

---@param id integer
---@return xperf.DebugType
function File:type(id)
  local described = C.xp_describe_type(self.handle, id)
  local target = described.target
  return {
    kind = TYPE_KINDS[small(described.kind)], name = engine.string(described.name), size = small(described.size),
    is_signed = described.is_signed, is_character = described.is_character,
    has_destructor = described.has_destructor, has_variants = described.has_variants,
    target = function() return self:type(target) end,
    members = function()
      local count = engine.new("size_t[1]")
      return members_of(self, C.xp_members_of(self.handle, id, count), count)
    end,
  }
end

---@class xperf.Signature
---@field parameters xperf.DebugMember[]
---@field result xperf.DebugType
---@field is_rust boolean
---@field is_external boolean
---@field is_irregular boolean The compiler has changed how it is called.

---@param where integer|string A function's offset, or a kernel function's name.
---@return xperf.Signature? signature Nothing without debug info.
function File:signature(where)
  local signature, count = engine.new("xp_signature"), engine.new("size_t[1]")
  local read = type(where) == "string" and C.xp_kernel_parameters or C.xp_parameters_at
  local listed = read(self.handle, where, signature, count)
  if listed == nil then return nil end
  return {
    parameters = members_of(self, listed, count), result = self:type(signature.result), is_rust = signature.is_rust,
    is_external = signature.is_external, is_irregular = signature.is_irregular,
  }
end

---@param name string
---@return xperf.DebugType
function File:kernel_struct(name) return self:type(C.xp_kernel_struct(self.handle, name)) end

return probed_file
