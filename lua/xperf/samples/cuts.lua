---Drops the spans that a row which a filter hides may have ended, so that none pairs with a later exit. Hooks never
---see such a row, so each set of spans says which part of a sample its keys are.
local payload = require("xperf.core.payload")
local spans = require("xperf.samples.spans")

local cuts = {}

local SAMPLE = require("xperf.core.numbers").RECORD.sample
local FEWEST_STARTERS_TO_PRUNE = 1024

---A set of spans that may have open ones.
---@class xperf.WatchedSpans
---@field spans xperf.Spans
---@field starters table<integer, true> With no declared key: the threads that have started spans.
---@field starter_of table<any, integer> And by key, the thread that last did.
---@field noted integer How many keys were put there since it was last cleared of ended spans.

---@type xperf.WatchedSpans[]
local watched = {}
---@type table<xperf.Spans, xperf.WatchedSpans>
local watch_of = {}
---@type xperf.SampleView
local view

---@param watch xperf.WatchedSpans
---@param key any
---@param tid integer
local function note_starter(watch, key, tid)
  if watch.noted > FEWEST_STARTERS_TO_PRUNE + 2 * watch.spans.open then
    for old in pairs(watch.starter_of) do
      if not watch.spans:is_open(old) then watch.starter_of[old] = nil end
    end
    watch.noted = 0
  end
  watch.starters[tid] = true
  watch.starter_of[key] = tid
  watch.noted = watch.noted + 1
end

---@param set xperf.Spans
---@param key any
local function note_start(set, key)
  local watch, row = watch_of[set], view.cursor.row
  if not watch then
    watch = { spans = set, starters = {}, starter_of = {}, noted = 0 }
    watch_of[set] = watch
    watched[#watched + 1] = watch
  end
  if not set.sources and row ~= nil then note_starter(watch, key, row.tid) end
end

---@param source xperf.KeySource
---@param row any
---@return any key Nothing if the row has no such field.
local function key_in(source, row)
  if source.part == "cpu" then return row.cpu end
  if source.part == "thread" then return view:thread_of(row) end
  if row.type ~= SAMPLE then
    local pid, tid = view:subject_of(row)
    return (source.field or source.part) == "pid" and pid or tid
  end
  if source.part == "tid" then return row.tid end
  if source.part == "pid" then return row.pid end
  local fields = view.payloads[row.event]
  return fields.fields[source.field] and payload.value(fields, source.field, row)
end

---@param watch xperf.WatchedSpans
---@param row any
---@param of_other_task boolean
local function cut(watch, row, of_other_task)
  local set, sources = watch.spans, watch.spans.sources
  if sources then
    spans.cut(set, key_in(sources[1], row))
    for i = 2, #sources do spans.cut(set, key_in(sources[i], row)) end
  elseif not of_other_task then
    spans.cut_all(set)
  elseif watch.starters[row.tid] then
    watch.starters[row.tid] = nil
    for key, tid in pairs(watch.starter_of) do
      if tid == row.tid then spans.cut(set, key) end
    end
  end
end

---Says whose rows start spans from now on.
---@param filtered xperf.SampleView
function cuts.watch(filtered)
  view = filtered
  spans.tell(note_start)
end

---@param filtered xperf.SampleView
---@param row any
---@param of_other_task boolean It is hidden by --pid, --tid or --comms.
function cuts.hide(filtered, row, of_other_task)
  view = filtered -- a hook may have read another recording
  -- Most scripts have one set of spans, and a loop would split their compiled code.
  if not watched[2] then
    if watched[1] and watched[1].spans.open > 0 then cut(watched[1], row, of_other_task) end
    return
  end
  for i = #watched, 1, -1 do
    local watch = watched[i]
    if watch.spans.open > 0 then
      cut(watch, row, of_other_task)
    else
      watch_of[watch.spans] = nil
      watched[i] = watched[#watched]
      watched[#watched] = nil
    end
  end
end

return cuts
