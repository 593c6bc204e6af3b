---Refuses the recorder's flags that would do nothing beside the others that were given.
local fail = require("xperf.fail")
local sampling = require("xperf.record.sampling")

---@param events xperf.Event[]
---@param test fun(event: xperf.Event): any
---@return boolean
local function any(events, test)
  for _, event in ipairs(events) do
    if test(event) then return true end
  end
  return false
end

---@param options table<string, any>
---@param target xperf.Target
---@param events xperf.Event[] With their rates and their samples' fields chosen.
return function(options, target, events)
  if options.no_inherit and target.kind == "cpus" then
    fail("--no-inherit is for a command, -p or -t; whole CPUs have every task")
  end
  if (options.delay or 0) < 0 and not options.control then fail("-D -1 waits for 'enable'; add --control") end
  if options.user_callchains and options.kernel_callchains then
    fail("--user-callchains and --kernel-callchains leave nothing; choose one")
  end
  local part = options.user_callchains and "user" or options.kernel_callchains and "kernel"
  if part and not any(events, function(event) return sampling.has(event.attr, "callchain") end) then
    fail("--%s-callchains keeps a part of call stacks; add -g", part)
  end
  if options.exclude_perf and not any(events, function(event) return event.tracepoint and not event.probe end) then
    fail("--exclude-perf is for tracepoints; name one with -e")
  end
  if options.strict_freq and not any(events, function(event) return event.attr.freq end) then
    fail("--strict-freq is for events that are sampled at a frequency; give -F")
  end
end
