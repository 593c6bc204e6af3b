---The part of the engine that every command needs: errors, files, output, signals, counters, tables and workloads.
---Declaring the rest would add 0.5 ms to the 4.5 of `stat true`. cmake/declarations.cmake lists the headers.
local ffi = require("ffi")

ffi.cdef(require("xperf.host").basic_declarations)

local engine = {}

---@type any
engine.C = ffi.C

---Takes an `xp_error *` over.
---@param failure ffi.cdata*|{message: any, code: integer}
---@return string? message Nothing for NULL.
---@return integer? errno
function engine.consume(failure)
  if failure == nil then return end
  local message, code = ffi.string(failure.message), failure.code
  engine.C.xp_error_free(failure)
  return message, code
end

---Raises an `xp_error *`, if there is one.
---@param failure ffi.cdata*
function engine.check(failure)
  if failure ~= nil then error(engine.consume(failure), 0) end
end

---@param text ffi.cdata* A `const char *` that may be NULL.
---@return string?
function engine.string(text)
  return text ~= nil and ffi.string(text) or nil
end

---`ffi.new`, for callers that go on to use the fields of a C type that the type checker cannot see.
---@type fun(ctype: string|ffi.ctype*, ...: any): any
engine.new = ffi.new

return engine
