-- Binaries that are deleted, overwritten or stripped while xperf runs: it keeps their names, and does not hold them.
local recorder = require("support.recorder")
local support = require("support")

local function built(name, flags)
  return support.workload("changing.c", ("-O1 -g -DNAME=%s %s"):format(name, flags or ""))
end

-- A scene with the programs $A and $B, whose busy functions are alpha and beta.
local function must(script, flags)
  return recorder.must(("A=%s B=%s; export A B\n%s"):format(built("alpha", flags), built("beta", flags), script))
end

local BY_FUNCTION = support.file("by_function.lua", [[
  local xperf = require("xperf")
  local script = xperf.script { about = "Samples by function" }
  local functions = xperf.hist { keys = { "sym" }, fields = { samples = "count" } }
  script:on("cpu-clock", function(s) functions:add(s.sym) end)
  script:on_finish(function() functions:print() end)
  return script]])

local COMMANDS = {
  record = "$X record -e cpu-clock -- sh -c '%s'; $X report --stdio -s sym",
  ["record into a pipe"] = "$X record -e cpu-clock -o - -- sh -c '%s' >perf.data; $X report --stdio -s sym",
  ["a flight recorder"] = "$X record -e cpu-clock --overwrite -- sh -c '%s'; $X report --stdio -s sym",
  top = "$X top -e cpu-clock --stdio -d 99 -- sh -c '%s'",
  script = "$X script -s " .. BY_FUNCTION .. " -- sh -c '%s'",
}

