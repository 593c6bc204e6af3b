---The numbers that a row can show or use in a formula. Each is read from a cell: the sums of one event in one row.

local measures = {}

---@class xperf.Measure
---@field title string
---@field format xperf.CellFormat
---@field digits? integer
---@field field? xperf.Fact What it needs counted beyond samples and period.
---@field distinct? xperf.Key The key whose values it counts.
---@field adds_up? boolean The sum of some rows' values is their value together.
---@field children? boolean It needs children totals.
---@field read fun(sums: xperf.Sums, cell: integer, whole: xperf.EventTotal, field: integer): any
---  The cell is 0 in a row that has nothing of the event.

local SAMPLES, PERIOD = 0, 1

---@param whole xperf.EventTotal
---@param period number
---@return number
local function share(whole, period)
  return whole.period > 0 and 100 * period / whole.period or 0
end

---@param title string
---@param fact string
---@return xperf.Measure
local function share_of_mode(title, fact)
  return {
    title = title, format = "percent", adds_up = true, field = { fact = fact, combine = "sum" },
    read = function(sums, cell, whole, field) return share(whole, sums:number(cell, field)) end,
  }
end

---@type table<string, xperf.Measure>
local PLAIN = {
  overhead = {
    title = "Overhead", format = "percent", adds_up = true,
    read = function(sums, cell, whole) return share(whole, sums:number(cell, PERIOD)) end,
  },
  children = {
    title = "Children", format = "percent", children = true,
    read = function(sums, cell, whole) return share(whole, sums:whole_period(cell)) end,
  },
  children_period = {
    title = "Children Period", format = "count", children = true,
    read = function(sums, cell) return sums:whole_period(cell) end,
  },
  samples = {
    title = "Samples", format = "count", adds_up = true,
    read = function(sums, cell) return sums:number(cell, SAMPLES) end,
  },
  period = {
    title = "Period", format = "count", adds_up = true,
    read = function(sums, cell) return sums:value(cell, PERIOD) or 0 end,
  },
  total_samples = { title = "Total Samples", format = "count", read = function(_, _, whole) return whole.samples end },
  total_period = { title = "Total Period", format = "count", read = function(_, _, whole) return whole.period end },
  overhead_sys = share_of_mode("sys", "kernel_period"),
  overhead_us = share_of_mode("usr", "user_period"),
}
PLAIN.self, PLAIN.sample, PLAIN.overhead_children = PLAIN.overhead, PLAIN.samples, PLAIN.children

local WEIGHTS = {
  weight1 = "weight1", weight2 = "weight2", weight3 = "weight3",
  weight = "weight1", ins_lat = "weight2", retire_lat = "weight3", p_stage_cyc = "weight3",
}

---@param fact xperf.Fact It gets its way of combining.
---@param title string
---@param statistic string
---@return xperf.Measure?
function measures.statistic_of(fact, title, statistic)
  local measure = { title = title, format = "number", field = fact }
  statistic = statistic == "" and "mean" or statistic
  -- A field may be missing from some samples, so its mean needs a count of its own.
  if statistic == "mean" and fact.fact ~= "field" then
    fact.combine, measure.digits = "sum", 1
    function measure.read(sums, cell, _, field)
      return sums:value(cell, field) and sums:number(cell, field) / sums:number(cell, SAMPLES)
    end
  elseif statistic == "sum" then
    fact.combine, measure.adds_up = "sum", true
    function measure.read(sums, cell, _, field) return sums:value(cell, field) or 0 end
  elseif statistic == "min" or statistic == "max" then
    fact.combine = statistic --[[@as "min"|"max"]]
    function measure.read(sums, cell, _, field) return sums:value(cell, field) end
  else
    local read = require("xperf.core.stats").reader(statistic)
    if not read then return nil end
    fact.combine, measure.digits = "distribution", 1
    function measure.read(sums, cell, _, field)
      local distribution = sums:value(cell, field)
      return distribution and read(distribution)
    end
  end
  return measure
end

---@param key xperf.Key
---@return xperf.Measure
local function distinct_values_of(key)
  return {
    title = "Distinct " .. key.title, format = "count", distinct = key,
    read = function(sums, cell) return sums:distinct(key, cell) end,
  }
end

---@param name string Such as "overhead", "weight1", "weight1.p99", "fields.count.sum" or "tid.distinct".
---@param find_key? xperf.KeyFinder Without it, no measure counts a key's values.
---@return xperf.Measure?
function measures.find(name, find_key)
  local lower = name:lower()
  if PLAIN[lower] then return PLAIN[lower] end
  if lower:find(".%.distinct$") then
    local key = find_key and find_key((name:match("^(.*)%."):gsub("^fields%.", "field=")))
    return key and distinct_values_of(key)
  end
  local field, statistic = name:match("^fields%.([%w_]+)%.?(.*)$")
  if field then
    return measures.statistic_of({ fact = "field", field = field }, (name:sub(8):gsub("%.", " ", 1)), statistic)
  end
  for spelling, fact in pairs(WEIGHTS) do
    statistic = lower:match("^" .. spelling .. "[._](.+)$") or lower == spelling and ""
    local title = "W" .. fact:sub(2) .. (statistic and statistic ~= "" and " " .. statistic or "")
    if statistic then return measures.statistic_of({ fact = fact }, title, statistic) end
  end
end

---@return string[] # For suggestions.
function measures.names()
  local names = { "weight1.min", "weight1.max", "weight1.sum", "weight1.p99", "tid.distinct", "sym.distinct" }
  for _, known in ipairs({ PLAIN, WEIGHTS }) do
    for name in pairs(known) do names[#names + 1] = name end
  end
  return names
end

return measures
