---The entries of a JSON file: the objects in its list, or in the lists among its values.
---The engine outlines the file, which takes a third of the time of decoding it all: 3 ms in place of 9 for Granite
---Rapids' events and metrics, in a command that otherwise takes about 6.
local engine = require("xperf.core.reading")
local ffi = require("ffi")
local C = engine.C

---@param bytes any
---@param size integer
---@return table?
local function decoded(bytes, size)
  local ok, value = pcall(require("cjson").decode, ffi.string(bytes, size))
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
  local entries, early = decoded(outline.summary.bytes, outline.summary.size), require("xperf.lists").set(keys)
  local lazily = { __index = function(entry, key)
    if early[key] then return nil end
    setmetatable(entry, { __index = decoded(outline.text + entry["@start"], entry["@size"]) })
    return entry[key]
  end }
  for _, entry in ipairs(entries or {}) do setmetatable(entry, lazily) end
  return entries
end
