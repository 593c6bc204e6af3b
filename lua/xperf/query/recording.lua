---One recording on its way through a query: described, counted by raw facts, named, and at last closed.
---
---What a query needs to know beforehand, and what its notes need afterwards, outlasts the session. So a query of a
---thousand recordings has only one of them open at a time.
local collector = require("xperf.core.collector")
local dictionary = require("xperf.core.dictionary")
local events = require("xperf.query.events")
local fail = require("xperf.fail")
local hist = require("xperf.core.hist")
local input = require("xperf.samples.input")
local maps = require("xperf.maps")
local measured = require("xperf.samples.measured")
local plan = require("xperf.query.plan")
local quality = require("xperf.samples.quality")
local system = require("xperf.core.system")
local unnamed = require("xperf.query.unnamed")

local recording = {}

local MANY_LOCATIONS = 100000
local WHILE_OPEN = { "session", "collector", "advance", "rows", "key_values", "blocks", "pairs", "sample_values" }

---@class xperf.QueryRecording
---@field name string The path, or what else it reads.
---@field number integer Among a query's recordings.
---@field host string
---@field command? string What was recorded.
---@field size? number In bytes, if it is a plain file.
---@field is_stream boolean It can be read only once.
---@field events xperf.OwnEvent[]
---@field fields table<string, boolean> The names of its tracepoints' fields.
---@field duration? number In nanoseconds, if its header says.
---@field options table<string, any> Its filters and its symbol options.
---@field session xperf.Session While it is open.
---@field rows table<xperf.Plan, xperf.Cells> Once it is settled: the raw rows of each plan.
---@field blocks table<integer, xperf.Block> By the location of their ends.
---@field plans xperf.Plans
---@field package collector xperf.Collector
---@field package advance fun(): boolean
---@field package coarse? boolean
---@field package sample_values xperf.Dictionary What the keys from samples gave.
---@field package key_values table<xperf.Key, table<any, any>> What each key gave for each id.
---@field package pairs xperf.Cells
---@field package outcome? {totals: xperf.SessionTotals, notes: xperf.Note[], unnamed: xperf.UnnamedCode[]} Once closed.
---@field package unnamed_code? xperf.UnnamedCode[] Once the raw rows are gone.
local Recording = {}
Recording.__index = Recording

---@param self xperf.QueryRecording
local function forget_ids(self)
  self.key_values, self.blocks, self.pairs = maps.memo(function() return {} end), {}, hist.new(2)
end

---@param session xperf.Session Unread, and opened without the filters on places, which a query applies itself.
---@param options table<string, any> Those that it was opened with.
---@return xperf.QueryRecording
function recording.of_session(session, options)
  local status = not session.live and system.status(session.name) or {}
  local first, last = session:stated_times()
  return setmetatable({
    name = session.name, host = session.host or "[unknown]", number = 1, options = options, session = session,
    command = measured.command(session),
    size = status.regular and status.size or nil, is_stream = not (status.regular or status.directory),
    events = events.of_session(session), fields = session:field_names(), duration = first and last - first,
  }, Recording)
end

---@param path? string A path, "-", or nothing for the default.
---@param options table<string, any> The command's.
---@return xperf.QueryRecording
function recording.open(path, options)
  return recording.of_session(input.open(path, options, { places = true }), options)
end

---@param field string Of samples, or "stacks" for any kind of call chain.
---@return boolean # Whether any of its events has it.
function Recording:has(field)
  for _, event in ipairs(self.events) do
    if event.has[field] or field == "stacks" and event.has_stacks then return true end
  end
  return false
end

---Refuses a section that asks for something that was not recorded.
---@param section xperf.Section
function Recording:check(section)
  local may_lack = {}
  for _, key in ipairs(section:all_keys()) do
    if key.optional and key.argument then may_lack[key.argument] = true end
    local needs = not key.optional and key.source.needs
    if needs and not self:has(needs.field) then
      local what = needs.field == "branch_stack" and "branch stacks" or needs.field .. " field"
      fail("%s has no %s for the key '%s'; record with %s", self.name, what, key.name, needs.flag)
    end
  end
  if section.rows ~= "samples" and not self:has("branch_stack") then
    fail("%s has no branch stacks; record with -b", self.name)
  end
  for _, facts in ipairs({ section.plan.keys, section.plan.fields }) do
    for _, fact in ipairs(facts) do
      if fact.field and not (self.fields[fact.field] or may_lack[fact.field]) then
        fail("%s: %s", self.name, require("xperf.suggest").unknown("field", fact.field, self.fields))
      end
    end
  end
