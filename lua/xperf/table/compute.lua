---Works out values from a table's rows: new columns, conditions, and what rows are sorted by.
local columns = require("xperf.table.columns")
local grouping = require("xperf.core.grouping")
local guard = require("xperf.module.guard")
local maps = require("xperf.maps")
local new_table = require("table.new")
local reading = require("xperf.table.reading")
local vector = require("xperf.core.vector")

local compute = {}

---A column for `add`. It takes one of `formula`, `value`, `share_of` and `from`.
---@class xperf.NewColumn: xperf.Column
---@field formula? string In the language of metrics, over other columns. A row where it has no value says why.
---@field value? fun(row: table): any, string? The value; or nil, and the reason. `row.keys.sym` is the object behind
---  the label `row.sym`.
---@field share_of? string Another column, as a percentage of its sum.
---@field per? string|string[] With `share_of`: the sum is of the rows that agree in these columns.
---@field from? string Another column, to copy or to `map`.
---@field map? fun(value: any): any Runs once for each distinct value of `from`, and gets the object behind the label.
---@field vector? xperf.Vector Internal.

local NEW_FIELDS = maps.merge(maps.copy(columns.FIELDS),
  { formula = "string", value = "function", share_of = "string", per = "any", from = "string", map = "function" })

---@param tbl xperf.Table
---@param name string
---@return xperf.Vector # Of numbers.
function compute.numbers_of(tbl, name)
  local values = tbl:vector(name)
  if values.numbers then return values end
  local is_text = false
  local numbers = values:map_ids(function(id)
    local label = values.dictionary:label(id)
    if type(label) == "boolean" then return label and 1 or 0 end
    if type(label) == "number" or type(label) == "cdata" then return label end
    is_text = true
  end)
  if is_text and not numbers:has_values() then error(("the column '%s' holds no numbers"):format(name), 0) end
  return numbers
end

---@param tbl xperf.Table
---@param text string
---@return fun(position: integer): number?, string?
local function formula_over(tbl, text)
  local formula = require("xperf.metric.formula") -- most tables need none, and its parser takes a while to load
  local tree, problem = formula.parse(text)
  if not tree then error(problem, 0) end
  local names, evaluate, vectors, operands = formula.names(tree), formula.compile(tree), {}, {}
  for i, name in ipairs(names) do vectors[i] = compute.numbers_of(tbl, name) end
  return function(position)
    for i = 1, #names do
      local number = vectors[i].numbers[position - 1]
      operands[names[i]] = number == number and number
    end
    return evaluate(operands)
  end
end

---@param tbl xperf.Table
---@param of_row fun(row: table): any, any
---@return fun(position: integer): any, any
local function function_over(tbl, of_row)
  local row_at, located = reading.checked_rows(tbl), guard.located(of_row)
  return function(position) return located(row_at(position)) end
end

---@param tbl xperf.Table
---@param condition string|fun(row: table): any
---@return fun(position: integer): any
function compute.condition(tbl, condition)
  if type(condition) == "function" then return function_over(tbl, condition) end
  if type(condition) ~= "string" then
    error('filter needs a formula such as "samples > 10", or a function of the row', 0)
  end
  local value_at = formula_over(tbl, condition)
  return function(position) return (value_at(position) or 0) ~= 0 end
end

---@param tbl xperf.Table
---@param spec xperf.NewColumn
---@param value_at fun(position: integer): any, any
---@return xperf.Vector values
---@return xperf.Vector? reasons A row keeps its first.
local function evaluate_rows(tbl, spec, value_at)
  local values, reasons, earlier = new_table(tbl.count, 0), {}, tbl.vectors.reason
  for position = 1, tbl.count do
    local value, reason = value_at(position)
    values[position] = value
    if value == nil and type(reason) == "string" then reasons[position] = spec.name .. ": " .. reason end
  end
  values = vector.of_values(values, tbl.count, spec.type)
  if not next(reasons) then return values end
  for position = 1, earlier and tbl.count or 0 do reasons[position] = earlier:label(position) or reasons[position] end
  return values, vector.of_values(reasons, tbl.count)
end

