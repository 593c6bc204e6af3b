---Makes one document of all of a run's, with a plot of each metric and event over the intervals.
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local tables = require("xperf.table")
local text = require("xperf.core.text")

---Values over time.
---@class xperf.Plot
---@field title string
---@field unit? string
---@field series {name: string, times: number[], values: number[]}[]

local QUALIFIERS = { "cgroup", "context", "pmu" }

---@param row table
---@param scope_columns xperf.Column[]
---@return string
local function series_name(row, scope_columns)
  local words = {}
  for _, column in ipairs(scope_columns) do
    if row[column.name] and column.name ~= "pid" then
      table.insert(words, (column.name == "comm" and "" or column.name .. " ") .. row[column.name])
    end
  end
  for _, name in ipairs(QUALIFIERS) do words[#words + 1] = row[name] end
  return text.inert(table.concat(words, " "))
end

---A list that makes an item for each new name.
---@param make fun(name: string): table
---@return table[] list
---@return table<string, table> by_name
local function growing(make)
  local list = {}
  return list, maps.memo(function(name)
    table.insert(list, make(name))
    return list[#list]
  end)
end

---An event counted 0 in an interval in which nothing ran. Any other interval without a value is a gap.
---@param tbl xperf.Table Of all intervals.
---@param times number[] Theirs.
---@param scope_columns xperf.Column[]
---@return xperf.Plot[]
local function plots_of(tbl, times, scope_columns)
  local plots, by_title = growing(function(title)
    local series, by_name = growing(function(name) return { name = name, at = {} } end)
    return { title = title .. (tbl.name:find("^total") and ", in total" or ""), series = series, by_name = by_name }
  end)
  for _, row in ipairs(tbl:rows()) do
    local value = row.value or row.event and row.reason:find("^not counted: nothing ran") and 0
    if value then
      local plot = by_title[text.inert(row.metric or row.event)]
      local series = plot.by_name[series_name(row, scope_columns)]
      plot.unit, series.at[row.time], series.first, series.last = text.inert(row.unit), value, series.first or row.time,
        row.time
    end
  end
  for _, plot in ipairs(plots) do
    for i, series in ipairs(plot.series) do
      plot.series[i] = { name = series.name, times = {}, values = {} }
      for _, time in ipairs(times) do
        if time >= series.first and time <= series.last then
          table.insert(plot.series[i].times, time)
          table.insert(plot.series[i].values, series.at[time] or 0 / 0)
        end
      end
    end
    plot.by_name = nil
  end
  return plots
end

---@param documents xperf.Document[]
---@return xperf.Document
return function(documents)
  local last, wholes, times = documents[#documents], {}, {}
  local intervals, by_name = growing(function() return {} end)
  for _, document in ipairs(documents) do
    times[#times + 1] = document.counting.time
    for _, tbl in ipairs(document.tables) do
      table.insert(document.counting.time and by_name[tbl.name] or wholes, tbl)
    end
  end
  local metric_plots, event_plots = {}, {}
  for _, parts in ipairs(intervals) do
    local joined = tables.concat(parts)
    joined.title = joined.name .. " by interval"
    table.insert(wholes, joined)
    lists.append(joined.name:find("metrics$") and metric_plots or event_plots,
      plots_of(joined, times, last.counting.scope_columns))
  end
  local subject, event_names = last.counting.subject, {}
  for _, plot in ipairs(event_plots) do event_names[#event_names + 1] = plot.title end
  local measured = {
    command = subject:match("^'(.*)'$"), events = event_names,
    duration = times[1] and times[#times] * 1e9 or last.counting.duration,
  }
  return {
    title = subject:match("^'(.*)'$") or subject, tables = wholes, notes = last.notes, counting = last.counting,
    plots = lists.append(metric_plots, event_plots), measured = { measured },
  }
end
