---Reads `stat`'s options: what to count, and in which scope.
local fail = require("xperf.fail")
local lists = require("xperf.lists")

local request = {}

local DEFAULT_EVENTS = "context-switches,cpu-migrations,page-faults,cycles,instructions,branches,branch-misses"
local DETAILS = {
  "L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses",
  "L1-icache-loads,L1-icache-load-misses,dTLB-loads,dTLB-load-misses,iTLB-loads,iTLB-load-misses",
  "L1-dcache-prefetches,L1-dcache-prefetch-misses",
}
local SCOPES = { per_thread = "thread", no_aggr = "cpu", per_core = "core", per_die = "die", per_socket = "socket",
  per_node = "node" }

---@param options table<string, any>
---@param events xperf.CountedEvent[]
function request.check_latencies(options, events)
  local given = options.record_tpebs and "--record-tpebs" or options.tpebs_mode and "--tpebs-mode"
  for _, event in ipairs(events) do
    if event.retire_latency then return end
  end
  if given then fail("%s is for events marked :R, and there are none here; leave it out", given) end
end

---@param options table<string, any>
---@return string? scope
function request.scope(options)
  for key, scope in pairs(SCOPES) do
    if options[key] then return scope end
  end
end

---@param options table<string, any>
---@return table<string, number>?
function request.params(options)
  return options.param and require("xperf.metric.params").parse(options.param)
end

---@param folder string
---@param name string
---@param names string[]
local function add_cgroups_below(folder, name, names)
  local system = require("xperf.core.system")
  for _, entry in ipairs(system.list_folder(folder)) do
    if system.file_type(folder .. "/" .. entry) == "folder" then
      names[#names + 1] = name .. entry
      add_cgroups_below(folder .. "/" .. entry, name .. entry .. "/", names)
    end
  end
end

---@param patterns string[] Names, or regular expressions as perf takes them.
---@return string[]
local function each_cgroup(patterns)
  local names, all = {}, nil
  for _, pattern in ipairs(patterns) do
    local matches = { pattern }
    if pattern:find("[][{}()|*+?^$]") then
      if not all then
        all = { "/" }
        add_cgroups_below(require("xperf.event.target").cgroup_root(), "", all)
      end
      matches = require("xperf.core.regex").filter(pattern, all)
      if not matches[1] then fail("no cgroup matches '%s'", pattern) end
    end
    lists.append(names, matches)
  end
  return lists.unique(names)
end

---@param options table<string, any>
---@param target xperf.Target
---@return xperf.PlanRequest
function request.plan(options, target)
  local events = lists.copy(options.event)
  if not events[1] and not options.metrics and not options.null then
    events = { target.kind == "cpus" and "cpu-clock" or "task-clock", DEFAULT_EVENTS }
  end
  -- Only the text of a whole run has the time below its rows.
  local is_text = options.format == "text" and not options.field_separator and not options.json_output
  if options.null and (options.interval_print or not is_text) then events = { "duration_time" } end
  for level = 1, math.min(options.detailed or 0, #DETAILS) do events[#events + 1] = DETAILS[level] end
  return {
    events = events, metrics = options.metrics, params = request.params(options), filters = options.filter,
    cgroup = options.cgroup, each_cgroup = options.for_each_cgroup and each_cgroup(options.for_each_cgroup),
    modifier = options.all_user and "u" or options.all_kernel and "k" or nil, tpebs_mode = options.tpebs_mode,
    no_grouping = options.metric_no_group, topdown_level = options.td_level,
    constants = target.kind == "cpus" and { target_cpu = 1, core_wide = not options.cpu and 1 or nil } or nil,
  }
end

---@param target xperf.Target
---@param options table<string, any>
---@return string # What is measured, in the words of perf's heading.
function request.subject(target, options)
  if target.kind == "command" then return ("'%s'"):format(table.concat(target.command, " ")) end
  if target.kind == "cpus" then return options.cpu and ("'CPU(s) %s'"):format(options.cpu) or "'system wide'" end
  return ("%s id '%s'"):format(options.pid and "process" or "thread", table.concat(options.pid or options.tid, ","))
end

return request
