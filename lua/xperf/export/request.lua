---What a flame needs to have counted, as a section beside a report's own.
local fail = require("xperf.fail")
local keys = require("xperf.query.key")
local lists = require("xperf.lists")

local SLICES, SLICE_IF_UNKNOWN = 200, 1e7

local THREAD = keys.of_source("thread", nil, function(thread)
  return ("%d %d %s"):format(thread.pid, thread.tid, thread.comm)
end)
local RECORDING = keys.of_source("recording", nil, function(recording) return recording.number end)

---Its keys are the shown ones, and then, for a format with threads, the thread and the recording.
---@class xperf.FlameSection: xperf.Section
---@field shown_keys xperf.Key[] Those that become root frames or labels.
---@field taken table<xperf.Sums, xperf.SortedRows[]> The raw rows of each side's recordings.
---@field draws_inlines boolean
---@field time_key? xperf.Key
---@field time_step? number

---A flame is of whole samples, and shows their symbols anyway.
---@param first xperf.Section
---@param style xperf.FlameStyle
---@return xperf.Key[]
local function shown_keys(first, style)
  local options, shown = first.options, {}
  if not options.sort and not options.layout then
    return { style.default_key and (keys.finder()(style.default_key)) }
  end
  for _, key in ipairs(first.keys) do
    local source = key.source
    if source.rows and not style.has_tables then
      fail("--format %s holds stacks, so it cannot show '%s', which is a key of branches", options.format, key.name)
    end
    local is_the_frame = source.of_callers and source.depends_on == "sym" and not key.value
    if not source.rows and not is_the_frame then shown[#shown + 1] = key end
  end
  return shown
end

---@param sides xperf.Side[]
---@return number nanoseconds
local function slice_length(sides)
  local longest = 1
  for _, recording in ipairs(sides[1]) do
    longest = math.max(longest, recording.duration or SLICES * SLICE_IF_UNKNOWN)
  end
  return math.ceil(longest / SLICES)
end

---@param first xperf.Section The report's first, whose filters apply.
---@param style xperf.FlameStyle
---@param sides xperf.Side[]
---@return xperf.FlameSection
return function(first, style, sides)
  local shown = not style.compares and shown_keys(first, style) or {}
  local section = first:regrouped(lists.append(lists.copy(shown), style.threads and { THREAD, RECORDING } or nil))
  ---@cast section xperf.FlameSection
  section.rows, section.apart, section.shown_keys, section.sides = "samples", true, shown, sides
  section.relative, section.conditions, section.taken = false, {}, {}
  for _, condition in ipairs(first.conditions) do
    if not condition.key.source.rows then table.insert(section.conditions, condition) end
  end
  function section.take(rows, sums)
    section.taken[sums] = lists.append(section.taken[sums] or {}, { rows })
  end
  section.draws_inlines = section.inlines
  section.inlines = section.inlines or style.lines or false -- source lines are found together with inlined calls
  if style.times then
    section.time_step = style.times == "exact" and 1 or slice_length(sides)
    section.time_key = keys.of_source("time", ("%dns"):format(section.time_step))
    section.spare_keys = { section.time_key }
  end
  return section
end
