---What the names in a probe's arguments stand for, at each kind of place.
local calls = require("xperf.probe.calls")
local conventions = require("xperf.probe.conventions")
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local machines = require("xperf.probe.machines")
local maps = require("xperf.maps")
local probed_file = require("xperf.core.probed_file")
local steps = require("xperf.probe.steps")
local suggest = require("xperf.suggest")
local values = require("xperf.probe.values")

local scopes = {}

local MOST_NUMBERED = 32
local WORD = { kind = "integer", size = 8 }

local kernel_types ---@type xperf.ProbedFile?

---@return xperf.ProbedFile
function scopes.kernel()
  kernel_types = kernel_types or probed_file.kernel()
  return kernel_types
end

---@return xperf.ProbeValue
local function current_task()
  return { address = steps.TASK, type = scopes.kernel():kernel_struct("task_struct"), lies_in_kernel = true,
    points_to_kernel = true }
end

---The names that every place has.
---@type table<string, fun(): xperf.ProbeValue>
local EVERYWHERE = {
  ["$task"] = current_task,
  ["$cmdline"] = function()
    return { address = values.member_number(current_task(), "mm.arg_start"),
      strings_end = values.member_number(current_task(), "mm.arg_end") }
  end,
}

---@param word integer
---@param find fun(name: string, typed: boolean): xperf.ProbeValue?
---@param known fun(): string[], string? The names that it has, and the cure if none is near.
---@return xperf.ProbeScope
local function new_scope(word, find, known)
  return { word = word, find = function(name, typed)
    local value = EVERYWHERE[name] and EVERYWHERE[name]() or find(name, typed)
    if value then return value end
    local names, cure = known()
    if name:find("^%$") then names = lists.append(maps.sorted_keys(EVERYWHERE), { "$frame" }) end
    local nearest = suggest.nearest(name, names)
    return fail("%s", cure and not nearest and ("unknown name '%s'; %s"):format(name, cure)
      or suggest.unknown("name", name, names))
  end }
end

---@param machine xperf.ProbedCpu
---@param name string
---@return xperf.ProbeValue?
local function register_named(machine, name)
  local typed = name:match("^%%(.*)")
  if not typed then return nil end
  local value = machine:named_register(typed)
  return values.of(value or fail("%s", suggest.unknown("register", typed, machine.narrow)), 8)
end

---@param name string
---@return integer?
local function argument_number(name)
  local number = tonumber(name:match("^arg(%d+)$") or "")
  if number == 0 then fail("arguments count from arg1") end
  return number and number <= MOST_NUMBERED and number or nil
end

---What a function's entry or return has.
---@class xperf.CallSite
---@field name string
---@field machine xperf.ProbedCpu
---@field language xperf.Language
---@field is_return boolean
---@field signature fun(): xperf.Signature?
---@field frame xperf.Steps
---@field in_kernel? boolean

