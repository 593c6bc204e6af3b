---Hands out one session's rows as samples, one at a time.
local engine = require("xperf.core.reading")
local ffi = require("ffi")
local guard = require("xperf.core.jit_guard")
local next_batch = require("xperf.core.reshaper").next_batch
local payload = require("xperf.core.payload")
local record_fields = require("xperf.core.record_fields")
local sample = require("xperf.core.sample")
local C, Handle = engine.C, sample.handle

ffi.cdef("typedef struct { xp_sample *row; double turn; uint64_t origin, whole_until; } xp_sample_cursor;")

local sample_view = {}

local SAMPLE = require("xperf.core.numbers").RECORD.sample
local NEVER, int64 = 0xffffffffffffffffULL, ffi.typeof("int64_t")

---@class xperf.SampleView
---@field session xperf.Session
---@field recording xperf.SampledRecording
---@field slot integer
---@field cursor any
---@field package batch any
---@field payloads xperf.Payload[] By event index.
---@field package losses? {found: any, count: integer, at: integer, on_doubt: function}
local View = {}
View.__index = View

---@param session xperf.Session
---@param origin? number When the recording began, on its own clock; by default, the time of its first record.
---@return xperf.SampleView
function sample_view.new(session, origin)
  local self = setmetatable({
    session = session, payloads = {},
    cursor = engine.new("xp_sample_cursor", nil, 0, origin or 0, NEVER), batch = engine.new("xp_batch"),
  }, View)
  self.recording = require("xperf.core.summary")(session, function() return self:is_32_bit() end)
  for _, event in ipairs(session.events) do self.payloads[event.index] = payload.new(event, session) end
  self.slot = sample.register(self)
  guard.watch()
  return self
end

---@param self xperf.SampleView
---@param time any
local function pass_losses(self, time)
  local losses = assert(self.losses)
  losses.on_doubt()
  while losses.at < losses.count and losses.found[losses.at].to <= time do losses.at = losses.at + 1 end
  self.cursor.whole_until = losses.at < losses.count and losses.found[losses.at].from or NEVER
end

---Reads a file ahead for its losses, the first time that it is called.
---@param on_doubt function Is called before each sample that may have lost records just before it.
function View:foresee_losses(on_doubt)
  if self.losses then return end
  local count = engine.new("size_t[1]")
  local found = ffi.gc(C.xp_session_find_losses(self.session.handle, count), C.xp_free)
  self.losses = { found = found, count = tonumber(count[0]) --[[@as integer]], at = 0, on_doubt = on_doubt }
  if found ~= nil then self.cursor.whole_until = found[0].from end
end

---The sample for a row of the session's current batch. It lasts until the next `wrap` or `release`.
---@param row any An `xp_sample *`.
---@return xperf.Sample
function View:wrap(row)
  local cursor = self.cursor
  local turn = cursor.turn + 1
  cursor.row, cursor.turn = row, turn
  if row.time > cursor.whole_until then pass_losses(self, row.time) end
  return Handle(self.slot, turn)
end

---Ends the last sample's turn. Whoever pulls batches calls this before the next, which frees the rows.
function View:release()
  self.cursor.row, self.cursor.turn = nil, self.cursor.turn + 1
end

---Makes `pull` also give the rows that the session's filter hides, with `hidden` set.
---@return boolean any Whether there is a filter.
function View:mark_hidden()
  local wanted = C.xp_session_wanted(self.session.handle)
  C.xp_session_mark_hidden(self.session.handle)
  return wanted.comms ~= nil or wanted.pid_count + wanted.tid_count > 0 or self:filters_more_than_tasks()
end

---@return boolean
function View:filters_more_than_tasks()
  local wanted = C.xp_session_wanted(self.session.handle)
  return wanted.dsos ~= nil or wanted.symbols ~= nil or self.session.reshaper ~= nil
    or wanted.cpu_count + wanted.time_count > 0
end

---@return boolean # Whether the sample whose turn it is comes from a 32-bit process on a 64-bit kernel.
function View:is_32_bit()
  return self.cursor.row ~= nil and C.xp_sample_is_32_bit(self.cursor.row)
