---The browser that `report`, `top` and `annotate` open on a terminal.
local fail = require("xperf.fail")
local system = require("xperf.core.system")

local browser = {}

local FOR_PRINTING = { "stdio", "output", "field_separator", "header", "header_only", "stats" }

---@param options table<string, any> The command's.
---@return boolean
function browser.is_wanted(options)
  local printing = options.format ~= "text" and "format" or nil
  for _, name in ipairs(FOR_PRINTING) do printing = options[name] and name or printing end
  if options.tui and printing then fail("give --tui or --%s, not both", (printing:gsub("_", "-"))) end
  local wanted = not printing and options.tui ~= false and system.terminal_size(1) ~= nil
    and require("xperf.core.terminal").is_usable()
  if options.tui and not wanted then
    fail("--tui needs a terminal that ncurses knows; check TERM, and that libncursesw6 is installed")
  end
  return wanted
end

---Reads recordings, and again whenever the layout changes.
---@param open fun(): xperf.Session[]
---@return xperf.ReportReader
function browser.reader(open)
  local once_only
  return function(options, adjust)
    if once_only then fail("%s cannot be read again; save it to a file first", once_only) end
    local sessions = open()
    for _, session in ipairs(sessions) do
      local status = system.status(session.name)
      if not status or not (status.regular or status.directory) then once_only = session.name end
    end
    return require("xperf.report").new(sessions, options, adjust):read()
  end
end

---Browses until the user quits.
---@param subject xperf.Subject
---@param first? xperf.FunctionCost A function to start in.
---@return integer status
function browser.run(subject, first)
  local terminal = require("xperf.core.terminal").open()
  local ok, result = xpcall(function()
    local screen = require("xperf.browser.screen").new(terminal, subject)
    screen:push(require("xperf.browser.report_view").new(screen))
    if first then
      require("xperf.browser.code_view").open(screen, {
        sym = first.session.symbols[first.id], label = first.label, tally = first.tally, conditions = {},
        section = subject.report.sections[1],
      })
    end
    return screen:run()
  end, require("xperf.command.traceback"))
  terminal:close()
  if not ok then error(result, 0) end
  if subject.options.strict and not subject.monitor then
    require("xperf.table.present").notes(subject.notes, subject.options)
  end
  return result
end

return browser
