---Runtimes: modules that say how to read the frames of a language's interpreter. docs/runtimes.md is the guide.
local schema = require("xperf.module.schema")

local module = {}

---@class xperf.RuntimeDefinition
---@field about? string One line for `xperf list runtimes`.
---@field exports string A symbol that the runtime's program or library exports, and others do not.
---@field describe fun(binary: xperf.RuntimeBinary): xperf.RuntimeDescription?, string? Or nothing, and why not.

---How to read the frames of one build of a runtime: by `walk` and `name`, or else by `generated`.
---@class xperf.RuntimeDescription
---@field walk? fun(walk: xperf.Walk) Reads the current thread's frames.
---@field name? fun(...: string|number): string?, string?, integer? From a frame's fields: its function, file and line.
---@field evaluators? string[] The symbols of the native functions that run frames.
---@field generated? fun(process: xperf.RuntimeProcess): xperf.GeneratedCode?, string? Or nothing, and why not.

---@type xperf.Schema
module.schema = { type = "record", fields = {
  about = { type = "string", about = "One line for 'xperf list runtimes'" },
  exports = { type = "string", required = true, about = "A symbol that the runtime's program or library exports" },
  describe = { type = "function", required = true, about = "Says how to read the frames of one such binary" },
} }

---@type xperf.Schema
module.description = { type = "record", fields = {
  walk = { type = "function" }, name = { type = "function" }, generated = { type = "function" },
  evaluators = { type = "list", of = { type = "string" } },
} }

---@param found xperf.Module
---@return xperf.RuntimeDefinition
function module.compile(found)
  return schema.check(module.schema, found.value, found.place)
end

return module
