---Files of metrics as a kind of module.
local definition = require("xperf.metric.definition")

local module = { schema = definition.schema, compile = definition.compile }

---Links every metric of the file and runs its examples.
---@param file xperf.Module
---@return string summary
function module.check(file)
  return require("xperf.metric.examples").check(definition.compile(file))
end

return module
