---Counters as the kernel has them: attrs, descriptors and reads. `xperf.event.open` adds the policy.
local engine = require("xperf.core.basics")
local system = require("xperf.core.system")
local C = engine.C

local counter = {}

---Bits of `read_format`.
counter.READ = { enabled = 1, running = 2, id = 4, group = 8, lost = 16 }

---Bits of `sample_type`.
counter.SAMPLE = require("xperf.core.numbers").SAMPLE

---@alias xperf.Attr table<string, any> Fields of perf_event_attr, by the kernel's names; exact where need be.

---@param fields xperf.Attr
---@return any attr An `xp_attr`.
function counter.attr(fields)
  local attr = engine.new("xp_attr")
  for name, value in pairs(fields) do
    attr[name] = type(value) == "cdata" and require("xperf.core.exact").is(value) and value.bits or value
  end
  return attr
end

---@class xperf.CounterPlace Where a counter counts.
---@field pid? integer A thread; 0 is the caller. Without it, every task.
---@field cpu? integer Without it, every CPU.
---@field cgroup? integer The descriptor of a cgroup's folder, in place of `pid`.
---@field group? integer The leader's descriptor.

---@param fields xperf.Attr
---@param place xperf.CounterPlace
---@return integer? fd
---@return integer? errno
function counter.open(fields, place)
  local attr = counter.attr(fields)
  local fd = C.xp_counter_open(attr, place.cgroup or place.pid or -1, place.cpu or -1, place.group or -1,
    place.cgroup ~= nil)
  if fd < 0 then return nil, -fd end
  return fd
end

---@param fd integer
function counter.close(fd) C.close(fd) end

---Starts a counter, or a whole group through its leader.
---@param fd integer
function counter.enable(fd) C.xp_counter_enable(fd, true) end

---@param fd integer
function counter.disable(fd) C.xp_counter_enable(fd, false) end

---@param fd integer
---@return integer id What the counter's records carry.
function counter.id(fd)
  return tonumber(C.xp_counter_id(fd)) --[[@as integer]]
end

---@param fd integer
---@param filter string
---@return boolean accepted
function counter.filter(fd, filter)
  return C.xp_counter_filter(fd, filter) == 0
end

---Sends a counter's records to the ring of `owner`, which is on the same CPU.
---@param fd integer
---@param owner integer
function counter.redirect(fd, owner)
  local code = C.xp_counter_redirect(fd, owner)
  if code ~= 0 then error("cannot share a buffer between events: " .. system.error_text(code), 0) end
end

---The limit on open files that xperf started with, once it has been raised.
---@type integer?
counter.first_file_limit = nil

---@return boolean raised
function counter.raise_file_limit()
  local earlier = tonumber(C.xp_raise_file_limit()) --[[@as integer]]
  if earlier > 0 then counter.first_file_limit = counter.first_file_limit or earlier end
  return earlier > 0
end

---@class xperf.ReadBatch
---@field readings any `xp_reading`s from 0: one per lone counter or group member.
---@field counters? any What `Counts:store` calls each of them.
---@field package requests any
---@field package count integer
local Batch = {}
Batch.__index = Batch

---Counters that are read in one call. Their read format is `enabled + running`, plus `group` for those with `members`.
---@param list {fd: integer, members: integer?}[]
---@return xperf.ReadBatch
function counter.batch(list)
  local requests, slots = engine.new("xp_read_request[?]", #list), 0
  for i, entry in ipairs(list) do
    requests[i - 1].fd, requests[i - 1].members = entry.fd, entry.members or 0
    slots = slots + (entry.members or 1)
  end
  return setmetatable({ requests = requests, count = #list, readings = engine.new("xp_reading[?]", slots) }, Batch)
end

---@return boolean complete False if some counter could not be read; it keeps its last reading.
function Batch:read()
  return C.xp_counters_read(self.requests, self.count, self.readings) == 0
end

---@param index integer From 1.
---@return number value
---@return number enabled
---@return number running
function Batch:get(index)
  local reading = self.readings[index - 1]
  ---@diagnostic disable-next-line: return-type-mismatch
  return tonumber(reading.value), tonumber(reading.enabled), tonumber(reading.running)
end

return counter
