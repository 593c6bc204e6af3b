---Evaluates rounds of readings and prints them, for `stat` and `stat report`.
local fail = require("xperf.fail")
local results = require("xperf.counting.results")
local sink = require("xperf.core.sink")

---@class xperf.StatPrinter
---@field output xperf.Sink
---@field options table<string, any>
---@field evaluation xperf.Evaluation
---@field kind xperf.ScopeKind
---@field subject string What was measured, for the heading.
---@field write? fun(self: xperf.StatPrinter, result: xperf.Result)
---@field finish? fun() For a printer that holds everything back until the end.
---@field note_line? fun(note: xperf.Note): string A note that can stand among its lines.

---@class xperf.Display
---@field evaluation xperf.Evaluation
---@field package printer xperf.StatPrinter
---@field package options table<string, any>
---@field package said integer How many notes are out.
local Display = {}
Display.__index = Display

local display = {}

-- perf's own fields say these, and its parsers expect no more.
local SAID_BY_FIELDS = { unsupported = true, multiplexed = true, restricted = true, status = true }

---Opens the output that the options name.
---@param options table<string, any>
---@return xperf.Sink
function display.output(options)
  if options.output then return sink.file(options.output, { append = options.append }) end
  if options.log_fd and not require("xperf.core.descriptor").is_open(options.log_fd) then
    fail("--log-fd: %d is not an open descriptor", options.log_fd)
  end
  return sink.descriptor(options.log_fd or 2)
end

---@param self xperf.StatPrinter
---@return xperf.StatPrinter
local function table_printer(self)
  local format = require("xperf.table.present").format(self.options.format)
  if format.stat_printer then return format.stat_printer(self) end
  -- In CSV all rounds stand under one heading.
  local is_csv, intervals = self.options.format == "csv", self.options.interval_print ~= nil
  local options = setmetatable({ streaming = intervals or is_csv and self.options["repeat"] == 0 },
    { __index = self.options })
  local always = intervals and is_csv
    and { time = true, spread = options.summary and (options["repeat"] or 1) > 1 } or nil
  function self.write(_, result)
    local tables = require("xperf.counting.tables").of(self.evaluation, result, self.kind, options.metric_only, always)
    format.write({ tables = tables, quality = self.evaluation.notes.list }, self.output, options)
    options.continued = true
  end
  return self
end

---@param plan xperf.CountingPlan With its events open.
---@param kind xperf.ScopeKind
---@param subject string
---@param options table<string, any>
---@param output xperf.Sink
---@return xperf.Display
function display.new(plan, kind, subject, options, output)
  local policy = options.merge or options.no_merge and "none" or options.hybrid_merge and "hybrid" or nil
  local evaluation = results.new(plan, { merge = policy, scale = options.scale })
  local style = options.field_separator and "separated" or options.json_output and "json"
    or options.format == "text" and "text"
  -- These printers keep nothing of an interval. Making its tables anew would be most of the work.
  evaluation.spare = style and options.interval_print and (options["repeat"] or 1) == 1 and {} or nil
  if options.metric_only and not require("xperf.counting.lines").metric_columns(evaluation)[1] then
    evaluation.notes:add("no_value", "these events give no metric; name one with -M")
  end
  local make = style and require("xperf.counting.print_" .. style) or table_printer
  local printer = make({ output = output, options = options, evaluation = evaluation, kind = kind, subject = subject })
  return setmetatable({ evaluation = evaluation, printer = printer, options = options, said = 0 }, Display)
end

---@param scope xperf.Scope
---@return boolean
local function counted_anything(scope)
  for _, sum in pairs(scope.sums) do
    if sum.raw > 0 then return true end
  end
  return next(scope.samples) ~= nil
end

---@param round xperf.Round
---@return xperf.Result
function Display:evaluate(round)
  local kind = self.printer.kind.name
  if kind == "thread" and self.options.hide_idle then
    local busy = {}
    for _, scope in ipairs(round.scopes) do busy[#busy + 1] = counted_anything(scope) and scope or nil end
    round.scopes, round.hidden = busy, not busy[1] and round.scopes or nil
  end
  local by_line = self.printer.note_line ~= nil
  local result = self.evaluation:result(round, kind ~= "global" and not by_line)
  if kind ~= "global" and by_line and not (self.options.metric_only and result.scopes[1]) then
    result.total = self.evaluation:beyond_scopes(round)
  end
  return result
end

---Prints the notes that are new, unless the output holds them.
function Display:say_notes()
  local notes, options, note_line = self.evaluation.notes.list, self.options, self.printer.note_line
  if self.said == #notes then return end
  local held = not options.strict and options.format ~= "text" -- which need not be loaded to know
    and require("xperf.table.present").format(options.format).holds_notes
  if not held and not options.quiet then
    for i = self.said + 1, #notes do
      if not note_line or self.printer.output.buffer.fd ~= 2 or options.strict then
        io.stderr:write("note: ", require("xperf.core.text").inert(notes[i].message), "\n")
      elseif not SAID_BY_FIELDS[notes[i].kind] then
        io.stderr:write(note_line(notes[i]))
      end
    end
  end
  self.said = #notes
end

---@param result xperf.Result
---@param awaited? boolean More is still being measured. People follow the file as it grows, and the run may yet fail.
function Display:show(result, awaited)
  local output = self.printer.output
  if not self.options.quiet then self.printer:write(result) end
  if awaited and not self.printer.finish then output:publish(true) else output:flush() end
  self:say_notes()
end

---Only the counts of a run that succeeded replace an earlier file; otherwise that becomes FILE.old.
---@param failed? boolean
function Display:close(failed)
  if self.printer.finish and not self.options.quiet then self.printer.finish() end
  local refused = self.options.strict and self.evaluation.notes.list[1] ~= nil
  self.printer.output:publish(failed or refused)
  self.printer.output:close()
  self:say_notes()
  if refused then fail("failing because of --strict and the notes above") end
end

return display
