-- What `{name}` stands for in a row. Inputs are made on first use, and kept for the next run.
local hardware = require("support.hardware")
local support = require("support")
local synthetic = require("bench.synthetic")
local system = require("xperf.core.system")

local inputs = {}

local folder, size

-- An input's name may end in one of these, before its extension.
local SHARES = { tenth = 0.1, tiny = 0.002 }

local function recording(flags, command, length)
  return function(path, scale)
    local output = flags:find("-o -", 1, true) and ">" or "-o "
    local line = ("perf record %s %s%s -- %s"):format(flags, output, support.quote(path),
      command:format(length >= 100 and math.ceil(length * scale) or length * scale))
    support.must(inputs.expand(line), { seconds = 60 + 100 * size, env = inputs.environment() })
    -- perf looks for JITs' maps in /tmp, which may be emptied before the recording is used again.
    support.run(("for log in isolate-*-v8.log java-pid-*; do cp /tmp/perf-$(cut -d- -f3 <<<$log).map %s; rm $log; done")
      :format(support.quote(folder)))
  end
end

local JAVA = "bash -c 'touch java-pid-$$; exec java -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions"
  .. " -XX:+DumpPerfMapAtExit \"$@\"' - {bench}/programs/Deep.java %g"
local BUSY_EVENTS = "-g -d --switch-events -m 32M -e page-faults/period=1/ -e 'syscalls:sys_*_futex'"
  .. " -e sched:sched_switch"
local SYSTEM_EVENTS = "-a -m 32M -e sched:sched_switch,sched:sched_wakeup,sched:sched_wakeup_new,sched:sched_waking"
  .. " -e block:block_rq_issue,block:block_rq_complete"
local FLAT = "python3.11-dbg {bench}/programs/compile.py %g"

local MAKERS = {
  ["flat.data"] = recording("-e cpu-clock -F 50000", FLAT, 20),
  ["flat-again.data"] = recording("-e cpu-clock -F 50000", FLAT, 20),
  ["flat-sparse.data"] = recording("-e cpu-clock -F 5000", FLAT, 20),
  ["jit.data"] = recording("-e cpu-clock -F 25000 --call-graph fp",
    "node --perf-basic-prof {bench}/programs/json.js %g", 25),
  ["build.data"] = recording("-e cpu-clock -F 25000 -g", "bash {bench}/programs/build.sh %g", 25),
  ["dwarf.data"] = recording("-e cpu-clock -F 4000 --call-graph dwarf,16384", FLAT, 8),
  ["trace.data"] = recording("-m 128M -e 'raw_syscalls:*' -e sched:sched_switch",
    "perf bench sched messaging -g 2 -l %.0f", 600),
  ["seeks.data"] = recording("-m 64M -e 'raw_syscalls:*'",
    "perl -e 'open F, q(</etc/passwd); sysseek(F, $_, 0) for 1..%d'", 200000),
  ["pages.data"] = recording("-m 64M -d -c 1 -e page-faults", "perl -e '$x = q(a) x (2048 * %d)'", 200000),
  counted = function(path) support.must({ "cp", support.workload("counted.c"), path }) end,
  scan = function(path) support.must({ "gcc", "-O2", "-o", path, support.root .. "/tests/bench/programs/scan.c" }) end,
  service = function(path) support.must({ "cp", support.workload("probed/service.c", "-O2 -g"), path }) end,
  getppid = function(path)
    support.must({ "gcc", "-O2", "-o", path, support.root .. "/tests/bench/programs/getppid.c" })
  end,
  ["ping-pong"] = function(path)
    support.must({ "gcc", "-O2", "-D_GNU_SOURCE", "-o", path, support.root .. "/tests/bench/programs/ping_pong.c" })
  end,
  ["wall.data"] = function(path, scale)
    support.ok({ "record", "--wall", "-F", 10000, "-o", path, "perf", "bench", "sched", "messaging", "-t", "-g", 2,
      "-l", math.ceil(3000 * scale) }, { seconds = 60 + 100 * size })
  end,
  ["java.data"] = recording("-e cpu-clock -F 4000 --call-graph fp", JAVA, 6),
  ["zstd.data"] = recording("-e cpu-clock -F 50000 -z", FLAT, 8),
  ["pipe.data"] = recording("-e cpu-clock -F 50000 -o -", FLAT, 8),
  ["processes.data"] = recording("-e cpu-clock -F 25000 -g", "bash -c 'for i in `seq %d`; do /bin/true; done'", 10000),
  ["busy.data"] = recording(BUSY_EVENTS, "bash {bench}/programs/busy.sh %d", 100),
  ["system.data"] = recording(SYSTEM_EVENTS, "bash {bench}/programs/busy.sh %d", 100),
  ["metrics.yaml"] = synthetic.metrics(5000),
  ["threads.data"] = synthetic.many("threads", 100000, 20),
  ["mappings.data"] = synthetic.many("mappings", 100000, 20),
  ["events.data"] = synthetic.many("events", 2000, 1000),
  ["sparse.data"] = synthetic.many("events", 2000, 20),
  ["million.so"] = synthetic.functions(1e6),
  ["thousands.so"] = synthetic.functions(1e4),
  huge = synthetic.huge_function(40000),
  ["huge.data"] = recording("-e cpu-clock", "{huge}", 1),
  ["templates.so"] = synthetic.templates(100),
  ["symbols.data"] = synthetic.samples_in("million.so", 1e6, "cpu-clock", synthetic.in_turn),
  ["templates.data"] = synthetic.samples_in("templates.so", 2e4, "cpu-clock", synthetic.anywhere),
  ["stacks.data"] = synthetic.samples_in("thousands.so", 2e4,
    { name = "cpu-clock", sample = "ip tid time period callchain" }, synthetic.random_stack),
  ["branches.data"] = synthetic.samples_in("thousands.so", 1e5,
    { name = "cycles", sample = "ip tid time period branches", branch = "any" }, synthetic.branches),
  ["accesses.data"] = synthetic.samples_in("thousands.so", 1e6,
    { name = "cycles", sample = "ip tid time addr cpu period weights data_src phys_addr cgroup" }, synthetic.access),
  ["sharing.data"] = synthetic.samples_in("thousands.so", 1e6,
    { name = "cycles", sample = "ip tid time addr cpu period weight data_src" }, synthetic.shared_access),
  ["service.data"] = synthetic.service(5e6, 500, 25),
  ["long.data"] = synthetic.service(2e7, 16, 6),
  ["piled.data"] = synthetic.piled(1e5),
}

