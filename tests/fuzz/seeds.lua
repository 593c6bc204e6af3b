-- Writes the first inputs of every target into FOLDER/TARGET: xperf lua seeds.lua FOLDER
local root, folder = os.getenv("XPERF_TEST_ROOT"), ...
package.path = ("%s/tests/?.lua;%s/tests/?/init.lua;%s"):format(root, root, package.path)
local encoder = require("support.perfdata.encoder")
local perfdata = require("support.perfdata")
local stored = require("support.stored")
local support = require("support")
local tracing = require("support.tracing")
local zstd = require("support.zstd")

local SPLIT, KERNEL, count = "<SPLIT>", 0xffffffff81000000ULL, 0

local function seed(target, bytes)
  count = count + 1
  support.write(("%s/%s/seed-%d"):format(folder, target, count), bytes)
end

local function recording(description)
  return support.read(perfdata.write(support.path(), description))
end

local function busy_recording(sample, read, pipe, big_endian)
  local stack = encoder.new(big_endian):u64s({ 0x7010, 0x1200, 0, 0x1300 }):take()
  local function hit(event, ip)
    return {
      "sample", event = event, ip = ip, addr = 0x5008, raw = "payload", stack = stack, aux = "aux", cgroup = 1,
      callchain = { "kernel", KERNEL + 16, "user", 0x1010, 0x1200 }, regs = { 0x7000, 0x7000, 0x1010 },
      regs_intr = { 1 }, read = read:find("group") and { 5, 6, ids = { 1, 2 } } or { 5 }, weights = { 1, 2, 3 },
      branches = { { from = 0x1020, to = 0x1100, cycles = 3 }, { from = 0x1200, to = 0x1010 } },
    }
  end
  local function event(name)
    return {
      name = name, read = read, regs_mask = 0x1c0, regs_intr_mask = 1,
      branch = sample:find("branches") and (pipe and "user call_stack hw_index" or "any"),
    }
  end
  return recording({
    events = { event("cycles"), event("instructions") }, sample = sample, pipe = pipe, big_endian = big_endian,
    features = {
      arch = pipe and "aarch64" or "x86_64", os_release = "6.1", groups = { { members = 2 } },
      build_ids = { { path = "/bin/app", build_id = "abcd" } }, pmus = { { name = "cpu", type = 4 } },
    },
    { "mmap", pid = -1, start = KERNEL, size = 2 ^ 20, path = "[kernel.kallsyms]_text" },
    { "mmap", pid = -1, start = KERNEL + 2 ^ 24, size = 4096, path = "/lib/modules/ext4.ko" },
    { "comm", comm = "app", exec = true }, { "mmap2", start = 0x1000, size = 0x1000, path = "/bin/app" },
    { "mmap2", start = 0x1100, size = 0x100, path = "//anon" }, { "mmap2", start = 0x3000, size = 9, path = "[vdso]" },
    { "mmap2", start = 0x4000, size = 0x1000, path = "/jit-100.dump" }, { "fork", pid = 101, ppid = 100 },
    hit(1, 0x1010), { "finished_round" }, { "switch", out = true, other_pid = 1 }, { "lost", lost = 2 },
    hit(2, KERNEL + 16), { "throttle" }, { "finished_round" }, { "exit", pid = 101 }, hit(1, 0x1110),
  })
end

local SAMPLES = {
  "ip tid", "ip tid time cpu period callchain", "ip tid time id read raw", "ip tid time callchain branches weights",
  "ip tid time callchain regs stack regs_intr", "ip tid time addr data_src weight phys_addr cgroup aux transaction",
}

local FIELDS = {
  { "int mode", 4, true }, { "char comm[4]", 4 }, { "__data_loc char[] path", 4 }, { "__rel_loc u8[] data", 4 },
  { "__data_loc cpumask_t cpus", 4 }, { "u16 pair[2]", 4 }, { "void * at", 8 }, { "char rest[]", 0 },
}
local PRINT_FORMATS = {
  [["%03d|%-3u|%#llx|%.*s|%c|%s", REC->mode, (u8)REC->mode << 2, REC->at, REC->mode, REC->comm, 65, __get_str(path)]],
  [["%s %s", REC->mode ? __print_flags(REC->mode, "|", { 1, "R" }) : "-", __print_symbolic(REC->mode, { 7, "X" })]],
  [["%s %s %d", __print_hex(REC->comm, 4), __print_array(REC->pair, 2, 2), REC->pair[1] / REC->mode % 3]],
  [["%pS %ps %pI4 %pI6c %pM %pISpc %pU", REC->at, REC->at, REC->comm, REC->rest, REC->rest, REC->rest, REC->rest]],
  [["%s %s %*d %s", __get_bitmask(cpus), __get_cpumask(cpus), REC->mode, __get_dynamic_array_len(path), REC->at]],
}

