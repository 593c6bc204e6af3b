---Turns sums into rows: a column table with each row's keys, measures and formulas.
---
---A section has a table for each event or group of events, and there can be thousands. Neighbours with the same
---columns are therefore worked out together, as one table with a column that says which of them each row is for.
local dictionary = require("xperf.core.dictionary")
local events = require("xperf.query.events")
local exact = require("xperf.core.exact")
local fail = require("xperf.fail")
local hist = require("xperf.core.hist")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local new_table = require("table.new")
local plan = require("xperf.query.plan")
local tables = require("xperf.table")
local vector = require("xperf.core.vector")

local rows = {}

-- Internal columns. The space keeps their names from users' formulas and suggestions.
local TABLE = " table"

---Which of the tables a row is for, from 1.
rows.TABLE = TABLE

---@param position? integer Among a table's events; by default its own.
---@return string # The column that holds each row's cell for that event. A row with none has no value there.
function rows.cell_column(position)
  return " cell " .. (position or 1)
end

---@param index integer
---@return string # The column that holds the numbers of a key's values.
function rows.key_column(index)
  return " key " .. index
end

---Numbers from 1 as a column, which then groups and sorts without being hashed.
---@param count integer
---@param numbers any
---@param most integer
---@return xperf.Vector
function rows.numbered(count, numbers, most)
  return vector.ids(count, dictionary.lazy({ count = most, value_at = function(id) return id end }), numbers)
end

-- Tables ---------------------------------------------------------------------------------------------------------

---The events of one table, its own first.
---@class xperf.EventSet: { [integer]: xperf.QueryEvent }
---@field across? boolean The others are only there for formulas.

---@param section xperf.Section
---@return boolean # Whether one of its keys tells events apart, so that all of them share a table.
function rows.spans_events(section)
  for _, key in ipairs(section.keys) do
    if key.spans_events then return true end
  end
  return false
end

---@param list xperf.QueryEvent[]
---@param name string
---@return integer?
local function position_named(list, name)
  for position, event in ipairs(list) do
    if event.name == name then return position end
  end
end

