---Key modules. A key says what rows are grouped and filtered by: a source of subjects, and a value for each subject.
local columns = require("xperf.table.columns")
local guard = require("xperf.module.guard")
local lists = require("xperf.lists")
local loader = require("xperf.module.loader")
local maps = require("xperf.maps")
local schema = require("xperf.module.schema")
local sources = require("xperf.query.sources")
local system = require("xperf.core.system")
local types = require("xperf.samples.types")

local key = {}

---What `xperf.sort_key` takes. With none of `value`, `field` and `rules`, the subject itself is the key.
---@class xperf.KeyDefinition
---@field from string What the key is computed from, such as `sym`, `dso`, `stack` or `thread`.
---@field value? fun(subject: any, argument?: string): any Runs once for each distinct subject.
---@field field? string The key is this field of the subject.
---@field rules? {match: string|string[], value: string}[] The first whose glob matches the subject's name gives it.
---@field default? string The key where those give nothing; by default `other`.
---@field argument? string The default for what follows `=` in `-s NAME=ARGUMENT`.
---@field about? string One line for `xperf list keys`.
---@field title? string The column's heading.
---@field format? xperf.CellFormat How people see its numbers.
---@field digits? integer Decimals.
---@field optional? boolean A recording may lack the field that the key is from.
---@field times_samples? boolean A row shows the value times its number of samples.
---@field spans_events? boolean The key tells events apart, so they all share one table.
---@field perf? {text: (fun(label: any): string)?, from: string?, title: string?} What differs under `-t`.

---A key as queries use it.
---@class xperf.Key
---@field name string
---@field source xperf.Source
---@field type xperf.ValueType Of its values.
---@field argument? string What followed "=".
---@field value? fun(subject: any, argument?: string): any By default the subject itself.
---@field default? string
---@field about? string
---@field title? string
---@field format? xperf.CellFormat
---@field digits? integer
---@field optional? boolean
---@field times_samples? boolean
---@field spans_events? boolean
---@field inlines? boolean It looks at inlined calls.
---@field ordinary? xperf.Key If this is perf's form of a key: the key itself, by which filters go.
---@field perf? {text: (fun(label: any): string)?, from: string?, title: string?}

local TEXT = { type = "string" }
local SOURCE_NAMES = maps.sorted_keys(sources)

---@type xperf.Schema
key.schema = { type = "record", fields = {
  about = { type = "string", about = "One line for 'xperf list keys'" },
  title = { type = "string", about = "The column's heading" },
  from = { type = "string", required = true, choices = SOURCE_NAMES, about = "What the key is computed from" },
  value = { type = "function", about = "Gives the key for one subject; it also gets the argument" },
  field = { type = "string", about = "The key is this field of the subject" },
  rules = { type = "list", about = "The first whose glob matches the subject's name gives the key", of = {
    type = "record",
    fields = { match = { type = "list", of = TEXT, required = true }, value = { type = "string", required = true } },
  } },
  default = { type = "string", default = "other", about = "The key where the function or the rules give none" },
  argument = { type = "string", about = "The default for what follows '=' in '-s NAME=ARGUMENT'" },
  format = { type = "string", choices = columns.FORMATS, about = "How numbers are shown" },
  digits = { type = "integer", about = "Decimals" },
  optional = { type = "boolean", about = "A recording may lack the field that the key is from" },
  times_samples = { type = "boolean", about = "A row shows the value times its number of samples" },
  spans_events = { type = "boolean", about = "The key tells events apart, so they all share one table" },
  perf = { type = "record", about = "What differs in perf's shape, which -t prints", fields = {
    text = { type = "function", about = "Gives the text for a label" },
    from = { type = "string", choices = SOURCE_NAMES, about = "The key is this subject instead" },
    title = TEXT,
  } },
} }

