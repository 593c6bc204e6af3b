-- Probes leave programs as they are, and pair each return with its own entry.
local probes = require("support.probes")
local support = require("support")

local PAUSE = 3e6
local X = support.quote(support.program)

local function timed(program, name, scenes, options)
  local document = support.json({ "script", "-s", "funclatency", "--function", program .. ":" .. name, "--", program,
    unpack(scenes) }, options)
  local rows = support.rows_by_table(document)
  return rows.funclatency[1], rows.unreturned and rows.unreturned[1].count or 0, document.quality
end

describe("funclatency", function()
  before_each(probes.need_bpf)

  -- Before this, a probe that follows forks has to be set in every process.
  local function need_confinement()
    local major, minor = support.must("uname -r").stdout:match("^(%d+)%.(%d+)")
    if major * 100 + minor < 612 then support.skip("needs Linux 6.12") end
  end

  -- The second copy runs while the probe is set in the first, and then its code is compared with its file's.
  local function beside_a_copy(program, name, waits, scene)
    need_confinement()
    local script = support.file("beside.sh", ([[
      mkfifo gate && exec 3<>gate
      "$1" %s %s <gate >other & other=$!
      until [ -s other ]; do sleep 0.01; done
      read -r range _ offset _ < <(grep " r-xp .*$1" /proc/$other/maps)
      export other from=$((0x${range%%-*} / 4096)) offset=$((0x$offset / 4096))
      export pages=$((0x${range#*-} / 4096 - from))
      %s script -s funclatency --function "$1:$2" --format json -- bash -c '
        cmp <(dd status=none if=/proc/$other/mem bs=4096 skip=$from count=$pages) \
          <(dd status=none if="$0" bs=4096 skip=$offset count=$pages) || exit 9
        echo >gate; "$0" %s >own' "$1"
      wait $other && cmp <(tail -n +2 other) own]]):format(waits, scene, X, scene))
    local result = support.must({ "bash", "-e", script, program, name }, { cwd = support.folder() })
    local rows = support.rows_by_table(require("cjson").decode(result.stdout))
    return rows.funclatency[1], rows.unreturned[1].count
  end

  for _, case in ipairs({
    { "a C++ function that throws", probes.cxx, "parse" },
    { "a Rust function that panics", probes.rust, "panicking::parse" },
    { "a Go function whose stack grows", probes.go, "main.parse" },
  }) do
    it("times " .. case[1] .. ", while a second copy runs untouched", function()
      local calls, unreturned = beside_a_copy(case[2](), case[3], "wait", "")
      assert.same({ 90, 10 }, { calls.count, unreturned })
      assert.is_true(calls.latency_min >= 200e3)
    end)
  end

  it("times a recursive C function that longjmp leaves, while a second copy runs untouched", function()
    local calls, unreturned = beside_a_copy(probes.c(), "descend", "wait", "descend")
    assert.same({ 270, 30 }, { calls.count, unreturned })
  end)

  it("times a tail call up to its callee's return, in the program or in a library", function()
    for _, name in ipairs({ "delegate", "nap" }) do
      local calls, unreturned = timed(probes.c(), name, { "doubled", name, "doubled" })
      assert.same({ 4, 0 }, { calls.count, unreturned })
      assert.is_true(calls.latency_min >= PAUSE)
    end
  end)

  it("says where it could not follow a tail call", function()
    local calls, _, notes = timed(probes.c(), "dispatch", { "dispatch" })
    assert.equal(4, calls.count)
    assert.matches("4 calls ended in a jump", notes[1].message)
  end)

  it("pairs the entry and return of a function of one instruction", function()
    local calls, unreturned = timed(probes.c(), "empty", { "empty" })
    assert.same({ 100, 0 }, { calls.count, unreturned })
  end)

  it("works without BPF, and says what it then misses", function()
    local off = { env = { XPERF_BPF = "off" } }
    local calls, unreturned = timed(probes.c(), "descend", { "descend" }, off)
    assert.same({ 270, 30 }, { calls.count, unreturned })
    local tail_calls, _, notes = timed(probes.c(), "delegate", { "delegate" }, off)
    assert.equal(4, tail_calls.count)
    assert.matches("timed only up to that jump.*XPERF_BPF", notes[1].message)
  end)

  it("pairs a recording's calls by their frames without being asked to", function()
    local program, data = probes.c(), support.path("calls.data")
    support.ok({ "record", "-o", data, "-e", ("uprobe:%s:descend,uretprobe:%s:descend"):format(program, program),
      program, "descend" })
    local rows =
      support.rows_by_table(support.json({ "script", "-s", "funclatency", "--function", program .. ":descend",
      "-i", data }))
    assert.same({ 270, 30 }, { rows.funclatency[1].count, rows.unreturned[1].count })
  end)
end)

describe("a function's probes", function()
  before_each(probes.need_bpf)

  local function counts(program, names, scenes)
    local events, found = {}, {}
    for _, name in ipairs(names) do
      events[#events + 1] = ("uprobe:%s:%s,uretprobe:%s:%s"):format(program, name, program, name)
    end
    local text = support.ok({ "stat", "-x", ",", "-e", table.concat(events, ","), program, unpack(scenes) }).stderr
    for count in ("\n" .. text):gmatch("\n(%d+),") do found[#found + 1] = tonumber(count) end
    return found
  end

  it("fire once a call, through jump tables, cold parts and a loop at the entry", function()
    local names = { "by_case", "by_label", "rarely", "spin" }
    assert.same({ 100, 100, 100, 100, 100, 100, 100, 100 }, counts(probes.c(), names, names))
  end)

  it("fire once a call where a tail call is conditional, and in a child", function()
    support.need_program("clang")
    assert.same({ 4, 4 }, counts(probes.c("-Os", "clang"), { "odd_only" }, { "fork", "doubled", "odd_only" }))
  end)

  it("stay in each process when a related one ends", function()
    local program = probes.c()
    local command = { "--", "taskset", "-c", require("xperf.event.cpus").online()[1], program, "siblings" }
    local counted = support.ok({ "stat", "-x", ",", "-e", "uprobe:" .. program .. ":by_case", unpack(command) })
    assert.matches("^1000,", counted.stderr)
    local timed_calls =
      support.json({ "script", "-s", "funclatency", "--function", program .. ":by_case", unpack(command) })
    assert.equal(1000, timed_calls.tables[1].rows[1].count)
  end)

  it("are counted by a Lua program, in a command and in itself", function()
    local program = probes.c()
    local counting = support.file("count.lua", [[
      local xperf = require("xperf")
      local launched = xperf.counters { "uretprobe:" .. arg[1] .. ":by_case", command = { arg[1], "by_case" } }
      print(select(2, next(launched:measure())))
      local own = xperf.counters("uprobe:libc:getenv")
      print(select(2, next(own:measure(function() for _ = 1, 7 do os.getenv("A") end end))))]])
    assert.equal("100\n7\n", support.ok({ "lua", counting, program }).stdout)
  end)

  it("are refused in the middle of an instruction", function()
    local program = probes.c()
    local offset = require("support.symbols").listed(program).by_case.address + 1
    local result = support.xperf({ "stat", "-e", ("uprobe:%s:0x%x"):format(program, offset), program })
    assert.matches("in the middle of an instruction", result.stderr)
  end)

  it("leave nothing behind, whenever xperf is killed", function()
    local script = support.file("kill.sh", ([[
      mkfifo gate && exec 3<>gate
      "$1" wait serve descend <gate >ready & target=$!
      until [ -s ready ]; do sleep 0.01; done
      memory() { grep -E " r(-x|w-)p .*$1" /proc/$target/maps | while read -r range _; do
        from=$((0x${range%%-*} / 4096))
        dd status=none if=/proc/$target/mem bs=4096 skip=$from count=$((0x${range#*-} / 4096 - from))
      done | cksum; }
      before=$(memory "$1")
      for moment in 0.01 0.03 0.06 set; do
        setsid %s record -o /dev/null -p $target -e "uretprobe:$1:delegate,usdt:$1:request(text=arg2:string)" & xperf=$!
        if [ $moment = set ]; then
          until [ "$(grep -c "_$xperf/" /sys/kernel/tracing/uprobe_events)" -ge 4 ]; do sleep 0.01; done
          until [ "$(memory "$1")" != "$before" ]; do sleep 0.01; done
        else
          sleep $moment
        fi
        kill -KILL -- -$xperf 2>/dev/null || kill -KILL $xperf
        wait $xperf || true
        while grep -q "_$xperf/" /sys/kernel/tracing/uprobe_events; do sleep 0.01; done
        [ "$(memory "$1")" = "$before" ]
      done
      echo >gate
      wait $target]]):format(X))
    support.must({ "bash", "-e", script, probes.c() }, { cwd = support.folder() })
  end)
end)
