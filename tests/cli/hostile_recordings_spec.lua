-- Small hostile files, each read under a cap on memory and CPU time.
local encoder = require("support.perfdata.encoder")
local perfdata = require("support.perfdata")
local support = require("support")
local symbols = require("support.symbols")
local zstd = require("support.zstd")

local capped = support.capped

local function recording(description, write)
  local writer = perfdata.open(support.path("perf.data"), description)
  write(writer)
  return writer:close()
end

local function samples_by(key, path)
  local result = capped({ "report", "-i", path, "-s", key, "-n", "--format", "csv" })
  assert.equal(0, result.status, result.stderr)
  local counts = {}
  for count, name in result.stdout:gmatch(",(%d+),([^,\r\n]*)\r?\n") do counts[name] = tonumber(count) end
  return counts
end

local function mapping(path, start, size, pid)
  return { path = path, start = start or 0x1000, size = size or 0x1000, pid = pid }
end

describe("a recording is read in linear time", function()
  local MANY = 60000

  it("with a long chain of forks", function()
    local path = recording({ { "mmap", path = "/first", start = 0x1000, size = 0x1000, pid = 1 } }, function(w)
      for pid = 2, MANY do w:fork({ pid = pid, ppid = pid - 1 }):sample({ pid = pid, ip = 0x1000 }) end
    end)
    assert.same({ first = MANY - 1 }, samples_by("dso", path))
  end)

  it("with a chain of forks that each map something, inherited through 256 of them", function()
    local path = recording({ { "mmap", path = "/first", start = 0x1000, size = 0x1000, pid = 1 } }, function(w)
      for pid = 2, MANY do
        w:fork({ pid = pid, ppid = pid - 1 }):mmap(mapping("/own", 0x2000, 1, pid)):sample({ pid = pid, ip = 0x1000 })
      end
    end)
    assert.same({ first = 256, ["[unknown]"] = MANY - 257 }, samples_by("dso", path))
  end)

  it("with a heap that is announced whole each time it grows", function()
    local path = recording({}, function(w)
      for i = 1, MANY do w:mmap(mapping("/heap", 0x1000, i * 0x1000)):sample({ ip = (i + i % 2) * 0x1000 }) end
    end)
    assert.same({ heap = MANY / 2, ["[unknown]"] = MANY / 2 }, samples_by("dso", path))
  end)

  for what, case in pairs({
    address = { "dso", function(w, name) w:mmap(mapping("/" .. name)) end },
    thread = { "comm", function(w, name) w:comm({ comm = name }) end },
    ["thread id"] = { "comm", function(w, name) w:fork({ ppid = 1 }):comm({ comm = name }) end },
  }) do
    it("with no rounds, and one " .. what .. " that keeps changing", function()
      local path = recording({}, function(w)
        for i = 1, 2 * MANY do
          case[2](w, i % 4 == 0 and "a" or "b" .. i % 2)
          w:sample({ ip = 0x1000 })
        end
      end)
      assert.same({ a = MANY / 2, b0 = MANY / 2, b1 = MANY }, samples_by(case[1], path))
    end)
  end
end)

describe("a recording is refused past the limit", function()
  it("on mappings laid over others", function()
    local path = recording({}, function(w)
      for i = 1, 20000 do w:mmap(mapping("/small", i * 0x2000)) end
      for i = 1, 20000 do w:mmap(mapping("/wide" .. i % 2, 0, 2 ^ 40)) end
      w:sample({ ip = 0x1000 })
    end)
    for _, command in ipairs({ "report", "script" }) do
      local result = capped({ command, "-i", path })
      assert.same({ 1, "" }, { result.status, result.stdout })
      assert.matches("mappings.*limit", result.stderr)
    end
  end)

  it("on decompression", function()
    -- Fifteen bytes become a record of 64 KiB, and so the file holds 26 GB.
    local record = zstd.plain(encoder.new():u32(99):u32(0xfff80000):take()) .. zstd.repeated("\0", 0xfff0)
    local path = recording({ { "record", type = 81, body = zstd.start } }, function(w)
      for _ = 1, 100 do w:record({ type = 81, body = record:rep(4000) }) end
    end)
    assert.matches("compressed data.*limit", capped({ "report", "-i", path }).stderr)
  end)

  it("on tiny compressed records", function()
    local path = support.path("perf.data")
    local writer = require("xperf.core.writer").open(path)
    writer:event("cpu-clock", { type = 1, config = 0, sample_type = 1 }, { 1 })
    writer:compress(1)
    writer:begin()
    zstd.write(writer, encoder.new():u32(4):u16(0):u16(8):take():rep(10 ^ 6))
    writer:publish()
    writer:finish()
    writer:close()
    assert.matches("more records to order than the limit", capped({ "report", "-i", path }).stderr)
  end)

  it("on events", function()
    local start = support.read(perfdata.write(support.path("perf.data"), { pipe = true, features = false }))
    local path = support.file("perf.data", start .. start:sub(17):rep(2 ^ 16))
    assert.matches("limit of 65536 events", capped({ "report", "-i", path }).stderr)
  end)
end)

