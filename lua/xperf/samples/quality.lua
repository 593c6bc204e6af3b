---Why the numbers from a recording may mislead.
local cut_stack_notes = require("xperf.samples.cut_stacks")
local numbers = require("xperf.core.numbers")
local recorder_notes = require("xperf.samples.recorder_notes")
local units = require("xperf.units")

local THROTTLE = numbers.RECORD.throttle

---@param session xperf.Session
---@return string
local function larger_dump_cure(session)
  local MOST, size = numbers.MOST_STACK_BYTES, 0
  for _, event in ipairs(session.events) do size = math.max(size, event.description.user_stack_size) end
  if size < MOST then return ("record with --call-graph dwarf,%d"):format(math.min(size * 4, MOST)) end
  return "no dump can be larger, so build with -fno-omit-frame-pointer and record with --call-graph fp"
end

---@param session xperf.Session
---@param totals xperf.SessionTotals
---@param note fun(kind: string, applies: any, format: string, ...: any)
local function note_stacks(session, totals, note)
  local faults = totals.stack_faults
  local function share(count) return 100 * count / totals.stacks end
  note("cut-stacks", faults.short_dump > 0, "%.3g%% of stacks (%s) are cut, because they outgrew the stack dump; %s",
    share(faults.short_dump), units.whole(faults.short_dump), larger_dump_cure(session))
  note("cut-stacks", faults.too_deep > 0, "%.3g%% of stacks (%s) are cut at the limit on frames; raise the sysctl "
    .. "kernel.perf_event_max_stack and record again", share(faults.too_deep), units.whole(faults.too_deep))
  -- A few always fail: those taken during exec, or while a page of the stack is being faulted in.
  note("cut-stacks", share(faults.not_unwound) >= 1 and faults.not_unwound >= 10, "%.3g%% of stacks (%s) are cut, "
    .. "because a binary is missing or has no unwind tables, or the stack was not in memory; supply binaries with "
    .. "--symfs, or build with -fasynchronous-unwind-tables",
    share(faults.not_unwound), units.whole(faults.not_unwound))
  note("broken-stacks", faults.no_frame_pointers > math.max(totals.user_stacks / 2, 10), "%.3g%% of user stacks end at "
    .. "their first frame, so the code probably has no frame pointers; record with xperf's -g, which needs none",
    100 * faults.no_frame_pointers / totals.user_stacks)
end

---@param session xperf.Session One that has been read.
---@return xperf.Note[]
return function(session)
  local totals, notes = session:totals(), recorder_notes.of(session)
  local function note(kind, applies, format, ...)
    if applies then notes[#notes + 1] = { kind = kind, message = format:format(...) } end
  end
  note("truncated", totals.unfinished,
    "%s is unfinished, because its recorder is still running or was killed; every whole record was read", session.name)
  note("truncated", totals.damage and not totals.unfinished,
    "%s is truncated or damaged: %s; every whole record before that was read", session.name, totals.damage)
  note("unordered", totals.ordered_in_parts, "%s has over 1 GiB of records with no mark between rounds, so it was put "
    .. "in time order in parts, and names may be those of another time; read it from an uncompressed file",
    session.name)
  note("damaged", totals.unreadable_records > 0,
    "%s samples in %s are damaged or belong to no recorded event, and were left out",
    units.whole(totals.unreadable_records), session.name)
  note("damaged", session.tracepoint_problem, "tracepoint fields cannot be read: %s", session.tracepoint_problem)
  note("lost", totals.lost > 0, "%.3g%% of samples (%s) were lost; raise -m or lower -F when recording",
    100 * totals.lost / (totals.lost + totals.samples), units.whole(totals.lost))
  note("throttled", totals.records[THROTTLE] > 0,
    "the kernel throttled sampling %s times, so busy stretches are under-counted; lower -F when recording",
    units.whole(totals.records[THROTTLE]))
  note("empty", totals.samples == 0 and session:feature(numbers.FEATURE.stat),
    "%s holds counts, not samples; read it with 'xperf stat report'", session.name)
  note("guest", totals.guest_samples > 0, "%s samples were taken in a guest and are left out, as perf report does",
    units.whole(totals.guest_samples))
  note("hardware-trace", totals.trace_bytes > 0,
    "%s of hardware trace was skipped; only ordinary samples are shown ('perf inject --itrace' makes samples of it)",
    units.size(totals.trace_bytes))
  if totals.stacks > 0 then note_stacks(session, totals, note) end
  for _, cut in ipairs(cut_stack_notes(totals.stacks, totals.stack_faults)) do notes[#notes + 1] = cut end
  for _, event in ipairs(session.events) do
    local unread = session:unread_of(event)
    if unread then require("xperf.lists").append(notes, require("xperf.probe.notes")(event.name, unread)) end
  end
  return notes
end
