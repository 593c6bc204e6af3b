---`-x`: perf's fields in perf's order.
local field = require("xperf.core.text").field
local lines = require("xperf.counting.lines")
local maps = require("xperf.maps")
local scopes = require("xperf.counting.scopes")
local tables = require("xperf.counting.tables")

---@class xperf.SeparatedPrinter: xperf.StatPrinter
---@field package separator string
---@field package names table<xperf.MergedRow, string> From the unit to the cgroup.
---@field package labels table<string, string>
---@field package headed? boolean
---@field package has_cgroups? boolean
local Printer = {}
Printer.__index = Printer

---The fields before the value.
---@param round xperf.Round
---@param scope xperf.ScopeResult
---@return string
function Printer:prefix(round, scope)
  local summary = self.options.interval_print and self.options.csv_summary ~= false and ("%16s"):format("summary")
  local time, label = round.time and ("%16.9f"):format(round.time) or summary, scopes.label(scope.key)
  return (time and time .. self.separator or "") .. (label and field(label, self.separator) .. self.separator or "")
end

---@param cpus? number
---@return string
function Printer:cpus(cpus)
  return self.kind.counts_cpus and ("%.0f%s"):format(cpus or 0, self.separator) or ""
end

---@param metric? table
---@return string
function Printer:metric(metric)
  if not metric then return self.separator end
  local value, label = lines.labelled(metric)
  local size = value and math.abs(value)
  return (value and (size > 0 and size < 0.1 and "%.3g" or "%.3f"):format(value) or "") .. self.separator
    .. self.labels[label]
end

---@param counter xperf.CounterResult
---@return string
local function count(counter)
  if not counter.value then return "<" .. counter.status .. ">" end
  local first = counter.row.members[1]
  return (first.scale % 1 == 0 and not first.sampled and "%.0f" or "%.2f"):format(counter.value * first.scale)
end

---@param round xperf.Round
---@param scope xperf.ScopeResult
function Printer:write_counters(round, scope)
  local output, separator, beside = self.output, self.separator, lines.beside(scope)
  local prefix = self:prefix(round, scope)
  local function write_alone(metric, cpus)
    local blanks = 5 + (round.runs and 1 or 0) + (self.has_cgroups and 1 or 0)
    output:write(prefix .. self:cpus(cpus) .. separator:rep(blanks) .. self:metric(metric) .. "\n")
  end
  for _, counter in ipairs(scope.counters) do
    local metrics = beside[counter.row]
    local spread = round.runs and ("%.2f%%%s"):format(counter.spread or 0, separator) or ""
    output:write(("%s%s%s%s%s%.0f%s%.2f%s%s\n"):format(prefix, self:cpus(counter.cpus), count(counter),
      self.names[counter.row], spread, counter.running, separator, tables.running_of(counter), separator,
      self:metric(metrics[1])))
    for i = 2, #metrics do write_alone(metrics[i], counter.cpus) end
  end
  for _, metric in ipairs(beside.rest) do write_alone(metric) end
end

---@param result xperf.Result
function Printer:write_metric_table(result)
  local uses, titles = lines.metric_columns(self.evaluation)
  local separator, cells = self.separator, {}
  if not self.headed then
    for i, title in ipairs(titles) do cells[i] = field(title, separator) .. separator end
    self.output:write((result.round.time and "time" .. separator or "")
      .. (self.kind.name ~= "global" and self.kind.name .. separator or "")
      .. (self.kind.counts_cpus and "cpus" .. separator or "") .. table.concat(cells) .. "\n")
  end
  self.headed = true
  for _, scope in ipairs(lines.scopes(result)) do
    local metrics = lines.by_use(scope)
    for i, use in ipairs(uses) do
      local value = metrics[use] and metrics[use].value
      cells[i] = (value and ("%.10g"):format(value) or "") .. separator
    end
    self.output:write(self:prefix(result.round, scope) .. self:cpus(scope.counters[1] and scope.counters[1].cpus)
      .. table.concat(cells) .. "\n")
  end
end

---@param result xperf.Result
function Printer:write(result)
  if self.options.metric_only then return self:write_metric_table(result) end
  for _, scope in ipairs(lines.scopes(result)) do self:write_counters(result.round, scope) end
end

---@param note xperf.Note
---@return string
function Printer.note_line(note)
  return "# " .. require("xperf.core.text").inert(note.message) .. "\n"
end

---@param self xperf.SeparatedPrinter
---@return xperf.StatPrinter
return function(self)
  local separator = self.options.field_separator == "\\t" and "\t" or self.options.field_separator
  for _, row in ipairs(self.evaluation.rows) do self.has_cgroups = self.has_cgroups or row.members[1].cgroup ~= nil end
  self.separator, self.labels = separator, maps.memo(function(label) return field(label, separator) end)
  self.names = maps.memo(function(row)
    local first = row.members[1]
    return separator .. field(first.unit, separator) .. separator .. field(row.name, separator) .. separator
      .. (self.has_cgroups and field(first.cgroup, separator) .. separator or "")
  end)
  return setmetatable(self, Printer)
end
