---Sorts rows in the engine, by one vector after another.
local engine = require("xperf.core.reading")
local ffi = require("ffi")
local vector = require("xperf.core.vector")
local C = engine.C

---One of `vector` and `value_at` is set.
---@class xperf.SortStep
---@field vector? xperf.Vector
---@field value_at? fun(position: integer): any It is asked only about the rows that are still tied.
---@field descending? boolean

---@param ordering any
---@param count integer
---@param value_at fun(position: integer): any
---@return xperf.Vector
local function values_of_ties(ordering, count, value_at)
  local tied, places, values = vector.positions(count), vector.positions(count), {}
  local tied_count = C.xp_ordering_ties(ordering, tied)
  for place = 1, tied_count do
    local position = tied[place - 1]
    places[position - 1], values[place] = place, value_at(position)
  end
  return vector.of_values(values, tied_count):pick(places, count)
end

---Numbers come before text, and missing values last in either direction. Rows that tie keep their order.
---@param count integer
---@param steps xperf.SortStep[]
---@param wanted integer How many of the first rows; at most `count`.
---@return any positions As from `vector.positions`.
return function(count, steps, wanted)
  local ordering, current = ffi.gc(C.xp_ordering_new(count, wanted), C.xp_ordering_free), {}
  for _, step in ipairs(count > 1 and steps or {}) do
    current.values = step.vector or values_of_ties(ordering, count, step.value_at) -- alive while the engine reads it
    if not C.xp_ordering_refine(ordering, current.values:handle(true), step.descending or false) then break end
  end
  local positions = vector.positions(wanted)
  C.xp_ordering_rows(ordering, positions)
  C.xp_ordering_free(ffi.gc(ordering, nil))
  return positions
end
