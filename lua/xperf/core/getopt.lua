---The C library's getopt_long.
local engine = require("xperf.core.basics")
local ffi = require("ffi")
local C = engine.C

ffi.cdef([[
  typedef struct { const char *name; int has_arg; int *flag; int val; } xp_long_option;
  int getopt_long(int argc, const char **argv, const char *letters, const xp_long_option *, int *index);
  extern const char *optarg;
  extern int optind, opterr, optopt;
]])

local FIRST_LONG = 256
local HAS_ARG = { none = 0, required = 1, optional = 2 }

---@class xperf.Flag
---@field name? string The long form.
---@field short? string
---@field argument "none"|"required"|"optional"
---@field option? xperf.Option
---@field negated? boolean

---@class xperf.Getopt
---@field package flags table<integer, xperf.Flag>
---@field package words string[]
---@field package argv any
---@field package letters string
---@field package longs any
local Getopt = {}
Getopt.__index = Getopt

---The next flag and its attached argument. At `--`, an ordinary word or the end: no flag, and that word.
---@return xperf.Flag? flag
---@return string? argument
---@return "unknown"|"incomplete"|nil problem With the offending flag as `argument`.
function Getopt:next()
  local word = self.words[math.max(C.optind, 1)]
  local code = C.getopt_long(#self.words + 1, self.argv, self.letters, self.longs, nil)
  if code == -1 then return nil, word end
  if self.flags[code] then return self.flags[code], engine.string(C.optarg) end
  local typed = word:match("^%-%-[^=]*") or "-" .. string.char(C.optopt % 256)
  return self.flags[C.optopt], typed, code == (":"):byte() and "incomplete" or "unknown"
end

---@return string? word The next one, which stays unread.
function Getopt:peek()
  return self.words[C.optind]
end

---@return string? word
function Getopt:take()
  local word = self:peek()
  C.optind = C.optind + (word and 1 or 0)
  return word
end

---@param flags xperf.Flag[]
---@param words string[]
---@return xperf.Getopt
return function(flags, words)
  local letters, by_code, longs, count = { "+:" }, {}, engine.new("xp_long_option[?]", #flags + 1), 0
  for _, flag in ipairs(flags) do
    if flag.short then
      letters[#letters + 1] = flag.short .. (":"):rep(HAS_ARG[flag.argument])
      by_code[flag.short:byte()] = flag
    end
    if flag.name then
      local long = longs[count]
      long.name, long.has_arg, long.val = flag.name, HAS_ARG[flag.argument], FIRST_LONG + count
      by_code[long.val], count = flag, count + 1
    end
  end
  local argv = engine.new("const char *[?]", #words + 2)
  argv[0] = "xperf"
  for i, word in ipairs(words) do argv[i] = word end
  C.optind, C.opterr = 0, 0
  return setmetatable(
    { flags = by_code, words = words, argv = argv, letters = table.concat(letters), longs = longs }, Getopt)
end
