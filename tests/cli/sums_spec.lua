-- Declared sums on the real kernel: the same results from the kernel, from the engine and from a recording.
local cjson = require("cjson")
local scripts = require("support.scripts")
local support = require("support")
local row = scripts.row

local MS = 1e6
local EVERY_WAY = { "kernel", "engine", "recording" }
local SEEK = '{ event = "syscalls:sys_enter_lseek", filter = "fd == 77" }'

local function workload(part)
  return support.quote(support.workload("summed.c")) .. " " .. part
end

local function script_of(body)
  return support.quote(scripts.file(body))
end

-- The tables that each way gives, which have to be the same.
local function same_every_way(flags, command, tables_of)
  local first
  scripts.each_way(EVERY_WAY, flags, command, function(result)
    assert.same({}, result.quality)
    first = first or tables_of(result)
    assert.same(first, tables_of(result))
  end)
  return first
end

describe("a declared sum", function()
  before_each(scripts.need_bpf)

  it("combines its fields, and has the same distribution every way", function()
    local rows = same_every_way(script_of(([[
      local seeks = script:sum(%s, { name = "seeks", keys = { "comm", { name = "parity", of = "offset %% 2" } },
        fields = { "offset", { name = "least", of = "offset - 5", combine = "min" },
          { name = "most", of = "-offset", combine = "max" }, { name = "middle", of = "offset", combine = "mean" },
          { name = "calls", combine = "count" },
          { name = "cube", of = "(offset - 300) * offset * offset", combine = "distribution" } } })
      script:on_finish(function() seeks:print { order_by = "parity" } end)]]):format(SEEK)),
      workload("seeks 1000"), function(result) return result.seeks end)
    -- The offsets from 0 to 999, and then from 0 to 2.
    local odd, cubes = rows[2], -299
    for offset = 1, 999, 2 do cubes = cubes + (offset - 300) * offset ^ 2 end
    assert.same({ "summed", 501, 500 ^ 2 + 1, -4, -1, 250001 / 501 },
      { odd.comm, odd.calls, odd.offset, odd.least, odd.most, odd.middle })
    assert.same({ cubes, -101 * 199 ^ 2, 699 * 999 ^ 2 }, { odd.cube_sum, odd.cube_min, odd.cube_max })
  end)

  it("works out each operator alike", function()
    local EXPECTED = {
      ["-offset / 2"] = -3, ["-offset % 4"] = -3, ["offset / 0 + offset % 0"] = 0, ["offset << 40 >> 38"] = 28,
      ["offset & 5 | 8"] = 13, ["min(offset, 3) + max(-offset, 20)"] = 23, ["-offset < 0 and offset >= 7"] = 1,
      ["offset <= 6 or offset > 7"] = 0, ["0 or offset"] = 7, ["!offset || offset != whence && 9"] = 9,
      ["2 if one_of(offset, 1, 7, 9) else 3"] = 2, ["comm == 'summed' and comm != 'summe'"] = 1,
      ["syscall == 'lseek'"] = 1, ["pid == tid and follows(common_pid) and cpu >= 0"] = 1, ["offset == whence + 7"] = 1,
    }
    local keys = {}
    for text in pairs(EXPECTED) do keys[#keys + 1] = ("{ name = %q, of = %q }"):format(text, text) end
    local rows = same_every_way(script_of(([[
      local seeks = script:sum(%s, { name = "seeks", filter = "offset == 7", keys = { %s } })
      script:on_finish(function() seeks:print() end)]]):format(SEEK, table.concat(keys, ", "))),
      workload("seeks 9"), function(result) return result.seeks end)
    EXPECTED.count = 1
    assert.same({ EXPECTED }, rows)
  end)

  it("has texts as keys, whether of a tracepoint or fetched", function()
    local rows = same_every_way(script_of([[
      local runs = script:sum("sched:sched_process_exec", { name = "runs", keys = { "filename" } })
      local opens = script:sum({ event = "syscalls:sys_enter_openat", args = { path = "filename:string" } },
        { name = "opens", keys = { "path" }, filter = "flags & 64" })
      script:on_finish(function() runs:print() opens:print() end)]]),
      workload("files"), function(result) return { result.runs, result.opens } end)
    assert.equal(1, row(rows[1], { filename = support.workload("summed.c") }).count)
    for _, path in ipairs({ "source", "ranged", "sent", "spliced" }) do row(rows[2], { path = path, count = 1 }) end
  end)

  it("has stacks as keys", function()
    support.need_uprobes()
    local body = ([[
      local calls = script:sum("uprobe:%s:seek_each", { name = "calls", keys = { "stack" } })
      local seeks = script:sum(%s, { name = "seeks", keys = { "stack" } })
      script:on_finish(function() calls:print() seeks:print() end)]]):format(support.workload("summed.c"), SEEK)
    scripts.each_way(EVERY_WAY, script_of(body), workload("seeks 10"), function(result)
      assert.same({ 2, 10, 3 }, { #result.seeks, result.seeks[1].count, result.seeks[2].count })
      assert.matches("main;seek_thrice;.*syscall", result.seeks[2].stack)
      assert.matches("seek_each$", result.calls[1].stack)
      assert.equal(2, #result.calls)
    end)
  end)

  it("loses nothing between intervals", function()
    local body = ([[
      local seeks, total, intervals = script:sum(%s, { keys = { { name = "bits", of = "offset & 7" } } }), 0, 0
      local function take()
        for _, row in ipairs(seeks:rows()) do total = total + row.count end
        seeks:clear()
      end
      script:on_interval("1ms", function() intervals = intervals + (seeks:rows()[1] and 1 or 0) take() end)
      script:on_finish(function() take() print(total, intervals > 0) end)]]):format(SEEK)
    local result = support.must(("%s script -s %s --sum-in kernel -- %s")
      :format(support.quote(support.program), script_of(body), workload("seeks 600000")))
    assert.equal("600003\ttrue\n", result.stdout .. result.stderr)
  end)

  it("counts and notes what a full map leaves out", function()
    local body = ([[
      local seeks = script:sum(%s, { name = "seeks", keys = { "offset" }, limit = 100 })
      local open = script:span { from = %s, to = "syscalls:sys_enter_sync", key = { "1" }, limit = 50 }
      script:on_finish(function() seeks:print() end)]])
      :format(SEEK, SEEK:gsub(" }", ', key = "offset" }'))
    scripts.each_way({ "kernel" }, script_of(body), workload("seeks 3000"), function(result)
      local counted, notes = 0, cjson.encode(result.quality)
      for _, found in ipairs(result.seeks) do counted = counted + found.count end
      assert.equal(3003, counted + notes:match("([%d,]+) events were left out, because the kernel's map"):gsub(",", ""))
      assert.matches("events started no span", notes)
    end)
  end)

  it("counts only the target, and leaves the tracepoint to its other users", function()
    local body = ("local seeks = script:sum(%s) script:on_finish(function() seeks:print() end)"):format(SEEK)
    local inner = ("%s script -s %s --sum-in kernel --format json -- sh -c %s >inner.json"):format(
      support.quote(support.program), script_of(body),
      support.quote("echo >go; read line <gone; " .. workload("seeks 10")))
    local folder = support.folder()
    local result = support.must(("mkfifo go gone; %s & read line <go; %s; echo >gone; wait"):format(inner,
      "perf stat -x, -e syscalls:sys_enter_lseek --filter 'fd == 77' " .. workload("seeks 100")), { cwd = folder })
    assert.matches("^103,", result.stderr)
    assert.equal(13, cjson.decode(support.read(folder .. "/inner.json")).tables[1].rows[1].count)
  end)

  it("says why it cannot be summed in the kernel, and is then summed in the engine", function()
    local run = ("%s script -s %s "):format(support.quote(support.program), script_of([[
      local faults = script:sum("page-faults/period=1/", { keys = { "sym" }, fields = { "period" } })
      script:on_finish(function() faults:print() end)]]))
    assert.matches("cannot sum in the kernel: .* not a trace", support.run(run .. "--sum-in kernel -- true").stderr)
    local result = support.must(run .. "--format csv -- " .. scripts.workload() .. " toucher")
    assert.matches("\ntouch,300,300\n", result.stdout)
  end)

  it("names a mistake before the command runs", function()
    local folder = support.folder()
    local script = scripts.file('script:sum("sched:sched_switch", {\n keys = { "prev_stat" } })')
    for _, arguments in ipairs({ { "script", "-s", script, "--", "touch", "ran" }, { "check", script } }) do
      local result = support.xperf(arguments, { cwd = folder })
      assert.matches("hook.lua:3: sched:sched_switch: unknown name 'prev_stat'; .* 'prev_state'", result.stderr)
    end
    assert.equal("", support.must({ "ls", folder }).stdout)
  end)
end)

describe("syscalls", function()
  before_each(scripts.need_bpf)

  it("has the same count of every call and error every way", function()
    local counts = same_every_way("syscalls", workload("files"), function(result)
      local counts = {}
      for _, found in ipairs(result.syscalls) do counts[found.comm .. " " .. found.syscall] = found.count end
      for _, found in ipairs(result.errors) do
        counts[found.comm .. " " .. found.syscall .. " " .. found.error] = found.count
      end
      return counts
    end)
    assert.same({ 11, 1, 2 }, { counts["summed write"], counts["summed write EBADF"], counts["summed splice"] })
  end)

  it("obeys --comms alike every way, and cuts the exec that changes the name", function()
    local first
    scripts.each_way(EVERY_WAY, "syscalls --comms sh,other", workload("files"), function(result)
      local counts = {}
      for _, found in ipairs(result.syscalls) do counts[found.comm .. " " .. found.syscall] = found.count end
      first = first or counts
      assert.same(first, counts)
      assert.equal(1, counts["sh dup2"] or counts["sh dup3"])
      assert.same({}, { counts["sh execve"], counts["summed write"] })
      assert.matches("^1 span may have ended", result.quality[1].message)
    end)
  end)

  it("sums the whole system, which here is a pid namespace", function()
    if support.run("unshare -pf --mount-proc true").status ~= 0 then support.skip("needs pid namespaces") end
    local result = support.must(("unshare -pf --mount-proc sh -c %s"):format(support.quote(
      ("sleep 30 & %s script -s syscalls -a --sum-in kernel --format json -- %s")
      :format(support.quote(support.program), workload("seeks 100")))))
    local calls = cjson.decode(result.stdout).tables[1].rows
    assert.equal(103, row(calls, { comm = "summed", syscall = "lseek" }).errors)
    assert.equal(1, row(calls, { comm = "sleep", syscall = "clock_nanosleep" }).count)
  end)

  it("counts the calls that were waiting when it attached", function()
    local program = support.quote(support.program)
    for way, run in pairs({
      kernel = "%s script -s syscalls --format json --sum-in kernel -p $pid -- %s",
      engine = "%s script -s syscalls --format json --sum-in engine -p $pid -- %s",
      recording = "%s record -e 'raw_syscalls:*' -p $pid -- %s && " .. program .. " script -s syscalls --format json",
    }) do
      local document = cjson.decode(support.must(([[
        mkfifo go gone; %s & pid=$!
        trap "kill $pid" EXIT
        until [ "$(grep -l 'State:.S' /proc/$pid/task/*/status | wc -l)" = 2 ]; do sleep 0.01; done
        %s]]):format(workload("waits"), run:format(program, "sh -c 'sleep 0.1; echo >go; read line <gone'")),
        { cwd = support.folder() }).stdout)
      local calls = document.tables[1].rows
      assert.equal(1, row(calls, { syscall = "read" }).count, way)
      if way ~= "recording" then -- which has no trace of a thread that never stirs
        assert.is_true(row(calls, { syscall = "read" }).latency_min >= 50 * MS, way)
        local paused = row(calls, { syscall = jit.arch == "x64" and "pause" or "ppoll", count = 1 })
        assert.is_true(paused.latency_min >= 50 * MS, way)
      end
    end
  end)
end)

describe("fileio", function()
  before_each(scripts.need_bpf)

  it("has both files of each kind of copy, by their paths", function()
    scripts.each_way(EVERY_WAY, "fileio", workload("files"), function(result)
      local function bytes(file, operation)
        return row(result.fileio, { comm = "summed", file = file, operation = operation }).bytes
      end
      local folder = require("xperf").real_path(result.folder) .. "/"
      assert.same({ 9000, 700, 100, 200, 400, 7 }, {
        bytes(folder .. "source", "write"), bytes(folder .. "source", "copy from"),
        bytes(folder .. "ranged", "copy to"), bytes(folder .. "sent", "copy to"),
        bytes(folder .. "spliced", "copy to"), bytes("memfd:scratch", "write"),
      })
      assert.matches("^pipe:%[%d+%]$", row(result.fileio, { operation = "copy from", bytes = 400 }).file)
      assert.equal(1, row(result.fileio, { file = "fd 99" }).errors)
    end)
  end)

  it("has sockets by their addresses", function()
    scripts.each_way(EVERY_WAY, "fileio", workload("sockets"), function(result)
      local server = "127.0.0.1:" .. result.printed:match("%d+")
      local client = row(result.fileio, { operation = "write", count = 50, bytes = 50000 }).file
        :match("^tcp (127.0.0.1:%d+) %-> " .. server .. "$")
      row(result.fileio, { file = ("tcp %s -> %s"):format(server, client), operation = "read", bytes = 50000 })
      row(result.fileio, { file = "unix local.sock", operation = "write", bytes = 30 })
      row(result.messages, { file = "unix local.sock", operation = "write", count = 1, messages = 3 })
    end)
  end)

  it("has descriptors without BPF", function()
    scripts.each_way({ "without BPF" }, "fileio", workload("files"), function(result)
      assert.matches("^fd %d+$", row(result.fileio, { operation = "copy from", bytes = 700 }).file)
      assert.matches("shown as descriptors", result.quality[1].message)
    end)
  end)
end)

describe("a 32-bit program", function()
  local program

  before_each(function()
    scripts.need_bpf()
    if jit.arch ~= "x64" then support.skip("needs x86-64") end
    program = support.workload("i386.S", "-m32 -nostdlib -static")
    if support.run({ program }).status ~= 0 then support.skip("needs a kernel that runs i386 programs") end
  end)

  it("has its own calls in syscalls and fileio", function()
    scripts.each_way(EVERY_WAY, "syscalls", support.quote(program), function(result)
      local counts = {}
      for _, found in ipairs(result.syscalls) do
        if found.comm == "i386" then counts[found.syscall] = found.count end
      end
      assert.same({ fork = 1, getpid = 200, write = 10, waitpid = 2, exit = 2 }, counts)
    end)
    scripts.each_way(EVERY_WAY, "fileio", support.quote(program), function(result)
      local writes = {}
      for _, found in ipairs(result.fileio) do
        writes[#writes + 1] = found.comm == "i386" and { found.operation, found.count, found.bytes } or nil
      end
      assert.same({ { "write", 5, 0 }, { "write", 5, 0 } }, writes)
    end)
  end)

  it("gets a note from a script whose tracepoints it never fires", function()
    local result = support.ok({ "script", "-s", "futex", "--", program })
    assert.matches("i386 is a 32%-bit program, whose calls never fire syscalls:sys_enter_futex", result.stderr)
  end)

  it("has its own calls in a hook", function()
    local body = [[local names = {}
      script:on("raw_syscalls:sys_enter", function(s) names[s.recording.syscall_name(s.fields.id)] = true end)
      script:on_finish(function() print(names.getpid, names.writev) end)]]
    assert.equal("true\tnil\n", support.ok({ "script", "-s", scripts.file(body), "--", program }).stdout)
  end)
end)
