---What a flame needs to have counted, as a section beside a report's own.
local fail = require("xperf.fail")
local key = require("xperf.report.key")
local sources = require("xperf.report.sources")

local SLICES, SLICE_IF_UNKNOWN = 200, 1e7

---@class xperf.FlameSection: xperf.Section
---@field shown_keys xperf.Key[] Those that become root frames or labels.
---@field time_key? table
---@field time_step? number

---A flame is of whole samples, and shows their symbols anyway.
---@param first xperf.Section
---@param options table<string, any>
---@return xperf.Key[]
local function shown_keys(first, options)
  local keys, default = {}, options.flame_style.default_key
  if not options.sort and not options.layout then return { default and assert(key.find(default)) } end
  for _, chosen in ipairs(first.keys) do
    local of_branches = sources[chosen.from].rows
    if of_branches and options.format ~= "html" then
      fail("--format %s holds stacks, so it cannot show '%s', which is a key of branches", options.format, chosen.name)
    end
    if not of_branches and (chosen.from ~= "sym" or chosen.value) then keys[#keys + 1] = chosen end
  end
  return keys
end

---@param sessions xperf.Session[]
---@return number nanoseconds
local function slice_length(sessions)
  local longest = 1
  for _, session in ipairs(sessions) do
    local first, last = session:stated_times()
    longest = math.max(longest, first and last and last - first or SLICES * SLICE_IF_UNKNOWN)
  end
  return math.ceil(longest / SLICES)
end

---@param first xperf.Section The report's first, whose filters apply.
---@param sessions xperf.Session[]
---@param options table<string, any> With a `flame_style`.
---@return xperf.FlameSection
return function(first, sessions, options)
  local style = options.flame_style
  local shown = not style.compares and shown_keys(first, options) or {}
  local section = {
    spec = first.spec, rows = "samples", columns = {}, conditions = {}, keys = { { from = "sym" }, unpack(shown) },
    spare_keys = { { from = "stack" } }, apart = true, shown_keys = shown,
  }
  for _, condition in ipairs(first.conditions) do
    if not sources[condition.key.from].rows then table.insert(section.conditions, condition) end
  end
  if style.threads then table.insert(section.keys, { from = "thread" }) end
  if style.times then
    section.time_step = style.times == "exact" and 1 or slice_length(sessions)
    section.time_key = { from = "time", argument = ("%dns"):format(section.time_step), optional = true }
    table.insert(section.keys, section.time_key)
  end
  return section
end
