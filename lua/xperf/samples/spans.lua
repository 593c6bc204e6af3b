---`xperf.spans`: pairs each enter with its exit by a key, such as a thread's id.
local spans = {}

local DEFAULT_LIMIT = 65536
local SETTINGS = { type = "record", fields = {
  key = { type = "list", of = { type = "string" } }, limit = { type = "integer" }, nested = { type = "boolean" },
  name = { type = "string" },
} }
local PARTS = { tid = true, thread = true, pid = true, cpu = true }

---The part of a sample that a key is.
---@alias xperf.KeySource {part: "tid"|"thread"|"pid"|"cpu"|"fields", field: string?}

---@class xperf.Spans
---@field open integer How many have been entered and not left.
---@field lost integer How many were dropped because samples were lost while they were open.
---@field cut integer How many were dropped because a filter hid what may have ended them.
---@field evicted integer How many were dropped, oldest first, to stay within the limit.
---@field sources? xperf.KeySource[] What its keys are declared to be.
---@field package name string For a timeline, unless a span's value is text.
---@field package limit integer
---@field package since table<any, number>
---@field package values table<any, any>
---@field package outer? table<any, table> With `nested`: the span that each one interrupted, which has its own.
local Spans = {}
Spans.__index = Spans

---@type table<xperf.Spans, true>
local all = setmetatable({}, { __mode = "k" })

---A script's declared spans, which the engine or the kernel holds.
---@class xperf.HeldSpans
---@field lose fun()
---@field move_thread fun(old: integer, new: integer)
---@field left_out fun(why: "lost"|"cut"|"evicted"): integer

---@type xperf.HeldSpans?
local held

---Under a filter: is told of each span as it starts.
---@type fun(self: xperf.Spans, key: any)?
local witness

---For a timeline: is told of each span as it ends.
---@type fun(name: string, key: any, from: number, to: number)?
local observer

---@param declared? string[]
---@param where xperf.Place
---@return xperf.KeySource[]?
local function key_sources(declared, where)
  local sources = {}
  for i, name in ipairs(declared or {}) do
    local field = name:match("^fields%.([%w_]+)$")
    if not (field or PARTS[name]) then
      where:at("key"):fail('a key is "tid", "thread", "pid", "cpu" or "fields.NAME", not \'%s\'', name)
    end
    sources[i] = { part = field and "fields" or name, field = field }
  end
  return sources[1] and sources or nil
end

---@param settings? {key: string|string[]?, limit: integer?, nested: boolean?, name: string?}
---@return xperf.Spans
function spans.new(settings)
  local where = settings and require("xperf.module.place").of_caller(2)
  settings = where and require("xperf.module.schema").check(SETTINGS, settings, where) or {}
  if (settings.limit or 1) < 1 then error("the limit of open spans must be 1 or more", 2) end
  local self = setmetatable({
    open = 0, lost = 0, cut = 0, evicted = 0, limit = settings.limit or DEFAULT_LIMIT,
    name = settings.name or "span", since = {}, values = {}, outer = settings.nested and {} or false,
    sources = key_sources(settings.key --[[@as string[]?]], where --[[@as xperf.Place]]) or false,
  }, Spans)
  all[self] = true
  return self
end

