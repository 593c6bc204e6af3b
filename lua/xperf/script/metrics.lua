---Metrics over the readings of a sampled group: `script:metric` and `script -F metric`.
local catalogue = require("xperf.metric.catalogue")
local constants = require("xperf.metric.constants")
local evaluate = require("xperf.metric.evaluate")
local fail = require("xperf.fail")
local link = require("xperf.metric.link")

local metrics = {}

-- The first event of a group takes the samples, and these spread them evenly over time.
local LEADERS = { cycles = true, ["cpu-clock"] = true, ["task-clock"] = true }

---@class xperf.SampledMetric
---@field name string
---@field unit string
---@field events string[] What `on_read` has to read for it.
---@field package linked xperf.LinkedMetric
---@field package operands xperf.Operands
---@field package counts table<string, number>
local Metric = {}
Metric.__index = Metric

---@param counts table<string, number> By the names in `events`.
---@return number? value
---@return string? reason Why there is none.
function Metric:of(counts)
  self.counts, self.operands.results = counts, nil
  local value, reason = evaluate(self.linked, self.operands)
  return value, not value and reason or nil
end

---@param linked xperf.LinkedMetric
---@return xperf.SampledMetric? metric Nothing unless all its operands are plain counts.
local function over_counts(linked)
  local events, machine = {}, constants.of()
  for i, event in ipairs(linked.events) do
    if event.field or event.event == "*" then return nil end
    table.insert(events, LEADERS[event.event] and 1 or i, event.event)
  end
  if not events[1] then return nil end
  local self = { name = linked.metric.name, unit = linked.metric.unit, events = events, linked = linked, counts = {} }
  self.operands = {
    event = function(_, event)
      local count = self.counts[event.event]
      return count, not count and "there is no count of " .. event.event or nil
    end,
    constant = function(_, name) return machine[name], name .. " is not known for one sample" end,
  }
  return setmetatable(self, Metric)
end

---@param words string[] As for `stat -M`.
---@return xperf.SampledMetric[]
local function chosen(words)
  local known, selected = catalogue.select(words)
  local linker, found = link.new(known, constants.of()), {}
  for i, metric in ipairs(selected) do
    found[i] = over_counts(linker:link(metric)) or fail("%s is not a formula of event counts", metric.name)
  end
  return found
end

---@return xperf.SampledMetric[]
local function usual()
  local known = catalogue.of_defaults(true)
  local linker, found = link.new(known, constants.of()), {}
  for _, metric in ipairs(known.groups[catalogue.DEFAULT] or {}) do
    local linked = linker:try(metric)
    found[#found + 1] = linked and over_counts(linked) or nil
  end
  return found
end

---@param word string
---@return xperf.SampledMetric
function metrics.named(word)
  local found = chosen({ word })
  return not found[2] and found[1] or fail("%s holds %d metrics; name one", word, #found)
end

---@param metric xperf.SampledMetric
---@param value? number
---@param reason? string
---@return string
local function line_for(metric, value, reason)
  local label = metric.linked.metric.title or (metric.unit ~= "" and metric.unit .. " " or "") .. metric.name
  local text = value and ("%8.2f  %s"):format(value, label) or ("%s: %s"):format(metric.name, reason)
  return "\tmetric: " .. require("xperf.core.text").inert(text)
end

---The lines that follow the last member of each reading.
---@param session xperf.Session
---@param words? string[] The values of -M.
---@return xperf.MoreLines
function metrics.lines(session, words)
  local names, view = require("xperf.script.names"), require("xperf.core.sample_view").new(session)
  local groups, by_leader = names.sampled_groups(session), {}
  if not groups[1] then
    fail("-F metric: %s has no sampled group; record one, as with -e '{cycles,instructions}:S'", session.name)
  end
  for _, metric in ipairs(words and chosen(words) or usual()) do
    local fits = false
    for _, members in ipairs(groups) do
      local pick = names.picker(metric.events, members)
      by_leader[members[1]] = by_leader[members[1]] or {}
      if pick then table.insert(by_leader[members[1]], { metric = metric, pick = pick }) end
      fits = fits or pick ~= nil
    end
    if words and not fits then
      fail("%s needs a sampled group; record with -e '{%s}:S'", metric.name, table.concat(metric.events, ","))
    end
  end
  return function(row)
    if not select(2, view:place_in_group(row)) then return nil end
    local lines, counts = {}, view:counts_of(row)
    for _, entry in ipairs(by_leader[session.events[row.event + 1].leader] or {}) do
      local value, reason = entry.metric:of(entry.pick(counts))
      lines[#lines + 1] = (value or words) and line_for(entry.metric, value, reason) or nil
    end
    return lines
  end
end

return metrics
