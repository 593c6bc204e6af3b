---perf's event syntax, as a tree. What the names mean is decided elsewhere.
local fail = require("xperf.fail")
local lpeg = require("lpeg")
local C, Cc, Cg, Cp, Ct, P, R, S, V = lpeg.C, lpeg.Cc, lpeg.Cg, lpeg.Cp, lpeg.Ct, lpeg.P, lpeg.R, lpeg.S, lpeg.V

---@alias xperf.Term {name: string, value: string?}

---@class xperf.EventNode
---@field text string As typed, but for its arguments.
---@field name? string An event, a PMU, or a tracepoint's system.
---@field tracepoint? string
---@field breakpoint? string Its address.
---@field length? string
---@field access? string
---@field probe? string Its kind.
---@field path? string
---@field symbol? string
---@field arguments? string What a probe or a tracepoint is to fetch.
---@field package name_end integer Where a probe's or a tracepoint's name ends in the whole list.
---@field terms? xperf.Term[]
---@field modifiers? string
---@field members? xperf.EventNode[] For a group.

local syntax = {}

---With those of perf that xperf refuses or has no use for.
syntax.MODIFIERS = "ukhIGHpPSDWeRXb"
syntax.MODIFIER_CHOICES = "choose from u k h I G H p P S D W e R"

local space = S(" \t\r\n") ^ 0
local alphanumeric = R("az", "AZ", "09")
local letter = alphanumeric + S("_.-*?[]!+$@")
local word = letter ^ 1
local comma = space * "," * space

local quoted = "'" * C((1 - P("'")) ^ 0) * "'" + '"' * C((1 - P('"')) ^ 0) * '"'
local term = Ct(Cg(word, "name") * (space * "=" * space * Cg(quoted + C((1 - S(",/ ")) ^ 1), "value")) ^ -1)
local term_list = space * Ct((term * (comma * term) ^ 0) ^ -1) * space
local terms = "/" * Cg(term_list, "terms") * "/"
local modifiers = Cg(R("az", "AZ") ^ 1, "modifiers")
local ending = terms * (P(":") ^ -1 * modifiers) ^ -1 + (":" * modifiers) ^ -1

local number = R("09") * alphanumeric ^ 0
local breakpoint = "mem:" * Cg(number, "breakpoint") * ("/" * Cg(number, "length")) ^ -1
  * (":" * Cg(S("rwx") ^ 1, "access") * -letter) ^ -1
-- Go's names have parentheses, and the slashes of a package's path; in quotes a name may have anything.
local balanced = P({ "(" * ((1 - S("()")) + V(1)) ^ 0 * ")" })
local plain = alphanumeric + S("_-")
local package = (plain + ".") ^ 1 * ("/" * #((plain ^ 1 * "/") ^ 0 * plain ^ 1 * ".") * (plain + ".") ^ 1) ^ 1
local name_part = (letter + R("\128\255") + "::" + lpeg.B(".") * balanced) ^ 1
local symbol = Cg(quoted + C(package * name_part ^ -1 + name_part), "symbol")
local arguments =
  Cg(Cp(), "name_end") * (#P("(") * Cg(balanced / function(text) return text:sub(2, -2) end, "arguments")) ^ -1
local path = ":" * Cg((1 - S(":,")) ^ 1, "path") * ":"
local only_modifiers = S(syntax.MODIFIERS) ^ 1 * -(letter + S(":/("))
local probe = (Cg(P("uprobe") + "uretprobe", "probe") * path * V("symbol")
  + Cg(P("usdt"), "probe") * path * Cg(word * (":" * -only_modifiers * word) ^ -1, "symbol")
  + Cg(P("kprobe") + "kretprobe", "probe") * ":" * V("symbol")) * V("arguments")
local named = Cg(word, "name") * (":" * -only_modifiers * Cg(word, "tracepoint") * V("arguments")) ^ -1

local event = C(Ct((V("breakpoint") + V("probe") + V("named")) * V("ending"))) / function(text, node)
  local from, to = text:find(("(%s)"):format(node.arguments), 1, true)
  node.text = node.arguments and text:sub(1, from - 1) .. text:sub(to + 1) or text
  return node
end
local members = Cg(Ct(V("event") * (comma * V("event")) ^ 0), "members")
local group = Ct(Cg(word + Cc(nil), "name") * "{" * space * members * space * "}" * (":" * modifiers) ^ -1)

---LPeg copies a pattern into each that uses it, which for these large ones would take a tenth of `stat`'s start.
---@param start any A pattern.
---@return any grammar
local function with_rules(start)
  return P({ start, item = group + V("event"), event = event, breakpoint = breakpoint, probe = probe, named = named,
    symbol = symbol, arguments = arguments, ending = ending })
end

local list = with_rules(space * Ct((V("item") * (comma * V("item")) ^ 0) ^ -1) * space * Cp())

---@param text string
---@return xperf.EventNode[]
function syntax.parse(text)
  local nodes, stop = list:match(text)
  if stop <= #text then
    fail("cannot read the event list '%s' at '%s'; events look like cycles:u, pmu/term=1/, system:name or {a,b}",
      text, text:sub(stop))
  end
  if #nodes == 0 then fail("the event list is empty; 'xperf list' shows the events") end
  return nodes
end

---@param text string Such as "event=0x3c,edge".
---@return xperf.Term[]
function syntax.terms(text)
  return (term_list * -1):match(text) or fail("cannot read the event terms '%s'", text)
end

---A probe or a tracepoint, with arguments and terms added to those that it has.
---@param text string
---@param fetched string Such as "size=arg1", or empty.
---@param added string Such as "period=2", or empty.
---@return string
function syntax.with(text, fetched, added)
  local node = with_rules(V("event") * -1):match(text)
  if not node then return text end -- parsing it will say what is wrong
  local function joined(own, more) return own and own ~= "" and own .. (more ~= "" and "," .. more or "") or more end
  if not node.name_end then fail("only probes and tracepoints take arguments, and %s is neither", text) end
  local name = node.text:sub(1, node.name_end - 1)
  local own_terms = node.text:sub(node.name_end):match("^/(.*)/")
  local all_fetched, all_terms, letters = joined(node.arguments, fetched), joined(own_terms, added), node.modifiers
    or ""
  return name .. (all_fetched ~= "" and "(" .. all_fetched .. ")" or "")
    .. (all_terms ~= "" and "/" .. all_terms .. "/" .. letters or letters ~= "" and ":" .. letters or "")
end

return syntax
