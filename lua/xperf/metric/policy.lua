---Compiles a merge policy: which counters share a row, and how their values combine.
local guard = require("xperf.module.guard")
local lists = require("xperf.lists")
local schema = require("xperf.module.schema")

---What a policy sees of a counter.
---@class xperf.PolicyCounter
---@field request integer Equal for the counters that one requested event expanded to.
---@field name string That event as it was requested.
---@field event string This counter's own name, with its PMU.
---@field pmu string
---@field unit string
---@field expanded boolean The request gave several counters.
---@field core boolean It counts on one type of core.
---@field value? number For `combine`.

---@class xperf.Policy
---@field name string
---@field about? string
---@field key fun(counter: xperf.PolicyCounter): any
---@field combine fun(members: xperf.PolicyCounter[]): number?
---@field sums boolean

local policy = {}

local FUNCTION, TEXT, SWITCH = { type = "function" }, { type = "string" }, { type = "boolean" }

---@param step fun(a: number, b: number): number
---@return fun(members: xperf.PolicyCounter[]): number
local function folding(step)
  return function(members)
    local result = members[1].value --[[@as number]]
    for i = 2, #members do result = step(result, members[i].value) end
    return result
  end
end

local COMBINERS = { sum = folding(function(a, b) return a + b end), min = folding(math.min), max = folding(math.max) }
function COMBINERS.mean(members)
  return COMBINERS.sum(members) / #members
end

---@type xperf.Schema
policy.schema = { type = "record", fields = {
  about = TEXT,
  key = { type = "either", required = true, about = "Counters with equal keys share a row", forms = {
    FUNCTION, { type = "list", of = { type = "string", choices = { "request", "name", "event", "pmu", "unit" } } } } },
  when = { type = "record", about = "Only counters that match are merged; text may be a glob",
    fields = { expanded = SWITCH, core = SWITCH, name = TEXT, event = TEXT, pmu = TEXT } },
  combine = { type = "either", default = "sum", about = "How the members' values become the row's",
    forms = { FUNCTION, { type = "string", choices = { "sum", "mean", "min", "max" } } } },
} }

---@param counter xperf.PolicyCounter
---@param conditions table<string, string|boolean>
---@return boolean
local function matches(counter, conditions)
  for field, wanted in pairs(conditions) do
    local globbed = type(wanted) == "string" and require("xperf.core.system").glob_matches(wanted, counter[field])
    if not globbed and counter[field] ~= wanted then return false end
  end
  return true
end

---@param fields string[]
---@return fun(counter: xperf.PolicyCounter): string
local function key_from(fields)
  return function(counter)
    local parts = {}
    for i, field in ipairs(fields) do parts[i] = counter[field] end
    return table.concat(parts, " ")
  end
end

local STRICT = { __index = guard.strict("field of a counter",
  lists.set({ "request", "name", "event", "pmu", "unit", "expanded", "core", "value" })) }

---@param combine function
---@param place xperf.Place
---@return fun(members: xperf.PolicyCounter[]): number?
local function checked(combine, place)
  combine = guard.located(combine)
  return function(members)
    for _, member in ipairs(members) do setmetatable(member, STRICT) end
    local value = combine(members)
    if type(value) ~= "number" then
      place:fail("'combine' must return a number, not %s", value == nil and "nothing" or "a " .. type(value))
    end
    return value - value == 0 and value or nil
  end
end

---@param module xperf.Module
---@return xperf.Policy
function policy.compile(module)
  local written = schema.check(policy.schema, module.value, module.place)
  local key = type(written.key) == "function" and guard.located(written.key) or key_from(written.key)
  return {
    name = module.name,
    about = written.about,
    key = function(counter)
      local value = matches(counter, written.when or {}) and key(setmetatable(counter, STRICT)) or nil
      if value ~= value then
        module.place:at("key"):fail("'key' gave NaN for %s; return nil to leave a counter unmerged", counter.event)
      end
      return value
    end,
    combine = COMBINERS[written.combine] or checked(written.combine, module.place:at("combine")),
    sums = written.combine == "sum",
  }
end

---Tries the policy on an alias that two PMUs know, which is enough to run its functions.
---@param module xperf.Module
---@return string summary
function policy.check(module)
  local compiled, members = policy.compile(module), {}
  for i = 1, 2 do
    local pmu = "uncore_imc_" .. i - 1
    members[i] = { request = 1, name = "cas_count_read", event = pmu .. "/cas_count_read/", pmu = pmu, unit = "",
      expanded = true, core = false }
    compiled.key(members[i])
    members[i].value = 100 * i
  end
  compiled.combine(members)
  return "a merge policy"
end

return policy
