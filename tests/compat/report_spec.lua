local reports = require("support.reports")
local support = require("support")

local function same_as(perf, flags, path, keep)
  local expected = reports.separated(perf, flags, path, keep)
  assert.is_true(#expected > 0)
  assert.same(expected, reports.separated(support.program, flags, path, keep))
end

-- perf may cut the name of a branch's object after 20 characters, and a command's to fit the threads' last names.
local function cut_like_perf(row)
  return (row:gsub("|perf%-exec|", "|perf-ex|"):gsub("[^|]+", function(cell) return cell:sub(1, 20) end))
end

describe("report on the public recordings", function()
  local function corpus(name)
    support.need_program("perf")
    return support.shared("corpus/" .. name .. ".data")
  end
  local NO_SYMBOLS
  setup(function() NO_SYMBOLS = ("--symfs %s --kallsyms /dev/null "):format(support.folder()) end)

  it("conforms", function()
    local result = support.run({ support.shared("tools/conform"), support.program }, { seconds = 300 })
    assert.equal("42 passed, 0 failed\n", result.stdout)
  end)

  for _, name in ipairs({ "arm64-callchain-6.1", "x86-callchain-3.8", "x86-callchain-48k-3.16",
    "x86-lbr-raw-callchain-3.4", "simpleperf-arm64-lost" }) do
    it("has perf's self and children totals for " .. name, function()
      same_as("perf", NO_SYMBOLS .. "--no-branch-stack --children -n -s comm,dso", corpus(name))
    end)
  end

  it("has perf's totals for LBR call stacks", function()
    local newest = support.perfs()[2] or support.skip("needs a perf newer than 6.1 in XPERF_TEST_PEERS")
    same_as(newest, NO_SYMBOLS .. "--children -n -s comm,dso", corpus("x86-lbr-callstack-6.12"), function(row)
      -- perf repeats a kernel sample's address as a user frame, which then lies in no object.
      return not row:find("[unknown]", 1, true) and row or nil
    end)
  end)

  for _, name in ipairs({ "x86-lbr-cycles-4.13", "x86-lbr-cycles-tiny-4.14", "amd-lbr-spec-5.19",
    "arm64-etm-branch-hwindex-5.15", "x86-lbr-six-events-3.4" }) do
    it("has perf's branch rows for " .. name, function()
      same_as("perf", NO_SYMBOLS .. "-b -n -s dso_from,dso_to", corpus(name), cut_like_perf)
      same_as("perf", NO_SYMBOLS .. "-b -n -s mispredict", corpus(name))
      same_as("perf", NO_SYMBOLS .. "-n -s comm,dso", corpus(name), cut_like_perf)
    end)
  end

  it("has perf's branch addresses and cycles", function()
    same_as("perf", NO_SYMBOLS .. "-n", corpus("x86-lbr-cycles-4.13"), function(row)
      return not row:find("[unknown]", 1, true) and cut_like_perf(row:gsub("%[.%] ", ""):gsub("0x0*", "")) or nil
    end)
  end)

  it("has perf's weights and memory levels", function()
    local path = corpus("x86-mem-weight-struct-5.17")
    same_as("perf", NO_SYMBOLS .. "-F sample,comm,local_weight", path)
    same_as("perf", NO_SYMBOLS .. "--mem-mode -F overhead,sample,snoop,tlb,locked", path)
  end)
end)

describe("report on a live recording", function()
  local function own_symbols(row)
    return row:find("|calls|") and row or nil
  end

  for _, recorder in ipairs({ "xperf", "perf" }) do
    it("has every perf's samples and children for each symbol, recorded by " .. recorder, function()
      support.need_events()
      local path = support.path("live.data")
      -- Some kernels refuse an ordinary user's perf unless it leaves the kernel's frames out.
      local perf_record = "perf record $( ((UID)) && echo --user-callchains)"
      support.must(("%s -e cpu-clock -F 5000 -g -o %s -- %s"):format(
        recorder == "perf" and perf_record or support.quote(support.program) .. " record", path,
        support.workload("calls.c")))
      for _, perf in ipairs(support.perfs()) do
        same_as(perf, "--children --no-inline -n -s comm,dso,sym", path, function(row)
          return own_symbols(row:gsub("|calls|", "|", 1))
        end)
        same_as(perf, "--no-children -F sample,period,pid,dso", path)
      end
    end)
  end

  it("has perf's addresses, and the shape of its fields", function()
    support.need_events()
    local path = support.path("faults.data")
    support.must(("perf record -B -d -e page-faults:u -c 1 -o %s %s"):format(path, support.workload("calls.c")))
    same_as("perf", "-F sample,addr", path)
    same_as("perf", "--hierarchy -n -s comm,dso", path)
    for _, filter in ipairs({ "-d libc.so.6", "-c calls", "-c calls -d libc.so.6", "-d libc.so.6,calls" }) do
      same_as("perf", filter .. " -F sample,comm,dso,pid", path)
    end
    same_as("perf", "-d libc.so.6 -F sample,dso", path)
    -- perf 6.1 and xperf take different aliases and marks; unnamed data is what has an address.
    same_as("perf", "--mem-mode -F sample,symbol_daddr,dso_daddr", path, function(row)
      return row:match("^%d+|%[%.%] 0x%x+|ld%.so%.cache") or row:match("^%d+|%[%.%] 0x%x+|anon")
    end)
    if support.perfs()[2] then same_as(support.perfs()[2], "-F sample,tgid", path) end
  end)

  for name, flags in pairs({ ["compressed"] = "-z", ["a folder of one file for each thread"] = "--threads -z" }) do
    it("reads perf's recording when it is " .. name, function()
      support.need_events()
      local path = support.path("form.data")
      support.must(("perf record -B -e cpu-clock -F 5000 %s -o %s %s"):format(flags, path, support.workload("calls.c")))
      same_as("perf", "-F sample,period,comm,dso", path)
    end)
  end
end)
