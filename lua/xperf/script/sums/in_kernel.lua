---Sums a script's declarations in the kernel, where that can be done and gives what the engine would.
local core = require("xperf.core.sums")
local fail = require("xperf.fail")
local here = require("xperf.script.sums.here")
local input = require("xperf.samples.input")
local lists = require("xperf.lists")
local running = require("xperf.script.sums.running")
local shape = require("xperf.stacks.shape")
local system = require("xperf.core.system")
local units = require("xperf.units")

local in_kernel = {}

local FLAGS_FOR_SAMPLES = lists.words("cpu time dsos symbols event filter freq count")
local CALL_TRIGGERS = { ["raw_syscalls:sys_enter"] = "syscall_enter", ["raw_syscalls:sys_exit"] = "syscall_exit" }

---@param options table<string, any>
---@return xperf.SumNode? chosen What --comms, --pid and --tid ask for.
local function chosen_tasks(options)
  local chosen
  for name, values in pairs({ comm = input.names(options.comms), pid = options.pid, tid = options.tid }) do
    local test = { op = "one_of", { op = "name", scope = "task", name = name } }
    for i, value in ipairs(values) do test[i + 1] = { op = "constant", value = value } end
    chosen = chosen and { op = "and", chosen, test } or test
  end
  return chosen
end

---@param script xperf.Script
---@param options table<string, any>
local function check_request(script, options)
  local problem = core.kernel_problem()
  if problem then fail("%s", problem) end
  for _, name in ipairs(FLAGS_FOR_SAMPLES) do
    if options[name] then fail("--%s acts on samples", name) end
  end
  if shape.of(options) then fail("stacks are reshaped sample by sample") end
  local wants_kernels_stacks = options.sum_in == "kernel" and not options.call_graph or options.call_graph == "fp"
  for _, hook in ipairs(script.hooks.sample) do
    if hook.summed and hook.event == "*" then fail("'*' stands for events that are sampled") end
    if hook.summed and hook.needs.system_wide and (options.comms or options.pid or options.tid) then
      fail("--comms, --pid and --tid would have to choose the threads that other tasks' events name")
    end
    if hook.summed and hook.needs.stacks and not wants_kernels_stacks then
      fail("the kernel follows only frame pointers; add --call-graph fp if the program has them")
    end
  end
end

---@param steps xperf.SumStep[]
---@param wanted fun(step: xperf.SumStep): any
---@return boolean
local function any_step(steps, wanted)
  for _, step in ipairs(steps) do
    if wanted(step) then return true end
  end
  return false
end

---@param program xperf.SumProgram
---@return xperf.SumSource
local function source_of(program)
  local event, steps = program.event --[[@as xperf.LocalEvent]].parsed, program.steps
  if not (event.tracepoint or event.probe) then fail("%s is not a tracepoint or a probe", event.name) end
  if event.modifiers ~= "" or next(event.settings) then fail("%s has terms that are for samples", event.name) end
  if event.probe then
    if event.system_wide ~= nil then fail("%s is summed both for all tasks and for the target", event.name) end
    event.system_wide = program.system_wide
    local trigger = event.probe.kind == "tracepoint" and "fetched_tracepoint" or "probe"
    return { trigger = trigger, steps = steps, system_wide = program.system_wide, event = event }
  end
  -- A BPF program on one call's tracepoint is given only its registers.
  if event.tracepoint:find("^syscalls:") and any_step(steps, function(step) return step.op == "text" end) then
    fail("the texts of %s are only in its samples", event.name)
  end
  -- A raw tracepoint is faster, but its stacks would have BPF's own frames.
  local has_stack = any_step(steps, function(step) return step.op == "stack" end)
  return {
    trigger = not has_stack and CALL_TRIGGERS[event.tracepoint] or "tracepoint", steps = steps,
    tracepoint = event.attr.config --[[@as integer]], system_wide = program.system_wide,
  }
end

---@param target xperf.Target
---@param options table<string, any>
---@return xperf.BpfTarget
local function tasks_of(target, options)
  if target.kind == "cpus" then return {} end
  local tids = {}
  for i, task in ipairs(target:threads()) do tids[i] = task.tid end
  return {
    tids = tids, pids = not options.no_inherit and target.pids or nil, inherit = not options.no_inherit,
    from_exec = target.kind == "command",
  }
end

