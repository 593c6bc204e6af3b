---Scripts, as the module loader sees them.
local module = { schema = require("xperf.script.definition").schema }

---@param loaded xperf.Module
---@return xperf.Script
function module.compile(loaded)
  if getmetatable(loaded.value) ~= "script" then
    loaded.place:fail("a script is a Lua file that returns what xperf.script { ... } made")
  end
  return loaded.value
end

return module
