---Turns a formula's text into its tree. A dialect supplies the tokens and the operators' precedence.
local lpeg = require("lpeg")
local C, Cc, Cp, P, R, S, match = lpeg.C, lpeg.Cc, lpeg.Cp, lpeg.P, lpeg.R, lpeg.S, lpeg.match

---A node's operands are its array part: for "if" the condition, then the two values.
---@class xperf.Formula
---@field op string "number", "name", "call", "if", "neg", "not", "and", "or", arithmetic or a comparison.
---@field value? number
---@field name? string Of an operand or a function.
---@field at? integer Where a name starts in the text.
---@field shared? boolean It stands in several places of the tree, so a walk need enter it only once.
---@field [integer] xperf.Formula

---@class xperf.FormulaDialect
---@field token any An LPeg pattern that captures a kind ("number", "name" or "symbol") and the token's text.
---@field binary table<string, {op: string, level: integer}> By symbol; higher levels bind tighter.
---@field unary table<string, {op: string, level: integer}>
---@field functions table<string, integer[]> The least and most arguments.

local parser = {}

local DEEPEST, MOST_TOKENS, MOST_TERMS, SHORTEST_SHARED = 90, 20000, 6000, 40
local COMPARISONS = { ["<"] = true, [">"] = true, ["<="] = true, [">="] = true, ["=="] = true, ["!="] = true }

local space, digits = S(" \t\r\n") ^ 0, R("09") ^ 1
local letter = R("az", "AZ", "\128\255") + "_"
local in_name = letter + R("09") + S(".:")

---An unsigned number, for dialects.
parser.number = (P("0") * S("xX") * R("09", "af", "AF") ^ 1
  + (digits * ("." * digits ^ -1) ^ -1 + "." * digits) * (S("eE") * S("+-") ^ -1 * digits) ^ -1) * -in_name

local function quoted(mark)
  return mark * C((1 - P(mark)) ^ 1) * mark
end

---@param levels string[] The operators of each level, loosest first.
---@return table<string, {op: string, level: integer}>
local function by_symbol(levels)
  local operators = {}
  for level, symbols in ipairs(levels) do
    for symbol in symbols:gmatch("%S+") do operators[symbol] = { op = symbol, level = level } end
  end
  return operators
end

---@type xperf.FormulaDialect
parser.native = {
  token = Cc("number") * C(parser.number)
    + Cc("symbol") * C((P("and") + "or" + "not" + "if" + "else") * -in_name + S("<>=!") * "=" + S("<>+-*/%(),"))
    + Cc("name") * (C(P("#") ^ -1 * letter * (in_name + "[" * digits * "]") ^ 0)
      + quoted('"') + quoted("'") + quoted("`")),
  binary = by_symbol({ "or", "and", "", "< > <= >= == !=", "+ -", "* / %" }),
  unary = { ["not"] = { op = "not", level = 3 }, ["-"] = { op = "neg", level = 7 } },
  functions = {
    min = { 1, 100 }, max = { 1, 100 }, abs = { 1, 1 }, sqrt = { 1, 1 }, floor = { 1, 1 }, d_ratio = { 2, 2 },
  },
}

---@class xperf.FormulaReader
---@field text string
---@field dialect xperf.FormulaDialect
---@field pattern any
---@field kind? string Of the next token; nil at the end.
---@field word? string
---@field symbol? string The word, if it is one.
---@field resolve? fun(node: xperf.Formula): xperf.Formula
---@field at integer
---@field after integer
---@field tokens integer
---@field depth integer
---@field groups table<string, {node: xperf.Formula, tokens: integer}> Those in brackets, by their text.
local Reader = {}
Reader.__index = Reader

---@param message string
---@param at? integer
function Reader:fail(message, at)
  error({ message = message, at = at or self.at })
end

---@return string? word The token that was next.
function Reader:advance()
  local taken = self.word
  local at, kind, word, after = match(self.pattern, self.text, self.after)
  self.at, self.kind, self.word, self.symbol, self.after = at, kind, word, kind == "symbol" and word or nil, after
  if not kind and at <= #self.text then
    local rest = self.text:match("^%S+", self.at) or ""
    self:fail(rest:find("^[\"'`]") and "a quoted name is empty or not closed" or ("unexpected '%s'"):format(rest))
  end
  self.tokens = self.tokens + 1
  if self.tokens > MOST_TOKENS then self:fail("the formula is too long; split it") end
  return taken
end

---@param symbol string
---@return boolean
function Reader:accept(symbol)
  return self.symbol == symbol and self:advance() ~= nil
end

