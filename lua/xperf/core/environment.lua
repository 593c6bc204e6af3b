---xperf's own environment, which the commands that it launches inherit.
local ffi = require("ffi")

ffi.cdef("int setenv(const char *name, const char *value, int overwrite); int unsetenv(const char *name);")

local environment = {}

---@param variables table<string, string|false> False unsets one.
---@return table<string, string|false> earlier What would put them back.
function environment.set(variables)
  local earlier = {}
  for name, value in pairs(variables) do
    earlier[name] = os.getenv(name) or false
    if value then ffi.C.setenv(name, value, 1) else ffi.C.unsetenv(name) end
  end
  return earlier
end

return environment
