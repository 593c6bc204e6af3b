---The options that a script or a command module declares: from there to an option table, and on to their values.
local command_options = require("xperf.command.options")
local fail = require("xperf.fail")
local schema = require("xperf.module.schema")

local declared = {}

local RESERVED = { script = true, input = true, format = true, strict = true, help = true }
local VALUE_NAMES = { string = "TEXT", integer = "N", count = "N", number = "X", duration = "TIME", size = "SIZE" }

---One option of a script or a command. Its flag is its name, with `-` for `_`.
---@class xperf.OptionSpec
---@field type? "string"|"boolean"|"integer"|"count"|"number"|"duration"|"size" Durations are in nanoseconds, sizes in
---  bytes, and a count is 0 or more.
---@field about? string Its line in `--help`.
---@field default? any
---@field required? boolean
---@field choices? string[]
---@field value? string What `--help` calls its value.
---@field short? string A letter for it, in a command.

local TEXT = { type = "string" }

---@type xperf.Schema
declared.schema = { type = "map", about = "Its own command-line options, by name", of = { type = "record", fields = {
  type = { type = "string", default = "string",
    choices = { "string", "boolean", "integer", "count", "number", "duration", "size" } },
  default = { type = "any" }, about = { type = "string", default = "" }, value = TEXT, short = TEXT,
  required = { type = "boolean" }, choices = { type = "list", of = TEXT },
} } }

---@class xperf.DeclaredOption: xperf.Option
---@field key string Its name in `script.options`.
---@field required? boolean

---@param option xperf.DeclaredOption
---@param value any A default, or what a test or the command line gave.
---@return any
local function converted(option, value)
  if value == nil then return nil end
  if not option.value then
    if type(value) ~= "boolean" then fail("--%s is true or false, not '%s'", option.name, tostring(value)) end
    return value
  end
  return command_options.convert(option, type(value) == "number" and ("%.17g"):format(value) or tostring(value))
end

---@param specs table<string, xperf.OptionSpec> Checked against the schema.
---@param where xperf.Place
---@param reserved? table<string, boolean> Names that xperf needs; by default, those that it needs beside a script.
---@return xperf.DeclaredOption[]
function declared.declare(specs, where, reserved)
  local options, has_letter = {}, { h = true }
  for i, key in ipairs(schema.keys(specs)) do
    local entry = specs[key]
    if entry.short and (not entry.short:find("^%a$") or has_letter[entry.short]) then
      where:at(key):at("short"):fail("'short' is one letter that no other option has, not '%s'", entry.short)
    end
    if entry.short and not reserved then where:at(key):at("short"):fail("a script's options have no letters") end
    has_letter[entry.short or ""] = true
    if not key:find("^%a[%w_-]*$") then where:at(key):fail("an option's name is a word, not '%s'", key) end
    if (reserved or RESERVED)[key] then where:at(key):fail("--%s is xperf's own; choose another name", key) end
    local is_switch = entry.type == "boolean" or type(entry.default) == "boolean" and entry.type == "string"
    options[i] = {
      key = key, name = key:gsub("_", "-"), default = entry.default, choices = entry.choices, required = entry.required,
      short = entry.short, about = entry.about .. (entry.required and " (required)" or ""),
      value = not is_switch and (entry.value or VALUE_NAMES[entry.type]) or nil,
      type = not is_switch and entry.type ~= "string" and entry.type or nil,
    }
    local ok, problem = pcall(converted, options[i], entry.default)
    if not ok then where:at(key):at("default"):fail("the default is wrong: %s", problem) end
  end
  return options
end

---Stand-ins for the required options, so that a script loads for `--help`, `-l` and `check`.
---@param options xperf.DeclaredOption[]
---@return table<string, any>
function declared.placeholders(options)
  local given = {}
  for _, option in ipairs(options) do
    if option.required then
      given[option.key] = option.choices and option.choices[1] or option.type and 1 or option.value
    end
  end
  return given
end

---@param options xperf.DeclaredOption[]
---@return table<string, any> values What each has when it is not given.
function declared.defaults(options)
  local values = {}
  for _, option in ipairs(options) do
    values[option.key] = converted(option, option.default)
    if not option.value then values[option.key] = values[option.key] or false end
  end
  return values
end

---@param options xperf.DeclaredOption[]
---@param given table<string, any> By key.
---@param noun? string What has the options; by default a script.
---@return table<string, any> values In which any other name is an error.
function declared.values(options, given, noun)
  local values, known = {}, {}
  for _, option in ipairs(options) do
    local value = given[option.key]
    if value == nil then value = option.default end
    if value == nil and option.required then
      fail("this %s needs --%s %s", noun or "script", option.name, option.value or "")
    end
    known[option.key] = true
    if value == nil and not option.value then value = false end
    if value ~= nil then values[option.key] = converted(option, value) end
  end
  local function check(_, name)
    if not known[name] then fail("%s", require("xperf.suggest").unknown("option", name, known)) end
  end
  for name in pairs(given) do check(values, name) end
  return setmetatable(values, { __index = check })
end

return declared
