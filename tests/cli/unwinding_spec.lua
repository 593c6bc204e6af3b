local perfdata = require("support.perfdata")
local support = require("support")
local symbols = require("support.symbols")

local OPTIMISED = "-O2 -g -fomit-frame-pointer -pthread"

local function unwound(compiler, flags)
  support.need_program(compiler)
  return support.workload("symbols/unwound.c", OPTIMISED .. (flags or ""), compiler)
end

local function check_frames(samples)
  -- By a frame that marks the samples: what all their stacks look like.
  for marker, whole in pairs({
    ["recurses;spin"] = "^_start;.*;main;recurses;recurses;recurses;spin",
    ["on_signal"] = "^_start;.*;main;raises_signal;.+;on_signal",
    ["realigns;spin"] = "^_start;.*;main;realigns;spin",
    ["strlen"] = "^_start;.*;main;calls_stubs;[^;]+$",
    ["in_thread;spin"] = "^[^;]+;[^;]+;in_thread;spin",
    ["calls_vdso;"] = "^_start;.*;main;calls_vdso;",
  }) do
    local found = symbols.matching(samples, marker)
    -- Where libc has no debug symbols, its strlen has no name.
    assert.is_true(#found > 0 or marker == "strlen", marker)
    for _, sample in ipairs(found) do
      local text = tostring(sample.stack):gsub("%.%a+%.%d+", "")
      if text:find(";main;") or marker ~= "strlen" then
        assert.matches(whole, text)
        assert.is_false(sample.stack.cut)
      end
    end
  end
  local in_vdso = 0
  for _, sample in ipairs(samples) do
    if sample.frame.dso.kind == "vdso" then
      in_vdso = in_vdso + 1
      assert.is_false(sample.stack.cut, tostring(sample.stack))
    end
  end
  assert.is_true(in_vdso > 0)
end

describe("stacks from a stack dump", function()
  for _, compiler in ipairs(symbols.compilers) do
    it("pass signal frames, stubs, the vDSO and realigned frames from " .. compiler, function()
      local program = unwound(compiler, compiler == "clang" and " -fuse-ld=lld" or "")
      check_frames((symbols.read((symbols.record("--call-graph dwarf,32768", support.quote(program))))))
    end)

    it("count a recursive function once in children totals: " .. compiler, function()
      local path = symbols.record("--call-graph dwarf,65528", support.quote(unwound(compiler)) .. " deep")
      local samples, share = symbols.read(path), nil
      local report = support.json({ "report", "--children", "-g", "none", "-s", "sym", "-i", path })
      for _, row in ipairs(report.tables[1].rows) do
        if row.sym == "recurses" then share = row.children end
      end
      assert.near(100 * #symbols.matching(samples, "recurses") / #samples, share, 0.01)
    end)

    it("are marked as cut when they outgrow the dump, with the flag that cures it: " .. compiler, function()
      local command = support.quote(unwound(compiler)) .. " deep"
      local samples, notes = symbols.read((symbols.record("--call-graph dwarf", command)))
      local deep, cut = symbols.matching(samples, "spin"), 0
      assert.is_true(#deep > 10)
      for _, sample in ipairs(deep) do assert.is_true(sample.stack.cut) end
      local share, count, flag = notes["cut-stacks"]:match("^([%d.]+)%% of stacks %((%d+)%).*record with (.*)$")
      for _, sample in ipairs(samples) do cut = cut + (sample.stack.cut and 1 or 0) end
      assert.is_true(#deep <= tonumber(count) and tonumber(count) <= cut)
      assert.near(100 * count / #samples, tonumber(share), 0.1)
      samples = symbols.read((symbols.record(flag, command)))
      assert.equal(#symbols.matching(samples, "spin"), #symbols.matching(samples, "^_start;.*spin"))
    end)
  end

  it("use .debug_frame where there is no .eh_frame", function()
    local program = unwound("gcc", " -fno-asynchronous-unwind-tables")
    local samples = symbols.read((symbols.record("--call-graph dwarf,65528", support.quote(program) .. " deep")))
    assert.is_true(#symbols.matching(samples, "^_start;.*;main;" .. ("recurses;"):rep(31) .. "spin") > 10)
  end)

  it("follow frame pointers through generated code", function()
    local program = support.workload("symbols/generated.c", "-O1 -fomit-frame-pointer")
    local samples = symbols.read((symbols.record("--call-graph dwarf", program .. " dump", { cwd = support.folder() })))
    assert.is_true(#symbols.matching(samples, "^_start;.*;main;run_first;run;first function$") > 10)
  end)

  it("pass Python's trampolines, which keep no frame pointer", function()
    if jit.arch ~= "x64" then support.skip("needs x86-64") end
    local program = support.workload("symbols/generated.c", "-O1 -fomit-frame-pointer")
    for _, kind in ipairs({ "map", "dump" }) do
      local path, pid = symbols.record("--call-graph dwarf", ("%s %s python"):format(program, kind),
        { cwd = support.folder() })
      os.remove(("/tmp/perf-%d.map"):format(pid))
      assert.is_true(#symbols.matching(symbols.read(path), "^_start;.*;main;run;py::f:a.py;second function$") > 10)
    end
  end)

  -- Records a 32-bit program whose `_start` calls `middle`, from C source that defines that.
  local function samples_of_32_bit(source, dump_size)
    local folder = support.folder({ ["a.c"] = [[
      volatile int sink;
      __attribute__((noinline)) void leaf(void) { for (int i = 0; i < 30000000; i++) sink++; }
      __attribute__((noinline)) ]] .. source .. [[
      void _start(void) { middle(); __asm__("int $0x80" : : "a"(1), "b"(0)); }]] })
    local build = "gcc -m32 -O2 -mpreferred-stack-boundary=2 -fno-pie -nostdlib -static a.c -o app && ./app"
    if support.run(build, { cwd = folder }).status ~= 0 then
      support.skip("needs a kernel that runs 32-bit x86 programs")
    end
    return (symbols.read((symbols.record("--call-graph dwarf," .. dump_size, "./app", { cwd = folder }))))
  end

  it("are found in a 32-bit program", function()
    local samples = samples_of_32_bit("void middle(void) { leaf(); sink++; }", 8192)
    assert.is_true(#symbols.matching(samples, "^_start;middle;leaf") > #samples / 2)
  end)

  it("are cut at 8,192 frames, which only frames of four bytes can pass", function()
    local samples = samples_of_32_bit("void middle(void) { ++sink < 12000 ? middle() : leaf(); sink++; }", 65528)
    local deepest = symbols.matching(samples, "middle;leaf$")[1].stack
    assert.same({ 8192, true }, { #deepest, deepest.cut })
  end)

  it("end, whatever the registers and the stack hold", function()
    local mapping = symbols.mapping(unwound("gcc"))
    local description = {
      events = { { sample = "ip tid time regs stack", regs_mask = 0xff0fff } }, features = { arch = "x86_64" }, mapping,
    }
    local pack = require("support.perfdata.encoder").new()
    math.randomseed(6)
    local function word()
      return math.random(2) == 1 and mapping.start + math.random(mapping.size) or 4096 + 8 * math.random(40)
    end
    for i = 1, 500 do
      local registers = {}
      for number = 1, 20 do registers[number] = word() end
      registers[8] = 4096
      for _ = 1, 32 do pack:u64(word()) end
      description[i + 1] = { "sample", regs = registers, stack = pack:take() }
    end
    for _, sample in ipairs((symbols.read(perfdata.write(support.path("perf.data"), description)))) do
      assert.is_true(#sample.stack >= 1 and #sample.stack <= 34)
    end
  end)
end)

describe("stacks from frame pointers", function()
  it("get a note with the cure only if most are broken", function()
    local function note(flags)
      local program = support.workload("symbols/unwound.c", flags)
      local data = symbols.record("--call-graph fp", support.quote(program) .. " deep")
      return select(2, symbols.read(data))["broken-stacks"]
    end
    assert.is_nil(note("-O0 -pthread"))
    if jit.arch == "x64" then assert.matches("record with xperf's -g", note("-O1 -pthread"), 1, true) end
  end)

  it("are marked as cut at the limit on frames", function()
    local program = support.workload("symbols/unwound.c", "-O0 -pthread")
    local samples, notes = symbols.read((symbols.record("--call-graph fp,16", support.quote(program) .. " deep")))
    assert.is_true(symbols.matching(samples, "recurses;spin$")[1].stack.cut)
    assert.matches("perf_event_max_stack", notes["cut-stacks"])
  end)
end)

describe("a deferred stack", function()
  it("joins its samples, whether it is written rounds later or before them, in files and pipes", function()
    local function sample(time, ...) return { "sample", time = time, ip = 0x10, callchain = { ... } } end
    local description = {
      events = { { sample = "ip tid time callchain", defer_callchain = true } },
      { "deferred", time = 25, cookie = 2, callchain = { 0xc, 0xd } }, sample(20, "deferred", 2),
      sample(30, "kernel", 0x1, "deferred", 1), sample(40, "kernel", 0x2, "deferred", 1),
      sample(50, "kernel", 0x3, "deferred", 3),
    }
    for round = 1, 120000 do -- several windows of the reader
      table.insert(description, round % 1000 == 0 and { "finished_round" } or { "switch", time = 100 + round })
      table.insert(description, { "throttle", time = 100 + round })
    end
    table.insert(description, { "deferred", cookie = 1, callchain = { 0xa, 0xb } })
    for _, pipe in ipairs({ false, true }) do
      description.pipe = pipe
      local path = perfdata.write(support.path("perf.data"), description)
      local text = support.ok({ "script", "-F", "ip", "-i", pipe and "-" or path }, { stdin = path }).stdout
      assert.equal("cd|1ab|2ab|3|", (text:gsub("\n\n\n?", "|"):gsub("%s", "")))
    end
  end)
end)

describe("arm64 stacks, from a program run under QEMU,", function()
  local function snapshot(flags)
    for _, name in ipairs({ "clang", "ld.lld", "qemu-aarch64" }) do support.need_program(name) end
    local program = support.workload("symbols/arm64_snapshot.c",
      "--target=aarch64-linux-gnu -O2 -static -nostdlib -fuse-ld=lld -fasynchronous-unwind-tables " .. flags, "clang")
    local bytes, registers = symbols.output({ "qemu-aarch64", program }), {}
    local words = require("ffi").cast("const uint64_t *", bytes)
    for i = 1, 33 do registers[i] = words[i - 1] end
    return symbols.mapping(program), registers, bytes:sub(33 * 8 + 1)
  end

  local function stack_of(event, mapping, sample)
    local description = { events = { event }, features = { arch = "aarch64" }, mapping, sample }
    return symbols.read(perfdata.write(support.path("perf.data"), description))[1].stack
  end

  it("pass leaves and signal frames, with signed return addresses or plain ones", function()
    for _, flags in ipairs({ "-fomit-frame-pointer", "-mbranch-protection=standard" }) do
      local mapping, registers, bytes = snapshot(flags)
      local stack = stack_of({ sample = "ip tid time regs stack", regs_mask = 2 ^ 33 - 1 }, mapping,
        { "sample", ip = registers[33], regs = registers, stack = bytes })
      assert.matches("^_start;begin;interrupted;[^;]+;on_signal;varying_frame;leaf$", tostring(stack))
      assert.is_false(stack.cut)
    end
  end)

  it("recover a leaf's caller from the link register, and add nothing to other frames", function()
    local mapping, registers = snapshot("-fomit-frame-pointer")
    local event, link = { sample = "ip tid time callchain regs", regs_mask = 2 ^ 30 }, registers[31]
    local handler = symbols.listed(mapping.path).on_signal.address + 16
    local function from(ip)
      local sample = { "sample", ip = ip, callchain = { "user", ip, handler }, regs = { link } }
      return tostring(stack_of(event, mapping, sample))
    end
    assert.equal("on_signal;varying_frame;leaf", from(registers[33]))
    assert.equal("on_signal;varying_frame", from(link))
  end)
end)