---@param section xperf.Section
---@param sides xperf.Sums[]
---@return xperf.EventSet[] # One for each of its tables. An event with no samples has none.
function rows.event_sets(section, sides)
  local all, sets, by_leader = sides[1].numbering.events, {}, {}
  local grouping = not section.method and not rows.spans_events(section) and section.options.group
  local chosen = events.chosen(all, section.spec.event)
  for _, event in ipairs(chosen) do
    local is_sampled = false
    for _, sums in ipairs(sides) do is_sampled = is_sampled or sums.totals[event.number].samples > 0 end
    if is_sampled then
      local leader = grouping and all or grouping == nil and event.leader or event
      if not by_leader[leader] then
        by_leader[leader] = {}
        sets[#sets + 1] = by_leader[leader]
      end
      table.insert(by_leader[leader], event)
    end
  end
  if not sets[1] and section.options.keeps_empty then sets[1] = { chosen[1] } end
  if not section.other_events[1] or not sets[1] then return sets end

  -- Formulas across events make one table, whose own event is the first.
  local only = { sets[1][1] }
  for _, name in ipairs(section.other_events) do
    only[#only + 1] = all[position_named(all, name)] or fail("%s is not in all of the recordings", name)
  end
  local set = lists.unique(only) --[[@as xperf.EventSet]]
  set.across = true
  return { set }
end

---Splits tables into runs that have the same columns. Those of a group are named after its events.
---@param sets xperf.EventSet[]
---@return xperf.EventSet[][]
function rows.runs_of(sets)
  local runs = {}
  for i, set in ipairs(sets) do
    if i == 1 or set[2] or sets[i - 1][2] then runs[#runs + 1] = {} end
    table.insert(runs[#runs], set)
  end
  return runs
end

---@class xperf.BoundColumn
---@field member? integer For a measure: the position of its event in the table's set.

---A section's columns for the tables of one run. Each measure is repeated for the other events of a group.
---@param section xperf.Section
---@param set xperf.EventSet The run's first.
---@return xperf.BoundColumn[]
function rows.columns_for(section, set)
  local columns = {}
  for _, bound in ipairs(section.columns) do
    local column = maps.copy(bound)
    columns[#columns + 1] = column
    if column.measure then
      column.member, column.plain_title = column.event and position_named(set, column.event) or 1, column.measure.title
    end
    if column.measure and set[2] and not set.across and not column.internal then
      local latest_names = {}
      for member = 2, #set do
        local plain_name = column.name .. ":" .. set[member].name
        local name = latest_names[plain_name] and latest_names[plain_name] .. "'" or plain_name
        latest_names[plain_name] = name
        columns[#columns + 1] = {
          name = name, title = set[member].name, member = member, repeats = true, measure = column.measure,
          format = column.format, digits = column.digits, hidden = column.hidden, render = column.render,
          combine = column.combine,
        }
      end
      column.title = column.title .. " " .. set[1].name
    end
  end
  return columns
end

-- Rows -----------------------------------------------------------------------------------------------------------

---Which cells make which rows. Each array has an entry for each row, from 0.
---@class xperf.RowCells
---@field count integer
---@field tables any
---@field cells any[] For each event of the row's set, its cell or 0.
---@field examples any One of those that is not 0.

---@param sums xperf.Sums
---@param sets xperf.EventSet[]
---@return xperf.RowCells # With a row for each cell.
---@return any members The position of each row's event in its set.
local function list_cells(sums, sets)
  local by_event, count = sums:cells_by_event(), 0
  for _, set in ipairs(sets) do
    for _, event in ipairs(set) do count = count + #by_event[event.number] end
  end
  local of_table, cells, members, row = hist.numbers(count + 1), hist.numbers(count + 1), hist.numbers(count + 1), 0
  for number, set in ipairs(sets) do
    for member, event in ipairs(set) do
      local own = by_event[event.number]
      for i = 1, #own do
        of_table[row], cells[row], members[row] = number, own[i], member
        row = row + 1
      end
    end
  end
  return { count = count, tables = of_table, cells = { cells }, examples = cells }, members
end

---@param sums xperf.Sums
---@param layout xperf.RowCells
---@param index integer Of the key.
---@return any numbers
local function key_numbers(sums, layout, index)
  local numbers, examples = hist.numbers(layout.count + 1), layout.examples
  for row = 0, layout.count - 1 do numbers[row] = sums:key_number(examples[row], index) end
  return numbers
end

---The cells of a table's events that have the same keys make one row.
---@param sums xperf.Sums
---@param sets xperf.EventSet[]
---@return xperf.RowCells
local function lay_out(sums, sets)
  local listed, members = list_cells(sums, sets)
  if not sets[1][2] then return listed end
  local keys = { listed.tables }
  for index = 1, #sums.section.keys do keys[index + 1] = key_numbers(sums, listed, index) end
  local found = hist.new(#keys)
  local row_of = found:find_rows(keys, listed.count)
  local count = found:count()
  local layout = { count = count, tables = hist.numbers(count + 1), examples = hist.numbers(count + 1), cells = {} }
  for member = 1, #sets[1] do layout.cells[member] = hist.numbers(count + 1) end
  for i = 0, listed.count - 1 do
    local row, cell = row_of[i] - 1, listed.examples[i]
    layout.tables[row], layout.examples[row], layout.cells[members[i]][row] = listed.tables[i], cell, cell
  end
  return layout
end

---@param sums xperf.Sums
---@param sets xperf.EventSet[]
---@param layout xperf.RowCells
---@param column xperf.BoundColumn
---@return xperf.Vector
local function measure_values(sums, sets, layout, column)
  local measure, wholes = column.measure --[[@as xperf.Measure]], {}
  for number, set in ipairs(sets) do wholes[number] = sums.totals[set[column.member].number] end
  local field = measure.field and plan.position(sums.section.plan.fields, measure.field) or 0
  local read, cells, of_table = measure.read, layout.cells[column.member], layout.tables
  local values = vector.numbers(layout.count)
  for row = 0, layout.count - 1 do values:set(row + 1, read(sums, cells[row], wholes[of_table[row]], field)) end
  return values
end

---@param entries xperf.ColumnEntry[]
---@param count integer
---@return xperf.Vector? # For the rows in which a measure that is shown has no value.
local function reasons_for(entries, count)
  local reasons
  for _, entry in ipairs(entries) do
    local column = entry[1] --[[@as xperf.BoundColumn]]
    local numbers = column.measure and not column.internal and entry[2].numbers
    for row = 0, numbers and count - 1 or -1 do
      if numbers[row] ~= numbers[row] then
        reasons = reasons or vector.ids(count, dictionary.of({ "no samples of its own" }))
        reasons.ids[row] = 1
      end
    end
  end
  return reasons
end

---@param sums xperf.Sums
---@param sets xperf.EventSet[]
---@param layout xperf.RowCells
---@param columns xperf.BoundColumn[]
---@param entries xperf.ColumnEntry[] Those of the keys.
---@return xperf.Table
local function with_measures(sums, sets, layout, columns, entries)
  local count, by_name = layout.count, {}
  entries[#entries + 1] = { { name = TABLE, internal = true }, rows.numbered(count, layout.tables, #sets) }
  -- Only totals need the cells of the other events, of which there can be thousands.
  for member = 1, sums.section.spec.totals and #layout.cells or 1 do
    local cells = rows.numbered(count, layout.cells[member], sums.cells:count())
    entries[#entries + 1] = { { name = rows.cell_column(member), internal = true }, cells }
  end
  for _, column in ipairs(columns) do
    -- A measure that is shown may have served an earlier formula.
    if column.measure and by_name[column.name] then
      by_name[column.name][1] = column
    elseif column.measure then
      by_name[column.name] = { column, measure_values(sums, sets, layout, column) }
      entries[#entries + 1] = by_name[column.name]
    end
  end
  local reasons = reasons_for(entries, count)
  if reasons then entries[#entries + 1] = { { name = "reason" }, reasons } end
  return tables.of_vectors(count, entries)
end

---@param made xperf.Table
---@param column xperf.BoundColumn
---@param per? string[] What a share is among.
---@return xperf.Table
local function with_computed(made, column, per)
  local name = column.name
  if column.share_of then return made:add({ name = name, share_of = column.share_of, per = per }) end
  return made:add({ name = name, formula = column.formula, value = column.value, internal = column.internal })
end

---@param count integer
---@param numbers any[] For each key.
---@return xperf.Vector # How many keys each row of a hierarchy has.
local function depths_of(count, numbers)
  local depths = vector.numbers(count)
  for depth, own in ipairs(numbers) do
    for row = 0, count - 1 do
      if own[row] ~= 0 then depths.numbers[row] = depth end
    end
  end
  return depths
end

---@param sums xperf.Sums
---@param layout xperf.RowCells
---@param values xperf.Vector A key's.
---@return xperf.Vector
local function times_samples(sums, layout, values)
  local products = new_table(layout.count, 0)
  for row = 1, layout.count do
    local value = values:value(row)
    products[row] = value and exact.approximate(value) * sums:number(layout.cells[1][row - 1], 0)
  end
  return vector.of_values(products, layout.count)
end

---Every row of some tables, in no order.
---@param sums xperf.Sums
---@param sets xperf.EventSet[] One run.
---@param columns xperf.BoundColumn[]
---@return xperf.Table
function rows.compute(sums, sets, columns)
  local section, layout = sums.section, lay_out(sums, sets)
  local count, entries, numbers, keys = layout.count, {}, {}, {}
  for index, key in ipairs(section.keys) do
    numbers[index] = key_numbers(sums, layout, index)
    keys[index] = vector.ids(count, sums.numbering.values[key]:dictionary(), numbers[index])
    entries[index] = { { name = rows.key_column(index), internal = true }, keys[index] }
  end
  for _, column in ipairs(columns) do
    local values = keys[column.key]
    if values and section.keys[column.key].times_samples then values = times_samples(sums, layout, values) end
    if values then entries[#entries + 1] = { column, values } end
  end
  local is_nested = section:is_nested()
  if is_nested then entries[#entries + 1] = { { name = "depth", internal = true }, depths_of(count, numbers) } end

  local made = with_measures(sums, sets, layout, columns, entries)
  for _, late in ipairs({ false, true }) do
    for _, column in ipairs(columns) do
      if not column.key and not column.measure and (column.late or false) == late then
        made = with_computed(made, column, { TABLE, is_nested and "depth" or nil })
      end
    end
  end
  return made
end

---A row for each table, whose measures are of some rows together, and whose formulas use those.
---@param sums xperf.Sums
---@param sets xperf.EventSet[]
---@param columns xperf.BoundColumn[]
---@param summed xperf.Table Some of the rows that `compute` gave; in a hierarchy, only leaves.
---@return xperf.Table
function rows.totals(sums, sets, columns, summed)
  local layout, of_table = { count = #sets, tables = hist.numbers(#sets + 1), cells = {} }, summed:vector(TABLE).ids
  for number = 1, #sets do layout.tables[number - 1] = number end
  for member = 1, #sets[1] do
    local cells, by_table = summed:vector(rows.cell_column(member)).ids, {}
    for number = 1, #sets do by_table[number] = {} end
    for row = 0, summed.count - 1 do
      if cells[row] ~= 0 then table.insert(by_table[of_table[row]], cells[row]) end
    end
    layout.cells[member] = hist.numbers(#sets + 1)
    for number, cell in ipairs(sums:totals_of(by_table)) do layout.cells[member][number - 1] = cell end
  end

  local totals = with_measures(sums, sets, layout, columns, {})
  for _, column in ipairs(columns) do
    local values = vector.numbers(#sets)
    if column.share_of then
      local by_table = summed:group(TABLE, { column.name })
      for row = 1, by_table.count do
        local number = by_table:vector(TABLE):value(row)
        if number then values:set(number, by_table:vector(column.name):value(row)) end
      end
    elseif column.key or column.of_keys then
      values = vector.of_values({}, #sets)
    end
    if column.share_of or column.key or column.of_keys then
      totals = totals:add({ name = column.name, vector = values })
    elseif not column.measure then
      totals = with_computed(totals, column)
    end
  end
  return totals
end

return rows
