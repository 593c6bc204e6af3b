---Where each instruction of a function can lead.
local bit = require("bit")
local steps = require("xperf.probe.steps")

local flow = {}

---An instruction that does not simply lead to the next.
---@class xperf.Transfer
---@field kind "return"|"jump"|"indirect"
---@field offset integer
---@field next integer The offset of the following instruction.
---@field number integer Its position in the function.
---@field verb string
---@field target? integer Of a direct jump.
---@field is_conditional? boolean
---@field condition? fun(): xperf.Steps? What holds when it jumps, if that can be told.
---@field operand? string Where an indirect jump finds its target.
---@field is_switch? boolean It is known to go through a jump table.

---The conditions of jumps, in pairs that are each other's opposites, from the flags in the order of fetch.bpf.h.
local CONDITIONS = {
  x86 = {
    ["o no"] = function(_, _, _, _, overflow) return overflow end,
    ["b ae"] = function(carry) return carry end,
    ["e ne"] = function(_, _, zero) return zero end,
    ["be a"] = function(carry, _, zero) return carry or zero end,
    ["s ns"] = function(_, _, _, sign) return sign end,
    ["p np"] = function(_, parity) return parity end,
    ["l ge"] = function(_, _, _, sign, overflow) return sign ~= overflow end,
    ["le g"] = function(_, _, zero, sign, overflow) return zero or sign ~= overflow end,
  },
  arm = {
    ["vs vc"] = function(overflow) return overflow end,
    ["hs lo"] = function(_, carry) return carry end,
    ["eq ne"] = function(_, _, zero) return zero end,
    ["mi pl"] = function(_, _, _, negative) return negative end,
    ["hi ls"] = function(_, carry, zero) return carry and not zero end,
    ["lt ge"] = function(overflow, _, _, negative) return negative ~= overflow end,
    ["le gt"] = function(overflow, _, zero, negative) return zero or negative ~= overflow end,
  },
}

---@param family "x86"|"arm"
---@param name string
---@return integer? states A bit for each state of the flags in which the condition holds.
local function states_of(family, name)
  for names, holds in pairs(CONDITIONS[family]) do
    local first, opposite = names:match("(%a+) (%a+)")
    if name == first or name == opposite then
      local states = 0
      for state = 0, 31 do
        local flags = {}
        for i = 1, 5 do flags[i] = bit.band(state, 2 ^ (i - 1)) ~= 0 end
        states = states + (holds(unpack(flags)) == (name == first) and 2 ^ state or 0)
      end
      return states
    end
  end
end

---@param machine xperf.ProbedCpu
---@param family "x86"|"arm"
---@param name string
---@return xperf.Steps?
local function test_flags(machine, family, name)
  local states = states_of(family, name)
  return states and steps.join(machine:register(machine.flags), { { op = "test_flags", extent = states } })
end

local NOTRACK = 0x3e

---@param machine xperf.ProbedCpu
---@param instruction xperf.DecodedInstruction
---@param before string The text of the previous one.
---@return table? transfer
local function classify_x86(machine, instruction, before)
  local verb, operands = assert(instruction.text):gsub("^%a+ (%a%a%a?%a?%f[%A])", "%1"):match("^(%a+)%s*(.*)$")
  if verb:find("^ret[lq]?$") then return { kind = "return", verb = verb } end
  if not (verb:find("^j") or verb:find("^loop")) then return nil end
  if not instruction.target then
    -- A position-independent table holds distances, which are added to its own address.
    local register = operands:match("^%*(%%%w+)$")
    local adds = register and before:find("^add[lq]%s+%%%w+, ") and before:sub(-#register) == register
    return { kind = "indirect", verb = verb, operand = operands:sub(2),
      is_switch = adds or instruction.bytes:byte() == NOTRACK }
  end
  local is_conditional = not verb:find("^jmp")
  return { kind = "jump", verb = verb, is_conditional = is_conditional,
    condition = is_conditional and function() return test_flags(machine, "x86", verb:sub(2)) end }
end

-- Returns that check a signed address, which the disassembler may not know.
local AUTHENTICATED_RETURNS = { ["\255\11\95\214"] = true, ["\255\15\95\214"] = true }

---@param machine xperf.ProbedCpu
---@param instruction xperf.DecodedInstruction
---@param before string
---@return table? transfer
local function classify_arm(machine, instruction, before)
  local verb, operands = (instruction.text or "?"):match("^(%S+)%s*(.*)$")
  if verb == "ret" or AUTHENTICATED_RETURNS[instruction.bytes] then return { kind = "return", verb = verb } end
  if verb == "br" then
    return { kind = "indirect", verb = verb, operand = operands,
      is_switch = before:find("^add%s+" .. operands .. ", x%d+, [wx]%d+") ~= nil }
  end
  if not instruction.target or verb == "bl" then return nil end
  local function condition()
    if verb:find("^b%.") then return test_flags(machine, "arm", verb:sub(3)) end
    local value = machine:named_register(operands:match("^%w+"))
    if value and verb:find("^tb") then value = steps.bits(value, tonumber(operands:match("#(%w+),")) or 0, 1) end
    return value and steps.test(value, verb:find("nz$") and "outside" or "within", 0, 1)
  end
  return { kind = "jump", verb = verb, is_conditional = verb ~= "b", condition = verb ~= "b" and condition }
end

---A breakpoint in the middle of an instruction would change the program. So the code is trusted only if all of it
---decodes, and if its jumps agree on where its instructions start.
---@param code xperf.ProbedFunction
---@param machine xperf.ProbedCpu
---@return xperf.Transfer[]? transfers
---@return table<integer, true>|string starts Of its instructions; or else why it cannot be trusted.
function flow.transfers(code, machine)
  local transfers, starts, before = {}, {}, ""
  local instructions = code.file:instructions(code.start, code.stop)
  for _, instruction in ipairs(instructions) do starts[instruction.offset] = true end
  for number, instruction in ipairs(instructions) do
    local target, transfer = instruction.target, nil
    -- Some atomic operations jump over their own `lock`.
    local is_astray = target and target >= code.start and target < code.stop and not starts[target]
      and not (starts[target - 1] and code.file:bytes(target - 1, 1) == "\240")
    if is_astray or not instruction.text and #instruction.bytes == 1 then
      return nil, ("the code at offset 0x%x cannot be decoded"):format(instruction.offset)
    end
    if machine.name == "aarch64" then
      transfer = classify_arm(machine, instruction, before)
    elseif instruction.text then
      transfer = classify_x86(machine, instruction, before)
    end
    if transfer then
      transfer.offset, transfer.next = instruction.offset, instruction.offset + #instruction.bytes
      transfer.number, transfer.target, transfers[#transfers + 1] = number, target, transfer
    end
    before = instruction.text or ""
  end
  if not instructions[1] then return nil, "its code is not in the file" end
  return transfers, starts
end

return flow
