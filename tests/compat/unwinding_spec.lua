local support = require("support")
local symbols = require("support.symbols")

local OPTIMISED = "-O2 -g -fomit-frame-pointer -pthread"
local PROGRAMS = {
  { "C", "unwound.c", OPTIMISED, "gcc" },
  { "C++", "unwound.cc", OPTIMISED, "g++", "shapes::Grid::area" },
  -- binutils 2.40 misses inlined calls in clang's DWARF 5.
  { "C++ from clang", "unwound.cc", OPTIMISED .. " -gdwarf-4", "clang++", "shapes::Grid::area" },
  { "Rust", "unwound.rs", "-C opt-level=2 -g -C force-frame-pointers=no", "rustc", "unwound::store::sort_pairs" },
}

local function check_lines(program, samples)
  local command, ours, seen = { "addr2line", "-i", "-e", program }, {}, {}
  for _, sample in ipairs(samples) do
    for _, frame in ipairs(sample.stack) do
      if frame.dso.path == program and frame.file and not seen[frame] then
        seen[frame], command[#command + 1] = true, tostring(frame.address)
        for _, call in ipairs(frame.inlines) do ours[#ours + 1] = call.line end
      end
    end
  end
  local theirs = {}
  for line in symbols.output(command):gmatch(":([%d?]+)[^:\n]*\n") do theirs[#theirs + 1] = tonumber(line) or 0 end
  assert.is_true(#ours > 10)
  assert.same(theirs, ours)
end

describe("in optimised code with no frame pointers,", function()
  for _, case in ipairs(PROGRAMS) do
    local language, source, flags, compiler, hot = unpack(case)
    it(language .. " stacks reach the entry point as often as perf's, and lines are addr2line's", function()
      support.need_program(compiler)
      local program = support.workload("symbols/" .. source, flags, compiler)
      local path = symbols.record("--call-graph dwarf,16384", support.quote(program), { recorder = "perf" })
      local samples = symbols.read(path)
      local whole = #symbols.matching(samples, "^_start%f[;%z]")
      assert.is_true(whole > #samples / 2)
      assert.is_true(#symbols.matching(samples, hot or "spin") > 10)
      for _, perf in ipairs(support.perfs()) do
        local text = symbols.output({ perf, "script", "--no-inline", "-F", "ip,sym", "-i", path })
        local theirs = select(2, text:gsub(" _start\n\n", ""))
        assert.is_true(whole >= theirs, ("%d against the %d of %s"):format(whole, theirs, perf))
      end
      check_lines(program, samples)
    end)
  end
end)

describe("stacks that the kernel deferred", function()
  it("are perf's", function()
    local perf = table.remove(support.perfs())
    local program = support.workload("symbols/unwound.c", "-O0 -pthread")
    local path = support.path("perf.data")
    support.run({ perf, "record", "-N", "-e", "cpu-clock", "--call-graph", "fp,defer", "-o", path, program })
    if not support.run({ perf, "report", "--stats", "-i", path }).stdout:find("CALLCHAIN_DEFERRED") then
      support.skip("needs perf and Linux 6.19")
    end
    local function stacks(reader)
      return symbols.output({ reader, "script", "--no-inline", "-F", "time,ip", "--ns", "-i", path })
    end
    local function sorted(text)
      local samples = {}
      for sample in text:gmatch("(.-)\n\n") do samples[#samples + 1] = sample end
      table.sort(samples) -- perf prints a sample when its frames arrive
      return samples
    end
    local theirs, ours, joined = sorted(stacks(perf)), sorted(stacks(support.program)), 0
    for i, sample in ipairs(theirs) do
      -- Now and then perf fails to join a sample, and prints the cookie, a count above a CPU, for its user frames.
      local before_cookie = sample:match("^(.*)\n%s*%x+00000%x%x%x$")
      if before_cookie then theirs[i], ours[i] = before_cookie, ours[i]:sub(1, #before_cookie) end
      joined = joined + (before_cookie and 0 or 1)
    end
    assert.same(theirs, ours)
    assert.is_true(joined > 100)
  end)
end)
