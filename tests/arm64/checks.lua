-- Runs in the arm64 guest. QEMU's PMU counts instructions exactly, and one cycle for each.
local cjson = require("cjson")

local function xperf(arguments, variables)
  local status = os.execute(("%s xperf %s >out 2>err"):format(variables or "", arguments))
  local out, err = assert(io.open("out")):read("*a"), assert(io.open("err")):read("*a")
  assert(status == 0 or status == true, err)
  return out, err
end

local function rows(text)
  return cjson.decode(text).tables[1].rows
end

local function counters(arguments)
  return rows(select(2, xperf("stat --format json " .. arguments)))
end

local function near(value, expected, tolerance)
  assert(value and math.abs(value - expected) <= tolerance,
    ("%s is not within %s of %s"):format(value, tolerance, expected))
  return value
end

local function shares(arguments, column)
  local by_symbol = {}
  for _, row in ipairs(rows(xperf("report --format json -s sym " .. arguments))) do by_symbol[row.sym] = row[column] end
  return by_symbol
end

local failed = 0

local function check(name, body)
  local ok, result = pcall(body)
  failed = failed + (ok and 0 or 1)
  print(("%s %s: %s"):format(ok and "ok    " or "FAILED", name, result))
end

check("instructions are exact", function()
  local one, three = counters("-e instructions:u loop")[1].value, counters("-e instructions:u loop a b")[1].value
  near(three - one, 4e6, 0)
  return near(one, 2e6 + 5, 0) .. " and " .. three
end)

check("twelve events on seven counters scale to within 1%", function()
  local worst, events = 0, ("instructions:u,"):rep(12):sub(1, -2)
  for _, row in ipairs(counters("-e " .. events .. " loop" .. (" x"):rep(249))) do
    assert(row.running < 80, "it was not multiplexed")
    worst = math.max(worst, math.abs(near(row.value, 5e8, 5e6) / 5e8 - 1))
  end
  return ("the worst is %.3f%% off"):format(100 * worst)
end)

check("a metric's group that does not fit is split", function()
  local file = assert(io.open("wide.yaml", "w"))
  file:write("wide:\n  formula: (e1 + e2 + e3 + e4 + e5 + e6 + e7 + e8) / 8\n  events:\n")
  for i = 1, 8 do file:write(("    e%d: armv8_pmuv3*/event=8,config2=%d/u\n"):format(i, i)) end
  file:close()
  local _, text = xperf("stat --format json -M wide.yaml loop" .. (" x"):rep(149))
  assert(text:find("do not fit on the PMU together"), text)
  return near(cjson.decode(text).tables[2].rows[1].value, 3e8, 3e6)
end)

check("the CPU's id picks Arm's metrics", function()
  local _, text = xperf("stat --format json -M insn_per_cycle,l2_mpki loop")
  local metrics = cjson.decode(text).tables[2].rows
  assert(metrics[2].reason:find("l2d_cache_refill"), text)
  return near(metrics[1].value, 1, 0.01)
end)

check("record and report work on cycles", function()
  xperf("record -e cycles -c 50000 calls")
  local own = shares("", "overhead")
  return ("heavy %.1f%%, light %.1f%%"):format(near(own.heavy, 75, 2), near(own.light, 25, 2))
end)

for _, method in ipairs({ "auto", "fp", "dwarf" }) do
  check("call graphs by " .. method .. " reach the callers of a leaf", function()
    xperf("record -e cycles:u -c 200000 --call-graph " .. method .. " calls")
    local total = shares("--children", "children")
    return ("main %.1f%%, outer %.1f%%"):format(near(total.main, 100, 2), near(total.outer, 100, 2))
  end)
end

check("source lines and script", function()
  assert(xperf("report --stdio -s srcline"):find("calls.c:%d"))
  return select(2, xperf("script"):gsub("heavy%+0x", "")) .. " samples in heavy"
end)

check("hooks, exports and diff read the same samples", function()
  local expected, in_hooks = rows(xperf("report --format json --no-children -s comm"))[1].period, 0
  for sample in require("xperf").samples("perf.data") do in_hooks = in_hooks + sample.period end
  local folded = 0
  for weight in xperf("report --format folded"):gmatch(" (%d+)\n") do folded = folded + weight end
  assert(xperf("report --format firefox"):find("heavy") and xperf("diff perf.data perf.data"):find("heavy"))
  return near(in_hooks, expected, 0) .. " and " .. near(folded, expected, 0)
end)

check("kernel symbols and tracepoints", function()
  xperf("record -e cycles:k -c 20000 -- dd if=/dev/zero of=/dev/null count=2000")
  assert(xperf("report --stdio -s sym"):find("vfs_read"))
  return near(counters("-e syscalls:sys_enter_exit loop")[1].value, 1, 0)
end)

-- stacks.c is built with plain -O2. Each shape names the end of the stacks that reach `leaf`.
local SHAPES = {
  { "deep 60 3", ";_start;.*;main;recurse;recurse;recurse;spin;leaf" },
  { "signal 60", ";_start;.*;main;raise_signal;.*;on_signal;spin;leaf" },
  { "fiber 60", "^stacks;[^;]*;in_fiber;spin;leaf" },
  { "sort 60", ";_start;.*;main;sort;.*;compare;spin;leaf" },
  { "signal 60 1", ";_start;.*;main;raise_signal;.*;on_signal;spin;leaf", needs_bpf = true },
  { "buffer 60 2000000", ";_start;.*;main;with_buffer;spin;leaf", needs_bpf = true },
  { "thread 60", "^stacks;[^;]*;[^;]*;in_thread;with_100_kb;spin;leaf", needs_bpf = true },
}

for _, bpf in ipairs({ "on", "off" }) do
  for _, shape in ipairs(SHAPES) do
    if bpf == "on" or not shape.needs_bpf then
      check(("whole stacks of '%s' with BPF %s"):format(shape[1], bpf), function()
        xperf("record -g -e cycles:u -c 1000000 stacks " .. shape[1], "XPERF_BPF=" .. bpf)
        local count = 0
        for stack in xperf("report --format folded --no-inline"):gmatch("([^\n]*;leaf) %d+") do
          assert(stack:find(shape[2] .. "$"), stack)
          count = count + 1
        end
        return near(count, 1, 0) .. " distinct stack"
      end)
    end
  end
end

os.exit(failed == 0 and 0 or 1)
