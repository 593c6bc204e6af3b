---The raw counts behind a report: what its sections need from one or more recordings, read in one pass each.
local collector = require("xperf.core.collector")
local dictionary = require("xperf.dictionary")
local fail = require("xperf.fail")
local section = require("xperf.report.section")
local sources = require("xperf.report.sources")

local profile = {}

-- What `sym` and its like look at, where rows are not of samples: a branch's target, as in perf, and a block's end.
local OWN_PLACE = { branches = "branch_to", blocks = "branch_from" }

---@class xperf.ProfilePart
---@field session xperf.Session
---@field collector xperf.Collector
---@field key_values table<xperf.Key, table<any, any>> What each key gave for each identity.

---@class xperf.Profile
---@field parts xperf.ProfilePart[]
---@field plans xperf.Plan[]
---@field sample_keys xperf.Key[] Those computed for each sample.
---@field sample_values xperf.Dictionary What they gave.
---@field symbols boolean Whether anything shows symbols.
---@field source_lines boolean
---@field by_instruction? boolean Some key may tell the places in one function apart.
---@field package coarse? boolean
---@field package steps (fun(): boolean)[] One for each part that has more to read.
local Profile = {}
Profile.__index = Profile

---The place of a fact in a list, which gains it if it is new.
---@param facts xperf.Fact[]
---@param wanted xperf.Fact
---@return integer
function profile.column(facts, wanted)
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

---Where a key's facts are among a plan's keys.
---@param plan xperf.Plan
---@param key xperf.Key
---@return integer[]
function Profile:columns(plan, key)
  local facts, columns = sources[key.from].facts(key.argument), {}
  if key.from == "sample" then
    local index = 1
    while self.sample_keys[index] and self.sample_keys[index] ~= key do index = index + 1 end
    self.sample_keys[index], facts = key, { { fact = "given", step = index - 1 } }
  elseif sources[key.from].per_frame and OWN_PLACE[plan.rows] then
    facts = { { fact = OWN_PLACE[plan.rows] } }
  end
  for i, fact in ipairs(facts) do columns[i] = profile.column(plan.keys, fact) end
  return columns
end

---@param event xperf.RecordedEvent
---@return boolean
function profile.has_stacks(event)
  return event.has.callchain or event.has.call_stack or event.has.stack_user and event.has.regs_user
end

---@param session xperf.Session
---@param name string
local function check_field(session, name)
  local known = session:field_names()
  if not known[name] then fail("%s: %s", session.name, require("xperf.suggest").unknown("field", name, known)) end
end

---@param session xperf.Session
---@param bound xperf.Section
local function check_recorded(session, bound)
  for _, key in ipairs(section.all_keys(bound)) do
    local needs = not key.optional and sources[key.from].needs
    if needs and not session:any_event(function(event) return event.has[needs.field] end) then
      fail("%s has no %s for the key '%s'; record with %s", session.name,
        needs.field == "branch_stack" and "branch stacks" or needs.field .. " field", key.name, needs.flag)
    end
  end
  if bound.rows ~= "samples" and not session:any_event(function(event) return event.has.branch_stack end) then
    fail("%s has no branch stacks; record with -b", session.name)
  end
  for _, facts in ipairs({ bound.plan.keys, bound.plan.fields }) do
    for _, fact in ipairs(facts) do
      if fact.field then check_field(session, fact.field) end
    end
  end
end

