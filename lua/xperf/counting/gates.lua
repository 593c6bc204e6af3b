---Judges the metrics that have a `fail` condition. Every value that is shown is judged, and a gate that could not be
---judged fails too, so that a build never passes for lack of a number.
local scopes = require("xperf.counting.scopes")

---@class xperf.Gates
---@field failed boolean
---@field package notes xperf.Notes
---@field package states {name: string, metric: xperf.Metric, judged: boolean?, reason: string?}[] Also by their names.
local Gates = {}
Gates.__index = Gates

local gates = {}

---@param notes xperf.Notes
---@return xperf.Gates
function gates.new(notes)
  return setmetatable({ failed = false, notes = notes, states = {} }, Gates)
end

---@param use xperf.MetricUse
---@param round xperf.Round
---@param scope integer
---@param value? number
---@param reason? string Why the condition could not be evaluated.
---@param flag? string
function Gates:judge(use, round, scope, value, reason, flag)
  local name = use.metric .. (use.cgroup and " in " .. use.cgroup or "")
  if not self.states[name] then
    self.states[name] = { name = name, metric = use.linked.metric }
    table.insert(self.states, self.states[name])
  end
  local state, is_overall = self.states[name], round.kind.name == "global" and not round.time
  if value and not reason then
    state.judged = true
  else
    -- Parts that pass are no verdict on a whole run that has no value. Another type of core may have one.
    state.judged, state.reason = state.judged and not (is_overall and not use.pmu), reason
  end
  if flag ~= "fail" then return end
  local label = scopes.label(round.scopes[scope])
  local where = (label and " for " .. label or "") .. (round.time and (" at %.3f s"):format(round.time) or "")
  self.failed = true
  self.notes:add("gate", ("%s is %.6g%s, and fails because %s"):format(name, value, where, state.metric.fail_text),
    state)
end

---Fails the gates that have had nothing to judge.
function Gates:finish()
  for _, state in ipairs(self.states) do
    if not state.judged then
      self.failed = true
      self.notes:add("gate", ("%s fails, since it cannot be judged: %s"):format(state.name, state.reason), state)
    end
  end
end

return gates