for _, big_endian in ipairs({ false, true }) do
  seed("recording", recording({
    big_endian = big_endian, events = { { sample = "ip tid time callchain", defer_callchain = true } },
    { "sample", callchain = { "kernel", KERNEL, "deferred", 1 } }, { "sample", callchain = { "deferred", 2 } },
    { "deferred", cookie = 1, callchain = { 0x1010, 0x1200 } },
  }))
  for i, sample in ipairs(SAMPLES) do
    seed("recording", busy_recording(sample, "id group enabled running", false, big_endian))
    seed("recording", busy_recording(sample, i % 2 == 0 and "id group" or "id lost", true, big_endian))
  end
  local records = recording({ pipe = true, features = false, big_endian = big_endian, { "sample", ip = 1 } })
  local packed = zstd.start .. zstd.plain(records:sub(17)) .. zstd.repeated("\1", 600)
  seed("recording", recording({ big_endian = big_endian, { "record", type = 81, body = packed } }))
  packed = encoder.new(big_endian):u64(#packed):bytes(packed, 8):take()
  seed("recording", recording({ big_endian = big_endian, pipe = true, { "record", type = 83, body = packed } }))

  local raw = tracing.payload(big_endian):u32(7):bytes("comm"):u32(0x30028):u32(0x20010):u32(0x80028):u32(9):u64(16)
    :bytes("/a\0"):bytes(("\2\0"):rep(16)):take()
  for _, format in ipairs(PRINT_FORMATS) do
    local options = { big_endian = big_endian, strings = '0x10 : "tick"\n' }
    seed("tracepoints", tracing.section({ tracing.format(1, FIELDS, format) }, options) .. SPLIT .. raw)
  end

  local dump = encoder.new(big_endian):u32(0x4a695444):u32(1):u32(40):u32(62):u32():u32(1):u64(1):u64()
  dump:u32(0):u32(96):u64s({ 2, 0, 0x10000, 0x10000, 32, 1 }):bytes("_Z1fv\0", 40)
  seed("generated_code", dump:u32(1):u32(64):u64s({ 3, 0, 0x20000, 0x10000, 0x20000, 32, 1 }):take())
end
for _, since_1_20 in ipairs({ false, true }) do
  -- One function of 32 bytes, into which one call is inlined. Its inline tree comes after the mark.
  local go = encoder.new():u32(since_1_20 and 0xfffffff1 or 0xfffffff0):bytes("\0\0\1\8")
  go:u64s({ 1, 1, 0x1000, 72, 88, 92, 100, 108 }):bytes("main.f\0main.g", 16):u32(0):bytes("a.go", 8)
  go:bytes("\0\2\16\1\16", 8):u32(0):u32(12):u32(32)
  for _, field in ipairs({ 0, 0, 0, 0, 1, 1, 1, 3, 0 }) do go:u32(field) end
  go:bytes(("\0"):rep(since_1_20 and 7 or 3) .. "\4"):u32(0):u32(0):u32(1):u64s({ 0, 0 })
  go:bytes(SPLIT):bytes(("\0"):rep(since_1_20 and 4 or 12)):u32(7):u32(20)
  seed("go_table", go:take())
end
seed("recording", recording(stored.recording) .. SPLIT .. stored.chunks)
seed("generated_code", "10000 100000 wide\r\n0x10100 0x10 _ZN3net4sendEi\n\n20000 10 last")

for _, text in ipairs({
  "cycles:u,task-clock", "{cycles,instructions}:Sk", "software/config=1,period=9,name='a b'/u", "r1a8:ppp",
  "mem:0x1000/8:rw", "sched:sched_sw*", "L1-dcache-load-misses", "cpu-clock/call-graph=dwarf,freq=9/", "duration_time",
  "uretprobe:/:main", "kprobe:a::b/cpu=0-1/", "g{cs:D,faults}:W", "{slots,topdown-retiring,cycles}", "reads/umask=3/",
  "cpu_core/event=0x3c,umask=1,edge,offcore_rsp=18446744073709551615/k", "imc/event=1,system-wide/", "cpu_*/cycles/",
}) do seed("events", text) end

for _, text in ipairs({
  "open_table(a=name,b=table->parent->widths[1]:s8,c=*(arg2+0x8):u32,d=arg1:string(arg2*2),e=range.low)/period=9/\n"
    .. "-4@%edi 8@-8(%rbp,%rax,4) 8@16+sink(%rip) 1@$-5\na ~ '[a-f]*' && !(b < -1 || c & 0x10)",
  "shop:request(t=arg2:string[],f=arg1:file,r=%rdi)\n8@[sp, 16] -4@w1 8@[x0, x1, lsl 3] 4@5\nt == x",
  "delegate(r=retval,f=$frame,c=$cmdline,p=$task->mm->pgd)", "0x1000",
}) do seed("probes", text) end
do
  local source = support.file("note.c", '#include <sys/sdt.h>\nvoid _start(int a) { STAP_PROBE2(p, n, a, "b"); }')
  support.must({ "gcc", "-Os", "-s", "-nostdlib", "-static", "-Wl,-N", source, "-o", source .. ".elf" })
  seed("usdt_notes", support.read(source .. ".elf"))
end

for _, text in ipairs({
  "min(a, 2e3) / b.p99 if not a >= 0x10 and #n else -abs(`x y` % .5)", "d_ratio(a[0], b) > = 1 && c | d ^ e",
  "cpu@event\\=0x3c@ * source_count(x) if has_event(y) else sqrt(floor(1))",
}) do seed("formulas", text) end

for path in support.must({ "find", root .. "/examples", root .. "/lua", "-name", "*.yaml" }).stdout:gmatch("[^\n]+") do
  seed("modules", support.read(path))
end
seed("modules", support.read(root .. "/metrics/default.yaml"))
seed("modules", "a: &base {formula: 'x / 2', events: {x: cs}}\nb:\n  <<: *base\n  unit: ms\n")
