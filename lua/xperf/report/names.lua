---How symbols and source files are written in reports.
local exact = require("xperf.core.exact")
local lists = require("xperf.lists")
local text = require("xperf.core.text")

local names = {}

---@param code xperf.Symbol|xperf.Frame A frame stands for unnamed code, by its address.
---@return string
function names.of_code(code)
  if getmetatable(code) == "frame" then return names.padded_address(code.offset) end
  return code.inlined and code.name .. " (inlined)" or code.name
end

---What a stack has for the outermost frames that it lacks.
names.CUT = "[cut]"

---@param object string
---@return string # What a stack has for the object's unnamed code.
function names.of_unnamed(object)
  return object:find("^%[") and object or "[" .. object .. "]"
end

---@param address number|xperf.Exact
---@return string
function names.address(address)
  return ("0x%x"):format(exact.bits(address))
end

---@param address number|xperf.Exact
---@return string
function names.padded_address(address)
  return ("0x%016x"):format(exact.bits(address))
end

---@param code xperf.Symbol|xperf.Frame
---@return string "[k] " or "[.] ".
function names.mode_mark(code)
  local high = getmetatable(code) == "frame" and type(code.offset) ~= "number"
  return (code.dso.in_kernel or high) and "[k] " or "[.] "
end

---What orders code whose labels are equal.
---@param code xperf.Symbol|xperf.Frame
---@return string
function names.whereabouts(code)
  return code.dso.path .. "\0" .. tostring(code.start or code.mapped_at or code.offset)
end

---The label that tells a symbol from others of its name.
---@param symbol xperf.Symbol
---@return string
function names.in_full(symbol)
  local label = names.of_code(symbol)
  return symbol.origin and ("%s (%s)"):format(label, symbol.origin) or label
end

---The names that some of these texts may be the full labels of.
---@param texts string[] Labels or patterns; "!" may come first.
---@return table<string, boolean>? # Nothing if there are none.
function names.qualified_in(texts)
  local found = {}
  for _, label in ipairs(texts) do
    for at in label:gmatch("() %(") do found[label:sub(1, at - 1):match("^!?(.*)")] = true end
  end
  return next(found) and found
end

---Of two symbols with one origin, the second to be asked gets its address; the order must not be left to chance.
---@param symbols xperf.Symbol[]
local function ask_origins(symbols)
  local in_turn = {}
  for i, symbol in ipairs(symbols) do in_turn[i] = { symbol = symbol, start = symbol.start } end
  for _, entry in ipairs(require("xperf.table.order").rows(in_turn, { { name = "start" } })) do
    local _ = entry.symbol.origin
  end
end

---Gives the symbols of some names the origins that an unfiltered report shows.
---@param session xperf.Session
---@param wanted table<string, boolean>
function names.settle_origins(session, wanted)
  local symbols, seen = {}, {}
  for location = 1, session:location_count() do
    local id = session:symbol_id(location)
    if not seen[id] and wanted[session.glance_at(id).name] then symbols[#symbols + 1] = session.symbols[id] end
    seen[id] = true
  end
  ask_origins(symbols)
end

---Adds its origin to each symbol that shares a name with another in the same object.
---@param labels string[] Changed in place.
---@param code_at fun(position: integer): xperf.Symbol|xperf.Frame
---@param summed? boolean They are from several recordings, where objects of one name count as one.
function names.tell_symbols_apart(labels, code_at, summed)
  local namesakes, clashing = {}, {}
  for i in pairs(lists.repeats(labels)) do
    if labels[i] ~= "[unknown]" then -- each object has one, and it has no origin
      local object = summed and code_at(i).dso.name or code_at(i).dso
      local seen = namesakes[object] or {}
      if seen[labels[i]] then clashing[seen[labels[i]]], clashing[i] = true, true end
      namesakes[object], seen[labels[i]] = seen, i
    end
  end
  if not next(clashing) then return end
  local symbols = {}
  for i in pairs(clashing) do symbols[#symbols + 1] = code_at(i) end
  ask_origins(symbols)
  for i in pairs(clashing) do labels[i] = names.in_full(code_at(i) --[[@as xperf.Symbol]]) end
end

---@param path string
---@return string[] endings Its last part, its last two and so on, then all of it.
function names.endings(path)
  local endings, rest = { path }, path:match("/(.+)")
  while rest do
    table.insert(endings, 1, rest)
    rest = rest:match("/(.+)")
  end
  return endings
end

---Cuts each path down to its shortest ending that no other file has.
---@param labels string[] Changed in place.
---@param path_at fun(position: integer): string It may end in ":LINE".
function names.shorten_paths(labels, path_at)
  local paths, endings, owners, short = {}, {}, {}, {}
  for i = 1, #labels do paths[i] = path_at(i) end
  for _, path in ipairs(paths) do
    local file = path:match("^(.*):%d+$") or path
    if not endings[file] then
      endings[file] = names.endings(file)
      for _, ending in ipairs(endings[file]) do owners[ending] = (owners[ending] or 0) + 1 end
    end
  end
  for file, own in pairs(endings) do
    local shortest = 1
    while own[shortest + 1] and owners[own[shortest]] > 1 do shortest = shortest + 1 end
    short[file] = own[shortest]
  end
  for i, path in ipairs(paths) do
    local file = path:match("^(.*):%d+$") or path
    labels[i] = short[file] .. path:sub(#file + 1)
  end
end

---Fits a C++ or Rust name into `width` columns: first by dropping template arguments and parameters, then
---outer namespaces.
---@param name string
---@param width integer
---@return string
function names.shorten(name, width)
  local mark, rest = name:match("^(%[.%] )(.*)")
  mark, name = mark or "", rest or name
  local function fits() return #mark + text.width(name) <= width end
  -- A Rust name that starts with <Type as Trait> keeps what is inside.
  if not fits() then name = name:sub(1, 1) .. name:sub(2):gsub("%b<>", "<…>") end
  if not fits() then
    name = name:gsub("%b()", function(inside) return #inside > 12 and "(…)" or nil end)
  end
  local inner = name:match("^.-::(.+)")
  while inner and not fits() do name, inner = "…::" .. inner, inner:match("^.-::(.+)") end
  return mark .. name
end

return names
