-- What `{name}` stands for in a row. Inputs are made on first use, and kept for the next run.
local hardware = require("support.hardware")
local perfdata = require("support.perfdata")
local support = require("support")
local system = require("xperf.core.system")

local inputs = {}

local folder, size

local function recording(flags, command, length)
  return function(path)
    local line = ("perf record %s -o %s -- %s"):format(flags, support.quote(path), command:format(length * size))
    support.must(inputs.expand(line), { seconds = 60 + 100 * size, env = inputs.environment() })
    -- perf looks for node's maps in /tmp, which may be emptied before the recording is used again.
    support.run(("for log in isolate-*-v8.log; do cp /tmp/perf-$(cut -d- -f3 <<<$log).map %s; rm $log; done")
      :format(support.quote(folder)))
  end
end

-- A made-up recording with `count` of one thing, and twenty samples for each.
local function many(thing, count)
  return function(path)
    local function amount(name) return name == thing and math.ceil(count * size) or 1 end
    local events = {}
    for i = 1, amount("events") do events[i] = { name = "r" .. ("%x"):format(i), config = i } end
    local writer = perfdata.open(path, { events = events })
    for i = 1, amount("threads") do
      writer:fork({ pid = 100, tid = 100 + i }):comm({ pid = 100, tid = 100 + i, comm = "t" .. i })
    end
    for i = 1, amount("mappings") do writer:mmap({ start = 4096 * i, size = 4096, path = ("/no/%d.so"):format(i) }) end
    for i = 1, 20 * amount(thing) do
      writer:sample({ pid = 100, tid = 101 + i % amount("threads"), ip = 4096 * (1 + i % amount("mappings")),
        event = 1 + i % amount("events") })
    end
    writer:close()
  end
end

local function metrics(count)
  return function(path)
    local lines = {}
    for i = 1, math.ceil(count * size) do
      lines[i] = ("m%d: { formula: faults + %d, events: { faults: page-faults } }\n"):format(i, i)
    end
    support.write(path, table.concat(lines))
  end
end

local FLAT = "python3.11-dbg {bench}/programs/compile.py %g"

local MAKERS = {
  ["flat.data"] = recording("-e cpu-clock -F 50000", FLAT, 20),
  ["flat-again.data"] = recording("-e cpu-clock -F 50000", FLAT, 20),
  ["flat-tenth.data"] = recording("-e cpu-clock -F 5000", FLAT, 20),
  ["jit.data"] = recording("-e cpu-clock -F 25000 -g", "node --perf-basic-prof {bench}/programs/json.js %g", 25),
  ["build.data"] = recording("-e cpu-clock -F 25000 -g", "bash {bench}/programs/build.sh %g", 25),
  ["dwarf.data"] = recording("-e cpu-clock -F 4000 --call-graph dwarf,16384", FLAT, 8),
  ["trace.data"] = recording("-m 64M -e 'raw_syscalls:*' -e sched:sched_switch",
    "perf bench sched messaging -g 2 -l %.0f", 600),
  counted = function(path) support.must({ "cp", support.workload("counted.c"), path }) end,
  ["metrics.yaml"] = metrics(5000),
  ["metrics-tenth.yaml"] = metrics(500),
}
for thing, count in pairs({ threads = 100000, mappings = 50000, events = 2000 }) do
  MAKERS[thing .. ".data"], MAKERS[thing .. "-tenth.data"] = many(thing, count), many(thing, count / 10)
end

local PLACES = { bench = support.root .. "/tests/bench", root = support.root, scratch = support.folder() }

function inputs.prepare(options)
  local path = ("%s/size-%g"):format(options.folder, options.size)
  assert(os.execute("mkdir -p " .. support.quote(path)) == 0)
  folder, size = system.real_path(path), options.size
  support.run(("cp -n %s/perf-*.map /tmp"):format(support.quote(folder)))
end

-- perf's build-id cache stays with the recordings, and the user's settings stay out.
function inputs.environment()
  return { HOME = folder, XDG_CONFIG_HOME = folder }
end

-- A made-up server CPU: its sysfs, and the library that scripts its counts.
local RIG = {
  sysfs = function() return hardware.sysfs("xeon") end, ["scripted.so"] = hardware.library, vendors = hardware.vendors,
}

local function made(name)
  if RIG[name] then return RIG[name]() end
  local path = folder .. "/" .. name
  if not system.status(path) then
    io.stderr:write("Making ", path, "\n")
    assert(MAKERS[name], "no input is called " .. name)(path .. ".part")
    assert(os.rename(path .. ".part", path))
  end
  return path
end

function inputs.expand(text, program)
  return (text:gsub("{([%w.-]+)}", function(name)
    return support.quote(name == "program" and program or PLACES[name] or made(name))
  end))
end

return inputs
