---The loop that feeds a session's records to a script's hooks, in time order.
local cuts = require("xperf.samples.cuts")
local record_fields = require("xperf.core.record_fields")
local renewal = require("xperf.core.renewal")
local sink = require("xperf.core.sink")
local spans = require("xperf.samples.spans")
local system = require("xperf.core.system")

local SAMPLE = require("xperf.core.numbers").RECORD.sample
-- After Ctrl-C a recorder at the other end of a pipe has this long to send its last records.
local GRACE_NS = 1e9
-- An idle interval ends this much late, so that the records on their way from the recorder come first.
local IN_FLIGHT_NS = 2e8

---@param view xperf.SampleView
---@param wires xperf.Wiring
local function select_wanted(view, wires)
  for _, event in ipairs(view.session.events) do
    view:select_event(event, (wires.samples[event.index] or wires.readings[event.index]) ~= nil)
  end
  for type, record in pairs(record_fields.by_type) do
    if wires.records[record.kind] or wires.own[record.kind] then view:select_record(type) end
  end
end

---@param view xperf.SampleView
---@param wires xperf.Wiring
---@param row any Of another record than a sample.
local function handle_record(view, wires, row)
  local kind = record_fields.by_type[row.type].kind
  local own, hook = wires.own[kind], wires.records[kind]
  if own then own(view:wrap(row)) end
  if not hook then return end
  if row.hidden == 0 then return hook(view:wrap(row)) end
  if kind ~= "lost" then cuts.hide(view, row, not wires.measures(row)) end
end

---@param view xperf.SampleView
---@param wires xperf.Wiring
---@param intervals xperf.Intervals
---@return fun(rows: any, count: integer): integer handle Gives the number of samples that no filter hid.
local function batch_handler(view, wires, intervals)
  select_wanted(view, wires)
  local by_event, readings, hiders = wires.samples, wires.readings, wires.hiders
  local timed, reads = intervals.due < math.huge, next(readings) ~= nil
  return function(rows, count)
    local delivered = 0
    for i = 0, count - 1 do
      local row = rows + i
      if timed and view:time_of(row) >= intervals.due then
        view:release()
        intervals:reach(view:time_of(row))
      end
      if row.type ~= SAMPLE then
        handle_record(view, wires, row)
      elseif row.hidden ~= 0 then
        cuts.hide(view, row, view:is_of_other_task(row))
        if hiders[row.event] then hiders[row.event](row) end
      else
        delivered = delivered + 1
        local hook = by_event[row.event]
        if hook then hook(view:wrap(row)) end
        if reads and readings[row.event] and view:place_in_group(row) then readings[row.event](view:wrap(row)) end
      end
    end
    return delivered
  end
end

---@param view xperf.SampleView
---@param wires xperf.Wiring
---@param intervals xperf.Intervals
---@param is_live boolean The source ends by itself on Ctrl-C.
---@return number time Of the end of what was read, since the recording began.
---@return boolean complete
---@return integer delivered How many samples the hooks were given.
return function(view, wires, intervals, is_live)
  local handle, flows = batch_handler(view, wires, intervals), view.session.recording.piped
  local time, delivered, seen_at, give_up_at = 0, 0, system.now(), nil
  local progress = require("xperf.progress").beside_output(view.session)
  repeat
    spans.guard(view)
    if flows then
      view:release()
      renewal.if_due(view.session)
    end
    local rows, count, ended = view:pull()
    if count > 0 then
      delivered = delivered + handle(rows, count)
      time = math.max(time, view:time_of(rows + (count - 1)))
      if flows then seen_at = system.now() end
    elseif flows and not ended then
      -- While nothing arrives, the recording's clock runs on with ours.
      intervals:reach(time + system.now() - seen_at - (wires.expects_rows and IN_FLIGHT_NS or 0))
    end
    wires.poll()
    sink.flush_prints()
    progress.update()
    if not is_live and system.interrupted() then
      give_up_at = give_up_at or system.now() + (flows and GRACE_NS or 0)
      if not ended and system.now() >= give_up_at then
        view:release()
        progress.finish()
        return time, false, delivered
      end
    end
  until ended
  progress.finish()
  time = math.max(time, view:latest_time())
  intervals:reach(time)
  return time, true, delivered
end
