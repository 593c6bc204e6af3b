---Measures runs of commands and returns the numbers, for programs such as `compare`.
local plan = require("xperf.counting.plan")
local results = require("xperf.counting.results")
local run = require("xperf.counting.run")
local scopes = require("xperf.counting.scopes")
local tables = require("xperf.counting.tables")
local target = require("xperf.event.target")

---@class xperf.Measurement
---@field counters table[] The rows of `stat`'s table: event, value, unit, running, reason.
---@field metrics table[] Likewise: metric, value, unit, flag, reason.
---@field duration_ns number
---@field outcome xperf.Outcome Check its `status`.
---@field quality xperf.Note[] Of every run so far.

---Plans once, and raises if an event or a metric is unknown. The result measures one run of a command, and raises
---if it cannot be started or if nothing can be counted.
---@param request xperf.PlanRequest|{merge: string?, ratios: boolean?} `ratios` adds the default ones, as in `stat -e`.
---@return fun(words: string[], streams: table?): xperf.Measurement
return function(request)
  local planned, kind, evaluation = plan.new(request), scopes.kind("global"), nil
  planned.wants_defaults = planned.wants_defaults and request.ratios or false
  return function(words, streams)
    local round, outcome, notes = run.once(planned, target.new({}, words), { kind = kind, streams = streams })
    evaluation = evaluation or results.new(planned, { merge = request.merge })
    for _, note in ipairs(notes) do evaluation.notes:add(note.kind, note.message, note.kind) end
    local both = tables.of(evaluation, evaluation:result(round), kind)
    return {
      counters = both[1].rows, metrics = both[2].rows, duration_ns = round.duration, outcome = assert(outcome),
      quality = evaluation.notes.list,
    }
  end
end
