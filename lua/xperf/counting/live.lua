---Counts on a live target: one run or several, each of which gives documents as it goes.
local evaluations = require("xperf.counting.evaluation")
local fail = require("xperf.fail")
local plans = require("xperf.counting.plan")
local request = require("xperf.counting.request")
local run = require("xperf.counting.run")
local scopes = require("xperf.counting.scopes")
local system = require("xperf.core.system")
local targets = require("xperf.event.target")

---@param milliseconds? number
---@return number? nanoseconds Nothing for 0, which perf takes as "off".
local function nanoseconds(milliseconds)
  return milliseconds and milliseconds ~= 0 and milliseconds * 1e6 or nil
end

---@param options table<string, any>
---@param target xperf.Target
---@return xperf.RunSettings
local function settings_of(options, target)
  local scope, repeated = request.scope(options), (options["repeat"] or 1) ~= 1
  if scope and scope ~= "thread" and target.kind ~= "cpus" then
    fail("counting per %s measures CPUs, not tasks; %s, or use --per-thread", scope,
      target.kind == "tasks" and "leave out -p and -t" or "add -a or -C")
  end
  if options.no_inherit and target.kind == "cpus" and scope ~= "thread" then
    fail("-i leaves out a task's children, but whole CPUs are counted here; leave it out, or name tasks")
  end
  if repeated and not target.command then fail("-r needs a command to repeat") end
  if repeated and scope == "thread" then
    fail("-r cannot average threads, which differ from run to run; drop one of them")
  end
  if (options.delay or 0) < 0 and not options.control then fail("-D -1 waits for a command on --control; add that") end
  return {
    kind = scopes.kind(scope), scale = options.scale, inherit = not options.no_inherit,
    interval = nanoseconds(options.interval_print), summary = options.summary, delay = nanoseconds(options.delay),
    interval_count = options.interval_count ~= 0 and options.interval_count or nil,
    timeout = nanoseconds(options.timeout), record_tpebs = options.record_tpebs,
    control = options.control and require("xperf.event.control").open(options.control),
  }
end

---Compiling code that runs once costs more than it saves, and nearly all that reading metrics allocates stays alive.
---So the collector waits until the plan is made, and the JIT is left off unless there is much to loop over.
---@param wanted xperf.PlanRequest
---@param settings xperf.RunSettings
---@param has_jit boolean
---@return xperf.CountingPlan
local function plan_quickly(wanted, settings, has_jit)
  if wanted.metrics then require("xperf.host").expect_large_start() end
  local plan = plans.new(wanted)
  if wanted.metrics then collectgarbage("restart", -1) end -- -1 waits for the usual growth from here
  local loops = settings.interval ~= nil or settings.kind ~= scopes.GLOBAL
  for _, event in ipairs(plan.events) do
    loops = loops or event.sampled ~= nil and (settings.record_tpebs or not event.retire_latency)
  end
  if has_jit and loops then jit.on() end
  return plan
end

---@param name string
---@param command? string
local function run_hook(name, command)
  local status = command and os.execute(command)
  if command and status ~= 0 and status ~= true then fail("the --%s command failed: %s", name, command) end
end

---Prints a reading as perf's -v does.
---@param event xperf.CountedEvent
---@param where xperf.Where
---@param ... number The value, the time enabled and the time running.
local function print_reading(event, where, ...)
  local place = type(where) == "number" and "CPU" .. where or "thread " .. where.tid
  local numbers = ("%.0f %.0f %.0f"):format(...)
  io.stderr:write(("%s: %s (%s)\n"):format(require("xperf.core.text").inert(event.name), numbers, place))
end

---@param notes xperf.Notes
---@param outcome? xperf.Outcome
---@param number? integer Of the run, if there are several.
---@return integer status
local function status_of(notes, outcome, number)
  if outcome and outcome.running then notes:add("workload", assert(outcome.message)) end
  if not outcome or outcome.status == 0 then return 0 end
  if system.interrupted() then return outcome.status end
  local message = number and ("run %d: %s, so the series stops there"):format(number, outcome.message)
  notes:add((outcome.signal or number) and "workload" or "status", message or assert(outcome.message))
  return outcome.status
end

---@param options table<string, any>
---@param words string[]
---@param show fun(document: xperf.Document)
---@param writer? xperf.Writer To save the readings.
---@param has_jit boolean The JIT, which is off, may be turned on.
---@return integer status The command's.
---@return xperf.Evaluation
return function(options, words, show, writer, has_jit)
  options.all_cpus = options.all_cpus or options.for_each_cgroup ~= nil
  options.command = words[1] and table.concat(words, " ")
  local target = targets.new(options, words)
  local settings, runs, wanted = settings_of(options, target), options["repeat"] or 1, request.plan(options, target)
  local plan = plan_quickly(wanted, settings, has_jit)
  if writer and not plan.events[1] then
    wanted.events = { "duration_time" } -- a recording needs an event
    plan = plans.new(wanted)
  end
  request.check_latencies(options, plan.events)
  for _, event in ipairs(target.kind == "cpus" and settings.kind.name == "thread" and plan.events or {}) do
    settings.hides_idle = settings.hides_idle or not event.tool
  end
  local recording = writer and require("xperf.counting.saved.recording").new(writer, plan, settings, wanted)
  local evaluation, show_failure ---@type xperf.Evaluation, any
  settings.streams = writer and writer.pipe and { stdout = 2 } or nil
  function settings.on_open()
    evaluation = evaluation or evaluations.new(plan, options, request.subject(target, options))
  end
  function settings.on_interval(round)
    if not recording then return show(evaluation:document(round)) end
    -- The recording goes on although its terminal or its reader has gone.
    if show_failure then return end
    local shown, problem = pcall(function() show(evaluation:document(round)) end)
    show_failure = not shown and problem or nil
  end
  settings.on_readings = (recording or options.verbose) and function(readings, round)
    if recording then recording:add(readings, round) end
    if options.verbose then readings:each(round, print_reading) end
  end or nil

  local shows_whole, wholes, status = not settings.interval or options.summary, {}, 0
  system.catch_interrupts()
  for number = 1, runs == 0 and math.huge or runs do
    run_hook("pre", options.pre)
    run_hook("sync", options.sync and "sync" or nil)
    local whole, outcome, notes = run.once(plan, target, settings)
    if recording then recording:finish(whole) end
    run_hook("post", options.post)
    if show_failure then error(show_failure, 0) end
    for _, note in ipairs(notes) do evaluation.notes:add(note.kind, note.message, note.kind) end
    status = status_of(evaluation.notes, outcome, runs ~= 1 and number or nil)
    local cut_short = status ~= 0 or system.interrupted()
    if shows_whole and runs <= 1 then show(evaluation:document(whole)) end
    if shows_whole and runs > 1 and (number == 1 or not cut_short) then table.insert(wholes, whole) end
    if cut_short then break end
  end
  if wholes[1] then show(evaluation:mean(wholes)) end
  return status, evaluation
end
