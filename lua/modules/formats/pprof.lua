-- pprof's format. Each event is two sample types: its samples, and its period.
local xperf = require("xperf")

---@param measures xperf.ProfileMeasure[]
---@return string[]
local function sample_types(measures)
  local types, taken = {}, {}
  for _, measure in ipairs(measures) do
    -- Stores of profiles know CPU time by this name.
    local is_cpu_time = measure.unit == "nanoseconds" and measure.name:find("clock", 1, true)
    local name = is_cpu_time and not taken.cpu and "cpu" or measure.name
    while taken[name] do name = name .. "'" end
    taken[name] = true
    local own = { measures[2] and name .. "_samples" or "samples", "count", name, measure.unit }
    table.move(own, 1, #own, #types + 1, types)
  end
  return types
end

return xperf.format {
  about = "A profile for pprof, Pyroscope and Parca",
  stacks = { labels = true, default_key = "comm", all_events = true, lines = true, paths = true, binary = true },
  write = function(document, out)
    local profile, comments = document.profiles[1], {}
    for i, note in ipairs(document.notes) do comments[i] = xperf.escape(note.message, "inert") end
    profile:write_pprof(sample_types(profile.measures), comments, out)
  end,
}
