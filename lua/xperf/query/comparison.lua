---The tables of a section that has a baseline. Each side gets the rows that a report would have; since their keys are
---numbered alike, pairing them is a join.
local arrange = require("xperf.query.arrange")
local columns_of = require("xperf.query.comparison_columns")
local compute = require("xperf.table.compute")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local methods = require("xperf.query.methods")
local new_table = require("table.new")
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

---@param paired xperf.PairedRows
---@return fun(position: integer): xperf.Amount[], number # Also the row's threshold. The next call reuses the amounts.
local function amount_reader(paired)
  local section, of_table, amounts, cells = paired.section, paired.first:vector(TABLE).ids, {}, {}
  for side, made in ipairs(paired.sides) do amounts[side], cells[side] = {}, made:vector(CELL).ids end
  local spread_field = section.spread and plan.position(section.plan.fields, section.spread.field)
  return function(position)
    local number = of_table[position - 1]
    for side = 1, #amounts do
      local sums, amount, cell = paired.sums[side], amounts[side], cells[side][position - 1]
      local whole = sums.totals[paired.sets[number][1].number]
      local cost, samples = sums:whole_period(cell), sums:number(cell, 0)
      -- Samples fall like a Poisson process. Where none fell, one easily might have.
      local step = samples > 0 and not section.children and cost / samples or whole.period / math.max(whole.samples, 1)
      amount.cost, amount.samples, amount.total = cost, samples, whole.period
      amount.share, amount.variance = whole.period > 0 and 100 * cost / whole.period or 0, math.max(cost, step) * step
      amount.present = paired.sides[side].vectors[TABLE].ids[position - 1] ~= 0
      if spread_field then amount.spread = sums:value(cell, spread_field) end
    end
    return amounts, paired.thresholds[number]
  end
end

---@param paired xperf.PairedRows
---@param column xperf.ComparisonColumn One that has no value in the row.
---@param position integer
---@param amounts xperf.Amount[]
---@return string?
local function reason_for(paired, column, position, amounts)
  local own = paired.sides[column.side]
  if column.mirrors and amounts[column.side].present then
    return own.vectors.reason and own.vectors.reason:label(position)
  end
  return "not in " .. paired.section.sides[column.of and amounts[1].cost == 0 and 1 or column.side].name
end

---@param paired xperf.PairedRows
---@param columns xperf.ComparisonColumn[]
---@return xperf.Table # With those columns, and the ones that say what a row is.
local function compared(paired, columns)
  local count, amounts_at, computed, entries = paired.first.count, amount_reader(paired), {}, {}
  for i, column in ipairs(columns) do
    local values = column.mirrors and (paired.sides[column.side] or paired.first):vector(column.mirrors)
      or column.format == "text" and vector.of_values({}, count, { name = "plain" }) or vector.numbers(count)
    entries[i] = { column, values }
    if column.of then computed[#computed + 1] = entries[i] end
  end
  for position = 1, count do
    local amounts, threshold = amounts_at(position)
    for i = 1, #computed do computed[i][2]:set(position, computed[i][1].of(amounts, threshold)) end
  end

  local reasons = new_table(count, 0)
  for _, entry in ipairs(entries) do
    for position = 1, entry[1].side and count or 0 do
      if not entry[2]:has_value(position) and not reasons[position] then
        reasons[position] = reason_for(paired, entry[1], position, (amounts_at(position)))
      end
    end
  end
  entries[#entries + 1] = { { name = "reason" }, vector.of_values(reasons, count) }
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
---@return fun(position: integer): boolean
local function row_test(paired, made)
  local section, amounts_at, conditions = paired.section, amount_reader(paired), {}
  for side, own in ipairs(section.spec.filter and paired.sides or {}) do
    for _, column in ipairs(made.columns) do
      if not own:has(column.name) then own = own:add({ name = column.name, vector = made:vector(column.name) }) end
    end
    conditions[side] = compute.condition(own, section.spec.filter)
  end
  return function(position)
    local amounts = amounts_at(position)
    local count, passes, largest = 0, not conditions[1], 0
    for side = 1, #amounts do
      if amounts[side].present then
        count, largest = count + 1, math.max(largest, amounts[side].share)
        passes = passes or conditions[side](position)
      end
    end
    if section.options.baseline_only and not (amounts[1].present and count > 1) then return false end
    return passes and largest >= (section.percent_limit or 0)
  end
end

---Real changes come first, then the size of the result decides, then the cost.
---@param paired xperf.PairedRows
---@param kept xperf.Table
---@return table[] # As a table's `sort` takes them.
local function ranking(paired, kept)
  local section, amounts_at, pair_of = paired.section, amount_reader(paired), kept:vector(PAIR).ids
  local method, side = section.method --[[@as xperf.Method]], (section.options.order or 1) + 1
  local tiers, ranks, ties = vector.numbers(kept.count), vector.numbers(kept.count), vector.numbers(kept.count)
  for position = 1, kept.count do
    local amounts, threshold = amounts_at(pair_of[position - 1])
    local old, new = amounts[1], amounts[side]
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
  local render, row_at = column.render, reading.checked_rows(paired.sides[column.side] or paired.first)
  function column.render(value, row)
    if value ~= nil and row[PAIR] then return render(value, row_at(row[PAIR])) end
  end
end

---@param paired xperf.PairedRows
---@param event xperf.QueryEvent
---@return xperf.CellFormat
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
  local costs, baseline = {}, paired.sums[1].totals[event.number].period
  for side, sums in ipairs(paired.sums) do
    local period = sums.totals[event.number].period
    costs[side] = text.number(period, cost_format(paired, event)) .. " in " .. paired.section.sides[side].name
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
    for i, column in ipairs(made.columns) do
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
  local all = compared(paired, columns)
  local kept = arrange.filtered(all, row_test(paired, all))
  local totals = section.spec.totals and totals_of(paired, own_columns, columns, kept) or nil
  local ordered = arrange.ordered(section, kept, orderings_of(paired, kept), #sets)
  return titled_tables(paired, arrange.described(sums[1].numbering, section, ordered, columns), totals)
end
