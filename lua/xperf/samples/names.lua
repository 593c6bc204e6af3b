---How functions, addresses and source files are written in tables and stacks.
local exact = require("xperf.core.exact")
local text = require("xperf.core.text")

local names = {}

---What a stack has for the outermost frames that it lacks.
names.CUT = "[cut]"

---@param object string
---@return string # What a stack has for the object's unnamed code.
function names.of_unnamed(object)
  return object:find("^%[") and object or "[" .. object .. "]"
end

---@param symbol xperf.Symbol
---@return boolean # It stands for all the unnamed code of its object that is in no known function.
function names.is_vague(symbol)
  return not symbol.known and symbol.start == nil
end

---@param symbol xperf.Symbol
---@return string
function names.of_symbol(symbol)
  return symbol.inlined and symbol.name .. " (inlined)" or symbol.name
end

---@param frame xperf.Frame
---@return string # Such as "parse+0x1c"; for unnamed code, its address.
function names.of_instruction(frame)
  if frame.sym_offset and frame.sym.known then return ("%s+0x%x"):format(frame.sym.name, frame.sym_offset) end
  return ("0x%016x"):format(exact.bits(frame.mapped_at or frame.offset))
end

---The label that tells a symbol from others of its name.
---@param symbol xperf.Symbol
---@return string
function names.in_full(symbol)
  local label = names.of_symbol(symbol)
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

---Finds the origins of some symbols in the order of their addresses. Of two that would have the same origin, the
---second to be asked gets its address instead, so the order must not be left to chance.
---@param symbols xperf.Symbol[]
function names.find_origins(symbols)
  local placed = {}
  for _, symbol in ipairs(symbols) do
    if symbol.start then placed[#placed + 1] = symbol end
  end
  table.sort(placed, function(a, b) return a.start < b.start end)
  for _, symbol in ipairs(placed) do local _ = symbol.origin end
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
---@param paths string[] Each may end in ":LINE".
---@return string[]
function names.short_paths(paths)
  local endings, owners = {}, {}
  for _, path in ipairs(paths) do
    local file = path:match("^(.*):%d+$") or path
    if not endings[file] then
      endings[file] = names.endings(file)
      for _, ending in ipairs(endings[file]) do owners[ending] = (owners[ending] or 0) + 1 end
    end
  end
  local short_files = {}
  for file, own in pairs(endings) do
    local shortest = 1
    while own[shortest + 1] and owners[own[shortest]] > 1 do shortest = shortest + 1 end
    short_files[file] = own[shortest]
  end
  local labels = {}
  for i, path in ipairs(paths) do
    local file = path:match("^(.*):%d+$") or path
    labels[i] = short_files[file] .. path:sub(#file + 1)
  end
  return labels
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
