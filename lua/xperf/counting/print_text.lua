---Counts for people, laid out much as perf has them.
local ansi = require("xperf.ansi")
local lines = require("xperf.counting.lines")
local merge = require("xperf.counting.merge")
local maps = require("xperf.maps")
local scopes = require("xperf.counting.scopes")
local text = require("xperf.core.text")
local units = require("xperf.units")

---@class xperf.TextPrinter: xperf.StatPrinter
---@field package name_width integer
---@field package unit_width integer
---@field package buffer string.buffer
---@field package headed? boolean
---@field package names table<xperf.MergedRow, string> With the unit, and padded.
---@field package labels table<string, string>
---@field package bare_names table<xperf.MergedRow, string>
local Printer = {}
Printer.__index = Printer

local VALUE_WIDTH, BAR_WIDTH = 18, 40

---@param inert string
---@param width integer
---@return string
local function padded(inert, width)
  return inert .. (" "):rep(width - text.width(inert))
end

---@param row xperf.MergedRow
---@return string
local function name_of(row)
  local cgroup = row.members[1].cgroup
  return text.inert(cgroup and row.name .. "  " .. cgroup or row.name)
end

---@param value number
---@return string
local function ratio(value)
  local size = math.abs(value)
  return (size > 0 and size < 0.001 and "%.3g" or size >= 1e4 and "%.1f" or "%.3f"):format(value)
end

---@param metric table
---@return string
function Printer:metric(metric)
  local value, label = lines.labelled(metric)
  if metric.use.implied and metric.use.linked.metric.unit == "%" then label = "% " .. label end
  if not metric.use.beside and metric.use.binding.cgroup then label = label .. "  " .. metric.use.binding.cgroup end
  if not value then
    local reason = metric.reason:match("^(%S+ was not supported): ") or metric.reason -- a note gives that cause once
    return text.inert(("  # %9s %s  (%s)"):format("-", label, reason))
  end
  local shown = ("  # %9s %s"):format(ratio(value), self.labels[label])
  if not metric.flag then return shown end
  shown = ("%s  (%s)"):format(shown, metric.flag == "warn" and "warning" or metric.flag)
  return ansi.paint(shown, self.output.colour and "yellow")
end

---@param counter xperf.CounterResult
---@return string
function Printer:count(counter)
  if not counter.value then return "<" .. counter.status .. ">" end
  local first = counter.row.members[1]
  local whole = first.scale % 1 == 0 and (not first.sampled or counter.value % 1 == 0)
  local digits = (whole and "%.0f" or "%.2f"):format(counter.value * first.scale)
  return self.options.big_num == false and digits or units.grouped(digits)
end

---@param counter xperf.CounterResult
---@return string
local function marks_of(counter)
  local multiplexed = counter.value and merge.is_multiplexed(counter)
  if not (multiplexed or counter.spread or counter.source) then return "" end
  return (counter.spread and ("  ( +- %5.2f%% )"):format(counter.spread) or "")
    .. (multiplexed and ("  (%.2f%%)"):format(100 * counter.running / counter.enabled) or "")
    .. (counter.source and ("  (%s)"):format(counter.source) or "")
end

---@param scope xperf.ScopeResult
---@param prefix string
function Printer:write_with_tree(scope, prefix)
  local nodes, others = {}, {}
  for _, metric in ipairs(scope.metrics) do table.insert(metric.use.linked.metric.level and nodes or others, metric) end
  if others[1] or self.options.event or not self.options.topdown then
    self:write_counters({ key = scope.key, scope = scope.scope, counters = scope.counters, metrics = others }, prefix)
    self.output:write("\n")
  end
  require("xperf.counting.print_tree")(self.output, nodes, prefix)
end

---@param scope xperf.ScopeResult
---@param prefix string
function Printer:write_counters(scope, prefix)
  local buffer, beside = self.buffer, lines.beside(scope)
  local indent = prefix .. (" "):rep(VALUE_WIDTH + self.unit_width + self.name_width + 2)
  for _, counter in ipairs(scope.counters) do
    local metrics, marks = beside[counter.row], marks_of(counter)
    local rest = (metrics[1] and self:metric(metrics[1]) or "")
    if marks ~= "" then rest = padded(rest, 36) .. marks end
    buffer:putf("%s%18s %s%s\n", prefix, self:count(counter),
      (rest == "" and self.bare_names or self.names)[counter.row], rest)
    for i = 2, #metrics do buffer:put(indent, self:metric(metrics[i]), "\n") end
  end
  for _, metric in ipairs(beside.rest) do buffer:put(indent, self:metric(metric), "\n") end
  self.output:write_buffer(buffer)
end

