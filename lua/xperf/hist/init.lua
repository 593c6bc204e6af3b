---`xperf.hist`: rows by key, whose fields each combine in their own way. Reports use the same engine object.
local dictionary = require("xperf.core.dictionary")
local engine_hist = require("xperf.core.hist")
local guard = require("xperf.module.guard")
local hist_table = require("xperf.hist.table")
local lists = require("xperf.lists")
local outlet = require("xperf.command.outlet")
local place = require("xperf.module.place")
local schema = require("xperf.module.schema")

local hist = {}

local COMBINE = { type = "string", choices = { "sum", "mean", "min", "max", "distribution", "count" } }
local FORMAT = { type = "string", choices = require("xperf.table.columns").FORMATS }
local FIELD = { type = "record", fields = {
  name = { type = "string", required = true },
  combine = { type = "string", choices = COMBINE.choices, default = "sum" },
  format = FORMAT,
  title = { type = "string" },
} }
local SPEC = { type = "record", fields = {
  name = { type = "string" },
  title = { type = "string" },
  keys = { type = "list", of = { type = "string" }, default = {} },
  fields = { type = "either", default = {}, forms = {
    { type = "map", of = { type = "either", forms = { COMBINE, { type = "record", fields = {
      combine = FIELD.fields.combine, format = FORMAT, title = FIELD.fields.title,
    } } } } },
    { type = "list", of = { type = "either", forms = { { type = "string" }, FIELD } } },
  } },
} }

---One value of each row of a hist.
---@class xperf.HistField
---@field name string
---@field combine "sum"|"mean"|"min"|"max"|"distribution"|"count"
---@field format? xperf.CellFormat
---@field title? string
---@field cell integer Internal. Where the engine keeps it.

---Rows by key, which are added to as samples arrive.
---@class xperf.Hist
---@field name? string
---@field title? string
---@field keys string[]
---@field fields xperf.HistField[] In the order in which `add` takes them; a count takes no value.
---@field add fun(self: xperf.Hist, ...: any) The keys, then a value for each field.
---@field cells xperf.Cells Internal.
---@field dictionary xperf.Dictionary Internal.
local Hist = {}
Hist.__index = Hist

