local xperf = require("xperf")

return xperf.sort_key {
  about = "The outermost C++ namespace or Rust crate; namespace=2 keeps two levels",
  title = "Namespace",
  from = "sym",
  argument = "1",
  default = "(global)",
  ---@param sym xperf.Symbol
  ---@param levels string
  value = function(sym, levels)
    if not sym.known then return sym.name end
    -- A Rust method of a trait is named <Type as Trait>::method, and belongs with the type.
    local receiver = sym.name:match("^<[&*%s]*(.-) as ") or sym.name:match("^<[&*%s]*([^<>]*)")
    local name = receiver and receiver:gsub("^mut ", ""):gsub("^dyn ", "") .. "::" or sym.name
    name = name:gsub("%(anonymous namespace%)", "{anonymous}"):gsub("%f[%w_]operator%f[^%w_].*", "")
    name = name:gsub("%b<>", ""):gsub("%b()", ""):match("[^%s*&]*$")
    local parts, wanted = {}, tonumber(levels) or error("namespace= takes a number of levels, not " .. levels, 0)
    for part in name:gmatch("([^:]+)::") do
      if #parts < wanted then parts[#parts + 1] = part end
    end
    return parts[1] and table.concat(parts, "::")
  end,
}
