---Resolves the names in one section of a layout to keys, measures, events, metrics and formulas.
local events = require("xperf.query.events")
local fail = require("xperf.fail")
local filters = require("xperf.query.filters")
local guard = require("xperf.module.guard")
local keys = require("xperf.query.key")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local measures = require("xperf.query.measures")
local schema = require("xperf.module.schema")
local suggest = require("xperf.suggest")
local types = require("xperf.samples.types")

local section = {}

---A column, or an operand that a formula needs. One of `key`, `measure`, `formula`, `value` and `share_of` is set.
---@class xperf.BoundColumn: xperf.Column
---@field key? integer Its place among the section's keys.
---@field measure? xperf.Measure
---@field event? string For a measure of another event than the table's.
---@field formula? string
---@field value? fun(row: table): any, string?
---@field of_keys? boolean `value` is the layout's own function, which may look at the keys.
---@field share_of? string
---@field late? boolean It is a share of a later column, so it is computed last.

---@class xperf.Column
---@field is_key? boolean In a query's table, it is one of those that the rows are grouped by.
---@field filter? string For such a key, the name under which a document's `filters` would have it.
---@field plain_title? string For a measure, its heading without the event's name.
---@field repeats? boolean It is the measure of the column before, for another event of a group.
---@field side? integer In a comparison, the side that it is about, from 1.
---@field mirrors? string In a comparison, the layout's column that it shows. The others are results of comparing.
---@field needs_baseline? boolean The result means nothing for a row that the baseline lacks.
---@field perf_format? string How perf prints the result, for `string.format`.

---Recordings that are summed. A comparison has several sides, the baseline first.
---@class xperf.Side: { [integer]: xperf.QueryRecording }
---@field name string

---@class xperf.Section
---@field spec xperf.SectionSpec
---@field options table<string, any> The command's.
---@field sides xperf.Side[]
---@field keys xperf.Key[]
---@field counted_keys xperf.Key[] Those whose distinct values a measure counts.
---@field conditions xperf.Condition[]
---@field columns xperf.BoundColumn[] In the order in which they are computed, which keeps that of the table.
---@field orderings string[] As a table's `sort` takes them.
---@field rows "samples"|"branches"|"blocks"
---@field other_events string[] Those that formulas name.
---@field children boolean
---@field inlines boolean Inlined calls are frames of its stacks.
---@field relative boolean Shares are of what the filters keep.
---@field percent_limit? number
---@field by_core_type? boolean It asks for an event of one type of core.
---@field calls_functions? boolean Some function of the layout looks at its rows.
---@field method? xperf.Method How it compares its sides.
---@field spread? xperf.Measure With it a comparison also shows how each row's periods are spread.
---@field graph? xperf.GraphStyle
---@field shape? xperf.Shape
---@field plan xperf.Plan Set once the counting is planned.
---@field spare_keys? xperf.Key[] Also counted, so that a later filter or grouping needs no second read.
---@field apart? boolean It has far more raw rows than the sections before it, so it does not share theirs.
---@field timed? boolean Its plan also keeps the time of each sample.
---@field frame_keys? xperf.Key[] Keys of code whose values its `take` looks up for every location.
---@field take? fun(rows: xperf.SortedRows, sums: xperf.Sums) Gets each recording's raw rows, instead of making tables.
local Section = {}
Section.__index = Section

local SYMBOL = keys.of_source("sym")

---@return xperf.Key # What stands for a frame in its call tree.
function Section:frame_key()
  return self.graph and self.graph.key or SYMBOL
end

---@return boolean
function Section:uses_stacks()
  return self.children or self.graph ~= nil or self.take ~= nil
end

---@return boolean # Whether its graphs go from callers to callees.
function Section:callers_first()
  return (self.graph and self.graph.order or self.children and "caller") == "caller"
end

---@return boolean
function Section:is_nested()
  return self.spec.hierarchy and self.keys[1] ~= nil or false
end

