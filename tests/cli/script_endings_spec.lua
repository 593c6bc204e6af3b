-- What a script gives when it fails, exits, or finds nothing, and the flags that it refuses.
local cjson = require("cjson")
local perfdata = require("support.perfdata")
local scripts = require("support.scripts")
local support = require("support")

local MS = 1e6
local COUNTING = [[local h = xperf.hist { keys = { "comm" } } script:on("cycles", function(s) h:add(s.comm) end) ]]
local PRINTING = COUNTING .. "script:on_finish(function() h:print() end)"

local data

setup(function()
  data = perfdata.write(support.path("made.data"), {
    events = { "cycles", "instructions" }, { "comm", comm = "db" },
    { "sample", time = 7e9 }, { "sample", time = 7.1e9 }, { "sample", time = 7.2e9 },
  })
end)

local function run(body, ...)
  return support.xperf({ "script", "-s", scripts.file(body), "-i", data, ... })
end

describe("a script that stops short", function()
  local ENDINGS = {
    { 'error("too slow")', 1, "too slow" }, { "os.exit(3)", 3, "status 3" }, { "os.exit(false)", 1, "status 1" },
    { "pcall(os.exit, 4)", 4, "status 4" }, { 'script:fail("over budget")', 1, "^over budget$" },
  }

  it("gives its tables and the failure, from any place", function()
    for _, ending in ipairs(ENDINGS) do
      local act = "h:add('mark') h:print() " .. ending[1]
      for _, place in ipairs({ "%s", "script:on_start(function() %s end)", "script:on_finish(function() %s end)" }) do
        local result = run(COUNTING .. place:format(act), "--format", "json")
        local document = cjson.decode(result.stdout)
        local fails_to_load = place == "%s" and ending[1]:find("^error")
        assert.equal(fails_to_load and 2 or ending[2], result.status)
        assert.equal(1, scripts.row(document.tables[1].rows, { comm = "mark" }).count)
        assert.matches(ending[3], scripts.row(document.quality, { kind = "failure" }).message)
      end
    end
  end)

  it("gives its tables in the other formats", function()
    for _, format in ipairs({ "csv", "html", "markdown", "text" }) do
      local result = run(COUNTING .. 'script:on_finish(function() h:print() error("late") end)', "--format", format)
      assert.equal(1, result.status)
      assert.matches("db", result.stdout)
      assert.equal(1, select(2, result.stderr:gsub("late", "")), result.stderr)
    end
  end)

  it("has not failed if it exits with 0", function()
    local result = run(COUNTING .. "script:on_finish(function() h:print() os.exit() end)", "--format", "json")
    local document = cjson.decode(support.succeeded(result).stdout)
    assert.same({ 3, {} }, { document.tables[1].rows[1].count, document.quality })
  end)

  it("goes on after script:fail", function()
    local result = run('script:on("cycles", function() script:fail("slow") end) ' .. PRINTING, "--format", "csv")
    assert.same({ 1, "comm,count\ndb,3\n", "xperf script: slow\n" }, { result.status, result.stdout, result.stderr })
  end)

  it("ends the command of a live run", function()
    support.need_events()
    local body = 'script:on_comm(function(s) if s.fields.exec then print(s.pid) os.exit(5) end end)'
    local result = support.xperf({ "script", "-s", scripts.file(body), "--", "sleep", "30" })
    assert.equal(5, result.status)
    assert.is_nil(require("xperf.core.system").status("/proc/" .. tonumber(result.stdout)))
  end)
end)

describe("a script with no result", function()
  it("gets the note that report gives when the filters leave no sample", function()
    local expected = support.ok({ "report", "--stdio", "-i", data, "--time", "1,2" }).stderr
    assert.matches("no sample that passes %-%-time", expected)
    for _, body in ipairs({ PRINTING, 'script:on("*", print)' }) do
      assert.equal(expected, support.succeeded(run(body, "--time", "1,2")).stderr)
      assert.equal(1, run(body, "--time", "1,2", "--strict").status)
    end
  end)

  it("says that its event has no samples, or that it kept none", function()
    assert.matches("has no sample of instructions", run((PRINTING:gsub("cycles", "instructions"))).stderr)
    assert.matches("kept none of the 3 samples of cycles", run((PRINTING:gsub("h:add%(s.comm%)", ""))).stderr)
    assert.matches("nothing that it counts; check %-%-max",
      support.ok({ "script", "-s", "shortlived", "--max", "1ms", "-i", data }).stderr)
    assert.equal("", run(PRINTING).stderr)
  end)
end)

