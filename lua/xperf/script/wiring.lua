---Connects a script's hooks to a recording's events, and refuses a recording that lacks what they need.
local cuts = require("xperf.samples.cuts")
local definition = require("xperf.script.definition")
local execs = require("xperf.script.execs")
local names = require("xperf.script.names")
local spans = require("xperf.samples.spans")

local wiring = {}

local MOST_LISTED = 8
local UNSEEN_32_BIT = "%s is a 32-bit program, whose calls never fire %s; "
  .. "raw_syscalls:sys_enter and '-s syscalls' see them"

---@class xperf.Wiring
---@field samples table<integer, xperf.SampleHook> By event index.
---@field readings table<integer, xperf.SampleHook> By event index; called once for each reading of its group.
---@field records table<string, xperf.SampleHook> By kind.
---@field own table<string, xperf.SampleHook> By kind: what xperf itself needs of records, whatever the filters.
---@field measures fun(row: any, is_fork: boolean?): boolean Whether such a record is of a chosen task.
---@field hiders table<integer, fun(row: any)> By event index: tells the sums of a sample that a filter hides.
---@field notes xperf.Note[] On what the hooks could not see.
---@field expects_rows boolean Some hook takes samples or records.
---@field poll fun() To be called many times a second.
---@field package recorded table<xperf.Hook, xperf.RecordedEvent[]> Of the hooks that are `summed`.
---@field package pass_over fun() For a row that a hook does not get, because it is another task's.

---@param calls table<any, xperf.SampleHook>
---@param key any
---@param call xperf.SampleHook Runs after those that are there.
local function chain(calls, key, call)
  local earlier = calls[key]
  calls[key] = earlier and function(s)
    earlier(s)
    call(s)
  end or call
end

---@param script xperf.Script
---@param hook xperf.Hook
---@param format string
---@param ... any
local function refuse(script, hook, format, ...)
  hook.blame("%s; record with: %s", format:format(...), require("xperf.script.recipe").command(script))
end

