---The paired rows of one section, filtered, ranked and totalled for each event.
local exact = require("xperf.core.exact")
local lists = require("xperf.lists")
local measures = require("xperf.report.measures")
local methods = require("xperf.diff.methods")
local order = require("xperf.table.order")
local pairing = require("xperf.diff.pairing")
local rows = require("xperf.report.rows")
local sheet = require("xperf.table.sheet")

local comparison = {}

-- The spaces keep these apart from any name in a formula.
local COST, SAMPLES, PAIR, PART = "diff cost", "diff samples", "diff pair", sheet.PART
local WITHIN_NOISE = { noise = true, same = true }

---What a section leaves until its rows are paired: a row that one recording drops would look new in another.
---@class xperf.Postponed
---@field filter? fun(row: table): any
---@field limit? integer
---@field totals? boolean
---@field orderings xperf.Ordering[] By keys, if that is the layout's order.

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
  local postponed = { filter = section.filter, limit = spec.limit, totals = spec.totals, orderings = by_keys }
  section.filter, section.orderings, spec.limit, spec.totals = nil, {}, nil, nil
  for name, measure in pairs({ [COST] = section.children and "children_period" or "period", [SAMPLES] = "samples" }) do
    table.insert(section.columns, { name = name, measure = measures.find(measure), internal = true })
  end
  return postponed
end

---@param sides xperf.DiffSide[]
---@param paired xperf.Pairing
---@return fun(number: integer): xperf.Pair # Minus a table's number gives its totals. It holds until the next call.
local function pair_reader(sides, paired)
  local pair, readers, thresholds = { first = 1 }, {}, {}
  for file, side in ipairs(sides) do readers[file] = side.family and side.family.sheet:reader() end
  for number = 1, paired.count do thresholds[paired.parts[number]] = (thresholds[paired.parts[number]] or 0) + 1 end
  for part, count in pairs(thresholds) do thresholds[part] = methods.threshold(count) end
  local count = #sides
  return function(number)
    local part = paired.parts[number] or -number
    pair.part, pair.threshold = part, number > 0 and thresholds[part] or methods.threshold(1)
    for file = count, 1, -1 do
      local position, side = paired.positions[file][number], sides[file]
      pair[file] = position and readers[file](position)
        or number < 0 and side.parts[part] > 0 and side.family.totals:row(side.parts[part]) or nil
      if pair[file] then pair.first = file end
    end
    return pair
  end
end

