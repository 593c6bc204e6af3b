local perfdata = require("support.perfdata")
local support = require("support")
local symbols = require("support.symbols")

local function browsed() return support.workload("browsed.c") end

-- A function's instructions as objdump has them: { address, text }.
local function dumped(program, name)
  local list = {}
  for address, text in symbols.output({ "objdump", "--no-show-raw-insn", "--disassemble=" .. name, program })
    :gmatch("\n +(%x+):\t([^\n]*)") do
    list[#list + 1] = { address = tonumber(address, 16), text = text }
  end
  return list
end

local function addresses(rows)
  local list = {}
  for i, row in ipairs(rows) do list[i] = tonumber(row.address) end
  return list
end

-- Periods of 1, 1 and 6 in `divide`, the last at its second instruction, and of 2 in `multiply`.
local function weighted(program)
  local mapping, shift = symbols.mapping(program)
  local divide, multiply = dumped(program, "divide"), dumped(program, "multiply")
  local function sample(instruction, period) return { "sample", ip = shift + instruction.address, period = period } end
  return perfdata.write(support.path("perf.data"),
    { mapping, sample(divide[1], 1), sample(divide[1], 1), sample(divide[2], 6), sample(multiply[1], 2) })
end

local function rows_of(path, ...)
  return support.json({ "annotate", "-i", path, ... }).tables[1].rows
end

describe("annotate", function()
  it("has objdump's instructions and calls, and addr2line's lines", function()
    local expected = dumped(browsed(), "main")
    local rows = rows_of(symbols.sampled(browsed(), { expected[1].address }))
    assert.same(addresses(expected), addresses(rows))
    local command = { "addr2line", "-e", browsed() }
    for i, row in ipairs(rows) do
      command[#command + 1] = row.address
      local callee = expected[i].text:match("^call.*<(.*)>") or expected[i].text:match("^bl%s.*<(.*)>")
      if callee then assert.equal(callee, row.instruction:match("%S+$")) end
    end
    local lines = symbols.output(command):gmatch(":(%d+)[^\n]*\n")
    for _, row in ipairs(rows) do assert.equal(tonumber((lines())), row.line) end
  end)

  it("gives each kind of share, the hottest function first", function()
    local path = weighted(browsed())
    for kind, shares in pairs({
      ["local-period"] = { 25, 75 }, ["global-period"] = { 20, 60 }, ["global-hits"] = { 50, 25 },
    }) do
      local rows = rows_of(path, "--percent-type", kind)
      assert.same({ "divide", shares[1], shares[2], 0 },
        { rows[1].sym, rows[1].overhead, rows[2].overhead, rows[3].overhead })
    end
    assert.equal(1, #support.json({ "annotate", "-i", path, "--percent-limit", "21" }).tables)
    assert.equal(100, rows_of(path, "multiply")[1].overhead)
    assert.matches("did you mean 'divide'", support.xperf({ "annotate", "-i", path, "devide" }).stderr)
  end)

  it("prints source among the instructions, or as columns", function()
    local path = weighted(browsed())
    local function printed(...) return support.ok({ "annotate", "-i", path, "-s", "divide", ... }).stdout end
    assert.matches("browsed.c:%d+  sink = [^\n]* the division\n[^\n]*%+0x", printed())
    assert.matches("\n +browsed.c:%d+  sink = ", printed("--asm-raw")) -- the other cells of a source line are blank
    assert.not_matches("browsed.c", printed("--no-source"))
    assert.matches("Line +Source\n *%d+.00%% +browsed.c:%d+ ", printed("-l"))
    assert.matches("75,1,6,divide,browsed,0x", printed("--format", "csv"))
    assert.matches("| +75.00%% |", printed("--format", "markdown"))
    if jit.arch == "x64" then assert.matches("qword ptr", printed("-M", "intel")) end
  end)

  it("finds moved sources by --prefix, and keeps their text inert", function()
    local source = "int main(void) { return 0; } /* \27[2J */\r\n"
    local folder = symbols.build({ ["moved/a.c"] = source }, "cd moved; gcc -g -fdebug-prefix-map=$PWD=/gone/src a.c")
    local path = symbols.sampled(folder .. "/moved/a.out", { symbols.listed(folder .. "/moved/a.out").main.address })
    assert.matches("/gone/src/a.c was not found", support.ok({ "annotate", "-i", path }).stderr)
    assert.matches("/* \\x1b[2J */\n",
      support.ok({ "annotate", "-i", path, "--prefix", folder .. "/moved", "--prefix-strip", "2" }).stdout, 1, true)
  end)

  it("refuses --prefix-strip with no --prefix, as perf does", function()
    for _, command in ipairs({ "annotate", "report", "top" }) do
      assert.matches("--prefix-strip needs --prefix", support.xperf({ command, "--prefix-strip", "2" }).stderr, 1, true)
    end
  end)

  it("tells namesakes apart by the labels of report, and takes those as names", function()
    local helper = "static int helper(void) { return 1; } int %s(void) { return helper(); }"
    local program = symbols.build({ ["a/util.c"] = helper:format("main"), ["b/util.c"] = helper:format("other") },
      "gcc -g a/util.c b/util.c") .. "/a.out"
    local starts = {}
    for _, symbol in ipairs(symbols.listed(program)) do
      starts[#starts + 1] = symbol.name == "helper" and symbol.address or nil
    end
    table.sort(starts)
    local path = symbols.sampled(program, { starts[1], starts[2], starts[2], starts[2] })
    assert.matches("^# helper %(b/util.c%) in a.out: 75.00%%.*\n# helper %(a/util.c%) in a.out: 25.00%%",
      support.ok({ "annotate", "-i", path, "helper" }).stdout)
    for label, start in pairs({ ["helper (a/util.c)"] = starts[1], ["helper (b/util.c)"] = starts[2] }) do
      local tables = support.json({ "annotate", "-i", path, label }).tables
      assert.same({ 1, label, start }, { #tables, tables[1].rows[1].sym, tonumber(tables[1].rows[1].address) })
    end
    assert.matches("did you mean 'helper (a/util.c)'",
      support.xperf({ "annotate", "-i", path, "helper (a/util.cc)" }).stderr, 1, true)
  end)

  it("has every offset of a long function", function()
    local program = symbols.build({ ["a.c"] = "volatile int s; int main(void) {\n" .. ("s++;\n"):rep(400) .. "}" },
      "gcc -g a.c") .. "/a.out"
    local expected, found = dumped(program, "main"), {}
    for offset in support.ok({ "annotate", "-i", symbols.sampled(program, { expected[1].address }) }).stdout
      :gmatch(" %+(0x%x+)    ") do
      found[#found + 1] = expected[1].address + tonumber(offset)
    end
    assert.same(addresses(expected), found)
  end)

  it("keeps one function's share and the notes exact among very many sampled addresses", function()
    local program = symbols.build({ ["a.s"] = [[
      .globl _start; .type _start, %function; .type other, %function; .type sought, %function
      _start: .space 77000; .size _start, 77000
      other: .space 1000; .size other, 1000
      sought: .space 400; .size sought, 400; .space 1600
    ]] }, "gcc -nostdlib -static a.s") .. "/a.out"
    local start, every = symbols.listed(program)._start.address, {}
    for i = 1, 80000 do every[i] = start + i - 1 end
    local path = symbols.sampled(program, every)
    local printed = support.ok({ "annotate", "-i", path, "sought" })
    assert.matches("sought in a.out: 0.50%% of [^\n]*, 400 samples", printed.stdout)
    assert.matches("2.0% is in unnamed code", printed.stderr, 1, true)
    assert.matches("did you mean 'other'", support.xperf({ "annotate", "-i", path, "othr" }).stderr)
  end)

  it("stays in step past vector instructions that Capstone lacks", function()
    if jit.arch ~= "x64" then support.skip("needs an x86-64 assembler") end
    local folder = symbols.build({ ["v.s"] = [[
      .globl _start; .type _start, @function
      _start: vpcmpeqb 0x20(%rdi,%rax), %ymm16, %k0; kmovd %k0, %eax; vpternlogd $0xfe, 0x12345(%rip), %ymm17, %ymm18
      vptestnmb %ymm17, %ymm17, %k2; vpdpbusd (,%rax,4), %zmm1, %zmm2; vpshufd $1, %zmm1, %zmm2; vzeroupper; ret
      .size _start, . - _start
    ]] }, "gcc -nostdlib -static v.s")
    local expected = dumped(folder .. "/a.out", "_start")
    assert.same(addresses(expected), addresses(rows_of(symbols.sampled(folder .. "/a.out", { expected[1].address }))))
  end)

  it("disassembles arm64 on any machine", function()
    for _, name in ipairs({ "clang", "ld.lld" }) do support.need_program(name) end
    local program = symbols.build({ ["a.s"] = [[
      .globl _start; .type _start, %function; .type leaf, %function
      _start: subs x0, x0, #1; cbnz x0, _start; bl leaf; .size _start, . - _start
      leaf: ret; .size leaf, 4
    ]] }, "clang --target=aarch64-linux-gnu -nostdlib -static -fuse-ld=lld a.s") .. "/a.out"
    local found = {}
    for i, row in ipairs(rows_of(symbols.sampled(program, { symbols.listed(program)._start.address + 4 }))) do
      found[i] = row.overhead .. " " .. row.instruction:gsub(" +", " ")
    end
    assert.same({ "0 subs x0, x0, #1", "100 cbnz x0, +0x0", "0 bl leaf" }, found)
  end)

  it("disassembles what a jitdump holds", function()
    local command = support.workload("symbols/generated.c", "-O0") .. " dump"
    local rows = rows_of(symbols.record("", command, { cwd = support.folder() }), "second function")
    assert.equal(6, #rows)
    assert.matches("^ret", rows[6].instruction)
    assert.equal(rows[3].offset, rows[4].target)
    assert.is_true(rows[3].overhead + rows[4].overhead > 90)
  end)

  it("lists the sampled lines of a program that is gone, and says why there is no code", function()
    local program = support.path("browsed")
    support.must({ "cp", browsed(), program })
    local path = symbols.record("", program .. " 30")
    os.remove(program)
    local document, sum = support.json({ "annotate", "-i", path, "divide" }), 0
    for _, row in ipairs(document.tables[1].rows) do sum = sum + row.overhead end
    assert.near(100, sum, 1e-9)
    assert.matches("no instructions for", document.quality[#document.quality].message)
    assert.equal(0, #support.json({ "annotate", "-i", path, "divide", "--skip-missing" }).tables)
  end)

  it("has perf's samples at each address", function()
    local path = symbols.record("", browsed() .. " 50")
    local ours = {}
    for _, row in ipairs(rows_of(path, "divide")) do
      ours[tonumber(row.address)] = row.samples > 0 and row.samples or nil
    end
    for _, perf in ipairs(support.perfs()) do
      local theirs = {}
      for count, address in symbols.output({ perf, "annotate", "--stdio", "-n", "-i", path, "divide" })
        :gmatch("\n +([1-9]%d*) +: +(%x+):") do
        theirs[tonumber(address, 16)] = tonumber(count)
      end
      assert.is_not_nil(next(theirs))
      assert.same(theirs, ours)
    end
  end)
end)
