---`xperf.script`: what a script declares. Running it is the job of `run` and `driver`.
local declare = require("xperf.module.loader").declarer("scripts")
local declared = require("xperf.command.declared")
local guard = require("xperf.module.guard")
local place = require("xperf.module.place")
local schema = require("xperf.module.schema")

local definition = {}

local TEXT, SWITCH = { type = "string" }, { type = "boolean" }
local SHORTEST_INTERVAL, MOST_FAILURES = 1e6, 100
local SHIPPED = require("xperf.host").home .. "/lua/modules/scripts/"

---@type xperf.Schema
definition.schema = { type = "record", fields = {
  about = { type = "string", about = "One line on what it answers", default = "A script" },
  options = declared.schema,
} }

---@type xperf.Schema
local NEEDS = { type = "record", fields = {
  stacks = SWITCH, addresses = SWITCH, period = { type = "integer" }, filter = TEXT, system_wide = SWITCH,
  optional = SWITCH, if_recorded = SWITCH, args = { type = "map", of = TEXT }, weight = TEXT,
} }

---@type xperf.Schema
local RECORD_NEEDS = { type = "record", fields = { system_wide = SWITCH, if_recorded = SWITCH } }

---What a hook needs of its event.
---@class xperf.HookNeeds
---@field args? table<string, string> What a probe or a tracepoint is to fetch, by the name of the field.
---@field files? table<string, string> Likewise, for the names of descriptors, which a sum can do without.
---@field stacks? boolean
---@field addresses? boolean `s.addr`, and the mappings of data.
---@field period? integer
---@field weight? string One of `args`, in whose units the period counts.
---@field filter? string Lets the kernel leave samples out; the hook may still get them from a recording.
---@field system_wide? boolean The event also fires in other tasks than those that are measured.
---@field optional? boolean It is no error if there is no such event.
---@field if_recorded? boolean Likewise, and a live run does not record it for this hook.

---@class xperf.Hook
---@field call function
---@field blame fun(format: string, ...: any) Raises an error at the line that declared the hook.
---@field event? string
---@field needs xperf.HookNeeds
---@field events? string[] For `on_read`.
---@field every? number For `on_interval`.
---@field summed? boolean It stands for an event of a declaration, and its `call` does nothing.

---@alias xperf.SampleHook fun(s: xperf.Sample)
---@alias xperf.OnRecord fun(self: xperf.Script, needs: xperf.HookNeeds|xperf.SampleHook, hook?: xperf.SampleHook)

---What `xperf.script` gives. A script adds its hooks, and returns this.
---@class xperf.Script
---@field about string One line on what it answers.
---@field options table<string, any> The values of its options.
---@field recording xperf.SampledRecording From `on_start` on.
---@field declared_options xperf.DeclaredOption[] Internal.
---@field hooks table<string, xperf.Hook[]> By kind: "sample", and each NAME of `on_NAME`.
---@field tasks? xperf.Tasks
---@field declarations? xperf.Declarations Those of `span` and `sum`.
---@field attached boolean It runs live on what was already running: -p, -t or -a.
---@field preloads xperf.Preload[] Internal.
---@field started? boolean Internal.
---@field failures string[] Internal. What `fail` has been told.
---@field on_start fun(self: xperf.Script, hook: fun()) Before the first sample.
---@field on_finish fun(self: xperf.Script, hook: fun(time: number)) At the end, and after Ctrl-C.
---@field on_lost xperf.OnRecord Records were lost.
---@field on_switch xperf.OnRecord A thread leaves or gets a CPU.
---@field on_fork xperf.OnRecord A thread starts.
---@field on_exit xperf.OnRecord A thread ends.
---@field on_comm xperf.OnRecord A thread gets a name.
---@field on_mmap xperf.OnRecord A mapping is made.
local Script = {}

local metatable = { __metatable = "script" }

function metatable.__index(_, name)
  if name == "recording" then error("script.recording is known from on_start on", 2) end
  return Script[name] or error(require("xperf.suggest").unknown("script method", name, Script), 2)
end

