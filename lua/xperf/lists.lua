---What Lua's table library lacks for lists.
local lists = {}

---Adds the items of `more` at the end of `list`.
---@generic T: table
---@param list T
---@param more? any[]
---@return T list
function lists.append(list, more)
  if more then table.move(more, 1, #more, #list + 1, list) end
  return list
end

---@param list? any[]
---@return any[]
function lists.copy(list)
  return lists.append({}, list)
end

---@param text string
---@param word? string The pattern of one word; by default, what spaces separate.
---@return string[]
function lists.words(text, word)
  local words = {}
  for found in text:gmatch(word or "%S+") do words[#words + 1] = found end
  return words
end

---@param list? any[]
---@return table<any, true>
function lists.set(list)
  local set = {}
  for _, item in ipairs(list or {}) do set[item] = true end
  return set
end

---@param count integer
---@return integer[] numbers From 1 to `count`.
function lists.range(count)
  local numbers = require("table.new")(count, 0)
  for number = 1, count do numbers[number] = number end
  return numbers
end

---@param list any[]
---@return any[] # The first of each item, in order.
function lists.unique(list)
  local kept, seen = {}, {}
  for _, item in ipairs(list) do
    if not seen[item] then kept[#kept + 1], seen[item] = item, true end
  end
  return kept
end

return lists
