---Groups a profile's raw rows by one section's keys. A group is a combination of key values, the same for
---every event.
local collector = require("xperf.core.collector")
local hist = require("xperf.core.hist")
local sources = require("xperf.report.sources")

local grouping = {}

---How one recording's raw rows were grouped.
---@class xperf.GroupedPart
---@field part xperf.ProfilePart
---@field raw xperf.Cells
---@field tallies table<integer, integer> The index of each event's tally, by the event's index.
---@field numbers any[] For each key, its number in each raw row.
---@field kept any For each raw row, 1 unless a filter on whole samples refuses it.
---@field cell any For each raw row, its cell plus one; 0 if any filter refuses it.

---@class xperf.Grouping
---@field numbering xperf.Numbering
---@field section xperf.Section
---@field keys xperf.Key[]
---@field groups xperf.Cells The key numbers of each group.
---@field cells xperf.Cells The sums of each group and tally.
---@field tallies xperf.Tally[] One for each event; recordings share one for an event of the same name.
---@field parts xperf.GroupedPart[]
local Grouping = {}
Grouping.__index = Grouping

---@param self xperf.Grouping
---@param session xperf.Session
---@return table<integer, integer>
local function match_events(self, session)
  local indexes, taken = {}, {}
  for _, event in ipairs(session.events) do
    local index = 1
    while self.tallies[index] and (self.tallies[index].name ~= event.name or taken[index]) do index = index + 1 end
    self.tallies[index] = self.tallies[index] or {
      name = event.name, event = event, index = index, cells = self.cells, cell_of = {}, children_of = {},
      groups = {}, period = 0, samples = 0,
    }
    indexes[event.index], taken[index] = index, true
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
      local accepted = self.numbering:of_rows(part, plan, condition.key, condition.accepts)
      for row = 0, part.collector.hists[plan]:count() - 1 do
        if accepted[row] == 0 then flags[row] = 0 end
      end
    end
  end
end

---@param self xperf.Grouping
---@param grouped xperf.GroupedPart
---@param row integer
---@return integer cell
local function absorb(self, grouped, row)
  local groups, cells, index = self.groups, self.cells, grouped.tallies[grouped.raw:key(row, 0)]
  for i, numbers in ipairs(grouped.numbers) do groups.keys[i - 1] = numbers[row] end
  local group, tally = groups:find(), self.tallies[index]
  cells.keys[0], cells.keys[1] = group, index
  local cell = cells:absorb(grouped.raw, row)
  if not tally.cell_of[group] then tally.cell_of[group], tally.groups[#tally.groups + 1] = cell, group end
  return cell
end

---@param self xperf.Grouping
---@param part xperf.ProfilePart
---@param relative boolean
---@return xperf.GroupedPart
local function group_part(self, part, relative)
  local plan = self.section.plan
  local raw = part.collector.hists[plan]
  local count = raw:count()
  local grouped = {
    part = part, raw = raw, tallies = match_events(self, part.session), numbers = {},
    kept = hist.numbers(count), cell = hist.numbers(count),
  }
  for row = 0, count - 1 do grouped.kept[row] = raw:key(row, 0) < collector.UNWANTED and 1 or 0 end
  apply_conditions(self, part, false, grouped.kept)
  for row = 0, count - 1 do grouped.cell[row] = grouped.kept[row] end
  apply_conditions(self, part, true, grouped.cell)
  for i, key in ipairs(self.keys) do grouped.numbers[i] = self.numbering:of_rows(part, plan, key) end
  for row = 0, count - 1 do
    local wanted = grouped.cell[row] ~= 0
    if wanted then grouped.cell[row] = absorb(self, grouped, row) + 1 end
    if wanted or not relative then
      local tally = self.tallies[grouped.tallies[raw:key(row, 0) % collector.UNWANTED]]
      tally.samples, tally.period = tally.samples + raw:number(row, 0), tally.period + raw:number(row, 1)
    end
  end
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
  return self
end

---@param group integer
---@param index integer Of the key.
---@return integer number
function Grouping:key_number(group, index)
  return self.groups:key(group, index - 1)
end

---A further group that sums these, in every tally.
---@param groups integer[]
---@return integer
function Grouping:sum_of(groups)
  local total, copy = -1 - self.cells:count(), hist.new(1, self.cells.combines)
  for index, tally in ipairs(self.tallies) do
    local sum
    for _, group in ipairs(groups) do
      copy.keys[0] = index
      sum = tally.cell_of[group] and copy:absorb(self.cells, tally.cell_of[group]) or sum
    end
    self.cells.keys[0], self.cells.keys[1] = self.groups:count() - total, index
    tally.cell_of[total] = sum and self.cells:absorb(copy, sum)
  end
  return total
end

return grouping
