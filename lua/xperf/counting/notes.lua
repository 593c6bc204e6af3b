---Why counts may mislead. Each thing is said once, however many rounds show it.
local lists = require("xperf.lists")
local merge = require("xperf.counting.merge")
local open = require("xperf.event.open")

---@class xperf.Notes
---@field list xperf.Note[] Grows as rounds are evaluated.
---@field package subjects table<any, true>
local Notes = {}
Notes.__index = Notes

local notes = {}

---@param first? xperf.Note[]
---@return xperf.Notes
function notes.new(first)
  return setmetatable({ list = lists.copy(first), subjects = {} }, Notes)
end

---@param kind string
---@param message string
---@param subject? any There is one note for each subject; by default, for each message.
function Notes:add(kind, message, subject)
  if self.subjects[subject or message] then return end
  self.subjects[subject or message], self.list[#self.list + 1] = true, { kind = kind, message = message }
end

---Names the metrics whose group the kernel refused.
---@param uses xperf.MetricUse[]
function Notes:add_split_groups(uses)
  local names = {}
  for _, use in ipairs(uses) do
    for _, wanted in ipairs(use.linked.events) do
      for _, event in ipairs(use.binding.operands[wanted]) do
        names[#names + 1] = event.apart and not event.failure and use.metric or nil
      end
    end
  end
  if not names[1] then return end
  self:add("multiplexed", ("the events of %s do not fit on the PMU together; they were split and are multiplexed, so "
    .. "the values are estimates that need a steady workload"):format(table.concat(lists.unique(names), ", ")))
end

---What opening the events has shown. Those that failed for one reason are named together.
---@param rows xperf.MergedRow[]
function Notes:add_failures(rows)
  local failures, names = {}, {}
  for _, row in ipairs(rows) do
    local event = row.members[1]
    local reason = event.failure and not merge.default_latency(event) and event.failure.reason or event.withheld
    if reason and not names[reason] then
      failures[#failures + 1], names[reason] = { kind = event.failure and event.failure.kind, reason = reason }, {}
    end
    if reason then table.insert(names[reason], row.name) end
    if event.restricted and not event.clock then self:add("restricted", open.restriction()) end
  end
  for _, failure in ipairs(failures) do
    self:add(failure.kind or "withheld",
      ("no count for %s: %s"):format(table.concat(names[failure.reason], ", "), failure.reason))
  end
end

function Notes:add_default_latency()
  self:add("default_latency", "retire latencies marked 'default' are the vendor's figures, not measurements; "
    .. "--record-tpebs samples them")
end

---@param name string
---@param percent number
---@param scales boolean
function Notes:add_multiplexed(name, percent, scales)
  if self.subjects.multiplexed then return end
  self:add("multiplexed", ("%s ran for only %.1f%% of the time, and %s; count fewer events at once for exact values")
    :format(name, percent, scales and "such counts are scaled estimates" or "is not scaled"), "multiplexed")
end

---@param use xperf.MetricUse
---@param value number
function Notes:add_out_of_range(use, value)
  self:add("range", ("%s is %.6g, outside its valid range: the formula or an operand is wrong, or the metric needs "
    .. "another 'range'"):format(use.metric, value), use.linked)
end

return notes
