---What each kind of value in a recording knows about itself: how it is labelled, what orders it, and when it is the
---same as another. Keys, tables and filters ask the type, and never ask which key they hold.
local exact = require("xperf.core.exact")
local guard = require("xperf.module.guard")
local maps = require("xperf.maps")
local names = require("xperf.samples.names")

local types = {}

---What values of several recordings are identified by. See query/identity and query/renames.
---@class xperf.KnownNames
---@field of_symbol fun(self, session_handle: any, id: integer): any Equal for the symbols of one function.
---@field objects table<string, string> The baseline's names for the renamed objects of the current recording.
---@field commands table<string, string> Likewise.
---@field files table<string, string> Likewise, for source files.
---@field other_names? table<string, string> Of each renamed object, both ways.

---The table's part of this class is in core/dictionary.
---@class xperf.ValueType
---@field identity_by? fun(value: any, known: xperf.KnownNames): any Equal for the values that belong in one row.
---@field code? fun(value: any): xperf.Symbol|xperf.Frame|nil The code that a value stands for.
---@field shorten? fun(label: string, width: integer): string Fits a label into a narrow terminal.
---@field spellings? fun(value: any, hints: xperf.PatternHints): string[]? Longer labels that a pattern may match.
---@field detach? fun(value: any, with_lines?: boolean) Reads what is needed of a value before its session is closed.
---@field is_respelt? boolean Its labels are not those that a source gives.
---@field variants? table<string, table> What an option changes of the type, by the option's name.

---@class xperf.PatternHints
---@field qualified? table<string, boolean> The names that some pattern may give an origin for.
---@field folders? any Some pattern has a slash.

---@type xperf.KnownNames
types.within_one_recording = {
  of_symbol = function(_, _, id) return id end, objects = {}, commands = {}, files = {},
}

local function itself(value) return value end

---Has a value work out these fields, which it then keeps.
---@param value table
---@param ... string
local function read_fields(value, ...)
  for _, field in ipairs({ ... }) do local _ = value[field] end
end

-- Code -----------------------------------------------------------------------------------------------------------

---What orders code whose labels are equal.
---@param code xperf.Symbol|xperf.Frame
---@return string
function types.whereabouts(code)
  local place
  if getmetatable(code) == "sym" then place = code.start else place = code.mapped_at or code.offset end
  return code.dso.path .. "\0" .. tostring(place)
end

---@param code xperf.Symbol|xperf.Frame
---@return string # "[k] " or "[.] ", as perf has them in front of code.
function types.mode_mark(code)
  local is_high = getmetatable(code) == "frame" and type(code.offset) ~= "number"
  return (code.dso.in_kernel or is_high) and "[k] " or "[.] "
end

