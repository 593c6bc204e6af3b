---Opens an event as far as the kernel allows, and otherwise says why not and what would help.
local counter = require("xperf.core.counter")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local system = require("xperf.core.system")

local BRANCH = require("xperf.core.numbers").BRANCH

local EPERM, ENOENT, ESRCH, ENXIO, E2BIG, EACCES, EBUSY, ENODEV = 1, 2, 3, 6, 7, 13, 16, 19
local EINVAL, EMFILE, ENOSPC, ENOSYS, ENODATA, EOVERFLOW, EOPNOTSUPP = 22, 24, 28, 38, 61, 75, 95

---@class xperf.OpenFailure
---@field kind "unsupported"|"denied"|"gone"|"limit" `gone`: the thread has ended.
---@field code integer The errno.
---@field reason string The cause and the cure.
---@field message string The same, with the event's name.

local open = {}

---For an event that is given up without asking the kernel.
---@param reason string
---@return xperf.OpenFailure
function open.refusal(reason)
  return { kind = "unsupported", code = 0, reason = reason, message = reason }
end

local UNLIMITED = lists.set(lists.words("software tracepoint breakpoint uprobe kprobe tool msr"))

---@param event xperf.Event
---@return boolean # Whether it needs one of a PMU's few counters, and so may be multiplexed.
function open.may_wait(event)
  return not UNLIMITED[event.pmu]
end

-- These only ever fire in the kernel, so in user mode they would count a false 0.
local KERNEL_ONLY = { ["context-switches"] = true, ["cpu-migrations"] = true, ["cgroup-switches"] = true }

---@param name string
---@return number?
local function setting(name)
  return require("xperf.event.sysfs").kernel_setting(name)
end

---@param event xperf.Event
---@return boolean
function open.fires_in_user_mode(event)
  -- System call tracepoints carry the user's registers.
  if event.tracepoint then return event.tracepoint:find("^syscalls:") ~= nil end
  return not (event.pmu == "software" and KERNEL_ONLY[event.base] or event.probe)
end

---The highest perf_event_paranoid at which an ordinary user may open an event.
---@param event xperf.Event
---@param place xperf.CounterPlace
---@param attr xperf.Attr
---@return integer
local function highest_paranoia(event, place, attr)
  if event.tracepoint and attr.sample_type and not open.fires_in_user_mode(event) then return -1 end
  if not place.pid then return 0 end
  local physical = require("bit").band(attr.sample_type or 0, counter.SAMPLE.phys_addr) ~= 0
  local kernel_branches = require("bit").band(attr.branch_sample_type or 0, BRANCH.kernel + BRANCH.hv) ~= 0
  if physical or kernel_branches or not attr.exclude_kernel then return 1 end
  return 2
end

---@param event xperf.Event
---@param place xperf.CounterPlace
---@param attr xperf.Attr
---@return string
local function denial(event, place, attr)
  if event.probe then return "probes need root (CAP_SYS_ADMIN); use sudo" end
  local level = setting("perf_event_paranoid") or 2
  local needed = highest_paranoia(event, place, attr)
  local task = (place.pid or 0) > 0 and system.status("/proc/" .. place.pid .. "/stat")
  if task and system.user_id() ~= 0 and task.owner ~= system.user_id() then
    return ("thread %d belongs to another user; run as that user or use sudo"):format(place.pid)
  end
  if level > needed and system.user_id() ~= 0 then
    return ("kernel.perf_event_paranoid is %d; use sudo, or run 'sudo sysctl kernel.perf_event_paranoid=%d'")
      :format(level, needed)
  end
  return ("the kernel forbids it (kernel.perf_event_paranoid is %d); in a container, add CAP_PERFMON and allow "
    .. "perf_event_open in its seccomp profile, as 'docker run --cap-add PERFMON' does"):format(level)
end

