---Gives a script the hooks that draw its threads and spans, for the formats that show a timeline.
local spans = require("xperf.samples.spans")
local timeline = require("xperf.stacks.timeline")
local writing = require("xperf.command.writing")

---@param script xperf.Script
return function(script)
  local drawn = timeline.new()
  local function draw(s) drawn:add(s) end
  script:on("wall", { stacks = true, optional = true }, draw)
  script:on("*-clock", { if_recorded = true }, draw)
  spans.on_exit(function(...) drawn:add_span(...) end)
  script:on_finish(function() writing.write(drawn:tables()) end)
end
