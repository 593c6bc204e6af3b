---Layout modules: their schema, and their sections with the layout's defaults filled in. `xperf.query` takes the keys
---of one section.
local columns = require("xperf.table.columns")
local filters = require("xperf.query.filters")
local keys = require("xperf.query.key")
local maps = require("xperf.maps")
local schema = require("xperf.module.schema")
local section = require("xperf.query.section")
local shape = require("xperf.stacks.shape")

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
  render = { type = "function", about = "Returns the whole page as text, given the tables" },
} }
maps.merge(layout.schema.fields, layout.section_fields)

---What a layout, and then the command line, asks of one table. See `section_fields`.
---@class xperf.SectionSpec
---@field name? string
---@field title? string
---@field group_by? string[]
---@field columns? (string|table)[]
---@field events? table<string, string>
---@field event? string
---@field where? table<string, string[]>
---@field stacks? table<string, any>
---@field filter? string|fun(row: table): any
---@field order_by? string[]
---@field limit? integer
---@field totals? boolean
---@field hierarchy? boolean
---@field children? boolean
---@field graph? boolean
---@field weigh_by? string
---@field baseline? boolean|string[]
---@field compute? string
---@field rows? "branches"|"blocks" What is counted, even if no key implies it.
---@field places table<string, xperf.Place> Where each was written.

---@class xperf.Layout
---@field name string
---@field about? string
---@field title? string Of the whole document.
---@field sections xperf.SectionSpec[]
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

---@param module xperf.Module
---@return xperf.Layout
function layout.compile(module)
  local place = module.place
  local checked = schema.check(layout.schema, module.value, place)
  if checked.sections and not checked.sections[1] then place:at("sections"):fail("'sections' is empty") end
  local compiled = {
    name = module.name, about = checked.about, title = checked.title, render = checked.render, sections = {},
  }
  for i, own in ipairs(checked.sections or { {} }) do
    local spec = layout.section(own, checked.sections and place:at("sections"):at(i) or place, checked, place)
    -- The layout's title heads the document. Programs still know a section that has no name by it.
    if not own.title then spec.name, spec.title = spec.name or spec.title, nil end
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
