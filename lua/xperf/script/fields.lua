---Which fields `script` prints for each event: perf's defaults, changed by `-F`.
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local maps = require("xperf.maps")

local fields = {}

---@alias xperf.FieldSet table<string, boolean>

---@param words string
---@return xperf.FieldSet
local function set_of(words)
  return lists.set(lists.words(words))
end

fields.NAMES = "comm pid tid cpu misc tod time period event trace addr data_src weight ins_lat retire_lat cgroup "
  .. "ip sym symoff dso dsoff srcline iregs uregs brstack brstacksym brstackoff phys_addr data_page_size "
  .. "code_page_size stack host metric"
local KNOWN = set_of(fields.NAMES)
local LACKING = set_of([[flags bpf-output brstackinsn brstackinsnlen brstackdisasm callindent insn disasm insnlen
  synth srccode ipc machine_pid vcpu brcntr]])

local CODE = "ip sym symoff dso"
local PLAIN = "comm tid cpu time period event " .. CODE
-- By the attr's type, from 0. Events of other PMUs have the last.
local TYPES = { "hw", "sw", "trace", "cache", "raw", "break", "other" }
local DEFAULTS = {
  trace = "comm tid cpu time event trace",
  raw = PLAIN .. " addr data_src weight ins_lat retire_lat phys_addr data_page_size code_page_size",
}

-- What a field needs of the samples, and the flag of `record` that provides it.
local NEEDS = {
  pid = { "tid" }, tid = { "tid" }, ip = { "ip" }, time = { "time", "-T" }, cpu = { "cpu", "--sample-cpu" },
  addr = { "addr", "-d" }, data_src = { "data_src", "-d" }, weight = { "weight", "-W" },
  ins_lat = { "weight_struct", "-W" }, retire_lat = { "weight_struct", "-W" }, cgroup = { "cgroup", "--all-cgroups" },
  iregs = { "regs_intr", "--intr-regs" }, uregs = { "regs_user", "--user-regs" },
  phys_addr = { "phys_addr", "--phys-data" }, data_page_size = { "data_page_size", "--data-page-size" },
  code_page_size = { "code_page_size", "--code-page-size" },
}
-- The options that a live run sets for a field.
local RECORDER_OPTIONS = {
  cpu = "sample_cpu", addr = "data", data_src = "data", weight = "weight", ins_lat = "weight", retire_lat = "weight",
  cgroup = "all_cgroups", phys_addr = "phys_data", data_page_size = "data_page_size", code_page_size = "code_page_size",
  brstack = "branch_any", brstacksym = "branch_any", brstackoff = "branch_any", stack = "stacks",
}

---@class xperf.FieldChoice
---@field shown xperf.FieldSet
---@field asked xperf.FieldSet True where the user added a field, false where they removed it.
---@field replaced boolean The user's list stands in place of the defaults.

---@class xperf.FieldChoices
---@field by_type table<string, xperf.FieldChoice>
---@field order string[] The fields that the user named, in turn.
---@field for_rows boolean

---What stands for a tracepoint's field among the others, whose names it may share.
---@param name string
---@return string
function fields.of_tracepoint(name)
  return "fields." .. name
end

---@param word string
---@param tracepoint_fields? xperf.FieldSet Only rows can have these, and stacks.
---@return string sign
---@return string name
local function parse_word(word, tracepoint_fields)
  local sign, typed = word:match("^([+-]?)(.*)$")
  local name = typed:lower()
  if tracepoint_fields and not KNOWN[name] then
    local field = typed:find("^fields%.") and typed or fields.of_tracepoint(typed)
    if tracepoint_fields[field] then return sign, field end
  elseif not tracepoint_fields and (name == "stack" or name == "host" or name:find("^fields%.")) then
    fail("-F %s is a column of rows; add --format csv or --format json", typed)
  end
  if LACKING[name] then fail("-F: perf's field '%s' is not supported; see --help for those that are", name) end
  if not KNOWN[name] then
    local known = maps.copy(KNOWN)
    for field in pairs(tracepoint_fields or {}) do known[field:match("%.(.*)")] = true end
    fail("-F: %s", require("xperf.suggest").unknown("field", name:gsub("^fields%.", ""), known))
  end
  return sign, name
