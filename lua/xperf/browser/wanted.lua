---Whether a command is to open the browser, or to print.
local fail = require("xperf.fail")
local formats = require("xperf.formats")
local system = require("xperf.core.system")

local FOR_PRINTING = { "stdio", "output", "field_separator", "header", "header_only", "stats" }

---@param options table<string, any> The command's.
---@return boolean
return function(options)
  local printing = not formats.find(options.format).pages and "format" or nil
  for _, name in ipairs(FOR_PRINTING) do printing = options[name] and name or printing end
  if options.tui and printing then fail("give --tui or --%s, not both", (printing:gsub("_", "-"))) end
  local wanted = not printing and options.tui ~= false and system.terminal_size(1) ~= nil
    and require("xperf.core.terminal").is_usable()
  if options.tui and not wanted then
    fail("--tui needs a terminal that ncurses knows; check TERM, and that libncursesw6 is installed")
  end
  return wanted
end
