---Expressions that the kernel evaluates at each hit of a probe. Each is a list of the steps of fetch_plan.h.
local lists = require("xperf.lists")

---@class xperf.Step
---@field op string
---@field size? integer
---@field operand? integer
---@field extent? integer
---@field register? string For a read of the saved registers: tracefs's name for that one.
---@field extends? integer For a shift that only widens a number: its size in bytes.

---@alias xperf.Steps xperf.Step[]

local steps = {}

steps.FAIL, steps.SWAP = { { op = "fail" } }, { { op = "swap" } }
steps.CONTEXT, steps.TASK = { { op = "context" } }, { { op = "task" } }

---@param ... xperf.Steps
---@return xperf.Steps
function steps.join(...)
  local joined = {}
  for _, part in ipairs({ ... }) do lists.append(joined, part) end
  return joined
end

---@param value any
---@return xperf.Steps
function steps.constant(value)
  return { { op = "constant", operand = value } }
end

---@param value xperf.Steps
---@param op string
---@param operand integer
---@return xperf.Steps
function steps.apply(value, op, operand)
  return operand == 0 and value or steps.join(value, { { op = op, operand = operand } })
end

---@param address xperf.Steps
---@param offset integer
---@param size integer
---@param in_kernel? boolean
---@return xperf.Steps
function steps.read(address, offset, size, in_kernel)
  local read, last = lists.copy(address), address[#address]
  if last.op == "add" then read[#read], offset = nil, offset + last.operand end
  read[#read + 1] = { op = in_kernel and "read_kernel" or "read_user", size = size, operand = offset }
  return read
end

---Some bits of a value, as a number of 64 bits.
---@param value xperf.Steps
---@param first integer
---@param count integer
---@param is_signed? boolean
---@return xperf.Steps
function steps.bits(value, first, count, is_signed)
  if count >= 64 then return value end
  local extends = first == 0 and count % 8 == 0 and count / 8 or nil
  return steps.join(value, {
    { op = "shift_left", operand = 64 - first - count, extends = extends },
    { op = is_signed and "shift_signed" or "shift_right", operand = 64 - count, extends = extends },
  })
end

---@param value xperf.Steps
---@return boolean # It leaves alone what has been put aside.
function steps.is_simple(value)
  for _, step in ipairs(value) do
    if step.op == "swap" then return false end
  end
  return true
end

---@param left xperf.Steps Has to be simple.
---@param op "add"|"subtract"|"multiply"
---@param right xperf.Steps
---@return xperf.Steps
function steps.combine(left, op, right)
  return steps.join(right, steps.SWAP, left, { { op = op .. "_other" } })
end

---An expression that fails unless the value is within, or outside, the `count` numbers from `first` on.
---@param value xperf.Steps
---@param where "within"|"outside"
---@param first integer
---@param count integer
---@return xperf.Steps
function steps.test(value, where, first, count)
  return steps.join(value, { { op = "test_" .. where, operand = first, extent = count } })
end

return steps
