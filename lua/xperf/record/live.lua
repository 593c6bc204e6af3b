---A recording that is read while it is made: the recorder's thread writes perf's pipe format into a pipe.
local descriptor = require("xperf.core.descriptor")
local input = require("xperf.samples.input")
local sink = require("xperf.core.sink")
local writers = require("xperf.core.writer")

---@class xperf.Live
---@field fd integer What to read. It ends when the target does, on Ctrl-C, or after `stop`.
---@field events xperf.Event[] In the recording's order. The last may be a `carrier`, which has no samples.
---@field target xperf.Target
---@field notes xperf.Note[] Complete after `finish`.
---@field open fun(options: table, skipped?: table): xperf.Session Reads it, as `input.open` does a file.
---@field stop fun() Asks for the end; read on to get the last records.
---@field finish fun(): integer, xperf.Note[], xperf.Outcome? Frees all. Gives the exit status and the notes.

local live = {}

---@param options table<string, any> `record`'s. `events`, already parsed, may stand in for `event`; one of those
---with `system_wide` set is recorded on whole CPUs, whatever the target. `streams` replaces the command's.
---@param words? string[] The command.
---@return xperf.Live
function live.start(options, words)
  local writer, fd = writers.piped()
  local held = writer:hold_files()
  local ok, recording = pcall(require("xperf.record").start, options, words, writer, true)
  if not ok then
    descriptor.close(fd)
    error(recording, 0)
  end
  local self = { fd = fd, events = recording.plan.events, target = recording.target, notes = recording.notes }
  local status, outcome

  function self.open(reading, skipped)
    local session = input.open({ fd = fd, name = "the live recording" }, reading, skipped)
    writers.lend_files(held, session)
    return session
  end

  function self.stop()
    if not status then recording.recorder:stop(true) end
  end

  function self.finish()
    if status then return status, self.notes, outcome end
    descriptor.close(fd) -- frees a recorder that waits for a reader who has had enough
    local _, problem, code = recording:stop(true)
    recording:assess()
    status, outcome = recording:close()
    writer:close()
    if problem and not sink.reader_left(code) then error(problem, 0) end
    return status, self.notes, outcome
  end

  return self
end

return live
