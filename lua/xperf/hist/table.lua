---A hist's rows as a column table.
local histogram = require("xperf.hist.histogram")
local keys = require("xperf.hist.keys")
local lists = require("xperf.lists")
local reading = require("xperf.table.reading")
local stats = require("xperf.core.stats")
local tables = require("xperf.table")
local text = require("xperf.core.text")
local vector = require("xperf.core.vector")

local hist_table = {}

---@class xperf.Table
---@field profile? fun(self: xperf.Table, style: xperf.StackStyle): xperf.Profile Internal. If some key is a stack.

local STATISTICS = { "sum", "mean", "min", "p50", "p90", "p99", "max" }
local ADDED = " added" -- how often each row was added to, since a field may have taken the name `count`

---@param source xperf.Hist
---@param name string
---@return boolean
local function has_name(source, name)
  for _, field in ipairs(source.fields) do
    if field.name == name then return true end
  end
  return lists.set(source.keys)[name] or false
end

---The keys, the count and each field, with one row for each thing.
---@param source xperf.Hist
---@return xperf.Table
local function counted(source)
  local cells, entries, any_merged = source.cells:flushed(), {}, false
  for i, name in ipairs(source.keys) do
    local values, merged = keys.merged(vector.of_hist_key(cells, i - 1, source.dictionary))
    local format = values.count > 0 and type(values:value(1)) == "number" and "id" or "text"
    entries[i], any_merged = { { name = name, format = format }, values }, any_merged or merged
  end
  table.insert(entries, { { name = ADDED, format = "count", combine = "sum" }, vector.of_hist_field(cells, 0) })
  for _, field in ipairs(source.fields) do
    local combine = (field.combine == "mean" or field.combine == "count") and "sum" or field.combine
    local column = { name = field.name, title = field.title, format = field.format or "number", combine = combine }
    table.insert(entries, { column, vector.of_hist_field(cells, field.cell) })
  end
  local made = tables.of_vectors(cells:count(), entries)
  if any_merged then made = made:group(source.keys) end
  for _, field in ipairs(source.fields) do
    if field.combine == "mean" then
      local sums, counts, means = made:vector(field.name), made:vector(ADDED), vector.numbers(made.count)
      for i = 0, made.count - 1 do means.numbers[i] = sums.numbers[i] / counts.numbers[i] end
      made = made:add({ name = field.name, title = field.title, format = field.format or "number", vector = means })
    end
  end
  return has_name(source, "count") and made or made:add({ name = "count", from = ADDED })
end

---@param source xperf.Hist
---@param made xperf.Table
---@param options xperf.HistOptions
---@return xperf.Table
local function ordered(source, made, options)
  local orders = { options.order_by or "-" .. (source.fields[1] and source.fields[1].name or "count") } ---@type any
  for i, name in ipairs(source.keys) do orders[i + 1] = "+" .. name end
  return made:first(orders, options.limit)
end

---@param source xperf.Hist
---@param options xperf.HistOptions
---@return table[]
function hist_table.rows(source, options)
  return reading.rows_of_objects(ordered(source, counted(source), options))
end

---Adds a column for each statistic of a distribution, and one for its histogram.
---@param made xperf.Table
---@param field xperf.HistField
---@param shown string[] Gets their names.
---@return xperf.Table
local function with_statistics(made, field, shown)
  local distributions = made:vector(field.name)
  for i, statistic in ipairs(STATISTICS) do
    local name = field.name .. "_" .. statistic
    local is_repeatable = statistic == "sum" or statistic == "min" or statistic == "max"
    made = made:add({
      name = name, title = i == 1 and (field.title or field.name) .. " " .. statistic or statistic,
      format = field.format or "number", combine = is_repeatable and statistic or nil,
      vector = distributions:map(assert(stats.reader(statistic))),
    })
    shown[#shown + 1] = name
  end
  local bins = vector.lazy(made.count, function(position) return histogram.bins(distributions:value(position)) end)
  shown[#shown + 1] = field.name .. "_histogram"
  return made:add({ name = shown[#shown], nested = true, vector = bins })
end

---@param stacks string[] The keys that are stacks.
---@param distributions xperf.HistField[]
---@return fun(row: table, out: xperf.Output)
local function detail_writer(stacks, distributions)
  return function(row, out)
    for _, name in ipairs(stacks) do
      local stack = row.keys[name]
      if stacks[2] then out:write("  ", text.inert(name), ":\n") end
      for _, frame in ipairs(getmetatable(stack) == "stack" and stack or {}) do
        out:write(("    %s (%s)\n"):format(text.inert(frame.sym.name), text.inert(frame.dso.name)))
      end
    end
    for _, field in ipairs(distributions) do
      if #distributions > 1 then out:write("    " .. text.inert(field.title or field.name) .. "\n") end
      histogram.write(row[field.name .. "_histogram"], field.format, out)
    end
    out:write("\n")
  end
end

---What a flame graph of the hist is made from.
---@param source xperf.Hist
---@param all xperf.Table Before any limit.
---@return xperf.StackRows
local function stack_rows(source, all)
  local sums = {}
  for _, field in ipairs(source.fields) do
    if field.combine == "sum" or field.combine == "distribution" then sums[#sums + 1] = field end
  end
  sums[#sums + 1] = { name = "count" }
  return { rows = reading.rows_of_objects(all), keys = { unpack(all.columns, 1, #source.keys) }, sums = sums }
end

---@param values xperf.Vector
---@return boolean
local function holds_stacks(values)
  for id = 1, values.ids and values.dictionary.count or 0 do
    if getmetatable(values.dictionary.value_at(id)) == "stack" then return true end
  end
  return false
end

---@param stack any
---@return string?
local function leaf_name(stack)
  return getmetatable(stack) == "stack" and stack[1] and stack[1].sym.name or nil
end

---@param source xperf.Hist
---@param options xperf.HistOptions
---@return xperf.Table
function hist_table.of(source, options)
  local all, order_by = counted(source), options.order_by
  local made = ordered(source, all, options)
  local shown, stacks, distributions, has_count = {}, {}, {}, has_name(source, "count")
  for i, name in ipairs(source.keys) do
    shown[i] = name
    if holds_stacks(made:vector(name)) then
      -- People see the leaf in the row, and the whole stack under it.
      made = made:add({ name = " leaf of " .. name, from = name, map = leaf_name })
      shown[i], stacks[#stacks + 1] = { name = name, shown_as = { " leaf of " .. name } }, name
    end
  end
  for _, field in ipairs(source.fields) do has_count = has_count or field.combine == "count" end
  if not has_count then shown[#shown + 1] = "count" end
  for _, field in ipairs(source.fields) do
    if field.combine == "distribution" then
      made = with_statistics(made, field, shown)
      if options.histograms ~= false then distributions[#distributions + 1] = field end
    else
      shown[#shown + 1] = field.name
    end
  end
  made = made:select(shown)
  made.name = options.name or source.name or source.fields[1] and source.fields[1].name or "count"
  made.title = options.title or source.title
  made.detail = #stacks + #distributions > 0 and detail_writer(stacks, distributions) or nil
  made.profile = stacks[1] and function(printed, style)
    local profile_of = require("xperf.export.hist_profile") -- only the formats that hold stacks need it
    local rows = stack_rows(source, ordered(source, all, { order_by = order_by }))
    return profile_of(rows, style, printed.title or printed.name, reading.rows_of_objects(printed))
  end
  return made
end

return hist_table
