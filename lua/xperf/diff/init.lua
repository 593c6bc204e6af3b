---Compares recordings: each gets its own report by the same layout, and then the rows are paired.
local comparison = require("xperf.diff.comparison")
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local methods = require("xperf.diff.methods")
local renames = require("xperf.diff.renames")
local report = require("xperf.report")

local diff = {}

---@class xperf.Diff
---@field reports xperf.Report[] One for each recording, the baseline first.
---@field events xperf.RecordedEvent[][] For each event that is compared, its form in each recording.
---@field aliases table<string, string>[] Once read: for each recording, the baseline's names for renamed objects.
---@field method xperf.Method
---@field options table<string, any>
---@field package postponed table<xperf.Section, xperf.Postponed>
---@field package own_notes xperf.Note[]
local Diff = {}
Diff.__index = Diff

---@param options table<string, any>
---@param method xperf.Method
---@param session xperf.Session
---@return table<string, any>
local function report_options(options, method, session)
  local profile = require("xperf.report.profile")
  if options.children and not session:any_event(profile.has_stacks) then
    fail("%s has no call chains for --children; record with -g", session.name)
  end
  local own = maps.copy(options)
  own.layout = options.layout or method.name == "cycles" and "total-cycles" or "diff"
  own.children, own.group, own.percent_limit = options.children or false, false, nil
  return own
end

---@param section xperf.Section
---@return boolean
local function goes_by_block(section)
  for _, key in ipairs(section.keys) do
    if key.from == "block" then return true end
  end
  return false
end

---@param sessions xperf.Session[] Unread, and opened with `places` skipped; the baseline first.
---@param options table<string, any> Those of report/request, and diff's own.
---@return xperf.Diff
function diff.new(sessions, options)
  -- Programs that read -t expect perf's columns.
  local method = methods.find(options.compute or options.field_separator and "delta-abs" or "cost")
  if options.cycles_hist and method.name ~= "cycles" then fail("--cycles-hist needs -c cycles") end
  if options.order >= #sessions then
    fail("--order counts the recordings from 0, so here it is at most %d; the file flag is --output", #sessions - 1)
  end
  local self = setmetatable({ method = method, options = options, reports = {}, postponed = {} }, Diff)
  self.events, self.own_notes = require("xperf.diff.events")(sessions)
  for file, session in ipairs(sessions) do
    self.reports[file] = report.new({ session }, report_options(options, method, session), function(section)
      if method.name == "cycles" and not goes_by_block(section) then
        fail("-c cycles compares blocks; leave out --sort and --layout, or group by the key 'block'")
      end
      if options.cycles_hist then table.insert(section.columns, require("xperf.diff.spread").column) end
      self.postponed[section] = comparison.prepare(section)
    end)
  end
  return self
end

---Lets --dsos name a renamed object by either of its names.
---@param self xperf.Diff
local function extend_object_filters(self)
  local other_names = {}
  for _, aliases in ipairs(self.aliases) do
    for new, old in pairs(aliases) do other_names[new], other_names[old] = old, new end
  end
  for section in pairs(self.postponed) do
    for _, condition in ipairs(section.conditions) do
      local accepts = condition.accepts
      if condition.key.from:find("^dso") and not condition.key.value then
        function condition.accepts(dso)
          return accepts(dso) or other_names[dso.name] ~= nil and accepts({ name = other_names[dso.name] })
        end
      end
    end
  end
end

---@return xperf.Diff self
function Diff:read()
  local sessions = {}
  for file, own in ipairs(self.reports) do sessions[file] = own.sessions[1] end
  local progress = require("xperf.progress").new(sessions)
  for _, own in ipairs(self.reports) do own:read(progress) end
  progress.finish()
  local aliases, notes = renames.of_objects(self.reports)
  self.aliases = aliases
  lists.append(self.own_notes, notes)
  if self.options.dsos then extend_object_filters(self) end
  return self
end

---@return xperf.DiffTable[]
function Diff:tables()
  local by_section, tables = {}, {}
  for _, own in ipairs(self.reports) do
    -- With no groups of events, a section has at most one family.
    for _, family in ipairs(own:families()) do by_section[family.grouping.section] = family end
  end
  for position in ipairs(self.reports[1].sections) do
    local sides, model = {}, nil
    for file, own in ipairs(self.reports) do
      local family = by_section[own.sections[position]]
      sides[file] = { name = own.sessions[1].name, aliases = self.aliases[file], family = family }
      if family and not (model and model.sheet.count > 0) then model = family end
    end
    if model then
      local context = { sides = sides, model = model, method = self.method, options = self.options }
      lists.append(tables, require("xperf.diff.tables")(context, self.postponed[model.grouping.section], self.events))
    end
  end
  return tables
end

---@return xperf.Note[]
function Diff:notes()
  local notes = lists.copy(self.own_notes)
  for _, own in ipairs(self.reports) do
    lists.append(notes, report.attributed(own:notes(), own.sessions[1].name))
  end
  return notes
end

---@return xperf.Document
function Diff:document()
  return { tables = self:tables(), quality = self:notes() }
end

return diff
