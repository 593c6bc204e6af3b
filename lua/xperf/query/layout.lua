---Layout modules: their schema, and their sections with the layout's defaults filled in. `xperf.query` takes the keys
---of one section.
local columns = require("xperf.table.columns")
local filters = require("xperf.query.filters")
local guard = require("xperf.module.guard")
local keys = require("xperf.query.key")
local maps = require("xperf.maps")
local schema = require("xperf.module.schema")
local section = require("xperf.query.section")
local shape = require("xperf.stacks.shape")
local tables = require("xperf.table")

local layout = {}

local TEXT, SWITCH = { type = "string" }, { type = "boolean" }
local NAMES = { type = "list", of = TEXT }

---@param spec xperf.Schema
---@param about string
---@return xperf.Schema
local function described(spec, about)
  return maps.merge(maps.copy(spec), { about = about })
end

local COLUMN = { type = "record", fields = {
  name = { type = "string", required = true, about = "A measure, a key, a metric, or the name of a new column" },
  title = described(TEXT, "The heading"),
  formula = described(TEXT, "Over measures, events and earlier columns"),
  value = { type = "function", about = "Computes the cell from the row" },
  share_of = described(TEXT, "Shows another column as a percentage of its sum over all rows"),
  format = { type = "string", choices = columns.FORMATS, about = "How numbers are shown" },
  digits = { type = "integer", about = "Decimals" },
  render = { type = "function", about = "Gives the text for people from the value and the row" },
  hidden = described(SWITCH, "Only in CSV and JSON"),
} }

---@type table<string, xperf.Schema>
layout.section_fields = {
  name = described(TEXT, "The table's name in CSV and JSON"),
  title = described(TEXT, "The table's heading"),
  group_by = described(NAMES, "The keys; each distinct combination is a row"),
  columns = { type = "list", of = { type = "either", forms = { TEXT, COLUMN } }, about = "What rows show" },
  events = { type = "map", of = TEXT, about = "Short names for events, for formulas across events" },
  event = described(TEXT, "A glob: only these events get a table"),
  where = filters.where_schema,
  stacks = shape.schema,
  filter = { type = "either", forms = { TEXT, { type = "function" } }, about = "Keeps the rows for which it holds" },
  order_by = described(NAMES, "Columns; - in front for the largest first"),
  limit = { type = "integer", about = "At most this many rows; in a hierarchy, under each parent" },
  totals = described(SWITCH, "Adds a row for all rows together"),
  hierarchy = described(SWITCH, "Nests each key under the one before"),
  children = described(SWITCH, "Also bills each function for what it calls, where there are stacks"),
  graph = described(SWITCH, "Shows call graphs under the rows, where there are stacks"),
  weigh_by = { type = "string", choices = { "period", "weight1" }, about = "What a sample costs" },
  baseline = { type = "either", forms = { SWITCH, NAMES },
    about = "Compares with these recordings; with true, with those that --baseline names" },
  compute = described(TEXT, "How it compares: cost, delta, delta-abs, ratio, wdiff:A,B or cycles"),
}

---@type xperf.Schema
layout.schema = { type = "record", fields = {
  about = described(TEXT, "One line for 'xperf list layouts'"),
  sections = { type = "list", of = { type = "record", fields = layout.section_fields }, about = "Several tables" },
  combine = { type = "function", about = "Returns the tables to print, given those of the sections" },
  render = { type = "function", about = "Returns the whole page as text, given the tables" },
} }
maps.merge(layout.schema.fields, layout.section_fields)

---A column of a layout. It is a measure, a key or a metric by its name, or takes one of `formula`, `value` and
---`share_of`.
---@class xperf.LayoutColumn
---@field name string
---@field title? string Its heading.
---@field formula? string Over measures, events and earlier columns.
---@field value? fun(row: table): any `row.keys.sym` is the object behind the label `row.sym`.
---@field share_of? string Another column, as a percentage of its sum.
---@field format? xperf.CellFormat How people see its numbers.
---@field digits? integer Decimals.
---@field render? fun(value: any, row: table): string? The cell for people.
---@field hidden? boolean It is only in CSV and JSON.

