---What the flags of `report`, `top` and `diff` do to a layout.
local events = require("xperf.query.events")
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local loader = require("xperf.module.loader")
local prepare = require("xperf.query.prepare")
local section = require("xperf.query.section")

local flags = {}

local position_of = section.position_of

---Stands in for a module's line where a value came from the command line.
---@param flag string
---@return xperf.Place
local function typed_at(flag)
  local place = {}
  function place.at() return place end
  function place.fail(_, format, ...) fail("%s: %s", flag, format:format(...)) end
  return place
end

---@param side xperf.Side
---@return boolean
local function has_branches(side)
  for _, recording in ipairs(side) do
    for _, event in ipairs(recording.events) do
      if event.has.branch_stack and not event.has.call_stack then return true end
    end
  end
  return false
end

---@param options table<string, any>
---@param side xperf.Side
---@return string
local function default_layout(options, side)
  local draws_graphs = options.call_graph and options.call_graph:lower() ~= "none"
  local is_shaped = options.sort or options.fields or draws_graphs or options.children or options.hierarchy
    or options.stack_style or options.like_perf
  local first_event = side[1].events[1]
  local shows_waits = first_event and first_event.name:match("^[^/]*") == "wall" and not is_shaped
  if options.compares then return shows_waits and "waits-diff" or "diff" end
  if options.total_cycles then return "total-cycles" end
  if options.mem_mode then return "memory" end
  if options.branch_stack or options.branch_stack == nil and has_branches(side) then return "branches" end
  return shows_waits and "waits" or "default"
end

---@param options table<string, any>
---@param side xperf.Side
local function check_mem_mode(options, side)
  if options.branch_stack or options.total_cycles then
    fail("--mem-mode counts samples and %s counts branches; leave one out",
      options.total_cycles and "--total-cycles" or "--branch-stack")
  end
  for _, recording in ipairs(side) do
    if not (recording:has("weight") or recording:has("data_src")) then
      fail("%s has no memory accesses for --mem-mode; record with -d -W", recording.name)
    end
  end
end

---Settles what is counted and what it costs, before `-s` and `-F` replace the keys that imply it.
---@param spec xperf.SectionSpec
---@param options table<string, any>
---@param find_key xperf.KeyFinder
---@param wants_callers any Which only samples have, so branches are then not counted unless they are asked for.
local function apply_mode(spec, options, find_key, wants_callers)
  if options.mem_mode then spec.weigh_by = "weight1" end
  spec.rows = options.total_cycles and "blocks" or options.branch_stack and "branches" or nil
  if wants_callers and not spec.rows and not options.layout then return end
  for _, word in ipairs(spec.group_by or {}) do
    local key = find_key(word)
    spec.rows = key and section.rows_with(key, spec.rows) or spec.rows
  end
end

