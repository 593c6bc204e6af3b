---Checks metrics with no hardware: their names, their events' spelling, and their examples.
local catalogue = require("xperf.metric.catalogue")
local constants = require("xperf.metric.constants")
local evaluate = require("xperf.metric.evaluate")
local generic = require("xperf.event.generic")
local link = require("xperf.metric.link")
local suggest = require("xperf.suggest")

local examples = {}

---Other machines have other events, so only bad syntax and a near miss of a generic name are mistakes.
---@param text string
---@param place xperf.Place
local function check_event(text, place)
  local readable, nodes = pcall(require("xperf.event.syntax").parse, text)
  if not readable then place:fail("%s", nodes) end
  local node = nodes[1]
  if text == "*" or not node.name or node.terms or node.tracepoint or node.members or node.name:find("[._]") then
    return
  end
  if require("xperf.event").find(text)[1] then return end
  local names = {}
  for i, event in ipairs(generic.all()) do names[i] = event.name end
  if suggest.nearest(node.name, names) then place:fail("%s", suggest.unknown("event", node.name, names)) end
end

---@param linked xperf.LinkedMetric
---@param names table<string|table, true> Also marks the metrics that were visited.
---@param list string[]
local function collect_names(linked, names, list)
  names[linked] = true
  for _, operand in ipairs(linked.operands) do
    names[operand.name], list[#list + 1] = true, operand.name
    if operand.metric and not names[operand.metric] then collect_names(operand.metric, names, list) end
  end
end

---@param linked xperf.LinkedMetric
---@param example table<string, any>
---@param place xperf.Place
---@return xperf.Operands
local function operands_of(linked, example, place)
  local names, list, given, fixed = {}, { "expect", "warns", "fails" }, {}, {}
  collect_names(linked, names, list)
  for name, value in pairs(example) do
    if name ~= "expect" and name ~= "warns" and name ~= "fails" then
      local constant = constants.find(name)
      if not names[name] and not constant then place:at(name):fail("%s", suggest.unknown("operand", name, list)) end
      if type(value) ~= "number" then place:at(name):fail("'%s' must be a number, not '%s'", name, value) end
      given[name], fixed[constant or name] = value, value
    end
  end
  local function lookup(_, name) return fixed[name], ("the example gives no value for %s"):format(name) end
  return {
    given = given, constant = lookup,
    event = function(self, event) return lookup(self, event.event) end,
    input = function(self, input) return lookup(self, input.name) end,
  }
end

---A whole number has to be met. A decimal may be rounded, as long as it keeps about three digits.
---@param value number
---@param expected number
---@return boolean
local function agrees(value, expected)
  local decimals = ("%.15g"):format(expected):match("%.(%d+)$")
  local rounding = decimals and math.min(0.5 * 10 ^ -#decimals, 0.005 * math.abs(expected)) or 0
  return math.abs(value - expected) <= rounding + 1e-9 * math.max(math.abs(expected), 1e-3)
end

---@param linked xperf.LinkedMetric
---@param example table<string, any>
---@param place xperf.Place
local function run_example(linked, example, place)
  local operands, expected, name = operands_of(linked, example, place), example.expect, linked.metric.name
  if type(expected) ~= "number" and tostring(expected):lower() ~= "none" then
    place:fail("an example needs 'expect', with a number or 'none'")
  end
  local value, reason, flag = evaluate(linked, operands)
  if (type(expected) == "number") ~= (value ~= nil) or value and not agrees(value, expected) then
    place:fail("%s gives %s, but the example expects %s", name,
      value and ("%.10g"):format(value) or ("no value (%s)"):format(reason), expected)
  end
  if example.warns ~= nil and example.warns ~= (flag ~= nil) then
    place:fail("%s %s, but the example has 'warns: %s'",
      name, flag and "warns" or "does not warn", example.warns)
  end
  if example.fails ~= nil and example.fails ~= (flag == "fail") then
    place:fail("%s %s, but the example has 'fails: %s'",
      name, flag == "fail" and "fails" or "does not fail", example.fails)
  end
end

---@param count integer
---@param noun string
---@return string
local function counted(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

---Raises the mistakes, one to a line.
---@param metrics xperf.Metric[] Those of one file.
---@return string summary
function examples.check(metrics)
  local known, problems, count = catalogue.new(), {}, 0
  known:add(metrics)
  local linker = link.new(known:add_installed())
  local function attempt(check, ...)
    local ok, problem = pcall(check, ...)
    problems[#problems + 1] = not ok and tostring(problem) or nil
  end
  for _, metric in ipairs(metrics) do
    local linked, problem = linker:try(metric)
    problems[#problems + 1] = problem
    for name, event in pairs(metric.events) do attempt(check_event, event.event, metric.place:at("events"):at(name)) end
    if linked then
      for i, example in ipairs(metric.examples) do
        attempt(run_example, linked, example, metric.place:at("examples"):at(i))
        count = count + 1
      end
    end
  end
  if problems[1] then error(table.concat(require("xperf.lists").unique(problems), "\n"), 0) end
  return ("%s, %s"):format(counted(#metrics, "metric"), counted(count, "example"))
end

return examples
