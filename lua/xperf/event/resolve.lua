---From one parsed event to the counters that it stands for.
local fail = require("xperf.fail")
local generic = require("xperf.event.generic")
local lists = require("xperf.lists")
local terms = require("xperf.event.terms")

local TYPE = require("xperf.core.numbers").EVENT

---@param name string
---@param pmu string
---@param attr xperf.Attr
---@return xperf.Event
local function new_event(name, pmu, attr)
  local partial = { base = name, pmu = pmu, attr = attr, settings = {}, scale = 1, unit = "" } --[[@as any]]
  return partial -- `event.parse` adds the rest
end

---@param pmu xperf.Pmu
---@param name string
---@return xperf.Event
local function on_pmu(pmu, name)
  local event = new_event(name, pmu.name, { type = pmu.type, config = 0 })
  event.cpus, event.system_wide, event.core = pmu.cpus, pmu.system_wide, pmu.core
  local types = pmu.core and #require("xperf.event.pmu").cores() or 1
  event.core_types = types > 1 and types or nil
  return event
end

---@param pmu xperf.Pmu
---@param name string
---@return xperf.Alias?
local function alias_of(pmu, name)
  return pmu:alias(name) or require("xperf.event.vendor").alias(pmu, name)
end

---@param pmu xperf.Pmu
---@param alias xperf.Alias
---@param typed xperf.Term[]
---@return xperf.Event
local function from_alias(pmu, alias, typed)
  local event, list = on_pmu(pmu, alias.name), require("xperf.event.syntax").terms(alias.terms)
  event.alias, event.scale, event.unit = alias, alias.scale or 1, alias.unit or ""
  event.per_pkg, event.snapshot = alias.per_pkg, alias.snapshot
  lists.append(list, typed)
  terms.apply(event, list, pmu)
  -- An alias's period is only a suggestion, which -F and -c override.
  event.settings.period = nil
  terms.apply(event, typed, pmu)
  return event
end

---@param known xperf.Generic A hardware or cache event.
---@param pmu? xperf.Pmu
---@param typed xperf.Term[]
---@return xperf.Event
local function from_hardware(known, pmu, typed)
  local event = pmu and on_pmu(pmu, known.name) or new_event(known.name, "cpu", {})
  event.core, event.attr.type = true, TYPE[known.kind]
  event.attr.config = known.config + (event.core_types and assert(pmu).type * 2 ^ 32 or 0)
  terms.apply(event, typed, pmu)
  return event
end

---@param known xperf.Generic
---@param typed xperf.Term[]
---@return xperf.Event[]
local function from_generic(known, typed)
  if known.kind == "software" or known.kind == "tool" then
    local event = new_event(known.name, known.kind, { type = TYPE.software, config = known.config })
    if known.kind == "tool" then event.tool, event.unit, event.attr = known.name, "ns", {} end
    if known.name:find("%-clock$") then event.clock, event.scale, event.unit = true, 1e-6, "msec" end
    terms.apply(event, typed)
    return { event }
  end
  local events = {}
  for i, pmu in ipairs(require("xperf.event.pmu").cores()) do events[i] = from_hardware(known, pmu, typed) end
  return #events > 0 and events or { from_hardware(known, nil, typed) }
end

---The event that `pmu/terms/` means on one PMU.
---@param pmu xperf.Pmu
---@param node xperf.EventNode
---@return xperf.Event
local function from_terms(pmu, node)
  local typed = assert(node.terms)
  for i, term in ipairs(typed) do
    local name = term.name == "event" and term.value and not terms.integer(term.value) and term.value
      or not term.value and not pmu:format(term.name) and not terms.is_common(term.name) and term.name
    if name then
      local others = lists.copy(typed)
      table.remove(others, i)
      local alias, known = alias_of(pmu, name), generic.find(name)
      if alias then return from_alias(pmu, alias, others) end
      if known and pmu.core and (known.kind == "hardware" or known.kind == "cache") then
        return from_hardware(known, pmu, others)
      end
      if known and known.kind == pmu.name then return from_generic(known, others)[1] end
    end
  end
  local event = on_pmu(pmu, node.text:match("/(.*)/"))
  terms.apply(event, typed, pmu)
  return event
end

