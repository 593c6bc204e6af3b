---Pairs the rows that stand for the same thing in each recording's table for an event.
local hist = require("xperf.core.hist")
local new_table = require("table.new")
local renames = require("xperf.diff.renames")
local rows = require("xperf.report.rows")
local PART = require("xperf.table.sheet").PART

local pairing = {}

local COMM_LENGTH = 15

---One recording's part in a comparison.
---@class xperf.DiffSide
---@field name string The recording's.
---@field family? xperf.Family Nothing if no event has samples there.
---@field aliases table<string, string> The baseline's names for renamed objects.
---@field parts integer[] By the comparison's table: which of the family's it takes, or 0.
---@field tallies {period: number, samples: number}[] By the comparison's table.

---@class xperf.Pair: { [integer]: table? } The row of each recording that has one.
---@field first integer The first that has.
---@field part integer The table that it is in.
---@field threshold number That table's; see `methods.threshold`.

---A name that survives a rebuild. It comes in two pieces, which spares making a string for each function.
---@param value any
---@param aliases table<string, string>
---@return string name
---@return string scope For code, its object.
local function name_of(value, aliases)
  if type(value) == "number" then return ("%.17g"):format(value), "" end
  local kind = getmetatable(value)
  if kind == "sym" then
    local name, object = value.name, aliases[value.dso.name] or value.dso.name
    -- Link-time optimisation numbers its local functions anew each time.
    if name:find(".llvm.", 1, true) then name = name:gsub("%.llvm%.%d+", "") end
    return name, value.inlined and object .. "\0" or object
  end
  if kind == "frame" then
    local name, scope = name_of(value.sym, aliases)
    return name .. "+" .. tostring(value.sym_offset or value.offset), scope
  end
  if kind == nil and type(value) == "table" and value.last then return name_of(value.last, aliases) end
  return kind == "dso" and (aliases[value.name] or value.name) or tostring(value), ""
end

---@param names string[]
---@return table<string, boolean>
local function source_paths(names)
  local paths = {}
  for _, name in ipairs(names) do paths[name:gsub(":%d+$", "")] = true end
  return paths
end

---@param side xperf.DiffSide
---@param index integer Of the key.
---@param baseline? string[] The names there.
---@return string[] names By the number of the key's value.
---@return string[] scopes
local function names_of(side, index, baseline)
  local grouping = side.family.grouping
  local key, numbering, aliases = grouping.keys[index], grouping.numbering, {}
  local count, glance_at = numbering:count(key), numbering:reader(key, true)
  local names, scopes = new_table(count, 0), new_table(count, 0)
  for number = 1, count do names[number], scopes[number] = name_of(glance_at(number), side.aliases) end
  if not baseline then return names, scopes end
  if key.from:find("^dso") then
    aliases = side.aliases
  elseif key.from == "comm" then
    for new, old in pairs(side.aliases) do aliases[new:sub(1, COMM_LENGTH)] = old:sub(1, COMM_LENGTH) end
    for _, name in ipairs(baseline) do aliases[name] = nil end
  elseif key.from:find("^srcline") then
    local moved = renames.of_sources(source_paths(baseline), source_paths(names))
    for _, name in ipairs(names) do
      local path, line = name:match("^(.*)(:%d+)$")
      aliases[name] = moved[path or name] and moved[path or name] .. (line or "")
    end
  end
  for number = 1, next(aliases) and #names or 0 do names[number] = aliases[names[number]] or names[number] end
  return names, scopes
end

---Dense ids for names in scopes.
---@class xperf.ScopedNames
---@field names string[] By id.
---@field scopes string[]
---@field id_of fun(name: string, scope: string): integer

---@param expected integer
---@return xperf.ScopedNames
local function scoped_names(expected)
  local names, scopes, by_scope, count = new_table(expected, 0), new_table(expected, 0), {}, 0
  local function id_of(name, scope)
    by_scope[scope] = by_scope[scope] or {}
    local ids = by_scope[scope]
    if not ids[name] then
      count = count + 1
      ids[name], names[count], scopes[count] = count, name, scope
    end
    return ids[name]
  end
  return { names = names, scopes = scopes, id_of = id_of }
end

---An origin can be an address, which a rebuild moves, so only namesakes get theirs.
---@param ids integer[] Changed in place.
---@param shared table<integer, boolean>
---@param known xperf.ScopedNames
---@param value_of fun(number: integer): any
local function add_origins(ids, shared, known, value_of)
  local uses = {}
  for number, id in ipairs(ids) do
    if shared[id] then
      local value = value_of(number)
      local kind = getmetatable(value)
      local symbol = kind == "sym" and value or kind == "frame" and value.sym
      local name = known.names[id] .. "\0" .. (symbol and symbol.origin or "")
      local bearer = known.id_of(name, known.scopes[id])
      uses[bearer] = (uses[bearer] or 0) + 1
      ids[number] = known.id_of(name .. "\0" .. uses[bearer], known.scopes[id])
    end
  end
