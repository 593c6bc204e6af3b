local fail = require("xperf.fail")
local input = require("xperf.samples.input")
local lists = require("xperf.lists")
local present = require("xperf.table.present")
local request = require("xperf.report.request")

---@param time? string One range for all recordings, or one for each between colons.
---@param count integer
---@return string[]
local function time_ranges(time, count)
  local ranges = time and lists.words(time .. ":", "([^:]*):") or {}
  if #ranges > 1 and #ranges ~= count then
    fail("--time has %d ranges between colons for %d recordings", #ranges, count)
  end
  if ranges[1] then
    for i = #ranges + 1, count do ranges[i] = ranges[1] end
  end
  return ranges
end

---With no names, perf.data.old and perf.data; with one, perf.data.old is its baseline.
---@param options table<string, any>
---@param words string[]
---@return xperf.Session[]
local function open_all(options, words)
  local paths, sessions = words[2] and words or { "perf.data.old", words[1] or "perf.data" }, {}
  if not words[2] and not require("xperf.core.system").status(paths[1]) then
    fail("there is no perf.data.old here; record twice, or name two recordings")
  end
  local ranges = time_ranges(options.time, #paths)
  input.expect_several(options)
  for i, path in ipairs(paths) do
    options.time = ranges[i] ~= "" and ranges[i] or nil
    sessions[i] = input.open(path, options, { places = true })
  end
  return sessions
end

---@param options table<string, any>
---@param words string[]
local function run(options, words)
  if options.field_separator then require("xperf.report.separated").check(options) end
  local difference = options.format == "html" and require("xperf.export.difference") or nil
  options.flame_style = difference and difference.style
  local diff = require("xperf.diff").new(open_all(options, words), options):read()
  local document = diff:document()
  if difference then difference.illustrate(document, diff) end
  if options.quiet and not options.strict then document.quality = {} end
  if not options.field_separator then return present.document(document, options) end
  local output = present.output(options)
  require("xperf.diff.separated")(document.tables, output, diff)
  present.finish(output, document.quality, options)
end

---Every event has a table of its own here, so there is no --group.
---@return xperf.Option[]
local function column_options()
  local list = {}
  for _, option in ipairs(request.column_options({})) do
    if option.name == "children" then option.about = "Bill each function for what it calls too" end
    list[#list + 1] = option.name ~= "group" and option or nil
  end
  return list
end

---@type xperf.Command
return {
  about = "Show how the cost changed between recordings",
  usage = { "[OPTIONS] [BASELINE RECORDING...]" },
  options = {
    { name = "compute", short = "c", value = "METHOD",
      about = "cost (the default), or perf's delta, delta-abs, ratio, wdiff:A,B or cycles" },
    { name = "cycles-hist", about = "With -c cycles, show how each block's cycles are spread" },
    { name = "order", short = "o", value = "N", type = "count", default = 1,
      about = "Rank by the change in recording N; 0 ranks by the baseline's cost" },
    { name = "baseline-only", short = "b", about = "Only rows that the baseline and another recording both have" },
    { name = "period", short = "p", about = "Show each recording's period" },
    { name = "formula", short = "F", about = "Show how each result was computed" },
    request.layout_options,
    column_options(),
    input.filter_options({ comms = "C", dsos = "d", symbols = "S" }),
    input.symbol_options,
    present.options("html"),
    { name = "output", value = "FILE", complete = "file", about = "Write to this file" },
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