---What a layout asks of one table.
---@class xperf.SectionDefinition
---@field name? string The table's name for programs.
---@field title? string Its heading for people.
---@field group_by? string|string[] The keys. Each combination of their values is a row.
---@field columns? (string|xperf.LayoutColumn)[] By default `overhead` and `samples`.
---@field events? table<string, string> Short names for events, for formulas.
---@field event? string A glob for the events that get a table.
---@field where? table<string, string|string[]> For any key, globs that its value must match; `!GLOB` refuses.
---@field stacks? table<string, any> `focus`, `ignore`, `hide`, `prune`, `collapse_recursion` and `transform`.
---@field filter? string|fun(row: table): any A formula or a function that rows must satisfy.
---@field order_by? string|string[] Columns or measures, with `-` for the largest first.
---@field limit? integer The most rows; in a hierarchy, under each parent.
---@field totals? boolean Adds a row for all rows together.
---@field hierarchy? boolean Nests each key under the one before.
---@field children? boolean Also bills each function for what it calls.
---@field graph? boolean Shows call graphs under the rows.
---@field weigh_by? "period"|"weight1" What a sample costs.
---@field baseline? boolean|string|string[] Recordings to compare with; with true, those that `--baseline` names.
---@field compute? string How it compares: `cost`, `delta`, `delta-abs`, `ratio`, `wdiff:A,B` or `cycles`.

---What `xperf.layout` takes. Beside `sections`, the keys of a section are their defaults.
---@class xperf.LayoutDefinition: xperf.SectionDefinition
---@field about? string One line for `xperf list layouts`.
---@field sections? xperf.SectionDefinition[] Several tables.
---@field combine? fun(tables: xperf.Table[]): xperf.Table[] Makes the tables to print from those of the sections.
---@field render? fun(tables: xperf.TableSpec[]): string The whole page, as text.

---A section as the schema has checked it, with what the command line adds.
---@class xperf.SectionSpec: xperf.SectionDefinition
---@field group_by? string[]
---@field columns? (string|table)[]
---@field where? table<string, string[]>
---@field order_by? string[]
---@field weigh_by? string
---@field baseline? boolean|string[]
---@field rows? "branches"|"blocks" What is counted, even if no key implies it.
---@field is_combined? boolean Its rows are not shown, but given to the layout's `combine`.
---@field places table<string, xperf.Place> Where each was written.

---@class xperf.Layout
---@field name string
---@field about? string
---@field title? string Of the whole document.
---@field sections xperf.SectionSpec[]
---@field combine? fun(tables: xperf.Table[]): xperf.Table[]
---@field render? fun(tables: xperf.TableSpec[]): string

---@param own table<string, any> Checked by the schema.
---@param place xperf.Place
---@param defaults? table<string, any>
---@param defaults_place? xperf.Place
---@return xperf.SectionSpec
function layout.section(own, place, defaults, defaults_place)
  local spec = { places = {} }
  for name in pairs(layout.section_fields) do
    if own[name] == nil and defaults and defaults_place then
      spec[name], spec.places[name] = defaults[name], defaults_place:at(name)
    else
      spec[name], spec.places[name] = own[name], place:at(name)
    end
  end
  if spec.limit and spec.limit < 0 then spec.places.limit:fail("'limit' cannot be negative") end
  return spec
end

---@param combine function
---@param place xperf.Place
---@return fun(given: xperf.Table[]): xperf.Table[]
local function checked_combine(combine, place)
  return function(given)
    local made = guard.located(combine)(given)
    if tables.is(made) then made = { made } end
    if type(made) ~= "table" then place:fail("'combine' must return a list of tables, not %s", tostring(made)) end
    for i, tbl in ipairs(made) do
      if not tables.is(tbl) then place:fail("item %d of what 'combine' returned is not a table of rows", i) end
    end
    return made
  end
end

---@param module xperf.Module
---@return xperf.Layout
function layout.compile(module)
  local place = module.place
  local checked = schema.check(layout.schema, module.value, place)
  if checked.sections and not checked.sections[1] then place:at("sections"):fail("'sections' is empty") end
  local compiled = {
    name = module.name, about = checked.about, title = checked.title, render = checked.render, sections = {},
    combine = checked.combine and checked_combine(checked.combine, place:at("combine")),
  }
  for i, own in ipairs(checked.sections or { {} }) do
    local spec = layout.section(own, checked.sections and place:at("sections"):at(i) or place, checked, place)
    -- The layout's title heads the document. Programs still know a section that has no name by it.
    if not own.title then spec.name, spec.title = spec.name or spec.title, nil end
    spec.is_combined = checked.combine ~= nil
    compiled.sections[i] = spec
  end
  return compiled
end

---For `xperf check`: also resolves every name that does not depend on a recording.
---@param module xperf.Module
---@return string summary
function layout.check(module)
  local context = { options = {}, find_key = keys.finder() }
  for _, spec in ipairs(layout.compile(module).sections) do
    section.bind(spec, context)
    shape.of({}, spec.stacks)
  end
  return "a layout"
end

return layout
