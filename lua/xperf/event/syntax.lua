---perf's event syntax, as a tree. What the names mean is decided elsewhere.
local fail = require("xperf.fail")
local lpeg = require("lpeg")
local C, Cc, Cg, Cp, Ct, P, R, S = lpeg.C, lpeg.Cc, lpeg.Cg, lpeg.Cp, lpeg.Ct, lpeg.P, lpeg.R, lpeg.S

---@alias xperf.Term {name: string, value: string?}

---@class xperf.EventNode
---@field text string As typed.
---@field name? string An event, a PMU, or a tracepoint's system.
---@field tracepoint? string
---@field breakpoint? string Its address.
---@field length? string
---@field access? string
---@field probe? string Its kind.
---@field path? string
---@field symbol? string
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
local symbol = Cg(word * ("::" * word) ^ 0, "symbol")
local probe = Cg(P("uprobe") + "uretprobe", "probe") * ":" * Cg((1 - S(":,")) ^ 1, "path") * ":" * symbol
  + Cg(P("kprobe") + "kretprobe", "probe") * ":" * symbol
local only_modifiers = S(syntax.MODIFIERS) ^ 1 * -(letter + S(":/"))
local named = Cg(word, "name") * (":" * -only_modifiers * Cg(word, "tracepoint")) ^ -1

local event = C(Ct((breakpoint + probe + named) * ending)) / function(text, node)
  node.text = text
  return node
end
local members = Cg(Ct(event * (comma * event) ^ 0), "members")
local group = Ct(Cg(word + Cc(nil), "name") * "{" * space * members * space * "}" * (":" * modifiers) ^ -1)
local item = group + event
local list = space * Ct((item * (comma * item) ^ 0) ^ -1) * space * Cp()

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

return syntax
