-- Counts for people, laid out much as perf has them. It is what `stat` prints by default.
local xperf = require("xperf")
local perf, shown = xperf.counting.perf_lines, xperf.shown

local VALUE_WIDTH, THREAD_WIDTH, METRIC_WIDTH, BAR_WIDTH = 18, 23, 36, 40
local CLEAR_SCREEN, YELLOW, PLAIN = "\27[H\27[2J", "\27[33m", "\27[0m"

local function padded(text, width)
  return text .. (" "):rep(width - xperf.width(text))
end

local function highlighted(text, out)
  return out.colour and YELLOW .. text .. PLAIN or text
end

local function ratio(value)
  local size = math.abs(value)
  return (size > 0 and size < 0.001 and "%.3g" or size >= 1e4 and "%.1f" or "%.3f"):format(value)
end

local function with_cgroup(name, about)
  return shown(about.cgroup and name .. "  " .. about.cgroup or name)
end

-- The widths and the names of a run's counters, by the list of their descriptions.
local layouts = xperf.memo(function(events)
  local layout = { unit_width = 4, name_width = 24, names = {}, padded_names = {} }
  for _, about in ipairs(events) do
    layout.unit_width = math.max(layout.unit_width, xperf.width(shown(about.unit)))
    layout.name_width = math.max(layout.name_width, xperf.width(with_cgroup(about.event, about)))
  end
  for _, about in ipairs(events) do
    layout.names[about] = padded(shown(about.unit), layout.unit_width) .. " " .. with_cgroup(about.event, about)
    layout.padded_names[about] = padded(layout.names[about], layout.unit_width + 1 + layout.name_width)
  end
  return layout
end)
local shown_labels = xperf.memo(shown)

local function metric_text(out, lines, metric)
  local about, flag = lines.metrics.about[metric], lines.metrics.flag[metric]
  local value, label = lines:labelled(metric)
  if about.is_default and about.unit == "%" then label = "% " .. label end
  if about.cgroup and not about.beside then label = label .. "  " .. about.cgroup end
  if not value then
    local reason = lines.metrics.reason[metric]
    reason = reason:match("^(%S+ was not supported): ") or reason -- a note gives that cause once
    return shown(("  # %9s %s  (%s)"):format("-", label, reason))
  end
  local text = ("  # %9s %s"):format(ratio(value), shown_labels[label])
  if not flag then return text end
  return highlighted(("%s  (%s)"):format(text, flag == "warn" and "warning" or flag == "fail" and "fails" or flag), out)
end

local function marks_of(counters, counter)
  local spread, source, share = counters.spread[counter], counters.source[counter], counters.run_share[counter]
  local multiplexed = share < 99.99 and counters.value[counter]
  if not (multiplexed or spread or source) then return "" end
  return (spread and ("  ( +- %5.2f%% )"):format(spread) or "") .. (multiplexed and ("  (%.2f%%)"):format(share) or "")
    .. (source and ("  (%s)"):format(source) or "")
end

local function write_counters(out, facts, lines, scope, prefix, without_tree)
  local layout, counters = layouts[facts.events], lines.counters
  local style = facts.options.big_num == false and "text" or "grouped"
  lines:each(scope, function(counter, metric)
    local rest = metric and metric_text(out, lines, metric) or ""
    if not counter then
      return out:write(prefix .. (" "):rep(VALUE_WIDTH + layout.unit_width + layout.name_width + 2) .. rest .. "\n")
    end
    local marks = marks_of(counters, counter)
    if marks ~= "" then rest = padded(rest, METRIC_WIDTH) .. marks end
    local name = (rest == "" and layout.names or layout.padded_names)[counters.about[counter]]
    out:write(("%s%18s %s%s\n"):format(prefix, lines:count(counter, style), name, rest))
  end, without_tree)
end

local function remark_on(metrics, node)
  if not metrics.value[node] then return shown(("(%s)"):format(metrics.reason[node])) end
  local flag = metrics.flag[node]
  return (metrics.bottleneck[node] and "<== bottleneck" or flag == "warn" and "above its threshold" or "")
    .. (flag == "out of range" and " (out of range)" or flag == "fail" and " (fails)" or "")
end

-- What to do next about a bottleneck.
local function advice_on(metrics, node, deepest)
  local advice, groups = {}, metrics.about[node].next_groups or {}
  if metrics.locate[node] then table.insert(advice, "to find the code: xperf record -e " .. metrics.locate[node]) end
  if groups[1] then table.insert(advice, "to look closer: xperf stat -M " .. table.concat(groups, ",")) end
  if not advice[1] and deepest == 1 then advice[1] = "to look closer: add --td-level 2" end
  return advice
end