describe("a program that changes", function()
  for name, command in pairs(COMMANDS) do
    it("keeps its names when it is overwritten, stripped and emptied, in " .. name, function()
      local made = must(command:format("cp $A t; ./t spin 55; cp $B t; ./t spin 55; strip t; : >t"))
      assert.matches("alpha", made.stdout)
      assert.matches("beta", made.stdout)
    end)

    it("is told from its successor with no build-id to go by, in " .. name, function()
      local made = must(command:format("cp $A t; ./t spin 110; cp $B t; ./t spin 55; rm t"), "-Wl,--build-id=none")
      assert.matches("alpha.*beta", made.stdout)
    end)
  end

  it("does not end xperf by being truncated between the check and the reading", function()
    -- A mapping made by hand stands for libelf's, since no run can be sure to hit that instant.
    local reader = support.file("reader.lua", [[
      local ffi = require("ffi")
      ffi.cdef("uint8_t *map_file(void *, size_t, int, int, int, long) __asm__(\"mmap\");"
        .. "int descriptor_of(void *) __asm__(\"fileno\");")
      local file, PROT_READ, MAP_PRIVATE = assert(io.open("t")), 1, 2
      local bytes = ffi.C.map_file(nil, 8192, PROT_READ, MAP_PRIVATE, ffi.C.descriptor_of(file), 0)
      print(bytes[0])
      assert(io.open("t", "w")):close()
      print(bytes[0], bytes[5000])]])
    assert.equal("127\n0\t0\n", must("cp $A t; $X lua " .. reader).stdout)
  end)

  it("keeps its lines in a recording that goes on long after it is gone", function()
    local made = must([[$X record -e cpu-clock -- sh -c 'cp $A t; ./t spin 30; rm t; sleep 0.7
      cp $A t; ./t flip 20000; rm t'; $X report --stdio -d t -s sym,srcline]])
    assert.matches("alpha +changing%.c:%d+", made.stdout)
    assert.not_matches("unknown", made.stdout)
  end)

  it("does not crash the browser, which keeps its names", function()
    local made = must("cp $A t; $X record --no-store-symbols -e cpu-clock ./t spin 50")
    local terminal = require("support.terminal")()
    finally(function() terminal:close() end)
    terminal:run("xperf report -i " .. made.data):expect("alpha")
    support.write(made.folder .. "/t", "")
    terminal:press("a"):expect("^[^\n]*alpha")
    terminal:press("q", "Down", "Up"):expect("%[%.%] alpha")
    assert.equal(0, terminal:press("q"):ended())
  end)
end)

describe("a deleted program", function()
  for _, name in ipairs({ "record", "a flight recorder", "top" }) do
    it("gives its space back at once, and keeps its names, in " .. name, function()
      support.need_root()
      local job = "for i in $(seq 12); do cp $A small/t && small/t spin 10 && rm small/t || exit; done"
      local script = support.file("job", "set -e; mkdir small; mount -t tmpfs -o size=13m none small\n"
        .. COMMANDS[name]:format(job))
      assert.matches("alpha", must("unshare --mount bash " .. script, "-DBALLAST=4000000").stdout)
    end)
  end

  for name, command in pairs({ record = "record -g", top = "top -g --stdio -d 0.1", script = "script -s faults" }) do
    it("is let go soon after it has ended, by " .. name, function()
      -- It is running before xperf starts, so it is held and not copied.
      must([[cp $A t; ./t ready spin 30 >ready & target=$!; soon '[ -s ready ]'; sleep 99 & idle=$!
        $X ]] .. command .. [[ -p $target,$idle >/dev/null & xperf=$!; trap 'kill $idle; wait' EXIT
        holds() { ls -l /proc/$xperf/fd | cat - /proc/$xperf/maps | grep -q "$PWD/t\b"; }
        soon holds; kill -USR1 $target; wait $target; rm t; soon '! holds'; kill -0 $xperf]])
    end)
  end
end)

describe("a recorder that is killed", function()
  for _, flags in ipairs({ "", "-z", "--call-graph dwarf" }) do
    it("leaves its names, in a file that perf reads too " .. flags, function()
      local made = must([[cp $A t; $X record -e cpu-clock:u ]] .. flags .. [[ ./t spin 50 ready >ready &
        soon '[ -s ready ]'; mkdir empty; soon 'sleep 0.2; $X script -F ip,sym --symfs empty 2>&1 | grep alpha >seen'
        kill -KILL $! $(pgrep -P $!); rm t; $X script -F ip,sym]])
      assert.matches("alpha", made.stdout)
      if flags:find("dwarf") then assert.matches("alpha\n[^\n]* spin\n[^\n]* main\n", made.stdout) end
      for _, perf in ipairs(flags == "" and support.perfs() or {}) do
        assert.equal(#support.lines(made.stdout), #recorder.lines(made.data, "ip", perf))
      end
    end)
  end
end)

describe("code that was moved onto anonymous memory", function()
  local function assert_named(made)
    assert.is_true(tonumber(made.stdout:match("([%d.]+)%% +changing +%[%.%] alpha") or 0) > 80, made.stdout)
  end

  for _, flags in ipairs({ "", "-no-pie", "-fuse-ld=lld" }) do
    it("keeps its names " .. flags, function()
      assert_named(must("$X record -e cpu-clock:u $A move spin 50; $X report --stdio -s dso,sym", flags))
    end)

    it("has them when xperf attaches afterwards " .. flags, function()
      assert_named(must([[$A move ready spin 50 >ready & soon '[ -s ready ]'
        $X record -e cpu-clock:u -p $! -- sh -c "kill -USR1 $!; sleep 20"; $X report --stdio -s dso,sym]], flags))
    end)
  end

  it("has them in perf's recordings", function()
    assert_named(must("perf record -q --no-bpf-event -e cpu-clock:u $A move spin 50; $X report --stdio -s dso,sym"))
  end)
end)

it("a live script's values stay the same while what it no longer holds is freed", function()
  local script = support.file("keeps.lua", [[
    local script = require("xperf").script { about = "Keeps a few values of its first fault in each function" }
    local first, changed, count = {}, 0, 0
    script:on("page-faults", { period = 1, addresses = true, stacks = true }, function(s)
      count = count + 1
      local _ = s.thread, s.addr_dso
      local key = s.dso.path .. " " .. tostring(s.frame.offset)
      first[key] = first[key] or { frame = s.frame, sym = s.sym, dso = s.dso, inlined = s.frame.inlines[1] }
      local kept = first[key]
      local is_same = kept.frame == s.frame and kept.sym == s.sym and kept.dso == s.dso and kept.sym.name == s.sym.name
      if not is_same or kept.inlined.srcline ~= s.frame.srcline then changed = changed + 1 end
    end)
    script:on_finish(function()
      local session = next(first) and first[next(first)].dso.session
      print(count > 5000, changed, require("xperf.core.engine").C.xp_session_wants_renewal(session))
    end)
    return script]])
  -- Each process with generated code is an object of its own, and 128 of those are due for renewal.
  assert.equal("true\t0\tfalse\n",
    must("$X script -s " .. script .. " -- sh -c 'for i in $(seq 300); do $A flip 1; done; sleep 0.1'").stdout)
end)

it("a live sum by function counts on across the freeing of what it no longer holds", function()
  local script = support.file("sums.lua", [[
    local script = require("xperf").script { about = "Counts faults by function, in a sum and in a hook" }
    local summed, hooked, session = script:sum("page-faults", { keys = { "sym" } }), {}, nil
    script:on("page-faults", { period = 1, addresses = true }, function(s)
      local _ = s.addr_dso
      hooked[s.sym], session = (hooked[s.sym] or 0) + 1, s.dso.session
    end)
    script:on_finish(function()
      for _, row in ipairs(summed:rows()) do hooked[row.sym] = hooked[row.sym] - row.count end
      for sym, left in pairs(hooked) do assert(left == 0, sym.name) end
      print(require("xperf.core.engine").C.xp_session_wants_renewal(session))
    end)
    return script]])
  assert.equal("false\n",
    must("$X script -s " .. script .. " -- sh -c 'for i in $(seq 300); do $A flip 1; done; sleep 0.1'").stdout)
end)