---@param sides xperf.DiffSide[]
---@return fun(pair: xperf.Pair): xperf.Amount[] # They hold until the next call.
local function amount_reader(sides)
  local amounts = {}
  local count = #sides
  for file in ipairs(sides) do amounts[file] = {} end
  return function(pair)
    for file = 1, count do
      local side, row, amount = sides[file], pair[file], amounts[file]
      local tally = side.tallies[pair.part]
      local cost, samples = row and exact.approximate(row[COST]) or 0, row and row[SAMPLES] or 0
      -- Samples fall like a Poisson process. Where none fell, one easily might have.
      local is_own = samples > 0 and not side.family.grouping.section.children
      local step = is_own and cost / samples or tally.period / math.max(tally.samples, 1)
      amount.cost, amount.samples, amount.present, amount.total = cost, samples, row ~= nil, tally.period
      amount.share, amount.variance = tally.period > 0 and 100 * cost / tally.period or 0, math.max(cost, step) * step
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
  for file = 1, #amounts do
    if amounts[file].present then
      count, largest = count + 1, math.max(largest, amounts[file].share)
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
---@param pair_at fun(number: integer): xperf.Pair
---@param postponed xperf.Postponed
---@return xperf.Sheet
local function ranked_pairs(context, paired, pair_at, postponed)
  local made, amounts_of = sheet.new(paired.count, #context.sides[1].parts), amount_reader(context.sides)
  local wanted, parts, tiers, ranks, ties = made:blank(), made:blank(), made:blank(), made:blank(), made:blank()
  local kept, orderings = 0, {}
  for number = 1, paired.count do
    local pair = pair_at(number)
    local amounts = amounts_of(pair)
    if is_wanted(pair, amounts, postponed, context.options) then
      kept = kept + 1
      wanted[kept], parts[kept] = number, pair.part
      tiers[kept], ranks[kept], ties[kept] = standing(amounts, context, pair.threshold)
    end
  end
  made.count, made.columns = kept, { [PAIR] = wanted, [PART] = parts }
  for i, ordering in ipairs(postponed.orderings) do
    orderings[i] = { descending = ordering.descending, of = function(row)
      local pair = pair_at(row[PAIR])
      return pair[pair.first][ordering.name]
    end }
  end
  lists.append(orderings,
    { { values = tiers }, { values = ranks, descending = true }, { values = ties, descending = true } })
  for _, name_of in ipairs(paired.names) do
    orderings[#orderings + 1] = { of = function(row) return name_of(row[PAIR]) end }
  end
  return made:sorted(orderings)
end

---Puts each pair of a hierarchy under its parent, and applies the limit to each list of siblings.
---@param ranked xperf.Sheet
---@param paired xperf.Pairing
---@param limit? integer
---@return xperf.Sheet
local function nested(ranked, paired, limit)
  if not paired.parents then return ranked:sorted({}, limit) end
  local position_of, parents, numbers = {}, {}, ranked.columns[PAIR]
  for position, number in ipairs(numbers) do position_of[number] = position end
  for position, number in ipairs(numbers) do
    local parent = paired.parents[number]
    parents[position] = parent == 0 and -paired.parts[number] or position_of[parent] or false
  end
  return ranked:picked(order.nested(parents, ranked.parts, limit))
end

---@param context xperf.ColumnContext
---@param shown xperf.DiffColumn[]
---@param made xperf.Sheet Of pairs.
local function fill(context, shown, made)
  local amounts_of, row_at, values, reasons = amount_reader(context.sides), made:reader(), {}, {}
  local count = #shown
  for index in ipairs(shown) do values[index] = made:blank() end
  for i = 1, made.count do
    local pair = context.pair_of(row_at(i))
    local amounts = amounts_of(pair)
    for index = 1, count do
      local column = shown[index]
      local value = column.of(pair, amounts)
      values[index][i] = value
      if value == nil and column.file and not reasons[i] then
        reasons[i] = reason_of(context.sides, column, pair, amounts)
      end
    end
  end
  for index, column in ipairs(shown) do made:put(column.name, values[index]) end
  made:put("reason", reasons)
end

---Gives each recording's tables the totals of their rows among the pairs.
---@param sides xperf.DiffSide[]
---@param paired xperf.Pairing
---@param numbers integer[]
local function total_sides(sides, paired, numbers)
  for file, side in ipairs(sides) do
    local family, positions = side.family, {}
    if family then
      local groupings = family.sheet.columns.grouping
      for _, number in ipairs(numbers) do
        local position = paired.positions[file][number]
        if position and (not groupings or groupings[position] == family.grouping) then
          positions[#positions + 1] = position
        end
      end
      -- The recordings may list their events in other orders.
      family.totals = rows.totals(family, family.sheet:picked(positions):sorted({ { name = PART } }))
    end
  end
end

---@param context xperf.ColumnContext It gets its `pair_of`.
---@param shown xperf.DiffColumn[]
---@param postponed xperf.Postponed
---@return xperf.Sheet rows With a part for each table.
---@return xperf.Sheet? totals A row for each.
function comparison.compute(context, shown, postponed)
  local paired = pairing.of(context.sides, context.model)
  local pair_at = pair_reader(context.sides, paired)
  function context.pair_of(row) return pair_at(row[PAIR]) end
  local ranked = ranked_pairs(context, paired, pair_at, postponed)
  local made = nested(ranked, paired, postponed.limit)
  fill(context, shown, made)
  -- People see a cost of 0, and need the room for names.
  if context.method.shows == "cost" and context.options.format == "text" then made:put("reason", {}) end
  if not postponed.totals then return made end
  total_sides(context.sides, paired, ranked.columns[PAIR])
  local totals = sheet.new(made.parts)
  totals:fill(PAIR, function(part) return -part end)
  fill(context, shown, totals)
  return made, totals
end

return comparison
