---The browser that `report`, `top` and `annotate` open on a terminal.
local fail = require("xperf.fail")

local browser = {}

---Reads recordings, and again whenever the layout changes.
---@param ask fun(sides: xperf.Side[], options: table<string, any>, adjust: function?): xperf.Query
---@param open fun(): xperf.Side
---@return xperf.QueryReader
function browser.reader(ask, open)
  local once_only
  return function(options, adjust)
    if once_only then fail("%s cannot be read again; save it to a file first", once_only) end
    local side = open()
    for _, recording in ipairs(side) do
      if recording.is_stream then once_only = recording.name end
    end
    return ask({ side }, options, adjust):read(true)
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
        sym = first.sym, label = first.label, event = first.event_number, conditions = {},
        sums = subject.query:sums_of(subject.query.sections[1])[1],
      })
    end
    return screen:run()
  end, require("xperf.command.traceback"))
  terminal:close()
  if not ok then error(result, 0) end
  if subject.options.strict and not subject.monitor then
    require("xperf.formats.present").notes(subject.notes, subject.options)
  end
  return result
end

return browser
