---Turns a hist's rows into a table.
local order = require("xperf.table.order")

local tabulate = {}

local RANK = " rank" -- not a name that a column would have
local STATISTICS = { "sum", "mean", "min", "p50", "p90", "p99", "max" }

---@param source xperf.Hist
---@param made xperf.Sheet
---@param options {order_by: string?, limit: integer?}
---@return xperf.Sheet
function tabulate.ordered(source, made, options)
  local first = order.parse(options.order_by or "-" .. (source.fields[1] and source.fields[1].name or "count"))
  local known, orderings = { count = true }, { { name = RANK, descending = first.descending } }
  for i, name in ipairs(source.keys) do known[name], orderings[i + 1] = true, { name = name } end
  for _, field in ipairs(source.fields) do known[field.name] = true end
  if not known[first.name] then error(require("xperf.suggest").unknown("column", first.name, known), 0) end
  local firsts = made.columns[first.name]
  made:fill(RANK, function(i) return getmetatable(firsts[i]) == "stats" and firsts[i].sum or firsts[i] end)
  made = made:sorted(orderings, options.limit)
  made.columns[RANK] = nil
  return made
end

---@param field xperf.HistField
---@param made xperf.Sheet
---@param columns xperf.Column[]
local function spread_distribution(field, made, columns)
  local reader, stats = require("xperf.core.stats").reader, made.columns[field.name]
  for _, statistic in ipairs(STATISTICS) do
    local name, read = field.name .. "_" .. statistic, assert(reader(statistic))
    local title = statistic == STATISTICS[1] and (field.title or field.name) .. " " .. statistic or statistic
    columns[#columns + 1] = { name = name, title = title, format = field.format or "number" }
    made:fill(name, function(i) return read(stats[i]) end)
  end
  local name = field.name .. "_histogram"
  columns[#columns + 1] = { name = name, nested = true }
  made:fill(name, function(i) return require("xperf.hist.histogram").bins(stats[i]) end)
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
---@param made xperf.Sheet
---@param options xperf.HistPrintOptions
---@return xperf.Table
function tabulate.table(source, made, options)
  local columns, stacks, distributions, counted = {}, {}, {}, false
  for i, name in ipairs(source.keys) do
    local first = made.columns[name][1]
    columns[i] = { name = name, format = type(first) == "number" and "id" or "text" }
    if getmetatable(first) == "stack" then
      stacks[#stacks + 1] = name
      columns[i].render = function(stack) return stack and stack[1] and stack[1].sym.name end
    end
  end
  for _, field in ipairs(source.fields) do counted = counted or field.combine == "count" or field.name == "count" end
  if not counted then columns[#columns + 1] = { name = "count", format = "count" } end
  for _, field in ipairs(source.fields) do
    if field.combine == "distribution" then
      spread_distribution(field, made, columns)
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
  return require("xperf.table.sheet").table({
    name = name, title = options.title or source.title, columns = columns, sheet = made,
    detail = #stacks + #distributions > 0 and detail or nil,
    stack_rows = stacks[1] and stack_rows(source, options.limit and source:rows() or made:list(), columns),
  })
end

return tabulate
