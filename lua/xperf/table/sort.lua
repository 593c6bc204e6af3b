---A stable merge sort. Unlike `table.sort`, the JIT compiles it together with its comparison.
local lists = require("xperf.lists")

---@generic T
---@param items T[]
---@param before fun(a: T, b: T): boolean
---@return T[] sorted This may be `items` or a new list, and `items` is in no useful order afterwards.
return function(items, before)
  local count, from, to, width = #items, items, lists.copy(items), 1
  while width < count do
    local left, right, middle, stop = 1, 1, 1, 1
    for at = 1, count do
      if at == stop then
        left, middle, stop = at, math.min(at + width, count + 1), math.min(at + 2 * width, count + 1)
        right = middle
      end
      if left < middle and (right >= stop or not before(from[right], from[left])) then
        to[at], left = from[left], left + 1
      else
        to[at], right = from[right], right + 1
      end
    end
    from, to, width = to, from, 2 * width
  end
  return from
end
