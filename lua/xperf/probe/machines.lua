---The registers of each kind of CPU, and how its assembler writes an operand.
local lists = require("xperf.lists")
local steps = require("xperf.probe.steps")

---@class xperf.ProbedCpu
---@field name string
---@field word integer The size of a pointer.
---@field pushed integer What a call puts on the stack.
---@field saved table<string, integer> Where the kernel saves each register, in words, by tracefs's name for it.
---@field narrow table<string, {[1]: string, [2]: integer, [3]: integer?}> By the assembler's name: the register, its
---size, and its first bit.
---@field dwarf table<integer, string>
---@field arguments string[]
---@field go_arguments? string[]
---@field goroutine? string
---@field result string
---@field second_result string
---@field ip string
---@field flags string
local Machine = {}
Machine.__index = Machine

---@param text string
---@return table<string, integer>
local function positions(text)
  local found = {}
  for i, name in ipairs(lists.words(text)) do found[name] = i - 1 end
  return found
end

---@param text string
---@return table<integer, string>
local function from_zero(text)
  local found = {}
  for name, position in pairs(positions(text)) do found[position] = name end
  return found
end

---@return table
local function x86_names()
  local names = { rip = { "ip", 8 } }
  for _, name in ipairs(lists.words("ax bx cx dx si di bp sp")) do
    local letter = name:match("^(.)x$")
    names["r" .. name], names["e" .. name], names[name] = { name, 8 }, { name, 4 }, { name, 2 }
    names[(letter or name) .. "l"] = { name, 1 }
    if letter then names[letter .. "h"] = { name, 1, 8 } end
  end
  for number = 8, 15 do
    local name = "r" .. number
    for suffix, size in pairs({ [""] = 8, d = 4, w = 2, b = 1 }) do names[name .. suffix] = { name, size } end
  end
  return names
end

local X86_SAVED = positions("r15 r14 r13 r12 bp bx r11 r10 r9 r8 ax cx dx si di orig_ax ip cs flags sp")

---@param count integer
---@return string[]
local function arm_registers(count)
  local names = {}
  for i = 1, count do names[i] = "x" .. i - 1 end
  return names
end

local ARM_SAVED, ARM_NAMES = table.concat(arm_registers(31), " ") .. " sp pc pstate", { sp = { "sp", 8 } }
for number = 0, 30 do
  ARM_NAMES["x" .. number], ARM_NAMES["w" .. number] = { "x" .. number, 8 }, { "x" .. number, 4 }
end

local described = {
  x86_64 = {
    word = 8, pushed = 8, saved = X86_SAVED, narrow = x86_names(), ip = "ip", flags = "flags",
    dwarf = from_zero("ax dx cx bx si di bp sp r8 r9 r10 r11 r12 r13 r14 r15"),
    arguments = lists.words("di si dx cx r8 r9"), result = "ax", second_result = "dx",
    go_arguments = lists.words("ax bx cx di si r8 r9 r10 r11"), goroutine = "r14",
  },
  i386 = {
    word = 4, pushed = 4, saved = X86_SAVED, narrow = x86_names(), ip = "ip", flags = "flags",
    dwarf = from_zero("ax cx dx bx sp bp si di"), arguments = {}, result = "ax", second_result = "dx",
  },
  aarch64 = {
    word = 8, pushed = 0, saved = positions(ARM_SAVED), narrow = ARM_NAMES, ip = "pc", flags = "pstate",
    dwarf = from_zero(ARM_SAVED), arguments = arm_registers(8), result = "x0", second_result = "x1",
    go_arguments = arm_registers(16), goroutine = "x28",
  },
}

---@type table<string, xperf.ProbedCpu>
local machines = {}
for name, machine in pairs(described) do
  machines[name] = setmetatable(machine, Machine)
  machines[name].name = name
end

machines.own = machines[jit.arch == "arm64" and "aarch64" or "x86_64"]

---@param name string As tracefs has it.
---@return xperf.Steps
function Machine:register(name)
  return steps.join(steps.CONTEXT, { { op = "read_kernel", size = 8, operand = 8 * self.saved[name],
    register = name } })
