---From a probe as it was typed to the places where it fires, and the fields that it fetches at each.
local arguments = require("xperf.event.arguments")
local calls = require("xperf.probe.calls")
local definitions = require("xperf.probe.definitions")
local fail = require("xperf.fail")
local fetcher = require("xperf.core.fetcher")
local files = require("xperf.probe.files")
local lists = require("xperf.lists")
local scopes = require("xperf.probe.scopes")
local steps = require("xperf.probe.steps")
local suggest = require("xperf.suggest")
local system = require("xperf.core.system")
local terms = require("xperf.event.terms")
local tracefs = require("xperf.core.tracefs")
local values = require("xperf.probe.values")

local places = {}

---@class xperf.ResolvedProbe
---@field source "registers"|"tracepoint"|"function_entry"|"function_exit"
---@field places xperf.ProbePlace[]
---@field fields xperf.FetchedField[]
---@field frame? xperf.Steps What a mark is left on.
---@field tracepoint? xperf.Tracepoint

---@param wanted xperf.Argument[]
---@param scope xperf.ProbeScope
---@return xperf.FetchedField[] fields
---@return xperf.Steps[] values
local function compile(wanted, scope)
  if #wanted > fetcher.MOST_FIELDS then fail("a probe has at most %d fields", fetcher.MOST_FIELDS) end
  local fields, expressions = {}, {}
  for i, argument in ipairs(wanted) do
    local ok, field, expression = pcall(values.compile, argument, scope)
    if not ok then fail("%s=%s: %s", argument.name, argument.text, field) end
    if #expression > fetcher.MOST_STEPS then
      fail("%s=%s goes through too many pointers", argument.name, argument.text)
    end
    fields[i], expressions[i] = field, expression
  end
  return fields, expressions
end

---@param expression xperf.Expression
---@return boolean # Its value is known before the function has returned.
local function is_known_at_jump(expression)
  if expression.of then return is_known_at_jump(expression.of) and is_known_at_jump(expression.by or {}) end
  return not expression.name or expression.name:find("^%$") ~= nil
end

---@param probe xperf.Probe
---@param where xperf.FileScope
---@return xperf.ResolvedProbe
local function of_function(probe, where)
  local file = files.find(probe.path, where)
  local offset = terms.integer(probe.symbol) or files.function_offset(file, probe.symbol)
  if type(offset) ~= "number" or not file:bytes(offset, 1) then
    fail("%s has no code at %s", file.path, probe.symbol)
  end
  ---@cast offset integer
  local found
  if probe.is_return then
    local code = file:function_at(offset)
    if not (code and code.start == offset) then
      fail("no function of %s is known to start at 0x%x", file.path, offset)
    end
    found = calls.returns(assert(code), where)
  else
    found = calls.entries(file, offset)
  end
  local scope, frame = scopes.of_function(file, offset, probe.is_return)
  local fields, expressions = compile(probe.arguments, scope)
  local at_jumps = {}
  for i, argument in ipairs(probe.arguments) do
    at_jumps[i] = is_known_at_jump(argument.value) and expressions[i] or steps.FAIL
  end
  for _, place in ipairs(found) do
    place.values = probe.is_return and (place.is_jump or place.role == "marks") and at_jumps or expressions
  end
  return { source = "registers", places = found, fields = fields, frame = frame }
end

