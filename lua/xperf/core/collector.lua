---Counts a session's samples into hists by raw facts.
local engine = require("xperf.core.reading")
local ffi = require("ffi")
local hist = require("xperf.core.hist")
local C = engine.C

local collector = {}

---Set in the event key of the row that totals the samples of unwanted tasks.
collector.UNWANTED = tonumber(C.XP_UNWANTED) --[[@as integer]]
collector.MOST_COLUMNS = tonumber(C.XP_MAX_COLUMNS) - 1

local ROW_KINDS = { samples = C.XP_ROW_PER_SAMPLE, branches = C.XP_ROW_PER_BRANCH, blocks = C.XP_ROW_PER_BLOCK }

---@class xperf.Fact
---@field fact string An `xp_fact` in lower case, without its prefix.
---@field step? number
---@field field? string The tracepoint field's name.
---@field combine? xperf.Combine For a hist's fields.

---@class xperf.Plan
---@field rows "samples"|"branches"|"blocks"
---@field keys xperf.Fact[] After the event, which is key 0.
---@field fields xperf.Fact[]
---@field timed? boolean It also has a timeline.

---@class xperf.Collector
---@field hists table<xperf.Plan, xperf.Cells>
---@field timelines table<xperf.Plan, any> Each an `xp_timeline *`.
---@field package handle any
---@field package kept table What the engine points into.
local Collector = {}
Collector.__index = Collector

---@param session xperf.Session
---@param facts xperf.Fact[]
---@param kept table
---@return any columns
local function columns_of(session, facts, kept)
  local columns = engine.new("xp_fact_column[?]", #facts + 1)
  for i, fact in ipairs(facts) do
    local column = columns[i - 1]
    column.fact, column.step = C["XP_FACT_" .. fact.fact:upper()], fact.step or 0
    if fact.field then
      local fields = engine.new("const xp_trace_field *[?]", #session.events)
      for _, event in ipairs(session.events) do
        local field = event.tracepoint and event.tracepoint.field[fact.field]
        fields[event.index] = field and field.description
      end
      column.fields, kept[#kept + 1] = fields, fields
    end
  end
  kept[#kept + 1] = columns
  return columns
end

---@param session xperf.Session One that has not been read.
---@param plans xperf.Plan[]
---@return xperf.Collector
function collector.new(session, plans)
  local described = engine.new("xp_plan[?]", #plans)
  local self = setmetatable({ hists = {}, timelines = {}, kept = { session, described } }, Collector)
  for i, plan in ipairs(plans) do
    local combines = {}
    for k, field in ipairs(plan.fields) do combines[k] = field.combine end
    self.hists[plan] = hist.new(#plan.keys + 1, combines)
    local entry = described[i - 1]
    entry.kind, entry.hist = ROW_KINDS[plan.rows], self.hists[plan].handle
    self.timelines[plan] = plan.timed and ffi.gc(C.xp_timeline_new(), C.xp_timeline_free) or nil
    entry.timeline = self.timelines[plan]
    entry.keys, entry.fields = columns_of(session, plan.keys, self.kept), columns_of(session, plan.fields, self.kept)
  end
  self.handle = ffi.gc(C.xp_collector_new(session.handle, described, #plans), C.xp_collector_free)
  return self
end

---Counts some more, on all cores.
---@return boolean more
function Collector:step()
  return C.xp_collector_step(self.handle)
end

---Instead of `step`: counts one row of a batch.
---@param row any An `xp_sample *`.
---@param given any The values of the "given" facts, from 0.
function Collector:add(row, given)
  C.xp_collector_add(self.handle, row, given)
end

---Brings `hists` up to date.
function Collector:flush()
  C.xp_collector_flush(self.handle)
end

---For a live session: now and then frees what the hists no longer refer to.
---@return boolean did Then the session's values have to be renewed.
function Collector:forget()
  self:flush()
  return C.xp_collector_forget(self.handle)
end

---Frees the engine's part now, and empties the hists.
function Collector:free()
  C.xp_collector_free(ffi.gc(self.handle, nil))
  self.handle = nil
  for _, raw in pairs(self.hists) do raw:decay(0) end
end

return collector