describe("the rest of a recording is read past the limit", function()
  it("on tracepoint formats", function()
    local path = recording({ pipe = true, { "comm", comm = "app" }, { "sample" } }, function(w)
      w:record({ type = 66, body = encoder.new():u32(2 ^ 28 + 8):u32(0):take() })
    end)
    assert.same({ app = 1 }, samples_by("comm", path))
    assert.matches("limit of 256 MiB", capped({ "report", "-i", path }).stderr)
  end)

  it("on stored symbols", function()
    local BLOCK, COUNT = 2 ^ 17, 7000 -- 875 MiB
    local frame = "\40\181\47\253\192\56" .. encoder.new():u64(BLOCK * COUNT):take()
      .. zstd.repeated("\0", BLOCK):rep(COUNT) .. "\1\0\0"
    local footer = encoder.new():u64(#frame):u32(1):u32(0):take() .. "XPERFSYM"
    local plain = recording({}, function(w) w:mmap(mapping("/a")):sample({ ip = 0x1000 }) end)
    local path = support.file("perf.data", support.read(plain) .. frame .. footer)
    assert.same({ ["[unknown]"] = 1 }, samples_by("sym", path))
  end)

  it("on .gnu_debugdata", function()
    local folder = symbols.build({ ["a.c"] = "int main(void) {}" }, [[gcc a.c -o whole && for size in 0 8M; do
      cp whole names && truncate -s +$size names && xz -0f names && strip whole -o $size
      objcopy --add-section .gnu_debugdata=names.xz $size; done]])
    local main = { symbols.listed(folder .. "/whole").main.address }
    assert.same({ main = 1 }, samples_by("sym", symbols.sampled(folder .. "/0", main)))
    assert.same({ [("8M+0x%x"):format(main[1])] = 1 }, samples_by("sym", symbols.sampled(folder .. "/8M", main)))
  end)

  it("on inlined calls", function()
    local lines = { "volatile int x; static inline __attribute__((always_inline)) void f0(void) { x = 1; }" }
    for i = 1, 80 do
      lines[i + 1] = ("static inline __attribute__((always_inline)) void f%d(void) { f%d(); }"):format(i, i - 1)
    end
    local folder = symbols.build({ ["a.c"] = table.concat(lines, "\n") .. "\nint main(void) { f80(); }" },
      "gcc -O1 -g -fcf-protection=none a.c")
    local path = symbols.sampled(folder .. "/a.out", { symbols.listed(folder .. "/a.out").main.address })
    local calls = symbols.read(path)[1].frame.inlines
    assert.same({ 64, "f0", "main" }, { #calls, calls[1].sym.name, calls[#calls].sym.name })
  end)

  it("on a name in a jitdump", function()
    local dump = { encoder.new():u32(0x4a695444):u32(1):u32(40):u32(62):u32(0):u32(1):u64(0):u64(1):take() }
    for i, name in ipairs({ ("x"):rep(2 ^ 16), "short" }) do
      local body = encoder.new():u64(0):u32(1):u32(1):u64(0):u64(0x10000 + 16 * i):u64(16):u64(i):take()
        .. name .. ("\0"):rep(17)
      dump[i + 1] = encoder.new():u32(0):u32(#body + 8):take() .. body
    end
    local path = recording({}, function(w)
      w:mmap(mapping(support.folder({ ["jit-1.dump"] = table.concat(dump) }) .. "/jit-1.dump"))
      w:mmap(mapping("//anon", 0x10000)):sample({ ip = 0x10010 }):sample({ ip = 0x10020 })
    end)
    assert.same({ ["[unknown]"] = 1, short = 1 }, samples_by("sym", path))
  end)

  it("on empty intervals", function()
    local path = perfdata.write(support.path("perf.data"), { { "sample", time = 1 }, { "sample", time = 1e15 } })
    local script = require("support.scripts").file(
      'script:on("*", function() io.write("sample ") end) script:on_interval("1ms", function() io.write("tick ") end)')
    assert.equal("sample tick sample ", capped({ "script", "-s", script, "-i", path }).stdout)
  end)
end)

it("a recording whose header is all zeros is refused", function()
  local result = capped({ "report", "-i", support.file("perf.data", "PERFILE2" .. ("\0"):rep(200)) })
  assert.equal(1, result.status)
  assert.matches("header", result.stderr)
end)
