---A filter on a probe's fields, in the syntax of the kernel's filters on tracepoints. The kernel never sees those
---fields, so the probe's own program applies it.
local exact = require("xperf.core.exact")
local fail = require("xperf.fail")
local fetcher = require("xperf.core.fetcher")
local lpeg = require("lpeg")
local suggest = require("xperf.suggest")
local system = require("xperf.core.system")
local terms = require("xperf.event.terms")
local C, Cc, Cf, Cg, P, R, S, V = lpeg.C, lpeg.Cc, lpeg.Cf, lpeg.Cg, lpeg.P, lpeg.R, lpeg.S, lpeg.V

local LONGEST_PATTERN = 63

-- Each operator is a test, or the opposite of one.
local OPERATORS = {
  ["=="] = { "equal" }, ["!="] = { "equal", true }, ["<"] = { "less" }, [">="] = { "less", true },
  [">"] = { "greater" }, ["<="] = { "greater", true }, ["&"] = { "shares_bits" }, ["~"] = { "matches" },
}

local space = S(" \t\r\n") ^ 0
local word = C((R("az", "AZ", "09") + S("_-")) ^ 1) * space
local quoted = ('"' * C((1 - P('"')) ^ 0) * '"' + "'" * C((1 - P("'")) ^ 0) * "'") * space
local operator = C(S("=!<>") * "=" + S("<>~") + "&" * -P("&")) * space

---@param left table
---@param op string
---@param right table
---@return table
local function joined(left, op, right)
  return { op = op, left, right }
end

local grammar = space * P({
  "any",
  any = Cf(V("all") * Cg("||" * space * Cc("or") * V("all")) ^ 0, joined),
  all = Cf(V("term") * Cg("&&" * space * Cc("and") * V("term")) ^ 0, joined),
  term = "!" * space * V("term") / function(of) return { op = "not", of } end
    + "(" * space * V("any") * ")" * space
    + word * operator * (quoted + word) / function(field, op, value) return { field = field, op = op,
      value = value } end,
}) * -1

---The tables by which a string is matched one byte at a time: see xp_predicate.
---@param pattern string
---@param is_glob boolean
---@return table
local function matcher(pattern, is_glob)
  local masks, stars, one, position, at = {}, exact.bits(0), exact.bits(1), 0, 1
  for byte = 0, 255 do masks[byte] = exact.bits(0) end
  while at <= #pattern do
    local item = is_glob and (pattern:match("^%[[!^]?.[^%]]*%]", at) or pattern:match("^%*+", at))
      or pattern:sub(at, at)
    if is_glob and item:find("^%*") then
      stars = stars + one
    else
      local is_class = is_glob and (#item > 1 or item == "?")
      for byte = 1, 255 do
        local matches = is_class and system.glob_matches(item, string.char(byte)) or item == string.char(byte)
        masks[byte] = masks[byte] + (matches and one or 0)
      end
      one, position = one * 2, position + 1
    end
    at = at + #item
  end
  if position > LONGEST_PATTERN then
    fail("'%s' is longer than %d characters; match its end, as in ~ \"*%s\"", pattern, LONGEST_PATTERN,
      pattern:sub(-20))
  end
  return { masks = masks, stars = stars, value = one }
end

---@param node {field: string, op: string, value: string}
---@param format xperf.Tracepoint
---@return table predicate
---@return boolean? is_opposite
local function compare(node, format)
  local field = format.field[node.field] or fail("%s", suggest.unknown("field", node.field, format.field))
  local test, is_opposite = OPERATORS[node.op][1], OPERATORS[node.op][2] == true
  local described, predicate = field.description, {}
  if field.kind == "number" then
    local sign, digits = node.value:match("^(%-?)(.*)$")
    local value = test ~= "matches" and terms.integer(digits)
      or fail("%s is a number, so it cannot be compared with %s '%s'", node.field, node.op, node.value)
    predicate = { test = test, value = sign == "-" and -exact.bits(value) or exact.bits(value) }
  elseif field.kind == "array" or field.kind == "cpumask" or test ~= "equal" and test ~= "matches" then
    fail("%s cannot be compared with %s", node.field, node.op)
  else
    predicate = matcher(node.value, test == "matches")
    predicate.test = field.type:find("^__data_loc") and "matches" or "matches_in_place"
    predicate.is_list = field.kind == "strings"
  end
  predicate.offset, predicate.size, predicate.is_signed = described.offset, described.size, described.is_signed
  predicate.unread_mask = described.unread_mask
  return predicate, is_opposite
end

---@param node table
---@return integer # How many comparisons it holds.
local function size_of(node)
  return node.field and 1 or size_of(node[1]) + (node[2] and size_of(node[2]) or 0)
end

---@param text string
---@param format xperf.Tracepoint
---@return table[] predicates The fields of each `xp_predicate`.
return function(text, format)
  local parsed, tree = pcall(grammar.match, grammar, text)
  if not (parsed and tree) then
    fail("cannot read the filter '%s'; it may compare fields, as in 'size > 10 && name ~ \"a*\"'", text)
  end
  local predicates, count = {}, size_of(tree)
  if count > fetcher.MOST_PREDICATES then fail("a filter has at most %d comparisons", fetcher.MOST_PREDICATES) end
  local function add(node, if_true, if_false)
    if node.op == "not" then return add(node[1], if_false, if_true) end
    if not node.field then
      local second = #predicates + size_of(node[1])
      add(node[1], node.op == "and" and second or if_true, node.op == "or" and second or if_false)
      return add(node[2], if_true, if_false)
    end
    local predicate, is_opposite = compare(node, format)
    predicate.if_true, predicate.if_false = is_opposite and if_false or if_true, is_opposite and if_true or if_false
    predicate.if_unread, predicates[#predicates + 1] = if_false, predicate
  end
  add(tree, count, count + 1)
  return predicates
end
