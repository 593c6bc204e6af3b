---`s.fields` and `s.names` of a tracepoint's sample.
local fail = require("xperf.fail")

local payload = {}

---The fields of one event.
---@class xperf.Payload
---@field package readers table<string, xperf.FieldReader>
---@field fields table<string, xperf.TraceField>
---@field package strict metatable
local Payload = {}
Payload.__index = Payload

---@param owner string
---@param known table Keyed by the names of its fields.
---@return metatable strict Makes any other name an error.
function payload.strict(owner, known)
  return { __index = function(_, name)
    if rawget(known, name) then return nil end
    local suggest, names = require("xperf.suggest"), {}
    for other in pairs(known) do names[#names + 1] = not other:find("^common_") and other or nil end
    fail("%s: %s", owner, suggest.unknown("field", name, suggest.nearest(tostring(name), known) and known or names))
  end }
end

---@param event xperf.RecordedEvent
---@param session xperf.Session
---@return xperf.Payload
function payload.new(event, session)
  local fields = event.tracepoint and event.tracepoint.field or {}
  local strict = event.tracepoint and payload.strict(event.name, fields) or { __index = function(_, name)
    fail("%s has no field '%s': %s", event.name, name, session.tracepoint_problem
      or "only tracepoints and probes have fields")
  end }
  local is_probe = event.name:find("^[uk]r?e?t?probe:") ~= nil
  local readers = require("xperf.maps").memo(function(name)
    if is_probe and name == "frame" and not fields.frame then return function() return nil end end
    return (fields[name] or strict.__index(nil, name)):reader()
  end)
  return setmetatable({ readers = readers, fields = fields, strict = strict }, Payload)
end

---@param of xperf.Payload
---@param name string
---@param row any An `xp_sample *`.
---@return any
function payload.value(of, name, row)
  return of.readers[name](row.raw, row.raw_size)
end

---@param of xperf.Payload
---@param name string
---@param row any
---@return string? name Such as "GFP_KERNEL".
function payload.value_name(of, name, row)
  local value = payload.value(of, name, row)
  return value and of.fields[name].kind == "number" and of.fields[name]:name_of(value) or nil
end

---@param read fun(of: xperf.Payload, name: string, row: any): any
---@param row any
---@return table<string, any>
function Payload:all(read, row)
  local values = {}
  for name in pairs(self.fields) do values[name] = read(self, name, row) end
  return setmetatable(values, self.strict)
end

return payload
