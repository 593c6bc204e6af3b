---`xperf script` without a script: prints the samples of a recording, or of a live run as they come.
local fields = require("xperf.script.fields")
local inert = require("xperf.core.text").inert
local input = require("xperf.samples.input")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local present = require("xperf.formats.present")
local rows = require("xperf.script.rows")
local sources = require("xperf.script.sources")
local text = require("xperf.script.text")

---@param options table<string, any>
---@param words string[]
---@return xperf.Note[] notes
---@return integer status
local function print_live(options, words)
  local settings = sources.recorder_settings(options)
  maps.merge(settings, fields.recorder_options(options.fields or {}))
  settings.switch_events = options.show_switch_events
  local live = require("xperf.record.live").start(settings, words) -- reading a file needs no recorder
  options.live, options.cpu = true, nil
  local ok, result = pcall(function()
    return text.print(live.open(options), options)
  end)
  local status, notes, outcome = live.finish()
  if not ok then error(result, 0) end
  if outcome and outcome.message and outcome.signal and not outcome.stopped then
    io.stderr:write("xperf script: ", inert(outcome.message), "\n")
  end
  -- The recorder and the reader may both have noticed a loss.
  local told = {}
  for _, note in ipairs(notes) do told[note.kind] = true end
  for _, note in ipairs(result) do lists.append(notes, { not told[note.kind] and note or nil }) end
  return notes, status
end

---@param options table<string, any>
---@param words string[] The command to run, if any.
---@return integer? status
return function(options, words)
  options.sample_rows = rows.syntax(options)
  local notes, status
  if sources.is_live(options, words) then
    notes, status = print_live(options, words)
  else
    notes = text.print(input.open(options.input, options), options)
  end
  present.notes(notes, { strict = options.strict }) -- rows have no place for them
  return status
end
