---Compiles a runtime module's `walk`. That function is called once, with stand-ins for the numbers that a sample will
---have. What it does with them is written down as instructions, which the engine then runs at every sample.
local core = require("xperf.core.runtime")

local walk = {}

---A number that is known only when a sample is taken. It has 64 bits, and takes `+`, `-` and `*`.
---@class xperf.WalkValue
---@field package walk xperf.Walk
---@field package register integer
---@field package constant integer It is the register plus this.
---@field package is_variable? boolean
local Value = {}
Value.__index = Value

---@alias xperf.WalkNumber xperf.WalkValue|integer

---What a runtime module's `walk` is given.
---@class xperf.Walk
---@field thread_pointer xperf.WalkValue The thread's register for its own data: `fs` or `tpidr_el0`.
---@field stack_pointer xperf.WalkValue
---@field frame_pointer xperf.WalkValue That register, whatever it is being used for. It may also be 0.
---@field remembered xperf.WalkValue A variable that keeps its value for the thread's next sample. It may also be 0.
---@field package binary xperf.RuntimeBinary
---@field package instructions table[]
---@field package registers integer
---@field package exits table[][] The jumps out of each loop that is open.
local Walk = {}
Walk.__index = Walk

-- Each comparison as the jump that is taken when it does not hold, and whether that swaps its sides.
local UNLESS = {
  ["=="] = { "if_unequal" }, ["~="] = { "if_equal" }, ["<"] = { "if_not_below" }, [">="] = { "if_below" },
  [">"] = { "if_not_below", swapped = true }, ["<="] = { "if_below", swapped = true },
}
local READ_SIZES = { [1] = true, [2] = true, [4] = true, [8] = true }

---@param owner xperf.Walk
---@param register integer
---@param constant? integer
---@return xperf.WalkValue
local function new_value(owner, register, constant)
  return setmetatable({ walk = owner, register = register, constant = constant or 0 }, Value)
end

---@param self xperf.Walk
---@param given any
---@return xperf.WalkValue
local function value_of(self, given)
  if getmetatable(given) == Value then return given end
  if type(given) ~= "number" or given % 1 ~= 0 then
    error(("a walk works on whole numbers and on its own values, not on %s"):format(tostring(given)), 0)
  end
  return new_value(self, 0, given)
end

---@param self xperf.Walk
---@param count? integer For that many in a row.
---@return integer
local function new_register(self, count)
  local first = self.registers
  self.registers = first + (count or 1)
  if self.registers > core.MOST_REGISTERS then error("the walk has too many values", 0) end
  return first
end

---Adds an instruction. Only its second operand can have a constant, so the first may take one more.
---@param self xperf.Walk
---@param operation string
---@param a xperf.WalkNumber
---@param b xperf.WalkNumber
---@param to? integer
---@return table instruction
local function add(self, operation, a, b, to)
  local first, second = value_of(self, a), value_of(self, b)
  if first.constant ~= 0 then first = new_value(self, add(self, "add", 0, first, new_register(self)).to) end
  -- The last is left for the engine's "stop".
  if #self.instructions == core.MOST_INSTRUCTIONS - 1 then
    error(("the walk is longer than %d instructions"):format(core.MOST_INSTRUCTIONS - 1), 0)
  end
  local instruction = {
    operation = core.number_of(operation), to = to, a = first.register, b = second.register, constant = second.constant,
  }
  table.insert(self.instructions, instruction)
  return instruction
end

---@param self xperf.Walk
---@param operation string
---@param a xperf.WalkNumber
---@param b xperf.WalkNumber
---@return xperf.WalkValue
local function compute(self, operation, a, b)
  return new_value(self, add(self, operation, a, b, new_register(self)).to)
end

---@param a xperf.WalkNumber
---@param b xperf.WalkNumber
---@return xperf.Walk, xperf.WalkValue, xperf.WalkValue
local function operands(a, b)
  local owner = (getmetatable(a) == Value and a or b).walk
  return owner, value_of(owner, a), value_of(owner, b)
end

function Value.__add(left, right)
  local owner, a, b = operands(left, right)
  local constant = a.constant + b.constant
  if a.register == 0 or b.register == 0 then return new_value(owner, a.register + b.register, constant) end
  return compute(owner, "add", new_value(owner, a.register), new_value(owner, b.register, constant))
end

function Value.__sub(left, right)
  local owner, a, b = operands(left, right)
  if b.register == 0 then return a + -b.constant end
  return compute(owner, "subtract", new_value(owner, a.register), b + -a.constant)
end

function Value.__mul(left, right)
  local owner, a, b = operands(left, right)
  return compute(owner, "multiply", a, b)