end

---@param choice xperf.FieldChoice
---@param list string
---@param order string[] It gains the fields that the list adds.
---@param tracepoint_fields? xperf.FieldSet
local function apply(choice, list, order, tracepoint_fields)
  local plain, signed = {}, false
  for word in list:gmatch("[^,%s]+") do
    local sign, name = parse_word(word, tracepoint_fields)
    if sign ~= "-" then order[#order + 1] = name end
    if sign == "" then
      plain[name] = true
    else
      signed, choice.asked[name], choice.shown[name] = true, sign == "+", sign == "+" or nil
    end
  end
  if signed and next(plain) then fail("-F: '%s' mixes a new list with + and -; give each its own -F", list) end
  if signed then return end
  choice.shown, choice.asked, choice.replaced = plain, maps.copy(plain), true
end

---@param values string[] The value of each `-F`.
---@param tracepoint_fields? xperf.FieldSet Given for rows, as opposed to text.
---@return xperf.FieldChoices
function fields.parse(values, tracepoint_fields)
  local choices, order = {}, {}
  for _, kind in ipairs(TYPES) do
    choices[kind] = { shown = set_of(DEFAULTS[kind] or PLAIN), asked = {}, replaced = false }
  end
  for _, list in ipairs(values) do
    local kind, rest = list:lower():match("^%s*([^:]*):(.*)$")
    if kind and not choices[kind] then fail("-F: %s", require("xperf.suggest").unknown("event type", kind, TYPES)) end
    if not kind and not list:find("[^,%s]") then fail("-F needs a field, such as -F comm,ip,sym") end
    for _, each in ipairs(kind and { kind } or TYPES) do
      apply(choices[each], rest or list, order, tracepoint_fields)
    end
  end
  return { by_type = choices, order = order, for_rows = tracepoint_fields ~= nil }
end

---@param values string[] The value of each `-F`.
---@return table<string, boolean> options Those of `record` that the fields need.
function fields.recorder_options(values)
  local options = {}
  for sign, name in table.concat(values, ","):lower():gmatch("([+-]?)([%w_.]+)") do
    if sign ~= "-" and RECORDER_OPTIONS[name] then options[RECORDER_OPTIONS[name]] = true end
  end
  return options
end

---@class xperf.PrintedEvent
---@field name string
---@field type integer
---@field has table<string, boolean> What its samples hold.
---@field call_chain boolean It has one, and the user did not hide it.
---@field silent boolean It takes no samples, and only carries other records.

---@param choices xperf.FieldChoices
---@param event xperf.PrintedEvent
---@return xperf.FieldSet
function fields.of(choices, event)
  local kind = TYPES[event.type + 1] or "other"
  local choice = choices.by_type[kind]
  local shown = maps.copy(choice.shown)
  if kind == "trace" and event.call_chain and not choice.replaced and not next(choice.asked) then
    maps.merge(shown, set_of(CODE))
  end
  for name, need in pairs(NEEDS) do
    if shown[name] and not event.has[need[1]] then
      if choice.asked[name] and not event.silent then
        local cure = need[2] and "; record with " .. need[2] or ""
        fail("-F %s: the samples of %s do not hold it%s", name, event.name, cure)
      end
      shown[name] = nil
    end
  end
  if choices.for_rows then
    if event.call_chain and not choice.replaced and choice.asked.stack == nil then shown.stack = true end
    return shown
  end
  if choice.asked.symoff and not shown.sym then fail("-F symoff needs the field sym") end
  if shown.srcline and not shown.ip and choice.replaced then fail("-F srcline needs the field ip") end
  shown.dso = shown.dso or shown.dsoff
  return shown
end

---@param wanted xperf.FieldSet
---@param event xperf.RecordedEvent
---@return xperf.FieldSet # Those that its samples hold.
function fields.held_by(wanted, event)
  local held = {}
  for name in pairs(wanted) do held[name] = (not NEEDS[name] or event.has[NEEDS[name][1]]) or nil end
  held.trace = event.tracepoint and held.trace
  held.stack = true -- keeps the event's rows even if all their cells are empty
  return held
end

return fields
