---One table of a diff: the paired rows of one section and event, filtered, ranked and totalled.
local cells = require("xperf.table.cells")
local columns = require("xperf.diff.columns")
local exact = require("xperf.core.exact")
local lists = require("xperf.lists")
local measures = require("xperf.report.measures")
local methods = require("xperf.diff.methods")
local new_table = require("table.new")
local order = require("xperf.table.order")
local pairing = require("xperf.diff.pairing")
local rank = require("xperf.core.ranking")
local rows = require("xperf.report.rows")
local sheet = require("xperf.table.sheet")

local comparison = {}

-- The spaces keep these apart from any name in a formula.
local COST, SAMPLES, PAIR = "diff cost", "diff samples", "diff pair"
local WITHIN_NOISE = { noise = true, same = true }

---What a section leaves until its rows are paired: a row that one recording drops would look new in another.
---@class xperf.Postponed
---@field filter? fun(row: table): any
---@field limit? integer
---@field totals? boolean
---@field orderings xperf.Ordering[] By keys, if that is the layout's order.
---@field ids_by_key table[] The pairing's.

---@class xperf.DiffTable: xperf.Table
---@field columns xperf.DiffColumn[]
---@field sheet xperf.Sheet
---@field sides xperf.DiffSide[]
---@field pair_of fun(row: table): xperf.Pair Until the next call.

---Makes a section give all of its rows, with what a comparison needs of each.
---@param section xperf.Section
---@return xperf.Postponed
function comparison.prepare(section)
  local spec, by_keys, is_key = section.spec, {}, {}
  for _, column in ipairs(section.columns) do is_key[column.name] = column.key ~= nil end
  for i in ipairs(spec.order_by or {}) do
    if not is_key[section.orderings[i].name] then break end
    by_keys[i] = section.orderings[i]
  end
  local postponed =
    { filter = section.filter, limit = spec.limit, totals = spec.totals, orderings = by_keys, ids_by_key = {} }
  section.filter, section.orderings, spec.limit, spec.totals = nil, {}, nil, nil
  for name, measure in pairs({ [COST] = section.children and "children_period" or "period", [SAMPLES] = "samples" }) do
    table.insert(section.columns, { name = name, measure = measures.find(measure), internal = true })
  end
  return postponed
end

---@param sides xperf.DiffSide[]
---@param paired xperf.Pairing
---@return fun(number: integer?): xperf.Pair # Nothing gives the totals. It holds until the next call.
local function pair_reader(sides, paired)
  local pair, readers = { first = 1 }, {}
  for file, side in ipairs(sides) do readers[file] = side.table and side.table.sheet:reader() end
  return function(number)
    for file = #sides, 1, -1 do
      local position, own = paired.positions[file][number], sides[file].table
      pair[file] = position and readers[file](position) or not number and own and own.totals or nil
      if pair[file] then pair.first = file end
    end
    return pair
  end
end

---@param sides xperf.DiffSide[]
---@return fun(pair: xperf.Pair): xperf.Amount[] # They hold until the next call.
local function amount_reader(sides)
  local amounts = {}
  for file, side in ipairs(sides) do amounts[file] = { total = side.period } end
  return function(pair)
    for file = 1, #sides do
      local side, row, amount = sides[file], pair[file], amounts[file]
      local cost, samples = row and exact.approximate(row[COST]) or 0, row and row[SAMPLES] or 0
      -- Samples fall like a Poisson process. Where none fell, one easily might have.
      local is_own = samples > 0 and not side.table.grouping.section.children
      local step = is_own and cost / samples or side.period / math.max(side.samples, 1)
      amount.cost, amount.samples, amount.present = cost, samples, row ~= nil
      amount.share, amount.variance = side.period > 0 and 100 * cost / side.period or 0, math.max(cost, step) * step
    end
    return amounts
  end
end

---@param pair xperf.Pair
---@param amounts xperf.Amount[]
---@param postponed xperf.Postponed
---@param options table<string, any>
---@return boolean
local function is_wanted(pair, amounts, postponed, options)
  local count, passes, largest = 0, not postponed.filter, 0
  for file, amount in ipairs(amounts) do
    if amount.present then
      count, largest = count + 1, math.max(largest, amount.share)
      passes = passes or assert(postponed.filter)(pair[file])
    end
  end
  if options.baseline_only and not (pair[1] and count > 1) then return false end
  return passes and largest >= (options.percent_limit or 0)
end

---@param sides xperf.DiffSide[]
---@param column xperf.DiffColumn One that has no value for the pair.
---@param pair xperf.Pair
---@param amounts xperf.Amount[]
---@return string?
local function reason_of(sides, column, pair, amounts)
  local own = column.source and pair[column.file]
  if own then return own.reason end
  return "not in " .. sides[not column.source and amounts[1].cost == 0 and 1 or column.file].name
end

---@param amounts xperf.Amount[]
---@param context xperf.ColumnContext
---@param threshold number
---@return integer tier
---@return number? rank
---@return number tie
local function standing(amounts, context, threshold)
  local method, file = context.method, context.options.order + 1
  local old, new = amounts[1], amounts[file]
  if file == 1 then return 1, old.cost, old.cost end
  local result = method.columns[1].of(old, new, threshold)
  local is_minor = method.shows == "cost" and WITHIN_NOISE[methods.verdict(old, new, threshold)]
    or method.shows ~= "cost" and context.options.field_separator and not new.present
  return is_minor and 2 or 1, result and method.by_size and math.abs(result) or result, old.cost + new.cost
end

