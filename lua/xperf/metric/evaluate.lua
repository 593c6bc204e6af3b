---Evaluates a linked metric on the operands of one scope.
local constants = require("xperf.metric.constants")
local formula = require("xperf.metric.formula")

---@class xperf.Operands
---@field event fun(self, event: xperf.MetricEvent): number?, string? The value, or why there is none.
---@field input? fun(self, input: xperf.Input): number?, string?
---@field constant fun(self, name: string): number?, string?
---@field given? table<string, number> Values that replace whatever a name stands for, as in examples.
---@field results? table<xperf.LinkedMetric, any[]> Of the metrics evaluated on these operands so far.

---Runs a Lua metric. The first operand that it reads and that has no value ends it.
---@param metric xperf.Metric
---@param values table<string, number>
---@param reasons table<string, string?>
---@param operands xperf.Operands
---@return number?, string?
local function compute(metric, values, reasons, operands)
  local function missing(_, name)
    local value, reason = operands.given and operands.given[name], reasons[name]
    local constant = not value and not reason and type(name) == "string" and constants.find(name)
    if constant then value, reason = operands:constant(constant) end
    if value or reason then return value or error({ reason = reason }) end
    error(require("xperf.suggest").unknown("operand", name, values) .. " (declare it under 'events' or 'uses')", 2)
  end
  local ok, value, reason = pcall(metric.compute, setmetatable(values, { __index = missing }))
  setmetatable(values, nil)
  if not ok then return nil, type(value) == "table" and value.reason or error(value, 0) end
  if value == nil then return nil, tostring(reason or "the function gave no value") end
  if type(value) ~= "number" then
    metric.place:at("formula"):fail("%s must return a number, not a %s", metric.name, type(value))
  end
  if value - value ~= 0 then return nil, "division by zero, or another result that is not a finite number" end
  return value
end

---@param linked xperf.LinkedMetric
---@param value number
---@param values table<string, number>
---@return string? flag
---@return string? reason Why its gate cannot be judged.
local function flag_of(linked, value, values)
  if linked.metric.fail then
    linked.fails, values.value = linked.fails or formula.compile(linked.metric.fail), value
    local fails, reason, missing = linked.fails(values)
    if not fails then return nil, linked.reasons[missing] or reason end
    if fails ~= 0 then return "fail" end
  end
  local range, warn = linked.metric.range, linked.metric.warn
  local rounding = 1e-9 * math.max(math.abs(value), 1)
  if range and (value + rounding < (range.min or value) or value - rounding > (range.max or value)) then
    return "out of range"
  end
  if not warn then return nil end
  linked.warns, values.value = linked.warns or formula.compile(warn), value
  return (linked.warns(values) or 0) ~= 0 and "warn" or nil
end

---@param linked xperf.LinkedMetric
---@param operands xperf.Operands
---@return number? value
---@return string? reason Why there is none, or else why its `fail` cannot be judged.
---@return ("fail"|"warn"|"out of range")? flag
local function evaluate(linked, operands)
  local known = operands.results and operands.results[linked]
  if known then return known[1], known[2], known[3] end
  -- A metric never waits on itself, so its tables serve every evaluation. A Lua function gets one of its own.
  local values, reasons, own = linked.tree and linked.values or {}, linked.reasons, linked.operands
  for i = 1, #own do
    local operand = own[i]
    local value, reason = operands.given and operands.given[operand.name] or operand.param, nil
    if not value and operand.metric then
      operands.results = operands.results or {}
      value, reason = evaluate(operand.metric, operands)
    elseif not value and operand.event then
      value, reason = operands:event(operand.event)
    elseif not value and operand.input and operands.input then
      value, reason = operands:input(operand.input)
    elseif not value and operand.input then
      reason = ("the input %s is read only by stat and compare"):format(operand.name)
    elseif not value then
      value, reason = operands:constant(operand.constant)
    end
    values[operand.name], reasons[operand.name] = value, reason
  end
  local value, reason, missing
  if linked.tree then
    linked.run = linked.run or formula.compile(linked.tree)
    value, reason, missing = linked.run(values)
  else
    value, reason = compute(linked.metric, values, reasons, operands)
  end
  local flag
  if value then
    flag, reason = flag_of(linked, value, values)
  else
    reason = missing and reasons[missing] or reason
  end
  if operands.results then operands.results[linked] = { value, reason, flag } end
  return value, reason, flag
end

return evaluate
