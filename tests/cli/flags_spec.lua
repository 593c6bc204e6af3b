-- The flags that no spec of a feature needs, each seen to have its effect.
local counting = require("support.counting")
local perfdata = require("support.perfdata")
local recorder = require("support.recorder")
local reports = require("support.reports")
local support = require("support")

local function run(line, input)
  local words = counting.words(line)
  return support.xperf(table.move(input or {}, 1, #(input or {}), #words + 1, words))
end

local function said(line, input) return support.succeeded(run(line, input)).stdout end

local function rows(line, input)
  local words = counting.words(line)
  return (support.json(table.move(input or {}, 1, #(input or {}), #words + 1, words)).tables[1] or {}).rows or {}
end

local function sum(list, column)
  local total = 0
  for _, row in ipairs(list) do total = total + row[column] end
  return total
end

-- Each sample's period is a power of two, so a sum says which were kept.
local function made_up()
  return reports.of_stacks({
    { "main;_Z4worki", period = 1, pid = 100, tid = 100, cpu = 0, time = 1e9 },
    { "main;other", period = 2, pid = 100, tid = 101, cpu = 1, time = 2e9 },
    { "main;other", period = 4, pid = 200, tid = 200, cpu = 1, time = 3e9 },
  }, { { "fork", pid = 100, tid = 101, ppid = 100, ptid = 100, time = 3 } })
end

local FILTERS = { ["--pid 100"] = 3, ["--tid 101"] = 2, ["--cpu 1"] = 6, ["--time 1.5,2.5"] = 2, ["--dsos none"] = 0 }

local faults
local function recorded_faults()
  faults = faults or recorder.must(("$X record -q -g -e page-faults:u -c 1 %s touch 3000")
    :format(support.quote(counting.words("W")[1]))).data
  return { "-i", faults }
end

describe("the flags of", function()
  it("script choose samples, and spell names and paths", function()
    local input = made_up()
    for flags, period in pairs(FILTERS) do
      assert.equal(period, (support.total(said("script -G -F period " .. flags, input))), flags)
    end
    assert.matches(" work\n", said("script -G -F ip,sym --demangle", input))
    assert.matches(" _Z4worki\n", said("script -G -F ip,sym --no-demangle", input))
    assert.matches("/workloads/counted.c:%d", said("script -G -F ip,srcline --full-source-path", recorded_faults()))
  end)

  it("script show the records of cgroups and namespaces", function()
    local input = { "-i", perfdata.write(support.path("records.data"), { { "cgroup", cgroup = 7, path = "/shop" } }) }
    assert.matches("PERF_RECORD_CGROUP cgroup: 7 /shop", said("script --show-cgroup-events", input))
    assert.equal("", said("script", input))
    assert.matches("PERF_RECORD_NAMESPACES", said("script -f --show-namespace-events -i "
      .. support.shared("corpus/x86-switch-namespaces-4.14.data")))
  end)

  it("report add columns", function()
    local input = made_up()
    assert.matches("\n *85.71%% +6 +", said("report --no-children -g none -s sym --show-total-period", input))
    assert.matches("85.71%% +85.71%% +0.00%% ", said("report --no-children -s sym --show-cpu-utilization", input))
    assert.matches("_Z4worki", said("report --no-demangle --skip-empty", input))
  end)

  it("diff choose samples and columns", function()
    local kallsyms, _, path = unpack(made_up())
    local input = { kallsyms, path, path }
    for flags, period in pairs(FILTERS) do
      assert.equal(period, sum(rows("diff " .. flags, input), "period_0"), flags)
    end
    assert.equal(6, sum(rows("diff --where sym=oth*", input), "period_1"))
    assert.matches("_Z4worki", said("diff --no-demangle", input))
    assert.matches("main", said("diff --children --no-inline", input))
    assert.not_matches("main", said("diff --children --max-stack 1", input))
    for flags, title in pairs({ ["-n"] = "Samples", ["-c delta --show-total-period"] = "Period",
      ["--fields +samples"] = "Samples", ["--show-cpu-utilization"] = "sys/1" }) do
      assert.matches(title, said("diff " .. flags, input))
    end
  end)

  it("annotate choose samples and what to show of them", function()
    local input, file = recorded_faults(), support.path("annotated")
    assert.equal("", said("annotate -q -s touch --show-total-period --asm-raw --addresses -P -o " .. file, input))
    local text = support.read(file)
    assert.matches("/workloads/counted.c:%d", text)
    assert.matches("100.00%% +3,000 +0x%x+ +%+0x%x+ +%x%x ", text)
    assert.matches("3,000 samples", said("annotate -f --demangle --max-stack 1 --comms counted -s touch", input))
    for _, flags in ipairs({ "--comms none", "--pid 1", "--tid 1", "--time 1,2" }) do
      assert.not_matches("3,000 samples", run("annotate -s touch " .. flags, input).stdout)
    end
    assert.matches("--sample-cpu", run("annotate -C 0", input).stderr, 1, true)
  end)

  it("every reader of symbols say where they are", function()
    local _, path = unpack(recorded_faults())
    local perfs = support.perf_record("-N -e page-faults:u -c 1", counting.words("W")[1] .. " touch 100")
    for _, line in ipairs({ "annotate -i " .. perfs, ("diff %s %s"):format(perfs, perfs) }) do
      assert.matches("touch", said(line))
      assert.not_matches("touch", run(line .. " --symfs " .. support.folder()).stdout)
      assert.equal(1, run(line .. " --strict --symfs " .. support.folder()).status)
    end
    for _, line in ipairs({ "annotate -i " .. path, ("diff %s %s"):format(path, path), "top --refreshes 1 true" }) do
      for _, flag in ipairs({ "--kallsyms", "--vmlinux", "--symfs" }) do
        assert.matches("/no/such", run((line:gsub(" ", (" %s /no/such "):format(flag), 1))).stderr, 1, true)
      end
    end
  end)

  it("record set what perf's set", function()
    support.need_events()
    local function attr(flags)
      return recorder.must(("$X record -q -e page-faults %s true && perf evlist -v"):format(flags)).stdout
    end
    local user = attr("--all-user --sample-cpu --data-page-size --code-page-size --buildid-mmap")
    for _, word in ipairs({ "exclude_kernel: 1", "|CPU", "|DATA_PAGE_SIZE", "|CODE_PAGE_SIZE", "build_id: 1" }) do
      assert.matches(word, user, 1, true)
    end
    support.need_root()
    assert.matches("|PHYS_ADDR.*exclude_user: 1.*exclude_callchain_user: 1",
      attr("--all-kernel --phys-data -g --kernel-callchains"))
  end)

  it("record state the first sample's time, and can refuse a rate", function()
    assert.matches("time of first sample : [1-9]",
      recorder.must("$X record -q -e page-faults --timestamp-boundary true && perf report --header-only").stdout)
    local result = recorder.scene("$X record -e cpu-clock -F 100000000 --strict-freq true")
    assert.equal(1, result.status)
    assert.matches("perf_event_max_sample_rate", result.stderr)
  end)

  it("stat choose modes, run commands around, and shape the text", function()
    support.need_root()
    local function count(flags) return counting.json(flags .. " -e page-faults W touch 3000").counters[1].value end
    assert.is_true(count("--all-user --no-scale") >= 3000 and count("--all-kernel") < 100)
    local text = recorder.must("$X stat -S -r 2 --post 'echo after' --log-fd 1 -e faults echo run").stdout
    assert.matches("^run\nafter\nrun\nafter\n.*faults", text)
    assert.matches(" 3,%d%d%d +faults", counting.run("-B -e faults W touch 3000").stderr)
    assert.matches(" 3%d%d%d +faults", counting.run("--no-big-num -e faults W touch 3000").stderr)
    assert.matches("stats for thread id", recorder.must("$X stat -e faults -t $$ true 2>&1").stdout)
    local intervals = "-I 10 --interval-count 1 -e faults %s sleep 1"
    assert.matches("\27[2J", counting.run(intervals:format("--interval-clear")).stderr, 1, true)
    assert.matches("summary,", counting.run(intervals:format("-x, --summary --csv-summary")).stderr)
    assert.not_matches("summary", counting.run(intervals:format("-x, --summary --no-csv-summary")).stderr)
  end)

  local function top(flags, command)
    support.need_events()
    return rows(("top -d 60 -c 1 %s -- %s"):format(flags, command or "W touch 3000"))
  end

  it("top choose what is recorded", function()
    support.need_root()
    local fields = "--data -W -R --sample-cpu --phys-data --all-cgroups -s cpu,cgroup,mem,local_weight,phys_daddr"
    assert.is_true(sum(top("-e page-faults --all-user -E 100000 " .. fields), "samples") >= 3000)
    assert.is_true(sum(top("-e page-faults --all-kernel"), "samples") < 100)
    assert.is_true(sum(top("-e page-faults -i", "W thread other 3000"), "samples") < 1000)
    assert.same({ { 0 } }, reports.cells({ rows = top("-e page-faults -C 0 -s cpu", "taskset -c 0 true") }, "cpu"))
    assert.matches("no-such-group", run("top -e page-faults -a -G no-such-group --refreshes 1").stderr, 1, true)
    for _, flag in ipairs({ "-b", "-j any_call" }) do
      assert.matches("branch", run(("top -e page-faults %s true"):format(flag)).stderr)
    end
    support.need_tracepoints()
    assert.equal(5, sum(top("-e syscalls:sys_enter_read --filter count==77", "W read 77 5"), "samples"))
  end)

  it("top take in a process that is not its command", function()
    support.need_root()
    -- The thread is named after its shell, since -a also sees the workloads of other specs.
    assert.equal("samples\n3000\n", recorder.must(([[mkfifo go done; %s thread t$$ 3000 <go >done &
      $X top -a -d 60 -e page-faults:u -c 1 --comms t$$ --symbols touch --fields samples --format csv \
        -- sh -c ': >go; cat done']]):format(counting.words("W")[1])).stdout)
  end)

  it("top choose what is shown", function()
    local function touched(flags) return top("-e page-faults:u -s sym " .. flags) end
    local filters = "--where sym=touch --dsos counted --percentage relative --force --demangle --strict"
    assert.same({ { "touch", 100 } }, reports.cells({ rows = touched(filters) }, "sym", "overhead"))
    assert.equal(1, #touched("--percent-limit 50"))
    assert.is_true(#touched("--percent-limit 50 --call-graph fp --children --no-inline") > 1)
    assert.equal(1, #touched("--percent-limit 50 --call-graph fp --children --max-stack 1"))
    local text = said("top -d 60 -c 1 -e page-faults:u,minor-faults:u --group -H -s dso,sym -n --show-total-period"
      .. " --show-cpu-utilization -- W touch 3000")
    assert.matches("# page%-faults:u: [^\n]*; minor%-faults:u: ", text)
    assert.matches("Samples.*Period", text)
    assert.matches("%d%% +0.00%% .* 3,000 .* 3,000 [^\n]*  %[%.%] touch\n", text)
    assert.matches("\n *3,000 +%[%.%] touch\n", said("top -d 60 -c 1 -e faults:u --fields samples,sym -- W touch 3000"))
  end)

  it("stat try to sample retire latencies", function()
    local function reason(flag) return counting.json(flag .. " -e cycles:R,faults true").counters[1].reason or "" end
    assert.matches("only with %-%-record%-tpebs", reason(""))
    assert.not_matches("only with", reason("--record-tpebs"))
  end)

  it("compare write to a file, and stop in time", function()
    support.need_events()
    local file = support.write(support.path("verdicts"), "before\n")
    local result = run(("compare --max-time 0 --confidence 95 --append --format csv -o %s true true"):format(file))
    assert.equal("", result.stdout)
    assert.matches("^before\n.*,10,95,true,true", support.read(file))
  end)

  it("list describe at length, into a file", function()
    local file = support.path("listed")
    assert.equal("", said("list -v --strict -o " .. file .. " sw"))
    assert.matches("task%-clock.*Time that a task spent", support.read(file))
  end)
end)
