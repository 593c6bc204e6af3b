---`xperf.drive`: feeds made-up samples to a script, for its tests. It needs no recording and no privileges.
local definition = require("xperf.script.definition")
local fail = require("xperf.fail")
local maps = require("xperf.maps")
local memory_access = require("xperf.core.data_source")
local names = require("xperf.script.names")
local outlet = require("xperf.command.outlet")
local payload = require("xperf.core.payload")
local sample = require("xperf.core.sample")
local reading = require("xperf.table.reading")
local spans = require("xperf.samples.spans")

local driver = {}

local DEFAULTS = {
  comm = "test", pid = 1, cpu = 0, period = 1, ip = 0, addr = 0, in_kernel = false, sym = "[unknown]",
  dso = "[unknown]", srcline = "??:0", weight1 = 0, weight2 = 0, weight3 = 0, data_src = 0,
}

---@class xperf.Driver
---@field script xperf.Script
---@field tables xperf.TableSpec[] What the script has printed so far.
---@field package sums? xperf.MadeUpSums
---@field package time number
---@field package intervals xperf.Intervals
---@field package known table<string, any> Objects, symbols, frames, stacks and threads: one value for each.
local Driver = {}
Driver.__index = Driver

---@param kind string
---@param key string
---@param value table
---@param shown string
---@return table
function Driver:intern(kind, key, value, shown)
  key = kind .. "\0" .. key
  self.known[key] = self.known[key] or setmetatable(value, {
    __metatable = kind, __tostring = function() return shown end,
    __concat = function(a, b) return tostring(a) .. tostring(b) end,
  })
  return self.known[key]
end

---@param symbol string
---@param object string
---@param srcline string
---@return xperf.Frame
function Driver:frame(symbol, object, srcline)
  local dso = self:intern("dso", object, { name = object, path = object }, object)
  local key = symbol .. "\0" .. object
  local sym = self:intern("sym", key, { name = symbol, dso = dso, known = symbol ~= DEFAULTS.sym }, symbol)
  return self:intern("frame", key .. "\0" .. srcline, { sym = sym, dso = dso, srcline = srcline }, symbol)
end

