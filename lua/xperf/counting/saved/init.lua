---Reads a recording for `stat report`: saved counts, or samples.
local cpuid = require("xperf.event.cpuid")
local header = require("xperf.samples.header")
local input = require("xperf.samples.input")

local saved = {}

---@param options table<string, any>
---@param show fun(document: xperf.Document)
---@return xperf.Evaluation
function saved.read(options, show)
  local session = input.open(options.input, {})
  options.input = session.name
  cpuid.use_recorded(header.feature(session, "CPUID"):string())
  if not input.holds_counts(session) then return require("xperf.counting.saved.samples")(session, options, show) end
  local evaluation, totals = require("xperf.counting.saved.replay")(session, options, show), session:totals()
  if totals.damage or totals.unfinished then
    evaluation.notes:add("truncated", ("%s is unfinished or damaged; every whole round was read"):format(session.name))
  end
  return evaluation
end

return saved