it("script refuses flags that would do nothing", function()
  support.need_tracepoints()
  for flags, message in pairs({
    ["-l -i x.data"] = "%-%-input does nothing with %-%-list", ["-g --comms db"] = "%-%-comms does nothing with",
    ["-s syscalls -F 99 -- true"] = "%-F would change nothing", ["-s faults --count 9 -- true"] = "%-%-count would",
    ["-s shortlived --stacks -- true"] = "%-%-stacks is for samples",
    ["-s syscalls --call-graph fp -- true"] = "sums use no stacks",
    ["-s faults -e cs -- true"] = "no hook for %-e cs", ["-s shortlived -a --no-inherit -- true"] = "%-%-no%-inherit",
  }) do
    local result = support.run(support.quote(support.program) .. " script " .. flags)
    assert.equal(1, result.status, flags)
    assert.matches(message, result.stderr)
  end
end)

it("check names the nearest to a misspelt event, and passes another machine's", function()
  support.need_tracepoints()
  for body, nearest in pairs({
    ['script:on("sched:sched_swich", print)'] = "sched:sched_switch",
    ['script:on("page-fualts", print)'] = "page-faults",
    ['script:on_read({ "cycles", "instrucions" }, print)'] = "instructions",
  }) do
    local result = support.xperf({ "check", scripts.file(body) })
    assert.equal(1, result.status)
    assert.truthy(result.stderr:match("hook.lua:2: .*did you mean '(.-)'") == nearest, result.stderr)
  end
  assert.matches("ok: .*not checked: zzgpu:qqq_submit",
    support.ok({ "check", scripts.file('script:on("zzgpu:qqq_submit", print) script:on("cycles", print)') }).stdout)
  support.ok({ "check", support.root .. "/lua/modules/scripts" })
end)

it("xperf.read_text reads the whole of a file that states no size", function()
  for _, path in ipairs({ "/proc/version", "/proc/filesystems", "/proc/self/cgroup" }) do
    assert.equal(support.read(path), require("xperf").read_text(path))
  end
end)

describe("a process whose first thread ends first", function()
  before_each(support.need_tracepoints)

  it("lives on, for shortlived, which lists apart what --max leaves out", function()
    scripts.both_ways("shortlived --max 150ms", "leaver replacer", function(result)
      assert.same({ 0, 2 }, { #result.shortlived, #result.longer })
      for _, comm in ipairs({ "leaver", "true" }) do
        assert.is_true(scripts.row(result.longer, { comm = comm, count = 1 }).lifetime_min >= 200 * MS)
      end
    end)
  end)

  it("keeps the span of the thread that calls exec", function()
    local body = [[local calls, execve = xperf.spans { key = "tid" }, nil
      script:on("raw_syscalls:sys_enter", function(s) calls:enter(s.tid, s.time, s.fields.id) end)
      script:on("raw_syscalls:sys_exit", function(s)
        local _, id = calls:exit(s.tid, s.time)
        if s.comm == "true" then execve = execve or s.recording.syscall_name(id) end
      end)
      script:on_finish(function() print(execve) end)]]
    local result = support.ok({ "script", "-s", scripts.file(body), "--", scripts.workload(), "replacer" })
    assert.equal("execve\n", result.stdout)
  end)
end)

it("a live script has the true times in a time namespace", function()
  support.need_tracepoints()
  if support.run("unshare -Tf --monotonic 86400 true").status ~= 0 then support.skip("needs time namespaces") end
  local result = support.must({ "unshare", "-Tf", "--monotonic", "86400", support.program, "script", "-s", "futex",
    "--format", "json", "--", scripts.workload(), "waiter" })
  local wait = scripts.row(cjson.decode(result.stdout).tables[1].rows, { comm = "waiter" }).wait_sum
  assert.is_true(wait >= 30 * MS and wait < 30000 * MS, wait)
end)
