-- `stat -j`: an object to a line, with perf's keys in perf's order.
local xperf = require("xperf")
local json, perf = xperf.json, xperf.counting.perf_lines

-- From the unit to the cgroup, for each counter's description.
local names = xperf.memo(function(about)
  return ('"unit" : %s, "event" : %s, %s'):format(json(about.unit), json(about.event),
    about.cgroup and ('"cgroup" : %s, '):format(json(about.cgroup)) or "")
end)
local labels = xperf.memo(json)

local function opening(facts, lines, scope)
  local label = lines.labels[scope]
  if facts.scope == "cpu" then label = label:gsub("^CPU", "") end
  return "{" .. (facts.time and ('"interval" : %.9f, '):format(facts.time) or "")
    .. (facts.scope ~= "global" and ('"%s" : %s, '):format(facts.scope, json(label)) or "")
end

local function metric_members(lines, metric)
  local value, label = lines:labelled(metric)
  return ('"metric-value" : %s, "metric-unit" : %s'):format(value and ("%.6f"):format(value) or "null", labels[label])
    .. (value and "" or ', "reason" : ' .. json(lines.metrics.reason[metric]))
end

local function write_counters(out, facts, lines, scope)
  local start, counters = opening(facts, lines, scope), lines.counters
  lines:each(scope, function(counter, metric)
    if not counter then return out:write(start .. metric_members(lines, metric) .. "}\n") end
    out:write(('%s%s"counter-value" : "%s", %s%s"event-runtime" : %.0f, "pcnt-running" : %.2f%s}\n'):format(
      start, facts.sums_cpus and ('"aggregate-number" : %.0f, '):format(counters.cpus[counter]) or "",
      lines:count(counter, "json"), names[counters.about[counter]],
      facts.durations and ('"variance" : %.2f, '):format(counters.spread[counter] or 0) or "",
      counters.run_time[counter], counters.run_share[counter], metric and ", " .. metric_members(lines, metric) or ""))
  end)
end

local function write_metrics(out, facts, lines, scope, columns, titles)
  local positions, members = lines:metrics_of(scope), {}
  for i, about in ipairs(columns) do
    local value = lines.metrics.value[positions[about] or 0]
    members[i] = ('%s : "%s"'):format(labels[titles[i]], value and ("%.10g"):format(value) or "none")
  end
  members[1] = members[1] or '"metric-value" : "none"'
  out:write(opening(facts, lines, scope), table.concat(members, ", "), "}\n")
end

return xperf.format {
  about = "perf's JSON for counts, as with stat -j",
  counts = true,
  note_line = function(note) return ('{"note" : %s}\n'):format(json(note.message)) end,
  write = function(document, out)
    local facts, columns, titles = assert(document.counting), nil, nil
    if facts.options.metric_only then columns, titles = perf.columns(document) end
    for _, lines in ipairs(perf.of(document)) do
      for scope, label in ipairs(lines.labels) do
        if label then (columns and write_metrics or write_counters)(out, facts, lines, scope, columns, titles) end
      end
    end
  end,
}
