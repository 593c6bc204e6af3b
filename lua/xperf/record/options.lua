---The recorder's options, in groups that `record`, `top` and `script` share.
local maps = require("xperf.maps")

local options = {}

---@type xperf.Option[] Which events, and how often.
options.events = {
  { name = "event", short = "e", value = "EVENT,...", repeats = true, complete = "event",
    about = "What to sample; cycles by default, or cpu-clock with no PMU" },
  { name = "filter", value = "EXPRESSION", repeats = true, follows = "event",
    about = "Have the kernel filter the tracepoints of the -e before it" },
  { name = "freq", short = "F", value = "HZ|max", about = "Samples a second; 4000 by default, 1000 with --wall" },
  { name = "count", short = "c", value = "N", type = "count", about = "Take a sample every N events instead" },
  { name = "wall", about = "Sample all of each thread's time, running or waiting, with whole stacks" },
  { name = "off-cpu", about = "Add the event offcpu-time, for the time that threads wait" },
  { name = "all-user", about = "Sample user mode only" },
  { name = "all-kernel", about = "Sample the kernel only" },
}

---@type xperf.Option[] Call stacks.
options.stacks = {
  { name = "call-graph", value = "auto[,DEPTH]|fp[,DEPTH]|dwarf[,SIZE]|lbr",
    about = "Record call stacks, by this method" },
  { name = "stacks", short = "g", about = "Record whole call stacks, as --call-graph auto does" },
}

---@type xperf.Option[] What else a sample holds, and other records.
options.fields = {
  { name = "data", short = "d", about = "Record data addresses, their sources and all mappings" },
  { name = "weight", short = "W", about = "Record weights, such as latencies" },
  { name = "branch-any", short = "b", about = "Record branch stacks" },
  { name = "branch-filter", short = "j", value = "KIND,...", about = "Record branch stacks of these kinds" },
  { name = "raw-samples", short = "R", about = "Record raw data and the CPU for every event" },
  { name = "timestamp", short = "T", about = "Record times, which is always done" },
  { name = "period", short = "P", about = "Record periods, which is done wherever they vary" },
  { name = "sample-cpu", about = "Record the CPU" },
  { name = "phys-data", about = "Record physical data addresses" },
  { name = "data-page-size", about = "Record the page size of the data address" },
  { name = "code-page-size", about = "Record the page size of the code address" },
  { name = "switch-events", about = "Record context switches" },
  { name = "all-cgroups", about = "Record each sample's cgroup" },
}

---@type xperf.Option[] How the kernel collects.
options.collection = {
  { name = "mmap-pages", short = "m", value = "PAGES|SIZE", about = "The buffer for each CPU, such as 256 or 16M" },
  { name = "no-inherit", short = "i", about = "Leave out the threads and processes that the target starts" },
  { name = "delay", short = "D", value = "MS", type = "integer",
    about = "Wait before sampling; -1 waits for --control" },
  { name = "clockid", short = "k", value = "CLOCK", about = "The clock of the timestamps; monotonic by default" },
}

options.target = require("xperf.event.target").options

---All of the above in one list, for a command that gives some of the letters or names other meanings.
---@param changes? {without: string?, long_only: string?} Names between spaces.
---@return xperf.Option[]
function options.all(changes)
  local function named(field, option)
    return (" " .. (changes and changes[field] or "") .. " "):find(" " .. option.name .. " ", 1, true)
  end
  local all = {}
  for _, group in ipairs({ options.events, options.target, options.stacks, options.fields, options.collection }) do
    for _, option in ipairs(group) do
      local copy = maps.copy(option)
      if named("long_only", option) then copy.short = nil end
      if not named("without", option) then all[#all + 1] = copy end
    end
  end
  return all
end

return options
