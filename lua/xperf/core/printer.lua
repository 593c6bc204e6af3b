---Writes a session's records as `perf script` does, or its samples as rows of CSV or JSON.
local engine = require("xperf.core.reading")
local ffi = require("ffi")
local lists = require("xperf.lists")
local next_batch = require("xperf.core.reshaper").next_batch
local renewal = require("xperf.core.renewal")
local C = engine.C

local printer = {}

local SAMPLE = require("xperf.core.numbers").RECORD.sample
local ROW_SOURCES = { stack = C.XP_ROW_STACK, host = C.XP_ROW_HOST }

---@class xperf.Printer
---@field package handle any
---@field package session xperf.Session
---@field package kept table What the engine points into.
---@field package row_writer? any
---@field package extended table<integer, boolean> By event index.
local Printer = {}
Printer.__index = Printer

---@class xperf.PrinterOptions
---@field time_base "recorded"|"since_first"|"since_last"
---@field nanoseconds? boolean
---@field full_source_path? boolean
---@field no_frames boolean
---@field wall_clock? any
---@field recorded_clock? any
---@field register_names string[] From register 0.
---@field last_functions? string[]
---@field records integer[] The types of record to print besides samples.

---@param session xperf.Session
---@param options xperf.PrinterOptions
---@return xperf.Printer
function printer.new(session, options)
  local settings, kept = engine.new("xp_printer_options"), { options }
  settings.time_base = "XP_TIME_" .. options.time_base:upper()
  settings.nanoseconds, settings.full_source_path = options.nanoseconds or false, options.full_source_path or false
  settings.no_frames = options.no_frames
  settings.reshaper = session.reshaper and session.reshaper().handle
  settings.wall_clock, settings.recorded_clock = options.wall_clock or 0, options.recorded_clock or 0
  for i, name in ipairs(options.register_names) do settings.register_names[i - 1] = name end
  if options.last_functions then
    kept.names = engine.new("const char *[?]", #options.last_functions + 1)
    for i, name in ipairs(options.last_functions) do kept.names[i - 1] = name end
    settings.last_functions = kept.names
  end
  for _, kind in ipairs(options.records) do C.xp_session_select_record(session.handle, kind, true) end
  local handle = ffi.gc(C.xp_printer_new(session.handle, settings), C.xp_printer_free)
  return setmetatable({ handle = handle, session = session, kept = kept, extended = {} }, Printer)
end

---@param name string
---@return string? field The tracepoint's, if it stands for one.
local function tracepoint_field(name)
  return name:match("^fields%.(.*)")
end

---@param name string
---@return integer bit 0 if it is no part of a line.
local function line_field(name)
  if name == "metric" or ROW_SOURCES[name] or tracepoint_field(name) then return 0 end
  return C["XP_LINE_" .. name:upper()]
end

---@param event xperf.RecordedEvent
---@param style {fields: xperf.FieldSet, label: string, call_chain: boolean, inlines: boolean, names_addr: boolean}
function Printer:style(event, style)
  local bits = 0
  for name in pairs(style.fields) do bits = bits + line_field(name) end
  table.insert(self.kept, style.label)
  self.extended[event.index] = style.fields.metric
  C.xp_session_select_event(self.session.handle, event.index, next(style.fields) ~= nil)
  C.xp_printer_style(self.handle, event.index, engine.new("xp_line_style", {
    fields = bits, label = style.label, call_chain = style.call_chain, inlines = style.inlines,
    names_addr = style.names_addr, tracepoint = event.tracepoint and event.tracepoint.description,
  }))
end

---Makes it print rows instead of text.
---@param names string[] The columns: fields of a line, "stack", "host", or "fields.NAME" for a tracepoint's.
---@param format "csv"|"json"
function Printer:as_rows(names, format)
  local events, columns = self.session.events, engine.new("xp_row_column[?]", #names)
  local taken = lists.set(names)
  for i, name in ipairs(names) do
    local column, field = columns[i - 1], tracepoint_field(name)
    local heading = field and (taken[field] and "fields_" .. field or field) or name
    column.name, column.field = heading, line_field(name)
    column.source = field and C.XP_ROW_TRACE_FIELD or ROW_SOURCES[name] or C.XP_ROW_LINE_FIELD
    local by_event = engine.new("const xp_trace_field *[?]", #events)
    for _, event in ipairs(field and events or {}) do
      local found = event.tracepoint and event.tracepoint.field[field]
      by_event[event.index] = found and found.description
    end
    column.trace_fields = by_event
    table.insert(self.kept, { heading, by_event })
  end
  table.insert(self.kept, columns)
  self.row_writer = ffi.gc(C.xp_row_writer_new(self.handle, columns, #names, format == "json"), C.xp_row_writer_free)
end

---Given the `xp_sample *` just printed, returns the rest of each further line about it.
---@alias xperf.MoreLines fun(row: any): string[]?

---@param batch any
---@param output xperf.Sink
---@param more_lines xperf.MoreLines
function Printer:print_extended(batch, output, more_lines)
  for i = 0, batch.count - 1 do
    local row = batch.rows + i
    C.xp_printer_print(self.handle, row, 1, output.buffer)
    if row.type == SAMPLE and self.extended[row.event] then
      for _, line in ipairs(more_lines(row) or {}) do
        C.xp_printer_start_line(self.handle, row, output.buffer)
        output:write(line .. "\n")
      end
    end
  end
end

---Prints to the end of the session.
---@param output xperf.Sink
---@param more_lines? xperf.MoreLines For the samples of events that have the field `metric`.
---@param after_batch fun()
---@return boolean any Whether there was anything to print.
function Printer:print(output, more_lines, after_batch)
  local batch, may_be_live = engine.new("xp_batch"), self.session.recording.piped
  local any = false
  if self.row_writer then C.xp_row_writer_start(self.row_writer, output.buffer) end
  repeat
    next_batch(self.session, batch)
    if self.row_writer then
      C.xp_row_writer_write(self.row_writer, batch.rows, batch.count, output.buffer)
    elseif more_lines then
      self:print_extended(batch, output, more_lines)
    else
      C.xp_printer_print(self.handle, batch.rows, batch.count, output.buffer)
    end
    if may_be_live or output.buffer.error ~= nil then output:flush() end
    any = any or batch.count > 0
    after_batch()
    if may_be_live and renewal.if_due(self.session) then
      C.xp_printer_forget_places(self.handle)
      if self.row_writer then C.xp_row_writer_forget(self.row_writer) end
    end
  until batch.ended
  return any
end

return printer
