---What the browser looks at: a query, and the zooms that narrow it.
local arrange = require("xperf.query.arrange")
local keys = require("xperf.query.key")
local maps = require("xperf.maps")
local rows = require("xperf.query.rows")
local tables = require("xperf.table")

---@class xperf.Zoom: xperf.Condition
---@field label string
---@field before? xperf.Table[] The tables without it, while they hold.

---@class xperf.Subject
---@field options table<string, any>
---@field query xperf.Query
---@field monitor? xperf.Monitor For a live source.
---@field tables xperf.Table[] Those with `sums` can be zoomed into and annotated.
---@field notes xperf.Note[]
---@field zooms xperf.Zoom[]
---@field package read xperf.QueryReader
local Subject = {}
Subject.__index = Subject

local subject = {}

---What rows can be zoomed by, whatever the layout groups them by.
---@type table<string, xperf.Key>
subject.keys = { dso = keys.of_source("dso"), comm = keys.of_source("comm"), thread = keys.of_source("thread") }

---Counts the input by some options, and hands `adjust` on to the report.
---@alias xperf.QueryReader fun(options: table<string, any>, adjust: fun(section: xperf.Section)?): xperf.Query

---@param section xperf.Section
---@param key xperf.Key One of those to zoom by.
---@return boolean
local function applies(section, key)
  return section.rows == "samples" or not key.source.of_callers
end

---@param options table<string, any> The command's.
---@param read xperf.QueryReader
---@param monitor? xperf.Monitor
---@return xperf.Subject
function subject.new(options, read, monitor)
  local self = setmetatable({ options = options, read = read, monitor = monitor, zooms = {} }, Subject)
  options.graphs = true
  self.query = read(options, function(section)
    section.spare_keys = { subject.keys.comm, subject.keys.thread }
    if applies(section, subject.keys.dso) then table.insert(section.spare_keys, subject.keys.dso) end
    -- Any row can be opened, so the threshold is relative to the row unless one was asked for.
    if section.graph and not (options.call_graph or ""):find("%d") then section.graph.threshold = 0 end
  end)
  self:build()
  return self
end

