---`stat` on a live target: one run or several, printed as they come.
local display = require("xperf.counting.display")
local fail = require("xperf.fail")
local request = require("xperf.counting.request")
local run = require("xperf.counting.run")
local system = require("xperf.core.system")

local MILLISECOND = 1e6

---@param milliseconds? number
---@return number? nanoseconds Nothing for 0, which perf takes as "off".
local function nanoseconds(milliseconds)
  return milliseconds and milliseconds ~= 0 and milliseconds * MILLISECOND or nil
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
  if repeated and not target.command then fail("-r needs a command to repeat") end
  if repeated and scope == "thread" then
    fail("-r cannot average threads, which differ from run to run; drop one of them")
  end
  if (options.delay or 0) < 0 and not options.control then fail("-D -1 waits for a command on --control; add that") end
  return {
    kind = require("xperf.counting.scopes").kind(scope), scale = options.scale, inherit = not options.no_inherit,
    interval = nanoseconds(options.interval_print), summary = options.summary, delay = nanoseconds(options.delay),
    interval_count = options.interval_count ~= 0 and options.interval_count or nil,
    timeout = nanoseconds(options.timeout), record_tpebs = options.record_tpebs,
    control = options.control and require("xperf.event.control").open(options.control),
  }
end

---Nearly all that reading metrics allocates stays alive, so the collector waits until they are read.
---@param options table<string, any>
---@param target xperf.Target
---@return xperf.CountingPlan
local function plan_of(options, target)
  if options.metrics then require("xperf.host").expect_large_start() end
  local plan = require("xperf.counting.plan").new(request.plan(options, target))
  if options.metrics then collectgarbage("restart", -1) end -- -1 waits for the usual growth from here
  return plan
end

---@param plan xperf.CountingPlan
---@param settings xperf.RunSettings
---@return boolean # Whether there are intervals, scopes or samples to loop over.
local function repeats_work(plan, settings)
  for _, event in ipairs(plan.events) do
    if event.sampled and (settings.record_tpebs or not event.retire_latency) then return true end
  end
  return settings.interval ~= nil or settings.kind.name ~= "global"
end

---@param name string
---@param command? string
local function run_hook(name, command)
  local status = command and os.execute(command)
  if command and status ~= 0 and status ~= true then fail("the --%s command failed: %s", name, command) end
end

---As perf's -v has them: the value, the time enabled and the time running.
---@param cells xperf.Cell[]
local function print_readings(cells)
  for _, cell in ipairs(cells) do
    local place = cell.cpu and "CPU" .. cell.cpu or "thread " .. cell.task.tid
    if cell.event.name then
      io.stderr:write(("%s: %.0f %.0f %.0f (%s)\n"):format(
        require("xperf.core.text").inert(cell.event.name), cell.value, cell.enabled, cell.running, place))
    end
  end
end

---@param shown xperf.Display
---@param outcome? xperf.Outcome
---@param number integer
---@param runs integer
---@return integer status
local function judge(shown, outcome, number, runs)
  if outcome and outcome.running then shown.evaluation.notes:add("workload", assert(outcome.message)) end
  if not outcome or outcome.status == 0 then return 0 end
  if system.interrupted() then return outcome.status end
  local message = runs == 1 and outcome.message
    or ("run %d: %s, so the series stops there"):format(number, outcome.message)
  shown.evaluation.notes:add((outcome.signal or runs ~= 1) and "workload" or "status", message --[[@as string]])
  return outcome.status
end

---@param options table<string, any>
---@param words string[]
---@param writer? xperf.Writer To save the readings.
---@return integer status
return function(options, words, writer)
  options.all_cpus = options.all_cpus or options.for_each_cgroup ~= nil
  local target = require("xperf.event.target").new(options, words)
  if options.no_inherit and target.kind == "cpus" and not options.per_thread then
    fail("-i leaves out a task's children, but whole CPUs are counted here; leave it out, or name tasks")
  end
  local settings, runs = settings_of(options, target), options["repeat"] or 1
  local has_jit = jit.status()
  jit.off() -- compiling code that runs once costs more than it saves
  local plan, output = plan_of(options, target), display.output(options)
  request.check_latencies(options, plan.events)
  if has_jit and repeats_work(plan, settings) then jit.on() end
  for _, event in ipairs(target.kind == "cpus" and plan.events or {}) do
    options.hide_idle = options.hide_idle or not event.tool
  end
  local shown ---@type xperf.Display
  function settings.on_open()
    shown = shown or display.new(plan, settings.kind, request.subject(target, options), options, output)
    settings.recycles = shown.evaluation.spare ~= nil and not writer
  end
  local recorder = writer and require("xperf.counting.stored.recorder").new(writer, plan, settings)
  local print_failure
  function settings.on_round(round)
    if not recorder then return shown:show(shown:evaluate(round), true) end
    -- The recording goes on although its terminal or its reader has gone.
    if print_failure then return end
    local printed, problem = pcall(function() shown:show(shown:evaluate(round), true) end)
    print_failure = not printed and problem or nil
  end
  settings.streams = writer and writer.pipe and { stdout = 2 } or nil
  settings.on_cells = (recorder or options.verbose) and function(cells, round)
    if recorder then recorder:add(cells, round) end
    if options.verbose then print_readings(cells) end
  end or nil
  local series, status = runs > 1 and require("xperf.counting.repeats").new(), 0
  local shows_whole = not settings.interval or options.summary
  system.catch_interrupts()
  for number = 1, runs == 0 and math.huge or runs do
    run_hook("pre", options.pre)
    run_hook("sync", options.sync and "sync" or nil)
    local round, outcome, notes = run.once(plan, target, settings)
    if recorder then recorder:finish(round) end
    run_hook("post", options.post)
    if print_failure then error(print_failure, 0) end
    for _, note in ipairs(notes) do shown.evaluation.notes:add(note.kind, note.message, note.kind) end
    status = judge(shown, outcome, number, runs)
    local cut_short = status ~= 0 or system.interrupted()
    if shows_whole and not series then shown:show(shown:evaluate(round), runs == 0) end
    if shows_whole and series and (number == 1 or not cut_short) then series:add(shown:evaluate(round)) end
    if cut_short then break end
  end
  if shows_whole and series then shown:show(series:mean(function(round) return shown:evaluate(round) end)) end
  shown:close(status ~= 0 or target.command and system.interrupted() ~= nil)
  return status
end