---Adds its origin to each symbol that shares its name with another in the same object. Objects of one name in
---different recordings count as one.
---@param values any[] They have one label.
---@return string[] labels
local function qualify_symbols(values)
  local in_object, in_session, in_all = {}, maps.memo(function() return {} end), {}
  local symbols = {}
  for i, value in ipairs(values) do
    if getmetatable(value) == "sym" and value.known then
      local dso, same_session = value.dso, in_session[value.dso.session]
      symbols[i], in_object[dso] = value, (in_object[dso] or 0) + 1
      same_session[dso.name], in_all[dso.name] = (same_session[dso.name] or 0) + 1, (in_all[dso.name] or 0) + 1
    end
  end
  local clashing, positions, labels = {}, {}, {}
  for i, symbol in pairs(symbols) do
    local dso = symbol.dso
    if in_object[dso] > 1 or in_all[dso.name] > in_session[dso.session][dso.name] then
      clashing[#clashing + 1], positions[#positions + 1] = symbol, i
    end
  end
  names.find_origins(clashing)
  for i, value in ipairs(values) do labels[i] = types.any.label(value) end
  for i, symbol in ipairs(clashing) do labels[positions[i]] = names.in_full(symbol) end
  return labels
end

---@type xperf.ValueType
types.symbol = {
  name = "sym", label = names.of_symbol, qualify = qualify_symbols, tiebreak = types.whereabouts, code = itself,
  shorten = names.shorten,
  identity_by = function(symbol, known) return known:of_symbol(symbol.dso.session, symbol.id) end,
  spellings = function(symbol, hints)
    return hints.qualified and hints.qualified[symbol.name] and { names.in_full(symbol) } or nil
  end,
  detach = function(symbol)
    read_fields(symbol, "name", "raw_name", "start", "size", "origin")
    read_fields(symbol.dso, "build_id")
  end,
}

---@type xperf.ValueType
types.frame = {
  name = "frame", label = names.of_instruction, tiebreak = types.whereabouts, code = itself, shorten = names.shorten,
  identity_by = function(frame, known)
    local offset = frame.sym_offset or frame.mapped_at or frame.offset
    return types.symbol.identity_by(frame.sym, known) .. "+" .. tostring(offset)
  end,
  detach = function(frame, with_lines)
    read_fields(frame, "dso", "offset", "sym_offset")
    if with_lines then read_fields(frame, "address", "file", "line", "srcline") end
    types.symbol.detach(frame.sym)
  end,
}

---@type xperf.ValueType
types.block = {
  name = "block",
  label = function(block) return names.of_instruction(block.last) end,
  tiebreak = function(block) return types.whereabouts(block.last) end,
  identity_by = function(block, known) return types.frame.identity_by(block.last, known) end,
  detach = function(block, with_lines)
    types.frame.detach(block.last, with_lines)
    if block.first then types.frame.detach(block.first, with_lines) end
  end,
}

local function path_of(dso) return dso.path end

---Objects of one name are one, wherever their files are.
---@type xperf.ValueType
types.object = {
  name = "dso",
  label = function(dso) return dso.name end,
  identity_by = function(dso, known) return known.objects[dso.name] or dso.name end,
  spellings = function(dso, hints) return hints.folders and { dso.path } end,
  detach = function(dso) read_fields(dso, "build_id") end,
  variants = { verbose = { label = path_of, identity_by = path_of } },
}

-- Text -----------------------------------------------------------------------------------------------------------

local WHOLE_PATHS = { label = itself, labels = false }

---A source file's whole path, perhaps with ":LINE".
---@type xperf.ValueType
types.path = {
  name = "path", labels = names.short_paths,
  label = function(path) return path:match("[^/]*$") end,
  identity_by = function(path, known)
    if not next(known.files) then return path end
    local file = path:match("^(.*):%d+$") or path
    return (known.files[file] or file) .. path:sub(#file + 1)
  end,
  spellings = function(path, hints) return hints.folders and names.endings(path) end,
  variants = { verbose = WHOLE_PATHS, full_source_path = WHOLE_PATHS },
}

---A thread's name, which follows its program when that is renamed.
---@type xperf.ValueType
types.command = { label = itself, identity_by = function(name, known) return known.commands[name] or name end }

-- Any value ------------------------------------------------------------------------------------------------------

---Numbers, text, and objects such as threads and stacks: those that print alike are one.
local PLAIN = {
  label = function(value)
    if type(value) == "number" or exact.is_integer(value) then return value end
    return tostring(value)
  end,
  detach = function(value)
    if getmetatable(value) == "thread" then value.comm = value.comm end
  end,
}
PLAIN.identity_by = PLAIN.label

local BY_NOUN = { sym = types.symbol, frame = types.frame, dso = types.object }

---@param method string
---@return function # It leaves the work to the type of the value that it is given.
local function by_own_type(method)
  return function(value, extra)
    local own = (BY_NOUN[getmetatable(value)] or PLAIN)[method] --[[@as function?]]
    return own and own(value, extra)
  end
end

---For what a module's function gives, which may be of any type.
---@type xperf.ValueType
types.any = {
  label = by_own_type("label"), tiebreak = by_own_type("tiebreak"), code = by_own_type("code"),
  spellings = by_own_type("spellings"), detach = by_own_type("detach"), qualify = qualify_symbols,
  identity_by = function(value, known)
    local own = BY_NOUN[getmetatable(value)]
    return own and own.name .. "\0" .. own.identity_by(value, known) or PLAIN.label(value)
  end,
}

---A function, or the address of unnamed code, as perf lists them: namesakes are not told apart.
---@type xperf.ValueType
types.symbol_or_address = maps.merge(maps.copy(types.any), { qualify = false, shorten = names.shorten })

---@param own xperf.ValueType
---@param options table<string, any> The command's.
---@return xperf.ValueType
function types.with_options(own, options)
  for option, changes in pairs(own.variants or {}) do
    if options[option] then return maps.merge(maps.copy(own), changes) end
  end
  return own
end

---@param own xperf.ValueType
---@param text_of fun(label: any): string
---@return xperf.ValueType # The same, with other text for each label.
function types.respelt(own, text_of)
  local changed = maps.merge(maps.copy(own), { is_respelt = true })
  function changed.label(value) return text_of(own.label(value)) end
  changed.labels = own.labels and function(values)
    local labels = own.labels(values)
    for i, label in ipairs(labels) do labels[i] = text_of(label) end
    return labels
  end
  return changed
end

---Makes a subject of some plain fields. Reading one that it lacks is an error.
---@param noun string
---@param fields table<string, any>
---@param shown? string The field that stands for it as text.
---@return table
function types.record(noun, fields, shown)
  return setmetatable(fields, {
    __metatable = noun, __index = guard.strict("field of the " .. noun, maps.copy(fields)),
    __tostring = function() return shown and fields[shown] or noun end,
  })
end

return types
