---The events whose names and numbers are the same on every machine.
local generic = {}

-- In the kernel's order: the spellings, then what it counts.
local HARDWARE = {
  { "cycles cpu-cycles", "CPU cycles" },
  { "instructions", "Retired instructions" },
  { "cache-references", "Accesses to the last-level cache" },
  { "cache-misses", "Misses of the last-level cache" },
  { "branches branch-instructions", "Retired branches" },
  { "branch-misses", "Mispredicted branches" },
  { "bus-cycles", "Bus cycles" },
  { "stalled-cycles-frontend idle-cycles-frontend", "Cycles in which nothing was issued" },
  { "stalled-cycles-backend idle-cycles-backend", "Cycles in which nothing was retired" },
  { "ref-cycles", "Cycles at the reference frequency" },
}
local SOFTWARE = {
  { "cpu-clock", "Time, by a timer on each CPU" },
  { "task-clock", "Time that a task spent on a CPU" },
  { "page-faults faults", "Page faults" },
  { "context-switches cs", "Context switches" },
  { "cpu-migrations migrations", "Moves of a task to another CPU" },
  { "minor-faults", "Page faults that needed no I/O" },
  { "major-faults", "Page faults that needed I/O" },
  { "alignment-faults", "Unaligned accesses that the kernel fixed" },
  { "emulation-faults", "Instructions that the kernel emulated" },
  { "dummy", "Nothing; carries other records" },
  { "bpf-output", "Output of BPF programs" },
  { "cgroup-switches", "Switches to a task of another cgroup" },
}
local TOOL = {
  { "duration_time", "Wall-clock time" },
  { "user_time", "The command's CPU time in user mode" },
  { "system_time", "The command's CPU time in the kernel" },
}

---The events that the recorder makes from the scheduler's doings. See record/wall.lua.
---@type table<string, {time: "all"|"waits", about: string}>
generic.accounted = {
  wall = { time = "all", about = "All of each thread's time, running or waiting; it can only be recorded" },
  ["offcpu-time"] = { time = "waits", about = "The time that threads wait; it can only be recorded" },
}

-- The spellings, then the operations that the cache has.
local CACHES = {
  { "L1-dcache l1-d l1d l1-data", 0, 1, 2 }, { "L1-icache l1-i l1i l1-instruction", 0, 2 }, { "LLC l2", 0, 1, 2 },
  { "dTLB d-tlb data-tlb", 0, 1, 2 }, { "iTLB i-tlb instruction-tlb", 0 }, { "branch bpu btb bpc", 0 },
  { "node", 0, 1, 2 },
}
local OPERATIONS = {
  "load loads read", "store stores write", "prefetch prefetches speculative-read speculative-load",
}
local RESULTS = { "refs reference ops access", "misses miss" }

---@alias xperf.Generic {name: string, kind: "hardware"|"software"|"cache"|"tool", config: integer, about: string}

local KINDS = { { "hardware", HARDWARE }, { "software", SOFTWARE }, { "tool", TOOL } }

---@param text string
---@param spellings string
---@return string? rest What follows the longest spelling and its dash.
local function after(text, spellings)
  local rest
  for spelling in spellings:lower():gmatch("%S+") do
    if (text .. "-"):sub(1, #spelling + 1) == spelling .. "-" then rest = text:sub(#spelling + 2) end
  end
  return rest
end

---@param text string
---@param choices string[]
---@return integer index From 0, which is also the default.
---@return string rest
local function choose(text, choices)
  for i, spellings in ipairs(choices) do
    local rest = after(text, spellings)
    if rest then return i - 1, rest end
  end
  return 0, text
end

---@param index integer In CACHES.
---@param operation integer
---@param result integer
---@return xperf.Generic
local function cache_event(index, operation, result)
  local level, one, many = CACHES[index][1]:match("%S+"), OPERATIONS[operation + 1]:match("(%S+) (%S+)")
  return {
    name = level .. "-" .. (result == 0 and many or one .. "-misses"), kind = "cache",
    config = index - 1 + operation * 2 ^ 8 + result * 2 ^ 16,
    about = ("%s %s%s"):format(level, many, result == 0 and "" or " that missed"),
  }
end

---@param name string
---@return xperf.Generic?
local function find_cache(name)
  if not name:find("^[ldibn]") then return nil end
  for i, cache in ipairs(CACHES) do
    local rest = after(name, cache[1])
    if rest then
      local operation, ending = choose(rest, OPERATIONS)
      local result, left = choose(ending, RESULTS)
      for k = 2, left == "" and #cache or 0 do
        if cache[k] == operation then return cache_event(i, operation, result) end
      end
    end
  end
end

---@param name string In any spelling and letter case.
---@return xperf.Generic? event Its `name` is the usual spelling.
function generic.find(name)
  if name:find(".", 1, true) then return nil end -- a vendor's
  name = name:lower()
  for _, kind in ipairs(KINDS) do
    for i, entry in ipairs(kind[2]) do
      if entry[1]:find(name, 1, true) and (" " .. entry[1] .. " "):find(" " .. name .. " ", 1, true) then
        return { name = entry[1]:match("%S+"), kind = kind[1], config = i - 1, about = entry[2] }
      end
    end
  end
  return find_cache(name)
end

---@param name string Of any event.
---@return string # Equal for names that a metric cannot tell apart. The two clocks stand for each other.
function generic.operand_name(name)
  name = ((generic.find(name) or {}).name or name):lower()
  return name == "cpu-clock" and "task-clock" or name
end

---@return xperf.Generic[]
function generic.all()
  local all = {}
  for _, kind in ipairs(KINDS) do
    for _, entry in ipairs(kind[2]) do all[#all + 1] = generic.find(entry[1]:match("%S+")) end
  end
  for i, cache in ipairs(CACHES) do
    for k = 2, #cache do
      for result = 0, 1 do all[#all + 1] = cache_event(i, cache[k] --[[@as integer]], result) end
    end
  end
  return all
end

return generic
