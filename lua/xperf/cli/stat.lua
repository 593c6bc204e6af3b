local request = require("xperf.counting.request")

local SELECTION = {
  { name = "event", short = "e", value = "EVENT,...", repeats = true, complete = "event",
    about = "Count these events" },
  { name = "filter", value = "EXPRESSION", repeats = true, follows = "event",
    about = "Filter the tracepoints of the -e before it" },
  { name = "metrics", short = "M", value = "NAME|GROUP|FILE,...", list = true, complete = "metrics",
    about = "Show these metrics; their events are opened for you" },
  { name = "topdown", about = "Show the top-down tree, and mark the bottleneck" },
  { name = "td-level", value = "N", type = "count", about = "Show the top-down tree down to this level; 1 by default" },
  { name = "param", value = "NAME=NUMBER,...", list = true, about = "Set parameters of metrics" },
  { name = "detailed", short = "d", counts = true, about = "Add cache events; twice and three times add more" },
  { name = "null", short = "n", about = "Count nothing; only take the time" },
  { name = "all-user", about = "Count in user mode only" },
  { name = "all-kernel", about = "Count in the kernel only" },
  { name = "no-inherit", short = "i", about = "Leave out threads and processes that start later" },
  { name = "for-each-cgroup", value = "NAME|REGEX,...", list = true,
    about = "Count every event in each of these cgroups" },
  { name = "metric-no-group", about = "Do not put a metric's events in a group" },
  { name = "record-tpebs", about = "Sample the retire latency of events marked :R" },
  { name = "tpebs-mode", value = "MODE", choices = { "mean", "min", "max", "last" },
    about = "The statistic that :R stands for; mean by default" },
}

local SCOPES = {
  { name = "per-thread", about = "A row for each thread, also for those that start late or exit early" },
  { name = "no-aggr", short = "A", about = "A row for each CPU" },
  { name = "per-core", about = "A row for each core" },
  { name = "per-die", about = "A row for each die" },
  { name = "per-socket", about = "A row for each socket" },
  { name = "per-node", about = "A row for each NUMA node" },
  { name = "merge", value = "NAME|FILE", complete = "policies", about = "The merge policy; aliases by default" },
  { name = "no-merge", about = "A row for each PMU, like --merge none" },
  { name = "hybrid-merge", about = "One row for all types of core, like --merge hybrid" },
  { name = "scale", default = true, about = "Scale multiplexed counts; --no-scale shows them as counted" },
}

local TIMING = {
  { name = "interval-print", short = "I", value = "MS", type = "count", about = "Print the counts at this interval" },
  { name = "interval-count", value = "N", type = "count", about = "Stop after this many intervals" },
  { name = "interval-clear", about = "Clear the screen before each interval" },
  { name = "summary", about = "After the intervals, print the whole run" },
  { name = "repeat", short = "r", value = "N", type = "count", about = "Show the mean of N runs; 0 runs for ever" },
  { name = "table", about = "With -r, also list the time of each run" },
  { name = "verbose", short = "v", about = "Also print each counter's value and times as the kernel gave them" },
  { name = "delay", short = "D", value = "MS", type = "integer",
    about = "Start counting late; -1 waits for --control" },
  { name = "timeout", value = "MS", type = "count", about = "Stop after counting this long, and end the command" },
  { name = "pre", value = "COMMAND", about = "Run this shell command before each run" },
  { name = "post", value = "COMMAND", about = "Run this shell command after each run" },
  { name = "sync", short = "S", about = "Flush the file systems before each run" },
  require("xperf.event.control").option,
}

local OUTPUT = {
  { name = "field-separator", short = "x", value = "SEPARATOR", about = "Print perf's separated fields" },
  { name = "json-output", short = "j", aliases = { "json" }, about = "Print perf's JSON, an object to a line" },
  { name = "metric-only", about = "Print metrics, and no counts" },
  { name = "output", short = "o", value = "FILE", complete = "file",
    about = "Print here, not on stderr; for 'stat record', the recording" },
  { name = "append", about = "Add to the file of -o" },
  { name = "log-fd", value = "FD", type = "count", about = "Print on this descriptor" },
  { name = "big-num", short = "B", default = true, about = "In text, separate thousands; --no-big-num does not" },
  { name = "csv-summary", default = true, about = "With -x, label the lines of --summary; --no-csv-summary does not" },
  { name = "quiet", about = "Print nothing, as for 'stat record'" },
}

