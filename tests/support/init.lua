-- What most tests need: scratch folders, running programs, building workloads, and reasons to skip.
local cjson = require("cjson")
local system = require("xperf.core.system")

local support = {}

support.root = assert(os.getenv("XPERF_TEST_ROOT"), "run the tests through tests/run")
support.program = system.real_path("/proc/self/exe")
local scratch = assert(os.getenv("XPERF_TEST_SCRATCH"))
-- The kernel's allowance of locked memory is a user's, so specs that run side by side must not share one.
local ordinary_user = 65534 - tonumber(os.getenv("XPERF_TEST_WORKER") or 0)

function support.quote(word)
  return "'" .. tostring(word):gsub("'", "'\\''") .. "'"
end

function support.read(path)
  local file = assert(io.open(path, "rb"))
  local contents = file:read("*a")
  file:close()
  return contents
end

local made = 0

-- A fresh path that is removed with the rest when the run ends.
function support.path(name)
  made = made + 1
  return ("%s/%d-%s"):format(scratch, made, name or "file")
end

function support.write(path, contents)
  local folder = path:match("^(.*)/")
  if not system.status(folder) then os.execute("mkdir -p " .. support.quote(folder)) end
  local file = assert(io.open(path, "wb"))
  file:write(contents)
  file:close()
  return path
end

-- A new folder holding `files`, a table of contents by relative path.
function support.folder(files)
  local folder = support.path("folder")
  os.execute("mkdir " .. support.quote(folder))
  for name, contents in pairs(files or {}) do support.write(folder .. "/" .. name, contents) end
  return folder
end

function support.file(name, contents)
  return support.folder({ [name] = contents }) .. "/" .. name
end

