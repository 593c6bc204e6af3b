local perfdata = require("support.perfdata")
local support = require("support")
local symbols = require("support.symbols")

local function generated() return support.workload("symbols/generated.c", "-O0") end

local function share_named(path, pattern)
  local count, names = 0, symbols.names(path)
  for _, name in ipairs(names) do count = count + (name:find(pattern) and 1 or 0) end
  return count / #names
end

describe("a perf map", function()
  local PID = 5000000 -- above any real one

  local function sampled(map, ...)
    local description = { { "mmap2", pid = PID, start = 0x10000, size = 2 ^ 24, path = "//anon" } }
    for _, ip in ipairs({ ... }) do table.insert(description, { "sample", pid = PID, ip = ip }) end
    local root = support.folder({ ["tmp/perf-5000000.map"] = map })
    return perfdata.write(support.path("perf.data"), description), { symfs = root }
  end

  it("gives the later name where entries overlap, however they are written", function()
    local map = "\239\187\19110000 100000 wide old\r\n10100 20 old\n\nnot an entry\n0x10100 0x10 new [u8; 2]\r\n"
      .. "20010 10 buried\n20000 1000 last line"
    assert.same({ "wide old", "new [u8; 2]", "old", "last line", "[unknown]" },
      symbols.names(sampled(map, 0x10000, 0x1010f, 0x10110, 0x20018, 0x110000)))
  end)

  it("names each address as a search from its end does, with thousands of entries on one spot", function()
    local lines, addresses, expected = {}, {}, {}
    math.randomseed(1)
    for i = 1, 600 do addresses[i], expected[i] = 0x10000 + i - 1, "[unknown]" end
    for i = 1, 5000 do
      -- Ever narrower, so that old entries still show at the edges.
      local reach = math.ceil(300 * (1 - i / 5001))
      local start = math.random(300 - reach, 300)
      local size = math.random(0, 300 + reach - start)
      lines[i] = ("%x %x f%d\n"):format(0x10000 + start, size, i)
      for at = start + 1, start + size do expected[at] = "f" .. i end
    end
    assert.same(expected, symbols.names(sampled(table.concat(lines), unpack(addresses))))
  end)

  it("of another user is used only with -f", function()
    support.need_root()
    local path, options = sampled("10000 10 planted\n", 0x10000)
    support.must({ "chown", "12345", options.symfs .. "/tmp/perf-5000000.map" })
    local frame = symbols.read(path, options)[1].frame
    assert.is_false(frame.sym.known)
    assert.matches("belongs to user 12345.*%-f", frame.dso.problem)
    options.force = true
    assert.same({ "planted" }, symbols.names(path, options))
  end)

  it("of the recorded process's own user is stored", function()
    support.need_root()
    local path, pid = symbols.record("", "setpriv --reuid 65534 --regid 65534 --clear-groups " .. generated() .. " map")
    os.remove(("/tmp/perf-%d.map"):format(pid))
    assert.is_true(share_named(path, "second function") > 0.5)
  end)

  -- The program runs generated code, and leaves the map as the shell wrote it under the same pid.
  for name, command in pairs({
    record = "$X record -e cpu-clock:u %s; $X report --stdio",
    ["record -B"] = "$X record -B -e cpu-clock:u %s; $X report --stdio",
    perf = "perf record -q --no-bpf-event -e cpu-clock:u %s; $X report --stdio",
    top = "$X top --stdio -e cpu-clock:u -- %s",
  }) do
    it("that an earlier process with that pid left is not used, by " .. name, function()
      local function report(age)
        local job = ([[sh -c 'echo $$ >pid; echo 0 7fffffffffff mapped_name >/tmp/perf-$$.map
          touch -d "%s ago" /tmp/perf-$$.map; exec %s copy 20']]):format(age, support.workload("changing.c"))
        return require("support.recorder").must(command:format(job) .. "; rm /tmp/perf-$(cat pid).map").stdout
      end
      assert.matches("mapped_name", report("0 seconds"))
      assert.not_matches("mapped_name", report("2 days"))
    end)
  end

  it("that is older than a process which xperf attached to is not used, even after that has ended", function()
    local made = require("support.recorder").must(support.workload("changing.c") .. [[ ready copy 20 >ready & pid=$!
      soon '[ -s ready ]'; map=/tmp/perf-$pid.map; trap "rm $map" EXIT
      echo 0 7fffffffffff mapped_name >$map; touch -d "2 days ago" $map
      $X record -q -e cpu-clock:u -p $pid -- sh -c "kill -USR1 $pid; exec sleep 20"; wait; $X report --stdio]])
    assert.not_matches("mapped_name", made.stdout)
    assert.matches("is older than the process", made.stderr)
  end)

  it("is followed as it grows in a live session", function()
    local path, options = sampled("10000 10 early\n10010 10 unfini", 0x10000, 0x10010)
    options.live = true
    local samples = symbols.read(path, options)
    assert.equal("early", samples[1].frame.sym.name)
    support.must("printf 'shed\\n' >>tmp/perf-5000000.map; sleep 0.02", { cwd = options.symfs })
    assert.equal("unfinished", samples[2].frame.sym.name)
  end)

  it("that is missing gets a note on how to have one written", function()
    assert.matches("perf%-basic%-prof", symbols.read((sampled(nil, 0x10000)))[1].frame.dso.problem)
  end)
end)

describe("a jitdump", function()
  local function check(path)
    local samples = symbols.read(path)
    assert.is_true(#symbols.matching(samples, "run_first;run;first function$") > 20)
    assert.is_true(#symbols.matching(samples, "main;run;second function$") > 20)
    assert.equal(0, #symbols.matching(samples, "run_first;.*second") + #symbols.matching(samples, "main;run;first"))
  end

  it("gives the name valid at each sample's time in perf's files, on either clock", function()
    for _, clock in ipairs({ "-k mono", "" }) do
      check((symbols.record("-g -N " .. clock, generated() .. " dump", { recorder = "perf", cwd = support.folder() })))
    end
  end)

  it("gives each of many loads at one address its own time", function()
    local encoder = require("support.perfdata.encoder")
    local dump = { encoder.new():u32(0x4a695444):u32(1):u32(40):u32(62):u32(0):u32(1):u64(1e9):u64(0):take() }
    local description, expected = { events = { { clockid = 1, use_clockid = true } },
      { "mmap2", time = 1e9, start = 0x1000, size = 0x1000, path = "/jit-1.dump" },
      { "mmap2", time = 1e9, start = 0x10000, size = 0x1000, path = "//anon" },
    }, {}
    for i = 1, 300 do
      local size = 32 + i % 3 -- only the longest of each three reaches the sampled byte
      local body = encoder.new():u64(1e9 + 1000 * i):u32(1):u32(1):u64(0):u64(0x10010):u64(size):u64(i):take()
        .. ("f%d\0"):format(i) .. ("\0"):rep(size)
      dump[#dump + 1] = encoder.new():u32(0):u32(#body + 8):take() .. body
      if i >= 2 then
        table.insert(description, { "sample", time = 1e9 + 1000 * i + 1, ip = 0x10010 + 33 })
        table.insert(expected, "f" .. i - (i - 2) % 3)
      end
    end
    assert.same(expected, symbols.names(perfdata.write(support.path("perf.data"), description),
      { symfs = support.folder({ ["jit-1.dump"] = table.concat(dump) }) }))
  end)

  it("is not needed once xperf has recorded, and may be cut anywhere for perf's files", function()
    local folder = support.folder()
    local path, pid = symbols.record("-g", generated() .. " dump", { cwd = folder })
    local dump = ("%s/jit-%d.dump"):format(folder, pid)
    local whole = support.read(dump)
    os.remove(dump)
    check(path)
    local bare = support.file("perf.data", support.read(path):sub(1, -2))
    for _, size in ipairs({ 0, 39, 50, 100, #whole - 1 }) do
      support.write(dump, whole:sub(1, size))
      assert.equal(0, share_named(bare, "second"))
      assert.equal(size == #whole - 1, share_named(bare, "first function") > 0)
    end
  end)
end)

describe("real JITs:", function()
  local SCRIPT = [[
    function hotLoop(n) { let x = 0; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x; }
    while (process.cpuUsage().user < 300000) hotLoop(100000);
    console.log(process.pid);]]

  for _, flag in ipairs({ "--perf-basic-prof", "--perf-prof" }) do
    it("node " .. flag, function()
      support.need_program("node")
      local folder = support.folder({ ["hot.js"] = SCRIPT })
      local path, pid = symbols.record("", "node " .. flag .. " hot.js", { cwd = folder })
      os.remove(("/tmp/perf-%d.map"):format(pid))
      assert.is_true(share_named(path, "hotLoop") > 0.1)
    end)
  end

  it("java, which writes its map as it exits", function()
    support.need_program("javac")
    local folder = symbols.build({ ["Hot.java"] = [[
      class Hot {
        static int hotLoop(int n) { int x = 0; for (int i = 0; i < n; i++) x = x * 31 + i; return x; }
        public static void main(String[] words) {
          int sum = 0;
          for (int i = 0; i < 20000; i++) sum += hotLoop(10000);
          System.out.println(ProcessHandle.current().pid() + (sum == 1 ? 1 : 0));
        }
      }]] }, "javac -J-XX:TieredStopAtLevel=1 Hot.java")
    local path, pid = symbols.record("", "java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -Xbatch "
      .. "-XX:-UseCodeCacheFlushing Hot", { cwd = folder })
    os.remove(("/tmp/perf-%d.map"):format(pid))
    assert.is_true(share_named(path, "Hot%.") > 0.1)
  end)
end)

describe("a process in private mount and pid namespaces", function()
  local enter = "unshare --map-root-user --mount --pid --fork"

  before_each(function()
    if support.run(enter .. " true").status ~= 0 then support.skip("needs user namespaces") end
  end)

  it("keeps its names although it has ended before the recorder sees it", function()
    local recorder = require("support.recorder")
    local made = recorder.must(([[mkfifo go done; exec 5<>go 6<>done
      $X record -e cpu-clock:u %s sh -c 'mount -t tmpfs none /mnt && cp $W /mnt/brief && echo >&6 && read -r _ <&5 &&
        /mnt/brief spin 10; echo >&6; read -r _ <&5' &
      read -r -u 6; kill -STOP $!; soon '! grep -qs "^State:.[^T]" /proc/$!/task/*/status'
      echo >&5; read -r -u 6; kill -CONT $!; soon 'grep -qaP "/mnt/brief\\0" perf.data'
      echo >&5; wait $!]]):format(enter))
    assert.matches("spin", table.concat(symbols.names(made.data), " "))
  end)

  for _, compiler in ipairs(symbols.compilers) do
    it("keeps the names of its binary and its perf map after it is gone: " .. compiler, function()
      support.need_program(compiler)
      local program = support.workload("symbols/generated.c", "-O0", compiler)
      local inside = "mount -t tmpfs none /tmp && cat >/tmp/private && chmod +x /tmp/private && exec /tmp/private map"
      local path, pid = symbols.record("-g", ("%s sh -c '%s'"):format(enter, inside), { stdin = program })
      assert.equal(1, tonumber(pid))
      assert.is_true(#symbols.matching(symbols.read(path), "main;run_first;run;second function$") > 20)
    end)
  end
end)
