-- HotSpot 17 to 25, on x86-64. It describes its own structures in tables that it exports for debuggers, and has a
-- record of every piece of code that it generates: the size of its frame, and the methods at each of its calls.
local xperf = require("xperf")

local OLDEST, NEWEST = 17, 25
local WORD = 8
-- From an interpreted frame's frame pointer. While it runs, the bytecode's address is in r13 instead.
local CALLER_SP_SLOT, METHOD_SLOT, BYTECODE_SLOT, BYTECODE_REGISTER = -8, -24, -64, 13
local ENTER, LONGEST_PROLOGUE = "\x55\x48[\x89\x8b][\xe5\xec]", 512 -- push rbp; mov rbp, rsp
local FREE_SEGMENT, HAS_LINE_TABLE = 255, 1
local MOST_ENTRIES, MOST_COUNTERS, MOST_HEAPS, MOST_INLINED = 8192, 800, 8, 128
local MOST_REMEMBERED, MOST_PINNED_TEXT = 16384, 256
local TABLE_SYMBOLS = [[Structs StructEntryArrayStride StructEntryTypeNameOffset StructEntryFieldNameOffset
  StructEntryIsStaticOffset StructEntryOffsetOffset StructEntryAddressOffset
  Types TypeEntryArrayStride TypeEntryTypeNameOffset TypeEntrySizeOffset]]
local CURE = "; start it with -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit"

---What is known of one JVM.
---@class java.Vm
---@field process xperf.RuntimeProcess
---@field at table<string, integer> By "Type.field": its offset, or the address of a static one.
---@field size_of table<string, integer>
---@field version integer
---@field heaps table[]
---@field blobs table<integer, table> By address.
---@field methods table<integer, table> By address.
---@field remembered integer How many of those two.
---@field counters? table<string, table> The addresses of those that tell when something has been freed.
local Vm = {}
Vm.__index = Vm

-- The JVM's tables ----------------------------------------------------------------------------------------------------

---Calls `take` with each entry of a table, and the name of its type.
local function each_entry(process, exported, kind, take)
  local stride = exported[kind .. "EntryArrayStride"]
  for index = 0, MOST_ENTRIES do
    local entry = process:bytes(exported[kind .. "s"] + index * stride, stride)
    local function part(name, size)
      return process.number_in(entry, exported[kind .. "Entry" .. name .. "Offset"], size)
    end
    if part("TypeName") == 0 then return end
    take(process:text(part("TypeName")), part)
  end
end

function Vm:read_tables(symbols)
  local process, exported = self.process, {}
  for name, address in pairs(symbols) do exported[name] = process:number(process.base + address) end
  each_entry(process, exported, "Struct", function(owner, part)
    local name = process:text(part("FieldName"))
    self.at[owner .. "." .. name] = part(part("IsStatic", 4) ~= 0 and "Address" or "Offset")
  end)
  each_entry(process, exported, "Type", function(name, part) self.size_of[name] = part("Size") end)
end

---@return integer
function Vm:offset(field)
  return self.at[field] or error(("this JVM does not describe %s"):format(field), 0)
end

---A field of the object at an address. A static one is at 0.
function Vm:read(object, field, size) return self.process:number(object + self:offset(field), size) end

---A field of an object that has been copied.
function Vm:field(copy, field, size) return self.process.number_in(copy, self:offset(field), size) end

