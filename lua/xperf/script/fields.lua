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
  .. "code_page_size metric"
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

---@class xperf.FieldChoice
---@field shown xperf.FieldSet
---@field asked xperf.FieldSet True where the user added a field, false where they removed it.
---@field replaced boolean The user's list stands in place of the defaults.

---@param word string
---@return string sign
---@return string name
local function parse_word(word)
  local sign, name = word:lower():match("^([+-]?)(.*)$")
  if LACKING[name] then fail("-F: perf's field '%s' is not supported; see --help for those that are", name) end
  if not KNOWN[name] then fail("-F: %s", require("xperf.suggest").unknown("field", name, KNOWN)) end
  return sign, name
end

---@param choice xperf.FieldChoice
---@param list string
local function apply(choice, list)
  local plain, signed = {}, false
  for word in list:gmatch("[^,%s]+") do
    local sign, name = parse_word(word)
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
---@return table<string, xperf.FieldChoice> by_type
function fields.parse(values)
  local choices = {}
  for _, kind in ipairs(TYPES) do
    choices[kind] = { shown = set_of(DEFAULTS[kind] or PLAIN), asked = {}, replaced = false }
  end
  for _, list in ipairs(values) do
    local kind, rest = list:lower():match("^%s*([^:]*):(.*)$")
    if kind and not choices[kind] then fail("-F: %s", require("xperf.suggest").unknown("event type", kind, TYPES)) end
    if not kind and not list:find("[^,%s]") then fail("-F needs a field, such as -F comm,ip,sym") end
    for _, each in ipairs(kind and { kind } or TYPES) do apply(choices[each], rest or list) end
  end
  return choices
end

---@class xperf.PrintedEvent
---@field name string
---@field type integer
---@field has table<string, boolean> What its samples hold.
---@field call_chain boolean It has one, and the user did not hide it.
---@field silent boolean It takes no samples, and only carries other records.

---@param choices table<string, xperf.FieldChoice>
---@param event xperf.PrintedEvent
---@return xperf.FieldSet
function fields.of(choices, event)
  local kind = TYPES[event.type + 1] or "other"
  local choice = choices[kind]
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
  if choice.asked.symoff and not shown.sym then fail("-F symoff needs the field sym") end
  if shown.srcline and not shown.ip and choice.replaced then fail("-F srcline needs the field ip") end
  shown.dso = shown.dso or shown.dsoff
  return shown
end

return fields