---@param site xperf.CallSite
---@param signature? xperf.Signature
---@return table<string, xperf.ProbeValue>
local function named_values(site, signature)
  if not signature then return {} end
  local language, named = signature.is_rust and "rust" or site.language, {}
  if not site.is_return then
    local places = conventions.parameters(signature, site.machine, language)
    for _, parameter in ipairs(signature.parameters) do
      if parameter.name and not parameter.is_result then
        named[parameter.name] = places[parameter] or { pieces = {}, type = parameter.type }
      end
    end
    return named
  end
  local results, types = {}, {}
  for _, parameter in ipairs(signature.parameters) do
    if parameter.is_result then results[#results + 1], types[#types + 1] = parameter, parameter.type end
  end
  local places = conventions.results(types[1] and types or { signature.result }, site.machine, language)
  for i, result in ipairs(results) do named[result.name or ""] = places[i] end
  named.retval = places[1].type.kind ~= "void" and places[1] or nil
  return named
end

---@param site xperf.CallSite
---@return xperf.ProbeValue
local function untyped_result(site)
  local machine = site.machine
  if site.language == "go" then return conventions.numbered(1, machine, "go") end
  return { pieces = {
    { offset = 0, size = machine.word, value = machine:register(machine.result) },
    { offset = machine.word, size = machine.word, value = machine:register(machine.second_result) },
  } }
end

---@param site xperf.CallSite
---@return xperf.ProbeScope
local function of_call(site)
  local named ---@type table<string, xperf.ProbeValue>?
  local function by_name()
    named = named or named_values(site, site.signature())
    return named
  end
  local function find(name, typed)
    local number = argument_number(name)
    if name == "$frame" then return values.of(site.frame, 8, WORD) end
    if number and site.is_return then
      fail("arguments are gone when a function returns; fetch them at its entry, and pair the two by $frame")
    end
    if name == "retval" and not site.is_return then fail("retval is known at a return probe") end
    local value = register_named(site.machine, name)
      or number and conventions.numbered(number, site.machine, site.language)
      or name == "retval" and (typed and by_name().retval or untyped_result(site)) or by_name()[name]
    return value and maps.merge({ points_to_kernel = site.in_kernel, has_counted_strings = site.language ~= "c" },
      value)
  end
  return new_scope(site.machine.word, find, function()
    local names = maps.sorted_keys(by_name())
    if site.is_return then
      return lists.unique(lists.append(names, { "retval" })),
        "a return has retval; fetch parameters at the entry, and pair the two by $frame"
    end
    local cure = not site.signature() and ("there is no debug info for %s, so use arg1, arg2 and so on")
      :format(site.name)
    return lists.append(names, { "arg1" }), cure or nil
  end)
end

---@param code? xperf.ProbedFunction
---@return xperf.Language
local function language_of(code)
  if not code then return "c" end
  local is_rust = code.raw_name:find("^_R") or code.raw_name:find("17h" .. ("%x"):rep(16) .. "E")
  return calls.is_go(code) and "go" or is_rust and "rust" or "c"
end

---@param file xperf.ProbedFile
---@param offset integer
---@param is_return boolean
---@return xperf.ProbeScope scope
---@return xperf.Steps frame
function scopes.of_function(file, offset, is_return)
  local code, machine = file:function_at(offset), machines[file.machine]
  local language = language_of(code)
  local frame = calls.frame(machine, language == "go")
  return of_call({
    name = code and code.raw_name or file.path, machine = machine, language = language, is_return = is_return,
    frame = frame,
    signature = function()
      if code and code.start ~= offset then fail("parameters are known by name only at a function's entry") end
      local signature = file:signature(offset)
      -- GCC marks by its name a copy that it calls in its own way.
      if signature and code and language == "c" and code.raw_name:find("%.%a+%.%d") then
        signature.is_irregular = true
      end
      return signature
    end,
  }), frame
end

---@param name string
---@param is_return boolean
---@return xperf.ProbeScope
function scopes.of_kprobe(name, is_return)
  local machine = machines.own
  -- On x86 the return address has been popped by the time that the kernel's return probe fires.
  local frame = steps.apply(machine:register("sp"), "add", is_return and -machine.pushed or 0)
  return of_call({ name = name, machine = machine, language = "c", is_return = is_return, frame = frame,
    in_kernel = true, signature = function() return scopes.kernel():signature(name) end })
end

---Through fentry and fexit, which lay out the parameters as words, and then the result.
---@param name string
---@param signature xperf.Signature
---@param is_return boolean
---@return xperf.ProbeScope
function scopes.of_kernel_function(name, signature, is_return)
  local named, offset = {}, 0
  local function at(type)
    return {
      address = steps.apply(steps.CONTEXT, "add", offset), type = type, lies_in_kernel = true, points_to_kernel = true,
    }
  end
  for i, parameter in ipairs(signature.parameters) do
    named["arg" .. i], named[parameter.name or name] = at(nil), at(parameter.type)
    offset = offset + math.ceil(parameter.type.size / 8) * 8
  end
  named.retval = is_return and signature.result.kind ~= "void" and at(signature.result) or nil
  -- Both run in one trampoline, which keeps those words in its own frame. Stacks are far smaller than 2^48 apart.
  named["$frame"] = values.of(steps.bits(steps.CONTEXT, 0, 48), 8, WORD)
  return new_scope(8, function(wanted) return named[wanted] end, function() return maps.sorted_keys(named) end)
end

---@param file xperf.ProbedFile
---@param note xperf.UsdtNote
---@return xperf.ProbeScope scope
---@return integer count Of its arguments.
function scopes.of_usdt(file, note)
  local machine, named = machines[file.machine], {}
  local function distance_to(symbol)
    local found = file:functions_named(symbol)
    return #found == 1 and file:address_of(found[1].offset) - file:address_of(note.offset) or nil
  end
  -- Arm's operands hold spaces, as in "8@[sp, 16]".
  local operands = lists.words((note.arguments:gsub("%b[]", function(inner) return (inner:gsub(" ", "\0")) end)))
  for i, operand in ipairs(operands) do
    local sign, digits, text = operand:gsub("%z", " "):match("^(%-?)([1248])f?@(.*)$")
    local size = tonumber(digits) or machine.word
    local value = machine:operand(text or operand, size, distance_to) or steps.FAIL
    named["arg" .. i] = values.of(value, size, { kind = "integer", size = size, is_signed = sign == "-" })
  end
  local function find(name)
    argument_number(name)
    return named[name] or register_named(machine, name)
  end
  return new_scope(machine.word, find, function()
    return maps.sorted_keys(named), not operands[1] and "this probe has no arguments" or nil
  end), #operands
end

---@param tracepoint xperf.Tracepoint
---@param field xperf.TraceField
---@return xperf.ProbeValue
local function tracepoint_field(tracepoint, field)
  local layout = field.description
  local type = { kind = "integer", size = layout.element_size, is_signed = layout.is_signed }
  local value = {
    address = steps.apply(steps.CONTEXT, "add", layout.offset), type = type, lies_in_kernel = true,
    points_to_kernel = not tracepoint.name:find("^[%l_]*syscalls:"),
  }
  local struct = value.points_to_kernel and field.type:match("struct (%S+) %*$")
  if field.kind ~= "number" then
    type.is_character = field.kind == "string"
    value.type = { kind = "array", size = field.type:find("^__data_loc") and 0
      or layout.size, target = function() return type end }
    if value.type.size == 0 then
      value.address = steps.combine(steps.CONTEXT, "add", steps.read(value.address, 0, 2, true))
    end
  elseif struct then
    value.type = { kind = "pointer", size = 8, target = function() return scopes.kernel():kernel_struct(struct) end }
  elseif field.type:find("%*") then
    local target = field.type:find("^[%l ]*char %*$") and { kind = "integer", size = 1, is_character = true }
    value.type = { kind = "pointer", size = 8, target = function() return target or { kind = "void", size = 0 } end }
  end
  return value
end

---@param tracepoint xperf.Tracepoint
---@return xperf.ProbeScope
function scopes.of_tracepoint(tracepoint)
  local names = {}
  for _, field in ipairs(tracepoint.fields) do
    names[#names + 1] = not field.common and not field.name:find("^__") and field.name or nil
  end
  return new_scope(8, function(name)
    return lists.set(names)[name] and tracepoint_field(tracepoint, tracepoint.field[name]) or nil
  end, function() return names end)
end

return scopes
