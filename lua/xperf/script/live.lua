---Starts recording exactly what a script hooks.
local environment = require("xperf.core.environment")
local fail = require("xperf.fail")
local maps = require("xperf.maps")
local names = require("xperf.script.names")
local parse = require("xperf.event").parse
local preload = require("xperf.script.preload")
local recipe = require("xperf.script.recipe")
local sources = require("xperf.script.sources")
local spans = require("xperf.samples.spans")

local NO_FILE_NAMES = "files are shown as descriptors, because their names take BPF; --sum-in kernel says why not"

---@param events xperf.Event[]
---@param scope xperf.FileScope
---@return xperf.Event[]
local function resolve_probes(events, scope)
  for _, event in ipairs(events) do
    if event.probe then require("xperf.probe").resolve(event, scope) end
  end
  return events
end

---Only BPF can fetch a tracepoint's arguments.
---@param wanted xperf.WantedEvent
---@return boolean
local function lacks_bpf(wanted)
  local is_probe = wanted.name:find("^%l+probe:") or wanted.name:find("^usdt:")
  return wanted.needs.args ~= nil and not is_probe and require("xperf.core.sums").kernel_problem() ~= nil
end

---@param wanted xperf.WantedEvent
---@param options table<string, any>
---@param scope xperf.FileScope
---@return xperf.Event[]
local function parse_wanted(wanted, options, scope)
  if wanted.needs.optional and lacks_bpf(wanted) then return {} end
  local ok, events = pcall(parse, recipe.event_text(wanted, options.call_graph ~= nil))
  if ok then ok, events = pcall(resolve_probes, events, scope) end
  if ok then return events end
  if not wanted.needs.optional then wanted.hook.blame("%s", events) end
  return {}
end