---@param result xperf.Result
---@return xperf.ScopeResult[] scopes With the total, where it says something new.
---@return string[] prefixes The time and the scope; the heading's is at 0.
function Printer:prefixes(result)
  local says_more = result.scopes[2] or self.evaluation.has_undivided or not result.scopes[1] and not result.round.time
  local list, labels = says_more and lines.scopes(result) or result.scopes, { [0] = self.kind.name }
  local width = self.kind.name == "thread" and 23 or #self.kind.name
  for i, scope in ipairs(list) do
    labels[i] = text.inert(scopes.label(scope.key) or "")
    width = math.max(width, text.width(labels[i]))
  end
  local time = result.round.time
  for i = 0, #list do
    labels[i] = (time and (i == 0 and "#           time " or ("%16.9f "):format(time)) or "")
      .. (self.kind.name == "global" and "" or padded(labels[i], width) .. " ")
  end
  return list, labels
end

---@param list xperf.ScopeResult[]
---@param prefixes string[]
function Printer:write_metric_table(list, prefixes)
  local uses, titles = lines.metric_columns(self.evaluation)
  if not uses[1] then return end
  local function write(prefix, cell_of)
    local cells = {}
    for i, title in ipairs(titles) do
      local cell = text.inert(cell_of(i))
      cells[i] = (" "):rep(math.max(text.width(text.inert(title)), 12) - text.width(cell)) .. cell
    end
    self.output:write(prefix .. table.concat(cells, "   ") .. "\n")
  end
  if not self.headed then write(prefixes[0], function(i) return titles[i] end) end
  for k, scope in ipairs(list) do
    local metrics = lines.by_use(scope)
    write(prefixes[k], function(i)
      local metric = metrics[uses[i]] or {}
      if metric.reason then
        self.evaluation.notes:add("no_value", ("%s: %s"):format(uses[i].name, metric.reason), uses[i])
      end
      return metric.value and (metric.flag and "!" or "") .. ratio(metric.value) or "-"
    end)
  end
end

---@param round xperf.Round Of repeated runs.
function Printer:write_runs(round)
  local longest = 1
  for _, duration in ipairs(round.durations) do longest = math.max(longest, duration) end
  self.output:write("\n       # Table of individual measurements:\n")
  for _, duration in ipairs(round.durations) do
    self.output:write(("%18.9f (%+.9f) %s\n"):format(
      duration / 1e9, (duration - round.duration) / 1e9, ("#"):rep(math.ceil(BAR_WIDTH * duration / longest))))
  end
  self.output:write("\n       # Final result:")
end

---@param round xperf.Round
function Printer:write_times(round)
  local seconds = round.duration / 1e9
  if round.runs then
    if self.options.table then self:write_runs(round) end
    self.output:write(("\n%18.9f +- %.9f seconds time elapsed  ( +- %5.2f%% )\n\n"):format(
      seconds, seconds * round.spread / 100, round.spread))
    return
  end
  self.output:write(("\n%18.9f seconds time elapsed\n\n"):format(seconds))
  if round.user_ns then
    self.output:write(("%18.9f seconds user\n%18.9f seconds sys\n\n"):format(
      round.user_ns / 1e9, round.system_ns / 1e9))
  end
end

---@param result xperf.Result
function Printer:write(result)
  local round, output = result.round, self.output
  local list, prefixes = self:prefixes(result)
  local clears = round.time and self.options.interval_clear
  self.headed = self.headed and round.time and not clears
  if clears then output:write(ansi.CLEAR_SCREEN) end
  if not round.time then
    output:write(("\n Performance counter stats for %s%s:\n\n"):format(
      text.inert(self.subject), round.runs and (" (%d runs)"):format(round.runs) or ""))
  elseif not self.headed and not self.options.metric_only then
    output:write(("%s%18s %s events\n"):format(prefixes[0], "counts", padded("unit", self.unit_width)))
  end
  if self.options.metric_only then self:write_metric_table(list, prefixes) end
  local write = self.evaluation.has_tree and self.write_with_tree or self.write_counters
  if not self.options.metric_only then
    for i, scope in ipairs(list) do write(self, scope, prefixes[i]) end
  end
  if not round.time then self:write_times(round) end
  self.headed = round.time ~= nil
end

---@param self xperf.TextPrinter
---@return xperf.StatPrinter
return function(self)
  self.name_width, self.unit_width = 24, 4
  for _, row in ipairs(self.evaluation.rows) do
    self.name_width = math.max(self.name_width, text.width(name_of(row)))
    self.unit_width = math.max(self.unit_width, text.width(text.inert(row.members[1].unit)))
  end
  self.labels, self.buffer = maps.memo(text.inert), require("string.buffer").new()
  self.bare_names = maps.memo(function(row)
    return padded(text.inert(row.members[1].unit), self.unit_width) .. " " .. name_of(row)
  end)
  self.names = maps.memo(function(row) return padded(self.bare_names[row], self.unit_width + 1 + self.name_width) end)
  return setmetatable(self, Printer)
end