end

---@param time number Since the recording began.
---@return any moment On the recording's own clock.
function View:moment_at(time)
  self:time_of({ time = 0 })
  return self.cursor.origin + time
end

---@param row any
---@return boolean
function View:is_of_other_task(row)
  return row.hidden == C.XP_OTHER_TASK
end

---@param row any
---@return xperf.Thread
function View:thread_of(row)
  return self.session.threads[C.xp_session_thread_of(self.session.handle, row)]
end

---@param row any Of another record than a sample.
---@param parent? boolean For a fork, give the parent.
---@return integer pid Of the task that it tells of, which need not be the one that caused it.
---@return integer tid
---@return string comm
function View:subject_of(row, parent)
  local pid, tid = record_fields.subject(row, parent)
  return pid, tid, self.session.strings[C.xp_session_comm_of(self.session.handle, row, pid, tid)]
end

---@return any rows An `xp_sample *`.
---@return integer count 0 at the end, and when a live source is idle.
---@return boolean ended
function View:pull()
  local batch = self.batch
  self:release()
  guard.mend()
  next_batch(self.session, batch)
  return batch.rows, batch.count, batch.ended
end

---@param event xperf.RecordedEvent
---@param wanted boolean Whether `pull` gives its samples; at first it gives all.
function View:select_event(event, wanted)
  C.xp_session_select_event(self.session.handle, event.index, wanted)
end

---@param type integer The kernel's number for a kind of record that `pull` should give too.
function View:select_record(type)
  C.xp_session_select_record(self.session.handle, type, true)
end

---@param row any
---@return number nanoseconds Since the recording began.
function View:time_of(row)
  local cursor = self.cursor
  if cursor.origin == 0 then cursor.origin = C.xp_session_totals_so_far(self.session.handle).start_time end
  return (math.max(tonumber(ffi.cast(int64, row.time - cursor.origin)) --[[@as number]], 0))
end

---@param from number Since the recording began.
---@param to number
---@return number? time The latest from `from` to `to` that the session's filter wants.
function View:last_wanted(from, to)
  local wanted, latest = C.xp_session_wanted(self.session.handle), nil
  if wanted.time_count == 0 then return to end
  self:time_of({ time = 0 })
  local origin = self.cursor.origin
  local function since_origin(time) return time < origin and -1 or tonumber(time - origin) end
  for i = 0, 2 * tonumber(wanted.time_count) - 1, 2 do
    local first, last = since_origin(wanted.times[i]), math.min(since_origin(wanted.times[i + 1]), to)
    if math.max(first, from) <= last then latest = math.max(latest or 0, last) end
  end
  return latest
end

---Passes the losses that began before a time at which there is no row.
---@param time number Since the recording began.
function View:pass_time(time)
  local moment = self.cursor.origin + time
  if moment > self.cursor.whole_until then pass_losses(self, moment) end
end

---@return number nanoseconds Of the latest sample that has been read, delivered or not.
function View:latest_time()
  return self:time_of({ time = C.xp_session_totals_so_far(self.session.handle).last_time })
end

local members = engine.new("xp_batch")

---@param row any
---@return boolean first Whether no earlier row came from the same reading of a group.
---@return boolean last Whether no later one did.
function View:place_in_group(row)
  C.xp_session_group_of(self.session.handle, row, members)
  return row == members.rows, row == members.rows + (members.count - 1)
end

---@param row any
---@return table<string, number> counts The growth of each event that was read with this row.
function View:counts_of(row)
  local counts, events = {}, self.session.events
  if row.type ~= SAMPLE then return counts end
  if row.read ~= nil then
    for _, member in ipairs(self.recording.events[row.event + 1].group) do
      counts[member.name] = 0
    end
  end
  C.xp_session_group_of(self.session.handle, row, members)
  for i = 0, members.count - 1 do
    counts[events[members.rows[i].event + 1].name] = tonumber(members.rows[i].period)
  end
  return counts
end

return sample_view