---The wanted pairs in order, before any limit.
---@param context xperf.ColumnContext
---@param paired xperf.Pairing
---@param postponed xperf.Postponed
---@param threshold number
---@return integer[]
local function ranked_pairs(context, paired, postponed, threshold)
  local count, amounts_of, orderings = paired.count, amount_reader(context.sides), {}
  local wanted, tiers, ranks, ties = new_table(count, 0), new_table(count, 0), new_table(count, 0), new_table(count, 0)
  local kept = 0
  for number = 1, count do
    local pair = context.pair_at(number)
    local amounts = amounts_of(pair)
    if is_wanted(pair, amounts, postponed, context.options) then
      kept = kept + 1
      wanted[kept], tiers[kept], ranks[kept], ties[kept] = number, standing(amounts, context, threshold)
    end
  end
  for i, ordering in ipairs(postponed.orderings) do
    orderings[i] = { descending = ordering.descending, of = function(number)
      local pair = context.pair_at(number)
      return pair[pair.first][ordering.name]
    end }
  end
  lists.append(orderings,
    { { values = tiers }, { values = ranks, descending = true }, { values = ties, descending = true } })
  for _, name_of in ipairs(paired.names) do orderings[#orderings + 1] = { of = name_of } end
  local positions = rank(kept, orderings, function(ordering)
    local values = ordering.values or new_table(kept, 0)
    for i = 1, ordering.of and kept or 0 do values[i] = ordering.of(wanted[i]) end
    return values
  end)
  for i = 1, kept do positions[i] = wanted[positions[i]] end
  return positions
end

---Puts each pair of a hierarchy under its parent, and applies the limit to each list of siblings.
---@param numbers integer[]
---@param paired xperf.Pairing
---@param limit? integer
---@return integer[]
local function nested(numbers, paired, limit)
  if not paired.parents then return table.move(numbers, 1, math.min(#numbers, limit or math.huge), 1, {}) end
  local position_of, parents = { [0] = 0 }, {}
  for position, number in ipairs(numbers) do position_of[number] = position end
  for position, number in ipairs(numbers) do parents[position] = position_of[paired.parents[number]] or false end
  local list = order.nested(parents, limit)
  for i, position in ipairs(list) do list[i] = numbers[position] end
  return list
end

---@param context xperf.ColumnContext
---@param shown xperf.DiffColumn[]
---@param numbers integer[] Of pairs.
---@param count integer With no number, a row is the totals.
---@param threshold number
---@return xperf.Sheet
local function rows_of(context, shown, numbers, count, threshold)
  local made, amounts_of, values, reasons = sheet.new(count), amount_reader(context.sides), {}, {}
  for index in ipairs(shown) do values[index] = made:blank() end
  for i = 1, count do
    local pair = context.pair_at(numbers[i])
    local amounts = amounts_of(pair)
    for index = 1, #shown do
      local column = shown[index]
      local value = column.of(pair, amounts, threshold)
      values[index][i] = value
      if value == nil and column.file and not reasons[i] then
        reasons[i] = reason_of(context.sides, column, pair, amounts)
      end
    end
  end
  for index, column in ipairs(shown) do made:put(column.name, values[index]) end
  made:put(PAIR, numbers)
  made:put("reason", reasons)
  return made
end

---Gives each recording's table the totals of its rows among the pairs.
---@param sides xperf.DiffSide[]
---@param paired xperf.Pairing
---@param numbers integer[]
local function total_sides(sides, paired, numbers)
  for file, side in ipairs(sides) do
    local source, positions = side.table, {}
    if source then
      local grouping, groupings = source.grouping, source.sheet.columns.grouping
      for _, number in ipairs(numbers) do
        local position = paired.positions[file][number]
        if position and (not groupings or groupings[position] == grouping) then positions[#positions + 1] = position end
      end
      source.totals = rows.totals(grouping, source.tallies[1], grouping.section.columns, source.sheet:picked(positions))
    end
  end
end

---@param context xperf.ColumnContext
---@param event string
---@return string
local function title_of(context, event)
  local parts, baseline, own = {}, context.sides[1].period, context.model.grouping.section.spec.title
  for file, side in ipairs(context.sides) do
    parts[file] = cells.shown({ name = "period", format = context.cost_format }, side) .. " in " .. side.name
      .. (file > 1 and baseline > 0 and (" (%+.1f%%)"):format(100 * (side.period / baseline - 1)) or "")
  end
  return ("%s%s: %s"):format(own and own .. ", " or "", event, table.concat(parts, ", "))
end

---@param context xperf.ColumnContext
---@param postponed xperf.Postponed
---@param event string
---@return xperf.DiffTable
function comparison.table(context, postponed, event)
  local sides, paired = context.sides, pairing.of(context.sides, context.model, postponed.ids_by_key)
  local threshold, pair_at = methods.threshold(paired.count), pair_reader(sides, paired)
  context.pair_at, context.pair_of = pair_at, function(row) return pair_at(row[PAIR]) end
  local tbl = sheet.table({
    name = context.model.name, title = title_of(context, event), sides = sides, pair_of = context.pair_of,
    columns = columns.of(context),
  })
  local ranked = ranked_pairs(context, paired, postponed, threshold)
  local numbers = nested(ranked, paired, postponed.limit)
  tbl.sheet = rows_of(context, tbl.columns, numbers, #numbers, threshold)
  -- People see a cost of 0, and need the room for names.
  if context.method.shows == "cost" and context.options.format == "text" then tbl.sheet:put("reason", {}) end
  if postponed.totals then
    total_sides(sides, paired, ranked)
    tbl.totals = rows_of(context, tbl.columns, {}, 1, methods.threshold(1)):row(1)
  end
  return tbl
end

return comparison
