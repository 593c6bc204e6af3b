---Events as people type them, turned into one plain table per counter.
local fail = require("xperf.fail")
local maps = require("xperf.maps")
local resolve = require("xperf.event.resolve")
local syntax = require("xperf.event.syntax")

---@class xperf.EventGroup
---@field members xperf.Event[] The leader first.
---@field name? string
---@field weak? boolean `:W`: its members may be opened apart if they do not fit together.
---@field overflow? table<xperf.Event, true> Set on opening: the members for which the PMU has no room.

---@class xperf.Event
---@field name string As typed, or from `name=`; for a tracepoint glob, the tracepoint's.
---@field base string The usual spelling, with no PMU, terms or modifiers.
---@field qualified string Tells it from the others of its request, such as "cpu_atom/cycles/u".
---@field request integer Equal for the counters that one typed event expanded to, and for no others.
---@field expanded boolean The request became counters on several PMUs.
---@field hybrid? boolean Those PMUs are kinds of core.
---@field argument integer The index of the text that it came from.
---@field pmu string
---@field core? boolean It needs the CPU's PMU.
---@field core_types? integer How many types of core the CPU has, if several; it counts on one of them.
---@field cpus? integer[] The only CPUs on which it opens.
---@field system_wide? boolean It cannot follow a task.
---@field attr xperf.Attr
---@field modifiers string Its own, then its group's.
---@field settings table<string, any> Terms such as `period`, `freq` and `call-graph`.
---@field group? xperf.EventGroup
---@field leader? xperf.Event The first of its group, which may be itself.
---@field scale number
---@field unit string
---@field per_pkg? boolean
---@field snapshot? boolean
---@field alias? xperf.Alias What sysfs or the vendor says of it.
---@field clock? boolean cpu-clock or task-clock.
---@field tool? string duration_time, user_time or system_time: there is no counter to open.
---@field tracepoint? string "system:name".
---@field probe? xperf.Probe Also for a tracepoint with arguments to fetch.
---@field format_id? integer A recording holds it as a tracepoint with this id, from `tracefs.invent`.
---@field most_precise? boolean `:P`
---@field sample_read? boolean `:S`
---@field retire_latency? boolean `:R`
---@field filter? string For the kernel.
---@field cgroup? string
---@field restricted? boolean Set on opening: the kernel allowed only user mode.
---@field opened? boolean Set on opening.

local event = {}

local requests = 0

local LEVELS = { u = "exclude_user", k = "exclude_kernel", h = "exclude_hv" }
local MACHINES = { G = "exclude_guest", H = "exclude_host" }
local FLAGS = { P = "most_precise", S = "sample_read", R = "retire_latency" }

---Naming some of a set of modifiers excludes the rest.
---@param attr xperf.Attr
---@param modifiers string
---@param set table<string, string>
local function exclude_others(attr, modifiers, set)
  local named = false
  for letter in pairs(set) do named = named or modifiers:find(letter) ~= nil end
  if named then
    for letter, field in pairs(set) do attr[field] = not modifiers:find(letter) or nil end
  end
end

---@param counter xperf.Event
local function apply_modifiers(counter)
  local attr, modifiers = counter.attr, counter.modifiers
  if modifiers == "" then return end
  local unknown = modifiers:match("[^" .. syntax.MODIFIERS .. "]")
  if not unknown and modifiers:find("b") then fail("perf's modifier 'b' (counting through BPF) is not supported") end
  if unknown then fail("unknown modifier '%s' on %s; %s", unknown, counter.name, syntax.MODIFIER_CHOICES) end
  exclude_others(attr, modifiers, LEVELS)
  exclude_others(attr, modifiers, MACHINES)
  for letter, field in pairs(FLAGS) do counter[field] = modifiers:find(letter) and true end
  local precision = #modifiers:gsub("[^p]", "")
  if precision > 3 then fail("%s: the highest precision is ppp", counter.name) end
  attr.precise_ip, attr.exclude_idle = precision > 0 and precision or nil, modifiers:find("I") and true
  if (counter.leader or counter) == counter then
    attr.pinned, attr.exclusive = modifiers:find("D") and true, modifiers:find("e") and true
  end
end

---@param counters xperf.Event[] Of one typed event.
local function apply_cpu_term(counters)
  local cpus, text = require("xperf.event.cpus"), counters[1].settings.cpu
  local list = cpus.parse(text) or fail("cpu=%s is not a CPU or a range", text)
  for _, counter in ipairs(counters) do counter.cpus = cpus.intersect(list, counter.cpus) end
end

