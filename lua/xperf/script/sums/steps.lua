---Turns expressions into the steps of one event's program, and checks their names and types.
local core = require("xperf.core.sums")
local expression = require("xperf.script.sums.expression")
local suggest = require("xperf.suggest")
local syscalls = require("xperf.core.syscalls")

local steps = {}

---`none` is that of a field of an event that is not there.
---@alias xperf.SumType "number"|"unsigned"|"letter"|"text"|"file"|"syscall"|"stack"|"sym"|"dso"|"none"

---An event that a site stands for, on this machine or in a recording.
---@class xperf.SummedEvent
---@field name string
---@field fields table<string, xperf.TraceField>
---@field frames? table<string, true> The arguments for `$frame` that it was recorded without. They are `supplied`.

local OPERATORS = {
  ["+"] = "plus", ["-"] = "minus", ["*"] = "times", ["/"] = "divide", ["%"] = "remainder", ["&"] = "and", ["|"] = "or",
  ["<<"] = "shift_left", [">>"] = "shift_right", ["<"] = "less", ["<="] = "at_most", [">"] = "greater",
  [">="] = "at_least", ["=="] = "equal", ["!="] = "unequal", min = "least", max = "greatest",
}
local KINDS = { number = "number", unsigned = "number", letter = "number", text = "text", file = "text" }
local NOUNS = {
  number = "a number", unsigned = "a number", letter = "a letter", text = "a text", file = "a file's name",
  syscall = "a system call", stack = "a stack", sym = "a symbol", dso = "an object", none = "nothing",
}

---@class xperf.StepWriter
---@field steps xperf.SumStep[]
---@field arch string
---@field event? xperf.SummedEvent
---@field where xperf.Place Of what is being written.
---@field duration? integer At a span's end, the slot that holds it. The kept values follow.
---@field unfinished? boolean The span has had no end, so nothing is known of that event.
local Writer = {}
Writer.__index = Writer

---@param event? xperf.SummedEvent
---@param arch string
---@return xperf.StepWriter
function steps.writer(event, arch)
  return setmetatable({ steps = {}, event = event, arch = arch }, Writer)
end

---@param step xperf.SumStep
function Writer:add(step)
  if step.slot + 4 > core.SLOTS then self.where:fail("this has too many keys, fields and brackets; split it") end
  table.insert(self.steps, step)
end

---@param op string
---@param slot integer
---@param index? integer
---@return {step: integer} label For `place`.
function Writer:jump(op, slot, index)
  local label = { step = 0 }
  self:add({ op = op, slot = slot, index = index, target = label })
  return label
end

---Makes a jump go to the next step.
---@param label? {step: integer}
function Writer:place(label)
  if label then label.step = #self.steps end
end

---Adds a step that reads the event.
---@package
---@param step xperf.SumStep
function Writer:read(step)
  self:add(self.unfinished and { op = "constant", slot = step.slot } or step)
end

---The same for a field that a probe may have been unable to read, which is then 0.
---@package
---@param step xperf.SumStep
function Writer:read_if_fetched(step)
  local mask, slot = step.field.description.unread_mask, step.slot
  if mask == 0 then return self:read(step) end
  self:value({ op = "not", { op = "&", { op = "name", name = "__unread" }, { op = "constant", value = mask } } }, slot)
  local unread = self:jump("jump_if_zero", slot)
  self:read(step)
  self:place(unread)
end

---@param event xperf.SummedEvent
---@return xperf.TraceField? field That holds a system call's number.
function steps.call_number(event)
  return event.name:find("^raw_syscalls:") and event.fields.id or event.fields.__syscall_nr
end

---@package
---@param node xperf.SumNode
---@return any never
function Writer:refuse_name(node)
  local event, known = assert(self.event), {}
  for name in pairs(node.scope ~= "task" and event.fields or {}) do
    known[name] = not (name:find("^common_") or name:find("^__")) or name == "common_pid" or nil
  end
  for name in pairs(node.scope ~= "fields" and expression.TASK_VALUES or {}) do known[name] = true end
  known.duration, known.syscall = self.duration and true, steps.call_number(event) and true
  local own = next(event.fields) and "'xperf list " .. event.name .. "' shows its fields" or nil
  return self.where:fail("%s: %s", event.name, suggest.unknown("name", node.name, known, own))
