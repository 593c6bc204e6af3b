---Sets a recording up for the event `wall`, all of each thread's time, or for `offcpu-time`, only its waits.
---
---The event is opened as a clock that samples running threads and reports their context switches, which is all that
---an ordinary user can have. Where BPF programs keep the accounts instead, it is opened as an event that never fires.
---Either way the recording describes it as a tracepoint, so that every reader knows its fields.
local core = require("xperf.core.wall")
local counter = require("xperf.core.counter")
local fail = require("xperf.fail")
local generic = require("xperf.event.generic")
local maps = require("xperf.maps")
local sampling = require("xperf.record.sampling")
local system = require("xperf.core.system")
local targets = require("xperf.event.target")
local tracefs = require("xperf.core.tracefs")
local whole_stacks = require("xperf.record.whole_stacks")

---@class xperf.Event
---@field wall? "all"|"waits" Which of each thread's time it accounts for.

---@class xperf.Wall
---@field stage xperf.WallStage
---@field event xperf.Event
---@field package target xperf.Target
---@field package without_bpf? string Why not.
local Wall = {}
Wall.__index = Wall

local wall = {}

local DEFAULT_FREQUENCY, SHORTEST_PERIOD = 1000, 20000
local SAMPLE_ID = 2 ^ 52 -- beyond those that the kernel hands out
local LIVE_PIECE_NS, FILE_PIECE_NS = 25e7, 1e9
local COMMON_FIELDS_SIZE = 8

local REFUSED = {
  overwrite = "--overwrite", control = "--control", cpu = "-C", all_user = "--all-user", all_kernel = "--all-kernel",
  user_callchains = "--user-callchains", kernel_callchains = "--kernel-callchains",
}
local FIELDS = {
  { type = "char", name = "state", size = 9 }, { type = "char", name = "wait", size = 14 },
  { type = "u64", name = "length", size = 8 }, { type = "u64", name = "delay", size = 8 },
  { type = "int", name = "waker", size = 4 }, { type = "int", name = "holder", size = 4 },
  { type = "u8", name = "finished", size = 1 },
}

---@param name string The event's.
---@return integer id
local function invent_format(name)
  local lines = {}
  for i, field in ipairs(FIELDS) do
    local declared = field.type == "char" and ("%s[%d]"):format(field.name, field.size) or field.name
    local offset = COMMON_FIELDS_SIZE + core.offset_of(field.name)
    lines[i] = tracefs.field_line(field.type, declared, offset, field.size, field.type == "int")
  end
  return tracefs.invent("xperf:" .. name:gsub("%-", "_"), lines,
    '"state=%s wait=%s length=%llu waker=%d", REC->state, REC->wait, REC->length, REC->waker')
end

---Settles how the event is sampled, before the plan fills in its attr.
---@param event xperf.Event
---@param options table<string, any>
---@return xperf.Event event
function wall.prepare(event, options)
  for option, flag in pairs(REFUSED) do
    if options[option] then fail("%s accounts for all of each thread's time; leave out %s", event.base, flag) end
  end
  local settings = event.settings
  local stacks = settings["call-graph"] or event.wall == "all" and options.call_graph or "auto"
  if not stacks:find("^auto") then fail("%s always has whole stacks; leave out --call-graph", event.base) end
  if event.group or event.modifiers ~= "" then fail("%s takes no modifiers, and cannot be in a group", event.base) end
  if (options.delay or 0) < 0 then fail("%s cannot wait for --control; give -D a time", event.base) end
  local own_rate = event.wall == "all" and options or {}
  local frequency = tonumber(settings.freq or own_rate.freq or DEFAULT_FREQUENCY) or math.huge
  local period = settings.period or own_rate.count or 1e9 / math.max(frequency, 1)
  settings.period, settings.freq, settings["call-graph"] = math.max(math.floor(period), SHORTEST_PERIOD), nil, stacks
  event.captures_stacks = true
  event.format_id = invent_format(event.base)
  return event
end

---@param target xperf.Target
---@param event xperf.Event
---@return xperf.BpfTarget
local function followed_tasks(target, event)
  if target.kind == "cpus" then
    return { cgroup_id = event.cgroup and targets.cgroup_id(event.cgroup) or nil }
  end
  local tids, inherit = {}, event.attr.inherit or false
  for i, task in ipairs(target:threads()) do tids[i] = task.tid end
  return { tids = tids, pids = inherit and target.pids or nil, inherit = inherit, from_exec = target.kind == "command" }
end

---To be called before the plan's events are opened.
---@param recording xperf.Recording
---@param event xperf.Event
---@return xperf.Wall
function wall.new(recording, event)
  local options, target, attr = recording.options, recording.target, event.attr
  if attr.clockid ~= 1 then fail("%s is timed on the monotonic clock; leave out -k", event.base) end
  local written = maps.copy(attr)
  whole_stacks.describe(event, written)
  local stage = core.new(recording.recorder, {
    id = SAMPLE_ID, format_id = event.format_id, period = attr.sample_period, waits_only = event.wall == "waits",
    piece = recording.live and LIVE_PIECE_NS or FILE_PIECE_NS, clock_offset = system.kernel_now() - system.now(),
    delay = (options.delay or 0) * 1e6, inherit = attr.inherit or target.kind == "cpus",
    keeps_switches = options.switch_events or false, sample_type = written.sample_type,
    registers = attr.sample_regs_user,
  })
  local self = setmetatable({ stage = stage, event = event, target = target }, Wall)
  self.without_bpf = stage:load(recording.stacks.capture, followed_tasks(target, event), #target:cpus())
  if self.without_bpf and target.kind == "cpus" then
    fail("%s of whole CPUs or cgroups needs BPF: %s", event.base, self.without_bpf)
  end
  if self.without_bpf and not options.switch_events then attr.context_switch = true end
  if not self.without_bpf or event.wall == "waits" then attr.config = generic.find("dummy").config end
  return self
end

---Changes a copy of the event's attr to describe its samples as they are written.
---@param attr xperf.Attr
---@param ids integer[] Of its counters.
---@return integer[] ids With that of its samples.
function Wall:describe(attr, ids)
  attr.sample_type = 0
  attr.exclude_kernel, attr.exclude_hv, attr.exclude_callchain_kernel = nil, nil, nil
  attr.context_switch = attr.context_switch and not self.without_bpf
  attr.read_format = counter.READ.id
  sampling.add(attr, "identifier", "ip", "tid", "time", "addr", "cpu", "period", "callchain", "raw")
  return { SAMPLE_ID, unpack(ids) }
end

---Opens the threads' accounts.
---@param ids integer[] Of the event's counters.
function Wall:start(ids)
  self.stage:start(self.target:cpus())
  if not self.without_bpf then return end
  for _, id in ipairs(ids) do self.stage:add_counter(id) end
  for _, task in ipairs(self.target.kind == "tasks" and self.target:threads() or {}) do
    self.stage:add_thread(task.pid, task.tid)
  end
end

---@return xperf.Note?
function Wall:note()
  if not self.without_bpf then return nil end
  local waiting, without_stack = self.stage:totals()
  local unseen = without_stack < waiting / 100 and ""
    or ("; %.0f%% of the waiting has no stack"):format(100 * without_stack / waiting)
  local message = "without BPF, a wait includes the time until its thread got a CPU again, and wakers are unknown%s; %s"
  return { kind = "restricted", message = message:format(unseen, self.without_bpf) }
end

return wall
