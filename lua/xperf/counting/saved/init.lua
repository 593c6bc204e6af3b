---Reads a recording for `stat report`: saved counts, or samples.
local cpuid = require("xperf.event.cpuid")
local header = require("xperf.samples.header")
local input = require("xperf.samples.input")
local numbers = require("xperf.core.numbers")

local saved = {}

---@param session xperf.Session
---@return boolean
function saved.holds_counts(session)
  local first = session.events[1]
  return session:feature(numbers.FEATURE.stat) ~= nil or not first.has.ip and not first.has.time
end

---@param options table<string, any>
---@param show fun(document: xperf.Document)
---@return xperf.Evaluation
function saved.read(options, show)
  local session = input.open(options.input, {})
  options.input = session.name
  cpuid.use_recorded(header.feature(session, "CPUID"):string())
  if not saved.holds_counts(session) then return require("xperf.counting.saved.samples")(session, options, show) end
  local evaluation, totals = require("xperf.counting.saved.replay")(session, options, show), session:totals()
  if totals.damage or totals.unfinished then
    evaluation.notes:add("truncated", ("%s is unfinished or damaged; every whole round was read"):format(session.name))
  end
  return evaluation
end

return saved