---A layout's own page, as a table of its lines.
---@param page string
---@param name string
---@return xperf.Table
local function page_table(page, name)
  local lines = {}
  for line in page:gmatch("([^\n]*)\n?") do lines[#lines + 1] = { line = line:gsub("\t", "  ") } end
  return tables.new({ name = name, title = name, columns = { { name = "line", title = "" } }, rows = lines })
end

---Makes the tables of what has been counted so far.
function Subject:build()
  local query = self.query
  query:sum_again()
  local made = query:tables()
  local page = made[1] and query:page(made)
  if page then table.insert(made, 1, page_table(page, query.layout.name)) end
  self.tables, self.notes = made, self.monitor and self.monitor:notes() or self.notes or query:notes()
end

---Counts again with other options. If that fails, nothing changes.
---@param changes table<string, any> `false` drops an option, except that it turns `children` off.
function Subject:switch(changes)
  local options = maps.copy(self.options)
  for name, value in pairs(changes) do options[name] = value or nil end
  if changes.children == false then options.children = false end
  local other = subject.new(options, self.read, self.monitor)
  for _, field in ipairs({ "options", "query", "tables", "notes", "zooms" }) do self[field] = other[field] end
end

---Where a zoom only leaves rows out and changes no other, picking the rest is far quicker than counting.
---@param tbl xperf.Table
---@param zoom xperf.Zoom
---@return xperf.Table?
local function picked_rows(tbl, zoom)
  local section = tbl.sums and tbl.sums.section
  if not section or not applies(section, zoom.key) then return nil end
  if section.spec.totals or section.spec.limit or section.spec.hierarchy then return nil end
  for _, column in ipairs(section.columns) do
    if column.share_of then return nil end
  end
  for index, key in ipairs(section.keys) do
    if key.source == zoom.key.source and not key.value then
      local accepted = tbl:vector(rows.key_column(index)):map(function(value) return zoom.accepts(value) and 1 or 0 end)
      return arrange.filtered(tbl, function(position) return accepted:value(position) == 1 end)
    end
  end
end

---@param zoom xperf.Zoom
function Subject:zoom_in(zoom)
  zoom.before, self.zooms[#self.zooms + 1] = not self.monitor and self.tables or nil, zoom
  for _, section in ipairs(self.query.sections) do
    if applies(section, zoom.key) then table.insert(section.conditions, zoom) end
  end
  if self.monitor or self.options.percentage == "relative" then return self:build() end
  local picked = {}
  for i, tbl in ipairs(self.tables) do
    picked[i] = picked_rows(tbl, zoom)
    if not picked[i] then return self:build() end
  end
  self.tables = picked
end

---@param position integer Among the zooms.
function Subject:zoom_out(position)
  local zoom = table.remove(self.zooms, position)
  for _, section in ipairs(self.query.sections) do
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
  for _, section in ipairs(self.query.sections) do
    if section.graph then section.graph.order = callers_first and "caller" or "callee" end
    -- The tree behind children totals can be walked either way.
    is_stale = is_stale or section.graph ~= nil and not section.children
  end
  if not is_stale then return end
  for _, zoom in ipairs(self.zooms) do zoom.before = nil end
  self:build()
end

---@class xperf.RowCondition: xperf.Condition
---@field value any The one that it accepts.
---@field label any

---What makes a sample part of a row. They hold only until a live source's next refresh.
---@param tbl xperf.Table
---@param position integer
---@return xperf.RowCondition[]
function subject.conditions_of(tbl, position)
  local conditions = {}
  for index, key in ipairs(tbl.sums.section.keys) do
    local column = tbl:vector(rows.key_column(index))
    if column:has_value(position) then
      local value = column:value(position)
      local accepts = tbl.sums.numbering.values[key]:matcher(value)
      conditions[index] = { key = key, value = value, label = column:label(position), accepts = accepts }
    end
  end
  return conditions
end

---@param tbl xperf.Table
---@param position integer
---@param zoom_key xperf.Key
---@return string? # The object, command or thread, if the row's own keys say which it is.
local function named_member(tbl, position, zoom_key)
  for _, condition in ipairs(subject.conditions_of(tbl, position)) do
    local key = condition.key
    local code = zoom_key.source.of_callers and key.type.code and key.type.code(condition.value)
    if code then return code.dso.name end
    if key.source == zoom_key.source and not key.value then return tostring(condition.value) end
  end
end

---The objects, commands or threads behind a row, the heaviest first.
---@param tbl xperf.Table
---@param position integer
---@param zoom_key xperf.Key One of `subject.keys`.
---@return {label: string, period: number}[]
function Subject:members(tbl, position, zoom_key)
  local section, conditions = tbl.sums.section, {}
  if not applies(section, zoom_key) then return {} end
  local named = named_member(tbl, position, zoom_key)
  if named then return { { label = named, period = 1 } } end

  -- A caller has no samples of its own to tell by, so every thread that fits its other keys is offered.
  local is_only_caller = section.children and tbl.sums:number(tbl:vector(rows.cell_column()).ids[position - 1], 0) == 0
  for _, condition in ipairs(subject.conditions_of(tbl, position)) do
    if not (is_only_caller and condition.key.source.of_callers and not zoom_key.source.of_callers) then
      table.insert(conditions, condition)
    end
  end
  local sums, members = self.query:sum(section:regrouped({ zoom_key }, conditions))[1], {}
  for i, cell in ipairs(sums:cells_by_event()[tbl.event.number]) do
    local value = sums.numbering.values[zoom_key]:value(sums:key_number(cell, 1))
    members[i] = { label = tostring(value), period = sums:number(cell, 1) }
  end
  table.sort(members, function(a, b) return a.period > b.period or a.period == b.period and a.label < b.label end)
  return members
end

return subject
