---The road from recordings to tables that `report`, `top` and `diff` share.
local fail = require("xperf.fail")
local families_of = require("xperf.report.families")
local lists = require("xperf.lists")
local numbering = require("xperf.report.numbering")
local profile = require("xperf.report.profile")
local request = require("xperf.report.request")
local tables_of = require("xperf.report.tables").of

local report = {}

---@class xperf.Report
---@field sessions xperf.Session[]
---@field layout xperf.Layout
---@field sections xperf.Section[]
---@field flame_section xperf.FlameSection With the `flame_style` option.
---@field profile xperf.Profile
---@field options table<string, any>
---@field package kept_nothing? boolean When the tables were last made.
local Report = {}
Report.__index = Report

---@param sessions xperf.Session[] Unread, and opened with `places` skipped.
---@param options table<string, any> See report/request.
---@param adjust? fun(section: xperf.Section) May change each section before the counting is planned.
---@return xperf.Report
function report.new(sessions, options, adjust)
  local sections, layout = request.sections(options, sessions)
  if adjust then
    for _, section in ipairs(sections) do assert(adjust)(section) end
  end
  local flame_section = options.flame_style and require("xperf.export.request")(sections[1], sessions, options)
  if options.flame_only then sections = {} end
  local counted = lists.copy(sections)
  counted[#counted + 1] = flame_section
  return setmetatable({
    sessions = sessions, layout = layout, sections = sections, options = options,
    flame_section = flame_section, profile = profile.new(sessions, counted),
  }, Report)
end

---Reads everything, for a caller that will ask for the tables once and nothing else.
---@return xperf.Report self
function Report:read_for_tables()
  if not self.options.field_separator then self.profile:coarsen() end
  return self:read()
end

---Reads to the end of the input.
---@param shared? xperf.Progress The bar of several reports, which its maker finishes.
---@return xperf.Report self
function Report:read(shared)
  collectgarbage("setpause", 400) -- nearly all that tables are made of stays alive
  local progress = shared or require("xperf.progress").new(self.sessions)
  while self.profile:step() do progress.update() end
  if not shared then progress.finish() end
  return self
end

---@return xperf.Family[] families Of what has been read so far.
function Report:families()
  local options, families, uses_stacks = self.options, {}, false
  for _, section in ipairs(self.sections) do uses_stacks = uses_stacks or section.children or section.graph ~= nil end
  local inlines = uses_stacks and options.inline ~= false and (self.profile.symbols or self.profile.source_lines)
  self.profile:settle(inlines)
  local perf_shape = options.field_separator ~= nil
  local numbered = numbering.new(self.profile, perf_shape)
  for _, section in ipairs(self.sections) do
    local made = families_of(numbered, section, {
      perf_shape = perf_shape, percent_limit = options.percent_limit, relative = options.percentage == "relative",
      groups = options.group and "all" or options.group == nil, inlines = inlines,
      nested_graphs = options.format == "json",
    })
    if section.rows == "blocks" and not made[1] then
      fail("%s has no cycle counts in its branch stacks; record with -b on a CPU that times branches, such as "
        .. "Intel's since Skylake", self.sessions[1].name)
    end
    lists.append(families, made)
  end
  self.kept_nothing = true
  for _, family in ipairs(families) do self.kept_nothing = self.kept_nothing and family.grouping.groups:count() == 0 end
  return families
end

---@return xperf.ReportTable[] tables Of what has been read so far.
function Report:tables()
  local tables = {}
  for _, family in ipairs(self:families()) do lists.append(tables, tables_of(family)) end
  return tables
end

---Makes each note say which recording it is about.
---@param notes xperf.Note[]
---@param name string
---@return xperf.Note[]
function report.attributed(notes, name)
  for _, note in ipairs(notes) do
    if note.message:sub(1, #name + 1) ~= name .. " " then note.message = name .. ": " .. note.message end
  end
  return notes
end

---@param kept_nothing? boolean Whether the filters refused every sample, from callers that make no tables.
---@return xperf.Note[]
function Report:notes(kept_nothing)
  local notes, samples = {}, 0
  for _, session in ipairs(self.sessions) do
    local own = require("xperf.samples.quality")(session)
    if kept_nothing or self.kept_nothing then
      own[#own + 1] = require("xperf.samples.nothing_kept")(session, self.options)
    end
    if self.sessions[2] then report.attributed(own, session.name) end
    lists.append(notes, own)
    samples = samples + session:totals().samples
  end
  lists.append(notes, require("xperf.report.unresolved")(self.profile))
  if samples == 0 and (notes[#notes] or {}).kind ~= "empty" then
    notes[#notes + 1] = { kind = "empty", message = self.sessions[1].name
      .. " has no samples; record for longer, or at a higher rate with -F" }
  end
  return notes
end

---@return xperf.Document
function Report:document()
  return { tables = self:tables(), quality = self:notes() }
end

---@param tables xperf.ReportTable[]
---@return any page The layout's own, if it has one.
function Report:page(tables)
  if not self.layout.render then return nil end
  -- Users' functions may go through a table's fields.
  for _, tbl in ipairs(tables) do tbl.rows = tbl.sheet:list() end
  return self.layout.render(tables)
end

---Prints in the chosen format, or as the layout's own page.
---@param document xperf.Document
---@param output xperf.Sink
function Report:write(document, output)
  local options = self.options
  local page = options.format == "text" and self:page(document.tables)
  if not page then return require("xperf.table.present").format(options.format).write(document, output, options) end
  output:write(require("xperf.core.text").inert_lines(tostring(page)))
end

return report
