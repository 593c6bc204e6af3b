local recorder = require("support.recorder")
local scripts = require("support.scripts")
local support = require("support")

local COUNT_WRITES = [[local n = 0
  script:on("syscalls:sys_enter_write", function() n = n + 1 end)
  script:on_finish(function() print(n, #script.recording.events) end)]]

local function live(body, ...)
  return support.xperf({ "script", "-s", scripts.file(body), ... })
end

describe("a live script", function()
  before_each(support.need_tracepoints)

  it("opens only what it hooks, and passes on the command's status", function()
    local result = live(COUNT_WRITES, "--", "sh", "-c", scripts.workload() .. " writer; exit 3")
    assert.same({ "20000\t1\n", "", 3 }, { result.stdout, result.stderr, result.status })
  end)

  it("finds its event when that has both modifiers and needs", function()
    local body = [[local n = 0
      script:on("page-faults:u", { period = 1 }, function(s) n = n + (s.sym.name == "touch" and 1 or 0) end)
      script:on_finish(function() print(n) end)]]
    assert.equal("300\n", live(body, "--", scripts.workload(), "toucher").stdout)
  end)

  it("has the kernel apply --filter, with or without -e", function()
    local command = { "--", "sh", "-c", "exec >/dev/null; echo a; echo abc; echo abcd" }
    assert.equal("2\t1\n", live(COUNT_WRITES, "--filter", "count > 2", unpack(command)).stdout)
    assert.equal("1\t1\n",
      live(COUNT_WRITES, "-e", "syscalls:sys_enter_write", "--filter", "count == 2", unpack(command)).stdout)
  end)

  it("opens an event once, however many hooks name it", function()
    local body = 'script:on("syscalls:sys_enter_writ[e]", tostring) script:on("syscalls:sys_e?ter_write", tostring) '
    assert.equal("1\t1\n", live(body .. COUNT_WRITES, "--", "sh", "-c", "echo >/dev/null").stdout)
  end)

  it("hooks cycles on any machine", function()
    local result = live('script:on("cycles", function(s) print(s.comm) end)', "--", scripts.workload(), "writer")
    assert.matches("writer\n", result.stdout)
  end)

  it("says which tracepoint this kernel lacks, and does not run the command", function()
    local result = live('script:on("sched:sched_swich", print)', "--", "echo", "ran")
    assert.same({ "", 1 }, { result.stdout, result.status })
    assert.matches("hook.lua:2: .*sched:sched_swich.*sched:sched_switch", result.stderr)
  end)

  it("ends its command when a hook fails", function()
    local body = 'script:on("raw_syscalls:sys_enter", function(s) error(s.pid .. " failed") end)'
    local result = live(body, "--", "sleep", 100)
    assert.equal(1, result.status)
    local pid = assert(result.stderr:match("hook.lua:2: (%d+) failed\nstack traceback"))
    assert.is_nil(require("xperf.core.system").status("/proc/" .. pid))
  end)

  it("has intervals while its process is idle, and finishes on Ctrl-C", function()
    local script = scripts.file([[script:on("syscalls:sys_enter_write", print)
      script:on_interval("20ms", function(time) print(time / 1e6) end)
      script:on_finish(function() print("finished") end)]])
    local result = recorder.must(([[sleep 100 & idle=$!; trap 'kill $idle' EXIT
      "$X" script -s %s -p $idle >out & soon 'grep -q ^60 out'; kill -INT $!; wait $!; cat out]]):format(script))
    assert.matches("^20\n40\n60\n.*finished\n$", result.stdout)
  end)

  it("ends every interval that passed before the command did", function()
    local script = scripts.file([[script:on_interval("20ms", function(time) print(time / 1e6) end)]])
    assert.matches("^20\n40\n60\n80\n100\n", recorder.must('"$X" script -s ' .. script .. " -- sleep 0.1").stdout)
  end)

  it("gives way to a third Ctrl-C when it is stuck", function()
    local script = scripts.file('script:on("*", function() print("stuck") io.flush() while true do end end)')
    local result = recorder.scene(([["$X" record -e raw_syscalls:sys_enter true
      "$X" script -s %s >out & soon '[ -s out ]'; soon '! kill -INT $! 2>/dev/null'; wait $!]]):format(script))
    assert.equal(130, result.status)
  end)

  it("reads perf's pipe", function()
    local line = "perf record -q --no-bpf-event -e syscalls:sys_enter_write -m 8M -o - %s writer | %s script -s %s"
    assert.matches("^20000\t",
      support.must(line:format(scripts.workload(), support.program, scripts.file(COUNT_WRITES))).stdout)
  end)
end)

describe("the manual and the examples", function()
  before_each(support.need_tracepoints)

  it("run every snippet of docs/scripting.md", function()
    local page, files, commands = support.read(support.root .. "/docs/scripting.md"), {}, nil
    for language, code in page:gmatch("```(%a+)\n(.-)```") do
      if language == "lua" then files[code:match("^%-%- ([%w_]+%.lua)")] = code else commands = code end
    end
    local folder = support.folder(files)
    local function run(name, line)
      files[name] = nil
      return support.must(("set -e; xperf() { %s \"$@\"; }\n%s"):format(support.program, line), { cwd = folder }).stdout
    end
    assert.matches("\nsleep +%d+ +[%d.]+ m?s .*Usage:.*\"latency_p99\"", run("latency.lua", commands))
    assert.matches("^sym +count +rate\n.+",
      run("faulty.lua", "xperf script -s faulty.lua -- " .. scripts.workload() .. " writer"))
    assert.matches("^%S+\t%d%d%d%d%d%d%d%d+\n$", run("slowest.lua", "xperf lua slowest.lua"))
    assert.matches("1 success / 0 failures",
      run("latency_spec.lua", 'xperf lua "$(command -v busted)" latency_spec.lua'))
    assert.same({}, files)
  end)

  for name, case in pairs({
    hot_symbols = { "%[kernel.kallsyms%]" }, missing_files = { "writer +ENOENT +%S+ +7\n" },
    write_sizes = { "writer +[%d,]+ .* 77 B" },
  }) do
    it("examples/hooks/" .. name .. ".lua answers its question", function()
      local script = ("%s/examples/hooks/%s.lua"):format(support.root, name)
      assert.matches(case[1], support.ok({ "script", "-s", script, "--", scripts.workload(), "writer" }).stdout)
    end)
  end
end)
