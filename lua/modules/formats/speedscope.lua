-- speedscope's format: a profile for each thread, or for each value of the keys, with its samples in time order.
local xperf = require("xperf")

local SCHEMA = "https://www.speedscope.app/file-format-schema.json"

return xperf.format {
  about = "A profile for speedscope",
  stacks = { labels = true, default_key = "pid", times = true },
  write = function(document, out)
    local profile = document.profiles[1]
    local measure = profile.measures[1]
    local name = ("%s (%s)"):format(xperf.escape(document.title or profile.title or "", "inert"), measure.name)
    out:write(('{"$schema":"%s","exporter":"xperf","name":%s,"activeProfileIndex":0,"shared":{')
      :format(SCHEMA, xperf.json(name)))
    profile:write_speedscope_frames(out)
    out:write('},"profiles":[')
    for i, track in ipairs(profile.tracks) do
      out:write(('%s\n{"type":"sampled","name":%s,"unit":"%s",'):format(i > 1 and "," or "",
        xperf.json(track.labels[1] and table.concat(track.labels, ", ") or measure.name),
        measure.unit == "count" and "none" or measure.unit))
      profile:write_speedscope_samples(i, out)
      out:write("}")
    end
    out:write("]}\n")
  end,
}
