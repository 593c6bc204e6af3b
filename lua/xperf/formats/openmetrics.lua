---`stat` as OpenMetrics. Every family is a gauge and names are labels, so that the text is valid both as
---OpenMetrics and in Prometheus's older format, whatever users call their metrics.
local fail = require("xperf.fail")
local maps = require("xperf.maps")
local text = require("xperf.core.text")

local FAMILIES = {
  { "xperf_metric", "A metric over the last interval, in one scope." },
  { "xperf_metric_overall", "A metric over the last interval, from the sums of all scopes." },
  { "xperf_event", "What an event counted in the last interval." },
  { "xperf_event_cumulative", "What an event has counted since xperf started; rate() applies." },
  { "xperf_event_running_ratio", "The part of the last interval for which an event was counted." },
  { "xperf_interval_seconds", "The length of the last interval." },
  { "xperf_notes", "How many notes of this kind say that a number may mislead." },
}
local LABELS = { "metric", "event", "unit", "cgroup", "context", "pmu" }
-- The sums of a series that is absent for so many intervals, such as a dead thread's, are forgotten.
local MEMORY = 100

---@param name string
---@param value any
---@return string
local function label(name, value)
  return ('%s="%s"'):format(name, (text.inert(tostring(value)):gsub('[\\"]', "\\%0")))
end

---@param row table
---@param scope_columns xperf.Column[]
---@return string
local function labels_of(row, scope_columns)
  local labels = {}
  local function add(name) labels[#labels + 1] = (row[name] or "") ~= "" and label(name, row[name]) or nil end
  for _, name in ipairs(LABELS) do add(name) end
  for _, column in ipairs(scope_columns) do add(column.name) end
  return table.concat(labels, ",")
end

---@alias xperf.Exposition table<string, string[]> The lines of each family.

---@param exposition xperf.Exposition
---@param family string
---@param labels string
---@param value any Missing values get no line.
local function put(exposition, family, labels, value)
  local digits = type(value) == "number" and value - value == 0 and text.number(value, "exact")
  if not digits then return end
  exposition[family] = exposition[family] or {}
  table.insert(exposition[family], ("%s%s %s\n"):format(family, labels ~= "" and "{" .. labels .. "}" or "", digits))
end

---Calls `take` with each row and its labels. An event that was asked for twice makes two series.
---@param tbl? xperf.Table
---@param scope_columns xperf.Column[]
---@param take fun(row: table, labels: string)
local function each_series(tbl, scope_columns, take)
  local seen = {}
  for _, row in ipairs(tbl and tbl.rows or {}) do
    local labels = labels_of(row, scope_columns)
    seen[labels] = (seen[labels] or 0) + 1
    take(row, seen[labels] > 1 and labels .. "," .. label("copy", seen[labels]) or labels)
  end
end

---@param self xperf.StatPrinter
---@param result xperf.Result
---@param accumulate fun(labels: string, value: number): number
---@return xperf.Exposition
local function expose(self, result, accumulate)
  local exposition, tables, notes, columns = {}, {}, {}, self.kind.columns
  local made = require("xperf.counting.tables").of(self.evaluation, result, self.kind, self.options.metric_only)
  for _, tbl in ipairs(made) do tables[tbl.name] = tbl end
  for name, family in pairs({ metrics = "xperf_metric", total_metrics = "xperf_metric_overall" }) do
    each_series(tables[name], columns, function(row, labels) put(exposition, family, labels, row.value) end)
  end
  each_series(tables.counters, columns, function(row, labels)
    put(exposition, "xperf_event", labels, row.value)
    put(exposition, "xperf_event_cumulative", labels, row.value and accumulate(labels, row.value))
    put(exposition, "xperf_event_running_ratio", labels, row.running / 100)
  end)
  put(exposition, "xperf_interval_seconds", "", result.round.duration / 1e9)
  for _, note in ipairs(self.evaluation.notes.list) do notes[note.kind] = (notes[note.kind] or 0) + 1 end
  for _, kind in ipairs(maps.sorted_keys(notes)) do
    put(exposition, "xperf_notes", label("kind", kind), notes[kind])
  end
  return exposition
end

---@param self xperf.StatPrinter
---@return xperf.StatPrinter
local function stat_printer(self)
  local options, rounds, sums, older_sums = self.options, 0, {}, {}
  if options.append or options.summary then
    fail("--format openmetrics holds the last interval alone; leave out --%s", options.append and "append" or "summary")
  end
  local function accumulate(labels, value)
    sums[labels] = (sums[labels] or older_sums[labels] or 0) + value
    return sums[labels]
  end
  function self.write(_, result)
    if rounds > 0 and options.output then
      self.output:close()
      self.output = require("xperf.core.sink").file(options.output)
    end
    rounds = rounds + 1
    if rounds % MEMORY == 0 then sums, older_sums = {}, sums end
    local exposition = expose(self, result, accumulate)
    for _, family in ipairs(FAMILIES) do
      local name, help, lines = family[1], family[2], exposition[family[1]]
      if lines then
        self.output:write(("# HELP %s %s\n# TYPE %s gauge\n%s"):format(name, help, name, table.concat(lines)))
      end
    end
    self.output:write("# EOF\n")
  end
  return self
end

return { stat_printer = stat_printer }