end

-- Counting -------------------------------------------------------------------------------------------------------

---Counts in time order, so that keys can look at each sample.
---@param self xperf.QueryRecording
---@return fun(): boolean
local function per_sample_step(self)
  local keys, id_of = self.plans.sample_keys, assert(self.sample_values.id_of)
  local view, given = require("xperf.core.sample_view").new(self.session), hist.numbers(#keys)
  return function()
    local rows, count, ended = view:pull()
    for row = 0, count - 1 do
      local sample = view:wrap(rows + row)
      for i = 1, #keys do given[i - 1] = id_of((keys[i].value(sample, keys[i].argument))) end
      self.collector:add(rows + row, given)
    end
    return not ended
  end
end

---Gets ready to count. A live source may start again with other plans.
---@param plans xperf.Plans
---@param once? boolean It will be settled once, and grouped only by the plans' own keys. Unless one of those needs
---  instructions, it then keeps one place for each function, or for each object.
function Recording:start(plans, once)
  self.session = self.session or input.open(self.name, self.options, { places = true })
  local session = self.session
  if plans.symbols then session:expect_symbols() end
  -- Keys that look at each sample have to see it as it is reshaped.
  if plans.sample_keys[1] and plans[1].shape and not plans[2] then plans[1].shape:stream(session) end
  self.plans, self.collector, self.sample_values = plans, collector.new(session, plans), dictionary.new()
  self.advance = plans.sample_keys[1] and per_sample_step(self) or function() return self.collector:step() end
  self.coarse = once and not plans.looks_closely
  if self.coarse and (plans.symbols or plans.source_lines or plans.compares) then
    session:merge_unmapped()
  elseif self.coarse then
    session:merge_objects()
  end
  forget_ids(self)
end

---Reads some more. A live source that is idle returns within some tens of milliseconds.
---@return boolean more
function Recording:step()
  return self.advance()
end

---Merges the raw rows that differ only in where in one function they lie.
---@param raw xperf.Cells It may be emptied.
---@param own xperf.Plan
---@param session xperf.Session
---@return xperf.Cells
local function folded(raw, own, session)
  local columns = {}
  for column, fact in ipairs(own.keys) do columns[fact.fact] = column end
  -- Rows by address would stay about as many.
  if own.apart or not columns.location or columns.address or columns.ip then return raw end
  local fewer = raw:folded(columns.location, session)
  if fewer ~= raw then raw:decay(0) end -- gives its memory back
  return fewer
end

---Brings the raw rows up to date, reshapes their stacks, and names their locations.
function Recording:settle()
  local session, plans = self.session, self.plans
  self.collector:flush()
  self.rows = {}
  for _, own in ipairs(plans) do
    local raw = self.collector.hists[own]
    if own.shape and not session.reshaper then
      local columns = plan.stack_columns(own)
      raw = own.shape:rows(session, raw, columns.leaf, columns.stack)
    end
    self.rows[own] = raw
  end
  if plans.symbols or plans.inlines then session:symbolise(plans.inlines) end
  if plans.source_lines and not plans.inlines then session:find_lines() end
  if self.coarse and plans.symbols then
    for _, own in ipairs(plans) do self.rows[own] = folded(self.rows[own], own, session) end
  end
end

---@param own xperf.Plan
---@return any # When each of its samples was taken, if it is timed: an `xp_timeline *`.
function Recording:timeline(own)
  return self.collector.timelines[own]
end

---For a live source: lets what has been counted fade.
---@param factor number 0 clears.
function Recording:decay(factor)
  self.collector:flush()
  for _, raw in pairs(self.collector.hists) do raw:decay(factor) end
end

---For a live source: frees what only faded samples needed. Tables made earlier are no longer valid.
function Recording:forget()
  if not self.collector:forget() then return end
  self.session:renew_values()
  forget_ids(self)
end

-- Keys -----------------------------------------------------------------------------------------------------------

---One id, from 1, for a subject that takes two facts.
---@param first any
---@param second any
---@return integer
function Recording:pair_id(first, second)
  self.pairs.keys[0], self.pairs.keys[1] = first, second
  return self.pairs:find() + 1
end

---@param id integer
---@return integer first
---@return any second A `uint64_t`.
function Recording:pair(id)
  return self.pairs:key(id - 1, 0), self.pairs:wide_key(id - 1, 1)
end

---A key's function runs once for each distinct subject, however many samples, sections or refreshes there are.
---@param key xperf.Key
---@return fun(id: any): any # From the id of a subject to the key's value.
function Recording:evaluator(key)
  local subject_of, value_of, argument = key.source.subject, key.value, key.argument
  if key.source.per_sample then
    local value_at = self.sample_values.value_at
    return function(id) return id == 0 and key.default or value_at(id) end
  end
  local function evaluate(id)
    local value = id
    if subject_of then value = subject_of(self, id, argument) end
    if value_of then value = value_of(value, argument) end
    if value == nil or value ~= value then return key.default end
    return value
  end
  if not value_of or key.source.changes then return evaluate end
  local known = self.key_values[key]
  return function(id)
    if known[id] == nil then known[id] = evaluate(id) end
    return known[id]
  end
end

---Gives each raw row a number by its subject for a key. The engine sorts the rows into classes with one subject, so
---that Lua sees each subject once.
---@param own xperf.Plan
---@param key xperf.Key
---@param number_of fun(id: any): integer
---@param wanted? any Rows with 0 here get 0, as do those that the filters on tasks refused.
---@return any numbers Indexed from 0.
function Recording:number_rows(own, key, number_of, wanted)
  local raw, source, at, session = self.rows[own], key.source, plan.columns(own, key), self.session
  local deciding = { unpack(at) }
  if source.by_event then deciding[#deciding + 1] = 0 end
  local numbers, examples, count = raw:classify(deciding, session, source.depends_on, wanted)
  local by_class, read, id_at = examples, source.read, source.id_at
  for class = 1, count do
    local id
    if read then
      id = read(self, raw, examples[class], at, key.argument)
    else
      id = raw:key(examples[class], at[1])
      if id_at then id = id_at(session, id) end
    end
    by_class[class] = number_of(id) -- in place of its example
  end
  for row = 0, raw:count() - 1 do numbers[row] = by_class[numbers[row]] end
  return numbers
end

-- Afterwards -----------------------------------------------------------------------------------------------------

---@return number
function Recording:bytes_read()
  return self.session and self.session:bytes_read() or self.outcome and self.size or 0
end

---@return xperf.SessionTotals
function Recording:totals()
  return self.outcome and self.outcome.totals or self.session:totals()
end

---@return xperf.Note[] notes On the quality of what has been read.
---@return xperf.UnnamedCode[] unnamed
function Recording:notes()
  if self.outcome then return self.outcome.notes, self.outcome.unnamed end
  local shows_names = self.rows and (self.plans.symbols or self.plans.source_lines)
  return quality(self.session), self.unnamed_code or shows_names and unnamed.find(self.session, self.rows) or {}
end

---Frees the raw rows once they have been summed. The session stays open, for the names.
function Recording:drop_rows()
  if not self.rows then return end
  local shows_names = self.plans.symbols or self.plans.source_lines
  if self.session:location_count() > MANY_LOCATIONS then collectgarbage() end -- the arrays that summed them
  self.unnamed_code = shows_names and unnamed.find(self.session, self.rows) or {}
  for _, raw in pairs(self.rows) do raw:decay(0) end
end

---Frees all that the engine holds for it. One that has not been read is opened again when its turn comes.
function Recording:close()
  if self.rows then
    local notes, unnamed_code = self:notes()
    self.outcome = { totals = self.session:totals(), notes = notes, unnamed = unnamed_code }
    for _, raw in pairs(self.rows) do raw:decay(0) end
    self.collector:free()
  end
  self.session:close()
  for _, field in ipairs(WHILE_OPEN) do self[field] = nil end
end

return recording