---@param file xperf.ProbedFile
---@param wanted string "provider:name", or the name alone.
---@return xperf.UsdtNote[]
local function usdt_notes(file, wanted)
  local found, known, providers = {}, {}, {}
  -- DTrace writes a dash for two underscores, and so do the manuals of many programs.
  local spelled = wanted:gsub("%-", "__")
  for _, note in ipairs(file:usdt_notes()) do
    local full = note.provider .. ":" .. note.name
    known[#known + 1] = wanted:find(":") and full or note.name
    if known[#known] == wanted or known[#known] == spelled then
      found[#found + 1], providers[#providers + 1] = note, full
    end
  end
  if not known[1] then fail("%s has no USDT probes", file.path) end
  if not found[1] then
    fail("%s", suggest.unknown("USDT probe", wanted, lists.unique(known),
      ("'xperf list usdt:%s' shows them"):format(file.path)))
  end
  providers = lists.unique(providers)
  if providers[2] then fail("name its provider too: %s", table.concat(providers, " or ")) end
  return found
end

---Its numbered arguments, and then those that were asked for, which may take their names.
---@param asked xperf.Argument[]
---@param count integer
---@return xperf.Argument[]
local function with_numbered(asked, count)
  local all, taken = {}, {}
  for _, argument in ipairs(asked) do taken[argument.name] = true end
  for i = 1, count do
    all[#all + 1] = not taken["arg" .. i] and arguments.parse(("arg%d=arg%d"):format(i, i))[1] or nil
  end
  return lists.append(all, asked)
end

---@param probe xperf.Probe
---@param where xperf.FileScope
---@return xperf.ResolvedProbe
local function of_usdt(probe, where)
  local file, found, fields, scope_at, least = files.find(probe.path, where), {}, nil, {}, math.huge
  local notes = usdt_notes(file, probe.symbol)
  for i, note in ipairs(notes) do
    local scope, count = scopes.of_usdt(file, note)
    scope_at[i], least = scope, math.min(least, count)
  end
  local wanted, taken = with_numbered(probe.arguments, least), {}
  for i, note in ipairs(notes) do
    local own, expressions = compile(wanted, scope_at[i])
    fields = fields or own
    -- The same argument may be an int at one place and a long at another.
    for j, field in ipairs(own) do
      if field.size > fields[j].size or field.is_signed and not fields[j].is_signed then
        fields[j].size, fields[j].is_signed = 8, field.is_signed or fields[j].is_signed
      end
    end
    found[#found + 1] = not taken[note.offset]
      and { file = file, offset = note.offset, semaphore = note.semaphore, role = "fires", values = expressions } or nil
    taken[note.offset] = true
  end
  return { source = "registers", places = found, fields = fields }
end

---@param source string
---@param wanted xperf.Argument[]
---@param scope xperf.ProbeScope
---@return xperf.ResolvedProbe
local function at_one_place(source, wanted, scope)
  local fields, expressions = compile(wanted, scope)
  return { source = source, fields = fields, places = { { offset = 0, role = "fires", values = expressions } } }
end

---@param name string
local function refuse_kernel_function(name)
  local known = lists.words(system.read_file("/proc/kallsyms") or "", " [tT] (%S+)")
  if lists.set(known)[name] then return end
  fail("%s", suggest.unknown("kernel function", name, known, "/proc/kallsyms lists them"))
end

---@param probe xperf.Probe
---@return xperf.ResolvedProbe
local function of_kernel_function(probe)
  local name = probe.symbol
  if definitions.supports("kprobe") then
    if not name:find("^0x") then refuse_kernel_function(name:match("^[^+]*")) end
    return at_one_place("registers", probe.arguments, scopes.of_kprobe(name, probe.is_return))
  end
  local signature = scopes.kernel():signature(name)
  if not signature then
    refuse_kernel_function(name)
    fail("this kernel has no kprobes (CONFIG_KPROBE_EVENTS), and its BTF does not describe %s", name)
  end
  return at_one_place(probe.is_return and "function_exit" or "function_entry", probe.arguments,
    scopes.of_kernel_function(name, assert(signature), probe.is_return))
end

---@param probe xperf.Probe
---@return xperf.ResolvedProbe
local function of_tracepoint(probe)
  local tracepoint = tracefs.describe(assert(tracefs.id(probe.symbol)))
  local wanted, taken = lists.copy(probe.arguments), {}
  for _, argument in ipairs(wanted) do taken[argument.name] = true end
  -- Its strings lie after its fields, where the new ones go, so they are fetched like those.
  for _, field in ipairs(tracepoint.fields) do
    if field.kind == "string" and field.type:find("^__data_loc") and not taken[field.name]
      and not field.name:find("^__") then
      wanted[#wanted + 1] = arguments.parse(field.name .. "=" .. field.name)[1]
    end
  end
  local resolved = at_one_place("tracepoint", wanted, scopes.of_tracepoint(tracepoint))
  resolved.tracepoint = tracepoint
  return resolved
end

local RESOLVERS = { uprobe = of_function, usdt = of_usdt, kprobe = of_kernel_function, tracepoint = of_tracepoint }

---@param probe xperf.Probe
---@param where xperf.FileScope
---@return xperf.ResolvedProbe
function places.resolve(probe, where)
  return RESOLVERS[probe.kind](probe, where)
end

return places
