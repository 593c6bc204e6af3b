---Gives a script the hooks that draw its threads and spans, for the formats that show a timeline.
local spans = require("xperf.samples.spans")
local timeline = require("xperf.stacks.timeline")
local writing = require("xperf.command.writing")

---@param script xperf.Script
---@param options table<string, any> The command's.
return function(script, options)
  local drawn = timeline.new(options)
  local function draw(s) drawn:add(s) end
  script:on("wall", { stacks = true, optional = true }, draw)
  script:on("*-clock", { if_recorded = true }, draw)
  local function draw_span(...) drawn:add_span(...) end
  spans.on_exit(draw_span)
  if script.declarations then script.declarations:watch_spans(draw_span) end
  script:on_finish(function() writing.write(drawn:tables()) end)
end
