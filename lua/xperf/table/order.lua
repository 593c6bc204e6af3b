---Puts rows in order by their columns.
local new_table = require("table.new")
local rank = require("xperf.core.ranking")

---@class xperf.Ordering
---@field name? string|integer A column.
---@field values? any[] Instead, in a sheet: one for each row.
---@field of? fun(row: table): any Or this, which is computed only for the rows that are still tied.
---@field descending? boolean

local order = {}

---@param word string "period", or "-period" for the largest first.
---@return xperf.Ordering
function order.parse(word)
  return { name = word:match("^[+-]?(.*)"), descending = word:sub(1, 1) == "-" }
end

---Rows that lack a value come last, whichever the direction.
---@param rows table[]
---@param orderings xperf.Ordering[]
---@return table[]
function order.rows(rows, orderings)
  local positions = rank(#rows, orderings, function(ordering)
    local column, name = new_table(#rows, 0), ordering.name
    for i = 1, #rows do column[i] = rows[i][name] end
    return column
  end)
  local sorted = new_table(#rows, 0)
  for i = 1, #rows do sorted[i] = rows[positions[i]] end
  return sorted
end

---Puts each row under its parent. Siblings keep their order, and rows whose parent is absent are left out.
---@param parents (integer|false)[] The position of each row's; at the top, minus the number of its table.
---@param tables integer How many there are.
---@param limit? integer Of each list of siblings.
---@return integer[] positions
function order.nested(parents, tables, limit)
  local first_under, next_of, positions, count = {}, new_table(#parents, 0), new_table(#parents, 0), 0
  for position = #parents, 1, -1 do
    local parent = parents[position]
    if parent then first_under[parent], next_of[position] = position, first_under[parent] end
  end
  local function descend(position)
    local left = limit or math.huge
    while position and left > 0 do
      count, left, positions[count + 1] = count + 1, left - 1, position
      if first_under[position] then descend(first_under[position]) end
      position = next_of[position]
    end
  end
  for number = 1, tables do descend(first_under[-number]) end
  return positions
end

return order
