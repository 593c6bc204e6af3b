---The options that `report`, `top` and `diff` share, and the sections that they ask for.
local fail = require("xperf.fail")
local graph = require("xperf.report.graph")
local lists = require("xperf.lists")
local loader = require("xperf.module.loader")
local maps = require("xperf.maps")
local measures = require("xperf.report.measures")
local profile = require("xperf.report.profile")
local section = require("xperf.report.section")

local request = {}

---@type xperf.Option[]
request.layout_options = {
  { name = "layout", value = "NAME|FILE", complete = "layouts", about = "The report's layout" },
  { name = "sort", short = "s", value = "KEY,...", list = true, complete = "keys",
    about = "Group by these keys, built-in or modules; +KEY adds to the layout's" },
  { name = "where", value = "KEY=GLOB,...", repeats = true, about = "Only samples whose key matches; !GLOB negates" },
  { name = "percent-limit", value = "PERCENT", type = "number", about = "Hide rows under this share" },
  { name = "percentage", value = "BASE", choices = { "absolute", "relative" }, default = "absolute",
    about = "Whether shares are of all samples or of those that the filters keep" },
}

---@param letters {fields: string?} The short flags that differ between commands.
---@return xperf.Option[]
function request.column_options(letters)
  return {
    { name = "fields", short = letters.fields, value = "COLUMN,...", list = true,
      about = "Show these measures and keys; +COLUMN adds" },
    { name = "show-nr-samples", short = "n", about = "Show the number of samples" },
    { name = "show-total-period", about = "Show the sum of periods" },
    { name = "show-cpu-utilization", about = "Show the kernel's and the user's share of each row" },
    { name = "children", about = "Also bill each function for what it calls; the default where there are stacks" },
    { name = "hierarchy", short = "H", about = "Nest each key under the one before" },
    { name = "group", about = "Put all events side by side; --no-group also parts grouped ones" },
    { name = "inline", default = true, about = "Inlined calls are frames; on unless --no-inline" },
  }
end

---Stands in for a module's line where a value came from the command line.
---@param flag string
---@return xperf.Place
local function typed_at(flag)
  local place = {}
  function place.at() return place end
  function place.fail(_, format, ...) fail("%s: %s", flag, format:format(...)) end
  return place
end

---@param sessions xperf.Session[]
---@param wanted fun(event: xperf.RecordedEvent): any
---@return boolean
local function any_event(sessions, wanted)
  for _, session in ipairs(sessions) do
    if session:any_event(wanted) then return true end
  end
  return false
end

---@param options table<string, any>
---@param sessions xperf.Session[]
---@return string
local function default_layout(options, sessions)
  if options.total_cycles then return "total-cycles" end
  if options.mem_mode then return "memory" end
  local has_branches =
    any_event(sessions, function(event) return event.has.branch_stack and not event.has.call_stack end)
  if options.branch_stack or options.branch_stack == nil and has_branches then return "branches" end
  return "default"
end

---Settles what is counted and what it costs, before `-s` and `-F` replace the keys that imply it.
---@param spec xperf.SectionSpec
---@param options table<string, any>
---@param wants_callers boolean Which only samples have, so branches are then not counted unless they are asked for.
local function apply_mode(spec, options, wants_callers)
  if options.mem_mode then spec.weigh_by = "weight1" end
  spec.rows = options.total_cycles and "blocks" or options.branch_stack and "branches" or nil
  if wants_callers and not spec.rows and not options.layout then return end
  for _, word in ipairs(spec.group_by or {}) do
    local key = require("xperf.report.builtin_keys")[word:lower()]
    spec.rows = key and section.rows_with(key, spec.rows) or spec.rows
  end
end

---@param options table<string, any>
---@param sessions xperf.Session[]
local function check_mem_mode(options, sessions)
  if options.branch_stack or options.total_cycles then
    fail("--mem-mode counts samples and %s counts branches; leave one out",
      options.total_cycles and "--total-cycles" or "--branch-stack")
  end
  for _, session in ipairs(sessions) do
    if not session:any_event(function(event) return event.has.weight or event.has.data_src end) then
      fail("%s has no memory accesses for --mem-mode; record with -d -W", session.name)
    end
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

---@param columns (string|table)[]
---@param measure string
---@return integer?
local function position_of(columns, measure)
  local wanted = measures.find(measure)
  for i, column in ipairs(columns) do
    local name = type(column) == "string" and column or not column.formula and column.name
    if name == measure or name and wanted and measures.find(name) == wanted then return i end
  end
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

