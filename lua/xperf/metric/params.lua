---The words of `--param`, which override the parameters of metrics.
local fail = require("xperf.fail")
local units = require("xperf.units")

local params = {}

---@param words string[]
---@return table<string, number>
function params.parse(words)
  local values = {}
  for _, word in ipairs(words) do
    local name, value = word:match("^([^=]-)%s*=(.*)$")
    values[name or ""] = name and units.parse_number(value) or fail("--param needs NAME=NUMBER, not '%s'", word)
  end
  return values
end

return params
