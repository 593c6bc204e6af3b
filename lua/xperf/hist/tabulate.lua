---Turns a hist's rows into a table.
local order = require("xperf.table.order")

local tabulate = {}

local RANK = " rank" -- not a name that a column would have
local STATISTICS = { "sum", "mean", "min", "p50", "p90", "p99", "max" }

---@param source xperf.Hist
---@param rows table[]
---@param options {order_by: string?, limit: integer?}
---@return table[]
function tabulate.ordered(source, rows, options)
  local first = order.parse(options.order_by or "-" .. (source.fields[1] and source.fields[1].name or "count"))
  local known, orderings = { count = true }, { { name = RANK, descending = first.descending } }
  for i, name in ipairs(source.keys) do known[name], orderings[i + 1] = true, { name = name } end
  for _, field in ipairs(source.fields) do known[field.name] = true end
  if not known[first.name] then error(require("xperf.suggest").unknown("column", first.name, known), 0) end
  for _, row in ipairs(rows) do
    local value = row[first.name]
    row[RANK] = getmetatable(value) == "stats" and value.sum or value
  end
  rows = order.rows(rows, orderings)
  for i = #rows, 1, -1 do
    rows[i][RANK] = nil
    if options.limit and i > options.limit then rows[i] = nil end
  end
  return rows
end

---@param field xperf.HistField
---@param rows table[]
---@param columns xperf.Column[]
local function spread_distribution(field, rows, columns)
  local reader = require("xperf.core.stats").reader
  for _, statistic in ipairs(STATISTICS) do
    local name, read = field.name .. "_" .. statistic, assert(reader(statistic))
    local title = statistic == STATISTICS[1] and (field.title or field.name) .. " " .. statistic or statistic
    columns[#columns + 1] = { name = name, title = title, format = field.format or "number" }
    for _, row in ipairs(rows) do row[name] = read(row[field.name]) end
  end
  local name = field.name .. "_histogram"
  columns[#columns + 1] = { name = name, nested = true }
  for _, row in ipairs(rows) do row[name] = require("xperf.hist.histogram").bins(row[field.name]) end
end

---@param rows table[]
---@param name string
---@return boolean
local function holds_stacks(rows, name)
  return rows[1] ~= nil and getmetatable(rows[1][name]) == "stack"
end

---What a flame graph of the hist is made from.
---@param source xperf.Hist
---@param rows table[]
---@param columns xperf.Column[]
---@return table
local function stack_rows(source, rows, columns)
  local sums = {}
  for _, field in ipairs(source.fields) do
    if field.combine == "sum" or field.combine == "distribution" then sums[#sums + 1] = field end
  end
  sums[#sums + 1] = { name = "count" }
  return { rows = rows, keys = { unpack(columns, 1, #source.keys) }, sums = sums }
end

---@param source xperf.Hist
---@param rows table[]
---@param options xperf.HistPrintOptions
---@return xperf.Table
function tabulate.table(source, rows, options)
  local columns, stacks, distributions, counted = {}, {}, {}, false
  for i, name in ipairs(source.keys) do
    columns[i] = { name = name, format = type(rows[1] and rows[1][name]) == "number" and "id" or "text" }
    if holds_stacks(rows, name) then
      stacks[#stacks + 1] = name
      columns[i].render = function(stack) return stack and stack[1] and stack[1].sym.name end
    end
  end
  for _, field in ipairs(source.fields) do counted = counted or field.combine == "count" or field.name == "count" end
  if not counted then columns[#columns + 1] = { name = "count", format = "count" } end
  for _, field in ipairs(source.fields) do
    if field.combine == "distribution" then
      spread_distribution(field, rows, columns)
      if options.histograms ~= false then distributions[#distributions + 1] = field end
    else
      columns[#columns + 1] = { name = field.name, title = field.title, format = field.format or "number" }
    end
  end

  local function detail(row, output)
    local inert = require("xperf.core.text").inert
    for _, name in ipairs(stacks) do
      for _, frame in ipairs(row[name] or {}) do
        output:write(("    %s (%s)\n"):format(inert(frame.sym.name), inert(frame.dso.name)))
      end
    end
    for _, field in ipairs(distributions) do
      if #distributions > 1 then output:write("    " .. inert(field.title or field.name) .. "\n") end
      require("xperf.hist.histogram").write(row[field.name .. "_histogram"], field.format, output)
    end
    output:write("\n")
  end
  local name = options.name or source.name or source.fields[1] and source.fields[1].name or "count"
  return {
    name = name, title = options.title or source.title, columns = columns, rows = rows,
    detail = #stacks + #distributions > 0 and detail or nil,
    stack_rows = stacks[1] and stack_rows(source, options.limit and source:rows() or rows, columns),
  }
end

return tabulate
