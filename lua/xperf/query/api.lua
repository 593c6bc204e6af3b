---`xperf.query` and `xperf.diff`: one table from some recordings, by the keys of a layout's section.
local events = require("xperf.query.events")
local filters = require("xperf.query.filters")
local input = require("xperf.samples.input")
local layout = require("xperf.query.layout")
local maps = require("xperf.maps")
local places = require("xperf.module.place")
local prepare = require("xperf.query.prepare")
local query = require("xperf.query")
local schema = require("xperf.module.schema")

local api = {}

---What `xperf.query` and `xperf.diff` take: any key of a layout's section, any filter or symbol option of
---`xperf.samples`, and these.
---@class xperf.QuerySpec: xperf.SectionDefinition
---@field percent_limit? number Leaves out the rows under this share.
---@field percentage? "absolute"|"relative" Whether shares are of all samples, or of those that the filters keep.
---@field inline? boolean Inlined calls are frames, unless this is false.
---@field group? boolean With true, all events are side by side; with false, not even those of a group.
---@field params? table<string, number> Overrides the parameters of the metrics among the columns.

local OPTIONS = maps.merge({
  percent_limit = { type = "number" }, percentage = { type = "string", choices = { "absolute", "relative" } },
  inline = { type = "boolean" }, group = { type = "boolean" }, params = { type = "map", of = { type = "number" } },
}, filters.schema_fields)
local SPEC = { type = "record", fields = maps.merge(maps.copy(OPTIONS), layout.section_fields) }

---@param given any
---@param name string The function's.
---@return string[]
local function paths_of(given, name)
  local paths = type(given) == "table" and given or { given }
  for i = 1, math.max(#paths, 1) do
    if type(paths[i]) ~= "string" then error(name .. " needs the path of a recording, or a list of them", 0) end
  end
  return paths
end

---@param paths string[][] Those of each side.
---@param given any
---@param place xperf.Place
---@param default_keys string[]
---@return xperf.Table
local function run(paths, given, place, default_keys)
  local checked, options = schema.check(SPEC, given or {}, place), { graphs = true, keeps_empty = true }
  for name in pairs(OPTIONS) do options[name] = checked[name] end
  local spec = layout.section(checked, place)
  if paths[2] and spec.baseline then spec.places.baseline:fail("the first argument is the baseline; leave this out") end
  if spec.baseline == true then spec.places.baseline:fail("'baseline' needs the path of a recording here") end
  options.children = spec.children

  collectgarbage() -- Lua does not see how much of the engine's memory earlier queries left behind
  if paths[2] or spec.baseline then input.expect_several(options) end
  local sides = {}
  for i, own in ipairs(paths) do sides[i] = prepare.side(own, options) end
  local session = sides[1][1].session
  if session and input.holds_counts(session) then
    if paths[2] or paths[1][2] then place:fail("%s holds counts, which are read one file at a time", session.name) end
    if options.params then place:fail("%s holds counts, whose metrics keep their recorded params", session.name) end
    return require("xperf.query.counts")(paths[1][1], spec, checked)
  end
  if not spec.group_by and not spec.columns then spec.group_by = default_keys end
  local sections = prepare.sections({ spec }, sides, options, prepare.key_finder(sides))
  if spec.event then events.check_glob(spec.event, sides[1], spec.places.event) end
  local document = query.new(sections, options):read():document()
  local first = document.tables[1]
  first.name = spec.name or spec.title or first.name
  first.notes, first.measured = document.notes, document.measured
  return first
end

---Sums the samples of one or more recordings by some keys, on all cores. The result is the table of the first event
---that has samples, unless `event` names another. Of counts that `stat record` saved, each event and metric
---is a column.
---@param paths string|string[]
---@param spec? xperf.QuerySpec By default rows are by `sym`.
---@return xperf.Table
function api.query(paths, spec)
  return (run({ paths_of(paths, "xperf.query") }, spec, places.of_caller(2), { "sym" }))
end

---Compares recordings with a baseline, as `xperf diff` does. `filter` and `order_by` may name the columns of the
---comparison, such as `change`.
---@param baseline string|string[]
---@param paths string|string[]
---@param spec? xperf.QuerySpec By default rows are by `dso` and `sym`.
---@return xperf.Table
function api.diff(baseline, paths, spec)
  local sides = { paths_of(baseline, "xperf.diff"), paths_of(paths, "xperf.diff") }
  return (run(sides, spec, places.of_caller(2), { "dso", "sym" }))
end

return api
