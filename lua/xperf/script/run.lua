---Runs a script on a recording, a pipe or a live target.
local cuts = require("xperf.samples.cuts")
local definition = require("xperf.script.definition")
local feed = require("xperf.script.feed")
local input = require("xperf.samples.input")
local intervals = require("xperf.script.intervals")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local measured = require("xperf.samples.measured")
local formats = require("xperf.formats")
local quality = require("xperf.samples.quality")
local sample_view = require("xperf.core.sample_view")
local shape = require("xperf.stacks.shape")
local spans = require("xperf.samples.spans")
local system = require("xperf.core.system")
local tasks = require("xperf.script.tasks")
local text = require("xperf.core.text")
local traceback = require("xperf.command.traceback")
local wiring = require("xperf.script.wiring")

local TASK_FILTERS = { "pid", "tid", "comms" }
local ONLY_SOME_CPUS = "%s was recorded with -C %s, so a span that ended on another CPU looks longer; %s"

---@class xperf.ScriptRun
---@field script xperf.Script
---@field options table<string, any> The command's.
---@field output xperf.ScriptOutput
---@field notes xperf.Note[] Those that only the run itself can give.
---@field notes_of_hooks? xperf.Note[]
---@field words? string[] The command of a live run.
---@field status? integer The workload's.
---@field live? xperf.Live
---@field origin? number When a live run began, on the kernel's clock.
---@field recorded_cpus? string The only CPUs that a live run records.
---@field session? xperf.Session
---@field shape? xperf.Shape
local Run = {}
Run.__index = Run

---@param script xperf.Script
---@param need string
---@return boolean
local function any_hook_needs(script, need)
  for _, hooks in pairs(script.hooks) do
    for _, hook in ipairs(hooks) do
      if hook.needs[need] then return true end
    end
  end
  return false
end

---Reading the kernel's symbols takes long enough to start early. Stacks and sampled code are likely to need them.
---@param script xperf.Script
---@param session xperf.Session
---@return boolean
local function expects_symbols(script, session)
  local function samples_code(event) return not event.tracepoint and not event.name:find("^dummy") end
  return any_hook_needs(script, "stacks") or script.hooks.sample[1] ~= nil and session:any_event(samples_code)
end

---@param words string[] The command to run, if any.
function Run:start_live(words)
  local options = self.options
  -- A span can end on any CPU, so all are recorded, and -C chooses among them as it does in a file.
  local everywhere = options.cpu ~= nil and spans.exist()
  self.origin = system.kernel_now()
  self.live = require("xperf.script.live")(self.script, options, words, everywhere, self)
  options.live = true
  if not everywhere then self.recorded_cpus, options.cpu = options.cpu, nil end
end

---@param wanted? xperf.TaskChoice
---@return xperf.SampleView
function Run:open(wanted)
  local script, filters = self.script, maps.copy(self.options)
  -- Hooks that are system-wide have to see other tasks' samples, so the task filters go to `script:follows` instead.
  if any_hook_needs(script, "system_wide") then
    script.tasks = tasks.new(wanted)
    for _, name in ipairs(TASK_FILTERS) do filters[name] = nil end
  end
  local session = self.live and self.live.open(filters) or input.open(filters.input, filters)
  if expects_symbols(script, session) then session:expect_symbols() end
  self.session, self.shape = session, shape.of(filters)
  if self.shape then self.shape:stream(session) end
  return sample_view.new(session, self.origin)
end

---@return xperf.RunningSums?
function Run:sums()
  return self.script.declarations and self.script.declarations.running --[[@as xperf.RunningSums?]] or nil
end

