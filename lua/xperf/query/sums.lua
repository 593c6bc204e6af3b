---What the samples of some recordings add up to, by one section's keys.
---
---A cell holds the sums of one event for one combination of the keys' values. Its keys are numbers that mean the same
---in every recording, so each recording's raw rows are added and can then be dropped. A hierarchy also has cells for
---its upper levels, in which the deeper keys are 0.
local collector = require("xperf.core.collector")
local filters = require("xperf.query.filters")
local hist = require("xperf.core.hist")
local maps = require("xperf.maps")

local sums = {}

local SAMPLES, PERIOD = 0, 1
local MANY_CELLS = 100000

---What shares are of.
---@class xperf.EventTotal
---@field samples number
---@field period number

---One recording's raw rows, sorted out. Each array has an entry for each raw row, from 0.
---@class xperf.SortedRows
---@field recording xperf.QueryRecording
---@field raw xperf.Cells
---@field events any The number of its event, or 0.
---@field numbers any[] For each key, the number of its value.
---@field passes any Not 0 if it counts towards its callers' totals, which filters on code do not prevent.
---@field cells any Its cell at the deepest level; 0 if any filter refuses it.

---Cells count from 1.
---@class xperf.Sums
---@field section xperf.Section
---@field numbering xperf.Numbering
---@field cells xperf.Cells Its keys are the event's number, then each key's.
---@field totals table<integer, xperf.EventTotal> By the event's number.
---@field duration number Of all its recordings, in nanoseconds.
---@field callers xperf.Callers[] By level, where the section looks at stacks.
---@field children_periods table<integer, number> By cell, with children totals.
---@field package by_event? table<integer, integer[]>
---@field package occurrences table<xperf.Key, xperf.Cells> Each cell with each value of a key whose values are counted.
---@field package distinct_counts table<xperf.Key, table<integer, integer>> By cell.
---@field had_cells? boolean There were cells to drop.
---@field is_read_once? boolean Only one set of tables will be made of it.
local Sums = {}
Sums.__index = Sums

