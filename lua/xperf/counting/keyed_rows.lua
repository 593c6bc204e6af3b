---What the tables `counters` and `metrics` share. Each has a row for each scope of a round and each of a fixed list of
---subjects, such as the merged rows, so most of its columns are picked from those of the scopes and the subjects.
local dictionary = require("xperf.core.dictionary")
local lists = require("xperf.lists")
local tables = require("xperf.table")
local vector = require("xperf.core.vector")

---@class xperf.KeyedRows
---@field count integer
---@field most integer
---@field scopes any For each row, the position of its scope.
---@field subjects any Likewise.
---@field vectors table<string, xperf.Vector> The columns that are filled row by row.
local Rows = {}
Rows.__index = Rows

local keyed_rows = {}

local NO_VALUES = dictionary.of({})
local TIME = { name = "time", format = "number", digits = 3 }
local SCOPE, ABOUT = { name = "scope", internal = true }, { name = "about", internal = true }

---The columns depend on the plan alone, so that they stay the same from one interval to the next.
---@class xperf.RowLayout
---@field name string
---@field columns xperf.Column[]
---@field subjects table[]
---@field fixed table<string, xperf.Vector> The columns that have one value for each subject.

---@param objects table[]
---@param field string
---@return xperf.Vector
local function vector_of(objects, field)
  local values = {}
  for i = 1, #objects do values[i] = objects[i][field] end
  return vector.of_values(values, #objects)
end

---@param name string
---@param columns (table|false)[] Those marked `fixed` are fields of the subjects.
---@param subjects table[] Plain descriptions, which formats find in the column `about`.
---@return xperf.RowLayout
function keyed_rows.layout(name, columns, subjects)
  local layout = { name = name, columns = {}, subjects = subjects, fixed = {} }
  for _, column in ipairs(columns) do
    if column then
      table.insert(layout.columns, column)
      if column.fixed then layout.fixed[column.name], column.fixed = vector_of(subjects, column.name), nil end
    end
  end
  return layout
end

---@param most integer Rows.
---@param numbers string[] The columns of numbers to fill.
---@return xperf.KeyedRows
function keyed_rows.new(most, numbers)
  local self = { count = 0, most = most, vectors = {} }
  self.scopes, self.subjects = vector.positions(most), vector.positions(most)
  for _, name in ipairs(numbers) do self.vectors[name] = vector.numbers(most) end
  return setmetatable(self, Rows)
end

---@param scope integer
---@param subject integer
---@return integer index In the vectors' arrays.
function Rows:add(scope, subject)
  local index = self.count
  self.scopes[index], self.subjects[index], self.count = scope, subject, index + 1
  return index
end

---Fills a cell of a column that few rows have a value in.
---@param name string
---@param index integer
---@param value any
function Rows:put(name, index, value)
  self.vectors[name] = self.vectors[name] or vector.ids(self.most, dictionary.new())
  self.vectors[name]:set(index + 1, value)
end

---@param layout xperf.RowLayout
---@param round xperf.Round
---@param with_time? boolean Even if the round is no interval.
---@return xperf.Table
function Rows:table(layout, round, with_time)
  local count, entries = self.count, {}
  if round.time or with_time then
    local times = vector.numbers(count)
    for i = 0, count - 1 do times.numbers[i] = round.time or 0 / 0 end
    entries[1] = { TIME, times }
  end
  round.scope_vectors = round.scope_vectors or {}
  for _, column in ipairs(round.kind.columns) do
    local values = round.scope_vectors[column] or vector_of(round.scopes, column.name)
    round.scope_vectors[column] = values
    table.insert(entries, { column, values:pick(self.scopes, count) })
  end
  local has_each_once, empty = #round.scopes == 1 and count == #layout.subjects, vector.ids(count, NO_VALUES)
  for _, column in ipairs(layout.columns) do
    local values = layout.fixed[column.name]
    if values and not has_each_once then values = values:pick(self.subjects, count) end
    values = values or self.vectors[column.name] or empty
    values.count = count
    table.insert(entries, { column, values })
  end
  local numbered = dictionary.lazy({ count = #round.scopes, value_at = function(position) return position end })
  lists.append(entries, {
    { SCOPE, vector.ids(count, numbered, self.scopes) },
    { ABOUT, vector.ids(count, dictionary.of(layout.subjects), self.subjects) },
  })
  return tables.of_vectors(count, entries, { name = (round.is_total and "total_" or "") .. layout.name })
end

return keyed_rows