---@param event xperf.Event
---@param place xperf.CounterPlace
---@param attr xperf.Attr
---@param code integer
---@return string
local function lack(event, place, attr, code)
  if code == ENOSYS then return "this kernel was built without perf events (CONFIG_PERF_EVENTS)" end
  if event.core and #require("xperf.event.pmu").cores() == 0 then
    return "this machine has no hardware counters (a virtual machine needs a virtual PMU); software events such "
      .. "as cpu-clock work"
  end
  if code == ENOENT or code == ENXIO or code == ENODEV then return "this machine does not have that event" end
  if code == E2BIG then return "its group is too large, or this kernel is too old for one of its terms" end
  if event.pmu == "breakpoint" then
    return "the CPU cannot watch that: align the address to a length of 1, 2, 4 or 8, and use w, rw or x"
  end
  if code == ENODATA then return "it has to follow its auxiliary event in a group, as in {mem-loads-aux,mem-loads}" end
  if attr.branch_sample_type then return "branch stacks take a hardware event and a CPU with LBR or BRBE" end
  if attr.precise_ip then return "it cannot be sampled that precisely; use fewer p modifiers, or P" end
  if place.group then return "it does not fit in its group; split the group, or add :W to it" end
  return ("the %s PMU refuses it (%s)%s"):format(event.pmu, system.error_text(code),
    (attr.sample_period or attr.sample_freq) and "; it may only count, as in 'xperf stat'"
    or event.modifiers ~= "" and "; try it without modifiers" or "")
end

local LIMITS = {
  [EMFILE] = "too many open files; raise ulimit -n, or ask for fewer events, threads or CPUs",
  [EBUSY] = "another program has the PMU to itself; stop that profiler",
  [ENOSPC] = "the CPU has no free slot for it; ask for fewer breakpoints",
  [EOVERFLOW] = "max-stack is too deep; lower it, or raise the sysctl kernel.perf_event_max_stack",
}

---@param event xperf.Event
---@param place xperf.CounterPlace
---@param attr xperf.Attr
---@param code integer
---@return xperf.OpenFailure
local function explain(event, place, attr, code)
  local kind, reason
  if code == ESRCH then
    kind, reason = "gone", ("there is no thread %d"):format(place.pid or -1)
  elseif code == EACCES or code == EPERM then
    kind, reason = "denied", denial(event, place, attr)
  elseif LIMITS[code] then
    kind, reason = "limit", LIMITS[code]
  else
    kind, reason = "unsupported", lack(event, place, attr, code)
  end
  return { kind = kind, code = code, reason = reason, message = ("cannot open %s: %s"):format(event.name, reason) }
end

local ADAPTED = { "exclude_kernel", "exclude_hv", "exclude_callchain_kernel", "exclude_guest", "precise_ip" }

---Changes the attr to the next thing to try after a failure, if there is one.
---@param event xperf.Event
---@param place xperf.CounterPlace
---@param attr xperf.Attr
---@param code integer
---@return boolean
local function adapt(event, place, attr, code)
  if code == EMFILE then return counter.raise_file_limit() end
  if code == EACCES or code == EPERM then
    local names_no_mode = not attr.exclude_kernel and not event.modifiers:find("[ukh]")
    if not (names_no_mode and place.pid and open.fires_in_user_mode(event)) then return false end
    attr.exclude_kernel, attr.exclude_hv = true, true
    attr.exclude_callchain_kernel = attr.sample_type and true -- recent kernels ask for this as well
  elseif event.most_precise and attr.precise_ip and code ~= ESRCH then
    attr.precise_ip = attr.precise_ip > 1 and attr.precise_ip - 1 or nil
  elseif code == EOPNOTSUPP and event.core and not attr.exclude_guest and not event.modifiers:find("G") then
    attr.exclude_guest = true -- some PMUs cannot count guests
  else
    return false
  end
  return true
end

---@param event xperf.Event
---@param place xperf.CounterPlace
---@param attr xperf.Attr
---@return integer? fd
---@return integer? errno
local function ask_kernel(event, place, attr)
  local fd, code = counter.open(attr, place)
  local plain = event.core_types and (code == ENOENT or code == EINVAL)
    and require("xperf.event.core_types").without_pmu_id(event, attr, place.cpu)
  if plain then return counter.open(plain, place) end
  return fd, code
end

