---Run by `cmake --install`: xperf lua generate.lua MANUAL_FOLDER SCHEMA_FOLDER
local json = require("xperf.core.json")
local json_schema = require("xperf.packaging.json_schema")
local loader = require("xperf.module.loader")
local manual = require("xperf.packaging.manual")
local registry = require("xperf.command.registry")
local sink = require("xperf.core.sink")

local manuals, schemas = ...

require("xperf.module.search").only_shipped()

---@param path string
---@param contents string
local function write(path, contents)
  local output = sink.file(path)
  output:write(contents)
  output:close()
end

write(manuals .. "/xperf.1", manual.overview())
for _, name in ipairs(registry.names()) do write(("%s/xperf-%s.1"):format(manuals, name), manual.page(name)) end

for folder, kind in pairs(loader.kinds) do
  local spec = require(kind.compiler).schema
  local document = spec and json_schema("xperf " .. kind.noun, spec)
  if document then write(("%s/%s.json"):format(schemas, folder), json.encode(document) .. "\n") end
end
