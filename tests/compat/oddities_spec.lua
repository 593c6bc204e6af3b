-- Rare records, named and billed as perf does it.
local perfdata = require("support.perfdata")
local reports = require("support.reports")
local support = require("support")

local KERNEL = 0xffffffff81000000ULL

local function in_kernel(path, start, size, mode)
  return { "mmap", pid = -1, mode = mode or "kernel", start = start, size = size, offset = start, path = path }
end

local function sample(pid, ip, mode, tid)
  return { "sample", pid = pid, tid = tid, ip = ip, mode = mode, period = 1 }
end

local function named(pid, name, tid)
  return { "comm", pid = pid, tid = tid, comm = name }
end

local function mapped(pid, start, path, prot)
  return { "mmap2", pid = pid, start = start, size = 0x1000, path = path, prot = prot }
end

local CASES = {
  ["memory with no ordinary file"] = { named(5, "app") },
  ["kernel modules"] = { named(5, "app"), in_kernel("[kernel.kallsyms]_text", KERNEL, 0x1000) },
  ["samples from a guest"] = {
    events = { { name = "cycles:G", exclude_host = true } }, named(5, "qemu"), mapped(5, 0x1000, "/qemu"),
    sample(5, 0x1000), sample(5, KERNEL, "guest_kernel"), sample(5, 0x400000, "guest_user"),
  },
  ["a mapping that perf inject marked as a guest's"] = {
    named(5, "app"), { "mmap2", pid = 5, start = 0x1000, size = 0x1000, path = "/a", mode = "guest_user" },
    sample(5, 0x1000),
  },
  ["a kernel whose addresses were hidden"] = { in_kernel("[kernel.kallsyms]_text", 0, 0), sample(5, KERNEL, "kernel") },
  ["threads that outlive their leader"] = {
    named(5, "leader"), mapped(5, 0x1000, "/a"), { "fork", pid = 5, tid = 6, ppid = 5, ptid = 5 }, { "exit", pid = 5 },
    sample(5, 0x1000, nil, 6), sample(5, 0x1000), { "exit", pid = 5, tid = 6 }, sample(5, 0x1000, nil, 6),
  },
  ["names that come late"] = {
    sample(5, 1), named(5, "named"), sample(5, 1), sample(8, 1), { "fork", pid = 8, ppid = 5, ptid = 5 }, sample(8, 1),
    { "fork", pid = 9, ppid = 3, ptid = 3 }, sample(9, 1), named(9, "nine"), sample(0, 1),
  },
  ["a fork from a reused id"] = {
    named(5, "five", 6), mapped(5, 0x1000, "/a"), { "fork", pid = 9, ppid = 7, ptid = 6 }, sample(9, 0x1000),
  },
}

for i, path in ipairs({ "[anon:jit]", "/memfd:jit (deleted)", "/anon_hugepage (deleted)", "[heap]", "[stack]", "//anon",
  "/SYSV0 (deleted)", "[vsyscall]", "/dev/zero (deleted)", "/tmp/perf-77.map", "/a/base.apk!/lib/x.so" }) do
  local case = CASES["memory with no ordinary file"]
  case[#case + 1], case[#case + 2] = mapped(5, 0x1000 * i, path, path == "[stack]" and 3 or 5), sample(5, 0x1000 * i)
end
for i, path in ipairs({ "/lib/a-b.ko.xz", "/lib/c-d.ko.zst", "[e-f]", "/lib/g-h.ko", "/lib/i-j.o", "k.ko" }) do
  local case, start = CASES["kernel modules"], KERNEL + 0x10000 * i
  case[#case + 1], case[#case + 2] = in_kernel(path, start, 0x1000), sample(5, start, "kernel")
end

describe("report agrees with perf on", function()
  for name, description in pairs(CASES) do
    it(name, function()
      local path = perfdata.write(support.path("odd.data"), description)
      local flags = "-F sample,comm,dso --kallsyms /dev/null --symfs " .. support.folder()
      local ours = reports.separated(support.program, flags, path)
      assert.is_true(#ours > 0)
      for _, perf in ipairs(support.perfs()) do assert.same(reports.separated(perf, flags, path), ours) end
    end)
  end
end)
