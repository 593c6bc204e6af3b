---Layout modules: their schema, and their sections with the layout's defaults filled in.
local maps = require("xperf.maps")
local schema = require("xperf.module.schema")

local layout = {}

local TEXT, SWITCH = { type = "string" }, { type = "boolean" }

---@param spec xperf.Schema
---@param about string
---@return xperf.Schema
local function described(spec, about)
  return { type = spec.type, of = spec.of, forms = spec.forms, choices = spec.choices, about = about }
end

local NAMES = { type = "list", of = TEXT }
local COLUMN = { type = "record", fields = {
  name = { type = "string", required = true, about = "A measure, a key, or the name of a new column" },
  title = described(TEXT, "The heading"),
  formula = described(TEXT, "Over measures, events and earlier columns"),
  value = { type = "function", about = "Computes the cell from the row" },
  share_of = described(TEXT, "Shows another column as a percentage of its sum over all rows"),
  format = { type = "string", choices = require("xperf.table.cells").formats, about = "How numbers are shown" },
  digits = { type = "integer", about = "Decimals" },
  render = { type = "function", about = "Gives the text for people from the value and the row" },
  hidden = described(SWITCH, "Only in CSV and JSON"),
} }
local SECTION_FIELDS = {
  name = described(TEXT, "The table's name in CSV and JSON"),
  title = described(TEXT, "The table's heading"),
  group_by = described(NAMES, "The keys; each distinct combination is a row"),
  columns = { type = "list", of = { type = "either", forms = { TEXT, COLUMN } }, about = "What rows show" },
  events = { type = "map", of = TEXT, about = "Short names for events, for formulas across events" },
  event = described(TEXT, "A glob: only these events get a table"),
  where = { type = "map", of = NAMES, about = "Keeps the samples whose keys match these globs; ! negates" },
  filter = { type = "either", forms = { TEXT, { type = "function" } }, about = "Keeps the rows for which it holds" },
  order_by = described(NAMES, "Columns; - in front for the largest first"),
  limit = { type = "integer", about = "At most this many rows; in a hierarchy, under each parent" },
  totals = described(SWITCH, "Adds a row for all rows together"),
  hierarchy = described(SWITCH, "Nests each key under the one before"),
  graph = described(SWITCH, "Shows call graphs under the rows, where there are stacks"),
  weigh_by = { type = "string", choices = { "period", "weight1" }, about = "What a sample costs" },
}

---@type xperf.Schema
layout.schema = { type = "record", fields = {
  about = described(TEXT, "One line for 'xperf list layouts'"),
  sections = { type = "list", of = { type = "record", fields = SECTION_FIELDS }, about = "Several tables" },
  render = { type = "function", about = "Returns the whole page as text, given the tables" },
} }
maps.merge(layout.schema.fields, SECTION_FIELDS)

---What a layout, and then the command line, asks of one table. See SECTION_FIELDS.
---@class xperf.SectionSpec
---@field name? string
---@field title? string
---@field group_by? string[]
---@field columns? (string|table)[]
---@field events? table<string, string>
---@field event? string
---@field where? table<string, string[]>
---@field filter? string|fun(row: table): any
---@field order_by? string[]
---@field limit? integer
---@field totals? boolean
---@field hierarchy? boolean
---@field graph? boolean
---@field weigh_by? string
---@field rows? "branches"|"blocks" What is counted, even if no key implies it.
---@field places table<string, xperf.Place> Where each was written.

---@class xperf.Layout
---@field name string
---@field about? string
---@field sections xperf.SectionSpec[]
---@field render? fun(tables: xperf.Table[]): string

---@param module xperf.Module
---@return xperf.Layout
function layout.compile(module)
  local checked, place = schema.check(layout.schema, module.value, module.place), module.place
  local sections = {}
  for i, own in ipairs(checked.sections or { {} }) do
    local own_place = checked.sections and place:at("sections"):at(i) or place
    local section = { places = { section = own_place } }
    for name in pairs(SECTION_FIELDS) do
      local from_own = own[name] ~= nil
      if from_own then section[name] = own[name] else section[name] = checked[name] end
      section.places[name] = (from_own and own_place or place):at(name)
    end
    if section.limit and section.limit < 0 then section.places.limit:fail("'limit' cannot be negative") end
    sections[i] = section
  end
  if #sections == 0 then place:at("sections"):fail("'sections' is empty") end
  return { name = module.name, about = checked.about, sections = sections, render = checked.render }
end

---For `xperf check`: also resolves every name that does not depend on a recording.
---@param module xperf.Module
---@return string summary
function layout.check(module)
  for _, spec in ipairs(layout.compile(module).sections) do require("xperf.report.section").bind(spec, {}) end
  return "a layout"
end

return layout
