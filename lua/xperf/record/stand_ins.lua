---Prepares the counters on whole CPUs that take over when the target's tasks are too short to be sampled by their own.
---See stand_ins.h.
local maps = require("xperf.maps")

---@class xperf.Event
---@field has_stand_ins? boolean

local stand_ins = {}

local USUAL_CYCLES_A_SECOND = 3e9
local OWN_TO_TASKS = "inherit enable_on_exec mmap mmap2 mmap_data build_id comm comm_exec task ksymbol context_switch "
  .. "cgroup"

---Only an event that ticks along with the CPU has a share of the time to lose.
---@param event xperf.Event
---@return boolean
local function measures_time(event)
  local is_time = event.base == "cpu-clock" or event.base == "task-clock" or event.base == "cycles"
  return is_time and event.attr.inherit and not event.group and not event.sample_read or false
end

---The kernel's overwritten rings can be neither counted nor filtered as they fill.
---@param plan xperf.RecordPlan
---@param options table<string, any>
---@return boolean
local function is_overwritten(plan, options)
  return options.overwrite and not plan.unwinds or false
end

---Marks the first such event. On a hybrid CPU there is one for each type of core.
---@param plan xperf.RecordPlan Whose counters have been opened.
function stand_ins.choose(plan)
  if not plan.tracker.attr.inherit then return end
  local first
  for _, event in ipairs(plan.events) do
    if measures_time(event) then
      first = first or event
      event.has_stand_ins = event == first or event.core ~= nil and event.request == first.request
    end
  end
end

---@param event xperf.Event
---@return xperf.Attr
local function attr_on_cpu(event)
  local attr = maps.copy(event.attr)
  for flag in OWN_TO_TASKS:gmatch("%S+") do attr[flag] = nil end
  attr.disabled = true
  if event.pmu == "software" then attr.config, attr.exclude_idle = 0, true end -- a CPU has only cpu-clock
  return attr
end

---@param recording xperf.Recording
---@param event xperf.Event
---@param cpu integer
---@param id integer Of the event's first counter on that CPU.
---@param pages integer
function stand_ins.add(recording, event, cpu, id, pages)
  local capture = event.unwinds and recording.stacks.capture or nil
  -- Without BPF, whole stacks would mean copying those of every other program.
  local can_work = not event.restricted and (capture ~= nil or not event.unwinds)
    and not is_overwritten(recording.plan, recording.options)
  recording.recorder:add_stand_in(attr_on_cpu(event),
    { cpu = cpu, id = id, pages = can_work and pages or 0, capture = capture and capture.handle })
end

---With no count of the samples, the tasks' mean length has to tell.
---@param event xperf.Event
---@param count_per_exit number
---@return xperf.Note?
local function note_on_overwritten(event, count_per_exit)
  local per_second = event.pmu == "software" and 1e9 or USUAL_CYCLES_A_SECOND
  local period = event.attr.freq and per_second / event.attr.sample_freq or event.attr.sample_period
  if count_per_exit >= 2 * period then return nil end
  return { kind = "short-tasks", message = "much of the target's CPU time was not sampled, because its threads or "
    .. "processes end before their first sample is due; with --overwrite, run xperf as root and add -g, which lets it "
    .. "sample whole CPUs for them, or raise -F" }
end

---@param plan xperf.RecordPlan
---@param options table<string, any>
---@param totals xperf.RecorderTotals
---@return xperf.Note?
function stand_ins.note(plan, options, totals)
  local share, event = totals.sampled_share, nil
  for _, each in ipairs(plan.events) do event = event or each.has_stand_ins and each end
  if not share or not event then return nil end
  if is_overwritten(plan, options) then return note_on_overwritten(event, assert(totals.count_per_exit)) end
  -- A clock goes on counting in the mode that it does not sample.
  local is_partial = event.pmu == "software" and (event.attr.exclude_kernel or event.attr.exclude_user)
  if share >= (is_partial and 0.5 or 0.8) then return nil end
  local cure = event.unwinds and "as root, with BPF" or "as root"
  return { kind = "short-tasks", message = ("only %.2g%% of the target's CPU time was sampled, because its threads or "
    .. "processes end before their first sample is due; run xperf %s, which lets it sample whole CPUs for them, or "
    .. "raise -F"):format(100 * share, cure) }
end

return stand_ins
