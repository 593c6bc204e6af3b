---The flags of counting, and which combinations of them make no sense.
local command_options = require("xperf.command.options")
local fail = require("xperf.fail")
local maps = require("xperf.maps")

local flags = {}

local METRICS = {
  { name = "metrics", short = "M", value = "NAME|GROUP|FILE,...", list = true, complete = "metrics",
    about = "Show these metrics; their events are opened for you" },
  { name = "topdown", about = "Show the top-down tree, and mark the bottleneck" },
  { name = "td-level", value = "N", type = "count", about = "Show the top-down tree down to this level; 1 by default" },
  { name = "param", value = "NAME=NUMBER,...", list = true, about = "Set parameters of metrics" },
  { name = "tpebs-mode", value = "MODE", choices = { "mean", "min", "max", "last" },
    about = "The statistic that :R stands for; mean by default" },
}

local EVENTS = {
  { name = "event", short = "e", value = "EVENT,...", repeats = true, complete = "event",
    about = "Count these events" },
  { name = "filter", value = "EXPRESSION", repeats = true, follows = "event",
    about = "Filter the tracepoints of the -e before it" },
  { name = "detailed", short = "d", counts = true, about = "Add cache events; twice and three times add more" },
  { name = "null", short = "n", about = "Count nothing; only take the time" },
  { name = "all-user", about = "Count in user mode only" },
  { name = "all-kernel", about = "Count in the kernel only" },
  { name = "no-inherit", short = "i", about = "Leave out threads and processes that start later" },
  { name = "for-each-cgroup", value = "NAME|REGEX,...", list = true,
    about = "Count every event in each of these cgroups" },
  { name = "metric-no-group", about = "Do not put a metric's events in a group" },
  { name = "record-tpebs", about = "Sample the retire latency of events marked :R" },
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
  { name = "summary", about = "After the intervals, print the whole run" },
}

local TIMING = {
  { name = "interval-print", short = "I", value = "MS", type = "count", about = "Print the counts at this interval" },
  { name = "interval-count", value = "N", type = "count", about = "Stop after this many intervals" },
  { name = "interval-clear", about = "Clear the screen before each interval" },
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

local RECORDING = {
  { name = "input", short = "i", value = "FILE", complete = "file", about = "The recording; perf.data by default" },
  { name = "event", short = "e", value = "EVENT,...", repeats = true, about = "Of a recording of samples, show these" },
  { name = "total", about = "One row for everything, whatever scope was recorded" },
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

---@param ... xperf.Option[]
---@return xperf.Option[]
local function joined(...)
  local all = command_options.all({ options = { ... } })
  table.remove(all) -- --help
  return all
end

flags.groups = {
  live = joined(EVENTS, METRICS, require("xperf.event.target").options, SCOPES, TIMING),
  saved = joined(RECORDING, METRICS, SCOPES),
  printing = joined(OUTPUT, require("xperf.formats.present").options("html", "openmetrics")),
}

-- At most one option of each list.
local EXCLUSIVE = {
  { "per_thread", "no_aggr", "per_core", "per_die", "per_socket", "per_node", "total" },
  { "merge", "no_merge", "hybrid_merge" }, { "all_user", "all_kernel" },
  { "cgroup", "for_each_cgroup", "per_thread" }, { "cpu", "pid" }, { "cpu", "tid" }, { "cpu", "per_thread" },
  { "for_each_cgroup", "pid" }, { "for_each_cgroup", "tid" }, { "null", "event" }, { "null", "metrics" },
  { "null", "detailed" }, { "null", "all_user" }, { "null", "all_kernel" }, { "null", "metric_only" },
  { "null", "cgroup" }, { "null", "for_each_cgroup" },
}
local NEEDS = {
  interval_count = "interval_print", interval_clear = "interval_print", summary = "interval_print", param = "metrics",
  table = "repeat", metric_no_group = "metrics",
}

---@param key string
---@return string
function flags.spelling(key)
  return "--" .. key:gsub("_", "-")
end

---Refuses all but one of some flags.
---@param options table<string, any>
---@param keys string[]
function flags.exclude(options, keys)
  local given = {}
  for _, key in ipairs(keys) do given[#given + 1] = options[key] and flags.spelling(key) or nil end
  if given[2] then fail("%s and %s do not go together; choose one", given[1], given[2]) end
end

---A program's options in the shape that a command line gives them.
---@param given table<string, any>
---@param group xperf.Option[]
---@return table<string, any>
local function from_program(given, group)
  local by_key, options = { metric_only = {} }, {}
  for _, option in ipairs(group) do by_key[command_options.key_of(option)] = option end
  require("xperf.module.guard").keys(given, by_key, "option of counting")
  for key, value in pairs(given) do
    local option = by_key[key]
    options[key] = (option.list or option.repeats) and type(value) ~= "table" and { value } or value
    if option.follows and type(value) == "string" then options[key] = { { value = value, after = 1 } } end
  end
  return options
end

---@param given table<string, any>
---@param group "live"|"saved"
---@return table<string, any> options A copy, with all that --topdown and --td-level imply.
function flags.checked(given, group)
  local options = command_options.is_parsed(given) and maps.copy(given) or from_program(given, flags.groups[group])
  if options.interval_print == 0 then options.interval_print = nil end -- perf takes 0 as "off"
  if options.topdown or options.td_level then
    if options.td_level == 0 then fail("--td-level starts at 1") end
    options.metrics, options.td_level = options.metrics or {}, options.td_level or 1
    -- As in perf, programs get a column for each node.
    if options.topdown and (options.field_separator or options.json_output) then options.metric_only = true end
  end
  for _, keys in ipairs(EXCLUSIVE) do flags.exclude(options, keys) end
  for key, needed in pairs(group == "live" and NEEDS or {}) do
    if options[key] and not options[needed] then fail("%s needs %s", flags.spelling(key), flags.spelling(needed)) end
  end
  if options.table and options["repeat"] < 2 then fail("--table lists the runs of -r 2 or more") end
  if options.table and options.interval_print and not options.summary then fail("with -I, --table needs --summary") end
  return options
end

return flags
