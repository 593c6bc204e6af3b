---Makes the columns of a table from the rows of others: grouped, joined, or one after another.
local columns = require("xperf.table.columns")
local compute = require("xperf.table.compute")
local grouping = require("xperf.core.grouping")
local guard = require("xperf.module.guard")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local reading = require("xperf.table.reading")
local stats = require("xperf.core.stats")
local vector = require("xperf.core.vector")

local combine = {}

---How the values of a group become one. A statistic such as `p99`, `median` or `stddev` is one too.
---@alias xperf.Combining "sum"|"min"|"max"|"mean"|"count"|"distinct"|"distribution"|"first"|string

---A column for `group`.
---@class xperf.GroupMeasure: xperf.Column
---@field from? string The column that it is made from; by default the one of its name.

---@class xperf.JoinOptions
---@field on string|string[] The columns that have to agree.
---@field keep? "left"|"both"|"all" Every row of this table (the default), only those that match, or those of either.
---@field suffix? string Goes after the name of a column of the other table, if this one has that name. By default
---  `_other`.

---@alias xperf.ColumnEntry {[1]: xperf.Column, [2]: xperf.Vector}

local COMBININGS = lists.set({ "sum", "min", "max", "mean", "count", "distinct", "distribution", "first" })
local MEASURE_FIELDS = maps.merge(maps.copy(columns.FIELDS), { from = "string" })
local JOIN_OPTIONS, KEEPS = lists.set({ "on", "keep", "suffix" }), lists.set({ "left", "both", "all" })

---What people see of a column may come from other columns, which a new table need not have.
---@param column xperf.Column
---@return xperf.Column
local function on_its_own(column)
  local own = maps.copy(column)
  own.lead, own.shown_as, own.render, own.internal = nil, nil, nil, nil
  return own
end

---@param tbl xperf.Table
---@param word string
---@return xperf.GroupMeasure
local function parse_measure(tbl, word)
  if tbl:has(word) then return { name = word } end
  if word == "count" then return { name = word, combine = "count" } end
  for dot in word:gmatch("()%.") do
    local from = word:sub(1, dot - 1)
    if tbl:has(from) then return { name = word, from = from, combine = word:sub(dot + 1) } end
  end
  return { name = word }
end

