---What the browser looks at: a report, and the zooms that narrow it.
local GROUP = require("xperf.report.rows").GROUP
local maps = require("xperf.maps")
local regroup = require("xperf.report.regroup")
local sources = require("xperf.report.sources")

---@class xperf.Zoom: xperf.Condition
---@field label string
---@field before? xperf.ReportTable[] The tables without it, while they hold.

---@class xperf.Subject
---@field options table<string, any>
---@field report xperf.Report
---@field monitor? xperf.Monitor For a live source.
---@field tables xperf.ReportTable[]
---@field notes xperf.Note[]
---@field zooms xperf.Zoom[]
---@field package read xperf.ReportReader
local Subject = {}
Subject.__index = Subject

local subject = {}

local KEY_NAMES = { dso = "dso", comm = "comm", thread = "pid" }

---What rows can be zoomed by, whatever the layout groups them by.
---@type table<string, any>
subject.keys = { dso = { from = "dso" }, comm = { from = "comm" }, thread = { from = "thread" } }

---Counts the input by some options, and hands `adjust` on to the report.
---@alias xperf.ReportReader fun(options: table<string, any>, adjust: fun(section: xperf.Section)?): xperf.Report

---@param options table<string, any> The command's.
---@param read xperf.ReportReader
---@param monitor? xperf.Monitor
---@return xperf.Subject
function subject.new(options, read, monitor)
  local self = setmetatable({ options = options, read = read, monitor = monitor, zooms = {} }, Subject)
  local keys = subject.keys
  options.graphs = true
  self.report = read(options, function(section)
    section.spare_keys = { keys.comm, keys.thread, section.rows == "samples" and keys.dso or nil }
    -- Any row can be opened, so the threshold is relative to the row unless one was asked for.
    if section.graph and not (options.call_graph or ""):find("%d") then section.graph.threshold = 0 end
  end)
  self:build()
  return self
end

