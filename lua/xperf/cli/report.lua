local fail = require("xperf.fail")
local graph = require("xperf.report.graph")
local input = require("xperf.samples.input")
local lists = require("xperf.lists")
local present = require("xperf.table.present")
local request = require("xperf.report.request")

---@param options table<string, any>
---@param words string[]
---@return xperf.Session[]
local function open_all(options, words)
  local paths, sessions = lists.copy(options.input), {}
  if lists.append(paths, words)[2] then input.expect_several(options) end
  for i = 1, math.max(#paths, 1) do sessions[i] = input.open(paths[i], options, { places = true }) end
  return sessions
end

---@param sessions xperf.Session[]
---@param output xperf.Sink
---@param topology? boolean
local function write_headers(sessions, output, topology)
  for _, session in ipairs(sessions) do output:write(require("xperf.samples.header").text(session, topology)) end
end

---@param options table<string, any>
---@param words string[]
local function run(options, words)
  options.header, options.rows_only = options.header or options.show_info, options.quiet
  if options.skip_empty == false then fail("events with no samples have no table; --stats lists them") end
  if options.hide_unresolved then options.percentage = "relative" end
  if options.format ~= "text" and (options.header or options.header_only) then
    fail("--header and --header-only are for text; leave them out with --format %s", options.format)
  end
  if options.field_separator then require("xperf.report.separated").check(options) end
  local holds_stacks = present.format(options.format).flame_style
  if options.event and not holds_stacks then fail("--event chooses the event of a --format that holds stacks") end
  if options.stats and holds_stacks then fail("--stats is a table; leave out --format %s", options.format) end
  for _, filter in ipairs(options.stats and input.filter_options({}) or {}) do
    if options[filter.name] then fail("--stats counts every record; leave out --%s", filter.name) end
  end
  local browser = require("xperf.browser")
  if browser.is_wanted(options) then
    local read = browser.reader(function() return open_all(options, words) end)
    return browser.run(require("xperf.browser.subject").new(options, read))
  end
  local sessions = open_all(options, words)
  if holds_stacks then return require("xperf.export.report")(sessions, options) end
  if options.header_only then
    local output = present.output(options)
    write_headers(sessions, output, options.show_info)
    return output:close()
  end
  if options.stats then return present.document(require("xperf.report.record_counts")(sessions), options) end

  options.graphs = options.format == "text" or options.format == "json" and options.call_graph ~= nil
  local report = require("xperf.report").new(sessions, options):read_for_tables()
  local document = report:document()
  local output = present.output(options)
  if options.header then write_headers(sessions, output, options.show_info) end
  if options.field_separator then
    require("xperf.report.separated").write(report, document.tables, output)
  else
    report:write(document, output)
  end
  present.finish(output, document.quality, options)
end

---@type xperf.Command
return {
  about = "Show where the samples of a recording fell",
  usage = { "[OPTIONS] [RECORDING...]" },
  options = {
    { name = "input", short = "i", value = "FILE", repeats = true, complete = "file",
      about = input.file_option.about .. "; several are summed" },
    { name = "output", short = "o", value = "FILE", complete = "file", about = "Write to this file" },
    request.layout_options,
    request.column_options({ fields = "F" }),
    { name = "call-graph", short = "g", value = "STYLE,...", bare = "graph", accepts = graph.is_style,
      about = "graph, fractal, flat, folded or none; a threshold in percent; a limit; caller or callee; "
        .. "function, address or srcline; percent, period or count" },
    { name = "inverted", short = "G", about = "Call graphs go from callers to callees" },
    { name = "branch-stack", short = "b", about = "A row for each branch; the default where branches were recorded" },
    { name = "total-cycles", about = "The blocks between branches, by their cycles" },
    { name = "mem-mode", about = "Memory accesses, by their latency" },
    input.filter_options({ comms = "c", dsos = "d", symbols = "S", cpu = "C" }),
    { name = "symbol-filter", value = "TEXT", about = "Only symbols whose names hold this text" },
    { name = "hide-unresolved", short = "U", about = "Leave out code with no name; shares are of the rest" },
    input.symbol_options,
    { name = "full-source-path", about = "Show source files with their folders" },
    { name = "verbose", short = "v", about = "Show objects and source files with their folders" },
    { name = "quiet", short = "q", about = "Print rows only, with no headings or notes" },
    { name = "skip-empty", about = "Leave out events with no samples, which is always done" },
    present.options("html", "folded", "pprof", "speedscope", "firefox"),
    { name = "event", value = "NAME", about = "In the formats that hold stacks, only this event" },
    { name = "field-separator", short = "t", value = "TEXT", about = "Print perf's fields, with this between" },
    { name = "stdio", about = "Print text, even on a terminal" },
    { name = "stdio-color", value = "WHEN", bare = "always", choices = { "always", "never", "auto" },
      accepts = function(word) return word == "always" or word == "never" or word == "auto" end,
      about = "Whether text is coloured" },
    { name = "tui", about = "Browse; the default on a terminal" },
    require("xperf.annotate.options"),
    { name = "header", about = "First show how and where it was recorded" },
    { name = "header-only", about = "Only show that" },
    { name = "show-info", short = "I", about = "Add the machine's topology to the header" },
    { name = "stats", about = "Count the records by type" },
  },
  lacks = [[addr2line branch-history column-widths/w demangle-kernel disable-order dump-raw-trace/D exclude-other/x
    group-sort-idx gtk ignore-callees ignore-vmlinux itrace latency mmaps modules/m ns objdump parallelism parent/p
    pretty raw-trace samples show-on-off-events show-ref-call-graph socket-filter stitch-lbr switch-off switch-on tasks
    threads/T time-quantum]],
  examples = {
    "xperf report -s dso,sym --percent-limit 1",
    "xperf report --no-children -g caller",
    "xperf report --layout teams.yaml --format markdown",
    "xperf report --format html -o profile.html",
  },
  run = run,
}
