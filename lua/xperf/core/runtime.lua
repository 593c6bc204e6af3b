---The engine's requests to runtime modules, as plain Lua values. See runtimes.h and frame_walk.h.
local engine = require("xperf.core.engine")
local ffi = require("ffi")
local C = engine.C

local runtime = {}

runtime.MOST_INSTRUCTIONS, runtime.MOST_REGISTERS = C.XP_WALK_INSTRUCTIONS, C.XP_WALK_REGISTERS
runtime.MOST_EVALUATORS, runtime.LONGEST_READ = C.XP_MOST_EVALUATORS, C.XP_LONGEST_WALK_READ
runtime.LONGEST_HEADER, runtime.MOST_FRAME_VALUES = C.XP_LONGEST_COUNTED_HEADER, C.XP_MOST_FRAME_VALUES

---@param name string An operation or an input, such as "read" or "base".
---@return integer
function runtime.number_of(name)
  return tonumber(C["XP_WALK_" .. name:upper()]) --[[@as integer]]
end

---The program or library that a runtime module is asked to describe. Addresses are those that it was linked at.
---@class xperf.RuntimeBinary
---@field path string As its process sees it.
---@field arch "x86_64"|"aarch64"
---@field package handle any
local Binary = {}
Binary.__index = Binary

---@param binary xperf.RuntimeBinary
---@return any
local function handle_of(binary)
  return binary.handle or error("a binary can be read only while 'describe' and 'walk' run", 3)
end

---Looks a symbol up, among the exported ones and then among any others.
---@param name string
---@return integer? address
---@return integer? size
function Binary:symbol(name)
  local range = engine.new("xp_address_range")
  if not C.xp_runtime_binary_symbol(handle_of(self), name, range) then return nil end
  return tonumber(range.start), tonumber(range["end"] - range.start)
end

---The bytes that the file has at an address.
---@param address integer
---@param size integer
---@return string? bytes
function Binary:bytes(address, size)
  local bytes = C.xp_runtime_binary_bytes(handle_of(self), address, size)
  return bytes ~= nil and ffi.string(bytes, size) or nil
end

---The unsigned number that the file has at an address.
---@param address integer
---@param size? integer 8 bytes by default.
---@return integer? number
function Binary:number(address, size)
  local bytes, number = self:bytes(address, size or 8), 0
  for i = bytes and #bytes or 0, 1, -1 do number = number * 256 + assert(bytes):byte(i) end
  return bytes and number
end

