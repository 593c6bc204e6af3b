---POSIX extended regular expressions, for the options where perf takes them.
local engine = require("xperf.core.reading")
local ffi = require("ffi")
local C = engine.C

ffi.cdef([[
  int regcomp(void *compiled, const char *pattern, int flags);
  int regexec(const void *compiled, const char *text, size_t count, void *matches, int flags);
  void regfree(void *compiled);
]])

local EXTENDED = 1

local regex = {}

---@param pattern string
---@param names string[]
---@return string[] matches The names in which the pattern occurs.
function regex.filter(pattern, names)
  local compiled, matches = engine.new("uint64_t[32]"), {} -- room for any libc's regex_t
  if C.regcomp(compiled, pattern, EXTENDED) ~= 0 then
    require("xperf.fail")("'%s' is not a valid regular expression", pattern)
  end
  for _, name in ipairs(names) do matches[#matches + 1] = C.regexec(compiled, name, 0, nil, 0) == 0 and name or nil end
  C.regfree(compiled)
  return matches
end

return regex