---Drops the older half at once, which keeps the cost per span constant.
---@param self xperf.Spans
local function evict(self)
  local keys, since, goal = {}, self.since, math.floor(self.limit / 2)
  for key in pairs(since) do keys[#keys + 1] = key end
  table.sort(keys, function(a, b) return since[a] < since[b] end)
  for _, key in ipairs(keys) do
    if self.open <= goal then return end
    -- All the levels of a key go together, or the exits to come would pair with the wrong ones.
    while self:exit(key, 0) do self.evicted = self.evicted + 1 end
  end
end

---Starts a span. One that is open under this key is replaced, or with `nested` resumes after this one.
---@param key any
---@param time number
---@param value? any Comes back from `exit`.
function Spans:enter(key, time, value)
  if key == nil or type(time) ~= "number" then error("enter needs a key and a time, as in enter(s.tid, s.time)", 2) end
  if witness then witness(self, key) end
  local since = self.since[key]
  if not since or self.outer then
    if self.open >= self.limit then
      evict(self)
      since = self.since[key]
    end
    if since then self.outer[key] = { since = since, value = self.values[key], outer = self.outer[key] } end
    self.open = self.open + 1
  end
  self.since[key], self.values[key] = time, value
end

---@param key any
---@param time number
---@return number? duration Nothing if no span is open under this key.
---@return any value
function Spans:exit(key, time)
  local since = self.since[key]
  if not since then return nil, nil end
  local value, outer = self.values[key], self.outer and self.outer[key]
  if outer then
    self.since[key], self.values[key], self.outer[key] = outer.since, outer.value, outer.outer
  else
    self.since[key], self.values[key] = nil, nil
  end
  self.open = self.open - 1
  if observer and time >= since then observer(type(value) == "string" and value or self.name, key, since, time) end
  return time - since, value
end

---@param key any
---@return boolean
function Spans:is_open(key)
  return self.since[key] ~= nil
end

---Ends every open span, as at the end of a recording.
---@param time number
---@param visit fun(duration: number, value: any, key: any)
function Spans:exit_all(time, visit)
  for key in pairs(self.since) do
    for duration, value in function() return self:exit(key, time) end do visit(duration, value, key) end
  end
end

---@param self xperf.Spans
---@return integer dropped
local function drop_all(self)
  local dropped = self.open
  if dropped > 0 then self.open, self.since, self.values, self.outer = 0, {}, {}, self.outer and {} end
  return dropped
end

---@param self xperf.Spans
---@param key any
function spans.cut(self, key)
  if not self.since[key] then return end
  self:exit(key, 0)
  self.cut = self.cut + 1
  return spans.cut(self, key) -- the levels around it
end

---@param self xperf.Spans
function spans.cut_all(self)
  self.cut = self.cut + drop_all(self)
end

---A thread has a new id, which was that of one that has ended.
---@param old integer
---@param new integer
function spans.move_thread(old, new)
  if held then held.move_thread(old, new) end
  for self in pairs(all) do
    if self.sources and self.sources[1].part == "tid" then
      repeat until not self:exit(new, 0)
      for _, by_key in ipairs({ self.since, self.values, self.outer or nil }) do
        by_key[new], by_key[old] = by_key[old], nil
      end
    end
  end
end

---@param told fun(self: xperf.Spans, key: any)
function spans.tell(told)
  witness = told
end

---@param told fun(name: string, key: any, from: number, to: number)
function spans.on_exit(told)
  observer = told
end

---Samples were lost, so any open span's exit may be among them.
function spans.lose_all()
  if held then held.lose() end
  for self in pairs(all) do self.lost = self.lost + drop_all(self) end
end

---@return boolean
function spans.exist()
  return next(all) ~= nil or held ~= nil
end

---@param declared xperf.HeldSpans
function spans.enrol(declared)
  held = declared
end

---Keeps spans from pairing while records were being lost, which is before the loss is reported. To be called before
---each batch, so that a script with no spans is spared the search.
---@param view xperf.SampleView
function spans.guard(view)
  if spans.exist() then view:foresee_losses(spans.lose_all) end
end

---Lets go of the spans made so far, so that the next script's notes are its own.
function spans.forget_all()
  all, held = setmetatable({}, { __mode = "k" }), nil
end

---@return xperf.Note[]
function spans.notes()
  local lost, cut, evicted, undeclared, notes = 0, 0, 0, false, {}
  if held then lost, cut, evicted = held.left_out("lost"), held.left_out("cut"), held.left_out("evicted") end
  for self in pairs(all) do
    lost, cut, evicted = lost + self.lost, cut + self.cut, evicted + self.evicted
    undeclared = undeclared or self.cut > 0 and not self.sources
  end
  local function note(kind, count, why, cure)
    local message = ("%d span%s %s, and %s left out; %s"):format(
      count, count == 1 and "" or "s", why, count == 1 and "was" or "were", cure)
    notes[#notes + 1] = count > 0 and { kind = kind, message = message } or nil
  end
  note("lost", lost, "crossed lost samples", "raise -m")
  note("spans", cut, "may have ended in samples that a filter hid",
    undeclared and 'widen the filter, or declare their key, as in xperf.spans { key = "tid" }' or "widen the filter")
  note("spans", evicted, "did not end before the limit of open spans was reached", "raise the limit")
  return notes
end

return spans
