local fail = require("xperf.fail")
local graph = require("xperf.report.graph")
local input = require("xperf.samples.input")
local present = require("xperf.table.present")
local request = require("xperf.report.request")

---@param options table<string, any>
---@param words string[]
---@return xperf.Session[]
local function open_all(options, words)
  local paths, sessions = { unpack(options.input or {}) }, {}
  table.move(words, 1, #words, #paths + 1, paths)
  for i = 1, math.max(#paths, 1) do sessions[i] = input.open(paths[i], options, { places = true }) end
  return sessions
end

---@param sessions xperf.Session[]
---@param output xperf.Sink
local function write_headers(sessions, output)
  for _, session in ipairs(sessions) do output:write(require("xperf.samples.header").text(session)) end
end

---@param options table<string, any>
---@param words string[]
local function run(options, words)
  if options.format ~= "text" and (options.header or options.header_only) then
    fail("--header and --header-only are for text; leave them out with --format %s", options.format)
  end
  if options.field_separator then require("xperf.report.separated").check(options) end
  local holds_stacks = present.format(options.format).flame_style
  if options.event and not holds_stacks then fail("--event chooses the event of a --format that holds stacks") end
  if options.stats and holds_stacks then fail("--stats is a table; leave out --format %s", options.format) end
  local browser = require("xperf.browser")
  if browser.is_wanted(options) then
    local read = browser.reader(function() return open_all(options, words) end)
    return browser.run(require("xperf.browser.subject").new(options, read))
  end
  local sessions = open_all(options, words)
  if holds_stacks then return require("xperf.export.report")(sessions, options) end
  if options.header_only then
    local output = present.output(options)
    write_headers(sessions, output)
    return output:close()
  end
  if options.stats then return present.document(require("xperf.report.record_counts")(sessions), options) end

  options.graphs = options.format == "text" or options.format == "json" and options.call_graph ~= nil
  local report = require("xperf.report").new(sessions, options):read()
  local document = report:document()
  local output = present.output(options)
  if options.header then write_headers(sessions, output) end
  if options.field_separator then
    require("xperf.report.separated").write(report, document.tables, output)
  else
    report:write(document, output)
  end
  output:close()
  present.notes(document.quality, options)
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
    input.symbol_options,
    present.options("html", "folded", "pprof", "speedscope", "firefox"),
    { name = "event", value = "NAME", about = "In the formats that hold stacks, only this event" },
    { name = "field-separator", short = "t", value = "TEXT", about = "Print perf's fields, with this between" },
    { name = "stdio", about = "Print text, even on a terminal" },
    { name = "tui", about = "Browse; the default on a terminal" },
    require("xperf.annotate.options"),
    { name = "header", about = "First show how and where it was recorded" },
    { name = "header-only", about = "Only show that" },
    { name = "stats", about = "Count the records by type" },
  },
  lacks = "dump-raw-trace tasks mmaps modules threads pretty gtk parent exclude-other ignore-callees symbol-filter "
    .. "column-widths hide-unresolved show-info objdump "
    .. "addr2line group-sort-idx branch-history demangle-kernel samples itrace full-source-path show-ref-call-graph "
    .. "stitch-lbr socket-filter raw-trace stdio-color ns time-quantum switch-on switch-off show-on-off-events "
    .. "disable-order skip-empty ignore-vmlinux latency parallelism quiet verbose",
  examples = {
    "xperf report -s dso,sym --percent-limit 1",
    "xperf report --no-children -g caller",
    "xperf report --layout teams.yaml --format markdown",
    "xperf report --format html -o profile.html",
  },
  run = run,
}