end

---@param name string As the assembler has it, such as "edi".
---@return xperf.Steps? value
---@return integer? size
function Machine:named_register(name)
  local narrow = self.narrow[name]
  if not narrow then return nil end
  return steps.bits(self:register(narrow[1]), narrow[3] or 0, 8 * narrow[2]), narrow[2]
end

---At a function's entry, at its return, and at a tail call.
---@return xperf.Steps
function Machine:return_address()
  return self.pushed > 0 and steps.read(self:register("sp"), 0, self.pushed) or self:register("x30")
end

---@param text string
---@return any? value A number, or 64 bits.
local function integer(text)
  local sign, digits = text:match("^[$#]?([+-]?)(%w+)$")
  local value = digits and require("xperf.event.terms").integer(digits)
  if type(value) == "cdata" then value = value.bits end
  return value and (sign == "-" and -value or value)
end

---@param text string Such as "-8", or "16+table".
---@param distance_to fun(symbol: string): integer?
---@return integer? displacement
---@return boolean? has_symbol
local function displacement(text, distance_to)
  local sum, has_symbol = 0, false
  for term in text:gmatch("[+-]?[^+-]+") do
    local number = integer(term)
    local value = number or distance_to((term:gsub("^%+", "")))
    if not value then return nil end
    sum, has_symbol = sum + value, has_symbol or not number
  end
  return sum, has_symbol
end

local SCALE_SHIFTS = { [""] = 0, ["1"] = 0, ["2"] = 1, ["4"] = 2, ["8"] = 3 }

---@param self xperf.ProbedCpu
---@param text string Such as "8(%rax,%rdx,4)".
---@param distance_to fun(symbol: string): integer?
---@return xperf.Steps?
local function x86_address(self, text, distance_to)
  local before, base, index, scale = text:match("^([^(]*)%(%%?(%w*),? ?%%?(%w*),? ?(%d?)%)$")
  local offset, has_symbol = displacement(before or text, distance_to)
  if not offset or base == "rip" and not has_symbol then return nil end
  local address = steps.constant(0) ---@type xperf.Steps?
  if has_symbol then
    address = self:register("ip")
    index = index ~= "" and index or base ~= "rip" and base or ""
  elseif base and base ~= "" then
    address = self:named_register(base)
  end
  if address and index and index ~= "" then
    local scaled = SCALE_SHIFTS[scale] and self:named_register(index)
    address = scaled and steps.combine(address, "add", steps.apply(scaled, "shift_left", SCALE_SHIFTS[scale]))
  end
  return address and steps.apply(address, "add", offset)
end

---@param self xperf.ProbedCpu
---@param text string Such as "[sp, 12]" or "[x0, x1, lsl 3]".
---@return xperf.Steps?
local function arm_address(self, text)
  local base, second, shift = text:match("^%[(%w+),? ?([^,]*),? ?l?s?l? ?#?(%d?)%]$")
  local address = base and self:named_register(base)
  if not address or second == "" then return address end
  if integer(second) then return steps.apply(address, "add", integer(second)) end
  local index = self:named_register(second)
  return index and steps.combine(address, "add", steps.apply(index, "shift_left", tonumber(shift) or 0))
end

---An instruction's operand, as the assembler writes it.
---@param text string
---@param size integer Of what it reads from memory.
---@param distance_to? fun(symbol: string): integer? From the instruction.
---@return xperf.Steps? value Nothing if it cannot be had.
function Machine:operand(text, size, distance_to)
  local is_arm = self.name == "aarch64"
  local register = self:named_register(is_arm and text or text:match("^%%(.*)") or "")
  if register then return register end
  if (is_arm or text:find("^%$")) and integer(text) then return steps.constant(integer(text)) end
  local address
  if is_arm then
    address = arm_address(self, text)
  else
    address = x86_address(self, text, distance_to or function() end)
  end
  return address and steps.read(address, 0, size)
end

return machines
