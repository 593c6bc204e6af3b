---One table of a diff: the paired rows of one section and event, filtered, ranked and totalled.
local cells = require("xperf.table.cells")
local columns = require("xperf.diff.columns")
local exact = require("xperf.core.exact")
local lists = require("xperf.lists")
local measures = require("xperf.report.measures")
local methods = require("xperf.diff.methods")
local order = require("xperf.table.order")
local pairing = require("xperf.diff.pairing")
local rows = require("xperf.report.rows")

local comparison = {}

local PAIR = columns.PAIR
-- The spaces keep these apart from any name in a formula.
local COST, SAMPLES, TIER, RANK, TIE, ID = "diff cost", "diff samples", "diff tier", "diff rank", "diff tie", "diff id"
local WITHIN_NOISE = { noise = true, same = true }

---What a section leaves until its rows are paired: a row that one recording drops would look new in another.
---@class xperf.Postponed
---@field filter? fun(row: table): any
---@field limit? integer
---@field totals? boolean
---@field orderings xperf.Ordering[] By keys, if that is the layout's order.

---@class xperf.DiffTable: xperf.Table
---@field columns xperf.DiffColumn[]
---@field sides xperf.DiffSide[]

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

---@param pair xperf.Pair
---@param sides xperf.DiffSide[]
---@return xperf.Amount[]
local function amounts_of(pair, sides)
  local amounts = {}
  for file, side in ipairs(sides) do
    local row = pair[file]
    local cost, samples = row and exact.approximate(row[COST]) or 0, row and row[SAMPLES] or 0
    -- Samples fall like a Poisson process. Where none fell, one easily might have.
    local is_own = samples > 0 and not side.table.grouping.section.children
    local step = is_own and cost / samples or side.period / math.max(side.samples, 1)
    amounts[file] = {
      cost = cost, samples = samples, share = side.period > 0 and 100 * cost / side.period or 0, total = side.period,
      variance = math.max(cost, step) * step, present = row ~= nil,
    }
  end
  return amounts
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

---@param tbl xperf.DiffTable
---@param pair xperf.Pair
---@param amounts xperf.Amount[]
---@param threshold number
---@return table
local function row_of(tbl, pair, amounts, threshold)
  local row = { [PAIR] = pair }
  for _, column in ipairs(tbl.columns) do
    local value = column.of(pair, amounts, threshold)
    row[column.name] = value
    if value == nil and column.file and not row.reason then
      local own = column.source and pair[column.file]
      local lacking = not column.source and amounts[1].cost == 0 and 1 or column.file
      row.reason = own and own.reason or not own and "not in " .. tbl.sides[lacking].name or nil
    end
  end
  return row
end

---Gives a row what it is ordered by.
---@param row table
---@param amounts xperf.Amount[]
---@param context xperf.ColumnContext
---@param threshold number
local function rank(row, amounts, context, threshold)
  local method, file = context.method, context.options.order + 1
  local old, new = amounts[1], amounts[file]
  row[ID], row[TIE], row[TIER], row[RANK] = row[PAIR].id, old.cost + new.cost, 1, old.cost
  if file == 1 then return end
  local result = method.columns[1].of(old, new, threshold)
  row[RANK] = result and method.by_size and math.abs(result) or result
  if method.shows == "cost" then
    row[TIER] = WITHIN_NOISE[methods.verdict(old, new, threshold)] and 2 or 1
  elseif context.options.field_separator and not new.present then
    row[TIER] = 2
  end
end

---Puts each row of a hierarchy under its parent, and applies the limit to each list of siblings.
---@param sorted table[]
---@param limit? integer
---@return table[]
local function nested(sorted, limit)
  local under, list = {}, {}
  for _, row in ipairs(sorted) do
    local parent = row[PAIR].parent
    under[parent] = under[parent] or {}
    table.insert(under[parent], row)
  end
  local function descend(siblings)
    for i = 1, math.min(#siblings, limit or math.huge) do
      local id = siblings[i][PAIR].id
      list[#list + 1] = siblings[i]
      if id ~= "" and under[id] then descend(under[id]) end
    end
  end
  descend(under[""] or {})
  return list
end

---@param tbl xperf.DiffTable
---@param list table[]
---@return table
local function totals_of(tbl, list)
  local pair = { id = "", parent = "" }
  for file, side in ipairs(tbl.sides) do
    local source, own = side.table, {}
    if source then
      for _, row in ipairs(list) do
        local member = row[PAIR][file]
        own[#own + 1] = member and (member.grouping or source.grouping) == source.grouping and member or nil
      end
      source.totals = rows.totals(source.grouping, source.tallies[1], source.grouping.section.columns, own)
      pair[file], pair.first = source.totals, pair.first or file
    end
  end
  return row_of(tbl, pair, amounts_of(pair, tbl.sides), methods.threshold(1))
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
  local sides, list = context.sides, {}
  local tbl = { name = context.model.name, title = title_of(context, event), sides = sides }
  tbl.columns = columns.of(context)
  local paired = pairing.of(sides, #context.model.grouping.keys)
  local threshold = methods.threshold(#paired)
  -- People see a cost of 0, and need the room for names.
  local is_self_evident = context.method.shows == "cost" and context.options.format == "text"
  for _, pair in ipairs(paired) do
    local amounts = amounts_of(pair, sides)
    if is_wanted(pair, amounts, postponed, context.options) then
      list[#list + 1] = row_of(tbl, pair, amounts, threshold)
      rank(list[#list], amounts, context, threshold)
      if is_self_evident then list[#list].reason = nil end
    end
  end
  local orderings = lists.copy(postponed.orderings)
  for _, word in ipairs({ TIER, "-" .. RANK, "-" .. TIE, ID }) do orderings[#orderings + 1] = order.parse(word) end
  tbl.rows = nested(order.rows(list, orderings), postponed.limit)
  tbl.totals = postponed.totals and totals_of(tbl, list) or nil
  return tbl
end

return comparison
