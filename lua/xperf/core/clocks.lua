---Ties a recording's clock to the time of day.
local cursor = require("xperf.core.cursor")
local numbers = require("xperf.core.numbers")

---One moment in nanoseconds since 1970 and on the recording's clock, if it was made with `-k`.
---@param session xperf.Session
---@return any wall
---@return any recorded
---@return integer? clock_id
return function(session)
  local from = cursor.over(session.recording.features[numbers.FEATURE.clock_data], session.recording.swapped)
  local _, id, wall, recorded = from:u32(), from:u32(), from:u64(), from:u64()
  if not from.overrun then return wall, recorded, id end
end
