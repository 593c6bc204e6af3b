---Reads the inputs of a plan's metrics together with its counters: once for the target, or once for each thread,
---process or CPU that their paths name.
local descriptor = require("xperf.core.descriptor")
local input_reader = require("xperf.counting.inputs.reader")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local system = require("xperf.core.system")

---What an input was in one round, in one place.
---@class xperf.InputReading
---@field identity string The input's.
---@field cgroup? string
---@field where? xperf.Where Nothing if it belongs to no one CPU or thread.
---@field value? number
---@field reason? string
---@field in_total? boolean

---One input in one cgroup.
---@class xperf.WantedInput
---@field input xperf.Input
---@field cgroup? string
---@field shared? boolean Other cgroups want it too.
---@field per? "tid"|"pid"|"cpu"

---@class xperf.Inputs: xperf.RunPart
---@field package wanted xperf.WantedInput[]
---@field package target xperf.Target
---@field package kind xperf.ScopeKind
---@field package readers xperf.InputReader[]
---@field package finished xperf.InputReader[] Those whose last interval has been taken.
---@field package keeps_finished boolean
---@field package output? xperf.CommandOutput
---@field package owners table<any, {readers: xperf.InputReader[], running: integer}> By thread, and by process id.
---@field package watched table<xperf.InputReader, true> Those that are also looked at between readings.
---@field package known table<xperf.TrackedTask, true>
---@field package held file*[]
---@field package on boolean
---@field package on_at_end? boolean
---@field package began number
---@field package next_watch number
local Inputs = {}
Inputs.__index = Inputs

local inputs = {}

local RETRY_NS, PATIENCE_NS = 2e5, 5e7
-- Between readings, looks come at a twentieth of the run's age, within these bounds.
local SHORTEST_WATCH_NS, LONGEST_WATCH_NS = 2e6, 1e8
-- Files get their times from a clock that ticks this coarsely.
local FILE_CLOCK_NS = 1e7
-- The kernel adds a child's figures to this file of its parent's, once that has waited for it.
local INCLUDES_CHILDREN = "/proc/{pid}/io"

---@param plan xperf.CountingPlan One with `inputs`.
---@param target xperf.Target
---@param kind xperf.ScopeKind
---@param keeps_finished boolean The whole run will be asked for.
---@return xperf.Inputs
function inputs.new(plan, target, kind, keeps_finished)
  return setmetatable({
    wanted = plan.inputs, target = target, kind = kind, keeps_finished = keeps_finished, readers = {}, finished = {},
    owners = {}, watched = {}, held = {}, on = false, next_watch = 0, known = setmetatable({}, { __mode = "k" }),
  }, Inputs)
end

---@param given? table The command's streams.
---@return table? streams With pipes in place of its output, if that is to be read.
function Inputs:streams(given)
  local sources = {}
  for _, wanted in ipairs(self.wanted) do
    if wanted.input.sources[1].output then table.insert(sources, wanted.input.sources[1]) end
  end
  if not sources[1] or not self.target.command then return given end
  self.output = require("xperf.counting.inputs.command_output").new(lists.unique(sources), given or {})
  self.fds = self.output.fds
  return self.output.streams
end

---What a function's input is divided by shows in the fields of its scope that it reads.
---@package
---@param wanted xperf.WantedInput
---@return table<string, true> placeholders
function Inputs:fields_read_by(wanted)
  local read, pid = {}, self:own_pids()[1]
  local offered = { cgroup = wanted.cgroup, pid = pid, tid = self.kind.name == "thread" and (pid or 1) or nil }
  offered.cpu = self.kind.of_cpus and self.target:cpus()[1] or nil
  pcall(wanted.input.sources[1].read, setmetatable({}, { __index = function(_, name)
    read[name] = offered[name] and true
    return offered[name]
  end }))
  return read
end

---@package
---@return integer[] pids The command's, or those that were named.
function Inputs:own_pids()
  local target = self.target
  if target.kind == "command" then return { target.workload.pid } end
  return lists.unique(lists.append(require("xperf.event.target").processes_of(target.tids), target.pids))
end