---@param words? string[]
---@param base? any[]
---@return any[]? list The words, after `base` if the first starts with "+".
local function extended(words, base)
  if not words or not words[1] or words[1]:sub(1, 1) ~= "+" then return words end
  local list = lists.copy(base)
  for _, word in ipairs(words) do list[#list + 1] = word:match("^%+?(.*)") end
  return list
end

---Shows a measure, after the shares if it is new.
---@param columns (string|table)[]
---@param name string
local function reveal(columns, name)
  local position = position_of(columns, name)
  if position then
    if type(columns[position]) == "table" then columns[position].hidden = false end
  else
    table.insert(columns, (position_of(columns, "overhead") or 0) + 1, name)
  end
end

---With `-s`, the layout keeps its measures and formulas but not its keys. A word that is no key orders the rows.
---@param spec xperf.SectionSpec
---@param words string[]
---@param find_key xperf.KeyFinder
local function apply_sort(spec, words, find_key)
  local keys, columns, orderings, was_key = {}, {}, {}, lists.set(spec.group_by)
  for _, column in ipairs(spec.columns) do
    local name = type(column) == "string" and column or column.name
    if not was_key[name] and not (type(column) == "table" and column.value) then columns[#columns + 1] = column end
  end
  for _, word in ipairs(words) do
    -- weight and its like are keys here, and averages in -F.
    if not find_key(word) and section.names_number(word, find_key) then
      local position = position_of(columns, word)
      if position then table.remove(columns, position) end
      table.insert(columns, position or #columns + 1, word)
      orderings[#orderings + 1] = "-" .. word
    else
      keys[#keys + 1] = word
    end
  end
  if orderings[1] or was_key[((spec.order_by or {})[1] or ""):match("^[+-]?(.*)")] then spec.order_by = orderings end
  if orderings[1] then spec.places.columns, spec.places.order_by = typed_at("--sort"), typed_at("--sort") end
  spec.group_by, spec.columns, spec.places.group_by = keys, columns, typed_at("--sort")
end

---@param spec xperf.SectionSpec
---@param options table<string, any>
local function apply_fields(spec, options)
  if not (options.fields[1] or ""):find("^%+") then
    -- Only -s and the keys among the fields group the rows, as in perf.
    spec.columns, spec.children = {}, false
    if not options.sort then spec.group_by, spec.order_by = {}, nil end
  end
  for _, word in ipairs(options.fields) do
    local name = word:match("^%+?(.*)")
    if position_of(spec.columns, name) then reveal(spec.columns, name) else table.insert(spec.columns, name) end
  end
  spec.places.columns = typed_at("--fields")
end

---@param spec xperf.SectionSpec
---@param options table<string, any>
---@param find_key xperf.KeyFinder
local function apply_columns(spec, options, find_key)
  spec.columns = lists.copy(spec.columns or { "overhead", "samples" })
  if options.sort then apply_sort(spec, extended(options.sort, spec.group_by) --[[@as string[] ]], find_key) end
  if options.fields then apply_fields(spec, options) end
  if options.show_total_period then reveal(spec.columns, "period") end
  if options.show_nr_samples then reveal(spec.columns, "samples") end
  if options.show_cpu_utilization then
    reveal(spec.columns, "overhead_us")
    reveal(spec.columns, "overhead_sys")
  end
  if options.hierarchy and not spec.hierarchy then spec.hierarchy, spec.children = true, false end
  if options.children ~= nil then spec.children = options.children end
end

---@param spec xperf.SectionSpec
---@param conditions string[]
local function apply_where(spec, conditions)
  spec.where, spec.places.where = spec.where or {}, typed_at("--where")
  local order = require("xperf.module.schema").keys(spec.where)
  local where = {}
  for _, word in ipairs(order) do where[word] = spec.where[word] end
  for _, condition in ipairs(conditions) do
    local word, globs = condition:match("^(.+)=([^=]*)$")
    if not word then fail("--where needs KEY=GLOB, such as dso=libc*, not '%s'", condition) end
    where[word] = lists.words(globs, "[^,]+")
  end
  spec.where = where
end

---`--baseline` is for the sections that compare. In a layout that has none, all of them do.
---@param specs xperf.SectionSpec[]
local function apply_baseline(specs)
  for _, spec in ipairs(specs) do
    if spec.baseline then return end
  end
  for _, spec in ipairs(specs) do spec.baseline, spec.children = true, false end
end

---@param sides xperf.Side[]
---@param options table<string, any>
---@return xperf.Section[]
---@return xperf.Layout
function flags.sections(sides, options)
  if options.mem_mode then check_mem_mode(options, sides[1]) end
  local layout = loader.load("layouts", options.layout or default_layout(options, sides[1]))
  local find_key, has_stacks = prepare.key_finder(sides), section.has_stacks(sides)
  local wants_graphs = options.call_graph and not options.call_graph:lower():find("none", 1, true)
  if wants_graphs and not has_stacks then fail("%s has no call chains; record with -g", sides[1][1].name) end
  if options.only_event then events.check_glob(options.only_event, sides[1], typed_at("--event")) end
  if options.baseline then apply_baseline(layout.sections) end
  for _, spec in ipairs(layout.sections) do
    apply_mode(spec, options, find_key, has_stacks and (wants_graphs or options.children or options.inverted))
    apply_columns(spec, options, find_key)
    if options.where then apply_where(spec, options.where) end
    if options.compute then spec.compute, spec.places.compute = options.compute, typed_at("--compute") end
    if options.only_event then spec.event = options.only_event end
    spec.limit = options.entries or spec.limit or options.fitting_entries
  end
  return prepare.sections(layout.sections, sides, options, find_key), layout
end

return flags