---@return integer[] # How many keys make a row at each level.
function Section:depths()
  return self:is_nested() and lists.range(#self.keys) or { #self.keys }
end

---@param condition xperf.Condition
---@return xperf.Key[] # The condition holds if it accepts any one's value.
function Section:keys_of(condition)
  return self.rows == "branches" and condition.ends or { condition.key }
end

---@return xperf.Key[] # Those that it groups by, counts, filters by and shows in graphs.
function Section:all_keys()
  local all = lists.append(lists.copy(self.keys), self.counted_keys)
  for _, condition in ipairs(self.conditions) do lists.append(all, self:keys_of(condition)) end
  all[#all + 1] = self.graph and self.graph.key
  return all
end

---@param event xperf.QueryEvent
---@return boolean # Whether its rows cost nanoseconds.
function Section:costs_time(event)
  return self.rows == "samples" and self.spec.weigh_by ~= "weight1" and event.first.is_clock
end

---The same samples by other keys, with plain sums.
---@param group_by xperf.Key[]
---@param conditions? xperf.Condition[] Beyond its own.
---@return xperf.Section
function Section:regrouped(group_by, conditions)
  local other = setmetatable(maps.copy(self), Section)
  other.spec = { weigh_by = self.spec.weigh_by, places = {} }
  other.keys, other.conditions = group_by, lists.append(lists.copy(self.conditions), conditions)
  other.columns, other.counted_keys, other.children = {}, {}, false
  other.graph, other.spare_keys, other.method, other.spread = nil, nil, nil, nil
  return other
end

---What is counted once a key is added.
---@generic T: string?
---@param added xperf.Key
---@param rows T
---@return T
function section.rows_with(added, rows)
  return rows ~= "blocks" and added.source.rows or rows
end

-- Binding --------------------------------------------------------------------------------------------------------

---@class xperf.BindingContext
---@field options table<string, any>
---@field find_key xperf.KeyFinder
---@field sides? xperf.Side[] Without them, anything that could be an event is taken for one.

---@class xperf.Binder
---@field bound xperf.Section
---@field context xperf.BindingContext
---@field recordings? xperf.Side Those whose events formulas name.
---@field by_name table<string, xperf.BoundColumn>
---@field key_index table<string, integer> By the word that named it, and by its name.
local Binder = {}
Binder.__index = Binder

local CURES = {
  key = "'xperf list keys' shows them",
  column = "give a measure such as overhead, samples or period, a metric, or one of 'xperf list keys'",
  name = "give a measure such as overhead, samples or period, an event, or an earlier column",
}

---@param place xperf.Place
---@param what string
---@param word string
---@param ... table Lists of what there is.
local function refuse(place, what, word, ...)
  local known = {}
  for _, names in ipairs({ ... }) do
    for name, value in pairs(names) do known[#known + 1] = type(name) == "number" and value or name end
  end
  place:fail("%s", suggest.unknown(what, word, known, CURES[what]))
end

---@param word string
---@return xperf.Key? key As the options want it.
---@return string[]? known
function Binder:find_key(word)
  local found, known = self.context.find_key(word)
  if not found then return nil, known end
  found.type = types.with_options(found.type, self.context.options)
  return self.context.options.like_perf and keys.in_perf(found) or found
end

---@param word string
---@return integer? index
---@return string[]? known
function Binder:add_key(word)
  if self.key_index[word] then return self.key_index[word] end
  local found, known = self:find_key(word)
  if not found then return nil, known end
  local own = self.bound.keys
  for i, other in ipairs(own) do
    local is_alias = other.source == found.source and other.title == found.title
    if is_alias and other.argument == found.argument then return i end
  end
  own[#own + 1] = found
  self.key_index[word], self.key_index[found.name] = #own, #own
  return #own
end

---A bare name means the key that the section groups by, with the argument that it has there.
---@param word string
---@return xperf.Key?
---@return string[]? known
function Binder:key_named(word)
  if self.key_index[word] then return self.bound.keys[self.key_index[word]] end
  return self:find_key(word)
end

---@param column xperf.BoundColumn
---@return xperf.BoundColumn
function Binder:append(column)
  local bound, measure = self.bound, column.measure
  table.insert(bound.columns, column)
  self.by_name[column.name] = column
  if measure and measure.children then bound.children = true end
  if measure and measure.distinct then table.insert(bound.counted_keys, measure.distinct) end
  if column.event then table.insert(bound.other_events, column.event) end
  return column
end

---@return string[] # What formulas can call the recorded events: first as a whole, then on one type of core.
function Binder:event_names()
  if not self.recordings then return {} end
  return lists.unique(lists.append(events.names(self.recordings, "whole_name"), events.names(self.recordings, "name")))
end

---@param word string
---@return string? # The recording's name for an event.
function Binder:event_named(word)
  local spec = self.bound.spec
  local alias = (spec.events or {})[word]
  if not self.recordings then
    return alias or (word:find("[:/.]") or require("xperf.event.generic").find(word)) and word or nil
  end
  local name = events.named(alias or word, self:event_names())
  if alias and not name then
    spec.places.events:at(word):fail("the recording has no event '%s', only %s; record it with -e", alias,
      table.concat(self:event_names(), ", "))
  end
  return name
end

---@param word string
---@return xperf.Measure?
function Binder:measure(word)
  return measures.find(word, function(name) return (self:key_named(name)) end)
end

---"overhead", "cycles" for that event's period, or "cycles.samples".
---@param word string
---@return xperf.BoundColumn?
function Binder:measure_named(word)
  local measure, event = self:measure(word), nil
  for dot in word:gmatch("()%.") do
    local of_event = not measure and self:measure(word:sub(dot + 1))
    event = of_event and self:event_named(word:sub(1, dot - 1)) or event
    measure = event and of_event or measure
  end
  if not measure then
    event = self:event_named(word)
    measure = event and measures.find("period") or nil
  end
  return measure and {
    name = word, title = event and word or measure.title, format = measure.format, digits = measure.digits,
    measure = measure, event = event, combine = measure.adds_up and "sum" or nil,
  }
end

---@param word string
---@param place xperf.Place
---@return xperf.BoundColumn? column Its operands have been added.
---@return string[] known The names of the metrics, if there is no such one.
function Binder:metric_named(word, place)
  local column, operands = require("xperf.query.metrics").column(word, self.recordings, self.context.options, place)
  if not column then return nil, operands end
  for _, operand in ipairs(operands) do
    if not self.by_name[operand.name] then self:append(operand) end
  end
  return column, {}
end

---Makes sure that rows have this value before the next column is computed.
---@param word string
---@param place xperf.Place
---@param after_comparing? boolean It may be a column of the comparison.
function Binder:require_operand(word, place, after_comparing)
  local method = after_comparing and self.bound.method
  if self.by_name[word] or self.key_index[word] or method and method:has_column(word) then return end
  local column, metric_names = self:measure_named(word), nil
  if not column then column, metric_names = self:metric_named(word, place) end
  if not column then
    return refuse(place, "name", word, measures.names(), self.by_name, self.key_index, self:event_names(),
      self.bound.spec.events or {}, method and method:column_names() or {}, metric_names)
  end
  column.internal = true
  self:append(column)
end

---@param text string
---@param place xperf.Place
---@param after_comparing? boolean
function Binder:require_operands(text, place, after_comparing)
  local formula = require("xperf.metric.formula") -- most layouts have none
  for _, name in ipairs(formula.names(formula.parse_at(text, place))) do
    self:require_operand(name, place, after_comparing)
  end
end

---@param index integer
---@param name? string
---@return xperf.BoundColumn
function Binder:key_column(index, name)
  local key = self.bound.keys[index]
  return {
    name = name or key.name, title = key.title, format = key.format, digits = key.digits, shorten = key.type.shorten,
    key = index,
  }
end

---@param word string
---@param place xperf.Place
---@return xperf.BoundColumn
function Binder:named_column(word, place)
  local index, key_names = self.key_index[word] --[[@as integer?]], nil
  -- weight and its like are averages here, unless the section groups by them.
  if not index and self:measure(word) then return self:measure_named(word) --[[@as xperf.BoundColumn]] end
  if not index then index, key_names = self:add_key(word) end
  if index then return self:key_column(index, word:find("^[%w_]+$") and word or nil) end
  local counted = word:match("^(.+)%.distinct$")
  local column, metric_names = self:measure_named(word), nil
  if not column and counted then refuse(place, "key", counted, key_names or {}) end
  if not column then column, metric_names = self:metric_named(word, place) end
  if not column then refuse(place, "column", word, measures.names(), key_names or {}, metric_names) end
  return column --[[@as xperf.BoundColumn]]
end

---@param entry table As the layout has it.
---@param place xperf.Place
---@return xperf.BoundColumn
function Binder:column(entry, place)
  if (entry.formula and 1 or 0) + (entry.value and 1 or 0) + (entry.share_of and 1 or 0) > 1 then
    place:fail("a column takes one of 'formula', 'value' and 'share_of'")
  end
  if entry.formula then
    self:require_operands(entry.formula, place:at("formula"))
    return { name = entry.name, format = "number", formula = entry.formula }
  end
  if entry.value then
    local value = guard.located(entry.value)
    return { name = entry.name, of_keys = true, value = function(row) return (value(row)) end }
  end
  if entry.share_of then
    return { name = entry.name, format = "percent", share_of = entry.share_of, late = not self.by_name[entry.share_of] }
  end
  return self:named_column(entry.name, place)
end

function Binder:add_columns()
  local bound, shown = self.bound, {}
  local spec = bound.spec
  for i, entry in ipairs(spec.columns) do
    entry = type(entry) == "string" and { name = entry } or entry --[[@as table]]
    local place = spec.places.columns:at(i)
    local column = self:column(entry, place)
    local earlier = self.by_name[column.name]
    if earlier and not earlier.internal then place:fail("there are two columns named '%s'", column.name) end
    if column.name == "reason" or column.name == "keys" then place:fail("'%s' is reserved; rename it", column.name) end
    for _, name in ipairs({ "title", "format", "digits", "hidden", "render" }) do
      if entry[name] ~= nil then column[name] = entry[name] end
    end
    if entry.value or entry.render then bound.calls_functions = true end
    shown[self:append(column).key or 0] = true
  end
  for _, column in ipairs(bound.columns) do
    if column.late then self:require_operand(column.share_of, spec.places.columns:at("share_of")) end
  end
  for index in ipairs(bound.keys) do
    if not shown[index] then self:append(self:key_column(index)) end
  end
end

function Binder:add_orderings()
  local bound, spec = self.bound, self.bound.spec
  for i, word in ipairs(spec.order_by or {}) do
    local sign, name = word:match("^([+-]?)(.*)")
    self:require_operand(name, spec.places.order_by:at(i), true)
    if not self.by_name[name] and self.key_index[name] then name = bound.keys[self.key_index[name]].name end
    bound.orderings[i] = (sign == "-" and "-" or "+") .. name
  end
  for _, column in ipairs(spec.order_by and {} or bound.columns) do
    if column.key and bound.keys[column.key].source.chronological and not bound.method then
      table.insert(bound.orderings, "+" .. column.name)
    end
  end
end

function Binder:add_conditions()
  local spec = self.bound.spec
  for _, word in ipairs(schema.keys(spec.where or {})) do
    local found, known = self:key_named(word)
    if not found then return refuse(spec.places.where:at(word), "key", word, known or {}) end
    table.insert(self.bound.conditions, filters.where(found.ordinary or found, spec.where[word]))
  end
end

---Whether the section names an event of a hybrid CPU by its type of core.
---@return boolean
function Binder:names_core_type()
  local bound = self.bound
  local named, glob = lists.set(bound.other_events), bound.spec.event
  for _, recording in ipairs(self.recordings or {}) do
    for _, event in ipairs(recording.events) do
      local is_chosen = glob and events.matches(glob, event.name) and not events.matches(glob, event.whole_name)
      if event.name ~= event.whole_name and (named[event.name] or is_chosen) then return true end
    end
  end
  return false
end

---@param spec xperf.SectionSpec
---@param context xperf.BindingContext
---@return xperf.Section
local function bind(spec, context)
  local options, sides = context.options, context.sides
  local bound = setmetatable({
    spec = spec, options = options, sides = sides, keys = {}, counted_keys = {}, conditions = {}, columns = {},
    orderings = {}, other_events = {}, rows = spec.rows or "samples", children = false,
    inlines = options.inline ~= false, relative = options.percentage == "relative",
    percent_limit = options.percent_limit, calls_functions = type(spec.filter) == "function",
  }, Section)
  if spec.baseline or sides and sides[2] then
    bound.method = require("xperf.query.methods").find(spec.compute or "cost", spec.places.compute)
  end
  if spec.compute and not bound.method then spec.places.compute:fail("'compute' needs a 'baseline'") end
  local binder = setmetatable(
    { bound = bound, context = context, recordings = sides and sides[1], by_name = {}, key_index = {} }, Binder)
  for i, word in ipairs(spec.group_by or {}) do
    local index, known = binder:add_key(word)
    if not index then refuse(spec.places.group_by:at(i), "key", word, known or {}) end
  end
  binder:add_columns()
  binder:add_conditions()
  if type(spec.filter) == "string" then
    binder:require_operands(spec.filter --[[@as string]], spec.places.filter, true)
  end
  binder:add_orderings()
  for _, name in ipairs(bound.calls_functions and { "overhead", "samples", "period" } or {}) do
    binder:require_operand(name, spec.places.columns)
  end
  if bound.percent_limit then binder:require_operand("overhead", spec.places.columns) end
  for _, key in ipairs(bound:all_keys()) do bound.rows = section.rows_with(key, bound.rows) end
  bound.children = bound.children and bound.rows == "samples" -- a branch has no callers
  bound.by_core_type = binder:names_core_type()
  return bound
end

---Whether a word names a measure or a metric.
---@param word string
---@param find_key xperf.KeyFinder
---@return boolean
function section.names_number(word, find_key)
  return measures.find(word, find_key) ~= nil or require("xperf.query.metrics").exists(word)
end

---Where a list of columns has a measure, under any of its names.
---@param columns (string|table)[]
---@param measure string
---@return integer?
function section.position_of(columns, measure)
  local wanted = measures.find(measure)
  for i, column in ipairs(columns) do
    local name = type(column) == "string" and column or not column.formula and column.name
    if name == measure or name and wanted and measures.find(name) == wanted then return i end
  end
end

---Puts `children` before `overhead`.
---@param spec xperf.SectionSpec
local function add_children(spec)
  local position = section.position_of(spec.columns, "overhead")
  if not position or section.position_of(spec.columns, "children") then return end
  spec.columns, spec.order_by = lists.copy(spec.columns), spec.order_by and lists.copy(spec.order_by)
  if type(spec.columns[position]) == "string" then
    spec.columns[position] = { name = spec.columns[position], title = "Self" }
  end
  table.insert(spec.columns, position, "children")
  if (spec.order_by or {})[1] == "-overhead" then table.insert(spec.order_by, 1, "-children") end
end

---@param bound xperf.Section
---@return xperf.Key? # One of code that callers have no value for.
local function key_without_callers(bound)
  for _, key in ipairs(bound.keys) do
    if key.source.not_of_callers then return key end
  end
end

---@param sides? xperf.Side[]
---@return boolean
function section.has_stacks(sides)
  for _, side in ipairs(sides or {}) do
    for _, recording in ipairs(side) do
      if recording:has("stacks") then return true end
    end
  end
  return false
end

---@param spec xperf.SectionSpec
---@param context xperf.BindingContext
---@return xperf.Section
function section.bind(spec, context)
  spec.columns = spec.columns or { "overhead", "samples" }
  local bound = bind(spec, context)
  local obstacle = key_without_callers(bound)
  local can_have_children = section.has_stacks(context.sides) and bound.rows == "samples"
  if spec.children and can_have_children and (context.options.children or not obstacle) then
    add_children(spec)
    bound = bind(spec, context)
  end
  if obstacle and bound.children then
    fail("the key '%s' has no children totals; use '%s', or --no-children", obstacle.name,
      obstacle.source.not_of_callers)
  end
  for _, key in ipairs(bound.keys) do
    if spec.totals and key.spans_events then spec.places.totals:fail("'totals' cannot add up different events") end
  end
  lists.append(bound.conditions, filters.of_options(bound, context.options))
  return bound
end

return section
