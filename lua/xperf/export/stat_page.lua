---`stat` as a page: a plot of each metric and event over the intervals, and tables.
local lists = require("xperf.lists")
local text = require("xperf.core.text")

local QUALIFIERS = { "cgroup", "context", "pmu" }

---@param row table
---@param scope_columns xperf.Column[]
---@return string
local function series_name(row, scope_columns)
  local words = {}
  for _, column in ipairs(scope_columns) do
    if row[column.name] and column.name ~= "pid" then
      local shown = text.cell(row[column.name], column.format)
      words[#words + 1] = (column.name == "comm" and "" or column.name .. " ") .. shown
    end
  end
  for _, name in ipairs(QUALIFIERS) do words[#words + 1] = row[name] and text.inert(tostring(row[name])) end
  return table.concat(words, " ")
end

---@param list table[] It also has its items by name.
---@param name string
---@param new table Appended unless the list has one of this name.
---@return table
local function entry(list, name, new)
  if not list["=" .. name] then list[#list + 1], list["=" .. name] = new, new end
  return list["=" .. name]
end

---@param plots table[]
---@param tbl xperf.Table
---@param scope_columns xperf.Column[]
local function plot_rows(plots, tbl, scope_columns)
  for _, row in ipairs(tbl.rows) do
    if type(row.value) == "number" and row.value - row.value == 0 then
      local title, name = text.inert(row.metric or row.event), series_name(row, scope_columns)
      local plot = entry(plots, tbl.name .. title, { title = title, unit = text.inert(row.unit or ""), series = {} })
      if tbl.name:find("^total") then plot.title = title .. ", in total" end
      local series = entry(plot.series, name, { name = name, times = {}, values = {} })
      table.insert(series.times, row.time)
      table.insert(series.values, row.value)
    end
  end
end

---@param self xperf.StatPrinter
---@return xperf.StatPrinter
return function(self)
  local metric_plots, event_plots, intervals, tables = {}, {}, {}, {}
  local function add_interval(tbl)
    plot_rows(tbl.name:find("metrics$") and metric_plots or event_plots, tbl, self.kind.columns)
    local whole = entry(intervals, tbl.name,
      { name = tbl.name, title = tbl.name .. " by interval", columns = tbl.columns, rows = {} })
    lists.append(whole.rows, tbl.rows)
  end
  function self.write(_, result)
    local made = require("xperf.counting.tables").of(self.evaluation, result, self.kind, self.options.metric_only)
    for _, tbl in ipairs(made) do
      if result.round.time then add_interval(tbl) else table.insert(tables, tbl) end
    end
  end
  function self.finish()
    require("xperf.formats.html").write({
      title = self.subject:match("^'(.*)'$") or self.subject, quality = self.evaluation.notes.list,
      plots = lists.append(metric_plots, event_plots),
      tables = lists.append(tables, intervals),
    }, self.output, self.options)
  end
  return self
end
