local xperf = require("xperf")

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
        if name == glob or xperf.glob_matches(glob, name) then callee = name end
      end
    end
  end,
}
