---Asks a runtime module about generated code, and gives it the process's memory to find the answer in.
local core = require("xperf.core.runtime")

local generated = {}

---What a description's `generated` gives for one process. Either function gives nothing if it does not know.
---@class xperf.GeneratedCode
---@field at fun(address: integer, is_return_address: boolean): xperf.CodeAnswer?
---@field interpreted? fun(...: integer): xperf.GeneratedFrame[]? From the values that an answer's `values` had.

---The frame that the code at some address has, and what runs in it.
---@class xperf.CodeAnswer
---@field size? integer From the stack pointer to past the return address. Without it the frame pointer is followed.
---@field saves_fp? boolean With `size`: the caller's frame pointer lies just below the return address.
---@field caller_sp_at? integer Without: the caller's stack pointer is kept at this offset from the frame pointer.
---@field return_at? integer Without: the return address is at this one, and not at 8.
---@field frames? xperf.GeneratedFrame[] Innermost first. An empty list hides the frame.
---@field values? ({slot: integer}|{register: integer})[] For `interpreted`: offsets from the frame pointer, registers.

---@class xperf.GeneratedFrame
---@field name string
---@field file? string
---@field line? integer

---A process that runs the runtime. It is not stopped, and is read some milliseconds after the sample. A read that
---fails ends the answer, as if the module had given nothing.
---@class xperf.RuntimeProcess
---@field base integer How far the runtime's binary lies from its link addresses.
---@field may_tune boolean `record` started it, and was not given `--no-tune-runtimes`.
---@field package request xperf.RuntimeRequest
---@field package pid integer
---@field package round integer
---@field package pins table[]
---@field package code? xperf.GeneratedCode
---@field package is_refused? boolean
local Process = {}
Process.__index = Process

local MOST_PROCESSES, MOST_READS, MOST_FIRST_READS = 256, 4096, 65536
-- A sample waits for a round, and was taken during the one before.
local ROUNDS_SINCE_SAMPLE = 2
local LARGEST_FRAME, LONGEST_TEXT, PAGE = 2 ^ 26, 256, 4096

local UNREADABLE, FORBIDDEN = {}, {}
local reads_left = 0
---@type table<integer, xperf.RuntimeProcess>, integer
local processes, process_count = {}, 0

---Up to 1 MiB of its memory.
---@param address integer
---@param size integer
---@return string
function Process:bytes(address, size)
  reads_left = reads_left - 1
  if reads_left < 0 then error(UNREADABLE) end
  local bytes, why = core.read_process(self.pid, address, size)
  return bytes or error(why == "forbidden" and FORBIDDEN or UNREADABLE)
end

---The unsigned number that lies in some bytes at an offset, from 0.
---@param bytes string
---@param offset integer
---@param size? integer 8 by default.
---@return integer
function Process.number_in(bytes, offset, size)
  size = size or 8
  if offset < 0 or offset + size > #bytes then error(UNREADABLE) end
  local number = 0
  for i = offset + size, offset + 1, -1 do number = number * 256 + bytes:byte(i) end
  return number
end

---The unsigned number at an address.
---@param address integer
---@param size? integer 8 bytes by default.
---@return integer
function Process:number(address, size)
  return self.number_in(self:bytes(address, size or 8), 0, size)
end

---The C string at an address, or its first 256 bytes.
---@param address integer
---@return string
function Process:text(address)
  local text = self:bytes(address, math.min(LONGEST_TEXT, PAGE - address % PAGE))
  if not text:find("%z") then text = self:bytes(address, LONGEST_TEXT) end
  return (text:match("^%Z*"))
end

---Makes the answer hold only while the memory at an address has these bytes. It takes 16 pins, of 2 KiB in all.
---@param address integer
---@param bytes string
function Process:pin(address, bytes)
  table.insert(self.pins, { address = address, bytes = bytes })
end

---Changes one of the runtime's settings, if `may_tune`. It must be one that can change while the runtime runs.
---@param address integer
---@param byte integer
---@param what string For the note, such as "set the option X".
function Process:tune(address, byte, what)
  if self.may_tune and core.write_process(self.pid, address, byte) then
    self.request:complain(("xperf %s; --no-tune-runtimes leaves it as it is"):format(what))
  end
end

---The present moment, for `precedes_sample`.
---@return integer
function Process:now() return self.round end

---Whether a moment is sure to have come before the sample that is being asked about.
---@param moment integer
---@return boolean
function Process:precedes_sample(moment) return moment < self.round - ROUNDS_SINCE_SAMPLE end

---@param question xperf.CodeQuestion
---@return xperf.RuntimeProcess
local function process_of(question)
  if not processes[question.process] then
    if process_count == MOST_PROCESSES then processes, process_count = {}, 0 end
    processes[question.process] = setmetatable({ pid = question.pid, base = question.base }, Process)
    process_count = process_count + 1
  end
  local process = processes[question.process]
  process.round, process.may_tune, process.pins = question.round, question.may_tune, {}
  return process
end

---@param answer xperf.CodeAnswer
---@return table shape
local function shape_of(answer)
  local values = {}
  for i, value in ipairs(answer.values or {}) do
    values[i] = { number = value.register or value.slot, is_register = value.register ~= nil }
  end
  if #values > core.MOST_FRAME_VALUES then error("an answer has too many values", 0) end
  if answer.size and (answer.size < 8 or answer.size > LARGEST_FRAME) then error(UNREADABLE) end
  return {
    size = answer.size or 0, saves_fp = answer.saves_fp or false, caller_sp_at = answer.caller_sp_at or 0,
    return_at = answer.return_at or 0, value_count = #values, values = values,
  }
end

---@param request xperf.RuntimeRequest
---@param process xperf.RuntimeProcess
---@param open function
local function ask(request, process, open)
  local question = assert(request.question)
  if not process.code then
    reads_left = MOST_FIRST_READS
    local code, reason = open(process)
    process.code, process.is_refused = code, not code
    if not code then return reason and request:complain("generated code has no names: " .. reason) end
  end
  reads_left = MOST_READS
  if question.values then
    local frames = process.code.interpreted(unpack(question.values))
    return frames and request:answer({}, frames, process.pins)
  end
  local answer = process.code.at(question.address, question.is_caller)
  return answer and request:answer(shape_of(answer), answer.frames, process.pins)
end

---@param request xperf.RuntimeRequest
---@param open function The description's `generated`.
function generated.answer(request, open)
  local process = process_of(assert(request.question))
  process.request = request
  if not process.is_refused then
    local ok, problem = pcall(ask, request, process, open)
    if problem == FORBIDDEN then
      process.is_refused = true
      request:complain("generated code has no names, since its process's memory may not be read; use sudo")
    elseif not ok and problem ~= UNREADABLE then
      process.is_refused = not process.code
      error(problem, 0)
    end
  end
  -- Frame pointers may still lead through the code.
  if process.is_refused then request:answer({}, nil, {}) end
end

return generated