---With `-s`, the layout keeps its measures and formulas but not its keys.
---@param spec xperf.SectionSpec
---@param words string[]
local function apply_sort(spec, words)
  local keys, columns, orderings, was_key = {}, {}, {}, {}
  for _, word in ipairs(spec.group_by or {}) do was_key[word] = true end
  for _, column in ipairs(spec.columns) do
    local name = type(column) == "string" and column or column.name
    if not was_key[name] and not (type(column) == "table" and column.value) then columns[#columns + 1] = column end
  end
  for _, word in ipairs(words) do
    -- weight and its like are keys here, and averages in -F.
    if measures.find(word) and not require("xperf.report.builtin_keys")[word] then
      local position = position_of(columns, word)
      if position then table.remove(columns, position) end
      table.insert(columns, position or #columns + 1, word)
      orderings[#orderings + 1] = "-" .. word
    else
      keys[#keys + 1] = word
    end
  end
  if orderings[1] or was_key[((spec.order_by or {})[1] or ""):match("^[+-]?(.*)")] then spec.order_by = orderings end
  spec.group_by, spec.columns, spec.places.group_by = keys, columns, typed_at("--sort")
end

---@param options table<string, any>
---@return boolean
local function replaces_columns(options)
  return options.fields and not (options.fields[1] or ""):find("^%+") or false
end

---@param spec xperf.SectionSpec
---@param options table<string, any>
local function apply_columns(spec, options)
  spec.columns = spec.columns or { "overhead", "samples" }
  if options.sort then apply_sort(spec, extended(options.sort, spec.group_by) --[[@as string[] ]]) end
  if options.fields then
    if replaces_columns(options) then
      -- Only -s and the keys among the fields group the rows, as in perf.
      spec.columns = {}
      if not options.sort then spec.group_by, spec.order_by = {}, nil end
    end
    for _, word in ipairs(options.fields) do
      local name = word:match("^%+?(.*)")
      if position_of(spec.columns, name) then reveal(spec.columns, name) else table.insert(spec.columns, name) end
    end
    spec.places.columns = typed_at("--fields")
  end
  if options.show_total_period then reveal(spec.columns, "period") end
  if options.show_nr_samples then reveal(spec.columns, "samples") end
  if options.show_cpu_utilization then
    for _, name in ipairs({ "overhead_us", "overhead_sys" }) do
      reveal(spec.columns, name)
    end
  end
  spec.hierarchy = options.hierarchy or spec.hierarchy
end

---A stack holds its callers' places in their objects, and not their addresses.
---@param spec xperf.SectionSpec
---@return boolean
local function goes_by_address(spec)
  return (position_of(spec.columns, "addr") or position_of(spec.group_by or {}, "addr")) ~= nil
end

---@param spec xperf.SectionSpec
local function add_children(spec)
  local position = position_of(spec.columns, "overhead")
  if not position or position_of(spec.columns, "children") then return end
  if type(spec.columns[position]) == "string" then
    spec.columns[position] = { name = spec.columns[position], title = "Self" }
  end
  table.insert(spec.columns, position, "children")
  if (spec.order_by or {})[1] == "-overhead" then table.insert(spec.order_by, 1, "-children") end
end

---@param spec xperf.SectionSpec
---@param conditions? string[]
local function apply_where(spec, conditions)
  for _, condition in ipairs(conditions or {}) do
    local word, globs = condition:match("^(.+)=([^=]*)$")
    if not word then fail("--where needs KEY=GLOB, such as dso=libc*, not '%s'", condition) end
    spec.where, spec.places.where = spec.where or {}, typed_at("--where")
    spec.where[word] = {}
    for glob in globs:gmatch("[^,]+") do table.insert(spec.where[word], glob) end
  end
end

---@param bound xperf.Section
---@param objects? boolean Not only source files.
local function show_folders(bound, objects)
  for _, key in ipairs(bound.keys) do
    local names_files = key.relabel == require("xperf.report.names").shorten_paths
    if names_files then key.label, key.relabel = tostring, function() end end
    if objects and key.value == require("xperf.report.builtin_keys").dso.value then
      key.value = function(dso) return dso.path end
    end
  end
end

---@param sessions xperf.Session[]
---@return xperf.BindingContext
local function context_of(sessions)
  local context = { events = {}, fields = {} }
  for _, session in ipairs(sessions) do
    for _, event in ipairs(session.events) do table.insert(context.events, event.name) end
    for name in pairs(session:field_names()) do context.fields[name] = true end
  end
  return context
end

---@param options table<string, any> Besides the options above: `call_graph`, `inverted`, `total_cycles`, `mem_mode`,
---  `branch_stack`, `dsos`, `symbols`, and `graphs` if the output can show call graphs.
---@param sessions xperf.Session[]
---@return xperf.Section[]
---@return xperf.Layout
function request.sections(options, sessions)
  if options.mem_mode then check_mem_mode(options, sessions) end
  local layout = loader.load("layouts", options.layout or default_layout(options, sessions))
  local has_stacks, sections = any_event(sessions, profile.has_stacks), {}
  local style = graph.parse_style(options.call_graph)
  style.order = options.inverted and "caller" or style.order
  local wants_graphs = options.call_graph and style.type ~= "none"
  if wants_graphs and not has_stacks then fail("%s has no call chains; record with -g", sessions[1].name) end
  for i, spec in ipairs(layout.sections) do
    apply_mode(spec, options, has_stacks and (wants_graphs or options.children or options.inverted))
    apply_columns(spec, options)
    apply_where(spec, options.where)
    local by_default = layout.name == "default" and not replaces_columns(options) and not spec.hierarchy
      and not goes_by_address(spec) and not spec.rows
    if has_stacks and (options.children or options.children == nil and by_default) then add_children(spec) end
    local bound = section.bind(spec, context_of(sessions))
    if bound.children and goes_by_address(spec) then
      fail("the key 'addr' has no children totals; use 'symoff', or --no-children")
    end
    if options.dsos or options.symbols or options.symbol_filter or options.hide_unresolved then
      require("xperf.report.code_filters")(bound, options)
    end
    for _, key in ipairs(options.field_separator and bound.keys or {}) do maps.merge(key, key.in_perf or {}) end
    if options.full_source_path or options.verbose then show_folders(bound, options.verbose) end
    if options.graphs and has_stacks and style.type ~= "none" and bound.rows == "samples"
      and (spec.graph or options.call_graph or options.inverted) then
      bound.graph = style
    end
    sections[i] = bound
  end
  return sections, layout
end

return request
