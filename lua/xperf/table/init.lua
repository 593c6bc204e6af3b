---The column table: what a query, a hist and a count all give, and what every format prints.
local columns = require("xperf.table.columns")
local guard = require("xperf.module.guard")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local new_table = require("table.new")
local reading = require("xperf.table.reading")
local vector = require("xperf.core.vector")

-- A plain `stat` only makes and prints its tables, and starts a tenth sooner without these.
local combine = maps.on_first_use(function() return require("xperf.table.combine") end)
local compute = maps.on_first_use(function() return require("xperf.table.compute") end)
local grouping = maps.on_first_use(function() return require("xperf.core.grouping") end)

local tables = {}

local USUAL_FIELDS = 16 -- of a table, with those that a query adds

---Rows with named columns. A table never changes: each method gives a new one, which shares the columns that stay the
---same. Event, recording and scope are ordinary columns.
---@class xperf.Table
---@field name string What programs know it by.
---@field title? string Its heading for people.
---@field columns xperf.Column[] In order.
---@field count integer How many rows it has.
---@field totals? table One more row, which formats print last. `filter`, `group` and `join` drop it.
---@field detail? fun(row: table, out: xperf.Output) Writes lines under a row, in text.
---@field notes? xperf.Note[] Why its numbers may mislead. `xperf.write` prints them.
---@field measured? xperf.Measured[] Where its numbers came from.
---@field hides_reasons? boolean People do not see why values are missing.
---@field all_columns xperf.Column[] Internal. With the internal ones, `reason` among them.
---@field detail_needs? table<function, string> Internal. A `detail` is only for rows with a value in its column.
---@field vectors table<string, xperf.Vector> Internal. By column.
local Table = {}

local metatable = { __index = Table, __metatable = "table of rows" }

function metatable.__tostring(self)
  return ("table '%s' of %d rows"):format(self.name, self.count)
end

---@param value any
---@return boolean
function tables.is(value)
  return getmetatable(value) == metatable.__metatable
end

---@param self table Its other fields.
---@param count integer
---@param all_columns xperf.Column[]
---@param vectors table<string, xperf.Vector>
---@return xperf.Table
local function assemble(self, count, all_columns, vectors)
  if self.all_columns ~= all_columns then
    self.columns = {}
    for _, column in ipairs(all_columns) do
      if not column.internal then table.insert(self.columns, column) end
    end
  end
  self.name, self.count, self.all_columns, self.vectors = self.name or "table", count, all_columns, vectors
  return setmetatable(self, metatable)
end

---For a table whose rows mean something else than those of the tables that it was made from.
---@param sources xperf.Table[]
---@return table
local function heading_of(sources)
  local heading = { name = sources[1].name, title = sources[1].title, notes = {}, measured = {} }
  for _, source in ipairs(sources) do
    lists.append(heading.notes, source.notes)
    lists.append(heading.measured, source.measured)
  end
  return heading
end

---@param count integer
---@param entries {[1]: xperf.Column, [2]: xperf.Vector}[]
---@param fields? table Such as `name` and `title`. It becomes the table.
---@return xperf.Table
function tables.of_vectors(count, entries, fields)
  local all_columns, vectors = {}, {}
  for i, entry in ipairs(entries) do
    local column = entry[1].name == "reason" and columns.REASON or entry[1]
    if vectors[column.name] then error(("there are two columns named '%s'"):format(column.name), 0) end
    all_columns[i], vectors[column.name] = column, entry[2]
  end
  return assemble(fields or {}, count, all_columns, vectors)
end

---A table as plain Lua values.
---@class xperf.TableSpec
---@field columns (string|xperf.Column)[]
---@field rows table[] Each has its values by the columns' names, and a `reason` if one is missing.
---@field name? string
---@field title? string
---@field totals? table
---@field detail? fun(row: table, out: xperf.Output)
---@field notes? xperf.Note[]

