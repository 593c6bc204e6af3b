---The numbers that a row can show or use in a formula.

local measures = {}

---One event's part of a grouping.
---@class xperf.Tally
---@field name string The event's.
---@field event xperf.RecordedEvent
---@field index integer Among the grouping's tallies.
---@field cells xperf.Cells
---@field cell_of table<integer, integer> By group; nothing for a group with no samples of its own.
---@field children_of? table<integer, number> Periods by group.
---@field groups integer[] Those that have either.
---@field period number What shares are of.
---@field samples number

---@class xperf.Measure
---@field title string
---@field format xperf.CellFormat
---@field digits? integer
---@field field? xperf.Fact What it needs counted beyond samples and period.
---@field children? boolean
---@field read fun(tally: xperf.Tally, group: integer, field: integer): any

local SAMPLES, PERIOD = 0, 1

---@param tally xperf.Tally
---@param period number
---@return number
local function share(tally, period)
  return tally.period > 0 and 100 * period / tally.period or 0
end

---@param tally xperf.Tally
---@param group integer
---@param field integer
---@return number
local function sum(tally, group, field)
  local cell = tally.cell_of[group]
  return cell and tally.cells:number(cell, field) or 0
end

---@param tally xperf.Tally
---@param group integer
---@param field integer
---@return any
local function value(tally, group, field)
  local cell = tally.cell_of[group]
  return cell and tally.cells:value(cell, field)
end

---With that of the group's callees, where those are totalled.
---@param tally xperf.Tally
---@param group integer
---@return number
function measures.whole_period(tally, group)
  return tally.children_of and tally.children_of[group] or sum(tally, group, PERIOD)
end

---@param title string
---@param fact string
---@return xperf.Measure
local function share_of_mode(title, fact)
  return {
    title = title, format = "percent", field = { fact = fact, combine = "sum" },
    read = function(tally, group, field) return share(tally, sum(tally, group, field)) end,
  }
end

---@type table<string, xperf.Measure>
local PLAIN = {
  overhead = {
    title = "Overhead", format = "percent",
    read = function(tally, group) return share(tally, sum(tally, group, PERIOD)) end,
  },
  children = {
    title = "Children", format = "percent", children = true,
    read = function(tally, group) return share(tally, measures.whole_period(tally, group)) end,
  },
  children_period = { title = "Children Period", format = "count", children = true, read = measures.whole_period },
  samples = {
    title = "Samples", format = "count", read = function(tally, group) return sum(tally, group, SAMPLES) end,
  },
  period = {
    title = "Period", format = "count", read = function(tally, group) return value(tally, group, PERIOD) or 0 end,
  },
  total_samples = { title = "Total Samples", format = "count", read = function(tally) return tally.samples end },
  total_period = { title = "Total Period", format = "count", read = function(tally) return tally.period end },
  overhead_sys = share_of_mode("sys", "kernel_period"),
  overhead_us = share_of_mode("usr", "user_period"),
}
PLAIN.self, PLAIN.sample, PLAIN.overhead_children = PLAIN.overhead, PLAIN.samples, PLAIN.children

local WEIGHTS = {
  weight1 = "weight1", weight2 = "weight2", weight3 = "weight3",
  weight = "weight1", ins_lat = "weight2", retire_lat = "weight3", p_stage_cyc = "weight3",
}

---@param fact xperf.Fact
---@param title string
---@param statistic string
---@return xperf.Measure?
local function statistic_of(fact, title, statistic)
  local measure = { title = title, format = "number", field = fact, read = value }
  if statistic == "mean" or statistic == "" then
    fact.combine, measure.digits = "sum", 1
    function measure.read(tally, group, field)
      return tally.cell_of[group] and sum(tally, group, field) / sum(tally, group, SAMPLES)
    end
  elseif statistic == "sum" then
    fact.combine, measure.read = "sum", function(tally, group, field) return value(tally, group, field) or 0 end
  elseif statistic == "min" or statistic == "max" then
    fact.combine = statistic
  else
    local read = require("xperf.core.stats").reader(statistic)
    if not read then return nil end
    fact.combine, measure.digits = "distribution", 1
    function measure.read(tally, group, field)
      return tally.cell_of[group] and read(value(tally, group, field))
    end
  end
  return measure
end

---@param name string Such as "overhead", "weight1", "weight1.p99" or "fields.count.sum".
---@return xperf.Measure?
function measures.find(name)
  if PLAIN[name:lower()] then return PLAIN[name:lower()] end
  local field, statistic = name:match("^fields%.([%w_]+)%.?(.*)$")
  if field then return statistic_of({ fact = "field", field = field }, (name:sub(8):gsub("%.", " ", 1)), statistic) end
  for spelling, fact in pairs(WEIGHTS) do
    statistic = name:lower():match("^" .. spelling .. "[._](.+)$") or name:lower() == spelling and ""
    local title = "W" .. fact:sub(2) .. (statistic and statistic ~= "" and " " .. statistic or "")
    if statistic then return statistic_of({ fact = fact }, title, statistic) end
  end
end

---@return string[]
function measures.names()
  local names = { "weight1.min", "weight1.max", "weight1.sum", "weight1.p99" }
  for _, known in ipairs({ PLAIN, WEIGHTS }) do
    for name in pairs(known) do names[#names + 1] = name end
  end
  return names
end

return measures
