---Checks a module's value, from Lua or YAML alike, and gives YAML's scalars their types.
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

---The value as a scalar of the wanted type, or nil.
---@param wanted string
---@param value any
---@param textual boolean
---@return any
local function as_scalar(wanted, value, textual)
  if type(value) == "string" and (textual or wanted == "duration") then
    if wanted == "boolean" then return BOOLEANS[value:lower()] end
    if units["parse_" .. wanted] then return units["parse_" .. wanted](value) end
  end
  if type(value) == "number" and (wanted == "duration" or wanted == "integer" and value % 1 == 0) then
    return value
  end
  if type(value) == wanted then return value end
end

---@param spec xperf.Schema
---@param value any
---@param textual boolean
---@return boolean
local function fits(spec, value, textual)
  if spec.type == "any" then return true end
  if spec.type == "list" then return is_list(value) or fits(spec.of, value, textual) end
  if spec.type == "map" or spec.type == "record" then return type(value) == "table" and value[1] == nil end
  for _, form in ipairs(spec.forms or {}) do
    if fits(form, value, textual) then return true end
  end
  return as_scalar(spec.type, value, textual) ~= nil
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

function checkers.either(spec, value, where)
  for _, form in ipairs(spec.forms) do
    if fits(form, value, where.textual) then return schema.check(form, value, where) end
  end
end

function checkers.list(spec, value, where)
  local list = {}
  for i, item in ipairs(is_list(value) and value or { value }) do
    list[i] = schema.check(spec.of, item, where:at(i))
  end
  return list
end

function checkers.map(spec, value, where)
  local map, keys = {}, schema.keys(value)
  for _, key in ipairs(keys) do
    if type(key) ~= "string" then where:fail("every entry here needs a name") end
    map[key] = schema.check(spec.of, value[key], where:at(key))
  end
  yaml.key_order[map] = keys
  return map
end

function checkers.record(spec, value, where)
  local record = {}
  for _, key in ipairs(schema.keys(value)) do
    local name = tostring(key):lower()
    local field = spec.fields[name]
    if not field then where:at(key):fail("%s", require("xperf.suggest").unknown("key", key, spec.fields)) end
    if record[name] ~= nil then where:at(key):fail("duplicate key '%s'", name) end
    if value[key] ~= nil then record[name] = schema.check(field, value[key], where:at(key)) end
  end
  for name, field in pairs(spec.fields) do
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
  if not fits(spec, value, where.textual) then
    local key = where.key
    if not key and value == nil and where.textual then where:fail("the file is empty; fill it in or remove it") end
    local subject = type(key) == "string" and ("'%s'"):format(key) or key and "item " .. key or "the module"
    where:fail("%s must be %s, not %s", subject, wanted_by(spec), describe(value))
  end
  if checkers[spec.type] then return checkers[spec.type](spec, value, where) end
  if not spec.choices then return as_scalar(spec.type, value, where.textual) end
  for _, choice in ipairs(spec.choices) do
    if choice:lower() == value:lower() then return choice end
  end
  where:fail("%s", require("xperf.suggest").unknown("value", value, spec.choices))
end

return schema
