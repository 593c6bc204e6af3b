---The notes on stacks that were unwound while recording and are not whole. The recorder and its readers give the same.
local units = require("xperf.units")

---@alias xperf.StackFaults table<string, number> How many stacks are cut, by cause.

-- A few stacks always fail, such as those taken while a page of the stack is being faulted in.
local LEAST_SHARE, LEAST_COUNT = 0.005, 10

local CAUSES = {
  { "not_copied", always = true, "the recorder fell behind and had only their tops; sample less often, or raise -m" },
  { "too_large", "they are larger than the 64 KB that the kernel copies; with sudo, BPF lifts that limit" },
  { "over_max_stack", always = true, "they are deeper than max-stack, or than the 8,000 frames that fit in a sample" },
  { "no_caller", "a caller could not be found, or its memory read; generated code needs frame pointers, and "
    .. "only BPF (sudo) follows a thread from one stack to another" },
}

---@param stacks number
---@param faults xperf.StackFaults
---@return xperf.Note[]
return function(stacks, faults)
  local notes = {}
  for _, cause in ipairs(CAUSES) do
    local count = faults[cause[1]]
    if count > 0 and (cause.always or count >= LEAST_COUNT and count >= LEAST_SHARE * stacks) then
      local message = ("%.3g%% of stacks (%s) are cut, because %s"):format(100 * count / stacks, units.whole(count),
        cause[2])
      notes[#notes + 1] = { kind = "cut-stacks", message = message }
    end
  end
  return notes
end
