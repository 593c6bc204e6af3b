-- The programs that read xperf's exports, and made-up recordings for them.
local cjson = require("cjson")
local perfdata = require("support.perfdata")
local reports = require("support.reports")
local support = require("support")
local system = require("xperf.core.system")

local viewers = {}

local MODULES = (os.getenv("XPERF_TEST_VIEWERS") or support.root .. "/build/viewers") .. "/node_modules"
local MS = 1e6

-- cpu-clock: 60 ms in parse and 40 ms in render, half of that in another thread; alloc has 70 ms under both.
-- page-faults: 7 in alloc. The first half of the time holds the two samples of parse.
function viewers.recording()
  return reports.of_stacks({
    { "main;parse;alloc", period = 50 * MS, time = 10 * MS },
    { "main;parse", period = 10 * MS, time = 20 * MS },
    { "main;parse;alloc", period = 7, time = 30 * MS, event = 2 },
    { "main;render;alloc", period = 20 * MS, time = 900 * MS },
    { "main;render", period = 20 * MS, time = 1000 * MS, pid = 100, tid = 101 },
  }, {
    events = { "cpu-clock", "page-faults" },
    { "fork", pid = 100, tid = 101, time = 3 }, { "comm", pid = 100, tid = 101, comm = "helper", time = 4 },
  })
end

viewers.HOSTILE = {
  "</script><img src=x onerror=alert(1)>", "<[u8; 2] as Eq>::eq", '=cmd|"x"\\', "\27[31mred", "bad\255byte", "loop 12",
}

-- A sample for each of those names, the first with a period of 100 and the others of 1.
function viewers.hostile_recording()
  local pid = 5e6 -- above any real one
  local writer = perfdata.open(support.path("<i>&.data"), { events = { "page-faults" } })
  local map = {}
  writer:comm({ pid = pid, comm = "<img src=x>;\n1" })
  writer:mmap2({ pid = pid, start = 0x10000, size = 0x10000, path = "//anon" })
  for i, name in ipairs(viewers.HOSTILE) do
    map[i] = ("%x 100 %s\n"):format(0x10000 + i * 0x100, name)
    writer:sample({ pid = pid, ip = 0x10000 + i * 0x100, period = i == 1 and 100 or 1 })
  end
  local root = support.folder({ [("tmp/perf-%d.map"):format(pid)] = table.concat(map) })
  return { "--symfs", root, "-i", writer:close() }
end

-- The path of an export.
function viewers.export(input, format, ...)
  local path = support.path("export." .. format)
  support.ok(reports.words(input, "--format", format, "-o", path, ...))
  return path
end

function viewers.package(name)
  if not system.status(MODULES .. "/" .. name) then support.skip(("needs %s; run ./setup viewers"):format(name)) end
  return MODULES .. "/" .. name
end

function viewers.pprof(path, flags)
  support.need_program("go")
  return support.must(("go tool pprof -symbolize=none %s %s"):format(flags, support.quote(path))).stdout
end

-- What browse.js saw in each scene. A scene has its `page`, which is a path, and a list of steps.
function viewers.browse(scenes)
  support.need_program("chromium")
  viewers.package("playwright-core")
  local chromium = support.must("command -v chromium").stdout:sub(1, -2)
  local described = {}
  for name, scene in pairs(scenes) do described[name] = { url = "file://" .. scene.page, steps = { unpack(scene) } } end
  local words = {
    "node", support.root .. "/tests/support/viewers/browse.js", chromium,
    support.file("scenes.json", cjson.encode(described)),
  }
  return cjson.decode(support.must(words, { env = { NODE_PATH = MODULES }, seconds = 180 }).stdout)
end

-- Runs shell commands at once, each on a terminal of its own, and returns what each showed.
function viewers.on_terminals(commands)
  local jobs, shown = {}, {}
  for i, command in ipairs(commands) do
    shown[i] = support.path("shown")
    jobs[i] = ("script -qc %s /dev/null >%s &"):format(support.quote("stty cols 80 rows 24; " .. command), shown[i])
  end
  support.must(table.concat(jobs, " ") .. " wait", { env = { TERM = "xterm", PAGER = "cat", SHELL = "/bin/bash" } })
  for i, path in ipairs(shown) do shown[i] = support.read(path) end
  return shown
end

return viewers
