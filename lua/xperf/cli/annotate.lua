local browser = require("xperf.browser")
local browser_is_wanted = require("xperf.browser.wanted")
local code = require("xperf.core.code")
local costs = require("xperf.annotate.costs")
local document_of = require("xperf.annotate.document")
local fail = require("xperf.fail")
local formats = require("xperf.formats")
local input = require("xperf.samples.input")
local nothing_kept = require("xperf.samples.nothing_kept")
local prepare = require("xperf.query.prepare")
local present = require("xperf.formats.present")
local report = require("xperf.report")
local suggest = require("xperf.suggest")

---@param query xperf.Query
---@param name string
local function refuse(query, name)
  local labels = {}
  for i, row in ipairs(costs.new(query):functions():rows()) do labels[i] = row.sym end
  local nearest = suggest.nearest(name, labels)
  fail("%s has no samples in '%s'; %s", query.recordings[1].name, name,
    nearest and ("did you mean '%s'?"):format(nearest) or "'xperf report' lists the functions that have some")
end

---@param functions xperf.Table
---@param limit number In percent.
---@return xperf.Table
---@return xperf.Note? why There are none.
local function within_limit(functions, limit)
  local chosen = functions:filter(("share >= %.17g"):format(limit))
  if chosen.count > 0 or functions.count == 0 then return chosen end
  local largest = functions:sort("-share"):row(1).share
  local message = ("no function reaches --percent-limit %g; the largest share is %.2f%%"):format(limit, largest)
  return chosen, { kind = "empty", message = message }
end

---@param options table<string, any>
---@param words string[]
---@return integer?
local function run(options, words)
  if #words + (options.symbol and 1 or 0) > 1 then fail("name one function; quote a name that has spaces") end
  options.symbol = options.symbol or words[1]
  local browsing = browser_is_wanted(options)
  options.layout, options.sort, options.children, options.group = "default", { "dso", "sym" }, false, false
  local sought = not browsing and not options.symbols and options.symbol or nil ---@type string?
  local read = browser.reader(report.query, function()
    local side = prepare.side({ options.input }, options)
    -- A suggestion needs the other names after all, and then a second read.
    if not side[1].size then sought = nil end
    if sought then code.merge_others(side[1].session, sought) end
    return side
  end)
  local subject = browsing and require("xperf.browser.subject").new(options, read)
  local query = subject and subject.query or read(options)
  local counted = costs.new(query)
  local functions, why_none = counted:functions(options.symbol), nil
  local filtered = not counted:any_sample() and nothing_kept(query.recordings[1], options) or nil
  if options.symbol and functions.count == 0 then
    if filtered then fail("%s", filtered.message) end
    if sought then
      sought = nil
      query = read(options)
    end
    refuse(query, options.symbol)
  end
  if options.percent_limit then functions, why_none = within_limit(functions, options.percent_limit) end
  if subject and functions.count > 0 then return browser.run(subject, counted:cost(functions, 1)) end
  local notes = query:notes()
  notes[#notes + 1] = why_none or filtered
  local document = document_of(counted, functions, notes, options)
  if options.quiet and not options.strict then document.notes = {} end
  if formats.find(options.format).stacks then
    document.title, document.measured = options.symbol or query.recordings[1].name, query:measured()
  end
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
    present.options("html"),
    { name = "stdio", aliases = { "stdio2" }, about = "Print text, even on a terminal" },
    { name = "tui", about = "Browse; the default on a terminal" },
    { name = "quiet", short = "q", about = "Print no notes" },
  },
  lacks = "dump-raw-trace/D modules/m verbose/v demangle-kernel group ignore-vmlinux itrace objdump addr2line "
    .. "stdio-color gtk data-type type-stat insn-stat skip-empty code-with-type",
  examples = { "xperf annotate parse_header", "xperf annotate --stdio -l --percent-limit 5" },
  run = run,
}