-- Runs a list of words, or a shell command, under a time limit. Returns { status, stdout, stderr }.
-- Options: env (a table), cwd, stdin (a path), seconds, unprivileged (as an ordinary user when we are root).
function support.run(command, options)
  options = options or {}
  local words = { "timeout", "-k", "2", options.seconds or 60, "env" }
  for name, value in pairs(options.env or {}) do words[#words + 1] = name .. "=" .. value end
  if options.unprivileged and system.user_id() == 0 then
    for word in ("setpriv --reuid %d --regid 65534 --clear-groups"):format(ordinary_user):gmatch("%S+") do
      words[#words + 1] = word
    end
  end
  if type(command) == "string" then command = { "bash", "-o", "pipefail", "-c", command } end
  for _, word in ipairs(command) do words[#words + 1] = word end
  for i, word in ipairs(words) do words[i] = support.quote(word) end
  local out, err = support.path("stdout"), support.path("stderr")
  local shell = assert(io.popen(("cd %s && %s <%s >%s 2>%s; echo $?"):format(
    support.quote(options.cwd or scratch), table.concat(words, " "),
    support.quote(options.stdin or "/dev/null"), support.quote(out), support.quote(err))))
  local status = tonumber(shell:read("*a"))
  local result = { status = status, stdout = support.read(out), stderr = support.read(err) }
  shell:close()
  os.remove(out)
  os.remove(err)
  assert(not result.stderr:find("Sanitizer") and not result.stderr:find("runtime error:"), result.stderr)
  return result
end

-- Passes on the result of a run, or fails the test with what it said.
function support.succeeded(result)
  assert(result.status == 0, ("exit status %s: %s"):format(result.status, result.stderr))
  return result
end

-- Like `run`, for a command that has to succeed.
function support.must(command, options)
  return support.succeeded(support.run(command, options))
end

local function with_program(program, arguments)
  return { program, unpack(arguments) }
end

function support.xperf(arguments, options)
  return support.run(with_program(support.program, arguments), options)
end

-- Like `xperf`, for a command that has to succeed.
function support.ok(arguments, options)
  return support.must(with_program(support.program, arguments), options)
end

-- The decoded document of a command, run with `--format json`.
function support.json(arguments, options)
  local words = { arguments[1], "--format", "json", unpack(arguments, 2) }
  return cjson.decode(support.ok(words, options).stdout)
end

-- The rows of a document's tables, by the tables' names.
function support.rows_by_table(document)
  local rows = {}
  for _, tbl in ipairs(document.tables) do rows[tbl.name] = tbl.rows end
  return rows
end

function support.has_values(row, wanted)
  for name, value in pairs(wanted) do
    if row[name] ~= value then return false end
  end
  return true
end

-- The lines of a text that are not empty, with single spaces.
function support.lines(text)
  local lines = {}
  for line in text:gmatch("[^\n]+") do lines[#lines + 1] = line:gsub("%s+", " "):match("^ ?(.-) ?$") end
  return lines
end

-- The sum of the numbers in a text that a pattern captures, or of all of them, and how many there are.
function support.total(text, pattern)
  local total, count = 0, 0
  for number in text:gmatch(pattern or "%d+") do total, count = total + tonumber(number), count + 1 end
  return total, count
end

local built = {}

-- Builds tests/workloads/NAME once per set of flags, and returns the program's path.
function support.workload(name, flags, compiler)
  compiler = compiler or (name:find("%.cc$") and "g++" or "gcc")
  local command = ("%s %s %s"):format(compiler, support.quote(support.root .. "/tests/workloads/" .. name),
    flags or "-O1 -g -fno-omit-frame-pointer -pthread")
  if not built[command] then
    local program = support.folder() .. "/" .. name:match("([^/]*)%.%a+$")
    support.must(command .. " -o " .. support.quote(program))
    built[command] = program
  end
  return built[command]
end

-- Ends the current test as skipped.
function support.skip(reason)
  require("busted.core")().pending(reason) -- busted gives `pending` only to a test's own function
end

-- The path of a file in the shared material beside the repository, or a skip.
function support.shared(path)
  local full = support.root .. "/../shared/" .. path
  if not system.status(full) then support.skip("needs ../shared/" .. path) end
  return full
end

function support.is_sanitized()
  return support.read("/proc/self/maps"):find("libasan", 1, true) ~= nil
end

-- Slow tests that neither the JIT nor a sanitizer bears on are in this pass alone.
function support.is_plain_pass()
  return os.getenv("XPERF_JIT") ~= "off" and not support.is_sanitized()
end

-- Like `xperf`, under a cap on memory and CPU time.
function support.capped(arguments)
  local words = { "prlimit", "--cpu=10", support.program, unpack(arguments) }
  -- ASan reserves terabytes of addresses, so it has to apply the cap itself.
  if not support.is_sanitized() then table.insert(words, 2, "--data=" .. 2 ^ 29) end
  local asan = (os.getenv("ASAN_OPTIONS") or "") .. ":hard_rss_limit_mb=1024"
  return support.run(words, { env = { XPERF_THREADS = 2, ASAN_OPTIONS = asan } })
end

function support.need_root()
  if system.user_id() ~= 0 then support.skip("needs root") end
end

local answers = {}

local function need(probe, reason)
  if answers[probe] == nil then answers[probe] = support.run(probe).status == 0 end
  if not answers[probe] then support.skip(reason) end
end

function support.need_program(name)
  need("command -v " .. name, "needs " .. name)
end

-- perf is the oracle for what this kernel allows.
function support.need_events()
  need("perf stat -e task-clock true", "needs perf, and a kernel that allows perf events")
end

function support.need_tracepoints()
  support.need_root()
  need("perf stat -e sched:sched_switch true", "needs tracefs")
end

function support.need_uprobes()
  support.need_tracepoints()
  if not system.status("/sys/bus/event_source/devices/uprobe") then support.skip("needs uprobes") end
end

-- Records a shell command with the system's perf. Returns the file and the command's output.
function support.perf_record(flags, command, options)
  support.need_events()
  local path = support.path("perf.data")
  -- While it watches for BPF programs, perf takes a second to exit.
  local line = ("perf record -q --no-bpf-event %s -o %s -- %s"):format(flags, support.quote(path), command)
  return path, support.must(line, options).stdout
end

-- The perf programs to compare with: the system's, then any in XPERF_TEST_PEERS (colon-separated).
function support.perfs()
  support.need_program("perf")
  local programs = { "perf" }
  for path in (os.getenv("XPERF_TEST_PEERS") or ""):gmatch("[^:]+") do programs[#programs + 1] = path end
  return programs
end

return support
