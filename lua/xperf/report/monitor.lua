---A live source that is counted without end: old samples fade, and what only they needed is freed.
local lists = require("xperf.lists")
local recorder_notes = require("xperf.samples.recorder_notes")
local recording = require("xperf.query.recording")
local system = require("xperf.core.system")

local monitor = {}

local FADING = 7 / 8
-- So that the first picture of the browser does not wait for a whole period.
local FIRST_PICTURE_NS = 3e8

---@class xperf.Monitor
---@field side xperf.Side Its one recording.
---@field ended boolean
---@field package live xperf.Live
---@field package period number Between refreshes, in nanoseconds.
---@field package factor number
---@field package due number
---@field package query? xperf.Query The one being counted.
local Monitor = {}
Monitor.__index = Monitor

---@param live xperf.Live
---@param options table<string, any> Those of `input.open`, and `delay` and `zero`.
---@param browsing boolean
---@return xperf.Monitor
function monitor.new(live, options, browsing)
  local session = live.open(options, { places = true })
  local period, own = options.delay * 1e9, recording.of_session(session, options)
  return setmetatable({
    live = live, side = { own, name = own.name }, ended = false, period = period, factor = options.zero and 0 or FADING,
    due = system.now() + (browsing and math.min(period, FIRST_PICTURE_NS) or period),
  }, Monitor)
end

---Counts for some tens of milliseconds.
---@param query xperf.Query
---@return boolean due It is time to refresh.
function Monitor:step(query)
  self.query, self.ended = query, not query:step()
  return self.ended or system.now() >= self.due
end

---@param show fun() Makes new tables; the earlier ones are no longer valid.
function Monitor:refresh(show)
  self.side[1]:forget()
  show()
  if not self.ended then self.side[1]:decay(self.factor) end
  collectgarbage() -- Lua does not see how much of the engine's memory the old tables hold
  local now = system.now()
  self.due = self.due + self.period > now + self.period / 2 and self.due + self.period or now + self.period
end

---@return xperf.Note[]
function Monitor:notes()
  if self.ended then self.live.finish() end -- the recorder has its last word
  local notes = lists.copy(self.live.notes)
  local kinds = { empty = not self.ended or recorder_notes.explain_emptiness(notes) }
  for _, note in ipairs(notes) do kinds[note.kind] = true end
  for _, note in ipairs(self.query and self.query:notes() or {}) do
    if not kinds[note.kind] then notes[#notes + 1] = note end
  end
  return notes
end

return monitor
