---The instructions to probe in order to see each call of a function start, and each one end.
---
---The kernel's own return probes replace the return address on the stack. That breaks whatever reads the stack: C++
---and Rust unwinding, Go's collector, coroutines. So returns are probed where they happen.
local fail = require("xperf.fail")
local files = require("xperf.probe.files")
local flow = require("xperf.probe.flow")
local machines = require("xperf.probe.machines")
local steps = require("xperf.probe.steps")

local calls = {}

---One probed instruction.
---@class xperf.ProbePlace
---@field file? xperf.ProbedFile
---@field offset integer
---@field semaphore? integer
---@field role "fires"|"marks"|"fires_if_marked"|"fires_unless_marked" See fetch_plan.h.
---@field condition? xperf.Steps
---@field is_jump? boolean It ends the call only because the jump cannot be followed.
---@field is_followed? boolean It lies in a function that the probed one jumps to.
---@field is_conditional? boolean It is a jump that is not always taken.
---@field values xperf.Steps[] For each of the event's fields.

local MOST_FOLLOWED, LONGEST_STACK_CHECK = 24, 8
local ENDBR64 = "\243\15\30\250"

-- These are brief, and so much else calls them that probing their returns would slow the whole program.
local NOT_FOLLOWED = { "^c?free$", "^[cm]alloc$", "^_Z[dn][alw]", "^__rust_", "^__rdl_", "rustc%d+__rust_",
  "^pthread_%a+_unlock$", "^mem%a+$", "^str%a+$", "indirect_thunk", "^runtime%." }

---@param name string
---@return boolean
local function is_worth_following(name)
  for _, pattern in ipairs(NOT_FOLLOWED) do
    if name:find(pattern) then return false end
  end
  return true
end

---C that is linked into a Go program has unwind tables, and Go has none.
---@param code xperf.ProbedFunction
---@return boolean
function calls.is_go(code)
  return code.file.has_go and not code.file:frame_at(code.start)
end

---@param parts xperf.ProbedFunction[]
---@param offset integer
---@return boolean
local function holds(parts, offset)
  for _, part in ipairs(parts) do
    if offset >= part.start and offset < part.stop then return true end
  end
  return false
end

---A function, with the cold parts that its compiler has put elsewhere.
---@class xperf.WholeFunction
---@field parts xperf.ProbedFunction[]
---@field transfers xperf.Transfer[]

---@param code xperf.ProbedFunction
---@return xperf.ProbedFunction[]
local function named_cold_parts(code)
  local found = code.file:functions_named(code.raw_name .. ".cold")
  -- Several static functions may have that name. Then only a jump tells which part is whose.
  return {
    #found == 1 and #code.file:functions_named(code.raw_name) == 1 and code.file:function_at(found[1].offset) or nil,
  }
end

---@param code xperf.ProbedFunction
---@return xperf.WholeFunction? whole
---@return string? problem
local function read_whole(code)
  local file, whole = code.file, { parts = { code, unpack(named_cold_parts(code)) }, transfers = {} }
  for _, part in ipairs(whole.parts) do
    local transfers, problem = flow.transfers(part, machines[file.machine])
    if not transfers then return nil, problem --[[@as string]] end
    for _, transfer in ipairs(transfers) do
      local other = transfer.target and not holds(whole.parts, transfer.target) and file:function_at(transfer.target)
      -- A tail call gives up its frame first.
      if other and (other.raw_name:find("%.cold") or file:frame_at(transfer.offset) == "in use") then
        table.insert(whole.parts, other)
      end
      table.insert(whole.transfers, transfer)
    end
  end
  return whole
end

---Go checks for room on the stack, and starts again if it had to make more. What follows the check runs once.
---@param code xperf.ProbedFunction
---@param whole xperf.WholeFunction
---@return integer
local function after_stack_check(code, whole)
  local check, restarts = nil, false
  for _, transfer in ipairs(whole.transfers) do
    local is_check = transfer.number <= LONGEST_STACK_CHECK and (transfer.verb == "jbe" or transfer.verb == "b.ls")
    check, restarts = check or is_check and transfer, restarts or transfer.target == code.start
  end
  if not (restarts and check) then return code.start end
  -- On Arm a goroutine that is preempted while it uses x27 goes back to where it began to.
  for _, instruction in ipairs(code.file:instructions(check.next, math.min(check.next + 16, code.stop))) do
    local text = instruction.text or ""
    if not text:find("%f[%w][wx]27%f[%W]") or text:find("^%a+%s+sp,") then return instruction.offset end
  end
  return check.next
end

