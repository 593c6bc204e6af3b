---The ways to compare a row with the baseline's: what `diff -c` and a section's `compute` name.
local suggest = require("xperf.suggest")

local methods = {}

---A row's part in one recording; all zero where it has none.
---@class xperf.Amount
---@field cost number Its period, or with --children that of its callees too.
---@field samples number
---@field share number In percent.
---@field total number The period of the whole recording.
---@field variance number Of `cost`, from sampling.
---@field present boolean

---@class xperf.ComputedColumn: xperf.Column
---@field of fun(old: xperf.Amount, new: xperf.Amount, threshold: number): any
---@field in_cost_units? boolean
---@field perf_format? string How perf prints it.
---@field needs_baseline? boolean perf has no result for a row that the baseline lacks.

---@class xperf.Method
---@field shows "cost"|"share"|"average" What is shown of the recordings themselves.
---@field columns xperf.ComputedColumn[] The first is the result.
---@field by_size? boolean Ranks by the result without its sign.
---@field formula fun(old: xperf.Amount, new: xperf.Amount): string
local Method = {}
Method.__index = Method

---How many standard errors a change needs, so that about one table in twenty has a row that passes by chance.
---@param row_count integer
---@return number
function methods.threshold(row_count)
  return math.sqrt(2 * math.log(4 * math.max(row_count, 2)))
end

---@param old xperf.Amount
---@param new xperf.Amount
---@return number
local function standard_error(old, new)
  return math.sqrt(old.variance + new.variance)
end

---@param old xperf.Amount
---@param new xperf.Amount
---@param threshold number
---@return string
function methods.verdict(old, new, threshold)
  local change = new.cost - old.cost
  if change == 0 then return "same" end
  if math.abs(change) < threshold * standard_error(old, new) then return "noise" end
  if old.cost == 0 then return "new" end
  if new.cost == 0 then return "gone" end
  return change > 0 and "more" or "less"
end

---@param old xperf.Amount
---@param new xperf.Amount
---@return number?
local function ratio(old, new)
  return old.cost > 0 and new.cost / old.cost or nil
end

---@param amount xperf.Amount
---@return number?
function methods.average(amount)
  return amount.samples > 0 and math.floor(amount.cost / amount.samples) or nil
end

---@param format string
---@return fun(old: xperf.Amount, new: xperf.Amount): string
local function of_costs(format)
  return function(old, new) return format:format(new.cost, old.cost) end
end

---@param title string
---@param by_size boolean
---@return table
local function delta(title, by_size)
  return {
    shows = "share", by_size = by_size,
    columns = { {
      name = "delta", title = title, format = "percent", signed = true, perf_format = "%+.2f%%",
      of = function(old, new) return new.share - old.share end,
    } },
    formula = function(old, new)
      return ("(%.0f * 100 / %.0f) - (%.0f * 100 / %.0f)"):format(new.cost, new.total, old.cost, old.total)
    end,
  }
end

local METHODS = {
  cost = {
    shows = "cost", by_size = true, formula = of_costs("%.0f - %.0f"),
    columns = {
      { name = "change", title = "Change", in_cost_units = true, signed = true, perf_format = "%+.0f",
        of = function(old, new) return new.cost - old.cost end },
      { name = "ratio", title = "Ratio", format = "number", digits = 2, suffix = "x", perf_format = "%.6f",
        of = ratio },
      { name = "impact", title = "Of Total", format = "percent", signed = true, perf_format = "%+.2f%%",
        of = function(old, new) return old.total > 0 and 100 * (new.cost - old.cost) / old.total or nil end },
      { name = "error", hidden = true, of = standard_error },
      { name = "verdict", title = "Verdict", format = "text", of = methods.verdict },
    },
  },
  delta = delta("Delta", false),
  ["delta-abs"] = delta("Delta Abs", true),
  ratio = {
    shows = "share", formula = of_costs("%.0f / %.0f"),
    columns = { { name = "ratio", title = "Ratio", format = "number", digits = 6, perf_format = "%.6f", of = ratio } },
  },
  cycles = {
    shows = "average", by_size = true,
    columns = { {
      name = "cycles_diff", title = "Cycles Diff", format = "count", signed = true, perf_format = "%.0f",
      of = function(old, new)
        return old.present and new.present and methods.average(new) - methods.average(old) or nil
      end,
    } },
    formula = function(old, new)
      return ("%.0f / %.0f - %.0f / %.0f"):format(new.cost, new.samples, old.cost, old.samples)
    end,
  },
}

---@param weights string
---@param place xperf.Place
---@return table
local function weighted(weights, place)
  local old_text, new_text = weights:match("^%s*([^,%s]+)%s*,%s*([^,%s]+)%s*$")
  local old_weight, new_weight = tonumber(old_text), tonumber(new_text)
  if not (old_weight and new_weight and old_weight > 0 and new_weight > 0 and old_weight + new_weight < math.huge) then
    place:fail("wdiff needs a positive weight for the baseline and one for the others, as in wdiff:1,2")
  end
  return {
    shows = "share", formula = of_costs(("(%%.0f * %.14g) - (%%.0f * %.14g)"):format(new_weight, old_weight)),
    columns = { {
      name = "wdiff", title = "Weighted diff", format = "count", signed = true, perf_format = "%.0f",
      needs_baseline = true, of = function(old, new) return new.cost * new_weight - old.cost * old_weight end,
    } },
  }
end

---@param word string
---@param place xperf.Place
---@return xperf.Method
function methods.find(word, place)
  local name, weights = word:lower():match("^([^:]*):?(.*)$")
  local method = name == "wdiff" and weighted(weights, place) or METHODS[word:lower()]
  if not method then
    place:fail("%s", suggest.unknown("method", word, { "cost", "delta", "delta-abs", "ratio", "wdiff:A,B", "cycles" }))
  end
  return setmetatable(method, Method)
end

---@return string[] # Of the columns that a comparison of two sides has.
function Method:column_names()
  local names = {}
  for _, column in ipairs(self.columns) do names[#names + 1] = column.name end
  for _, amount in ipairs({ "overhead", "samples", "period", self.shows == "average" and "avg_cycles" or nil }) do
    names[#names + 1], names[#names + 2] = amount .. "_0", amount .. "_1"
  end
  return names
end

---@param word string
---@return boolean # Whether it names one of those, or the same for a further side.
function Method:has_column(word)
  local stem = word:gsub("%d+$", "")
  for _, name in ipairs(self:column_names()) do
    if name:gsub("%d+$", "") == stem then return true end
  end
  return false
end

return methods
