---The tables of a section that has a baseline. Each side gets the rows that a report would have; since their keys are
---numbered alike, pairing them is a join.
local arrange = require("xperf.query.arrange")
local columns_of = require("xperf.query.comparison_columns")
local compute = require("xperf.table.compute")
local dictionary = require("xperf.core.dictionary")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local methods = require("xperf.query.methods")
local plan = require("xperf.query.plan")
local reading = require("xperf.table.reading")
local rows = require("xperf.query.rows")
local tables = require("xperf.table")
local text = require("xperf.core.text")
local vector = require("xperf.core.vector")

local TABLE, CELL, PAIR = rows.TABLE, rows.cell_column(), " pair"
local WITHIN_NOISE = { noise = true, same = true }

---Rows that stand for the same things. All its tables have them in one order.
---@class xperf.PairedRows
---@field section xperf.Section
---@field sums xperf.Sums[] By side.
---@field sets xperf.EventSet[]
---@field sides xperf.Table[] Each side's own rows; one that it lacks has no values.
---@field first xperf.Table The row of the first side that has it.
---@field thresholds number[] By table; see `methods.threshold`.

---@param count integer
---@param start integer
---@return xperf.Vector # The numbers after `start`.
local function positions_from(count, start)
  local numbers = vector.positions(count)
  for row = 0, count - 1 do numbers[row] = start + row + 1 end
  return rows.numbered(count, numbers, start + count)
end

---@param section xperf.Section
---@return string[] # The columns that say what a row is.
local function identifying_columns(section)
  local names = { TABLE }
  for index = 1, #section.keys do names[index + 1] = rows.key_column(index) end
  return names
end

---@param section xperf.Section
---@param own xperf.Table[] Each side's rows.
---@return xperf.Table[] sides
---@return xperf.Table first
local function join(section, own)
  local on, joined = identifying_columns(section), nil
  for side, made in ipairs(own) do
    local entries = { { { name = " row " .. side }, positions_from(made.count, 0) } }
    for i, name in ipairs(on) do entries[i + 1] = { { name = name }, made:vector(name) } end
    local keyed = tables.of_vectors(made.count, entries)
    joined = joined and joined:join(keyed, { on = on, keep = "all" }) or keyed
  end
  ---@cast joined xperf.Table
  local sides, firsts, start = {}, vector.positions(joined.count), 0
  for side, made in ipairs(own) do
    local positions = joined:vector(" row " .. side).ids
    sides[side] = made:pick(positions, joined.count)
    for row = 0, joined.count - 1 do
      if firsts[row] == 0 and positions[row] ~= 0 then firsts[row] = start + positions[row] end
    end
    start = start + made.count
  end
  return sides, tables.concat(own):pick(firsts, joined.count)
end

---Reads one side's part in each row. The amount is one table, which each call fills anew.
---@param paired xperf.PairedRows
---@param side integer
---@return fun(position: integer): xperf.Amount
local function amount_reader(paired, side)
  local section, sums, own, amount = paired.section, paired.sums[side], paired.sides[side], {}
  local cells, presence, of_table = own:vector(CELL).ids, own:vector(TABLE).ids, paired.first:vector(TABLE).ids
  local wholes, longest_steps = {}, {}
  for number, set in ipairs(paired.sets) do
    wholes[number], longest_steps[number] = sums.totals[set[1].number], set[1].first.longest_guess or math.huge
  end
  return function(position)
    local cell, whole = cells[position - 1], wholes[of_table[position - 1]]
    local cost, samples = sums:whole_period(cell), sums:number(cell, 0)
    -- Samples fall like a Poisson process. Where none fell, one easily might have.
    local step = samples > 0 and not section.children and cost / samples or whole.period / math.max(whole.samples, 1)
    step = math.min(step, longest_steps[of_table[position - 1]])
    amount.cost, amount.samples, amount.total = cost, samples, whole.period
    amount.share, amount.variance = whole.period > 0 and 100 * cost / whole.period or 0, math.max(cost, step) * step
    amount.present = presence[position - 1] ~= 0
    return amount
  end
end

---@param paired xperf.PairedRows
---@param position integer
---@return table<integer, xperf.Stats> # By side, how the row's periods are spread.
local function spreads_at(paired, position)
  local field, spreads = plan.position(paired.section.plan.fields, paired.section.spread.field), {}
  for side, sums in ipairs(paired.sums) do
    spreads[side] = sums:value(paired.sides[side]:vector(CELL).ids[position - 1], field)
  end
  return spreads
end

---@param paired xperf.PairedRows
---@param column xperf.ComparisonColumn
---@return xperf.Vector
local function values_of(paired, column)
  if column.mirrors then return (paired.sides[column.side] or paired.first):vector(column.mirrors) end
  local count, of_table, thresholds = paired.first.count, paired.first:vector(TABLE).ids, paired.thresholds
  local values = column.format == "text" and vector.ids(count, dictionary.new()) or vector.numbers(count)
  local old_at, new_at = amount_reader(paired, 1), amount_reader(paired, column.side)
  for position = 1, count do
    if column.of_spreads then
      values:set(position, column.of_spreads(spreads_at(paired, position)))
    elseif column.of_amount then
      values:set(position, column.of_amount(new_at(position)))
    else
      values:set(position, column.of(old_at(position), new_at(position), thresholds[of_table[position - 1]]))
    end
  end
  return values
