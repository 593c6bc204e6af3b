---The basics, and the part of the engine that reads recordings. Declaring the rest, which mostly makes them, would add
---a twentieth to a short report. cmake/declarations.cmake lists the headers.
local engine = require("xperf.core.basics")

require("ffi").cdef(require("xperf.host").reading_declarations)

return engine