---@param rules {match: string[], value: string}[]
---@return fun(subject: any): string?
local function by_rules(rules)
  local by_name = maps.memo(function(name)
    for _, rule in ipairs(rules) do
      for _, pattern in ipairs(rule.match) do
        if system.glob_matches(pattern, name) then return rule.value end
      end
    end
    return false
  end)
  return function(subject)
    local noun = getmetatable(subject)
    if noun ~= "stack" then return by_name[noun == "thread" and subject.comm or tostring(subject)] or nil end
    for _, frame in ipairs(subject) do
      for _, call in ipairs(frame.inlines) do
        if by_name[call.sym.name] then return by_name[call.sym.name] end
      end
    end
  end
end

---@param name string
---@param place xperf.Place
---@return fun(subject: any): any
local function by_field(name, place)
  return function(subject)
    if type(subject) ~= "table" then place:fail("'%s' has no fields; leave 'field' out", tostring(subject)) end
    local ok, value = pcall(function() return subject[name] end)
    if not ok then place:fail("%s", value) end
    return value or nil
  end
end

---@param module xperf.Module
---@return xperf.Key
function key.compile(module)
  local place = module.place
  local compiled = schema.check(key.schema, module.value, place)
  if (compiled.value and 1 or 0) + (compiled.field and 1 or 0) + (compiled.rules and 1 or 0) > 1 then
    place:at(compiled.rules and "rules" or "field"):fail("give only one of 'rules', 'field' and 'value'")
  end
  compiled.source = sources[compiled.from]
  if compiled.source.per_sample and not compiled.value then
    place:at("from"):fail('a key from "sample" needs a Lua function as its \'value\'')
  end
  compiled.name = module.name
  compiled.title = compiled.title or module.name:gsub("^%l", string.upper)
  if compiled.rules then
    compiled.value = by_rules(compiled.rules)
    -- Rules see inlined calls, which are then best found for all stacks at once.
    compiled.inlines = compiled.source == sources.stack
  elseif compiled.field then
    compiled.value = by_field(compiled.field, place:at("field"))
  elseif compiled.value then
    compiled.value = guard.located(compiled.value)
  end
  compiled.type = not compiled.value and compiled.source.type or types.any
  return compiled
end

---A key for xperf's own use, which no module can replace.
---@param from string
---@param argument? string
---@param value? fun(subject: any): any
---@return xperf.Key
function key.of_source(from, argument, value)
  local source = sources[from]
  local own_type = not value and source.type or types.any
  return { name = from, source = source, type = own_type, argument = argument, value = value, optional = true }
end

---The same key as perf has it.
---@param own xperf.Key
---@return xperf.Key
function key.in_perf(own)
  local changes, changed = own.perf or {}, maps.copy(own)
  changed.ordinary, changed.title = own, changes.title or own.title
  local source = sources[changes.from] or not own.value and own.source.in_perf
  if source then changed.source, changed.type, changed.value = source, source.type or types.any, nil end
  if changes.text then changed.type = types.respelt(changed.type, changes.text) end
  return changed
end

---Finds keys for one query, and reads each module once.
---@param fields? table<string, any> The names of tracepoint fields, which are keys too.
---@return xperf.KeyFinder
function key.finder(fields)
  local compiled, known = {}, nil

  ---@alias xperf.KeyFinder fun(word: string): xperf.Key?, string[]? Given NAME, FILE, or either with "=ARGUMENT".
  ---  The second result is what there is instead.
  local function find(word)
    local name, argument = word:match("^([^=]+)=(.*)$")
    name = name or word
    if compiled[name] == nil then
      local module, others = loader.find("keys", name)
      compiled[name], known = module and key.compile(module) or false, others or known
    end
    if compiled[name] then
      local found = maps.copy(compiled[name])
      found.argument = argument or found.argument
      if found.source.named_by_argument and argument then found.name, found.title = argument, argument end
      return found
    end
    local field = name:match("[^.]*$")
    if fields and fields[field] and field ~= "field" then return find("field=" .. field) end
    return nil, lists.append(lists.copy(known), maps.sorted_keys(fields or {}))
  end
  return find
end

return key