---A field as a script would list it.
---@param field xperf.HistField
---@return string
local function as_listed(field)
  local settings = {}
  for _, setting in ipairs({ "name", "combine", "format", "title" }) do
    if field[setting] then settings[#settings + 1] = ("%s = %q"):format(setting, field[setting]) end
  end
  return "{ " .. table.concat(settings, ", ") .. " }"
end

---`add` takes its values in the fields' order, which a Lua table of names does not have.
---@param given table A list, or a map of one field by its name.
---@param where xperf.Place
---@return xperf.HistField[]
local function ordered_fields(given, where)
  local fields = {}
  if type(next(given)) ~= "string" then
    for i, field in ipairs(given) do
      fields[i] = type(field) == "table" and field or { name = field, combine = "sum" }
    end
    return fields
  end
  local listed = {}
  for i, name in ipairs(schema.keys(given)) do
    fields[i] = type(given[name]) == "table" and given[name] or { combine = given[name] }
    fields[i].name = name
    listed[i] = as_listed(fields[i])
  end
  if #fields > 1 then
    where:fail("several fields by name have no order; list them, and put them in the order in which add takes them: "
      .. "fields = { %s }", table.concat(listed, ", "))
  end
  return fields
end

---Empties the hist.
function Hist:clear()
  local combines, names = {}, lists.copy(self.keys)
  for _, field in ipairs(self.fields) do
    if field.combine ~= "count" then
      combines[#combines + 1], names[#names + 1] = field.combine == "mean" and "sum" or field.combine, field.name
    end
    field.cell = field.combine == "count" and 0 or #combines
  end
  self.cells, self.dictionary = engine_hist.new(#self.keys, combines), dictionary.new()
  self.add = self.cells:adder(self.dictionary.id_of, function(field, value)
    local usage = ("add takes (%s)"):format(table.concat(names, ", "))
    if field == 0 then error(usage .. ", but was given more", 0) end
    error(("%s, and %s must be a finite number, not %s"):format(usage, names[#self.keys + field], tostring(value)), 0)
  end)
end

---@param where xperf.Place
---@param spec table
---@return xperf.Hist
function hist.declared_at(where, spec)
  local self = setmetatable(schema.check(SPEC, spec, where), Hist)
  self.fields = ordered_fields(self.fields, where:at("fields"))
  local seen = {}
  for i = 1, #self.keys + #self.fields do
    local name = self.keys[i] or self.fields[i - #self.keys].name
    if seen[name] then where:fail("'%s' is used twice among the keys and fields", name) end
    seen[name] = true
  end
  if #self.keys + #self.fields > 60 then where:fail("a hist takes at most 60 keys and fields") end
  self:clear()
  return self
end

---@param spec {keys: string[]?, fields: table?, name: string?, title: string?}
---@return xperf.Hist
function hist.new(spec)
  return (hist.declared_at(place.of_caller(2), spec))
end

---Adds rows that were counted elsewhere, with the same fields.
---@param self xperf.Hist
---@param cells xperf.Cells
---@param keys_of fun(row: integer): any[] The values of a row's keys. Rows count from 0.
function hist.absorb(self, cells, keys_of)
  for row = 0, cells:count() - 1 do
    local keys = keys_of(row)
    for i = 1, #self.keys do self.cells.keys[i - 1] = self.dictionary.id_of(keys[i]) end
    self.cells:absorb(cells, row)
  end
end

---@param self xperf.Hist
---@param cells xperf.Cells
---@param values xperf.Dictionary What the keys of `cells` are ids of.
local function absorb_all(self, cells, values)
  local keys = {}
  hist.absorb(self, cells, function(row)
    for i = 1, #self.keys do keys[i] = values.value_at(cells:key(row, i - 1)) end
    return keys
  end)
end

---@param self xperf.Hist
---@return string
local function shape_of(self)
  local fields = {}
  for i, field in ipairs(self.fields) do fields[i] = field.name .. " = " .. field.combine end
  return ("keys (%s) and fields (%s)"):format(table.concat(self.keys, ", "), table.concat(fields, ", "))
end

---Adds the rows of another hist with the same keys and fields.
---@param other xperf.Hist
---@return xperf.Hist self
function Hist:merge(other)
  if getmetatable(other) ~= Hist then error("merge needs another hist", 2) end
  if shape_of(other) ~= shape_of(self) then
    error(("cannot merge a hist with %s into one with %s"):format(shape_of(other), shape_of(self)), 2)
  end
  absorb_all(self, other.cells:flushed(), other.dictionary)
  return self
end

---Scales counts and sums, which leaves means as they were, and drops the rows that have faded.
---@param factor? number 7/8 by default.
---@return xperf.Hist self
function Hist:decay(factor)
  factor = factor or 7 / 8
  if not (type(factor) == "number" and factor >= 0 and factor <= 1) then
    error(("decay needs a factor from 0 to 1, not %s"):format(tostring(factor)), 2)
  end
  local cells, values = self.cells:flushed(), self.dictionary
  cells:decay(factor)
  -- The keys of faded rows would otherwise pile up.
  if values.count > 2 * cells:count() * #self.keys + 1000 then
    self:clear()
    absorb_all(self, cells, values)
  end
  return self
end

---How a hist's rows are chosen and shown.
---@class xperf.HistOptions
---@field order_by? string A key, a field or `count`, with `-` in front for the largest first. By default the first
---  field (a distribution by its sum), largest first.
---@field limit? integer The most rows.
---@field name? string In place of the hist's.
---@field title? string In place of the hist's.
---@field histograms? boolean Text has one under each row for each distribution, unless this is false.

local OPTIONS = lists.set({ "order_by", "limit", "name", "title", "histograms" })

---@param options? xperf.HistOptions
---@return xperf.HistOptions
local function checked(options)
  guard.keys(options or {}, OPTIONS, "option of a hist's rows")
  return options or {}
end

---Each row has its keys, its fields and `count`, by name. A key is the object that was added, and a distribution is a
---stats object.
---@param options? xperf.HistOptions
---@return table[]
function Hist:rows(options)
  return hist_table.rows(self, checked(options))
end

---The rows as a table, the kind that a query gives. A distribution becomes the columns `NAME_sum`, `NAME_mean`,
---`NAME_min`, `NAME_p50`, `NAME_p90`, `NAME_p99`, `NAME_max` and `NAME_histogram`.
---@param options? xperf.HistOptions
---@return xperf.Table
function Hist:table(options)
  return hist_table.of(self, checked(options))
end

---Prints that table, in the format that the user chose.
---@param options? xperf.HistOptions
function Hist:print(options)
  outlet.put(self:table(options))
end

return hist
