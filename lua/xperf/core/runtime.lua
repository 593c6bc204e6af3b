---The engine's requests to runtime modules, as plain Lua values. See runtimes.h and frame_walk.h.
local engine = require("xperf.core.engine")
local ffi = require("ffi")
local C = engine.C

local runtime = {}

runtime.MOST_INSTRUCTIONS, runtime.MOST_REGISTERS = C.XP_WALK_INSTRUCTIONS, C.XP_WALK_REGISTERS
runtime.MOST_EVALUATORS, runtime.LONGEST_READ = C.XP_MOST_EVALUATORS, C.XP_LONGEST_WALK_READ
runtime.LONGEST_HEADER = C.XP_LONGEST_COUNTED_HEADER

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

---@class xperf.RuntimeRequest
---@field number integer Of the description.
---@field module_path? string
---@field binary? xperf.RuntimeBinary For a request to describe it.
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

---@param instructions table[] The fields of `xp_walk_instruction`.
---@param evaluators integer[][] Each one's address and size.
function Request:describe(instructions, evaluators)
  for i, instruction in ipairs(instructions) do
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
  self.handle.name, self.handle.file, self.handle.line = name, file, line or 0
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