end

function Value.__lt() error("a walk's values are compared with its 'when' or 'loop_while'", 2) end
Value.__le = Value.__lt

---Gives a variable a new value.
---@param value xperf.WalkNumber
function Value:set(value)
  if not self.is_variable then error("only a walk's variable can be set", 2) end
  add(self.walk, "add", 0, value, self.register)
end

---A value that can be `set`. Wherever it is used, also with a constant added, it stands for what it holds then.
---@param value xperf.WalkNumber
---@return xperf.WalkValue
function Walk:variable(value)
  local variable = new_value(self, new_register(self))
  variable.is_variable = true
  variable:set(value)
  return variable
end

---Where a symbol of the runtime's binary lies in the process.
---@param name string
---@return xperf.WalkValue
function Walk:symbol(name)
  return self:address(self.binary:symbol(name) or error(("the binary has no symbol '%s'"):format(name), 2))
end

---Where one of the binary's link addresses lies in the process.
---@param linked integer
---@return xperf.WalkValue
function Walk:address(linked)
  return new_value(self, core.number_of("base"), linked)
end

---@param self xperf.Walk
---@param operation string
---@param address xperf.WalkNumber
---@param size? integer
---@return xperf.WalkValue
local function read(self, operation, address, size)
  if not READ_SIZES[size or 8] then error("a read takes 1, 2, 4 or 8 bytes", 0) end
  local instruction = add(self, operation, 0, address, new_register(self))
  instruction.size = size or 8
  return new_value(self, instruction.to)
end

---The unsigned number at an address. The walk fails if there is no memory there.
---@param address xperf.WalkNumber
---@param size? integer 1, 2, 4 or, by default, 8 bytes.
---@return xperf.WalkValue
function Walk:read(address, size)
  return (read(self, "read", address, size))
end

---The same, but 0 if there is no memory there.
---@param address xperf.WalkNumber
---@param size? integer
---@return xperf.WalkValue
function Walk:try_read(address, size)
  return (read(self, "try_read", address, size))
end

---Gives the unsigned field of a structure that lies at an offset, and has 1, 2, 4 or by default 8 bytes.
---@alias xperf.WalkFields fun(offset: integer, size: integer?): xperf.WalkValue

---@param self xperf.Walk
---@param register integer The first of those that hold the structure.
---@param first integer The offset that it holds.
---@param last integer The offset of the last word that is held.
---@return xperf.WalkFields
local function fields_in(self, register, first, last)
  return function(offset, size)
    size = size or 8
    if offset < first or offset >= last + 8 or not READ_SIZES[size] or offset % size ~= 0 then
      error(("no field of %s bytes at %d was read"):format(size, offset), 2)
    end
    local field = new_value(self, register + math.floor((offset - first) / 8))
    if offset % 8 ~= 0 then field = self:shifted(field, 8 * (offset % 8)) end
    return offset % 8 + size < 8 and self:masked(field, 2 ^ (8 * size) - 1) or field
  end
end

---Reads the fields of a structure that lie at these offsets, within 256 bytes. That costs as much as one `read`.
---@param address xperf.WalkNumber
---@param ... integer
---@return xperf.WalkFields
function Walk:structure(address, ...)
  local first, last = math.min(...), math.max(...)
  first, last = first - first % 8, last - last % 8
  local size = last + 8 - first
  if size > core.LONGEST_READ then error("a structure's fields have to lie within 256 bytes", 2) end
  local instruction = add(self, "read", 0, value_of(self, address) + first, new_register(self, size / 8))
  instruction.size = size
  return fields_in(self, instruction.to, first, last)
end

---The bits that are set in both.
---@param value xperf.WalkNumber
---@param mask xperf.WalkNumber
---@return xperf.WalkValue
function Walk:masked(value, mask)
  return compute(self, "and", value, mask)
end

---The value without its lowest bits.
---@param value xperf.WalkNumber
---@param bits xperf.WalkNumber
---@return xperf.WalkValue
function Walk:shifted(value, bits)
  return compute(self, "shift_right", value, bits)
end

---@param self xperf.Walk
---@param a xperf.WalkNumber
---@param comparison string
---@param b xperf.WalkNumber
---@return table jump It has yet to be told where to.
local function jump_unless(self, a, comparison, b)
  local jump = UNLESS[comparison] or error(("'%s' is not one of == ~= < <= > >="):format(tostring(comparison)), 0)
  if jump.swapped then a, b = b, a end
  return add(self, jump[1], a, b)
end

