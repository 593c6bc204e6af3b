local ansi = require("xperf.ansi")
local fail = require("xperf.fail")
local input = require("xperf.samples.input")
local maps = require("xperf.maps")
local present = require("xperf.table.present")
local request = require("xperf.report.request")
local system = require("xperf.core.system")
local with_letters = require("xperf.command.options").with_letters

---`--call-graph` says first how to record and then how to show, as in "dwarf,4096,graph,1".
---@param words? string
---@return string? method
---@return string? style
local function split_call_graph(words)
  if not words then return end
  local method, rest = words:match("^([^,]*),?(.*)")
  if require("xperf.report.graph").is_style(method) then return "auto", words end
  local size, style = (rest .. ","):match("^(%d+),(.-),?$")
  style = style or rest
  return size and method .. "," .. size or method, style ~= "" and style or nil
end

---@param options table<string, any>
---@param first? fun(section: xperf.Section)
---@return fun(section: xperf.Section)
local function section_adjuster(options, first)
  local hidden = options.hide_kernel_symbols and "kernel" or options.hide_user_symbols and "user"
  return function(section)
    if first then first(section) end
    section.spec.limit = options.entries or section.spec.limit
    if not hidden then return end
    table.insert(section.conditions, { key = { from = "mode" }, accepts = function(mode) return mode ~= hidden end })
    if section.children then -- nor do the callers on the other side get rows
      table.insert(section.conditions,
        { key = { from = "dso" }, accepts = function(dso) return dso.in_kernel ~= (hidden == "kernel") end })
    end
  end
end

---@param options table<string, any>
---@param style? string
---@return table<string, any>
local function report_options(options, style)
  local own = maps.copy(options)
  own.pid, own.tid, own.cpu = nil, nil, nil -- they chose the target, and are not filters
  own.live, own.call_graph = true, style
  own.graphs = options.format == "text" or options.format == "json" and style ~= nil
  if options.hide_kernel_symbols or options.hide_user_symbols then own.percentage = "relative" end
  if not (options.layout or options.sort or options.fields or options.branch_any or options.branch_filter) then
    own.sort = { "dso", "sym" }
  end
  return own
end

---@param monitor xperf.Monitor
---@param options table<string, any>
---@return xperf.Note[] notes Those of the last.
local function print_refreshes(monitor, options)
  local output = require("xperf.core.sink").descriptor(1)
  local _, lines = system.terminal_size(1)
  local redraws = lines and options.format == "text" and os.getenv("TERM") ~= "dumb"
  local report = require("xperf.report").new({ monitor.session }, options, section_adjuster(options))
  if redraws then
    for _, section in ipairs(report.sections) do
      section.spec.limit = section.spec.limit or math.max(lines - 4, 1)
    end
  end
  local count, notes, is_last = 0, {}, false
  while not is_last do
    repeat until monitor:step(report)
    count = count + 1
    is_last = monitor.ended or count == options.refreshes
    output:write(redraws and ansi.CLEAR_SCREEN or count > 1 and options.format ~= "json" and "\n" or "")
    monitor:refresh(report, function()
      local tables = report:tables()
      if is_last or present.format(options.format).holds_notes then notes = monitor:notes() end
      report:write({ tables = tables, quality = notes }, output)
      output:flush()
    end)
  end
  return notes
end

---@param live xperf.Live
---@param options table<string, any>
---@param browsing boolean
---@return integer status
---@return xperf.Note[]
local function watch(live, options, browsing)
  local monitor = require("xperf.monitor").new(live, options, browsing)
  if not browsing then return 0, print_refreshes(monitor, options) end
  local subject = require("xperf.browser.subject").new(options, function(settings, adjust)
    return require("xperf.report").new({ monitor.session }, settings, section_adjuster(options, adjust))
  end, monitor)
  return require("xperf.browser").run(subject), options.strict and subject.notes or {}
end

---@param options table<string, any>
---@param words string[]
---@return integer
local function run(options, words)
  if options.delay < 0.01 then fail("-d needs at least 0.01 seconds") end
  if options.refreshes == 0 or options.entries == 0 then fail("--refreshes and -E need at least 1") end
  if options.hide_kernel_symbols and options.hide_user_symbols then fail("-K with -U would hide everything") end
  options.stdio = options.stdio or options.refreshes ~= nil
  local browsing = require("xperf.browser").is_wanted(options)
  local method, style = split_call_graph(options.call_graph)
  local reporting = report_options(options, style)
  -- The command must not write over the screen, or into what a program reads.
  local nothing = browsing and require("xperf.core.descriptor").open("/dev/null", true) or nil
  options.streams = { stdin = nothing, stdout = nothing or options.format ~= "text" and 2 or nil, stderr = nothing }
  options.call_graph, options.delay = method, nil
  local live = require("xperf.record.live").start(options, words)
  local ok, signalled, notes = xpcall(watch, require("xperf.command.traceback"), live, reporting, browsing)
  local status, _, outcome = live.finish()
  if not ok then error(signalled, 0) end
  if outcome and outcome.message and outcome.signal and not outcome.stopped and not system.interrupted() then
    io.stderr:write("xperf top: ", require("xperf.core.text").inert(outcome.message), "\n")
  end
  present.notes(notes, options)
  return signalled ~= 0 and signalled or status
end

---@return xperf.Option[]
local function column_options()
  local options = with_letters(request.column_options({}), {})
  for _, option in ipairs(options) do
    -- Reading every program's debug info would cost more than all the rest.
    if option.name == "inline" then option.default, option.about = false, "Inlined calls are frames" end
  end
  return options
end

---@type xperf.Command
return {
  about = "Show live where the system, running tasks or a command spend their time",
  usage = { "[OPTIONS] [-p PID | -t TID | -a]", "[OPTIONS] -- COMMAND [ARGS...]" },
  runs_command = true,
  options = {
    require("xperf.record.options").all({
      without = "delay clockid timestamp period switch-events data-page-size code-page-size", long_only = "data",
    }),
    { name = "delay", short = "d", value = "SECONDS", type = "number", default = 2, about = "Time between refreshes" },
    { name = "zero", short = "z", about = "Start from nothing at each refresh, instead of fading by 7/8" },
    { name = "entries", short = "E", value = "N", type = "count", about = "Show this many rows" },
    { name = "refreshes", value = "N", type = "count", about = "Print this many refreshes, then end" },
    { name = "hide-kernel-symbols", short = "K", aliases = { "hide_kernel_symbols" }, about = "Leave out the kernel" },
    { name = "hide-user-symbols", short = "U", aliases = { "hide_user_symbols" }, about = "Leave out user code" },
    request.layout_options,
    column_options(),
    input.filter_options({ pid = "", tid = "", cpu = "", time = "" }),
    with_letters(input.symbol_options, { force = "" }),
    require("xperf.annotate.options"),
    present.options(),
    { name = "stdio", about = "Print each refresh, even on a terminal" },
    { name = "tui", about = "Browse; the default on a terminal" },
  },
  lacks = "dump-symtab/D count-filter/f realtime/r uid/u verbose/v column-widths/w demangle-kernel group-sort-idx "
    .. "ignore-callees ignore-vmlinux namespaces no-bpf-event num-thread-synthesize objdump addr2line overwrite "
    .. "proc-map-timeout raw-trace show-on-off-events stitch-lbr switch-off switch-on sym-annotate branch-history",
  examples = { "xperf top", "xperf top -g -p 1234", "xperf top --layout teams.yaml --stdio -d 5 -E 20 -- ./server" },
  run = run,
}