---@param losses {rows: integer, spans: integer, texts: integer, skipped: integer}
---@return xperf.Note[]
local function notes_on(losses)
  local notes = {}
  for _, loss in ipairs({
    { "rows", "were left out, because the kernel's map of rows was full; raise the sum's limit, or" },
    { "spans", "started no span, because the kernel's map of open spans was full; raise the span's limit, or" },
    { "texts", "lack a name or a stack, because the kernel's map of those was full;" },
    { "skipped", "were left out, because they came while their CPU was running a BPF program;" },
  }) do
    local count = losses[loss[1]]
    local message = ("%s events %s use --sum-in engine"):format(units.whole(count), loss[2])
    notes[#notes + 1] = count > 0 and { kind = "lost", message = message } or nil
  end
  return notes
end

---What the kernel holds for a script.
---@class xperf.LoadedSums
---@field kernel? xperf.KernelSums
---@field probes xperf.RunningProbe[]
---@field was_refused? boolean The programs could not be loaded.

---@param loaded xperf.LoadedSums
local function unload(loaded)
  for _, probe in ipairs(loaded.probes) do probe:close() end
  if loaded.kernel then loaded.kernel:close() end
  loaded.kernel, loaded.probes = nil, {}
end

---@param self xperf.RunningSums
---@param loaded xperf.LoadedSums
---@param run {session: xperf.Session?}
local function read_from(self, loaded, run)
  local kernel, notes = assert(loaded.kernel), {}
  self.in_kernel = true
  function self.poll()
    run.session.pins_ids = run.session.pins_ids or self.keeps_ids
    kernel:poll(run.session)
  end
  function self.fetch()
    if loaded.kernel then kernel:drain(run.session) end
  end
  function self.stop()
    kernel:stop()
    self.engine:finish(system.kernel_now())
  end
  function self.values.stack(key)
    local id = kernel:stack(run.session, key)
    return id ~= 0 and run.session.stacks[id] or nil
  end
  function self.close()
    if loaded.kernel then notes = notes_on(kernel:losses()) end
    for _, probe in ipairs(loaded.probes) do lists.append(notes, probe:notes()) end
    unload(loaded)
    return notes
  end
end

---@param self xperf.RunningSums
---@param options table<string, any>
---@param target xperf.Target
---@param loaded xperf.LoadedSums Grows, so that a failure can be undone.
local function load(self, options, target, loaded)
  local sources, probed = {}, {}
  for i, program in ipairs(self.compiled.programs) do
    sources[i] = source_of(program)
    -- Where one instruction is a function's entry and its return, the probe that was set later runs first.
    local event = sources[i].event
    if event then table.insert(probed, event.probe.is_return and 1 or #probed + 1, sources[i]) end
  end
  if self.compiled.waiting[1] and target.kind ~= "command" then
    table.insert(sources, { trigger = "waiting_thread", steps = self.compiled.waiting, system_wide = false })
  end
  for i, source in ipairs(probed) do
    local settings = { summed = true, inherit = not options.no_inherit }
    loaded.probes[i] = require("xperf.probe").start(source.event, target, settings)
    source.records = loaded.probes[i].records_fd
  end
  loaded.was_refused = true
  loaded.kernel = self.engine:in_kernel(sources, tasks_of(target, options))
  loaded.was_refused = false
  for i, source in ipairs(probed) do loaded.probes[i]:add_program(source.loaded) end
  loaded.kernel:start()
end

---Raises for a mistake in the script, which is so found before the command runs.
---@param script xperf.Script
---@param options table<string, any> The command's.
---@param target xperf.Target A command is still held.
---@param run {session: xperf.Session?} Has the session before any row is read.
---@return xperf.RunningSums? sums Nothing if the engine has to sum them.
---@return boolean? was_refused This kernel did not take the programs, so it is unlikely to take others.
function in_kernel.try(script, options, target, run)
  local events_of = here.events(script, target --[[@as xperf.FileScope]])
  local self = running.new(script.declarations, events_of, here.ARCH, chosen_tasks(options))
  if options.sum_in == "engine" then return nil end
  local loaded = { probes = {} }
  local ok, problem = pcall(function()
    check_request(script, options)
    load(self, options, target, loaded)
  end)
  if ok then
    read_from(self, loaded, run)
    return self
  end
  unload(loaded)
  if options.sum_in == "kernel" then fail("cannot sum in the kernel: %s", problem) end
  return nil, loaded.was_refused
end

return in_kernel