---Methods are freed when their classes are unloaded, and compiled code also by a full or concurrent collection. The JVM
---counts all that among its performance data. If that is turned off, the count of all collections has to do.
function Vm:find_counters()
  local process, data = self.process, self:read(0, "PerfMemory._prologue")
  local unloadings, collections = {}, {}
  local entry = data ~= 0 and data + self:read(data, "PerfDataPrologue.entry_offset", 4)
  for _ = 1, entry and math.min(self:read(data, "PerfDataPrologue.num_entries", 4), MOST_COUNTERS) or 0 do
    local name = process:text(entry + self:read(entry, "PerfDataEntry.name_offset", 4))
    local list = name == "java.cls.unloadedClasses" and unloadings
      or name:find("^sun%.gc%.collector%.[12]%.invocations$") and collections
    if list then table.insert(list, entry + self:read(entry, "PerfDataEntry.data_offset", 4)) end
    entry = entry + self:read(entry, "PerfDataEntry.entry_length", 4)
  end
  if #unloadings == 0 then
    unloadings[1] = self:read(0, "Universe._collectedHeap") + self:offset("CollectedHeap._total_collections")
  end
  table.insert(collections, unloadings[1])
  return { methods = unloadings, code = collections }
end

---Whether any memory of this kind may have been freed, and used again, since the sample.
---@param kind "methods"|"code"
function Vm:has_freed(kind)
  self.counters = self.counters or self:find_counters()
  local process, counters, pins, count = self.process, self.counters[kind], {}, 0
  for _, address in ipairs(counters) do count = count + self:pinned(pins, address, 4) end
  if kind == "methods" then self:pin_all(pins) end
  if counters.count and count ~= counters.count then counters.changed = process:now() end
  counters.count = count
  return counters.changed ~= nil and not process:precedes_sample(counters.changed)
end

---By default the compilers note the method and line only at calls and safepoints, and a loop may have neither. They
---look at this option at the start of each compilation, and it does not change the code that they make.
function Vm:keep_exact_lines()
  local ORIGINS, DEFAULT_ORIGIN = 16, 0
  local flags = self:read(0, "JVMFlag.flags")
  for index = 0, math.min(self:read(0, "JVMFlag.numFlags"), MOST_ENTRIES) - 2 do
    local flag = flags + index * self.size_of.JVMFlag
    if self.process:text(self:read(flag, "JVMFlag._name")) == "DebugNonSafepoints" then
      local setting = self:read(flag, "JVMFlag._addr")
      if self:read(flag, "JVMFlag._flags", 4) % ORIGINS == DEFAULT_ORIGIN and self.process:number(setting, 1) == 0 then
        self.process:tune(setting, 1, "turned on the JVM's DebugNonSafepoints, for exact lines and inlining")
      end
      return
    end
  end
end

