---Which samples count: the filters of every command that reads samples, of layouts, and of the Lua API.
---
---Those on tasks, CPUs and times are facts of each sample, and the engine applies them as it reads. The others become
---conditions on the values of keys, which are tested once for each distinct subject.
local input = require("xperf.samples.input")
local keys = require("xperf.query.key")
local lists = require("xperf.lists")
local names = require("xperf.samples.names")
local system = require("xperf.core.system")

local filters = {}

local TEXT, SWITCH = { type = "string" }, { type = "boolean" }
local NAMES, NUMBERS = { type = "list", of = TEXT }, { type = "list", of = { type = "integer" } }

---The flags that filter samples and find their symbols, as the Lua API takes them.
---@type table<string, xperf.Schema>
filters.schema_fields = {
  comms = NAMES, dsos = NAMES, symbols = NAMES, pid = NUMBERS, tid = NUMBERS, cpu = TEXT, time = TEXT,
  symbol_filter = TEXT, hide_unresolved = SWITCH,
  symfs = TEXT, kallsyms = TEXT, vmlinux = TEXT, force = SWITCH, demangle = SWITCH, max_stack = { type = "integer" },
}

---@type xperf.Schema
filters.where_schema = { type = "map", of = NAMES, about = "Keeps the samples whose keys match these globs; ! negates" }

---@class xperf.Condition
---@field key xperf.Key
---@field accepts fun(value: any): boolean
---@field ends? xperf.Key[] In rows of branches these stand for `key`, and it is enough that one is accepted.
---@field origins_of? table<string, boolean> The names of the symbols whose origins it looks at.

---@param patterns string[]
---@return fun(spellings: string[]): boolean # Given the ways to write one value.
local function glob_matcher(patterns)
  return function(spellings)
    local wanted, any_positive = false, false
    for _, pattern in ipairs(patterns) do
      local glob, matches = pattern:match("^!(.+)") or pattern, false
      for _, text in ipairs(spellings) do matches = matches or glob == text or system.glob_matches(glob, text) end
      if glob ~= pattern and matches then return false end
      wanted, any_positive = wanted or matches, any_positive or glob == pattern
    end
    return wanted or not any_positive
  end
end

---Patterns match a value's label, also with what a table adds to tell it from another.
---@param key xperf.Key
---@param patterns string[] Globs; one that starts with "!" refuses.
---@return xperf.Condition
function filters.where(key, patterns)
  local matches, own = glob_matcher(patterns), key.type
  local hints = { qualified = names.qualified_in(patterns), folders = table.concat(patterns):find("/", 1, true) }
  return { key = key, origins_of = key.source.symbols and hints.qualified or nil, accepts = function(value)
    return matches({ tostring(own.label(value)), unpack(own.spellings and own.spellings(value, hints) or {}) })
  end }
end

---How well a key's column shows what a filter looks at.
---@param key xperf.Key
---@param from "dso"|"sym"
---@return integer
local function closeness(key, from)
  local source = key.source
  if source.of_callers and (source.filter == "dsos") == (from == "dso") and source.filter then return 3 end
  return (from == "dso" or source.depends_on ~= "dso") and 2 or 1
end

