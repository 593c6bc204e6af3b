---Resolves the names in one section of a layout to keys, measures, events and formulas.
local key = require("xperf.report.key")
local lists = require("xperf.lists")
local measures = require("xperf.report.measures")
local order = require("xperf.table.order")
local plain = require("xperf.table.sheet").plain
local sources = require("xperf.report.sources")

local section = {}

---A column, or an operand that a formula needs. One of `key`, `measure`, `compute` and `share_of` is set.
---@class xperf.BoundColumn: xperf.Column
---@field key? integer Its place among the section's keys.
---@field measure? xperf.Measure
---@field event? string For a measure of another event than the table's.
---@field compute? fun(row: table): any, string?
---@field from_row? boolean `compute` is the layout's own function, which may look at the keys.
---@field share_of? string
---@field tally? xperf.Tally For a measure repeated for another event of a group, which also sets `repeats`.
---@field repeats? boolean
---@field late? boolean It is a share of a later column, so it is computed last.
---@field by_depth? xperf.BoundColumn[] In a hierarchy, the columns of the keys that share this one.
---@field internal? boolean Not part of the table.

---@class xperf.Condition
---@field key xperf.Key
---@field accepts fun(value: any): boolean
---@field ends? xperf.Key[] In rows of branches these stand for `key`, and it is enough that one is accepted.
---@field origins_of? table<string, boolean> The names of the symbols whose origins it looks at.

---@class xperf.Section
---@field spec xperf.SectionSpec
---@field keys xperf.Key[]
---@field conditions xperf.Condition[]
---@field columns xperf.BoundColumn[] In the order in which they are computed, which keeps that of the table.
---@field orderings xperf.Ordering[]
---@field filter? fun(row: table): any
---@field rows "samples"|"branches"|"blocks"
---@field children boolean
---@field other_events string[] Those that formulas name.
---@field wants_key_values boolean Functions in the layout see `row.keys`.
---@field plan xperf.Plan Set by the profile, as is `graph`.
---@field graph? xperf.GraphStyle
---@field spare_keys? xperf.Key[] Also counted, so that a later filter or grouping needs no second read.
---@field apart? boolean It has far more raw rows than the sections before it, so it does not share theirs.

---@class xperf.BindingContext
---@field events? string[] The recording's; without them, anything that could be an event is taken for one.
---@field fields? table<string, any> The names of its tracepoint fields.

---@class xperf.Binder
---@field bound xperf.Section
---@field context xperf.BindingContext
---@field by_name table<string, xperf.BoundColumn>
---@field key_index table<string, integer> By the word that named it, and by its name.
local Binder = {}
Binder.__index = Binder

