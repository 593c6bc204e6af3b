local xperf = require("xperf")

local FILTERS = xperf.options("filters", {
  comms = { short = "c" }, dsos = { short = "d" }, symbols = { short = "S" }, cpu = { short = "C" },
})

---@param options table<string, any>
---@param paths string[]
local function write_record_counts(options, paths)
  for _, filter in ipairs(FILTERS) do
    if options[filter.name] then xperf.fail("--stats counts every record; leave out --%s", filter.name) end
  end
  xperf.write(xperf.record_counts(paths, options), options)
end

---@param options table<string, any>
---@param words string[]
---@return integer? status
local function run(options, words)
  local paths = table.move(words, 1, #words, #(options.input or {}) + 1, options.input or {})
  if options.skip_empty == false then xperf.fail("events with no samples have no table; --stats lists them") end
  if options.hide_unresolved then options.percentage = "relative" end
  if options.field_separator and options.format == "text" then options.format = "perf" end
  options.header, options.rows_only = options.header or options.show_info, options.quiet
  local status = xperf.browse(paths, options)
  if status then return status end
  if options.stats then return write_record_counts(options, paths) end
  xperf.write(xperf.report(paths, options), options)
end

return xperf.command {
  about = "Show where the samples of a recording fell",
  usage = "[OPTIONS] [RECORDING...]",
  options = {
    { name = "input", short = "i", value = "FILE", repeats = true, complete = "file",
      about = "The recording to read; - is standard input (default perf.data, or a pipe on standard input); "
        .. "several are summed" },
    { name = "output", short = "o", value = "FILE", complete = "file", about = "Write to this file" },
    xperf.options("layout"),
    { name = "baseline", value = "FILE", repeats = true, complete = "file",
      about = "The earlier recording, for a layout's sections that compare; several are summed" },
    xperf.options("columns", { fields = { short = "F" } }),
    xperf.options("graphs"),
    xperf.options("stacks"),
    { name = "branch-stack", short = "b", about = "A row for each branch; the default where branches were recorded" },
    { name = "total-cycles", about = "The blocks between branches, by their cycles" },
    { name = "mem-mode", about = "Memory accesses, by their latency" },
    FILTERS,
    { name = "symbol-filter", value = "TEXT", about = "Only symbols whose names hold this text" },
    { name = "hide-unresolved", short = "U", about = "Leave out code with no name; shares are of the rest" },
    xperf.options("symbols"),
    { name = "full-source-path", about = "Show source files with their folders" },
    { name = "verbose", short = "v", about = "Show objects and source files with their folders" },
    { name = "quiet", short = "q", about = "Print rows only, with no headings or notes" },
    { name = "skip-empty", about = "Leave out events with no samples, which is always done" },
    xperf.options("exports"),
    { name = "field-separator", short = "t", value = "TEXT", about = "Print perf's fields, with this between" },
    { name = "stdio", about = "Print text, even on a terminal" },
    { name = "stdio-color", value = "WHEN", bare = "always", choices = { "always", "never", "auto" },
      accepts = function(word) return word == "always" or word == "never" or word == "auto" end,
      about = "Whether text is coloured" },
    { name = "tui", about = "Browse; the default on a terminal" },
    xperf.options("annotate"),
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
