---What is measured: a command, processes, threads, CPUs or cgroups.
local descriptor = require("xperf.core.descriptor")
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local processes = require("xperf.event.processes")
local system = require("xperf.core.system")

---@alias xperf.Task {pid: integer, tid: integer}

---@class xperf.Target
---@field kind "command"|"tasks"|"cpus" What the counters follow. A command may time the other two.
---@field command? string[]
---@field workload? xperf.Workload The command, from `start` on.
---@field pids integer[] Those that were named. The run ends with them.
---@field tree? boolean Their descendants that already run are measured too.
---@field tids integer[]
---@field chosen_cpus? integer[] From -C.
---@field package cgroups table<string, integer>
---@field package watched? table<integer, integer> Descriptors of the processes that still run, by pid.
local Target = {}
Target.__index = Target

local target = {}

local THREAD_POLL_NS = 1e8
local MOST_NAMED_CHILDREN = 3

---@type xperf.Option[]
target.options = {
  { name = "pid", short = "p", value = "PID,...", list = true, type = "count", about = "Measure running processes" },
  { name = "tree", about = "With -p, also measure the descendants that already run" },
  { name = "tid", short = "t", value = "TID,...", list = true, type = "count", about = "Measure running threads" },
  { name = "all-cpus", short = "a", about = "Measure the whole system; the default with no command" },
  { name = "cpu", short = "C", value = "LIST", about = "Measure these CPUs, such as 0,2-3" },
  { name = "cgroup", short = "G", value = "NAME,...", repeats = true,
    about = "Measure in a cgroup: one for all events, or one for each in order" },
}

---@param tid integer
---@return integer? pid Nothing if there is no such thread.
---@return boolean dead
local function process_of(tid)
  local status = system.read_file(("/proc/%d/status"):format(tid)) or ""
  return tonumber(status:match("\nTgid:%s*(%d+)")), status:find("\nState:%s*[ZX]") ~= nil
end

---@param tid integer
---@return boolean
function Target.is_running(tid)
  local pid, dead = process_of(tid)
  return pid ~= nil and not dead
end

