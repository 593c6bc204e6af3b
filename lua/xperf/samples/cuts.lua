---Drops the spans that a row which a filter hides may have ended, so that none pairs with a later exit. Hooks never
---see such a row, so what it would have ended is told from where the script's keys have come from.
local maps = require("xperf.maps")
local payload = require("xperf.core.payload")
local spans = require("xperf.samples.spans")

local cuts = {}

local SAMPLE = require("xperf.core.numbers").RECORD.sample

---Each flag stays true while every key of a set of spans has been that part of the row that started its span.
---@class xperf.KeySources
---@field spans xperf.Spans While it is listed.
---@field tid boolean
---@field thread boolean
---@field pid boolean
---@field cpu boolean
---@field field boolean
---@field starters table<integer, true> For keys that are none of these: the threads that have started spans.
---@field starter_of table<any, integer> And by key, the thread that last did.
---@field noted integer How many keys were put there since it was last cleared of ended spans.
---@field had_tids? boolean
---@field listed boolean

---@type table<xperf.Spans, xperf.KeySources>
local sources_of = setmetatable({}, { __mode = "k" })
---Those that may have open spans.
---@type xperf.KeySources[]
local listed = {}
---@type xperf.SampleView
local view

---The names of an event's fields that could be keys, and of those that hold other threads' ids.
local KEY_FIELDS = maps.memo(function(of)
  local keys, ids = {}, {}
  for name, field in pairs(of.fields) do
    local is_plain = field.kind == "number" or field.kind == "string"
    keys[#keys + 1] = is_plain and (not field.common or name == "common_pid") and name or nil
    ids[#ids + 1] = is_plain and not field.common and name:find("[pt]id$") and name or nil
  end
  return { keys = keys, ids = ids }
end)

---@param row any
---@param key any
---@return boolean
local function has_field(row, key)
  if row.type ~= SAMPLE then return key == select(2, view:subject_of(row)) end
  local of = view.payloads[row.event]
  for _, name in ipairs(KEY_FIELDS[of].keys) do
    if payload.value(of, name, row) == key then return true end
  end
  return false
end

---@param sources xperf.KeySources
---@param key any
---@param tid integer
local function note_starter(sources, key, tid)
  if sources.noted > 1024 + 2 * sources.spans.open then
    for old in pairs(sources.starter_of) do
      if not sources.spans:is_open(old) then sources.starter_of[old] = nil end
    end
    sources.noted = 0
  end
  sources.starters[tid], sources.starter_of[key], sources.noted = true, tid, sources.noted + 1
end

---@param set xperf.Spans
---@param key any
local function learn(set, key)
  local sources, row = sources_of[set], view.cursor.row
  if not sources then
    sources = {
      spans = set, tid = true, thread = true, pid = true, cpu = true, field = true, starters = {}, starter_of = {},
      noted = 0, listed = false,
    }
    sources_of[set] = sources
  end
  if not sources.listed then sources.listed, sources.spans, listed[#listed + 1] = true, set, sources end
  local in_hook = row ~= nil
  if sources.tid and in_hook and key == row.tid then return end
  if sources.tid then
    -- The keys so far were threads' ids, and are found as such whatever comes now.
    sources.tid, sources.had_tids = false, set.open > 0
  end
  sources.thread = sources.thread and in_hook and key == view:thread_of(row)
  sources.pid = sources.pid and in_hook and key == row.pid
  sources.cpu = sources.cpu and in_hook and key == row.cpu
  sources.field = sources.field and in_hook and has_field(row, key)
  if in_hook then note_starter(sources, key, row.tid) end
end

---@param set xperf.Spans
---@param row any
---@param which "keys"|"ids"
local function cut_by_fields(set, row, which)
  if row.type ~= SAMPLE then return spans.cut(set, (select(2, view:subject_of(row)))) end
  local of = view.payloads[row.event]
  local names = KEY_FIELDS[of][which]
  if not names[1] then return end
  for _, name in ipairs(names) do spans.cut(set, payload.value(of, name, row)) end
end

---@param sources xperf.KeySources
---@param row any
---@param of_other_task boolean
local function cut(sources, row, of_other_task)
  local set = sources.spans
  if sources.had_tids then spans.cut(set, row.tid) end
  if sources.tid then
    spans.cut(set, row.tid)
    -- Another task's switch to a measured thread names that thread, and a hook that needs it is `system_wide`.
    if not of_other_task then cut_by_fields(set, row, "ids") end
  elseif sources.thread then
    spans.cut(set, view:thread_of(row))
  elseif sources.pid or sources.cpu or sources.field then
    if sources.pid then spans.cut(set, row.pid) end
    if sources.cpu then spans.cut(set, row.cpu) end
    if sources.field then
      cut_by_fields(set, row, "keys")
      if row.tid > 0 then spans.cut(set, row.tid) end
    end
  elseif not of_other_task then
    spans.cut_all(set)
  elseif sources.starters[row.tid] then
    sources.starters[row.tid] = nil
    for key, tid in pairs(sources.starter_of) do
      if tid == row.tid then spans.cut(set, key) end
    end
  end
end

---Says whose rows start spans from now on.
---@param filtered xperf.SampleView
function cuts.watch(filtered)
  view = filtered
  spans.tell(learn)
end

---@param filtered xperf.SampleView
---@param row any
---@param of_other_task boolean It is hidden by --pid, --tid or --comms.
function cuts.hide(filtered, row, of_other_task)
  view = filtered -- a hook may have read another recording
  -- Most scripts have one set of spans, and a loop would split their compiled code.
  if not listed[2] then
    if listed[1] and listed[1].spans.open > 0 then cut(listed[1], row, of_other_task) end
    return
  end
  for i = #listed, 1, -1 do
    local sources = listed[i]
    if sources.spans.open > 0 then
      cut(sources, row, of_other_task)
    else
      sources.listed, sources.spans = false, nil
      listed[i] = listed[#listed]
      listed[#listed] = nil
    end
  end
end

return cuts