end

---@package
---@param node xperf.SumNode
---@param slot integer
---@return xperf.SumType
function Writer:field(node, slot)
  if self.event.frames and self.event.frames[node.name] then
    self:read({ op = "constant", slot = slot, supplied = true })
    return "number"
  end
  local field = self.event.fields[node.name] or self:refuse_name(node)
  local described, element = field.description, node.element
  if element then
    local length = field.kind ~= "number" and described.placement == 0 and described.size / described.element_size or 0
    if element < 1 or element > length then
      self.where:fail("%s has no item %d; it has %d at fixed places, counted from 1", node.name, element, length)
    end
  elseif field.kind == "string" then
    self:read_if_fetched({ op = "text", slot = slot, field = field })
    return "text"
  elseif field.kind ~= "number" then
    self.where:fail("%s is an array; name one of its items, as in %s[1]", node.name, node.name)
  end
  self:read_if_fetched({ op = "number", slot = slot, field = field, element = element })
  return field.kind == "string" and "letter" or described.is_signed and "number" or "unsigned"
end

---@type table<string, fun(writer: xperf.StepWriter, node: xperf.SumNode, slot: integer): xperf.SumType>
local writers = {}

function writers.constant(writer, node, slot)
  writer:add({ op = "constant", slot = slot, value = node.value })
  return type(node.value) == "string" and "text" or "number"
end

function writers.kept(writer, node, slot)
  writer:add({ op = "copy", slot = slot, index = writer.duration + node.slot })
  return node.type
end

function writers.name(writer, node, slot)
  local name, event = node.name, writer.event
  if node.side and not writer.duration then writer.where:fail("'%s.' is for the sums of spans", node.side) end
  if writer.duration and not node.scope and (name == "duration" or name == "ended") then
    local ended = { op = "constant", slot = slot, value = writer.unfinished and 0 or 1 }
    writer:add(name == "ended" and ended or { op = "copy", slot = slot, index = writer.duration })
    return "number"
  end
  if not event then
    writer:add({ op = "constant", slot = slot })
    return "none"
  end
  local of_task = node.scope ~= "fields" and not node.element and expression.TASK_VALUES[name]
  if of_task and not node.scope and event.fields[name] then
    writer.where:fail("%s has a field '%s'; write fields.%s for that, or task.%s for the running task's",
      event.name, name, name, name)
  end
  if of_task then
    writer:read({ op = of_task.op, slot = slot })
    return of_task.type
  end
  if name == "syscall" and not node.scope and steps.call_number(event) then
    writer:read({ op = "syscall", slot = slot, field = steps.call_number(event) })
    return "syscall"
  end
  return node.scope == "task" and writer:refuse_name(node) or writer:field(node, slot)
end

---Writes an expression whose value has to be a number.
---@param node xperf.SumNode
---@param slot integer
function Writer:number(node, slot)
  local type = self:value(node, slot)
  if KINDS[type] ~= "number" and type ~= "none" then
    self.where:fail("%s is %s, where a number is needed", node.name or "a value", NOUNS[type])
  end
end

---@param first xperf.SumType
---@param second xperf.SumType
---@return xperf.SumType type Of a value that is one or the other.
function Writer:either(first, second)
  if first == second or second == "none" then return first end
  if first == "none" then return second end
  if not KINDS[first] or KINDS[first] ~= KINDS[second] then
    self.where:fail("this mixes %s and %s", NOUNS[first], NOUNS[second])
  end
  return KINDS[first] == "text" and "file" or "number"
end

