---Counts one run of a command after another, by one plan.
local evaluations = require("xperf.counting.evaluation")
local plans = require("xperf.counting.plan")
local run = require("xperf.counting.run")
local scopes = require("xperf.counting.scopes")
local targets = require("xperf.event.target")

---@class xperf.Measurement
---@field counters table[] The rows of `stat`'s table: event, value, unit, running, reason.
---@field metrics table[] Likewise: metric, value, unit, flag, reason.
---@field duration_ns number
---@field outcome xperf.Outcome Check its `status`.
---@field quality xperf.Note[] Of every run so far.

---Raises if an event or a metric is unknown. The result measures one run of a command, and raises if it cannot be
---started or if nothing can be counted.
---@param request xperf.PlanRequest
---@return fun(words: string[], streams: table?): xperf.Measurement
return function(request)
  local plan, evaluation = plans.new(request), nil
  plan.wants_defaults = false
  return function(words, streams)
    local round, outcome, notes = run.once(plan, targets.new({}, words), { kind = scopes.GLOBAL, streams = streams })
    evaluation = evaluation or evaluations.new(plan, { merge = "hybrid", no_gates = true })
    for _, note in ipairs(notes) do evaluation.notes:add(note.kind, note.message, note.kind) end
    local tables = evaluation:document(round).tables
    return {
      counters = tables[1]:rows(), metrics = tables[2]:rows(), duration_ns = round.duration, outcome = assert(outcome),
      quality = evaluation.notes.list,
    }
  end
end
