---Prints the documents of counting as `stat`'s flags say: in which format, to where, and with each note once.
local fail = require("xperf.fail")
local flags = require("xperf.counting.flags")
local formats = require("xperf.formats")
local maps = require("xperf.maps")
local present = require("xperf.formats.present")
local sink = require("xperf.core.sink")
local text = require("xperf.core.text")

---What `xperf.counting.printer` gives.
---@class xperf.CountPrinter
---@field package options table<string, any>
---@field package format xperf.Format
---@field package format_name string
---@field package output xperf.Sink
---@field package written integer Documents.
---@field package notes_said integer
---@field package held xperf.Document[] For a format that takes the whole series at once.
local Printer = {}
Printer.__index = Printer

local printer = {}

local SHAPING = { "field_separator", "json_output", "metric_only", "log_fd", "table", "interval_clear", "summary" }

-- perf's own fields say these, and its parsers expect no more.
local SAID_BY_FIELDS = { unsupported = true, multiplexed = true, restricted = true, status = true }

---@param options table<string, any>
---@return string
local function format_name_of(options)
  if options.format ~= "text" and (options.field_separator or options.json_output) then
    fail("-x and -j are formats of their own; leave out --format")
  end
  return options.field_separator and "perf-stat-csv" or options.json_output and "perf-stat-json"
    or options.format == "text" and "perf-stat" or options.format
end

---@param options table<string, any>
---@param format xperf.Format
local function check(options, format)
  flags.exclude(options, { "field_separator", "json_output" })
  flags.exclude(options, { "output", "log_fd" })
  if options.append and not options.output then fail("--append needs --output") end
  if options.field_separator == "" then fail("-x needs a separator, such as -x,") end
  if options.csv_summary == false and not (options.field_separator and options.summary) then
    fail("--no-csv-summary needs -x and --summary")
  end
  for _, key in ipairs({ "table", "interval_clear" }) do
    if options[key] and not (format.counts and format.for_people) then
      fail("%s is for text; leave it out with -x, -j and --format", flags.spelling(key))
    end
  end
  if format.replaces and (options.append or options.summary) then
    fail("--format %s holds the last interval alone; leave out --%s", format.name,
      options.append and "append" or "summary")
  end
  local unused = options.quiet and (printer.shaping_flag(options) or options.output and "--output")
  if unused then fail("--quiet prints nothing, so %s would do nothing; leave one out", unused) end
end

---@param options table<string, any>
---@return string? flag One that shapes what is printed.
function printer.shaping_flag(options)
  for _, key in ipairs(SHAPING) do
    if options[key] then return flags.spelling(key) end
  end
  return options.format ~= "text" and "--format" or nil
end

---@param options table<string, any>
---@return xperf.Sink
local function open_output(options)
  if options.output then return sink.file(options.output, { append = options.append }) end
  if options.log_fd and not require("xperf.core.descriptor").is_open(options.log_fd) then
    fail("--log-fd: %d is not an open descriptor", options.log_fd)
  end
  return sink.descriptor(options.log_fd or 2)
end

---@param given table<string, any>
---@return xperf.CountPrinter
function printer.new(given)
  local options = maps.copy(given)
  local name = format_name_of(options)
  local format = formats.find(name)
  check(options, format)
  options.quiet = options.quiet or options.quiet_unless_asked and not printer.shaping_flag(options)
  return setmetatable({
    options = options, format = format, format_name = name, output = open_output(options), written = 0, notes_said = 0,
    held = {},
  }, Printer)
end

---Prints the notes that are new on stderr.
---@package
---@param notes xperf.Note[]
---@param are_in_output? boolean
function Printer:say_notes(notes, are_in_output)
  local options = self.options
  local note_line = self.output.buffer.fd == 2 and not options.strict and not options.quiet and self.format.note_line
  for i = self.notes_said + 1, #notes do
    local note = notes[i]
    local is_wanted = options.strict or not are_in_output
    if options.quiet then is_wanted = note.kind == "gate" end
    if is_wanted and not note_line then
      io.stderr:write("note: ", text.inert(note.message), "\n")
    elseif is_wanted and note_line and not SAID_BY_FIELDS[note.kind] then
      io.stderr:write(note_line(note))
    end
  end
  self.notes_said = #notes
end

---@package
---@param document xperf.Document
function Printer:write(document)
  local options = self.options
  if self.format.replaces and self.written > 0 and options.output then
    self.output:close()
    self.output = open_output(options)
  end
  document.continued, self.written = self.written > 0, self.written + 1
  present.write(document, self.output, { format = self.format_name })
end

---Prints a document. A file takes its place with the first of a series, since people follow it as it grows.
---@param given xperf.Document
function Printer:show(given)
  local document, options = maps.copy(given), given.counting.options
  document.streaming = options.interval_print ~= nil or options["repeat"] == 0
  if options.metric_only and not self.format.counts then
    document.tables = { given.tables[2], given.tables[4] }
  end
  if self.format.whole_series then
    table.insert(self.held, document)
    return
  end
  if not self.options.quiet then self:write(document) end
  local replaces_own = self.format.replaces and self.written > 1
  if given.counting.time or options["repeat"] == 0 then self.output:publish(not replaces_own) end
  self.output:flush()
  self:say_notes(document.notes, self.format.holds_notes)
end

---Ends the output. Only the counts of a run that succeeded replace an earlier file; otherwise that becomes FILE.old.
---@param result xperf.CountingResult
---@return integer status
function Printer:finish(result)
  if self.held[1] then self:write(require("xperf.counting.whole_series")(self.held)) end
  local refused = self.options.strict and result.notes[1] ~= nil
  self.output:close(refused or not result.succeeded)
  self:say_notes(result.notes, self.held[1] and self.format.holds_notes)
  if refused then fail("failing because of --strict and the notes above") end
  return result.status
end

return printer