local PLACES = {
  bench = support.root .. "/tests/bench", root = support.root, scratch = support.folder(),
  corpus = support.root .. "/../shared/corpus",
  libc = support.read("/proc/self/maps"):match("/%S+/libc%.so%S*"),
}

function inputs.prepare(options)
  local path = ("%s/size-%g"):format(options.folder, options.size)
  assert(os.execute("mkdir -p " .. support.quote(path)) == 0)
  folder, size = system.real_path(path), options.size
  support.run(("cp -n %s/perf-*.map /tmp"):format(support.quote(folder)))
end

function inputs.folder() return folder end

-- perf's build-id cache stays with the recordings, and the user's settings stay out.
function inputs.environment()
  return { HOME = folder, XDG_CONFIG_HOME = folder }
end

-- A made-up server CPU: its sysfs, and the library that scripts its counts.
local RIG = {
  sysfs = function() return hardware.sysfs("xeon") end, ["scripted.so"] = hardware.library, vendors = hardware.vendors,
}

local function made(name, share)
  if RIG[name] then return RIG[name]() end
  local stem, extension = name:match("^([^.]*)(.*)")
  if not share and SHARES[stem:match("%-(%a+)$")] then stem, share = stem:match("^(.*)%-(%a+)$") end
  local scale = size * (SHARES[share] or 1)
  if tonumber(stem) then return ("%d"):format(math.max(stem * scale + 0.5, 1)) end
  local path = ("%s/%s%s%s"):format(folder, stem, share and extension ~= "" and "-" .. share or "", extension)
  if not system.status(path) then
    io.stderr:write("Making ", path, "\n")
    local make = assert(MAKERS[stem .. extension], "no input is called " .. name)
    make(path .. ".part", scale, function(input) return made(input, share) end)
    assert(os.rename(path .. ".part", path))
  end
  return path
end

-- With a `share`, every input and number is the smaller one of that name.
function inputs.expand(text, program, share)
  return (text:gsub("{([%w.-]+)}", function(name)
    return support.quote(name == "program" and program or PLACES[name] or made(name, share))
  end))
end

function inputs.path(name)
  return made(name)
end

return inputs
