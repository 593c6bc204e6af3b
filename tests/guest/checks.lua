-- Runs in the guest of tests/guest/run. The expected values are those of the programs in tests/workloads/probed.
local cjson = require("cjson")

local function run(command)
  local status = os.execute(command .. " >out 2>err")
  local out, err = assert(io.open("out")):read("*a"), assert(io.open("err")):read("*a")
  assert(status == 0 or status == true, ("status %s: %s"):format(status, err))
  return out, err
end

local function expect(text, wanted)
  assert(text:find(wanted, 1, true), ("expected %s in: %s"):format(wanted, text))
end

local function tables(arguments)
  local by_name = {}
  for _, tbl in ipairs(cjson.decode((run("xperf script --format json -s " .. arguments))).tables) do
    by_name[tbl.name] = tbl.rows
  end
  return by_name
end

local function expect_calls(name, command, returned, unreturned, least)
  local found = tables(("funclatency --function %s -- %s"):format(name, command))
  local calls = found.funclatency[1]
  expect(("(%d, %d)"):format(calls.count, found.unreturned and found.unreturned[1].count or 0),
    ("(%d, %d)"):format(returned, unreturned))
  assert(calls.latency_min >= (least or 0), calls.latency_min)
end

local function traced(events, command)
  return (run(("xperf script -F trace -e '%s' -- %s"):format(events, command)))
end

