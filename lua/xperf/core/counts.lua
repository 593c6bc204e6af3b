---The engine's store of readings: the latest of each event in each place. Places and events are numbers from 1.
local engine = require("xperf.core.basics")
local ffi = require("ffi")
local vector = require("xperf.core.vector")
local C = engine.C

---@class xperf.Counts
---@field package handle any
---@field package event_count integer
local Counts = {}
Counts.__index = Counts

local counts = {}

local Numbers = ffi.typeof("uint32_t[?]")
local Columns, Request = ffi.typeof("xp_count_columns"), ffi.typeof("xp_count_request")

---@param events table[] The fields of an `xp_counted_event` for each.
---@return xperf.Counts
function counts.new(events)
  local handle = C.xp_counts_new(engine.new("xp_counted_event[?]", #events + 1, events), #events)
  return setmetatable({ handle = ffi.gc(handle, C.xp_counts_free), event_count = #events }, Counts)
end

---@param is_task boolean
---@return integer place
function Counts:add_place(is_task)
  return C.xp_counts_add_place(self.handle, is_task)
end

---@param place integer
function Counts:remove_place(place)
  C.xp_counts_remove_place(self.handle, place)
end

---@param place integer
---@param event integer
---@return integer counter For `store`.
function Counts:counter(place, event)
  return C.xp_counts_counter(self.handle, place, event)
end

---@param place integer
---@param event integer
---@return number? value Nothing if the place does not have the event.
---@return number enabled
---@return number running
function Counts:get(place, event)
  local reading = C.xp_counts_reading(self.handle, place, event)
  if reading == nil then return nil, 0, 0 end
  ---@diagnostic disable-next-line: return-type-mismatch
  return tonumber(reading.value), tonumber(reading.enabled), tonumber(reading.running)
end

---@param place integer
---@param event integer One that the place has.
---@param value number
---@param enabled number
---@param running number
function Counts:set(place, event, value, enabled, running)
  local reading = C.xp_counts_reading(self.handle, place, event)
  reading.value, reading.enabled, reading.running = value, enabled, running
end

---@param batch xperf.ReadBatch
---@param counters integer[] For each of its readings; 0 skips one. It must not change while the batch is in use.
---@param age number Nanoseconds since the counters were opened.
function Counts:store(batch, counters, age)
  batch.counters = batch.counters or Numbers(#counters + 1, counters)
  C.xp_counts_store(self.handle, batch.counters, batch.readings, #counters, age)
end

---@param place integer
---@param whole boolean
---@return boolean
function Counts:is_busy(place, whole)
  return C.xp_counts_is_busy(self.handle, place, whole)
end

---A row for each counter of some places.
---@param places integer[]
---@param scopes integer[] That of each place.
---@param options {whole: boolean, scales: boolean}
---@return integer rows
---@return table<string, any> arrays `scope` and `event` hold ids, and the others numbers.
---@return number? task_ns For how long the threads' counters were enabled.
function Counts:take(places, scopes, options)
  local most = #places * self.event_count
  local arrays = { scope = vector.positions(most), event = vector.positions(most) }
  for _, name in ipairs({ "value", "enabled", "running", "cpus" }) do arrays[name] = vector.numbers(most).numbers end
  local own_places, own_scopes = Numbers(#places + 1, places), Numbers(#places + 1, scopes)
  local result = C.xp_counts_take(self.handle, Request(own_places, own_scopes, #places, options.whole, options.scales),
    Columns(arrays.scope, arrays.event, arrays.value, arrays.enabled, arrays.running, arrays.cpus))
  counts.in_use = { own_places, own_scopes } -- the request only points at them, which does not keep them alive
  return result.rows, arrays, result.task_ns >= 0 and result.task_ns or nil
end

return counts
