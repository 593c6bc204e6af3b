local xperf = require("xperf")

---@param time string One range for all recordings, or one for each between colons.
---@param count integer
---@return (string|false)[]
local function time_ranges(time, count)
  local ranges = {}
  for range in (time .. ":"):gmatch("([^:]*):") do ranges[#ranges + 1] = range ~= "" and range end
  if #ranges > 1 and #ranges ~= count then
    xperf.fail("--time has %d ranges between colons for %d recordings", #ranges, count)
  end
  for i = #ranges + 1, count do ranges[i] = ranges[1] end
  return ranges
end

---@param options table<string, any>
---@param words string[] With none, perf.data.old and perf.data; with one, perf.data.old is its baseline.
local function run(options, words)
  local paths = words[2] and words or { "perf.data.old", words[1] or "perf.data" }
  if not words[2] and not xperf.file_type(paths[1]) then
    xperf.fail("there is no perf.data.old here; record twice, or name two recordings")
  end
  if options.order >= #paths then
    xperf.fail("--order counts the recordings from 0, so here it is at most %d; the file flag is --output", #paths - 1)
  end
  if options.field_separator then
    -- Programs that read -t expect perf's columns.
    options.format = options.format == "text" and "perf" or options.format
    options.compute, options.rows_only = options.compute or "delta-abs", options.quiet
  end
  local of_blocks = (options.compute or ""):lower() == "cycles"
  if options.cycles_hist and not of_blocks then xperf.fail("--cycles-hist needs -c cycles") end
  options.layout = options.layout or of_blocks and "total-cycles" or nil
  options.times = options.time and time_ranges(options.time, #paths)

  local document = xperf.report_changes(paths, options)
  if options.quiet and not options.strict then document.notes = {} end
  xperf.write(document, options)
end

return xperf.command {
  about = "Show how the cost changed between recordings",
  usage = "[OPTIONS] [BASELINE RECORDING...]",
  options = {
    { name = "compute", short = "c", value = "METHOD",
      about = "cost (the default), or perf's delta, delta-abs, ratio, wdiff:A,B or cycles" },
    { name = "cycles-hist", about = "With -c cycles, show how each block's cycles are spread" },
    { name = "order", short = "o", value = "N", type = "count", default = 1,
      about = "Rank by the change in recording N; 0 ranks by the baseline's cost" },
    { name = "baseline-only", short = "b", about = "Only rows that the baseline and another recording both have" },
    { name = "period", short = "p", about = "Show each recording's period" },
    { name = "formula", short = "F", about = "Show how each result was computed" },
    xperf.options("layout"),
    -- Every event has a table of its own here.
    xperf.options("columns", { group = false, children = { about = "Bill each function for what it calls too" } }),
    xperf.options("stacks"),
    xperf.options("filters", { comms = { short = "C" }, dsos = { short = "d" }, symbols = { short = "S" } }),
    xperf.options("symbols"),
    { name = "field-separator", short = "t", value = "TEXT",
      about = "Print perf's unaligned fields, with this between" },
    { name = "quiet", short = "q", about = "No notes, and with -t no headings" },
  },
  lacks = "dump-raw-trace/D modules/m stream verbose/v",
  examples = {
    "xperf diff",
    "xperf diff -s dso --percent-limit 1 before.data after.data",
    "xperf diff -c cycles --cycles-hist before.data after.data",
  },
  run = run,
}
