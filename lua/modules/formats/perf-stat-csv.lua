-- `stat -x`: perf's fields in perf's order.
local xperf = require("xperf")
local perf = xperf.counting.perf_lines

-- What stays the same through a run, by its options.
local styles = xperf.memo(function(options)
  local typed = options.field_separator or ","
  local style = { separator = typed == "\\t" and "\t" or typed }
  style.fields = xperf.memo(function(text) return xperf.escape(text, "csv", style.separator) end)
  -- From the unit to the cgroup, for each counter's description.
  style.names = xperf.memo(function(about)
    local fields = { "", style.fields[about.unit], style.fields[about.event] }
    if style.has_cgroups then table.insert(fields, style.fields[about.cgroup or ""]) end
    return table.concat(fields, style.separator) .. style.separator
  end)
  return style
end)

-- The time and the scope.
local function prefix_of(facts, label, separator)
  local is_summary = facts.options.interval_print and facts.options.csv_summary ~= false
  local time = facts.time and ("%16.9f"):format(facts.time) or is_summary and ("%16s"):format("summary")
  return (time and time .. separator or "")
    .. (facts.scope ~= "global" and xperf.escape(label, "csv", separator) .. separator or "")
end

local function metric_fields(style, lines, metric)
  if not metric then return style.separator end
  local value, label = lines:labelled(metric)
  local is_small = value and value ~= 0 and math.abs(value) < 0.1
  return (value and (is_small and "%.3g" or "%.3f"):format(value) or "") .. style.separator .. style.fields[label]
end

local function write_counters(out, facts, style, lines, scope)
  local separator, counters = style.separator, lines.counters
  local prefix = prefix_of(facts, lines.labels[scope], separator)
  local blanks = separator:rep(5 + (facts.durations and 1 or 0) + (style.has_cgroups and 1 or 0))
  lines:each(scope, function(counter, metric, owner)
    local cpus = facts.sums_cpus and ("%.0f%s"):format(counters.cpus[owner or 0] or 0, separator) or ""
    if not counter then return out:write(prefix .. cpus .. blanks .. metric_fields(style, lines, metric) .. "\n") end
    local spread = facts.durations and ("%.2f%%%s"):format(counters.spread[counter] or 0, separator) or ""
    out:write(("%s%s%s%s%s%.0f%s%.2f%s%s\n"):format(prefix, cpus, lines:count(counter, "field"),
      style.names[counters.about[counter]], spread, counters.run_time[counter], separator, counters.run_share[counter],
      separator, metric_fields(style, lines, metric)))
  end)
end

local function write_headings(out, facts, style, titles)
  local headings = { facts.time and "time" }
  if facts.scope ~= "global" then table.insert(headings, facts.scope) end
  if facts.sums_cpus then table.insert(headings, "cpus") end
  for _, title in ipairs(titles) do table.insert(headings, style.fields[title]) end
  out:write(table.concat(headings, style.separator), headings[1] and style.separator or "", "\n")
end

local function write_metrics(out, facts, style, lines, scope, columns)
  local separator, positions = style.separator, lines:metrics_of(scope)
  out:write(prefix_of(facts, lines.labels[scope], separator))
  if facts.sums_cpus then out:write(("%.0f"):format(lines:cpus_of(scope)), separator) end
  for _, about in ipairs(columns) do
    local value = lines.metrics.value[positions[about] or 0]
    out:write(value and ("%.10g"):format(value) or "", separator)
  end
  out:write("\n")
end

return xperf.format {
  about = "perf's separated fields for counts, as with stat -x",
  counts = true,
  note_line = function(note) return "# " .. xperf.shown(note.message) .. "\n" end,
  write = function(document, out)
    local facts, columns, titles = assert(document.counting), nil, nil
    local style = styles[facts.options]
    style.has_cgroups = document.tables[1]:has("cgroup")
    if facts.options.metric_only then columns, titles = perf.columns(document) end
    if columns and not document.continued then write_headings(out, facts, style, titles) end
    for _, lines in ipairs(perf.of(document)) do
      for scope, label in ipairs(lines.labels) do
        if label then (columns and write_metrics or write_counters)(out, facts, style, lines, scope, columns) end
      end
    end
  end,
}
