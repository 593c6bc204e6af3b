local perfdata = require("support.perfdata")
local reports = require("support.reports")
local support = require("support")

local function written(description)
  return { "-i", perfdata.write(support.path("r.data"), description) }
end

local function by_object(input)
  return reports.cells(reports.document(input, "-F", "period,comm,dso").tables[1], "period", "comm", "dso")
end

local function map(pid, path, time, start, size)
  return { "mmap2", pid = pid, start = start or 0x1000, size = size or 0x1000, path = path, time = time }
end

local function sample(pid, period, time, ip, tid)
  return { "sample", pid = pid, tid = tid, ip = ip or 0x1800, period = period, time = time }
end

describe("reading a recording", function()
  local EVERY_FIELD = "identifier ip tid time addr id stream_id cpu period callchain raw branches regs stack weights "
    .. "data_src transaction regs_intr phys_addr cgroup data_page_size code_page_size"

  for name, form in pairs({
    ["a file"] = {}, ["a pipe"] = { pipe = true }, ["a big-endian file"] = { big_endian = true },
    ["a big-endian pipe"] = { big_endian = true, pipe = true }, ["an attr of 112 bytes"] = { attr_size = 112 },
    ["an attr of 200 bytes"] = { attr_size = 200 }, ["an unfinished file"] = { unfinished = true },
  }) do
    it("gives every sample field from " .. name, function()
      form.events = { { name = "cycles", regs_mask = 3, regs_intr_mask = 1, stack_size = 8 }, "instructions" }
      form.sample, form[1], form[2] = EVERY_FIELD, { "comm", pid = 7, comm = "app" }, map(7, "/bin/app")
      form[3] = {
        "sample", pid = 7, tid = 7, cpu = 3, ip = 0x1010, addr = 0xabc, period = 55, raw = "1234", stack = "12345678",
        callchain = { "user", 0x1010, 0x1020 }, regs = { 1, 2 }, regs_intr = { 3 }, weights = { 70000, 2, 3 },
        branches = { { from = 0x1030, to = 0x1040, cycles = 9, mispred = true } }, phys_addr = 0xdef, data_src = 0x142,
      }
      local keys = "period,comm,dso,cpu,addr,virt_daddr,phys_daddr,mem,"
        .. "local_weight,local_ins_lat,local_retire_lat"
      local input = written(form)
      assert.same({ {
        period = 55, comm = "app", dso = "app", cpu = 3, addr = "0x1010", virt_daddr = "0xabc", phys_daddr = "0xdef",
        mem = "L1 hit", local_weight = 70000, local_ins_lat = 2, local_retire_lat = 3,
      } }, reports.document(input, "--no-branch-stack", "-F", keys).tables[1].rows)
      assert.same(
        { { addr_from = "0x0000000000000030", addr_to = "0x0000000000000040", cycles = 9, mispredict = "Y" } },
        reports.document(input, "-F", "addr_from,addr_to,cycles,mispredict").tables[1].rows)
    end)
  end

  it("resolves each sample as of its own time, wherever it lies in the file", function()
    assert.same(
      { { 32, "tool", "b" }, { 16, "sh", "b" }, { 8, "sh", "c" }, { 6, "sh", "a" }, { 1, "sh", "[unknown]" } },
      by_object(written({
        sample(2, 32, 900), sample(1, 1, 150), sample(1, 2, 250), sample(1, 4, 450, 0x1100), sample(1, 8, 650),
        sample(2, 16, 700), { "comm", pid = 2, comm = "tool", exec = true, time = 800 }, map(1, "/c", 600),
        { "fork", pid = 2, ppid = 1, ptid = 1, time = 500 }, map(1, "/b", 400, 0x1400, 0x800), map(1, "/a", 200),
        { "comm", pid = 1, comm = "sh", time = 100 },
      })))
  end)

  it("agrees with a plain list of pages, whatever is mapped over what", function()
    local PAGES, owner, expected = 3000, {}, {}
    local writer = perfdata.open(support.path("pages.data"))
    math.randomseed(1)
    for i = 1, 3000 do
      local first, length = math.random(PAGES), i % 500 == 0 and 400 or math.random(4)
      writer:mmap({ start = first * 4096, size = length * 4096, path = "/" .. i })
      for page = first, first + length - 1 do owner[page] = tostring(i) end
      for _ = 1, 5 do
        local page = math.random(PAGES)
        local name = owner[page] or "[unknown]"
        writer:sample({ ip = page * 4096 + math.random(0, 1) * 4095, period = page })
        expected[name] = (expected[name] or 0) + page
      end
    end
    local got = {}
    for _, row in ipairs(by_object({ "-i", writer:close() })) do got[row[3]] = row[1] end
    assert.same(expected, got)
  end)

  it("shares mappings between threads, and parts the users of one id", function()
    assert.same({ { 4, "new", "[unknown]" }, { 3, "old", "a" } }, by_object(written({
      { "comm", pid = 1, comm = "old" }, { "fork", pid = 1, tid = 5, ppid = 1, ptid = 1 }, map(1, "/a"),
      sample(1, 3, nil, nil, 5), { "exit", pid = 1, tid = 5 }, { "comm", pid = 9, comm = "new" },
      { "fork", pid = 5, ppid = 9, ptid = 9 }, sample(5, 4),
    })))
  end)

  it("goes by the file's order when records have no times", function()
    assert.same({ { 2, "x", "b" }, { 1, "x", "a" } }, by_object(written({
      sample = "ip tid period", { "comm", pid = 1, comm = "x" }, map(1, "/a"), sample(1, 1), map(1, "/b"), sample(1, 2),
    })))
  end)

  it("leaves out samples from a guest, and says so", function()
    local guest = sample(1, 5)
    guest.mode = "guest_kernel"
    local document = reports.document(written({ guest, sample(1, 2) }), "-F", "period")
    assert.same({ { period = 2 } }, document.tables[1].rows)
    assert.equal("guest", document.quality[1].kind)
  end)

  it("keeps periods exact", function()
    local input = written({ sample(1, 2 ^ 62), sample(1, 3) })
    assert.matches('"period": 4611686018427387907}', reports.text(input, "--format", "json", "-F", "period"), 1, true)
  end)

  it("gives the same on one thread, on several, and through a pipe", function()
    local path, expected = support.path("long.data"), {}
    local writer = perfdata.open(path, { pipe = true, sample = "ip tid time period callchain" })
    writer:comm({ pid = 1, comm = "app", time = 1 })
    -- Two CPUs take turns, so half of each round's samples come before the mapping that they need.
    for round = 1, 150 do
      local start, name = round * 10000, "lib" .. round % 7
      for i = 1, 1000 do
        writer:sample({ pid = 1, ip = 0x1000 + i, period = i, time = start + i, callchain = { "user", 0x1000 + i, 1 } })
      end
      writer:mmap2({ pid = 1, start = 0x1000, size = 0x1000, path = "/" .. name, time = start }):finished_round({})
      expected[name] = (expected[name] or 0) + 500500
    end
    writer:close()
    local command = "XPERF_THREADS=%d " .. support.program .. " report --format csv -F period,children,dso,symoff -i %s"
    local alone = support.must(command:format(1, path)).stdout
    assert.equal(alone, support.must(command:format(5, path)).stdout)
    assert.equal(alone, support.must(("cat %s | " .. command):format(path, 3, "-")).stdout)
    local got = {}
    for _, row in ipairs(by_object({ "-i", path })) do got[row[3]] = row[1] end
    assert.same(expected, got)
  end)

  it("reads a file that is larger than its address space, although no round lets go of any", function()
    if support.is_sanitized() then support.skip("ASan reserves terabytes of addresses") end
    local COUNT, DUMP = 2500, ("x"):rep(60000)
    local writer = perfdata.open(support.path("large.data"), { sample = "ip tid time period raw" })
    for i = 1, COUNT do -- two CPUs' halves, whose times interleave
      local time = i <= COUNT / 2 and 2 * i or 2 * i - COUNT + 1
      writer:comm({ comm = "c" .. time, time = time }):sample({ ip = 1, period = time, time = time, raw = DUMP })
    end
    local path, expected = writer:close(), {}
    finally(function() os.remove(path) end)
    local function capped(arguments)
      return support.must(("ulimit -v 120000; XPERF_THREADS=8 %s %s -i %s"):format(support.program, arguments, path))
    end
    for time = 2, COUNT + 1 do expected[#expected + 1] = ("c%d %d"):format(time, time) end
    assert.equal(table.concat(expected, " "), capped("script -F comm,period").stdout:gsub("%s+", " "):sub(2, -2))
    assert.equal(("period\n%d\n"):format(COUNT * (COUNT + 3) / 2), capped("report --format csv -F period").stdout)
  end)

  it("takes the file format through a pipe too", function()
    local path = written({ sample(1, 7) })[2]
    local command = ("cat %s | %s report --format csv -F period"):format(path, support.program)
    assert.equal("period\n7\n", support.must(command).stdout)
  end)
end)

describe("a damaged recording", function()
  local function ten_samples()
    local description = { features = false }
    for i = 1, 10 do description[i] = sample(1, 1) end
    return support.read(written(description)[2])
  end
  local SAMPLE_SIZE = 48

  it("gives every whole record before a cut, with a note", function()
    local input = { "-i", support.file("cut.data", ten_samples():sub(1, -SAMPLE_SIZE - 5)) }
    local document = reports.document(input, "-F", "samples")
    assert.equal(8, document.tables[1].rows[1].samples)
    assert.matches("cut off at offset %d+", document.quality[1].message)
    assert.equal(1, support.xperf(reports.words(input, "--strict")).status)
  end)

  it("stops at a record with no size instead of looping", function()
    local whole = ten_samples()
    local at = #whole - 3 * SAMPLE_SIZE
    local bytes = whole:sub(1, at + 6) .. "\0\0" .. whole:sub(at + 9)
    local document = reports.document({ "-i", support.file("zero.data", bytes) }, "-F", "samples")
    assert.equal(7, document.tables[1].rows[1].samples)
    assert.matches("at offset " .. at, document.quality[1].message)
  end)

  it("is refused with the cause when nothing can be read", function()
    for contents, cause in pairs({
      [""] = "it is empty", ["#!/bin/sh\necho not a recording\n"] = "no PERFILE2 at offset 0",
      [ten_samples():sub(1, 60)] = "ends at offset 60",
    }) do
      local result = support.xperf({ "report", "-i", support.file("bad.data", contents) })
      assert.equal(1, result.status)
      assert.matches(cause, result.stderr, 1, true)
    end
    assert.matches("no perf.data here", support.xperf({ "report" }, { cwd = support.folder() }).stderr)
  end)
end)
