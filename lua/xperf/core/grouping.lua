---Rows sorted into groups with equal keys, and what the engine does with those: it combines each group's values,
---gathers or limits its rows, and pairs the rows of two tables.
local engine = require("xperf.core.reading")
local ffi = require("ffi")
local stats = require("xperf.core.stats")
local vector = require("xperf.core.vector")
local C = engine.C

---@class xperf.RowGroups
---@field count integer Of groups, which are numbered from 1 as they first appear.
---@field row_count integer
---@field groups any That of each row.
---@field firsts any The position of each group's first row.
---@field package handle any The `xp_grouping`.
local Groups = {}
Groups.__index = Groups

local grouping = {}

local JOINS = { both = C.XP_JOIN_INNER, left = C.XP_JOIN_LEFT, all = C.XP_JOIN_FULL }
local MOST_ROWS = 2 ^ 28 - 2 -- the longest array of doubles that LuaJIT makes

---@param keys xperf.Vector[] With none, all the rows are one group.
---@param row_count integer
---@return xperf.RowGroups
function grouping.new(keys, row_count)
  local groups, firsts, count = vector.positions(row_count), vector.positions(row_count), math.min(row_count, 1)
  for i = 0, row_count - 1 do groups[i] = 1 end
  firsts[0] = 1
  for _, key in ipairs(keys) do count = C.xp_column_group(key:handle(), row_count, groups, firsts) end
  local handle = engine.new("xp_grouping", row_count, count, groups)
  local self = { count = count, row_count = row_count, groups = groups, firsts = firsts, handle = handle }
  return setmetatable(self, Groups)
end

---@param values xperf.Vector
---@return xperf.Vector
function Groups:first(values)
  return values:pick(self.firsts, self.count)
end

---@param values? xperf.Vector Only the rows that have a value here count.
---@return xperf.Vector
function Groups:count_rows(values)
  local counts = vector.numbers(self.count)
  C.xp_column_count(values and values:handle(), self.handle, counts.numbers)
  return counts
end

---@param values xperf.Vector
---@return xperf.Vector
function Groups:sum(values)
  return vector.filled(self.count, function(sums) return C.xp_column_sum(values:handle(true), self.handle, sums) end)
end

---@param values xperf.Vector
---@return xperf.Vector
function Groups:mean(values)
  local sums, means = self:sum(values), self:count_rows(values)
  for i = 0, self.count - 1 do means.numbers[i] = sums.numbers[i] / means.numbers[i] end
  return means
end

---@param self xperf.RowGroups
---@param values xperf.Vector
---@param greatest boolean
---@return xperf.Vector
local function extremes(self, values, greatest)
  local positions = vector.positions(self.count)
  C.xp_column_extremes(values:handle(true), self.handle, greatest, positions)
  return values:pick(positions, self.count)
end

---@param values xperf.Vector
---@return xperf.Vector
function Groups:min(values)
  return extremes(self, values, false)
end

---@param values xperf.Vector
---@return xperf.Vector
function Groups:max(values)
  return extremes(self, values, true)
end

---@param values xperf.Vector
---@return xperf.Vector # How many different values each group has.
function Groups:distinct(values)
  local finer, firsts = vector.positions(self.row_count), vector.positions(self.row_count)
  ffi.copy(finer, self.groups, 4 * self.row_count)
  local count = C.xp_column_group(values:handle(), self.row_count, finer, firsts)
  for i = 0, count - 1 do finer[i] = self.groups[firsts[i] - 1] end
  local counts, examples = vector.numbers(self.count), values:pick(firsts, count)
  C.xp_column_count(examples:handle(), engine.new("xp_grouping", count, self.count, finer), counts.numbers)
  return counts
end

---@param values xperf.Vector Numbers, or distributions to merge.
---@return xperf.Vector
function Groups:distribution(values)
  local distributions, handles = {}, engine.new("xp_stats *[?]", self.count + 1)
  for group = 1, self.count do
    distributions[group] = stats.new()
    handles[group - 1] = stats.handle(distributions[group])
  end
  if values.dictionary and values.dictionary.type == vector.DISTRIBUTION then
    for position = 1, self.row_count do
      local own = values:value(position)
      if own then distributions[self.groups[position - 1]]:merge(own) end
    end
  else
    C.xp_column_distribute(values:handle(true), self.handle, handles)
  end
  return vector.of_values(distributions, self.count, vector.DISTRIBUTION)
end

---@param by_group xperf.Vector
---@return xperf.Vector # For each row, the value of its group.
function Groups:spread(by_group)
  return by_group:pick(self.groups, self.row_count)
end

---@return any? positions Group by group; nothing if the rows lie so already.
---@return any ends How many rows the first so many groups hold.
function Groups:gather()
  local positions, ends = vector.positions(self.row_count), vector.positions(self.count)
  C.xp_grouping_gather(self.handle, positions, ends)
  for i = 0, self.row_count - 1 do
    if positions[i] ~= i + 1 then return positions, ends end
  end
  return nil, ends
end

---@param limit integer
---@return any positions Of the first rows of each group.
---@return integer count
function Groups:limit(limit)
  local positions = vector.positions(self.row_count)
  return positions, C.xp_grouping_limit(self.handle, math.min(limit, self.row_count), positions)
end

---Pairs the rows of two tables, whose keys were grouped one after the other.
---@param left_count integer
---@param keep "left"|"both"|"all"
---@return any left_positions 0 where a pair has no such row.
---@return any right_positions
---@return integer count
function Groups:join(left_count, keep)
  local count = tonumber(C.xp_grouping_join(self.handle, left_count, JOINS[keep], nil, nil)) --[[@as integer]]
  if count > MOST_ROWS then error(("the join would have %d rows; join on more columns"):format(count), 0) end
  local left, right = vector.positions(count), vector.positions(count)
  C.xp_grouping_join(self.handle, left_count, JOINS[keep], left, right)
  return left, right, count
end

return grouping
