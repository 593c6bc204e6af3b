local engine = require("xperf.core.reading")

---Whether a branch's flags, as a number, have one of the `xp_branch_flags` set.
---@param bits number
---@param name "mispredicted"|"predicted"|"in_transaction"|"aborted"
---@return boolean
return function(bits, name)
  return engine.new("xp_branch_flags", bits)[name] == 1
end