---@param section xperf.Section
---@param numbering xperf.Numbering
---@return xperf.Sums
function sums.new(section, numbering)
  local combines = {}
  for i, field in ipairs(section.plan.fields) do combines[i] = field.combine end
  local self = setmetatable({
    section = section, numbering = numbering, cells = hist.new(#section.keys + 1, combines), callers = {},
    totals = maps.memo(function() return { samples = 0, period = 0 } end), children_periods = {}, occurrences = {},
    distinct_counts = {}, duration = 0,
  }, Sums)
  for _, key in ipairs(section.counted_keys) do self.occurrences[key] = hist.new(2) end
  for _, depth in ipairs(section:depths()) do
    local has_graphs = section.graph and depth == #section.keys
    if section.children or has_graphs then
      table.insert(self.callers, require("xperf.query.callers").new(self, depth))
    end
  end
  return self
end

---@param self xperf.Sums
---@param rows xperf.SortedRows
---@param counted any The raw rows that shares are of.
local function add_totals(self, rows, counted)
  local totals = hist.new(1, rows.raw.combines)
  totals:absorb_rows(rows.raw, totals:find_rows({ rows.events }, rows.raw:count(), counted))
  for row = 0, totals:count() - 1 do
    local total = self.totals[totals:key(row, 0)]
    total.samples = total.samples + totals:number(row, SAMPLES)
    total.period = total.period + totals:number(row, PERIOD)
  end
end

---@param self xperf.Sums
---@param recording xperf.QueryRecording
---@return xperf.SortedRows rows Without their cells.
---@return any wanted Not 0 for each that all filters keep.
local function sort_out(self, recording)
  local section, numbering = self.section, self.numbering
  local raw, event_numbers = recording.rows[section.plan], {}
  for i, event in ipairs(recording.events) do event_numbers[i - 1] = numbering.events.numbers[event] or 0 end
  local count = raw:count()
  local events, passes, wanted = hist.numbers(count), hist.numbers(count), hist.numbers(count)
  for row = 0, count - 1 do
    local event = raw:key(row, 0)
    events[row] = event_numbers[event % collector.UNWANTED]
    passes[row] = event < collector.UNWANTED and events[row] or 0
  end
  filters.apply(section, recording, numbering.known, "samples", passes)
  for row = 0, count - 1 do wanted[row] = passes[row] end
  filters.apply(section, recording, numbering.known, "code", wanted)

  local numbers = {}
  for i, key in ipairs(section.keys) do
    -- A key of whole samples also serves the callers of a refused frame.
    local needed = section.children and not key.source.of_callers and passes or wanted
    numbers[i] = recording:number_rows(section.plan, key, numbering.values[key]:numberer(recording), needed)
  end
  -- With relative shares, children totals would otherwise exceed the whole.
  if section.relative then passes = wanted end
  return { recording = recording, raw = raw, events = events, numbers = numbers, passes = passes }, wanted
end

---@param self xperf.Sums
---@param recording xperf.QueryRecording
---@return xperf.SortedRows
local function add_rows(self, recording)
  local section, rows, wanted = self.section, sort_out(self, recording)
  local count = rows.raw:count()
  if count > MANY_CELLS then collectgarbage() end -- the arrays that numbered the keys, before the cells are made
  local counted_numbers, zeros = {}, hist.numbers(section:is_nested() and count or 0)
  for key in pairs(self.occurrences) do
    local number_of = self.numbering.values[key]:numberer(recording)
    counted_numbers[key] = recording:number_rows(section.plan, key, number_of, wanted)
  end
  for _, depth in ipairs(section:depths()) do
    local columns = { rows.events }
    for i = 1, #section.keys do columns[i + 1] = i <= depth and rows.numbers[i] or zeros end
    rows.cells = self.cells:find_rows(columns, count, wanted)
    self.cells:absorb_rows(rows.raw, rows.cells)
    for key, numbers in pairs(counted_numbers) do
      self.occurrences[key]:find_rows({ rows.cells, numbers }, count, wanted)
    end
  end
  add_totals(self, rows, section.relative and wanted or rows.events)
  return rows
end

---@param recordings xperf.QueryRecording[] Settled ones.
---@param are_all boolean No others come before or after.
function Sums:add(recordings, are_all)
  local sorted = {}
  for i, recording in ipairs(recordings) do
    self.numbering:meet(recording)
    sorted[i] = add_rows(self, recording)
    local totals = recording:totals()
    self.duration = self.duration + totals.last_time - totals.first_time
  end
  for _, rows in ipairs(sorted) do
    self.numbering:meet(rows.recording)
    for _, level in ipairs(self.callers) do level:add(rows, are_all) end
    if self.section.take then self.section.take(rows, self) end
  end
end

---To be called once all recordings have been added. Callers with no samples of their own get their cells now.
function Sums:finish()
  for _, level in ipairs(self.callers) do level:finish() end
  for key, occurrences in pairs(self.occurrences) do
    local counts = maps.memo(function() return 0 end)
    for row = 0, occurrences:count() - 1 do
      local cell = occurrences:key(row, 0)
      counts[cell] = counts[cell] + 1
    end
    self.distinct_counts[key] = counts
  end
end

---@return xperf.Callers # Those of the deepest level, which alone has graphs.
function Sums:stacks()
  return self.callers[#self.callers]
end

---@return table<integer, integer[]> # The cells of each event, by the event's number.
function Sums:cells_by_event()
  if self.by_event then return self.by_event end
  local by_event, counts, cells = maps.memo(function() return {} end), {}, self.cells
  self.by_event = by_event
  for row = 0, cells:count() - 1 do
    local event = cells:key(row, 0)
    counts[event] = (counts[event] or 0) + 1 -- taking a long list's length each time would search it
    by_event[event][counts[event]] = row + 1
  end
  return by_event
end

---@param cell integer
---@param index integer Of the key.
---@return integer # The number of the key's value.
function Sums:key_number(cell, index)
  return self.cells:key(cell - 1, index)
end

---@param cell integer Or 0.
---@param field integer 0 is the number of samples, and 1 the period.
---@return number
function Sums:number(cell, field)
  return cell > 0 and self.cells:number(cell - 1, field) or 0
end

---@param cell integer Or 0.
---@param field integer
---@return number|xperf.Exact|xperf.Stats|nil # Nothing if the cell has no samples of its own.
function Sums:value(cell, field)
  if self:number(cell, SAMPLES) > 0 then return self.cells:value(cell - 1, field) end
end

---@param cell integer Or 0.
---@return number # With that of its callees, where those are totalled.
function Sums:whole_period(cell)
  return self.children_periods[cell] or self:number(cell, PERIOD)
end

---@param key xperf.Key One of the section's `counted_keys`.
---@param cell integer Or 0.
---@return integer
function Sums:distinct(key, cell)
  return rawget(self.distinct_counts[key], cell) or 0
end

---@return boolean # Whether the filters refused every sample. It still answers once the cells are dropped.
function Sums:is_empty()
  return not self.had_cells and self.cells:count() == 0
end

---Frees the cells, once rows have been made of them and nothing more will be asked.
function Sums:drop_cells()
  local is_large = self.cells:count() > MANY_CELLS
  self.had_cells = not self:is_empty()
  self.cells:decay(0)
  self.by_event = nil
  if is_large then collectgarbage() end -- the arrays that made them, before the rows are sorted into new ones
end

---Makes a further cell for each of some lists of cells, which sums them.
---@param lists integer[][] Of cells at the deepest level.
---@return integer[] cells
function Sums:totals_of(lists)
  local cells, totals, total_of = self.cells, {}, {}
  for i, list in ipairs(lists) do
    local sum = hist.new(0, cells.combines)
    for _, cell in ipairs(list) do
      if self:number(cell, SAMPLES) > 0 then sum:absorb(cells, cell - 1) end
    end
    cells.keys[0] = collector.UNWANTED + cells:count() -- no event's, and no other total's
    totals[i] = (sum:count() > 0 and cells:absorb(sum, 0) or cells:find()) + 1
    if self.section.children then self.children_periods[totals[i]] = self:stacks():period_under(list) end
    for _, cell in ipairs(next(self.occurrences) and list or {}) do total_of[cell] = totals[i] end
  end
  for key, occurrences in pairs(self.occurrences) do
    local seen, counts = hist.new(2), self.distinct_counts[key]
    for row = 0, occurrences:count() - 1 do
      local total, before = total_of[occurrences:key(row, 0)], seen:count()
      seen.keys[0], seen.keys[1] = total or 0, occurrences:key(row, 1)
      if total and seen:find() == before then counts[total] = counts[total] + 1 end
    end
  end
  return totals
end

return sums
