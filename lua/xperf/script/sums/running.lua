---A script's sums while it runs, wherever they are summed: brings their rows into its hists.
local compile = require("xperf.script.sums.compile")
local core = require("xperf.core.sums")
local exact = require("xperf.core.exact")
local hist = require("xperf.hist")
local syscalls = require("xperf.core.syscalls")

local running = {}

---@class xperf.RunningSums
---@field engine xperf.EngineSums
---@field compiled xperf.CompiledSums
---@field values table<xperf.SumType, fun(key: any): any> What a word of a key stands for.
---@field keeps_ids boolean Some key is a stack or a place, known by the id that the session has given it.
---@field spans_keep_ids boolean An open span may hold such an id too.
---@field in_kernel? boolean
---@field poll fun() Is called many times a second.
---@field fetch fun() Brings the engine's rows up to date.
---@field stop fun(time: number) Ends the spans that are still open.
---@field close fun(): xperf.Note[] Frees what the kernel holds.
---@field package declarations xperf.Declarations
---@field package settled? boolean The hists are not to change.
local Running = {}
Running.__index = Running

---@param engine xperf.EngineSums
---@param arch string
---@return table<xperf.SumType, fun(key: any): any>
local function plain_values(engine, arch)
  local call_name = syscalls.namer(arch)
  return {
    number = exact.signed, unsigned = exact.unsigned, none = function() return nil end,
    letter = function(key) return key ~= 0 and string.char(tonumber(key % 256) --[[@as integer]]) or "" end,
    text = function(key) return engine:text(key) end,
    file = function(key) return engine:file(key) end,
    syscall = function(key) return call_name(core.syscall_of(key)) end,
  }
end

local PLACE_OPS, START_OPS = { stack = true, place = true }, { start = true, restart = true, retime = true }

---@param program {steps: xperf.SumStep[]}
---@param ops table<string, boolean>
---@return boolean
local function has_step(program, ops)
  for _, step in ipairs(program.steps) do
    if ops[step.op] then return true end
  end
  return false
end

---@param compiled xperf.CompiledSums
---@return boolean in_rows
---@return boolean in_spans
local function keeps_places(compiled)
  local in_rows, in_spans = false, false
  for _, program in ipairs(compiled.programs) do
    if has_step(program, PLACE_OPS) then in_rows, in_spans = true, in_spans or has_step(program, START_OPS) end
  end
  return in_rows, in_spans
end

---Whoever sums fills in the functions that it needs, and the values of stacks and places.
---@param declarations xperf.Declarations
---@param events_of fun(site: xperf.SumSite): xperf.SummedEvent[]
---@param arch string
---@param chosen? xperf.SumNode
---@return xperf.RunningSums
function running.new(declarations, events_of, arch, chosen)
  local compiled = compile.sums(declarations, events_of, arch, chosen)
  local engine = core.new(compiled.spans, compiled.sums)
  local keeps_ids, spans_keep_ids = keeps_places(compiled)
  local function nothing() end
  return setmetatable({
    declarations = declarations, compiled = compiled, engine = engine, values = plain_values(engine, arch),
    keeps_ids = keeps_ids, spans_keep_ids = spans_keep_ids, poll = nothing, fetch = nothing, stop = nothing,
    close = function() return {} end,
  }, Running)
end

---@package
---@param index integer
function Running:collect_sum(index)
  local declared, types = self.declarations.sums[index], self.compiled.key_types[index]
  local rows, parts, keys = self.engine:take_rows(index), {}, {}
  hist.absorb(declared.hist, rows, function(row)
    for i, type in ipairs(types) do parts[i] = self.values[type](rows:wide_key(row, i - 1)) end
    local first = 1
    for i, column in ipairs(declared.columns) do
      keys[i] = parts[first]
      if column.label then keys[i] = column.label(unpack(parts, first, first + column.width - 1)) end
      first = first + column.width
    end
    return keys
  end)
end

---Adds to the hists what has been summed since the last time.
function Running:collect()
  if self.settled then return end
  self.fetch()
  for index in ipairs(self.declarations.sums) do self:collect_sum(index) end
end

---Tells of the spans that have ended since the last call.
---@param time number When they did.
function Running:tell_of_spans(time)
  local watched = self.declarations.watched
  if not watched then return end
  watched.time = time
  for _, index in ipairs(watched.sums) do self:collect_sum(index) end
end

---Calls a hook with the hists up to date. They stay so, since it may print one and then clear it.
---@param call function
---@param time number
function Running:with_rows(call, time)
  self:collect()
  self.settled = true
  call(time)
  self.settled = false
end

function Running:lose_spans()
  self.engine:lose_spans()
end

---@param name "lost"|"cut"|"evicted"
---@return integer
function Running:spans_left_out(name)
  local cuts = name == "cut" and self.compiled.cuts
  local count = cuts and self.engine:first_count(cuts) or 0
  for index in ipairs(self.declarations.spans) do count = count + self.engine:span_count(index, name) end
  return count
end

return running
