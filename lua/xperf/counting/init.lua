---`xperf.counting`: all that `stat` does, for any command or program.
local fail = require("xperf.fail")
local flags = require("xperf.counting.flags")
local system = require("xperf.core.system")

---Counting as `stat` does it. Options go by the long names of its flags, with `_` for `-`.
---@class xperf.Counting
local counting = {}

---The flags, as groups for the `options` of a command: `live`, `saved` and `printing`.
counting.options = flags.groups

---For formats that lay counts out as perf does.
counting.perf_lines = require("xperf.counting.perf_lines")

---How counting ended.
---@class xperf.CountingResult
---@field status integer The command's exit status, or else 1 if a metric's `fail` held.
---@field succeeded boolean The status is 0, and no command was interrupted.
---@field document xperf.Document The last one.
---@field notes xperf.Note[]

---@param count fun(show: fun(document: xperf.Document)): integer, xperf.Evaluation
---@param show? fun(document: xperf.Document)
---@param has_command? boolean
---@return xperf.CountingResult
local function result_of(count, show, has_command)
  local last
  local status, evaluation = count(function(document)
    last = document
    if show then show(document) end
  end)
  if evaluation:finish() and status == 0 then status = 1 end
  local succeeded = status == 0 and not (has_command and system.interrupted())
  return { status = status, succeeded = succeeded, document = last, notes = evaluation.notes.list }
end

---Compiling the loops of start-up costs more than it saves.
---@param work fun(has_jit: boolean): any
---@return any
local function without_jit(work)
  local has_jit = jit.status()
  jit.off()
  local result = work(has_jit)
  if has_jit then jit.on() end
  return result
end

---Counts a command or another target. Each interval and each whole run gives a document, whose tables are `counters`
---and `metrics`, and with a scope `total_counters` and `total_metrics`.
---@param options table<string, any> Such as `{ event = "cycles", per_thread = true }`.
---@param command? string[] A program and its arguments.
---@param show? fun(document: xperf.Document) Gets each document as it is made.
---@param recording? string A file in which to save the readings.
---@return xperf.CountingResult
function counting.run(options, command, show, recording)
  return without_jit(function(has_jit)
    local checked, words, live = flags.checked(options, "live"), command or {}, require("xperf.counting.live")
    if recording and (checked["repeat"] or 1) ~= 1 then fail("'stat record' saves one run; leave out -r") end
    if recording and checked.null then fail("'stat record' needs events; leave out --null") end
    local writer = recording and require("xperf.core.writer").open(recording) or nil
    return result_of(function(each) return live(checked, words, each, writer, has_jit) end, show, words[1] ~= nil)
  end)
end

---Reads saved counts, or a recording of samples, and gives documents as `run` does.
---@param options table<string, any> Such as `{ input = "counts.data", metrics = "cpu" }`.
---@param show? fun(document: xperf.Document)
---@return xperf.CountingResult
function counting.replay(options, show)
  options = flags.checked(options, "saved")
  return result_of(function(each) return 0, require("xperf.counting.saved").read(options, each) end, show)
end

---Prints documents as `stat` does: where and how its flags say, with each note once.
---@param options table<string, any> The command's.
---@return xperf.CountPrinter
function counting.printer(options)
  return without_jit(function() return require("xperf.counting.printer").new(options) end)
end

return counting