local CURES = {
  key = "'xperf list keys' shows them",
  column = "give a measure such as overhead, samples or period, or one of 'xperf list keys'",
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
  place:fail("%s", require("xperf.suggest").unknown(what, word, known, CURES[what]))
end

---@param word string
---@return integer? index
---@return string[]? known
function Binder:add_key(word)
  if self.key_index[word] then return self.key_index[word] end
  local found, known = key.find(word, self.context.fields)
  if not found then return nil, known end
  local keys = self.bound.keys
  for i, other in ipairs(keys) do
    if other.from == found.from and other.title == found.title and other.argument == found.argument then return i end
  end
  keys[#keys + 1] = found
  self.key_index[word], self.key_index[found.name] = #keys, #keys
  return #keys
end

---@param column xperf.BoundColumn
---@return xperf.BoundColumn
function Binder:append(column)
  table.insert(self.bound.columns, column)
  self.by_name[column.name] = column
  self.bound.children = self.bound.children or column.measure ~= nil and column.measure.children == true
  return column
end

---The recording's name for an event: the same, in another letter case, or with modifiers or a PMU.
---@param word string
---@return string?
function Binder:event_named(word)
  local alias = (self.bound.spec.events or {})[word]
  if not self.context.events then
    return alias or (word:find("[:/.]") or require("xperf.event.generic").find(word)) and word or nil
  end
  local wanted = (alias or word):lower()
  for _, form in ipairs({ ".*", "^(.*):%a+$", "^[^/]*/([^/:,]*)", "^[^/]*" }) do
    for _, name in ipairs(self.context.events) do
      if name:lower():match(form) == wanted then return name end
    end
  end
  if alias then
    self.bound.spec.places.events:at(word):fail("the recording has no event '%s', only %s; record it with -e",
      alias, table.concat(self.context.events, ", "))
  end
end

---"overhead", "cycles" for that event's period, or "cycles.samples".
---@param word string
---@return xperf.BoundColumn?
function Binder:measure_named(word)
  local measure, event = measures.find(word), nil
  for dot in word:gmatch("()%.") do
    if not measure and measures.find(word:sub(dot + 1)) then
      event = self:event_named(word:sub(1, dot - 1))
      measure = event and measures.find(word:sub(dot + 1)) or nil
    end
  end
  if not measure then
    event = self:event_named(word)
    measure = event and measures.find("period") or nil
  end
  if not measure then return nil end
  if event then table.insert(self.bound.other_events, event) end
  return {
    name = word, title = event and word or measure.title, format = measure.format, digits = measure.digits,
    measure = measure, event = event,
  }
end

---Makes sure that rows have this value before the next column is computed.
---@param word string
---@param place xperf.Place
function Binder:require_operand(word, place)
  if self.by_name[word] or self.key_index[word] then return end
  local column = self:measure_named(word)
  if not column then
    return refuse(place, "name", word, measures.names(), self.by_name, self.key_index, self.context.events or {},
      self.bound.spec.events or {})
  end
  column.internal = true
  self:append(column)
end

---@param text string
---@param place xperf.Place
---@return fun(row: table): number?, string?
function Binder:formula(text, place)
  local formula = require("xperf.metric.formula")
  local tree = formula.parse_at(text, place)
  local names, evaluate, operands = formula.names(tree), formula.compile(tree), {}
  for _, name in ipairs(names) do self:require_operand(name, place) end
  return function(row)
    for _, name in ipairs(names) do
      local value = row[name]
      operands[name] = type(value) == "cdata" and value.number or value
    end
    return evaluate(operands)
  end
end

---@param index integer
---@param name? string
---@return xperf.BoundColumn
function Binder:key_column(index, name)
  local found = self.bound.keys[index]
  return {
    name = name or found.name, title = found.title, format = found.format, digits = found.digits,
    shorten = found.shorten, key = index,
  }
end

---@param spec table
---@param place xperf.Place
---@return xperf.BoundColumn
function Binder:column(spec, place)
  if (spec.formula and 1 or 0) + (spec.value and 1 or 0) + (spec.share_of and 1 or 0) > 1 then
    place:fail("a column takes one of 'formula', 'value' and 'share_of'")
  end
  if spec.formula then
    return { name = spec.name, format = "number", compute = self:formula(spec.formula, place:at("formula")) }
  end
  if spec.value then
    return { name = spec.name, from_row = true, compute = function(row) return (spec.value(plain(row))) end }
  end
  if spec.share_of then
    return { name = spec.name, format = "percent", share_of = spec.share_of, late = not self.by_name[spec.share_of] }
  end
  local index, known = self.key_index[spec.name] --[[@as integer?]], nil
  local measure = not index and measures.find(spec.name) and self:measure_named(spec.name)
  if not index and not measure then index, known = self:add_key(spec.name) end
  local column = index and self:key_column(index, spec.name:find("^[%w_]+$") and spec.name or nil)
    or measure or self:measure_named(spec.name)
  if not column then refuse(place, "column", spec.name, measures.names(), known or {}) end
  return column --[[@as xperf.BoundColumn]]
end

function Binder:add_columns()
  local spec, shown = self.bound.spec, {}
  for i, entry in ipairs(spec.columns or { "overhead", "samples" }) do
    entry = type(entry) == "string" and { name = entry } or entry --[[@as table]]
    local place = spec.places.columns:at(i)
    local column = self:column(entry, place)
    local earlier = self.by_name[column.name]
    if earlier and not earlier.internal then place:fail("there are two columns named '%s'", column.name) end
    if column.name == "reason" or column.name == "keys" then place:fail("'%s' is reserved; rename it", column.name) end
    for _, name in ipairs({ "title", "format", "digits", "hidden" }) do
      if entry[name] ~= nil then column[name] = entry[name] end
    end
    column.render = entry.render and function(value, row) return (entry.render(value, plain(row))) end
    self.bound.wants_key_values = self.bound.wants_key_values or (entry.value or entry.render) ~= nil
    shown[self:append(column).key or 0] = true
  end
  for _, column in ipairs(self.bound.columns) do
    if column.late then self:require_operand(column.share_of, spec.places.columns:at("share_of")) end
  end
  for index in ipairs(self.bound.keys) do
    if not shown[index] then self:append(self:key_column(index)) end
  end
end

function Binder:add_orderings()
  local bound = self.bound
  for i, word in ipairs(bound.spec.order_by or {}) do
    bound.orderings[i] = order.parse(word)
    self:require_operand(bound.orderings[i].name --[[@as string]], bound.spec.places.order_by:at(i))
  end
  if not bound.spec.order_by then
    for _, column in ipairs(bound.columns) do
      local from = column.key and bound.keys[column.key].from
      if from == "time" or from == "clock" then table.insert(bound.orderings, { name = column.name }) end
    end
  end
  -- Ties go by every column in turn, so that the order never depends on how the work was shared.
  for _, by_key in ipairs({ false, true }) do
    for _, column in ipairs(bound.columns) do
      if (column.key ~= nil) == by_key and not column.internal then
        table.insert(bound.orderings, { name = column.name, descending = not by_key })
      end
    end
  end
end

---@param patterns string[]
---@return fun(text: string, longer: string[]?): boolean # `longer` has other ways to write the same value.
local function glob_matcher(patterns)
  local glob_matches = require("xperf.core.system").glob_matches
  return function(text, longer)
    local wanted, any_positive = false, false
    for _, pattern in ipairs(patterns) do
      local glob = pattern:match("^!(.+)") or pattern
      local matches = glob == text or glob_matches(glob, text)
      for i = 1, longer and #longer or 0 do
        matches = matches or longer and (glob == longer[i] or glob_matches(glob, longer[i]))
      end
      if glob ~= pattern and matches then return false end
      wanted, any_positive = wanted or matches, any_positive or glob == pattern
    end
    return wanted or not any_positive
  end
end

---Patterns match a value's label, also with what a report adds to tell it from another.
---@param found xperf.Key
---@param patterns string[]
---@return xperf.Condition
local function condition_on(found, patterns)
  local matches, names = glob_matcher(patterns), require("xperf.report.names")
  local qualified = found.relabel == names.tell_symbols_apart and names.qualified_in(patterns) or nil
  local by_folder = found.relabel == names.shorten_paths and table.concat(patterns):find("/", 1, true)
  return { key = found, origins_of = qualified, accepts = function(value)
    local longer = by_folder and names.endings(value)
      or qualified and qualified[value.name] and { names.in_full(value) } or nil
    return matches(tostring(found.label and found.label(value) or value), longer)
  end }
end

function Binder:add_conditions()
  local spec = self.bound.spec
  for _, word in ipairs(require("xperf.module.schema").keys(spec.where or {})) do
    local found, known = key.find(word, self.context.fields)
    if not found then return refuse(spec.places.where:at(word), "key", word, known or {}) end
    table.insert(self.bound.conditions, condition_on(found, spec.where[word]))
  end
end

---@param spec xperf.SectionSpec
---@param context xperf.BindingContext
---@return xperf.Section
function section.bind(spec, context)
  local bound = {
    spec = spec, keys = {}, conditions = {}, columns = {}, orderings = {}, other_events = {},
    rows = spec.rows or "samples", children = false, wants_key_values = type(spec.filter) == "function",
  }
  local binder = setmetatable({ bound = bound, context = context, by_name = {}, key_index = {} }, Binder)
  for i, word in ipairs(spec.group_by or {}) do
    local index, known = binder:add_key(word)
    if not index then refuse(spec.places.group_by:at(i), "key", word, known or {}) end
  end
  binder:add_columns()
  binder:add_conditions()
  if type(spec.filter) == "function" then
    bound.filter = function(row) return spec.filter(plain(row)) end
  elseif spec.filter then
    local holds = binder:formula(spec.filter --[[@as string]], spec.places.filter)
    bound.filter = function(row) return (holds(row) or 0) ~= 0 end
  end
  binder:add_orderings()
  for _, used in ipairs(section.all_keys(bound)) do bound.rows = section.rows_with(used, bound.rows) end
  bound.children = bound.children and bound.rows == "samples" -- a branch has no callers
  return bound
end

---What is counted once a key is added.
---@generic T: string?
---@param added xperf.Key
---@param rows T
---@return T
function section.rows_with(added, rows)
  return rows ~= "blocks" and sources[added.from].rows or rows
end

---@param bound xperf.Section
---@param condition xperf.Condition
---@return xperf.Key[] # It holds if it accepts any one's value.
function section.keys_of(bound, condition)
  return bound.rows == "branches" and condition.ends or { condition.key }
end

---@param bound xperf.Section
---@param event xperf.RecordedEvent
---@return boolean # Whether its rows cost nanoseconds.
function section.costs_time(bound, event)
  return bound.rows == "samples" and bound.spec.weigh_by ~= "weight1"
    and require("xperf.core.numbers").is_clock(event.description)
end

---The keys that it groups by, then those that it only filters by.
---@param bound xperf.Section
---@return xperf.Key[]
function section.all_keys(bound)
  local keys = lists.copy(bound.keys)
  for _, condition in ipairs(bound.conditions) do lists.append(keys, section.keys_of(bound, condition)) end
  return keys
end

return section