---@param session xperf.Session
---@param name string
---@return string
local function absence(session, name)
  local known = {}
  for i, event in ipairs(session.events) do known[i] = names.of(event) end
  local nearest = require("xperf.suggest").nearest(name, known)
  local listed = table.concat(known, ", ", 1, math.min(#known, MOST_LISTED)) .. (#known > MOST_LISTED and ", ..." or "")
  return ("%s has no event '%s' (%s)"):format(session.name, name,
    nearest and ("did you mean '%s'?"):format(nearest) or "it has " .. (listed ~= "" and listed or "none"))
end

---@param session xperf.Session
---@param flag string Of the events' attrs.
---@return boolean
local function any_has(session, flag)
  return session:any_event(function(event) return event.description[flag] end)
end

---@param needs xperf.HookNeeds
---@param event xperf.RecordedEvent
---@return string? shortfall
local function shortfall(needs, event)
  local has = event.has
  if needs.stacks and not (has.callchain or has.stack_user or has.call_stack) then return "without call stacks" end
  if needs.addresses and not has.addr then return "without data addresses" end
  for _, name in ipairs(require("xperf.maps").sorted_keys(needs.args or {})) do
    local format = event.tracepoint
    -- Frames are nil in a recording without them, where calls can still be paired by their order.
    local is_there = format and format.is_fetched and format.field[name] or needs.args[name] == "$frame"
    if not is_there then return ("without the argument '%s'"):format(name) end
  end
  if needs.system_wide and event.description.enable_on_exec then
    return "only in the command's own tasks, but it also fires in others"
  end
end

---@param self xperf.Wiring
---@param tasks xperf.Tasks
---@param event xperf.RecordedEvent
local function learn_ids(self, tasks, event)
  local tracepoint = event.tracepoint
  if not (tracepoint and tracepoint.field.common_pid) then return end
  chain(self.samples, event.index, function(s) tasks:see(s) end)
  if tracepoint.name == "sched:sched_wakeup_new" then
    chain(self.samples, event.index, function(s) tasks:see_new(s) end)
  end
end

---@param self xperf.Wiring
---@param tasks? xperf.Tasks
---@param event xperf.RecordedEvent
---@param call xperf.SampleHook
local function chain_sample(self, tasks, event, call)
  if tasks and not self.samples[event.index] then learn_ids(self, tasks, event) end
  chain(self.samples, event.index, call)
end

---@param self xperf.Wiring
---@param script xperf.Script
---@param session xperf.Session
---@param hook xperf.Hook
local function wire_samples(self, script, session, hook)
  local events, call, tasks = names.find(hook.event, session.events), hook.call, script.tasks
  -- Where cycles cannot be sampled, the recorder takes cpu-clock in their place and says so.
  if not events[1] and session.live and names.find(hook.event, { { name = "cycles" } })[1] then
    events = names.find("cpu-clock", session.events)
  end
  if not events[1] and not (hook.needs.optional or hook.needs.if_recorded) and hook.event ~= "*" then
    refuse(script, hook, "%s", absence(session, hook.event))
  end
  if tasks and not hook.needs.system_wide then
    call = function(s) if tasks:has(s.tid) then hook.call(s) else self.pass_over() end end
  end
  for _, event in ipairs(events) do
    local problem = not event.name:find("^dummy") and shortfall(hook.needs, event)
    if problem then refuse(script, hook, "%s has %s %s", session.name, event.name, problem) end
    if not hook.summed then chain_sample(self, tasks, event, call) end
  end
  self.recorded[hook] = events
end

---@param self xperf.Wiring
---@param script xperf.Script
---@param view xperf.SampleView
---@param wanted? xperf.TaskChoice
local function wire_sums(self, script, view, wanted)
  local tasks = script.tasks
  local sums = require("xperf.script.sums.in_engine").start(script, view, {
    recorded = self.recorded, wanted = wanted,
    on_record = function(kind, call) chain(self.own, kind, call) end,
    on_sample = function(event, system_wide, take, hide)
      chain(self.hiders, event.index, hide)
      chain_sample(self, tasks, event, tasks and not system_wide and function(s)
        if tasks:has(s.tid) then take(s) else hide(view.cursor.row) end
      end or take)
    end,
  })
  script.declarations:run_by(sums, script.hooks)
end

---@param self xperf.Wiring
---@param script xperf.Script
---@param session xperf.Session
---@param hook xperf.Hook
local function wire_readings(self, script, session, hook)
  local found = false
  for _, members in ipairs(names.sampled_groups(session)) do
    local pick = names.picker(hook.events, members)
    if pick then
      found = true
      local tasks = script.tasks
      local function call(s)
        if not tasks or tasks:has(s.tid) then hook.call(s, pick(s.counts)) else self.pass_over() end
      end
      for _, member in ipairs(members) do chain(self.readings, member.index, call) end
    end
  end
  if not found then
    refuse(script, hook, "%s has no sampled group of %s", session.name, table.concat(hook.events, ", "))
  end
end

---@param self xperf.Wiring
---@param tasks xperf.Tasks
---@param session xperf.Session
local function wire_tasks(self, tasks, session)
  -- A launched command is named before it starts, but until its exec it runs the recorder's code.
  local started = not any_has(session, "enable_on_exec")
  chain(self.own, "fork", function(s) tasks:learn(s, s.comm) end)
  chain(self.own, "exit", function(s) tasks:note_exit(s.fields.tid) end)
  chain(self.own, "comm", function(s)
    started = started or s.fields.exec
    if started then tasks:learn(s, s.fields.comm) end
  end)
end

---The kernel fires a single call's tracepoints only in programs of its own width.
---@param self xperf.Wiring
---@param script xperf.Script
---@param view xperf.SampleView
local function watch_for_32_bit(self, script, view)
  local event
  for _, hook in ipairs(script.hooks.sample) do event = event or hook.event:match("^syscalls:.*") end
  for _, kind in ipairs(event and { "comm", "exit" } or {}) do
    chain(self.own, kind, function(s)
      if self.notes[1] or not view:is_32_bit() then return end
      self.notes[1] = { kind = "coverage", message = UNSEEN_32_BIT:format(s.comm, event) }
    end)
  end
end

---@param view xperf.SampleView
---@param wanted? xperf.TaskChoice
---@return xperf.Wiring
local function unconnected(view, wanted)
  local self = {
    samples = {}, readings = {}, records = {}, own = { lost = spans.lose_all }, hiders = {}, recorded = {}, notes = {},
  }
  function self.measures(row, is_fork)
    if not wanted then return true end
    local pid, tid, comm = view:subject_of(row)
    if not is_fork then return wanted(pid, tid, comm) end
    -- A fork is the parent's as well as the child's, which has yet to get the name that may choose it.
    return wanted(pid, tid) or wanted(view:subject_of(row, true))
  end
  function self.pass_over()
    if wanted then cuts.hide(view, view.cursor.row, true) end
  end
  return self
end

---@param script xperf.Script
---@param view xperf.SampleView
---@param wanted? xperf.TaskChoice
---@return xperf.Wiring
function wiring.connect(script, view, wanted)
  local self, hooks, session = unconnected(view, wanted), script.hooks, view.session
  if script.tasks then wire_tasks(self, script.tasks, session) end
  for kind, call in pairs(spans.exist() and execs.watch(spans.move_thread) or {}) do chain(self.own, kind, call) end
  for _, hook in ipairs(hooks.sample) do wire_samples(self, script, session, hook) end
  if script.declarations and not script.declarations.running then wire_sums(self, script, view, wanted) end
  for _, hook in ipairs(hooks.read) do wire_readings(self, script, session, hook) end
  for _, hook in ipairs(any_has(session, "context_switch") and {} or hooks.switch) do
    if not hook.needs.if_recorded then refuse(script, hook, "%s has no context switches", session.name) end
  end
  for _, kind in ipairs(definition.record_kinds) do
    for _, hook in ipairs(hooks[kind]) do
      local gets_all = not wanted or kind == "lost" or hook.needs.system_wide
      chain(self.records, kind, gets_all and hook.call or function(s)
        if self.measures(view.cursor.row, kind == "fork") then hook.call(s) else self.pass_over() end
      end)
    end
  end
  watch_for_32_bit(self, script, view)
  self.expects_rows = (next(self.samples) or next(self.readings) or next(self.records)) ~= nil
  self.poll = script.declarations and script.declarations.running.poll or function() end
  return self
end

return wiring