---@param file xperf.ProbedFile
---@param offset integer Of a function, or of any instruction.
---@return xperf.ProbePlace[]
function calls.entries(file, offset)
  local code, entry = file:function_at(offset), { file = file, offset = offset, role = "fires" }
  if not code then return { entry } end
  if offset ~= code.start then
    local transfers, starts = flow.transfers(code, machines[file.machine])
    if transfers and not starts[offset] then fail("offset 0x%x is in the middle of an instruction", offset) end
    return { entry }
  end
  local decoded, whole = pcall(read_whole, code) -- an entry can do without the disassembler
  if not (decoded and whole) then return { entry } end
  if calls.is_go(code) then
    entry.offset = after_stack_check(code, whole)
    return { entry }
  end
  -- The kernel would step over this marker, which takes longer than emulating the `push` that mostly follows.
  if file:bytes(offset, #ENDBR64) == ENDBR64 then entry.offset = offset + #ENDBR64 end
  -- A loop that starts at the first instruction is not a call each time round.
  local places = { entry }
  for _, transfer in ipairs(whole.transfers) do
    local restarts = (transfer.target == offset or transfer.target == entry.offset) and transfer.offset ~= entry.offset
    local condition = restarts and transfer.condition and transfer.condition() or nil
    if restarts and (condition or not transfer.is_conditional) then
      entry.role = "fires_unless_marked"
      places[#places + 1] = { file = file, offset = transfer.offset, role = "marks", condition = condition }
    end
  end
  return places
end

---A table of addresses, as in `jmpq *0x402010(,%rax,8)`, is a switch's if it leads back into the function.
---@param file xperf.ProbedFile
---@param whole xperf.WholeFunction
---@param transfer xperf.Transfer
---@return boolean
local function stays_inside(file, whole, transfer)
  if transfer.is_switch or file:frame_at(transfer.offset) == "in use" then return true end
  if calls.is_go(whole.parts[1]) and not whole.parts[1].raw_name:find("^runtime%.") then return true end
  local address = tonumber(transfer.operand:match("^(0x%x+)%(, ?%%") or "")
  local first = address and file:bytes(file:offset_of(address), 4)
  if not first then return false end
  local a, b, c, d = first:byte(1, 4)
  return holds(whole.parts, file:offset_of(a + 256 * (b + 256 * (c + 256 * d))))
end

---@param file xperf.ProbedFile
---@param whole xperf.WholeFunction
---@param transfer xperf.Transfer An indirect jump.
---@return xperf.Steps? condition Holds when it leaves the function.
local function leaves(file, whole, transfer)
  local machine = machines[file.machine]
  local target = machine:operand(transfer.operand, machine.word)
  if not target then return nil end
  local distance =
    steps.join(target, steps.SWAP, machine:register(machine.ip), steps.SWAP, { { op = "subtract_other" } })
  for i = 1, math.min(#whole.parts, 4) do
    local part = whole.parts[i]
    distance = steps.test(distance, "outside", part.start - transfer.offset, part.stop - part.start)
  end
  return distance
end

---@param file xperf.ProbedFile
---@param transfer xperf.Transfer
---@param scope xperf.FileScope
---@param follows_any boolean
---@return xperf.ProbedFunction? callee Of a tail call.
local function callee_of(file, transfer, scope, follows_any)
  local target = transfer.target ---@type integer|string|nil
  local slot = tonumber((transfer.operand or ""):match("^(%-?0x%x+)%(%%rip%)$") or "")
  if slot then target = file:slot_contents(file:address_of(transfer.next) + slot) end
  local callee = type(target) == "number" and file:function_at(target) or nil
  local name = type(target) == "string" and target or callee and callee.raw_name:match("^(.*)@plt$")
  if not (follows_any or is_worth_following(name or callee and callee.raw_name or "")) then return nil end
  return name and files.imported(file, name, scope) or not name and callee or nil
end

---@param code xperf.ProbedFunction
---@param scope xperf.FileScope
---@return xperf.ProbePlace[]
function calls.returns(code, scope)
  local own, problem = read_whole(code)
  if not own then fail("the returns of %s cannot be found safely, because %s", code.raw_name, problem) end
  local places, functions, known, taken = {}, { own }, {}, {}

  local is_allocator = code.raw_name:find("alloc") ~= nil or code.raw_name:find("^_Zn[aw]") ~= nil

  ---Whether a function's returns are among those that are probed.
  local function follows(callee)
    local key = callee.file.path .. callee.start
    if known[key] == nil then
      known[key] = #functions <= MOST_FOLLOWED and read_whole(callee) or false
      functions[#functions + 1] = known[key] or nil
    end
    return known[key] and true
  end
  known[code.file.path .. code.start] = own

  local function add(whole, transfer, place)
    place.file, place.offset, place.is_followed = whole.parts[1].file, transfer.offset, whole ~= own
    place.role = place.role or whole == own and "fires" or "fires_if_marked"
    place.is_conditional = transfer.is_conditional
    place.condition = place.condition or transfer.condition and transfer.condition() or nil
    local key = place.file.path .. place.offset
    if not taken[key] and (place.condition or not transfer.is_conditional) then
      taken[key], places[#places + 1] = true, place
    end
  end

  for _, whole in ipairs(functions) do
    local file = whole.parts[1].file
    for _, transfer in ipairs(whole.transfers) do
      local is_indirect = transfer.kind == "indirect"
      if transfer.kind == "return" then
        add(whole, transfer, {})
      elseif is_indirect and not stays_inside(file, whole, transfer)
        or not is_indirect and not holds(whole.parts, transfer.target)
          and file:frame_at(transfer.offset) ~= "in use" then
        local callee = callee_of(file, transfer, scope, is_allocator)
        if not (callee and follows(callee)) then
          add(whole, transfer, { is_jump = true, condition = is_indirect and leaves(file, whole, transfer) or nil })
        elseif whole == own then
          add(whole, transfer, { role = "marks" })
        end
      end
    end
  end
  if not places[1] then fail("%s never returns", code.raw_name) end
  return places
end

---A number that is the same at a call's entry and its return, and differs among a process's calls in progress.
---@param machine xperf.ProbedCpu
---@param is_go? boolean
---@return xperf.Steps
function calls.frame(machine, is_go)
  local sp = machine:register("sp")
  if not (is_go and machine.goroutine) then return sp end
  -- Go moves stacks, so this is the goroutine and the depth below the top of its stack, together in 53 bits.
  local goroutine, STACK_TOP = machine:register(machine.goroutine), 8
  local depth = steps.bits(steps.combine(steps.read(goroutine, STACK_TOP, 8), "subtract", sp), 3, 25)
  return steps.combine(steps.apply(steps.bits(goroutine, 8, 28), "shift_left", 25), "add", depth)
end

return calls
