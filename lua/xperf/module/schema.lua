---Checks a module's value, from Lua or YAML alike, and gives YAML's scalars their types.
local maps = require("xperf.maps")
local units = require("xperf.units")
local yaml = require("xperf.module.yaml")

---@class xperf.Schema
---@field type string One of the keys of WANTED below, "either" or "any".
---@field about? string
---@field required? boolean
---@field default? any
---@field choices? string[] For a string; the letter case is free.
---@field of? xperf.Schema A list's items (a lone item stands for a list of one), or a map's values.
---@field fields? table<string, xperf.Schema> A record's; the letter case of its keys is free.
---@field forms? xperf.Schema[] For "either": the first whose shape fits is used.

local schema = {}

local BOOLEANS = { ["true"] = true, yes = true, on = true, ["false"] = false, no = false, off = false }
local WANTED = {
  string = "text", number = "a number", integer = "a whole number", boolean = "true or false",
  duration = "a duration such as 10ms", ["function"] = "a Lua function", list = "a list",
  map = "names with values", record = "names with values",
}

---The keys of a map: as the file has them for YAML, else sorted.
---@param map table
---@return any[]
function schema.keys(map)
  if yaml.key_order[map] then return yaml.key_order[map] end
  local keys = {}
  for key in pairs(map) do keys[#keys + 1] = key end
  table.sort(keys, function(a, b) return tostring(a) < tostring(b) end)
  return keys
end

---@param value any
---@return boolean
local function is_list(value)
  return type(value) == "table" and not yaml.key_order[value] and (value[1] ~= nil or next(value) == nil)
end

local PARSERS = {
  boolean = function(text) return BOOLEANS[text:lower()] end,
  number = units.parse_number, integer = units.parse_integer, duration = units.parse_duration,
}

---The value as a scalar of the wanted type, or nil.
---@param wanted string
---@param value any
---@param textual boolean
---@return any
local function as_scalar(wanted, value, textual)
  local given = type(value)
  if given == wanted then return value end
  if given == "string" and PARSERS[wanted] and (textual or wanted == "duration") then return PARSERS[wanted](value) end
  if given == "number" and (wanted == "duration" or wanted == "integer" and value % 1 == 0) then return value end
end

---@param spec xperf.Schema
---@param value any
---@param textual boolean
---@return xperf.Schema? form The schema itself, or the first of its forms, if the value has that shape.
local function fitting(spec, value, textual)
  local wanted = spec.type
  if wanted == "map" or wanted == "record" then return type(value) == "table" and value[1] == nil and spec or nil end
  if wanted == "list" then return (is_list(value) or fitting(spec.of, value, textual)) and spec or nil end
  if wanted ~= "either" then return (wanted == "any" or as_scalar(wanted, value, textual) ~= nil) and spec or nil end
  for _, form in ipairs(spec.forms) do
    local found = fitting(form, value, textual)
    if found then return found end
  end
end

---@param spec xperf.Schema
---@return string
local function wanted_by(spec)
  local forms = {}
  for i, form in ipairs(spec.forms or {}) do forms[i] = wanted_by(form) end
  return WANTED[spec.type] or table.concat(forms, " or ")
end

---@param value any
---@return string
local function describe(value)
  if type(value) == "table" then return is_list(value) and "a list" or "names with values" end
  if type(value) == "function" then return "a function" end
  return value == nil and "nothing" or ("'%s'"):format(value)
end

---@type table<string, fun(spec: xperf.Schema, value: any, where: xperf.Place): any>
local checkers = {}

function checkers.any(_, value)
  return value
end

---Most values are text that is wanted as it is. They need no place of their own.
---@param spec xperf.Schema
---@param value any
---@param parent xperf.Place
---@param key string|integer
---@return any
local function check_member(spec, value, parent, key)
  if spec.type == "string" and type(value) == "string" and not spec.choices then return value end
  return schema.check(spec, value, parent:at(key))
end

function checkers.list(spec, value, where)
  local list = {}
  for i, item in ipairs(is_list(value) and value or { value }) do list[i] = check_member(spec.of, item, where, i) end
  return list
end

function checkers.map(spec, value, where)
  local map, keys = {}, schema.keys(value)
  for _, key in ipairs(keys) do
    if type(key) ~= "string" then where:fail("every entry here needs a name") end
    map[key] = check_member(spec.of, value[key], where, key)
  end
  yaml.key_order[map] = keys
  return map
end

---@type table<xperf.Schema, table<string, xperf.Schema>> The fields of a record that matter when they are left out.
local never_empty = maps.memo(function(spec)
  local fields = {}
  for name, field in pairs(spec.fields) do fields[name] = (field.required or field.default ~= nil) and field or nil end
  return fields
end)

function checkers.record(spec, value, where)
  local record, fields = {}, assert(spec.fields)
  for _, key in ipairs(schema.keys(value)) do
    local name = fields[key] and key or tostring(key):lower()
    if not fields[name] then where:at(key):fail("%s", require("xperf.suggest").unknown("key", key, fields)) end
    if record[name] ~= nil then where:at(key):fail("duplicate key '%s'", name) end
    if value[key] ~= nil then record[name] = check_member(fields[name], value[key], where, key) end
  end
  for name, field in pairs(never_empty[spec]) do
    if record[name] == nil then
      if field.required then where:fail("'%s' is missing", name) end
      record[name] = field.default
    end
  end
  return record
end

---@param spec xperf.Schema
---@param value any
---@param where xperf.Place
---@return any checked A typed copy, with defaults filled in.
function schema.check(spec, value, where)
  local form = fitting(spec, value, where.textual)
  if not form then
    local key = where.key
    if not key and value == nil and where.textual then where:fail("the file is empty; fill it in or remove it") end
    local subject = type(key) == "string" and ("'%s'"):format(key) or key and "item " .. key or "the module"
    where:fail("%s must be %s, not %s", subject, wanted_by(spec), describe(value))
  end
  ---@cast form xperf.Schema
  if checkers[form.type] then return checkers[form.type](form, value, where) end
  if not form.choices then return as_scalar(form.type, value, where.textual) end
  for _, choice in ipairs(form.choices) do
    if choice:lower() == value:lower() then return choice end
  end
  where:fail("%s", require("xperf.suggest").unknown("value", value, form.choices))
end

return schema
