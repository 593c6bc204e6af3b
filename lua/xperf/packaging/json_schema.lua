---Turns the schema of a kind of module into a JSON Schema, for editors of its YAML form.
local schema = require("xperf.module.schema")

-- YAML 1.1 parsers take 2e6 for text.
local NUMBER = "^[-+]?([0-9]+\\.?[0-9]*|\\.[0-9]+)([eE][-+]?[0-9]+)?$"

---Each gives nothing for what YAML cannot express.
---@type table<string, fun(spec: xperf.Schema): table?>
local converters = {}

---@param spec xperf.Schema
---@return table?
local function convert(spec)
  local converted = converters[spec.type](spec)
  if not converted then return nil end
  converted.description = spec.about or converted.description
  if type(spec.default) ~= "table" then converted.default = spec.default end
  return converted
end

converters["function"] = function() end

function converters.any()
  return { type = { "string", "number", "boolean", "array", "object" } }
end

function converters.string(spec)
  return spec.choices and { enum = spec.choices } or { type = { "string", "number" } }
end

function converters.number()
  return { type = { "number", "string" }, pattern = NUMBER }
end

function converters.integer()
  return { type = { "integer", "string" }, pattern = NUMBER }
end

function converters.boolean()
  return { enum = { true, false, "yes", "no", "on", "off" } }
end

function converters.duration()
  return { type = { "number", "string" }, pattern = "^[0-9.eE+-]+ *(ns|us|µs|ms|s|m|min|h)?$" }
end

function converters.either(spec)
  local forms = {}
  for _, form in ipairs(spec.forms) do forms[#forms + 1] = convert(form) end
  return forms[2] and { anyOf = forms } or forms[1]
end

function converters.list(spec)
  local item = convert(spec.of)
  return item and { anyOf = { { type = "array", items = item }, item } }
end

function converters.map(spec)
  local value = convert(spec.of)
  return value and { type = "object", additionalProperties = value }
end

function converters.record(spec)
  local properties, required = {}, {}
  for _, name in ipairs(schema.keys(spec.fields)) do
    properties[name] = convert(spec.fields[name])
    if spec.fields[name].required then
      if not properties[name] then return nil end
      required[#required + 1] = name
    end
  end
  return next(properties) and
    { type = "object", properties = properties, required = required, additionalProperties = false }
end

---@param title string
---@param spec xperf.Schema
---@return table? document Nothing if this kind can only be written in Lua.
return function(title, spec)
  local document = convert(spec)
  if document then document.title, document["$schema"] = title, "http://json-schema.org/draft-07/schema#" end
  return document
end
