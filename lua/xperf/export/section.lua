---What a profile needs to have counted, as one more section beside a report's own.
local fail = require("xperf.fail")
local keys = require("xperf.query.key")
local lists = require("xperf.lists")

local THREAD = keys.of_source("thread", nil, function(thread)
  return ("%d %d %s"):format(thread.pid, thread.tid, thread.comm)
end)
local RECORDING = keys.of_source("recording", nil, function(recording) return recording.number end)

---Its keys are the shown ones, and then whichever of thread, recording and state tell its tracks apart.
---@class xperf.ProfileSection: xperf.Section
---@field style xperf.StackStyle
---@field shown_keys xperf.Key[] Those that become root frames or labels.
---@field frame_keys xperf.Key[]
---@field has_language? boolean The last of its `frame_keys` is the language.
---@field thread_index? integer Among its keys. The recording's is the next.
---@field state_index? integer
---@field keeps_rest boolean What the filters refuse gets a track too, so that shares can be of everything.
---@field draws_inlines boolean

---A profile is of whole samples, and shows their symbols anyway.
---@param first xperf.Section
---@param style xperf.StackStyle
---@param find_key xperf.KeyFinder
---@return xperf.Key[]
local function shown_keys(first, style, find_key)
  local options, shown = first.options, {}
  if first.spec.is_combined or not options.sort and not options.layout then
    return { style.default_key and (find_key(style.default_key)) }
  end
  for _, key in ipairs(first.keys) do
    local source = key.source
    if source.rows and not style.tables then
      fail("--format %s holds stacks, so it cannot show '%s', which is a key of branches", options.format, key.name)
    end
    local is_the_frame = source.of_callers and source.depends_on == "sym" and not key.value
    if not source.rows and not is_the_frame then shown[#shown + 1] = key end
  end
  return shown
end

---@param section xperf.ProfileSection
---@param find_key xperf.KeyFinder
local function add_colourings(section, find_key)
  local language, any_states = find_key("language"), false
  if language and language.source.of_callers then
    table.insert(section.frame_keys, language)
    section.has_language = true
  end
  for _, recording in ipairs(section.sides[1]) do
    for _, event in ipairs(recording.events) do any_states = any_states or event.has_states end
  end
  local state = any_states and not section.sides[2] and find_key("state")
  if state then
    table.insert(section.keys, state)
    section.state_index = #section.keys
  end
end

---@param first xperf.Section The report's first, whose filters apply.
---@param style xperf.StackStyle
---@param sides xperf.Side[] With several they are compared, and have neither root frames, threads nor times.
---@param frame_keys? fun(shown: xperf.Key[]): xperf.Key[]
---@return xperf.ProfileSection
return function(first, style, sides, frame_keys)
  local find_key = keys.finder()
  local shown = not sides[2] and shown_keys(first, style, find_key) or {}
  local section = first:regrouped(lists.copy(shown)) --[[@as xperf.ProfileSection]]
  section.style, section.shown_keys, section.sides = style, shown, sides
  section.rows, section.apart, section.relative, section.conditions = "samples", true, false, {}
  section.frame_keys = frame_keys and frame_keys(shown) or {}
  section.timed = style.times and not sides[2]
  section.keeps_rest = style.tables and not first.relative and not sides[2] or false
  for _, condition in ipairs(first.conditions) do
    if not condition.key.source.rows then table.insert(section.conditions, condition) end
  end
  if style.threads and not sides[2] then
    section.thread_index = #section.keys + 1
    lists.append(section.keys, { THREAD, RECORDING })
  end
  if style.tables then add_colourings(section, find_key) end
  section.draws_inlines = section.inlines
  section.inlines = section.inlines or style.lines or false -- source lines are found together with inlined calls
  return section
end
