---Prints a document in the format that the user chose.
local fail = require("xperf.fail")
local sink = require("xperf.core.sink")

local present = {}

---@class xperf.Format
---@field write fun(document: xperf.Document, output: xperf.Sink, options: table<string, any>)
---@field holds_notes? boolean The quality notes are in the output, so they need not go to stderr.
---@field stat_printer? fun(printer: xperf.StatPrinter): xperf.StatPrinter If `stat` is no series of documents.

---The `--format` and `--strict` options.
---@param ... string Formats beyond those that every command has.
---@return xperf.Option[]
function present.options(...)
  return {
    { name = "format", value = "FORMAT", about = "How to print", default = "text",
      choices = { "text", "csv", "json", "markdown", ... } },
    { name = "strict", about = "Fail if there is any note on the quality of the result" },
  }
end

---@param name? string
---@return xperf.Format
function present.format(name)
  return require("xperf.formats." .. (name or "text"))
end

---Prints notes on stderr unless the format holds them, and applies `--strict`.
---@param notes xperf.Note[]
---@param options {format: string?, strict: boolean?, quiet: boolean?}
function present.notes(notes, options)
  if #notes == 0 then return end
  if options.strict or not options.quiet and not present.format(options.format).holds_notes then
    local inert = require("xperf.core.text").inert
    for _, note in ipairs(notes) do io.stderr:write("note: ", inert(note.message), "\n") end
  end
  if options.strict then fail("failing because of --strict and the notes above") end
end

---The `output` option's file, else standard output, with a pager for text.
---@param options table<string, any>
---@return xperf.Sink
function present.output(options)
  local output = options.output and sink.file(options.output)
    or (options.format or "text") == "text" and sink.paged() or sink.descriptor(1)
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

---Writes the document and closes the output.
---@param document xperf.Document
---@param options table<string, any> The command's.
---@param output? xperf.Sink By default the `output` option's file, else standard output.
function present.document(document, options, output)
  output = output or present.output(options)
  present.format(options.format).write(document, output, options)
  present.finish(output, document.quality, options)
end

return present