---@param wanted string
function Reader:expected(wanted)
  self:fail(("expected %s, found %s"):format(wanted, self.kind and ("'%s'"):format(self.word) or "the end"))
end

---@param node xperf.Formula A name that an opening bracket follows.
---@return xperf.Formula
function Reader:call(node)
  local functions = self.dialect.functions
  local arity = functions[node.name]
  if not arity then self:fail(require("xperf.suggest").unknown("function", node.name, functions), node.at) end
  local resolve = not parser.native.functions[node.name] and self.resolve
  if resolve then self.resolve = nil end -- the dialect's own functions take names as they are written
  node.op = "call"
  self:advance()
  repeat node[#node + 1] = self:conditional() until not self:accept(",")
  if not self:accept(")") then self:expected("',' or ')'") end
  if #node < arity[1] or #node > arity[2] then
    self:fail(("%s cannot take %d arguments"):format(node.name, #node), node.at)
  end
  if not resolve then return node end
  self.resolve = resolve
  return resolve(node)
end

---Vendors write out the same long groups again and again. Each is read once.
---@return xperf.Formula
function Reader:group()
  local text, at, before = self.text:match("^%b()", self.at) or "", self.at, self.tokens
  local known = self.groups[text]
  if known then
    self.after, self.tokens, known.node.shared = at + #text, before + known.tokens, true
    self:advance()
    return known.node
  end
  self:advance()
  local node = self:conditional()
  if #text >= SHORTEST_SHARED and self.after == at + #text then -- a quoted name may hold a bracket
    self.groups[text] = { node = node, tokens = self.tokens - before }
  end
  if not self:accept(")") then self:expected("')'") end
  return node
end

---@return xperf.Formula
function Reader:operand()
  local kind, at = self.kind, self.at
  if kind == "number" then
    return { op = "number", value = tonumber(self:advance()) or self:fail("the exponent is too large", at) }
  end
  if kind == "name" then
    local node = { op = "name", name = self:advance(), at = at }
    return self.symbol == "(" and self:call(node) or self.resolve and self.resolve(node) or node
  end
  if self.symbol == "(" then return self:group() end
  local unary = self.dialect.unary[self.word]
  if not unary then self:expected("a name or a number") end
  self:advance()
  return { op = unary.op, self:binary(unary.level) }
end

function Reader:descend()
  self.depth = self.depth + 1
  if self.depth > DEEPEST then self:fail("the formula is nested too deeply; split it") end
end

---@param loosest integer
---@return xperf.Formula
function Reader:binary(loosest)
  self:descend()
  local node, compared = self:operand(), false
  for terms = 1, MOST_TERMS do
    local operator = self.dialect.binary[self.symbol]
    if not operator or operator.level < loosest then break end
    if terms == MOST_TERMS then self:fail(("the formula is too long, with over %d terms; split it"):format(terms)) end
    if compared and COMPARISONS[operator.op] then self:fail("comparisons do not chain; join them with 'and'") end
    self:advance()
    node, compared = { op = operator.op, node, self:binary(operator.level + 1) }, COMPARISONS[operator.op]
  end
  self.depth = self.depth - 1
  return node
end

---@return xperf.Formula
function Reader:conditional()
  local node = self:binary(1)
  if self.symbol ~= "if" then return node end
  self:advance()
  self:descend()
  local condition = self:binary(1)
  if not self:accept("else") then self:expected("'else'") end
  node = { op = "if", condition, node, self:conditional() }
  self.depth = self.depth - 1
  return node
end

---@return xperf.Formula
function Reader:whole()
  self:advance()
  local tree = self:conditional()
  if self.kind then self:expected("an operator") end
  return tree
end

local patterns = setmetatable({}, { __mode = "k" })

---@param text string
---@param dialect? xperf.FormulaDialect
---@param resolve? fun(node: xperf.Formula): xperf.Formula Replaces names, and calls that only the dialect knows.
---@return xperf.Formula? tree
---@return string? problem Includes the column.
---@return integer? column
function parser.parse(text, dialect, resolve)
  dialect = dialect or parser.native
  patterns[dialect] = patterns[dialect] or space * Cp() * (dialect.token * Cp()) ^ -1
  local reader = {
    text = text, dialect = dialect, pattern = patterns[dialect], after = 1, tokens = 0, depth = 0, groups = {},
    resolve = resolve,
  }
  local ok, result = pcall(Reader.whole, setmetatable(reader, Reader))
  if ok then return result end
  local mistake = result --[[@as {message: string, at: integer}]]
  if type(mistake) ~= "table" then error(mistake, 0) end
  return nil, ("column %d of the formula: %s"):format(mistake.at, mistake.message), mistake.at
end

return parser
