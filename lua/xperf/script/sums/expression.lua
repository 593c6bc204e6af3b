---The expressions of declared sums: their syntax, and what their names can mean.
local lpeg = require("lpeg")
local parser = require("xperf.metric.parser")
local C, Cc, P, R, S = lpeg.C, lpeg.Cc, lpeg.P, lpeg.R, lpeg.S

local expression = {}

---What an event's task gives, and the step that reads each.
expression.TASK_VALUES = {
  comm = { op = "comm", type = "text" }, pid = { op = "pid", type = "number" }, tid = { op = "tid", type = "number" },
  cpu = { op = "cpu", type = "number" }, period = { op = "period", type = "number" },
  stack = { op = "stack", type = "stack" }, sym = { op = "place", type = "sym" }, dso = { op = "place", type = "dso" },
}

local LEVELS = { "or ||", "and &&", "", "< > <= >= == !=", "|", "&", "<< >>", "+ -", "* / %" }
local SPELLINGS = { ["||"] = "or", ["&&"] = "and" }

local binary = {}
for level, symbols in ipairs(LEVELS) do
  for symbol in symbols:gmatch("%S+") do binary[symbol] = { op = SPELLINGS[symbol] or symbol, level = level } end
end

local letter = R("az", "AZ") + "_"
local in_name = letter + R("09") + "."

---@param mark string
---@return any
local function quoted(mark)
  return mark * (1 - P(mark)) ^ 0 * mark
end

---A text is a name that has its quotes.
---@type xperf.FormulaDialect
local DIALECT = {
  token = Cc("number") * C(parser.number)
    + Cc("symbol") * C((P("and") + "or" + "not" + "if" + "else") * -in_name
      + "&&" + "||" + "<<" + ">>" + S("<>=!") * "=" + S("<>+-*/%(),&|!"))
    + Cc("name") * C(letter * in_name ^ 0 * ("[" * R("09") ^ 1 * "]") ^ -1 + quoted('"') + quoted("'")),
  binary = binary,
  unary = {
    ["not"] = { op = "not", level = 3 }, ["!"] = { op = "not", level = #LEVELS + 1 },
    ["-"] = { op = "neg", level = #LEVELS + 1 },
  },
  functions = { min = { 2, 2 }, max = { 2, 2 }, one_of = { 2, 1000 }, follows = { 1, 1 }, file = { 1, 1 } },
}

---A formula's node, or a `constant`, or a `name` taken apart. `to.fields.args[2]` has all the parts.
---@class xperf.SumNode
---@field op string
---@field value? number|string
---@field name? string
---@field side? "from"|"to"
---@field scope? "task"|"fields"
---@field element? integer
---@field slot? integer With `type`, for a value that a span has `kept`.
---@field type? xperf.SumType
---@field [integer] xperf.SumNode

---@param typed string
---@return xperf.SumNode
local function name_node(typed)
  local node = { op = "name" }
  local name, element = typed:match("^(.*)%[(%d+)%]$")
  name, node.element = name or typed, tonumber(element or "")
  for _, part in ipairs({ { "side", "from", "to" }, { "scope", "task", "fields" } }) do
    local prefix, rest = name:match("^(%a+)%.(.+)")
    if prefix == part[2] or prefix == part[3] then node[part[1]], name = prefix, rest end
  end
  node.name = name
  return node
end

---@param value any
---@return xperf.SumNode
local function constant(value)
  if type(value) == "number" and (value % 1 ~= 0 or math.abs(value) > 2 ^ 53) then
    error(("%s is not a whole number up to 2^53"):format(value), 0)
  end
  return { op = "constant", value = value == true and 1 or value or 0 }
end

---@param node xperf.Formula
---@param options table<string, any>
---@return xperf.SumNode
local function converted(node, options)
  if node.op == "number" then return constant(node.value) end
  if node.op == "name" then
    local option = node.name:match("^options%.(.*)")
    if option then return constant(options[option]) end
    return node.name:find("^['\"]") and constant(node.name:sub(2, -2)) or name_node(node.name)
  end
  local made = { op = node.op == "call" and node.name or node.op }
  for i, operand in ipairs(node) do made[i] = converted(operand, options) end
  if made.op == "neg" and type(made[1].value) == "number" then return constant(-made[1].value) end
  return made
end

---@param text string
---@param options table<string, any> The script's, which `options.NAME` reads.
---@param where xperf.Place
---@return xperf.SumNode
function expression.parse(text, options, where)
  local tree, problem = parser.parse(text, DIALECT)
  if not tree then where:fail("'%s': %s", text, problem) end
  local ok, result = pcall(converted, tree, options)
  if not ok then where:fail("'%s': %s", text, result) end
  return result
end

---Calls `visit` with each node, outermost first.
---@param node xperf.SumNode
---@param visit fun(node: xperf.SumNode)
function expression.walk(node, visit)
  visit(node)
  for _, operand in ipairs(node) do expression.walk(operand, visit) end
end

---@param node xperf.SumNode
---@return string # The same for nodes that are alike.
function expression.spelling(node)
  local parts = { node.op, node.scope or "", node.name or "", node.element or "", ("%q"):format(node.value or "") }
  for _, operand in ipairs(node) do parts[#parts + 1] = expression.spelling(operand) end
  return "(" .. table.concat(parts, " ") .. ")"
end

---@param call xperf.SumNode Of `file`.
---@return string? name Of the field in which a recording has that descriptor's name.
---@return string? descriptor as a hook's `args` has it, where items count from 0.
function expression.recorded_file(call)
  local field = call[1]
  if field.op ~= "name" then return nil end
  return ("file_%s%s"):format(field.name, field.element or ""),
    field.element and ("%s[%d]"):format(field.name, field.element - 1) or field.name
end

return expression
