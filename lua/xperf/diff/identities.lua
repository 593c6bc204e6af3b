---Decides which values of a key are the same thing in different recordings.
local maps = require("xperf.maps")
local new_table = require("table.new")
local renames = require("xperf.diff.renames")

local COMM_LENGTH = 15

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
  local names, scopes, count = new_table(expected, 0), new_table(expected, 0), 0
  -- Most names are in one scope only, so one table that need not grow holds the first of each.
  local firsts, by_scope = new_table(0, expected), maps.memo(function() return {} end)
  local function id_of(name, scope)
    local ids = (not firsts[name] or scopes[firsts[name]] == scope) and firsts or by_scope[scope]
    if not ids[name] then
      count = count + 1
      ids[name], names[count], scopes[count] = count, name, scope
    end
    return ids[name]
  end
  return { names = names, scopes = scopes, id_of = id_of }
end

---@class xperf.Namesake
---@field number integer
---@field symbol? xperf.Symbol
---@field whereabouts string

---@param side xperf.DiffSide
---@param index integer Of the key.
---@param ids integer[]
---@param shared table<integer, boolean>
---@return xperf.Namesake[] # In an order that does not depend on how the work was shared.
local function namesakes_of(side, index, ids, shared)
  if not side.family then return {} end
  local key, namesakes = side.family.grouping.keys[index], {}
  local value_of = side.family.grouping.numbering:reader(key)
  for number, id in ipairs(ids) do
    if shared[id] then
      local value = value_of(number)
      local kind = getmetatable(value)
      namesakes[#namesakes + 1] = {
        number = number, symbol = kind == "sym" and value or kind == "frame" and value.sym or nil,
        whereabouts = (key.tiebreak or tostring)(value),
      }
    end
  end
  return require("xperf.table.order").rows(namesakes, { { name = "whereabouts" } })
end

---Tells namesakes apart by their origins, then by their objects' paths where every recording has those, then by their
---order. A rebuild can move both an origin and a path, so other names do without.
---@param namesakes xperf.Namesake[][] By recording.
---@param ids integer[][] Changed in place.
---@param known xperf.ScopedNames
local function tell_apart(namesakes, ids, known)
  local files_with = {}
  for file, own in ipairs(namesakes) do
    for _, namesake in ipairs(own) do
      local path = namesake.symbol and namesake.symbol.dso.path
      if path and (files_with[path] or 0) == file - 1 then files_with[path] = file end
    end
  end
  for file, own in ipairs(namesakes) do
    local uses = {}
    for _, namesake in ipairs(own) do
      local id, symbol = ids[file][namesake.number], namesake.symbol
      local path = symbol and files_with[symbol.dso.path] == #namesakes and symbol.dso.path or ""
      local name = known.names[id] .. "\0" .. (symbol and symbol.origin or "") .. "\0" .. path
      local bearer = known.id_of(name, known.scopes[id])
      uses[bearer] = (uses[bearer] or 0) + 1
      ids[file][namesake.number] = known.id_of(name .. "\0" .. uses[bearer], known.scopes[id])
    end
  end
end

---Numbers the names of one key's values, alike for all recordings. No recording has an id twice.
---@param sides xperf.DiffSide[]
---@param index integer Of the key.
---@return integer[][] ids By recording, then by the number of the key's value there.
---@return xperf.ScopedNames
return function(sides, index)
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
  local namesakes = {}
  for file, side in ipairs(next(shared) and sides or {}) do
    namesakes[file] = namesakes_of(side, index, ids[file], shared)
  end
  tell_apart(namesakes, ids, known)
  return ids, known
end
