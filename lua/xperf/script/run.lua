---Runs a script on a recording, a pipe or a live target.
local definition = require("xperf.script.definition")
local input = require("xperf.samples.input")
local lists = require("xperf.lists")
local spans = require("xperf.samples.spans")
local system = require("xperf.core.system")
local tasks = require("xperf.script.tasks")

local TASK_FILTERS = { "pid", "tid", "comms" }
local ONLY_SOME_CPUS = "%s was recorded with -C %s, so a span that ended on another CPU looks longer; "
  .. "record with -a, and give -C here"

---Hooks that are system-wide have to see other tasks' samples, so the task filters go to `script:follows` instead.
---@param script xperf.Script
---@param options table<string, any>
---@param wanted? xperf.TaskChoice
local function divert_task_filters(script, options, wanted)
  for _, hooks in pairs(script.hooks) do
    for _, hook in ipairs(hooks) do
      if hook.needs.system_wide then
        script.tasks = tasks.new(wanted)
        for _, name in ipairs(TASK_FILTERS) do options[name] = nil end
        return
      end
    end
  end
end

---@param hook xperf.Hook
---@return string
local function source_of(hook)
  return system.read_file(debug.getinfo(hook.call, "S").source:sub(2)) or ""
end

---@param script xperf.Script
---@return boolean
local function may_use_spans(script)
  for _, hooks in pairs(script.hooks) do
    if hooks[1] and source_of(hooks[1]):find("%.spans%f[%W]") then return true end
  end
  return spans.exist()
end

---Reading the kernel's symbols takes long enough to start early, and is wasted on a script that names none.
---@param script xperf.Script
---@return boolean
local function may_name_symbols(script)
  for _, hook in ipairs(script.hooks.sample) do
    local text = source_of(hook)
    if text:find("[._]sym%f[%W]") or text:find("%.stack%f[%W]") or text:find("frame%f[%W]") then return true end
  end
  return false
end

---@param script xperf.Script
---@param source? string|{fd: integer, name: string}
---@param options table<string, any>
---@param origin? number For a live run: when it began.
---@return xperf.Note[]
local function play(script, source, options, origin)
  local wanted = tasks.choice({ pids = options.pid, tids = options.tid, comms = input.names(options.comms) })
  divert_task_filters(script, options, wanted)
  local session = input.open(source, options)
  if may_name_symbols(script) then session:expect_symbols() end
  local shape = require("xperf.stacks.shape").of(options)
  if shape then shape:stream(session) end
  local view = require("xperf.core.sample_view").new(session, origin)
  local wires = require("xperf.script.wiring").connect(script, view, wanted)
  if view:mark_hidden() or wanted then require("xperf.samples.cuts").watch(view) end
  definition.start(script, view.recording)
  system.catch_two_interrupts()
  local intervals = require("xperf.script.intervals").new(script.hooks.interval,
    function(from, to) return view:last_wanted(from, to) end)
  local time, complete = require("xperf.script.feed")(view, wires, intervals, origin ~= nil)
  if origin then
    time = system.now() - origin
    intervals:reach(time) -- the last ones of an idle run were still being held back
  end
  time = view:last_wanted(0, time) or 0
  view:pass_time(time)
  definition.finish(script, time)
  local notes = require("xperf.samples.quality")(session)
  lists.append(notes, shape and shape:notes())
  local cpus = not origin and spans.exist() and require("xperf.samples.header").chosen_cpus(session)
  notes[#notes + 1] = cpus and { kind = "spans", message = ONLY_SOME_CPUS:format(session.name, cpus) } or nil
  if not complete then
    notes[#notes + 1] = { kind = "truncated", message = "interrupted before the end of " .. session.name }
  end
  return notes
end

---@param notes xperf.Note[]
---@param more xperf.Note[] Those of a kind that `notes` has are left out.
local function add_other_kinds(notes, more)
  local kinds = {}
  for _, note in ipairs(notes) do kinds[note.kind] = true end
  for _, note in ipairs(more) do notes[#notes + 1] = not kinds[note.kind] and note or nil end
end

---@param script xperf.Script
---@param options table<string, any>
---@param words string[]
---@return xperf.Note[] notes
---@return integer status
local function play_live(script, options, words)
  local origin = system.now()
  -- A span can end on any CPU, so all are recorded, and -C chooses among them as it does in a file.
  local everywhere = options.cpu ~= nil and may_use_spans(script)
  local live = require("xperf.script.live")(script, options, words, everywhere)
  options.live, options.cpu = true, everywhere and options.cpu or nil
  local ok, result = xpcall(play, require("xperf.command.traceback"),
    script, { fd = live.fd, name = "the live recording" }, options, origin)
  local status, notes, outcome = live.finish()
  if not ok then error(result, 0) end
  if outcome and outcome.message and outcome.signal and not outcome.stopped then
    io.stderr:write("xperf script: ", require("xperf.core.text").inert(outcome.message), "\n")
  end
  add_other_kinds(notes, result)
  return notes, status
end

---@param script xperf.Script
---@param options table<string, any> The command's.
---@param words string[] The command to run, if any.
---@param is_live boolean
---@return integer status
return function(script, options, words, is_live)
  local finish_output = require("xperf.script.output")(options)
  local notes, status
  if is_live then
    notes, status = play_live(script, options, words)
  else
    notes = play(script, options.input, options)
    status = system.interrupted() and 128 + system.interrupted() or 0
  end
  lists.append(notes, spans.notes())
  finish_output(notes)
  return status
end