---A layout's own page, as a table of its lines.
---@param page any
---@param name string
---@return table
local function page_table(page, name)
  local rows = {}
  for line in tostring(page):gmatch("([^\n]*)\n?") do rows[#rows + 1] = { line = line:gsub("\t", "  ") } end
  return { name = name, title = name, columns = { { name = "line", title = "" } }, rows = rows }
end

---Makes the tables of what has been counted so far.
function Subject:build()
  local report = self.report
  local tables = report:tables()
  local page = tables[1] and report:page(tables)
  if page then table.insert(tables, 1, page_table(page, report.layout.name)) end
  self.tables, self.notes = tables, self.monitor and self.monitor:notes() or self.notes or report:notes()
end

---Counts again with other options. If that fails, nothing changes.
---@param changes table<string, any> `false` drops an option, except that it turns `children` off.
function Subject:switch(changes)
  local options = maps.copy(self.options)
  for name, value in pairs(changes) do options[name] = value or nil end
  if changes.children == false then options.children = false end
  local other = subject.new(options, self.read, self.monitor)
  for _, field in ipairs({ "options", "report", "tables", "notes", "zooms" }) do self[field] = other[field] end
end

---@param section xperf.Section
---@param kind string
---@return boolean
local function applies(section, kind)
  return section.rows == "samples" or kind ~= "dso"
end

---The column that says which object, command or thread each row is of.
---@param tbl xperf.ReportTable
---@param kind string
---@return string? name
local function column_of(tbl, kind)
  for _, column in ipairs(tbl.columns) do
    local own = column.key and tbl.grouping.keys[column.key]
    if own and own.from == kind and own.name == KEY_NAMES[kind] then return column.name end
  end
end

---Where a zoom only leaves rows out and changes no other, picking the rest is far quicker than counting.
---@param tbl xperf.ReportTable
---@param zoom xperf.Zoom
---@return xperf.ReportTable?
local function picked_rows(tbl, zoom)
  local name = tbl.grouping and applies(tbl.grouping.section, zoom.key.from) and column_of(tbl, zoom.key.from)
  local spec = name and tbl.grouping.section.spec
  if not spec or spec.totals or spec.limit or spec.hierarchy then return nil end
  for _, column in ipairs(tbl.grouping.section.columns) do
    if column.share_of then return nil end
  end
  local picked = tbl.sheet:filtered(function(row) return zoom.accepts(row[name]) end)
  return setmetatable({ sheet = picked }, { __index = tbl })
end

---@param zoom xperf.Zoom
function Subject:zoom_in(zoom)
  zoom.before, self.zooms[#self.zooms + 1] = not self.monitor and self.tables or nil, zoom
  for _, section in ipairs(self.report.sections) do
    if applies(section, zoom.key.from) then table.insert(section.conditions, zoom) end
  end
  if self.monitor or self.options.percentage == "relative" then return self:build() end
  local tables = {}
  for i, tbl in ipairs(self.tables) do
    tables[i] = picked_rows(tbl, zoom)
    if not tables[i] then return self:build() end
  end
  self.tables = tables
end

---@param position integer Among the zooms.
function Subject:zoom_out(position)
  local zoom = table.remove(self.zooms, position)
  for _, section in ipairs(self.report.sections) do
    for i = #section.conditions, 1, -1 do
      if section.conditions[i] == zoom then table.remove(section.conditions, i) end
    end
  end
  for i = position, #self.zooms do self.zooms[i].before = nil end
  if position > #self.zooms and zoom.before then self.tables = zoom.before else self:build() end
end

---Turns every call graph around.
---@param callers_first boolean
function Subject:turn_graphs(callers_first)
  local is_stale = false
  for _, section in ipairs(self.report.sections) do
    if section.graph then section.graph.order = callers_first and "caller" or "callee" end
    -- The tree behind children totals can be walked either way.
    is_stale = is_stale or section.graph ~= nil and not section.children
  end
  local function turn(tables)
    for _, tbl in ipairs(tables) do
      if tbl.graph then tbl.stacks.options.callers_first = callers_first end
    end
  end
  for _, zoom in ipairs(self.zooms) do
    if is_stale then zoom.before = nil else turn(zoom.before or {}) end
  end
  if is_stale then self:build() else turn(self.tables) end
end

---@class xperf.RowCondition: xperf.Condition
---@field value any The one that it accepts.

---What makes a sample part of a row. They hold only until a live source's next refresh.
---@param tbl xperf.ReportTable
---@param row table
---@return xperf.RowCondition[]
function subject.conditions_of(tbl, row)
  local conditions, grouping = {}, row.grouping or tbl.grouping
  for index, own in ipairs(grouping.keys) do
    local value = tbl.key_value(row, { name = own.name, key = index })
    conditions[index] = { key = own, value = value, accepts = grouping.numbering:matcher(own, value) }
  end
  return conditions
end

---The objects, commands or threads behind a row, the heaviest first.
---@param tbl xperf.ReportTable
---@param row table
---@param kind "dso"|"comm"|"thread"
---@return {label: string, period: number}[]
function Subject:members(tbl, row, kind)
  local section, conditions, periods, members = tbl.grouping.section, subject.conditions_of(tbl, row), {}, {}
  if not applies(section, kind) then return {} end
  for i = #conditions, 1, -1 do
    local condition = conditions[i]
    local from, value = condition.key.from, condition.value
    if kind == "dso" and (getmetatable(value) == "sym" or getmetatable(value) == "frame") then
      return { { label = value.dso.name, period = 1 } }
    end
    if from == kind and condition.key.name == KEY_NAMES[kind] then
      return { { label = tostring(value), period = 1 } }
    end
    -- A caller has no samples of its own to tell by, so every thread that fits its other keys is offered.
    if section.children and sources[from].per_frame and kind ~= "dso" and not row.depth
      and not tbl.tallies[1].cell_of[row[GROUP]] then
      table.remove(conditions, i)
    end
  end
  for _, split in ipairs(regroup(self.report.profile, section, subject.keys[kind], conditions)) do
    if split.tally.name == tbl.tallies[1].name then
      for _, part in ipairs(split) do
        periods[tostring(part.value)] = (periods[tostring(part.value)] or 0) + part.period
      end
    end
  end
  for label, period in pairs(periods) do members[#members + 1] = { label = label, period = period } end
  return require("xperf.table.order").rows(members, { { name = "period", descending = true }, { name = "label" } })
end

return subject