---Makes a table from plain rows. Functions of a row can still read the fields that have no column.
---@param spec xperf.TableSpec
---@return xperf.Table
function tables.new(spec)
  local rows, entries, has_reason = spec.rows, {}, false
  local function add(column)
    local values = new_table(#rows, 0)
    for i = 1, #rows do values[i] = rows[i][column.name] end
    entries[#entries + 1] = { column, vector.of_values(values, #rows, column.type) }
    has_reason = has_reason or column.name == "reason"
  end
  for _, column in ipairs(spec.columns) do add(type(column) == "string" and { name = column } or column) end
  if not has_reason then add(columns.REASON) end
  entries[#entries + 1] = { reading.GIVEN, vector.lazy(#rows, function(position) return rows[position] end) }
  local fields = maps.copy(spec)
  fields.rows = nil
  return tables.of_vectors(#rows, entries, fields)
end

local SPEC_KEYS = lists.set({ "columns", "rows", "name", "title", "totals", "detail", "notes" })

---`tables.new` for users, whose mistakes it names. A table is given back as it is.
---@param spec xperf.TableSpec|xperf.Table
---@return xperf.Table
function tables.checked(spec)
  if tables.is(spec) then return spec --[[@as xperf.Table]] end
  guard.keys(spec, SPEC_KEYS, "key of a table")
  if type(spec.columns) ~= "table" or type(spec.rows) ~= "table" then
    error('a table needs its columns and rows, as in { columns = { "host" }, rows = { { host = "a" } } }', 0)
  end
  ---@cast spec xperf.TableSpec
  local own = maps.copy(spec)
  own.columns, own.rows = lists.copy(spec.columns), {}
  for _, column in ipairs(spec.columns) do columns.check(column) end
  for i, row in ipairs(spec.rows) do
    if type(row) ~= "table" or row[1] ~= nil then error(("row %d must have its values by name"):format(i), 0) end
    own.rows[i] = maps.copy(row)
  end
  local made = tables.new(own)
  columns.check_used(made.columns, own.rows)
  return made
end

---The description of a column. An unknown name is an error.
---@param name string
---@return xperf.Column
function Table:column(name)
  return columns.find(self.all_columns, name)
end

---Whether there is a column of this name. There is one named `reason` if any row has a reason.
---@param name string
---@return boolean
function Table:has(name)
  local values = self:whole().vectors[name]
  return values ~= nil and (name ~= "reason" or self.vectors.reason:has_values())
end

---A column as people see it.
---@class xperf.ShownColumn
---@field name string
---@field title string
---@field numeric boolean Its cells align to the right.
---@field format? xperf.CellFormat
---@field shorten? function Internal.

---The columns that people see: those that are neither hidden nor nested, and `reason` if any row has one.
---@return xperf.ShownColumn[]
function Table:shown_columns()
  local shown = {}
  for _, column in ipairs(self.columns) do
    if not column.hidden and not column.nested then
      local first = not column.format and self.vectors[column.name]:first_label()
      shown[#shown + 1] = {
        name = column.name, title = column.title or column.name, format = column.format, shorten = column.shorten,
        numeric = column.format ~= nil and column.format ~= "text" or type(first) == "number",
      }
    end
  end
  if self:has("reason") and not self.hides_reasons then
    shown[#shown + 1] = { name = "reason", title = "", format = "text", numeric = false }
  end
  return shown
end

---Internal.
---@param name string
---@return xperf.Vector
function Table:vector(name)
  return self.vectors[name] or columns.find(self.all_columns, name) --[[@as xperf.Vector]]
end

---@param self xperf.Table
---@param names? string|string[]
---@return xperf.Vector[]
local function vectors_named(self, names)
  local vectors = {}
  for i, name in ipairs(columns.names(names)) do vectors[i] = self:vector(name) end
  return vectors
end

---The rows, as plain values that last: text, numbers and lists, as in JSON. A row that lacks a value has a `reason`.
---@return table[]
function Table:rows()
  local rows, row_at = new_table(self.count, 0), reading.plain_rows(self)
  for position = 1, self.count do rows[position] = row_at(position) end
  return rows
end

---One of the rows, or nil beyond the last.
---@param position integer From 1.
---@return table?
function Table:row(position)
  return position >= 1 and position <= self.count and reading.plain_rows(self)(position) or nil
end

---The objects behind a column's labels, such as symbols, one for each row.
---@param name string
---@return any[]
function Table:values(name)
  local values, own = new_table(self.count, 0), self:vector(name)
  for position = 1, self.count do values[position] = own:value(position) end
  return values
end

---A plain Lua table with the `name`, `title`, `columns` and `totals`, and `rows` as a list.
---@return xperf.TableSpec
function Table:plain()
  return { name = self.name, title = self.title, columns = self.columns, totals = self.totals, rows = self:rows() }
end

---Internal. Some of the rows, in any order.
---@param positions any A Lua list, or with `count` one from `vector.positions`.
---@param count? integer
---@return xperf.Table
function Table:pick(positions, count)
  if not count then
    local list = positions
    positions, count = vector.positions(#list), #list
    for i, position in ipairs(list) do
      if position < 1 or position > self.count then error(("there is no row %s"):format(position), 0) end
      positions[i - 1] = position
    end
  end
  local vectors, picked = {}, {}
  for _, column in ipairs(self.all_columns) do
    local values = self.vectors[column.name] -- which other columns may share
    picked[values] = picked[values] or values:pick(positions, count)
    vectors[column.name] = picked[values]
  end
  return assemble(maps.copy(self), count, self.all_columns, vectors)
end

---Keeps the rows that satisfy a formula, such as `"change > 0"`, or a function of the row.
---@param condition string|fun(row: table): any
---@return xperf.Table
function Table:filter(condition)
  local holds, positions, count = compute.condition(self, condition), vector.positions(self.count), 0
  for position = 1, self.count do
    if holds(position) then positions[count], count = position, count + 1 end
  end
  local kept = self:pick(positions, count)
  if count < self.count then kept.totals = nil end
  return kept
end

---@param count any
local function check_limit(count)
  if type(count) ~= "number" or count < 0 or count % 1 ~= 0 and count ~= math.huge then
    error(("limit needs a whole number, 0 or more, not %s"):format(tostring(count)), 0)
  end
end

---Internal. As `sort` and then `limit`, but ties among the rows that are left out take no time.
---@param orders any[]
---@param limit? integer
---@return xperf.Table
function Table:first(orders, limit)
  if limit then check_limit(limit) end
  local count = math.min(limit or self.count, self.count)
  return self:pick(require("xperf.core.ordering")(self.count, compute.sort_steps(self, orders), count), count)
end

---Sorts by columns, with `-` before a name for the largest first. Later names decide ties, rows that still tie keep
---their order, and missing values come last. A function of the row may stand for a name.
---@param ... string|table|fun(row: table): any Or one list of them.
---@return xperf.Table
function Table:sort(...)
  local first = ...
  return self:first(type(first) == "table" and (first[1] or not next(first)) and first or { ... })
end

---Keeps the first rows: of the table, or of each set of rows that agree in some columns.
---@param count integer
---@param per? string|string[]
---@return xperf.Table
function Table:limit(count, per)
  check_limit(count)
  return self:pick(grouping.new(vectors_named(self, per), self.count):limit(count))
end

---@param self xperf.Table
---@param column xperf.Column
---@param values xperf.Vector
---@return xperf.Table
local function with_column(self, column, values)
  local all_columns, vectors, place = lists.copy(self.all_columns), {}, #self.all_columns + 1
  for i, other in ipairs(all_columns) do
    vectors[other.name] = self.vectors[other.name]
    if other.name == column.name then place = i end
  end
  all_columns[place], vectors[column.name] = column.name == "reason" and columns.REASON or column, values
  return assemble(maps.copy(self), self.count, all_columns, vectors)
end

---Adds a column, or replaces the one of that name.
---@param spec xperf.NewColumn
---@return xperf.Table
function Table:add(spec)
  local column, values, reasons = compute.column(self, spec)
  local added = with_column(self, column, values)
  return reasons and with_column(added, columns.REASON, reasons) or added
end

---Keeps these columns, in this order. A description in place of a name changes that column's title or format. Formulas
---and functions can still read the others.
---@param ... string|xperf.Column
---@return xperf.Table
function Table:select(...)
  local first = ...
  local chosen = type(first) == "table" and not first.name and first or { ... }
  return assemble(maps.copy(self), self.count, columns.select(self.all_columns, chosen), self.vectors)
end

---Makes one row of all the rows that agree in the keys. A measure is a column to sum, `COLUMN.HOW` such as
---`"tid.distinct"` or `"latency.p99"`, or a description. By default they are the columns that say how they `combine`,
---or else a `count` of the rows.
---@param keys string|string[]
---@param measures? (string|xperf.GroupMeasure)[]
---@return xperf.Table
function Table:group(keys, measures)
  local groups = grouping.new(vectors_named(self, keys), self.count)
  return tables.of_vectors(groups.count, combine.group(self, groups, keys, measures), heading_of({ self }))
end

---Puts the columns of another table beside the rows that have the same keys. Symbols and the like match across
---recordings, and match plain text by their labels.
---@param other xperf.Table|xperf.TableSpec
---@param options xperf.JoinOptions
---@return xperf.Table
function Table:join(other, options)
  other = tables.checked(other)
  local count, entries = combine.join(self, other, options)
  return tables.of_vectors(count, entries, heading_of({ self, other }))
end

---One table after another. Rows lack the values of the columns that their table lacks.
---@param list xperf.Table[]
---@return xperf.Table
function tables.concat(list)
  local count, entries = combine.concat(list)
  return tables.of_vectors(count, entries, heading_of(list))
end

---Puts the rows of other tables after these.
---@param ... xperf.Table|xperf.TableSpec
---@return xperf.Table
function Table:append(...)
  local list = { self }
  for i, other in ipairs({ ... }) do list[i + 1] = tables.checked(other) end
  return tables.concat(list)
end

---A part's vectors are cut from the whole's only when they are used.
local SLICES = {
  __index = function(slices, name)
    local whole = slices[1].vectors[name]
    slices[name] = whole and whole:slice(slices[2], slices[3])
    return rawget(slices, name)
  end,
}

---Internal. Lets the parts of a table be printed with what was prepared for the first of them.
---@return xperf.Table whole The table that this one is a part of, or else this one.
---@return integer skipped How many of its rows come before these.
function Table:whole()
  if getmetatable(self.vectors) ~= SLICES then return self, 0 end
  return self.vectors[1] --[[@as xperf.Table]], self.vectors[2] --[[@as integer]]
end

---Internal. The same rows, with another table's descriptions of the columns.
---@param model xperf.Table
---@return xperf.Table
function Table:described_as(model)
  return assemble(maps.copy(self), self.count, model.all_columns, self.vectors)
end

---A table for each combination of the keys, in the order in which they first appear. The parts share this table's
---columns, so thousands of them cost little more than one.
---@param keys string|string[]
---@return xperf.Table[]
function Table:split(keys)
  local groups = grouping.new(vectors_named(self, keys), self.count)
  local positions, ends = groups:gather()
  local whole, parts = positions and self:pick(positions, self.count) or self, {}
  for group = 1, groups.count do
    local skipped, count = ends[group - 1], ends[group] - ends[group - 1]
    local part = maps.merge(new_table(0, USUAL_FIELDS), whole)
    part.count, part.vectors, part.totals = count, setmetatable({ whole, skipped, count }, SLICES), nil
    parts[group] = setmetatable(part, metatable)
  end
  return parts
end

return tables