end

---Says why rows lack a value, unless an earlier column has.
---@param paired xperf.PairedRows
---@param column xperf.ComparisonColumn
---@param values xperf.Vector
---@param reasons xperf.Vector
local function add_reasons(paired, column, values, reasons)
  local own, old_at, sides = paired.sides[column.side], amount_reader(paired, 1), paired.section.sides
  for position = 1, values.count do
    if not values:has_value(position) and not reasons:has_value(position) then
      if column.mirrors and own:vector(TABLE):has_value(position) then
        reasons:set(position, own.vectors.reason and own.vectors.reason:label(position))
      else
        local lacks_baseline = not column.mirrors and old_at(position).cost == 0
        reasons:set(position, "not in " .. sides[lacks_baseline and 1 or column.side].name)
      end
    end
  end
end

---@param paired xperf.PairedRows
---@param columns xperf.ComparisonColumn[]
---@return xperf.Table # With those columns, and the ones that say what a row is.
local function compared(paired, columns)
  local count, entries = paired.first.count, {}
  local reasons = vector.ids(count, dictionary.new())
  for i, column in ipairs(columns) do
    entries[i] = { column, values_of(paired, column) }
    if column.side then add_reasons(paired, column, entries[i][2], reasons) end
  end
  entries[#entries + 1] = { { name = "reason" }, reasons }
  entries[#entries + 1] = { { name = PAIR, internal = true }, positions_from(count, 0) }
  for _, name in ipairs(lists.append(identifying_columns(paired.section), { "depth" })) do
    local values = paired.first.vectors[name]
    if values then entries[#entries + 1] = { { name = name, internal = true }, values } end
  end
  return tables.of_vectors(count, entries)
end

---A layout's filter sees one side's row together with the comparison's columns, and keeps a row that passes on any
---side. Were the sides filtered before they are paired, a row that one of them drops would look new on another.
---@param paired xperf.PairedRows
---@param made xperf.Table
---@return xperf.Table
local function filtered(paired, made)
  local section, readers, conditions = paired.section, {}, {}
  local filter, baseline_only = section.spec.filter, section.options.baseline_only
  if not (filter or baseline_only or section.percent_limit) then return made end
  for side, own in ipairs(paired.sides) do
    for _, column in ipairs(filter and made.columns or {}) do
      if not own:has(column.name) then own = own:add({ name = column.name, vector = made:vector(column.name) }) end
    end
    readers[side], conditions[side] = amount_reader(paired, side), filter and compute.condition(own, filter)
  end
  return arrange.filtered(made, function(position)
    local count, passes, largest = 0, not filter, 0
    for side = 1, #readers do
      local amount = readers[side](position)
      if amount.present then
        count, largest = count + 1, math.max(largest, amount.share)
        passes = passes or conditions[side](position)
      end
    end
    if baseline_only and not (readers[1](position).present and count > 1) then return false end
    return passes and largest >= (section.percent_limit or 0)
  end)
end

---Real changes come first, then the size of the result decides, then the cost.
---@param paired xperf.PairedRows
---@param kept xperf.Table
---@return table[] # As a table's `sort` takes them.
local function ranking(paired, kept)
  local section, pair_of, of_table = paired.section, kept:vector(PAIR).ids, kept:vector(TABLE).ids
  local method, side = section.method --[[@as xperf.Method]], (section.options.order or 1) + 1
  local tiers, ranks, ties = vector.numbers(kept.count), vector.numbers(kept.count), vector.numbers(kept.count)
  local old_at, new_at = amount_reader(paired, 1), amount_reader(paired, side)
  for position = 1, kept.count do
    local old, new = old_at(pair_of[position - 1]), new_at(pair_of[position - 1])
    local threshold = paired.thresholds[of_table[position - 1]]
    local result, is_minor = old.cost, false
    if side > 1 then
      result = method.columns[1].of(old, new, threshold)
      is_minor = method.shows == "cost" and WITHIN_NOISE[methods.verdict(old, new, threshold)]
        or method.shows ~= "cost" and section.options.like_perf and not new.present
    end
    tiers:set(position, is_minor and 2 or 1)
    ranks:set(position, result and method.by_size and math.abs(result) or result)
    ties:set(position, old.cost + new.cost)
  end
  return { { vector = tiers }, { vector = ranks, descending = true }, { vector = ties, descending = true } }
end

---The layout's order holds as far as it goes by keys or by the comparison's columns.
---@param paired xperf.PairedRows
---@param kept xperf.Table
---@return any[]
local function orderings_of(paired, kept)
  local orderings = {}
  for i, word in ipairs(paired.section.orderings) do
    if not kept:has(word:sub(2)) then break end
    orderings[i] = word
  end
  lists.append(orderings, ranking(paired, kept))
  for index = 1, #paired.section.keys do orderings[#orderings + 1] = rows.key_column(index) end
  return orderings
end

---@param paired xperf.PairedRows
---@param own_columns xperf.BoundColumn[]
---@param columns xperf.ComparisonColumn[]
---@param kept xperf.Table
---@return xperf.Table # A row for each table.
local function totals_of(paired, own_columns, columns, kept)
  local leaves = arrange.filtered(kept, arrange.leaf_test(paired.section, kept))
  local totals = maps.merge(maps.copy(paired), { sides = {}, thresholds = {} })
  for side, own in ipairs(paired.sides) do
    local summed = own:pick(leaves:vector(PAIR).ids, leaves.count)
    totals.sides[side] = rows.totals(paired.sums[side], paired.sets, own_columns, summed)
  end
  totals.first = totals.sides[1]
  for number in ipairs(paired.sets) do totals.thresholds[number] = methods.threshold(1) end
  return compared(totals, columns)
end

---Has a layout's `render` see the row that it would see in a report.
---@param paired xperf.PairedRows
---@param column xperf.ComparisonColumn
local function redirect_render(paired, column)
  local render = column.render --[[@as function]]
  local row_at = reading.checked_rows(paired.sides[column.side] or paired.first)
  function column.render(value, row)
    if value ~= nil and row[PAIR] then return render(value, row_at(row[PAIR])) end
  end
end

---@param paired xperf.PairedRows
---@param event xperf.QueryEvent
---@return "duration"|"short"|"count"
local function cost_format(paired, event)
  if paired.section:costs_time(event) then return "duration" end
  local period = 0
  for _, sums in ipairs(paired.sums) do period = period > 0 and period or sums.totals[event.number].period end
  return period >= 1e7 and "short" or "count"
end

---@param paired xperf.PairedRows
---@param event xperf.QueryEvent
---@return string
local function summary_of(paired, event)
  local costs, baseline, format = {}, paired.sums[1].totals[event.number].period, cost_format(paired, event)
  for side, sums in ipairs(paired.sums) do
    local period = sums.totals[event.number].period
    costs[side] = text.number(period, format) .. " in " .. paired.section.sides[side].name
      .. (side > 1 and baseline > 0 and (" (%+.1f%%)"):format(100 * (period / baseline - 1)) or "")
  end
  return event.name .. ": " .. table.concat(costs, ", ")
end

---@param paired xperf.PairedRows
---@param made xperf.Table
---@param totals? xperf.Table
---@return xperf.Table[]
local function titled_tables(paired, made, totals)
  local section, sets, side_names = paired.section, paired.sets, {}
  for side, own in ipairs(section.sides) do side_names[side] = own.name end
  local in_format = maps.memo(function(format)
    local chosen = {}
    for i, column in ipairs(made.columns --[=[@as xperf.ComparisonColumn[]]=]) do
      chosen[i] = { name = column.name, format = column.in_cost_units and format or nil }
    end
    return made:select(chosen)
  end)
  local list = arrange.split(section, made, sets, totals, true)
  for number, tbl in ipairs(list) do
    local summaries = { summary_of(paired, sets[number][1]) }
    for other = #list + 1, #sets do summaries[#summaries + 1] = summary_of(paired, sets[other][1]) end
    tbl.title = (section.spec.title and section.spec.title .. ", " or "") .. table.concat(summaries, "; ")
    local model = in_format[cost_format(paired, sets[number][1])]
    tbl.columns, tbl.all_columns, tbl.sides = model.columns, model.all_columns, side_names
    -- People see a cost of 0, and need the room for names.
    tbl.hides_reasons = section.method.shows == "cost"
  end
  return list
end

---@class xperf.Table
---@field sides? string[] In a comparison's table: the names of what is compared, the baseline first.

---@param sums xperf.Sums[] By side.
---@return xperf.Table[]
return function(sums)
  local section = sums[1].section
  local sets = rows.event_sets(section, sums)
  if not sets[1] then return {} end
  local own_columns, own = rows.columns_for(section, sets[1]), {}
  for side, of_side in ipairs(sums) do own[side] = rows.compute(of_side, sets, own_columns) end

  local paired = { section = section, sums = sums, sets = sets, thresholds = {} }
  paired.sides, paired.first = join(section, own)
  local counts, of_table = maps.memo(function() return 0 end), paired.first:vector(TABLE).ids
  for row = 0, paired.first.count - 1 do counts[of_table[row]] = counts[of_table[row]] + 1 end
  for number in ipairs(sets) do paired.thresholds[number] = methods.threshold(counts[number]) end

  local columns = columns_of(section, own_columns, paired.first)
  for _, column in ipairs(columns) do
    if column.render then redirect_render(paired, column) end
  end
  local kept = filtered(paired, compared(paired, columns))
  local totals = section.spec.totals and totals_of(paired, own_columns, columns, kept) or nil
  local ordered = arrange.ordered(section, kept, orderings_of(paired, kept), #sets)
  return titled_tables(paired, arrange.described(sums[1].numbering, section, ordered, columns), totals)
end