---Searches the file's constants.
---@param text string
---@return integer? address
function Binary:find(text)
  local address = tonumber(C.xp_runtime_binary_find(handle_of(self), text, #text))
  return address ~= 0 and address or nil
end

---@class xperf.CodeQuestion
---@field pid integer
---@field process integer
---@field base integer
---@field round integer
---@field address integer
---@field is_caller boolean
---@field may_tune boolean
---@field values? integer[] If it is about these, and not about the address.

---@param asked any An `xp_code_question`.
---@return xperf.CodeQuestion
local function question_of(asked)
  ---@type table<string, any>
  local question = { pid = asked.pid, is_caller = asked.kind == C.XP_ASKS_OF_CALLER, may_tune = asked.may_tune }
  for _, name in ipairs({ "process", "base", "round", "address" }) do question[name] = tonumber(asked[name]) end
  if asked.kind == C.XP_ASKS_OF_VALUES then
    question.values = {}
    for i = 1, C.XP_MOST_FRAME_VALUES do question.values[i] = tonumber(asked.values[i - 1]) end
  end
  return question
end

runtime.LONGEST_PROCESS_READ = 2 ^ 20
local EPERM, ESRCH = 1, 3
local read_buffer

---@param pid integer
---@param address integer
---@param size integer
---@return string? bytes
---@return "forbidden"|"ended"|nil why
function runtime.read_process(pid, address, size)
  read_buffer = read_buffer or ffi.new("char[?]", runtime.LONGEST_PROCESS_READ)
  if not (size >= 0 and size <= runtime.LONGEST_PROCESS_READ and address >= 0 and address < 2 ^ 53) then return nil end
  local got = tonumber(C.xp_read_process(pid, address, read_buffer, size))
  if got == size then return ffi.string(read_buffer, size) end
  return nil, got == -EPERM and "forbidden" or got == -ESRCH and "ended" or nil
end

---@param pid integer
---@param address integer
---@param byte integer
---@return boolean worked
function runtime.write_process(pid, address, byte) return C.xp_write_process_byte(pid, address, byte) end

---@class xperf.RuntimeRequest
---@field number integer Of the description.
---@field module_path? string
---@field binary? xperf.RuntimeBinary For a request to describe it.
---@field question? xperf.CodeQuestion For a request about generated code.
---@field package handle any
local Request = {}
Request.__index = Request

-- An answer's strings have to outlast the call.
runtime.answered = {}

---@param pointer lightuserdata
---@return xperf.RuntimeRequest
function runtime.request(pointer)
  local handle = ffi.cast("xp_runtime_request *", pointer) --[[@as any]]
  local self = setmetatable({ handle = handle, number = handle.number }, Request)
  if handle.code ~= nil then self.question = question_of(handle.code) end
  if handle.binary ~= nil then
    self.module_path = ffi.string(handle.module_path)
    self.binary = setmetatable({
      handle = handle.binary, path = ffi.string(handle.binary_path), arch = jit.arch == "x64" and "x86_64" or "aarch64",
    }, Binary)
  end
  return self
end

---@return (string|number)[] fields Of the frame that is to be named.
function Request:fields()
  local fields, at, bytes = {}, 0, self.handle.fields
  while at < self.handle.fields_size do
    local item = ffi.cast("const xp_walk_item *", bytes + at) --[[@as any]]
    if item.operation ~= C.XP_WALK_NUMBER then
      fields[#fields + 1] = ffi.string(item + 1, item.size):sub(item.skipped + 1)
    else
      fields[#fields + 1] = tonumber(ffi.cast("const int64_t *", item + 1)[0])
    end
    at = at + 8 + 8 * math.ceil(item.size / 8)
  end
  return fields
end

---@param instructions? table[] The fields of `xp_walk_instruction`. Without them, the module knows generated code.
---@param evaluators integer[][] Each one's address and size.
function Request:describe(instructions, evaluators)
  self.handle.walks, self.handle.knows_generated_code = instructions ~= nil, instructions == nil
  for i, instruction in ipairs(instructions or {}) do
    local made = self.handle.walk.instructions[i - 1]
    made.operation, made.to, made.size = instruction.operation, instruction.to or 0, instruction.size or 0
    made.a, made.b, made.constant = instruction.a, instruction.b, ffi.new("int64_t", instruction.constant)
  end
  for i, range in ipairs(evaluators) do self.handle.evaluators[i - 1] = { range[1], range[1] + range[2] } end
  self.handle.described = true
end

---@param name string
---@param file? string
---@param line? integer
function Request:name(name, file, line)
  runtime.answered.name, runtime.answered.file = name, file
  local frame = self.handle.frame
  frame.name, frame.file, frame.line = name, file, line or 0
end

local code_answer

---@param shape table The fields of `xp_frame_shape`.
---@param frames? xperf.GeneratedFrame[]
---@param pins {address: integer, bytes: string}[]
function Request:answer(shape, frames, pins)
  code_answer = code_answer or engine.new("xp_code_answer")
  runtime.answered.frames = frames
  ffi.fill(code_answer.shape, ffi.sizeof("xp_frame_shape") --[[@as integer]])
  code_answer.shape, code_answer.has_frames = shape, frames ~= nil
  code_answer.frame_count = math.min(frames and #frames or 0, C.XP_MOST_INLINED_FRAMES)
  for i = 1, code_answer.frame_count do
    local frame, made = assert(frames)[i], code_answer.frames[i - 1]
    if type(frame.name) ~= "string" then error("a frame needs a name", 0) end
    made.name, made.file, made.line = frame.name, frame.file, frame.line or 0
  end
  local size = 0
  for i, pin in ipairs(pins) do
    if i > C.XP_MOST_PINS or size + #pin.bytes > C.XP_MOST_PINNED_BYTES then error("an answer pins too much", 0) end
    code_answer.pins[i - 1] = { pin.address, pin.address + #pin.bytes }
    ffi.copy(code_answer.pinned + size, pin.bytes, #pin.bytes)
    size = size + #pin.bytes
  end
  code_answer.pin_count, code_answer.pinned_size = #pins, size
  self.handle.answer = code_answer
end

---@param note string For the user.
function Request:complain(note)
  runtime.answered.note = note
  self.handle.problem = note
end

function Request:close()
  if self.binary then self.binary.handle = nil end
end

return runtime
