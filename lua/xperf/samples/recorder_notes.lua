---The notes on what a recording leaves out, which only its recorder can know. A file carries them in a section of
---xperf's own, which perf passes over, so that every later report repeats them.
local lists = require("xperf.lists")

local recorder_notes = {}

recorder_notes.FEATURE = 255

local KINDS = lists.set({ "children", "delayed", "died", "dropped", "short-tasks" })

---@param notes xperf.Note[]
---@return boolean # Whether one of them says why there may be no samples.
function recorder_notes.explain_emptiness(notes)
  for _, note in ipairs(notes) do
    if KINDS[note.kind] then return true end
  end
  return false
end

---@param notes xperf.Note[]
---@return string? section Each kind and each message, with a NUL after it; nothing if none is of those kinds.
function recorder_notes.encode(notes)
  local parts = {}
  for _, note in ipairs(notes) do
    if KINDS[note.kind] then table.insert(parts, note.kind .. "\0" .. note.message .. "\0") end
  end
  return parts[1] and table.concat(parts)
end

---@param session xperf.Session
---@return xperf.Note[]
function recorder_notes.of(session)
  local notes = {}
  for kind, message in (session:feature(recorder_notes.FEATURE) or ""):gmatch("(%Z+)%z(%Z+)%z") do
    if KINDS[kind] then table.insert(notes, { kind = kind, message = "when it was recorded, " .. message }) end
  end
  return notes
end

return recorder_notes
