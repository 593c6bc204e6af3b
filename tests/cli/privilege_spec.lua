-- Ordinary users, and what others may have planted for root. `record` and `stat` have more in their own specs.
local perfdata = require("support.perfdata")
local recorder = require("support.recorder")
local support = require("support")
local system = require("xperf.core.system")

describe("an ordinary user", function()
  local function scene(script)
    if require("xperf.event.sysfs").kernel_setting("perf_event_paranoid") ~= 2 then
      support.skip("needs kernel.perf_event_paranoid=2")
    end
    if support.xperf({ "--version" }, { unprivileged = true }).status ~= 0 then
      support.skip("needs a build that other users can run")
    end
    return recorder.scene(script, { unprivileged = true })
  end

  for command, shown in pairs({
    ["top --stdio -d 0.05 -- $W spin 60"] = "%[%.%] spin_here\n.*only user mode",
    ["script -s faults -- $W touch 900"] = "\nrecorded [^\n]* 900\n.*only user mode",
    ["script -s shortlived --max 1min -- sh -c '(:); (:); :'"] = "\nsh +sh +2 ",
    ["list"] = "task%-clock", ["script -l"] = "runqueue",
    ["record -F 999 $W spin 30 2>/dev/null && $X annotate --stdio"] = "spin_here in recorded",
  }) do
    it("can run " .. command, function()
      local result = support.succeeded(scene("$X " .. command))
      assert.matches(shown, result.stdout .. result.stderr)
    end)
  end

  for command, cure in pairs({
    ["top --stdio -a"] = "perf_event_paranoid=0", ["script -s faults -a -- true"] = "perf_event_paranoid=0",
    ["script -s syscalls -- true"] = "as root", ["script -s funclatency --function $W:main -- true"] = "root",
    ["stat -e sched:sched_switch true"] = "as root",
  }) do
    it("is told the cure by " .. command, function()
      local result = scene("$X " .. command)
      assert.equal(1, result.status)
      assert.matches(cure, result.stderr)
    end)
  end

  it("gets no false count from Lua", function()
    local program = support.file("count.lua", [[
      local ok, counts = pcall(function() return require("xperf").counters({ "cs" }):measure(function() end) end)
      print(ok and counts.cs or nil)]])
    assert.equal("nil\n", scene("$X lua " .. program).stdout)
  end)
end)

describe("a YAML module", function()
  it("runs no code", function()
    local witness = support.path("ran")
    local code = ("os.execute('touch %s')"):format(witness)
    for _, text in ipairs({
      'm: { formula: "%s" }', 'm: { formula: "1", warn: "%s" }', 'm: !!lua/function "%s"',
      'group_by: sym\ncolumns: [{ name: a, formula: samples, render: "%s" }]', 'group_by: sym\nfilter: "%s"',
      'key: "%s"',
    }) do
      assert.equal(1, support.xperf({ "check", support.file("code.yaml", text:format(code)) }).status, text)
    end
    assert.is_nil(system.status(witness))
  end)
end)

describe("root", function()
  before_each(support.need_root)

  for how, change in pairs({
    ["anyone can write"] = "chmod o+w keys/mine.yaml",
    ["another group can write"] = "chgrp 12345 keys/mine.yaml && chmod g+w keys/mine.yaml",
    ["another user owns"] = "chown 12345 keys/mine.yaml",
    ["lies below another user's folder"] = "chown 12345 .",
    ["links into another user's folder"] = "mkdir x && mv keys/* x && chown 12345 x && ln -s ../x/mine.yaml keys",
  }) do
    it("refuses a module that " .. how, function()
      local site = support.folder({ ["keys/mine.yaml"] = "from: sym\nrules: [{ match: a, value: b }]" })
      local data = perfdata.write(support.path("perf.data"), { { "sample", ip = 1 } })
      local command, options = { "report", "-i", data, "-s", "mine" }, { env = { XPERF_PATH = site } }
      support.ok(command, options)
      support.must(change, { cwd = site })
      assert.matches("refusing .*mine.yaml as root", support.xperf(command, options).stderr)
    end)
  end

  it("writes no output through another user's link", function()
    local result = recorder.must([[$X record -q -e faults true; echo mine >victim
      for name in out xperf-script.lua perf.data.old; do ln -sf victim $name; chown -h 12345 $name; done
      ! $X report -o out && ! $X report --format html -o out && ! $X stat -o out true &&
      ! $X stat -o out --append true && ! $X stat record -o out true && ! $X diff --output out perf.data perf.data &&
      ! $X script -g && $X record -q -e faults true]])
    assert.equal("mine\n", support.read(result.folder .. "/victim"))
  end)

  it("uses a perf map of the recording's owner, but not through a third user's link", function()
    local root = support.folder({ ["tmp/perf-5000000.map"] = "10000 10 generated\n" })
    perfdata.write(root .. "/perf.data", { { "mmap2", pid = 5000000, start = 0x10000, size = 16, path = "//anon" },
      { "sample", pid = 5000000, ip = 0x10000 } })
    local function symbol(change)
      support.must(change, { cwd = root })
      return support.ok({ "script", "-F", "ip,sym", "--symfs", root }, { cwd = root }).stdout:match("(%S+)\n")
    end
    assert.equal("generated", symbol("chown 12345 perf.data tmp/*"))
    assert.equal("[unknown]", symbol("mv tmp/* map; ln -s ../map tmp/perf-5000000.map; chown -h 12346 tmp/*"))
  end)
end)

describe("a measuring command", function()
  it("makes every recording private", function()
    local result = recorder.must([[umask 0; $X stat record -o counts.data true
      $X record --switch-output=signal true; $X record -z -o packed.data true; stat -c %a *.data*]])
    assert.equal("600\n600\n600\n", result.stdout)
  end)

  it("uses no network", function()
    support.need_program("strace")
    local result = recorder.scene([[export ASAN_OPTIONS=detect_leaks=0
      for command in "record -g $W spin 5" "stat true" "top --stdio -- true" "script -s faults -- true" "list sw"; do
        strace -A -f -o trace -e trace=socket,connect $X $command >/dev/null || exit
      done; cat trace]])
    if result.stderr:find("ptrace") then support.skip("needs ptrace") end
    assert.not_matches("AF_INET", support.succeeded(result).stdout)
  end)

  it("keeps a thread's name inert", function()
    for _, command in ipairs({
      "stat --per-thread -e faults", "stat --per-thread -e faults -x,", "stat --per-thread -e faults --format markdown",
      "stat --per-thread -e faults --format html", "top --stdio -s comm -e faults -c 1 --", "script -s faults --",
    }) do
      local result = recorder.must(("$X %s sh -c 'printf \"\\033[2J<i>\\377\" >/proc/self/comm; (:); :' 2>&1")
        :format(command))
      assert.matches("%[2J", result.stdout, command)
      assert.not_matches("[\27\255]", result.stdout)
      if command:find("format") then assert.not_matches("[^\\]<i>", result.stdout) end
    end
  end)
end)

it("a vendor's map that names a FIFO does not block", function()
  local site = support.folder({ ["vendor/x/mapfile.csv"] = "GenuineIntel-6-8F,V1,/fifo.json,core\n" })
  support.must({ "mkfifo", site .. "/vendor/x/fifo.json" })
  local env = { XPERF_PATH = site, PERF_CPUID = "GenuineIntel-6-8F" }
  assert.matches("fifo.json", support.ok({ "list", "metrics" }, { env = env, seconds = 20 }).stderr)
end)
