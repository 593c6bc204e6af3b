---A live source that is counted without end: old samples fade, and what only they needed is freed.
local lists = require("xperf.lists")
local system = require("xperf.core.system")

local FADING = 7 / 8

---@class xperf.Monitor
---@field session xperf.Session
---@field ended boolean
---@field package live xperf.Live
---@field package period number Between refreshes, in nanoseconds.
---@field package factor number
---@field package due number
---@field package report? xperf.Report The one being counted.
local Monitor = {}
Monitor.__index = Monitor

local monitor = {}

-- So that the first picture of the browser does not wait for a whole period.
local FIRST_PICTURE_NS = 3e8

---@param live xperf.Live
---@param options table<string, any> Those of `input.open`, and `delay` and `zero`.
---@param browsing boolean
---@return xperf.Monitor
function monitor.new(live, options, browsing)
  local period = options.delay * 1e9
  return setmetatable({
    live = live, session = live.open(options, { places = true }), ended = false,
    period = period, factor = options.zero and 0 or FADING,
    due = system.now() + (browsing and math.min(period, FIRST_PICTURE_NS) or period),
  }, Monitor)
end

---Counts for some tens of milliseconds.
---@param report xperf.Report
---@return boolean due It is time to refresh.
function Monitor:step(report)
  self.report, self.ended = report, not report.profile:step()
  return self.ended or system.now() >= self.due
end

---@param report xperf.Report
---@param show fun() Makes new tables; the earlier ones are no longer valid.
function Monitor:refresh(report, show)
  report.profile:forget()
  show()
  if not self.ended then report.profile:decay(self.factor) end
  collectgarbage() -- Lua does not see how much of the engine's memory the old tables hold
  local now = system.now()
  self.due = self.due + self.period > now + self.period / 2 and self.due + self.period or now + self.period
end

---@return xperf.Note[]
function Monitor:notes()
  local notes, kinds = lists.copy(self.live.notes), { empty = not self.ended }
  for _, note in ipairs(notes) do kinds[note.kind] = true end
  for _, note in ipairs(self.report and self.report:notes() or {}) do
    notes[#notes + 1] = not kinds[note.kind] and note or nil
  end
  return notes
end

return monitor