local checks = {}
local function check(name, body) checks[#checks + 1] = { name, body } end

check("returns after longjmp", function() expect_calls("plain:descend", "plain descend", 270, 30) end)
check("returns in Go", function() expect_calls("growing:main.parse", "growing", 90, 10, 200e3) end)
check("a tail call into a library", function() expect_calls("plain:nap", "plain doubled nap", 4, 0, 3e6) end)

check("processes that end one by one", function() expect_calls("plain:by_case", "plain siblings", 1000, 0) end)

check("jump tables, cold parts, loops and tail calls", function()
  local events = {}
  for name in ("by_case by_label rarely spin odd_only dispatch"):gmatch("%S+") do
    events[#events + 1] = ("uprobe:plain:%s,uretprobe:plain:%s"):format(name, name)
  end
  local _, counts = run(("xperf stat -x , -e %s plain fork by_case by_label rarely spin odd_only dispatch")
    :format(table.concat(events, ",")))
  expect(counts:gsub("note:[^\n]*\n", ""):gsub(",[^\n]*\n", " "), ("100 "):rep(8) .. ("4 "):rep(4))
end)

for _, program in ipairs({ "plain", "unoptimised" }) do
  check("parameters by name in " .. program, function()
    local text = traced(("uprobe:%s:open_table(n=name,r=table->rows,l=table->level,h=range.high,s=step,t=seventh)")
      :format(program), program .. " tables")
    expect(text, 'n="first" r=42 l=17 h=-4 s=-5 t=8')
    expect(text, 'n="across pages" r=1')
    expect(text, "n=nil r=nil")
  end)
end

check("Go's parameters and results", function()
  local name = "growing:main.(*Order).Total"
  local text =
    traced(("uprobe:%s(c=code,w=order.customer,p=price),uretprobe:%s(s=sum,l=label)"):format(name, name), "growing")
  expect(text, 'c="XYZ" w="Ada" p=250')
  expect(text, 's=750 l="XY"')
end)

check("USDT, with a filter", function()
  local text =
    run([[xperf script -F trace -e 'usdt:plain:request(arg2=arg2:string)' --filter 'arg2 ~ "*ven"' -- plain serve]])
  expect(text, "arg1=-2 ")
  expect(text, 'arg2="even"')
  assert(not text:find("odd"), text)
end)

check("a path that is not yet in memory", function()
  local text = cjson.encode(tables("opens -- service opens").opens):gsub("\\", "")
  expect(text, "/no/such")
  expect(text, "made here")
end)

check("execve's arguments", function()
  expect(traced("syscalls:sys_enter_execve(argv=argv:string[])", "env plain a b"), 'argv=["plain", "a", "b"]')
  expect(tables("execs -- env plain a b").execs[2].argv, "plain a b")
end)

check("allocs", function()
  local first = tables("allocs -- service heap 200").allocs[1]
  expect(first.stack, ";main;leak;checked_malloc")
  assert(math.abs(first.live_bytes - 2e6) < 1e5, first.live_bytes)
end)

local OPENING = "kprobe:do_sys_openat2(path=filename,mode=how->mode),kretprobe:do_sys_openat2(result=retval)"

check("kprobes", function()
  local text = traced(OPENING, "service opens")
  expect(text, 'path="made here" mode=384')
  expect(text, "result=-2")
  expect(select(2, run("xperf stat -x , -e kprobe:hrtimer_nanosleep plain fork doubled")), "3,")
  expect_calls("hrtimer_nanosleep", "plain doubled", 3, 0, 3e6)
end)

-- Arm has fentry only from Linux 6.4 on.
if jit.arch == "x64" then
  check("fentry in their stead", function()
    local script = assert(io.open("without.lua", "w"))
    script:write([[
      require("xperf.probe.definitions").supports = function(kind) return kind ~= "kprobe" end
      os.exit(require("xperf.main")(arg))]])
    script:close()
    local text = run(("xperf lua without.lua script -F trace -e '%s' -- service opens"):format(OPENING))
    expect(text, 'path="made here" mode=384')
    expect(text, "result=-2")
    text =
      run("xperf lua without.lua script --format json -s funclatency --function hrtimer_nanosleep -- plain doubled")
    local calls = cjson.decode(text).tables[1].rows[1]
    assert(calls.count == 3 and calls.latency_min >= 3e6, text)
  end)
end

check("the whole system", function()
  expect(tables("execs -a -- sh -c 'plain a; true'").execs[2].argv, "plain a")
  expect_calls("plain:delegate -a", "plain delegate", 4, 0, 3e6)
end)

-- The share of all periods that the folded stacks which match a pattern have.
local function share_of(pattern)
  local matching, all = 0, 0
  for stack, period in run("xperf report -f -i /tmp/shared/perf.data --format folded"):gmatch("([^\n]*) (%d+)\n") do
    matching, all = matching + (stack:find(pattern) and period or 0), all + period
  end
  return matching / all
end

local function expect_share(pattern, least, most)
  local share = share_of(pattern)
  assert(share >= least and share <= most, ("%s has %.3f"):format(pattern, share))
end

-- Debian keeps perf events from ordinary users until it is told otherwise.
run("mkdir -m 777 shared; (echo 2 >/proc/sys/kernel/perf_event_paranoid)")
for _, user in ipairs({ "root", "user" }) do
  local function as_user(command)
    return run(("rm -f shared/*; su %s -c 'cd /tmp/shared; PATH=$PATH:/opt/bin; %s'"):format(user, command))
  end

  check("whole stacks as " .. user, function()
    as_user("xperf record -g -F 200 -e cpu-clock:u waiting phases 1000")
    expect_share("^waiting;_start;.*main;phases;compute", 0.8, 1)
  end)

  -- Two threads live for four units each.
  check("all of a thread's time as " .. user, function()
    as_user("xperf record --wall -F 100 waiting phases 1000")
    expect_share("_start;.*main;phases;compute", 0.10, 0.15)
    expect_share("_start;.*main;phases;nap;.*%[wait:sleep%]$", 0.22, 0.27)
    expect_share("_start;.*main;phases;take_ledger;.*%[wait:lock%]$", 0.10, 0.15)
    expect(run("xperf script -f -s locks -i shared/perf.data"), "hog_ledger")
  end)

  check("stuck threads as " .. user, function()
    local shown = as_user("waiting stuck & sleep 2; xperf threads -p $!; kill $!")
    expect(shown, "ledger_lock, held by")
    expect(shown, "await_reply")
  end)

  check("counting as " .. user, function() expect(as_user("xperf stat -e page-faults -o - true"), "page-faults") end)
end

check("sums in the kernel", function()
  for _, row in ipairs(tables("syscalls --sum-in kernel -- waiting wake 1000").syscalls) do
    if row.syscall == "futex" then return expect(("<%d>"):format(row.count), "<1000>") end
  end
  error("no row for futex")
end)

check("nothing is left", function() expect("<" .. run("cat /sys/kernel/tracing/dynamic_events") .. ">", "<>") end)

local failed = 0
for _, each in ipairs(checks) do
  local ok, problem = pcall(each[2])
  print(("%s  %s%s"):format(ok and "ok    " or "FAILED", each[1], ok and "" or ": " .. problem))
  failed = failed + (ok and 0 or 1)
end
os.exit(failed)