---What `make` gave for an address before, if the bytes that it pinned are still there; else what it gives now.
function Vm:remember(known, address, make)
  local found = known[address]
  for _, pin in ipairs(found and found.pins or {}) do
    local ok, bytes = pcall(self.process.bytes, self.process, pin.address, #pin.bytes)
    if not ok or bytes ~= pin.bytes then found = nil break end
  end
  if found then return found end
  found = make(self, address)
  if found then found.seen = self.process:now() end
  known[address], self.remembered = found, self.remembered + 1
  if self.remembered > MOST_REMEMBERED then self.blobs, self.methods, self.remembered = {}, {}, 0 end
  return found
end

---Reads a number, and adds it to a list of pins.
function Vm:pinned(pins, address, size)
  local bytes = self.process:bytes(address, size or WORD)
  pins[#pins + 1] = { address = address, bytes = bytes }
  return self.process.number_in(bytes, 0, size)
end

function Vm:pin_all(pins)
  for _, pin in ipairs(pins) do self.process:pin(pin.address, pin.bytes) end
end

---Gives a function for the next byte of a compressed stream, and one for its next number. Since 20, no byte of a
---number is zero.
function Vm:stream(bytes, position)
  local lowest = self.version >= 20 and 1 or 0
  local function next_byte()
    position = position + 1
    return self.process.number_in(bytes, position - 1, 1)
  end
  return next_byte, function()
    local sum = 0
    for i = 0, 4 do
      local byte = next_byte()
      sum = sum + (byte - lowest) * 64 ^ i
      if byte < 192 then break end
    end
    return sum
  end
end

-- Methods -------------------------------------------------------------------------------------------------------------

function Vm:symbol(address, pins)
  local length_at, text_at = self:offset("Symbol._length"), self:offset("Symbol._body")
  local bytes = self.process:bytes(address + length_at, text_at - length_at + self:read(address, "Symbol._length", 2))
  if pins then pins[#pins + 1] = { address = address + length_at, bytes = bytes:sub(1, MOST_PINNED_TEXT) } end
  return bytes:sub(text_at - length_at + 1)
end

---A hidden class, such as a lambda's, ends in an address that differs from run to run.
local function class_name(internal)
  return (internal:gsub("[+/]0x%x+$", ""):gsub("/", "."))
end

function Vm:read_method(address)
  local pins = {}
  local fixed = self:pinned(pins, address + self:offset("Method._constMethod"))
  local pool = self:pinned(pins, fixed + self:offset("ConstMethod._constants"))
  local class = self:pinned(pins, pool + self:offset("ConstantPool._pool_holder"))
  if self:read(class, "InstanceKlass._constants") == 0 then return nil end
  local constants = pool + self.size_of.ConstantPool
  local name_index = self:pinned(pins, fixed + self:offset("ConstMethod._name_index"), 2)
  local name = self:symbol(self:pinned(pins, constants + WORD * name_index), pins)
  local owner = self:symbol(self:pinned(pins, class + self:offset("Klass._name")), pins)
  if name == "" or owner == "" or (name .. owner):find("%c") then return nil end

  local header = self.process:bytes(fixed, self.size_of.ConstMethod)
  local method = { pins = pins, name = class_name(owner) .. "." .. name, code = fixed + #header }
  method.code_size = self:field(header, "ConstMethod._code_size", 2)
  local file_index = self:read(pool, "ConstantPool._source_file_name_index", 2)
  if file_index ~= 0 then
    local package = owner:gsub("[+/]0x%x+$", ""):match("^.*/") or ""
    method.file = package .. self:symbol(self.process:number(constants + WORD * file_index))
  end
  local flags = self.at["ConstMethod._flags"] or self:offset("ConstMethod._flags._flags")
  if self.process.number_in(header, flags, 1) % 2 == HAS_LINE_TABLE then
    local rest = WORD * self:field(header, "ConstMethod._constMethod_size", 4) - #header - method.code_size
    method.lines = self.process:bytes(method.code + method.code_size, rest)
  end
  return method
end

local function signed(number) return number % 2 == 0 and number / 2 or -(number + 1) / 2 end

---The table has pairs of steps in the bytecode and the line, most of them in one byte, and in no order.
function Vm:line_of(method, index)
  if not method.lines then return nil end
  local next_byte, next_number = self:stream(method.lines, 0)
  local start, line, best_start, best_line = 0, 0, -1, nil
  for byte in next_byte do
    if byte == 0 then break end
    if byte == 255 then
      start = start + signed(next_number())
      line = line + signed(next_number())
    else
      start, line = start + math.floor(byte / 8), line + byte % 8
    end
    if start <= index and start > best_start then best_start, best_line = start, line end
  end
  return best_line
end

function Vm:method(address) return self:remember(self.methods, address, self.read_method) end

---@return xperf.GeneratedFrame
function Vm:frame(method, index)
  return { name = method.name, file = method.file, line = index and self:line_of(method, math.max(index, 0)) }
end

---A frame that is still being built holds something else, so its bytecode has to lie in its method. If only the saved
---one does, the interpreter is on its way into or out of another method.
function Vm:interpreted(address, saved_bytecode, current_bytecode)
  local method = self:method(address)
  if not method or self:has_freed("methods") then return nil end
  self:pin_all(method.pins)
  local current, saved = current_bytecode - method.code, saved_bytecode - method.code
  if current >= 0 and current < method.code_size then return { self:frame(method, current) } end
  if saved >= 0 and saved < method.code_size then return { { name = "[Interpreter]" }, self:frame(method, saved) } end
  return method.code_size == 0 and { self:frame(method) } or nil
end

-- Generated code ------------------------------------------------------------------------------------------------------

function Vm:read_heaps()
  local list, heaps = self:read(0, "CodeCache._heaps"), {}
  for i = 1, math.min(self:read(list, "GrowableArrayBase._len", 4), MOST_HEAPS) do
    local heap = self.process:number(self:read(list, "GrowableArray<int>._data") + WORD * (i - 1))
    local memory = heap + self:offset("CodeHeap._memory")
    heaps[i] = {
      start = self:read(memory, "VirtualSpace._low_boundary"), limit = self:read(memory, "VirtualSpace._high_boundary"),
      map = self:read(heap + self:offset("CodeHeap._segmap"), "VirtualSpace._low_boundary"),
      segment_size = 2 ^ self:read(heap, "CodeHeap._log2_segment_size", 4),
    }
  end
  return heaps
end

---A heap's map has a byte for each segment, which says how far to go back towards the start of its block.
function Vm:block_at(address)
  if #self.heaps == 0 then self.heaps = self:read_heaps() end
  for _, heap in ipairs(self.heaps) do
    if address >= heap.start and address < heap.limit then
      local segment = math.floor((address - heap.start) / heap.segment_size)
      repeat
        local back = self.process:number(heap.map + segment, 1)
        if back == FREE_SEGMENT then return nil end
        segment = segment - back
      until back == 0
      return heap.start + segment * heap.segment_size
    end
  end
end

---Where a compiled method's tables lie. They have moved out of the code's heap, in 23 and 25.
function Vm:find_tables(blob, address, header)
  local function int(field) return self:field(header, field, 4) end
  if self.at["nmethod._immutable_data"] then
    local data = self:field(header, "nmethod._immutable_data")
    blob.places, blob.scopes = data + int("nmethod._scopes_pcs_offset"), data + int("nmethod._scopes_data_offset")
    blob.places_end, blob.scopes_end = blob.scopes, data + int("nmethod._immutable_data_size")
  else
    blob.places = address + int("nmethod._scopes_pcs_offset")
    blob.places_end, blob.scopes_end = address + int("nmethod._dependencies_offset"), blob.places
    blob.scopes = self.at["nmethod._scopes_data_offset"] and address + int("nmethod._scopes_data_offset")
      or self:field(header, "CompiledMethod._scopes_data_begin")
  end
  if self.at["CodeBlob._mutable_data"] then
    blob.metadata = self:field(header, "CodeBlob._mutable_data") + int("CodeBlob._relocation_size")
  elseif self.at["nmethod._immutable_data"] then
    blob.metadata = address + int("CodeBlob._data_offset") + self:field(header, "nmethod._metadata_offset", 2)
  else
    blob.metadata = address + int("nmethod._metadata_offset")
  end
end

function Vm:read_blob(block)
  local pins, address = {}, block + self.size_of.HeapBlock
  if self:pinned(pins, block + self:offset("HeapBlock::Header._used"), 1) == 0 then return nil end
  local name = self.process:text(self:pinned(pins, address + self:offset("CodeBlob._name")))
  local is_method = name == "nmethod" or name == "native nmethod"
  local header = self.process:bytes(address, is_method and self.size_of.nmethod or self.size_of.CodeBlob)
  local blob = { pins = pins, name = name, limit = address + self:field(header, "CodeBlob._size", 4) }
  blob.code = self.at["CodeBlob._code_begin"] and self:field(header, "CodeBlob._code_begin")
    or address + self:field(header, "CodeBlob._code_offset", 4)
  local words = self:field(header, "CodeBlob._frame_size", 4)
  blob.frame_size = words > 0 and words < 2 ^ 31 and WORD * words or nil
  if not is_method then return blob end

  self:pinned(pins, address + self:offset("nmethod._compile_id"), 4)
  blob.method = self:pinned(pins, address + (self.at["CompiledMethod._method"] or self:offset("nmethod._method")))
  blob.stubs = address + self:field(header, "nmethod._stub_offset", 4)
  blob.entry = self.at["nmethod._verified_entry_point"] and self:field(header, "nmethod._verified_entry_point")
    or blob.code + self:field(header, "nmethod._verified_entry_offset", 2)
  if name == "native nmethod" then
    -- It may have a short way out before it builds its frame.
    local enters = self.process:bytes(blob.entry, math.min(LONGEST_PROLOGUE, blob.limit - blob.entry)):find(ENTER)
    blob.entry = blob.entry + (enters or 1) - 1
  end
  self:find_tables(blob, address, header)
  return blob
end

---A place describes the code that leads up to it, so this is the first after an offset that has a scope.
function Vm:scope_after(blob, offset)
  local process, size = self.process, self.size_of.PcDesc
  blob.place_bytes = blob.place_bytes or process:bytes(blob.places, blob.places_end - blob.places)
  local offset_at, scope_at = self:offset("PcDesc._pc_offset"), self:offset("PcDesc._scope_decode_offset")
  for place = 0, #blob.place_bytes - size, size do
    local scope = process.number_in(blob.place_bytes, place + scope_at, 4)
    if scope ~= 0 and process.number_in(blob.place_bytes, place + offset_at, 4) > offset then return scope end
  end
end

---@return xperf.GeneratedFrame[]?
function Vm:inlined_frames(blob, address)
  local LONGEST_SCOPE = 15
  local frames, scope = {}, address < blob.stubs and self:scope_after(blob, address - blob.code) or 0
  while scope ~= 0 and #frames < MOST_INLINED do
    local start = blob.scopes + scope
    local _, next_number = self:stream(self.process:bytes(start, math.min(LONGEST_SCOPE, blob.scopes_end - start)), 0)
    scope = next_number()
    local method = self:method(self.process:number(blob.metadata + WORD * (next_number() - 1)))
    if not method then return nil end
    frames[#frames + 1] = self:frame(method, next_number() - 1)
  end
  if #frames > 0 then return frames end
  local method = self:method(blob.method)
  return method and { self:frame(method) }
end

-- The instructions that build a frame and take it down, and the frame's size when each is about to run.
local POLL = "\x49\x3b[\x67\xa7]" -- cmp rsp, [r15 + ...]
local THROWS = "\x49[\x81\x83]\x7f\x08" -- the same, for an exception that native code has left
local UNFINISHED = {
  { at = "^\x55", size = 8 },                            -- push rbp
  { at = "^\x89\x84\x24..\xff\xff", size = 8 },          -- a write far below the stack, to see that there is room
  { at = "^\x48[\x81\x83]\xec", after = "\x55$", size = 16 }, -- sub rsp
  { at = "^\x48[\x81\x83]\xec", after = ENTER .. "$", size = 16 },
  { at = "^\x48[\x89\x8b][\xe5\xec]", after = "\x55$", size = 16 }, -- mov rbp, rsp
  { at = "^\x5d", size = 16 },                           -- pop rbp
  { at = "^" .. POLL, after = "[\x5d\xc9]$", size = 8 },
  { at = "^\x0f\x87", after = "[\x5d\xc9]" .. POLL .. ".?.?.?.$", size = 8 },
  { at = "^" .. THROWS, after = "\xc9$", size = 8 },
  { at = "^\x0f\x85", after = "\xc9" .. THROWS .. ".?.?.?.?.$", size = 8 },
  { at = "^\xc3", size = 8 },                            -- ret
}

---The frame of code that was interrupted on its way in or out, if it was.
---@return xperf.CodeAnswer?
function Vm:unfinished_frame(blob, address)
  if blob.entry and address <= blob.entry then return { size = WORD } end
  local code = self.process:bytes(address - 16, 24)
  local before, from = code:sub(1, 16), code:sub(17)
  for _, step in ipairs(UNFINISHED) do
    if from:find(step.at) and before:find(step.after or "") then
      return { size = step.size, saves_fp = step.size > WORD }
    end
  end
  -- A method that calls nothing makes room first, and then saves rbp there.
  local is_saving = blob.entry and address - blob.entry < 8 and from:find("^\x48\x89[\x6c\xac]\x24")
  return is_saving and { size = blob.frame_size } or nil
end

---@return xperf.CodeAnswer?
function Vm:compiled_code(blob, address, is_return_address)
  local unfinished = not is_return_address and self:unfinished_frame(blob, address)
  local answer = unfinished or { size = blob.frame_size, saves_fp = true }
  if not blob.frame_size then answer = { size = WORD } end
  if unfinished then
    local method = self:method(blob.method)
    answer.frames = method and { self:frame(method, address - blob.entry < 32 and 0 or nil) }
  else
    answer.frames = self:inlined_frames(blob, is_return_address and address - 1 or address)
  end
  -- No two compilations have the same id, so code that was there before the sample and still is has not changed.
  local is_sure = self.process:precedes_sample(blob.seen) or not self:has_freed("code")
  return answer.frames and is_sure and answer or nil
end

---@return xperf.CodeAnswer
function Vm:stub_code(blob, address, is_return_address)
  if is_return_address and address == self:read(0, "StubRoutines._call_stub_return_address") then
    return { frames = {} }
  end
  local answer
  if blob.name == "Interpreter" then
    local current = is_return_address and { slot = BYTECODE_SLOT } or { register = BYTECODE_REGISTER }
    answer = { caller_sp_at = CALLER_SP_SLOT, values = { { slot = METHOD_SLOT }, { slot = BYTECODE_SLOT }, current } }
  elseif blob.name == "vtable chunks" or blob.name == "InlineCacheBuffer" or blob.name:find("adapters") then
    answer = { size = WORD }
  else
    answer = not is_return_address and self:unfinished_frame(blob, address)
      or { size = blob.frame_size, saves_fp = true }
  end
  if not answer.size and not answer.values then
    -- The barrier at a method's entry pushes -1 before it builds its frame.
    local start = math.max(blob.code, address - LONGEST_PROLOGUE)
    local pushed = self.process:bytes(start, address - start):match("^.*(..)" .. ENTER)
    answer.return_at = pushed == "\x6a\xff" and 2 * WORD or nil
  end
  answer.frames = { { name = ("[%s]"):format(blob.name) } }
  return answer
end

---@return xperf.CodeAnswer?
function Vm:code_at(address, is_return_address)
  local block = self:block_at(address)
  local blob = block and self:remember(self.blobs, block, self.read_blob)
  if not blob or address < blob.code or address >= blob.limit then return nil end
  self:pin_all(blob.pins)
  return (blob.method and self.compiled_code or self.stub_code)(self, blob, address, is_return_address)
end

return xperf.runtime {
  about = ("Java on HotSpot %d to %d"):format(OLDEST, NEWEST),
  exports = "gHotSpotVMStructs",
  describe = function(binary)
    if binary.arch ~= "x86_64" then return nil, "runtimes/java.lua knows HotSpot only on x86-64" .. CURE end
    local symbols = {}
    for name in TABLE_SYMBOLS:gmatch("%S+") do
      symbols[name] = binary:symbol("gHotSpotVM" .. name)
      if not symbols[name] then return nil, "runtimes/java.lua does not know this JVM" .. CURE end
    end
    return {
      generated = function(process)
        local vm = setmetatable({ process = process, at = {}, size_of = {}, heaps = {} }, Vm)
        vm.blobs, vm.methods, vm.remembered = {}, {}, 0
        vm:read_tables(symbols)
        vm.version = vm:read(0, "Abstract_VM_Version._vm_major_version", 4)
        if vm.version < OLDEST or vm.version > NEWEST then
          return nil, ("runtimes/java.lua does not know Java %d"):format(vm.version) .. CURE
        end
        if process.may_tune then vm:keep_exact_lines() end
        return {
          at = function(...) return vm:code_at(...) end,
          interpreted = function(...) return vm:interpreted(...) end,
        }
      end,
    }
  end,
}
