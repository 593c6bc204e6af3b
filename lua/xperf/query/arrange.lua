---The last steps from rows to tables, which reports and comparisons share: order, nesting, limits, what people see of
---keys, and a table for each event.
local dictionary = require("xperf.core.dictionary")
local hist = require("xperf.core.hist")
local is_vague_symbol = require("xperf.samples.names").is_vague
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local rows = require("xperf.query.rows")
local tables = require("xperf.table")
local types = require("xperf.samples.types")
local vector = require("xperf.core.vector")

local arrange = {}

local TABLE = rows.TABLE

---@param made xperf.Table
---@param keeps fun(position: integer): any
---@return xperf.Table
function arrange.filtered(made, keeps)
  local positions, count = vector.positions(made.count), 0
  for position = 1, made.count do
    if keeps(position) then positions[count], count = position, count + 1 end
  end
  return count == made.count and made or made:pick(positions, count)
end

---@param section xperf.Section
---@param made xperf.Table
---@return fun(position: integer): boolean # Whether a row has all the section's keys.
function arrange.leaf_test(section, made)
  local last = section.keys[1] and made:vector(rows.key_column(#section.keys))
  return function(position) return not last or last:has_value(position) end
end

---@param section xperf.Section
---@param made xperf.Table
---@return any parents For each row, from 1: its parent's position; for a row at the top, its table's number after the
---  last position; or 0 if its parent was filtered out.
local function parents_of(section, made)
  local key_count, count = #section.keys, made.count
  local numbers, depths, of_table = {}, made:vector("depth").numbers, made:vector(TABLE).ids
  for index = 1, key_count do numbers[index] = made:vector(rows.key_column(index)).ids end
  local found, position_of = hist.new(key_count), {}
  local function find(row, depth)
    found.keys[0] = of_table[row]
    for index = 1, key_count - 1 do found.keys[index] = index <= depth and numbers[index][row] or 0 end
    return found:find()
  end
  for row = 0, count - 1 do
    if depths[row] < key_count then position_of[find(row, depths[row])] = row + 1 end
  end
  local parents = hist.numbers(count + 1)
  for row = 0, count - 1 do
    parents[row + 1] = depths[row] == 1 and count + of_table[row] or position_of[find(row, depths[row] - 1)] or 0
  end
  return parents
end

---Puts each row under its parent. Siblings keep their order, and the limit is of each list of them.
---@param section xperf.Section
---@param made xperf.Table
---@param table_count integer
---@return xperf.Table
local function nested(section, made, table_count)
  local parents = parents_of(section, made)
  local first_under, next_of = hist.numbers(made.count + table_count + 1), hist.numbers(made.count + 1)
  for position = made.count, 1, -1 do
    local parent = parents[position]
    if parent ~= 0 then first_under[parent], next_of[position] = position, first_under[parent] end
  end
  local positions, count = vector.positions(made.count), 0
  local function descend(position)
    local left = section.spec.limit or math.huge
    while position ~= 0 and left > 0 do
      positions[count], count, left = position, count + 1, left - 1
      if first_under[position] ~= 0 then descend(first_under[position]) end
      position = next_of[position]
    end
  end
  for number = 1, table_count do descend(first_under[made.count + number]) end
  return made:pick(positions, count)
end

---Sorts, nests and limits the rows of each table.
---@param section xperf.Section
---@param made xperf.Table
---@param orderings any[] As a table's `sort` takes them.
---@param table_count integer
---@return xperf.Table
function arrange.ordered(section, made, orderings, table_count)
  local per_table = table_count > 1 and not rows.spans_events(section) and TABLE or nil
  if not per_table and not section:is_nested() then return made:first(orderings, section.spec.limit) end
  local sorted = made:sort(lists.append({ per_table }, orderings))
  if section:is_nested() then return nested(section, sorted, table_count) end
  return section.spec.limit and sorted:limit(section.spec.limit, per_table) or sorted
end

-- What people see --------------------------------------------------------------------------------------------------

---Another label for each value of a key, which is worked out only if a format shows it.
---@param numbers xperf.Vector
---@param text_of fun(number: integer): string?
---@return xperf.Vector
local function relabelled(numbers, text_of)
  local texts = dictionary.lazy({ count = numbers.dictionary.count, value_at = text_of })
  return vector.ids(numbers.count, texts, numbers.ids)
end

---Marks kernel and user code, and where no column names the object, says whose unnamed code or namesake a row is.
---@param values xperf.KeyValues
---@param numbers xperf.Vector
---@param column xperf.Column It gets its `lead` and `shown_as`.
---@param names_object boolean
---@return xperf.ColumnEntry[] # The internal columns that those name.
local function code_marks(values, numbers, column, names_object)
  local code_of = values.key.type.code --[[@as function]]
  column.lead = " mark " .. column.name
  local entries = { { { name = column.lead, internal = true }, relabelled(numbers, function(number)
    local code = code_of(values:copy(number))
    return code and types.mode_mark(code) or ""
  end) } }
  if names_object then return entries end
  column.shown_as = { " in object " .. column.name }
  entries[2] = { { name = column.shown_as[1], internal = true }, relabelled(numbers, function(number)
    local code = code_of(values:copy(number))
    local is_vague = code and (getmetatable(code) == "sym" and is_vague_symbol(code) or values:shares_label(number))
    return is_vague and numbers.dictionary:label(number) .. " in " .. code.dso.name or nil
  end) }
  return entries
end

---For people the keys of a hierarchy share one indented column.
---@param made xperf.Table
---@param columns xperf.BoundColumn[] Those of keys get hidden.
---@param indent string For each level.
---@return xperf.ColumnEntry[]
local function nested_keys(made, columns, indent)
  local names, titles, indents = {}, {}, {}
  for _, column in ipairs(columns) do
    if column.key then names[column.key], titles[column.key], column.hidden = column.name, column.title, true end
  end
  local deepest_first = {}
  for depth = 1, #names do deepest_first[depth], indents[depth] = names[#names + 1 - depth], indent:rep(depth - 1) end
  local depths, levels = made:vector("depth"), vector.ids(made.count, dictionary.of(indents))
  for row = 0, made.count - 1 do levels.ids[row] = depths.numbers[row] end
  local column = {
    name = "depth", title = table.concat(titles, " / "), format = "text", lead = " indent", shown_as = deepest_first,
  }
  return { { column, depths }, { { name = column.lead, internal = true }, levels } }
end

---Gives ordered rows their columns, as formats get them.
---@param numbering xperf.Numbering
---@param section xperf.Section
---@param made xperf.Table
---@param columns xperf.BoundColumn[] Each has its values in `made`.
---@return xperf.Table
function arrange.described(numbering, section, made, columns)
  local like_perf = section.options.like_perf -- its rows have no more than marks in front of their names
  local names_object, entries, more, is_listed = like_perf, {}, {}, {}
  for _, key in ipairs(section.keys) do names_object = names_object or key.source.depends_on == "dso" end
  local shown = {}
  for _, bound in ipairs(columns) do
    if not bound.internal then shown[#shown + 1] = bound.key and maps.copy(bound) or bound end
  end
  for i, column in ipairs(shown) do
    entries[i] = { column, made:vector(column.name) }
    local key = section.keys[column.key]
    if key then column.is_key, column.filter = true, not key.value and key.source.filter or nil end
    if key and numbering.values[key]:holds_code() and not column.render then
      local numbers = made:vector(rows.key_column(column.key))
      lists.append(more, code_marks(numbering.values[key], numbers, column, names_object))
    end
  end
  if section:is_nested() then lists.append(more, nested_keys(made, shown, like_perf and "" or "  ")) end
  for _, entry in ipairs(lists.append(entries, more)) do is_listed[entry[1].name] = true end
  for name, values in pairs(made.vectors) do
    if not is_listed[name] then entries[#entries + 1] = { { name = name, internal = true }, values } end
  end
  return tables.of_vectors(made.count, entries)
end

-- Tables -----------------------------------------------------------------------------------------------------------

---@param columns xperf.BoundColumn[]
---@param totals xperf.Table
---@param position integer
---@return table
local function totals_row(columns, totals, position)
  local row, label = {}, "total"
  for name, values in pairs(totals.vectors) do
    if not name:find("^ ") then row[name] = values:label(position) end
  end
  for _, column in ipairs(columns) do
    if column.key then row[column.name], label = label, "" end
  end
  return row
end

---@param section xperf.Section
---@param set xperf.EventSet
---@param is_alone boolean It is the section's only table.
---@return string
local function name_of(section, set, is_alone)
  local own, names = section.spec.name or section.spec.title, {}
  for i = 1, set.across and 1 or #set do names[i] = set[i].name end
  local listed = table.concat(names, ",")
  return own and (is_alone and own or own .. ": " .. listed) or listed
end

---A table for each set of events, with its name and totals. One whose rows were all filtered out is empty.
---@param section xperf.Section
---@param made xperf.Table From `described`.
---@param sets xperf.EventSet[]
---@param totals? xperf.Table With a row for each set.
---@param is_all boolean The section has no other tables.
---@return xperf.Table[]
function arrange.split(section, made, sets, totals, is_all)
  local list = { made }
  if rows.spans_events(section) then
    made.name = section.spec.name or section.spec.title or "events"
    return list
  end
  if sets[2] then
    list = {}
    for _, part in ipairs(made:split(TABLE)) do list[part:vector(TABLE).ids[0]] = part end
  end
  for number, set in ipairs(sets) do
    list[number] = list[number] or made:pick({})
    list[number].name = name_of(section, set, is_all and not sets[2])
    list[number].totals = totals and totals_row(made.columns, totals, number)
  end
  return list
end

return arrange