---@param symbols string[] Leaf first.
---@param object string
---@return xperf.Stack
function Driver:stack(symbols, object)
  local frames, root_first = { cut = false }, {}
  for i, symbol in ipairs(symbols) do
    frames[i], root_first[#symbols + 1 - i] = self:frame(symbol, object, DEFAULTS.srcline), symbol
  end
  local shown = table.concat(root_first, ";")
  return self:intern("stack", shown .. "\0" .. object, frames, shown)
end

---@param event string
---@param given table<string, any>
---@return table<string, any>
function Driver:complete(event, given)
  local values = maps.copy(DEFAULTS)
  for name, value in pairs(given) do values[sample.checked_name(name)] = value end
  values.event, values.recording = self:intern("event", event, { name = event }, event), self.script.recording
  values.time, values.tid = given.time or self.time, given.tid or values.pid
  values.pid = given.pid or values.tid
  values.clock, values.mem = given.clock or values.time, given.mem or memory_access(values.data_src)
  values.thread = self:intern("thread", tostring(values.tid),
    { pid = values.pid, tid = values.tid, comm = values.comm }, values.tid .. ":" .. values.comm)
  local symbol, fields = given.sym or given.stack and given.stack[1] or DEFAULTS.sym, {}
  values.frame = self:frame(symbol, given.dso or DEFAULTS.dso, values.srcline)
  values.stack = self:stack(given.stack or { symbol }, given.dso or DEFAULTS.dso)
  values.addr_sym = self:frame(given.addr_sym or DEFAULTS.sym, given.addr_dso or DEFAULTS.dso, DEFAULTS.srcline).sym
  values.addr_dso = values.addr_sym.dso
  values.sym, values.dso = values.frame.sym, values.frame.dso
  maps.merge(fields, given.fields)
  values.fields = setmetatable(fields, payload.strict(event, fields))
  values.names, values.counts, values.branches = given.names or {}, given.counts or {}, given.branches or {}
  return values
end

---Calls `act` with the script's tables going to `tables`.
---@param act fun()
function Driver:collecting(act)
  outlet.redirect(function(tbl)
    local plain = tbl:plain()
    plain.rows = reading.rows_of_objects(tbl)
    table.insert(self.tables, plain)
  end)
  local ok, problem = xpcall(act, require("xperf.command.traceback"))
  outlet.redirect()
  if not ok then error(problem, 0) end
end

---@param hooks xperf.Hook[]
---@param event string
---@param given? table<string, any>
---@param ... any
function Driver:deliver(hooks, event, given, ...)
  local values, more = self:complete(event, given or {}), { ... }
  if values.time < self.time then fail("samples come in time order, and %s is before %s", values.time, self.time) end
  self:advance(values.time)
  local s, expire = sample.made_up(values)
  self:collecting(function()
    if self.sums and self.script.hooks[event] == nil and not more[1] then self.sums:sample(event, values) end
    if self.sums and event == "exit" then self.sums:end_thread(values) end
    for _, hook in ipairs(hooks) do hook.call(s, unpack(more)) end
  end)
  expire()
end

---Lets time pass, which calls the `on_interval` hooks that are due.
---@param time number Nanoseconds since the start.
function Driver:advance(time)
  self.time = math.max(self.time, time)
  self:collecting(function() self.intervals:reach(time) end)
end

---@param event string
---@param given? table<string, any> A sample's values. `sym` and `dso` are names, `stack` is a list of names.
function Driver:sample(event, given)
  local hooks, hooked = {}, {}
  for i, hook in ipairs(self.script.hooks.sample) do
    hooks[#hooks + 1], hooked[i] = names.find(hook.event, { { name = event } })[1] and hook or nil, hook.event
  end
  if not hooks[1] then fail("%s", require("xperf.suggest").unknown("hooked event", event, hooked)) end
  self:deliver(hooks, event, given)
end

---@param kind "lost"|"switch"|"fork"|"exit"|"comm"|"mmap"
---@param given? table<string, any>
function Driver:record(kind, given)
  local hooks = self.script.hooks[kind]
    or fail("%s", require("xperf.suggest").unknown("record", kind, self.script.hooks))
  if kind == "lost" then spans.lose_all() end
  self:deliver(hooks, kind, given)
end

---@param counts table<string, number>
---@param given? table<string, any>
function Driver:read(counts, given)
  self:deliver(self.script.hooks.read, next(counts) or "group", given, counts)
end

---@return xperf.Document document The tables that the script printed, and its notes.
function Driver:finish()
  if self.sums then self.sums:stop(self.time) end
  self:collecting(function() definition.finish(self.script, self.time) end)
  local notes = spans.notes()
  for _, failure in ipairs(self.script.failures) do notes[#notes + 1] = { kind = "failure", message = failure } end
  return { tables = self.tables, quality = notes }
end

---Loads a fresh copy of a script, and starts it.
---@param word string A script's name, or a path.
---@param options? table<string, any> Values for its options.
---@param arch? string Whose system call numbers the samples have; x86_64 by default.
---@return xperf.Driver
function driver.new(word, options, arch)
  spans.forget_all()
  local script = definition.with_values(function() return options or {} end,
    function() return require("xperf.module.loader").load("scripts", word) end)
  local self = setmetatable({
    script = script, tables = {}, time = 0, known = {},
    intervals = require("xperf.script.intervals").new(script.hooks.interval),
  }, Driver)
  local recording = require("xperf.core.summary")({ name = "made-up samples", arch = arch or "x86_64", events = {} })
  if script.declarations then
    self.sums = require("xperf.script.sums.made_up").new(script.declarations, recording.arch)
    script.declarations:run_by(self.sums, script.hooks)
  end
  self:collecting(function() definition.start(script, recording) end)
  return self
end

return driver
