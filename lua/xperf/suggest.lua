---Messages for mistyped names.
local suggest = {}

local MOST_LISTED, MOST_EDITS = 12, 6

local rows = { {}, {}, {} }

---Edits needed to turn one word into the other; swapping neighbours is one.
---@param a string
---@param b string
---@param limit integer
---@return integer # At least `limit` if it is not below that; most names are ruled out by their first letters.
local function distance(a, b, limit)
  if math.abs(#a - #b) >= limit then return limit end
  local before, above, row = rows[1], rows[2], rows[3]
  for j = 0, #b do above[j] = j end
  for i = 1, #a do
    local letter, earlier, other_earlier, least = a:byte(i), i > 1 and a:byte(i - 1), nil, i
    row[0] = i
    for j = 1, #b do
      local other = b:byte(j)
      local edits = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + (letter == other and 0 or 1))
      if letter == other_earlier and earlier == other then edits = math.min(edits, before[j - 2] + 1) end
      row[j], least, other_earlier = edits, math.min(least, edits), other
    end
    if least >= limit then return limit end
    before, above, row = above, row, before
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
  local best, best_distance = nil, math.min(math.floor(#word / 3) + 1, MOST_EDITS) + 1
  for _, name in ipairs(sorted_names(known)) do
    local lower = name:lower()
    local edits = distance(word, lower, best_distance)
    if #word > 2 and lower:find(word, 1, true) == 1 then edits = math.min(edits, 2) end
    if edits < best_distance and edits < #word then best, best_distance = name, edits end
  end
  return best
end

---"unknown key 'fromula'; did you mean 'formula'?"
---@param what string
---@param word any
---@param known table A list of names, or a table keyed by them.
---@param cure? string For when no name is close, and there are too many to list.
---@return string
function suggest.unknown(what, word, known, cure)
  local message = ("unknown %s '%s'"):format(what, word)
  local nearest, names = suggest.nearest(tostring(word), known), sorted_names(known)
  if nearest then return ("%s; did you mean '%s'?"):format(message, nearest) end
  if #names == 0 or #names > MOST_LISTED then return cure and message .. "; " .. cure or message end
  return ("%s; choose from %s"):format(message, table.concat(names, ", "))
end

return suggest
