---Names an event from its attr, for files that hold no names.
local GENERIC = require("xperf.event.generic").all()

local TYPE = require("xperf.core.numbers").EVENT

---@param event any An `xp_recorded_event`.
---@return string
local function modifiers(event)
  local levels = ""
  if event.exclude_kernel or event.exclude_user or event.exclude_hv then
    levels = (event.exclude_kernel and "" or "k") .. (event.exclude_user and "" or "u")
      .. (event.exclude_hv and "" or "h")
  end
  local letters = levels .. ("p"):rep(event.precise)
  return letters ~= "" and ":" .. letters or ""
end

---@param event any An `xp_recorded_event`.
---@return string
return function(event)
  -- The upper half of a generic event's config says which kind of core it is for.
  local config = tonumber(event.config % 2 ^ 32)
  for _, known in ipairs(GENERIC) do
    if TYPE[known.kind] == event.type and known.config == config then return known.name .. modifiers(event) end
  end
  if event.type == TYPE.tracepoint then return "tracepoint " .. config end
  local prefix = event.type == TYPE.raw and "raw " or ("type %d, config "):format(event.type)
  return ("%s0x%x%s"):format(prefix, event.config + 0, modifiers(event))
end
