---Messages for mistyped names.
local suggest = {}

local MOST_LISTED = 12

---Edits needed to turn one word into the other; swapping neighbours is one.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local before, above = {}, {}
  for j = 0, #b do above[j] = j end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      local cost = a:byte(i) == b:byte(j) and 0 or 1
      row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + cost)
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        row[j] = math.min(row[j], before[j - 2] + 1)
      end
    end
    before, above = above, row
  end
  return above[#b]
end

---@param known table A list of names, or a table keyed by them.
---@return string[]
local function sorted_names(known)
  local names = {}
  for key, value in pairs(known) do
    names[#names + 1] = tostring(type(key) == "number" and value or key)
  end
  table.sort(names)
  return names
end

---@param word string
---@param known table A list of names, or a table keyed by them.
---@return string? nearest Nothing if no name is close.
function suggest.nearest(word, known)
  word = word:lower()
  local best, best_distance = nil, math.floor(#word / 3) + 2
  for _, name in ipairs(sorted_names(known)) do
    local lower = name:lower()
    local edits = math.abs(#name - #word) < best_distance and distance(word, lower) or math.huge
    if #word > 2 and lower:find(word, 1, true) == 1 then edits = math.min(edits, 2) end
    if edits < best_distance and edits < #word then best, best_distance = name, edits end
  end
  return best
end

---"unknown key 'fromula'; did you mean 'formula'?"
---@param what string
---@param word any
---@param known table A list of names, or a table keyed by them.
---@return string
function suggest.unknown(what, word, known)
  local message = ("unknown %s '%s'"):format(what, word)
  local nearest, names = suggest.nearest(tostring(word), known), sorted_names(known)
  if nearest then return ("%s; did you mean '%s'?"):format(message, nearest) end
  if #names == 0 or #names > MOST_LISTED then return message end
  return ("%s; choose from %s"):format(message, table.concat(names, ", "))
end

return suggest