---@param self xperf.Profile
---@param bound xperf.Section
local function plan_section(self, bound)
  local cost, plan = { fact = bound.spec.weigh_by == "weight1" and "cost" or "period", combine = "sum" }, nil
  for _, other in ipairs(self.plans) do
    if other.rows == bound.rows and other.fields[1].fact == cost.fact and not bound.apart then plan = other end
  end
  if not plan then
    plan = { rows = bound.rows, keys = {}, fields = { cost } }
    table.insert(self.plans, plan)
  end
  bound.plan = plan
  local keys = section.all_keys(bound)
  keys[#keys + 1] = bound.graph and bound.graph.key
  for _, key in ipairs(keys) do
    local source = sources[key.from]
    local looks_closely = key.from == "stack" or key.from == "sample" or source.per_frame and not source.view
    self.by_instruction = self.by_instruction or looks_closely
  end
  for _, key in ipairs(keys) do
    self:columns(plan, key)
    self.symbols = self.symbols or sources[key.from].symbols or false
    self.source_lines = self.source_lines or sources[key.from].source_lines or false
  end
  if bound.children or bound.graph then self:columns(plan, { name = "stack", title = "Stack", from = "stack" }) end
  for _, key in ipairs(bound.spare_keys or {}) do self:columns(plan, key) end
  for _, column in ipairs(bound.columns) do
    if column.measure and column.measure.field then profile.column(plan.fields, column.measure.field) end
  end
end

---Counts in time order, so that keys can look at each sample.
---@param self xperf.Profile
---@param part xperf.ProfilePart
---@return fun(): boolean
local function per_sample_step(self, part)
  local keys, id_of = self.sample_keys, self.sample_values.id_of
  local view, given = require("xperf.core.sample_view").new(part.session), require("xperf.core.hist").numbers(#keys)
  return function()
    local rows, count, ended = view:pull()
    for row = 0, count - 1 do
      local sample = view:wrap(rows + row)
      for i = 1, #keys do given[i - 1] = id_of((keys[i].value(sample, keys[i].argument))) end
      part.collector:add(rows + row, given)
    end
    return not ended
  end
end

---@param sessions xperf.Session[] None of which has been read.
---@param sections xperf.Section[]
---@return xperf.Profile
function profile.new(sessions, sections)
  local self = setmetatable({
    parts = {}, plans = {}, sample_keys = {}, sample_values = dictionary(), steps = {}, symbols = false,
    source_lines = false,
  }, Profile)
  for _, bound in ipairs(sections) do plan_section(self, bound) end
  for i, session in ipairs(sessions) do
    for _, bound in ipairs(sections) do check_recorded(session, bound) end
    if self.symbols then session:expect_symbols() end
    local part = { session = session, collector = collector.new(session, self.plans), key_values = {} }
    self.parts[i] = part
    self.steps[i] = self.sample_keys[1] and per_sample_step(self, part) or function() return part.collector:step() end
  end
  return self
end

---Reads some more. A live source that is idle returns within some tens of milliseconds.
---@return boolean more
function Profile:step()
  if self.steps[1] and not self.steps[1]() then table.remove(self.steps, 1) end
  return self.steps[1] ~= nil
end

---Brings the raw hists up to date and names their locations.
---@param with_source? boolean
function Profile:settle(with_source)
  for _, part in ipairs(self.parts) do
    part.collector:flush()
    if self.symbols or with_source then part.session:symbolise(with_source) end
    if self.source_lines and not with_source then part.session:find_lines() end
    if self.coarse and self.symbols then part.collector:fold(part.session) end
  end
end

---Each raw hist that has sampled code, and the key that holds it.
---@return fun(): xperf.ProfilePart, xperf.Cells, integer
function Profile:places()
  return coroutine.wrap(function()
    for _, plan in ipairs(self.plans) do
      local columns = {}
      for column, fact in ipairs(plan.keys) do columns[fact.fact] = column end
      local column = columns.branch_from or columns.branch_to or columns.location
      for _, part in ipairs(column and self.parts or {}) do
        coroutine.yield(part, part.collector.hists[plan], column)
      end
    end
  end)
end

---Promises, before reading, that the profile will be settled once and grouped only by its sections' own keys.
---Unless one of those needs instructions, it then keeps only one place for each function, or for each object.
function Profile:coarsen()
  self.coarse = not self.by_instruction
  if not self.coarse then return end
  for _, part in ipairs(self.parts) do
    if self.symbols or self.source_lines then part.session:merge_unmapped() else part.session:merge_objects() end
  end
end

---@param factor number 0 clears.
function Profile:decay(factor)
  for _, part in ipairs(self.parts) do
    part.collector:flush()
    for _, raw in pairs(part.collector.hists) do raw:decay(factor) end
  end
end

---For a live source: frees what only faded samples needed. Tables made earlier are no longer valid.
function Profile:forget()
  for _, part in ipairs(self.parts) do
    if part.collector:forget() then
      part.session:renew_values()
      part.key_values = {}
    end
  end
end

return profile
