local xperf = require("xperf")

---With no glob, the sampled function is that of the key `sym`, and not a call that was inlined into it.
---@param sym xperf.Symbol
---@param glob string
---@return boolean
local function is_callee(sym, glob)
  if glob == "*" then return not sym.inlined end
  return sym.name == glob or xperf.glob_matches(glob, sym.name)
end

return xperf.sort_key {
  about = "The function that called the sampled one; caller=GLOB gives what called such a function",
  title = "Caller",
  from = "stack",
  argument = "*",
  default = "(none)",
  ---@param stack xperf.Stack
  ---@param glob string
  value = function(stack, glob)
    local callee
    for _, frame in ipairs(stack) do
      for _, call in ipairs(frame.inlines) do
        local name = call.sym.name
        -- A function that calls itself is not its own caller.
        if callee and name ~= callee then return call.sym end
        if is_callee(call.sym, glob) then callee = name end
      end
    end
  end,
}
