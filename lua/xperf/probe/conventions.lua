---Where a function's parameters are at its entry, and its results at its return.
---
---Debug info says so for optimised code. Elsewhere it names the slot that the prologue is going to fill, so there the
---language's calling convention has to tell.
local lists = require("xperf.lists")
local steps = require("xperf.probe.steps")

local conventions = {}

---@alias xperf.Language "c"|"rust"|"go"

local DEEPEST, MOST_SCALARS, FLOAT_REGISTERS, GO_FLOAT_REGISTERS = 16, 32, 8, 15
local DW_OP = { addr = 3, const1u = 8, consts = 17, lit0 = 48, reg0 = 80, breg0 = 112, piece = 147, stack_value = 159 }

---@alias xperf.Scalar {offset: integer, size: integer, is_float: boolean}

---The numbers and pointers that a type is made of.
---@param type xperf.DebugType
---@param offset? integer
---@param found? xperf.Scalar[]|{has_destructor: boolean?, has_variants: boolean?, has_array: boolean?}
---@param depth? integer
---@return xperf.Scalar[]|{has_destructor: boolean?, has_variants: boolean?, has_array: boolean?}
local function scalars_of(type, offset, found, depth)
  offset, found, depth = offset or 0, found or {}, depth or 0
  found.has_destructor = found.has_destructor or type.has_destructor
  found.has_variants = found.has_variants or type.has_variants
  if depth > DEEPEST or type.size == 0 then return found end
  if type.kind == "struct" then
    for _, member in ipairs(type.members()) do
      scalars_of(member.type, offset + math.floor(member.bit_offset / 8), found, depth + 1)
    end
  elseif type.kind == "array" then
    local element = type.target()
    found.has_array = found.has_array or type.size > element.size
    for i = 0, math.min(type.size / math.max(element.size, 1), MOST_SCALARS) - 1 do
      scalars_of(element, offset + i * element.size, found, depth + 1)
    end
  else
    found[#found + 1] = { offset = offset, size = type.size, is_float = type.kind == "float" }
  end
  return found
end

---Hands out registers, and then room on the stack.
---@class xperf.ParameterAssignment
---@field machine xperf.ProbedCpu
---@field registers string[]
---@field used integer
---@field floats_left integer
---@field stack integer The offset of the next parameter from the stack pointer.
---@field alignment integer
local Assignment = {}
Assignment.__index = Assignment

---@param parts xperf.Scalar[] Each wants a register.
---@param type xperf.DebugType
---@return xperf.ProbeValue? value Nothing if they do not all fit.
function Assignment:in_registers(parts, type)
  local used, floats_left, pieces = self.used, self.floats_left, {}
  for _, part in ipairs(parts) do
    if part.is_float then
      floats_left = floats_left - 1
    else
      used = used + 1
      if not self.registers[used] then return nil end
      pieces[#pieces + 1] =
        { offset = part.offset, size = part.size, value = self.machine:register(self.registers[used]) }
    end
  end
  if floats_left < 0 then return nil end
  self.used, self.floats_left = used, floats_left
  return { pieces = pieces, type = type }
end

---@param type xperf.DebugType
---@return xperf.ProbeValue
function Assignment:on_stack(type)
  local alignment = self.alignment
  for _, scalar in ipairs(scalars_of(type)) do
    alignment = math.max(alignment, math.min(scalar.size, 2 * self.machine.word))
  end
  if self.machine.word == 4 then alignment = 4 end
  local pushed = self.machine.pushed
  local at = pushed + math.ceil((self.stack - pushed) / alignment) * alignment
  self.stack = at + type.size
  return { address = steps.apply(self.machine:register("sp"), "add", at), type = type }
end

---@param type xperf.DebugType
---@return xperf.ProbeValue
function Assignment:by_reference(type)
  local word = self.machine.word
  local pointer_type = { kind = "integer", size = word }
  local pointer = self:in_registers({ { offset = 0, size = word } }, pointer_type) or self:on_stack(pointer_type)
  return { address = pointer.address and steps.read(pointer.address, 0, word) or pointer.pieces[1].value, type = type }
end

---A small struct as the words that C passes it in.
---@param type xperf.DebugType
---@param scalars xperf.Scalar[]
---@param machine xperf.ProbedCpu
---@return xperf.Scalar[]
local function words_of(type, scalars, machine)
  local words = {}
  for i = 1, scalars[1] and math.ceil(type.size / 8) or 0 do
    words[i] = { offset = 8 * (i - 1), size = 8, is_float = machine.name == "x86_64" }
  end
  for _, scalar in ipairs(scalars) do
    for at = scalar.offset, scalar.is_float and -1 or scalar.offset + scalar.size - 1, 8 do
      (words[math.floor(at / 8) + 1] or {}).is_float = false
    end
  end
  return words
end

---@param scalars xperf.Scalar[]
---@return boolean # Arm passes up to four floats of one size in its floating-point registers.
local function are_like_floats(scalars)
  for _, scalar in ipairs(scalars) do
    if not scalar.is_float or scalar.size ~= scalars[1].size then return false end
  end
  return #scalars >= 1 and #scalars <= 4
end

-- By language.
local assign = {}

---@param self xperf.ParameterAssignment
---@param type xperf.DebugType
---@return xperf.ProbeValue?
function assign.c(self, type)
  local scalars, is_arm = scalars_of(type), self.machine.name == "aarch64"
  if scalars.has_destructor then return self:by_reference(type) end
  if is_arm and are_like_floats(scalars) then return self:in_registers(scalars, type) or self:on_stack(type) end
  if type.size > 16 and is_arm then return self:by_reference(type) end
  local is_long_double = type.kind == "float" and type.size > 8
  return type.size <= 16 and not is_long_double and self.machine.word == 8
    and self:in_registers(words_of(type, scalars, self.machine), type) or self:on_stack(type)
end

---Rust promises no convention. It has long passed one or two scalars in a register each, and large values by address.
---@param self xperf.ParameterAssignment
---@param type xperf.DebugType
---@return xperf.ProbeValue?
function assign.rust(self, type)
  if type.size > 16 then return self:by_reference(type) end
  local scalars = scalars_of(type)
  if scalars.has_variants or scalars.has_array or #scalars > 2 or scalars[1] and scalars[1].size > 8 then return nil end
  table.sort(scalars, function(a, b) return a.offset < b.offset end)
  return self:in_registers(scalars, type) or not scalars[2] and self:on_stack(type) or nil
end

---@param self xperf.ParameterAssignment
---@param type xperf.DebugType
---@return xperf.ProbeValue?
function assign.go(self, type)
  local scalars = scalars_of(type)
  return not scalars.has_array and self:in_registers(scalars, type) or self:on_stack(type)
end

---@param machine xperf.ProbedCpu
---@param language xperf.Language
---@return xperf.ParameterAssignment
local function new_assignment(machine, language)
  local is_go = language == "go"
  return setmetatable({
    machine = machine, registers = is_go and (machine.go_arguments or {}) or machine.arguments, used = 0,
    floats_left = is_go and GO_FLOAT_REGISTERS or FLOAT_REGISTERS, alignment = is_go and 1 or machine.word,
    stack = is_go and machine.word or machine.pushed,
  }, Assignment)
end

---@param result xperf.DebugType
---@param machine xperf.ProbedCpu
---@return boolean # The caller passes an address for it.
local function is_returned_in_memory(result, machine)
  return result.kind == "struct" and (result.size > 16 or machine.word == 4 or scalars_of(result).has_destructor)
    or false
end

---@param ops {atom: integer, number: integer}[] One piece of a DWARF location.
---@param machine xperf.ProbedCpu
---@return xperf.Steps? value Nothing unless it is a constant, or in a register that holds an argument.
local function described_piece(ops, machine)
  local atom, is_value = ops[1] and ops[1].atom or 0, #ops == 2 and ops[2].atom == DW_OP.stack_value
  local register = #ops == 1 and machine.dwarf[atom - DW_OP.reg0]
  if register and lists.set(machine.arguments)[register] then return machine:register(register) end
  if is_value and atom >= DW_OP.lit0 and atom < DW_OP.reg0 then return steps.constant(atom - DW_OP.lit0) end
  if is_value and atom >= DW_OP.const1u and atom <= DW_OP.consts then return steps.constant(ops[1].number) end
end

---@param parameter xperf.DebugMember
---@param machine xperf.ProbedCpu
---@return xperf.ProbeValue?
local function described(parameter, machine)
  local location, pieces, ops, offset = parameter.location, {}, {}, 0
  local base = #location == 1 and machine.dwarf[location[1].atom - DW_OP.breg0]
  if base and lists.set(machine.arguments)[base] then
    return { address = steps.apply(machine:register(base), "add", location[1].number), type = parameter.type }
  end
  local function end_piece(size)
    local value = described_piece(ops, machine)
    pieces[#pieces + 1] = value and { offset = offset, size = size, value = value }
    ops, offset = {}, offset + size
  end
  for _, op in ipairs(location) do
    if op.atom == DW_OP.piece then end_piece(op.number) else ops[#ops + 1] = op end
  end
  if ops[1] then end_piece(parameter.type.size) end
  return pieces[1] and { pieces = pieces, type = parameter.type }
end

---@param signature xperf.Signature
---@param machine xperf.ProbedCpu
---@param language xperf.Language
---@return table<xperf.DebugMember, xperf.ProbeValue> places Those that are not known are left out.
function conventions.parameters(signature, machine, language)
  local assignment, places, is_sure = new_assignment(machine, language), {}, not signature.is_irregular
  if language ~= "go" and machine.name ~= "aarch64" and is_returned_in_memory(signature.result, machine) then
    assignment:by_reference(signature.result)
  end
  for _, parameter in ipairs(signature.parameters) do
    -- A compiler may drop what a function of its own does not use.
    if language ~= "go" and not (parameter.has_location or signature.is_external and language == "c") then
      is_sure = false
    end
    local assigned = is_sure and not parameter.is_result and assign[language](assignment, parameter.type) or nil
    is_sure = is_sure and (assigned ~= nil or parameter.is_result)
    places[parameter] = language ~= "go" and described(parameter, machine) or assigned
  end
  return places
end

---@param types xperf.DebugType[] Only Go has more than one.
---@param machine xperf.ProbedCpu
---@param language xperf.Language
---@return xperf.ProbeValue[]
function conventions.results(types, machine, language)
  local assignment, places = new_assignment(machine, language), {}
  if language ~= "go" then assignment.registers = { machine.result, machine.second_result } end
  for i, type in ipairs(types) do
    local place = machine.word == 4 and assignment:in_registers({ { offset = 0, size = 4 } }, type)
      or assign[language](assignment, type)
    if language ~= "go" and is_returned_in_memory(type, machine) then
      -- x86 gives the address back; Arm need not keep it.
      places[i] = machine.name ~= "aarch64" and { address = machine:register(machine.result), type = type } or nil
    else
      places[i] = place and place.pieces and place or nil
    end
    places[i] = places[i] or { pieces = {}, type = type }
  end
  return places
end

---`argN` is the Nth word that is passed in an integer register, or after those on the stack. The next word goes with
---it, for a string's length.
---@param number integer
---@param machine xperf.ProbedCpu
---@param language xperf.Language
---@return xperf.ProbeValue
function conventions.numbered(number, machine, language)
  local assignment, word, pieces = new_assignment(machine, language), machine.word, {}
  for i = 0, 1 do
    local register, beyond = assignment.registers[number + i], number + i - 1 - #assignment.registers
    pieces[i + 1] = { offset = i * word, size = word, value = register and machine:register(register)
      or steps.read(machine:register("sp"), assignment.stack + beyond * word, word) }
  end
  return { pieces = pieces }
end

return conventions