-- The top-down nodes of one scope, indented by their levels.
local function write_tree(out, metrics, nodes, prefix)
  local labels, width, deepest = {}, 0, 1
  for i, node in ipairs(nodes) do
    local about = metrics.about[node]
    labels[i] = with_cgroup(("  "):rep(math.min(about.level, 10) - 1) .. perf.name(about), about)
    width, deepest = math.max(width, xperf.width(labels[i])), math.max(deepest, about.level)
  end
  for i, node in ipairs(nodes) do
    local value, remark = metrics.value[node], remark_on(metrics, node)
    local line = ("%18s %-4s %s%s"):format(value and ("%.1f"):format(value) or "-", shown(metrics.about[node].unit),
      remark ~= "" and padded(labels[i], width + 2) or labels[i], remark)
    out:write(prefix, (metrics.flag[node] or metrics.bottleneck[node]) and highlighted(line, out) or line, "\n")
  end
  for _, node in ipairs(nodes) do
    for _, step in ipairs(metrics.bottleneck[node] and advice_on(metrics, node, deepest) or {}) do
      out:write(prefix, (" "):rep(24), shown(step), "\n")
    end
  end
end

local function write_with_tree(out, facts, lines, scope, prefix)
  local nodes, has_others = {}, false
  for about, position in pairs(lines:metrics_of(scope)) do
    if about.level then table.insert(nodes, position) else has_others = true end
  end
  table.sort(nodes)
  if has_others or facts.options.event or not facts.options.topdown then
    write_counters(out, facts, lines, scope, prefix, true)
    out:write("\n")
  end
  write_tree(out, lines.metrics, nodes, prefix)
end

local function write_cells(out, prefix, cells, titles)
  for i, cell in ipairs(cells) do
    cells[i] = (" "):rep(math.max(xperf.width(shown_labels[titles[i]]), 12) - xperf.width(cell)) .. cell
  end
  if cells[1] then out:write(prefix, table.concat(cells, "   "), "\n") end
end

local function write_metrics_only(out, lines, scope, prefix, columns, titles)
  local positions, cells = lines:metrics_of(scope), {}
  for i, about in ipairs(columns) do
    local value, flag = lines.metrics.value[positions[about] or 0], lines.metrics.flag[positions[about] or 0]
    cells[i] = value and (flag and "!" or "") .. ratio(value) or "-"
  end
  write_cells(out, prefix, cells, titles)
end

local function write_runs(out, facts)
  local longest = 1
  for _, duration in ipairs(facts.durations) do longest = math.max(longest, duration) end
  out:write("\n       # Table of individual measurements:\n")
  for _, duration in ipairs(facts.durations) do
    out:write(("%18.9f (%+.9f) %s\n"):format(
      duration / 1e9, (duration - facts.duration) / 1e9, ("#"):rep(math.ceil(BAR_WIDTH * duration / longest))))
  end
  out:write("\n       # Final result:")
end

local function write_times(out, facts)
  local seconds = facts.duration / 1e9
  if facts.durations then
    if facts.options.table then write_runs(out, facts) end
    return out:write(("\n%18.9f +- %.9f seconds time elapsed  ( +- %5.2f%% )\n\n"):format(
      seconds, seconds * facts.spread / 100, facts.spread))
  end
  out:write(("\n%18.9f seconds time elapsed\n\n"):format(seconds))
  if facts.user_time then
    out:write(("%18.9f seconds user\n%18.9f seconds sys\n\n"):format(facts.user_time / 1e9, facts.system_time / 1e9))
  end
end

-- Gives a function from a scope's label to the start of its lines; with no label, to that of the headings.
local function prefixer(facts, parts)
  local width = facts.scope == "thread" and THREAD_WIDTH or #facts.scope
  for _, lines in ipairs(parts) do
    for _, label in ipairs(lines.labels) do width = math.max(width, xperf.width(shown(label or ""))) end
  end
  return function(label)
    return (facts.time and (label and ("%16.9f "):format(facts.time) or "#           time ") or "")
      .. (facts.scope == "global" and "" or padded(shown(label or facts.scope), width) .. " ")
  end
end

local follows_interval = false

local function write(document, out)
  local facts, parts = document.counting, perf.of(document, true)
  local prefix_of, columns, titles = prefixer(facts, parts), nil, nil
  local clears = facts.time and facts.options.interval_clear
  local needs_headings = clears or not (facts.time and document.continued and follows_interval)
  follows_interval = facts.time ~= nil
  if clears then out:write(CLEAR_SCREEN) end
  if not facts.time then
    out:write(("\n Performance counter stats for %s%s:\n\n"):format(
      shown(facts.subject), facts.durations and (" (%d runs)"):format(#facts.durations) or ""))
  end
  if facts.options.metric_only then columns, titles = perf.columns(document) end
  if columns and needs_headings then
    local cells = {}
    for i, title in ipairs(assert(titles)) do cells[i] = shown(title) end
    write_cells(out, prefix_of(), cells, titles)
  elseif facts.time and needs_headings then
    out:write(("%s%18s %s events\n"):format(prefix_of(), "counts", padded("unit", layouts[facts.events].unit_width)))
  end
  local write_scope = document.tables[2]:has("level") and write_with_tree or write_counters
  for _, lines in ipairs(parts) do
    for scope, label in ipairs(lines.labels) do
      if label and columns then
        write_metrics_only(out, lines, scope, prefix_of(label), columns, titles)
      elseif label then
        write_scope(out, facts, lines, scope, prefix_of(label))
      end
    end
  end
  if not facts.time then write_times(out, facts) end
end

return xperf.format {
  about = "Counts as perf prints them, for people",
  counts = true,
  for_people = true,
  write = write,
}