---Does what `body` does if the comparison holds, which is unsigned, and else what `otherwise` does.
---@param a xperf.WalkNumber
---@param comparison "=="|"~="|"<"|"<="|">"|">="
---@param b xperf.WalkNumber
---@param body fun()
---@param otherwise? fun()
function Walk:when(a, comparison, b, body, otherwise)
  local skip = jump_unless(self, a, comparison, b)
  body()
  if otherwise then
    local over = add(self, "if_equal", 0, 0)
    skip.to, skip = #self.instructions, over
    otherwise()
  end
  skip.to = #self.instructions
end

---Repeats what `body` does while the comparison holds.
---@param a xperf.WalkNumber
---@param comparison "=="|"~="|"<"|"<="|">"|">="
---@param b xperf.WalkNumber
---@param body fun()
function Walk:loop_while(a, comparison, b, body)
  local start = #self.instructions
  table.insert(self.exits, { jump_unless(self, a, comparison, b) })
  body()
  add(self, "if_equal", 0, 0, start)
  for _, jump in ipairs(table.remove(self.exits)) do jump.to = #self.instructions end
end

---Repeats what `body` does for each item of a linked list, which ends at 0.
---@param first xperf.WalkNumber
---@param next_at integer Where in an item the pointer to the next one lies.
---@param body fun(item: xperf.WalkValue)
function Walk:each(first, next_at, body)
  local item = self:variable(first)
  self:loop_while(item, "~=", 0, function()
    body(item)
    add(self, "read", 0, item + next_at, item.register).size = 8
  end)
end

---Leaves the innermost loop.
function Walk:leave()
  table.insert(self.exits[#self.exits] or error("there is no loop to leave", 2), add(self, "if_equal", 0, 0))
end

---Ends the walk.
function Walk:stop() add(self, "stop", 0, 0) end

---Ends the walk because the memory makes no sense. The stack is marked as cut.
function Walk:fail() add(self, "fail", 0, 0) end

---Adds a number to the next frame's fields. `name` gets it as a signed one.
---@param value xperf.WalkNumber
function Walk:number(value) add(self, "number", 0, value) end

---Adds a copy of some memory to the next frame's fields, up to 16 KiB. `name` gets it as a string.
---@param address xperf.WalkNumber
---@param size xperf.WalkNumber
function Walk:bytes(address, size) add(self, "bytes", size, address) end

---Adds a string that follows its own length to the next frame's fields, for less than a `read` and `bytes` cost.
---@param address xperf.WalkNumber Of the object.
---@param length_at integer Where its length lies, in bytes and as a whole word.
---@param text_at integer Where the bytes begin, at most 64 further on.
---@return xperf.WalkFields fields The three words from the length on, as far as they come before the bytes.
function Walk:counted(address, length_at, text_at)
  local header = text_at - length_at
  if header < 8 or header > core.LONGEST_HEADER then error("the bytes have to follow the length within 64", 2) end
  local instruction = add(self, "counted", 0, value_of(self, address) + length_at, new_register(self, 3))
  instruction.size = header
  return fields_in(self, instruction.to, length_at, length_at + math.min(header - 8, 16))
end

---Makes a frame of the fields since the last one or, with none, repeats that. Frames go from the innermost outward.
function Walk:frame() add(self, "frame", 0, 0) end

---Says that the frames since the last such mark run in the native frame that holds this address of the thread's stack.
---@param address xperf.WalkNumber
function Walk:run_at(address) add(self, "anchor", 0, address) end

---Says that they run in the next native frame of one of the description's `evaluators`.
function Walk:run_in_evaluator() add(self, "evaluator", 0, 0) end

---Says that they stand for native code which that evaluator has called, such as a built-in function.
function Walk:called_by_evaluator() add(self, "callee", 0, 0) end

---Says that they own the native frame that has this frame pointer. If its code was generated they take its place,
---and if there is no such frame they are dropped.
---@param frame_pointer xperf.WalkNumber
function Walk:own_frame(frame_pointer) add(self, "owner", 0, frame_pointer) end

---@param write fun(walk: xperf.Walk)
---@param binary xperf.RuntimeBinary
---@return table[] instructions
function walk.compile(write, binary)
  local self = setmetatable({ binary = binary, instructions = {}, exits = {} }, Walk)
  self.registers = core.number_of("inputs")
  self.thread_pointer = new_value(self, core.number_of("thread_pointer"))
  self.stack_pointer = new_value(self, core.number_of("stack_pointer"))
  self.frame_pointer = new_value(self, core.number_of("frame_pointer"))
  self.remembered = new_value(self, core.number_of("remembered"))
  self.remembered.is_variable = true
  write(self)
  return self.instructions
end

return walk
