local costs = require("xperf.annotate.costs")
local fail = require("xperf.fail")
local input = require("xperf.samples.input")
local nothing_kept = require("xperf.samples.nothing_kept")
local present = require("xperf.table.present")

---@param report xperf.Report
---@param name string
local function refuse(report, name)
  local labels = costs.new(report):functions().columns.label
  local nearest = require("xperf.suggest").nearest(name, require("xperf.lists").set(labels))
  fail("%s has no samples in '%s'; %s", report.sessions[1].name, name,
    nearest and ("did you mean '%s'?"):format(nearest) or "'xperf report' lists the functions that have some")
end

---@param functions xperf.Sheet
---@param tallies xperf.Tally[]
---@param limit number In percent.
---@return xperf.Sheet
---@return xperf.Note? why There are none.
local function within_limit(functions, tallies, limit)
  local largest = 0
  local chosen = functions:filtered(function(row)
    local whole = tallies[row.event].period
    if whole > 0 then largest = math.max(largest, 100 * row.period / whole) end
    return 100 * row.period >= limit * whole
  end)
  return chosen, largest > 0 and chosen.count == 0 and { kind = "empty",
    message = ("no function reaches --percent-limit %g; the largest share is %.2f%%"):format(limit, largest) } or nil
end

---@param options table<string, any>
---@param words string[]
---@return integer?
local function run(options, words)
  if #words + (options.symbol and 1 or 0) > 1 then fail("name one function; quote a name that has spaces") end
  options.symbol = options.symbol or words[1]
  local browser = require("xperf.browser")
  local browsing = browser.is_wanted(options)
  options.layout, options.sort, options.children, options.group = "default", { "dso", "sym" }, false, false
  local sought = not browsing and not options.symbols and options.symbol
  local read = browser.reader(function()
    local session = input.open(options.input, options, { places = true })
    -- A suggestion needs the other names after all, and then a second read.
    sought = require("xperf.core.system").file_type(session.name) == "file" and sought
    if sought then require("xperf.core.code").merge_others(session, sought) end
    return { session }
  end)
  local subject = browsing and require("xperf.browser.subject").new(options, read)
  local report = subject and subject.report or read(options)
  local counted = costs.new(report)
  local named = counted:functions(options.symbol)
  local filtered = not counted:any_sample() and nothing_kept(report.sessions[1], options) or nil
  if options.symbol and named.count == 0 then
    if filtered then fail("%s", filtered.message) end
    if sought then
      sought = false
      report = read(options)
    end
    refuse(report, options.symbol)
  end
  local functions, why_none = within_limit(named, counted.tallies, options.percent_limit or 0)
  if subject and functions.count > 0 then return browser.run(subject, counted:cost(functions:row(1))) end
  local notes = report:notes()
  notes[#notes + 1] = why_none or filtered
  local document = require("xperf.annotate.document")(counted, functions, notes, options)
  if options.quiet and not options.strict then document.quality = {} end
  present.document(document, options)
end

---@type xperf.Command
return {
  about = "Show the cost of each instruction and source line of the sampled functions",
  usage = { "[OPTIONS] [FUNCTION]" },
  options = {
    input.file_option,
    { name = "output", short = "o", value = "FILE", complete = "file", about = "Write to this file" },
    { name = "symbol", short = "s", value = "FUNCTION", about = "Only this function" },
    { name = "percent-limit", value = "PERCENT", type = "number", about = "Leave out functions under this share" },
    { name = "skip-missing", about = "Leave out functions whose code is not to be had" },
    { name = "print-line", short = "l", about = "First list each function's hottest source lines" },
    { name = "full-paths", short = "P", about = "Show whole paths of source files" },
    { name = "addresses", about = "Show addresses as well as offsets" },
    { name = "show-nr-samples", short = "n", about = "Show the number of samples" },
    { name = "show-total-period", about = "Show the sum of periods" },
    require("xperf.annotate.options"),
    input.filter_options({ dsos = "d", cpu = "C", symbols = "" }),
    input.symbol_options,
    present.options(),
    { name = "stdio", aliases = { "stdio2" }, about = "Print text, even on a terminal" },
    { name = "tui", about = "Browse; the default on a terminal" },
    { name = "quiet", short = "q", about = "Print no notes" },
  },
  lacks = "dump-raw-trace/D modules/m verbose/v demangle-kernel group ignore-vmlinux itrace objdump addr2line "
    .. "stdio-color gtk data-type type-stat insn-stat skip-empty code-with-type",
  examples = { "xperf annotate parse_header", "xperf annotate --stdio -l --percent-limit 5" },
  run = run,
}