---@param node xperf.EventNode
---@return xperf.Event[]
local function from_name(node)
  local name, typed = assert(node.name), node.terms or {}
  local accounted = generic.accounted[name:lower()]
  if accounted then
    local event = from_generic(assert(generic.find("cpu-clock")), typed)[1]
    event.base, event.wall, event.clock = name:lower(), accounted.time, nil
    return { event }
  end
  local known = generic.find(name)
  if known and not (node.terms and name == "node") then return from_generic(known, typed) end
  local pmus, events, problem = require("xperf.event.pmu"), {}, nil
  if node.terms then
    for _, pmu in ipairs(pmus.matching(name)) do
      -- Of the PMUs that a pattern fits, some may lack the event.
      local ok, result = pcall(from_terms, pmu, node)
      if ok then events[#events + 1] = result else problem = problem or result end
    end
  end
  if #events > 0 then return events end
  if problem then error(problem, 0) end
  -- A server has hundreds of PMUs, so they are not asked one by one.
  local in_sysfs, in_files = pmus.owners(name), require("xperf.event.vendor").owners(name)
  for _, pmu in ipairs(pmus.all()) do
    if in_sysfs[pmu] or in_files[pmu] then events[#events + 1] = from_alias(pmu, assert(alias_of(pmu, name)), typed) end
  end
  local code = not events[1] and terms.raw_code(name)
  if not code then return events end
  local raw = lists.append({ { name = "config", value = code } }, typed)
  for i, pmu in ipairs(pmus.cores()) do
    events[i] = on_pmu(pmu, name)
    terms.apply(events[i], raw, pmu)
  end
  if #events == 0 then
    events[1] = new_event(name, "cpu", { type = TYPE.raw })
    events[1].core = true
    terms.apply(events[1], raw)
  end
  return events
end

---A probe as it was typed. `xperf.probe` finds its places once the target is known.
---@class xperf.Probe
---@field kind "uprobe"|"usdt"|"kprobe"|"tracepoint"
---@field is_return boolean
---@field path? string
---@field symbol string A function, a USDT probe or a tracepoint.
---@field arguments xperf.Argument[]
---@field name string The event, without arguments, terms or modifiers.
---@field text string The same with its arguments.

---@param kind string
---@param symbol string
---@param node xperf.EventNode
---@return xperf.Probe
local function new_probe(kind, symbol, node)
  local name = (node.probe and node.probe .. ":" or "") .. (node.path and node.path .. ":" or "") .. symbol
  return {
    kind = kind, is_return = node.probe ~= nil and node.probe ~= kind, path = node.path, symbol = symbol, name = name,
    arguments = require("xperf.event.arguments").parse(node.arguments),
    text = ("%s(%s)"):format(name, node.arguments or ""),
  }
end

---@param node xperf.EventNode
---@return xperf.Event[]
local function from_tracepoint(node)
  if generic.find(node.name) then return {} end -- mistyped modifiers, which need no tracefs to explain
  local tracefs, pattern, events = require("xperf.core.tracefs"), node.name .. ":" .. node.tracepoint, {}
  for i, name in ipairs(tracefs.id(pattern) and { pattern } or tracefs.list(pattern)) do
    events[i] = new_event(name, "tracepoint", { type = TYPE.tracepoint, config = tracefs.id(name) })
    events[i].tracepoint = name
    events[i].probe = node.arguments and new_probe("tracepoint", name, node)
    terms.apply(events[i], node.terms or {})
  end
  return events
end

---@param node xperf.EventNode
---@return xperf.Event[]
local function from_breakpoint(node)
  local access, kind = node.access or "rw", 0
  for letter, flag in pairs({ r = 1, w = 2, x = 4 }) do kind = kind + (access:find(letter) and flag or 0) end
  local event = new_event(node.text, "breakpoint", {
    type = TYPE.breakpoint, config = 0, bp_type = kind,
    config1 = terms.integer(node.breakpoint) or fail("'%s' is not an address", node.breakpoint),
    config2 = terms.integer(node.length or (kind == 4 and "8" or "4")) or fail("'%s' is not a length", node.length),
  })
  terms.apply(event, node.terms or {})
  return { event }
end

---@param node xperf.EventNode
---@return xperf.Event[]
local function from_probe(node)
  local kind = node.probe:gsub("ret", "")
  local event = new_event(node.text, kind == "kprobe" and kind or "uprobe", { type = TYPE.tracepoint })
  event.probe = new_probe(kind, assert(node.symbol), node)
  terms.apply(event, node.terms or {})
  return { event }
end

---@param node xperf.EventNode
---@return xperf.Event[] events None if the name is unknown.
return function(node)
  if node.tracepoint then return from_tracepoint(node) end
  if node.breakpoint then return from_breakpoint(node) end
  if node.probe then return from_probe(node) end
  return from_name(node)
end