---@param self any
---@param kind string
---@param call any
---@return xperf.Hook
local function add(self, kind, call)
  if getmetatable(self) ~= "script" then error("call this with a colon, as in script:on(...)", 3) end
  if type(call) ~= "function" then error(("a hook must be a function, not %s"):format(type(call)), 3) end
  if self.started then error("hooks must be declared before the script starts", 3) end
  local before, after = require("xperf.command.traceback")("\0"):match("^(%Z*)%z(.*)$")
  -- What a shipped script misses is the fault of the input or the machine, and its line would only distract.
  if before:sub(1, #SHIPPED) == SHIPPED then before, after = "", "" end
  local hook = { call = guard.located(call), needs = {} }
  function hook.blame(format, ...) error(before .. format:format(...) .. after, 0) end
  table.insert(self.hooks[kind], hook)
  return hook
end

definition.record_kinds = { "lost", "switch", "fork", "exit", "comm", "mmap" }

for _, kind in ipairs({ "start", "finish" }) do
  Script["on_" .. kind] = function(self, call) add(self, kind, call) end
end

for _, kind in ipairs(definition.record_kinds) do
  Script["on_" .. kind] = function(self, needs, call)
    add(self, kind, call or needs).needs = call and schema.check(RECORD_NEEDS, needs, place.of_caller(2)) or {}
  end
end

---Hooks each sample of an event.
---@param event string A name as `-e` takes it, or a glob; "*" is every event.
---@param needs xperf.HookNeeds|xperf.SampleHook May be left out.
---@param call? xperf.SampleHook
function Script:on(event, needs, call)
  local hook = add(self, "sample", call or needs)
  if type(event) ~= "string" or event == "" then error("name the event first, as in script:on(\"cycles\", hook)", 2) end
  hook.event, hook.needs = event, call and schema.check(NEEDS, needs, place.of_caller(2)) or {}
end

---Hooks the passing of the recording's time.
---@param every string|number|fun(time: number) Such as "500ms"; a second if it is left out.
---@param call? fun(time: number)
function Script:on_interval(every, call)
  local hook = add(self, "interval", call or every)
  hook.every = not call and 1e9 or type(every) == "string" and require("xperf.units").parse_duration(every)
    or tonumber(every)
  if not (hook.every and hook.every >= SHORTEST_INTERVAL) then
    error(('an interval is a duration of 1ms or more, such as "1s", not %s'):format(tostring(every)), 2)
  end
end

---Hooks each reading of a group of counters. The first event takes the samples.
---@param events string[]
---@param call fun(s: xperf.Sample, counts: table<string, number>)
function Script:on_read(events, call)
  if type(events) ~= "table" or not events[1] then
    error('name the events first, as in script:on_read({ "cycles", "instructions" }, hook)', 2)
  end
  add(self, "read", call).events = schema.check({ type = "list", of = TEXT }, events, place.of_caller(2))
end

---@param self xperf.Script
---@return xperf.Declarations
local function declarations_of(self)
  if getmetatable(self) ~= "script" then error("call this with a colon, as in script:sum(...)", 3) end
  if self.started then error("sums and spans must be declared before the script starts", 3) end
  self.declarations = self.declarations or require("xperf.script.sums.declare").new(self.options, function()
    return add(self, "sample", function() end)
  end)
  return self.declarations
end

---Declares the spans between two events, for `sum`.
---@param spec {from: any, to: any, drop: any?, key: string|string[]?, partial: boolean?, system_wide: boolean?,
---  limit: integer?, name: string?} Each event is a name, or a table with `event` and any of `key`, `filter`, `args`,
---  `again`, `system_wide` and `optional`; or there is a list of those.
---@return xperf.DeclaredSpans
function Script:span(spec)
  return (declarations_of(self):span(spec, place.of_caller(2)))
end

---Declares counts, sums and a distribution by key. A live run works them out in the kernel where it can.
---@param source xperf.DeclaredSpans|string|table What `span` gave, or events as it takes them.
---@param spec? {keys: table?, fields: table?, filter: string?, name: string?, title: string?, limit: integer?} As for
---  `xperf.hist`. Each key and field is an expression, or a table with its `name` and the expression in `of`.
---@return xperf.Hist
function Script:sum(source, spec)
  return (declarations_of(self):sum(source, spec, place.of_caller(2)))
end

---Loads a metric, to work out from the counts of `on_read`.
---@param word string A metric's name, or a file that holds one.
---@return xperf.SampledMetric
function Script:metric(word)
  return require("xperf.script.metrics").named(word)
end

---Has the command that xperf launches load a library first, such as one with functions to probe.
---@param library string A path, or the name of one that comes with xperf.
---@param variables? table<string, string|number> To add to the command's environment.
function Script:preload(library, variables)
  if getmetatable(self) ~= "script" or type(library) ~= "string" then
    error('name the library, as in script:preload("./libhooks.so")', 2)
  end
  table.insert(self.preloads, { library = library, variables = variables or {} })
end

---Makes xperf exit with 1 and this message, after the script has finished and printed as usual.
---@param message string
function Script:fail(message)
  if getmetatable(self) ~= "script" or message == nil then error('say why, as in script:fail("too slow")', 2) end
  -- A hook may say so for each of a million samples.
  local failures = self.failures
  if #failures < MOST_FAILURES and failures[#failures] ~= tostring(message) then
    failures[#failures + 1] = tostring(message)
  end
end

---Whether a task is one of those measured, for hooks that are `system_wide`.
---@param id integer A thread's id as tracepoints' fields have it.
---@return boolean
function Script:follows(id)
  local tasks = self.tasks
  return not tasks or tasks:follows(id)
end

---@param script xperf.Script
---@param recording xperf.SampledRecording
function definition.start(script, recording)
  script.recording, script.started = recording, true
  for _, hook in ipairs(script.hooks.start) do hook.call() end
end

---@param script xperf.Script
---@param time number
function definition.finish(script, time)
  for _, hook in ipairs(script.hooks.finish) do hook.call(time) end
end

---@type (fun(options: xperf.Option[]): table<string, any>, boolean?)?
local choose_values

---Calls `load`, during which a script that is declared gets its options' values from `choose`. They are needed
---that early because a script's hooks may depend on them.
---@generic T
---@param choose fun(options: xperf.Option[]): table<string, any>, boolean? It also says whether it is `attached`.
---@param load fun(): T
---@return T
function definition.with_values(choose, load)
  choose_values = choose
  local ok, result = xpcall(load, require("xperf.command.traceback"))
  choose_values = nil
  return ok and result or error(result, 0)
end

---@param given table
---@return xperf.Script
function definition.new(given)
  local where = place.of_caller(2)
  local checked = schema.check(definition.schema, given or {}, where)
  local options = declared.declare(checked.options or {}, where:at("options"))
  local values, attached = (choose_values or declared.placeholders)(options)
  local self = {
    about = checked.about, declared_options = options, started = false, tasks = false, failures = {},
    declarations = false, attached = attached or false, preloads = {},
    options = declared.values(options, values),
    hooks = { sample = {}, interval = {}, read = {}, start = {}, finish = {} },
  }
  for _, kind in ipairs(definition.record_kinds) do self.hooks[kind] = {} end
  return declare(setmetatable(self, metatable))
end

return definition
