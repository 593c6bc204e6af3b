-- `--layout contention` against `perf c2c report`, on a made-up recording of false sharing.
local ffi = require("ffi")
local perfdata = require("support.perfdata")
local reports = require("support.reports")
local support = require("support")

-- The bits of a `data_src`, from the kernel's perf_event.h.
local LOAD, STORE, HIT, L1, L3, REMOTE_CACHE = 2, 4, 2 ^ 6, 2 ^ 8, 2 ^ 11, 2 ^ 15
local SNOOP_NONE, SNOOP_HITM = 2 ^ 20, 2 ^ 23
local KINDS = {
  store = STORE + HIT + L1, load = LOAD + HIT + L1 + SNOOP_NONE, hitm = LOAD + HIT + L3 + SNOOP_HITM,
  remote = LOAD + HIT + REMOTE_CACHE + SNOOP_HITM,
}
local CODE, HEAP = 0x10000, 0x5000000
local A, B = 5000000, 5000100 -- above any real process
local FUNCTIONS = { count_a = 0, count_b = 0x100, reset = 0x200, lock = 0x300, alone = 0x400 }

-- How many, of what kind, by which process and thread, in which function, at which address, taking how many cycles.
local ACCESSES = {
  { 30, "hitm", A, A + 1, "count_a", HEAP + 0x40, 100 }, { 10, "remote", A, A + 1, "count_a", HEAP + 0x40, 300 },
  { 20, "hitm", A, A + 2, "count_b", HEAP + 0x48, 80 }, { 7, "store", A, A + 2, "reset", HEAP + 0x78, 0 },
  { 9, "load", A, A + 1, "count_a", HEAP + 0x40, 5 }, { 25, "hitm", A, A + 2, "lock", HEAP + 0xc0, 60 },
  { 50, "load", A, A + 1, "alone", HEAP + 0x100, 5 }, { 15, "hitm", B, B, "lock", HEAP + 0x40, 70 },
}

local function recording()
  local map, files = {}, {}
  for name, offset in pairs(FUNCTIONS) do map[#map + 1] = ("%x 100 %s\n"):format(CODE + offset, name) end
  -- One node, with its number, total and free memory, and the list of its CPUs.
  local one_node = ffi.string(ffi.new("uint32_t[7]", 1, 0, 1024, 0, 512, 0, 8), 28) .. "0-1\0\0\0\0\0"
  local writer = perfdata.open(support.path("c2c.data"), {
    events = { "loads", "stores" }, sample = "ip tid time addr cpu period weight data_src",
    features = { cpus = 2, [14] = one_node },
  })
  for _, pid in ipairs({ A, B }) do
    files[("tmp/perf-%d.map"):format(pid)] = table.concat(map)
    writer:comm({ pid = pid, comm = "app" })
    writer:mmap2({ pid = pid, start = CODE, size = 0x1000, path = "//anon" })
    writer:mmap2({ pid = pid, start = HEAP, size = 0x1000, path = "[heap]", data = true, prot = 3, flags = 2 })
  end
  for _, access in ipairs(ACCESSES) do
    local count, kind, pid, tid, name, data, cycles = unpack(access)
    for _ = 1, count do
      writer:sample({
        event = kind == "store" and 2 or 1, pid = pid, tid = tid, cpu = tid % 2, ip = CODE + FUNCTIONS[name] + 8,
        addr = data, weight = cycles, data_src = KINDS[kind], period = 1,
      })
    end
  end
  return { "--symfs=" .. support.folder(files), "-i", writer:close() }
end

describe("the contention layout", function()
  local input = recording()
  local lines, offsets = unpack(reports.document(input, "--layout", "contention").tables)

  it("has each line's HITMs, apart for each process's own memory", function()
    assert.same({
      { "0x5000040", A, 60, 60, 10, 69, 7, 2 }, { "0x50000c0", A, 25, 25, 0, 25, 0, 1 },
      { "0x5000040", B, 15, 15, 0, 15, 0, 1 },
    }, reports.cells(lines, "line", "process", "share", "hitm", "remote_hitm", "loads", "stores", "threads"))
  end)

  it("has the code at each offset of a line, the stores too", function()
    assert.same({
      { 1, 0, "count_a+0x8", 66.67, 150, 0 }, { 1, 8, "count_b+0x8", 33.33, 80, 0 }, { 1, 56, "reset+0x8", 0, 0, 7 },
      { 2, 0, "lock+0x8", 100, 60, 0 }, { 3, 0, "lock+0x8", 100, 70, 0 },
    }, reports.cells(offsets, "rank", "offset", "symoff", "share", "latency", "stores"))
  end)

  it("agrees with perf c2c", function()
    for _, perf in ipairs(support.perfs()) do
      local printed = support.must({ perf, "c2c", "report", "--stdio", "-f", "-i", input[3] }).stdout
      local theirs, their_offsets = {}, {}
      local summary, pareto = printed:match("Shared Data Cache Line Table(.*)Pareto(.*)")
      for _, line in ipairs(support.lines(summary)) do
        local address, share, hitm, remote, loads, stores =
          line:match("^%d+ (0x%x+) %S+ %d+ ([%d.]+)%% (%d+) %d+ (%d+) %d+ (%d+) (%d+)")
        theirs[#theirs + 1] =
          address and { address, tonumber(share), tonumber(hitm), tonumber(remote), tonumber(loads), tonumber(stores) }
      end
      for _, line in ipairs(support.lines(pareto)) do
        local offset = line:match("^[%d.%% ]+%% 0x(%x+) ")
        their_offsets[#their_offsets + 1] = offset and { tonumber(offset, 16) }
      end
      assert.same(theirs, reports.cells(lines, "line", "share", "hitm", "remote_hitm", "loads", "stores"))
      assert.same(their_offsets, reports.cells(offsets, "offset"))
    end
  end)
end)
