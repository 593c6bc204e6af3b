-- Prints the share of samples whose stack reaches its thread's entry, and how many have no user's part to unwind.
local script = require("xperf").script { about = "How many stacks are whole" }
local whole, cut, kernel_only = 0, 0, 0

script:on("*", { stacks = true }, function(s)
  local root = s.stack[#s.stack]
  if s.stack.cut then
    cut = cut + 1
  elseif not root or root.dso.in_kernel then
    kernel_only = kernel_only + 1
  else
    whole = whole + 1
  end
end)

script:on_finish(function()
  local share = 100 * whole / (whole + cut)
  print(("%.2f%% whole of %d, and %d in the kernel alone"):format(share, whole + cut, kernel_only))
  if share < 99.5 then script:fail("under 99.5%") end
end)

return script
