---Lays a judgement out as tables.
local cell_text = require("xperf.core.text").cell
local statistics = require("xperf.compare.statistics")

---@param name string
---@param title string
---@return xperf.Column
local function mean_column(name, title)
  return { name = name, title = title, format = "number", render = function(_, row)
    local shown = cell_text(row[name], row.format)
    return (row.format or row.unit == "") and shown or shown .. " " .. row.unit
  end }
end

---@param name string
---@param title string
---@return xperf.Column
local function change_column(name, title)
  return { name = name, title = title, format = "percent", digits = 1, signed = true }
end

local COLUMNS = {
  { name = "metric", title = "Metric" }, mean_column("a", "A"), mean_column("b", "B"), { name = "unit", hidden = true },
  change_column("change", "Change"), change_column("change_low", "From"), change_column("change_high", "To"),
  { name = "budget", title = "Budget", render = function(text) return text or "" end },
  { name = "verdict", title = "Verdict", render = function(text) return text or "" end },
}

---@param quantity xperf.Quantity
---@param judgement xperf.Judgement
---@return table
local function row_of(quantity, judgement)
  local values = judgement.values[quantity.name]
  local a, b = statistics.mean(values.a), statistics.mean(values.b)
  local row = { metric = quantity.name, unit = quantity.unit, format = quantity.format, a = a, b = b }
  local function percent(ratio) return 100 * (ratio - 1) * (a < 0 and -1 or 1) end
  if a ~= 0 then row.change = percent(b / a) end
  local low, high = statistics.ratio_interval(values, judgement.t)
  if low then
    row.change_low, row.change_high = percent(a < 0 and high or low), percent(a < 0 and low or high)
  else
    row.reason = a == 0 and "A is 0" or "A varies too much for a percentage"
  end
  return row
end

---@param judgement xperf.Judgement
---@param quantities xperf.Quantity[]
---@param lines xperf.BudgetLine[]
---@param setting {commands: string[], confidence: number}
---@return xperf.Table[]
return function(judgement, quantities, lines, setting)
  local budgets, rows = {}, {}
  for _, line in ipairs(lines) do
    local texts = {}
    for i, limit in ipairs(line.limits) do texts[i] = limit.text end
    budgets[line.name] = table.concat(texts, ", ")
  end
  for i, quantity in ipairs(quantities) do
    rows[i] = row_of(quantity, judgement)
    rows[i].budget, rows[i].verdict = budgets[quantity.name], judgement.verdicts[quantity.name]
  end
  return {
    { name = "metrics", title = "B against A", columns = COLUMNS, rows = rows },
    { name = "result", title = "Result",
      columns = {
        { name = "verdict", title = "Verdict" }, { name = "runs", title = "Runs of each" },
        { name = "confidence", title = "Confidence", render = function(value) return value .. "%" end },
        { name = "command_a", title = "A" }, { name = "command_b", title = "B" },
      },
      rows = { { verdict = judgement.verdict, runs = judgement.runs, confidence = setting.confidence,
        command_a = setting.commands[1], command_b = setting.commands[2] } } },
  }
end
