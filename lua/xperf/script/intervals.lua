---When a script's `on_interval` hooks are due.
local intervals = {}

-- A damaged time stamp must not turn into years of empty intervals.
local MOST_IN_A_GAP = 100000

---@class xperf.Intervals
---@field due number The earliest time at which `reach` has work.
---@field package timers {hook: xperf.Hook, due: number}[]
local Intervals = {}
Intervals.__index = Intervals

---@param hooks xperf.Hook[]
---@return xperf.Intervals
function intervals.new(hooks)
  local self = setmetatable({ timers = {}, due = math.huge }, Intervals)
  for i, hook in ipairs(hooks) do
    self.timers[i], self.due = { hook = hook, due = hook.every }, math.min(self.due, hook.every)
  end
  return self
end

---Calls the hooks of every interval that has ended by this time, in order.
---@param time number
function Intervals:reach(time)
  while self.due <= time do
    local now = self.due
    self.due = math.huge
    for _, timer in ipairs(self.timers) do
      local every = timer.hook.every
      if timer.due == now then
        timer.hook.call(now)
        timer.due = time - now > MOST_IN_A_GAP * every and time - time % every + every or now + every
      end
      self.due = math.min(self.due, timer.due)
    end
  end
end

return intervals
