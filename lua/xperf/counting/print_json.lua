---`-j`: an object to a line, with perf's keys in perf's order.
local json = require("xperf.core.text").json
local lines = require("xperf.counting.lines")
local maps = require("xperf.maps")
local scopes = require("xperf.counting.scopes")
local tables = require("xperf.counting.tables")

---@class xperf.JsonPrinter: xperf.StatPrinter
---@field package names table<xperf.MergedRow, string> From the unit to the cgroup.
---@field package labels table<string, string>
local Printer = {}
Printer.__index = Printer

---@param round xperf.Round
---@param scope xperf.ScopeResult
---@return string
function Printer:opening(round, scope)
  local label = scope.key.cpu and tostring(scope.key.cpu) or scopes.label(scope.key)
  return "{" .. (round.time and ('"interval" : %.9f, '):format(round.time) or "")
    .. (label and ('"%s" : %s, '):format(self.kind.name, json(label)) or "")
end

---@param metric table
---@return string
function Printer:metric(metric)
  local value, label = lines.labelled(metric)
  return ('"metric-value" : %s, "metric-unit" : %s'):format(
    value and ("%.6f"):format(value) or "null", self.labels[label])
    .. (metric.reason and ', "reason" : ' .. json(metric.reason) or "")
end

---@param round xperf.Round
---@param scope xperf.ScopeResult
function Printer:write_counters(round, scope)
  local output, opening, beside = self.output, self:opening(round, scope), lines.beside(scope)
  for _, counter in ipairs(scope.counters) do
    local metrics, value = beside[counter.row], tables.value_of(counter)
    output:write(('%s%s"counter-value" : "%s", %s%s"event-runtime" : %.0f, "pcnt-running" : %.2f%s}\n'):format(
      opening, self.kind.counts_cpus and ('"aggregate-number" : %.0f, '):format(counter.cpus) or "",
      value and ("%.6f"):format(value) or "<" .. counter.status .. ">", self.names[counter.row],
      round.runs and ('"variance" : %.2f, '):format(counter.spread or 0) or "",
      counter.running, tables.running_of(counter), metrics[1] and ", " .. self:metric(metrics[1]) or ""))
    for i = 2, #metrics do output:write(opening .. self:metric(metrics[i]) .. "}\n") end
  end
  for _, metric in ipairs(beside.rest) do output:write(opening .. self:metric(metric) .. "}\n") end
end

---@param round xperf.Round
---@param scope xperf.ScopeResult
function Printer:write_metrics(round, scope)
  local uses, titles = lines.metric_columns(self.evaluation)
  local metrics, pairs_of = lines.by_use(scope), {}
  for i, use in ipairs(uses) do
    local value = metrics[use] and metrics[use].value
    pairs_of[i] = ('%s : "%s"'):format(json(titles[i]), value and ("%.10g"):format(value) or "none")
  end
  self.output:write(self:opening(round, scope)
    .. (uses[1] and table.concat(pairs_of, ", ") or '"metric-value" : "none"')
    .. "}\n")
end

---@param result xperf.Result
function Printer:write(result)
  local write = self.options.metric_only and self.write_metrics or self.write_counters
  for _, scope in ipairs(lines.scopes(result)) do write(self, result.round, scope) end
end

---@param note xperf.Note
---@return string
function Printer.note_line(note)
  return ('{"note" : %s}\n'):format(json(note.message))
end

---@param self xperf.JsonPrinter
---@return xperf.StatPrinter
return function(self)
  self.labels = maps.memo(json)
  self.names = maps.memo(function(row)
    local first = row.members[1]
    return ('"unit" : %s, "event" : %s, %s'):format(json(first.unit), json(row.name),
      first.cgroup and ('"cgroup" : %s, '):format(json(first.cgroup)) or "")
  end)
  return setmetatable(self, Printer)
end
