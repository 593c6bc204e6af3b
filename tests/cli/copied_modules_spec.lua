-- Whatever is built in could have been a site's file: a copy under another name gives the same output.
local diffs = require("support.diffs")
local perfdata = require("support.perfdata")
local reports = require("support.reports")
local support = require("support")
local system = require("xperf.core.system")

local SHIPPED = support.root .. "/lua/modules/"

-- The modules that need a live recording, and have tests of their own.
local OF_TRACEPOINTS = { field = true, trace = true }
local OF_WAITS = { state = true, wait = true, waits = true, ["waits-diff"] = true }

-- Copies every shipped module of a kind to a site folder, as "our-NAME". Returns their names and its environment.
local function copies_of(kind)
  local names, files = {}, {}
  for _, file in ipairs(system.list_folder(SHIPPED .. kind)) do
    names[#names + 1] = file:match("^(.*)%.%a+$")
    files[("%s/our-%s"):format(kind, file)] = support.read(SHIPPED .. kind .. "/" .. file)
  end
  assert.is_true(#names > 0)
  return names, { XPERF_PATH = support.folder(files) }
end

-- Where a load found its data: in the first cache, or modified in another core's.
local L1_HIT, HITM = 0x142, 0x800842

-- A real program's functions, with every field that some key needs.
local function rich_recording()
  local program = diffs.program("app")
  local description = {
    events = { { name = "cycles", branch = "any" } },
    sample = "ip tid time cpu period callchain branches weights addr phys_addr data_src cgroup",
    { "comm", comm = "app-1" }, program.mapping,
  }
  for i, name in ipairs({ "P", "Q", "P", "R" }) do
    local at, caller = program.at[name].address + 8, program.at.T.address + 8
    description[#description + 1] = {
      "sample", ip = at, time = i * 1e8, cpu = i % 2, period = 10 * i, callchain = { "user", at, caller },
      weights = { 10 + i, 2, 3 }, addr = at + 16, phys_addr = 4096 * i, data_src = i % 2 == 0 and L1_HIT or HITM,
      branches = { { from = at + 8, to = caller, cycles = i }, { from = caller, to = at, cycles = 5 } },
    }
  end
  return perfdata.write(support.path("rich.data"), description)
end

describe("a site's copy", function()
  local recording = rich_recording()
  local repository = support.folder({ CODEOWNERS = "* @shop/all\n", ["code.c"] = "P Q R T" })

  -- Runs `words`, in which NAME stands for a module, with the original and with the copy.
  local function assert_same(name, env, words)
    local function output(own)
      local typed = {}
      for i, word in ipairs(words) do typed[i] = word:gsub("NAME", own) end
      return support.ok(typed, { env = env, cwd = repository }).stdout
    end
    local original = output(name)
    assert.matches("%d", original)
    assert.equal(original, output("our-" .. name), name)
  end

  it("of each key gives the same rows, as text and in perf's shape", function()
    local names, env = copies_of("keys")
    for _, name in ipairs(names) do
      for _, shape in ipairs((OF_TRACEPOINTS[name] or OF_WAITS[name]) and {} or { "--stdio", "-t," }) do
        assert_same(name, env, { "report", shape, "--no-branch-stack", "-s", "NAME", recording })
      end
    end
  end)

  it("of each key of tracepoints gives the same rows", function()
    support.need_tracepoints()
    local _, env = copies_of("keys")
    local path = support.path("writes.data")
    support.ok({ "record", "-e", "syscalls:sys_enter_write", "-o", path, "--", "sh", "-c", "echo a; echo bc" })
    assert_same("field", env, { "report", "--stdio", "-s", "NAME=count", path })
    assert_same("trace", env, { "report", "--stdio", "-s", "NAME", path })
  end)

  it("of each key and layout of waits gives the same rows", function()
    support.need_events()
    local path = support.path("wall.data")
    support.ok({ "record", "--wall", "-o", path, "--", "sleep", "0.05" })
    for _, key in ipairs({ "state", "wait" }) do
      assert_same(key, select(2, copies_of("keys")), { "report", "--stdio", "-s", "NAME", path })
    end
    assert_same("waits", select(2, copies_of("layouts")), { "report", "--stdio", "--layout", "NAME", path })
    assert_same("waits-diff", select(2, copies_of("layouts")), { "diff", "--layout", "NAME", path, path })
  end)

  it("of each layout gives the same report", function()
    local names, env = copies_of("layouts")
    for _, name in ipairs(names) do
      for _, format in ipairs(OF_WAITS[name] and {} or { "text", "json" }) do
        assert_same(name, env, { "report", "--format", format, "--layout", "NAME", recording })
      end
    end
  end)

  it("of the default layout has children totals and call graphs", function()
    local _, env = copies_of("layouts")
    local input = reports.of_stacks({ { "main;work" } })
    local printed = support.ok(reports.words(input, "--layout", "our-default"), { env = env }).stdout
    assert.matches("Children +Self", printed)
    assert.equal(reports.text(input), printed)
  end)

  it("of report and of diff gives the same output", function()
    local _, env = copies_of("commands")
    for _, flags in ipairs({ "--stdio", "-t,", "--format=json", "--format=html", "--hide=P" }) do
      assert_same("report", env, { "NAME", flags, "--no-branch-stack", recording })
      assert_same("diff", env, { "NAME", flags == "--stdio" and "-n" or flags, recording, recording })
    end
    assert_same("report", env, { "NAME", "--stats", recording })
  end)

  it("of top counts the same", function()
    support.need_events()
    local _, env = copies_of("commands")
    local program = support.workload("counted.c")
    local function faults(command)
      local result = support.json({ command, "-e", "page-faults:u", "-c", "1", "-d", "100", "--fields", "samples,sym",
        "--symbols", "touch", "--", program, "touch", "300" }, { env = env })
      return result.tables[1].rows
    end
    assert.same({ { sym = "touch", samples = 300 } }, faults("our-top"))
    assert.same({ { sym = "touch", samples = 300 } }, faults("top"))
  end)
end)
