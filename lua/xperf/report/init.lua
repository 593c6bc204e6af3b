---Whole reports from a command's flags: a layout, what the flags change of it, and what the format needs. The commands
---`report` and `diff` are little more than their flags and one of these calls.
local fail = require("xperf.fail")
local flags = require("xperf.report.flags")
local formats = require("xperf.formats")
local input = require("xperf.samples.input")
local loader = require("xperf.module.loader")
local maps = require("xperf.maps")
local prepare = require("xperf.query.prepare")
local query = require("xperf.query")

local report = {}

---A command's options, with what its format asks of a query.
---@param given? table<string, any>
---@return table<string, any>
function report.settings(given)
  local options = maps.copy(given or {})
  local format = formats.find(options.format)
  if options.field_separator and not format.like_perf then
    fail("-t is for text; leave it out with --format %s", options.format)
  end
  if (options.field_separator or ","):find("^%.?$") then fail("-t needs a separator other than '.'") end
  if (options.header or options.header_only) and not format.shows_details then
    fail("--header and --header-only are for text; leave them out with --format %s", options.format)
  end
  options.like_perf, options.stack_style = format.like_perf, format.stacks
  options.nested_graphs = format.shows_nested and options.call_graph ~= nil
  options.graphs = format.shows_details or options.nested_graphs
  return options
end

---@param sides xperf.Side[]
---@param options table<string, any>
---@param adjust? fun(section: xperf.Section) May change each section before the counting is planned.
---@return xperf.Query
function report.query(sides, options, adjust)
  local sections, layout = flags.sections(sides, options)
  for _, section in ipairs(adjust and sections or {}) do assert(adjust)(section) end
  return query.new(sections, options, layout)
end

---Adds what only some formats show.
---@param document xperf.Document
---@param asked xperf.Query
---@return xperf.Document
function report.completed(document, asked)
  local options = asked.options
  local combine = asked.layout and not options.compares and asked.layout.combine
  if combine then document.tables = combine(document.tables) end
  document.separator = options.field_separator
  if options.like_perf then
    document.filters = {}
    for _, name in ipairs({ "comms", "dsos", "symbols" }) do document.filters[name] = input.names(options[name]) end
  elseif formats.find(options.format).shows_details then
    document.page = asked:page(document.tables)
  end
  return document
end

---@param side xperf.Side
---@param options table<string, any>
---@return string
local function headers_of(side, options)
  local texts = {}
  for i, recording in ipairs(side) do
    texts[i] = require("xperf.samples.header").text(recording.session, options.show_info)
  end
  return table.concat(texts)
end

---Nearly all that a report is made of stays alive until it has been printed, unless recordings are closed in turn.
---@param sides xperf.Side[]
local function collect_less_often(sides)
  if sides[1][1].session then collectgarbage("setpause", 400) end
end

---The document that `xperf report` would print with these flags, ready for `xperf.write`.
---@param paths string[] The recordings to sum; none means `perf.data`, or a pipe on standard input.
---@param given? table<string, any> The values of the flags of `report`, by their long names with `_` for `-`.
---@return xperf.Document
function report.of_paths(paths, given)
  local options = report.settings(given)
  if options.event and not options.stack_style then
    fail("--event chooses the event of a --format that holds stacks")
  end
  if options.embed_source and not options.stack_style then fail("--embed-source is for --format html") end
  if formats.find(options.format).timeline then
    return require("xperf.report.timeline")(type(paths) == "table" and paths or { paths }, options)
  end
  options.only_event = options.event -- to `top`, --event says what to record
  options.stay_open = options.header or options.header_only
  if options.baseline then input.expect_several(options) end
  local sides = { prepare.side(type(paths) == "table" and paths or { paths }, options) }
  if options.header_only then return { tables = {}, preamble = headers_of(sides[1], options) } end
  collect_less_often(sides)
  if options.stack_style then
    local export = require("xperf.export") -- few reports need it
    export.check(options)
    local sections, layout = flags.sections(sides, options)
    return export.report(sections, options, layout)
  end
  local asked = report.query(sides, options):read()
  local document = report.completed(asked:document(), asked)
  document.preamble = options.header and headers_of(sides[1], options) or nil
  return document
end

---The document that `xperf diff` would print with these flags.
---@param paths (string|string[])[] The baseline, then each recording to compare with it. A list is summed.
---@param given? table<string, any> The values of the flags of `diff`. `times` may hold a `--time` for each.
---@return xperf.Document
function report.of_changes(paths, given)
  local options, sides = report.settings(given), {}
  if not paths[2] then fail("a comparison needs a baseline and another recording") end
  options.compares, options.children = true, options.children or false
  input.expect_several(options)
  for i, path in ipairs(paths) do
    local own = maps.copy(options)
    if options.times then own.time = options.times[i] or nil end
    sides[i] = prepare.side(type(path) == "table" and path or { path }, own)
  end
  collect_less_often(sides)
  if options.stack_style then return require("xperf.export").changes(flags.sections(sides, options), options) end
  local asked = report.query(sides, options):read()
  return report.completed(asked:document(), asked)
end

---Opens the browser on some recordings, if there is a terminal and the flags do not say to print.
---@param paths string[]
---@param given table<string, any> As for `xperf.report`.
---@return integer? status Nothing if the browser is not wanted.
function report.browse(paths, given)
  if not require("xperf.browser.wanted")(given) then return nil end
  if given.layout and loader.load("layouts", given.layout).combine then return nil end -- its rows lead to no code
  local options = report.settings(given)
  options.stay_open = true
  local browser = require("xperf.browser")
  local read = browser.reader(report.query, function() return prepare.side(paths, options) end)
  return browser.run(require("xperf.browser.subject").new(options, read))
end

return report