local FORMATS = require("xperf.table.present").options("html", "openmetrics")

---@type xperf.Command
local command = {
  about = "Count events and work out metrics",
  usage = {
    "[OPTIONS] [COMMAND]", "record [OPTIONS] [-o FILE] [COMMAND]", "report [-i FILE] [-M METRICS] [OPTIONS]",
  },
  options = { SELECTION, require("xperf.event.target").options, SCOPES, TIMING, OUTPUT, FORMATS },
  lacks = [[affinity bpf-attr-map bpf-counters bpf-prog/b cputype group/g hide-zero-events iostat metric-no-merge
    metric-no-threshold per-cache per-cluster percore-show-thread pfm-events pmu-filter smi-cost transaction/T]],
  runs_command = true,
  examples = {
    "xperf stat make -j8", "xperf stat -M faults,sched --per-thread ./server", "xperf stat -a -A -I 1000 -M cpu",
  },
  run = function() end,
}

---@param name string
---@param ... xperf.Option[]
---@return xperf.Option
local function option_named(name, ...)
  for _, option in ipairs(require("xperf.command.options").all({ options = { ... } })) do
    if option.name == name then return option end
  end
  error("no option " .. name)
end

---@return xperf.Command
local function report_command()
  local own = {
    { name = "input", short = "i", value = "FILE", complete = "file", about = "The recording; perf.data by default" },
    { name = "event", short = "e", value = "EVENT,...", repeats = true,
      about = "Of a recording of samples, show these" },
    { name = "total", about = "One row for everything, whatever scope was recorded" },
  }
  for name in ("metrics topdown td-level param tpebs-mode summary"):gmatch("%S+") do
    own[#own + 1] = option_named(name, SELECTION, TIMING)
  end
  return {
    about = "Work out metrics from a recording", usage = { "[-i FILE] [-M METRICS] [OPTIONS]" }, run = command.run,
    options = { own, SCOPES, OUTPUT, FORMATS }, lacks = "per-cache per-cluster",
  }
end

---As in perf, options may also stand before `record` and `report`.
---@param before table<string, any>
---@param options table<string, any>
---@param own xperf.Command
local function carry_over(before, options, own)
  local parser, taken = require("xperf.command.options"), {}
  local defaults = parser.parse(command, {})
  for _, option in ipairs(parser.all(own)) do taken[parser.key_of(option)] = true end
  for key, value in pairs(before) do
    if value ~= defaults[key] and (not taken[key] or options[key] ~= defaults[key]) then
      require("xperf.fail")("--%s %s", key:gsub("_", "-"),
        taken[key] and "is given twice" or "is not for 'stat report'")
    end
    if value ~= defaults[key] then options[key] = value end
  end
end

---@param name "record"|"report"
---@param before table<string, any> The options that came before the name.
---@param arguments string[]
---@return integer status
local function run_subcommand(name, before, arguments)
  local own, parser = name == "report" and report_command() or command, require("xperf.command.options")
  local options, words = parser.parse(own, arguments)
  carry_over(before, options, own)
  if options.help then
    io.stdout:write(require("xperf.command.help").text(own == command and "stat" or "stat report", own))
    return 0
  end
  request.expand_topdown(options)
  request.check(name == "report" and setmetatable({ interval_print = true }, { __index = options }) or options,
    name == "record")
  return require("xperf.counting.stored")[name](options, words)
end

function command.run(options, words)
  jit.opt.start("hotloop=1000") -- compiling the loops of start-up costs more than it saves
  if not options.after_dashes and (words[1] == "record" or words[1] == "report") then
    return run_subcommand(table.remove(words, 1), options, words)
  end
  request.expand_topdown(options)
  request.check(options)
  return require("xperf.counting.live")(options, words)
end

return command
