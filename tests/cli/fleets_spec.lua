local cjson = require("cjson")
local lists = require("xperf.lists")
local reports = require("support.reports")
local support = require("support")

describe("many recordings", function()
  local function on_host(host, period)
    return reports.of_stacks({ { "main;work", period = period } }, { features = { hostname = host } })
  end
  local first, second, third = on_host("web1", 10), on_host("web2", 30), on_host("web2", 60)
  local input = { first[1], first[3], second[3], third[3] }

  it("are summed, or told apart by host and file", function()
    local function rows(key)
      return reports.cells(reports.document(input, "--no-children", "-s", key).tables[1], key, "period")
    end
    assert.same({ { "work", 100 } }, rows("sym"))
    assert.same({ { "web2", 90 }, { "web1", 10 } }, rows("host"))
    assert.same({ { third[3], 60 }, { second[3], 30 }, { first[3], 10 } }, rows("file"))
  end)

  it("read a binary that they have in common once, and may outnumber the soft limit on open files", function()
    support.need_program("strace")
    local symbols = require("support.symbols")
    local program = support.workload("symbols/unwound.c", "-O1 -g -pthread")
    local mapping, shift = symbols.mapping(program)
    local path = require("support.perfdata").write(support.path("perf.data"),
      { mapping, { "sample", ip = shift + symbols.listed(program).main.address } })
    local function report(copies)
      local trace = support.path("trace")
      local printed = support.must(("ulimit -Sn 30; strace -f -e trace=openat -o %s %s report -t, -q -F sample,sym %s")
        :format(trace, support.program, (path .. " "):rep(copies)), { env = { ASAN_OPTIONS = "detect_leaks=0" } })
      return printed.stdout, select(2, support.read(trace):gsub("/unwound\"", ""))
    end
    local _, opened = report(1)
    assert.is_true(opened > 0)
    assert.same({ "40,[.] main\n\n", opened }, { report(40) })
  end)

  it("give the same shares and graphs when there are too many to keep open", function()
    local one = reports.of_stacks({ { "main;get;read", period = 50 }, { "main;put", period = 30, tid = 102 } })
    local function rows(copies, ...)
      local words = { one[1] }
      for i = 1, copies do words[i + 1] = one[3] end
      return (reports.text(words, "-q", ...))
    end
    for _, flags in ipairs({ "-s pid,sym", "-s symoff -g callee", "-s caller", "--hide get", "-F tid.distinct" }) do
      local words = lists.words(flags)
      assert.equal(rows(2, unpack(words)), rows(20, unpack(words)), flags)
    end
  end)

  it("make one export", function()
    assert.equal("web1;main;work 10\nweb2;main;work 90\n", reports.text(input, "--format", "folded", "-s", "host"))
    local ids = {}
    for i, thread in ipairs(cjson.decode(reports.text(input, "--format", "firefox")).threads) do ids[i] = thread.tid end
    assert.same({ "100.3", "100.2", "100" }, ids)
  end)
end)

it("recordings of two builds share the row of a function that moved, and keep namesakes apart", function()
  local symbols = require("support.symbols")
  local STATIC = "static void init(void) {}\nvoid *%s = init;\n"
  local folder = symbols.build({
    ["one.c"] = STATIC:format("one"), ["two.c"] = STATIC:format("two"), ["pad.c"] = "void pad(void) {}\n",
    ["main.c"] = "int main(void) {}\n",
  }, "mkdir old new && gcc one.c two.c main.c -o old/app && gcc pad.c one.c two.c main.c -o new/app")
  local function sampled(build, ...)
    local program, inits, addresses = ("%s/%s/app"):format(folder, build), {}, {}
    for _, symbol in ipairs(symbols.listed(program)) do
      inits[#inits + 1] = symbol.name == "init" and symbol.address or nil
    end
    table.sort(inits)
    for i, which in ipairs({ ... }) do addresses[i] = inits[which] or symbols.listed(program).main.address end
    return symbols.sampled(program, addresses)
  end
  local input = { sampled("old", "main", "main", 1), sampled("old", 2), sampled("new", "main", "main", 2, 2) }
  assert.same({ { "main", 4 }, { "init (two.c)", 3 }, { "init (one.c)", 1 } },
    reports.cells(reports.document(input, "-s", "sym").tables[1], "sym", "samples"))
  assert.same({ { "main+0x0", 4 }, { "init+0x0", 3 }, { "init+0x0", 1 } },
    reports.cells(reports.document(input, "-s", "symoff").tables[1], "symoff", "samples"))
end)

it("the manual's loop exports each file of a series once", function()
  support.need_events()
  support.need_program("go")
  local loop = support.read(support.root .. "/docs/fleets.md"):match("```sh\n(for recording in.-)```")
  local folder = support.folder({ ["bin/profilecli"] = '#!/bin/bash\ncp "${@: -1}" "$(mktemp uploaded.XXXXXX)"\n' })
  local program, options = support.quote(support.program), { cwd = folder }
  support.ok({ "record", "-e", "cpu-clock", "-g", "--switch-output=0.1s", "bash", "-c",
    "until files=(perf.data.2*); ((${#files[@]} >= 2)); do :; done" }, options)
  local periods = support.must("for f in perf.data.2*; do perf script -F period -i $f; done", options).stdout
  local total = support.total(periods)
  assert.is_true(total > 0)
  support.must(("chmod +x bin/*; ln -s %s bin/xperf; PATH=$PWD/bin:$PATH; %s%s"):format(program, loop, loop), options)
  local top = support.must("go tool pprof -symbolize=none -top -unit=ns uploaded.*", options).stdout
  assert.matches(("of %dns total"):format(total), top)
end)
