---The formula language of metrics and layouts: text to tree, and tree to Lua function.
---Truth is a number: comparisons give 1 or 0, and anything but 0 is true.
local maps = require("xperf.maps")
local new_buffer = require("string.buffer").new

local formula = {}

---Gives the value, or nothing, the reason, and the operand that was missing.
---@alias xperf.Evaluator fun(values: table<string, any>): number?, string?, string?

---@param text string
---@param dialect? xperf.FormulaDialect
---@return xperf.Formula? tree
---@return string? problem Includes the column.
---@return integer? column
function formula.parse(text, dialect)
  return require("xperf.metric.parser").parse(text, dialect)
end

---Parses a module's formula; a mistake is raised as `file:line: what is wrong`.
---@param text string
---@param place xperf.Place
---@return xperf.Formula
function formula.parse_at(text, place)
  local tree, problem = formula.parse(text)
  if not tree then place:fail("%s", problem) end
  return tree --[[@as xperf.Formula]]
end

---The operands' names, each once, in the order of the tree.
---@param tree xperf.Formula
---@return string[]
function formula.names(tree)
  local names, seen = {}, {}
  local function visit(node)
    if node.op == "name" and not seen[node.name] then names[#names + 1], seen[node.name] = node.name, true end
    if seen[node] then return end
    if node.shared then seen[node] = true end
    for i = 1, #node do visit(node[i]) end
  end
  visit(tree)
  return names
end

local DIVISOR = 'if $2 == 0 then return nil, "division by zero" end '

---What each operator does to its operands $1 and $2, leaving the result in $1.
local STATEMENTS = {
  ["+"] = "$1 = $1 + $2", ["-"] = "$1 = $1 - $2", ["*"] = "$1 = $1 * $2",
  ["/"] = DIVISOR .. "$1 = $1 / $2", ["%"] = DIVISOR .. "$1 = math.fmod($1, $2)",
  ["<"] = "$1 = $1 < $2 and 1 or 0", ["<="] = "$1 = $1 <= $2 and 1 or 0",
  [">"] = "$1 = $1 > $2 and 1 or 0", [">="] = "$1 = $1 >= $2 and 1 or 0",
  ["=="] = "$1 = $1 == $2 and 1 or 0", ["!="] = "$1 = $1 ~= $2 and 1 or 0",
  xor = "$1 = ($1 ~= 0) ~= ($2 ~= 0) and 1 or 0", ["not"] = "$1 = $1 == 0 and 1 or 0", neg = "$1 = 0 - $1",
  min = "$1 = math.min($1, $2)", max = "$1 = math.max($1, $2)", d_ratio = "$1 = $2 == 0 and 0 or $1 / $2",
  abs = "$1 = math.abs($1)", sqrt = "$1 = math.sqrt($1)", floor = "$1 = math.floor($1)",
}
local OPERAND = '$1 = values[%q] if type($1) ~= "number" then return nil, %q, %q end'
local PART = "$1, reason, missing = parts[%d](values) if not $1 then return nil, reason, missing end"
local FINITE = 'if r1 - r1 ~= 0 then return nil, "the result is not a finite number" end'

---@type table<string, string[]> Each template with the registers of each slot.
local placed = maps.memo(function(template)
  return maps.memo(function(slot) return template:gsub("%$1", "r" .. slot):gsub("%$2", "r" .. slot + 1) .. "\n" end)
end)

---Straight-line Lua over registers, so that long formulas do not nest. Names enter only as quoted strings.
---@param tree xperf.Formula
---@param parts table<any, any> Gets the shared nodes, which have functions of their own, and the position of each.
---@return string statements They leave the value in r1.
local function statements_of(tree, parts)
  local code, registers, checked, branches = new_buffer(), {}, {}, 0
  local function put(template, slot, a, b, c) code:putf(placed[template][slot], a, b, c) end
  local function emit(node, slot)
    local op = node.op
    if not registers[slot] then registers[slot] = "r" .. slot end
    if op == "number" then return put(node.value == math.huge and "$1 = 1 / 0" or "$1 = %.17g", slot, node.value) end
    if op == "name" then
      if checked[node.name] then return put("$1 = values[%q]", slot, node.name) end
      checked[node.name] = branches == 0 -- later uses need no check, unless this one may be skipped
      return put(OPERAND, slot, node.name, "no value for " .. node.name, node.name)
    end
    if node.shared and node ~= tree then
      if not parts[node] then parts[#parts + 1], parts[node] = node, #parts + 1 end
      return put(PART, slot, parts[node])
    end
    emit(node[1], slot)
    if op == "if" or op == "and" or op == "or" then branches = branches + 1 end
    if op == "if" then
      put("if $1 ~= 0 then", slot)
      emit(node[2], slot)
      put("else", slot)
      emit(node[3], slot)
      branches = branches - 1
      return put("end", slot)
    end
    if op == "and" or op == "or" then
      put(op == "and" and "if $1 ~= 0 then" or "if $1 == 0 then", slot)
      emit(node[2], slot)
      branches = branches - 1
      return put("end $1 = $1 ~= 0 and 1 or 0", slot)
    end
    local statement = assert(STATEMENTS[op == "call" and node.name or op], "unknown operator")
    if not node[2] and not statement:find("$2", 1, true) then return put(statement, slot) end
    for i = 2, #node do
      emit(node[i], slot + 1)
      put(statement, slot)
    end
  end
  emit(tree, 1)
  return ("local reason, missing, %s\n%s\n"):format(table.concat(registers, ", "), code)
end

---@param tree xperf.Formula
---@return string
local function source_of(tree)
  local parts, pieces = {}, { "local math, type = ... local parts = {}" }
  local whole = statements_of(tree, parts)
  for i, part in ipairs(parts) do -- which may add to them
    pieces[i + 1] = ("parts[%d] = function(values) %s return r1 end"):format(i, statements_of(part, parts))
  end
  return ("%s return function(values) %s %s return r1 end"):format(table.concat(pieces, "\n"), whole, FINITE)
end

---An operand that is not a number counts as missing. Branches that are not taken need no operands.
---@param tree xperf.Formula
---@return xperf.Evaluator
function formula.compile(tree)
  local chunk = load(source_of(tree), "=formula", "t", {})
  return chunk and chunk(math, type) or function() return nil, "the formula is too long; split it" end
end

---Operands are read from left to right, so a condition is never constant unless its first is.
---@param tree xperf.Formula
---@param constants table<string, number>
---@return boolean
local function may_be_constant(tree, constants)
  while tree[1] do tree = tree[1] end
  return tree.op ~= "name" or type(constants[tree.name]) == "number"
end

---@param tree xperf.Formula
---@param constants table<string, number>
---@return number?
local function value_of(tree, constants)
  return tree.op == "name" and constants[tree.name] or (formula.compile(tree)(constants))
end

---Drops the branches that constant conditions rule out, so that their events need not be counted.
---@param tree xperf.Formula
---@param constants table<string, number>
---@return xperf.Formula
function formula.prune(tree, constants)
  local pruned = {}
  local function prune(node)
    if not node[1] or pruned[node] then return pruned[node] or node end
    local copy = node -- until a child changes
    for i = 1, #node do
      local child = prune(node[i])
      if child ~= node[i] and copy == node then copy = { op = node.op, name = node.name, unpack(node) } end
      copy[i] = child
    end
    local condition = node.op == "if" and may_be_constant(copy[1], constants) and value_of(copy[1], constants)
    copy = condition and copy[condition ~= 0 and 2 or 3] or copy
    if node.shared then pruned[node], copy.shared = copy, true end
    return copy
  end
  return prune(tree)
end

return formula
