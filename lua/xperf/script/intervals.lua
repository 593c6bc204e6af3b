---When a script's `on_interval` hooks are due.
local intervals = {}

-- A damaged time stamp must not turn into years of empty intervals.
local MOST_IN_A_GAP = 100000

---@class xperf.Intervals
---@field due number The earliest time at which `reach` has work.
---@field package last_wanted fun(from: number, to: number): number?
---@field package timers {hook: xperf.Hook, due: number}[]
local Intervals = {}
Intervals.__index = Intervals

---@param hooks xperf.Hook[]
---@param last_wanted? fun(from: number, to: number): number? The latest time between these that --time leaves.
---@return xperf.Intervals
function intervals.new(hooks, last_wanted)
  local self = setmetatable({ timers = {}, due = math.huge }, Intervals)
  self.last_wanted = last_wanted or function(_, to) return to end
  for i, hook in ipairs(hooks) do
    self.timers[i], self.due = { hook = hook, due = hook.every }, math.min(self.due, hook.every)
  end
  return self
end

---Calls the hooks of every interval that has ended by this time, in order, unless --time leaves nothing of it.
---@param time number
function Intervals:reach(time)
  -- An interval that the last wanted time cuts short never ends, as at the end of a recording.
  if not self.last_wanted(time, math.huge) then time = self.last_wanted(0, time) or 0 end
  while self.due <= time do
    local now = self.due
    self.due = math.huge
    for _, timer in ipairs(self.timers) do
      local every = timer.hook.every
      if timer.due == now then
        if self.last_wanted(now - every, now - 1) then timer.hook.call(now) end
        timer.due = time - now > MOST_IN_A_GAP * every and time - time % every + every or now + every
      end
      self.due = math.min(self.due, timer.due)
    end
  end
end

return intervals
