---speedscope's format: a profile for each thread, or for each value of the keys, with its samples in time order.
local text = require("xperf.core.text")

local SCHEMA = "https://www.speedscope.app/file-format-schema.json"

---@type xperf.Format
return {
  flame_style = { labels = true, default_key = "pid", times = "exact" },
  write = function(document, output)
    local flame = document.flames[1]
    local measure = flame.measures[1]
    output:write(('{"$schema":"%s","exporter":"xperf","name":%s,"activeProfileIndex":0,"shared":{')
      :format(SCHEMA, text.json(("%s (%s)"):format(document.origin.title, measure.name))))
    flame.stacks:put("speedscope_frames", output)
    output:write('},"profiles":[')
    for i, track in ipairs(flame.tracks) do
      output:write(('%s\n{"type":"sampled","name":%s,"unit":"%s",'):format(i > 1 and "," or "",
        text.json(track.labels[1] and table.concat(track.labels, ", ") or measure.name),
        measure.unit == "count" and "none" or measure.unit))
      flame.stacks:put_speedscope_track(i, output)
      output:write("}")
    end
    output:write("]}\n")
  end,
}
