---The syntax of what a probe fetches, as in `name=table->name:string`.
local fail = require("xperf.fail")
local lpeg = require("lpeg")
local maps = require("xperf.maps")
local suggest = require("xperf.suggest")
local C, Cc, Cf, Cg, Cp, Ct, P, R, S, V =
  lpeg.C, lpeg.Cc, lpeg.Cf, lpeg.Cg, lpeg.Cp, lpeg.Ct, lpeg.P, lpeg.R, lpeg.S, lpeg.V

local arguments = {}

---@class xperf.Expression
---@field op "name"|"number"|"member"|"index"|"add"|"multiply"|"read"
---@field of? xperf.Expression
---@field by? xperf.Expression
---@field name? string
---@field number? integer

---@class xperf.Argument
---@field name string The field's.
---@field text string What follows the `=`.
---@field value xperf.Expression
---@field type? string
---@field length? xperf.Expression Of a string.

local TYPES = { "u8", "u16", "u32", "u64", "s8", "s16", "s32", "s64", "string", "string[]", "file" }
local LONGEST = 1000

local space = S(" \t\r\n") ^ 0
local letter = R("az", "AZ", "\128\255") + "_"
local word = letter * (letter + R("09")) ^ 0
local digits = "0" * S("xX") * R("09", "af", "AF") * R("09", "af", "AF") ^ -11 + R("09") * R("09") ^ -14
local number = C(P("-") ^ -1 * digits) / tonumber

---@param text string
---@return any
local function token(text) return P(text) * space end

---@param of xperf.Expression
---@param op string
---@param detail string|integer|xperf.Expression
---@return xperf.Expression
local function extend(of, op, detail)
  return { op = op, of = of, [op == "member" and "name" or op == "multiply" and "by" or "number"] = detail }
end

local expression = P({
  "sum",
  product = Cf(V("term") * Cg(Cc("multiply") * token("*") * V("term")) ^ 0, extend),
  sum = Cf(V("product") * Cg(Cc("add") * (token("+") * number + #(P("-") * R("09")) * number) * space) ^ 0, extend),
  term = token("*") * V("term") / function(of) return { op = "read", of = of } end
    + Cf(V("primary") * (V("member") + V("index")) ^ 0, extend),
  primary = token("(") * V("sum") * token(")")
    + number * space / function(value) return { op = "number", number = value } end
    + C(S("$%~") ^ -1 * word) * space / function(name) return { op = "name", name = name } end,
  member = Cg(Cc("member") * (token("->") + token(".")) * C(word + R("09") ^ 1) * space),
  index = Cg(Cc("index") * token("[") * number * space * token("]")),
})
local typed = token(":") * Cg(C(word * P("[]") ^ -1), "type") * space
  * (token("(") * Cg(expression, "length") * token(")")) ^ -1
local specification = space * Ct(Cg(expression, "value") * typed ^ -1) * Cp()

local balanced = P({ "(" * ((1 - S("()")) + V(1)) ^ 0 * ")" })
local item = Ct(space * C(word) * space * "=" * C((balanced + (1 - S(",()"))) ^ 0))
local list = Ct(item * ("," * item) ^ 0) * Cp()

---@param name string
---@param text string
---@return xperf.Argument
local function parse_one(name, text)
  if name:find("^common_") or name:find("^__") then fail("the field name '%s' is reserved; choose another", name) end
  if #text > LONGEST then fail("%s is longer than %d characters", name, LONGEST) end
  local parsed, argument, stop = pcall(specification.match, specification, text)
  if not parsed or not argument or stop <= #text then
    fail("cannot read %s=%s%s; values look like arg1, arg2:string, table->rows or *(arg1+8):u32", name, text,
      parsed and argument and (" at '%s'"):format(text:sub(stop)) or "")
  end
  if argument.type and not require("xperf.lists").set(TYPES)[argument.type] then
    fail("%s: %s", name, suggest.unknown("type", argument.type, TYPES))
  end
  if argument.length and argument.type ~= "string" then fail("%s: only a string takes a length", name) end
  argument.name, argument.text = name, text:match("^%s*(.-)%s*$")
  return argument
end

---@param text? string Such as "size=arg1,name=arg2:string".
---@return xperf.Argument[]
function arguments.parse(text)
  if not text then return {} end
  local matched, items, stop = pcall(list.match, list, text)
  if not matched or not items or stop <= #text then
    fail("cannot read the arguments '%s'; they look like (size=arg1,name=arg2:string)", text)
  end
  local parsed, seen = {}, {}
  for i, pair in ipairs(items) do
    if seen[pair[1]] then fail("two arguments are named %s", pair[1]) end
    seen[pair[1]], parsed[i] = true, parse_one(pair[1], pair[2])
  end
  return parsed
end

---@param by_name? table<string, string> A hook's `args`.
---@return string text As `parse` takes it.
function arguments.text(by_name)
  local items = {}
  for i, name in ipairs(maps.sorted_keys(by_name or {})) do items[i] = name .. "=" .. assert(by_name)[name] end
  return table.concat(items, ",")
end

return arguments