---@package
---@param wanted xperf.WantedInput
---@param scope {pid: integer?, tid: integer?, cpu: integer?, cgroup: string?}
---@return fun(): xperf.InputLook look
---@return string path
function Inputs:file_looker(wanted, scope)
  local sources, paths = wanted.input.sources, {}
  for i, source in ipairs(sources) do
    paths[i] = source.file:gsub("{(%a+):?([^}]*)}", function(name, controller)
      if name ~= "cgroup" then return ("%d"):format(scope[name]) end
      return require("xperf.event.cgroups").locate(scope.cgroup, self:own_pids()[1], controller)
    end)
  end
  -- An ordinary user cannot open this file of a process that has ended, but can go on reading it.
  ---@diagnostic disable-next-line: param-type-mismatch
  local held = sources[1].file == INCLUDES_CHILDREN and io.open(paths[1], "re") or nil
  if held then held:setvbuf("no") end
  self.held[#self.held + 1] = held
  local stale = wanted.input.from_zero and system.status(paths[1])
  if stale then descriptor.wait({}, FILE_CLOCK_NS) end
  local chosen = not sources[2] and 1 or nil
  return function()
    local status = stale and system.status(paths[1])
    if stale and status and status.modified == stale.modified and status.modified_ns == stale.modified_ns then
      return { problem = paths[1] .. " has not been written in this run", absent = true }
    end
    local first_look
    for i = chosen or 1, chosen or #sources do
      local look = input_reader.look_at_file(paths[i], sources[i], held)
      if look.value then chosen = i end
      if chosen then return look end
      first_look = first_look and not first_look.absent and first_look or look
    end
    return first_look
  end, paths[1]
end

---@package
---@param wanted xperf.WantedInput
---@param scope table
---@param where? xperf.Where
---@param is_new? boolean Its task started during the run.
---@return xperf.InputReader
function Inputs:add_reader(wanted, scope, where, is_new)
  local input, source = wanted.input, wanted.input.sources[1]
  local fields = { input = input, cgroup = wanted.cgroup, where = where, name = "its function's value" }
  fields.starts_at_zero = is_new or input.from_zero or self.target.command ~= nil
  scope.cgroup = wanted.cgroup
  if scope.problem then
    fields.look = function() return { problem = scope.problem } end
  elseif source.file then
    fields.look, fields.name = self:file_looker(wanted, scope)
    fields.in_proc = scope.pid and fields.name:find("^/proc/") ~= nil
  elseif source.output then
    fields.look, fields.name = function() return self.output:look(source) end, "the number in the command's output"
  else
    fields.look = function() return input_reader.look_at_function(source, maps.copy(scope)) end
  end
  local reader = input_reader.new(fields)
  if (is_new or input.from_zero) and input.kind == "counter" then reader.last = 0 end
  -- A level goes away with its task, so the last that it had has to be seen before that.
  if reader.in_proc and input.kind == "gauge" then self.watched[reader] = true end
  table.insert(self.readers, reader)
  return reader
end

---Counts the threads that run under a key, and gives the first its readers.
---@package
---@param per "tid"|"pid"
---@param task xperf.TrackedTask
function Inputs:add_task(per, task)
  local key = per == "tid" and task or task.pid
  local owner = self.owners[key] or { readers = {}, running = 0 }
  self.owners[key], owner.running = owner, owner.running + 1
  for _, reader in ipairs(owner.readers) do reader.where = nil end -- a process with several threads is no one's
  for _, wanted in ipairs(owner.running == 1 and self.wanted or {}) do
    if wanted.per == per then
      local scope = { pid = task.pid, tid = per == "tid" and task.tid or nil }
      table.insert(owner.readers, self:add_reader(wanted, scope, task, task.late))
    end
  end
end

---@package
---@param key any A thread, or a process id.
function Inputs:end_task(key)
  local owner = self.owners[key]
  owner.running = owner.running - 1
  if owner.running > 0 then return end
  for _, reader in ipairs(owner.readers) do reader.ended = true end
  self.owners[key] = nil
end

---@package
---@param task xperf.TrackedTask
function Inputs:note_change(task)
  if not self.known[task] then
    self.known[task] = true
    self:add_task("tid", task)
    self:add_task("pid", task)
  end
  if task.exited and self.owners[task] then
    self:end_task(task)
    self:end_task(task.pid)
  end
end

---Decides what an input is divided by, and makes the readers that do not wait for tasks.
---@package
---@param wanted xperf.WantedInput
function Inputs:plan_readers(wanted)
  local source, target = wanted.input.sources[1], self.target
  local named = source.read and self:fields_read_by(wanted) or wanted.input.placeholders
  local per = named.tid and "tid" or named.pid and "pid" or named.cpu and "cpu" or nil
  local problem = source.output and not target.command and "there is no command whose output could be read"
    or wanted.shared and not named.cgroup and "it cannot be divided by cgroup; put {cgroup} in its path"
    or per and per ~= "cpu" and target.kind == "cpus" and self.kind.name ~= "thread"
      and ("{%s} needs a command, -p or -t"):format(per)
  wanted.per = nil
  if problem or not per then
    self:add_reader(wanted, { problem = problem or nil })
  elseif per == "cpu" then
    for _, cpu in ipairs(target:cpus()) do self:add_reader(wanted, { cpu = cpu }, cpu) end
  elseif per == "pid" and target.kind ~= "cpus" and (source.read or source.file == INCLUDES_CHILDREN) then
    for _, pid in ipairs(self:own_pids()) do self:add_reader(wanted, { pid = pid }) end
  else
    wanted.per = per
  end
end

---@param follow_tasks fun(): xperf.FollowedTasks
function Inputs:open(follow_tasks)
  if self.output then self.output:hand_over() end
  local needs_tasks = false
  for _, wanted in ipairs(self.wanted) do
    self:plan_readers(wanted)
    needs_tasks = needs_tasks or wanted.per ~= nil
  end
  if needs_tasks then
    local tasks = follow_tasks()
    for _, root in ipairs(tasks.roots) do self:note_change(root) end
    table.insert(tasks.listeners, function(task) self:note_change(task) end)
  end
  self:look_at(self.readers, false)
  -- What an earlier run has left shows by shrinking, but only until the command's own count has passed it.
  for _, reader in ipairs(self.target.kind == "command" and self.readers or {}) do
    if reader.input.kind == "counter" and reader.input.sources[1].file and (reader.last or 0) > 0 then
      self.watched[reader] = not reader.in_proc or nil
    end
  end
  self.began = system.now()
  self.patience = next(self.watched) and SHORTEST_WATCH_NS or needs_tasks and LONGEST_WATCH_NS or nil
end

---@package
---@param readers xperf.InputReader[]
---@param counting boolean
function Inputs:look_at(readers, counting)
  local deadline, answered = system.now() + PATIENCE_NS, {}
  while readers[1] do
    local doubtful = {}
    for _, reader in ipairs(readers) do
      local look = reader.look()
      if reader:doubts(look) and system.now() < deadline then
        table.insert(doubtful, reader)
      else
        reader:accept(look, counting)
        answered[reader.input] = answered[reader.input] or look.value ~= nil and not reader.ended
      end
    end
    readers = doubtful
    if readers[1] then descriptor.wait({}, RETRY_NS) end
  end
  for _, reader in ipairs(next(answered) and self.readers or {}) do
    if reader.ended and answered[reader.input] then reader.outlived = true end
  end
end

function Inputs:serve()
  if self.output then self.output:serve() end
  local now, due = system.now(), {}
  if now < self.next_watch then return end
  local pause = math.min(math.max((now - self.began) / 20, SHORTEST_WATCH_NS), LONGEST_WATCH_NS)
  self.next_watch, self.patience = now + pause, self.patience and pause
  for reader in pairs(self.watched) do
    local has_moved = reader.input.kind == "counter" and reader:has_changed()
    if reader.ended or has_moved then self.watched[reader] = nil else table.insert(due, reader) end
  end
  self:look_at(due, self.on)
end

---@param on boolean
function Inputs:switch(on)
  if self.output then self.output:serve() end
  self:look_at(self.readers, self.on)
  self.on, self.on_at_end = on, self.on
end

function Inputs:start()
  self:switch(true)
end

---@param last? boolean Counting has stopped, and the command has ended.
function Inputs:read(last)
  if not last then return self:switch(self.on) end
  if self.output then self.output:finish() end
  -- A command may write its figures as it is made to end.
  local written = {}
  for _, reader in ipairs(self.readers) do
    local is_unread = not reader.seen and not reader.problem
    if is_unread or self.target.command and not reader.in_proc and not reader.input.sources[1].read then
      table.insert(written, reader)
    end
  end
  self:look_at(written, self.on_at_end or false)
end

---@param whole boolean Otherwise, since the last interval.
---@return xperf.InputReading[]
function Inputs:take(whole)
  local readings, running = {}, {}
  for _, reader in ipairs(self.readers) do
    table.insert(readings, reader:take(whole))
    if not reader.ended or whole then
      table.insert(running, reader)
    elseif self.keeps_finished then
      table.insert(self.finished, reader)
    end
  end
  self.readers = running
  for _, reader in ipairs(whole and self.finished or {}) do table.insert(readings, reader:take(true)) end
  return readings
end

function Inputs:close()
  if self.output then self.output:close() end
  for _, file in ipairs(self.held) do file:close() end
end

return inputs