---A filter looks at the ends of a branch that the rows show, so that it keeps or drops whole rows.
---@param section xperf.Section
---@param from "dso"|"sym"
---@return xperf.Key[]? # Nothing unless the rows are of branches.
local function keys_of_ends(section, from)
  if section.rows ~= "branches" then return nil end
  local closest, ends = { _from = 0, _to = 0 }, {}
  for _, key in ipairs(section.keys) do
    local side = key.source.branch_end
    if side then closest[side] = math.max(closest[side], closeness(key, from)) end
  end
  for side, other in pairs({ _from = "_to", _to = "_from" }) do
    if closest[side] >= closest[other] then ends[#ends + 1] = keys.of_source(from .. side) end
  end
  return ends
end

---The conditions that the flags on code and on modes ask for.
---@param section xperf.Section|{rows: "samples"}
---@param options table<string, any>
---@return xperf.Condition[]
function filters.of_options(section, options)
  local conditions = {}
  local function add(from, ends, accepts, origins_of)
    table.insert(conditions, { key = keys.of_source(from), ends = ends, accepts = accepts, origins_of = origins_of })
  end
  if options.dsos then
    local wanted = lists.set(input.names(options.dsos))
    add("dso", keys_of_ends(section, "dso"), function(dso) return wanted[dso.name] or wanted[dso.path] or false end)
  end
  local ends = keys_of_ends(section, "sym")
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
  local hidden_mode = options.hide_kernel_symbols and "kernel" or options.hide_user_symbols and "user"
  if hidden_mode then add("mode", nil, function(mode) return mode ~= hidden_mode end) end
  if hidden_mode and section.children then -- nor do the callers on the other side get rows
    add("dso", nil, function(dso) return dso.in_kernel ~= (hidden_mode == "kernel") end)
  end
  return conditions
end

---Gives the symbols of some names the origins that an unfiltered table shows.
---@param session xperf.Session
---@param wanted table<string, boolean>
local function settle_origins(session, wanted)
  local symbols, seen = {}, {}
  for location = 1, session:location_count() do
    local id = session:symbol_id(location)
    if not seen[id] and wanted[session.copy_symbol(id).name] then symbols[#symbols + 1] = session.symbols[id] end
    seen[id] = true
  end
  names.find_origins(symbols)
end

---@param condition xperf.Condition
---@param key xperf.Key The condition's, or one of its ends.
---@param recording xperf.QueryRecording
---@param known xperf.KnownNames
---@return fun(id: any): integer # 1 for the id of a subject that is accepted, else 0.
local function tester(condition, key, recording, known)
  local evaluate, other_names = recording:evaluator(key), known.other_names or {}
  return function(id)
    local value = evaluate(id)
    if condition.accepts(value) then return 1 end
    -- In a comparison, an object that was renamed goes by both its names.
    local other = getmetatable(value) == "dso" and other_names[value.name]
    return other and condition.accepts({ name = other, path = other, in_kernel = value.in_kernel }) and 1 or 0
  end
end

---@param section xperf.Section
---@param recording xperf.QueryRecording A settled one.
---@param known xperf.KnownNames
---@param kind "samples"|"code" Which of the section's conditions.
---@param flags any Set to 0 for the raw rows that one of them refuses.
function filters.apply(section, recording, known, kind, flags)
  for _, condition in ipairs(section.conditions) do
    if (condition.key.source.of_callers and "code" or "samples") == kind then
      if condition.origins_of then settle_origins(recording.session, condition.origins_of) end
      local verdicts = {}
      for i, key in ipairs(section:keys_of(condition)) do
        verdicts[i] = recording:number_rows(section.plan, key, tester(condition, key, recording, known), flags)
      end
      local first, second = verdicts[1], verdicts[2] or verdicts[1]
      for row = 0, recording.rows[section.plan]:count() - 1 do
        if first[row] == 0 and second[row] == 0 then flags[row] = 0 end
      end
    end
  end
end

---@param section xperf.Section
---@param recording xperf.QueryRecording
---@param known xperf.KnownNames
---@return fun(location: integer): boolean # Whether the section's conditions on code accept a caller.
function filters.of_locations(section, recording, known)
  local tests, session = {}, recording.session
  for _, condition in ipairs(section.conditions) do
    local source, test = condition.key.source, tester(condition, condition.key, recording, known)
    if source.of_callers then
      tests[#tests + 1] = function(location) return test(source.id_at(session, location)) == 1 end
    end
  end
  return function(location)
    for i = 1, #tests do
      if not tests[i](location) then return false end
    end
    return true
  end
end

return filters
