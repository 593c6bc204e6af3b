---The entries of a JSON file: the objects in its list, or in the lists among its values.
local engine = require("xperf.core.engine")
local ffi = require("ffi")
local C = engine.C

---@param outline any
---@param span any
---@return any value Nothing if it is absent or does not decode.
local function value_at(outline, span)
  if span.plain then return ffi.string(outline.text + span.start, span.size) end
  if span.size == 0 then return nil end
  local ok, value = pcall(require("cjson").decode, ffi.string(outline.text + span.start, span.size))
  return ok and value or nil
end

---Each entry has `keys` at once, and is decoded when another key is read.
---@param path string
---@param keys string[]
---@return table[]? entries Nothing if the file cannot be read or is not JSON.
return function(path, keys)
  local outline = C.xp_json_outline_new(path, engine.new("const char *[?]", #keys, keys), #keys)
  if outline == nil then return nil end
  outline = ffi.gc(outline, C.xp_json_outline_free) --[[@as any]]
  local entries, undecoded, early, spans = {}, {}, {}, outline.items
  for _, key in ipairs(keys) do early[key] = true end
  local lazily = { __index = function(entry, key)
    if early[key] or not undecoded[entry] then return nil end
    for name, value in pairs(value_at(outline, spans[undecoded[entry]]) or {}) do entry[name] = value end
    undecoded[entry] = nil
    return rawget(entry, key)
  end }
  for first = 0, tonumber(outline.count) - 1, #keys + 1 do
    local entry = {}
    for i = 1, #keys do entry[keys[i]] = value_at(outline, spans[first + i]) end
    entries[#entries + 1], undecoded[entry] = setmetatable(entry, lazily), first
  end
  return entries
end
