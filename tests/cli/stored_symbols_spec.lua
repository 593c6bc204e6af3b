local support = require("support")
local symbols = require("support.symbols")

local function text_of(path)
  local script = support.ok({ "script", "-F", "ip,sym,symoff,dso,srcline", "-i", path })
  local report = support.ok({ "report", "--stdio", "-i", path })
  return script.stdout .. script.stderr .. report.stdout .. report.stderr
end

local function copy_of_program(compiler)
  support.need_program(compiler)
  local built = support.workload("symbols/unwound.c", "-O2 -g -fomit-frame-pointer -pthread", compiler)
  return symbols.build({}, { "cp", built, "app" }) .. "/app"
end

describe("a recording made by xperf", function()
  for _, compiler in ipairs(symbols.compilers) do
    it("keeps names, lines and whole stacks with no binaries at all, and perf reads it: " .. compiler, function()
      local program = copy_of_program(compiler)
      local path = symbols.record("--call-graph dwarf,16384", support.quote(program))
      local bytes = support.read(path)
      -- With its last byte gone the stored part is not recognised, so the binaries answer.
      local expected = symbols.read(support.file("bare.data", bytes:sub(1, -2)))
      assert.is_true(#symbols.matching(expected, "^_start;.*;on_signal;spin") > 10)
      local before, stacks, lines = text_of(path), {}, {}
      for i, sample in ipairs(expected) do stacks[i], lines[i] = tostring(sample.stack), sample.frame.srcline end
      for _, perf in ipairs(support.perfs()) do
        local printed = symbols.output({ perf, "script", "-G", "-F", "ip", "-i", path })
        assert.equal(#expected, select(2, printed:gsub("\n", "")))
      end

      support.write(program, support.read("/bin/true"))
      assert.equal(before, text_of(support.file("copy.data", bytes)))
      for i, sample in ipairs((symbols.read(path, { symfs = support.folder() }))) do
        assert.equal(stacks[i], tostring(sample.stack))
        if sample.frame.dso.path == program then assert.equal(lines[i], sample.frame.srcline) end
      end
    end)
  end

  it("keeps the names of a program that is deleted before the recording ends", function()
    local program = support.quote(copy_of_program("gcc"))
    local path = symbols.record("", ('sh -c "%s; rm %s"'):format(program, program))
    assert.matches("spin", table.concat(symbols.names(path), " "))
  end)

  it("keeps the kernel's names, which need no privilege then", function()
    support.need_root()
    support.need_events()
    local path = support.path("perf.data")
    support.ok({ "record", "-e", "cpu-clock:k", "-o", path, "dd", "if=/dev/zero", "of=/dev/null", "count=50000" })
    support.must({ "chmod", "644", path })
    local arguments = { "script", "-F", "ip,sym", "-i", path }
    assert.equal(symbols.output({ "perf", unpack(arguments) }), support.ok(arguments, { unprivileged = true }).stdout)
  end)

  it("stores nothing with --no-store-symbols", function()
    local program = copy_of_program("gcc")
    local path = symbols.record("--no-store-symbols", support.quote(program) .. " deep")
    os.remove(program)
    assert.not_matches("spin", table.concat(symbols.names(path), " "))
  end)
end)

describe("version 1 of the stored format, written from its description,", function()
  local perfdata = require("support.perfdata")
  local function pack() return require("support.perfdata.encoder").new() end
  local function chunk(tag, body) return pack():u32(tag):u32(#body):take() .. body end
  local function value(kind, base, offset) return string.char(kind, base) .. pack():u32(offset % 2 ^ 32):take() end

  local CHUNKS = table.concat({
    chunk(1, pack():u32(1):u64(0):u64(0):take() .. "\2\171\205/gone/app\0"),
    chunk(2, "\0_ZN3net4sendEi\0main\0/src/net.c\0inner\0"),
    chunk(99, "from a later release"),
    chunk(4, pack():u64(0):u64(0x400000):u64(0x1000):take()),
    chunk(5, pack():u64(0x100):u64(0x20):u32(1):u32(0):u64(0x200):u64(0x20):u32(16):u32(0):take()),
    chunk(6, pack():u64(0x110):take() .. "\2" .. pack():u32(32):u32(21):u32(7):u32(1):u32(21):u32(40):take()),
    chunk(7, "\0" .. value(2, 7, 16) .. "\0\0\0\0" .. value(1, 255, -8) .. "\0"
      .. "\1" .. value(0, 0, 0) .. "\0\0\0\0" .. value(0, 0, 0) .. "\0"),
    chunk(8, pack():u64(0x110):u32(0):u64(0xff):u32(1):take()),
  })

  local function recording(chunks)
    local path = perfdata.write(support.path("perf.data"), {
      events = { { sample = "ip tid time regs stack", regs_mask = 0x180 } }, features = { arch = "x86_64" },
      { "mmap2", start = 0x10000, size = 0x1000, path = "/gone/app", build_id = "abcd" },
      { "sample", ip = 0x10110, regs = { 0x7000, 0x10110 }, stack = pack():u64(0):u64(0x10210):take() },
    })
    -- A zstd frame of one uncompressed block.
    local frame = "\40\181\47\253\160" .. pack():u32(#chunks):u32(#chunks * 8 + 1):take():sub(1, 7) .. chunks
    return support.write(path, support.read(path) .. frame .. pack():u64(#frame):u32(1):u32(0):take() .. "XPERFSYM")
  end

  it("is read", function()
    local sample = symbols.read(recording(CHUNKS))[1]
    assert.same({ "main;net::send", false }, { tostring(sample.stack), sample.stack.cut })
    local calls = sample.frame.inlines
    assert.same({ "inner", "net.c:7", "net.c:40" }, { calls[1].sym.name, calls[1].srcline, calls[2].srcline })
    assert.matches("400110$", tostring(sample.frame.address))
  end)

  it("does no harm when any byte is wrong", function()
    for at = 1, #CHUNKS do
      local sample = symbols.read(recording(CHUNKS:sub(1, at - 1) .. "\250" .. CHUNKS:sub(at + 1)))[1]
      assert.is_string(tostring(sample.stack) .. sample.frame.srcline .. tostring(sample.frame.dso.problem))
    end
  end)
end)
