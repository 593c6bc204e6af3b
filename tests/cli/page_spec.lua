-- The HTML page, in a browser. Each test has a scene, whose steps tests/support/viewers/browse.js takes.
local reports = require("support.reports")
local scripts = require("support.scripts")
local support = require("support")
local viewers = require("support.viewers")

local MS = 1e6
local scenes, results = {}, nil

-- Declares a test. `make` gives its scene, or nothing if this machine cannot; `check` gets what the browser saw. One
-- browser visits every scene.
local function scene(name, make, check)
  scenes[name] = make
  it(name, function()
    if not results then
      viewers.package("playwright-core")
      local made = {}
      results = setmetatable({}, { __index = function() return { errors = { "the browser failed" } } end })
      for other, make_other in pairs(scenes) do made[other] = make_other() end
      results = viewers.browse(made)
    end
    local seen = results[name] or support.skip("needs perf events")
    assert.same({}, seen.errors)
    check(seen)
  end)
end

local function page_of(words)
  local path = support.path("page.html")
  support.ok({ words[1], "--format", "html", "--output", path, unpack(words, 2) })
  return path
end

local function can_record()
  return support.xperf({ "stat", "-e", "page-faults", "true" }).status == 0
end

local input = viewers.recording()

local function report_page(...)
  return viewers.export(input, "html", ...)
end

