local annotate = require("xperf.annotate")
local fail = require("xperf.fail")
local input = require("xperf.samples.input")
local present = require("xperf.table.present")

---A function is named with or without its parameters, or as the object has it.
---@param sym xperf.Symbol
---@param name string
---@return boolean
local function is_named(sym, name)
  return sym.name == name or sym.raw_name == name or sym.name:sub(1, #name + 1) == name .. "("
end

---@param report xperf.Report
---@param options table<string, any>
---@return xperf.FunctionCost[]
---@return xperf.Note? why There are none.
local function chosen_functions(report, options)
  local all, any_sample = annotate.functions(report.profile, report.sections[1], {})
  local filtered = not any_sample and require("xperf.samples.nothing_kept")(report.sessions[1], options) or nil
  if filtered and options.symbol then fail("%s", filtered.message) end
  local chosen, names, found, largest = {}, {}, not options.symbol, 0
  for _, cost in ipairs(all) do
    names[cost.sym.name] = true
    if not options.symbol or is_named(cost.sym, options.symbol) then
      found, largest = true, math.max(largest, 100 * cost.period / cost.tally.period)
      chosen[#chosen + 1] = 100 * cost.period >= (options.percent_limit or 0) * cost.tally.period and cost or nil
    end
  end
  if largest > 0 and not chosen[1] then
    return chosen, { kind = "empty", message = ("no function reaches --percent-limit %g; the largest share is %.2f%%")
      :format(options.percent_limit, largest) }
  end
  if found then return chosen, filtered end
  local nearest = require("xperf.suggest").nearest(options.symbol, names)
  return fail("%s has no samples in '%s'; %s", report.sessions[1].name, options.symbol,
    nearest and ("did you mean '%s'?"):format(nearest) or "'xperf report' lists the functions that have some")
end

---@param report xperf.Report
---@param functions xperf.FunctionCost[]
---@param options table<string, any>
---@return xperf.Document
local function document_of(report, functions, options)
  annotate.locate(functions, report.profile, report.sections[1], {})
  local annotator = annotate.new(report.sessions[1], options)
  local tables, notes, seen = {}, report:notes(), {}
  for _, cost in ipairs(functions) do
    local list = annotator:listing(cost)
    if list.has_code or not options.skip_missing then
      for _, note in ipairs(list.notes) do
        local topic = note.topic or note.message
        if not seen[topic] then seen[topic], notes[#notes + 1] = true, { kind = note.kind, message = note.message } end
      end
      tables[#tables + 1] = options.print_line and annotator:lines(cost, list) or nil
      tables[#tables + 1] = annotator:instructions(cost, list, options.format == "text")
    end
  end
  return { tables = tables, quality = notes }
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
  local read = browser.reader(function() return { input.open(options.input, options, { places = true }) } end)
  local subject = browsing and require("xperf.browser.subject").new(options, read)
  local report = subject and subject.report or read(options)
  local functions, why_none = chosen_functions(report, options)
  if subject and functions[1] then return browser.run(subject, functions[1]) end
  local document = document_of(report, functions, options)
  document.quality[#document.quality + 1] = why_none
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
