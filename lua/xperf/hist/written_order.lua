---A Lua table forgets the order of its names, but the source that wrote it still has that order.
local system = require("xperf.core.system")

local MOST_CALLERS = 12

---The names of a table constructor, without those of tables inside it.
---@param constructor string
---@return string[]
local function names_in(constructor)
  local names = {}
  local outermost = constructor:sub(2, -2):gsub("%b{}", ""):gsub("%b()", "")
  for name in ("," .. outermost):gmatch("[,;]%s*%[?[\"']?([^%s,;=\"']+)[\"']?%]?%s*=") do names[#names + 1] = name end
  return names
end

---@param names string[]
---@param map table
---@return boolean
local function are_keys_of(names, map)
  local count = 0
  for _ in pairs(map) do count = count + 1 end
  for _, name in ipairs(names) do
    if map[name] == nil then return false end
  end
  return count == #names
end

---The order that every constructor with these names has, or else that of the first from `line` on.
---@param text string
---@param map table
---@param line? integer
---@return string[]?
local function order_in(text, map, line)
  local code, agreed, nearest = text:gsub("%-%-[^\n]*", ""), nil, nil
  for position in code:gmatch("(){") do
    local at = position --[[@as integer]]
    local names = names_in(code:match("^%b{}", at) or "{}")
    if are_keys_of(names, map) then
      agreed = (agreed == nil or agreed and table.concat(agreed, " ") == table.concat(names, " ")) and names
      if line and not nearest and select(2, code:sub(1, at):gsub("\n", "")) + 1 >= line then nearest = names end
    end
  end
  return agreed or nearest
end

---@param map table
---@param level integer Of the function that passed it, as for `error`.
---@return string[]? names Nothing if no caller's source shows the table.
return function(map, level)
  -- A tail call leaves no frame, so the table may have been written further up.
  for caller = level + 1, level + MOST_CALLERS do
    local frame = debug.getinfo(caller, "Sl")
    if not frame then return nil end
    local text = frame.source:sub(1, 1) == "@" and system.read_file(frame.source:sub(2)) or frame.source
    local names = order_in(text, map, caller == level + 1 and frame.currentline or nil)
    if names then return names end
  end
end