---Arm's driver leaves a disabled leader out when it checks that a group fits, unless an exec is to enable it. So it
---accepts a group that is one event too large, and never runs it. A trial of the group on xperf itself tells.
---@param group xperf.EventGroup
---@return table<xperf.Event, true> # The members for which there is no room.
local function overflow_of(group)
  local overflow, fds = {}, {}
  for _, member in ipairs(group.members) do
    local attr = { exclude_kernel = true, exclude_hv = true, disabled = not fds[1], enable_on_exec = not fds[1] }
    for _, field in ipairs({ "type", "config", "config1", "config2" }) do attr[field] = member.attr[field] end
    if member.core then
      local fd, code = ask_kernel(member, { pid = 0, group = fds[1] }, attr)
      overflow[member] = fds[1] and code == EINVAL or nil
      fds[#fds + 1] = fd
      if fd and #fds == 1 then
        fds[2] = require("xperf.event.scheduling").reserve_watchdog(member, { pid = 0, group = fd })
      end
    end
  end
  for i = #fds, 1, -1 do counter.close(fds[i]) end
  return overflow
end

---@param event xperf.Event
---@return boolean
local function overflows_group(event)
  local group, is_x86 = event.group, event.pmu == "cpu" or event.pmu:find("^cpu_")
  if not event.core or is_x86 or not (group and group.members) then return false end
  group.overflow = group.overflow or overflow_of(group)
  return group.overflow[event] or false
end

---On AMD's CPUs precise events are taken by IBS, which has no branch stacks. Before Linux 6.8 it accepts them even so.
---@param event xperf.Event
---@param attr xperf.Attr
---@return boolean
local function loses_branches(event, attr)
  if not attr.branch_sample_type then return false end
  if event.pmu:find("^ibs_") then return true end
  if not (event.core and attr.precise_ip) then return false end
  local maker = require("xperf.event.cpuid").all()[1].id
  return require("xperf.event.pmu").matching("ibs_op")[1] ~= nil or maker:find("^AuthenticAMD") ~= nil
end

---@param event xperf.Event
---@param reason string
---@return xperf.OpenFailure
local function unsupported(event, reason)
  return { kind = "unsupported", code = EOPNOTSUPP, reason = reason, message = event.name .. ": " .. reason }
end

---Opens one counter. What had to be given up stays in `event.attr` for the next; `event.restricted` says that
---only user mode was allowed.
---@param event xperf.Event
---@param place xperf.CounterPlace
---@param extra? xperf.Attr Fields beyond the event's own, such as `disabled` and `read_format`.
---@return integer? fd
---@return xperf.OpenFailure? failure
function open.counter(event, place, extra)
  local attr = { precise_ip = event.most_precise and not event.opened and 3 or nil }
  maps.merge(attr, event.attr)
  maps.merge(attr, extra)
  if event.most_precise and loses_branches(event, attr) then attr.precise_ip = nil end
  if loses_branches(event, attr) then
    return nil, unsupported(event, "AMD's precise samples have no branch stacks; sample cycles without the p modifier")
  end
  if place.group and overflows_group(event) then return nil, explain(event, place, {}, EINVAL) end
  local whole = not attr.exclude_kernel
  local fd, code = ask_kernel(event, place, attr)
  while code and adapt(event, place, attr, code) do fd, code = ask_kernel(event, place, attr) end
  local restricted = whole and attr.exclude_kernel
  if code == EINVAL and restricted and not event.core then -- this PMU cannot leave the kernel out
    code, attr.exclude_kernel = EACCES, nil
  end
  if not fd then return nil, explain(event, place, attr, assert(code)) end
  for _, name in ipairs(ADAPTED) do event.attr[name] = attr[name] end
  event.opened, event.restricted = true, event.restricted or restricted or nil
  if event.on_cpus then event.running:set_output(assert(place.cpu), fd) end
  if event.filter and not (event.running and event.running.applies_filter) and not counter.filter(fd, event.filter) then
    counter.close(fd)
    require("xperf.fail")("the kernel refuses the filter '%s' on %s; %s", event.filter, event.name,
      (event.tracepoint or event.probe) and "it may compare the event's fields, as in 'fd == 1 && count > 10'"
      or "only tracepoints and probes take filters")
  end
  return fd
end

---@return string # The note for events that `restricted` marks.
function open.restriction()
  return ("only user mode was measured, because kernel.perf_event_paranoid is %d; to include the kernel use sudo, "
    .. "or run 'sudo sysctl kernel.perf_event_paranoid=1'"):format(setting("perf_event_paranoid") or 2)
end

return open