---@param node xperf.EventNode
---@param suggests boolean
---@param group_modifiers? string
---@return xperf.Event[]
local function expand(node, suggests, group_modifiers)
  local ok, counters = pcall(resolve, node)
  if not ok then fail("%s: %s", node.text, counters) end
  if #counters == 0 then fail("%s", require("xperf.event.listing").unknown(node, suggests)) end
  if counters[2] and counters[1].core_types then
    counters = require("xperf.event.core_types").on_cpus(counters) -- Intel lists no CPUs for a type that is offline
  end
  local own = node.modifiers or ""
  for i, counter in ipairs(counters) do
    local distinct = counter.tracepoint ~= nil -- a glob stands for several requests
    if i == 1 or distinct then requests = requests + 1 end
    counter.request, counter.expanded = requests, #counters > 1 and not distinct
    counter.hybrid = counter.expanded and counter.core or nil
    counter.name = counter.settings.name or distinct and counter.base .. (own ~= "" and ":" .. own or "") or node.text
    counter.qualified = counter.expanded
      and ("%s/%s/%s"):format(counter.pmu, counter.settings.name or counter.base, own) or counter.name
    counter.modifiers = own .. (group_modifiers or "")
  end
  if counters[1].settings.weight and not counters[1].probe then
    fail("%s: a weight is one of a probe's arguments", node.text)
  end
  if counters[1].settings.cpu then apply_cpu_term(counters) end
  return counters
end

---A group cannot span PMUs, so one whose members expanded becomes a group for each.
---@param node xperf.EventNode
---@param suggests boolean
---@return xperf.Event[]
local function expand_group(node, suggests)
  local members, splits = {}, false
  for _, member in ipairs(node.members) do
    for _, counter in ipairs(expand(member, suggests, node.modifiers)) do
      members[#members + 1], splits = counter, splits or counter.expanded
    end
  end
  local groups, by_pmu, ordered = {}, {}, {}
  for _, counter in ipairs(members) do
    local bound = splits and not counter.tool and counter.pmu ~= "software" and counter.pmu ~= "tracepoint"
    local key = counter.tool and counter or bound and counter.pmu or members[1].pmu
    if not by_pmu[key] then
      by_pmu[key] = { name = node.name, members = {} }
      groups[#groups + 1] = by_pmu[key]
    end
    table.insert(by_pmu[key].members, counter)
  end
  for _, group in ipairs(groups) do
    for _, counter in ipairs(group.members) do
      if not counter.tool then counter.group, counter.leader = group, group.members[1] end
      group.weak = group.weak or counter.modifiers:find("W") and true
      ordered[#ordered + 1] = counter
    end
  end
  return ordered
end

---@param texts string|string[]
---@param suggests boolean Whether the error for an unknown name is worth a search for the nearest.
---@return xperf.Event[]
local function parse(texts, suggests)
  local counters = {}
  for argument, text in ipairs(type(texts) == "table" and texts or { texts }) do
    for _, node in ipairs(syntax.parse(text --[[@as string]])) do
      for _, counter in ipairs(node.members and expand_group(node, suggests) or expand(node, suggests)) do
        counter.argument = argument
        apply_modifiers(counter)
        counters[#counters + 1] = counter
      end
    end
  end
  return counters
end

---@param texts string|string[] Each as `-e` takes it.
---@return xperf.Event[] counters In order; a group's members are together.
function event.parse(texts)
  return parse(texts, true)
end

---@type table<string, xperf.Event[]|{problem: string}>
local found = {}

---For asking what this machine has. Callers share the counters, so they are not to be changed or opened.
---@param text string
---@return xperf.Event[]|{problem: string?} counters None, and why, if this machine lacks the event.
function event.find(text)
  if not found[text] then
    local ok, result = pcall(parse, text, false)
    found[text] = ok and result or { problem = tostring(result) }
  end
  return found[text]
end

---Applies the values of `--filter`.
---@param events xperf.Event[]
---@param filters? {value: string, after: integer}[]
function event.attach_filters(events, filters)
  for _, filter in ipairs(filters or {}) do
    local used = false
    for _, counter in ipairs(events) do
      if counter.argument == filter.after and counter.pmu ~= "software" then
        counter.filter = counter.filter and ("(%s) && (%s)"):format(counter.filter, filter.value) or filter.value
        used = true
      end
    end
    if not used then fail("--filter '%s' has to follow an -e that names a tracepoint", filter.value) end
  end
end

---What parsing the same text again would give, but faster.
---@param counters xperf.Event[] Unopened, and in no group.
---@return xperf.Event[]
function event.again(counters)
  local copies = {}
  for i, counter in ipairs(counters) do
    if i == 1 or counter.request ~= counters[i - 1].request then requests = requests + 1 end
    local copy = maps.copy(counter)
    copies[i], copy.request = copy, requests
    copy.attr, copy.settings = maps.copy(counter.attr), maps.copy(counter.settings)
  end
  return copies
end

return event
