---`--dsos`, `--symbols`, `--symbol-filter` and `-U`, as conditions of a section.
local input = require("xperf.samples.input")
local lists = require("xperf.lists")
local names = require("xperf.report.names")
local sources = require("xperf.report.sources")

---How well a key's column shows what a filter looks at.
---@param key xperf.Key
---@param from "dso"|"sym"
---@return integer
local function closeness(key, from)
  return key.from == from and 3 or (from == "dso" or sources[key.from].view ~= "dso") and 2 or 1
end

---A filter looks at the ends of a branch that the rows show, so that it keeps or drops whole rows.
---@param bound xperf.Section
---@param from "dso"|"sym"
---@return xperf.Key[]? # Nothing unless the rows are of branches.
local function keys_of_ends(bound, from)
  if bound.rows ~= "branches" then return nil end
  local closest, keys = { _from = 0, _to = 0 }, {}
  for _, key in ipairs(bound.keys) do
    local side = sources[key.from].branch_end
    if side then closest[side] = math.max(closest[side], closeness(key, from)) end
  end
  for side, other in pairs({ _from = "_to", _to = "_from" }) do
    keys[#keys + 1] = closest[side] >= closest[other] and { name = from, title = from, from = from .. side } or nil
  end
  return keys
end

---@param bound xperf.Section It gains the conditions.
---@param options table<string, any>
return function(bound, options)
  local function add(from, ends, accepts, origins_of)
    table.insert(bound.conditions,
      { key = { name = from, title = from, from = from }, ends = ends, accepts = accepts, origins_of = origins_of })
  end
  if options.dsos then
    local wanted = lists.set(input.names(options.dsos))
    add("dso", keys_of_ends(bound, "dso"), function(dso) return wanted[dso.name] or wanted[dso.path] or false end)
  end
  local ends = keys_of_ends(bound, "sym")
  if options.symbols then
    local listed = input.names(options.symbols) --[[@as string[] ]]
    local wanted, qualified = lists.set(listed), names.qualified_in(listed)
    add("sym", ends, function(sym)
      return wanted[sym.name] or qualified and qualified[sym.name] and wanted[names.in_full(sym)] or false
    end, qualified)
  end
  if options.symbol_filter then
    add("sym", ends, function(sym) return sym.known and sym.name:find(options.symbol_filter, 1, true) ~= nil end)
  end
  for i = 1, options.hide_unresolved and (ends and #ends or 1) or 0 do
    add("sym", ends and { ends[i] }, function(sym) return sym.known end)
  end
end
