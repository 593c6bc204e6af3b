---Pairs the rows that stand for the same thing in each recording's table.
local renames = require("xperf.diff.renames")
local rows = require("xperf.report.rows")

local pairing = {}

local COMM_LENGTH = 15

---One recording's part in a comparison.
---@class xperf.DiffSide
---@field name string The recording's.
---@field table? xperf.ReportTable Nothing if the event has no samples there.
---@field aliases table<string, string> The baseline's names for renamed objects.
---@field period number
---@field samples number

---@class xperf.Pair: { [integer]: table? } The row of each recording that has one.
---@field first integer The first that has.
---@field id string
---@field parent string In a hierarchy, the `id` of the pair above; else "".

---A name that survives a rebuild. Link-time optimisation numbers its local functions anew each time.
---@param symbol xperf.Symbol
---@param aliases table<string, string>
---@return string
local function symbol_name(symbol, aliases)
  local name, object = symbol.name, symbol.dso.name
  if name:find(".llvm.", 1, true) then name = name:gsub("%.llvm%.%d+", "") end
  return (aliases[object] or object) .. (symbol.inlined and "\1" or "\2") .. name
end

---@param value any
---@param aliases table<string, string>
---@return string
local function name_of(value, aliases)
  if type(value) == "number" then return ("%.17g"):format(value) end
  local kind = getmetatable(value)
  if kind == "sym" then return symbol_name(value, aliases) end
  if kind == "frame" then return name_of(value.sym, aliases) .. "+" .. tostring(value.sym_offset or value.offset) end
  if kind == "dso" then return aliases[value.name] or value.name end
  if kind == nil and type(value) == "table" and value.last then return name_of(value.last, aliases) end
  return tostring(value)
end

---@param values any[]
---@return table<string, boolean>
local function source_paths(values)
  local paths = {}
  for _, value in ipairs(values) do paths[tostring(value):gsub(":%d+$", "")] = true end
  return paths
end

---@param key xperf.Key
---@param values any[]
---@param side xperf.DiffSide
---@param baseline any[] The key's values there.
---@return string[]
local function names_of(key, values, side, baseline)
  local names, aliases, moved = {}, {}, nil
  if key.from:find("^dso") then
    aliases = side.aliases
  elseif key.from == "comm" then
    for new, old in pairs(side.aliases) do aliases[new:sub(1, COMM_LENGTH)] = old:sub(1, COMM_LENGTH) end
    for _, value in ipairs(baseline) do aliases[value] = nil end
  elseif key.from:find("^srcline") then
    moved = renames.of_sources(source_paths(baseline), source_paths(values))
  end
  for number, value in ipairs(values) do
    local name = aliases[value] or name_of(value, side.aliases)
    local path = moved and name:gsub(":%d+$", "")
    names[number] = moved and moved[path] and moved[path] .. name:sub(#path + 1) or name
  end
  return names
end

---@param sides xperf.DiffSide[]
---@param index integer Of the key.
---@return string[][] names By recording, then by the number of the key's value. No recording has one twice.
local function key_names(sides, index)
  local names, values, shared = {}, {}, {}
  for file, side in ipairs(sides) do
    local grouping, seen = side.table and side.table.grouping, {}
    values[file] = grouping and grouping.numbering:values(grouping.keys[index]) or {}
    names[file] = grouping and names_of(grouping.keys[index], values[file], side, values[1]) or {}
    for _, name in ipairs(names[file]) do shared[name], seen[name] = shared[name] or seen[name], true end
  end
  -- An origin can be an address, which a rebuild moves, so only namesakes get theirs.
  for file in ipairs(next(shared) and sides or {}) do
    local uses = {}
    for number, name in ipairs(names[file]) do
      if shared[name] then
        local value = values[file][number]
        local kind = getmetatable(value)
        local symbol = kind == "sym" and value or kind == "frame" and value.sym
        name = name .. "\3" .. (symbol and symbol.origin or "")
        uses[name] = (uses[name] or 0) + 1
        names[file][number] = name .. "\3" .. uses[name]
      end
    end
  end
  return names
end

---@param sides xperf.DiffSide[]
---@param key_count integer
---@return xperf.Pair[]
function pairing.of(sides, key_count)
  local names, list, by_id = {}, {}, {}
  for index = 1, key_count do names[index] = key_names(sides, index) end
  for file, side in ipairs(sides) do
    for _, row in ipairs(side.table and side.table.rows or {}) do
      local grouping, id, parent = row.grouping or side.table.grouping, "", ""
      for index = 1, row.depth or key_count do
        parent, id = id, id .. "\0" .. names[index][file][grouping:key_number(row[rows.GROUP], index)]
      end
      if not by_id[id] then
        by_id[id] = { first = file, id = id, parent = row.depth and parent or "" }
        list[#list + 1] = by_id[id]
      end
      by_id[id][file] = row
    end
  end
  return list
end

return pairing