end

---Numbers the names of one key's values, alike for all recordings. No recording has an id twice.
---@param sides xperf.DiffSide[]
---@param index integer Of the key.
---@return integer[][] ids By recording, then by the number of the key's value there.
---@return xperf.ScopedNames
local function key_ids(sides, index)
  local first = sides[1].family and sides[1].family.grouping
  local expected = first and first.numbering:count(first.keys[index]) or 0
  local known, ids, shared, last_file, baseline = scoped_names(expected), {}, {}, new_table(expected, 0), nil
  for file, side in ipairs(sides) do
    local names, scopes = {}, {}
    if side.family then names, scopes = names_of(side, index, baseline) end
    ids[file], baseline = new_table(#names, 0), baseline or names
    for number, name in ipairs(names) do
      local id = known.id_of(name, scopes[number])
      if last_file[id] == file then shared[id] = true end
      ids[file][number], last_file[id] = id, file
    end
  end
  for file, side in ipairs(next(shared) and sides or {}) do
    local grouping = side.family and side.family.grouping
    if grouping then add_origins(ids[file], shared, known, grouping.numbering:reader(grouping.keys[index])) end
  end
  return ids, known
end

---@class xperf.Pairing
---@field count integer
---@field parts integer[] The table of each pair.
---@field positions integer[][] By recording, then by pair: where its family has the row.
---@field names (fun(pair: integer): string)[] Together they tell all pairs apart.
---@field parents? integer[] In a hierarchy, the pair above each; 0 at the top.

---@param side xperf.DiffSide
---@param index integer Of the key.
---@param by_number integer[] The ids of its values.
---@return any ids For each row, from 0; the id is 0 above the key in a hierarchy.
local function ids_of_rows(side, index, by_number)
  local own, grouping = side.family.sheet, side.family.grouping
  local ids, groups, groupings = hist.numbers(own.count), own.columns[rows.GROUP], own.columns.grouping
  for position = 1, own.count do
    local level = groupings and groupings[position] or grouping
    ids[position - 1] = level.keys[index] and by_number[level:key_number(groups[position], index)] or 0
  end
  return ids
end

---@param side xperf.DiffSide
---@return any parts For each row, from 0, its table in the comparison; 0 if its event is left out.
local function parts_of_rows(side)
  local own, part_of = side.family.sheet, {}
  for part, own_part in ipairs(side.parts) do part_of[own_part] = part end
  local parts, own_parts = hist.numbers(own.count), own.columns[PART]
  for position = 1, own.count do parts[position - 1] = part_of[own_parts[position]] or 0 end
  return parts
end

---@param found xperf.Cells
---@param key_count integer
---@return integer[]
local function parents_of(found, key_count)
  local parents = {}
  for pair = 1, found:count() do
    local depth = 0
    for index = 1, key_count do
      found.keys[index - 1] = found:key(pair - 1, index - 1)
      depth = found.keys[index - 1] ~= 0 and index or depth
    end
    found.keys[depth - 1], found.keys[key_count] = 0, found:key(pair - 1, key_count)
    parents[pair] = depth > 1 and found:find() + 1 or 0
  end
  return parents
end

---@param sides xperf.DiffSide[]
---@param model xperf.Family
---@return xperf.Pairing
function pairing.of(sides, model)
  local key_count, ids, paired = #model.grouping.keys, {}, { positions = {}, names = {} }
  local found = hist.new(key_count + 1)
  for file in ipairs(sides) do ids[file], paired.positions[file] = {}, {} end
  for index = 1, key_count do
    local by_number, known = key_ids(sides, index)
    for file, side in ipairs(sides) do ids[file][index] = side.family and ids_of_rows(side, index, by_number[file]) end
    for _, texts in ipairs({ known.scopes, known.names }) do
      table.insert(paired.names, function(pair) return texts[found:key(pair - 1, index - 1)] or "" end)
    end
  end
  for file, side in ipairs(sides) do
    if side.family then
      local count, parts = side.family.sheet.count, parts_of_rows(side)
      ids[file][key_count + 1] = parts
      found:reserve(count)
      local pair_of = found:find_rows(ids[file], count, parts)
      paired.positions[file] = new_table(found:count(), 0)
      for position = 1, count do paired.positions[file][pair_of[position - 1]] = position end
    end
  end
  paired.count, paired.parts = found:count(), new_table(found:count(), 0)
  for pair = 1, paired.count do paired.parts[pair] = found:key(pair - 1, key_count) end
  paired.parents = model.sheet.columns.depth and parents_of(found, key_count)
  return paired
end

return pairing
