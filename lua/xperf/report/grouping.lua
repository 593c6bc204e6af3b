---Groups a profile's raw rows by one section's keys. A group is a combination of key values, the same for
---every event.
local collector = require("xperf.core.collector")
local hist = require("xperf.core.hist")
local keys_of = require("xperf.report.section").keys_of
local new_table = require("table.new")
local sources = require("xperf.report.sources")

local grouping = {}

---How one recording's raw rows were grouped.
---@class xperf.GroupedPart
---@field part xperf.ProfilePart
---@field raw xperf.Cells
---@field tally any For each raw row, the index of its tally.
---@field numbers any[] For each key, its number in each raw row.
---@field kept any For each raw row, 1 if it counts towards children totals.
---@field cell any For each raw row, its cell plus one; 0 if any filter refuses it.

---@class xperf.Grouping
---@field numbering xperf.Numbering
---@field section xperf.Section
---@field keys xperf.Key[]
---@field groups xperf.Cells The key numbers of each group.
---@field cells xperf.Cells The sums, by group plus one and tally.
---@field tallies xperf.Tally[] One for each event; recordings share one for an event of the same name.
---@field parts xperf.GroupedPart[]
---@field stacks? xperf.Stacks With children totals.
local Grouping = {}
Grouping.__index = Grouping

---@param self xperf.Grouping
---@param session xperf.Session
---@return table<integer, integer>
local function match_events(self, session)
  local indexes, untaken = {}, {}
  for index = #self.tallies, 1, -1 do
    local name = self.tallies[index].name
    untaken[name] = { index = index, next = untaken[name] }
  end
  for _, event in ipairs(session.events) do
    local namesake = untaken[event.name] or { index = #self.tallies + 1 }
    local index = namesake.index
    self.tallies[index] = self.tallies[index] or {
      name = event.name, event = event, index = index, cells = self.cells, cell_of = {}, groups = {},
      period = 0, samples = 0,
    }
    indexes[event.index], untaken[event.name] = index, namesake.next
  end
  return indexes
end

---@param self xperf.Grouping
---@param part xperf.ProfilePart
---@param per_frame boolean
---@param flags any Set to 0 for the rows that a condition refuses.
local function apply_conditions(self, part, per_frame, flags)
  local plan = self.section.plan
  for _, condition in ipairs(self.section.conditions) do
    if (sources[condition.key.from].per_frame or false) == per_frame then
      if condition.origins_of then require("xperf.report.names").settle_origins(part.session, condition.origins_of) end
      local keys = keys_of(self.section, condition)
      local accepted = self.numbering:of_rows(part, plan, keys[1], condition.accepts)
      local other = keys[2] and self.numbering:of_rows(part, plan, keys[2], condition.accepts) or accepted
      for row = 0, part.collector.hists[plan]:count() - 1 do
        if accepted[row] == 0 and other[row] == 0 then flags[row] = 0 end
      end
    end
  end
end

---@param self xperf.Grouping
---@param grouped xperf.GroupedPart
---@param counted any The raw rows that shares are of.
local function add_totals(self, grouped, counted)
  local totals = hist.new(1, self.cells.combines)
  totals:absorb_rows(grouped.raw, totals:find_rows({ grouped.tally }, grouped.raw:count(), counted))
  for row = 0, totals:count() - 1 do
    local tally = self.tallies[totals:key(row, 0)]
    tally.samples, tally.period = tally.samples + totals:number(row, 0), tally.period + totals:number(row, 1)
  end
end

---@param self xperf.Grouping
---@param part xperf.ProfilePart
---@param relative boolean
---@return xperf.GroupedPart
local function group_part(self, part, relative)
  local plan, tally_of = self.section.plan, match_events(self, part.session)
  local raw = part.collector.hists[plan]
  local count = raw:count()
  local tally, kept, wanted, numbers = hist.numbers(count), hist.numbers(count), hist.numbers(count), {}
  for row = 0, count - 1 do
    local event = raw:key(row, 0)
    tally[row], kept[row] = tally_of[event % collector.UNWANTED], event < collector.UNWANTED and 1 or 0
  end
  apply_conditions(self, part, false, kept)
  for row = 0, count - 1 do wanted[row] = kept[row] end
  apply_conditions(self, part, true, wanted)
  if relative then kept = wanted end -- or children totals would exceed the whole
  for i, key in ipairs(self.keys) do
    -- A key of whole samples also serves the callers of a refused frame.
    local only = self.section.conditions[1] and sources[key.from].per_frame and wanted or nil
    numbers[i] = self.numbering:of_rows(part, plan, key, nil, only)
  end

  local group = self.groups:find_rows(numbers, count, wanted)
  local cell = self.cells:find_rows({ group, tally }, count, wanted)
  self.cells:absorb_rows(raw, cell)
  local grouped = { part = part, raw = raw, tally = tally, numbers = numbers, kept = kept, cell = cell }
  add_totals(self, grouped, relative and wanted or tally)
  return grouped
end

---@param numbering xperf.Numbering Of a settled profile.
---@param section xperf.Section
---@param options {keys: xperf.Key[]?, relative: boolean?} Fewer keys than the section's; shares of what is kept.
---@return xperf.Grouping
function grouping.new(numbering, section, options)
  local keys, parts = options.keys or section.keys, numbering.profile.parts
  local self = setmetatable({
    numbering = numbering, section = section, keys = keys, tallies = {}, parts = {},
    groups = hist.new(#keys), cells = hist.new(2, parts[1].collector.hists[section.plan].combines),
  }, Grouping)
  for i, part in ipairs(parts) do self.parts[i] = group_part(self, part, options.relative or false) end
  local first, counts = self.tallies[1], {}
  if first then first.cell_of, first.groups = new_table(self.groups:count(), 0), new_table(self.groups:count(), 0) end
  for cell = 0, self.cells:count() - 1 do
    local group, index = self.cells:key(cell, 0) - 1, self.cells:key(cell, 1)
    counts[index] = (counts[index] or 0) + 1 -- taking a long list's length each time would search it
    self.tallies[index].cell_of[group], self.tallies[index].groups[counts[index]] = cell, group
  end
  return self
end

---@param group integer
---@param index integer Of the key.
---@return integer number
function Grouping:key_number(group, index)
  return self.groups:key(group, index - 1)
end

---The group that holds one of a grouping by more keys.
---@param finer xperf.Grouping
---@param group integer
---@return integer
function Grouping:enclosing(finer, group)
  for index = 1, #self.keys do self.groups.keys[index - 1] = finer:key_number(group, index) end
  return self.groups:find()
end

---A further group that sums these.
---@param groups integer[]
---@param tallies xperf.Tally[] Those in which it does.
---@return integer
function Grouping:sum_of(groups, tallies)
  local total, copy = -1 - self.cells:count(), hist.new(1, self.cells.combines)
  for place, tally in ipairs(tallies) do
    local sum
    copy.keys[0] = place
    for _, group in ipairs(tally.cell_of[total] and {} or groups) do
      sum = tally.cell_of[group] and copy:absorb(self.cells, tally.cell_of[group]) or sum
    end
    self.cells.keys[0], self.cells.keys[1] = self.groups:count() - total, tally.index
    if sum then tally.cell_of[total] = self.cells:absorb(copy, sum) end
    if self.stacks then tally.children_of[total] = self.stacks:period_under(tally, groups) end
  end
  return total
end

return grouping
