local perfdata = require("support.perfdata")
local support = require("support")

local BUILD_ID = "0123456789abcdef0123456789abcdef01234567"

-- What each perf prints, with runs of spaces as one.
local function each_perf(arguments, description, check)
  local path = perfdata.write(support.path("made.data"), description)
  for _, perf in ipairs(support.perfs()) do
    local printed = support.must(("%s %s -i %s"):format(perf, arguments, path)).stdout
    check((printed:gsub("[ \t]+", " "):gsub(" ?\n ?", "\n"):gsub("^ ", "")))
  end
end

local function prints(expected, arguments, description)
  each_perf(arguments, description, function(printed) assert.equal(expected, printed) end)
end

local function mentions(parts, arguments, description)
  each_perf(arguments, description, function(printed)
    for _, part in ipairs(parts) do assert(printed:find(part, 1, true), part .. " is not in:\n" .. printed) end
  end)
end

describe("perf reads from the fixture writer", function()
  for name, form in pairs({
    ["a file"] = {}, ["a pipe"] = { pipe = true }, ["a big-endian file"] = { big_endian = true },
    ["a file with short attrs"] = { attr_size = 80 },
  }) do
    it(name, function()
      prints("app 7/7 [003] 2.000000: 5 cycles: 1010 (/no/app)\napp 7/8 [000] 2.000001: 1000 instructions: 5010 "
        .. "(/no/lib.so)\n", "script -F comm,pid,tid,cpu,time,period,event,ip,dso", {
        pipe = form.pipe, big_endian = form.big_endian, attr_size = form.attr_size,
        events = { "cycles", { name = "instructions", period = 1000, ids = { 20, 21 } } },
        { "comm", pid = 7, comm = "app", exec = true },
        { "mmap", pid = 7, start = 0x1000, size = 0x1000, path = "/no/app" },
        { "mmap2", pid = 7, start = 0x5000, size = 0x1000, path = "/no/lib.so" },
        { "fork", pid = 7, tid = 8 },
        { "sample", pid = 7, cpu = 3, time = 2e9, ip = 0x1010, period = 5 },
        { "sample", pid = 7, tid = 8, ip = 0x5010, event = "instructions", id = 21 },
        { "finished_round" },
      })
    end)
  end

  -- Only whole words: in a foreign pipe perf exchanges the halves of pairs such as pid and tid.
  it("a big-endian pipe", function()
    prints("2.000000: 5 1010\n", "script -F time,period,ip",
      { big_endian = true, pipe = true, { "sample", time = 2e9, ip = 0x1010, period = 5 } })
  end)

  for order, big_endian in pairs({ little = false, big = true }) do
    it("every field of a " .. order .. "-endian sample", function()
      mentions({
        "100/100: 0xffffffff81000010 period: 9 addr: 0xbeef", "1: ffffffff81000010", "2: fffffffffffffe00",
        "0: 0000000000001000 -> 0000000000002000 300 cycles M", "AX 0x0000000000000011", "BX 0x0000000000000022",
        "ustack: size 8", "weight: 70000,0x2,", "data_src: 0x42", "transaction: 6", " 0x0000000000000033",
        "phys_addr: 0xf00d", "data page size: 4K", "code page size: 2M",
      }, "report -D", {
        big_endian = big_endian,
        events = { { name = "cycles", regs_mask = 3, regs_intr_mask = 4, stack_size = 16, branch = "any hw_index" } },
        sample = [[identifier ip tid time addr id stream_id cpu period callchain raw branches regs stack weights
          data_src transaction regs_intr phys_addr cgroup data_page_size code_page_size aux]],
        { "sample", ip = 0xffffffff81000010ULL, addr = 0xbeef, period = 9, raw = "",
          callchain = { "kernel", 0xffffffff81000010ULL, "user", 0x1010 },
          branches = { { from = 0x1000, to = 0x2000, cycles = 300, mispred = true } }, regs = { 0x11, 0x22 },
          stack = "12345678", weights = { 70000, 2, 3 }, data_src = 0x42, transaction = 6, regs_intr = { 0x33 },
          phys_addr = 0xf00d, data_page_size = 4096, code_page_size = 2 ^ 21 },
      })
    end)
  end

  it("a group that its leader samples", function()
    prints("10 cycles:\n30 instructions:\n5 cycles:\n70 instructions:\n", "script -F period,event", {
      events = { { name = "cycles", read = "group id enabled running" }, { name = "instructions",
        read = "group id enabled running" } },
      sample = "ip tid time period read",
      features = { groups = { { members = 2 } } },
      { "sample", read = { 10, 30, enabled = 1 } },
      { "sample", read = { 15, 100, enabled = 2 } },
    })
  end)

  it("the other records", function()
    mentions({
      "PERF_RECORD_LOST: id:1: lost:12", "lost samples :3", "PERF_RECORD_THROTTLE", "PERF_RECORD_UNTHROTTLE",
      "PERF_RECORD_SWITCH OUT preempt", "IN prev pid/tid: 9/9", "PERF_RECORD_EXIT(100:101):(1:1)",
      "<" .. BUILD_ID .. ">]: r-xp /no/app",
    }, "report -D", {
      { "lost", lost = 12 }, { "lost_samples", lost = 3 }, { "throttle" }, { "unthrottle" },
      { "switch", out = true, preempted = true }, { "switch", other_pid = 9 },
      { "exit", tid = 101, pid = 100, ppid = 1 },
      { "mmap2", start = 0x1000, size = 0x1000, path = "/no/app", build_id = BUILD_ID },
    })
  end)

  it("the features", function()
    local description = {
      events = { "cycles", "instructions" },
      features = {
        hostname = "box", os_release = "6.1.0", cpus = 4, cpuid = "GenuineIntel,6,85,4", total_memory = 1024,
        command_line = { "perf", "record" }, pmus = { { name = "cpu", type = 4 } },
        groups = { { name = "pair", members = 2 } }, build_ids = { { path = "/no/app", build_id = BUILD_ID } },
      },
      { "sample" },
    }
    mentions({
      "hostname : box", "os release : 6.1.0", "nrcpus online : 4", "cpuid : GenuineIntel,6,85,4", "1024 kB",
      "cmdline : perf record", "cpu = 4", "group: pair{cycles,instructions}",
    }, "report --header-only", description)
    prints(BUILD_ID .. " /no/app\n", "buildid-list", description)
  end)
end)
