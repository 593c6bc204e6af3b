---Keys: what rows are grouped and filtered by. Built-in ones and modules have the same shape.
local builtin = require("xperf.report.builtin_keys")
local lists = require("xperf.lists")
local loader = require("xperf.module.loader")
local maps = require("xperf.maps")
local sources = require("xperf.report.sources")

local key = {}

---@class xperf.Key
---@field name string As the user gave it, less the argument.
---@field from string One of report/sources.
---@field argument? string What followed "=".
---@field title string
---@field about? string
---@field format? xperf.CellFormat
---@field digits? integer
---@field value? fun(subject: any, argument?: string): any By default the subject itself.
---@field default? string The value where `value` gives none.
---@field label? fun(value: any): string What a row shows for a value that is an object.
---@field relabel? fun(labels: string[], value_at: (fun(position: integer): any), summed: boolean) Keeps labels apart.
---@field tiebreak? fun(value: any): string Orders the values that have one label.
---@field mark? fun(value: any): string Goes before the label in text.
---@field shorten? fun(label: string, width: integer): string
---@field across_recordings? fun(value: any, kin_of: function): string Equal for the same thing in two sessions.
---@field per_sample? boolean A row shows the value times its samples.
---@field optional? boolean It has a value even if the samples lack its field.
---@field is_module? boolean It sees whole subjects, and never stand-ins.
---@field in_perf? table The fields that `-t` replaces.
---@field perf_text? fun(label: any): string How `-t` writes it.
---@field perf_repeats? boolean perf too has several rows with one label, so `-t` does not keep those apart.

local TEXT = { type = "string" }

---@type xperf.Schema
key.schema = { type = "record", fields = {
  about = { type = "string", about = "One line for 'xperf list keys'" },
  title = { type = "string", about = "The column's heading" },
  from = { type = "string", required = true,
    choices = maps.sorted_keys(sources), about = "What the key is computed from" },
  value = { type = "function", about = "Gives the key for one subject; it also gets the argument" },
  rules = { type = "list", about = "The first whose glob matches the subject's name gives the key", of = {
    type = "record",
    fields = { match = { type = "list", of = TEXT, required = true }, value = { type = "string", required = true } },
  } },
  default = { type = "string", default = "other", about = "The key where the function or the rules give none" },
  argument = { type = "string", about = "The default for what follows '=' in '-s NAME=ARGUMENT'" },
  format = { type = "string", choices = require("xperf.table.cells").formats, about = "How numbers are shown" },
} }

---@param rules {match: string[], value: string}[]
---@return fun(subject: any): string?
local function by_rules(rules)
  local glob_matches, known = require("xperf.core.system").glob_matches, {}
  local function value_of(subject)
    local name = getmetatable(subject) == "thread" and subject.comm or tostring(subject)
    if known[name] ~= nil then return known[name] or nil end
    known[name] = false
    for _, rule in ipairs(rules) do
      for _, pattern in ipairs(rule.match) do
        known[name] = known[name] or glob_matches(pattern, name) and rule.value
      end
    end
    return known[name] or nil
  end
  return function(subject)
    if getmetatable(subject) ~= "stack" then return value_of(subject) end
    for _, frame in ipairs(subject) do
      local value = value_of(frame.sym)
      if value then return value end
    end
  end
end

---@param module xperf.Module
---@return xperf.Key
function key.compile(module)
  local compiled = require("xperf.module.schema").check(key.schema, module.value, module.place)
  if compiled.rules and compiled.value then module.place:at("rules"):fail("give 'rules' or 'value', not both") end
  if compiled.from == "sample" and not compiled.value then
    module.place:at("from"):fail('a key from "sample" needs a Lua function as its \'value\'')
  end
  compiled.name, compiled.title = module.name, compiled.title or module.name:gsub("^%l", string.upper)
  compiled.value = compiled.rules and by_rules(compiled.rules) or compiled.value
  compiled.is_module = true
  function compiled.label(value)
    local is_number = type(value) == "number" or require("xperf.table.cells").is_exact_integer(value)
    return is_number and value or tostring(value)
  end
  return compiled
end

---@param found xperf.Key
---@param name string
---@param argument? string
---@return xperf.Key
local function instance(found, name, argument)
  local copy = setmetatable({ name = name, argument = argument }, { __index = found })
  -- A column for a field is known by the field's name.
  if found.from == "field" and argument then copy.name, copy.title = argument, argument end
  return copy
end

---A module on the search path comes first, so a site can replace a built-in key.
---@param word string NAME, FILE, or either with "=ARGUMENT".
---@param fields? table<string, any> The names of tracepoint fields, which are keys too.
---@return xperf.Key? key
---@return string[]? known What there is instead.
function key.find(word, fields)
  local name, argument = word:match("^([^=]+)=(.*)$")
  name = name or word
  local module, known = loader.find("keys", name)
  if module then return instance(key.compile(module), module.name, argument) end
  if builtin[name:lower()] then return instance(builtin[name:lower()], name:lower(), argument) end
  local field = name:match("[^.]*$")
  if fields and fields[field] then return key.find("field=" .. field) end
  known = known or {}
  for _, others in ipairs({ builtin, fields or {} }) do
    lists.append(known, maps.sorted_keys(others))
  end
  return nil, known
end

return key
