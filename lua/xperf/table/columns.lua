---The descriptions of a table's columns.
local guard = require("xperf.module.guard")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local suggest = require("xperf.suggest")

local columns = {}

---@alias xperf.CellFormat "text"|"id"|"count"|"number"|"percent"|"duration"|"size"|"short"

---What a column is called, and how people see it. Programs get every digit, whatever the format.
---@class xperf.Column
---@field name string Its key in each row.
---@field title? string Its heading; by default its name.
---@field format? xperf.CellFormat By default `text`, or `number` for numbers. Durations are in nanoseconds.
---@field digits? integer Decimals of a percent or a number.
---@field signed? boolean A number above 0 has a plus sign.
---@field suffix? string Goes after a number.
---@field missing? string What people see where there is no value; by default `-`.
---@field render? fun(value: any, row: table): string? The cell for people; nil leaves it to `format`.
---@field lead? string A column whose text goes in front, for people.
---@field shown_as? string[] People see the first of these columns that has a value.
---@field shorten? fun(text: string, width: integer): string How a cell fits a narrow terminal.
---@field hidden? boolean It is only for programs, as in CSV and JSON.
---@field nested? boolean It holds lists or maps, and is only in JSON.
---@field internal? boolean It is only for formulas and functions, and is not among the table's `columns`.
---@field combine? xperf.Combining What `group` does with it by default.
---@field type? xperf.ValueType How its values are labelled, ordered and identified.

columns.FORMATS = { "text", "id", "count", "number", "percent", "duration", "size", "short" }

---The types of a description's fields.
columns.FIELDS = {
  name = "string", title = "string", format = "string", digits = "number", signed = "boolean", suffix = "string",
  render = "function", lead = "string", shown_as = "table", shorten = "function", hidden = "boolean",
  nested = "boolean", internal = "boolean", combine = "string", type = "table", missing = "string",
}

---Says why a row lacks a value.
columns.REASON = { name = "reason", title = "", format = "text", missing = "", internal = true }

local IS_FORMAT = lists.set(columns.FORMATS)
local TYPE_FIELDS = lists.set({ "name", "label", "identity", "rank", "tiebreak", "qualify", "labels" })

---Refuses a user's description that has a mistake.
---@param column any
---@param fields? table<string, string> Where it may have more than `columns.FIELDS`.
function columns.check(column, fields)
  if type(column) == "string" then return end
  fields = fields or columns.FIELDS
  guard.keys(column, fields, "key of a column")
  if not column.name then error("a column needs a 'name'", 0) end
  for key, value in pairs(column) do
    if fields[key] ~= "any" and type(value) ~= fields[key] then
      error(("a column's '%s' must be a %s, not '%s'"):format(key, fields[key], tostring(value)), 0)
    end
  end
  if column.format and not IS_FORMAT[column.format] then guard.unknown("format", column.format, IS_FORMAT) end
  if column.type then guard.keys(column.type, TYPE_FIELDS, "key of a type") end
end

---Refuses a column that no row has, where the rows have a field that is spelt nearly so.
---@param declared xperf.Column[]
---@param rows table[]
function columns.check_used(declared, rows)
  local used = {}
  for _, row in ipairs(rows) do maps.merge(used, row) end
  local others = maps.copy(used)
  for _, column in ipairs(declared) do others[column.name] = nil end
  for _, column in ipairs(declared) do
    local nearest = used[column.name] == nil and suggest.nearest(column.name, others)
    if nearest then error(("no row has '%s'; did you mean '%s'?"):format(column.name, nearest), 0) end
  end
end

---@param all xperf.Column[]
---@return string[] # What a user may have meant.
function columns.known_names(all)
  local names = {}
  for _, column in ipairs(all) do
    if column ~= columns.REASON and column.name:find("^%S") then names[#names + 1] = column.name end
  end
  return names
end

-- For each list of columns that has been searched. A group of events can have thousands.
---@type table<xperf.Column[], table<string, xperf.Column>>
local by_name = setmetatable({}, { __mode = "k" })

---@param all xperf.Column[] A table's, which never change.
---@param name string
---@return xperf.Column
function columns.find(all, name)
  if not by_name[all] then
    by_name[all] = {}
    for _, column in ipairs(all) do by_name[all][column.name] = column end
  end
  return by_name[all][name] or guard.unknown("column", name, columns.known_names(all))
end

---@param names? string|string[]
---@return string[]
function columns.names(names)
  if type(names) ~= "table" then return { names } end
  if next(names) and not names[1] then error('name the columns in a list, as in { "dso", "sym" }', 0) end
  return names
end

---A description with some fields changed.
---@param column xperf.Column
---@param changes table
---@return xperf.Column
function columns.changed(column, changes)
  return maps.merge(maps.copy(column), changes)
end

---@param all xperf.Column[]
---@param chosen (string|xperf.Column)[]
---@return xperf.Column[] # The chosen ones, then the rest as internal ones.
function columns.select(all, chosen)
  local selected, is_chosen = {}, {}
  for i, entry in ipairs(chosen) do
    columns.check(entry)
    local changes = type(entry) == "table" and entry or { name = entry }
    if is_chosen[changes.name] then error(("there are two columns named '%s'"):format(changes.name), 0) end
    selected[i], is_chosen[changes.name] = columns.changed(columns.find(all, changes.name), changes), true
    selected[i].internal = changes.internal or changes.name == "reason" or nil
  end
  for _, column in ipairs(all) do
    if not is_chosen[column.name] then
      selected[#selected + 1] = column.internal and column or columns.changed(column, { internal = true })
    end
  end
  return selected
end

return columns