---The events of -e, then those of the hooks that these do not cover.
---@param wants xperf.Recipe
---@param options table<string, any>
---@param words string[]
---@return xperf.Event[]
local function choose_events(wants, options, words)
  local scope = { pids = options.attach, tids = options.attach_thread, command = words[1] and words or nil }
  local events, by_identity = options.event and parse(options.event) or {}, {}
  local function identity(event) return event.probe and event.probe.name or event.base end
  for _, event in ipairs(events) do by_identity[identity(event)] = event end
  for _, wanted in ipairs(wants.events) do
    local added = {}
    for _, event in ipairs(parse_wanted(wanted, options, scope)) do
      local known = by_identity[identity(event)]
      if known and (known.argument > 0 or event.tracepoint) and (known.leader or not event.leader) then
        if event.probe and event.probe.arguments[1] then require("xperf.probe").add_arguments(known, event.probe) end
        known.system_wide = known.system_wide or event.system_wide
        for name, value in pairs(event.settings) do known.settings[name] = known.settings[name] or value end
      else
        -- Argument 0 is where a --filter with no -e before it applies.
        event.argument, event.filter = 0, wanted.needs.filter
        events[#events + 1], added[identity(event)] = event, event
      end
    end
    maps.merge(by_identity, added)
  end
  if events[1] then return events end
  return parse(wants.any and "cycles:P" or "dummy:u")
end

---@param script xperf.Script
---@param events xperf.Event[]
---@param typed string[] The values of -e.
local function refuse_unhooked(script, events, typed)
  local named, hooked = {}, {}
  for i, event in ipairs(events) do named[i] = { name = event.name, argument = event.argument } end
  for _, hook in ipairs(script.hooks.sample) do
    for _, event in ipairs(names.find(hook.event, named)) do hooked[event.argument] = true end
  end
  for argument, text in ipairs(script.hooks.read[1] and {} or typed) do
    if not hooked[argument] then fail("the script has no hook for -e %s; leave that out, or hook it", text) end
  end
end

---Refuses the flags for sampling where they would do nothing. Spans need every one of their tracepoints' events.
---@param events xperf.Event[]
---@param options table<string, any>
local function check_sampling(events, options)
  local rate = options.freq and "-F" or options.count and "--count"
  local stacks = options.call_graph and "--call-graph" or options.stacks and "--stacks"
  if (rate or stacks) and events[1].base == "dummy" then
    fail("%s is for samples, and the script hooks none; leave it out", rate or stacks)
  end
  if not rate then return end
  local applies = false
  for _, event in ipairs(events) do
    local settings = event.settings
    if spans.exist() and (event.tracepoint or event.probe) and not settings.freq then
      settings.period = settings.period or 1
    end
    applies = applies or not (settings.period or settings.freq)
  end
  if not applies then fail("%s would change nothing: the script needs its events as it asks for them", rate) end
end

---A hook may read any sample's stack, but a sum says whether it does.
---@param script xperf.Script
---@param options table<string, any>
local function refuse_idle_stacks(script, options)
  local flag = options.call_graph and "--call-graph" or options.stacks and "--stacks"
  if not flag or not script.declarations or script.hooks.read[1] then return end
  for _, hook in ipairs(script.hooks.sample) do
    if not hook.summed or hook.needs.stacks then return end
  end
  if require("xperf.stacks.shape").of(options) then return end
  fail("%s would change nothing: the script's sums use no stacks", flag)
end

---What the kernel sums need not be recorded. Its stacks still need the kernel's own mappings.
---@param script xperf.Script
---@param options table<string, any>
---@param words string[]
---@return xperf.Event[] events For the hooks that are left.
local function leave_out_summed(script, options, words)
  local hooks, has_stacks = {}, false
  for _, hook in ipairs(script.hooks.sample) do
    hooks[#hooks + 1] = not hook.summed and hook or nil
    has_stacks = has_stacks or hook.needs.stacks == true
  end
  script.hooks.sample = hooks
  local events = choose_events(recipe.of(script), options, words)
  return has_stacks and events[1].base == "dummy" and parse("dummy") or events
end

---Starts the script's sums in the kernel if that can be done, and so decides what is left to record.
---@param script xperf.Script
---@param options table<string, any>
---@param target xperf.Target
---@param run xperf.ScriptRun
---@return xperf.Event[]? events Nothing if they are still those of the script's hooks.
local function prepare_sums(script, options, target, run)
  local words = target.command or {}
  local sums, was_refused
  if not script.declarations.watched then -- the kernel would hand over only sums, and not each span
    sums, was_refused = require("xperf.script.sums.in_kernel").try(script, options, target, run)
  end
  if sums then
    script.declarations:run_by(sums, script.hooks)
    return leave_out_summed(script, options, words)
  end
  local names_files = false
  for _, hook in ipairs(script.hooks.sample) do names_files = names_files or hook.needs.files ~= nil end
  if not names_files then return nil end
  if was_refused or not require("xperf.script.sums.files").record_names(script, target --[[@as xperf.FileScope]]) then
    table.insert(run.notes, { kind = "fallback", message = NO_FILE_NAMES })
    return nil
  end
  local events = choose_events(recipe.of(script), options, words)
  check_sampling(events, options)
  return events
end

---@param script xperf.Script
---@param options table<string, any> The command's.
---@param words string[]
---@param everywhere boolean Record on the CPUs that -C leaves out too.
---@param run xperf.ScriptRun Gets the session once that is open.
---@return xperf.Live
return function(script, options, words, everywhere, run)
  local wants = recipe.of(script)
  local any = wants.any or {}
  local settings = sources.recorder_settings(options)
  settings.event, settings.events = nil, choose_events(wants, options, words)
  settings.data, settings.switch_events = wants.addresses or nil, wants.switches or nil
  refuse_unhooked(script, settings.events, options.event or {})
  check_sampling(settings.events, options)
  refuse_idle_stacks(script, options)
  if everywhere then
    require("xperf.event.target").chosen_cpus(options.cpu)
    settings.cpu, settings.sample_cpu = nil, true
    settings.all_cpus = settings.all_cpus or not (settings.pid or settings.tid)
  end
  settings.stacks = settings.stacks or any.stacks
  settings.count = settings.count or not settings.freq and any.period or nil
  settings.prepare = script.declarations and function(target)
    settings.events = prepare_sums(script, options, target, run) or settings.events
  end
  local own = environment.set(preload.environment(script.preloads))
  local ok, live = pcall(require("xperf.record.live").start, settings, words)
  environment.set(own)
  return ok and live or error(live, 0)
end
