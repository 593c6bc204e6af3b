---How commands print: the options that choose a format and a file, the output, and the notes on stderr.
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local sink = require("xperf.core.sink")
local text = require("xperf.core.text")

local present = {}

-- A plain `stat` or `record` prints no table, and starts sooner for not loading these.
local function find_format(word) return require("xperf.formats").find(word) end

local OWN_FORMATS = { "text", "csv", "json", "markdown" }

---The `--format` and `--strict` options.
---@param ... string The shipped formats that need more than tables, where the command has that to give.
---@return xperf.Option[]
function present.options(...)
  local shipped = lists.append(lists.copy(OWN_FORMATS), { ... })
  local function choose(word)
    local format = find_format(word)
    if format.stacks and not format.stacks.tables and not lists.set(shipped).folded then
      fail("--format %s holds only stacks, and this command has none", word)
    end
    if format.counts and not lists.set(shipped).openmetrics then
      fail("%s", require("xperf.suggest").unknown("value", word, shipped))
    end
    return require("xperf.module.loader").is_path(word) and word or format.name
  end
  return {
    { name = "format", value = "FORMAT", default = "text", choices = shipped, convert = choose, complete = "formats",
      about = "How to print; a format of yours, or one of these" },
    { name = "strict", about = "Fail if there is any note on the quality of the result" },
  }
end

---Writes a document, and leaves the output open.
---@param parts table The fields of a document.
---@param output xperf.Sink
---@param options table<string, any> Its `format`, and the defaults of `streaming`, `continued` and `rows_only`.
---@return xperf.Document
function present.write(parts, output, options)
  local format = find_format(options.format)
  local all = { streaming = options.streaming, continued = options.continued, rows_only = options.rows_only }
  maps.merge(all, parts)
  if format.counts and not parts.counting then fail("the format %s is only for 'xperf stat'", format.name) end
  local document = require("xperf.formats.document").new(all)
  if format.stacks then require("xperf.formats.stacks").complete(document, format, options) end
  format.write(document, require("xperf.formats.output").over(output))
  return document
end

---Prints notes on stderr unless the format holds them, and applies `--strict`.
---@param notes xperf.Note[]
---@param options {format: string?, strict: boolean?, quiet: boolean?}
function present.notes(notes, options)
  if #notes == 0 then return end
  if options.strict or not options.quiet and not find_format(options.format).holds_notes then
    for _, note in ipairs(notes) do io.stderr:write("note: ", text.inert(note.message), "\n") end
  end
  if options.strict then require("xperf.module.guard").refuse("failing because of --strict and the notes above") end
end

---The `output` option's file, else standard output, with a pager if the format wants one.
---@param options table<string, any>
---@return xperf.Sink
function present.output(options)
  local output = options.output and sink.file(options.output)
    or find_format(options.format).pages and not options.streaming and sink.paged() or sink.descriptor(1)
  if (options.stdio_color or "auto") ~= "auto" then output.colour = options.stdio_color == "always" end
  return output
end

---Closes the output and prints the notes. If they fail `--strict`, an earlier file is kept, as NAME.old.
---@param output xperf.Sink
---@param notes xperf.Note[]
---@param options table<string, any>
function present.finish(output, notes, options)
  output:close(options.strict and notes[1] ~= nil)
  present.notes(notes, options)
end

---Writes a document and closes the output.
---@param parts table The fields of a document.
---@param options table<string, any> The command's.
---@param output? xperf.Sink By default the `output` option's file, else standard output.
function present.document(parts, options, output)
  output = output or present.output(options)
  present.finish(output, present.write(parts, output, options).notes, options)
end

return present