-- The rows of `report`'s text with single spaces between their cells, sorted; and the same of a page's table.
local function report_rows(words, ...)
  local rows, first_table = {}, reports.text(words, "-g", "none", ...):gsub("\n[# ]*page%-faults.*", "")
  for _, line in ipairs(support.lines(first_table)) do
    rows[#rows + 1] = line:find("^[%d.]+%%") and line or nil
  end
  table.sort(rows)
  assert.is_true(#rows > 0)
  return rows
end

local function page_rows(look)
  local rows = {}
  for i, cells in ipairs(look.tables[1].rows) do rows[i] = support.lines(table.concat(cells, " "))[1] end
  table.sort(rows)
  return rows
end

local function last_cells(tbl)
  local cells = {}
  for i, row in ipairs(tbl.rows) do cells[i] = row[#row] end
  return cells
end

describe("the HTML page", function()
  scene("weighs by period, one event at a time, and asks for nothing but itself", function()
    return {
      page = report_page(), { "look", "whole" }, { "tip", "parse", 0.3, 3 },
      { "choose", "Weigh by", "page-faults" }, { "look", "faults" }, { "scheme", "dark" }, { "look", "dark" },
    }
  end, function(seen)
    assert.equal(1, #seen.requests)
    assert.equal("cpu-clock: 100 ms (100.00%)", seen.whole.weight)
    assert.same({ "parse", "[kernel.kallsyms], kernel", "Total 60 ms (60.00%)", "Self 10 ms (10.00%)" }, seen.parse)
    assert.same(report_rows(input), page_rows(seen.whole))
    assert.equal("page-faults: 7 (100.00%)", seen.faults.weight)
    assert.is_true(tonumber(seen.whole.background:match("%d+")) > 200)
    assert.is_true(tonumber(seen.dark.background:match("%d+")) < 50)
  end)

  scene("has report's numbers for a thread, a time, a search and a zoom, and states each", function()
    return {
      page = report_page("-n"), { "click", "helper" }, { "look", "thread" }, { "click", "Thread helper 101" },
      { "drag", 0, 0.5 }, { "look", "time" }, { "click", "From 0 s" },
      { "type", "Search functions", "ALLOC" }, { "look", "search" }, { "click", "Through names" },
      { "frame", 0.3, 3 }, { "look", "zoom" }, { "choose", "Shares are of", "Shares of the selection" },
      { "look", "relative" },
    }
  end, function(seen)
    assert.same({ "Thread helper 101" }, seen.thread.selected)
    assert.same(report_rows(input, "-n", "--tid", "101"), page_rows(seen.thread))
    assert.equal("cpu-clock: 20 ms (20.00%)", seen.thread.weight)

    assert.matches("^From 0 s to 0%.%d+ s$", seen.time.selected[1])
    assert.same(report_rows(input, "-n", "--time", "0,0.5"), page_rows(seen.time))
    assert.same({ { "app", "100", "100.00%" }, { "helper", "101", "0.00%" } }, seen.time.lanes)

    assert.same(report_rows(input, "-n", "--focus", "alloc"), page_rows(seen.search))
    assert.same({ { "app", "100", "70.00%" }, { "helper", "101", "0.00%" } }, seen.search.lanes)

    assert.same({ "Zoomed to parse" }, seen.zoom.selected)
    assert.same(report_rows(input, "-n", "--focus", "parse"), page_rows(seen.zoom))
    assert.same(report_rows(input, "-n", "--focus", "parse", "--percentage", "relative"), page_rows(seen.relative))
  end)

  local recursive = reports.of_stacks({
    { "main;walk;walk;visit;walk;checksum", period = 50 }, { "main;walk;checksum_block", period = 20 },
    { "main;load;checksum", period = 10 }, { "main;load", period = 20 },
  })

  scene("hides, focuses, ignores and prunes as the flags do", function()
    return {
      page = viewers.export(recursive, "html"), { "click", "[k] checksum_block" }, { "click", "Hide" },
      { "look", "hide" }, { "click", "[k] visit" }, { "click", "Prune" }, { "look", "prune" },
      { "click", "Ignore" }, { "look", "ignore" }, { "click", "Reset" },
      { "click", "[k] visit" }, { "click", "Focus" }, { "look", "focus" },
      { "click", "Hide" }, { "click", "Collapse recursion" }, { "labels", "collapsed" },
    }
  end, function(seen)
    assert.same(report_rows(recursive, "--hide", "checksum_block"), page_rows(seen.hide))
    assert.same(report_rows(recursive, "--hide", "checksum_block", "--prune", "visit"), page_rows(seen.prune))
    assert.same(report_rows(recursive, "--hide", "checksum_block", "--ignore", "visit"), page_rows(seen.ignore))
    assert.same({ "Not through visit", "Hiding checksum_block", "Pruned below visit" }, seen.ignore.selected)
    assert.same(report_rows(recursive, "--focus", "visit"), page_rows(seen.focus))
    assert.same({ "all", "app", "main", "walk", "checksum" }, seen.collapsed)
  end)

  scene("takes an exact name for that function, and goes to it from the search, a row or a frame", function()
    return {
      page = viewers.export(recursive, "html"), { "type", "Search functions", "checksum" }, { "look", "exact" },
      { "keys", "Enter" }, { "look", "searched" }, { "click", "Reset" },
      { "click", "[k] walk" }, { "look", "row" }, { "frame", 0.05, 4 }, { "look", "frame" },
    }
  end, function(seen)
    assert.equal("cpu-clock: 60 ns (60.00%)", seen.exact.weight)
    assert.same({ "checksum 60.00%", "checksum_block 20.00%" }, seen.exact.matches)
    local checksum = {
      name = "checksum", costs = { "Total 60 ns (60.00%)", "Self 60 ns (60.00%)" },
      callers = { { "50.00%", "walk" }, { "10.00%", "load" } }, callees = {},
    }
    assert.same(checksum, seen.searched["function"])
    assert.same(checksum, seen.frame["function"])
    assert.equal("cpu-clock: 10 ns (10.00%)", seen.frame.weight)
    assert.same({
      name = "walk", costs = { "Total 70 ns (70.00%)", "Self 0 ns (0.00%)" },
      callers = { { "70.00%", "main" }, { "50.00%", "visit" }, { "50.00%", "walk" } },
      callees = {
        { "50.00%", "checksum" }, { "50.00%", "visit" }, { "50.00%", "walk" }, { "20.00%", "checksum_block" },
      },
    }, seen.row["function"])
  end)

  scene("gives a filter's shares one meaning, and says what it shows", function()
    local described = reports.of_stacks({
      { "main;parse", period = 25, time = 1000 }, { "main;render", period = 20, time = 2000 },
      { "main;idle", period = 55, pid = 200, time = 2e9 + 1000 },
    }, { features = { hostname = "web1", command_line = { "/bin/perf", "record", "--", "./app", "a b" } } })
    return {
      page = viewers.export(described, "html", "--comms", "app"), { "look", "page" }, { "tip", "parse", 0.1, 3 },
    }
  end, function(seen)
    assert.equal("Total 25 ns (25.00%)", seen.parse[3])
    assert.same({ "25.00%", "25.00%", "app", "[kernel.kallsyms]", "[k] parse" }, seen.page.tables[1].rows[2])
    assert.same(
      { Command = "./app 'a b'", Host = "web1", Duration = "2 s", Event = "cpu-clock", Filters = "--comms app" },
      seen.page.facts)
    assert.matches("made%-up%.data$", seen.page.title)
  end)

  scene("keeps the rest of the view on each step, undoes one at a time, and restores it from a link", function()
    return {
      page = report_page(), { "click", "app" }, { "drag", 0, 0.5 }, { "frame", 0.5, 3 }, { "look", "zoomed" },
      { "click", "Invert" }, { "tip", "leaf", 0.1, 1 }, { "tip", "caller", 0.1, 2 }, { "look", "inverted" },
      { "choose", "Weigh by", "page-faults" }, { "look", "other_event" }, { "escape" }, { "look", "escaped" },
      { "back" }, { "look", "back" }, { "click", "Self" }, { "look", "sorted" }, { "followLink" }, { "look", "linked" },
      { "keys", "Escape", "Escape" }, { "look", "peeled" },
    }
  end, function(seen)
    assert.equal(3, #seen.zoomed.selected)
    assert.same(seen.zoomed.selected, seen.inverted.selected)
    assert.same(seen.zoomed.selected, seen.other_event.selected)
    assert.equal("Self 50 ms (83.33%)", seen.leaf[3])
    assert.equal("Self of alloc when called from here 50 ms (83.33%)", seen.caller[3])
    assert.same({ seen.inverted.address, { "Invert" } }, { seen.escaped.address, seen.escaped.pressed })
    assert.same({ seen.zoomed.address, {} }, { seen.back.address, seen.back.pressed })
    seen.sorted.focus, seen.linked.focus = nil, nil
    assert.same(seen.sorted, seen.linked)
    assert.same({ seen.zoomed.selected[1], seen.zoomed.selected[2] }, seen.peeled.selected)
  end)

  scene("can be used with the keyboard alone", function()
    return {
      page = report_page(), { "tabTo", "app" }, { "keys", "ArrowDown", "ArrowUp", "Enter" },
      { "tabTo", "To, in seconds" }, { "keys", "0", ".", "5", "Enter" },
      { "tabTo", "Flame graph. Arrow" }, { "keys", "ArrowDown", "ArrowDown", "ArrowDown" }, { "look", "moved" },
      { "keys", "Enter", "ArrowDown", "h" }, { "tabTo", "Thread app 100: remove" }, { "keys", "Enter" },
      { "look", "changed" }, { "keys", "/", "p", "a", "r" }, { "look", "searching" },
    }
  end, function(seen)
    assert.equal("parse. [kernel.kallsyms], kernel. Total 60 ms (100.00%). Self 10 ms (16.67%)", seen.moved.spoken)
    assert.same({ "From 0 s to 0.5 s", "Hiding alloc", "Zoomed to parse" }, seen.changed.selected)
    assert.equal("Selection", seen.changed.focus)
    assert.same({ "Search functions", { "parse 100.00%" } }, { seen.searching.focus, seen.searching.matches })
    assert.equal(0, seen.changed.unlabelled)
  end)

  scene("sorts tables by text and by number, both ways", function()
    return {
      page = report_page("--no-children", "-s", "sym"), { "click", "Symbol" }, { "look", "a" }, { "click", "Symbol" },
      { "look", "b" }, { "click", "Overhead" }, { "look", "c" }, { "click", "Overhead" }, { "look", "d" },
    }
  end, function(seen)
    local alloc, parse, render = "[k] alloc", "[k] parse", "[k] render"
    for look, order in pairs({
      a = { alloc, parse, render }, b = { render, parse, alloc },
      c = { alloc, render, parse }, d = { parse, render, alloc },
    }) do
      assert.same(order, last_cells(seen[look].tables[1]))
    end
  end)

  -- A formula makes a table one that the page does not compute itself.
  local COLUMNS = { computed = "[overhead]", fixed = "[overhead, { name: twice, formula: 2 * samples }]" }
  for kind, columns in pairs(COLUMNS) do
    scene(("sorts a %s hierarchy within each parent"):format(kind), function()
      local layout =
        support.file("nested.yaml", "group_by: [comm, sym]\nhierarchy: true\ncolumns: " .. columns)
      return {
        page = report_page("--layout", layout, "--event", "cpu-clock"), { "click", "Overhead" }, { "look", "first" },
        { "click", "Overhead" }, { "look", "second" }, { "click", "helper" }, { "look", "narrowed" },
      }
    end, function(seen)
      local ascending = (kind == "computed" and seen.first or seen.second).tables
      assert.same({ "helper", "  [k] render", "app", "  [k] parse", "  [k] alloc" },
        last_cells(ascending[#ascending]))
      assert.equal(kind == "fixed" and "Of the whole recording, whatever is selected" or "Of the selection",
        seen.narrowed.tables[#ascending].remark)
    end)
  end

  scene("keeps the function's own name of a long template", function()
    local scope =
      "std::__detail::_Executor<__gnu_cxx::__normal_iterator<char*,std::string>,std::regex_traits<char>,true>"
    return {
      page = viewers.export(reports.of_stacks({
        { scope .. "::_M_dfs", period = 20 }, { scope .. "::_M_handle_match", period = 13 }, { "rest", period = 67 },
      }), "html", "-s", "sym"),
      { "labels", "drawn" },
    }
  end, function(seen)
    assert.same({ "all", "rest", "…::_Executor<…>::_M_dfs", "_M_handle_match" }, seen.drawn)
  end)

  scene("keeps hostile names as text", function()
    return {
      page = viewers.export(viewers.hostile_recording(), "html"), { "tip", "first", 0.5, 2 }, { "look", "page" },
      { "type", "Search functions", "[u8; 2]" }, { "keys", "Enter" }, { "look", "found" },
    }
  end, function(seen)
    assert.equal(viewers.HOSTILE[1], seen.first[1])
    assert.equal("[.] " .. viewers.HOSTILE[1], last_cells(seen.page.tables[1])[1])
    assert.equal(#viewers.HOSTILE, #seen.page.tables[1].rows)
    assert.equal("<img src=x>;\\x0a1", seen.page.lanes[1][1])
    assert.matches("<i>&%.data$", seen.page.title)
    assert.equal(viewers.HOSTILE[2], seen.found["function"].name)
    assert.equal(2, seen.found.markup) -- its own data and script
  end)

  scene("shows a diff's growth in red and its savings in blue, and the change of what is selected", function()
    local before = reports.of_stacks({ { "main;grew", period = 1 * MS }, { "main;shrank", period = 4 * MS } })
    local after = reports.of_stacks({ { "main;grew", period = 3 * MS }, { "main;shrank", period = 1 * MS } })
    return {
      page = page_of({ "diff", before[1], before[3], after[3] }), { "look", "whole" }, { "tip", "shrank", 0.95, 2 },
      { "colour", "red", 0.1, 2 }, { "colour", "blue", 0.95, 2 }, { "frame", 0.1, 2 }, { "look", "zoomed" },
    }
  end, function(seen)
    assert.matches("5 ms → 4 ms (-20.00%)", seen.whole.weight, 1, true)
    assert.equal("Total 4 ms → 1 ms (-75.00%)", seen.shrank[3])
    assert.is_true(seen.red[1] > seen.red[3] and seen.blue[1] < seen.blue[3])
    assert.matches("1 ms → 3 ms (+200.00%)", seen.zoomed.weight, 1, true)
    assert.same({ "1 ms", "3 ms", "+2 ms (+200.00%)", "+2 ms (+200.00%)", "[kernel.kallsyms]", "grew" },
      seen.zoomed.tables[1].rows[1])
  end)

  scene("draws all of a script's stacks above its table, whose rows follow the selection", function()
    return { page = page_of({ "script", "-s", scripts.file([[
      local cost = xperf.hist { keys = { "stack" }, fields = { time = { format = "duration" } } }
      script:on("cpu-clock", function(s) cost:add(s.stack, s.period) end)
      script:on_finish(function() cost:print { limit = 3 } end)]]), unpack(input) }),
      { "look", "whole" }, { "type", "Search functions", "parse" }, { "look", "narrowed" },
    }
  end, function(seen)
    assert.same({ "time: 100 ms (100.00%)", 3 }, { seen.whole.weight, #seen.whole.tables[2].rows })
    assert.same({ "time: 60 ms (60.00%)", 1 }, { seen.narrowed.weight, #seen.narrowed.tables[2].rows })
  end)

  -- These need a real program.
  local recording

  local function recorded()
    if recording == nil then
      recording = can_record() and support.path("perf.data")
      local program = recording and support.workload("inlined_chain.c", "-O2 -g")
      if recording then support.ok({ "record", "-e", "cpu-clock:u", "-g", "-o", recording, program }) end
    end
    return recording and { "-i", recording }
  end

  scene("has a function's hot lines, and report's numbers where inlined calls are hidden", function()
    return recorded() and {
      page = viewers.export(recorded(), "html", "--focus", "outer"), { "look", "whole" },
      { "click", "[.] middle (inlined)" }, { "look", "middle" }, { "click", "[.] outer" }, { "click", "Hide" },
      { "look", "hidden" },
    }
  end, function(seen)
    assert.same(report_rows(recorded(), "--focus", "outer"), page_rows(seen.whole))
    assert.equal("inlined_chain.c:10", seen.middle["function"].lines[1][3])
    assert.same(report_rows(recorded(), "--focus", "outer", "--hide", "outer"), page_rows(seen.hidden))
    assert.not_matches("sum += i", support.read(viewers.export(recorded(), "html")), 1, true)
  end)

  scene("has source text on request", function()
    return recorded() and {
      page = viewers.export(recorded(), "html", "--embed-source"),
      { "click", "[.] innermost (inlined)" }, { "look", "page" },
    }
  end, function(seen)
    local lines = table.concat(last_cells({ rows = seen.page["function"].lines }), "\n")
    assert.matches("inlined_chain.c:6sum += i;", lines, 1, true)
  end)

  scene("is what annotate writes", function()
    return recorded() and { page = page_of({ "annotate", "outer", unpack(recorded()) }), { "look", "page" } }
  end, function(seen)
    assert.matches("outer", seen.page.title)
    assert.matches("sum += i;", table.concat(last_cells(seen.page.tables[1]), "\n"), 1, true)
  end)

  scene("names the program's own function for a stack that ends in the kernel", function()
    local waits = scripts.file([[
      local waits = xperf.hist { keys = { "stack" }, fields = { time = { format = "duration" } } }
      script:on("context-switches", { stacks = true, period = 1 }, function(s) waits:add(s.stack, 1e6) end)
      script:on_finish(function() waits:print { title = "Waits" } end)]])
    local program =
      can_record() and require("xperf.core.system").user_id() == 0 and support.workload("napping.c", "-O1")
    return program and { page = page_of({ "script", "-s", waits, "--", program }), { "look", "page" } } or nil
  end, function(seen)
    assert.equal("take_a_nap", seen.page.tables[2].rows[1][1])
    assert.matches("napping$", seen.page.facts.Command)
    assert.matches("^time: %d+ ms", seen.page.weight)
    assert.not_equal("", seen.page.title)
  end)

  local waited
  scene("has a wait in all the time that it lasted, and report's numbers for a state", function()
    if not can_record() then return nil end
    waited = support.path("wall.data")
    support.ok({ "record", "--wall", "-o", waited, support.workload("waiting.c", "-O2 -pthread"), "phases", "200" })
    return {
      page = page_of({ "report", "-i", waited, "--no-children", "-s", "sym" }), { "look", "whole" },
      { "click", "sleeping" }, { "look", "asleep" }, { "click", "Reset" },
      { "type", "Search functions", "hog" }, { "type", "From, in seconds", "0.1" }, { "type", "To, in seconds", "0.2" },
      { "keys", "Tab" }, { "look", "during" },
    }
  end, function(seen)
    assert.matches("^wall: [%d.]+ s ", seen.whole.weight)
    local asleep = report_rows({ "-i", waited }, "--no-children", "-s", "sym", "--where", "state=sleeping")
    assert.same(asleep, page_rows(seen.asleep))
    assert.matches("^wall: 100 ms ", seen.during.weight) -- one thread sleeps through the whole run
  end)

  scene("colours an interpreter's frames by language", function()
    if not can_record() or require("xperf.core.system").user_id() ~= 0 then return nil end
    local data, program = support.path("python.data"), "def burn(): return sum(i for i in range(5000000))\nburn()"
    support.ok({ "record", "-g", "-e", "cpu-clock", "-o", data, "/usr/bin/python3", support.file("burn.py", program) })
    return { page = page_of({ "report", "-i", data }), { "look", "page" }, { "labels", "frames" } }
  end, function(seen)
    assert.matches("native.*python", table.concat(seen.page.legend, " "))
    assert.matches(" burn ", table.concat(seen.frames, " "))
  end)

  scene("plots stat's sleep as nothing, and the work after it as one spike", function()
    return can_record() and {
      page = page_of({ "stat", "-e", "page-faults", "-I", "50", "sh", "-c", "sleep 1; ls / >/dev/null; sleep 0.1" }),
      { "look", "page" }, { "plotInk", "heights", 0.35, 0.5, 0.65 }, { "plotTip", "asleep", 0.5 },
    } or nil
  end, function(seen)
    assert.equal("page-faults", seen.page.plots[#seen.page.plots])
    for _, height in ipairs(seen.heights) do assert.is_true(height <= 22) end -- the axis is 20 pixels up
    assert.is_true(seen.asleep[2] == "0" or seen.asleep[2] == "Nothing was counted")
  end)
end)

scene("speedscope loads its file", function()
  local loader = support.file("profile.js", ('speedscope.loadFileFromBase64("profile.json", "%s")')
    :format(support.must({ "base64", "-w0", viewers.export(input, "speedscope") }).stdout))
  return {
    page = viewers.package("speedscope") .. "/dist/release/index.html#localProfilePath=" .. loader,
    { "sandwich" }, { "text", "text" },
  }
end, function(seen)
  assert.matches("100:app", seen.text)
  assert.matches("60.00ms %(75%%%)%s+10.00ms %(13%%%)%s+parse", seen.text)
end)
