---Runs pairs until the budget is clearly kept or clearly broken, or until more runs are not allowed.
local statistics = require("xperf.compare.statistics")

local judge = {}

---@alias xperf.Verdict "pass"|"inconclusive"|"regressed"

---@class xperf.Judgement
---@field verdict xperf.Verdict
---@field verdicts table<string, xperf.Verdict> By the names in the budget.
---@field values table<string, xperf.Pairs>
---@field runs integer Of each command.
---@field t number The half-width of every interval, in standard errors.

judge.LOOKS = { 10, 20, 40, 80, 160, 320 }

local SEVERITY = { pass = 1, inconclusive = 2, regressed = 3 }
-- So that 100 to 105 keeps an allowance of 5%, however the two round.
local ROUNDING = 1e-12

---@param one xperf.Verdict
---@param other xperf.Verdict
---@return xperf.Verdict
local function worse(one, other)
  return SEVERITY[one] > SEVERITY[other] and one or other
end

---@param limit xperf.Limit
---@param values xperf.Pairs
---@param t number
---@return xperf.Verdict
local function verdict_on(limit, values, t)
  local before = statistics.mean(values.a)
  local factor = limit.share and 1 + limit.sign * limit.share * (before < 0 and -1 or 1) or 0
  local excess = statistics.excess(values, factor, t)
  local beyond = limit.sign * excess.mean - limit.allowed - ROUNDING * math.abs(factor * before + limit.allowed)
  if beyond - excess.margin > 0 then return "regressed" end
  return beyond + excess.margin <= 0 and "pass" or "inconclusive"
end

---@param lines xperf.BudgetLine[]
---@param values table<string, xperf.Pairs>
---@param runs integer
---@param confidence number
---@return xperf.Judgement
local function look(lines, values, runs, confidence)
  local t = statistics.critical_t(confidence, runs)
  local judgement = { verdict = "pass", verdicts = {}, values = values, runs = runs, t = t }
  for _, line in ipairs(lines) do
    local verdict = "pass"
    for _, limit in ipairs(line.limits) do verdict = worse(verdict, verdict_on(limit, values[line.name], t)) end
    judgement.verdicts[line.name], judgement.verdict = verdict, worse(judgement.verdict, verdict)
  end
  return judgement
end

---@class xperf.Trial
---@field measure fun(side: "a"|"b"): table<string, number>
---@field looks integer[] After how many runs to judge.
---@field warmup integer
---@field confidence number Below 1; it holds for all limits and looks together.
---@field has_time fun(runs: integer): boolean Whether that many more pairs are affordable.

---@param lines xperf.BudgetLine[]
---@param trial xperf.Trial
---@return xperf.Judgement
function judge.run(lines, trial)
  local chances = 0
  for _, line in ipairs(lines) do chances = chances + #line.limits * #trial.looks end
  for _ = 1, trial.warmup do
    trial.measure("a")
    trial.measure("b")
  end
  local values, runs, judgement = {}, 0, nil
  for _, wanted in ipairs(trial.looks) do
    if judgement and (judgement.verdict ~= "inconclusive" or not trial.has_time(wanted - runs)) then break end
    for run = runs + 1, wanted do
      -- A B, B A: neither command always runs on what the other left in the caches.
      for _, side in ipairs(run % 2 == 1 and { "a", "b" } or { "b", "a" }) do
        for name, value in pairs(trial.measure(side)) do
          values[name] = values[name] or { a = {}, b = {} }
          table.insert(values[name][side], value)
        end
      end
    end
    runs, judgement = wanted, look(lines, values, wanted, 1 - (1 - trial.confidence) / chances)
  end
  return assert(judgement)
end

return judge