---@return xperf.Measured
function Run:measured()
  local session = assert(self.session)
  local totals, events = session:totals(), {}
  for _, event in ipairs(session.events) do
    if not event.name:find("^dummy") then events[#events + 1] = event.name end
  end
  local command = self.words and self.words[1] and measured.command_line(self.words) or measured.command(session)
  return {
    file = session.name, host = session.host, command = command, events = events,
    duration = self.origin and system.kernel_now() - self.origin or totals.last_time - totals.first_time,
  }
end

function Run:play()
  local script, options = self.script, self.options
  local wanted = tasks.choice({ pids = options.pid, tids = options.tid, comms = input.names(options.comms) })
  local view = self:open(wanted)
  local wires = wiring.connect(script, view, wanted)
  if view:mark_hidden() or wanted then cuts.watch(view) end
  self.output.conclude = function() return self:conclude() end
  self.output.measured = function() return self:measured() end
  definition.start(script, view.recording)
  system.catch_two_interrupts()
  local timers = intervals.new(script.hooks.interval, function(from, to) return view:last_wanted(from, to) end)
  self.notes_of_hooks = wires.notes
  local time, complete, delivered = feed(view, wires, timers, self.live ~= nil)
  if self.origin then
    time = system.kernel_now() - self.origin
    timers:reach(time) -- the last ones of an idle run were still being held back
  end
  time = view:last_wanted(0, time) or 0
  view:pass_time(time)
  local sums = self:sums()
  if sums then sums.stop(time) end
  definition.finish(script, time)
  local seen = not (sums and sums.in_kernel) and delivered or nil
  if not complete then
    table.insert(self.notes, { kind = "truncated", message = "interrupted before the end of " .. view.session.name })
  elseif not self.output.has_rows then
    self.notes[#self.notes + 1] = require("xperf.script.empty")(script, view.session, options, seen, self.output)
  end
end

---@return xperf.Note[] notes The recorder's.
function Run:finish_live()
  local status, notes, outcome = self.live.finish()
  self.status = status
  if outcome and outcome.message and outcome.signal and not outcome.stopped then
    io.stderr:write("xperf script: ", text.inert(outcome.message), "\n")
  end
  return notes
end

---@return xperf.Note?
function Run:note_on_missing_cpus()
  if not spans.exist() then return nil end
  local session = assert(self.session)
  local cpus, cure = self.recorded_cpus, "make the spans when the script loads"
  if not self.live then
    cpus, cure = require("xperf.samples.header").chosen_cpus(session), "record with -a, and give -C here"
  end
  return cpus and { kind = "spans", message = ONLY_SOME_CPUS:format(session.name, cpus, cure) } or nil
end

---Ends the recording of a live run, and gathers the notes.
---@return xperf.Note[]
function Run:conclude()
  local notes, recorded_kinds = self.live and lists.copy(self:finish_live()) or {}, {}
  for _, note in ipairs(notes) do recorded_kinds[note.kind] = true end
  for _, note in ipairs(lists.append(quality(assert(self.session)), self.notes)) do
    notes[#notes + 1] = not recorded_kinds[note.kind] and note or nil
  end
  lists.append(notes, self.shape and self.shape:notes())
  lists.append(notes, self:sums() and self:sums().close())
  lists.append(notes, self.notes_of_hooks)
  notes[#notes + 1] = self:note_on_missing_cpus()
  return lists.append(notes, spans.notes())
end

---@param script xperf.Script
---@param options table<string, any> The command's.
---@param words? string[] For a live run: the command to run, if any.
---@param output xperf.ScriptOutput
---@return integer status
return function(script, options, words, output)
  local self = setmetatable({ script = script, options = options, output = output, words = words, notes = {} }, Run)
  output:destination()
  if formats.find(options.format).timeline then require("xperf.script.timeline")(script, options) end
  if words then self:start_live(words) end
  local ok, problem = xpcall(self.play, traceback, self)
  if not ok then
    output:abort(tostring(problem))
    if self.live then self.live.finish() end
    if self:sums() then self:sums().close() end
    error(problem, 0)
  end
  local failure = script.failures[1] and table.concat(script.failures, "\n")
  output:finish(self:conclude(), failure)
  if failure then error(failure, 0) end
  return self.status or system.interrupted() and 128 + system.interrupted() or 0
end
