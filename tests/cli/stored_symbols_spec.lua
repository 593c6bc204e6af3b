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
  it("never gives a program with no build-id the names of one that overwrote it meanwhile", function()
    local folder = symbols.build({ ["a.c"] = [[
      void NAME(void) { for (volatile int i = 0; i < 20000000; i++); }
      int main(void) { NAME(); }]] }, "for f in ran never; do gcc -Wl,--build-id=none -DNAME=$f a.c -o $f; done")
    local function names_after(command, flags)
      local path = symbols.record(flags or "", ("sh -c 'cp ran app; ./app; %s'"):format(command), { cwd = folder })
      local report = support.ok({ "report", "-i", path, "-d", "app", "-s", "sym" })
      return report.stdout .. report.stderr
    end
    assert.matches("%[%.%] ran", names_after("sleep 0.1; cp never app"))
    local overwritten = names_after("sleep 0.1; cp never app", "--no-store-symbols")
    assert.not_matches("never", overwritten)
    assert.matches("changed since it was recorded", overwritten)
  end)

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
    assert.matches("spin", symbols.output(("cat %s | %s report -i -"):format(path, support.program)))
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

  it("keeps them at the end of a pipe too, which perf reads as before", function()
    support.need_events()
    local program, path = copy_of_program("gcc"), support.path("perf.data")
    -- The compiler's many names make the addition longer than one record.
    local made = support.must([[$X record -e cpu-clock:u --call-graph dwarf,16384 -m 1024 -o - \
      sh -c "$P; gcc -O2 -S -o /dev/null $C" | cat >$O]],
      { env = { X = support.program, P = program, C = support.root .. "/tests/workloads/counted.c", O = path } })
    local bytes = support.read(path)
    local expected = symbols.read(support.file("bare.data", bytes:sub(1, -2)))
    assert.is_true(#symbols.matching(expected, "^_start;.*;on_signal;spin") > 10)
    assert.is_true(bytes:byte(-23) >= 16 or bytes:byte(-22) > 0, "the frame is under 4 KiB")
    for _, perf in ipairs(support.perfs()) do
      local printed = support.must(("cat %s | %s script -G -F ip -i -"):format(path, perf)).stdout
      assert.equal(require("support.recorder").samples(made), select(2, printed:gsub("\n", "")))
    end
    for i, sample in ipairs((symbols.read(path, { symfs = support.folder() }))) do
      assert.equal(tostring(expected[i].stack), tostring(sample.stack))
    end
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
  local stored = require("support.stored")
  local CHUNKS = stored.chunks

  local function recording(chunks)
    local path = perfdata.write(support.path("perf.data"), stored.recording)
    return support.write(path, support.read(path) .. stored.section(chunks))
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