---@param tbl xperf.Table
---@param spec xperf.NewColumn
---@return xperf.Vector
local function shares(tbl, spec)
  local values, keys = compute.numbers_of(tbl, spec.share_of), {}
  for i, name in ipairs(columns.names(spec.per)) do keys[i] = tbl:vector(name) end
  local groups = grouping.new(keys, tbl.count)
  local result = groups:spread(groups:sum(values))
  for i = 0, tbl.count - 1 do
    local number, sum = values.numbers[i], result.numbers[i]
    result.numbers[i] = number == number and sum ~= 0 and 100 * number / sum or 0
  end
  result.exact = nil
  return result
end

---@param spec xperf.NewColumn
local function check_new(spec)
  if type(spec) ~= "table" then error('add needs a column, as in { name = "each", formula = "period / 2" }', 0) end
  if spec.vector then return end
  columns.check(spec, NEW_FIELDS)
  if (spec.formula and 1 or 0) + (spec.value and 1 or 0) + (spec.share_of and 1 or 0) + (spec.from and 1 or 0) ~= 1 then
    error("a new column takes one of 'formula', 'value', 'share_of' and 'from'", 0)
  end
  if spec.map and not spec.from then error("'map' needs 'from', the column whose values it gets", 0) end
  if spec.per and not spec.share_of then error("'per' needs 'share_of'", 0) end
  if spec.name == "keys" then error("'keys' is reserved; rename the column", 0) end
end

---@param tbl xperf.Table
---@param spec xperf.NewColumn
---@return xperf.Column column
---@return xperf.Vector values
---@return xperf.Vector? reasons
function compute.column(tbl, spec)
  check_new(spec)
  local column = maps.copy(spec)
  column.formula, column.value, column.share_of, column.per = nil, nil, nil, nil
  column.from, column.map, column.vector = nil, nil, nil
  if spec.vector then return column, spec.vector end
  if spec.value then return column, evaluate_rows(tbl, spec, function_over(tbl, spec.value)) end
  if spec.map then return column, tbl:vector(spec.from):map(guard.located(assert(spec.map)), spec.type) end
  if spec.from then
    column = maps.merge(maps.copy(tbl:column(spec.from)), column)
    column.title, column.internal = spec.title, spec.internal
    return column, tbl:vector(spec.from)
  end
  column.format = spec.format or spec.share_of and "percent" or "number"
  if spec.share_of then return column, shares(tbl, spec) end
  return column, evaluate_rows(tbl, spec, formula_over(tbl, spec.formula))
end

---@param word string "period", or "-period" for the largest first.
---@return {name: string, descending: boolean}
function compute.parse_order(word)
  return { name = word:match("^[+-]?(.*)"), descending = word:sub(1, 1) == "-" }
end

---@param values xperf.Vector
---@param of_value fun(value: any): any
---@return fun(position: integer): any
local function of_each_value(values, of_value)
  return function(position)
    local value = values:value(position)
    if value == nil then return nil end
    return of_value(value)
  end
end

---@param tbl xperf.Table
---@param orders (string|function|{name: string?, of: function?, descending: boolean?}|xperf.SortStep)[]
---@return xperf.SortStep[]
function compute.sort_steps(tbl, orders)
  local steps, tiebreaks = {}, {}
  for i, order in ipairs(orders) do
    if type(order) == "string" then order = compute.parse_order(order) end
    if type(order) == "function" then order = { of = order } end
    if type(order) ~= "table" or not (order.name or order.of or order.vector or order.value_at) then
      error('sort needs the names of columns, as in sort("-period", "sym")', 0)
    end
    local values = order.name and tbl:vector(order.name) or order.vector --[[@as any]]
    local value_type = values and values.dictionary and values.dictionary.type or {}
    steps[i] = {
      vector = value_type.rank and values:map(value_type.rank) or values, descending = order.descending,
      value_at = order.of and function_over(tbl, order.of) or order.value_at,
    }
    if value_type.tiebreak then table.insert(tiebreaks, { value_at = of_each_value(values, value_type.tiebreak) }) end
  end
  return table.move(tiebreaks, 1, #tiebreaks, #steps + 1, steps)
end

return compute
