---Puts rows in order by their columns.
local sort = require("xperf.table.sort")

---@class xperf.Ordering
---@field name string A column.
---@field descending? boolean

local order = {}

---@param word string "period", or "-period" for the largest first.
---@return xperf.Ordering
function order.parse(word)
  return { name = word:match("^[+-]?(.*)"), descending = word:sub(1, 1) == "-" }
end

---Numbers come before text.
---@param a any
---@param b any
---@return boolean
local function less(a, b)
  local kind, other = type(a), type(b)
  if kind == other and (kind == "number" or kind == "string") then return a < b end
  local first = kind == "number" or kind == "cdata"
  local second = other == "number" or other == "cdata"
  if first and second then return a < b end
  if first ~= second then return first end
  return tostring(a) < tostring(b)
end

---Rows that lack a value come last, whichever the direction.
---@param rows table[]
---@param orderings xperf.Ordering[]
---@return table[]
function order.rows(rows, orderings)
  local lines = { "local less = ... return function(left, right) local a, b" }
  for i, ordering in ipairs(orderings) do
    lines[i + 1] = ("a, b = left[%q], right[%q] if a ~= b then "):format(ordering.name, ordering.name)
      .. ("if a == nil or b == nil then return b == nil end return less(%s) end"):format(
        ordering.descending and "b, a" or "a, b")
  end
  local source = table.concat(lines, "\n") .. "\nreturn false end"
  return sort(rows, assert(load(source, "=row order", "t", {}))(less))
end

return order