---@param tids integer[]
---@return integer[] pids Of those that still exist, each once.
function target.processes_of(tids)
  local pids = {}
  for _, tid in ipairs(tids) do pids[#pids + 1] = process_of(tid) end
  return lists.unique(pids)
end

---@param text string
---@return integer[]
function target.chosen_cpus(text)
  local cpus = require("xperf.event.cpus")
  local list, online = cpus.parse(text), cpus.online()
  if not list or #list == 0 then fail("-C needs a list of CPUs below 65536, such as 0,2-3, not '%s'", text) end
  if #cpus.intersect(assert(list), online) < #list then
    fail("-C %s names a CPU that is not online; choose from %s", text, cpus.format(online))
  end
  return assert(list)
end

---@param ids? integer[]
---@param what "process"|"thread"
---@return integer[]
local function existing(ids, what)
  local list = {}
  for i, typed in ipairs(ids or {}) do
    local pid = typed < 2 ^ 31 and process_of(typed) or fail("there is no %s %.0f", what, typed)
    list[i] = what == "process" and pid or typed
  end
  return lists.unique(list)
end

---@param options table<string, any> Values of `target.options`.
---@param words? string[] The command, if there is one.
---@return xperf.Target
function target.new(options, words)
  local self = setmetatable({
    command = words and words[1] and words, pids = existing(options.pid, "process"),
    tids = existing(options.tid, "thread"), chosen_cpus = options.cpu and target.chosen_cpus(options.cpu),
    cgroups = {}, tree = options.tree,
  }, Target)
  if self.tree and not self.pids[1] then fail("--tree adds the descendants of processes; name those with -p") end
  local attached = #self.pids + #self.tids > 0
  -- As in perf, tasks narrow -a down: they are followed on every CPU.
  if attached and options.cgroup then fail("-p and -t follow tasks, and -G measures CPUs; choose one") end
  local wide = options.all_cpus or options.cpu or options.cgroup or not self.command
  self.kind = attached and "tasks" or wide and "cpus" or "command"
  return self
end

---Gives each event its `cgroup`, as -G does.
---@param events xperf.Event[]
---@param typed? string[] The values of -G.
function target.assign_cgroups(events, typed)
  if not typed then return end
  local names, index, by_request = {}, 0, {}
  for name in (table.concat(typed, ",") .. ","):gmatch("([^,]*),") do names[#names + 1] = name end
  for _, event in ipairs(events) do
    if not by_request[event.request] then
      index = index + 1
      by_request[event.request] = names[#names == 1 and 1 or index] or ""
    end
    event.cgroup = by_request[event.request] ~= "" and by_request[event.request] or nil
  end
  if #names > index then fail("-G names %d cgroups for %d events; name an event for each", #names, index) end
end

---@return string folder Where the cgroups that perf events follow are mounted.
function target.cgroup_root()
  local root
  for folder, kind, flags in (system.read_file("/proc/mounts") or ""):gmatch("%S+ (%S+) (cgroup2?) (%S+)") do
    if flags:find("perf_event") then return folder end
    root = root or kind == "cgroup2" and folder
  end
  return root or fail("no cgroup file system is mounted; run 'sudo mount -t cgroup2 none /sys/fs/cgroup'")
end

---@param name string
---@return integer? # The id by which BPF programs know a cgroup: its folder's inode.
function target.cgroup_id(name)
  local folder = system.status(target.cgroup_root() .. "/" .. name)
  return folder and folder.inode or nil
end

---@param name? string
---@return integer? fd For a place's `cgroup`. It stays open until `finish`.
function Target:cgroup(name)
  if name and not self.cgroups[name] then
    local folder = target.cgroup_root() .. "/" .. name
    local fd, problem = descriptor.open(folder .. "/.")
    self.cgroups[name] = fd or fail("cannot open the cgroup %s: %s", folder, problem)
  end
  return self.cgroups[name]
end

---@param event? xperf.Event
---@return integer[] # The CPUs in the target, on which the event can open.
function Target:cpus(event)
  local cpus = require("xperf.event.cpus")
  return cpus.intersect(self.chosen_cpus or cpus.online(), event and event.cpus)
end

---@return integer[] pids The processes whose threads are all followed, as they are now.
function Target:processes()
  local pids = lists.copy(self.pids)
  for _, process in ipairs(self.tree and processes.descendants(self.pids) or {}) do table.insert(pids, process.pid) end
  return pids
end

---Counters are inherited only by tasks that start later, so ask for this just before opening them.
---@return xperf.Note? note About the descendants that already run, unless they are measured.
function Target:unmeasured_children()
  local left_out = self.pids[1] and not self.tree and processes.descendants(self.pids) or {}
  if not left_out[1] then return nil end
  local names = {}
  for i = 1, math.min(#left_out, MOST_NAMED_CHILDREN) do
    names[i] = ("%s (%d)"):format(left_out[i].name, left_out[i].pid)
  end
  local more = #left_out > #names and (" and %d more"):format(#left_out - #names) or ""
  return { kind = "children", message = ("children that were already running are not measured: %s%s; add --tree")
    :format(table.concat(names, ", "), more) }
end

---The threads to follow, as they are now; none if the target is CPUs.
---@return xperf.Task[]
function Target:threads()
  if self.kind == "command" then return { { pid = self.workload.pid, tid = self.workload.pid } } end
  local tasks, seen = {}, {}
  local function add(pid, tid)
    if pid and not seen[tid] then seen[tid], tasks[#tasks + 1] = true, { pid = pid, tid = tid } end
  end
  for _, pid in ipairs(self:processes()) do
    for _, name in ipairs(system.list_folder(("/proc/%d/task"):format(pid))) do add(pid, tonumber(name)) end
  end
  for _, tid in ipairs(self.tids) do add(process_of(tid), tid) end
  return tasks
end

---@return integer id The last that the kernel gave to any task.
function Target.last_id()
  return tonumber((system.read_file("/proc/loadavg") or ""):match("(%d+)%s*$")) or 0
end

---The processes' threads with ids in a range, newest first. For a short range this is far quicker than `threads`.
---@param after integer
---@param last integer
---@return xperf.Task[]
function Target:threads_between(after, last)
  local tasks = {}
  for tid = last, after + 1, -1 do
    for _, pid in ipairs(self.pids) do
      tasks[#tasks + 1] = system.status(("/proc/%d/task/%d"):format(pid, tid)) and { pid = pid, tid = tid }
    end
  end
  return tasks
end

---Forks the command, if there is one, and holds it. After `finish` this starts another run.
---@param streams? {stdin: integer?, stdout: integer?, stderr: integer?}
function Target:start(streams)
  self.workload = self.command and require("xperf.core.workload").fork(self.command, streams)
  self.watched = {}
  for _, pid in ipairs(self.pids) do self.watched[pid] = descriptor.watch_process(pid) end
end

---Lets the command run, and raises if it cannot.
function Target:release()
  if self.workload then self.workload:release() end
end

---@return integer[] fds One of them is readable when `ended` may have changed; single threads have none.
function Target:descriptors()
  local fds = { self.workload and self.workload.fd }
  for _, fd in pairs(self.watched) do fds[#fds + 1] = fd end
  return fds
end

---Whether the command has ended, or all the tasks have.
---@return boolean
function Target:ended()
  -- It is not waited for yet, so that what /proc has of it can still be read.
  if self.workload and descriptor.wait({ self.workload.fd }, 0) then return true end
  if self.kind ~= "tasks" then return false end
  for pid, fd in pairs(self.watched) do
    if descriptor.wait({ fd }, 0) then
      descriptor.close(fd)
      self.watched[pid] = nil
    end
  end
  for _, tid in ipairs(self.tids) do
    if self.is_running(tid) then return false end
  end
  return next(self.watched) == nil
end

---Waits for the end, an interrupt, one of `fds`, or the time to pass. It may return early.
---@param nanoseconds? number
---@param fds? integer[]
---@return boolean over The target has ended, or xperf was interrupted.
function Target:wait(nanoseconds, fds)
  local all = self:descriptors()
  lists.append(all, fds)
  if self.kind == "tasks" and (#self.tids > 0 or not next(self.watched)) then
    nanoseconds = math.min(nanoseconds or math.huge, THREAD_POLL_NS)
  end
  descriptor.wait(all, nanoseconds, true)
  return self:ended() or system.interrupted() ~= nil
end

---Ends the command if it still runs, and frees what the target holds.
---@return xperf.Outcome? outcome The command's.
function Target:finish()
  for _, fd in pairs(self.watched or {}) do descriptor.close(fd) end
  for _, fd in pairs(self.cgroups) do descriptor.close(fd) end
  self.watched, self.cgroups = {}, {}
  return self.workload and self.workload:finish()
end

return target
