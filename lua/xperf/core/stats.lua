---Running statistics with a distribution: `xperf.stats`.
local engine = require("xperf.core.reading")
local exact = require("xperf.core.exact")
local ffi = require("ffi")
local C = engine.C

local stats = {}

---Running statistics of some numbers. Values that need more data than there is are nil.
---@class xperf.Stats
---@field n number How many were added.
---@field sum number
---@field mean? number
---@field min? number
---@field max? number
---@field stddev? number Of the sample.
---@field last? number The latest.
---@field package handle any
local Stats = {}

local SUMMARY = { n = true, sum = true, mean = true, min = true, max = true, stddev = true, last = true }
local summary, count = engine.new("xp_summary"), engine.new("size_t[1]")

---@param value number
---@return number?
local function known(value)
  return value == value and value or nil
end

local metatable = { __metatable = "stats" }

function metatable.__index(self, name)
  if Stats[name] then return Stats[name] end
  if not SUMMARY[name] then error(require("xperf.suggest").unknown("statistic", name, SUMMARY), 2) end
  C.xp_stats_summarise(self.handle, summary)
  return known(summary[name])
end

function metatable.__tostring(self)
  if self.n == 0 then return "n=0" end
  return ("n=%.15g mean=%g min=%g p50=%g p99=%g max=%g"):format(
    self.n, self.mean, self.min, self:quantile(0.5), self:quantile(0.99), self.max)
end

---@return xperf.Stats
function stats.new()
  return setmetatable({ handle = ffi.gc(C.xp_stats_new(), C.xp_stats_free) }, metatable)
end

---An object of its own with what the engine's `const xp_stats *` holds now.
---@param handle any
---@return xperf.Stats
function stats.copy_of(handle)
  local self = stats.new()
  C.xp_stats_merge(self.handle, handle)
  return self
end

---@param value any
---@return any handle The `xp_stats *`, valid while `value` lives; nil if it is not a stats object.
function stats.handle(value)
  return getmetatable(value) == "stats" and value.handle or nil
end

---@param name string Such as "mean", "median" or "p99.9".
---@return (fun(of: xperf.Stats): number?)? read Nothing if that is not a statistic.
function stats.reader(name)
  if SUMMARY[name] then return function(of) return of[name] end end
  local percent = name == "median" and 50 or tonumber(name:match("^p([%d.]+)$") or "")
  if percent and percent <= 100 then return function(of) return of:quantile(percent / 100) end end
end

---Adds a finite number.
---@param value number|xperf.Exact
function Stats:add(value)
  if exact.is_integer(value) then value = value.number end
  if type(value) ~= "number" or value - value ~= 0 then
    error(("add needs a finite number, not %s"):format(tostring(value)), 2)
  end
  C.xp_stats_add(self.handle, value)
end

---Adds all that another holds.
---@param other xperf.Stats
---@return xperf.Stats self
function Stats:merge(other)
  C.xp_stats_merge(self.handle, stats.handle(other) or error("merge needs another stats object", 2))
  return self
end

---Within 1% of the true value.
---@param q number From 0 to 1.
---@return number?
function Stats:quantile(q)
  if not (type(q) == "number" and q >= 0 and q <= 1) then
    error(("a quantile is a number from 0 to 1, such as 0.99, not %s"):format(tostring(q)), 2)
  end
  return known(C.xp_stats_quantile(self.handle, q))
end

---The buckets that hold anything, ascending. Each is under 1% wide, and none straddles a power of two.
---@return {low: number, high: number, n: number}[]
function Stats:buckets()
  local buckets, list = C.xp_stats_buckets(self.handle, count), {}
  for i = 1, tonumber(count[0]) do
    local bucket = buckets[i - 1]
    list[i] = { low = bucket.low, high = bucket.high, n = bucket.n }
  end
  C.xp_free(buckets)
  return list
end

return stats