---@package
---@param type xperf.SumType Of what it is compared with.
---@param value number|string
---@return (number|string)[] values
function Writer:meanings(type, value)
  local is_text = value == tostring(value)
  if type == "letter" and is_text and #value == 1 then return { value:byte() } end
  if type ~= "syscall" or not is_text then
    self:either(type, is_text and "text" or "number")
    return { value }
  end
  local numbers, problem = syscalls.numbers_of(self.arch, value --[[@as string]])
  if not numbers then self.where:fail("%s", problem) end
  local values = {}
  for i, call in ipairs(numbers or {}) do values[i] = core.syscall_value(call.number, call.is_32_bit) end
  return values
end

function writers.one_of(writer, node, slot)
  local type, set = writer:value(node[1], slot), {}
  for i = 2, #node do
    if node[i].op ~= "constant" then writer.where:fail("one_of takes a value, and then numbers or texts in quotes") end
    for _, value in ipairs(writer:meanings(type, node[i].value)) do set[#set + 1] = value end
  end
  writer:add(#set == 1 and { op = "equal", slot = slot, value = set[1] } or { op = "one_of", slot = slot, set = set })
  return "number"
end

writers["not"] = function(writer, node, slot)
  writer:value(node[1], slot)
  writer:add({ op = "equal", slot = slot, value = 0 })
  return "number"
end

function writers.neg(writer, node, slot)
  return writer:value({ op = "-", { op = "constant", value = 0 }, node[1] }, slot)
end

writers["and"] = function(writer, node, slot)
  writer:value(node[1], slot)
  local done = writer:jump("jump_if_zero", slot)
  local type = writer:value(node[2], slot)
  writer:place(done)
  return type
end

writers["or"] = function(writer, node, slot)
  local first = writer:value(node[1], slot)
  local done = writer:jump("jump_unless_zero", slot)
  local second = writer:value(node[2], slot)
  writer:place(done)
  return writer:either(first, second)
end

writers["if"] = function(writer, node, slot)
  writer:value(node[1], slot)
  local otherwise = writer:jump("jump_if_zero", slot)
  local first = writer:value(node[2], slot)
  local done = writer:jump("jump", slot)
  writer:place(otherwise)
  local second = writer:value(node[3], slot)
  writer:place(done)
  -- 0 is no value, whatever the other's type.
  if node[2].value == 0 or node[3].value == 0 then return node[2].value == 0 and second or first end
  return writer:either(first, second)
end

function writers.follows(writer, node, slot)
  writer:number(node[1], slot)
  writer:read({ op = "follows", slot = slot })
  return "number"
end

function writers.file(writer, node, slot)
  writer:number(node[1], slot)
  local recorded = writer.event and writer.event.fields[expression.recorded_file(node)]
  writer:read({ op = "file", slot = slot, field = recorded })
  return "file"
end

---@package
---@param node xperf.SumNode
---@param slot integer
---@return xperf.SumType
function Writer:operation(node, slot)
  local op, left, right = OPERATORS[node.op], node[1], node[2]
  local compares = op == "equal" or op == "unequal"
  if compares and (left.op == "constant" or right.op == "constant") then
    local test = right.op == "constant" and { op = "one_of", left, right } or { op = "one_of", right, left }
    return self:value(op == "equal" and test or { op = "not", test }, slot)
  end
  local step = { op = op, slot = slot, index = slot + 1 }
  if compares then
    self:either(self:value(left, slot), self:value(right, slot + 1))
  elseif type(right.value) == "number" then
    self:number(left, slot)
    step.index, step.value = nil, right.value
  else
    self:number(left, slot)
    self:number(right, slot + 1)
  end
  self:add(step)
  return "number"
end

---Writes the steps that leave an expression's value in a slot. They may use the slots above it.
---@param node xperf.SumNode
---@param slot integer
---@return xperf.SumType
function Writer:value(node, slot)
  return (writers[node.op] or Writer.operation)(self, node, slot)
end

---@param filter? xperf.SumNode
---@param slot integer
---@return {step: integer}? label Where to go on if it does not hold.
function Writer:unless(filter, slot)
  if not filter then return nil end
  self:value(filter, slot)
  return self:jump("jump_if_zero", slot)
end

return steps