---@param tbl xperf.Table
---@param is_key table<string, boolean>
---@return string[]
local function default_measures(tbl, is_key)
  local names = {}
  for _, column in ipairs(tbl.columns) do
    if column.combine and not is_key[column.name] then names[#names + 1] = column.name end
  end
  return names[1] and names or { "count" }
end

---@param tbl xperf.Table
---@param groups xperf.RowGroups
---@param from string
---@param how string
---@return xperf.Vector
local function combined(tbl, groups, from, how)
  local values = tbl:vector(from)
  if how == "count" then return groups:count_rows(values) end
  if how == "distinct" or how == "first" then return groups[how](groups, values) end
  local is_distribution = values.dictionary and values.dictionary.type == vector.DISTRIBUTION
  if not is_distribution then values = compute.numbers_of(tbl, from) end
  if how == "distribution" or COMBININGS[how] and not is_distribution then return groups[how](groups, values) end
  local statistic = stats.reader(how)
    or guard.unknown("way to combine", how, lists.append(maps.sorted_keys(COMBININGS), { "median", "p99", "stddev" }))
  return groups:distribution(values):map(statistic)
end

---@param tbl xperf.Table
---@param groups xperf.RowGroups
---@param measure xperf.GroupMeasure
---@return xperf.ColumnEntry
local function measure_entry(tbl, groups, measure)
  local counting = { name = measure.name, format = "count", combine = "sum" }
  if measure.combine == "count" and not measure.from then
    return { maps.merge(maps.merge(counting, measure), { combine = "sum" }), groups:count_rows() }
  end
  local source = tbl:column(measure.from or measure.name)
  local how = measure.combine or source.combine or "sum"
  local column = (how == "count" or how == "distinct") and counting or on_its_own(source) --[[@as table]]
  if measure.name ~= source.name then column.title = nil end
  if column.format == "count" and how == "mean" then column.format = "number" end
  maps.merge(column, measure)
  -- A mean of means, or a sum of distinct counts, would be wrong.
  local is_repeatable = how == "sum" or how == "min" or how == "max" or how == "distribution"
  column.from, column.combine = nil, how == "count" and "sum" or is_repeatable and how or nil
  return { column, combined(tbl, groups, source.name, how) }
end

---@param tbl xperf.Table
---@param groups xperf.RowGroups
---@param keys string|string[]
---@param measures? string|(string|xperf.GroupMeasure)[]
---@return xperf.ColumnEntry[]
function combine.group(tbl, groups, keys, measures)
  local entries, names = {}, columns.names(keys)
  for i, name in ipairs(names) do entries[i] = { on_its_own(tbl:column(name)), groups:first(tbl:vector(name)) } end
  for _, measure in ipairs(measures and columns.names(measures) or default_measures(tbl, lists.set(names))) do
    columns.check(measure, MEASURE_FIELDS)
    local described = type(measure) == "string" and parse_measure(tbl, measure) or measure
    entries[#entries + 1] = measure_entry(tbl, groups, described --[[@as xperf.GroupMeasure]])
  end
  return entries
end

---@param count integer
---@return xperf.Vector
local function missing_values(count)
  return vector.of_values({}, count)
end

---@param left xperf.Table
---@param right xperf.Table
---@param name string
---@return xperf.Vector
local function one_after_the_other(left, right, name)
  return vector.concat({
    left.vectors[name] or missing_values(left.count), right.vectors[name] or missing_values(right.count),
  })
end

---@param left xperf.Table
---@param right xperf.Table
---@param options xperf.JoinOptions
---@return integer count
---@return xperf.ColumnEntry[]
function combine.join(left, right, options)
  guard.keys(options or {}, JOIN_OPTIONS, "option of join")
  if not (options and options.on) then error('join needs the columns that have to agree, as in { on = "sym" }', 0) end
  if options.keep and not KEEPS[options.keep] then guard.unknown("value of keep", options.keep, KEEPS) end
  local keys, shared = {}, {}
  for i, name in ipairs(columns.names(options.on)) do
    keys[i] = vector.concat({ left:vector(name), right:vector(name) })
    shared[name] = keys[i]
  end
  local from_left, from_right, count =
    grouping.new(keys, left.count + right.count):join(left.count, options.keep or "left")

  -- A key, and a reason, come from whichever side has one.
  local function from_either(both)
    local positions = vector.positions(count)
    for i = 0, count - 1 do
      local is_on_left = from_left[i] ~= 0 and (from_right[i] == 0 or both:has_value(from_left[i]))
      positions[i] = is_on_left and from_left[i] or left.count + from_right[i]
    end
    return both:pick(positions, count)
  end

  local entries = {}
  for _, column in ipairs(left.all_columns) do
    local values = shared[column.name] and from_either(shared[column.name])
      or column.name ~= "reason" and left.vectors[column.name]:pick(from_left, count)
    if values then entries[#entries + 1] = { column, values } end
  end
  for _, column in ipairs(right.all_columns) do
    if not shared[column.name] and column.name ~= "reason" and column ~= reading.GIVEN then
      local own = on_its_own(column)
      own.internal = column.internal
      if left.vectors[column.name] then own.name, own.title = column.name .. (options.suffix or "_other"), nil end
      entries[#entries + 1] = { own, right.vectors[column.name]:pick(from_right, count) }
    end
  end
  if left:has("reason") or right:has("reason") then
    entries[#entries + 1] = { columns.REASON, from_either(one_after_the_other(left, right, "reason")) }
  end
  return count, entries
end

---@param list xperf.Table[]
---@return integer count
---@return xperf.ColumnEntry[]
function combine.concat(list)
  local count, entries, is_listed = 0, {}, {}
  for _, tbl in ipairs(list) do
    count = count + tbl.count
    for _, column in ipairs(tbl.all_columns) do
      if not is_listed[column.name] then entries[#entries + 1], is_listed[column.name] = { column }, true end
    end
  end
  for _, entry in ipairs(entries) do
    local parts = {}
    for i, tbl in ipairs(list) do parts[i] = tbl.vectors[entry[1].name] or missing_values(tbl.count) end
    entry[2] = vector.concat(parts)
  end
  return count, entries
end

return combine
