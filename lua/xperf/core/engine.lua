---All of the engine's C functions. Only files in this folder use the FFI.
local engine = require("xperf.core.reading")

require("ffi").cdef(require("xperf.host").other_declarations)

return engine
