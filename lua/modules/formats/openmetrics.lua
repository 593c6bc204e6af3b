-- `stat` as OpenMetrics. Every family is a gauge and names are labels, so that the text is valid both as OpenMetrics
-- and in Prometheus's older format, whatever users call their metrics.
local xperf = require("xperf")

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

local intervals, sums, older_sums = 0, {}, {}

local function label(name, value)
  return ('%s="%s"'):format(name, (xperf.shown(tostring(value)):gsub('[\\"]', "\\%0")))
end

-- The labels of each row. An event that was asked for twice makes two series.
local function labels_of(t, scope_columns)
  local names, by_row, seen = { unpack(LABELS) }, {}, {}
  for _, column in ipairs(scope_columns) do table.insert(names, column.name) end
  for _, name in ipairs(names) do
    local values = t:has(name) and t:values(name) or {}
    local texts = xperf.memo(function(value) return label(name, value) end)
    for row = 1, t.count do
      local value, earlier = values[row] or "", by_row[row]
      if value ~= "" then by_row[row] = earlier and earlier .. "," .. texts[value] or texts[value] end
    end
  end
  for row, labels in ipairs(by_row) do
    seen[labels] = (seen[labels] or 0) + 1
    if seen[labels] > 1 then by_row[row] = labels .. "," .. label("copy", seen[labels]) end
  end
  return by_row
end

-- The lines of each family.
local function expose(document)
  local lines, facts = xperf.memo(function() return {} end), document.counting
  local function put(family, labels, value)
    if not value then return end
    table.insert(lines[family], ("%s%s %s\n"):format(family, labels and "{" .. labels .. "}" or "", xperf.json(value)))
  end
  for family, t in pairs({ xperf_metric = document.tables[2], xperf_metric_overall = document.tables[4] }) do
    local values = t:values("value")
    for row, labels in ipairs(labels_of(t, facts.scope_columns)) do put(family, labels, values[row]) end
  end
  local counters = document.tables[1]
  local values, shares = counters:values("value"), counters:values("running")
  for row, labels in ipairs(facts.options.metric_only and {} or labels_of(counters, facts.scope_columns)) do
    if values[row] then sums[labels] = (sums[labels] or older_sums[labels] or 0) + values[row] end
    put("xperf_event", labels, values[row])
    put("xperf_event_cumulative", labels, values[row] and sums[labels])
    put("xperf_event_running_ratio", labels, shares[row] / 100)
  end
  put("xperf_interval_seconds", nil, facts.duration / 1e9)
  local kinds, counts = {}, {}
  for _, note in ipairs(document.notes) do
    if not counts[note.kind] then table.insert(kinds, note.kind) end
    counts[note.kind] = (counts[note.kind] or 0) + 1
  end
  table.sort(kinds)
  for _, kind in ipairs(kinds) do put("xperf_notes", label("kind", kind), counts[kind]) end
  return lines
end

return xperf.format {
  about = "The latest counts, for Prometheus",
  counts = true,
  replaces = true,
  write = function(document, out)
    if not document.continued then intervals, sums, older_sums = 0, {}, {} end
    intervals = intervals + 1
    if intervals % MEMORY == 0 then sums, older_sums = {}, sums end
    local lines = expose(document)
    for _, family in ipairs(FAMILIES) do
      local name, help = family[1], family[2]
      if lines[name][1] then
        out:write(("# HELP %s %s\n# TYPE %s gauge\n"):format(name, help, name), table.concat(lines[name]))
      end
    end
    out:write("# EOF\n")
  end,
}
