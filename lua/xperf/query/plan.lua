---What the engine has to count for some sections. Sections that count the same kind of row at the same cost share one
---hist, whose keys are all the raw facts that any of them needs.
local collector = require("xperf.core.collector")
local fail = require("xperf.fail")
local keys = require("xperf.query.key")

local plan = {}

-- What `sym` and its like look at, where rows are not of samples: a branch's target, as in perf, and a block's end.
local OWN_PLACE = { branches = "branch_to", blocks = "branch_from" }

---@class xperf.Plan
---@field shape? xperf.Shape What becomes of its stacks.
---@field apart? boolean It is one section's, which wants each raw row as it is.
---@field sample_keys xperf.Key[] Those that are computed for each sample. All of a query's plans share the list.

---All that is counted in each recording.
---@class xperf.Plans: { [integer]: xperf.Plan }
---@field sample_keys xperf.Key[]
---@field symbols? boolean Something shows the names of functions.
---@field source_lines? boolean
---@field inlines? boolean Something sees inlined calls as frames.
---@field compares? boolean Renamed objects may have to be recognised by their functions.
---@field looks_closely? boolean Something may tell the instructions of one function apart.

---The place of a fact in a list, which gains it if it is new.
---@param facts xperf.Fact[]
---@param wanted xperf.Fact
---@return integer
function plan.position(facts, wanted)
  for i, fact in ipairs(facts) do
    if fact.fact == wanted.fact and fact.step == wanted.step and fact.field == wanted.field
      and fact.combine == wanted.combine then
      return i
    end
  end
  if #facts == collector.MOST_COLUMNS then fail("the report needs more than %d keys or measures", #facts) end
  facts[#facts + 1] = wanted
  return #facts
end

---@param own xperf.Plan
---@param key xperf.Key
---@return xperf.Fact[]
local function facts_of(own, key)
  local source = key.source
  if source.per_sample then
    local index = 1
    while own.sample_keys[index] and own.sample_keys[index] ~= key do index = index + 1 end
    own.sample_keys[index] = key
    return { { fact = "given", step = index - 1 } }
  end
  if source.of_callers and OWN_PLACE[own.rows] then return { { fact = OWN_PLACE[own.rows] } } end
  return type(source.facts) == "function" and source.facts(key.argument) or source.facts --[[@as xperf.Fact[] ]]
end

---Where a key's facts are in a plan's raw rows.
---@param own xperf.Plan
---@param key xperf.Key
---@return integer[]
function plan.columns(own, key)
  local columns = {}
  for i, fact in ipairs(facts_of(own, key)) do columns[i] = plan.position(own.keys, fact) end
  return columns
end

---@param own xperf.Plan
---@return {stack: integer, leaf: integer} # Where its raw rows have their stack and their own location.
function plan.stack_columns(own)
  local columns = plan.columns(own, keys.of_source("stack"))
  return { stack = columns[1], leaf = columns[2] }
end

---@param own xperf.Plan
---@return integer? # Where its raw rows have the code that they are of, if they do.
function plan.code_column(own)
  local columns = {}
  for column, fact in ipairs(own.keys) do columns[fact.fact] = column end
  return columns.branch_from or columns.branch_to or columns.location
end

---@param plans xperf.Plans
---@param section xperf.Section
---@return xperf.Plan
local function plan_for(plans, section)
  local cost = { fact = section.spec.weigh_by == "weight1" and "cost" or "period", combine = "sum" }
  for _, other in ipairs(section.apart and {} or plans) do
    if other.rows == section.rows and other.fields[1].fact == cost.fact and other.shape == section.shape then
      return other
    end
  end
  plans[#plans + 1] = {
    rows = section.rows, keys = {}, fields = { cost }, shape = section.shape, sample_keys = plans.sample_keys,
    apart = section.apart, timed = section.timed,
  }
  return plans[#plans]
end

---@param sections xperf.Section[] Each gets its `plan`.
---@return xperf.Plans
function plan.of_sections(sections)
  local plans = { sample_keys = {} }
  for _, section in ipairs(sections) do
    local own = plan_for(plans, section)
    section.plan = own
    for _, key in ipairs(section:all_keys()) do
      plan.columns(own, key)
      for _, need in ipairs({ "symbols", "source_lines", "looks_closely" }) do
        plans[need] = plans[need] or key.source[need]
      end
      plans.inlines = plans.inlines or key.inlines
    end
    for _, key in ipairs(section.frame_keys or {}) do
      plans.looks_closely = plans.looks_closely or key.source.looks_closely
      plans.source_lines = plans.source_lines or key.source.source_lines
    end
    for _, key in ipairs(section.spare_keys or {}) do plan.columns(own, key) end
    for _, column in ipairs(section.columns) do
      if column.measure and column.measure.field then plan.position(own.fields, column.measure.field) end
    end
    if section.spread then plan.position(own.fields, section.spread.field) end
    if section:uses_stacks() or section.shape then plan.stack_columns(own) end
    plans.compares = plans.compares or section.method ~= nil
    plans.symbols = plans.symbols or section.shape ~= nil or section.take ~= nil
    plans.inlines = plans.inlines or section:uses_stacks() and section.inlines
  end
  plans.inlines = plans.inlines and (plans.symbols or plans.source_lines)
  return plans
end

return plan
