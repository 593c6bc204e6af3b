---Makes Lua rows from a table's columns: plain ones to keep, and checked ones for users' functions.
local columns = require("xperf.table.columns")
local guard = require("xperf.module.guard")
local lists = require("xperf.lists")
local new_table = require("table.new")

local reading = {}

---The column that holds the plain rows from which a table was made.
reading.GIVEN = { name = " given", internal = true }

---@param tbl xperf.Table
---@return fun(position: integer): table
function reading.plain_rows(tbl)
  local names, vectors = {}, {}
  for i, column in ipairs(tbl.columns) do names[i], vectors[i] = column.name, tbl.vectors[column.name] end
  if tbl:has("reason") then names[#names + 1], vectors[#names + 1] = "reason", tbl.vectors.reason end
  local count = #names
  return function(position)
    local row = new_table(0, count + 1)
    for i = 1, count do row[names[i]] = vectors[i]:label(position) end
    return row
  end
end

---Rows that have the objects in place of their labels, and the internal columns too.
---@param tbl xperf.Table
---@return table[]
function reading.rows_of_objects(tbl)
  local rows = new_table(tbl.count, 0)
  for position = 1, tbl.count do rows[position] = {} end
  for _, name in ipairs(columns.known_names(tbl.all_columns)) do
    local values = tbl.vectors[name]
    for position = 1, tbl.count do rows[position][name] = values:value(position) end
  end
  return rows
end

---@param tbl xperf.Table
---@return table<string, any> names Of its columns, and of the fields of the rows that it was made from.
local function readable_names(tbl)
  local names, given = lists.set(columns.known_names(tbl.all_columns)), tbl.vectors[reading.GIVEN.name]
  for id = 1, given and given.dictionary.count or 0 do
    for name in pairs(given.dictionary.value_at(id)) do names[name] = type(name) == "string" or nil end
  end
  return names
end

---Rows that also have the internal columns, and in `keys` the objects behind their labels. Reading a name that no
---column has is an error.
---@param tbl xperf.Table
---@param is_lenient? boolean In a table that was made from plain rows, any name may be read.
---@return fun(position: integer): table
function reading.checked_rows(tbl, is_lenient)
  local plain_at, vectors, readable = reading.plain_rows(tbl), tbl.vectors, nil
  local given = vectors[reading.GIVEN.name]

  local function unlisted(position, name)
    local source = given and given:value(position)
    if source and (is_lenient or source[name] ~= nil) then return source[name] end
    if type(name) ~= "string" or name == "reason" then return nil end
    readable = readable or readable_names(tbl)
    if not readable[name] then guard.unknown("column", name, readable) end
  end

  -- A row's `keys` holds its position.
  local Keys = { __index = function(keys, name)
    if vectors[name] then return vectors[name]:value(keys[1]) end
    return unlisted(keys[1], name)
  end }
  local Row = { __index = function(row, name)
    if type(name) == "string" and vectors[name] then return vectors[name]:label(row.keys[1]) end
    return unlisted(row.keys[1], name)
  end }
  return function(position)
    local row = plain_at(position)
    row.keys = setmetatable({ position }, Keys)
    return setmetatable(row, Row)
  end
end

return reading
