---Sorts rows in the engine, by columns of Lua values.
local engine = require("xperf.core.engine")
local exact = require("xperf.core.exact")
local ffi = require("ffi")
local new_table = require("table.new")
local C = engine.C

---@param ranking any
---@param column any[]
---@return string[] texts What the engine points into, besides the column.
local function set_values(ranking, column)
  local texts, values, is_tied = {}, ranking.values, ranking.is_tied
  for row = 0, ranking.count - 1 do
    if is_tied[row] then
      local value, slot = column[row + 1], values[row]
      if value == nil or value ~= value then
        slot.kind, slot.excess, slot.number = C.XP_RANK_LAST, 0, 0
      elseif type(value) == "number" then
        slot.kind, slot.excess, slot.number = C.XP_RANK_BY_NUMBER, 0, value
      elseif exact.is(value) then
        slot.kind, slot.excess, slot.number = C.XP_RANK_BY_NUMBER, exact.excess(value), value.number
      else
        if type(value) ~= "string" then
          value = tostring(value)
          texts[#texts + 1] = value
        end
        slot.kind, slot.size, slot.text = C.XP_RANK_BY_TEXT, #value, value
      end
    end
  end
  return texts
end

---Numbers come before text, and missing values last in either direction. Rows that tie keep their order.
---@param count integer
---@param orderings {descending: boolean?}[]
---@param column_of fun(ordering: any, is_tied: any): any[] Only the rows that are still tied matter, by position - 1.
---@return integer[] positions From 1.
return function(count, orderings, column_of)
  local ranking = ffi.gc(C.xp_ranking_new(count), C.xp_ranking_free) --[[@as any]]
  local positions, held = new_table(count, 0), {}
  for _, ordering in ipairs(count > 1 and orderings or {}) do
    held.column = column_of(ordering, ranking.is_tied)
    held.texts = set_values(ranking, held.column)
    if not C.xp_ranking_refine(ranking, ordering.descending or false) then break end
  end
  for i = 1, count do positions[i] = ranking.order[i - 1].row + 1 end
  C.xp_ranking_free(ffi.gc(ranking, nil))
  return positions
end
