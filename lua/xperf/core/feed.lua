---Gathers one field of an event's samples into statistics, from rings or from a recording.
local counter = require("xperf.core.counter")
local engine = require("xperf.core.engine")
local stats = require("xperf.core.stats")
local ffi = require("ffi")
local C = engine.C

---@class xperf.Feed
---@field package handle any
---@field package trace_field? xperf.TraceField Kept alive for the engine.
local Feed = {}
Feed.__index = Feed

local feed = {}

local PLAIN = { period = C.XP_FEED_PERIOD, weight1 = C.XP_FEED_WEIGHT1, weight2 = C.XP_FEED_WEIGHT2,
  weight3 = C.XP_FEED_WEIGHT3 }

---@param name string
---@param tracepoint? xperf.Tracepoint
---@param by_thread boolean
---@return xperf.Feed? feed
---@return string? problem
function feed.new(name, tracepoint, by_thread)
  local field = tracepoint and tracepoint.field[name]
  if field and field.kind ~= "number" then return nil, ("the field '%s' is not a number"):format(name) end
  if not field and not PLAIN[name] then
    return nil, require("xperf.suggest").unknown("field", name, tracepoint and tracepoint.field or PLAIN)
  end
  local handle = C.xp_feed_new(field and C.XP_FEED_TRACE or PLAIN[name], field and field.description, by_thread)
  local self = setmetatable({ handle = ffi.gc(handle, C.xp_feed_free), trace_field = field }, Feed)
  return self
end

---@return boolean
function Feed:reads_payload()
  return self.trace_field ~= nil
end

---@param rings xperf.Ring[]
---@param attr xperf.Attr Of every counter that writes to them.
function Feed:drain(rings, attr)
  local packed = counter.attr(attr)
  for _, ring in ipairs(rings) do C.xp_feed_drain(self.handle, ring.handle, packed) end
end

---Reads a recording to its end.
---@param session xperf.Session
---@param feeds table<xperf.Feed, integer> The index of each one's event.
function feed.read_session(session, feeds)
  local batch = engine.new("xp_batch")
  repeat
    C.xp_session_next(session.handle, batch)
    for each, event in pairs(feeds) do C.xp_feed_add_rows(each.handle, batch.rows, batch.count, event) end
  until batch.ended
end

---What was gathered since the last call, the part with the latest sample last.
---@return {pid: integer, tid: integer, cpu: integer?, comm: integer, stats: xperf.Stats}[]
function Feed:take()
  local count, taken = engine.new("size_t[1]"), {}
  local parts = C.xp_feed_parts(self.handle, count)
  for i = 1, tonumber(count[0]) do
    local part = parts[i - 1]
    taken[i] = { pid = part.pid, tid = part.tid, cpu = part.cpu >= 0 and part.cpu or nil,
      comm = part.comm, stats = stats.copy_of(part.stats) }
  end
  C.xp_feed_clear(self.handle)
  return taken
end

---@return number samples
---@return number periods
---@return number lost
function Feed:totals()
  local totals = C.xp_feed_totals_so_far(self.handle)
  ---@diagnostic disable-next-line: return-type-mismatch
  return tonumber(totals.samples), tonumber(totals.periods), tonumber(totals.lost)
end

return feed
