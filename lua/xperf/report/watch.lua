---`xperf.watch`: a report on a live recording, again and again.
local annotate_options = require("xperf.annotate.options")
local ansi = require("xperf.ansi")
local browser_is_wanted = require("xperf.browser.wanted")
local descriptor = require("xperf.core.descriptor")
local fail = require("xperf.fail")
local formats = require("xperf.formats")
local live_recording = require("xperf.record.live")
local maps = require("xperf.maps")
local monitor = require("xperf.report.monitor")
local present = require("xperf.formats.present")
local report = require("xperf.report")
local sink = require("xperf.core.sink")
local system = require("xperf.core.system")
local text = require("xperf.core.text")
local traceback = require("xperf.command.traceback")

---@class xperf.WatchSpec
---@field command? string[] What to launch.
---@field record table<string, any> The values of the flags of `record`, which say what to sample.
---@field report table<string, any> Those of `report`; `delay`, the seconds between refreshes; `zero`, to start from
---  nothing each time; and `refreshes`, to end after so many.
---@field each? fun(document: xperf.Document) Gets each refresh, instead of its being printed or browsed.

---@param options table<string, any>
---@return fun(document: xperf.Document)
local function printer(options)
  local output, format, is_first = sink.descriptor(1), formats.find(options.format), true
  local _, lines = system.terminal_size(1)
  local redraws = lines and format.pages and os.getenv("TERM") ~= "dumb"
  if redraws then options.fitting_entries = math.max(lines - 4, 1) end
  return function(document)
    output:write(redraws and ansi.CLEAR_SCREEN or not is_first and not format.shows_nested and "\n" or "")
    is_first = false
    present.write(document, output, options)
    output:flush()
  end
end

---@param live xperf.Live
---@param options table<string, any>
---@param each? fun(document: xperf.Document)
---@return integer status
---@return xperf.Note[] notes Those of the last, unless `each` got them.
local function show_refreshes(live, options, each)
  local watcher, show = monitor.new(live, options, false), each or printer(options)
  local asked = report.query({ watcher.side }, options):start()
  local count, notes, is_last = 0, {}, false
  local always_has_notes = each or formats.find(options.format).holds_notes
  while not is_last do
    repeat until watcher:step(asked)
    count = count + 1
    is_last = watcher.ended or count == options.refreshes
    watcher:refresh(function()
      local tables = asked:tables()
      if is_last then live.finish() end
      if is_last or always_has_notes then notes = watcher:notes() end
      show(report.completed({ title = asked.layout.title, tables = tables, notes = notes, measured = {} }, asked))
    end)
  end
  return 0, each and {} or notes
end

---@param live xperf.Live
---@param options table<string, any>
---@return integer status
---@return xperf.Note[]
local function browse_refreshes(live, options)
  local watcher = monitor.new(live, options, true)
  local subject = require("xperf.browser.subject").new(options, function(settings, adjust)
    return report.query({ watcher.side }, settings, adjust):start()
  end, watcher)
  return require("xperf.browser").run(subject), options.strict and subject.notes or {}
end

---@param options table<string, any>
local function refuse_browser_flags(options)
  for _, option in ipairs(annotate_options) do
    local value = options[option.name:gsub("%-", "_")]
    if value ~= nil and value ~= option.default then
      local flag = (value == false and "--no-" or "--") .. option.name
      fail("%s is for annotating in the browser, and here each refresh is printed", flag)
    end
  end
end

---Samples a command or a target until it ends, as `xperf top` does. On a terminal it opens the browser, unless the
---flags say to print.
---@param spec xperf.WatchSpec
---@return integer status The command's.
return function(spec)
  local options, recording = report.settings(spec.report), maps.copy(spec.record)
  if options.stack_style then
    fail("--format %s is of a whole recording; use 'xperf record', then 'xperf report'", options.format)
  end
  options.live, options.delay = true, options.delay or 2
  local browsing = not spec.each and browser_is_wanted(options)
  if not browsing then refuse_browser_flags(options) end
  -- The command must not write over the screen, or into what a program reads.
  local nothing = browsing and descriptor.open("/dev/null", true) or nil
  local is_for_programs = not formats.find(options.format).shows_details
  recording.streams = { stdin = nothing, stdout = nothing or is_for_programs and 2 or nil, stderr = nothing }
  local live = live_recording.start(recording, spec.command or {})
  local follow = browsing and browse_refreshes or show_refreshes
  local ok, signalled, notes = xpcall(follow, traceback, live, options, spec.each)
  local status, _, outcome = live.finish()
  if not ok then error(signalled, 0) end
  if outcome and outcome.message and outcome.signal and not outcome.stopped and not system.interrupted() then
    io.stderr:write("xperf top: ", text.inert(outcome.message), "\n")
  end
  present.notes(notes, options)
  return signalled ~= 0 and signalled or status
end
